"""The goals that compare and measure continuous and counting variables."""

from __future__ import annotations

import math

from plang.errors import PlangError
from plang.ground.arithmetic import (
    COMPARISONS,
    evaluate,
    result,
)
from plang.ground.continuous.discretisation import Cut, Discretisation
from plang.ground.continuous.distributions import Distribution
from plang.ground.continuous.thresholds import Comparison, Interval, inexpressible
from plang.ground.continuous.variables import Cases, Measurement
from plang.ground.limits import sketch
from plang.ground.program import FALSE, TRUE
from plang.ground.registry import Rows
from plang.ground.slg.calls import Style
from plang.ground.slg.subgoals import Context
from plang.ground.slg.tables import Returning
from plang.syntax.terms import Term, Var, is_ground, struct
from plang.syntax.unify import Arguments, arguments, rename_all, substitute, substitute_all, unify

_MOST_VALUES = 100_000  # of a counting variable, for listing them


def compare(operator: str, context: Context, left: Term, right: Term) -> Returning[Rows]:
    """A comparison, or `is`, in a program that has random variables."""
    random = _random_variables(context, right) | _random_variables(context, left)
    if operator in ("is", "~=") and type(left if operator == "is" else right) is Var and random:
        return (yield from _each_value(context, operator, left, right))
    if not random and operator == "is":
        return [((result(right), right), TRUE)]
    if not random and operator != "~=":
        return (
            [((left, right), TRUE)]
            if COMPARISONS[operator](evaluate(left), evaluate(right))
            else []
        )
    if not random:
        raise PlangError(
            f"nothing gives `{sketch(left)}` a distribution", help="write `x ~ normal(0, 1).`"
        )
    if len(random) > 1:
        raise inexpressible(left, right)
    comparison = Comparison(left, right, *random)
    cases = yield from _cases(context, comparison.variable)
    if operator in ("~=", "is", "=:=", "=\\="):
        _check_equality(context, comparison.variable, operator, [grid for grid, _ in cases])
    if operator == "~=" and cases and context.engine.measured is not None:
        _check_bounded(comparison, cases)
        _note_measurement(context.engine.measured, comparison, cases)
    recorder = context.engine.recorder
    ways = [
        recorder.all_of([case, grid.between(*interval)])
        for grid, case in cases
        for interval in _intervals(comparison, operator, grid.distribution)
    ]
    return [((left, right), recorder.any_of(ways))]


def note_cases(context: Context, variable: Term) -> Returning[Rows]:
    context.engine.random_variables.cases[variable] = yield from _cases(context, variable)
    return [((variable,), TRUE)]


def _intervals(comparison: Comparison, operator: str, distribution: Distribution) -> list[Interval]:
    if operator == "~=" and not distribution.counts:
        return [(Cut(comparison.value(), False), Cut(comparison.value(), True))]
    most = (
        distribution.high if distribution.counts and distribution.high <= _MOST_VALUES else math.inf
    )
    return comparison.intervals(
        operator if operator in COMPARISONS else "=:=", distribution.counts, most
    )


def _check_bounded(comparison: Comparison, cases: Cases) -> None:
    if any(
        not grid.distribution.counts and grid.is_unbounded_at(comparison.value())
        for grid, _ in cases
    ):
        raise PlangError(
            f"the density of `{sketch(comparison.variable)}` is infinite at "
            f"{comparison.value():g}, so that value cannot be measured",
            help="observe the interval that the reading stands for, as in `evidence(x < 0.005)`",
        )


def _note_measurement(measured: list[Measurement], comparison: Comparison, cases: Cases) -> None:
    if comparison.is_bare:
        measured.append(Measurement(comparison.variable, comparison.value(), cases, 0.0))
    elif not cases[0][0].distribution.counts:
        log_slope = math.log(abs(comparison.line().slope))
        measured.append(Measurement(comparison.variable, comparison.value(), cases, log_slope))


def _random_variables(context: Context, expression: Term) -> set[Term]:
    found, pending = set(), [expression]
    while pending:
        term = pending.pop()
        if term in context.engine.random_variables:
            found.add(term)
        else:
            pending += arguments(term)
    return found


