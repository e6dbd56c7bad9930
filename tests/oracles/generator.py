"""Seeded programs that mix every feature of the language, small enough to list their worlds."""

from random import Random
from typing import NamedTuple

from oracles.clauses import VALUES, ClauseWriter, Predicate
from oracles.markov_files import MarkovFiles, markov_files
from oracles.meetings import MEETINGS

LIBRARIES = {
    "lists": "member append select last nth1 reverse sum_list max_list memberchk",
    "aggregate": "aggregate_all bagof setof",
    "apply": "maplist include",
    "control": "on_fail",
    "counting": "how_many at_least at_most",
    "distributions": "uniform",
    "graph": "reachable",
    "noisy": "noisy_or",
    "record": "recordz",
}


class Case(NamedTuple):
    text: str
    queries: list
    probes: list  # ground atoms
    evidence: list  # of a formula and its truth
    measured: list  # of a variable and its value
    do: dict
    changed: dict  # what `set` is given
    facts: list  # the weighted facts that `set`, `gradient` and `learn` can take
    utilities: list  # of a formula, an amount and a body
    is_declarative: bool  # whether no goal can tell `p(X)` from `p(1)`
    markov: MarkovFiles  # that are named beside the program, if they have any text


def generate(seed, meeting=None):
    """With the name of a meeting, the program has little else."""
    return _Writer(Random(seed), meeting).case()


