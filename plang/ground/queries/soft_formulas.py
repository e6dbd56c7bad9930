"""Grounding Markov logic. A formula may have a million instances, so they are made in columns."""

from __future__ import annotations

import math
from collections.abc import Sequence
from operator import itemgetter

import numpy as np

from plang.arrays import Floats, Ints, ints
from plang.errors import PlangError, Span
from plang.ground.arithmetic import evaluate_float
from plang.ground.clauses.facts import Packed
from plang.ground.clauses.loading import placed
from plang.ground.clauses.lowering import bindable
from plang.ground.clauses.weights import parameter
from plang.ground.limits import sketch
from plang.ground.program import FALSE, TRUE
from plang.ground.queries.asking import answers, assigned, each_holds, holds, own_predicate
from plang.ground.queries.formulas import connective, domain, filler, instantiate, literal
from plang.ground.slg.engine import Engine
from plang.syntax import locate
from plang.syntax.goals import AND, IFF, IMPLIES, NOT, OR
from plang.syntax.program import SoftFormula, is_learnable
from plang.syntax.terms import Term, Var, is_ground, struct, variables
from plang.syntax.unify import arguments, is_flat, variables_in

HEAVIEST_WEIGHT = 100_000
_HEAVIEST_PIECE = 300


def weigh(engine: Engine, soft: SoftFormula) -> None:
    """Record a penalty for each ground instance of a soft formula that can be broken."""
    soft = soft._replace(formula=assigned(soft.formula, engine.database, soft.body))
    weight, formula, body, span, weight_span = soft
    recorder = engine.recorder
    unknowns = variables_in([*bindable(body), formula])
    if unknowns:
        rows, conditions = _instances(engine, soft, unknowns)
        parts = _Columns(engine, unknowns, rows, span).conjuncts(formula, negated=True)
        first, alike = _distinct_rows([conditions, *parts])
        column = recorder.gates([[each[first] for each in (conditions, *parts)]])[alike]
        kept = (column != FALSE).nonzero()[0]
        broken = column[kept]
    else:
        applies = TRUE if body == "true" else literal(engine, body, span)
        found = recorder.all_of([applies, literal(engine, formula, span) ^ 1])
        broken, rows, kept = ints([found] * (found != FALSE)), [()], ints([0] * (found != FALSE))
    if is_ground(weight):
        weights, numbers = [weight] * len(kept), np.full(len(kept), _strength(weight, span))
    else:
        weights = instantiate(weight, unknowns, [rows[row] for row in kept.tolist()])
        strengths = {each: _strength(each, span) for each in set(weights)}
        numbers = np.array([strengths[each] for each in weights])
    if is_learnable(weight):
        for penalty, each in enumerate(weights, len(recorder.broken)):
            recorder.learnable_penalties[penalty] = parameter(each, weight_span or span)
    else:
        broken, numbers = _pooled(broken, numbers)
    recorder.broken += broken.tolist()
    recorder.penalty_weight += numbers.tolist()
    recorder.penalty_origin += [recorder.origin(span)] * len(broken)


def _distinct_rows(columns: list[Ints]) -> tuple[Ints, Ints]:
    """One of each set of rows with the same literals, and the place of each row among those.

    Instances that differ only in what is certain are common, and need only one gate.
    """
    table = np.sort([column for column in columns if column.any()] or columns[:1], axis=0)
    key = table[0]
    for column in table[1:]:
        key = np.unique(key * (column.max() + 1) + column, return_inverse=True)[1]
    _, first, alike = np.unique(key, return_index=True, return_inverse=True)
    order = first.argsort()
    return first[order], order.argsort()[alike]


