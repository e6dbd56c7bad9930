"""A model as a network. Each named atom of a program is a node with the states true and false."""

from __future__ import annotations

from itertools import count, islice

import numpy as np

from plang.arrays import Bools
from plang.budget import Budget
from plang.formats.network import Network, Table
from plang.formats.networks.noisy_max import is_wide
from plang.graph.acyclic import without_cycles
from plang.graph.dependencies import parents, reachable
from plang.graph.factor_graph import FactorGraph
from plang.graph.networks import picks, with_values
from plang.graph.problem import Problem
from plang.graph.to_tables import tabulate
from plang.syntax import show
from plang.syntax.program import HIDDEN
from plang.syntax.terms import Struct
from plang.theory.formulas import Event, Queries, asked_events
from plang.theory.grounded import GroundedNetwork, GroundedProgram
from plang.theory.job import Job

_TRUTH = ("true", "false")
_CERTAIN = {(1.0, 0.0): "true", (0.0, 1.0): "false"}


def network_and_notes(job: Job, queries: Queries, format: str) -> tuple[Network, list[str]]:
    """The model before its evidence, and what a reader needs to ask it the same questions."""
    seen = [Event(job.theory.describe(o._replace(if_true=1.0)), o.handle) for o in job.observations]
    notes = [
        f"a network holds no evidence, so observe `{event.name}` again: "
        + _CERTAIN.get(o[2:4], f"with the likelihoods {o[2:4]}")
        for event, o in zip(seen, job.observations, strict=True)
    ]

    def of_network(grounded: GroundedNetwork) -> Network:
        network = with_values(grounded.network, grounded.graph, grounded.graph.values)
        wide = [network.names[v] for v, node, _ in picks(network) if is_wide(node)]
        for name in wide if format != "xdsl" else ():
            notes.append(f"only xdsl holds the noisy-max node `{name}` without further variables")
        return network

    def of_program(grounded: GroundedProgram) -> Network:
        events = dict(asked_events(queries) + seen)
        if format == "uai":
            notes.extend(f"`{name}` is true where {v}=0" for v, name in enumerate(events))
        return _network(grounded, events | _atoms_behind(grounded, events), job.budget)

    return job.grounded().case(of_program, of_network), notes


def _tables_of(graph: FactorGraph) -> list[Table]:
    tables = graph.tables
    scopes = np.split(tables.scope, tables.scope_start[1:-1])
    entries = np.split(graph.values, tables.value_start[1:-1])
    pairs = zip(scopes, entries, tables.conditional, strict=False)
    return [Table(tuple(s.tolist()), values.reshape(graph.sizes[s])) for s, values, _ in pairs]


def _atoms_behind(grounded: GroundedProgram, events: dict[str, int]) -> dict[str, int]:
    """The handles of the program's own uncertain atoms on which the events depend, by name."""
    graph, atoms = grounded.graph, grounded.ground.atoms
    needed = reachable(parents(graph), graph.variables_of(grounded.literals(list(events.values()))))
    variables = graph.variables_of(grounded.literals(2 * np.arange(len(atoms))))
    found = {}
    for atom in (needed[variables] & (variables != variables[0])).nonzero()[0].tolist():
        term = atoms[atom]
        if term is not None and not (type(term) is Struct and term.name.startswith(HIDDEN)):
            found[show(term)] = 2 * atom
    return {name: handle for name, handle in found.items() if name not in events}


def _network(grounded: GroundedProgram, events: dict[str, int], budget: Budget) -> Network:
    """The events come first, and then the unnamed variables that it takes to keep tables small."""
    problem = Problem.prior(grounded.graph, grounded.literals(list(events.values()))).pruned()
    problem = Problem.prior(without_cycles(problem.graph), problem.asked).pruned()
    graph, visible = problem.graph, problem.asked_variables
    tabulation = tabulate(graph, visible, budget)
    nodes = _Nodes(tabulation.graph)
    named = []
    for literal in problem.asked.tolist():
        variable = graph.state_owner[literal >> 1]
        place = visible.searchsorted(variable)
        values = tabulation.value[tabulation.value_start[place] : tabulation.value_start[place + 1]]
        holds = (values == (literal >> 1) - graph.state_start[variable]) != bool(literal & 1)
        named.append(nodes.boolean(int(tabulation.home[place]), holds))
    return nodes.network(dict(zip(named, events, strict=True)))


class _Nodes:
    """The variables and tables of a graph without gates, as they are given names."""

    def __init__(self, graph: FactorGraph) -> None:
        self.sizes: list[int] = graph.sizes.tolist()
        self.tables = _tables_of(graph)
        self.directed = bool(graph.tables.conditional.all())
        self._order: dict[int, list[int]] = {}  # of the named variables' states: true, then false

    def boolean(self, home: int, holds: Bools) -> int:
        """A variable that is true in these states of `home`: that one itself, where it can be."""
        if len(holds) == 2 and holds.sum() == 1 and home not in self._order:
            self._order[home] = [int(holds.argmax()), int(holds.argmin())]
            return home
        self.sizes.append(2)
        new = len(self.sizes) - 1
        self.tables.append(Table((home, new), np.stack([holds, ~holds], axis=1) * 1.0))
        self._order[new] = [0, 1]
        return new

    def network(self, names: dict[int, str]) -> Network:
        """Variables with only one state are left out."""
        taken = set(names.values())
        spare = (name for n in count(1) if (name := f"hidden{n}") not in taken)
        unnamed = [v for v, size in enumerate(self.sizes) if v not in names and size > 1]
        number = {v: place for place, v in enumerate([*names, *unnamed])}
        tables = []
        for scope, values in self.tables:
            if scope[-1] in number or (not self.directed and number.keys() & scope):
                for axis, v in enumerate(scope):
                    values = values.take(self._order.get(v, range(self.sizes[v])), axis)
                tables.append(
                    Table(tuple(number[v] for v in scope if v in number), values.squeeze())
                )
        if self.directed:
            tables.sort(key=lambda table: table.scope[-1])
        return Network(
            (*names.values(), *islice(spare, len(unnamed))),
            (
                *[_TRUTH] * len(names),
                *(tuple(f"s{s}" for s in range(self.sizes[v])) for v in unnamed),
            ),
            tuple(tables),
            self.directed,
        )
