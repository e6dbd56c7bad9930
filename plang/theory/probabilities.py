"""The probabilities that the caller sets, and those that are yet to be decided or learned."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from plang.arrays import Bools, Floats, Ints, ints, lengths, owners
from plang.errors import PlangError
from plang.graph.build import Built
from plang.graph.factor_graph import FactorGraph
from plang.ground.program import NONE, GroundProgram

_LEARN = "fit it with `plang learn`, or write a number"
_ROUNDING = 1e-3  # by which computed alternatives may miss 1, as a softmax in half precision does


class _Choice(NamedTuple):
    """Alternatives of which some are set. The others share the rest as they did before."""

    facts: Ints
    entries: Ints  # of those, in the graph's values
    others: Ints
    shares: Floats


class SetFacts:
    """`places` has, by fact, where its choice is in the `usual` values, and its own entry."""

    def __init__(self, usual: Floats, places: Mapping[str, tuple[slice, int]]) -> None:
        self._usual, self._names = usual, list(places)
        self.entries = ints([entry for _, entry in places.values()])
        by_row: dict[tuple[int, int], list[int]] = {}
        for fact, (row, _) in enumerate(places.values()):
            by_row.setdefault((row.start, row.stop), []).append(fact)
        self._choices = []
        for (first, last), facts in by_row.items():
            own = self.entries[facts]
            others = ints(sorted(set(range(first, last)) - set(own.tolist())))
            weights = usual[others] if usual[others].any() else np.ones(len(others))
            self._choices.append(_Choice(ints(facts), own, others, weights / weights.sum()))

    def values(self, settings: Floats, are_written: bool = False) -> Floats:
        """The graph's values, for each row of probabilities. Written ones add up as decimals."""
        values, slack = np.tile(self._usual, (len(settings), 1)), 0 if are_written else _ROUNDING
        for facts, entries, others, shares in self._choices:
            own = settings[:, facts]
            rest = _decimal_rest(own) if are_written else 1 - own.sum(axis=1, keepdims=True)
            if (rest < -slack).any() or (not len(others) and (rest > slack).any()):
                whose = f"`{self._names[facts[0]]}` and its alternatives"
                raise PlangError(f"the probabilities set for {whose} do not sum to 1")
            values[:, entries] = own / (1 - (np.minimum(rest, 0) if len(others) else rest))
            values[:, others] = np.maximum(rest, 0) * shares
        return values

    def slopes(self, by_entry: Floats, settings: Floats) -> Floats:
        """What a fact gains, its alternatives lose: the others, or else all in proportion."""
        found = np.empty_like(settings)
        for facts, entries, others, shares in self._choices:
            own = by_entry[:, entries]
            if len(others):
                lost = by_entry[:, others] @ shares
            else:
                lost = np.average(own, axis=1, weights=settings[:, facts])
            found[:, facts] = own - lost[:, None]
        return found


def _decimal_rest(rows: Floats) -> Floats:
    from decimal import Decimal

    return np.array([[float(1 - sum(map(Decimal, map(repr, row))))] for row in rows.tolist()])


def with_probabilities(
    graph: FactorGraph, settings: Mapping[str, tuple[slice, int, float]]
) -> FactorGraph:
    """By fact: where its choice is in the graph's values, its own entry, and its probability."""
    if not settings:
        return graph
    facts = SetFacts(graph.values, {fact: each[:2] for fact, each in settings.items()})
    row = np.array([[each[2] for each in settings.values()]], dtype=np.float64)
    return graph.with_values(facts.values(row, are_written=True)[0])


def weighted_entry(
    ground: GroundProgram, built: Built, handle: int, fact: str
) -> tuple[slice, int]:
    """Where in the graph's values a weighted fact's choice is, and the fact's own entry."""
    rules = ground.rules
    own = (2 * rules.head == handle) & (rules.outcome != NONE)
    facts = rules.outcome[own & (lengths(rules.body_start) == 0)]
    if len(facts) != 1:
        fault = "is stated more than once" if len(facts) else "is not a weighted fact"
        raise PlangError(f"cannot set the probability of `{fact}`, which {fault}")
    if np.isin(owners(ground.choices.start)[facts[0]], ground.choices.decisions):
        raise PlangError(f"`{fact}` is a decision", help="fix it with `do` instead")
    state, start = int(built.outcome_state[facts[0]]), built.graph.state_start
    choice = built.graph.state_owner[state]
    return slice(start[choice], start[choice + 1]), state


def refuse_unknown(
    ground: GroundProgram, built: Built, needed: Bools, what: str, deciding: bool = False
) -> None:
    """Refuse if any of the `needed` variables has no probability. `what` needs them."""
    for parameter in ground.learnable_penalties.values():
        if parameter.initial is None:
            raise PlangError("this weight is yet to be learned", parameter.span, _LEARN)
    for decision in () if deciding else ground.choices.decisions[needed[ground.choices.decisions]]:
        span = ground.origins[ground.choices.origin[decision]]
        hint = "use `plang decide`, or fix the decision with `do(...)`"
        if what == "evidence":
            hint = "a decision is chosen, not observed: fix it with `do(...)`, or drop the evidence"
        raise PlangError(f"{what} depends on this decision", span, hint)
    for outcome, parameter in ground.learnable_outcomes.items():
        state = built.outcome_state[outcome]
        if parameter.initial is None and needed[built.graph.state_owner[state]]:
            message = f"{what} depends on a probability that is yet to be learned"
            raise PlangError(message, parameter.span, _LEARN)
