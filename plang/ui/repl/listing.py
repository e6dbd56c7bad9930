"""What `:list` and `listing` show."""

from __future__ import annotations

import os
from collections.abc import Sequence

from plang.errors import PlangError, Source, Span
from plang.files import read_source
from plang.ui.repl import changes
from plang.ui.repl.session import Session, State
from plang.ui.repl.written import Written, named


def summary(state: State) -> str:
    changed = {source.name for source in state.changed}
    lines = [f"% loaded {file}" + ", and changed here" * (file in changed) for file in state.files]
    lines += [source.text.strip() for source in state.clauses]
    lines += [f"% set {fact}={probability}" for fact, probability in state.probabilities]
    lines += [f"% evidence {n}: {seen}" for n, seen in enumerate(state.evidence, 1)]
    return "\n".join(lines + [f"% watching {query}" for query in state.watched]) or "% empty"


def listing(clauses: Sequence[Written]) -> str:
    def place(span: Span | None) -> tuple[int, int]:
        return (order.setdefault(span and span.source, len(order)), span.start if span else 0)

    order: dict[Source | None, int] = {}
    return "\n".join(own.text for own in sorted(clauses, key=lambda own: place(own.span)))


def defines(session: Session, name: str) -> bool:
    return any(map(named(name), session.program().grounder.predicates()))


def text_of(session: Session, what: str) -> str:
    """A predicate's clauses, or a file as the session has it."""
    if defines(session, what):
        return listing(changes.of_predicate(session, what))
    name = os.path.expanduser(what.strip("'\""))
    texts = {source.name: source.text for source in session.program().text.sources}
    for path in (os.fspath(own) for own in session.model.paths):
        if os.path.realpath(name) == os.path.realpath(path) or name in (
            base := os.path.basename(path),
            os.path.splitext(base)[0],
        ):
            return (texts[path] if path in texts else read_source(path).text).rstrip()
    if os.path.isfile(name):
        raise PlangError(f"`{name}` is not loaded", help=f"`:load {name}` adds it")
    return listing(changes.of_predicate(session, what))
