"""A program's `t(...)` weights as parameters."""

from __future__ import annotations

import math
from collections.abc import Iterator
from decimal import Context, Decimal
from typing import NamedTuple

import numpy as np

from plang.arrays import Floats, ints, ragged, starts
from plang.errors import PlangError, Source, Span
from plang.graph.build import Built
from plang.graph.factor_graph import FactorGraph
from plang.ground.arithmetic import evaluate_float
from plang.ground.clauses.weights import starting_values
from plang.ground.program import GroundProgram
from plang.syntax import show
from plang.syntax.program import Clause, SoftFormula, Statement, is_learnable
from plang.syntax.terms import Term, is_ground, make_list, standard_key
from plang.syntax.unify import arguments, substitute, unify
from plang.tasks.learning.parameters import Parameters
from plang.tasks.learning.rewriting import Instance, rewritten, with_consulted
from plang.theory.columns import Seen
from plang.theory.grounded import GroundedProgram
from plang.theory.job import Job
from plang.theory.program import ProgramTheory, as_program
from plang.theory.text import ProgramText
from plang.theory.theory import Theory

_DIGITS, _WEIGHT_DECIMALS = 12, 5
_EXACT = Context(prec=400)  # enough digits for one minus any float
_HEAVIEST = 700.0  # the weight beyond which a soft formula's factor would underflow


class _Mark(NamedTuple):
    """One `t(...)` in the text."""

    span: Span
    weight: Term
    label: Term  # the head or the formula that it weighs
    head: int  # its position among its clause's heads

    @property
    def initial(self) -> float | None:
        first = arguments(self.weight)[0]
        return _number(first, self.span) if is_ground(first) else None


class _Site:
    """A statement with marks. It has one group of shares for each instance of the marks.

    A lone head has the shares (fails, holds), and a soft formula (fails, holds) too. A disjunction
    has one share for each mark, of the `room` that its other heads leave.
    """

    def __init__(self, statement: Clause | SoftFormula, marks: list[_Mark]) -> None:
        self.span, self.marks = statement.span, marks
        self.is_soft = isinstance(statement, SoftFormula)
        heads = statement.heads if isinstance(statement, Clause) else ()
        self.is_disjunction = len(heads) > 1
        fixed = [h.weight for h in heads if h.weight is not None and not is_learnable(h.weight)]
        if not all(map(is_ground, fixed)):
            hint = "write a number for each head that is not learned"
            raise PlangError("a learnable disjunction has a computed head", self.span, hint)
        self.room = max(0.0, 1 - math.fsum(_number(weight, self.span) for weight in fixed))
        self.rows: dict[Instance, list[list[int]]] = {}  # of tied entries

    def resting(self) -> list[float]:
        given = [mark.initial for mark in self.marks]
        if self.is_soft:
            odds = math.exp(min(max(given[0] or 0.0, -_HEAVIEST), _HEAVIEST))
            return [1 / (1 + odds), odds / (1 + odds)]
        for mark, initial in zip(self.marks, given, strict=True):
            if initial is not None and not 0 <= initial <= 1:
                raise PlangError(f"a probability cannot start at {initial:g}", mark.span)
        none, *shares = starting_values(given, self.room, not self.is_disjunction)
        if not self.is_disjunction:
            return [none, *shares]
        # EM never leaves 0, so only a written start may be that.
        pairs = zip(shares, given, strict=True)
        shares = [share or (start is None) / len(given) for share, start in pairs]
        return [share / sum(shares) if any(shares) else 1 / len(shares) for share in shares]

    def numbers(self, shares: list[float]) -> list[Decimal]:
        """Per mark. A disjunction's are rounded so that they still leave nothing over, and a lone
        head so that the rarer of its outcomes keeps its digits."""
        if self.is_soft:
            fails, holds = (max(share, math.exp(-_HEAVIEST)) for share in shares)
            return [round(_rounded(math.log(holds) - math.log(fails)), _WEIGHT_DECIMALS)]
        if not self.is_disjunction:
            fails, holds = shares
            return [_rounded(holds) if holds <= fails else _EXACT.subtract(1, _rounded(fails))]
        numbers = [_rounded(self.room * share) for share in shares]
        excess = sum(numbers) - _rounded(self.room)
        numbers[numbers.index(max(numbers))] -= excess
        return numbers


