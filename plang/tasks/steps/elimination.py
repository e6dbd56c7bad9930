"""Variable elimination, factor by factor, as Poole and Mackworth and as Russell and Norvig show it.

Its numbers are its own: no engine has a part in them.
"""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from plang.errors import ImpossibleEvidence, OutOfReach, PlangError, did_you_mean
from plang.formats.layout import first_few, probability_of
from plang.ground.program import FALSE, TRUE
from plang.tasks.steps.factors import Factor, Factored, count_text, product, too_large
from plang.tasks.steps.sheet import Block, Grid, Line, as_html, as_text, fits, number, prose
from plang.tasks.steps.tabulate import separately, tabulate, weighted_atoms
from plang.theory.formulas import Event, Observation, Queries
from plang.theory.job import Job

_MOST_VARIABLES = 40  # that one query needs
_MOST_ENTRIES, _MOST_IN_ALL = 512, 4000  # of one factor, and of all that are shown
_MOST_UNASKED = 8  # variables of a network that gets steps without a query
_MOST_TERMS = 16  # in a list or a sum
_MOST_LISTED = 80  # tables in the factorisation
_LEAST = 1e-290  # a smaller total may have lost terms to underflow


class Shown(NamedTuple):
    """A factor as the steps show it. `table` has an axis for each of `variables`."""

    name: str
    origin: str
    variables: dict[str, Sequence[str]]
    table: Any


class Derivation(NamedTuple):
    question: str
    order: list[str]  # in which the variables were summed out
    factors: list[Shown]
    total: float  # by which the last factor is divided


