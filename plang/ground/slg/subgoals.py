"""Solving one goal that is not a plain call: a built-in, a negation, or `call/N`."""

from __future__ import annotations

from itertools import repeat
from typing import NamedTuple, TypeAlias

from plang.errors import PlangError, Span
from plang.ground.clauses import mistakes
from plang.ground.clauses.facts import Packed, pack, unpack
from plang.ground.clauses.loading import placed
from plang.ground.clauses.lowering import Lowering
from plang.ground.clauses.predicates import (
    Call,
    Control,
    Definition,
    Dynamic,
    Goal,
    Negation,
    Predicate,
    Primitive,
)
from plang.ground.limits import sketch
from plang.ground.program import FALSE, NONE, TRUE
from plang.ground.registry import Builtin, Kind, Rows
from plang.ground.slg.calls import Style, call_pattern
from plang.ground.slg.changes import ran_already
from plang.ground.slg.engine import Engine
from plang.ground.slg.plans import JoinPlan
from plang.ground.slg.tables import AnswerTable, Returning
from plang.syntax import locate
from plang.syntax.terms import Term, Var, compound, indicator, standard_key, variables
from plang.syntax.unify import (
    Arguments,
    Bindings,
    all_ground,
    arguments,
    has_numbered,
    rename_all,
    substitute,
    substitute_all,
    unify_all,
    variables_in,
)


class Context(NamedTuple):
    """Where a goal is being solved."""

    engine: Engine
    plan: JoinPlan
    table: AnswerTable
    bindings: Bindings

    @property
    def definition(self) -> Definition:
        return self.plan.rule.definition

    def place(self, term: Term) -> Span:
        return locate(self.definition.clause.span, term)

    def placed(self, error: PlangError, term: Term) -> PlangError:
        return error if error.diagnostic.span else placed(error, self.place(term))

    def subgoal(self, goal: Term) -> Subgoal:
        database = self.engine.database
        lowering = Lowering(database, database.program, self.definition.clause.span)
        return Subgoal(lowering.call(goal, variables(goal)), {}, self)

    def note_change(self, goal: Term) -> None:
        self.engine.changes.note(goal, self.definition.clause.span, self.engine.scheduler.open)


def resolve(goal: Dynamic, bindings: Bindings, context: Context) -> Goal:
    """The goal that `call/N` stands for now."""
    called, *extra = substitute_all(goal.args, bindings)
    name = indicator(called)
    if name is None and called is goal.term and type(called) is not Var:
        hint = f"a probability stands before the head, as in `{sketch(called)}::wet :- rain.`"
        is_probability = isinstance(called, float) and 0 <= called <= 1
        message = f"`{sketch(called)}` is not a goal"
        raise PlangError(message, context.place(called), hint if is_probability else None)
    if name is None:
        what = f"`{sketch(goal.args[0])}` is called as a goal, but"
        fault = "has no value yet" if type(called) is Var else f"is `{sketch(called)}`"
        raise PlangError(f"{what} {fault}", context.place(goal.term))
    term = compound(name[0], *arguments(called), *extra)
    if has_numbered(term):  # the goal may become a clause, which needs variables of its own
        bindings |= {variable: Var(variable.name) for variable in variables(term)}
        term = substitute(term, bindings)
    database, definition = context.engine.database, context.definition
    scope = database.scope_for(term, definition.scope)
    lowering = Lowering(database, scope, definition.clause.span)
    resolved = lowering.goal(term, variables(term))
    resolved.slot = goal.slot
    bindings[goal.slot] = TRUE
    tentative = indicator(goal.term) == ("try_call", len(goal.args))
    if tentative and type(resolved) is Call and not resolved.predicate.defined:
        return lowering.goal("fail", ())
    return resolve(resolved, bindings, context) if type(resolved) is Dynamic else resolved


