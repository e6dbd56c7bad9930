"""The facts and the rules of a generated program."""

from typing import NamedTuple

VALUES = ["1", "2", "3"]


class Predicate(NamedTuple):
    name: str
    arity: int
    grounds: bool = True  # whether its answers are sure to be ground
    needs_values: bool = False  # whether it must be called with ground arguments


class ClauseWriter:
    def __init__(self, rng, is_declarative, decides, subqueries):
        self.rng, self.lines = rng, ["t(1).", "t(2).", "t(3)."]
        self.is_declarative, self.decides, self.subqueries = is_declarative, decides, subqueries
        self.known = [Predicate("t", 1)]  # the predicates of the finished layers
        self.facts, self.random_variables, self.measurable = [], [], []
        self.coins = 2  # how many more weighted rules there may be
        self.fresh = 0

    def chance(self, p):
        return self.rng.random() < p

    def weight(self):
        return f"0.{self.rng.randint(1, 9)}"

    # The predicates at the bottom.

    def rare(self):
        return [
            self.rng.choice(
                [
                    self.table,
                    self.open_predicate,
                    self.joint,
                    self.continuous,
                    self.counting,
                    self.pick,
                    self.schema,
                ]
            )
            for _ in range(3)
        ]

    def fact(self, atom, weighted):
        self.facts += [atom] * (1 if weighted else 2)
        self.lines.append(f"{self.weight()}::{atom}." if weighted else f"{atom}.")

    def unary(self):
        for at, value in enumerate(self.rng.choices(VALUES, k=self.rng.randint(2, 4))):
            self.fact(f"f({value})", at < 3 and self.chance(0.65))
        self.known.append(Predicate("f", 1))

    def binary(self):
        certain = self.chance(0.3)
        for at in range(self.rng.randint(2, 5)):
            self.fact(self.atom(Predicate("g", 2)), not certain and at < 3 and self.chance(0.7))
        self.known.append(Predicate("g", 2))

    def flags(self):
        self.fact("a", True)
        self.known.append(Predicate("a", 0))
        if self.chance(0.2):
            self.lines.append(
                f"{self.weight()}::\\+a :- {self.atom(self.rng.choice(self.known[:-1]))}."
            )
            self.facts.append("a")

    def disjunction(self):
        shares = self.rng.choice([[0.3, 0.7], [0.2, 0.5], [0.2, 0.3, 0.5]])
        atoms = [f"c({value})" for value in self.rng.sample(VALUES, len(shares))]
        self.lines.append("; ".join(map("{}::{}".format, shares, atoms)) + ".")
        self.facts += atoms
        self.known.append(Predicate("c", 1))

    def general(self):
        if not self.is_declarative:
            for head in self.rng.sample(["w(_, 1)", "w(2, _)", "w(X, X)", "w(1, 3)", "w(2, 1)"], 2):
                self.lines.append(f"{head} :- {self.atom(self.rng.choice(self.known))}.")
            self.known.append(Predicate("w", 2, grounds=False))

    def schema(self):
        self.lines.append(self.rng.choice(["0.4::k(_).", "P::k(X) :- P is X / 4."]))
        self.known.append(Predicate("k", 1, needs_values=True))

    def table(self):
        parent = self.atom(self.rng.choice(self.known))
        self.lines.append(f":- cpt(m([1, 2]), [{parent}], [[t, 0.8, 0.2], [f, 0.4, 0.6]]).")
        self.known.append(Predicate("m", 1))

    def open_predicate(self):
        kinds = self.rng.choice(["t", "one(t)", "t, one(t)", "one(t), t"])
        facts = f"t(1). {self.weight()}::t(2)." if self.chance(0.4) else "t(2). t(1). t(2)."
        self.lines += [f":- open_predicate(o({kinds})).", facts]
        self.known.append(Predicate("o", kinds.count(",") + 1))

    def joint(self):
        self.lines.append(":- joint([j(_), b], [[1, t, 0.1], [2, f, 0.5], [1, f, 0.4]]).")
        self.known += [Predicate("j", 1), Predicate("b", 0)]

    def continuous(self):
        laws = self.rng.choices(["normal(1, 1)", "normal(2, 0.5)", "uniform(0, 4)"], k=3)
        self.distributed("x", laws)
        self.measurable.append("x")

    def counting(self):
        self.distributed("n", self.rng.choices(["binomial(2, 0.5)", "binomial(3, 0.2)"], k=3))

    def distributed(self, name, laws):
        for law in laws[: self.rng.randint(0, 2)]:
            self.lines.append(f"{name} ~ {law} :- {self.atom(self.rng.choice(self.known))}.")
        self.lines.append(f"{name} ~ {laws[-1]}.")
        self.random_variables.append(name)

    def pick(self):
        body = self.rng.choice(["select_uniform(i, [3, 1, 3], X, _)", "uniform(i, 1, 2, X)"])
        self.lines.append(f"u(X) :- {body}.")
        self.known.append(Predicate("u", 1))

    # Rules.

    def layer(self, name):
        rng = self.rng
        if self.chance(0.15) and (steps := [p for p in self.known if p.arity == 2]):
            return self.closure(name, rng.choice(steps))
        if self.chance(0.07):
            return self.aggregate(name)
        own = [
            Predicate(
                f"{name}{at}",
                rng.choice([0, 1, 1, 1, 2, 2]),
                self.is_declarative or self.chance(0.8),
            )
            for at in range(rng.choice([1, 1, 1, 2]))
        ]
        recursive = self.chance(0.35)
        for predicate in own:
            for at in range(rng.choice([1, 1, 2, 2, 2, 3])):
                self.rule(predicate, own if recursive and (at or self.chance(0.2)) else [])
        self.known += own
        return None

    def closure(self, name, step):
        e, p = step.name, f"{name}0"
        again = [f"{e}(X, Y), {p}(Y, Z)", f"{p}(X, Y), {e}(Y, Z)", f"{p}(X, Y), {p}(Y, Z)"]
        again += [f"{p}(X, Y), {p}(Y, Z), X \\= Z"] * step.grounds
        rules = [f"{p}(X, Z) :- {e}(X, Z).", f"{p}(X, Z) :- {self.rng.choice(again)}."]
        rules += [f"{p}(X, Y) :- {p}(Y, X)."] * self.chance(0.2)
        if self.chance(0.15):
            rules = [f"{p}(X, Y) :- reachable({e}, X, Y)."]
        self.lines += rules[:: -1 if self.chance(0.3) else 1]
        self.known.append(Predicate(p, 2, step.grounds))

    def aggregate(self, name):
        source = self.rng.choice(
            [p for p in self.known if p.arity and p.grounds and not p.needs_values]
        )
        goal = f"{source.name}({'X, ' * (source.arity - 1)}Y)"
        self.lines.append(f"{name}0({self.rng.choice(['sum', 'max'])}<Y>) :- {goal}.")
        self.known.append(Predicate(f"{name}0", 1))

    def rule(self, predicate, own):
        rng = self.rng
        args = [rng.choice(["X", "X", "Y", "Y", "Z", *VALUES[:2]]) for _ in range(predicate.arity)]
        bound, goals = set(), []
        recursion = rng.randrange(2) if own else None
        for at in range(rng.choice([1, 2, 2, 3])):
            goals.append(
                self.call(rng.choice(own), bound) if at == recursion else self.goal(bound, 0)
            )
        if own and self.chance(0.12):  # a cycle through negation
            goals.append("\\+ " + self.atom(rng.choice(own), bound))
        is_weighted = self.coins > 0 and self.chance(0.15)
        if is_weighted and self.chance(0.9):
            args += [v for v in "XYZ" if v in "".join(goals)]
        if predicate.grounds or is_weighted or any("\\+" in goal for goal in goals):
            goals += [f"t({v})" for v in dict.fromkeys(args) if v.isupper() and v not in bound]
        head = _call(predicate.name, args[: predicate.arity])
        if is_weighted:
            self.coins -= 1
            other = self.chance(0.2) and _call(
                predicate.name, rng.choices(VALUES, k=predicate.arity)
            )
            head = f"0.3::{head}; 0.4::{other}" if other else f"{self.weight()}::{head}"
        self.lines.append(f"{head} :- {', '.join(goals)}.")

    def atom(self, predicate, bound=()):
        return _call(
            predicate.name, self.rng.choices([*sorted(bound) * 3, *VALUES], k=predicate.arity)
        )

    def call(self, predicate, bound, pool="XXXYYYZ"):
        """It adds to `bound` the variables that are sure to be ground afterwards."""
        if predicate.needs_values:
            return self.atom(predicate, bound)
        args = self.rng.choices([*pool, *VALUES[:2]], k=predicate.arity)
        bound |= {arg for arg in args if arg[0].isupper() and predicate.grounds}
        return _call(predicate.name, args)

    def earlier(self, bound, pool="XXXYYYZ"):
        return self.call(self.rng.choice(self.known[1:] + self.known[-2:]), bound, pool)

    def local(self):
        self.fresh += 1
        return f"V{self.fresh}"

    def goal(self, bound, depth):
        if depth > 1 or self.chance(0.4):
            return self.earlier(bound)
        kinds = [self.negation, self.either, self.arithmetic, self.listed, self.collection]
        kinds += [self.condition, self.condition, self.term_test, self.collection]
        kinds += [self.comparison] * 3 * bool(self.random_variables) + [
            self.subquery
        ] * 2 * self.subqueries
        return self.rng.choice(kinds)(bound, depth + 1)

    def pool(self, bound):
        """The variables for a goal that can tell whether they are bound."""
        return [*sorted(bound), "3"] if self.is_declarative else [*"XXYYZ"]

    def conjunction(self, bound, depth):
        return ", ".join(self.goal(bound, depth) for _ in range(self.rng.choice([1, 1, 2])))

    def negation(self, bound, depth):
        pool = [*self.pool(bound), "_"]
        one, two = self.earlier(set(bound), pool), self.earlier(set(bound), pool)
        return self.rng.choice(
            [
                f"\\+ {one}",
                f"\\+ {one}",
                f"\\+ ({one}, {two})",
                f"({one} => {two})",
                f"forall({one}, {two})",
                self.rng.choice([f"some({one})", f"some({one}, {two})"]),
            ]
        )

    def either(self, bound, depth):
        left, right = set(bound), set(bound)
        text = f"({self.conjunction(left, depth)} ; {self.conjunction(right, depth)})"
        bound |= left & right
        return text

    def condition(self, bound, depth):
        rng, then, otherwise = self.rng, set(bound), set(bound)
        if self.is_declarative:
            test = self.earlier(then, self.pool(bound))
        else:
            test = self.conjunction(then, depth)
        if (kind := rng.randrange(6)) < 2:
            bound |= then
            return [f"once(({test}))", f"({test} -> {self.goal(bound, depth)})"][kind]
        if kind == 2 and self.chance(0.5) and "\\+" not in test:
            return f"on_fail(({test}), {self.earlier(set(bound), self.pool(bound))})"
        arrow = "*->" if kind == 2 and "\\+" not in test and "=>" not in test else "->"
        text = f"({test} {arrow} {self.goal(then, depth)} ; {self.goal(otherwise, depth)})"
        bound |= then & otherwise
        return text

    def term_test(self, bound, depth):
        one, two = self.rng.choices([*self.pool(bound), "1"], k=2)
        if (
            test := self.rng.choice(
                [
                    "var({})",
                    "nonvar({})",
                    "{} == {}",
                    "{} \\= {}",
                    "{} \\== {}",
                    "{} = {}",
                    "{} = {}",
                ]
            )
        ) == "{} = {}":
            bound |= {v for v in (one, two) if v.isupper() and ({one, two} & {*bound, *VALUES})}
        return test.format(one, two)

    def arithmetic(self, bound, depth):
        one, two = self.rng.choices([*sorted(bound) * 3, *VALUES], k=2)
        if self.chance(0.5):
            return f"{one} {self.rng.choice(['<', '>=', '=:=', '=<'])} {two}"
        bound.add(result := self.rng.choice("XYZ"))
        return f"{result} is ({one} + {two}) mod 3 + 1"

    def listed(self, bound, depth):
        rng, before = self.rng, sorted(bound)
        items = f"[{', '.join(rng.choices([*before, *VALUES], k=rng.randint(1, 3)))}]"
        unary = rng.choice([p for p in self.known if p.arity == 1]).name
        if self.chance(0.3):
            gate = f"noisy_or(o, [0.6-{self.atom(rng.choice(self.known))}])"
            return rng.choice([f"maplist({unary}, {items})", f"call({unary}, {items[1]})", gate])
        bound.add(v := rng.choice("XYZ"))
        other = self.local()
        kinds = [f"member({v}, {items})", f"between(1, 2, {v})", f"nth1({v}, {items}, {other})"]
        kinds += [
            f"select({v}, {items}, {other})",
            f"include({unary}, {items}, {other}), last({other}, {v})",
        ]
        return rng.choice(kinds + [f"memberchk({v}, {items})"] * (not self.is_declarative))

    def solutions(self, bound):
        """A goal, and a variable of its own that each solution makes ground."""
        item, inner = self.local(), set(bound)
        goal = self.earlier(inner, [item] * 5 + self.pool(bound))
        if self.chance(0.3):
            other = self.earlier(second := set(bound), [item] * 5 + self.pool(bound))
            operator = self.rng.choice([",", ";", "->"])
            goal, inner = (
                f"({goal} {operator} {other})",
                inner & second if operator == ";" else inner | second,
            )
        return item, goal if item in inner else f"({goal}, t({item}))"

    def collection(self, bound, depth):
        rng, (item, goal), items = self.rng, self.solutions(bound), self.local()
        if self.chance(0.1):
            return f"{rng.choice(['at_least', 'at_most'])}({rng.choice('12')}, {goal})"
        bound.add(v := rng.choice("XYZ"))
        uses = [
            "length({}, {})",
            "sum_list({}, {})",
            "{} = [{}|_]",
            "last({}, {})",
            "max_list({}, {})",
        ]
        average = f"{items} \\= [], length({items}, {item}N), {v} is 6 // {item}N"
        kinds = [f"findall({item}, {goal}, {items}), {rng.choice(uses).format(items, v)}"] * 3
        kinds += [f"findall({item}, {goal}, {items}), sort({items}, {item}S), length({item}S, {v})"]
        kinds += [
            f"aggregate_all({rng.choice(['count', f'sum({item})', f'max({item})'])}, {goal}, {v})"
        ] * 2
        kinds += [f"findall({item}, {goal}, {items}), {average}", f"how_many({goal}, {v})"]
        kinds += [f"all({item}, {goal}, {items}), sum_list({items}, {v})"]
        if self.is_declarative:  # the division is by zero in no world
            again = f"findall({item}B, {goal.replace(item, item + 'B')}, {items})"
            kinds += [f"\\+ \\+ {goal}, {again}, length({items}, {item}N), {v} is 6 // {item}N"]
        return rng.choice(kinds)

    def comparison(self, bound, depth):
        name, number = (
            self.rng.choice(self.random_variables),
            self.rng.choice([*sorted(bound), *VALUES]),
        )
        side = self.rng.choice([name, name, f"{name} * 2", f"3 - {name}", f"{name} / 2 + 1"])
        if name == "n" and self.chance(0.4):  # where floats round
            side, number = self.rng.choice(["n / 10", "n * 0.1"]), f"0.{self.rng.choice(VALUES)}"
        return f"{side} {self.rng.choice(['<', '>', '=<', '>='])} {number}"

    def subquery(self, bound, depth):
        sure = [p for p in self.known if not self.decides or p.name == "t"]
        goal, p = self.atom(self.rng.choice(sure), bound), self.local()
        given = f", [{self.atom(self.rng.choice(sure))} ; t(1)]" * self.chance(0.1)
        return f"subquery({goal}, {p}{given}), {p} {self.rng.choice('<>')} 0.4137"


def _call(name, args):
    return f"{name}({', '.join(args)})" if args else name
