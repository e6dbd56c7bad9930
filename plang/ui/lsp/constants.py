"""The constants of a program by the argument that they stand in, and the argument being typed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TypeAlias

from plang.errors import Span
from plang.syntax import show
from plang.syntax.formatter.tokens import TOKENS
from plang.syntax.goals import DECLARED
from plang.syntax.program import HIDDEN, Clause, Facts, Statement
from plang.syntax.terms import NIL, String, Struct, Term, indicator

Slot: TypeAlias = tuple[str, int]  # a predicate's name as written, and a position; -1 is the last
Constants: TypeAlias = dict[Slot, list[str]]

_MOST_IN_A_SLOT = 500


def constants_of(statements: Iterable[Statement]) -> Constants:
    """The atoms and strings that heads have as arguments, in the order of the text."""
    found: dict[Slot, dict[Term, None]] = defaultdict(dict)
    for name, rows in _heads(statements):
        arity = len(rows[0])
        if not arity or name.startswith(HIDDEN) or (name, arity) in DECLARED:
            continue
        for place in *range(arity), -1:
            known = found[name, place]
            for row in rows:
                if len(known) == _MOST_IN_A_SLOT:
                    break
                if type(row[place]) in (str, String) and row[place] != NIL:
                    known[row[place]] = None
    return {(show(n), at): list(map(show, known)) for (n, at), known in found.items() if known}


def _heads(statements: Iterable[Statement]) -> Iterator[tuple[str, list[tuple[Term, ...]]]]:
    for statement in statements:
        if isinstance(statement, Facts) and statement.rows:
            yield statement.name, list(statement.rows)
        for head in statement.heads if isinstance(statement, Clause) else ():
            atom = head.atom
            if type(atom) is Struct and indicator(atom) == ("~", 2):
                atom = atom.args[0]
            if type(atom) is Struct:
                yield atom.name, [atom.args]


def slot_after(typed: Span) -> Slot | None:
    """`typed` is a clause up to the word under the cursor. None if no term is open."""
    open_slots: list[Slot] = []
    subject = previous = closed = ""
    for match in TOKENS(typed.source.text, typed.start, typed.end):
        if match["comment"]:
            continue
        token = match[0]
        if token in "([{":
            is_call = token == "(" and (previous[-1:].isalnum() or previous[-1:] in ("_", "'"))
            open_slots.append((previous if is_call else "", 0))
        elif token in ")]}" and open_slots:
            closed = open_slots.pop()[0]
        elif token == "," and open_slots:
            open_slots[-1] = open_slots[-1][0], open_slots[-1][1] + 1
        subject, previous = closed if previous == ")" else previous, token
    if previous in ("=", "\\=", "==", "\\=="):
        return subject, -1
    return open_slots[-1] if open_slots else None