def _cases(context: Context, variable: Term) -> Returning[Cases]:
    """Each distribution of a variable, and where it is the first whose clause applies."""
    if not is_ground(variable):
        raise PlangError(
            f"the random variable `{sketch(variable)}` has an argument with no value yet",
            help="bind it in an earlier goal",
        )
    engine, recorder = context.engine, context.engine.recorder
    clauses = engine.random_variables.clauses(variable)
    written = [(*clause.args, clause.body) for clause in clauses if clause.body is not None]
    if len(written) < len(clauses) or engine.database.may_change:
        written = [(variable, unknown := Var(), struct("~", (variable, unknown)))]
    ways: dict[Term, list[int]] = {}
    none_before = TRUE
    for name, *parts in map(rename_all, written):
        distribution, body = substitute_all(parts, unify(name, variable) or {})
        for own, applies in (yield from _distributions(context, distribution, body)):
            if none_before != FALSE and applies != FALSE:
                ways.setdefault(own, []).append(recorder.all_of([none_before, applies]))
                none_before = recorder.all_of([none_before, applies ^ 1])
        if none_before == FALSE:
            break
    grids = engine.random_variables.grids_of(variable, list(ways))
    return list(zip(grids, map(recorder.any_of, ways.values()), strict=True))


def _distributions(
    context: Context, distribution: Term, body: Term
) -> Returning[list[tuple[Term, int]]]:
    """What one clause gives, and where, in order.

    An uncertain recursion has too many proofs to list, so it may give only one in each world.
    """
    if body == "true":
        return [(distribution, TRUE)]
    subgoal = context.subgoal(body)
    if is_ground(distribution):
        return [(distribution, (yield from subgoal.holds()))]
    engine, recorder = context.engine, context.engine.recorder
    recurses = engine.analysis.recurses_by_chance(subgoal.call.predicate)
    found = yield from subgoal.solutions(Style.IN_ORDER) if recurses else subgoal.up_to_certain()
    given = [(substitute(distribution, solution), applies) for solution, applies in found]
    if recurses:
        ways: dict[Term, list[int]] = {}
        for own, applies in given:
            ways.setdefault(own, []).append(applies)
        _, several = recorder.some_and_several(map(recorder.any_of, ways.values()))
        engine.assumed[several] = PlangError(
            "a recursion may give a random variable several distributions in one world",
            context.definition.clause.span,
            "make them exclusive, or say which holds with `once(...)`",
        )
    return given


def _check_equality(
    context: Context, variable: Term, operator: str, grids: list[Discretisation]
) -> None:
    if all(grid.distribution.counts for grid in grids):
        return
    if any(grid.distribution.counts for grid in grids):
        raise PlangError(
            f"`{sketch(variable)}` counts in some worlds and is continuous in others, so it has "
            "neither a probability nor a density at one value",
            help="compare it with `<` and `>`",
        )
    engine = context.engine
    if operator != "~=" or engine.measured is None or len(engine.scheduler.open) > 1:
        raise PlangError(
            f"`{sketch(variable)}` is continuous, so any one value has probability 0",
            help="ask about an interval, or observe a measurement with `evidence(x ~= 1.5)`",
        )


def _each_value(context: Context, operator: str, left: Term, right: Term) -> Returning[Rows]:
    """`count ~= N` and `N is count` give each value of a variable that has finitely many."""
    variable = right if operator == "is" else left
    cases = (
        (yield from _cases(context, variable))
        if variable in context.engine.random_variables
        else []
    )
    if not cases or any(
        not grid.distribution.counts or grid.distribution.high > _MOST_VALUES for grid, _ in cases
    ):
        raise PlangError(
            f"the values of `{sketch(variable)}` cannot be listed",
            help="only a binomial variable's can; compare any other with numbers",
        )
    recorder = context.engine.recorder
    rows: list[tuple[Arguments, int]] = []
    for grid, case in cases:
        for value in range(int(grid.distribution.high) + 1):
            row = (value, right) if operator == "is" else (left, value)
            rows.append(
                (row, recorder.all_of([case, grid.between(Cut(value, False), Cut(value, True))]))
            )
    return rows