def _pooled(broken: Ints, weights: Floats) -> tuple[Ints, Floats]:
    """The instances that are always broken as one; and each heavy one in equal pieces, so that no
    exp(-weight) underflows to zero."""
    if (always := (broken == TRUE) & np.isfinite(weights)).sum() > 1:
        broken, weights = (
            np.append(broken[~always], TRUE),
            np.append(weights[~always], weights[always].sum()),
        )
    pieces = (
        np.ceil(abs(np.nan_to_num(weights, posinf=1, neginf=1)) / _HEAVIEST_PIECE)
        .clip(1)
        .astype(np.int64)
    )
    return broken.repeat(pieces), (weights / pieces).repeat(pieces)


def _instances(engine: Engine, soft: SoftFormula, unknowns: list[Var]) -> tuple[list[Packed], Ints]:
    """The values of the variables in each instance, and the literal of its body."""
    goal, further = soft.body, domain(soft.formula, bindable(soft.body))
    if further != "true":
        goal = struct(",", (goal, struct("possible", (further,))))
    found = answers(engine, goal, unknowns, soft.span)
    for variable in variables(soft.formula):
        place = unknowns.index(variable)
        values = set(map(itemgetter(place), found)) if len(unknowns) > 1 else found
        if not all(map(is_ground, values)):
            raise PlangError(
                f"`{variable.name}` has no value in this soft formula",
                locate(soft.span, variable),
                "say what it ranges over in a body: `1.5 :~ smokes(X) :- person(X).`",
            )
    return list(found), np.fromiter(found.values(), np.int64, len(found))


class _Columns:
    """The literals of the parts of a formula, with one entry for each instance."""

    def __init__(
        self, engine: Engine, unknowns: Sequence[Var], rows: Sequence[Packed], span: Span
    ) -> None:
        self._engine = engine
        self._unknowns = unknowns
        self._rows = rows
        self._span = span

    def conjuncts(self, formula: Term, negated: bool) -> list[Ints]:
        """Columns that all hold just where the formula does, or where it does not."""
        name, parts = connective(formula), arguments(formula)
        if name is None:
            return [self._goal(formula) ^ negated]
        if name in NOT:
            return self.conjuncts(parts[0], not negated)
        gates = self._engine.recorder.gates
        if name == IFF:
            left, right = (gates([self.conjuncts(part, False)]) for part in parts)
            return [gates([[left, right], [left ^ 1, right ^ 1]]) ^ negated]
        # `a ; b` is the negation of a conjunction, and so is `a => b`.
        columns = self.conjuncts(parts[0], name in OR) + self.conjuncts(parts[1], name not in AND)
        return columns if negated == (name in OR or name == IMPLIES) else [gates([columns]) ^ 1]

    def _goal(self, goal: Term) -> Ints:
        engine, predicate = self._engine, own_predicate(self._engine, goal)
        if predicate and is_flat(arguments(goal)):
            keys = list(map(filler(goal, self._unknowns), self._rows))
            distinct = list(dict.fromkeys(keys))
            literals = each_holds(engine, predicate, distinct)
        else:
            keys = instantiate(goal, self._unknowns, self._rows)
            distinct = list(dict.fromkeys(keys))
            literals = [holds(engine, each, self._span) for each in distinct]
        if len(distinct) < len(keys):
            of_key = dict(zip(distinct, literals, strict=True))
            return np.fromiter(map(of_key.__getitem__, keys), np.int64, len(keys))
        return ints(literals)


def _strength(weight: Term, span: Span) -> float:
    """The number that a soft formula's weight is. An unlearned `t(_)` has no effect."""
    if is_learnable(weight):
        initial = arguments(weight)[0]
        weight = 0 if type(initial) is Var else initial
    try:
        strength = evaluate_float(weight)
    except PlangError as error:
        raise placed(error, locate(span, weight)) from None
    if math.isnan(strength):
        raise PlangError(f"the weight `{sketch(weight)}` is not a number", span)
    if HEAVIEST_WEIGHT < abs(strength) < math.inf:
        message = f"the weight `{sketch(weight)}` is beyond the limit of {HEAVIEST_WEIGHT:,}"
        raise PlangError(message, span, "write `inf` for a formula that must hold")
    return strength
