"""A plan for rules over independent choices, whose circuit passes over choices that do not matter.

Evidence on a choice only changes that choice's distribution.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from plang.arrays import Floats, Ints, lengths
from plang.budget import Budget
from plang.graph.factor_graph import FactorGraph
from plang.infer.circuit.circuit import Circuit
from plang.infer.circuit.passes import logarithm, ratio
from plang.infer.plan import Numbers, Plan, Question

REST = -1  # in place of a numerator: what the other state of the same gate leaves


class Quotients(NamedTuple):
    """Probabilities, each as one node of a circuit over another."""

    numerator: Ints
    denominator: Ints


class Absorbed(NamedTuple):
    """A batch of numbers, with the likelihoods of the choices moved into their tables."""

    numbers: Numbers  # for the circuit
    factor: Floats  # [row, table entry]: what it was multiplied by
    log_scale: Floats  # per row: the part of log Z that the circuit no longer has


class QuotientPlan(Plan):
    """The circuit's root is the weight of the evidence on gates, and its backward pass gives the
    marginals of the choices under those. `quotients` are for the joint values of the kept
    variables if there are any, and otherwise for the states of the `compiled` variables."""

    def __init__(
        self,
        graph: FactorGraph,
        question: Question,
        circuit: Circuit,
        quotients: Quotients,
        compiled: Ints,
    ) -> None:
        self._graph = graph
        self._question = question
        self._circuit = circuit
        self._quotients = quotients
        self._compiled = compiled
        self._entry_state = graph.states_of(graph.tables.scope)
        self.method, self.seconds = circuit.method, circuit.seconds

    def marginals(self, numbers: Numbers, budget: Budget) -> tuple[Floats, Floats]:
        graph, absorbed = self._graph, self._absorb(numbers)
        by_state = self._apart(absorbed.numbers.values, budget)
        log_z, by_state[:, graph.states_of(self._compiled)] = self._divide(absorbed, budget)
        if len(watched := graph.states_of(self._circuit.question.asked)):
            by_state[:, watched] = self._circuit.marginals(absorbed.numbers, budget)[1]
        by_state[log_z == -np.inf] = 0
        return log_z, by_state[:, graph.states_of(self._question.asked)]

    def _apart(self, values: Floats, budget: Budget) -> Floats:
        """By [row, state]: the probabilities that need no circuit."""
        by_state = np.zeros((len(values), len(self._graph.state_owner)))
        by_state[:, self._entry_state] = values
        return by_state

    def joint(self, numbers: Numbers, budget: Budget) -> tuple[float, Floats]:
        log_z, table = self._divide(self._absorb(numbers), budget)
        table[log_z == -np.inf] = 0
        return float(log_z[0]), table.reshape(self._graph.sizes[self._question.kept])

    def derivatives(
        self, numbers: Numbers, budget: Budget, row_weights: Floats | None = None
    ) -> tuple[Floats, Floats]:
        absorbed = self._absorb(numbers)
        log_z, slopes = self._circuit.derivatives(absorbed.numbers, budget)
        # A proof that does not look at a choice goes with each of its states.
        unlooked = 1 - self._table_sums(slopes * absorbed.numbers.values)
        slopes = (slopes + self._per_entry(unlooked.clip(0))) * absorbed.factor
        log_z = log_z + absorbed.log_scale
        slopes[log_z == -np.inf] = 0
        return log_z, slopes if row_weights is None else row_weights[None] @ slopes

    def _absorb(self, numbers: Numbers) -> Absorbed:
        graph = self._graph
        likelihood = np.ones((len(numbers.likelihood), len(graph.state_owner)))
        likelihood[:, graph.states_of(self._question.observed)] = numbers.likelihood
        on_gates = likelihood[:, graph.states_of(self._circuit.question.observed)]
        factor = likelihood[:, self._entry_state]
        mass = self._table_sums(numbers.values * factor)
        mass[:, ~np.isin(graph.tables.scope, self._question.observed, kind="table")] = 1
        factor = factor / self._per_entry(np.where(mass > 0, mass, 1))
        with np.errstate(divide="ignore"):
            log_scale = np.log(mass).sum(axis=1)
        return Absorbed(Numbers(numbers.values * factor, on_gates), factor, log_scale)

    def _divide(self, absorbed: Absorbed, budget: Budget) -> tuple[Floats, Floats]:
        """log Z by row, and the quotients by [row, quotient]."""
        numerator, denominator = self._quotients
        nodes = np.concatenate([numerator, denominator, self._circuit.cells])
        values, count = self._circuit.read(absorbed.numbers, budget, nodes), len(numerator)
        quotients = ratio(values[:, :count].reshape(-1, 1, 2), values[:, count:-1].reshape(-1, 2))
        quotients = quotients.reshape(len(values), count).clip(0, 1)
        rest = (numerator == REST).nonzero()[0]
        quotients[:, rest] = 1 - quotients[:, rest ^ 1]
        return logarithm(values[:, -1]) + absorbed.log_scale, quotients

    def _table_sums(self, entries: Floats) -> Floats:
        return np.add.reduceat(entries, self._graph.tables.value_start[:-1], axis=1)

    def _per_entry(self, per_table: Floats) -> Floats:
        return per_table.repeat(lengths(self._graph.tables.value_start), axis=1)
