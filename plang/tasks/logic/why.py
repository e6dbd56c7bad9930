"""Why a goal has its probability: its proofs, what moved it, and what it depends on."""

from __future__ import annotations

from functools import partial
from itertools import compress, islice
from typing import NamedTuple

import numpy as np

from plang.arrays import Floats, ints
from plang.budget import Budget
from plang.errors import PlangError
from plang.formats.layout import first_few
from plang.graph.dependencies import is_cyclic
from plang.graph.problem import Problem
from plang.ground.program import NONE
from plang.infer.engines import is_program
from plang.infer.solver import Strategy, exact_or_else
from plang.syntax.terms import Term
from plang.tasks.logic.derivations import Derivation
from plang.tasks.logic.explanation import Explanation, Proof
from plang.tasks.logic.importance import importance
from plang.tasks.logic.minimal import MinimalProofs
from plang.tasks.logic.sensitivity import Sensitivity
from plang.tasks.logic.trees import Trees
from plang.theory.formulas import Event
from plang.theory.job import Job
from plang.theory.rules import GroundRule, RuleParameter, Rules, numbered, rules_under

_MOST_SPARE_CANDIDATES = 40
_SECONDS_FOR_CANDIDATES, _SECONDS_FOR_WITHDRAWING, _SECONDS_FOR_COUNTING = 0.3, 10.0, 10.0


class _Listing(NamedTuple):
    proofs: list[tuple[float, Derivation]]
    total: int | None
    most: int | None
    is_ranked: bool  # whether no other proof can be likelier


def why(job: Job, goal: str, proofs: int = 3) -> Explanation:
    if not (isinstance(proofs, int) and proofs >= 0):
        raise PlangError(f"the number of proofs is a whole number from 0 up, not {proofs}")
    term = job.theory.read(goal, "<goal>")
    own = _Explaining(job, term, _one_event(job, term, goal), proofs)
    may_estimate = job.strategy.method == "auto" and own.is_program
    strategy, job.strategy = job.strategy, job.strategy.exact
    budget = job.budget
    if not may_estimate:
        return own.exactly(budget)
    return exact_or_else(own.exactly, partial(own.estimated, strategy, budget), strategy, budget)


class _Explaining:
    def __init__(self, job: Job, term: Term, event: Event, count: int) -> None:
        self._job, self._term, self._event, self._count = job, term, event, count
        self._rules = job.grounded().rules()
        self._under = rules_under(self._rules, [event.handle])
        bodies = [(event.handle,), *(rule.body for own in self._under.values() for rule in own)]
        self._denied = sorted({handle for body in bodies for handle in body if handle & 1})
        self._problem = job.problem([event.handle])
        self.is_program = self._rules.has_clauses and is_program(self._problem.graph)

    def exactly(self, budget: Budget) -> Explanation:
        job = self._job
        job.budget = budget
        probability, *chances = job.solve(
            [self._event.handle, *self._denied]
        ).probabilities.tolist()
        sensitivity, influences = _withdraw_observations(job, self._problem, probability)
        return self._explained(probability, chances, sensitivity, influences)

    def estimated(self, strategy: Strategy, budget: Budget) -> Explanation:
        from plang.tasks.logic.estimated import Estimated

        job = self._job
        job.budget, job.strategy = budget, strategy._replace(method="sample")
        chances = job.solve(self._denied).probabilities.clip(1e-9).tolist() if self._denied else []
        own = Estimated(self._problem, strategy.seed, budget)
        found = self._explained(own.probability, chances, own, None if job.observations else {})
        return found._replace(exact=False, standard_error=own.error, bounds=own.bounds)

    def _explained(
        self,
        probability: float,
        chances: list[float],
        sensitivity: Sensitivity,
        influences: dict[str, float] | None,
    ) -> Explanation:
        job, rules, (name, handle) = self._job, self._rules, self._event
        denials, grounded = dict(zip(self._denied, chances, strict=True)), job.grounded()
        listing = self._listing(sensitivity, denials) if probability else _Listing([], 0, 0, True)
        likeliest, trees = listing.proofs[: self._count], Trees(job, rules, denials)
        weighing = rules_under(rules, grounded.weighing([seen.handle for seen in job.observations]))
        # A `subquery` has made a constant of some probabilities, which leaves them no derivative.
        every = (rule for own in (self._under | weighing).values() for rule in own)
        parameters = _parameters(rules, [r for r in every if not grounded.is_consulted(r.entry)])
        is_known = sensitivity.is_known(ints([own.entry for own in parameters])).tolist()
        parameters = list(compress(parameters, is_known))
        return Explanation(
            name,
            probability,
            job.evidence(),
            [Proof(p, trees.proof(self._term, handle, found)) for p, found in likeliest],
            listing.total is not None and listing.total <= self._count,
            listing.is_ranked or all(p >= probability * (1 - 1e-12) for p, _ in likeliest),
            [] if probability else trees.failure(self._term),
            influences,
            _gradients(parameters, sensitivity),
            listing.total,
            listing.most,
            importance(parameters, probability, sensitivity) if rules.has_clauses else {},
        )

    def _listing(self, sensitivity: Sensitivity, denials: dict[int, float]) -> _Listing:
        """Chances only estimate, so spare candidates are weighed too, as far as that is cheap."""
        job, handle, budget = self._job, self._event.handle, self._job.budget
        minimal = MinimalProofs(
            self._under, handle, sensitivity.posterior_of_entries().item, denials
        )
        affordable = int(_SECONDS_FOR_CANDIDATES / (sensitivity.seconds + 1e-4))
        wanted = self._count + 1 + min(affordable, _MOST_SPARE_CANDIDATES)
        found, most = list(islice(minimal.searched(budget), wanted)), None
        is_plain = not (denials or job.observations) and self._problem.graph.is_normalised
        # Through recursion, counting is too dear for what may be only a bound.
        is_countable = is_plain or not is_cyclic(self._problem.graph)
        if not minimal.is_exhausted and self._rules.has_clauses and is_countable:
            allowed = min(_SECONDS_FOR_COUNTING, budget.room / 2)
            if compiled := budget.quietly().attempt(minimal.compiled, allowed):
                most, best = compiled[0], islice(compiled[1], self._count if is_plain else wanted)
                found = list(
                    {own[1:]: own for own in (*best, *(() if is_plain else found))}.values()
                )
        literals = job.grounded().literals
        chances = sensitivity.chances(found, [literals(list(d.denied)) for d in found])
        possible = [pair for pair in zip(chances.tolist(), found, strict=True) if pair[0]]
        possible.sort(key=lambda pair: -float(f"{pair[0]:.10g}"))
        if minimal.is_exhausted or (most is not None and most <= wanted and not is_plain):
            return _Listing(possible, len(possible), len(possible), True)
        return _Listing(possible, most if is_plain else None, most, is_plain and most is not None)