class Elimination:
    """`probabilities` are the answers that the steps reach. `parameters` counts the free numbers
    in the model's tables, and `joint_parameters` those in one table over all its variables."""

    def __init__(self, model: Factored, is_whole: bool) -> None:
        self.probabilities: dict[str, float] = {}
        self.unanswered: dict[str, str] = {}
        self.derivations: list[Derivation] = []
        self.blocks: list[Block] = []
        own = [v for v, variable in enumerate(model.variables) if len(variable.values) > 1]
        own = [v for v in own if v not in model.formulas]
        tables = [model.conditionals[v] for v in own if v in model.conditionals]
        counts = [table.size - table.size // table.shape[-1] for _, table in tables]
        counts += [table.size - 1 for _, (_, table) in model.potentials]
        self.factorisation = [_conditional(model, scope) for scope, _ in tables]
        self.factorisation += [f"w({', '.join(model.names(f.scope))})" for _, f in model.potentials]
        self.parameters, self.joint_parameters = sum(counts), math.prod(model.sizes(own)) - 1
        self._describe(model, own, counts, is_whole)

    def _describe(self, model: Factored, own: list[int], counts: list[int], is_whole: bool) -> None:
        what = "The model" if is_whole else "The part of the model that is asked about"
        self.blocks.append(prose(f"{what}: {len(own):,} variable{'s' * (len(own) != 1)}", "title"))
        if not own:
            return
        if len(counts) <= _MOST_LISTED:
            joint = f"P({first_few(model.names(own), _MOST_TERMS)})"
            scale = ["1/Z"] * (bool(model.potentials) or len(model.conditionals) < len(own))
            self.blocks.append(Line([joint, "=", *scale, *self.factorisation]))
        terms = " + ".join(map(str, counts)) + " = " if 1 < len(counts) <= _MOST_TERMS else ""
        powers = sorted(Counter(model.sizes(own)).items())
        rows = " * ".join(f"{size}^{n}" if n > 1 else str(size) for size, n in powers)
        joint = f"{rows} - 1 = {count_text(self.joint_parameters)}"
        self.blocks.append(prose(f"Parameters of these tables: {terms}{self.parameters:,}"))
        self.blocks.append(prose(f"Parameters of the joint table: {joint}"))

    def text(self) -> str:
        answers = [f"{name}:\t{p:.8g}" for name, p in self.probabilities.items()]
        return "\n".join([as_text(self.blocks), "", *answers]).rstrip()

    __repr__ = text

    def _repr_html_(self) -> str:
        answers = [[name, f"{p:.8g}"] for name, p in self.probabilities.items()]
        return as_html([*self.blocks, Grid([["query", "probability"], *answers])])

    def json(self) -> dict[str, Any]:
        steps = [
            own._asdict()
            | {"factors": [f._asdict() | {"table": f.table.tolist()} for f in own.factors]}
            for own in self.derivations
        ]
        return {
            "probabilities": self.probabilities,
            "method": "variable elimination",
            "exact": True,
            "factorisation": self.factorisation,
            "parameters": self.parameters,
            "joint_parameters": self.joint_parameters,
            "steps": steps,
        } | ({"unanswered": self.unanswered} if self.unanswered else {})


def eliminate(job: Job, queries: Queries, order: Sequence[str], is_whole: bool) -> Elimination:
    """If `is_whole`, the factorisation takes in what a program's queries do not need."""
    if not queries.names:
        raise PlangError("nothing is queried", help="ask with `-q a`, or add `query(a).`")
    if len(job.theory.variables()) > _MOST_UNASKED and queries is job.theory.own_queries():
        raise too_large("every variable is queried", "name one with `-q`")
    model = tabulate(job, queries, weighted_atoms(job) if is_whole else ())
    report, first = (
        Elimination(model, is_whole or job.theory.answers_everything),
        _named(model, order),
    )
    groups: dict[tuple[int, Event | None], list[int]] = {}
    found, room = {}, _MOST_IN_ALL
    for at, handle in enumerate(queries.handles):
        condition = queries.conditions.get(at)
        if handle in (TRUE, FALSE) and not (condition or job.theory.answers_everything):
            found[at] = float(handle == TRUE)
        else:
            groups.setdefault((model.event(handle).variable, condition), []).append(at)
    if found:
        job.solve([])
        certain = first_few([queries.names[at] for at in found])
        report.blocks.append(prose(f"No choice bears on {certain}.", "step"))
    for (asked, condition), positions in groups.items():
        seen = [*job.observations, *([Observation(*condition)] if condition else [])]
        run = _Run(job, model, asked, seen, room)
        weights = run.weights(first)
        report.blocks += run.blocks
        report.derivations.append(run.derivation(total := float(weights.sum())))
        room = run.room
        if not _LEAST < total < math.inf:
            reason = _why_no_total(job, seen)
            report.unanswered |= {queries.names[at]: reason for at in positions}
            continue
        for at in positions:
            found[at] = float(weights[model.event(queries.handles[at]).holds].sum()) / total
    report.probabilities = {queries.names[at]: found[at] for at in sorted(found)}
    return report


def _why_no_total(job: Job, seen: list[Observation]) -> str:
    """Only an impossible condition leaves the other queries their answers."""
    job.solve([])
    try:
        job.solve([], seen)
    except ImpossibleEvidence:
        return "its condition is impossible"
    raise OutOfReach(
        "the products in these steps are too small or too large for a table to show them",
        help="observe less, or leave out `--steps`",
    )


def _named(model: Factored, order: Sequence[str]) -> list[int]:
    numbers = {"".join(own.name.split()): v for v, own in enumerate(model.variables) if own.name}
    found = []
    for name in order:
        bare = "".join(name.split())
        if (v := numbers.get(bare, numbers.get(bare.removesuffix("(_)")))) is None:
            hint = did_you_mean(name, numbers) or f"there are {first_few(list(numbers))}"
            raise PlangError(f"there is no variable `{name}` to eliminate", help=hint)
        found.append(v)
    return found


def _conditional(model: Factored, scope: Sequence[int], fixed: dict[int, int] | None = None) -> str:
    *parents, child = _assigned(model, scope, fixed or {})
    return f"P({child}{' | ' * bool(parents)}{', '.join(parents)})"


def _assigned(model: Factored, scope: Sequence[int], fixed: dict[int, int]) -> Iterator[str]:
    for v in scope:
        name, values = model.variables[v]
        yield f"{name}={values[fixed[v]]}" if v in fixed else name


class _Run:
    """The steps for one variable under one body of evidence. `room` counts entries yet to show."""

    def __init__(
        self, job: Job, model: Factored, asked: int, seen: list[Observation], room: int
    ) -> None:
        self._model, self._asked, self.room = model, asked, room
        given = [job.theory.describe(o) if o.is_hard else f"a reading of {o.formula}" for o in seen]
        name = model.variables[asked].name
        self._question = probability_of([name[1:-1] if asked in model.formulas else name], given)
        self.blocks: list[Block] = [prose(self._question, "title")]
        self._shown: list[Shown] = []
        self._live: dict[str, Factor] = {}
        self._order: list[int] = []
        self._steps = itertools.count(1)
        self._start(job, seen)

    def _step(self, text: str) -> None:
        self.blocks.append(prose(f"{next(self._steps)}. {text}", "step"))

    def _start(self, job: Job, seen: list[Observation]) -> None:
        model, grounded = self._model, job.grounded()
        likelihoods: dict[int, Any] = {}
        units: dict[int, float] = {}  # that turn a measurement's probability into a density
        for each in separately(job, seen):
            v, holds = model.event(each.handle)
            likelihoods[v] = likelihoods.get(v, 1.0) * np.where(holds, each.if_true, each.if_false)
            if each.is_hard and (log_unit := grounded.log_unit([each.holding])):
                units[v] = math.exp(min(log_unit, 700))
        needed = model.needed([self._asked, *likelihoods])
        if len(needed) > _MOST_VARIABLES:
            raise too_large(f"{self._question} depends on {len(needed):,} variables")
        fixed = {
            v: int(own.argmax())
            for v, own in likelihoods.items()
            if v != self._asked and own.sum() == own.max() == 1
        }
        spare = [own.name for v, own in enumerate(model.variables) if own.name and v not in needed]
        if spare:
            self._step("Leave out what is neither asked, observed, nor a cause of those")
            self.blocks.append(prose(f"{first_few(spare)}: summing over each gives 1"))
        self._step("Make a factor of each table" + ", at the observed values" * bool(fixed))
        for v in needed:
            if v in model.conditionals:
                scope, table = model.conditionals[v]
                origin = _conditional(model, scope, fixed) + ", as a density" * (v in units)
                self._add(origin, Factor(scope, table * units.get(v, 1.0)).at(fixed))
            elif not any(v in factor.scope for _, factor in model.potentials):
                self._add(
                    "1, for a free variable", Factor((v,), np.ones(model.sizes([v]))).at(fixed)
                )
        for origin, factor in model.potentials:
            self._add(origin, factor.at(fixed))
        for v in (v for v in likelihoods if v not in fixed):
            self._add("the likelihood of the evidence", Factor((v,), likelihoods[v]))

    def _reserve(self, scope: Sequence[int]) -> None:
        size = math.prod(self._model.sizes(scope))
        self.room -= size
        if size > _MOST_ENTRIES:
            names = first_few(self._model.names(scope))
            raise too_large(f"a factor over {names} has {count_text(size)} entries")
        if self.room < 0:
            raise too_large(f"the factors have over {_MOST_IN_ALL:,} entries", "ask one query")

    def _add(self, origin: str, factor: Factor) -> str:
        self._reserve(factor.scope)
        name, variables = f"f{len(self._shown) + 1}", self._model.variables
        self._shown.append(Shown(name, origin, dict(variables[v] for v in factor.scope), factor[1]))
        self._live[name] = factor
        words = [f"{name}({', '.join(self._model.names(factor.scope))})", "=", *origin.split(" ")]
        if factor.scope:
            self.blocks += [Line(words), self._grid(name, factor)]
        else:
            self.blocks.append(Line([*words, "=", number(float(factor.table))]))
        return name

    def _grid(self, name: str, factor: Factor) -> Grid:
        """The values of the last variable go across, where they fit."""
        variables = [self._model.variables[v] for v in factor.scope]
        *rest, last = variables

        def laid_out(down: Sequence[Any], across: list[str]) -> Grid:
            cases = itertools.product(*(own.values for own in down))
            rows = zip(cases, factor.table.reshape(-1, len(across)).tolist(), strict=True)
            head = [*(own.name for own in down), *across]
            return Grid([head, *([*case, *map(number, row)] for case, row in rows)])

        wide = laid_out(rest, [f"{last.name}={value}" for value in last.values])
        return wide if rest and fits(wide) else laid_out(variables, [name])

    def _scope_with(self, v: int) -> list[int]:
        return sorted({u for own in self._live.values() if v in own.scope for u in own.scope} - {v})

    def _multiplied(self, names: list[str], scope: list[int]) -> str:
        if len(names) == 1:
            return names[0]
        if math.prod(self._model.sizes(scope)) > _MOST_ENTRIES:
            self._reserve(scope)
        return self._add(" * ".join(names), product([self._live.pop(n) for n in names], scope))

    def weights(self, first: list[int]) -> Any:
        """Those of the asked variable's values. After `first`, the smallest product goes next."""
        model, asked = self._model, self._asked
        hidden = sorted({v for factor in self._live.values() for v in factor.scope} - {asked})
        while hidden:
            v = next((v for v in first if v in hidden), None)
            if v is None:
                v = min(hidden, key=lambda u: math.prod(model.sizes([u, *self._scope_with(u)])))
            hidden.remove(v)
            self._order.append(v)
            self._step(f"Eliminate {model.variables[v].name}")
            names = [name for name, factor in self._live.items() if v in factor.scope]
            name = self._multiplied(names, [*self._scope_with(v), v])
            scope, table = self._live.pop(name)
            summed = Factor(tuple(u for u in scope if u != v), np.array(table.sum(scope.index(v))))
            self._add(f"the sum of {name} over {model.variables[v].name}", summed)
        self._step("Multiply what is left, and normalise" if len(self._live) > 1 else "Normalise")
        name = self._multiplied(list(self._live), [asked])
        weights, (title, values) = self._live[name].table, model.variables[asked]
        if total := weights.sum():
            self.blocks.append(prose(f"{self._question} = {name} / {number(total)}"))
            rows = [[v, number(w / total)] for v, w in zip(values, weights, strict=True)]
            self.blocks.append(Grid([[title, "probability"], *rows]))
        else:
            self.blocks.append(prose(f"{name} sums to 0, so what is given is impossible"))
        return weights

    def derivation(self, total: float) -> Derivation:
        return Derivation(self._question, self._model.names(self._order), self._shown, total)
