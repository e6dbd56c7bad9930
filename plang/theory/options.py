"""The options that all tasks share: what each may be, and what it means for a job."""

from __future__ import annotations

import math
import os
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypedDict

import numpy as np

from plang.budget import Budget
from plang.errors import PlangError, did_you_mean, wrong_value
from plang.files import composed
from plang.infer.solver import METHODS, USUAL_DRAWS, Strategy
from plang.theory.formulas import split_assignment

if TYPE_CHECKING:
    from concurrent.futures import Executor

Assignments = Mapping[str, Any] | Iterable[str] | str

WHOLE = int, np.integer
NUMBER = float, int, np.integer, np.floating


class Options(TypedDict, total=False):
    """The keyword arguments of every method of a model. None means the default."""

    evidence: Assignments | None  # {"a": True, "BP": "HIGH"}, or formulas that hold
    evidence_file: str | os.PathLike[str] | None
    likelihood: Mapping[str, Sequence[float]] | None  # (if true, if false), or one for each state
    do: Assignments | None  # interventions
    set: Mapping[str, float] | None  # other probabilities for weighted facts
    method: str | None
    seed: int | None
    precision: float | str | None  # 0.005, or "5%"
    draws: int | None  # exactly so many worlds, in place of a precision
    time_limit: float | None  # seconds
    memory: int | str | None  # bytes, or a size such as "16G"
    threads: int | None
    executor: Executor | None  # runs the shards of `score`, `learn` and sampling
    cluster: str | None  # the address of a Dask scheduler, whose workers are then the executor
    log: Callable[[str], None] | None
    progress: Callable[[str], None] | None


_USUAL = Budget()
_LEAST_MEMORY = 1 << 20
_MOST_DRAWS = 10**12
_NAMES_AND_VALUES = Iterable, "a dict, a formula or a list of formulas"
_KINDS: dict[str, tuple[Any, str]] = {
    "evidence": _NAMES_AND_VALUES,
    "evidence_file": ((str, os.PathLike), "a path"),
    "likelihood": (Mapping, "a dict of lists of numbers"),
    "do": _NAMES_AND_VALUES,
    "set": (Mapping, "a dict of probabilities"),
    "method": (str, "one of " + ", ".join(METHODS)),
    "seed": (WHOLE, "a whole number"),
    "precision": ((str, *NUMBER), "a number or a percentage"),
    "draws": (WHOLE, "a whole number"),
    "time_limit": (NUMBER, "a number of seconds"),
    "memory": ((str, *NUMBER), "a number of bytes, or a size such as '16G'"),
    "threads": (WHOLE, "a whole number"),
    "executor": (object, "an executor"),
    "cluster": (str, "an address"),
    "log": (Callable, "a function"),
    "progress": (Callable, "a function"),
}


def check_options(options: Options) -> None:
    for name, value in options.items():
        if name not in _KINDS:
            raise PlangError(f"there is no option `{name}`", help=did_you_mean(name, _KINDS))
        kind, wanted = _KINDS[name]
        if value is not None and not isinstance(value, kind):
            raise wrong_value(f"`{name}`", wanted, value)
    if (executor := options.get("executor")) is not None and not hasattr(executor, "submit"):
        raise wrong_value("`executor`", "an executor", executor)


def formula_text(given: object) -> str:
    if not isinstance(given, str):
        raise wrong_value("a formula", "text, such as 'rain'", given)
    return composed(given)


def listed(given: Iterable[str] | str, role: str) -> list[str]:
    """One formula or several, as a list."""
    if isinstance(given, bytes) or not isinstance(given, Iterable):
        raise wrong_value(role, "a formula or a list of formulas", given)
    return list(map(formula_text, [given] if isinstance(given, str) else given))


def assignments(given: Assignments | None) -> list[tuple[str, Any]]:
    """Names with their values. A value of None or NaN is no observation."""
    if given is None:
        return []
    if hasattr(given, "items"):  # a row of a data frame too
        return [
            (composed(str(name)), composed(value) if isinstance(value, str) else value)
            for name, value in given.items()
            if not _is_missing(value)
        ]
    return [split_assignment(text) for text in listed(given, "evidence")]


def _is_missing(value: object) -> bool:
    return value is None or (isinstance(value, float | np.floating) and math.isnan(value))


def budget_of(options: Options) -> Budget:
    check_options(options)
    seconds, threads = options.get("time_limit"), options.get("threads")
    if seconds is not None and not seconds > 0:
        raise PlangError(f"the time limit must be above 0 seconds, not {seconds}")
    if threads is not None and not 0 < threads <= 1024:
        raise PlangError(f"the number of threads must be from 1 to 1024, not {threads}")
    budget = Budget(threads=int(threads)) if threads else _USUAL
    if (memory := options.get("memory")) is not None:
        budget = budget._replace(memory=read_size(memory))
    if log := options.get("log"):
        budget = budget._replace(log=log)
    if progress := options.get("progress"):
        budget = budget._replace(progress=progress)
    return budget.with_time_limit(min(seconds, sys.maxsize)) if seconds else budget


def strategy_of(options: Options) -> Strategy:
    method, seed = options.get("method") or "auto", options.get("seed")
    if method not in METHODS:
        raise PlangError(f"there is no method `{method}`", help="use " + ", ".join(METHODS))
    if seed is not None and seed < 0:
        raise PlangError(f"the seed must be a whole number from 0 up, not {seed}")
    strategy = Strategy(method, seed, executor=options.get("executor"))
    if options.get("draws") is not None or method == "rejection":
        return _with_draws(strategy, options)
    if (given := options.get("precision")) is None:
        return strategy
    precision, relative = read_precision(given)
    return strategy._replace(precision=precision, relative=relative)


def _with_draws(strategy: Strategy, options: Options) -> Strategy:
    draws = USUAL_DRAWS if (given := options.get("draws")) is None else int(given)
    if not 0 < draws <= _MOST_DRAWS:
        raise PlangError(f"the number of draws must be from 1 to {_MOST_DRAWS:,}, not {draws}")
    if strategy.method in ("exact", "enumerate"):
        message = f"the method `{strategy.method}` makes no draws"
        raise PlangError(message, help="leave out `--draws` or `--method`")
    if options.get("precision") is not None:
        message = "with a fixed number of draws, the precision is whatever they earn"
        raise PlangError(message, help="leave out `--precision`, and raise `--draws` for more")
    return strategy._replace(method=strategy.method.replace("auto", "sample"), draws=draws)


def read_precision(given: float | str) -> tuple[float, bool]:
    """The half-width that is asked for, and whether it is relative."""
    text = str(given).strip()
    relative = text.endswith("%")
    try:
        precision = float(text.removesuffix("%")) / (100 if relative else 1)
    except ValueError:
        precision = math.nan
    if not 0 < precision < 1:
        raise PlangError(f"`{given}` is not a precision", help="write one such as 0.005 or 5%")
    return precision, relative


def read_size(given: float | str) -> int:
    """In bytes. The units are powers of 1024."""
    found = re.fullmatch(r"(\d*\.?\d+(?:E\+?\d+)?) *(?:([KMGT])I?)?B?", str(given).strip().upper())
    size = float(found[1]) * 1024 ** " KMGT".index(found[2] or " ") if found else 0
    if not _LEAST_MEMORY <= size <= sys.maxsize:
        raise PlangError(
            f"`{given}` is no size of 1 MB or more", help="write one such as 16G or 500M"
        )
    return int(size)
