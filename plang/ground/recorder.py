"""The ground program while it grows."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, Generic, TypeAlias, TypeVar, overload

import numpy as np

from plang.arrays import Ints, ints, lengths, starts
from plang.errors import Span
from plang.ground.program import (
    FALSE,
    NONE,
    TRUE,
    Choices,
    GroundProgram,
    GroundRules,
    Parameter,
    Penalties,
)
from plang.syntax.program import Facts
from plang.syntax.terms import Term, struct
from plang.syntax.unify import Arguments

Item = TypeVar("Item")
Name: TypeAlias = tuple[str, Arguments] | None
Origin: TypeAlias = Span | tuple[Facts, int]

_BODY = 3  # where the body starts in a recorded rule


class Recorder:
    """Lists that are only ever appended to. An atom is known by its positive literal."""

    def __init__(self) -> None:
        self.names: list[Name] = [None]
        self.origins: list[Origin] = []
        # Each is (head, outcome, origin, *body). A rule that is found again changes nothing.
        self.rules: dict[tuple[int, ...], None] = {}
        self.probabilities: list[float] = []
        self.choice_start: list[int] = []
        self.choice_origin: list[int] = []
        self.decisions: dict[int, tuple[Term, ...]] = {}  # the heads, by choice
        self.broken: list[int] = []
        self.penalty_weight: list[float] = []
        self.penalty_origin: list[int] = []
        self.learnable_outcomes: dict[int, Parameter] = {}
        self.learnable_penalties: dict[int, Parameter] = {}
        self._helpers: dict[tuple[tuple[int, ...], ...], int] = {}
        self._frozen = [_as_arrays([])]  # the rules that are arrays already
        self._frozen_rules = 0  # how many of `rules` are among those
        self._gate_rules = 0
        self._last: tuple[tuple[int, ...], GroundProgram] | None = None

    def atom(self, name: Name = None) -> int:
        self.names.append(name)
        return 2 * len(self.names) - 2

    def origin(self, origin: Origin) -> int:
        self.origins.append(origin)
        return len(self.origins) - 1

    def choice(self, probabilities: Sequence[float], origin: int) -> int:
        """A new choice; the result is its outcome "none of the heads"."""
        first = len(self.probabilities)
        self.choice_start.append(first)
        self.choice_origin.append(origin)
        self.probabilities += probabilities
        return first

    def outcome(self, outcome: int, origin: int, body: Sequence[int] = ()) -> int:
        """A literal for an outcome together with some other literals."""
        atom = self.atom()
        self.rules[atom, outcome, origin, *body] = None
        return atom

    def all_of(self, literals: Iterable[int]) -> int:
        body = dict.fromkeys(literals)
        body.pop(TRUE, None)
        if FALSE in body:
            return FALSE
        return self._helper((tuple(body),)) if len(body) > 1 else next(iter(body), TRUE)

    def any_of(self, literals: Iterable[int]) -> int:
        bodies = dict.fromkeys(literals)
        bodies.pop(FALSE, None)
        if TRUE in bodies:
            return TRUE
        return self._helper(tuple(zip(bodies))) if len(bodies) > 1 else next(iter(bodies), FALSE)

    def some_and_several(self, literals: Iterable[int]) -> tuple[int, int]:
        """Where one or more of the literals hold, and where two or more do."""
        some, several = FALSE, FALSE
        for literal in literals:
            several = self.any_of([several, self.all_of([some, literal])])
            some = self.any_of([some, literal])
        return some, several

    def same(self, left: int, right: int) -> int:
        """A literal that holds where the two agree."""
        if left <= FALSE or right <= FALSE or left | 1 == right | 1:
            return left ^ right
        return self._helper(((left, right), (left ^ 1, right ^ 1)))

    def gates(self, bodies: Sequence[Sequence[Ints]]) -> Ints:
        """For each entry of some columns, a literal that holds where all those of a body do."""
        tables = [np.stack(body, axis=1) for body in bodies]
        possible = [(table != FALSE).all(axis=1) for table in tables]
        sizes = [
            np.count_nonzero(table, axis=1) * can
            for table, can in zip(tables, possible, strict=True)
        ]
        certain = np.any(
            [can & (size == 0) for can, size in zip(possible, sizes, strict=True)], axis=0
        )
        literals = np.full(len(certain), FALSE)
        for table, can in zip(tables, possible, strict=True):  # right where one literal is left
            literals[can] = table[can].max(axis=1)
        new = (np.sum(sizes, axis=0) > 1) & ~certain
        literals[certain] = TRUE
        literals[new] = 2 * (len(self.names) + np.arange(new.sum()))
        self.names += [None] * int(new.sum())
        for table, can, size in zip(tables, possible, sizes, strict=True):
            head, body = literals[new & can] >> 1, table[new & can].ravel()
            none = np.full(len(head), NONE)
            self._frozen.append(
                GroundRules(head, none, none, starts(size[new & can]), body[body != TRUE])
            )
            self._gate_rules += len(head)
        return literals

    def disjunctions(self, start: Ints, literals: Ints) -> Ints:
        """`any_of` for each row of a ragged array."""
        sizes = lengths(start)
        found = np.full(len(sizes), FALSE)
        for size in np.unique(sizes[sizes > 0]).tolist():
            rows = (sizes == size).nonzero()[0]
            denials = literals[np.arange(size)[:, None] + start[rows]] ^ 1
            found[rows] = self.gates([list(denials)]) ^ 1
        return found

    @property
    def rule_count(self) -> int:
        return len(self.rules) + self._gate_rules

    def _helper(self, bodies: tuple[tuple[int, ...], ...]) -> int:
        atom = self._helpers.get(bodies)
        if atom is None:
            atom = self._helpers[bodies] = self.atom()
            for body in bodies:
                self.rules[atom, NONE, NONE, *body] = None
        return atom

    def snapshot(self) -> GroundProgram:
        sizes = len(self.names), self.rule_count, len(self.probabilities), len(self.broken)
        if self._last is None or self._last[0] != sizes:
            self._last = sizes, self._freeze()
        return self._last[1]

    def _freeze(self) -> GroundProgram:
        fresh = list(islice(reversed(self.rules), len(self.rules) - self._frozen_rules))
        self._frozen = [GroundRules.joined([*self._frozen, _as_arrays(fresh[::-1])])]
        self._frozen_rules = len(self.rules)
        return GroundProgram(
            Lazy(self.names, _term),
            self._frozen[0],
            Choices(
                ints([*self.choice_start, len(self.probabilities)]),
                np.array(self.probabilities, dtype=np.float64),
                ints(self.choice_origin),
                ints(list(self.decisions)),
            ),
            Penalties(
                ints(self.broken),
                np.array(self.penalty_weight, dtype=np.float64),
                ints(self.penalty_origin),
            ),
            Lazy(self.origins, _span),
            dict(self.learnable_outcomes),
            dict(self.learnable_penalties),
            dict(self.decisions),
        )


def _as_arrays(rules: list[tuple[int, ...]]) -> GroundRules:
    start = starts(np.fromiter(map(len, rules), np.int64, len(rules)))
    flat: Ints = np.fromiter(chain.from_iterable(rules), np.int64, start[-1])
    first = start[:-1]
    in_body = flat != TRUE
    for column in range(_BODY):
        in_body[first + column] = False
    body_start = starts(in_body)[start]
    return GroundRules(
        flat[first] >> 1, flat[first + 1], flat[first + 2], body_start, flat[in_body]
    )


def _term(name: Name) -> Term | None:
    return name and (struct(*name) if name[1] else name[0])


def _span(origin: Origin) -> Span:
    return origin if isinstance(origin, Span) else origin[0].span(origin[1])


class Lazy(Sequence[Item], Generic[Item]):
    """The items that a growing list has now, each converted when it is asked for."""

    def __init__(self, items: list[Any], convert: Callable[[Any], Item]) -> None:
        self._items = items
        self._convert = convert
        self._indices = range(len(items))

    def __len__(self) -> int:
        return len(self._indices)

    def __iter__(self) -> Iterator[Item]:
        return map(self._convert, islice(self._items, len(self)))

    @overload
    def __getitem__(self, index: int) -> Item: ...
    @overload
    def __getitem__(self, index: slice) -> list[Item]: ...
    def __getitem__(self, index: int | slice) -> Item | list[Item]:
        if isinstance(index, slice):
            return [self[each] for each in self._indices[index]]
        return self._convert(self._items[self._indices[index]])
