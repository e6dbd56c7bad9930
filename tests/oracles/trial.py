"""What each command must answer on a generated program, by the worlds of the reference."""

import math
import pickle
import re
from collections import Counter, defaultdict
from contextlib import suppress
from functools import lru_cache, partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import numpy as np

import plang
from oracles.generator import knowledge_base
from oracles.reference import Program
from oracles.terms import read, unify, variables, write
from plang.arrays import ints
from plang.budget import Budget
from plang.errors import Source
from plang.graph.dependencies import is_cyclic
from plang.infer import engines, planner
from plang.infer.bdd import bounds
from plang.infer.rare import ratio, weight_of
from plang.infer.searches import finished
from plang.kernel import forced_tier
from plang.syntax.formatter import formatted
from plang.tasks.likeliest import proving


class Wrong(AssertionError):
    pass


def model_of(case, more=""):
    if not case.markov.model:
        return plang.parse(case.text + more)
    texts = {"m.mln": case.markov.model, "e.db": case.markov.evidence, "p.pl": case.text + more}
    with TemporaryDirectory() as folder:
        for name, text in texts.items():
            Path(folder, name).write_text(text, encoding="utf-8")
        return plang.load(*(Path(folder, name) for name in texts))


def expect(got, wanted, what):
    if got != wanted and not _close(got, wanted):
        raise Wrong(f"{what}: got {got}, wanted {wanted}")


def _close(got, wanted):
    if isinstance(wanted, list | tuple):
        return len(got) == len(wanted) and all(map(_close, got, wanted))
    if isinstance(wanted, bool | str) or got is None or wanted is None:
        return got == wanted
    return math.isclose(got, wanted, rel_tol=1e-7, abs_tol=1e-9)


class Worlds:
    """The worlds of a case that agree with its evidence, and the answers in each."""

    def __init__(self, case, formulas, changed=None, evidence=True):
        changed = {read(fact): p for fact, p in (case.changed | (changed or {})).items()}
        do = {read(atom): truth for atom, truth in case.do.items()}
        program = Program(case.markov.meaning + case.text, do, changed)
        seen = [(read(formula), truth) for formula, truth in case.evidence if evidence]
        seen += [(formula, True) for formula in program.evidence if evidence]
        goals = {formula: read(formula) for formula in formulas}

        def look(world):
            for variable, value in case.measured if evidence else ():
                world.measure(variable, value)
            agrees = [bool(world.answers(formula)) == truth for formula, truth in seen]
            return all(agrees), {text: world.answers(goal) for text, goal in goals.items()}, world

        self.program, self.rows, self.whole = program, [], 0.0
        for weight, decisions, (agrees, answers, _) in program.worlds(look):
            self.whole += weight
            self.rows += [(weight, decisions, answers)] if agrees and weight else []
        self.total = sum(weight for weight, _, _ in self.rows)

    def p(self, test, decided=None):
        rows = self.rows
        if decided is not None:
            rows = [row for row in rows if row[1].get("d", decided) == decided]
        return sum(weight for weight, _, answers in rows if test(answers)) / sum(r[0] for r in rows)

    def joint(self, formulas):
        table = defaultdict(float)
        for weight, _, answers in self.rows:
            table[tuple(bool(answers[formula]) for formula in formulas)] += weight / self.total
        return table


