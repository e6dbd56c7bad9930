"""A model written for another tool: a ground program, a weighted CNF formula, or a network."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from plang.errors import PlangError
from plang.files import FilePath, write_whole
from plang.formats.display import Block, Code, displayed
from plang.formats.networks.files import MODULES, network_text, suffix_of
from plang.infer.solver import solve
from plang.tasks.export.cnf import cnf_lines
from plang.tasks.export.network import network_and_notes
from plang.tasks.export.program import program_lines
from plang.theory.formulas import Observation, Queries
from plang.theory.job import Job, check_depth
from plang.theory.options import listed

FORMATS = ("pl", "cnf", *(suffix[1:] for suffix in MODULES))


@displayed
class Export(NamedTuple):
    content: str
    format: str
    path: FilePath | None  # where it was written, if anywhere
    notes: list[str]  # what the format cannot hold, and its reader has to be told

    def __str__(self) -> str:
        return self.content

    def json(self) -> dict[str, Any]:
        where = {"path": str(self.path)} if self.path else {"content": self.content}
        return {"format": self.format, **where, "notes": self.notes}

    def blocks(self) -> list[Block]:
        return [f"Written to {self.path}." if self.path else Code(self.text()), *self.notes]

    def text(self) -> str:
        return "" if self.path else self.content.removesuffix("\n")


def _check_depth(job: Job, queries: Queries) -> None:
    """A file holds a far tail only as deeply as its coins do."""
    if floor := job.grounded().log_floor(for_rows=False):
        for condition in {None, *queries.conditions.values()}:
            seen = job.observations + ([Observation(*condition)] if condition else [])
            check_depth(solve(job.ruling_out(seen), job.strategy.exact, job.budget).log_z, floor)


def export(
    job: Job,
    texts: Sequence[str],
    path: FilePath | None,
    format: str | None,
    inputs: Sequence[FilePath],
) -> Export:
    """What the queries and the evidence depend on; of a network, everything."""
    format = format or (suffix_of(path)[1:] if path else "pl")
    if format not in FORMATS:
        fault = f"there is no format `{format}`" if format else f"`{path}` does not name a format"
        raise PlangError(fault, help=f"use one of {', '.join(FORMATS)}")
    job.require_method("export")
    queries = job.queries(listed(texts, "the queries"), also_own=True)
    if not queries.names and not job.observations:
        raise PlangError("there is no query, so nothing to export", help="add one, as with `-q`")
    job.problem(queries.mentioned)  # which refuses what has no probability
    _check_depth(job, queries)
    notes: list[str] = []
    if format in ("pl", "cnf"):
        lines = program_lines(job, queries) if format == "pl" else cnf_lines(job, queries)
        content = "\n".join([*lines, ""])
    else:
        network, notes = network_and_notes(job, queries, format)
        content = network_text(network, f".{format}")
    if path:
        write_whole(path, content, inputs)
    return Export(content, format, path, notes)
