"""One kernel source, two tiers: plain Python for small work, numba for large.

    @kernel
    def total(values: Floats) -> float: ...

    total.for_steps(len(values))(values)

A kernel's helpers are plain functions, called by their bare names. The tiers' integer arithmetic
differs, so keep indices in int64, keep bit masks in uint64, and type the constants.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Generic, ParamSpec, TypeVar

import numpy as np

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Function = TypeVar("Function", bound=Callable[..., Any])

# A step is one turn of a small inner loop: about 0.3 microseconds in plain Python.
_STEPS_TO_LOAD_NUMBA = 1_000_000
_STEPS_TO_LOAD_KERNEL = 20_000
_ANY_ORDER = {"reassoc", "contract", "nsz"}


class _Tiers:
    """What this process has done so far."""

    forced = os.environ.get("PLANG_TIER")  # "plain", "compiled" or None
    plain_steps = 0.0
    numba_loaded = False


_lock = threading.RLock()


class Kernel(Generic[Arguments, Result]):
    """A function that moves to the compiled tier once its accumulated work pays for that."""

    def __init__(self, function: Callable[Arguments, Result], options: dict[str, Any]) -> None:
        self.function = function
        self._options = options
        self._plain = np.errstate(all="ignore")(function)  # compiled integers wrap silently too
        self._compiled: Callable[Arguments, Result] | None = None
        self._plain_steps = 0.0

    def for_steps(self, steps: float) -> Callable[Arguments, Result]:
        """The tier in which to run a job of about this many steps."""
        if self.compiles_for(steps):
            return self._compiled or self._compile()
        self._plain_steps += steps
        _Tiers.plain_steps += steps
        return self._plain

    def compiles_for(self, steps: float) -> bool:
        if _Tiers.forced:
            return _Tiers.forced == "compiled"
        if _Tiers.numba_loaded:
            return self._compiled is not None or self._plain_steps + steps > _STEPS_TO_LOAD_KERNEL
        return _Tiers.plain_steps + steps > _STEPS_TO_LOAD_NUMBA

    def _compile(self) -> Callable[Arguments, Result]:
        from plang.interrupts import signals_held

        with signals_held:
            from plang import jit

        if jit.is_disabled():
            _Tiers.forced = "plain"
            return self._plain
        with _lock:
            _Tiers.numba_loaded = True
            if self._compiled is None:
                self._compiled = jit.compiled(self.function, self._options)
            return self._compiled


def foresee(steps: float) -> None:
    """Small jobs are coming. If together they would pay for numba, the first is to load it."""
    if _Tiers.plain_steps + steps > _STEPS_TO_LOAD_NUMBA:
        _Tiers.plain_steps += steps


def kernel(function: Callable[Arguments, Result]) -> Kernel[Arguments, Result]:
    return Kernel(function, {})


def in_place_kernel(function: Callable[Arguments, Result]) -> Kernel[Arguments, Result]:
    """A kernel that allocates nothing, and so need not count references to arrays.

    Counting them costs more than the work where bundles of arrays are passed to small helpers.
    Its floating-point sums may be reordered, so that they vectorise.
    """
    return Kernel(function, {"fastmath": _ANY_ORDER, "_nrt": False})


def inlined_kernel(function: Callable[Arguments, Result]) -> Kernel[Arguments, Result]:
    """An in-place kernel whose helpers take large bundles, which only inlining makes cheap."""
    return Kernel(function, {"_nrt": False, "forceinline": True})


def repeatable_kernel(function: Callable[Arguments, Result]) -> Kernel[Arguments, Result]:
    """An in-place kernel that rounds alike on every processor."""
    return Kernel(function, {"_nrt": False})


def in_plain_tier(twin: Function) -> Callable[[Function], Function]:
    """For a helper whose loops NumPy does far sooner than Python. Only the loops are compiled."""

    def with_loops(loops: Function) -> Function:
        vars(twin)["loops"] = loops
        return twin

    return with_loops


@contextmanager
def forced_tier(tier: str) -> Iterator[None]:
    """Run every kernel in the tier "plain" or "compiled"."""
    before, _Tiers.forced = _Tiers.forced, tier
    try:
        yield
    finally:
        _Tiers.forced = before
