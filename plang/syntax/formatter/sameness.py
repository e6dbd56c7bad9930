"""Whether two texts are the same program, as the reader sees them."""

from __future__ import annotations

from itertools import repeat
from operator import itemgetter
from typing import Any

from plang.errors import PlangError, Source
from plang.files import composed
from plang.syntax.program import Clause, Directive, Facts, Program, SoftFormula
from plang.syntax.reader import parse
from plang.syntax.terms import Real, Struct, Var, is_ground
from plang.syntax.unify import arguments

_Entry = tuple[Any, ...]  # terms and plain values


def is_same_program(old: str, statements: Program, new: str) -> bool:
    """`statements` are those of `old`. Only white space may differ, so no comment is lost."""
    if "".join(old.split()) != "".join(new.split()):
        return False
    try:
        before, after = _entries(statements), _entries(parse(Source("", composed(new))))
    except PlangError:
        return False
    return len(before) == len(after) and all(map(_is_variant, before, after))


def _entries(statements: Program) -> list[_Entry]:
    """In the order of the text. The layout decides whether a fact is read as a row or a clause."""
    placed: list[tuple[int, _Entry]] = []
    for statement in statements:
        match statement:
            case Facts(name, _, rows, weights, _, offsets):
                facts = zip(repeat(name), rows, weights or repeat(None))
                placed += zip(offsets, facts, strict=True)
            case Clause():
                placed.append((statement.span.start, _clause(statement)))
            case SoftFormula(weight, formula, body, span):
                placed.append((span.start, (SoftFormula, weight, formula, body)))
            case Directive(goal, span):
                placed.append((span.start, (Directive, goal)))
    placed.sort(key=itemgetter(0))
    return [entry for _, entry in placed]


def _clause(clause: Clause) -> _Entry:
    atom, weight, negated, _ = clause.heads[0]
    is_fact = len(clause.heads) == 1 and clause.body == "true" and is_ground(atom) and not negated
    if is_fact and (weight is None or weight in (0, 1) or type(weight) is Real):
        name = atom.name if type(atom) is Struct else atom
        return name, arguments(atom), float(weight) if isinstance(weight, int | float) else None
    return Clause, clause.body, clause.opens, *(part for h in clause.heads for part in h[:3])


def _is_variant(old: _Entry, new: _Entry) -> bool:
    if old == new:
        return True
    partners: dict[Var, Var] = {}
    pending = [(old, new)]
    while pending:
        lefts, rights = pending.pop()
        if len(lefts) != len(rights):
            return False
        for left, right in zip(lefts, rights, strict=True):
            if type(left) is Var and type(right) is Var:
                if left.name != right.name or partners.setdefault(left, right) is not right:
                    return False
            elif left == right:
                continue
            elif type(left) is Struct and type(right) is Struct and left.name == right.name:
                pending.append((left.args, right.args))
            else:
                return False
    return len(set(partners.values())) == len(partners)
