"""What every task starts from: a theory, the evidence, and the options that all commands share."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from typing import Literal

import numpy as np

from plang.arrays import Floats, Ints, ints
from plang.budget import Budget
from plang.errors import OutOfReach, PlangError
from plang.graph.factor_graph import FactorGraph
from plang.graph.problem import Problem
from plang.infer.plan import Plan, Question
from plang.infer.solver import Solution, Strategy
from plang.syntax.terms import Term
from plang.theory.formulas import Observation, Queries
from plang.theory.grounded import Grounded
from plang.theory.options import NUMBER, Options, assignments, formula_text, strategy_of
from plang.theory.theory import Theory

_CERTAIN = {(1.0, 0.0), (0.0, 1.0)}


class Job:
    """One call of one task. `observations` is the theory's own evidence and then the caller's."""

    def __init__(self, theory: Theory, options: Options, budget: Budget) -> None:
        self.budget, self.strategy, self._options = budget, strategy_of(options), options
        self.forced = assignments(options.get("do"))  # the caller's interventions
        changed = options.get("set")
        self.probabilities = (
            {formula_text(fact): p for fact, p in changed.items()} if changed else {}
        )
        for fact, probability in self.probabilities.items():
            if not (isinstance(probability, NUMBER) and 0 <= probability <= 1):
                raise PlangError(
                    f"the probability of `{fact}` must be from 0 to 1, not {probability}"
                )
        self.theory = theory = theory.with_set(self.probabilities)
        for fact in self.probabilities:
            theory.weighted_entry(fact)
        self.observations = list(theory.own_evidence())
        for name, value in assignments(options.get("evidence")):
            self.observations += theory.observe(name, value)
        if path := options.get("evidence_file"):
            self.observations += _evidence_in(theory, os.fspath(path))
        for name, weights in (options.get("likelihood") or {}).items():
            self.observations += _uncertain(theory, name, weights)

    def require_method(self, task: str, *others: str) -> None:
        """Refuse a method that the task would not honour. All take `auto` and `exact`."""
        if self._options.get("draws") is not None:
            raise PlangError(f"`{task}` takes no number of draws", help="leave out `--draws`")
        if self.strategy.method not in (methods := ("auto", "exact", *others)):
            message = f"`{task}` cannot use the method `{self.strategy.method}`"
            raise PlangError(message, help="leave it out, or use one of " + ", ".join(methods))

    @property
    def added(self) -> list[Observation]:
        """The caller's observations alone."""
        return self.observations[len(self.theory.own_evidence()) :]

    def evidence(self) -> list[str]:
        """The observations, as a user would write them."""
        return [self.theory.describe(seen) for seen in self.observations]

    def roots(self, queries: Queries) -> list[int]:
        """The handles of all that is asked or observed."""
        return queries.mentioned + [seen.handle for seen in self.observations]

    def covering(self, formulas: Sequence[Term]) -> Job:
        """In an open world, the job whose variables range over these formulas' constants too."""
        theory = self.theory.covering([*formulas, *(seen.formula for seen in self.added)])
        return self if theory is self.theory else Job(theory, self._options, self.budget)

    def queries(self, texts: Sequence[str], also_own: bool = False) -> Queries:
        """These queries; the theory's own where there are none, or as well."""
        theory = self.theory
        if not texts:
            return theory.told_apart(theory.own_queries())
        asked = theory.queries([theory.read(text) for text in texts])
        if also_own and not theory.has_default_queries:
            asked = theory.own_queries().followed_by(asked)
        return theory.told_apart(asked)

    def grounded(self) -> Grounded:
        """Take it once all formulas are named."""
        return self.theory.grounded(self.probabilities)

    def problem(
        self,
        handles: Sequence[int] | Ints,
        observations: Sequence[Observation] | None = None,
        for_rows: bool = False,
        unknown: Literal["nothing", "decisions", "anything"] = "nothing",
    ) -> Problem:
        """Asks for these formulas, given the job's observations or else these.

        Extreme likelihoods add gates to the graph. If `for_rows`, more evidence is yet to come.
        It is refused if it depends on what has no probability yet, unless that may be `unknown`.
        """
        seen = self.observations if observations is None else observations
        return self._problem(self.grounded(), handles, seen, for_rows, unknown)

    def _problem(
        self,
        grounded: Grounded,
        handles: Sequence[int] | Ints,
        seen: Sequence[Observation],
        for_rows: bool = False,
        unknown: str = "nothing",
    ) -> Problem:
        problem = Problem.prior(grounded.graph, grounded.literals(handles))
        holding = [s.handle ^ (not s.if_true) for s in seen if (s.if_true, s.if_false) in _CERTAIN]
        if len(holding) == len(seen):
            problem = problem.given(grounded.literals(holding))
        else:
            weights = np.array([(each.if_true, each.if_false) for each in seen])
            problem = problem.given(grounded.literals([each.handle for each in seen]), *weights.T)
        problem = grounded.with_densities(problem, seen, for_rows, self.strategy, self.budget)
        if unknown != "anything":
            grounded.check_answerable(problem, deciding=unknown == "decisions")
        return problem

    def ruling_out(self, observations: Sequence[Observation]) -> Problem:
        """A problem on the grounded graph itself that is just as possible as these observations."""
        grounded = self.grounded()
        holding = [seen.holding for seen in observations if seen.is_hard]
        void = [seen.handle for seen in observations if not (seen.if_true or seen.if_false)]
        return Problem.prior(grounded.graph, ints()).given(grounded.literals(holding + void))

    def solve(
        self,
        handles: Sequence[int] | Ints,
        observations: Sequence[Observation] | None = None,
        partial: bool = False,
    ) -> Solution:
        """The probabilities of these formulas. Impossible evidence is an error that explains.

        If `partial`, an estimate that cannot be trusted is listed as such, and is no error.
        """
        seen = self.observations if observations is None else observations
        problem = self._problem(grounded := self.grounded(), handles, seen)
        strategy = Strategy(*self.strategy[:-1], partial=partial)  # quicker than `_replace`
        solution = grounded.cache.solve(problem, strategy, self.budget)
        if solution.log_z == -math.inf:
            raise self.impossible(seen)
        return solution

    def plan(self, graph: FactorGraph, question: Question, budget: Budget | None = None) -> Plan:
        """An exact plan, which later jobs that differ only in their numbers use again."""
        return self.grounded().cache.plan(graph, question, budget or self.budget)

    def impossible(self, observations: Sequence[Observation] | None = None) -> PlangError:
        """The error for evidence that has probability zero, which names a smallest conflict."""
        from plang.theory.conflict import explain_conflict

        seen = self.observations if observations is None else observations
        return explain_conflict(seen, self.ruling_out, self.theory.describe, self.budget)


