"""A network file as tables. A formula that is asked or observed becomes one more variable."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from plang.formats.network import NoisyMax
from plang.graph.networks import with_values
from plang.tasks.steps.factors import TRUTH, Factor, Factored, Subset, Variable, product
from plang.theory.formulas import Event
from plang.theory.grounded import GroundedNetwork


def of_network(grounded: GroundedNetwork, events: Sequence[Event]) -> Factored:
    graph, model = grounded.graph, Factored()
    network = with_values(grounded.network, graph, graph.values)
    model.variables = list(map(Variable, network.names, network.states))
    for number, table in enumerate(network.tables):
        if isinstance(table, NoisyMax):
            model.check_size(network.names[number], table.scope)
            model.conditionals[number] = _noisy_max(table)
        elif network.directed:
            model.conditionals[number] = Factor(*table)
        else:
            model.potentials.append((f"table {number + 1} of the file", Factor(*table)))
    rules = grounded.rules()

    def indicator(handle: int, name: str) -> Factor:
        """1 where a formula holds, and 0 elsewhere."""
        variable = int(graph.state_owner[handle >> 1])
        if handle & 1:
            scope, table = indicator(handle ^ 1, name)
            return Factor(scope, 1 - table)
        if not graph.gates.is_gate[variable]:
            value = (handle >> 1) - graph.state_start[variable]
            return Factor((variable,), 1.0 * (np.arange(graph.sizes[variable]) == value))
        bodies = [[indicator(part, name) for part in rule.body] for rule in rules.of(handle)]
        scope = tuple(sorted({v for body in bodies for part in body for v in part.scope}))
        model.check_size(name, scope)
        table = np.zeros(model.sizes(scope))
        for body in bodies:
            table = np.maximum(table, product(body, scope).table)
        return Factor(scope, table)

    for name, handle in events:
        if handle & ~1 not in model.events:
            scope, holds = indicator(handle, name)
            if len(scope) > 1:
                rows = np.stack([holds, 1 - holds], -1)
                scope = (model.add(Variable(f"({name})", TRUTH), scope, rows),)
                model.formulas.update(scope)
                holds = np.array([1.0, 0.0])
            model.events[handle & ~1] = Subset(scope[0], (holds > 0) ^ bool(handle & 1))
    return model


def _noisy_max(node: NoisyMax) -> Factor:
    """The node is at a state or a weaker one just if every pick is."""
    *parents, own = node.scope
    picks = [Factor((v, own), table) for v, table in zip(parents, node.effects, strict=True)]
    tails = [
        Factor(scope, table[..., ::-1].cumsum(-1)[..., ::-1])
        for scope, table in [*picks, Factor((own,), node.leak)]
    ]
    return Factor(node.scope, abs(np.diff(product(tails, node.scope).table, append=0)))
