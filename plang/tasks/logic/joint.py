"""The columns of a table: what the user's names stand for, and their joint distribution."""

from __future__ import annotations

import math
from collections.abc import Sequence
from decimal import MIN_EMIN, Context, Decimal
from itertools import product, takewhile
from typing import NamedTuple

import numpy as np

from plang.arrays import Floats, Ints, ints
from plang.errors import OutOfReach, PlangError
from plang.formats.layout import figure, negation
from plang.graph.problem import Problem, add_gates, true_literals
from plang.infer.solver import Solution, solve
from plang.theory.formulas import Event
from plang.theory.grounded import Grounded
from plang.theory.job import Job
from plang.theory.options import listed

MOST_ROWS = 4096
LEAST = 1e-300  # a smaller probability is about to lose its digits

Names = str | Sequence[str]


class Value(NamedTuple):
    """One value of a column: the conjunction of some handles."""

    label: str  # in a cell under the column's name
    formula: str  # on its own
    handles: tuple[int, ...]


class Column(NamedTuple):
    """In every possible world, it has exactly one of its values."""

    name: str
    values: list[Value]


class Family(NamedTuple):
    """A name and its instances, as in `weather(_)`."""

    name: str
    events: list[Event]


def families(job: Job, names: Names) -> list[Family]:
    """Each name is a formula, a network's variable, or a list of those in square brackets."""
    found = []
    for text in listed(names, "an atom"):
        is_list = (text := text.strip()).startswith("[") and text.endswith("]")
        for term in job.theory.read_list(text) if is_list else [job.theory.read(text)]:
            events = job.theory.events(term)
            if not events:
                raise PlangError(f"`{job.theory.show(term)}` has no instance that can hold")
            found.append(Family(job.theory.show(term), events))
    return found


def columns(job: Job, family: Family) -> list[Column]:
    """One column if the instances exclude each other, and otherwise one for each."""
    name, events = family
    if len(events) > 1:
        labels = differences([event.name for event in events])
        values = [
            Value(label, e.name, (e.handle,)) for label, e in zip(labels, events, strict=True)
        ]
        if _are_states_of_one_variable(job, events):
            return [Column(name, values)]
        none = Value("none", negation(name), tuple(event.handle ^ 1 for event in events))
        if not _may_overlap(job, events):
            without = job.ruling_out(job.observations).given(literals_of(job.grounded(), [none]))
            is_needed = solve(without, job.strategy.exact, job.budget).log_z != -math.inf
            return [Column(name, [*values, none] if is_needed else values)]
    return [
        Column(
            atom, [Value("true", atom, (handle,)), Value("false", negation(atom), (handle ^ 1,))]
        )
        for atom, handle in events
    ]


def _may_overlap(job: Job, events: list[Event]) -> bool:
    """Whether two hold together in some world that the evidence allows, however unlikely."""
    first, *others = job.grounded().literals([event.handle for event in events]).tolist()
    problem = job.ruling_out(job.observations)
    # New gate i says that one of the first i + 1 holds.
    some = (2 * problem.graph.state_start[-1] + 2 + 4 * np.arange(len(others))).tolist()
    pairs = list(zip(some, others, strict=True))
    chain = [[[first]], *([[before], [own]] for before, own in pairs[:-1])]
    problem, gates = add_gates(problem, [*chain, pairs])
    overlapping = problem.given(true_literals(problem.graph, gates[-1:]))
    return solve(overlapping, job.strategy.exact, job.budget).log_z != -math.inf


def _are_states_of_one_variable(job: Job, events: list[Event]) -> bool:
    graph, literals = (
        (grounded := job.grounded()).graph,
        grounded.literals([event.handle for event in events]),
    )
    states = graph.states_of(graph.variables_of(literals[:1]))
    return sorted(literals.tolist()) == (2 * states).tolist()


def differences(names: list[str]) -> list[str]:
    """What tells these names apart: `sun` and `rain`, for `weather(sun)` and `weather(rain)`."""
    shared = "".join(c[0] for c in takewhile(lambda c: len(set(c)) == 1, zip(*names, strict=False)))
    start = shared.find("=") + 1 or max(shared.rfind("("), shared.rfind(",")) + 1
    labels = [name[start:] for name in names]
    unclosed = shared[:start].count("(") - shared[:start].count(")")
    return [label.removesuffix(")" * unclosed) for label in labels]


