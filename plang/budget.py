"""The work, time, memory and threads that a job may use, and where it reports its progress.

Work is counted and never timed, so that a job makes the same choices however busy the machine is.
Its unit is the second that it takes on one core of the machine in `docs/performance.md`. The clock
serves only the user's own time limit.
"""

from __future__ import annotations

import gc
import math
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from plang.errors import OutOfReach

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

Item = TypeVar("Item")
Result = TypeVar("Result")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _Clock:
    """Seconds, without those spent on compiling kernels, which only a first run needs."""

    def __init__(self) -> None:
        self._stops, self._stopped_at, self._lost = 0, 0.0, 0.0
        self.on_first_stop: Callable[[], None] | None = None  # to tell the user why nothing happens

    def __call__(self) -> float:
        return (self._stopped_at if self._stops else time.monotonic()) - self._lost

    def stop(self) -> None:
        if not self._stops:
            self._stopped_at = time.monotonic()
        self._stops += 1
        announce, self.on_first_stop = self.on_first_stop, None
        if announce:
            announce()

    def resume(self) -> None:
        if self._stops == 1:
            self._lost += time.monotonic() - self._stopped_at
        self._stops -= 1


clock = _Clock()


def _silent(_: str) -> None:
    """Nobody is listening."""


class _Account:
    spent = 0.0


class Budget(NamedTuple):
    """Long work runs in slices of well under a second, and calls `check` between them.

    That is also what lets Ctrl-C through, since a kernel cannot be interrupted.
    """

    deadline: float = math.inf  # by `clock`
    memory: int = 3 << 30  # bytes that an engine may hold at once
    threads: int = CORES
    log: Callable[[str], None] = _silent  # one line for each finished stage, with its size
    progress: Callable[[str], None] = _silent  # a passing line, which replaces the last one
    time_limit: float = math.inf  # as the user gave it
    allowance: float = math.inf  # the most work that the account may hold
    account: _Account | None = None  # work is counted only once there is an allowance
    pace: Callable[[float], None] | None = None  # is told of all work that is counted

    def with_time_limit(self, seconds: float) -> Budget:
        return self._replace(deadline=clock() + seconds, time_limit=seconds)

    def within(self, work: float) -> Budget:
        """For a step that may do this much. What it does counts against this budget too."""
        allowance = min(self.allowance, self.spent + work)
        return self._replace(allowance=allowance, account=self.account or _Account())

    def quietly(self) -> Budget:
        return self._replace(log=_silent)

    @property
    def spent(self) -> float:
        return self.account.spent if self.account else 0.0

    @property
    def room(self) -> float:
        """The most work that is worth beginning."""
        return min(self.allowance - self.spent, self.time_limit)

    @property
    def is_late(self) -> bool:
        return clock() > self.deadline

    @property
    def is_used_up(self) -> bool:
        return self.spent > self.allowance or self.is_late

    def spend(self, work: float) -> None:
        """Count work that is done. Not from a thread of `map`, whose order would show."""
        if self.account:
            self.account.spent += work
        if self.pace:
            self.pace(work)

    def check(self, job: str, work: float = 0.0, memory: float = 0.0) -> None:
        """Refuse unless there is still room for `job`, which is predicted to need this much."""
        if memory > self.memory:
            needs, has = memory / 2**30, self.memory / 2**30
            message = f"{job} needs {needs:.3g} GB of memory, and the limit is {has:.3g} GB"
            raise OutOfReach(message, help="`--memory` raises the limit")
        if self.is_late:
            raise OutOfReach(f"{job} ran out of time")
        if work > self.room:
            reason = f"would take about {work:.3g} s" if work else "takes too much time"
            raise OutOfReach(f"{job} {reason}")

    def attempt(self, step: Callable[[Budget], Result], work: float = math.inf) -> Result | None:
        """The result of a step that the job can do without, unless it needs more than this."""
        try:
            return step(self.within(work))
        except OutOfReach as refusal:
            self.log(refusal.diagnostic.message)
            return None

    def map(self, job: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """`job` on each item, in threads. Worth it only for compiled kernels; must not nest."""
        if self.threads == 1 or len(items) <= 1:
            return [job(item) for item in items]
        return list(_pool(self.threads, os.getpid()).map(job, items))


_grounding: ContextVar[Budget] = ContextVar("grounding")
_UNLIMITED = Budget()


@contextmanager
def grounding_within(budget: Budget) -> Iterator[None]:
    """A grounder outlives its jobs, and is called from too many places to be handed a budget."""
    token = _grounding.set(budget)
    try:
        yield
    finally:
        _grounding.reset(token)


def grounding_budget() -> Budget:
    return _grounding.get(_UNLIMITED)


@contextmanager
def collector_paused() -> Iterator[None]:
    """For reading and grounding, which make millions of objects and next to no cycles."""
    was_running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_running:
            gc.enable()


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """Keyed by process too, because a forked child inherits a pool without its threads."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(threads, thread_name_prefix="plang")
