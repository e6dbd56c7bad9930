"""An open knowledge base. There a misspelt name is no error, but one more free atom."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from plang.errors import Diagnostic, Span
from plang.ground.clauses.database import Database
from plang.syntax import show
from plang.syntax.goals import calls
from plang.syntax.program import Facts
from plang.syntax.terms import Indicator, Struct, Term
from plang.syntax.unify import arguments
from plang.tasks.check.outline import Call, Outline, label, warning
from plang.tasks.check.values import is_slip

_MOST_NAMES = 300  # more were not written by hand, and each is compared with each


def is_knowledge_base(outline: Outline, database: Database) -> bool:
    """Whether it asks nothing, has no probabilities, and states formulas over undefined atoms."""
    if {("query", 1), ("utility", 2), ("~", 2)} & outline.defined.keys():
        return False
    if any(isinstance(each, Facts) and each.weights for each in outline.statements):
        return False
    if any(head.weight is not None for clause in outline.clauses for head in clause.heads):
        return False
    return any(
        not database.is_callable(call.called)
        for call in outline.calls
        if call.caller in (("evidence", 1), ("evidence", 2)) or ":~" in call.span.text
    )


def stray_names(
    outline: Outline, database: Database, asked: Sequence[tuple[Term, Span]]
) -> Iterator[Diagnostic]:
    """Free atoms and constants that occur once, beside a name that is nearly the same."""
    if len(outline.whole) > len(outline.statements) + _MOST_NAMES:
        return
    found = outline.calls + [
        Call(None, called, goal, span)
        for formula, span in asked
        for called, goal in calls([formula], (), lambda term: term)
    ]
    uses = Counter([*outline.defined, *(call.called for call in found)])
    named = [(arg, call) for call in found for arg in arguments(call.goal) if type(arg) is str]
    heads = [head.atom for clause in outline.clauses for head in clause.heads]
    stated = [arg for atom in heads if type(atom) is Struct for arg in atom.args]
    constants = Counter(arg for arg, _ in named)
    constants.update(arg for arg in (*outline.constants, *stated) if type(arg) is str)
    if max(len(uses), len(constants)) > _MOST_NAMES:
        return
    strays = [c for c in found if uses[c.called] == 1 and not database.is_callable(c.called)]
    blamed: set[object] = set()  # of two names that each occur once, the later
    for call in reversed(strays):
        if near := _meant(call.called, [key for key in uses if key not in blamed]):
            blamed.add(call.called)
            yield _stray_atom(call, near, outline)
    for name, call in reversed(named):
        others = (other for other in constants if other != name and other not in blamed)
        if constants[name] == 1 and (like := next((o for o in others if _is_like(name, o)), None)):
            blamed.add(name)
            message = f"`{show(name)}` occurs only here, so nothing is known about it"
            yield warning(message, outline.place(call.span, name), f"did you mean `{show(like)}`?")


def _is_like(name: str, other: str) -> bool:
    """Any name is allowed here, and short words differ by a letter too often: `cat` and `rat`."""
    is_long = min(len(name), len(other)) > 4 or sorted(name) == sorted(other)
    return is_long and name[:1] == other[:1] and is_slip(name, other)


def _meant(key: Indicator, known: list[Indicator]) -> Indicator | None:
    others = [other for other in known if other != key]
    alike = (other for other in others if other[1] == key[1] and _is_like(key[0], other[0]))
    return next(alike, None) or next((other for other in others if other[0] == key[0]), None)


def _stray_atom(call: Call, near: Indicator, outline: Outline) -> Diagnostic:
    key = call.called
    message = f"`{label(key) if key[1] else show(key[0])}` occurs only here, so it is a free atom"
    if near[0] == key[0]:
        hint = f"there is `{label(near)}`: check the number of arguments"
        return warning(message, outline.place(call.span, call.goal), hint)
    place = outline.name_in(call.span, call.goal)
    return warning(message, place, f"did you mean `{show(near[0])}`?")