class _Writer(ClauseWriter):
    def __init__(self, rng, meeting):
        def mixes(p):
            return not meeting and rng.random() < p

        is_declarative = mixes(0.25)
        self.has_state = not is_declarative and mixes(0.12)
        self.meets = bool(meeting) or (not is_declarative and mixes(0.45))
        super().__init__(rng, is_declarative, decides=mixes(0.12), subqueries=mixes(0.12))
        self.markov = markov_files(rng) if not self.decides and mixes(0.1) else MarkovFiles()
        self.only, self.do, self.changed = meeting, {}, {}

    def case(self):
        rng = self.rng
        kinds = [self.unary, self.binary, self.binary, self.flags, self.disjunction, self.general]
        is_busy = self.only or self.markov.model
        more = rng.sample(kinds + self.rare(), 0 if is_busy else 1 if self.meets else 2)
        for kind in dict.fromkeys([rng.choice(kinds[:3]), *more]):
            kind()
        if self.markov.model:
            self.known += [Predicate("'Mc'", 1), Predicate("'Mo'", 1)]
        if self.decides:
            self.lines.append("?::d.")
            self.known.append(Predicate("d", 0))
        base = list(self.known)
        depths = [0] if self.only else [1, 1, 2] if self.meets else [1, 1, 2, 2, 3]
        for layer in "pqr"[: rng.choice(depths)]:
            self.layer(layer)
        derived = self.known[len(base) :] or base[1:]
        queries = [self.query(p) for p in [derived[-1], *rng.choices(derived, k=2)]]
        queries += ([] if self.only else self.tops()) + self.meeting()
        probes = list(
            dict.fromkeys(self.atom(p) for p in [*derived[-2:], *rng.choices(self.known, k=2)])
        )
        if self.chance(0.3):
            first, second = rng.choices(probes, k=2)
            queries.append(
                rng.choice(["{} ; \\+{}", "{} => {}", "{} <=> {}", "{}, {}", "{} | {}"]).format(
                    first, second
                )
            )
        sure = [p for p in self.known[1:] if not self.decides] or self.known[:1]
        for _ in range(rng.choice([0, 0, 0, 1, 2]) if not self.decides else 0):
            self.soft_formula(base if self.subqueries else sure)
        evidence = []
        if self.chance(0.4) and not self.decides:
            self.lines += [f"0.9::seen :- {self.atom(rng.choice(sure))}.", "0.2::seen."]
            evidence = (
                [("seen", self.chance(0.6))]
                if self.chance(0.7)
                else [(rng.choice(probes), self.chance(0.25))]
            )
        measured = [
            (name, rng.choice([0.25, 1.75, 14])) for name in self.measurable if self.chance(0.3)
        ]
        do = self.do
        if self.chance(0.15) and not self.changed:
            do[self.atom(rng.choice(base[1:] + [p for p in derived if not p.arity]))] = True
        if self.chance(0.15):
            do.setdefault(self.atom(rng.choice(self.known[1:])), False)
        do.pop("d", None)
        facts = [fact for fact in self.facts if self.facts.count(fact) == 1 and not do]
        changed = {rng.choice(facts): float(self.weight())} if facts and self.chance(0.25) else {}
        changed = changed if do or not self.changed else self.changed
        utilities = [self.utility(probes) for _ in range(3 if self.decides else 0)]
        text = "\n".join(self.lines)
        used = [
            name for name, own in LIBRARIES.items() if any(f"{p}(" in text for p in own.split())
        ]
        used += ["lists"] * ("select_uniform" in text and "lists" not in used)
        text = "".join(f":- use_module(library({name})).\n" for name in used) + text
        if Predicate("f", 1) in self.known and not self.only and self.chance(0.2):
            queries.append(rng.choice(["f<2", "f>=2", "\\+f>2"]))
        return Case(
            text,
            list(dict.fromkeys(queries)),
            probes,
            evidence,
            measured,
            do,
            changed,
            facts,
            utilities,
            self.is_declarative,
            self.markov,
        )

    # What stands on top of the rules.

    def query(self, predicate):
        return self.call(predicate, set(), "AAABB__").replace(" ", "")

    def tops(self):
        """Queries that show the order of solutions, or that change the program."""
        queries = []
        if self.chance(0.3):
            item, goal = self.solutions(set())
            how = self.rng.choice(["findall"] * 4 + ["bagof", "setof"])
            if how != "findall":  # its only other variable is local to a negation
                self.lines.append(f"item({item}) :- {goal}.")
                goal = f"(item({item}), \\+ (t(W), W > 3))"
            self.lines.append(f"list(L) :- {how}({item}, {goal}, L).")
            queries.append("list(_)")
        if self.has_state:
            rng = self.rng
            self.lines += [
                ":- dynamic s/1.",
                "s(1).",
                "add(X) :- assertz(s(X)).",
                "size(N) :- findall(X, s(X), L), length(L, N).",
            ]
            self.lines += rng.sample(
                [
                    ":- add(2), add(2).",
                    "put(X) :- retractall(s(_)), add(X). :- put(2). :- put(3). :- put(2).",
                    ":- forall((X = 1 ; X = 3), assertz(s(X))).",
                    ":- assertz((0.4::s(3))).",
                ],
                rng.randrange(2),
            )
            steps = [
                "add(2)", "add(3)", "assertz(s(2))", "retract(s(1))", "retractall(s(2))", "size(_)",
                "assertz((0.3::s(2)))", "(retract(s(_)) -> true ; add(1))", "forall(t(A), add(A))",
                "(s(1) -> retractall(s(1)) ; assertz(s(1)))",
                "once((t(B), assertz(s(B))))", "recordz(k, 1)", "maplist(assertz, [s(3), s(3)])",
                f"assertz((s(C) :- {self.call(rng.choice(self.known), set(), 'C')}, t(C)))",
            ]  # fmt: skip
            for name in ("state1", "state2"):
                body = rng.sample(steps, rng.randint(1, 4))
                if any("s(1) ->" in step for step in body):  # its condition must be certain
                    body = [step for step in body if "(s(C)" not in step]
                body = [
                    step for step in body if step != "size(_)" or body.index(step) == len(body) - 1
                ]
                last = rng.choice(
                    ["size(N)", "s(N)", "findall(D, recorded(k, D), L), length(L, N)"]
                )
                last = "size(N)" if "recorded" in last and "recordz(k, 1)" not in body else last
                self.lines.append(f"{name}(N) :- {', '.join([*body, last])}.")
                queries.append(f"{name}(_)")
            queries.append("size(_)")
        return queries

    def meeting(self):
        if not self.meets:
            return []
        rng, value = self.rng, self.rng.choice(VALUES)
        rows = [f"{self.weight()}::o({v})." if self.chance(0.6) else f"o({v})." for v in "121"]
        source = rng.choice([p for p in self.known if p.arity and not p.needs_values])
        goal = rng.choice([f"{source.name}({'_, ' * (source.arity - 1)}X)", "o(X)"])
        self.lines += rng.sample(rows, 3) if goal == "o(X)" else []
        return MEETINGS[self.only or rng.choice(list(MEETINGS))](self, source, goal, value)

    def soft_formula(self, among):
        rng, bound = self.rng, set()
        body = (
            self.call(rng.choice([p for p in among if p.grounds]), bound)
            if among[0].grounds
            else "true"
        )
        one, two = (self.atom(rng.choice(among), bound) for _ in range(2))
        formula = rng.choice([one, f"{one} => {two}", f"{one} <=> {two}", f"\\+ ({one}, {two})"])
        weight = rng.choice(
            ["1.2", "-0.7", "2", "0.3", "inf"] if "=>" in formula else ["1.2", "-0.7"]
        )
        self.lines.append(f"{weight} :~ {formula} :- {body}.")

    def utility(self, probes):
        bound = set()
        body = self.call(self.rng.choice([p for p in self.known if p.grounds]), bound)
        formula = self.rng.choice([*probes, "d", "d", "\\+ d", f"(d, {probes[0]})"])
        return formula, self.rng.choice([-7, -2, 3, 5]), body if self.chance(0.6) else "true"


def knowledge_base(rng):
    """For an open world: formulas in X and Y about atoms that nothing defines, and a question."""

    def formula(terms):
        one, two = (f"{rng.choice('fg')}({rng.choice(terms)})" for _ in range(2))
        return rng.choice(
            [one, f"\\+ {one}", f"{one} => {two}", f"{one} ; {two}", f"{one} <=> {two}"]
        )

    return [formula("XXYab") for _ in range(rng.randint(1, 3))], formula("Xabc")
