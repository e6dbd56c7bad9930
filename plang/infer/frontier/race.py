"""Schedules race each other: the one that promises to finish first is run a little further.

Whenever even that one has far to go, the search for a better schedule goes on first.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from plang.budget import Budget
from plang.errors import OutOfReach
from plang.infer.circuit import Circuit, CircuitBuilder
from plang.infer.circuit.circuit import BYTES_PER_EDGE
from plang.infer.frontier.cost_model import CostModel
from plang.infer.frontier.joining import Joiner
from plang.infer.frontier.part import JOB, SECONDS_PER_PIECE, SECONDS_PER_ROW, Meter, Part
from plang.infer.frontier.schedule import JoinTree, by_elimination, causal

_PATIENCE = 5  # a search starts when the leader needs this many times as long as it will take
_SHORT_SEARCH = 0.3  # seconds
_SECONDS_PER_BYTE = 4e-9  # of joining, for each byte of the circuit
_REFINING, _OTHER_GREED = 2.0**14, 2.0**30  # see `Search.most_gain`
METHOD = "frontier"
_SHORTEST_STRETCH = 0.02  # seconds
_STRETCH = 1.15  # times the seconds so far
_LOOKAHEAD = 3000  # joins
_MOST_BITS = 100
_STEEPEST = 1.3
_EARLIER = 0.6  # of the bits at the peak: where the later part of the climb begins
_DOUBT = 0.5  # a forecast is discounted by this before it leads to a refusal
_TELLING_BITS = 13
_GREEDY_ORDERS = 5
_ANNEALING_RUNS = (2, 8, 32)
_SECONDS_TO_ANNEAL = 1.5e-4  # per piece, in one run
_CLEAR_GAIN = 0.3  # bits


class Race:
    def __init__(self, costs: CostModel, budget: Budget) -> None:
        self._costs, self._budget = costs, budget
        self._attempts: list[Attempt] = []
        self._lowest_forecast = math.inf  # even if its attempt has been given up
        self._refusal = "no schedule has a narrow frontier"

    def run(self) -> Circuit:
        searches = iter(Searches(self._costs, self._budget))
        search = next(searches, None)
        while search or self._attempts:
            self._budget.check(JOB)
            leader = min(self._attempts, key=lambda attempt: attempt.seconds_left, default=None)
            if search and (leader is None or self._is_due(search, leader)):
                self._enter(search)
                search = next(searches, None)
            elif leader and (circuit := self._advance(leader)):
                return circuit
        raise OutOfReach(self._refusal)

    def _is_due(self, search: Search, leader: Attempt) -> bool:
        """On a doubtful forecast, a long search also waits until as much has been joined."""
        joined = sum(attempt.meter.seconds for attempt in self._attempts)
        is_affordable = leader.is_predictable or search.seconds < max(_SHORT_SEARCH, joined)
        return is_affordable and leader.seconds_left > _PATIENCE * search.seconds

    def _enter(self, search: Search) -> None:
        room = min(self._budget.room, self._budget.memory * _SECONDS_PER_BYTE)
        if search.seconds > room / 4 and (self._attempts or self._lowest_forecast < math.inf):
            return
        is_sure = all(attempt.is_predictable for attempt in self._attempts)
        if is_sure and search.most_gain * room < self._lowest_forecast:
            return
        schedule = search.run()
        self._budget.spend(search.seconds)
        if schedule and all(schedule != other.schedule for other in self._attempts):
            self._attempts.append(Attempt(self._costs, schedule, self._budget))

    def _advance(self, leader: Attempt) -> Circuit | None:
        try:
            circuit = leader.advance()
        except OutOfReach as refusal:
            self._attempts.remove(leader)
            self._refusal, circuit = refusal.diagnostic.message, None
        else:
            others = sum(other.circuit.memory for other in self._attempts if other is not leader)
            if others > self._budget.memory / 8:
                self._attempts = [leader]
        self._lowest_forecast = min(self._lowest_forecast, leader.seconds_left or math.inf)
        return circuit


class Attempt:
    def __init__(self, costs: CostModel, schedule: JoinTree, budget: Budget) -> None:
        self.costs, self.schedule, self.budget = costs, schedule, budget
        pieces = costs.pieces
        self.circuit = CircuitBuilder(pieces.graph, pieces.question)
        self.meter = Meter(self.circuit, budget)
        self.seconds_left = 0.0  # the forecast
        self.is_predictable = False  # whether the rows so far have borne the cost model out
        self._joiner = Joiner(pieces, costs.guessed, self.circuit, self.meter)
        self._parts: dict[int, Part] = {}  # by node of the schedule
        self._rows: list[int] = []  # per join that is done
        self._profile: list[float] = []  # per join, as far as it has been costed
        self._uncosted = costs.profile(schedule)

    def advance(self) -> Circuit | None:
        """Run one more stretch, and give the plan if that was the last."""
        meter, joins, leaves = self.meter, self.schedule.joins, len(self.schedule.groups)
        first = len(self._rows)
        pause = max(meter.seconds + _SHORTEST_STRETCH, meter.seconds * _STRETCH)
        for done in range(first, len(joins)):
            left, right = joins[done]
            rows = meter.rows
            ahead = self._seconds_to_join(left, right) if min(left, right) >= leaves else 0.0
            if done > first and meter.seconds + ahead > pause:
                self._forecast(ahead)
                return None
            self._parts[leaves + done] = self._join(left, right)
            self._rows.append(meter.rows - rows)
        whole = self._part(leaves + len(joins) - 1) if leaves else self._joiner.begin()
        return self._joiner.finish(whole, METHOD)

    def _join(self, left: int, right: int) -> Part:
        left, right = max(left, right), min(left, right)
        if right < len(self.schedule.groups):
            return self._take_in(self._part(left), right)
        return self._joiner.join(self._part(left), self._part(right))

    def _part(self, node: int) -> Part:
        return self._parts.pop(node, None) or self._take_in(self._joiner.begin(), node)

    def _take_in(self, part: Part, group: int) -> Part:
        for piece in self.schedule.groups[group]:
            part = self._joiner.take_in(part, self.costs.pieces.all[piece])
        return part

    def _seconds_to_join(self, left: int, right: int) -> float:
        return SECONDS_PER_ROW * self._joiner.pairs(self._parts[left], self._parts[right])

    def _forecast(self, ahead: float) -> None:
        """Extend the cost so far to the remaining joins, and refuse if that is too much."""
        meter, done = self.meter, len(self._rows)
        self._profile += islice(self._uncosted, done + _LOOKAHEAD - len(self._profile))
        profile = np.array(self._profile)
        peak = done - 1 - int(np.argmax(self._rows[::-1]))
        bits, expected = math.log2(1 + self._rows[peak]), profile[peak]
        # The model overrates the bits. The slope of the real ones over the predicted is taken from
        # the later part of the climb, and one bit on each side steadies it while both are few.
        earlier = np.max(self._rows, where=profile[:done] <= expected * _EARLIER, initial=1)
        real_gain, predicted_gain = bits - math.log2(earlier), expected * (1 - _EARLIER)
        slope = min(_STEEPEST, (real_gain + 1) / (predicted_gain + 1))
        above = profile[done:] - expected
        coming = bits + np.where(above > 0, above * slope, above * bits / max(expected, 1))
        coming = coming.clip(0, _MOST_BITS)
        # A refusal counts on further growth only where that is likely.
        self.is_predictable = bits > max(_TELLING_BITS, expected / 2)
        growth = _DOUBT * (coming - bits).clip(0) if self.is_predictable else 0.0
        at_least = _DOUBT * np.exp2(np.minimum(coming, bits + growth)).sum()
        per_row = meter.row_seconds / (1 + meter.rows)
        left = len(self.schedule.joins) - done
        overhead = meter.overhead / done * left
        self.seconds_left = ahead + overhead + per_row * np.exp2(coming).mean() * left
        memory = self.circuit.memory + at_least * BYTES_PER_EDGE
        self.budget.check(JOB, ahead + _DOUBT * overhead + per_row * at_least, memory)


class Search(NamedTuple):
    seconds: float
    run: Callable[[], JoinTree | None]  # may find nothing new
    most_gain: float = math.inf  # how far over the budget a forecast may be, for this to save it


class Searches:
    def __init__(self, costs: CostModel, budget: Budget) -> None:
        self._costs, self._budget = costs, budget
        self._eliminations = by_elimination(costs.pieces)
        self._best: JoinTree | None = None  # by the cost model, which misjudges the causal ones

    def __iter__(self) -> Iterator[Search]:
        pieces = self._costs.pieces
        once = 2 * SECONDS_PER_PIECE * len(pieces.all)
        narrow = [
            Search(once, self._min_fill),
            Search(_GREEDY_ORDERS * once, self._greedy, _OTHER_GREED),
        ]
        wide = [
            Search(once, partial(causal, pieces, by_depth=False)),
            Search(once, partial(causal, pieces, by_depth=True), _REFINING),
        ]
        yield from narrow + wide if pieces.is_cyclic else wide + narrow
        for runs in _ANNEALING_RUNS:
            seconds = runs * (once + _SECONDS_TO_ANNEAL * len(pieces.all))
            yield Search(seconds, partial(self._anneal, runs), _REFINING)

    def _min_fill(self) -> JoinTree | None:
        self._best = next(self._eliminations)
        return self._best

    def _greedy(self) -> JoinTree | None:
        return self._if_better(self._more(_GREEDY_ORDERS)) if self._best else None

    def _anneal(self, runs: int) -> JoinTree | None:
        """From the best so far and from others, since a run seldom strays far."""
        from plang.infer.frontier.annealing import anneal

        if self._best is None:
            return None
        starts = [self._best, *self._more(runs - 1)]
        return self._if_better(
            self._budget.map(
                lambda run: anneal(self._costs, starts[run], runs + run), range(len(starts))
            )
        )

    def _more(self, count: int) -> Iterator[JoinTree]:
        for schedule in islice(self._eliminations, count):
            self._budget.check(JOB)
            if schedule:
                yield schedule

    def _if_better(self, schedules: Iterable[JoinTree]) -> JoinTree | None:
        """The best of these, if it is clearly better than all before."""
        better, bar = None, self._costs.cost(self._best) - _CLEAR_GAIN if self._best else math.inf
        for schedule in schedules:
            if (cost := self._costs.cost(schedule)) < bar:
                better, bar = schedule, cost
        self._best = better or self._best
        return better
