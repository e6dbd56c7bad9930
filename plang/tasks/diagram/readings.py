"""The numbers on a diagram, under one job's evidence and interventions."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np

from plang.arrays import Bools, ints
from plang.errors import PlangError
from plang.formats.pictures import Bar
from plang.graph.dependencies import parents, reachable
from plang.ground.arithmetic import finite_number
from plang.ground.program import TRUE
from plang.syntax.goals import AND, CONNECTIVES, operands
from plang.syntax.terms import Term, indicator
from plang.syntax.unify import arguments
from plang.tasks.diagram.parts import Diagram, Node
from plang.tasks.run import Answers, run
from plang.theory.formulas import Observation, Queries
from plang.theory.grounded import GroundedProgram
from plang.theory.job import Job
from plang.theory.program import as_program

Mark = Literal["", "observed", "forced"]

_ROUNDING = 1e-6


class Reading(NamedTuple):
    mark: Mark
    bars: list[Bar | None]  # per value; None where it has no probability
    remark: str = ""  # an expected utility, or why there is no number


class Readings(NamedTuple):
    nodes: list[Reading]
    caption: str


def handles_of(job: Job, node: Node) -> list[int]:
    return [job.theory.events(value.formula)[0].handle for value in node.values]


def observations_of(job: Job, node: Node, handles: Iterable[int]) -> list[Observation]:
    """Those that are about this node alone."""
    if node.kind == "continuous":
        return [seen for seen in job.observations if _measures(job, seen.formula, node)]
    own = {handle | 1 for handle in handles} - {1}  # any certain atom has the handle 0 or 1
    formulas = {value.formula for value in node.values}
    return [s for s in job.observations if s.handle | 1 in own or s.formula in formulas]


def _measures(job: Job, formula: Term, node: Node) -> bool:
    measured = [
        arguments(each)[0] for each in operands(formula, AND) if indicator(each) == ("~=", 2)
    ]
    return node.title in map(job.theory.show, measured)


def read(job: Job, diagram: Diagram) -> Readings:
    handles = [handles_of(job, node) for node in diagram.nodes]
    stakes = _stakes(job) if any(node.kind == "utility" for node in diagram.nodes) else []
    every = [*(handle for own in handles for handle in own), *(handle for handle, _ in stakes)]
    reasons = reasons_of(job, every)
    known = list(dict.fromkeys(handle for handle in every if handle not in reasons))
    answers = _answers(job, known) if known else None

    def bar(name: str, handle: int) -> Bar | None:
        if answers is None or str(handle) not in answers:
            return None
        return Bar(name, answers[str(handle)], answers.figure(str(handle), 3))

    readings = []
    for node, own in zip(diagram.nodes, handles, strict=True):
        bars = [bar(value.name, handle) for value, handle in zip(node.values, own, strict=True)]
        needs = [handle for handle, _ in stakes] if node.kind == "utility" else own
        remark = next((reasons[handle] for handle in needs if handle in reasons), "")
        if not remark and not all(bar("", handle) for handle in needs):
            remark = "no estimate can be trusted"
        elif not remark and own and answers and answers.exact:
            total = sum(answers[str(handle)] for handle in own)
            remark = "" if abs(total - 1) < _ROUNDING else "forcing lets none or several hold"
        elif not remark and node.kind == "utility" and answers:
            total = math.fsum(amount * answers[str(handle)] for handle, amount in stakes)
            remark = f"expected {total:.6g}" if answers.exact else f"about {total:.3g}"
        readings.append(
            Reading(_mark(job, node, own), bars, "" if node.kind == "decision" else remark)
        )
    given = job.evidence()
    unnumbered = f"given {', '.join(given)}" if given else ""
    return Readings(readings, answers.caption() if answers is not None else unnumbered)


def _answers(job: Job, handles: list[int]) -> Answers:
    try:
        return run(job, Queries([str(handle) for handle in handles], handles, {}))
    except PlangError as error:
        if error.answers is None:
            raise
        return error.answers


def _stakes(job: Job) -> list[tuple[int, float]]:
    theory = as_program(job.theory)
    payments = theory.grounder.payments() if theory else []
    return [(due, finite_number(amount, "as a utility", span)) for due, amount, span in payments]


def forced_in(job: Job, node: Node, reading: Reading) -> list[str]:
    """What a node is forced to, as formulas. It may be only some of a variable's atoms."""
    theory = as_program(job.theory)
    if theory is None:
        bars = zip(node.values, reading.bars, strict=True)
        states = [str(value.formula) for value, bar in bars if bar and bar.probability > 0.5]
        return (states or [node.title]) if reading.mark == "forced" else []
    holds = {
        theory.show(value.formula): theory.events(value.formula)[0].handle == TRUE
        for value in node.values
        if theory.grounder.is_forced(value.formula)
    }
    if reading.mark == "forced" and any(holds.values()):
        return [name for name in holds if holds[name]]
    return [name if holds[name] else f"\\+{name}" for name in holds]


def _mark(job: Job, node: Node, handles: list[int]) -> Mark:
    if theory := as_program(job.theory):
        atoms = (atom for value in node.values for atom in operands(value.formula, CONNECTIVES))
        is_forced = bool(node.values) and all(map(theory.grounder.is_forced, atoms))
    else:
        spellings = {node.title, *(value.formula for value in node.values)}
        is_forced = any(name in spellings for name, _ in job.forced)
    return "forced" if is_forced else "observed" if observations_of(job, node, handles) else ""


def reasons_of(job: Job, handles: list[int]) -> dict[int, str]:
    """Why some formulas have no probability."""
    grounded = job.grounded()
    if not isinstance(grounded, GroundedProgram):
        return {}
    ground, graph = grounded.ground, grounded.graph
    if any(each.initial is None for each in ground.learnable_penalties.values()):
        return dict.fromkeys(handles, "yet to be learned")
    unlearned = [at for at, each in ground.learnable_outcomes.items() if each.initial is None]
    sources = {
        "yet to be learned": graph.state_owner[grounded.built.outcome_state[ints(unlearned)]],
        "depends on a decision": ground.choices.decisions,
    }
    asked = graph.variables_of(grounded.literals(handles))
    observed = graph.variables_of(grounded.literals([seen.handle for seen in job.observations]))
    reasons: dict[int, str] = {}
    for reason, variables in sources.items():
        if len(variables):
            affected: Bools = reachable(parents(graph).reversed(), variables)
            lacking = affected[asked] | affected[observed].any()
            reasons |= dict.fromkeys(np.compress(lacking, handles).tolist(), reason)
    return reasons
