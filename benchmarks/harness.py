"""Timing, checking and tables, for all benchmarks.

A benchmark is a module with `tables(settings: Settings) -> Iterable[Table]`.
"""

from __future__ import annotations

import json
import math
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

PLANG = (sys.executable, "-m", "plang")


class Settings(NamedTuple):
    scratch: Path  # an empty folder
    networks: Path | None  # NAME.bif.gz, each beside a NAME.json whose "command" has its evidence
    limit: float  # seconds for one run of a peer
    write: bool = False  # whether the docs are being updated
    markov: Path | None = None  # see `markov.py`
    suites: Path | None = None  # see `suites.py`


class Table(NamedTuple):
    title: str
    method: str  # one paragraph: what was timed, and how
    columns: Sequence[str]
    rows: Iterable[Sequence[object]]  # may be a generator, which measures as it goes


class Run(NamedTuple):
    """One whole command."""

    seconds: float
    megabytes: float
    status: int | None  # None where it ran out of time
    output: str

    @property
    def cell(self) -> str:
        if self.status is None:
            return f"over {self.seconds:.0f} s"
        return duration(self.seconds) if self.status == 0 else "fails"

    def json(self) -> dict[str, Any]:
        return json.loads(self.output)


def run_command(
    words: Sequence[object],
    limit: float,
    environment: Mapping[str, str] | None = None,
    errors_too: bool = False,
) -> Run:
    """Wall time and peak memory of a command, with Python's bytecode cache in use."""
    inherited = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    with tempfile.TemporaryFile("w+", encoding="utf-8") as output:
        start = time.perf_counter()
        process = subprocess.Popen(
            [str(word) for word in words],
            stdout=output,
            stderr=output if errors_too else subprocess.DEVNULL,
            env=inherited | dict(environment or {}),
            start_new_session=True,  # so that a peer's own child processes end with it
        )
        timer = threading.Timer(limit, os.killpg, (process.pid, signal.SIGKILL))
        timer.start()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        timer.cancel()
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        finished = process.returncode if seconds < limit else None
        return Run(seconds, usage.ru_maxrss / 1024, finished, output.read())


def best_run(
    words: Sequence[object], limit: float, patience: float = 3.0, errors_too: bool = False
) -> Run:
    """The quickest of as many runs as fit in `patience` seconds."""
    runs = [run_command(words, limit, None, errors_too)]
    while runs[-1].status == 0 and len(runs) < 20 and sum(r.seconds for r in runs) < patience:
        runs.append(run_command(words, limit, None, errors_too))
    return min(runs)


def best_time(job: Callable[[], object], patience: float = 1.0, most: int = 50) -> float:
    """The quickest of as many calls as fit in `patience` seconds. Warm the job up first."""
    times: list[float] = []
    while not times or (len(times) < most and sum(times) < patience):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def check_agreement(
    ours: Mapping[str, float], theirs: Mapping[str, float], tolerance: float
) -> None:
    """Stop unless each of the peer's answers is ours, within an absolute tolerance."""
    spelled = {_spelling(name): value for name, value in ours.items()}
    for name, value in theirs.items():
        own = spelled.get(_spelling(name), 0.0)
        if not math.isclose(own, value, rel_tol=0, abs_tol=tolerance):
            raise AssertionError(f"{name}: plang says {own}, and the peer {value}")


def _spelling(name: str) -> str:
    return re.sub(r"[\s']", "", name)


def duration(seconds: float) -> str:
    return f"{figure(seconds)} s" if seconds >= 1 else f"{figure(1000 * seconds)} ms"


def figure(number: float) -> str:
    """Three significant digits, without an exponent."""
    rounded = float(f"{number:.3g}")
    return f"{rounded:,.0f}" if rounded >= 100 else f"{rounded:g}"