class LearnableProgram:
    default_prior = 0.0

    def __init__(self, job: Job, grounded: GroundedProgram, graph: FactorGraph) -> None:
        theory = as_program(job.theory)
        assert theory
        self.theory, self.values = theory, graph.values.copy()
        self.sites = [
            site for statement in theory.grounder.statements if (site := _site_of(statement))
        ]
        _check_instances_agree(self.sites)
        ground = grounded.ground
        for decision in ground.choices.decisions:
            span, hint = ground.origins[ground.choices.origin[decision]], "fix it with `do(...)`"
            raise PlangError("the examples depend on this decision", span, hint)
        self._tie(ground, grounded.built)
        if not self.sites:
            hint = "write `t(_)` in place of each number to learn, as in `t(_)::rain.`"
            raise PlangError("the model has nothing to learn", help=hint)
        rows = (row for site in self.sites for own in site.rows.values() for row in own)
        grounded.check_varied(ints([entry for row in rows for entry in row]), job.budget)

    def _tie(self, ground: GroundProgram, built: Built) -> None:
        marks = {mark.span: (site, mark) for site in self.sites for mark in site.marks}
        for parameter in ground.learnable_outcomes.values():
            if parameter.span not in marks:
                hint = "write the clause in the program, where the learned number can be put"
                raise PlangError("an asserted `t(...)` cannot be learned", parameter.span, hint)
        state = built.outcome_state.tolist()
        for outcome, parameter in ground.learnable_outcomes.items():
            site, mark = marks[parameter.span]
            if mark is site.marks[0]:
                none = outcome - 1 - mark.head
                row = [state[none + 1 + mark.head] for mark in site.marks]
                self.values[row] = site.room
                if state[none] >= 0:
                    self.values[state[none]] = not site.is_disjunction
                row = row if site.is_disjunction else [state[none], *row]
                site.rows.setdefault(parameter.instance, []).append(row)
        for penalty, parameter in ground.learnable_penalties.items():
            holds, fails = built.penalty_entries(ints(penalty))
            row = [int(fails), int(holds)]
            self.values[row] = 1
            marks[parameter.span][0].rows.setdefault(parameter.instance, []).append(row)

    def _groups(self) -> Iterator[tuple[_Site, Instance]]:
        """Each site's instances in standard order; a site that was never used has one group."""
        for site in self.sites:
            for instance in sorted(site.rows, key=lambda i: [*map(standard_key, i)]) or [()]:
                yield site, instance

    def parameters(self, rng: np.random.Generator) -> Parameters:
        resting: list[float] = []
        shares: list[int] = []
        sizes, is_free, rows, soft = [], [], [], []
        for site, instance in self._groups():
            own = site.resting()
            for row in site.rows.get(instance, ()):
                rows.append(row)
                shares += range(len(resting), len(resting) + len(own))
            sizes.append(len(own))
            soft += [len(resting)] * site.is_soft
            resting += own
            is_free += [any(mark.initial is None for mark in site.marks)] * len(own)
        at_rest = np.array(resting)
        plain = Parameters(
            starts(sizes), at_rest, at_rest, *ragged(rows), ints(shares), self.values, ints(soft)
        )
        noise = np.where(is_free, rng.uniform(1, 2, len(resting)), 1)  # to break symmetries
        return plain._replace(initial=plain.normalised(at_rest * noise, at_rest))

    def counts(self, seen: Seen, weights: Floats) -> None:
        """Every example needs inference."""

    def _numbers(self, shares: Floats) -> Iterator[tuple[_Site, _Mark, Instance, Decimal]]:
        first = 0
        for site, instance in self._groups():
            last = first + (len(site.marks) if site.is_disjunction else 2)
            for mark, number in zip(
                site.marks, site.numbers(shares[first:last].tolist()), strict=True
            ):
                yield site, mark, instance, number
            first = last

    def named(self, shares: Floats) -> list[tuple[str, float]]:
        by_mark: dict[Span, list[tuple[str, float]]] = {}
        for _, mark, instance, number in self._numbers(shares):
            pattern = arguments(mark.weight)[1:]
            if len(instance) == len(pattern):
                bound = unify(make_list(pattern), make_list(instance)) or {}
                label = show(substitute(mark.label, bound))
                by_mark.setdefault(mark.span, []).append((label, float(number)))
        return [pair for pairs in by_mark.values() for pair in pairs]

    def _sources(self, shares: Floats) -> list[Source]:
        """Each source that was named, with numbers in place of its marks."""
        numbers: dict[Span, dict[Instance, dict[Span, Decimal]]] = {}
        for site, mark, instance, number in self._numbers(shares):
            numbers.setdefault(site.span, {}).setdefault(instance, {})[mark.span] = number
        for site in self.sites:  # the rows of one `cpt` need not have met the same instances
            resting = site.numbers(site.resting())
            instances = numbers[site.span]
            if len(instances) > 1:
                instances.pop((), None)
            for of_instance in instances.values():
                for mark, number in zip(site.marks, resting, strict=True):
                    of_instance.setdefault(mark.span, number)
        operators = self.theory.operators
        changed = rewritten(numbers, operators)
        named = {source: changed.get(source, source) for source in self.theory.text.sources}
        consulted = [new for old, new in changed.items() if old not in named]
        return [*(with_consulted(named, consulted, operators) if consulted else named).values()]

    def learned_theory(self, shares: Floats) -> Theory:
        text = self.theory.text
        learned_text = ProgramText.of(self._sources(shares), text.tables, text.functions)
        learned = ProgramTheory(learned_text, self.theory.setting)
        for site in filter(None, map(_site_of, learned.grounder.statements)):
            hint = "load its file with a directive of its own, `:- consult(FILE).`"
            raise PlangError("this `t(...)` cannot be written back", site.marks[0].span, hint)
        return learned


def _site_of(statement: Statement) -> _Site | None:
    if isinstance(statement, SoftFormula) and statement.weight_span:
        mark = _Mark(statement.weight_span, statement.weight, statement.formula, 0)
        return _Site(statement, [mark])
    if not isinstance(statement, Clause):
        return None
    marks = [
        _Mark(span, weight, atom, position)
        for position, (atom, weight, _, span) in enumerate(statement.heads)
        if span and weight
    ]
    return _Site(statement, marks) if marks else None


def _check_instances_agree(sites: list[_Site]) -> None:
    """So that each instance can be written as a clause of its own."""
    patterns: dict[Span, str] = {}
    for site in sites:
        for mark in site.marks:
            pattern = show(make_list(arguments(mark.weight)[1:]))
            if patterns.setdefault(site.span, pattern) != pattern:
                hint = "after the first, give each `t(...)` of a clause the same arguments"
                raise PlangError(
                    "this `t(...)` has other instances than the first", mark.span, hint
                )


def _number(term: Term, span: Span) -> float:
    try:
        return evaluate_float(term)
    except PlangError as error:
        raise PlangError(error.diagnostic.message, span) from None


def _rounded(number: float) -> Decimal:
    return Decimal(f"{number:.{_DIGITS}g}")