def check_depth(log_z: Floats | float | None, floor: float | None) -> None:
    """Refuse evidence that is possible, but below a theory's `log_floor`."""
    if floor and log_z is not None and np.any((log_z < floor) & (log_z > -math.inf)):
        raise OutOfReach(
            f"an observation is rarer than exp({floor:,.0f}), which is the limit for this command",
            help="check the units of the readings, or add a wide distribution for outliers",
        )


def _evidence_in(theory: Theory, path: str) -> list[Observation]:
    from plang.formats.tables.files import is_table_file
    from plang.theory.columns import evidence_in_table

    return evidence_in_table(theory, path) if is_table_file(path) else theory.evidence_in(path)


def _uncertain(theory: Theory, name: str, weights: Sequence[float]) -> list[Observation]:
    """A pair of likelihoods for one formula, or one for each of a variable's states."""
    events = theory.events(theory.read(name, "<likelihood>"))
    is_list = isinstance(weights, Sequence | np.ndarray)
    if not (is_list and all(isinstance(w, NUMBER) and 0 <= w < math.inf for w in weights)):
        raise PlangError(f"the likelihoods of `{name}` must be a list of numbers from 0 up")
    if len(events) == 1 and len(weights) == 2:
        return [Observation(events[0].name, events[0].handle, weights[0], weights[1])]
    if len(events) != len(weights):
        wanted = ", ".join(event.name for event in events) if len(events) > 1 else "true, false"
        raise PlangError(f"`{name}` needs one likelihood for each of: {wanted}")
    return [Observation(*event, weight, 1.0) for event, weight in zip(events, weights, strict=True)]
