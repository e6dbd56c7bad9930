"""A picture of the network with its posteriors, or of the factor graph."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from plang.arrays import owners
from plang.errors import PlangError
from plang.files import FilePath, write_whole
from plang.formats.networks.files import suffix_of
from plang.formats.pictures import (
    ASKED,
    FORCED,
    FORMATS,
    OBSERVED,
    PLAIN,
    card,
    diamond,
    digraph,
    render,
    shape,
)
from plang.graph.dependencies import parents
from plang.graph.edit import relevant
from plang.tasks.diagram import diagram_of
from plang.tasks.diagram.asked import asked_beside
from plang.tasks.diagram.parts import Diagram, Node, check_size, nothing_to_draw
from plang.tasks.diagram.readings import Reading, forced_in, handles_of, read
from plang.theory.job import Job

_STYLES = {
    "cause": "",
    "negation": 'style=dashed, arrowhead=tee, color="#b3402e"',
    "information": "style=dashed, arrowhead=empty",
    "undirected": "dir=none, style=dotted, penwidth=1.6",
}
_COLOURS = {"observed": OBSERVED, "forced": FORCED}
_WIDEST_ROW = 8  # nodes
_LONGEST_QUERY = 120  # characters


class Picture(NamedTuple):
    dot: str

    def svg(self) -> str:
        return render(self.dot, "svg").decode()

    def png(self) -> bytes:
        return render(self.dot, "png")

    def save(self, path: FilePath, inputs: Sequence[FilePath] = ()) -> None:
        suffix = suffix_of(path).removeprefix(".")
        if suffix not in FORMATS:
            raise PlangError(f"cannot draw into `{path}`", help="name a .svg, .png or .dot file")
        write_whole(path, render(self.dot, suffix), inputs)

    def __repr__(self) -> str:
        return "<Picture, which .save('name.svg') writes>"

    def _repr_svg_(self) -> str:
        return self.svg()

    def json(self) -> dict[str, Any]:
        return {"dot": self.dot}

    def text(self) -> str:
        return self.dot.rstrip()


def draw(job: Job, texts: Sequence[str], factor_graph: bool = False) -> Picture:
    """The whole model; with queries, what all that is asked or observed depends on."""
    diagram, roots = diagram_of(job, texts), job.roots(job.queries(texts, also_own=True))
    if not diagram.nodes and not (factor_graph and roots):
        raise nothing_to_draw()
    if factor_graph:
        captions = ["observed in orange", *diagram.notes]
        return Picture(digraph(_factor_graph(job, diagram, roots), captions))
    readings, caption = read(job, diagram)
    statements = [_node(f"n{at}", node, readings[at]) for at, node in enumerate(diagram.nodes)]
    forced = [at for at, own in enumerate(readings) if own.mark == "forced"]
    links = [link for link in diagram.links if not link.is_cut(forced)]
    statements += [f"n{a} -> n{b} [{_STYLES[kind]}]" for a, b, kind, _ in links]
    sources, targets = {link.source for link in links}, {link.target for link in links}
    if max(len(sources - targets), len(targets - sources)) > _WIDEST_ROW:
        statements += ["rankdir=LR", "nodesep=0.12", "ranksep=0.9"]  # cards are wider than high
    alone = [at for at in range(len(readings)) if at not in sources and at not in targets]
    statements += [
        f"n{a} -> n{b} [style=invis]" for a, b in zip(alone, alone[_WIDEST_ROW:], strict=False)
    ]
    pairs = zip(diagram.nodes, readings, strict=True)
    names = ", ".join(name for node, own in pairs for name in forced_in(job, node, own))
    asked = asked_beside(job, diagram, texts)
    answers = [f"P({_shortened(bar.name)}) = {bar.figure}" for bar in asked.bars]
    captions = [caption, names and f"forced: {names}", *answers, *asked.remarks, *diagram.notes]
    return Picture(digraph(statements, captions))


def _shortened(name: str) -> str:
    """A caption is cut after three lines, and the number must come before that."""
    return name if len(name) <= _LONGEST_QUERY else name[:_LONGEST_QUERY] + "…"


def _node(name: str, node: Node, reading: Reading) -> str:
    if node.kind == "utility":
        return diamond(name, node.title, reading.remark)
    colour = _COLOURS.get(reading.mark, ASKED if node.asked else PLAIN)
    bars = [bar for bar in reading.bars[: 1 if node.is_boolean else None] if bar]
    unnumbered = [] if bars or node.is_boolean else [value.name for value in node.values]
    lines = [*unnumbered, *node.details]
    return card(name, node.title, bars, colour, lines, reading.remark, node.kind == "decision")


def _factor_graph(job: Job, diagram: Diagram, roots: list[int]) -> Iterator[str]:
    """Variables are ovals, tables are squares, and a gate has arrows from what it reads."""
    handles = [handles_of(job, node) for node in diagram.nodes]
    roots = roots + [handle for own in handles for handle in own]
    problem, literals = job.problem(roots, unknown="anything"), job.grounded().literals
    graph, observed = problem.graph, set(problem.observed.tolist())
    shown = relevant(graph, problem.asked_variables)
    links, names = parents(graph), {}
    check_size(int(shown.sum()), int(shown[owners(links.start)].sum()))
    for node, own in zip(reversed(diagram.nodes), reversed(handles), strict=True):
        variables = graph.variables_of(literals(own)).tolist()
        for variable, value in zip(variables, node.values, strict=True):
            is_whole = len(set(variables)) == 1
            names[variable] = node.title if is_whole else f"{node.title} = {value.name}"
    for v in shown.nonzero()[0].tolist():
        is_gate = graph.gates.is_gate[v]
        colour = OBSERVED if v in observed else PLAIN
        name = names.get(v, "gate" if is_gate else "coin" if graph.sizes[v] == 2 else "choice")
        yield shape(f"v{v}", name, "hexagon" if is_gate else "ellipse", colour)
        if is_gate:
            read = set(links.target[links.start[v] : links.start[v + 1]].tolist())
            yield from (f"v{parent} -> v{v}" for parent in sorted(read))
    for table, (first, end) in enumerate(pairwise(graph.tables.scope_start.tolist())):
        *others, last = graph.tables.scope[first:end].tolist()
        if shown[last]:
            yield f't{table} [shape=square, style=filled, fillcolor=black, width=0.12, label=""]'
            yield from (f"v{v} -> t{table} [dir=none]" for v in others)
            yield f"t{table} -> v{last} [dir=none]"
