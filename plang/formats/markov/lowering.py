"""A Markov logic network as the statements of a program.

An open atom is a fair coin, and a clause is a soft formula over its open literals. Its closed
literals become the body, so what the closed world settles is never grounded.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Sequence
from itertools import count, product

from plang.errors import PlangError, Span
from plang.formats.markov.clauses import Disjunction, Literal, shared_clauses, signed
from plang.formats.markov.database import contradiction
from plang.formats.markov.network import (
    COMPARISONS,
    CONNECTIVES,
    EXISTS,
    FOR_ALL,
    FUNCTION,
    TEST,
    Evidence,
    Formula,
    MarkovNetwork,
    Row,
    atom,
    leaves,
    name_of,
)  # fmt: skip
from plang.syntax.program import (
    HIDDEN,
    STATED,
    Clause,
    Facts,
    Head,
    SoftFormula,
    Statement,
    scale_fact,
    table_statement,
)  # fmt: skip
from plang.syntax.terms import Real, Struct, Term, Var, chain, indicator, struct, variables
from plang.syntax.unify import arguments

_MOST_OPEN = 20_000_000  # atoms of one predicate

# The weight of a clause, from its formula's number, that of its signs, and its share.
Weigh = Callable[[int, int, float], Term]


def statements_of(
    network: MarkovNetwork, closed: Collection[str], weigh: Weigh | None = None
) -> list[Statement]:
    lowering = _Lowering(network, closed)
    for number, formula in enumerate(network.formulas):
        for signs, term in enumerate(signed(formula.term)):
            for share, clause in shared_clauses(formula, term):
                if formula.weight == math.inf:
                    lowering.add(formula, "inf", clause)
                elif weigh:
                    lowering.add(formula, weigh(number, signs, share), clause)
                elif formula.weight is None:
                    lowering.add(formula, struct("t", (Var(),)), clause)
                elif formula.weight:
                    lowering.add(formula, Real(share * formula.weight), clause)
    return lowering.statements


def _hidden(role: str, name: str, args: Sequence[Term]) -> Term:
    return atom(f"{HIDDEN}{role} {name}", args)


def _negation(term: Term) -> Term:
    return struct("\\+", (term,))


def _all(goals: Sequence[Term]) -> Term:
    return chain(goals, ",") if goals else "true"


class _Lowering:
    def __init__(self, network: MarkovNetwork, closed: Collection[str]) -> None:
        self._network, self._domains, self._helpers = network, network.constants, count()
        self.statements: list[Statement] = []
        self._uncertain: set[str] = set()
        self._narrowed: set[str] = set()  # the uncertain ones, of which some atoms cannot hold
        if not network.declarations:
            return
        span = next(iter(network.declarations.values())).span
        for kind, constants in self._domains.items():
            self._relation(f"{HIDDEN}type {kind}", 1, list(zip(constants)), span)
        log_worlds = sum(self._predicate(name, name in closed) for name in network.declarations)
        self.statements.append(scale_fact(span.source.name, log_worlds, span))

    def _relation(self, name: str, arity: int, rows: Sequence[Row], span: Span) -> None:
        self.statements.append(table_statement(name, arity, rows, span))

    def _rule(
        self, head: Term, goals: Sequence[Term], span: Span, odds: Term | None = None
    ) -> None:
        self.statements.append(Clause((Head(head, odds),), _all(goals), span))

    def _predicate(self, name: str, is_closed: bool) -> float:
        """Gives the log of the number of ways to settle its open atoms."""
        types, functional, _, span = self._network.declarations[name]
        files = [evidence for other, evidence in self._network.evidence if other == name]
        stated = _merged(files)
        self._relation(name, len(types), [], span)
        self._facts(name, files, stated)
        doubtful = [row for row, chance in stated.items() if 0 < chance < 1]
        args = [Var() for _ in types]
        guards = [_hidden("type", kind, [each]) for kind, each in zip(types, args, strict=True)]
        # This heeds `do` and the program too, either of which may name a constant of no type.
        is_certain, own = is_closed and not doubtful, atom(name, args)
        may_hold = own if is_certain else struct("possible", (own,))
        self._rule(_hidden("possible", name, args), [may_hold, *guards], span)
        if is_certain:
            self._check_functional(name, files, stated)
            return 0.0
        self._uncertain.add(name)
        is_closed &= not functional
        size = math.prod(len(self._domains[kind]) for kind in types)
        if size > _MOST_OPEN and not is_closed:
            hint = "mark it with `*` if what the evidence does not state is false"
            message = f"`{name}` has {size:,} open atoms, and the limit is {_MOST_OPEN:,}"
            raise PlangError(message, span, hint)
        if is_closed or not all(stated.values()):
            self._narrowed.add(name)
        if is_closed:
            return len(doubtful) * math.log(2)
        if stated:
            self._relation(STATED + name, len(types), list(stated), span)
            guards.append(_negation(atom(STATED + name, args)))
        if functional:
            return self._choices(name, files, stated)
        self._rule(own, guards, span, Real(0.5))
        return (size - len(stated) + len(doubtful)) * math.log(2)

    def _facts(self, name: str, files: Sequence[Evidence], stated: dict[Row, float]) -> None:
        """Those that hold, and those that have a probability. Each is stated once."""
        left = {row: chance for row, chance in stated.items() if chance}
        types, functional, *_ = self._network.declarations[name]
        for source, chances, offsets in files:
            own = {row: left.pop(row) for row in chances if row in left}
            certain = [row for row in own if own[row] == 1]
            doubtful = [] if functional else [row for row in own if own[row] < 1]
            for rows, weights in (certain, None), (doubtful, [own[row] for row in doubtful]):
                places = [offsets[row] for row in rows]
                self.statements += [Facts(name, len(types), rows, weights, source, places)] * bool(
                    rows
                )

    def _check_functional(
        self, name: str, files: Sequence[Evidence], stated: dict[Row, float]
    ) -> dict[Row, Row]:
        """The atom that holds, for each value of the other arguments that has one."""
        functional, found = self._network.declarations[name].functional, dict[Row, Row]()
        for row in (row for row, chance in stated.items() if chance == 1) if functional else ():
            key = tuple(value for place, value in enumerate(row) if place not in functional)
            if (other := found.setdefault(key, row)) != row:
                kind = "is a function" if name.startswith(FUNCTION) else "is declared with `!`"
                message = (
                    f"`{name.removeprefix(FUNCTION)}` {kind}, and this gives it a second value"
                )
                raise PlangError(
                    message, _place(files, row), None, [("the first", _place(files, other))]
                )
        return found

    def _choices(self, name: str, files: Sequence[Evidence], stated: dict[Row, float]) -> float:
        """One of the atoms that differ only in their functional arguments holds: a disjunction."""
        types, functional, _, span = self._network.declarations[name]
        settled, log_worlds = self._check_functional(name, files, stated), 0.0
        for row in (row for row, chance in stated.items() if chance not in (0, 0.5, 1)):
            raise PlangError(f"`{name}` has a `!`, and takes no probability", _place(files, row))
        others = [place for place in range(len(types)) if place not in functional]
        order = [[*others, *functional].index(place) for place in range(len(types))]
        keys, values = ([self._domains[types[at]] for at in part] for part in (others, functional))
        for key in (key for key in product(*keys) if key not in settled):
            rows = (tuple(map((key + own).__getitem__, order)) for own in product(*values))
            left = [row for row in rows if stated.get(row) != 0]
            if not left:
                message = f"`{name}` is left without a value for {', '.join(map(str, key))}"
                raise PlangError(message, span, "list its values, as in `colour = {Red, Blue}`")
            share = struct("/", (1, len(left)))
            heads = tuple(Head(atom(name, row), share) for row in left)
            self.statements.append(Clause(heads, "true", span, valued=functional == (len(others),)))
            log_worlds += math.log(len(left))
        return log_worlds

    def add(self, formula: Formula, weight: Term, clause: Disjunction) -> None:
        """A soft clause that has no open atom weighs all worlds alike, and is left out."""
        if weight != "inf" and not any(self._is_uncertain(term) for _, term in clause):
            return
        free = [*formula.per_constant, *(v for _, term in clause for v in _free_in(term))]
        is_learned = indicator(weight) is not None and weight != "inf"
        literals, goals = self._split(formula, clause, free)
        soft = chain(
            [term if holds else _negation(term) for holds, term in literals] or ["fail"], ";"
        )
        span = formula.span
        self.statements.append(
            SoftFormula(weight, soft, _all(goals), span, span if is_learned else None)
        )

    def _is_uncertain(self, term: Term) -> bool:
        return any(name_of(leaf) in self._uncertain for leaf in leaves(term))

    def _split(
        self, formula: Formula, clause: Disjunction, free: Sequence[Var]
    ) -> tuple[list[Literal], list[Term]]:
        """The open literals, and goals that give the `free` variables the values for which no
        other literal holds."""
        literals, joins, tests = [], [], []
        computed: list[tuple[Var, Term]] = []
        values: dict[Struct, Var] = {}
        for holds, term in clause:
            is_uncertain = self._is_uncertain(term)
            term = self._plain(formula, _applied(term, values), computed)
            name = name_of(term)
            is_computed = any(v is own for v in variables(term) for own, _ in computed)
            if is_uncertain:
                literals.append(Literal(holds, term))
                if not (holds or is_computed) and name in self._narrowed:
                    joins.append(_hidden("possible", name, arguments(term)))
            elif holds or is_computed or name not in self._network.declarations:
                tests.append(_negation(term) if holds else term)
            else:
                joins.append(_hidden("possible", name, arguments(term)))
        joins[:0] = [atom(call.name, [*call.args, value]) for call, value in values.items()]
        bound = {variable for goal in joins for variable in variables(goal)}
        guards = [
            _hidden("type", formula.types[v], [v]) for v in dict.fromkeys(free) if v not in bound
        ]
        return literals, [*joins, *guards, *(goal for _, goal in computed), *tests]

    def _plain(self, formula: Formula, term: Term, computed: list[tuple[Var, Term]]) -> Term:
        """A goal for a literal's term. Arithmetic in an argument must give one of its type."""
        name, plain = name_of(term), list(arguments(term))
        if name == EXISTS:
            return self._existential(formula, term)
        if name in COMPARISONS:
            return _test(term)
        for place, kind in enumerate(self._network.declarations[name].types):
            if type(expression := plain[place]) is Struct:
                plain[place] = value = Var()
                goals = struct("is", (value, expression)), _hidden("type", kind, [value])
                computed.append((value, _all(goals)))
        return atom(name, plain)

    def _existential(self, formula: Formula, term: Term) -> Term:
        """An atom of a new predicate, with a rule for each way in which the formula can hold."""
        shared = list(dict.fromkeys(_free_in(term)))
        head, (some, inner) = _hidden("some", str(next(self._helpers)), shared), arguments(term)
        self._relation(name_of(head), len(shared), [], formula.span)
        # It holds where a clause of its negation fails, for some values of that one's variables.
        for _, clause in shared_clauses(formula._replace(weight=math.inf), _negation(inner)):
            free = [*shared, *variables(some), *(v for _, own in clause for v in _free_in(own))]
            literals, goals = self._split(formula, clause, free)
            goals += [_negation(own) if holds else own for holds, own in literals]
            self._rule(head, goals, formula.span)
        return head


