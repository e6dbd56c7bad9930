"""The meaning of a program, world by world. It is slow, and takes no shortcut.

A world settles every choice. In one world the program is a Prolog program whose calls are tabled,
with the well-founded model for cycles through negation. `Program.worlds` lists the worlds, by
making each choice in every way once a world comes to need it.
"""

import math
from collections import Counter, defaultdict
from functools import cache
from typing import NamedTuple

from oracles import library
from oracles.library import COMPARISONS, RELATIONS, TESTS, Undefined, evaluate
from oracles.terms import (
    TooLarge,
    Var,
    arguments,
    as_list,
    extended,
    fresh,
    items_of,
    name_of,
    operands,
    read_clauses,
    resolve,
    unify,
    variables,
    variant,
)  # fmt: skip

MOST_STEPS, LONGEST_LIST = 5000, 12
_NEGATIONS = {("\\+", 1), ("=>", 2), ("<=>", 2)}
_NEVER_BIND = _NEGATIONS | {(name, 2) for name in ("<", ">", "=<", ">=", "=:=", "=\\=")}
_CALLED = Var()  # the bindings of a clause also hold the goals that it has called


class Undecided(Undefined):
    """A cycle through negation is left neither true nor false."""


class Clause(NamedTuple):
    identity: object
    weights: list  # of all its heads, or none
    heads: list
    position: int  # of the head that it is filed under
    body: object


class Proof(NamedTuple):
    sure: bool = True  # false where it rests on a negation that is neither true nor false
    uses: frozenset = frozenset()  # the calls in it, each with its answer

    def __and__(self, other):
        return Proof(self.sure and other.sure, self.uses | other.uses)


class Program:
    def __init__(self, text, do=None, changed=None):
        self.points = defaultdict(set)  # by cut: the truth of comparisons below, at and above it
        self.clauses, self.soft, self.forced, self.changed = dict(_library()), [], {}, changed or {}
        self.own, self.subqueries, self.steps = set(), {}, 0
        self.evidence, directives = [], []
        for place, term in enumerate(read_clauses(text)):
            if name_of(term) == (":-", 1):
                directives.append(term[1])
            head, body = term[1:] if name_of(term) == (":-", 2) else (term, "true")
            if name_of(head) == ("evidence", 1):  # `sky=sun` is `sky(sun)`
                self.evidence.append(head[1][1:] if name_of(head[1]) == ("=", 2) else head[1])
            if name_of(head) == (":~", 2):
                self.soft.append((*head[1:], body))
                continue
            for name, clause in _filed(term, place):
                self.clauses[name] = (*self.clauses.get(name, ()), clause)
                self.own.add(name)
        world = World(self, {}, None)
        for goal in directives:
            if name_of(goal)[0] not in ("use_module", "dynamic", "cpt", "joint", "open_predicate"):
                list(world.solve([goal], {}, Search()))
                world.lasting = {
                    key: own for key, own in world.lasting.items() if key not in world.retracting
                }
        self.clauses, self.asserted = world.clauses, world.asserted
        do = do or {}
        rivals = [other for atom in do if do[atom] for other in self._values(atom)]
        self.forced, self.subqueries = dict.fromkeys(rivals, False) | do, {}

    def _values(self, atom):
        """The atom with each value of its last argument, if that has one value in every world."""
        if not arguments(atom):
            return []
        try:
            found = [
                row for _, _, row in self.worlds(lambda w: w.answers((*atom[:-1], Var())), False)
            ]
        except Undefined:
            return []
        values = {answer for answers in found for answer in answers}
        is_variable = all(len(answers) == 1 for answers in found) and not variables(tuple(values))
        if is_variable and atom not in values:
            raise Undefined("the atom is no value") if len(values) > 1 else TooLarge
        return values if is_variable else []

    def worlds(self, look, softened=True):
        """For each world: its weight, its decisions, and what `look` finds in it."""
        pending = [{}]
        while pending:
            world, before = World(self, pending.pop(), pending), self.steps
            undecided = False
            try:
                found = look(world)
            except Undecided:
                undecided = True
            if self.steps + 3 * len(pending) * (self.steps - before) > MOST_STEPS:
                raise TooLarge
            for soft in self.soft if softened else ():
                try:
                    world.weigh(*soft)
                except Undecided:
                    undecided = True
            if not undecided:
                yield world.weight, world.decisions, found
            elif world.weight:  # or else a hard formula rules this world out
                raise Undecided

    def is_pure(self, goal, callers=()):
        """Whether nothing that a goal leads to can tell a variable from its instances."""
        name = name_of(goal)
        if name in ((",", 2), (";", 2)):
            return all(self.is_pure(part, callers) for part in goal[1:])
        if (
            not variables(goal)
            or name in callers
            or name[0] in ("=", "is", "between", *COMPARISONS)
        ):
            return True
        bodies = [clause.body for clause in self.clauses.get(name, ())]
        return name in self.own and all(self.is_pure(body, (*callers, name)) for body in bodies)

    def may_hold(self, goal):
        if goal not in self.subqueries:
            self.subqueries[goal] = False  # while a recursion comes back to it
            rows = self.worlds(lambda world: bool(world.answers(goal)), softened=False)
            self.subqueries[goal] = any(holds for _, _, holds in rows)
        return self.subqueries[goal]

    def instances(self, goal):
        """Those of any world. A goal that has none stands for itself."""
        rows = self.worlds(lambda world: world.answers(goal), False) if variables(goal) else ()
        return list(dict.fromkeys(own for _, _, found in rows for own in found)) or [goal]

    def probability(self, goal, given):
        if (goal, given) not in self.subqueries:
            look = lambda world: [bool(world.answers(each)) for each in (goal, *items_of(given))]  # noqa: E731
            self.subqueries[goal, given] = None
            try:
                rows = [(weight, row[0]) for weight, _, row in self.worlds(look) if all(row[1:])]
            finally:
                del self.subqueries[goal, given]
            if not (total := sum(weight for weight, _ in rows)):
                raise Undefined("the evidence of a subquery is impossible")
            self.subqueries[goal, given] = sum(weight for weight, holds in rows if holds) / total
        if self.subqueries[goal, given] is None:
            raise Undefined("a subquery depends on itself, through a soft formula")
        return self.subqueries[goal, given]