class Joint(NamedTuple):
    """A distribution given the evidence, with an axis for each column."""

    chances: Floats
    logs: Floats  # of those; -inf only where a row is impossible
    log_z: float
    floor: float  # far tails are cut off, so a lower log says only that its row is possible

    def check_known(self, logs: Floats) -> None:
        """Refuse an answer that divides by, or compares, what is too near the floor."""
        if ((logs > -math.inf) & (logs < self.floor - math.log(LEAST))).any():
            raise OutOfReach(
                f"the answer turns on a tail rarer than about exp({self.floor:,.0f})",
                help="check the units of the thresholds",
            )


def distribution(job: Job, shown: Sequence[Column]) -> Joint:
    shape = [len(column.values) for column in shown]
    if math.prod(shape) > MOST_ROWS:
        raise OutOfReach(
            f"these have {math.prod(shape):,} joint values, and the limit is {MOST_ROWS:,}",
            help="name fewer atoms, or fix some of them with -e",
        )
    rows = product(*(column.values for column in shown))
    problem = job.problem([h for column in shown for value in column.values for h in value.handles])
    grounded = job.grounded()
    bodies = [literals_of(grounded, row).tolist() for row in rows]
    solution = _solve_rows(job, problem, bodies)
    assert solution.log_z is not None
    logs = _logs(job, bodies, solution.probabilities, solution.log_z)
    floor = grounded.log_floor(for_rows=True) or -math.inf
    # It limits a row with the evidence, and never one that a float holds.
    floor = min(floor - solution.log_z, 2 * math.log(LEAST))
    return Joint(solution.probabilities.reshape(shape), logs.reshape(shape), solution.log_z, floor)


def _logs(job: Job, bodies: list[list[int]], chances: Floats, log_z: float) -> Floats:
    """Rows that are too rare for a float are asked again, given that one of them holds."""
    logs, left, log_share = np.full(len(bodies), -math.inf), np.arange(len(bodies)), 0.0
    while True:
        is_held = chances >= LEAST
        logs[left[is_held]] = np.log(chances[is_held]) + log_share
        left = left[~is_held]
        if not len(left):
            return logs
        rare = [bodies[row] for row in left]
        problem, gates = add_gates(job.problem([], for_rows=True), [*([b] for b in rare), rare])
        literals = true_literals(problem.graph, gates)
        problem = problem._replace(asked=literals[:-1]).given(literals[-1:])
        solution = solve(problem, job.strategy.exact, job.budget)
        assert solution.log_z is not None
        if solution.log_z == -math.inf:
            return logs
        chances, log_share = solution.probabilities, solution.log_z - log_z


def conditional(chances: Floats, logs: Floats, axes: tuple[int, ...]) -> tuple[Floats, Floats]:
    """Chances and their logs, divided by their totals over some axes. Impossible rows stay so."""
    log_totals = np.logaddexp.reduce(logs, axis=axes, keepdims=True)
    log_shares = logs - np.nan_to_num(log_totals, neginf=0.0)
    totals = chances.sum(axis=axes, keepdims=True)
    return np.divide(chances, totals, out=np.exp(log_shares), where=chances >= LEAST), log_shares


def is_faint(log: float) -> bool:
    """Whether this is the log of something possible, but too rare for a float."""
    return -math.inf < log < math.log(LEAST)


def small_figure(number: float, log: float) -> str:
    """A number as text, which is not 0 unless its log says so. That is NaN below a floor."""
    if math.isnan(log):
        return f"<{LEAST:g}"
    if not is_faint(log):
        return figure(number)
    context = Context(prec=6, Emin=MIN_EMIN)
    return f"{Decimal(log).exp(context).normalize(context):e}"


def literals_of(grounded: Grounded, row: Sequence[Value]) -> Ints:
    return grounded.literals([handle for value in row for handle in value.handles])


def _solve_rows(job: Job, problem: Problem, bodies: list[list[int]]) -> Solution:
    problem = problem._replace(asked=ints([literal for body in bodies for literal in body]))
    if any(len(body) != 1 for body in bodies):
        problem, gates = add_gates(problem, [[body] for body in bodies])
        problem = problem._replace(asked=true_literals(problem.graph, gates))
    solution = solve(problem, job.strategy.exact, job.budget)
    if solution.log_z == -math.inf:
        raise job.impossible()
    return solution
