"""The answers that no node's bar gives: those of conditional and of compound queries."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from plang.errors import PlangError
from plang.formats.pictures import Bar
from plang.ground.program import FALSE, TRUE
from plang.tasks.diagram.parts import Diagram
from plang.tasks.diagram.readings import handles_of, reasons_of
from plang.tasks.run import run
from plang.theory.formulas import Queries
from plang.theory.job import Job

_MOST = 12


class Asked(NamedTuple):
    bars: list[Bar]
    remarks: list[str]  # about the queries that have no bar here


def asked_beside(job: Job, diagram: Diagram, texts: Sequence[str]) -> Asked:
    found = Asked([], [])
    if job.theory.has_default_queries and not texts:
        return found
    queries = job.queries(texts, also_own=True)
    places = _unshown(job, diagram, queries)
    shown = places[:_MOST]
    reasons = reasons_of(job, [h for at in shown for h in queries.sides(at)]) if shown else {}
    for at in shown:
        name, given = queries.names[at], queries.conditions.get(at)
        if reason := next((reasons[h] for h in queries.sides(at) if h in reasons), ""):
            found.remarks.append(f"`{name}` has no answer: {reason}")
            continue
        try:  # one by one, so that a query without an answer spoils no other
            answers = run(job, Queries([name], [queries.handles[at]], {0: given} if given else {}))
            found.bars.append(Bar(name, answers[name], answers.figure(name, 3)))
        except PlangError as error:
            lead = "" if error.answers is not None else f"`{name}` has no answer: "
            found.remarks.append(lead + error.diagnostic.message)
    if len(places) > _MOST:
        found.remarks.append(f"and {len(places) - _MOST:,} more, which `plang run` answers")
    return found


def _unshown(job: Job, diagram: Diagram, queries: Queries) -> list[int]:
    """The positions of those queries, each of them once."""
    names = {job.theory.show(value.formula) for node in diagram.nodes for value in node.values}
    handles = {h for node in diagram.nodes for h in handles_of(job, node)} - {FALSE, TRUE}
    places = {
        name: at
        for at, (name, handle) in enumerate(zip(queries.names, queries.handles, strict=True))
        if at in queries.conditions or not (name in names or handle in handles)
    }
    return list(places.values())