class Search:
    """The calls that are open. Under a `findall` it is `counting`: each proof is a solution."""

    def __init__(self, counting=False, denied=(), collecting=()):
        self.counting, self.denied, self.collecting = counting, denied, collecting
        self.open = {}  # by call: the answers so far
        self.reads = []  # the open calls whose answers were used


class World:
    def __init__(self, program, choices, alternatives):
        self.program, self.choices, self.alternatives = program, choices, alternatives
        self.weight, self.decisions, self.made = 1.0, {}, set()
        self.intervals = defaultdict(lambda: (-math.inf, math.inf))  # of the continuous variables
        self.points = program.points
        self.compared = defaultdict(dict)  # by cut: whether rounding moves each goal's crossing
        self.clauses, self.asserted = program.clauses, Counter(getattr(program, "asserted", ()))
        self.tables, self.lasting, self.changes, self.doubts = {}, {}, 0, 0
        self.retractions, self.retracting = (
            0,
            set(),
        )  # the calls that retracted run in each directive

    def choose(self, key, probabilities):
        """The outcome of a choice in this world. Each other outcome is another world."""
        if key not in self.choices:
            first, *others = [at for at, p in enumerate(probabilities) if p > 1e-12]
            self.alternatives += [self.choices | {key: other} for other in others]
            self.choices[key] = first
        if key not in self.made:
            self.made.add(key)
            self.weight *= probabilities[self.choices[key]]
        return self.choices[key]

    def answers(self, goal):
        """The distinct answers to a query. What it asserts is gone afterwards."""
        if self.changes:
            self.clauses, self.asserted = self.program.clauses, self.program.asserted.copy()
            self.tables, self.lasting, self.changes = {}, {}, 0
        sure = {}
        for env, proof in self.solve([self._for_some_value(goal)], {}, Search()):
            answer = variant(resolve(goal, env))
            sure[answer] = sure.get(answer) or proof.sure
        if not all(sure.values()):
            raise Undecided
        return list(sure)

    def _for_some_value(self, goal):
        """In a query, `f < 2` holds if `f(X), X < 2` has a solution."""
        name, args = name_of(goal), arguments(goal)
        if name == ("\\+", 1):
            return name[0], self._for_some_value(args[0])
        if name[0] in COMPARISONS and (args[0], 1) in self.program.own:
            return "some", (args[0], value := Var()), (name[0], value, args[1])
        return goal

    def solve(self, goals, env, search, proof=Proof()):  # noqa: B008
        """Each solution of the goals of one clause, in Prolog's order."""
        self.program.steps += 1
        if self.program.steps > MOST_STEPS:
            raise TooLarge
        if not goals:  # an answer with variables may since have become an atom that is forced false
            forced = self.program.forced
            if not (forced and _uses_forced_false(resolve(_CALLED, env), forced)):
                yield env, proof
            return
        try:
            yield from self._solve_first(resolve(goals[0], env), goals[1:], env, search, proof)
        except Undefined:
            if proof.sure:
                raise
            raise TooLarge from None  # it is no error if the negation that led here turns out false

    def _solve_first(self, goal, rest, env, search, proof):
        name = name_of(goal)
        if name == (",", 2):
            yield from self.solve([*goal[1:], *rest], env, search, proof)
        elif name in ((";", 2), ("->", 2), ("*->", 2), ("once", 1)):
            for branch, bound, part in self._branches(goal, env, search):
                yield from self.solve([branch, *rest], bound, search, proof & part)
        elif name in _NEGATIONS and (later := _binder(goal, resolve(tuple(rest), env))):
            yield from self.solve([*rest[:later], goal, *rest[later:]], env, search, proof)
        else:
            for bound, part in self._step(goal, name, env, search):
                yield from self.solve(rest, bound, search, proof & part)

    def _branches(self, goal, env, search):
        goal = ("->", goal[1], "true") if goal[0] == "once" else goal
        left, right = goal[1:] if goal[0] == ";" else (goal, "fail")
        if name_of(left) not in (("->", 2), ("*->", 2)):
            yield from ((branch, env, Proof()) for branch in (left, right))
        elif left[0] == "*->":
            yield (",", left[1], left[2]), env, Proof()
            yield from ((right, env, part) for _, part in self._deny(left[1], env, search))
        elif not variables(left[1]) or not self._is_stratified(left[1], search):
            denials = list(self._deny(left[1], env, search))  # it may be neither true nor false
            if not (denials and denials[0][1].sure):
                yield left[2], env, Proof(not denials)
            yield from ((right, env, part) for _, part in denials)
        else:
            first = next(self._collect(left[1], env, search), None)
            yield (right, env, Proof()) if first is None else (left[2], first, Proof())

    def _is_stratified(self, goal, search):
        if variant(goal) in search.collecting:
            raise Undefined("the solutions of a goal depend on themselves")
        return True

    def _collect(self, goal, env, search, counting=True):
        inner = Search(counting, search.denied, (*search.collecting, variant(goal)))
        for bound, proof in self.solve([goal], env, inner):
            if not proof.sure:
                raise Undecided
            yield bound

    def _deny(self, goal, env, search):
        """A negation that comes to depend on itself is neither true nor false there."""
        if variant(goal) in search.denied:
            self.doubts += 1
            yield env, Proof(sure=False)
            return
        inner, sure = Search(False, (*search.denied, variant(goal)), search.collecting), True
        # What it binds is undone, and so cannot turn an earlier answer into a forced atom.
        for _, proof in self.solve([goal], {**env, _CALLED: ()}, inner):
            if proof.sure:
                return
            sure = False
        yield env, Proof(sure)

    def _step(self, goal, name, env, search):
        """The solutions of one goal that is no conjunction or disjunction."""
        args = arguments(goal)
        if name in _NEGATIONS:
            but_not = lambda a, b: (",", a, ("none", b))  # noqa: E731
            denied = args[0] if len(args) == 1 else but_not(*args)
            denied = (";", denied, but_not(*args[::-1])) if name[0] == "<=>" else denied
            return self._deny(denied, env, search)
        if name == ("none", 1):
            return self._deny(args[0], env, search)
        if name[0] == "call":
            return self.solve([extended(*args)], env, search)
        if name in TESTS:
            return [(env, Proof())] if TESTS[name](*args) else []
        if name[0] in COMPARISONS:
            return [(env, Proof())] if self._compare(goal, search) else []
        if (rows := self._rows(goal, name, env, search)) is not None:
            found = [(extended(name[0], *row), Proof()) for row in rows]
        else:
            found = [(fresh(answer), proof) for answer, proof in self._call(goal, search)]
        if name in self.program.own or name[0] in ("=", "member"):
            env = {**env, _CALLED: (goal, env.get(_CALLED, ()))}
        return [
            (e, proof) for answer, proof in found if (e := unify(goal, answer, env)) is not None
        ]

    def _rows(self, goal, name, env, search):
        """What a built-in offers for its arguments; None if the goal is no built-in."""
        args = arguments(goal)
        if name in RELATIONS:
            return RELATIONS[name](*args)
        if name == ("findall", 3) and self._is_stratified(args[1], search):
            found = [fresh(resolve(args[0], e)) for e in self._collect(args[1], env, search)]
            if len(found) > LONGEST_LIST:
                raise TooLarge
            return [(*args[:2], as_list(found))]
        if name == ("distinct", 2) and self._is_stratified(args[0], search):
            found = [
                variant(resolve(args[0], e)) for e in self._collect(args[0], env, search, False)
            ]
            return [(args[0], as_list(map(fresh, dict.fromkeys(found))))]
        if name == ("uniform", 4):
            low, high = args[1:3]
            return [
                (*args[:3], low + self.choose(goal[:4], [1 / (high - low + 1)] * (high - low + 1)))
            ]
        if name[0] == "subquery":
            goals, given = self.program.instances(args[0]), (*args, "[]")[2]
            return [(fresh(own), self.program.probability(own, given), *args[2:]) for own in goals]
        if name[0] in ("assertz", "retract", "retractall"):
            return self._change(name[0], args[0])
        return None

    def _change(self, how, term):
        clauses = dict(self.clauses)
        if how == "assertz":
            self.asserted[variant(term)] += 1
            ((name, clause),) = _filed(fresh(term), (variant(term), self.asserted[variant(term)]))
            clauses[name], rows = (*clauses.get(name, ()), clause), [(term,)]
        else:
            old = clauses.get(name_of(term), ())
            gone = [each for each in old if unify(each.heads[0], term, {}) is not None]
            gone = gone if how == "retractall" else [c for c in gone if c.body == "true"][:1]
            clauses[name_of(term)] = tuple(each for each in old if not any(each is g for g in gone))
            rows = [(term,)] if how == "retractall" else [(fresh(c.heads[0]),) for c in gone]
        if rows:
            self.clauses, self.tables, self.changes = clauses, {}, self.changes + 1
            self.retractions += how != "assertz"
        return rows

    def _call(self, goal, search):
        """The answers of a tabled call. One that calls itself is run until they stay the same."""
        call = variant(goal)
        if call in search.open:
            search.reads.append(call)
            return search.open[call]
        key = call, search.counting
        if key in self.lasting or key in self.tables:
            return self.lasting[key] if key in self.lasting else self.tables[key]
        search.open[call], outer = [], search.reads
        changes, doubts, retractions = self.changes, self.doubts, self.retractions
        while True:
            search.reads = []
            found = self._derive(call, search)
            if call not in search.reads or _same(found, search.open[call], search.counting):
                break
            search.open[call] = found
        del search.open[call]
        older = [read for read in search.reads if read != call]
        search.reads = outer + older
        if self.changes != changes and name_of(call) in self.program.own:
            self.lasting[key] = found  # a call makes its changes once
            self.retracting |= {key} if self.retractions != retractions else set()
        elif self.changes == changes and self.doubts == doubts and not older:
            self.tables[key] = found
        return found

    def _derive(self, call, search):
        """One pass through the clauses. A proof in which an answer rests on itself is none."""
        forced, found = self.program.forced, []
        for clause in self.clauses.get(name_of(call), ()):
            if unify(call, clause.heads[clause.position], {}) is None:
                continue
            weights, heads, body = fresh((tuple(clause.weights), tuple(clause.heads), clause.body))
            head = heads[clause.position]
            for env, proof in self.solve([body], unify(fresh(call), head, {}), search):
                answer, called = variant(resolve(head, env)), resolve(_CALLED, env)
                if answer in forced:
                    found += [(answer, Proof())] * (
                        forced[answer] and (answer, Proof()) not in found
                    )
                    continue
                if (call, answer) in proof.uses:
                    continue
                if weights:
                    instance = resolve((weights, heads, body), env)
                    if variables((instance[1], called if _CALLED in env else ())):
                        kind = Undefined if proof.sure else TooLarge  # which may yet prove false
                        raise kind("a choice is reached with an unbound variable")
                    if self._toss(clause, instance) != clause.position:
                        continue
                uses = proof.uses | {(call, answer)} if search.counting else proof.uses
                inhibitor = extended("not " + name_of(call)[0], *arguments(answer))
                if name_of(inhibitor) not in self.clauses:
                    found.append((answer, Proof(proof.sure, uses)))
                    continue
                for _, part in self._deny(inhibitor, {}, search):
                    found.append((answer, Proof(proof.sure and part.sure, uses)))
            if forced.get(head) and (head, Proof()) not in found:  # it has one place in all worlds
                found += [(head, Proof())] * self.program.may_hold(clause.body)
        for atom in forced:
            if forced[atom] and unify(call, atom, {}) is not None and (atom, Proof()) not in found:
                found.append((atom, Proof()))
        if search.counting:
            return found
        sure = {answer for answer, proof in found if proof.sure}
        return [(answer, Proof(answer in sure)) for answer in dict(found)]

    def _toss(self, clause, instance):
        weights, heads, _ = instance
        key = clause.identity, variant(instance)
        if weights == ("?",):
            self.decisions[heads[0]] = self.choose(key, [1, 1]) == 0
            return self.choices[key]
        shares, changed = list(map(_number, weights)), self.program.changed
        shares.append(1 - sum(shares))
        if min(shares) < -1e-9:
            raise Undefined("a weight is no probability")
        for at, head in enumerate(heads):
            if head in changed and clause.body == "true":
                rest = (1 - changed[head]) / (1 - shares[at])
                shares = [changed[head] if i == at else p * rest for i, p in enumerate(shares)]
        return self.choose(key, shares)

    def _compare(self, goal, search):
        """A random variable stands for its value. A continuous one is narrowed down far enough."""
        names = {clause.heads[0][1] for clause in self.clauses.get(("~", 2), ())}
        variable = next((part for part in _parts(goal) if part in names), None)
        if variable is None:
            return COMPARISONS[goal[0]](*map(evaluate, goal[1:]))
        if (law := self.distribution(variable, search)) is None:
            return False
        at = lambda value, term: evaluate(_with(term, variable, value))  # noqa: E731
        holds = lambda value: COMPARISONS[goal[0]](at(value, goal[1]), at(value, goal[2]))  # noqa: E731
        if masses := library.masses(law):
            value = self.choose((variable, law), masses)
        else:
            gap, (low, high) = ("-", *goal[1:]), self.intervals[variable, law]
            cut = at(0, gap) / (at(0, gap) - at(1, gap))
            if low < cut < high:
                ends = [library.below(law, end) for end in (low, cut, high)]
                share = (ends[1] - ends[0]) / (ends[2] - ends[0])
                if law[0] == "normal" and not 1e-9 < share < 1 - 1e-9:
                    raise TooLarge  # a tail for which these floats are too coarse
                side = self.choose((variable, law, cut), [share, 1 - share])
                low, high = self.intervals[variable, law] = (cut, high) if side else (low, cut)
            value = (max(low, -1e6) + min(high, 1e6)) / 2
            beside = [math.nextafter(cut, side) for side in (-math.inf, math.inf)]
            rivals = self.compared[variable, law, cut]
            rivals[goal] = [*map(holds, beside)] != [holds(cut - 1), holds(cut + 1)]
            self.points[variable, law, cut].add(tuple(holds(cut + step) for step in (-1, 0, 1)))
            is_end = law[0] == "uniform" and cut in law[1:]
            if any(rivals.values()) and len(rivals) + is_end > 1 and low < high:
                raise TooLarge  # rounding leaves a sliver between the cuts, as in `3 - x >= 3`
        return holds(value)

    def distribution(self, variable, search):
        """That of the first clause that applies."""
        law = Var()
        first = next(self._collect(("~", variable, law), {}, search), None)
        return None if first is None else resolve(law, first)

    def weigh(self, weight, formula, body):
        """Each instance of a soft formula that fails here costs its weight."""
        for instance in self.answers((",", body, ("=", Var(), (weight, formula)))):
            strength, asked = instance[2][2]
            if not self.answers(asked):
                self.weight *= math.exp(-_number(strength))

    def measure(self, variable, value):
        """Before anything else is asked: the variable was seen to have this value."""
        law = self.distribution(variable, Search())
        self.weight *= library.density(law, value) if law else 0
        self.intervals[variable, law] = value, value


