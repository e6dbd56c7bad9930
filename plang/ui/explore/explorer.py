"""The model behind the page: read again when a file changes, and asked under the page's clicks."""

from __future__ import annotations

import math
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from plang.errors import PlangError
from plang.files import FilePath, read_bytes, refusing_reads
from plang.kernel import foresee
from plang.model import Model
from plang.tasks.diagram import diagram_of
from plang.tasks.diagram.asked import asked_beside
from plang.tasks.diagram.parts import Diagram, Node, Value, nothing_to_draw
from plang.tasks.diagram.readings import handles_of, observations_of, read
from plang.tasks.logic.why import why
from plang.tasks.run import run
from plang.theory.job import Job
from plang.theory.options import Options, assignments
from plang.ui.explore.requests import ONLY_ASKS, Request, check_only_asks

_MOST_ANSWERS = 40  # of one formula
_MANY_NODES = 30

Json = dict[str, Any]


class _Chosen(NamedTuple):
    node: Node
    value: Value | None
    mode: str


class _Loaded(NamedTuple):
    model: Model
    diagram: Diagram
    outline: Json  # what the page lays out
    faults: str  # errors in parts of the program that the diagram can do without


class Explorer:
    """While the files have an error, it answers from the last model that had none."""

    def __init__(
        self,
        load: Callable[[], Model],
        files: Sequence[str],
        others: Sequence[str],
        queries: Sequence[str],
        options: Options,
    ) -> None:
        for path in files:  # a misspelt name is better told in the terminal
            if not os.path.isfile(path):
                read_bytes(path)
        self._load, self._queries, self._options = load, queries, options
        self._title = ", ".join(map(os.path.basename, files))
        self._named: list[FilePath] = [*files, *others]
        self._lock, self._version = threading.Lock(), 0
        self._loaded: _Loaded | None = None
        self._error: str | None = None
        self._stamps: dict[FilePath, object] = {}

    def version(self) -> int:
        """It grows whenever the files have been read again."""
        with self._lock:
            self._follow()
            return self._version

    def _follow(self) -> None:
        now = {path: _stamp(path) for path in (*self._named, *self._stamps)}
        if now == self._stamps:
            return
        self._version += 1
        watched = list(self._named)
        try:
            model = self._load()
            watched += model.paths
            self._loaded, self._error = self._outlined(model), None
        except PlangError as error:
            self._error, span = str(error.diagnostic), error.diagnostic.span
            watched += [*self._stamps, *([span.source.name] if span else [])]
            # A file that is missing may yet be made beside the one that names it.
            watched += [os.path.dirname(os.path.abspath(span.source.name))] if span else []
        self._stamps = {path: now[path] if path in now else _stamp(path) for path in watched}

    def _outlined(self, model: Model) -> _Loaded:
        findings = model.check()
        errors = [str(found) for found in findings if found.severity == "error"]
        warnings = [str(found) for found in findings if found.severity != "error"]
        with model.job(self._options, *self._queries) as job:
            diagram = diagram_of(job, self._queries)
            if not diagram.nodes:
                raise nothing_to_draw()
            if len(diagram.nodes) >= _MANY_NODES:  # numba would else load during some click
                foresee(math.inf)
            nodes = [
                {
                    "title": node.title,
                    "kind": node.kind,
                    "values": [value.name for value in node.values],
                    "formulas": [job.theory.show(value.formula) for value in node.values],
                    "asked": node.asked,
                    "details": node.details,
                }
                for node in diagram.nodes
            ]
        outline = {"nodes": nodes, "links": [link[:3] for link in diagram.links]}
        notes = [*(f"shown: {note}" for note in diagram.notes), *warnings]
        return _Loaded(model, diagram, outline | {"notes": notes}, "\n\n".join(errors))

    def view(self, request: Request) -> Json:
        """All that the page shows. `refusal` is why there are no numbers under these clicks."""
        with self._lock:
            self._follow()
            view: Json = {"version": self._version, "title": self._title, "error": self._error}
            if self._loaded is None:
                return view
            view |= {"isStale": bool(self._error), "error": self._error or self._loaded.faults}
            if request.version != self._version:
                view["outline"] = self._loaded.outline
            chosen, view["idle"] = self._chosen(self._loaded.diagram, request)
            try:
                view |= self._readings(self._loaded, chosen)
            except PlangError as error:
                return view | {"refusal": str(error.diagnostic)}
            model = self._loaded.model
            view["answers"] = [self._answer(model, chosen, text) for text in request.formulas]
            if request.why:
                view["why"] = self._why(model, chosen, request.why)
            return view

    def _chosen(self, diagram: Diagram, request: Request) -> tuple[list[_Chosen], list[str]]:
        """The clicks that apply to the files as they are now, and the nodes of the others."""
        nodes = {node.title: node for node in diagram.nodes}
        chosen, idle = [], []
        for click in {click.node: click for click in request.clicks}.values():
            node = nodes.get(click.node)
            value = next((v for v in node.values if v.name == click.value), None) if node else None
            if node and (value or click.mode == "free"):
                chosen.append(_Chosen(node, value, click.mode))
            else:
                idle.append(click.node)
        return chosen, idle

    @contextmanager
    def _job(
        self, model: Model, chosen: Sequence[_Chosen], *asked: str, verbatim: bool = False
    ) -> Iterator[Job]:
        """A click on a node takes the place of the evidence that there was on it."""
        forced = dict(assignments(self._options.get("do")))
        for _, value, mode in chosen:
            if value and mode == "force":
                forced = {a: b for a, b in forced.items() if a not in value.forcing} | value.forcing
        changed = (self._options.get("set") or {}).items()
        unforced = {fact: p for fact, p in changed if "".join(fact.split()) not in forced}
        options = self._options | {"do": forced, "set": unforced}
        with model.job(options, *self._queries, *asked, verbatim=verbatim) as job:
            for node, value, mode in chosen:
                replaced = observations_of(job, node, handles_of(job, node))
                job.observations = [seen for seen in job.observations if seen not in replaced]
                if value and mode == "observe":
                    job.observations += job.theory.observe(job.theory.show(value.formula), True)
            yield job

    def _readings(self, loaded: _Loaded, chosen: Sequence[_Chosen]) -> Json:
        with self._job(loaded.model, chosen) as job:
            readings, caption = read(job, loaded.diagram)
            asked = asked_beside(job, loaded.diagram, self._queries)
        forced = {at for at, own in enumerate(readings) if own.mark == "forced"}
        return {
            "readings": [
                {"mark": mark, "bars": [bar and bar[1:3] for bar in bars], "remark": remark}
                for mark, bars, remark in readings
            ],
            "cut": [at for at, link in enumerate(loaded.diagram.links) if link.is_cut(forced)],
            "caption": caption,
            "asked": {"bars": [bar[:3] for bar in asked.bars], "remarks": asked.remarks},
        }

    def _answer(self, model: Model, chosen: Sequence[_Chosen], text: str) -> Json:
        try:
            with self._job(model, chosen, text) as job, refusing_reads(ONLY_ASKS):
                check_only_asks(job.theory, text)
                answers = run(job, job.queries([text]))
        except PlangError as error:
            return {"error": str(error.diagnostic)}
        bars = [[name, p, answers.figure(name, 4)] for name, p in answers.items()]
        return {"bars": bars[:_MOST_ANSWERS], "more": max(0, len(bars) - _MOST_ANSWERS)}

    def _why(self, model: Model, chosen: Sequence[_Chosen], text: str) -> str:
        try:
            with self._job(model, chosen, text, verbatim=True) as job, refusing_reads(ONLY_ASKS):
                check_only_asks(job.theory, text)
                return why(job, text).text()
        except PlangError as error:
            return str(error.diagnostic)


def _stamp(path: FilePath) -> object:
    """It changes when a file is saved, whether in place or by renaming."""
    try:
        found = os.stat(path)
    except (OSError, ValueError):
        return None
    return found.st_mtime_ns, found.st_size, found.st_ino
