"""Entries that are right as they stand, but are often meant otherwise: a correction that adds a
second cause, and a question that adds a fact."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from plang.errors import PlangError, Source
from plang.formats.layout import figure
from plang.ground.builtins import BUILTINS
from plang.syntax import parse_goal, show
from plang.syntax.goals import DECLARED
from plang.syntax.terms import Struct, Term, Var, indicator, is_ground
from plang.syntax.unify import arguments
from plang.ui.repl.changes import can_change, may_be, read_clauses
from plang.ui.repl.session import Session
from plang.ui.repl.typed import code_of, without_comments
from plang.ui.repl.written import Written, written


class Advice(NamedTuple):
    """What an entry did. `:fix` then asks the `question` in its place, or drops the `older`."""

    did: str
    offer: str
    question: str | None = None
    older: Sequence[Written] = ()


def advice_on(session: Session, source: Source) -> Advice | None:
    """For an entry that has just been added."""
    program = session.program().grounder.statements
    entry = read_clauses(session, source)
    if len(entry) != 1:
        return None
    new = entry[0]
    keys = new.defined or {None}
    earlier = [
        own
        for own in written(program, keys.__contains__, [head.atom for head in new.heads])
        if not (own.span and own.span.source is source)
    ]
    is_distribution = keys == {("~", 2)}
    if (fact := new.fact) and fact.weight is None and not is_distribution:
        return _as_question(fact.atom, earlier, without_comments(new.text).removesuffix("."))
    is_table = len(new.statements) > 1
    older = [
        own
        for own in earlier
        if own.shape(False) == new.shape(False)
        or (is_table and len(own.statements) > 1 and own.defined == new.defined)
    ]
    is_weighted = any(head.weight is not None for own in (new, *older) for head in own.heads)
    is_soft = not new.heads and ":~" in code_of(new.text)
    has_number = is_weighted or is_soft or is_distribution
    return _as_correction(session, new, older) if older and has_number else None


def _as_correction(session: Session, new: Written, older: list[Written]) -> Advice:
    beside = f"`{older[-1].brief()}`" + f" and {len(older) - 1} more" * (len(older) > 1)
    if new.defined == {("~", 2)}:
        variable = show(arguments(new.heads[0].atom)[0])
        did = f"this added a distribution for `{variable}`, and did not replace {beside}"
    elif new.heads:
        atoms = ", ".join(dict.fromkeys(f"`{show(head.atom)}`" for head in new.heads[:3]))
        which = "a second" if len(older) == 1 else "another"
        did = f"this added {which} cause of {atoms}, beside {beside}"
    else:
        did = f"this weight adds to that of {beside}"
    weights = [own.fact.weight if own.fact else None for own in (*older, new)]
    misses = [1 - weight for weight in weights if isinstance(weight, int | float)]
    if len(misses) == len(weights):
        did += f" Together they give it probability {figure(1 - prod(misses))}."
    if not all(can_change(session, own) for own in older):
        return Advice(did, "`:undo` takes it back; the other is in a file, for `:edit`")
    return Advice(
        did, "to correct it instead, type `:fix`, which keeps only the new one", older=older
    )


def _as_question(atom: Term, earlier: list[Written], text: str) -> Advice | None:
    key, name = indicator(atom), f"`{show(atom)}`"
    if key in DECLARED or _repeats_a_variable(atom):  # as the base case of a recursion does
        return None
    rivals = [own for own in earlier if any(may_be(atom, head.atom) for head in own.heads)]
    if not earlier and key in BUILTINS:
        did = f"this defined {name} as a fact, in place of the built-in"
    elif not earlier and key == ("listing", 1):
        did = f"this added the fact {name}, since there is no such predicate to list"
        return Advice(did, "`:undo` takes it back, and `listing.` shows all the clauses")
    elif not rivals:
        return None
    elif not is_ground(atom):
        did = f"this added a fact, which makes {name} certain for every value"
    elif any(own.fact and own.fact.weight is None for own in rivals):
        did = f"{name} was a fact already, and this added it again"
    else:
        did = f"this added a fact, which makes {name} certain"
    return Advice(did, f"to ask instead, type `:fix`, which undoes it and runs `?- {text}.`", text)


def _repeats_a_variable(atom: Term) -> bool:
    parts = [atom]
    for part in parts:
        if type(part) is Struct and not part.ground:
            parts += part.args
    return any(n > 1 for n in Counter(part for part in parts if type(part) is Var).values())


def question_in(text: str) -> str | None:
    """The goal in an entry that is no clause, such as `a, b.` or `a | b.`, if it is one."""
    code, goal = code_of(text), without_comments(text).removesuffix(".").strip()
    if any(mark in code for mark in (":", "<-", "~", "-->")):
        return None
    try:
        key = indicator(parse_goal(goal))
    except PlangError:
        return None
    return " ".join(goal.split("\n")) if key and key not in DECLARED else None