def _applied(term: Term, values: dict[Struct, Var]) -> Term:
    """The term with a variable for each application of a function. Inner ones are noted first."""
    if type(term) is not Struct or term.name == EXISTS:
        return term
    plain = struct(term.name, tuple(_applied(part, values) for part in term.args))
    return values.setdefault(plain, Var()) if term.name.startswith(FUNCTION) else plain


def _test(term: Term) -> Term:
    name, parts = name_of(term), arguments(term)
    if name in CONNECTIVES or name == TEST:
        inner = tuple(map(_test, parts))
        return inner[0] if name == TEST else struct(name, inner)
    return struct(name if name != "=" else "=:=" if Struct in map(type, parts) else "==", parts)


def _free_in(term: Term) -> list[Var]:
    name, parts = name_of(term), arguments(term)
    if name not in CONNECTIVES:
        return variables(term)
    found = [variable for part in parts for variable in _free_in(part)]
    return [v for v in found if v is not parts[0]] if name in (EXISTS, FOR_ALL) else found


def _merged(files: Sequence[Evidence]) -> dict[Row, float]:
    stated = dict(files[0].chances) if files else {}
    for evidence in files[1:]:
        for row, chance in evidence.chances.items():
            if stated.setdefault(row, chance) != chance:
                raise contradiction(evidence.span(row), _place(files, row))
    return stated


def _place(files: Sequence[Evidence], row: Row) -> Span:
    return next(evidence.span(row) for evidence in files if row in evidence.chances)
