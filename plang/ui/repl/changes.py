"""Corrections to a session's clauses. Each gives a new state, and none touches a file."""

from __future__ import annotations

import re
from collections.abc import Sequence
from copy import deepcopy

from plang.errors import PlangError, Source, did_you_mean
from plang.syntax import parse, show, show_clause
from plang.syntax.program import Clause, Head, is_learnable
from plang.syntax.terms import Real, Term, indicator
from plang.syntax.unify import numbered_copy, rename, unify
from plang.ui.repl.session import Session, State
from plang.ui.repl.typed import code_of, without_comments
from plang.ui.repl.written import Written, named, operator_directives, written

_MOST_LISTED = 6


def read_clauses(session: Session, source: Source) -> list[Written]:
    return written(parse(source, deepcopy(session.program().operators)))


def meant_by(session: Session, text: str) -> list[Written]:
    """What `:delete` names: `name/2`, or a clause, of which the weights or the body may be left out
    where that leaves no doubt. Of several equal clauses it is the latest."""
    statements = session.program().grounder.statements
    if re.fullmatch(r"(\w+|'.*')\s*/\s*[0-9]+", text):
        return of_predicate(session, text)
    source = Source("<clause>", f"{text}\n.")
    clauses = read_clauses(session, source) or operator_directives([source])
    if len(clauses) != 1:
        raise PlangError("`:delete` takes one clause")
    (asked,) = clauses
    keys = asked.defined or {None}
    known = written(statements, keys.__contains__)
    known += operator_directives(session.program().text.sources)
    if same := [own for own in known if own.shape(True) == asked.shape(True)]:
        return same[-1:]
    near = [own for own in known if keys & (own.defined or {None})]
    found = []
    if all(head.weight is None for head in asked.heads):
        found = [
            own
            for own in near
            if own.shape(False) == asked.shape(False)
            and all(any(may_be(a.atom, h.atom) for h in own.heads) for a in asked.heads)
        ]
    if not found and (fact := asked.fact) and fact.weight is None:
        found = [own for own in near if any(may_be(fact.atom, h.atom) for h in own.heads)]
        if len(found) == 1 and not any(_covers(fact.atom, h.atom) for h in found[0].heads):
            found = []
    if len({own.shape(True) for own in found}) == 1:
        return found[-1:]
    shown = "".join(f"\n  {own.brief()}" for own in (found or near)[:_MOST_LISTED])
    shown += "\n  ..." * (len(found or near) > _MOST_LISTED)
    if found:
        raise PlangError(f"`{text}` fits {len(found):,} clauses", help=f"name one in full:{shown}")
    hint = f"there is:{shown}" if near else did_you_mean(text, session.model.names())
    raise PlangError(f"there is no clause `{text}.`", help=hint or "`listing.` shows them all")


def may_be(atom: Term, other: Term) -> bool:
    return unify(rename(atom), other) is not None


def _covers(atom: Term, other: Term) -> bool:
    """Whether `other` is an instance of `atom`."""
    return may_be(atom, numbered_copy(other))


def all_clauses(session: Session) -> list[Written]:
    program = session.program()
    return operator_directives(program.text.sources) + written(program.grounder.statements)


def of_predicate(session: Session, name: str) -> list[Written]:
    if found := written(session.program().grounder.statements, named(name)):
        return found
    hint = did_you_mean(name, session.model.names()) or "`listing.` shows all the clauses"
    raise PlangError(f"there is no clause for `{name}`", help=hint)


def can_change(session: Session, clause: Written) -> bool:
    """Whether it was typed, or is in the text of a file that was loaded by name."""
    span, state = clause.span, session.state
    return bool(span and (span.source in state.clauses or span.source.name in state.files))


def replaced(session: Session, clauses: Sequence[Written], text: str = "") -> State:
    """The state without the clauses, and with `text` in the place of the last. It has no model.

    The other lines keep their numbers.
    """
    state = session.state
    texts: dict[Source, str] = {}
    for clause in sorted(clauses, key=lambda own: -own.span.start if own.span else 0):
        if not (clause.span and can_change(session, clause)):
            where = clause.span.source.name if clause.span else None
            raise PlangError(
                f"`{clause.brief()}` comes from "
                + (
                    f"{where}, which another file consults"
                    if where
                    else "a file that is not a program"
                ),
                help=f"`:edit {where}` opens it" if where else "change it in its own file",
            )
        source, start, end = clause.span
        old = texts.get(source, source.text)
        texts[source] = (
            old[:start]
            + text * (clause is clauses[-1])
            + "\n" * old.count("\n", start, end)
            + old[end:]
        )
    new = {old: Source(old.name, text, old.folder) for old, text in texts.items()}
    typed = tuple(new.get(own, own) for own in state.clauses if code_of(new.get(own, own).text))
    changed = {own.name: own for own in state.changed}
    changed |= {old.name: new[old] for old in new if old not in state.clauses}
    return state._replace(clauses=typed, changed=tuple(changed.values()), model=None)


def corrected(session: Session, older: Sequence[Written], entry: Source) -> State:
    """The state in which the latest entry stands in the place of the older clauses."""
    state = replaced(session, older, without_comments(entry.text))
    return session.with_model(state._replace(clauses=state.clauses[:-1]))


def reweighted(session: Session, fact: str, probability: float) -> tuple[Written, str] | None:
    """The one clause of a fact, and its new text, if writing the number there is all it takes."""
    atom = session.program().read(fact, "<set>")
    known = written(
        session.program().grounder.statements, lambda key: key == indicator(atom), [atom]
    )
    causes = [own for own in known if any(may_be(atom, head.atom) for head in own.heads)]
    if len(causes) != 1 or not can_change(session, causes[0]):
        return None
    head, span = causes[0].fact, causes[0].span
    if not (head and span) or head.atom != atom or is_learnable(head.weight):
        return None
    if head.weight is not None and not isinstance(head.weight, int | float):
        return None
    return causes[0], show_clause(Clause((Head(atom, Real(probability)),), "true", span))


def fact_name(session: Session, fact: str) -> str:
    """One spelling for each fact, so that a second `:set` replaces the first."""
    is_program = session.model._theory is session.program()
    return show(session.program().read(fact, "<set>")) if is_program else "".join(fact.split())
