"""Ganak, d4 and toulbar2 as commands, each of which prints its result as JSON.

python -m benchmarks.solvers NAME FILE SECONDS
"""

from __future__ import annotations

import json
import sys
import time
from decimal import Decimal
from pathlib import Path


def _dimacs(path: Path) -> tuple[int, list[list[int]], dict[int, float]]:
    """The number of variables, the clauses and the weights, of a file with a clause to a line."""
    lines = [words for line in path.read_text().splitlines() if (words := line.split())]
    count = next(int(words[2]) for words in lines if words[0] == "p")
    clauses = [list(map(int, words[:-1])) for words in lines if words[0] not in "cp"]
    return count, clauses, {int(w[3]): float(w[4]) for w in lines if w[1:3] == ["p", "weight"]}


def ganak(path: Path, _: float) -> dict[str, object]:
    import pyganak

    count, clauses, weights = _dimacs(path)
    counter = pyganak.WeightedCounter() if weights else pyganak.Counter()
    counter.new_vars(count)
    counter.add_clauses(clauses)
    for literal, weight in weights.items():
        counter.set_lit_weight(literal, weight)
    return {"log_partition": float(Decimal(counter.count()).ln())}


def d4(path: Path, _: float) -> dict[str, object]:
    import py_d4

    count, clauses, weights = _dimacs(path)
    options = py_d4.dump_options_to_dict(py_d4.OptionDpllStyleMethod())
    options["cache"]["bucket"]["sizeFirstPage"] = str(1 << 28)  # or it begins with 4 GB
    solver = py_d4.Solver(clauses, count, py_d4.load_options_from_dict(options))
    if weights:
        solver.setWeights({k: repr(w) for k, w in weights.items()}, py_d4.WeightType.FLOAT)
    return {"log_partition": float(Decimal(solver.count().getResult()).ln())}


def toulbar2(path: Path, seconds: float) -> dict[str, object]:
    """`Solve` does not say whether it ran out of time."""
    import pytoulbar2

    network, start = pytoulbar2.CFN(vac=1, resolution=7), time.process_time()
    network.Read(str(path))
    found = network.Solve(timeLimit=int(seconds))
    return {"values": found and found[0], "exact": time.process_time() - start < seconds - 0.2}


if __name__ == "__main__":
    name, file, limit = sys.argv[1:]
    print("\n" + json.dumps(globals()[name](Path(file), float(limit))))
