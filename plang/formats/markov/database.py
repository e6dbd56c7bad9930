"""A `.db` file: ground atoms that hold, that do not (`!`), or that are unknown (`?`).

Tuffy also puts a probability before an atom. `Ann = MotherOf(Bo)` gives the value of a function.
"""

from __future__ import annotations

import re
from functools import cache

from plang.errors import PlangError, Source, Span
from plang.formats.markov.network import (
    COMMENT,
    FUNCTION,
    STRING,
    SYMBOL,
    Evidence,
    MarkovNetwork,
    constant,
)
from plang.syntax.terms import Term

_VALUE = rf"{STRING}|-?{SYMBOL}(?:\.[0-9]++)?"
_LINE = re.compile(
    rf"(?:\s++|{COMMENT})*+(?P<whole>"
    rf"(?:(?P<sign>[!?])\s*+|(?P<chance>[0-9.]++(?:[eE]-?[0-9]++)?)[ \t]++|"
    rf"(?P<result>{_VALUE})[ \t]*+=[ \t]*+)?(?P<name>{SYMBOL})"
    rf"(?:[ \t]*+\((?P<values>\s*+(?:{_VALUE})\s*+(?:,\s*+(?:{_VALUE})\s*+)*+)\))?"
    r"\.?(?=\s|//|/\*|\Z)|.*)"
)
_VALUES = re.compile(_VALUE).findall
_CHANCE_OF_SIGN = {None: 1.0, "!": 0.0, "?": 0.5}


def read_database(source: Source, network: MarkovNetwork) -> list[tuple[str, Evidence]]:
    found: dict[tuple[str, int], Evidence] = {}
    value_of = cache(_value)
    for line in _LINE.finditer(source.text):
        whole, sign, stated, result, name, values = line.groups()
        if not whole:
            continue
        try:
            if not name:
                raise PlangError("this is no ground atom", help="write one such as `Ill(Ann)`")
            row = tuple(map(value_of, _VALUES(values or "")))
            if result:
                network.function(name, len(row), Span(source, *line.span(1)))
                name, row = FUNCTION + name, (*row, value_of(result))
            chance = _chance(stated) if stated else _CHANCE_OF_SIGN[sign]
        except PlangError as error:
            message, _, hint, related, _ = error.diagnostic
            raise PlangError(message, Span(source, *line.span(1)), hint, related) from None
        if (evidence := found.get((name, len(row)))) is None:
            network.declaration(name, len(row), Span(source, *line.span(1)))
            evidence = found[name, len(row)] = Evidence(source, {}, {})
        if evidence.chances.setdefault(row, chance) != chance:
            raise contradiction(Span(source, *line.span(1)), evidence.span(row))
        evidence.offsets[row] = line.start(1)
    return [(name, evidence) for (name, _), evidence in found.items()]


def contradiction(span: Span, other: Span) -> PlangError:
    return PlangError("the evidence contradicts itself", span, None, [("it says otherwise", other)])


def _value(text: str) -> Term:
    if text[0].islower():
        hint = "a constant starts with a capital or stands in quotes; to ask for atoms, use `-q`"
        raise PlangError(f"`{text}` is a variable, and evidence has none", help=hint)
    return constant(text)


def _chance(text: str) -> float:
    if not (re.fullmatch(r"\d*\.?\d*(?:[eE].*)?", text) and text != "." and float(text) <= 1):
        raise PlangError(f"the probability `{text}` is not between 0 and 1")
    return float(text)