def solve_builtin(
    goal: Goal, context: Context
) -> Returning[tuple[list[Var], list[tuple[Packed, int]], bool]]:
    """The variables that a built-in or a negation binds, its answers, and if those are ground."""
    if type(goal) is Negation:
        literal = yield from _denied(goal, context)
        return [], [] if literal == FALSE else [((), literal)], True
    args = substitute_all(goal.args, context.bindings)
    try:
        if type(goal) is Primitive:
            return _answers(args, _rows(goal, args))
        return _answers(args, (yield from _control(goal, args, context)))
    except PlangError as error:
        raise context.placed(error, goal.term) from error.__cause__


def _rows(goal: Primitive, args: Arguments) -> Rows:
    """What a built-in offers for its arguments to be unified with."""
    builtin = goal.builtin
    _check_modes(goal, args)
    if builtin.kind is Kind.RELATION:
        return zip(builtin.run(*args), repeat(TRUE))
    if builtin.kind is Kind.TEST:
        return [(args, TRUE)] if builtin.run(*args) else []
    value = builtin.run(*args[:-1])
    return [] if value is None else [((*args[:-1], value), TRUE)]


def _answers(args: Arguments, rows: Rows) -> tuple[list[Var], list[tuple[Packed, int]], bool]:
    """The variables that the rows bind, their values in each, and whether those are ground."""
    solutions: list[tuple[Bindings, int]] = []
    for row, literal in rows:
        bindings: Bindings = {}
        if literal != FALSE and (row is args or unify_all(row, args, bindings)):
            solutions.append((bindings, literal))
    if not solutions or not (unknowns := variables_in(args)):
        return [], [((), literal) for _, literal in solutions], True
    unknowns = [v for v in unknowns if any(v in bindings for bindings, _ in solutions)]
    values = [substitute_all(unknowns, bindings) for bindings, _ in solutions]
    answers = [(pack(row), solution[1]) for row, solution in zip(values, solutions, strict=True)]
    return unknowns, answers, all(map(all_ground, values))


def ground_solutions(goal: Primitive, args: Arguments) -> list[Packed] | None:
    """What each solution of a built-in binds; None unless it makes the arguments ground."""
    unknowns, answers, ground = _answers(args, _rows(goal, args))
    if answers and goal.binds and not (ground and unknowns == variables_in(args)):
        return None
    return [values for values, _ in answers]


def _check_modes(goal: Primitive | Control, args: Arguments) -> None:
    for at, arg in enumerate(args):
        if type(arg) is Var and goal.builtin.parameters[at][0] == "+":
            raise mistakes.unbound_input(goal.args[at], goal.builtin)


def _denied(goal: Negation, context: Context) -> Returning[int]:
    """The literal of a negation."""
    bindings = context.bindings
    for variable in goal.required:
        if type(substitute(variable, bindings)) is Var:
            raise mistakes.unbound_in_negation(variable, context.place(goal.term))
    if isinstance(goal.inner, Call):
        return (yield from Subgoal(goal.inner, bindings, context).holds()) ^ 1
    args = substitute_all(goal.inner.args, bindings)
    try:
        return FALSE if _answers(args, _rows(goal.inner, args))[1] else TRUE
    except PlangError as error:
        raise context.placed(error, goal.inner.term) from None


def unforced(call: Call, head: Arguments) -> Primitive:
    """A last goal for a body, which fails if an answer with variables has become a forced atom."""
    predicate = call.predicate

    def test(*terms: Term) -> bool:
        args, passed_on = terms[: predicate.arity], variables_in(terms[predicate.arity :])
        if any(variable in passed_on for variable in variables_in(args)):
            refuse_if_forced(predicate, args)
        return predicate.forced[args]

    goal = Primitive(call.term, (*call.args, *head), ())
    goal.builtin = Builtin("unforced", ("?",) * len(goal.args), "", Kind.TEST, test)
    return goal


def refuse_if_forced(predicate: Predicate, answer: Arguments) -> None:
    """No term says "all instances but this one"."""
    for args in () if all_ground(answer) else predicate.forced.false_ones():
        if unify_all(answer, args, {}):
            name = predicate.name
            raise mistakes.covers_forced(compound(name, *answer), compound(name, *args))


