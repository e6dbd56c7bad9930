"""Proposals by the cross-entropy method (Rubinstein 1997).

As flattened probabilities are sharpened again, step by step, the choices that the event needs are
learned and kept likely. A learner tends to follow one of several causes. So each one aims at what
those before it draw too seldom, until one finds that this is next to nothing.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from plang.arrays import Floats
from plang.budget import Budget
from plang.infer.sampling.importance.batches import Cover, Sampler

_COMMON = 0.02  # the share of hits from which learning starts
_FEW_HITS, _ENOUGH_HITS = 20, 3000
_ROUND_SECONDS, _LAST_ROUNDS, _MOST_LEARNERS = 0.05, 3, 16
_LEAST_EXCESS, _MOST_EXCESS, _EXCESS_POWER = 25, 3000, 0.4
_LENIENCY, _MOST_LENIENCY, _LOG_RARE = 2.5, 40, 15
_NEXT_TO_NOTHING = 0.005  # of the event's probability


class Learning:
    """What a learner learns is, per entry, the chance that the event forces it."""

    def __init__(self, sampler: Sampler, budget: Budget) -> None:
        self._sampler, self._choices, self._budget = sampler, sampler.choices, budget
        self._learned, self._leniency = list[Floats](), 1.0

    def heaviest_draw(self, log_z: float) -> float:
        """The weight, as a multiple of the estimate, up to which a world counts as covered.

        Independent choices fit a rare event less well than a common one.
        """
        excess = math.exp(min(-_EXCESS_POWER * log_z, math.log(_MOST_EXCESS)))
        least = _LEAST_EXCESS * (1 + len(self._learned))  # the proposals share the draws
        return max(least, excess * self._leniency ** min(-log_z / _LOG_RARE, 1))

    def proposals(self, guide: Floats | None) -> list[Floats] | None:
        """None unless, with the implicants, they seem to cover the event."""
        choices, learned, prior = self._choices, self._learned, self._choices.tempered(1)
        if powers := self._powers():
            common, flat = choices.tempered(powers[0]), choices.tempered(min(powers[0], 0))
            self._sampler.find_implicants(common, flat, _ROUND_SECONDS)
        if guide is not None:
            learned.append(choices.forced_by(guide, prior, math.inf))
        elif not powers:
            return None
        before = self._learn(powers)
        while (left := self._learn(powers)) > _NEXT_TO_NOTHING:
            if self._budget.is_used_up or len(learned) >= _MOST_LEARNERS:
                return None
            if left > before / 2:  # then more draws must make up for a poor fit
                self._leniency = min(_LENIENCY * self._leniency, _MOST_LENIENCY)
            before = left
        # These two kinds cover the light causes that all the learners underrate.
        wider = np.sqrt(mean := np.mean(learned, axis=0)).clip(max=1 / 8) / 4 + mean / 2
        flatter = {power for power in (*powers[:1], *powers[len(powers) // 2 :][:1]) if power < 1}
        proposals = [choices.proposal(own, prior) for own in (*learned, wider)]
        return proposals + [choices.tempered(power) for power in sorted(flatter)]

    def _powers(self) -> list[float]:
        """Rising from the first at which the event is common; or failing that, commonest."""
        ladder, rates = self._choices.ladder(), []
        for power in ladder:
            own = self._choices.tempered(power)
            hits, rate = self._sampler.hit_rate(own, 10 * _FEW_HITS, _ROUND_SECONDS / 3)
            rates.append(rate * (hits >= _FEW_HITS))
            if rates[-1] > _COMMON:
                break
        return ladder[int(np.argmax(rates)) :: -1] if any(rates) else []

    def _learn(self, powers: Sequence[float]) -> float:
        """Add a learner. The result is the share of the event that it last saw to be uncovered."""
        sampler, choices = self._sampler, self._choices
        forced, uncovered = np.zeros(len(choices.values)), float(bool(powers))
        for power in [*powers, *[1.0] * _LAST_ROUNDS]:
            base = choices.tempered(power)
            earlier = [choices.proposal(own, base) for own in self._learned]
            log_z = sampler.tally(base, earlier, lambda _: True, 0).log_z
            tally = sampler.tally(
                base,
                [choices.proposal(forced, base)],
                lambda own: own.hits > _ENOUGH_HITS,
                _ROUND_SECONDS,
                Cover(earlier, max(log_z, -1e6) + math.log(self.heaviest_draw(log_z))),
            )
            if tally.effective >= _FEW_HITS:
                uncovered = math.exp(tally.log_z - np.logaddexp(tally.log_z, log_z))
            if tally.hits:
                share = 0.75 * min(1, tally.effective / _FEW_HITS)
                own = choices.forced_by(sampler.posterior(tally)[0], base, tally.effective)
                forced = share * own + (1 - share) * forced
        self._learned.append(forced)
        return uncovered
