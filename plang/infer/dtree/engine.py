"""Deciding what has to be compiled for a question, and compiling it in batches."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from itertools import product
from math import prod
from typing import TypeVar

import numpy as np

from plang.arrays import Floats, Ints, ints, owners
from plang.budget import Budget
from plang.errors import OutOfReach
from plang.graph.dependencies import (
    Links,
    connected_components,
    parents,
    reachable,
    strong_components,
)
from plang.graph.factor_graph import FactorGraph
from plang.infer.circuit import ONE, CircuitBuilder
from plang.infer.circuit.quotients import REST, QuotientPlan, Quotients
from plang.infer.dtree.compiler import Compiler
from plang.infer.dtree.effort import JOB, Effort
from plang.infer.dtree.lineages import Lineages
from plang.infer.plan import Plan, Question

Job = TypeVar("Job")

_MOST_OBSERVATIONS = 24  # in one group
_BATCH_CHOICES = 4096
_SECONDS_PER_LINEAGE = 3e-7


def compile_dtree(graph: FactorGraph, question: Question, budget: Budget) -> Plan:
    """A plan for a graph of independent choices and acyclic gates.

    The engine gives up in about linear time when it finds no structure.
    """
    links = parents(graph)
    rank = _rank(links)
    evidence = _Evidence(graph, question, links)
    if max(map(len, evidence.gates.values()), default=0) > _MOST_OBSERVATIONS:
        raise OutOfReach("too many observations depend on the same choices")
    gates = question.asked[graph.gates.is_gate[question.asked]]
    lineages = Lineages(graph, links, rank, evidence.tied, gates, budget)
    compiled = gates[~lineages.is_small]

    builder = CircuitBuilder(graph, evidence.question)
    batches = _Batches(graph, evidence, builder, Effort(budget))
    z = reduce(builder.product, batches.weigh_evidence(), ONE)
    if len(question.kept):
        budget.check(JOB, memory=1e3 * prod(graph.sizes[question.kept].tolist()))
        quotients = batches.answer([question.kept.tolist()], set())
    else:
        quotients = batches.answer(compiled[:, None].tolist(), set(question.unread.tolist()))
    budget.log(f"d-tree: {len(lineages.gates):,} small lineages, and {builder.edge_count:,} terms")
    plan = DTreePlan(graph, question, builder.finish("d-tree", [z]), quotients, compiled)
    plan.lineages = lineages
    plan.seconds += _SECONDS_PER_LINEAGE * len(lineages.gates)
    return plan


class DTreePlan(QuotientPlan):
    lineages: Lineages

    def _apart(self, values: Floats, budget: Budget) -> Floats:
        by_state = super()._apart(values, budget)
        if len(small := self._graph.states_of(self.lineages.gates)):
            by_state[:, small] = [self.lineages.marginals(row, budget) for row in values]
        return by_state


def _rank(links: Links) -> Ints:
    """Per variable: a number that is higher than those of all that it depends on."""
    if (links.target < owners(links.start)).all():
        return np.arange(len(links.start) - 1)
    return strong_components(links)


class _Evidence:
    """The observed gates and all that they depend on, in numbered groups that share nothing."""

    def __init__(self, graph: FactorGraph, question: Question, links: Links) -> None:
        is_gate = graph.gates.is_gate
        observed = question.observed[is_gate[question.observed]]
        self.possible = np.ones(len(graph.state_owner), dtype=np.bool_)  # per state
        self.possible[question.ruled_out] = False
        self.tied = np.zeros(graph.variable_count, dtype=np.bool_)  # per variable: is in a group
        self.group = np.zeros(graph.variable_count, dtype=np.int64)  # per tied variable
        if len(observed):
            self.tied, child = reachable(links, observed), owners(links.start)
            joined = self.tied[child]
            self.group = connected_components(child[joined], links.target[joined], len(self.tied))
        asked = question.asked[self.tied[question.asked] & ~is_gate[question.asked]]
        self.question = Question(asked, observed)  # what the circuit's own passes answer
        self.gates, self.asked_choices = self._by_group(observed), self._by_group(asked)

    def _by_group(self, variables: Ints) -> dict[int, list[int]]:
        members: dict[int, list[int]] = {}
        for group, variable in zip(self.group[variables].tolist(), variables.tolist(), strict=True):
            members.setdefault(group, []).append(variable)
        return members


class _Batches:
    """One circuit, written by one compiler after another, so that supports stay short."""

    def __init__(
        self, graph: FactorGraph, evidence: _Evidence, builder: CircuitBuilder, effort: Effort
    ) -> None:
        self._graph = graph
        self._evidence = evidence
        self._effort = effort
        first_entry = np.zeros(graph.variable_count, dtype=np.int64)
        first_entry[graph.tables.scope] = graph.tables.value_start[:-1]
        self._new_compiler = partial(Compiler, graph, first_entry, builder, effort)
        self._compiler = self._new_compiler()
        self._observations: dict[int, list[int]] = {}  # by group, as this compiler's literals

    def weigh_evidence(self) -> Iterator[int]:
        """For each group of the evidence, the node of its factor in Z."""

        def read(group: int) -> list[int]:
            watched = self._compiler.watch(self._evidence.asked_choices.get(group, ()))
            return [*self._observation(group), *watched]

        groups = list(self._evidence.gates)
        for place in self._in_batches(groups, read):
            watched = self._evidence.asked_choices.get(groups[place], ())
            yield self._compiler.weight(self._observation(groups[place]), watched)

    def answer(self, queries: list[list[int]], unread: set[int]) -> Quotients:
        """For each list of variables in turn, the probability of each of their joint values.

        An `unread` state of a gate is one minus the other, which saves compiling a negation.
        """

        def read(query: list[int]) -> list[int]:
            states = [state for v in query for state in self._compiler.reader.states(v)]
            return states[::-1] + self._given(states)

        cells: list[list[tuple[int, int]]] = [[] for _ in queries]
        for place in self._in_batches(queries, read):
            weight, query = self._compiler.weight, queries[place]
            states = [self._compiler.reader.states(variable) for variable in query]
            given = self._given([state for own in states for state in own])
            total, first = weight(given), self._graph.state_start[query[0]]
            for value, joint in enumerate(product(*states)):
                skip = first + value in unread
                cells[place].append((REST if skip else weight([*joint, *given]), total))
        return Quotients(*ints([cell for own in cells for cell in own]).reshape(-1, 2).T)

    def _in_batches(self, jobs: Sequence[Job], read: Callable[[Job], list[int]]) -> Iterator[int]:
        """The place of each job, once the current compiler has read it and the rest of its batch.

        `read` gives a job's literals, the chief one first.
        A batch starts from its last formulas, since what is proven of them covers earlier ones.
        """
        batch, widest = [], 0
        for place, job in enumerate(jobs):
            literals = read(job)
            batch.append((literals[0], place))
            widest = max(widest, self._compiler.formulas.support_of(literals).bit_count())
            crowded = len(self._compiler.reader.choices) > _BATCH_CHOICES + 4 * widest
            if crowded or place == len(jobs) - 1:
                self._compiler.exclusion.suggest([literal for literal, _ in batch])
                for _, ready in sorted(batch, reverse=True):
                    yield ready
                    self._effort.reward()
            if crowded:
                batch, widest = [], 0
                self._compiler, self._observations = self._new_compiler(), {}

    def _given(self, literals: list[int]) -> list[int]:
        """The evidence that these literals are not independent of."""
        if not self._evidence.gates:
            return []
        choices = ints(self._compiler.choices_under(literals))
        groups = set(self._evidence.group[choices[self._evidence.tied[choices]]].tolist())
        return [literal for group in sorted(groups) for literal in self._observation(group)]

    def _observation(self, group: int) -> list[int]:
        if group not in self._observations:
            self._observations[group] = [
                literal
                for gate in self._evidence.gates[group]
                for literal in self._compiler.observation(gate, self._evidence.possible)
            ]
        return self._observations[group]
