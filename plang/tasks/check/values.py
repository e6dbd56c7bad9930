"""Warnings about a goal with a value that no clause has, such as `sky(snu)`. It is never true."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import inf

from plang.errors import Diagnostic, PlangError, Span
from plang.ground.clauses.database import Database
from plang.ground.clauses.facts import FactRun
from plang.ground.clauses.predicates import Rule
from plang.ground.queries.asking import assigned
from plang.syntax import show
from plang.syntax.goals import DECLARED
from plang.syntax.program import Clause
from plang.syntax.terms import NIL, Indicator, String, Struct, Term, Var, indicator, unchain
from plang.syntax.unify import arguments
from plang.tasks.check.outline import Outline, label, warning

_ROUNDS = 3  # times that a small program's clauses may be gone through
_MOST_LISTED = 8
_MOST_COMPARED = 2000  # spellings


def unknown_values(
    goals: Sequence[tuple[Term, Span]], outline: Outline, database: Database, most_rows: int | None
) -> Iterator[Diagnostic]:
    """A question about somebody of whom nothing is known is a fair one. So the value must look
    like a misspelling, or be no outcome of a choice."""
    domains, reported = _Domains(database, most_rows), set()
    for written, span in goals:
        try:
            goal = assigned(written, database) if _is_formula(span) else written
        except PlangError:
            continue
        if type(goal) is not Struct or not database.defines(key := (goal.name, len(goal.args))):
            continue
        for place, value in enumerate(goal.args):
            if type(value) not in (str, String) or value == NIL or (span, value) in reported:
                continue
            known = domains.of(key, place)
            if not known or value in known:
                continue
            if (near := _nearest(value, known)) is not None and domains.is_had(value):
                near = None
            if (near is None and not domains.is_choice(key, place)) or _may_appear(value, outline):
                continue
            reported.add((span, value))
            listed = ", ".join(f"`{show(each)}`" for each in list(known)[:_MOST_LISTED])
            listed += ", ..." * (len(known) > _MOST_LISTED)
            yield warning(
                f"`{show(goal)}` is never true: no clause for `{label(key)}` has `{show(value)}`",
                outline.place(span, value),
                f"its values are {listed}" if near is None else f"did you mean `{show(near)}`?",
            )


def _is_formula(span: Span) -> bool:
    """In a body, `sky = sun` only compares two atoms."""
    return ":-" not in span.text


def _may_appear(value: Term, outline: Outline) -> bool:
    """Whether goals add clauses, or `do` makes an atom true that no clause has."""
    forced = (call.goal for call in outline.calls if call.caller in (("do", 1), ("do", 2)))
    return bool(outline.asserted) or any(type(g) is Struct and value in g.args for g in forced)


def _nearest(value: Term, known: dict[Term, None]) -> Term | None:
    def spelling(term: Term) -> str:
        return term.text if type(term) is String else term if type(term) is str else show(term)

    for other in list(known)[:_MOST_COMPARED]:
        if is_slip(spelling(value), spelling(other)):
            return other
    return None


def is_slip(one: str, other: str) -> bool:
    """Whether two names differ only in case, or by one slip of the fingers. Numbered names such
    as `room1` and `room2`, and short ones such as `ab` and `ac`, are meant to differ so."""
    one, other = one.lower(), other.lower()
    if one == other:
        return True
    if abs(len(one) - len(other)) > 2 or max(len(one), len(other)) < 3:
        return False
    while one and other and one[0] == other[0]:
        one, other = one[1:], other[1:]
    while one and other and one[-1] == other[-1]:
        one, other = one[:-1], other[:-1]
    if any(map(str.isdigit, one + other)):
        return False
    is_swap = len(one) == 2 and one == other[::-1]
    return is_swap or max(len(one), len(other)) == 1 or {one, other} == {"y", "ie"}


class _Domains:
    """The values that an argument can have, as far as the clauses show."""

    def __init__(self, database: Database, most_rows: int | None) -> None:
        self._database = database
        self._work_left = _ROUNDS * (
            most_rows or inf
        )  # rows and rules, for all the arguments together
        self._known: dict[tuple[Indicator, int], dict[Term, None] | None] = {}

    def _parts(self, key: Indicator) -> list[FactRun | Rule]:
        return self._database.causes(self._database.program.own[key]).parts

    def of(self, key: Indicator, place: int) -> dict[Term, None] | None:
        """None if it may be anything, or if there are too many clauses to tell."""
        if (key, place) not in self._known:
            self._known[key, place] = self._collect(key, place)
        return self._known[key, place]

    def _collect(self, key: Indicator, place: int) -> dict[Term, None] | None:
        values: dict[Term, None] = {}
        columns = [(key, place)]
        for own, at in columns:
            if self._database.program.own[own].forced:
                return None
            for part in self._parts(own):
                if (work := len(part.rows) if isinstance(part, FactRun) else 1) > self._work_left:
                    return None
                self._work_left -= work
                if isinstance(part, FactRun):
                    values |= dict.fromkeys(row[at] for row in part.rows)
                elif type(arg := part.args[at]) is not Var:
                    values[arg] = None
                elif not (binder := self._binder(arg, part.definition.clause)):
                    return None
                elif binder not in columns:
                    columns.append(binder)
        return values

    def _binder(self, variable: Var, clause: Clause) -> tuple[Indicator, int] | None:
        """The first goal of the body that has the variable as an argument, and its place there."""
        for goal in unchain(clause.body, ","):
            key = indicator(goal)
            if key and variable in arguments(goal) and self._database.defines(key):
                return key, arguments(goal).index(variable)
        return None

    def is_choice(self, key: Indicator, place: int) -> bool:
        """Whether the argument is the outcome of a table or of a disjunction."""
        for part in self._parts(key):
            if isinstance(part, Rule):
                clause = part.definition.clause
                atoms = [h.atom for h in clause.heads if indicator(h.atom) == key]
                if clause.valued and place == key[1] - 1:
                    return True
                if len({atom.args[place] for atom in atoms if type(atom) is Struct}) > 1:
                    return True
        return False

    def is_had(self, value: Term) -> bool:
        """Whether any predicate of the program has it, so that it is no misspelling."""
        for key, predicate in self._database.program.own.items():
            for part in () if key in DECLARED else predicate.parts:
                rows = part.rows if isinstance(part, FactRun) else [part.args]
                if any(value in row for row in rows):
                    return True
        return False
