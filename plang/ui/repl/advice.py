"""Entries that are right as they stand, but are often meant otherwise: a correction that adds a
second cause, and a question that adds a fact."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from math import prod
from typing import NamedTuple

from plang.errors import PlangError, Source
from plang.formats.layout import figure
from plang.ground.builtins import BUILTINS
from plang.syntax import parse_goal, show
from plang.syntax.goals import DECLARED
from plang.syntax.program import Clause, Facts, SoftFormula
from plang.syntax.terms import Indicator, Struct, Term, Var, indicator, is_ground
from plang.syntax.unify import arguments
from plang.theory.program import as_program
from plang.ui.repl.changes import can_change, may_be, read_clauses
from plang.ui.repl.session import Session, State
from plang.ui.repl.typed import TYPED, code_of, without_comments
from plang.ui.repl.written import VALUED, Written, written

_MOST_NOTED = 3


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
    is_valued = bool(keys & VALUED)
    atoms = [] if is_valued else [head.atom for head in new.heads]
    earlier = [
        own
        for own in written(program, keys.__contains__, atoms)
        if not (own.span and own.span.source is source)
    ]
    if (fact := new.fact) and fact.weight is None and not is_valued:
        return _as_question(fact.atom, earlier, without_comments(new.text).removesuffix("."))
    older = [own for own in earlier if _role(own) == _role(new)]
    if not (older and any(map(_has_number, (new, *older)))):
        return None
    did = _what_was_added(new, older)
    if not all(can_change(session, own) for own in older):
        return Advice(did, "`:undo` takes it back; the other is in a file, for `:edit`")
    offer = "to correct it instead, type `:fix`, which keeps only the new one"
    return Advice(did, offer, older=older)


def advice_on_many(
    session: Session, before: State, is_new: Callable[[Source], bool], prefer_typed: bool = False
) -> Advice | None:
    """For the clauses of a file, or several in one entry, that have just joined those `before`."""
    if not (rivals := _rivals(session.state)):
        return None
    known = _rivals(before)
    notes, dropped, kept = [], [], []
    for role, group in rivals.items():
        if len(group) > len(known.get(role, ())):
            new = ([own for own in group if is_new(_source_of(own))] or group)[-1]
            typed = [own for own in group if prefer_typed and _source_of(own).name == TYPED]
            kept.append((typed or [new])[-1])
            dropped += [own for own in group if own is not kept[-1]]
            notes.append(_what_was_added(new, [own for own in group if own is not new]))
    if not notes:
        return None
    if more := notes[_MOST_NOTED:]:
        notes[_MOST_NOTED:] = [f"the same goes for {len(more):,} more"]
    if not all(can_change(session, own) for own in dropped):
        return Advice("\n".join(notes), "`:undo` takes it back, and `:edit` opens a file")
    which = ", ".join(f"`{own.brief()}`" for own in kept[:_MOST_NOTED]) + " and so on" * bool(more)
    offer = f"to correct it instead, type `:fix`, which keeps only {which}"
    return Advice("\n".join(notes), offer, older=dropped)


def _rivals(state: State) -> dict[object, list[Written]]:
    """The clauses that differ only in their numbers, and are not all of one file or entry."""
    program = as_program(state.model._theory) if state.model else None
    statements = program.grounder.statements if program else ()
    sources: dict[Indicator | None, set[Source]] = defaultdict(set)
    numbered: set[Indicator | None] = {None, *VALUED}
    for own in statements:  # so that only shared predicates are looked at clause by clause
        if isinstance(own, Facts) and own.rows:
            sources[own.name, own.arity].add(own.span(0).source)
            numbered.update([(own.name, own.arity)] * bool(own.weights))
        elif isinstance(own, Clause):
            for head in own.heads:
                sources[indicator(head.atom)].add(own.span.source)
                numbered.update([indicator(head.atom)] * (head.weight is not None))
        elif isinstance(own, SoftFormula):
            sources[None].add(own.span.source)
    shared = {key for key in numbered if len(sources[key]) > 1}
    groups = defaultdict(list)
    for clause in written(statements, shared.__contains__) if shared else ():
        groups[_role(clause)].append(clause)
    return {
        role: group
        for role, group in groups.items()
        if len({*map(_source_of, group)}) > 1 and any(map(_has_number, group))
    }


def _source_of(clause: Written) -> Source:
    return clause.statements[0].span.source


def _role(clause: Written) -> object:
    """Equal for two clauses of which one may be meant to correct the other."""
    is_table = len(clause.statements) > 1 and clause.heads
    return frozenset(clause.defined) if is_table else clause.shape(False)


def _has_number(clause: Written) -> bool:
    return (
        any(head.weight is not None for head in clause.heads)
        or bool(clause.defined & VALUED)
        or any(isinstance(own, SoftFormula) for own in clause.statements)
    )


def _what_was_added(new: Written, older: list[Written]) -> str:
    beside = f"`{older[-1].brief()}`" + f" and {len(older) - 1} more" * (len(older) > 1)
    which = "a second" if len(older) == 1 else "another"
    if new.defined == {("~", 2)}:
        variable = show(arguments(new.heads[0].atom)[0])
        did = f"this added a distribution for `{variable}`, and did not replace {beside}"
    elif new.defined == {("utility", 2)}:
        formula = show(arguments(new.heads[0].atom)[0])
        did = f"this added {which} utility of `{formula}`, beside {beside} They add up."
    elif new.heads:
        atoms = ", ".join(dict.fromkeys(f"`{show(head.atom)}`" for head in new.heads[:3]))
        did = f"this added {which} cause of {atoms}, beside {beside}"
    else:
        did = f"this weight adds to that of {beside}"
    weights = [own.fact.weight if own.fact else None for own in (*older, new)]
    misses = [1 - weight for weight in weights if isinstance(weight, int | float)]
    if len(misses) == len(weights):
        did += f" Together they give it probability {figure(1 - prod(misses))}."
    return did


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
