"""One run of toulbar2, which goes on while the caller does other work."""

from __future__ import annotations

import json
import math
import pickle
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from plang.arrays import Ints, ints
from plang.budget import Budget, clock
from plang.graph.dependencies import is_cyclic
from plang.graph.factor_graph import FactorGraph
from plang.infer.wcsp.costs import Network

_MOST_LITERALS, _BYTES_PER_ENTRY = 100_000, 60
_SECONDS_PER_BACKTRACK, _SECONDS_PER_COST, _LONGEST_BACKTRACK = 4e-5, 1.5e-8, 5e-3
_PATIENCE = 60  # times its work: when it ends itself, in case its caller was killed
_TO_STOP = 0.3  # seconds, between asking for its best and the time limit

Style = Literal["exhaust", "dive", "improve"]


class Found(NamedTuple):
    values: Ints | None  # per variable
    log_weight: float
    log_bound: float

    @property
    def is_proven(self) -> bool:
        return self.log_bound <= self.log_weight


NOTHING = Found(None, -math.inf, math.inf)


def is_offered(graph: FactorGraph, budget: Budget) -> bool:
    """toulbar2 has no wheel for Windows."""
    is_small = len(graph.gates.body) + graph.variable_count <= _MOST_LITERALS
    fits = _BYTES_PER_ENTRY * len(graph.values) <= budget.memory
    return is_small and fits and not is_cyclic(graph) and find_spec("pytoulbar2") is not None


class Search:
    """For about so many seconds of work, in counted backtracks, and for more than `known` has.

    To *exhaust* is toulbar2's usual search. To *dive* is to branch on what the relaxation leaves
    open, which often ends sooner. To *improve* is to search the neighbourhoods of the known values.
    """

    def __init__(
        self, network: Network, style: Style, known: Found, seconds: float, budget: Budget
    ) -> None:
        self._network, self.known = network, known
        self._found: Found | None = None
        each = min(_SECONDS_PER_BACKTRACK + _SECONDS_PER_COST * network.size, _LONGEST_BACKTRACK)
        lifetime = math.ceil(min(budget.time_limit, _PATIENCE * seconds, 1e6))
        limits = network.log_scale - known.log_weight, int(min(seconds / each, 1e15)), lifetime
        start = [] if known.values is None else known.values.tolist()
        with tempfile.TemporaryFile() as problem:
            pickle.dump((*network[:3], network.largest, *limits, style, start), problem)
            problem.seek(0)
            words = [sys.executable, "-P", str(Path(__file__).with_name("worker.py"))]
            self._process = subprocess.Popen(
                words, stdin=problem, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
            )

    def __enter__(self) -> Search:
        return self

    def __exit__(self, *_: object) -> None:
        with self._process:
            self._process.kill()

    @property
    def has_proof(self) -> bool:
        """Already."""
        return self._process.poll() is not None and self.result(Budget()).is_proven

    def result(self, budget: Budget) -> Found:
        """A run that has failed, or that does not stop in time, adds nothing to what was known."""
        if self._found is None:
            self._found = self.known
            with suppress(subprocess.TimeoutExpired):
                output = self._output(max(budget.deadline - _TO_STOP - clock(), 0.01))
                if self._process.returncode == 0:
                    self._found = self._read(**json.loads(output.splitlines()[-1]))
        return self._found

    def _output(self, seconds: float) -> bytes:
        with suppress(subprocess.TimeoutExpired):
            return self._process.communicate(timeout=None if seconds == math.inf else seconds)[0]
        self._process.send_signal(signal.SIGINT)
        return self._process.communicate(timeout=_TO_STOP)[0]

    def _read(self, values: list[int] | None, floor: float | None) -> Found:
        network, found = self._network, self.known
        if values is not None:
            cost = math.fsum(
                np.frombuffer(costs).reshape([network.sizes[v] for v in scope])[
                    tuple(values[v] for v in scope)
                ]
                for scope, costs in network.tables
            )
            if network.log_scale - cost > found.log_weight:
                found = found._replace(values=ints(values), log_weight=network.log_scale - cost)
        bound = -math.inf if floor is None else min(network.log_scale - floor, found.log_bound)
        return found._replace(log_bound=max(bound, found.log_weight))
