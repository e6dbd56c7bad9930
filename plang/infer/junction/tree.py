"""The junction tree as a plan: which steps each operation needs, and how its results are read."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from plang.arrays import Floats, Ints, ints, lengths, starts
from plang.budget import Budget
from plang.graph.factor_graph import FactorGraph
from plang.infer.junction.contractions import Tensors, contractions_of
from plang.infer.junction.execution import Runner, Store
from plang.infer.junction.fusing import fused
from plang.infer.junction.schedule import schedule_of
from plang.infer.ordering import Elimination
from plang.infer.plan import Numbers, Plan, Question
from plang.kernel import in_place_kernel

JOB = "the junction tree"
ENTRY_BYTES = 8
_SECONDS_PER_WORK = 6e-10
_FEWEST_LANES, _MOST_LANES = 64, 256
_CACHE_ENTRIES, _BATCH_ENTRIES = 1 << 19, 1 << 24
_DRAWN_AT_ONCE = 1 << 20  # states

_Results = tuple["Floats", "Floats"]


class JunctionTree(Plan):
    """An operation's schedule is made at its first use."""

    method = "junction tree"

    def __init__(
        self, graph: FactorGraph, question: Question, elimination: Elimination, memory: int
    ) -> None:
        asked = question.maximised if len(question.maximised) else question.asked
        asked = ints() if len(question.kept) else asked
        position = elimination.positions()
        self._tree = contractions_of(graph, question, asked, elimination)
        self._asked, self._kept = position[asked], position[question.kept]
        self._is_maximised = np.zeros(graph.variable_count + 1, dtype=np.bool_)  # the last is NONE
        self._is_maximised[position[question.maximised]] = True
        self._answer_sizes = graph.sizes[asked]
        self._answer_start = starts(self._answer_sizes)[:-1]
        self._table_start = graph.tables.value_start
        self._runners: dict[str, Runner] = {}
        self._main = self._scheduled("choices" if len(question.maximised) else "marginals", memory)
        self.seconds = _SECONDS_PER_WORK * self._main.work
        self.memory = ENTRY_BYTES * self._main.entries

    def heaviest_step(self) -> int:
        """The step of the elimination whose variable does most to make the large tensors large."""
        states, scope_start, scope, size = self._main.tree.tensors
        weight = np.zeros(len(size))
        products = self._main.tree.sequence
        weight[products] = size[products].astype(np.float64) ** 2
        share = np.bincount(scope, weight.repeat(lengths(scope_start)), len(states))
        return int((share * (states > 1)).argmax())

    def marginals(self, numbers: Numbers, budget: Budget) -> _Results:
        runner = self._runner("marginals", budget)

        def answer(rows: slice, budget: Budget) -> _Results:
            store = runner.run(_rows_of(numbers, rows), budget)
            weights = store.entries(self._tree.leaves_end + 1, runner.schedule.results_end)
            weights = np.exp(weights) if store.in_logs else weights
            totals = np.maximum(np.add.reduceat(weights, self._answer_start), sys.float_info.min)
            return self._log_z(store), (weights / totals.repeat(self._answer_sizes, axis=0)).T

        return _in_batches(answer, numbers.rows, runner, budget)

    def derivatives(
        self, numbers: Numbers, budget: Budget, row_weights: Floats | None = None
    ) -> _Results:
        runner = self._runner("derivatives", budget)
        first, sizes = self._table_start[:-1], lengths(self._table_start)

        def answer(rows: slice, budget: Budget) -> _Results:
            # Z is linear in each table, so a table times its derivative sums to Z, on any scale.
            batch = _rows_of(numbers, rows)
            store = runner.run(batch, budget)
            slopes = store.entries(self._tree.leaves_end + 1, runner.schedule.results_end)
            with np.errstate(all="ignore"):
                if store.in_logs:
                    z = np.logaddexp.reduceat(slopes + np.log(batch.values.T), first)
                    slopes = np.exp(slopes - np.where(z > -np.inf, z, np.inf).repeat(sizes, axis=0))
                else:
                    z = np.add.reduceat(slopes * batch.values.T, first)
                    slopes = slopes / np.where(z > 0, z, np.inf).repeat(sizes, axis=0)
                np.minimum(slopes, sys.float_info.max, out=slopes)
                if row_weights is not None:
                    slopes = np.einsum("er,r->e", slopes, row_weights[rows])[:, None]
            return self._log_z(store), slopes.T

        log_z, slopes = _in_batches(answer, numbers.rows, runner, budget)
        return log_z, slopes if row_weights is None else slopes.sum(axis=0, keepdims=True)

    def draw(self, numbers: Numbers, budget: Budget, count: int, rng: np.random.Generator) -> Ints:
        store = self._runner("choices", budget).run(numbers, budget)
        drawn = np.empty((count, len(self._asked)), dtype=np.int64)
        choices = self._choices()
        at_once = 1 + _DRAWN_AT_ONCE // (1 + len(self._tree.tensors.states))
        for first in range(0, count, at_once):
            budget.check(JOB)
            part = drawn[first : first + at_once]
            part[:] = self._worlds(store, choices, rng.random((len(part), len(choices.variable))))
        return drawn

    def best(self, numbers: Numbers, budget: Budget) -> tuple[float, Ints]:
        store = self._runner("choices", budget).run(numbers, budget)
        choices = self._choices()
        heaviest = np.full((1, len(choices.variable)), -1.0)
        return float(self._log_z(store)[0]), self._worlds(store, choices, heaviest)[0]

    def bounds(self, numbers: Numbers, budget: Budget) -> Floats:
        """By row: the log weight that `best` gives. It is too high if a maximum precedes a sum."""
        runner = self._runner("choices", budget)

        def answer(rows: slice, budget: Budget) -> _Results:
            return (logs := self._log_z(runner.run(_rows_of(numbers, rows), budget))), logs

        return _in_batches(answer, numbers.rows, runner, budget)[0]

    def joint(self, numbers: Numbers, budget: Budget) -> tuple[float, Floats]:
        runner = self._runner("marginals", budget)
        store = runner.run(numbers, budget)
        weights = store.entries(self._tree.leaves_end, runner.schedule.results_end)
        weights = np.exp(weights) if store.in_logs else weights
        table = weights.reshape(self._tree.tensors.states[np.sort(self._kept)])
        table, total = table.transpose(self._kept.argsort().argsort()), weights.sum()
        if total == 0:
            return -np.inf, table.copy()
        return float(np.log(total) + store.log_scale[0]), table / total

    def _runner(self, operation: str, budget: Budget) -> Runner:
        runner = self._runners.get(operation) or self._scheduled(operation, budget.memory)
        budget.check(JOB, _SECONDS_PER_WORK * runner.work, ENTRY_BYTES * runner.entries)
        return runner

    def _scheduled(self, operation: str, memory: int) -> Runner:
        tree = self._tree if operation == "choices" else fused(self._tree)
        room = memory // ENTRY_BYTES
        schedule = schedule_of(tree, self._wanted(operation), self._is_maximised, room)
        self._runners[operation] = Runner(tree, schedule)
        return self._runners[operation]

    def _wanted(self, operation: str) -> Ints:
        """The operands that an operation reads."""
        if operation == "marginals":
            return 2 * np.arange(len(self._tree.leaf_address), self._tree.first_product)
        if operation == "derivatives":
            return 2 * np.arange(1, len(self._table_start)) + 1
        return 2 * self._choice_tensors()[1].ravel()

    def _choice_tensors(self) -> tuple[Ints, Ints]:
        """The variables that the asked ones depend on, last first, and two tensors for each."""
        products, chosen = self._tree.products, self._tree.deciding[::-1]
        inputs = np.column_stack([products.left[chosen], products.right[chosen]])
        return products.eliminated[chosen], inputs

    def _choices(self) -> Choices:
        address = self._runners["choices"].schedule.wanted_address
        return Choices(*self._choice_tensors(), address.reshape(-1, 2))

    def _worlds(self, store: Store, choices: Choices, uniform: Floats) -> Ints:
        tensors = self._tree.tensors
        worlds = np.zeros((len(uniform), len(tensors.states)), dtype=np.int64)
        weight = np.empty(tensors.states.max(initial=0))
        choose = choose_worlds.for_steps(20 * uniform.size)
        choose(tensors, choices, store.memory, store.in_logs, uniform, weight, worlds)
        return worlds[:, self._asked]

    def _log_z(self, store: Store) -> Floats:
        root = store.entries(self._tree.leaves_end, self._tree.leaves_end + 1)[0]
        with np.errstate(divide="ignore"):
            return store.log_scale + (root if store.in_logs else np.log(root))


