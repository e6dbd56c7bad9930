"""Warnings about `die \\= 6` and its kin, which compare the name `die`, and not its value."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from plang.errors import Diagnostic, Span
from plang.ground.arithmetic import COMPARISONS, CONSTANTS, FUNCTIONS
from plang.ground.queries.values import fresh_names, respelt
from plang.syntax import show
from plang.syntax.program import TRUTH
from plang.syntax.terms import Indicator, Real, Struct, Term, Var, indicator, is_ground, struct
from plang.syntax.unify import arguments
from plang.tasks.check.outline import Outline, warning

Defines = Callable[[Indicator], bool]
_EQUALITIES = {"=": True, "==": True, "\\=": False, "\\==": False}


def compared_names(
    goals: Sequence[tuple[Struct, Span, bool]], outline: Outline, defines: Defines
) -> Iterator[Diagnostic]:
    """Each goal comes with its clause, and with whether `sky = sun` is `sky(sun)` in its place."""
    names = _Names(outline, defines)
    for goal, span, assigns in goals:
        if goal.name in _EQUALITIES:
            if assigns and goal.name == "=" and names.is_random(goal.args[0]):
                continue
            is_positive = _EQUALITIES[goal.name]
            meant = names.equality(goal, span, is_positive)
            why = f", and is {'never' if is_positive else 'always'} true"
        else:
            is_arithmetic = goal.name in COMPARISONS
            hidden = names.hidden(goal) if is_arithmetic else None
            if not is_ground(goal) or (is_arithmetic and hidden is None):
                continue
            spelling = respelt(goal, span, names.has_values)
            meant = spelling and f"some(({spelling}))"
            why = f": here `{show(hidden)}` is built-in arithmetic" if hidden else ""
        if meant:
            message = f"`{show(goal)}` compares two constants{why}"
            yield warning(message, outline.place(span, goal), f"did you mean `{meant}`?")


class _Names:
    """Which terms name something that has a value or a truth value."""

    def __init__(self, outline: Outline, defines: Defines) -> None:
        self._defines = defines
        heads = (head.atom for clause in outline.clauses for head in clause.heads)
        self._drawn = {indicator(arguments(h)[0]) for h in heads if indicator(h) == ("~", 2)}

    def has_values(self, term: Term) -> bool:
        key = indicator(term)
        return key is not None and key[0][:1].isalpha() and self._defines((key[0], key[1] + 1))

    def _is_atom(self, term: Term) -> bool:
        return (key := indicator(term)) is not None and self._defines(key)

    def _is_drawn(self, term: Term) -> bool:
        return (key := indicator(term)) is not None and key in self._drawn

    def is_random(self, term: Term) -> bool:
        return self.has_values(term) or self._is_atom(term) or self._is_drawn(term)

    def hidden(self, comparison: Struct) -> Term | None:
        """A name such as `e` that has values, but is read as a constant or a function."""
        parts = list(comparison.args)
        for part in parts:
            if part in CONSTANTS or indicator(part) in FUNCTIONS:
                if self.has_values(part):
                    return part
                parts += arguments(part)
        return None

    def equality(self, goal: Struct, span: Span, is_positive: bool) -> str | None:
        """The goal that says of the values what this one says of the names."""
        left, right = goal.args
        sign = "" if is_positive else "\\+"
        if left == right:
            return None
        if is_ground(goal) and self.has_values(left) and self.has_values(right):
            value = Var(next(fresh_names(span)))
            return f"{sign}some(({_with(left, value)}, {_with(right, value)}))"
        for subject, other in ((left, right), (right, left)):
            if type(other) is Struct:
                continue
            truth = TRUTH.get(show(other).lower())
            if truth is not None and self._is_atom(subject):
                return show(subject if truth == is_positive else struct("\\+", (subject,)))
            if self.has_values(subject):
                return sign + _with(subject, other)
            if self._is_drawn(subject) and type(other) in (int, Real):
                return show(struct("=:=" if is_positive else "=\\=", (subject, other)))
        if type(left) is type(right) is str and self._is_atom(left) and self._is_atom(right):
            return f"{sign}({show(left)} <=> {show(right)})"
        return None


def _with(subject: Term, value: Term) -> str:
    name, _ = indicator(subject) or ("", 0)
    return show(struct(name, (*arguments(subject), value)))
