"""What `why` reports."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from plang.formats.display import Block, Grid, displayed, plain
from plang.formats.layout import certain_range, figure, probability_of
from plang.tasks.logic.importance import MEASURES, Importance
from plang.tasks.logic.steps import Step, tree

_MOST_RANKED = 10


class Proof(NamedTuple):
    probability: float  # that all its assumptions hold, given the evidence
    steps: list[Step]


@displayed
class Explanation(NamedTuple):
    """`influences`, `gradients` and `importance` start with the largest. The proofs are minimal."""

    goal: str
    probability: float
    evidence: list[str]
    proofs: list[Proof]
    complete: bool  # whether those are all its proofs
    proven_likeliest: bool  # whether no other proof can be likelier than those
    failures: list[Step]  # where the goal cannot hold
    influences: dict[str, float] | None  # by observation: the goal's probability without it
    gradients: dict[str, float]  # by ground fact or rule
    proof_count: int | None  # where it is known
    most_proofs: int | None  # a count that takes in the proofs that are impossible
    importance: dict[str, Importance]  # by ground fact or rule
    exact: bool = True  # if not, those two tables have only what stands out from the noise
    standard_error: float | None = None
    bounds: tuple[float, float] | None = None

    def json(self) -> dict[str, Any]:
        proofs = [
            {"probability": probability, "steps": [step._asdict() for step in steps]}
            for probability, steps in self.proofs
        ]
        importance = {name: own.json() for name, own in self.importance.items()}
        failures = [step._asdict() for step in self.failures]
        return self._asdict() | {"proofs": proofs, "failures": failures, "importance": importance}

    def text(self) -> str:
        return plain(self.blocks())

    def blocks(self) -> list[Block]:
        answer = f"{probability_of([self.goal], self.evidence)} = {figure(self.probability)}"
        if self.standard_error is not None:
            answer += f" +- {1.96 * self.standard_error:.2g}"
            answer += f", {certain_range(*self.bounds)}" if self.bounds else ""
        lines: list[Block] = [answer]
        total = f" of at most {_count(self.most_proofs)}" if self.most_proofs else ""
        total = f" of {_count(self.proof_count)}" if self.proof_count else total
        given = " given the evidence" * bool(self.evidence)
        for number, (probability, steps) in enumerate(self.proofs, 1):
            lines += ["", f"Proof {number}{total}, with probability {figure(probability)}{given}:"]
            lines += tree(steps)
        if not self.proven_likeliest:
            lines += ["", "There are too many proofs to weigh, so these may not be the likeliest."]
        if self.probability and self.complete and not self.proofs:
            lines += ["", "An undirected network has no rules, and so no proofs."]
        if self.failures:
            lines += ["", "It has no proof:", *tree(self.failures)]
        if self.influences is None:
            lines += ["", "Leaving observations out is beyond the reach of exact inference."]
        elif self.influences:
            rows = [
                [name, f"{self.probability - without:+.6g}", f"from {figure(without)} without it"]
                for name, without in self.influences.items()
                if without != self.probability
            ]
            lines += _ranking("How far each observation moved it:", rows) if rows else []
        if moving := [[name, f"{slope:+.6g}"] for name, slope in self.gradients.items() if slope]:
            lines += _ranking("Its derivative by the probability of:", moving)
        if self.proof_count != 1 and (causes := self.importance.items()):
            rows = [[name, *own.cells()] for name, own in causes if own.birnbaum]
            lines += _ranking("The importance of each cause:", rows, MEASURES) if rows else []
        if not self.exact:
            lines += ["", "Exact inference is out of reach, so these figures are estimates."]
        return lines


def _count(number: int) -> str:
    from decimal import Decimal

    return f"{number:,}" if number < 10**15 else f"{Decimal(number):.6g}"


def _ranking(title: str, rows: list[list[str]], columns: Sequence[str] = ()) -> list[Block]:
    more = len(rows) - _MOST_RANKED
    rest = [f"  ... and {more:,} more, which --json has"] * (more > 0)
    return [
        "",
        title,
        Grid([["", *columns]] * bool(columns) + rows[:_MOST_RANKED], bool(columns)),
        *rest,
    ]