def _rows_of(numbers: Numbers, rows: slice) -> Numbers:
    return Numbers._make(array if len(array) == 1 else array[rows] for array in numbers)


def _in_batches(
    answer: Callable[[slice, Budget], _Results], rows: int, runner: Runner, budget: Budget
) -> _Results:
    """Small trees take many rows at once, each batch on a thread. Large ones go row by row."""
    if rows == 1:
        return answer(slice(1), budget)
    entries = runner.entries
    fitting = min(_BATCH_ENTRIES, budget.memory // ENTRY_BYTES // budget.threads) // entries
    lanes = min(max(_CACHE_ENTRIES // entries // 8 * 8, _FEWEST_LANES), _MOST_LANES, fitting)
    if lanes == 0:
        parts = [answer(slice(row, row + 1), budget) for row in range(rows)]
    else:
        alone = budget._replace(threads=1)
        batches = [slice(first, first + lanes) for first in range(0, rows, lanes)]
        parts = budget.map(lambda batch: answer(batch, alone), batches)
    log_z, results = zip(*parts, strict=True)
    return np.concatenate(log_z), np.concatenate(results)


class Choices(NamedTuple):
    """Given the variables before it, a variable's weights are the product of two tensors."""

    variable: Ints
    tensor: Ints  # [choice, 2]
    address: Ints  # [choice, 2]


@in_place_kernel
def choose_worlds(
    tensors: Tensors,
    choices: Choices,
    memory: Floats,
    in_logs: bool,
    uniform: Floats,
    weight: Floats,
    worlds: Ints,
) -> None:
    """Fill `worlds[draw, variable]`, which is zero, by the random numbers `uniform[draw, choice]`.

    Where such a number is negative, the heaviest state is taken. `weight` is scratch.
    """
    for draw in range(len(worlds)):
        world = worlds[draw]
        for choice in range(len(choices.variable)):
            variable = choices.variable[choice]
            left, left_stride = _locate(tensors, choices, choice, 0, world)
            right, right_stride = _locate(tensors, choices, choice, 1, world)
            best = 0
            for state in range(tensors.states[variable]):
                a, b = memory[left + state * left_stride], memory[right + state * right_stride]
                weight[state] = a + b if in_logs else a * b
                if weight[state] > weight[best]:
                    best = state
            if uniform[draw, choice] >= 0:
                best = _drawn(
                    weight, tensors.states[variable], best, in_logs, uniform[draw, choice]
                )
            world[variable] = best


def _locate(
    tensors: Tensors, choices: Choices, choice: int, side: int, world: Ints
) -> tuple[int, int]:
    """The address of a tensor's entry for `world`, and the stride of the variable to choose."""
    tensor, index, stride = choices.tensor[choice, side], 0, 0
    for axis in range(tensors.scope_start[tensor], tensors.scope_start[tensor + 1]):
        variable = tensors.scope[axis]
        index = index * tensors.states[variable] + world[variable]
        stride = 1 if variable == choices.variable[choice] else stride * tensors.states[variable]
    return choices.address[choice, side] + index, stride


def _drawn(weight: Floats, count: int, best: int, in_logs: bool, uniform: float) -> int:
    top, total = weight[best], 0.0
    for state in range(count):
        total += math.exp(weight[state] - top) if in_logs else weight[state]
        weight[state] = total
    for state in range(count):
        if weight[state] > uniform * total:
            return state
    return best
