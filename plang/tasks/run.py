"""The probabilities of the queries."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, ItemsView, Iterator, Mapping, Sequence, ValuesView
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from plang.arrays import Ints, ints
from plang.errors import ImpossibleEvidence, PlangError, Untrustworthy, did_you_mean
from plang.files import composed
from plang.formats.layout import certain_range
from plang.graph.problem import Problem
from plang.infer.adapters import methods_of
from plang.infer.solver import Solution, Strategy, solve
from plang.theory.formulas import Event, Observation, Queries
from plang.theory.job import Job

if TYPE_CHECKING:
    from plang.formats.pictures import Bar

_NORMALISING = 2.0  # seconds of work for the prior's total weight, beyond that for the answers
_MORE_TRUST = "raise `--time-limit`, try another `--method`, or observe less at once"

_Log = tuple[float, float] | None  # with its standard error
_Answer = Callable[[Sequence[int], Sequence[Observation]], Solution]  # for queries by position


class Answers(Mapping[str, float]):
    """Probabilities by the name of the query, and how they were reached.

    `standard_errors` has exactly the answers that are estimates. Some of those have `bounds`, which
    are certain. `estimates` holds the samplers' diagnostics and chains. `unanswered` has the reason
    for each query that is left without a number.
    """

    def __init__(
        self,
        names: Sequence[str],
        solutions: Sequence[tuple[Sequence[int], Solution]],
        log_evidence: Callable[[], _Log],
        observed: Callable[[], list[str]],
        log_partition: Callable[[], _Log],
    ) -> None:
        self._log_partition = log_partition
        self.unanswered: dict[str, str] = {}
        self._names, self._log_evidence, self._observed = names, log_evidence, observed
        is_whole = len(solutions[0][0]) == len(names)
        probabilities = solutions[0][1].probabilities if is_whole else np.empty(len(names))
        self.standard_errors: dict[str, float] = {}
        self.upper_bounds: dict[str, float] = {}  # for the events that were never drawn
        self.bounds: dict[str, tuple[float, float]] = {}
        self.estimates: list[Any] = []
        for positions, solution in solutions:
            if not is_whole:
                probabilities[ints(positions)] = solution.probabilities
            if solution.sampled is not None:
                self._add_estimate(ints(positions)[solution.sampled], solution)
                self.bounds |= {names[positions[at]]: own for at, own in solution.bounds.items()}
        self._by_name: dict[str, float] = dict(zip(names, probabilities.tolist(), strict=True))
        self.method = methods_of([solution.method for _, solution in solutions])
        self.exact = not self.standard_errors

    def withhold(self, position: int, reason: str) -> None:
        self.unanswered[self._names[position]] = reason
        self._by_name.pop(self._names[position], None)

    def _add_estimate(self, positions: Ints, solution: Solution) -> None:
        estimate, names = solution.estimate, [self._names[p] for p in positions.tolist()]
        self.estimates.append(estimate)
        self.standard_errors.update(zip(names, estimate.standard_errors.tolist(), strict=True))
        for position in (~np.isnan(estimate.upper_bounds)).nonzero()[0].tolist():
            self.upper_bounds[names[position]] = float(estimate.upper_bounds[position])

    @cached_property
    def _logs(self) -> dict[str, _Log]:
        return {"log_evidence": self._log_evidence(), "log_partition": self._log_partition()}

    @cached_property
    def log_evidence(self) -> float | None:
        """The natural logarithm of the evidence's probability, or None if it is out of reach."""
        return found[0] if (found := self._logs["log_evidence"]) else None

    @cached_property
    def log_partition(self) -> float | None:
        """The same of the total weight of the worlds that agree with the evidence."""
        return found[0] if (found := self._log_partition()) else None

    @cached_property
    def log_errors(self) -> dict[str, float]:
        """The standard errors of those two, where they are estimates."""
        return {name: found[1] for name, found in self._logs.items() if found and found[1]}

    @cached_property
    def evidence(self) -> list[str]:
        """What was observed."""
        return self._observed()

    @property
    def probabilities(self) -> dict[str, float]:
        return dict(self._by_name)

    def __getstate__(self) -> dict[str, Any]:
        """For pickling, what is worked out on use is worked out now."""
        names = "log_evidence", "log_partition", "log_errors", "evidence"
        known = {name: getattr(self, name) for name in names}
        return (
            self.__dict__ | known | dict.fromkeys(("_log_evidence", "_log_partition", "_observed"))
        )

    def __getitem__(self, name: str) -> float:
        try:
            return self._by_name[name]
        except KeyError:
            if (joined := composed(str(name))) in self._by_name:
                return self._by_name[joined]
            if (spelling := _bare(name)) in self._by_spelling:
                return self._by_spelling[spelling]
            hint = self.unanswered.get(name) or did_you_mean(str(name), self._names[:1000])
            raise KeyError(f"{name}; {hint}" if hint else name) from None

    @cached_property
    def _by_spelling(self) -> dict[str, float]:
        """So that `path(a, b)` finds `path(a,b)`, and `Ill(Bo)` finds `'Ill'('Bo')`."""
        spellings = [_bare(re.sub(r"'([A-Z]\w*)'", r"\1", name)) for name in self._by_name]
        pairs = zip(spellings, self._by_name.values(), strict=True)
        return {name: p for name, p in pairs if "'" not in name}

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_name)

    def items(self) -> ItemsView[str, float]:
        return self._by_name.items()

    def values(self) -> ValuesView[float]:
        return self._by_name.values()

    def __len__(self) -> int:
        return len(self._by_name)

    def __repr__(self) -> str:
        return f"<Answers {self._by_name}, {self.caption()}>"

    def json(self) -> dict[str, Any]:
        found: dict[str, Any] = {
            "probabilities": self._by_name,
            "log_evidence": self.log_evidence,
            "log_partition": self.log_partition,
            "method": self.method,
            "exact": self.exact,
        }
        if self.unanswered:
            found["unanswered"] = self.unanswered
        if not self.exact:
            found |= {"standard_errors": self.standard_errors, "upper_bounds": self.upper_bounds}
            found["bounds"] = self.bounds
        if self.log_errors:
            found["log_errors"] = self.log_errors
        return found

    def text(self) -> str:
        """As ProbLog prints it, with the half-width of the 95% interval after an estimate."""
        if self.exact:
            return "\n".join([f"{name}:\t{p:.8g}" for name, p in self._by_name.items()])
        return "\n".join(f"{name}:\t{self.figure(name)}" for name in self)

    def terminal(self, before: Mapping[str, float] | None = None) -> str:
        """As bars, with how far each answer has moved from `before`."""
        from plang.formats.pictures import terminal_bars

        return terminal_bars(self._bars(before or {}), self.caption())

    def _repr_html_(self) -> str:
        from plang.formats.pictures import html_bars

        return html_bars(self._bars({}), self.caption())

    def _bars(self, before: Mapping[str, float]) -> list[Bar]:
        from plang.formats.pictures import Bar

        moves = {name: self[name] - old for name, old in before.items() if name in self._by_name}
        remarks = {name: f"{move:+.3g}" for name, move in moves.items() if abs(move) > 1e-12}
        return [Bar(n, p, self.figure(n, 6), remarks.get(n, "")) for n, p in self._by_name.items()]

    def caption(self) -> str:
        """How the answers were reached, and given what."""
        how = f"exact, by {self.method}" if self.exact else f"estimated by {self.method}"
        if not all(estimate.precise for estimate in self.estimates):
            how += ", less precisely than asked"
        seen = self.evidence
        given = ", ".join(seen) if len(seen) <= 4 else f"{len(seen):,} observations"
        return ("no queries" if not self else how) + (f"; given {given}" if seen else "")

    def figure(self, name: str, digits: int = 8) -> str:
        """One answer, marked if it is an estimate."""
        if name in self.standard_errors:
            estimate = f"{self[name]:.4g} +- {1.96 * self.standard_errors[name]:.2g}"
            if name in self.upper_bounds:
                estimate = f"< {self.upper_bounds[name]:.2g} (never drawn)"
            return estimate + (
                f", {certain_range(*self.bounds[name])}" if name in self.bounds else ""
            )
        rounded = f"{self[name]:.{digits}g}"
        looks_certain = rounded == "1" and 1 - self[name] > 1e-12 and digits < 8
        return f"> {1 - 10**-digits:.{digits}f}" if looks_certain else rounded


