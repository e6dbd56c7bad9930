"""The diagram of a network file."""

from __future__ import annotations

from collections.abc import Sequence

from plang.arrays import ints
from plang.graph.edit import relevant
from plang.tasks.diagram.parts import Diagram, Link, Node, Value, check_size, joined
from plang.theory.grounded import GroundedNetwork
from plang.theory.job import Job


def network_diagram(job: Job, texts: Sequence[str]) -> Diagram:
    queries = job.queries(texts)
    grounded = job.grounded()
    assert isinstance(grounded, GroundedNetwork)
    network, graph = grounded.network, grounded.graph
    needed = relevant(graph, graph.variables_of(ints(job.roots(queries))))
    shown = needed[: len(network.names)].nonzero()[0].tolist()
    check_size(len(shown))
    plain = [handle for at, handle in enumerate(queries.handles) if at not in queries.conditions]
    asked = set(graph.variables_of(ints(plain if texts else [])).tolist())
    nodes = []
    for v in shown:
        name = network.names[v]
        values = [Value(s, f"{name}={s}", {f"{name}={s}": True}) for s in network.states[v]]
        nodes.append(Node(name, "chance", values, v in asked))
    place, links = {v: at for at, v in enumerate(shown)}, set()
    for table in network.tables:
        *causes, last = table.scope
        if not network.directed:
            links.update(joined({place[v] for v in table.scope if v in place}))
        elif last in place:
            links.update(Link(place[cause], place[last], "cause") for cause in causes)
    check_size(len(nodes), len(links))
    return Diagram(nodes, sorted(links), [])
