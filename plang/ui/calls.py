"""One call of a command, from the shell, the REPL or a notebook, and what it prints."""

from __future__ import annotations

import os
import signal
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from plang.budget import clock
from plang.errors import Diagnostic, OutOfReach, PlangError
from plang.files import check_writable, write_whole
from plang.formats.networks.files import is_network_file

if TYPE_CHECKING:
    from argparse import Namespace

    from plang.model import Model
    from plang.tasks.run import Answers
    from plang.theory.options import Options

_MOST_REASONS = 20
_MOST_WARNINGS = 5
_FORMULAS = ("query", "evidence", "goal", "formula", "atoms", "a", "b", "given", "value_of")
_GRACE = 2.0  # seconds in which a sampler that has used its time can still hand in its estimate
_TICK = 0.25


class Report(Protocol):
    """What a command prints. It may also have `status`, and `terminal()` for a handsomer text."""

    def json(self) -> dict[str, Any]: ...

    def text(self) -> str: ...


class Written(NamedTuple):
    """The report of a command whose whole result went into a file."""

    path: str

    def json(self) -> dict[str, Any]:
        return {"path": self.path}

    def text(self) -> str:
        return ""


class Call:
    """One call of a command, from the shell or the REPL."""

    def __init__(self, args: Namespace, options: Options, load: Callable[[], Model]) -> None:
        self.args = args
        self._options, self._load, self._start = options, load, clock()

    @property
    def options(self) -> Options:
        """The shared ones, as the model's methods take them. Loading counts against the time."""
        if seconds := self._options.get("time_limit"):
            return self._options | {"time_limit": max(seconds - (clock() - self._start), 1e-9)}
        return self._options

    @property
    def queries(self) -> list[str]:
        return self.args.query

    @cached_property
    def model(self) -> Model:
        model = self._load()
        # The REPL and the notebook show them as clauses come in, and `check` as its result.
        if getattr(self.args, "warns", True) and hasattr(self.args, "method"):
            _warn(mistakes_of(model, self.args))
        return model


def asked_in(args: Namespace) -> list[str]:
    """The formulas that a command was given."""
    given = [getattr(args, name, None) or () for name in _FORMULAS]
    return [text for each in given for text in ([each] if isinstance(each, str) else each)]


def mistakes_of(model: Model, args: Namespace) -> list[Diagnostic]:
    """The likely mistakes in a model, and in what a command asks of it."""
    if len(model.paths) == 1 and is_network_file(model.paths[0]):
        return []
    from plang.tasks.check import likely_mistakes

    asked = [] if getattr(args, "do", None) else asked_in(args)  # it may force any value
    return likely_mistakes(model._theory, asked, getattr(args, "open", False))


def _warn(mistakes: list[Diagnostic]) -> None:
    for mistake in mistakes[:_MOST_WARNINGS]:
        print(mistake, end="\n\n", file=sys.stderr)
    if len(mistakes) > _MOST_WARNINGS:
        print("note: there are more warnings; `plang check` lists them\n", file=sys.stderr)


def perform(call: Call) -> int:
    """Carry out a call, print its report or its error, and give the status."""
    try:
        with stopping_after(call.args.time_limit):
            report = execute(call)
        if isinstance(report, int):
            return report
        show_progress("")
        if (
            report is not None
            and not call.args.report
            and (text := _render(report, call.args.json))
        ):
            print(text)
    except PlangError as error:
        show_progress("")
        print(error.diagnostic, file=sys.stderr)
        return 1
    except MemoryError:
        print("error: the machine ran out of memory", file=sys.stderr)
        return 1
    return 1 if getattr(report, "unanswered", None) else getattr(report, "status", 0)


def execute(call: Call) -> Report | int | None:
    """The command's report, which is also in its file if one was named."""
    args = call.args
    if args.output:
        check_writable(args.output, [*args.files, *args.functions])
    if args.report:
        if args.output and os.path.realpath(args.output) == os.path.realpath(args.report):
            raise PlangError(f"`{args.report}` is named for two outputs", help="use another name")
        others = [args.evidence_file, *args.functions, *getattr(args, "data", ())]
        check_writable(args.report, [*args.files, *call.model.paths, *filter(None, others)])
    report = args.execute(call)
    if args.report:
        text = _as_json(report.json()) if args.json else report.text()
        write_whole(args.report, text and f"{text}\n")
    return report


def _render(report: Report, as_json: bool) -> str:
    if as_json:
        return _as_json(report.json())
    if getattr(report, "unanswered", None) and not report:
        return ""
    if sys.stdout.isatty() and hasattr(report, "terminal"):
        return report.terminal()
    return report.text()


def _as_json(result: dict[str, Any]) -> str:
    """JSON has no NaN and no infinity, so each of those becomes null."""
    import json

    try:
        return json.dumps(result, ensure_ascii=False, allow_nan=False)
    except ValueError:
        return _as_json(json.loads(json.dumps(result), parse_constant=lambda _: None))


def show_progress(line: str) -> None:
    """Replace the passing line on a terminal; an empty one clears it."""
    if sys.stderr.isatty():
        sys.stderr.write(f"\r\x1b[K{line[:79]}")
        sys.stderr.flush()


@contextmanager
def printing_warnings() -> Iterator[None]:
    def show(message: object, *_: object, **__: object) -> None:
        show_progress("")
        print(Diagnostic(str(message), severity="warning"), file=sys.stderr)

    with warnings.catch_warnings(action="always", category=UserWarning):
        warnings.showwarning = show
        yield


def what_is_answered(ask: Callable[..., Answers], *queries: str, **options: Any) -> Answers:
    """`ask` is a model's `run` or `query`. Why any answer is missing goes to standard error."""
    try:
        return ask(*queries, **options)
    except PlangError as error:
        if error.answers is None:
            raise
        show_progress("")
        print(error.diagnostic, file=sys.stderr)  # it has the first reason
        reasons = error.answers.unanswered
        for name, reason in islice(reasons.items(), 1, _MOST_REASONS):
            print(f"note: `{name}` has no answer: {reason}", file=sys.stderr)
        if len(reasons) > _MOST_REASONS:
            print("note: `--json` lists all the reasons", file=sys.stderr)
        return error.answers


class _Overtime(BaseException):
    """Like Ctrl-C, it passes every handler that would try another way."""


@contextmanager
def stopping_after(seconds: float | None) -> Iterator[None]:
    """Windows has no timer signal, so there the budget's own checks stand alone."""
    if seconds is None or not hasattr(signal, "setitimer"):
        yield
        return
    deadline = clock() + 1.1 * seconds + _GRACE

    def look(*_: object) -> None:
        if clock() > deadline:
            raise _Overtime

    before = signal.signal(signal.SIGALRM, look)
    signal.setitimer(signal.ITIMER_REAL, _TICK, _TICK)
    try:
        yield
    except _Overtime:
        raise OutOfReach(f"the time limit of {seconds:g} s has passed") from None
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