def _binder(negation, later):
    """How many of the later goals a negation must let pass: up to one that may bind it."""
    if name_of(negation[1]) in TESTS and name_of(negation[1])[1] == 1:
        return 0  # `\+ var(X)` is about the term as it is now
    unbound = set(variables(negation))
    binders = (at for at, goal in enumerate(later, 1) if name_of(goal) not in _NEVER_BIND)
    return next((at for at in binders if unbound & set(variables(later[at - 1]))), 0)


def _same(found, before, counting):
    return found == before if counting else set(found) == set(before)


def _uses_forced_false(called, forced):
    return (
        type(called) is tuple
        and called
        and (forced.get(called[0]) is False or _uses_forced_false(called[1], forced))
    )


def _parts(term):
    return [term, *(part for arg in arguments(term) for part in _parts(arg))]


def _with(term, old, new):
    if term == old or type(term) is not tuple:
        return new if term == old else term
    return term[0], *(_with(arg, old, new) for arg in term[1:])


def _number(weight):
    return math.inf if weight == "inf" else evaluate(weight)


@cache
def _library():
    clauses = defaultdict(tuple)
    for place, term in enumerate(read_clauses(library.RULES)):
        for name, clause in _filed(term, ("library", place)):
            clauses[name] += (clause,)
    return dict(clauses)


