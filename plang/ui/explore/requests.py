"""All that a page may say: names of nodes and values, and formulas that only ask."""

from __future__ import annotations

import json
from typing import NamedTuple

from plang.errors import PlangError
from plang.ground.grounder import builtins
from plang.ground.registry import Kind
from plang.syntax.goals import CONNECTIVES, operands
from plang.syntax.terms import CONS, Struct, indicator
from plang.tasks.diagram.atoms import subterms
from plang.theory.program import as_program
from plang.theory.theory import Theory

_MOST_FORMULAS, _LONGEST_FORMULA = 50, 2000
_MODES = "observe", "force", "free"
_ACTING = {"assert", "asserta", "assertz", "retract", "retractall", "call", "call_nc", "try_call"}
ONLY_ASKS = "a formula on the page can only ask: it cannot read files or change the program"


class Malformed(Exception):
    """Not something that the page would send."""


class Click(NamedTuple):
    node: str
    value: str
    mode: str  # "free" only lifts the evidence that the files have on the node


class Request(NamedTuple):
    version: int  # of the diagram that the page has
    clicks: list[Click]
    formulas: list[str]
    why: str | None  # a formula to explain


def request_of(body: bytes) -> Request:
    try:
        request = Request(**(sent := json.loads(body)))
        clicks = [Click(**click) for click in sent["clicks"]]
        formulas = [*request.formulas, request.why or ""]
        "".join([*formulas, *(text for click in clicks for text in click)]).encode()
    except (ValueError, TypeError, RecursionError):
        raise Malformed from None
    if type(request.formulas) is not list or any(click.mode not in _MODES for click in clicks):
        raise Malformed
    if len(request.formulas) > _MOST_FORMULAS or max(map(len, formulas)) > _LONGEST_FORMULA:
        raise Malformed
    return request._replace(clicks=clicks)


def check_only_asks(theory: Theory, text: str) -> None:
    """Refuse a formula that names a way to load or to change something.

    One that gets there through the program's own rules still opens no file (`refusing_reads`), and
    what any query changes is gone once it is answered.
    """
    if (program := as_program(theory)) is None:
        return
    formula, own = program.read(text), set(program.grounder.predicates())
    if any(indicator(goal) == (CONS, 2) for goal in operands(formula, CONNECTIVES)):
        raise PlangError(ONLY_ASKS)  # `[file]` consults it
    for part in subterms(formula):
        if type(part) is Struct and (name := (part.name, len(part.args))) not in own:
            builtin = builtins().get(name)
            if part.name in _ACTING or (builtin and builtin.kind in (Kind.LOADER, Kind.DIRECTIVE)):
                raise PlangError(ONLY_ASKS, help=f"leave `{part.name}` out")
