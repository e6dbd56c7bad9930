"""Suites that others wrote, beside the systems that were made for them.

The folder holds `fault-trees/*.xml` in the Open-PSA format, `counting/*.cnf` with the weights of
the model counting competitions, and `likeliest/*.uai`, each perhaps beside a `.uai.evid`.
"""

from __future__ import annotations

import json
import math
import random
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np

from benchmarks.harness import PLANG, Run, Settings, Table, duration, run_command

_TREE_SECONDS, _COUNTING_SECONDS, _LIKELIEST_SECONDS = 60, 15, 10
_SLOW = 2.0  # seconds


class Outcome(NamedTuple):
    run: Run
    value: float | None  # a probability, the log of a count, or a log weight
    is_exact: bool

    @property
    def cell(self) -> str:
        if self.value is None or self.is_exact:
            return self.run.cell
        return f"{self.value:.7g} in {self.run.cell}, unproven"


Outcomes = dict[str, Outcome]  # by system


def tables(settings: Settings) -> Iterator[Table]:
    if not (folder := settings.suites):
        return
    listed = f"Listed are those on which some system that solves it takes over {_SLOW:g} s, or "
    listed += "that only some solve, or where the results differ."
    yield _table(
        "Fault trees",
        "The exact probability of the top event, by one run of each whole command. plang reads "
        f"each tree as a program whose clauses are shuffled. {listed}",
        sorted(folder.glob("fault-trees/*.xml")),
        lambda path: {"plang": our_tree(path, settings.scratch), "SCRAM": scram(path)},
    )
    yield _table(
        "Model counting",
        f"`run --method exact --json`: one run of each whole command, of at most "
        f"{_COUNTING_SECONDS} s. {listed}",
        sorted(folder.glob("counting/*.cnf")),
        lambda path: {"plang": our_count(path), **{n: counter(n, path) for n in ("Ganak", "d4")}},
    )
    yield _table(
        "Likeliest worlds",
        f"`mpe --time-limit {_LIKELIEST_SECONDS}`: one run of each whole command. A world that is "
        f"not proven to be the likeliest has its log weight. {listed}",
        sorted(folder.glob("likeliest/*.uai")),
        lambda path: {"plang": our_world(path), "toulbar2": toulbar2(path)},
    )


def _table(
    title: str, method: str, paths: list[Path], measure: Callable[[Path], Outcomes]
) -> Table:
    results = {path.stem: measure(path) for path in paths}
    systems = list(next(iter(results.values()), ()))
    return Table(title, method, ("Instance", *systems), _rows(results, systems))


def _rows(results: dict[str, Outcomes], systems: list[str]) -> Iterator[Sequence[object]]:
    for name, outcomes in results.items():
        exact = [own for own in outcomes.values() if own.is_exact]
        if not _are_close([own.value for own in exact]):
            raise AssertionError(f"{name}: {[own.value for own in exact]}")
        is_slow = any(own.run.seconds > _SLOW for own in exact)
        is_even = _are_close([own.value for own in outcomes.values()])
        if is_slow or 0 < len(exact) < len(systems) or not is_even:
            yield name, *(own.cell for own in outcomes.values())
    every = results.values()
    yield f"Solved, of {len(results)}", *(sum(own[s].is_exact for own in every) for s in systems)
    common = [own for own in every if all(outcome.is_exact for outcome in own.values())]
    totals = (duration(sum(own[system].run.seconds for own in common)) for system in systems)
    yield f"Time for the {len(common)} that all solve", *totals


def _are_close(values: list[float | None]) -> bool:
    known = [value for value in values if value is not None]
    is_close = (math.isclose(value, known[0], rel_tol=1e-5, abs_tol=1e-6) for value in known)
    return len(known) in (0, len(values)) and all(is_close)


def _outcome(words: Sequence[object], limit: float, read: Callable[[Any], float | None]) -> Outcome:
    run = run_command(words, limit)
    if run.status != 0:
        return Outcome(run, None, False)
    report = json.loads(run.output[run.output.rfind("\n{") + 1 :])
    return Outcome(run, read(report), report.get("exact", True))


def _solver(name: str, path: Path, seconds: float) -> list[object]:
    return [sys.executable, "-m", "benchmarks.solvers", name.lower(), path, seconds]


def our_tree(path: Path, scratch: Path) -> Outcome:
    (program := scratch / f"{path.stem}.pl").write_text(_program(path))
    words = [*PLANG, program, "--json", "--seed", 0]
    return _outcome(words, _TREE_SECONDS, lambda report: max(report["probabilities"].values()))


def _program(path: Path) -> str:
    tree, clauses = ElementTree.parse(path), list[str]()

    def atom(element: ElementTree.Element) -> str:
        return f"{'gate' if 'gate' in element.tag else 'event'}_{element.attrib['name']}"

    def formula(element: ElementTree.Element) -> str:
        parts = [formula(part) for part in element]
        match element.tag:
            case "and" | "or":
                return f"({(', ' if element.tag == 'and' else '; ').join(parts)})"
            case "not":
                return f"(\\+ {parts[0]})"
            case "xor":
                return "({0}, \\+ {1}; {1}, \\+ {0})".format(*parts)
            case "atleast":
                return f"at_least({element.attrib['min']}, [{', '.join(parts)}])"
        return atom(element)

    gates = {atom(gate): formula(gate[-1]) for gate in tree.iter("define-gate")}
    clauses += [f"{gate} :- {body}." for gate, body in gates.items()]
    clauses += [f"{e[-1].attrib['value']}::{atom(e)}." for e in tree.iter("define-basic-event")]
    clauses += [f"query({top})." for top in gates.keys() - set(map(atom, tree.iter("gate")))]
    random.Random(0).shuffle(clauses)
    return "\n".join([":- use_module(library(counting)).", *clauses])


def scram(path: Path) -> Outcome:
    run = run_command(["scram", "--bdd", "--probability", "true", "-l", 1, path], _TREE_SECONDS)
    found = re.search(r'<sum-of-products[^>]* probability="(.*?)"', run.output)
    return Outcome(run, float(found[1]) if found else None, bool(found))


def our_count(path: Path) -> Outcome:
    words = [*PLANG, path, "--method", "exact", "--json"]
    return _outcome(words, _COUNTING_SECONDS, lambda report: report["log_partition"])


def counter(name: str, path: Path) -> Outcome:
    words = _solver(name, path, _COUNTING_SECONDS)
    return _outcome(words, _COUNTING_SECONDS, lambda report: report["log_partition"])


def our_world(path: Path) -> Outcome:
    words = [*PLANG, "mpe", path, "--time-limit", _LIKELIEST_SECONDS, "--json", "--seed", 0]
    if (evidence := path.with_suffix(".uai.evid")).exists():
        words += ["--evidence-file", evidence]
    return _outcome(words, 2 * _LIKELIEST_SECONDS, lambda report: report["log_weight"])


def toulbar2(path: Path) -> Outcome:
    words = _solver("toulbar2", path, _LIKELIEST_SECONDS)
    return _outcome(
        words, 2 * _LIKELIEST_SECONDS, lambda own: own["values"] and _weigh(path, own["values"])
    )


def _weigh(path: Path, values: list[int]) -> float:
    """The log weight of a world, since toulbar2 rounds its costs."""
    words = iter(path.read_text().split()[1:])

    def row() -> list[str]:
        return list(islice(words, int(next(words))))

    sizes, total = np.array(row(), dtype=int), 0.0
    for scope in [np.array(row(), dtype=int) for _ in range(int(next(words)))]:
        total += math.log(float(row()[np.ravel_multi_index(np.take(values, scope), sizes[scope])]))
    return total