def _filed(term, identity):
    """A clause under the name of each of its heads, with its sugar taken off."""
    if name_of(term) == (":-", 1):
        rows = _table(term[1]) if name_of(term[1])[0] in ("cpt", "joint") else []
        rows = [_open(term[1][1])] if name_of(term[1]) == ("open_predicate", 1) else rows
        return [pair for at, row in enumerate(rows) for pair in _filed(row, (identity, at))]
    head, body = term[1:] if name_of(term) == (":-", 2) else (term, "true")
    weights = [part[1] for part in operands(head, ";") if name_of(part) == ("::", 2)]
    heads = [part[2] if weights else part for part in operands(head, ";")]
    for at, head in enumerate(heads):
        if name_of(head) == ("\\+", 1):
            heads[at] = extended("not " + name_of(head[1])[0], *arguments(head[1]))
        elif name_of(last := (None, *arguments(head))[-1]) == ("$aggregate", 2):
            heads[at] = (*head[:-1], Var())
            body = "grouped", *last[1:], as_list(head[1:-1]), body, heads[at][-1]
    return [(name_of(h), Clause(identity, weights, heads, at, body)) for at, h in enumerate(heads)]


def _open(typed):
    """The clause that `open_predicate` stands for, with at most one `one`."""
    head, body = (typed[0], *(Var() for _ in typed[1:])), "true"
    pairs = list(zip(typed[1:], head[1:], strict=True))
    ones = [(kind[1], value) for kind, value in pairs if name_of(kind) == ("one", 1)]
    given = [(kind, value) for kind, value in pairs if name_of(kind) != ("one", 1)]
    for kind, value in ones:
        each, found, options, key = Var(), Var(), Var(), (typed[0], as_list([v for _, v in given]))
        body = (",", ("sort", found, options), ("sample_uniform1", key, options, value))
        body = (",", ("findall", each, (kind, each), found), body)
    for goal in reversed(given):
        body = (",", goal, body)
    return ":-", head if ones else ("::", 0.5, head), body


