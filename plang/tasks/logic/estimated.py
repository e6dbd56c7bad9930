"""What `why` needs of a program that is beyond exact reach, from bounds and importance sampling."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from plang.arrays import Bools, Floats, Ints, ints
from plang.budget import Budget
from plang.errors import Untrustworthy
from plang.graph.problem import Problem
from plang.infer.rare import SECONDS, Weight, ratio, weight_of, weight_of_program
from plang.infer.sampling.estimates import LogZ
from plang.tasks.logic.derivations import Derivation
from plang.tasks.logic.sensitivity import Sensitivity

_CLEAR = 5.0  # standard errors by which the goal must move a cause
_ROUGH, _MOST_EXTREMES = 0.02, 6  # a standard error beside a figure; a count
_LOOKS = 1e4  # about as many as are behind a posterior


class Estimated(Sensitivity):
    """A derivative of log Z is an entry's posterior over its prior."""

    seconds = 1.0

    def __init__(self, problem: Problem, seed: int | None, budget: Budget) -> None:
        self._problem, self._graph, self._budget = problem, problem.graph, budget
        self._rng, values = np.random.default_rng(seed), problem.graph.values
        self._whole = Weight(LogZ(0.0, 0.0), 0.0, 0.0, "", (values, np.zeros_like(values)))
        if len(problem.observed):
            self._whole = self._weight(problem)
        part = self._weight(problem.given(problem.asked))
        found, self.bounds, _ = ratio(part, self._whole)
        if not (found and found[0] and part.posterior and self._whole.posterior):
            message = "exact inference is out of reach, and no estimate of the goal can be trusted"
            raise Untrustworthy(message, help="`--method exact` goes on for longer")
        (self.probability, self.error), (given, noise) = found, part.posterior
        plain, more_noise = self._whole.posterior
        self._noise = np.hypot(noise, more_noise) + 1 / _LOOKS
        unseen = np.sqrt(plain * (1 - plain).clip(0) / _LOOKS)
        self._is_clear = abs(given - plain) > _CLEAR * (self._noise + unseen) + 1e-9
        fails = max(1 - self.probability, 1e-300)
        posteriors = np.stack([given, (plain - self.probability * given) / fails, plain])
        log_z = np.log([self.probability, fails, 1])
        self._backward = log_z, np.divide(posteriors, np.where(values > 0, values, 1))

    def _weight(self, problem: Problem) -> Weight:
        budget = self._budget.within(SECONDS)
        return weight_of_program(problem, self._rng, budget, needs_posterior=True)

    def is_known(self, entries: Ints) -> Bools:
        return self._is_clear[entries]

    def _in_extreme(self, entries: Ints, rough: Floats, is_certain: bool) -> Floats:
        """A rare extreme is weighed on its own, or else the cause is left out."""
        found = np.full(len(entries), np.nan)
        for place, entry in enumerate(entries[:_MOST_EXTREMES].tolist()):
            graph = self._graph.with_values(self._changed(entry, is_certain))
            own = self._problem._replace(graph=graph)
            part, whole = (
                weight_of(own, literals, self._rng, self._budget.within(self.seconds))
                for literals in (own.asked, ints())
            )
            found[place] = (ratio(part, whole).estimate or (np.nan,))[0] / self.probability
        return found

    def _least_known(self, entries: Ints) -> Floats:
        return self._noise[entries] / _ROUGH

    def chances(self, derivations: Sequence[Derivation], denied: Sequence[Ints]) -> Floats:
        """A program's entries are numbered as its states are."""
        found = []
        for own, literals in zip(derivations, denied, strict=True):
            literals = np.append(literals, 2 * ints(list(own.entries)))
            part = weight_of(self._problem, literals, self._rng, self._budget.within(self.seconds))
            found.append((ratio(part, self._whole).estimate or (0.0,))[0])
        return np.array(found)
