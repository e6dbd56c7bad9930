"""The engines that cannot predict their work, and so run beside those that can.

A search is a generator, which pauses after each slice of work and can be taken up again.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Generator, Iterable
from typing import NamedTuple, TypeAlias

from plang.budget import Budget
from plang.errors import OutOfReach
from plang.infer.plan import Plan

_GRACE = 0.06  # seconds of the others' work before any search, in which most plans are made
_WITHOUT_FALLBACK = 10  # times the work that a search is worth, where nothing would follow it


class Outlook(NamedTuple):
    job: str
    progress: str  # for a refusal
    worth: float  # the most work in all that its progress justifies
    ahead: float = 0.0  # the work of the next slice, where that is large
    promise: float = 0.0  # the share of work that its progress has earned
    rival: float = math.inf  # the work that another engine is likely to need


Search: TypeAlias = Generator[Outlook, None, Plan]
Maker: TypeAlias = Callable[[Budget], Search]


class Overtaken(Exception):
    """A search has finished while another engine was at work."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan


class _Running:
    def __init__(self, search: Search, share: float) -> None:
        self.search, self._share, self.spent = search, share, 0.0
        self.outlook = Outlook("", "", math.inf)

    @property
    def share(self) -> float:
        return max(self._share, self.outlook.promise)


class Searches:
    """Each is begun with the `budget`, which must have an account, and has a share of work.

    Each gets the work of `lead` before the other engines, or as much as those are likely to need.
    """

    def __init__(self, makers: Iterable[tuple[Maker, float]], lead: float, budget: Budget) -> None:
        self._makers, self._budget, self._running = iter(makers), budget, list[_Running]()
        self.is_over = False  # whether one has given its plan
        self._lead, self._credit, self._failures = lead, -_GRACE, list[str]()

    def beside(self, budget: Budget, share: float) -> Budget:
        """A budget whose spending gives the searches a share of work, and may raise `Overtaken`."""

        def lead_left(own: _Running) -> float:
            return min(self._lead, own.outlook.rival) - own.spent

        def room(own: _Running) -> float:
            return max(self._credit * own.share, lead_left(own))

        def keep_pace(work: float) -> None:
            self._credit += share * work
            while max(self._credit, self._lead) > 0 and (own := self._next(room)):
                before, is_leading = own.spent, lead_left(own) > 0
                if plan := self._advance(own):
                    raise Overtaken(plan)
                self._credit -= 0 if is_leading else (own.spent - before) / own.share

        return budget._replace(pace=keep_pace) if share else budget

    def run(self, budget: Budget) -> Plan | None:
        """Alone, for as long as the budget lasts and some search is worth it."""
        while not budget.is_used_up and (own := self._next(lambda _: budget.room)):
            if plan := self._advance(own):
                return plan
        return None

    @property
    def refusals(self) -> list[str]:
        outlooks = [own.outlook for own in self._running if own.outlook.job]
        return self._failures + [f"{job} was given up {progress}" for job, progress, *_ in outlooks]

    def _next(self, room: Callable[[_Running], float]) -> _Running | None:
        """The one that has had least, if its next slice fits."""
        budget, patience = self._budget, 1.0
        if budget.allowance == math.inf:
            patience = _WITHOUT_FALLBACK if budget.time_limit == math.inf else math.inf
        self._running += [_Running(make(budget), share) for make, share in self._makers]
        ready = [
            own
            for own in self._running
            if own.outlook.ahead < room(own)
            and own.spent + own.outlook.ahead < patience * own.outlook.worth
        ]
        return min(ready, key=lambda own: (own.spent + _GRACE) / own.share, default=None)

    def _advance(self, own: _Running) -> Plan | None:
        before = self._budget.spent
        try:
            own.outlook = next(own.search)
        except StopIteration as end:
            plan: Plan = end.value
            self._running, self.is_over = [], True
            return plan
        except OutOfReach as refusal:
            self._running.remove(own)
            self._failures.append(refusal.diagnostic.message)
        own.spent += self._budget.spent - before
        return None


def finished(search: Search) -> Plan:
    """The plan of a search that is run to its end."""
    while True:
        try:
            next(search)
        except StopIteration as end:
            plan: Plan = end.value
            return plan