def _table(goal):
    """The clauses that a `cpt` or a `joint` stands for."""

    def cell(column, value):
        if arguments(column) and type(column[-1]) is Var:
            return *column[:-1], value
        return column if value == "t" else ("\\+", column)

    def joined(name, terms):
        return (name, terms[0], joined(name, terms[1:])) if terms[1:] else terms[0]

    columns, rows = items_of(goal[-2]), [items_of(row) for row in items_of(goal[-1])]
    cases = [[cell(*pair) for pair in zip(columns, row, strict=False)] for row in rows]
    if goal[0] == "joint":
        picks = [("row of", variant(goal[1])[1], at) for at in range(len(rows))]
        picks = [(pick[0], name_of(pick[1])[0], pick[2]) for pick in picks]
        choice = joined(";", [("::", row[-1], pick) for row, pick in zip(rows, picks, strict=True)])
        pairs = [(atom, pick) for case, pick in zip(cases, picks, strict=True) for atom in case]
        return [choice, *((":-", atom, pick) for atom, pick in pairs if name_of(atom)[0] != "\\+")]
    child = goal[1]
    is_valued = arguments(child) and name_of(child[-1]) == (".", 2)
    atoms = [(*child[:-1], value) for value in items_of(child[-1])] if is_valued else [child]
    heads = [[("::", *pair) for pair in zip(r[len(columns) :], atoms, strict=True)] for r in rows]
    return [(":-", joined(";", h), joined(",", case)) for h, case in zip(heads, cases, strict=True)]