def _bare(name: object) -> str:
    return "".join(str(name).split())


def run(job: Job, queries: Queries, answer: _Answer | None = None) -> Answers:
    """`answer` stands in for the job's own way to solve."""
    solutions: list[tuple[Sequence[int], Solution]] = []
    refusals: dict[int, PlangError] = {}  # by the position of the query
    for condition, positions, handles in _by_condition(queries):
        seen = [*job.observations, Observation(*condition)] if condition else None
        try:
            if answer:
                solution = answer(positions, seen or job.observations)
            else:
                solution = job.solve(handles, seen, partial=True)
        except ImpossibleEvidence as error:
            if condition is None:
                raise
            message, span, hint, related, _ = error.diagnostic
            message = message.replace("the evidence", "its condition", 1)
            refusals |= dict.fromkeys(positions, ImpossibleEvidence(message, span, hint, related))
            continue
        solutions.append((positions, solution))
        for at, reason in solution.untrusted.items():
            hint = "raise `--draws`, or leave it out" if job.strategy.draws else _MORE_TRUST
            refusals[positions[at]] = Untrustworthy(reason, help=hint)
    main = solutions[0][1]
    graph = (grounded := job.grounded()).graph

    def log_partition() -> _Log:
        found = (0.0, 0.0) if graph.is_normalised and not job.observations else _log_z(main)
        return found and (found[0] + grounded.log_scale, found[1])

    def log_evidence() -> _Log:
        """Soft formulas and potentials leave the prior itself in need of normalising."""
        if not job.observations:
            return 0.0, 0.0
        if (seen := _log_z(main)) is None or graph.is_normalised:
            return seen
        budget = job.budget.with_time_limit(math.inf)  # it may be asked for long afterwards
        prior = partial(solve, Problem.prior(graph, ints()))
        total = budget.attempt(partial(prior, Strategy("exact")), _NORMALISING + 3 * main.seconds)
        if total is None and main.estimate_log_z:
            total = prior(
                job.strategy._replace(method="sample", executor=None, partial=True), budget
            )
        unseen = _log_z(total) if total else None
        return unseen and (seen[0] - unseen[0], math.hypot(seen[1], unseen[1]))

    answers = Answers(queries.names, solutions, log_evidence, job.evidence, log_partition)
    if refusals:
        raise _incomplete(answers, refusals)
    return answers


def _log_z(solution: Solution) -> _Log:
    if solution.estimate_log_z:
        return solution.estimate_log_z()
    return None if solution.log_z is None else (float(solution.log_z), 0.0)


def _by_condition(queries: Queries) -> list[tuple[Event | None, Sequence[int], list[int]]]:
    """The positions and handles of the queries with each condition; first of those with none."""
    handles = queries.handles
    if not queries.conditions:
        return [(None, range(len(handles)), handles)]
    groups: dict[Event | None, list[int]] = {None: []}
    for position in range(len(handles)):
        groups.setdefault(queries.conditions.get(position), []).append(position)
    return [(given, own, [handles[at] for at in own]) for given, own in groups.items()]


def _incomplete(answers: Answers, refusals: dict[int, PlangError]) -> PlangError:
    """The error that names the first query without an answer, and holds the other answers."""
    for position in sorted(refusals):
        answers.withhold(position, refusals[position].diagnostic.message)
    first, (name, *others) = refusals[min(refusals)], answers.unanswered
    message, span, hint, related, _ = first.diagnostic
    subject = f"`{name}` and {len(others):,} more have" if others else f"`{name}` has"
    error = type(first)(f"{subject} no answer: {message}", span, hint, related)
    error.answers = answers
    return error