def final_answers(table: AnswerTable) -> list[tuple[Arguments, int]]:
    """The answers of a complete table, for a caller that will not bind them further."""
    rows = [(rename_all(unpack(values)), literal) for values, literal in table.items()]
    if table.procedure.predicate.forced and not table.ground:
        args = table.procedure.arguments(table.key)
        for row, _ in rows:
            answer = substitute_all(args, dict(zip(variables_in(args), row, strict=True)))
            refuse_if_forced(table.procedure.predicate, answer)
    return rows


def _control(goal: Goal, args: Arguments, context: Context) -> Returning[Rows]:
    assert type(goal) is Control
    builtin = goal.builtin
    _check_modes(goal, args)
    if builtin.kind is not Kind.CONTROL:
        context.engine.load(compound(builtin.name, *args), context.definition.clause.span)
        return [(args, TRUE)]
    subgoal = [Subgoal(goal.inner, context.bindings, context)] if goal.inner else []
    rows = builtin.run(context, *subgoal, *args)
    return rows if isinstance(rows, list) else (yield from rows)


Solutions: TypeAlias = list[tuple[Bindings, int]]  # what each binds, and its literal


class Subgoal(NamedTuple):
    """The goal that was passed to a control built-in."""

    call: Call
    bindings: Bindings
    context: Context

    def holds(self) -> Returning[int]:
        """A literal that says where it has some solution."""
        engine, plan, owner, solved = self.context
        mode, key, _ = call_pattern(substitute_all(self.call.args, self.bindings))
        procedure = engine.procedure(self.call.predicate, mode, Style.ANY_ORDER)
        return engine.exists(procedure, self.call, key, owner, plan.guard(solved))

    def solutions(self, style: Style, in_all_worlds: bool = False) -> Returning[Solutions]:
        """Where a recursion leaves their order open, distinct solutions are in the standard order.

        Unless the goal is run `in_all_worlds`, it can go wrong only where it is reached.
        """
        solutions, ordered = yield from self._solved(style, in_all_worlds)
        if ordered is not None:
            solutions.sort(key=lambda pair: list(map(standard_key, pair[0].values())))
        return solutions

    def up_to_certain(self) -> Returning[Solutions]:
        """Its proofs in Prolog's order, at least as far as one that holds in every world."""
        engine = self.context.engine
        changes, before = engine.changes, engine.changes.count
        solutions, ordered = yield from self._solved(Style.IN_ORDER, False)
        if len(solutions) <= 1 or (ordered != 0 and solutions[0][1] == TRUE):
            return solutions[:1]
        if engine.shortcuts.enabled and engine.analysis.recurses_by_chance(self.call.predicate):
            # Its proofs may be far too many, and their order is of no account if one answer holds.
            _, several = engine.recorder.some_and_several(literal for _, literal in solutions)
            if not engine.may_hold(several):
                return solutions
        if changes.count != before:
            raise ran_already(self.call.term)
        return (yield from self.solutions(Style.EACH_PROOF))

    def _solved(self, style: Style, in_all_worlds: bool) -> Returning[tuple[Solutions, int | None]]:
        """The solutions, and their table's `ordered`. The goal must not depend on its caller."""
        call, (engine, plan, owner, solved) = self.call, self.context
        mode, key, unknowns = call_pattern(substitute_all(call.args, self.bindings))
        procedure = engine.procedure(call.predicate, mode, style)
        if procedure.fetch(key) is None and key not in procedure.tables:
            yield engine.evaluate(procedure, key, call)
        if (answers := procedure.fetch(key)) is not None:
            pairs = answers.items()
            return [(dict(zip(unknowns, unpack(v), strict=True)), lit) for v, lit in pairs], None
        table = procedure.tables[key]
        if table.place != NONE:
            raise PlangError(
                f"all solutions of `{sketch(call.term)}` are needed here, but they depend on this "
                "goal",
                self.context.place(call.term),
                "collect them in a predicate that the recursion does not pass through",
            )
        if in_all_worlds:
            engine.raise_faults(table)
        else:
            engine.faults.inherit(table, owner, plan.guard(solved))
        rows = final_answers(table)
        return [(dict(zip(unknowns, row, strict=True)), lit) for row, lit in rows], table.ordered