def _one_event(job: Job, term: Term, text: str) -> Event:
    """A goal with variables may have no instance at all, and then the question is why not."""
    queries = job.theory.queries([term])
    queries.refuse_conditions()
    if len(queries.names) > 1:
        raise PlangError(
            f"`{text}` has several instances", help=f"ask about one: {first_few(queries.names)}"
        )
    return Event(queries.names[0], queries.handles[0])


def _withdraw_observations(
    job: Job, problem: Problem, probability: float
) -> tuple[Sensitivity, dict[str, float] | None]:
    if not len(problem.observed):
        return Sensitivity(problem, False, job.budget), {}
    grounded = job.grounded()
    plain = grounded.graph
    if problem.graph.gates is not plain.gates or (problem.graph.values != plain.values).any():
        return Sensitivity(problem, False, job.budget), None  # extremes are built in
    most = min(_SECONDS_FOR_WITHDRAWING, job.budget.room / 2)
    sensitivity = job.budget.attempt(partial(Sensitivity, problem, True), most)
    if sensitivity is None:
        return Sensitivity(problem, False, job.budget), None
    names: dict[int, list[str]] = {variable: [] for variable in problem.observed.tolist()}
    literals = grounded.literals([seen.handle for seen in job.observations])
    for variable, seen in zip(problem.graph.variables_of(literals), job.observations, strict=True):
        names.get(variable, []).append(job.theory.describe(seen))
    without: Floats = sensitivity.without_each_observation()
    without[np.isclose(without, probability, rtol=1e-12, atol=0)] = probability
    pairs = zip(map(first_few, names.values()), without.tolist(), strict=True)
    return sensitivity, dict(sorted(pairs, key=lambda pair: -abs(pair[1] - probability)))


def _parameters(rules: Rules, every: list[GroundRule]) -> list[RuleParameter]:
    """Ground rules that read the same, as their certain goals are gone, are numbered."""
    weighted = {rule.entry: rule for rule in reversed(every) if rule.entry != NONE}
    parameters = [rules.parameter(weighted[entry]) for entry in sorted(weighted)]
    names = numbered(parameter.name for parameter in parameters)
    return [own._replace(name=name) for own, name in zip(parameters, names, strict=True)]


def _gradients(parameters: list[RuleParameter], sensitivity: Sensitivity) -> dict[str, float]:
    entries, complements = ints([parameter[1:] for parameter in parameters]).reshape(-1, 2).T
    slopes = sensitivity.slopes(entries, complements).tolist()
    gradients = zip((parameter.name for parameter in parameters), slopes, strict=True)
    return dict(sorted(gradients, key=lambda pair: -float(f"{abs(pair[1]):.10g}")))
