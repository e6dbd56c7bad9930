"""Choosing a sampler by racing them, and the one rule by which all of them stop.

Cheap samplers go first. Each round goes to the one that seems nearest to an answer: a sound one by
the time it still needs, any other by a multiple of the time that it has already had.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import product

import numpy as np

from plang.arrays import Ints, owners
from plang.budget import Budget
from plang.errors import OutOfReach, Untrustworthy
from plang.graph.acyclic import without_cycles
from plang.graph.dependencies import is_cyclic
from plang.graph.factor_graph import FactorGraph
from plang.infer.sampling.causes import with_wide_bodies_named
from plang.infer.sampling.chains import Chains
from plang.infer.sampling.collapse import Limits
from plang.infer.sampling.estimates import ROUND_SECONDS, Z_95, Estimate, LogZ, Sampler, Sampling
from plang.infer.sampling.forward import draw_seconds
from plang.infer.sampling.gibbs import Focused, Gibbs
from plang.infer.sampling.guided import Guided
from plang.infer.sampling.metropolis import Metropolis
from plang.infer.sampling.moves import Clusters, Jumps, Surrogate
from plang.infer.sampling.tabled import Tabled
from plang.infer.sampling.tempering import Tempered
from plang.infer.sampling.walk import Walk
from plang.infer.sampling.weighing import Weighing
from plang.infer.sampling.weighting import Weighting

DEFAULT_SECONDS = 150.0  # of work, where there is no time limit
_LOYALTY = 3  # another sampler is tried only for this part of the time that a sound one needs
_NEARLY = 0.1  # the share of the answers that may lack, for a sampler to be worth staying with
_PATIENCE = 10  # times the time limit, of which the answers that lack get their share
_SETUPS = 10  # the work for a part of which only the total weight is asked
_SPARE_SECONDS = 0.3  # are worth spending to halve the intervals once more
_MANY_POTENTIALS = 500  # so many that the weights are almost surely too uneven
_MOST_UNROLLED = 5000  # literals, to turn small cycles into tables

# Summing out is paid for once and a block at every sweep, so blocks come second.
_SINGLY = Limits(tie=5.0, table=1 << 10, block=0)
_DEEPLY = Limits(tie=1.5, table=1 << 16, block=1 << 8, whole=1 << 24)
_IN_BLOCKS = Limits(tie=5.0, table=1 << 9, block=1 << 10)
_GUIDES = (1 << 21, 12), (1 << 26, 20)  # the entries of the mini-buckets, and their delay in setups


class _Entrant:
    """A sampler that is made only when its turn comes."""

    def __init__(self, make: Callable[[], Sampler], delay: float, handicap: float) -> None:
        self.make, self.delay, self.handicap = make, delay, handicap
        self.sampler: Sampler | None = None
        self.answered: list[Sampler] = []  # the others to whose sightings it has answered

    def seconds_left(self, sampling: Sampling, is_any_sound: bool) -> float:
        sampler = self.sampler
        waiting = self.delay + self.handicap * (sampler.outlook if sampler else 0)
        some = None if is_any_sound or not sampler else sampler.partial
        if some and (~some.is_given).mean() <= _NEARLY:
            return waiting / _LOYALTY**2
        if not sampler or not sampler.estimate:
            return waiting
        return min(_seconds_to(1, sampler, sampling) / _LOYALTY, self.delay + 100 * sampler.spent)


def _seconds_to(shortfall: float, sampler: Sampler, sampling: Sampling) -> float:
    """The further time after which the worst interval is this many times the asked one."""
    assert sampler.estimate
    return sampler.sampled * ((sampling.shortfall(sampler.estimate) / shortfall) ** 2 - 1)


class Race:
    """It can be left and taken up again. The evidence is in the graph."""

    def __init__(self, graph: FactorGraph, asked: Ints, sampling: Sampling, budget: Budget) -> None:
        self._graph, self._sampling, self._budget = graph, sampling, with_limit(budget)
        self._entrants = list(_entrants(graph, asked, sampling, self._budget))
        self._samplers: list[Sampler] = []
        self._troubles: list[str] = []
        self._winner: Sampler | None = None
        self._contradicted: list[Estimate] = []
        self._enough = math.inf  # seconds in all, once most answers are there
        self._patience = (
            _PATIENCE * budget.time_limit if budget.time_limit < math.inf else DEFAULT_SECONDS
        )

    @property
    def is_over(self) -> bool:
        is_spent = self._budget.is_used_up or self.spent >= self._enough
        return bool(self._winner) or not self._entrants or is_spent

    @property
    def spent(self) -> float:
        """Predicted seconds."""
        return sum(sampler.spent for sampler in self._samplers)

    @property
    def is_sound(self) -> bool:
        """Altogether, or in nearly all of its answers."""
        some = self._partial()
        is_nearly = some is not None and (~some.is_given).mean() <= _NEARLY
        return is_nearly or any(sampler.estimate for sampler in self._samplers)

    @property
    def is_possible(self) -> bool:
        """Whether some world is known to satisfy the evidence."""
        tables = self._graph.tables
        forbids = self._graph.values[~tables.conditional[owners(tables.value_start)]] == 0
        return not forbids.any() or any(sampler.has_world for sampler in self._samplers)

    def take_turn(self) -> None:
        is_any_sound = any(sampler.estimate for sampler in self._samplers)
        entrant = min(self._entrants, key=lambda e: e.seconds_left(self._sampling, is_any_sound))
        before = self.spent
        try:
            if sampler := entrant.sampler:
                is_precise = _take_turn(sampler, self._sampling, self._budget)
                self._cross_check()
                self._winner = sampler if is_precise and sampler.estimate else None
            else:
                entrant.sampler = entrant.make()
                self._samplers.append(entrant.sampler)
        except OutOfReach as error:
            self._entrants = [other for other in self._entrants if other is not entrant]
            self._troubles.append(str(error))
            if entrant.sampler and not self._budget.is_used_up:
                entrant.sampler.trouble = str(error)
        self._budget.spend(self.spent - before)
        if any(sampler.estimate for sampler in self._samplers):
            self._enough = math.inf
        elif some := self._partial():  # the rest gets its own share of the work
            self._enough = min(
                self._enough, self.spent + self._sampling.lacking(some) * self._patience
            )

    def _partial(self) -> Estimate | None:
        """The best partial estimate, without the answers that another sampler contradicts."""
        partials = [sampler.partial for sampler in self._samplers if sampler.partial]
        if not partials:
            return None
        best = min(partials, key=lambda own: ((~own.is_given).sum(), self._sampling.lacking(own)))
        is_doubted = np.any(
            [best.differs_from(own) for own in partials + self._contradicted], axis=0
        )
        best = best._replace(probabilities=np.where(is_doubted, np.nan, best.probabilities))
        return best if best.is_given.any() else None

    def _cross_check(self) -> None:
        """A sound sampler must account for the modes that others saw, and agree with the sound."""
        for entrant, other in product(self._entrants, self._samplers):
            sampler = entrant.sampler
            is_new = other is not sampler and other not in entrant.answered
            if sampler and sampler.estimate and other.sighting and is_new:
                entrant.answered.append(other)
                sampler.answer_to(other.sighting, self._budget)
        sound = [sampler.estimate for sampler in self._samplers if sampler.estimate]
        for entrant in self._entrants.copy():
            sampler = entrant.sampler
            if not isinstance(sampler, Chains) or not (estimate := sampler.estimate):
                continue
            if any(estimate.differs_from(other).any() for other in sound + self._contradicted):
                self._contradicted.append(estimate)
                self._entrants.remove(entrant)
                sampler.estimate = None
                sampler.trouble = f"{estimate.method} and another sampler contradict each other"

    def finish(self) -> tuple[Sampler, Estimate]:
        """The first sampler to be sound and precise; at the limit, the most precise sound one."""
        while not self.is_over:
            self.take_turn()
        samplers, sampling = self._samplers, self._sampling
        sound = [(sampler, sampler.estimate) for sampler in samplers if sampler.estimate]
        if not sound and (some := self._partial()):
            sound = [(samplers[0], some)]
        if not sound:
            raise self.refusal()
        sampler, estimate = min(sound, key=lambda pair: sampling.shortfall(pair[1]))
        self._budget.log(_describe(estimate))
        return sampler, estimate._replace(precise=sampling.shortfall(estimate) <= 1)

    def log_partition(self) -> LogZ | None:
        """With about as much work again as the answers took."""
        if not self.is_sound:
            self._enough = min(
                self._enough, self.spent + _SPARE_SECONDS + _SETUPS * setup_seconds(self._graph)
            )
        with suppress(OutOfReach, Untrustworthy):
            sampler, estimate = self.finish()
            if estimate.is_given.all() and sampler.estimate:
                return sampler.log_partition(self._budget.within(_SPARE_SECONDS + sampler.spent))
        return None

    def refusal(self) -> Untrustworthy:
        troubles = [sampler.trouble for sampler in self._samplers] or self._troubles
        reasons = "; ".join(dict.fromkeys(troubles)) or "there was no time to start"
        other = "`--method sample` or " if self._sampling.method == "gibbs" else ""
        return Untrustworthy(
            f"sampling gave no answer that can be trusted: {reasons}",
            help=f"raise `--time-limit`, try {other}`--method exact`, or observe less at once",
        )


def setup_seconds(graph: FactorGraph) -> float:
    """What setting up a chain costs, roughly."""
    return 0.05 + 16 * draw_seconds(graph, 1)


def with_limit(budget: Budget) -> Budget:
    return budget.within(DEFAULT_SECONDS) if budget.room == math.inf else budget


def _take_turn(sampler: Sampler, sampling: Sampling, budget: Budget) -> bool:
    """One round; true if it settles the race."""
    needed = _seconds_to(0.97, sampler, sampling) if sampler.estimate else 0.0
    sampler.advance(min(needed, ROUND_SECONDS, 4 * sampler.sampled), budget)
    if not sampler.estimate:
        budget.progress(f"sampling: {sampler.trouble}")
        return False
    budget.progress(_describe(sampler.estimate))
    if sampling.shortfall(sampler.estimate) > 1:
        return False
    spare = min(_seconds_to(0.5, sampler, sampling), _SPARE_SECONDS)
    if spare > sampler.sampled / 4:
        sampler.advance(spare, budget)
    return sampler.estimate is not None and sampling.shortfall(sampler.estimate) <= 1


def _entrants(
    graph: FactorGraph, asked: Ints, sampling: Sampling, budget: Budget
) -> Iterator[_Entrant]:
    rng = np.random.default_rng(sampling.seed)
    unit = setup_seconds(graph)
    start = 0.0
    if sampling.method != "gibbs":
        is_promising = (~graph.tables.conditional).sum() < _MANY_POTENTIALS
        weighting = partial(Weighting, graph, asked, sampling, rng)
        yield _Entrant(weighting, 0 if is_promising else 30 * unit, 4 if is_promising else 16)
        start = 4 * unit

    def chains(walk: Callable[[], Walk]) -> Callable[[], Chains]:
        return lambda: Chains(walk(), sampling, rng)

    def weighing(walk: Callable[[], Walk]) -> Callable[[], Weighing]:
        return lambda: Weighing(walk(), sampling, rng)

    named = cache(partial(with_wide_bodies_named, graph))

    def on_choices() -> Metropolis:
        return Metropolis(named(), asked)

    def guided(entries: int) -> Guided:
        return Guided(tabled(), _SINGLY, entries, budget)

    if is_cyclic(graph):
        yield _Entrant(chains(on_choices), start, 1)
        tabled = cache(lambda: Tabled.of(without_cycles(named(), _MOST_UNROLLED), asked, budget))
        yield _Entrant(chains(lambda: Gibbs(tabled(), _DEEPLY, budget)), start + 6 * unit, 2)
        yield _Entrant(chains(lambda: Jumps(tabled(), _SINGLY, budget)), start + 10 * unit, 1)
        yield _Entrant(chains(lambda: Surrogate(tabled(), _SINGLY, budget)), start + 13 * unit, 1)
        yield _Entrant(chains(partial(guided, _GUIDES[0][0])), start + 8 * unit, 1)
        yield _Entrant(weighing(on_choices), start + 16 * unit, 1)
        return
    conjoined, seen = cache(lambda: Tabled.of(named(), asked, budget, conjoining=True)), set()

    def unconjoined() -> Tabled:
        return (
            Tabled.of(named(), asked, budget) if len(conjoined().conjunctions.logs) else conjoined()
        )

    tabled = cache(unconjoined)

    def if_new(kind: type[Gibbs], limits: Limits) -> Gibbs:
        walk = kind(conjoined(), limits, budget)
        if walk.seconds in seen:
            raise OutOfReach("the limits make no difference")
        seen.add(walk.seconds)
        return walk

    yield _Entrant(chains(partial(if_new, Focused, _SINGLY)), start, 1)
    yield _Entrant(chains(lambda: Clusters(tabled(), budget)), start + 3 * unit, 1)
    yield _Entrant(chains(partial(if_new, Gibbs, _DEEPLY)), start + 6 * unit, 2)
    yield _Entrant(chains(partial(if_new, Gibbs, _IN_BLOCKS)), start + 12 * unit, 2)
    for entries, delay in _GUIDES:
        yield _Entrant(chains(partial(guided, entries)), start + delay * unit, 1)
    singly = cache(lambda: Gibbs(tabled(), _SINGLY, budget))
    yield _Entrant(chains(lambda: Jumps(tabled(), _SINGLY, budget)), start + 10 * unit, 1)
    yield _Entrant(chains(lambda: Surrogate(tabled(), _SINGLY, budget)), start + 13 * unit, 1)
    yield _Entrant(chains(lambda: Tempered(conjoined(), _SINGLY, budget)), start + 14 * unit, 0.4)
    yield _Entrant(weighing(singly), start + 16 * unit, 1)

    def inlined() -> Gibbs:
        """A shared gate that stays among the walked variables can hold its atoms fast."""
        own = Tabled.of(named(), asked, budget, inlining=True)
        if own.graph.variable_count >= tabled().graph.variable_count:
            raise OutOfReach("inlining makes no difference")
        return Gibbs(own, _SINGLY, budget)

    if graph.gates.is_gate.any():
        yield _Entrant(weighing(inlined), start + 30 * unit, 1)
        yield _Entrant(weighing(on_choices), start + 60 * unit, 2)
        yield _Entrant(chains(on_choices), start + 100 * unit, 8)


def _describe(estimate: Estimate) -> str:
    widest = Z_95 * estimate.standard_errors.max(initial=0, where=estimate.is_given)
    r_hat = f", R-hat {estimate.r_hat:.3f}" if estimate.r_hat else ""
    size = f"effective size {estimate.effective_size:,.0f}"
    return f"{estimate.method}: {estimate.draws:,} draws, {size}{r_hat}, within {widest:.2g}"
