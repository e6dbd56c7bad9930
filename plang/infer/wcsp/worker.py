"""A script that reads one pickled problem, and prints toulbar2's result as JSON.

It imports nothing of plang's or NumPy's, and so starts at once.
"""

from __future__ import annotations

import json
import math
import pickle
import sys
from array import array
from contextlib import suppress
from typing import Any

import pytoulbar2

_DIGITS = 15  # of the largest cost, since toulbar2 works in 64-bit integers
_MOST_DECIMALS = 9
_FROM_FIRST_SOLUTION, _MIN_FILL = -4, "-3"  # toulbar2's codes


def solve(
    sizes: list[int],
    tables: list[tuple[list[int], bytes]],
    clauses: list[dict[int, int]],
    largest: float,
    ceiling: float,
    backtracks: int,
    seconds: int,
    style: str,
    start: list[int],
) -> dict[str, Any]:
    """The best values found that cost at most `ceiling`, and a floor if it is left unproven."""
    decimals = min(_MOST_DECIMALS, _DIGITS - math.ceil(math.log10(1 + largest)))
    rounding = (len(tables) + 1) / 10**decimals
    if style == "improve":
        network = pytoulbar2.CFN(None, decimals, vns=_FROM_FIRST_SOLUTION)
        network.Option.setVarOrder(_MIN_FILL)
    else:
        network = pytoulbar2.CFN(None if ceiling == math.inf else ceiling + rounding, decimals, 1)
    solver, options, dives = network.CFN, network.Option, style == "dive"
    options.backtrackLimit = backtracks
    options.FullEAC = options.VACthreshold = options.RASPSreset = options.useRASPS = dives
    found = None
    with suppress(network.Contradiction):
        for variable, size in enumerate(sizes):
            solver.wcsp.makeEnumeratedVariable(f"v{variable}", 0, size - 1)
        for scope, costs in tables:
            network.AddFunction(scope, array("d", costs).tolist())
        for clause in clauses:
            _forbid(network, clause)
        for variable, value in enumerate(start):
            solver.wcsp.setBestValue(variable, value)
        found = network.Solve(timeLimit=seconds)  # with which it heeds SIGINT too
    if style == "improve":
        return {"values": found and found[0], "floor": 0.0}
    is_cut_short = options.limited or solver.getNbBacktracks() > backtracks
    floor = solver.getDDualBound() - rounding if is_cut_short else None
    return {"values": found and found[0], "floor": floor}


def _forbid(network: Any, clause: dict[int, int]) -> None:
    if len(clause) <= 3:
        costs = [0.0] * 2 ** len(clause)
        costs[int("".join(map(str, clause.values())), 2)] = math.inf
        network.AddFunction(list(clause), costs)
    else:
        problem = network.CFN.wcsp
        own = problem.postNaryConstraintBegin(list(clause), 0, 1)
        problem.postNaryConstraintTuple(own, list(clause.values()), pytoulbar2.tb2.MAX_COST)
        problem.postNaryConstraintEnd(own)


if __name__ == "__main__":
    print("\n" + json.dumps(solve(*pickle.load(sys.stdin.buffer))))