class Trial:
    """One case. Each method in `COMMANDS` puts a question to a model, and checks the answer."""

    def __init__(self, case, rng):
        self.case, self.rng = case, rng
        sides = [side for query in case.queries for side in query.split(" | ")]
        bodies = [f"({body}), ({formula})" for formula, _, body in case.utilities]
        self.formulas = list(dict.fromkeys([*sides, *case.probes, *bodies]))
        self.worlds = Worlds(case, self.formulas)
        observed = dict(case.evidence) | {f"{x} ~= {value}": True for x, value in case.measured}
        self.options = {"evidence": observed, "do": case.do, "set": case.changed}

    def wanted(self, query):
        """By the text of each answer, with `_` for its variables; None if it is undefined."""
        worlds = self.worlds
        if " | " in query:
            both = worlds.joint(query.split(" | "))
            given = both[True, True] + both[False, True]
            return [(write(read(query)), both[True, True] / given)] if given else None
        found = {answer for _, _, answers in worlds.rows for answer in answers[query]}
        general = any(variables(answer) for answer in found)
        if general and worlds.program.is_pure(read(query)):  # it covers the ground ones
            alone = {write(answer): answer for answer in found if not variables(answer)}
            worlds = Worlds(self.case, [query, *alone])
            return [(write(a), worlds.p(partial(_has_or_covers, query, a))) for a in found]
        return [(write(a), worlds.p(lambda answers, a=a: a in answers[query])) for a in found]

    def query(self, model, queries=None, **options):
        queries = queries or self.rng.sample(self.case.queries, len(self.case.queries))
        try:
            answers = model.query(*queries, **self.options | options)
        except plang.ImpossibleEvidence as error:
            if (answers := error.answers) is None:
                raise
        got = Counter()
        for name, p in answers.items():
            got[_anonymous(name.partition(" as ")[0]), round(p, 7)] += 1
        unexplained = {pair for pair in got if pair[1]}
        for query in queries:
            if (wanted := self.wanted(query)) is None:
                expect(write(read(query)) in answers.unanswered, True, f"{query} is unanswered")
            for name, p in wanted or ():
                own = {pair for pair in got if pair[0] == name and abs(pair[1] - p) < 2e-7}
                if p > 1e-7 and not own:
                    raise Wrong(f"{query}: wanted {name}: {p}, got {dict(answers)}")
                unexplained -= own
        for name, p in unexplained:
            if not self._is_only_covered(name, queries):
                raise Wrong(f"{name}: got {p}, which no query of {queries} has")
        return answers

    def _is_only_covered(self, name, queries):
        """An answer that is listed for a proof in no world is worth what covers it."""
        rows, answer = self.worlds.rows, read(name)
        general = [a for query in queries for row in rows for a in row[2].get(query, ())]
        return any(_covers(wide, answer) for wide in general)

    def log_evidence(self, model):
        if not self.case.measured:
            found = model.query(self.case.probes[0], **self.options).log_evidence
            expect(found, math.log(self.worlds.total / self.worlds.whole), "log_evidence")

    def enumerated(self, model):
        self.query(model, method="enumerate", time_limit=20)

    def estimated(self, model):
        """By Markov chains, with the weight of the evidence from annealing."""
        if self.case.measured or self.rng.random() < 0.7:
            return
        probes, seed = self.case.probes, self.rng.randrange(1000)
        with forced_tier("compiled"):
            found = model.query(*probes, method="gibbs", precision=0.03, seed=seed, **self.options)
            log_evidence = found.log_evidence
        for probe, (name, p) in zip(probes, found.items(), strict=True):
            error = 6 * found.standard_errors.get(name, 0) + 2 * found.upper_bounds.get(name, 1e-5)
            expect(abs(p - self.worlds.joint([probe])[True,]) <= error, True, f"{name}: {p}")
        if log_evidence is not None:
            gap = log_evidence - math.log(self.worlds.total / self.worlds.whole)
            error = 6 * found.log_errors.get("log_evidence", 0) + 1e-5
            expect(abs(gap) <= error, True, f"the estimated log_evidence is off by {gap}")

    def searched(self, model):
        """By one of the engines that search, wherever it applies."""
        row = self.rng.choice(planner.SEARCHES)
        suits = row.suits if row.start is engines.decision_diagram else _is_acyclic

        def compile(graph, question, budget):
            if question.operation not in row.offers or not suits(graph, question):
                return cheapest(planner.ENGINES, graph, question, budget)
            return finished(row.start(graph, question, budget))

        cheapest = planner._cheapest
        with mock.patch.object(planner, "_by_any_means", lambda _, *rest: compile(*rest)):
            getattr(self, self.rng.choice(["query", "why", "table", "sample"]))(model_of(self.case))

    def bounded(self, model):
        """As a rare event is answered."""
        if self.case.measured or self.rng.random() < 0.5:
            return
        probe, rng = self.case.probes[0], np.random.default_rng(self.rng.randrange(1000))
        with model.job(self.options, probe) as job:
            problem = job.problem(job.queries([probe]).handles)
        wanted = self.worlds.joint([probe])[True,]
        with forced_tier("compiled"), mock.patch.object(bounds, "_FIRST_CAP", 3):
            both = [
                weight_of(problem, own, rng, Budget().within(0.2))
                for own in (problem.asked, ints())
            ]
        found = ratio(*both)
        lower, upper = found.bounds or (0, 1)
        expect(lower - 1e-9 <= wanted <= upper + 1e-9, True, f"{probe}: {found}")
        mean, error = found.estimate or (wanted, 0)
        expect(abs(mean - wanted) <= 6 * error + 1e-9, True, f"{probe}: {found}")

    def branched(self, model):
        """By branch and bound, in place of elimination."""
        if self.rng.random() < 0.5:
            return
        plan = proving._Attempts._plan

        def refuse(attempts, budget):
            budget.check("the plan", memory=0 if is_cyclic(attempts._problem.graph) else math.inf)
            return plan(attempts, budget)

        with mock.patch.object(proving._Attempts, "_plan", refuse):
            self.rng.choice([self.map, self.mpe])(model)

    def pickled(self, model):
        self.query(pickle.loads(pickle.dumps(model)))

    def exported(self, model):
        if not self.case.measured:
            probes = self.case.probes
            copy = plang.parse(model.export(queries=probes, **self.options).content)
            wanted = [self.worlds.joint([probe])[True,] for probe in probes]
            expect(list(copy.query().values()), wanted, "the exported program")

    def sample(self, model):
        probes, possible = self.case.probes, self.worlds.joint(self.case.probes)
        for world in model.sample(*probes, n=8, seed=1, **self.options):
            expect(tuple(world.values()) in possible, True, f"the sample {world} is possible")

    def map(self, model):
        found, table = (
            model.map(*self.case.probes, **self.options),
            self.worlds.joint(self.case.probes),
        )
        chosen = table[tuple(found.assignment.values())]
        expect([found.probability, chosen], [max(table.values())] * 2, "map")

    def mpe(self, model):
        probes = self.case.probes[:2]
        found = model.mpe(*probes, **self.options)
        if self.case.is_declarative and not re.search(r"library|~ |<Y>", self.case.text):
            table = Worlds(self.case, list(found.assignment)).joint(list(found.assignment))
            chosen = table[tuple(found.assignment.values())]
            expect([found.probability, chosen], [max(table.values())] * 2, "mpe")
        else:
            most = max(self.worlds.joint(probes).values())
            expect(0 < found.probability <= most + 1e-9 or len(found.assignment) < 3, True, "mpe")

    def expectation(self, model):
        query = self.case.queries[0]
        wanted = self.wanted(query)
        if not any("_" in name for name, _ in wanted):
            found = model.expect("2", query, **self.options).expectation
            expect(found, 2 * sum(p for _, p in wanted), "expect")

    def why(self, model):
        probe = self.rng.choice(self.case.probes)
        found = model.why(probe, **self.options)
        expect(found.probability, self.worlds.joint([probe])[True,], f"why {probe}")
        for proof in found.proofs:
            expect(proof.probability <= found.probability + 1e-9, True, "a proof's probability")
        expect((found.proof_count or 0) >= len(found.proofs) * found.complete, True, "the count")

    def table(self, model):
        probes = self.case.probes[:2]
        table = self.worlds.joint(probes)
        for row in model.table(*probes, **self.options).rows:
            expect(row.probability, table[tuple(v == "true" for v in row.values)], "table")

    def independent(self, model):
        if len(probes := self.case.probes[:2]) == 2:
            table = self.worlds.joint(probes)
            one, two = (
                table[True, True] * table[False, False],
                table[True, False] * table[False, True],
            )
            if one == two or not 1e-13 < abs(one - two) / max(one, two) < 1e-6:
                found = model.independent(*probes, **self.options).independent
                expect(found, math.isclose(one, two, rel_tol=1e-9), "independent")

    def entails(self, model):
        one, two = self.rng.choices(self.case.probes, k=2)
        found = model.entails(f"{one} => {two}", refutation=self.rng.random() < 0.3, **self.options)
        wanted = (True, False) not in self.worlds.joint([one, two])
        # The reference has no world for a cut itself, which may be like neither of its sides.
        cuts = self.worlds.program.points.values()
        if not (wanted and any(all(any(r[1] != r[s] for r in c) for s in (0, 2)) for c in cuts)):
            expect(found.entailed, wanted, "entails")

    def gradient(self, model):
        if facts := [fact for fact in self.case.facts if fact not in self.case.changed]:
            fact, probe, step = self.rng.choice(facts), self.case.probes[0], 1e-4
            if "subquery" in self.case.text or (fact[0] == "c" and self.case.changed):
                return
            found = model.gradient({fact: 0.37}, probe, **self.options)
            low, high = (
                Worlds(self.case, [probe], {fact: 0.37 + side}).joint([probe])[True,]
                for side in (-step, step)
            )
            wanted = (low + high) / 2, (high - low) / (2 * step)
            got = found.probabilities[0], found.derivatives[0, 0]
            expect(
                max(abs(a - b) for a, b in zip(got, wanted, strict=True)) < 1e-5, True, "gradient"
            )

    def score(self, model):
        if len(probes := self.case.probes[:2]) == 2 and not self._is_constant(probes[1]):
            table = self.worlds.joint(probes)
            scores = model.score({probes[1]: [True, False]}, probes[0], **self.options)
            for truth, found in zip((True, False), next(iter(scores.values())), strict=True):
                expect(
                    found, table[True, truth] / (table[True, truth] + table[False, truth]), "score"
                )

    def _is_constant(self, probe):
        return len(self.worlds.joint([probe])) == 1

    def learn(self, _):
        """The log-likelihood is that of the learned number, and no number near it does better."""
        case, probe = self.case._replace(changed={}), self.case.probes[0]
        facts = [fact for fact in case.facts if fact[0] != "c"]
        if (
            not facts
            or self._is_constant(probe)
            or re.search("subquery|:~", case.markov.meaning + case.text)
        ):
            return
        text = re.sub(rf"(?m)^0\.\d::(?={re.escape(facts[0])}\.)", "t(_)::", case.text)
        learned = plang.parse(text).learn({probe: [True, True, False]})

        def log_likelihood(p):
            table = Worlds(case, [probe], {facts[0]: p}, evidence=False).joint([probe])
            return math.log(table[True,] ** 2 * table[False,] or 1e-300)

        (p,) = learned.parameters
        expect(abs(learned.log_likelihood - log_likelihood(p)) < 1e-6, True, "learn")
        expect(
            log_likelihood(self.rng.random()) < learned.log_likelihood + 1e-3, True, "the best fit"
        )

    def learn_weight(self, _):
        """The pseudo-likelihood is that of the learned weight, which is best under its prior."""
        case, facts = self.case._replace(changed={}), [f for f in self.case.facts if f[0] != "c"]
        if not facts or case.markov.model or re.search("subquery|evidence", case.text):
            return
        text = f"{case.text}\nWEIGHT :~ {case.probes[0]} => {facts[0]}."

        def table(weight):
            weighted = case._replace(text=text.replace("WEIGHT", f"({weight:.9f})"))
            return Worlds(weighted, facts, evidence=False).joint(facts)

        def objective(weight):
            own = table(weight)
            return sum(math.log(own[r] / (own[r] + own[not r[0], *r[1:]])) for r in rows)

        rows = self.rng.choices(list(table(0)), k=5)
        data = dict(zip(facts, zip(*rows, strict=True), strict=True))
        try:
            found = plang.parse(text.replace("WEIGHT", "t(_)")).learn(
                data, queries=facts[:1], deviation=2
            )
        except plang.PlangError as error:
            if "not complete" in str(error):  # the formula rests on further choices
                return
            raise
        (weight,) = found.parameters
        low, high = (objective(weight + step) for step in (-1e-3, 1e-3))
        expect(abs(found.log_likelihood - (low + high) / 2) < 1e-4, True, "the pseudo-likelihood")
        expect(abs((high - low) / 2e-3 - weight / 4) < 2e-3, True, f"the learned weight {weight}")

    def beliefs(self, _):
        """What the worlds make of two atoms is coherent, and settles a third formula."""
        table = self.worlds.joint([self.case.probes[0], self.case.probes[-1]])
        table = {key: round(1000 * table[key]) // 2 for key in product((True, False), repeat=2)}
        both, only_a, only_b = table[True, True], table[True, False], table[False, True]
        stated = {"a": both + only_a, "b": both + only_b, "(a, b)": both}
        found = plang.parse("".join(f"belief({f}, {n}/1000).\n" for f, n in stated.items()))
        wanted = [(both + only_a + only_b) / 1000] * 2
        expect(found.beliefs("a ; b").bounds["a;b"], wanted, "beliefs")

    def entails_openly(self, _):
        """An open world is one with a coin for each atom, and each formula for all constants."""
        known, question = knowledge_base(self.rng)
        constants = sorted(set(re.findall(r"\(([abc])\)", " ".join([*known, question]))))

        def instances(formula):
            pairs = product(constants, repeat=2)
            return [formula.replace("X", x).replace("Y", y) for x, y in pairs]

        def look(world):
            groups = [each for f in known for each in instances(f)], instances(question)
            return [all(world.answers(read(each)) for each in group) for group in groups]

        if constants:
            rows = [row for _, _, row in Program("0.5::f(_). 0.5::g(_).").worlds(look)]
            model = plang.parse("".join(f"evidence(({formula})).\n" for formula in known))
            found = model.entails(question, open=True).entailed
            expect(found, [True, False] not in rows, f"{known} entails {question}")

    def eliminated(self, model):
        """By the steps, unless they would be too large to read."""
        probe = self.rng.choice(self.case.probes)
        with suppress(plang.OutOfReach):
            (found,) = model.steps(probe, **self.options).probabilities.values()
            expect(found, self.worlds.joint([probe])[True,], f"the steps of {probe}")

    def drawn(self, model):
        """A fixed number of draws. If none agrees with the evidence, there is no answer."""
        probe, method = self.rng.choice(self.case.probes), self.rng.choice(["sample", "rejection"])
        options = self.options | {"method": method, "seed": self.rng.randrange(1000)}
        with suppress(plang.Untrustworthy):
            found = model.query(probe, draws=300, **options)
            ((name, p),) = found.items()
            gap = abs(p - self.worlds.joint([probe])[True,])
            expect(gap <= 5 * found.standard_errors[name] + 1e-9, True, f"{name}: {p} by {method}")

    def distribution(self, _):
        one, other = self.rng.choices(self.case.probes, k=2)
        rule = f"\nbits(N) :- (({one}) -> A = 2 ; A = 0), (({other}) -> B = 1 ; B = 0), N is A + B."
        found = model_of(self.case, rule).distribution("bits(_)", **self.options)
        shares = {2 * a + b: p for (a, b), p in self.worlds.joint([one, other]).items()}
        expect(found.mean, sum(n * p for n, p in shares.items()), "the mean")
        expect(found.cdf(1), shares.get(0, 0) + shares.get(1, 0), "the cdf")

    def laid_out(self, _):
        text = formatted(Source("<string>", self.case.text))
        expect(formatted(Source("<string>", text)), text, "a second `fmt`")
        self.query(model_of(self.case._replace(text=text)))

    def pictures(self, model):
        model.draw(*self.case.probes, **self.options)
        expect(model.check().status, 0, "check")

    def decide(self, _):
        """Scaled or shifted utilities change no decision."""
        scale, shift = self.rng.choice([1, 1e-9, 1e9]), self.rng.choice([0, 1e6])
        lines = [*self._utilities(scale), f"utility(t(1), {shift * scale})."]
        worth = {taken: self._worth(taken) for taken in (False, True)}
        found = plang.parse("\n".join([self.case.text, *lines])).decide(**self.options)
        expect(worth[found.decisions["d"]], max(worth.values()), "the decision's worth")
        expect(found.utility / scale, max(worth.values()) + shift, "the utility")

    def _utilities(self, scale=1):
        """To pay in equal parts, or to add an action never worth taking, changes nothing."""
        parts = self.rng.choice([1, 2])
        lines = [
            f"utility(({f}), {n * scale / parts}) :- between(1, {parts}, Part), {body}."
            for f, n, body in self.case.utilities
        ]
        lines += ["?::never. utility(never, -1e14)."] * self.rng.randrange(2)
        return [*lines, "utility(d, 0)."]

    def _worth(self, taken):
        rows = [row for row in self.worlds.rows if row[1].get("d", taken) == taken]
        paid = sum(
            weight * amount * len(answers[f"({body}), ({formula})"])
            for weight, _, answers in rows
            for formula, amount, body in self.case.utilities
        )
        return paid / sum(weight for weight, _, _ in rows)

    def plan(self, _):
        """The state lasts where a goal holds, and pays; the actions pay as for `decide`."""
        probe = self.case.probes[0]
        lines = self._utilities()
        lines += [f"fluent(on). next(on) :- on, {probe}. utility(on, 4)."]
        stays = {d: self.worlds.p(lambda answers: answers[probe], d) for d in (False, True)}
        off = 2 * max(map(self._worth, stays))
        on = max((self._worth(d) + 4 + (1 - p) * off / 2) / (1 - p / 2) for d, p in stays.items())
        if not self.case.measured:
            found = plang.parse("\n".join([self.case.text, *lines])).plan(0.5, **self.options)
            expect([found.values["[]"], found.values["[on]"]], [off, on], "plan")


COMMANDS = [
    "log_evidence", "enumerated", "pickled", "exported", "sample", "map", "mpe", "expectation",
    "why", "table", "independent", "entails", "entails_openly", "beliefs", "gradient", "score",
    "learn", "learn_weight", "estimated", "pictures", "searched", "bounded", "branched",
    "eliminated", "drawn", "distribution", "laid_out",
]  # fmt: skip


def _is_acyclic(graph, _):
    return not is_cyclic(graph)


def _has_or_covers(query, answer, answers):
    return answer in answers[query] if variables(answer) else bool(answers[write(answer)])


def _covers(general, answer):
    return bool(variables(general)) and unify(general, answer, {}) is not None


@lru_cache(maxsize=4096)
def _anonymous(name):
    return re.sub(r"\b_\w+", "_", name)
