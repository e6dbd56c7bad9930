"""The workers' side: each line of input is a job, and each line of output its result.

Places are offsets into the text, which the server turns into the client's lines and columns.
"""

from __future__ import annotations

import gc
import json
import os
import re
import sys
from contextlib import suppress
from importlib.resources import files
from itertools import islice
from typing import Any

from plang.errors import (
    Diagnostic,
    ImpossibleEvidence,
    OutOfReach,
    PlangError,
    Source,
    Span,
    Untrustworthy,
)
from plang.ground.clauses.database import Database
from plang.ground.clauses.loading import Loader
from plang.ground.grounder import builtins
from plang.loading import from_sources
from plang.syntax import parse
from plang.syntax.program import Directive
from plang.syntax.terms import forget_unused
from plang.tasks.check import check_sources
from plang.tasks.run import Answers, run
from plang.theory.job import Job
from plang.theory.options import Options, budget_of
from plang.theory.program import as_program
from plang.ui.lsp.constants import Constants, constants_of
from plang.ui.lsp.fixes import fix_for
from plang.ui.lsp.names import comment_above

_OPTIONS = Options(time_limit=3.0, threads=1, seed=0, precision=0.01)
_INLINE, _IN_TOOLTIP = 4, 40  # answers of one query


def diagnose(source: Source) -> dict[str, Any]:
    """What `plang check` finds, and the predicates that come from other files."""
    findings = check_sources([source])
    loaded = [
        (*key, span and _elsewhere(span), comment_above(span) if span else "")
        for key, span in findings.loaded.items()
    ]
    return {
        "diagnostics": [_plain(found, source) for found in findings],
        "loaded": loaded,
        "constants": list(_loaded_constants(source).items()),
    }


def _loaded_constants(source: Source) -> Constants:
    """Those of consulted programs, networks and tables, even while a clause is half typed."""
    if not re.search(r"consult|_load|:-\s*\[|use_module\((?!library)", source.text):
        return {}
    loader = Loader(Database(builtins, {}))
    with suppress(PlangError):
        loader.load_program([s for s in parse(source, errors=[]) if isinstance(s, Directive)])
    return constants_of(loader.statements)


def answer(source: Source) -> dict[str, Any]:
    """A label and a tooltip for each query, by an offset in its clause; or why there is none."""
    try:
        with from_sources([source], budget=budget_of(_OPTIONS)).job(_OPTIONS) as job:
            return _answer(job, source)
    except (OutOfReach, Untrustworthy) as error:
        return {"unanswered": f"{error.diagnostic.message}; `plang run` takes more time"}
    except PlangError as error:
        return {"diagnostics": [_plain(error.diagnostic, source)]}


def _answer(job: Job, source: Source) -> dict[str, Any]:
    if (theory := as_program(job.theory)) and theory.grounder.declared("belief", 2):
        return {"unanswered": "use `plang beliefs`"}
    queries = job.queries(())
    if not queries.names:
        return {}
    problem, grounded = job.problem(queries.mentioned, unknown="anything"), job.grounded()
    try:
        grounded.check_answerable(problem)
    except PlangError as error:  # no fault: the program is for another command
        return {"unanswered": f"{error.diagnostic.message}; {error.diagnostic.help}"}
    names: dict[Span, list[str]] = {}
    ends = [*(start for start, _, _ in queries.sources[1:]), len(queries.names)]
    for (start, _, span), end in zip(queries.sources, ends, strict=True):
        if span and span.source is source:
            names.setdefault(span, []).extend(queries.names[start:end])
    result: dict[str, Any] = {}
    try:
        answers = run(job, queries)
    except PlangError as error:
        if (answers := error.answers) is None:
            raise
        if isinstance(error, ImpossibleEvidence):  # a fault, which more time would not mend
            first = next(iter(answers.unanswered))
            place = next((span for span, own in names.items() if first in own), None)
            result["diagnostics"] = [_plain(error.diagnostic._replace(span=place), source)]
    return result | {"hints": [(span.start, *_hint(own, answers)) for span, own in names.items()]}


def _hint(names: list[str], answers: Answers) -> tuple[str, str]:
    def figure(name: str) -> str:
        if name in answers.unanswered:
            return "no answer"
        error = answers.standard_errors.get(name)
        return f"{answers[name]:.4g}" + ("" if error is None else f" ± {1.96 * error:.1g}")

    shown = list(islice(dict.fromkeys(names), _IN_TOOLTIP))
    lines = [f"{name}: {figure(name)}" for name in shown]
    reasons = dict.fromkeys(answers.unanswered[n] for n in shown if n in answers.unanswered)
    more = f"  and {len(names) - _INLINE:,} more" if len(names) > _INLINE else ""
    label = figure(names[0]) if len(names) == 1 else "  ".join(lines[:_INLINE]) + more
    return label, "\n".join([*lines, *reasons])


def _plain(diagnostic: Diagnostic, source: Source) -> dict[str, Any]:
    """An error in another file is shown on the first character, with its own place."""
    span, text = diagnostic.span, diagnostic.message
    fix = fix_for(diagnostic) if span and span.source is source else None
    here = [(note, at.start, at.end) for note, at in diagnostic.related if at.source is source]
    if span is None or span.source is not source:
        text = f"{span}: {text}" if span else text
        span = Span(source, *(here[0][1:] if here else (0, 1)))
    return {
        "message": f"{text}\nhelp: {diagnostic.help}" if diagnostic.help else text,
        "is_error": diagnostic.severity == "error",
        "place": (span.start, span.end),
        "related": here,
        "fix": fix,
    }


def _elsewhere(span: Span) -> tuple[str, int] | None:
    path = os.path.abspath(span.source.name)
    if library := re.fullmatch(r"library\((\w+)\)", span.source.name):
        path = str(files("plang.stdlib") / f"{library[1]}.pl")
    return (path, span.source.position(span.start)[0] - 1) if os.path.isfile(path) else None


def serve() -> None:
    """A program's own `write` goes nowhere, so that it cannot be taken for a result."""
    jobs, results = sys.stdin, sys.stdout
    with open(os.devnull, "r+") as nowhere:
        sys.stdin = sys.stdout = sys.stderr = nowhere
        try:
            for line in jobs:
                job, name, text = json.loads(line)
                result = {"diagnose": diagnose, "answer": answer}[job](Source(name, text))
                print(json.dumps(result), file=results, flush=True)
                gc.collect()
                forget_unused()  # or else every version of the text would stay in memory
        finally:
            sys.stderr = sys.__stderr__


if __name__ == "__main__":
    serve()
