"""Putting a goal or a declaration to the engine from outside, and running it to its end.

`weather=rain` in a declaration is the atom `weather(rain)`, unless a body binds its left side.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator

from plang.errors import OutOfReach, PlangError, Source, Span, did_you_mean
from plang.ground.clauses.database import DISTRIBUTED, Database
from plang.ground.clauses.facts import FactRun, Packed, pack, unpack
from plang.ground.clauses.lowering import Lowering
from plang.ground.clauses.modes import BOUND
from plang.ground.clauses.predicates import Call, Predicate, Rule
from plang.ground.limits import sketch
from plang.ground.program import FALSE
from plang.ground.queries.values import with_spelling, with_values
from plang.ground.slg.calls import Style, call_pattern
from plang.ground.slg.engine import Engine
from plang.ground.slg.subgoals import final_answers
from plang.ground.slg.tables import Procedure, Task, run
from plang.syntax import locate, show
from plang.syntax.goals import CONNECTIVES, operands
from plang.syntax.program import TRUTH
from plang.syntax.terms import (
    NIL,
    Indicator,
    Struct,
    Term,
    Var,
    chain,
    indicator,
    is_ground,
    struct,
    unchain,
    variables,
)
from plang.syntax.unify import Arguments, arguments, rename_all, substitute_all, variables_in

_HOLDERS = {"=", ",", ";", "|", "\\+", "=>", "<=>"}  # the names of what may hold an assignment


def answers(
    engine: Engine, goal: Term, unknowns: list[Var], span: Span | None
) -> dict[Packed, int]:
    """The literal for each distinct value that the solutions of a goal give to `unknowns`."""
    return _answers_to(engine, _call(engine, goal, unknowns, span))


def answers_of_rule(engine: Engine, rule: Rule) -> dict[Packed, int]:
    """As `answers`, from one rule alone, whose arguments are distinct variables."""
    call = Call(rule.definition.clause.heads[rule.position].atom, rule.args, ())
    call.predicate, call.span = Predicate("", len(rule.args)), rule.definition.clause.span
    call.predicate.parts.append(rule)
    return _answers_to(engine, call)


def _answers_to(engine: Engine, call: Call) -> dict[Packed, int]:
    mode, key, _ = call_pattern(call.args)
    procedure = engine.procedure(call.predicate, mode, Style.ANY_ORDER)
    _finish(engine, _tables(engine, procedure, [key], call))
    return _answers_of(engine, procedure, key)


def is_declarative(engine: Engine, goal: Term) -> bool:
    call = _call(engine, goal, variables_in([goal]), None)
    return engine.shortcuts.is_declarative(call.predicate, call_pattern(call.args)[0])


def _call(engine: Engine, goal: Term, unknowns: list[Var], span: Span | None) -> Call:
    if span is None:
        span = Span(Source("<query>", text := sketch(goal)), 0, len(text))
    if type(goal) is Struct:
        goal = map_atoms(lambda atom: with_values(atom, engine), goal)
    lowering = Lowering(engine.database, engine.database.program, span)
    call = lowering.call(goal, unknowns)
    return call if variables_in(call.args) == unknowns else lowering.helper(goal, unknowns)


def _answers_of(engine: Engine, procedure: Procedure, key: Packed) -> dict[Packed, int]:
    if (found := procedure.fetch(key)) is not None:
        return found
    try:
        engine.raise_faults(table := procedure.tables[key])
    except PlangError as error:
        raise with_spelling(error, engine.database) from error.__cause__
    return {pack(values): literal for values, literal in final_answers(table)}


def holds(engine: Engine, goal: Term, span: Span | None) -> int:
    """A literal that says where a goal has a solution."""
    literal = engine.settled.get(goal)
    if literal is not None:
        return literal
    if is_ground(goal) and (predicate := own_predicate(engine, goal)):
        return each_holds(engine, predicate, [pack(arguments(goal))])[0]
    return engine.recorder.any_of(answers(engine, goal, [], span).values())


def each_holds(engine: Engine, predicate: Predicate, keys: list[Packed]) -> list[int]:
    """The literals of some ground atoms, given their packed arguments."""
    procedure = engine.procedure(predicate, BOUND * predicate.arity, Style.ANY_ORDER)
    if not procedure.is_facts:
        _finish(engine, _tables(engine, procedure, keys, None))
    found = list(map(procedure.fetch, keys))
    if None in found:
        found = [_answers_of(engine, procedure, key) for key in keys]
    return [answers.get((), FALSE) for answers in found]


def stated(
    engine: Engine, name: Indicator, names: Database | None = None
) -> Iterator[tuple[Arguments, Span]]:
    """The arguments of each possible solution of a predicate, clause by clause.

    What the body of a clause asserts holds for as long as its solutions are being given. `names`
    is the program that the formulas are about, if that is another.
    """
    predicate, database = engine.database.program.own.get(name), names or engine.database
    asks = name == ("query", 1)
    for part in list(predicate.parts) if predicate else ():
        if isinstance(part, FactRun):
            for row in [row for row in range(len(part.rows)) if row not in part.retracted]:
                yield with_atoms(part.rows[row], database, asks=asks), part.span(row)
            continue
        _, body, span, *_ = part.definition.clause
        args = with_atoms(part.args, database, body, asks)
        if body == "true":
            yield args, span
            continue
        unknowns = variables_in(args)
        with engine.isolated():
            found = _defined_answers(engine, body, unknowns, span)
            # An instance that is asked in vain does no harm, but one that is observed would.
            if name[0] == "evidence" and not engine.may_hold(
                engine.recorder.all_of(found.values())
            ):
                found = {values: own for values, own in found.items() if engine.may_hold(own)}
            for values in found:
                solution = dict(zip(unknowns, rename_all(unpack(values)), strict=True))
                yield substitute_all(args, solution), span


def with_atoms(
    args: Arguments, database: Database, body: Term = "true", asks: bool = False
) -> Arguments:
    """The arguments of a declaration, of which the first is a formula that may have assignments."""
    return (assigned(args[0], database, body, asks), *args[1:]) if may_assign(args[0]) else args


def _defined_answers(
    engine: Engine, goal: Term, unknowns: list[Var], span: Span
) -> dict[Packed, int]:
    """A declaration's body picks instances, so even an open world gives it only defined ones."""
    if not engine.setting.open_world:
        return answers(engine, goal, unknowns, span)
    predicates = list(engine.database.program.own.values())
    engine.open_world.ranges = False
    engine.clauses_changed(predicates)
    found = answers(engine, goal, unknowns, span)
    engine.open_world.ranges = True
    engine.clauses_changed(predicates)
    return found


def own_predicate(engine: Engine, goal: Term) -> Predicate | None:
    """The predicate of a goal, if the program itself defines it."""
    predicate = engine.database.program.own.get(indicator(goal) or ("", 0))
    return predicate if predicate and predicate.defined else None


def _tables(
    engine: Engine, procedure: Procedure, keys: Iterable[Packed], call: Call | None
) -> Task:
    for key in keys:
        if procedure.fetch(key) is None and key not in procedure.tables:
            yield engine.evaluate(procedure, key, call)


def _finish(engine: Engine, task: Task) -> None:
    engine.meter.restart()
    engine.faults.deferred.clear()
    try:
        run(task)
    except PlangError as error:
        if isinstance(error, OutOfReach) and engine.faults.deferred:  # the likelier cause
            raise engine.faults.deferred[0] from None
        raise with_spelling(engine.faults.at_own_goal(error), engine.database) from error.__cause__


def may_assign(formula: Term) -> bool:
    return type(formula) is Struct and formula.name in _HOLDERS


def map_atoms(change: Callable[[Term], Term], formula: Term) -> Term:
    if type(formula) is Struct and formula.name in (",", ";") and len(formula.args) == 2:
        parts = unchain(formula, formula.name)
        return chain([map_atoms(change, part) for part in parts], formula.name)
    if type(formula) is Struct and formula.name in ("|", "\\+", "=>", "<=>"):
        return struct(formula.name, tuple(map_atoms(change, arg) for arg in formula.args))
    return change(formula)


def assigned(formula: Term, database: Database, body: Term = "true", asks: bool = False) -> Term:
    """The formula with an atom for each assignment. One that only `asks` may compare any terms."""
    if not may_assign(formula):
        return formula
    bound = variables(body)
    return map_atoms(lambda atom: _atom(atom, database, bound, asks), formula)


def _atom(atom: Term, database: Database, bound: Collection[Var], asks: bool) -> Term:
    if indicator(atom) != ("=", 2):
        return atom
    subject, value = arguments(atom)
    if type(subject) is Var:  # a network's names may start with a capital
        if subject in bound or not database.defines((subject.name, 1)):
            return atom
        state = value.name if type(value) is Var and value not in bound else value
        return struct(subject.name, (state,))
    name, arity = indicator(subject) or (NIL, 0)
    if name == NIL or (arity and indicator(value) == (name, arity)):
        return atom
    truth, valued = TRUTH.get(show(value).lower()), struct(name, (*arguments(subject), value))
    literal = subject if truth else struct("\\+", (subject,))
    if database.defines((name, arity)) and truth is not None:
        return literal
    if database.defines((name, arity + 1)):
        return valued
    if arity or not is_ground(value) or value == subject:
        return atom
    if database.defines((name, 0)):
        raise PlangError(f"`{name}` is true or false, and cannot be `{show(value)}`")
    if database.defines(DISTRIBUTED):
        return struct("~=", (subject, value))
    if database.open_world:
        return valued if truth is None else literal
    # As an atom it is refused, with the name that may have been meant.
    known = [key[0] for key in database.program.own if key[1] == 1 and database.defines(key)]
    return atom if asks and not did_you_mean(name, known) else valued


def refuse_binding(observed: Term, span: Span | None) -> None:
    """An `=` that only gives a variable a value holds in every world, and observes nothing."""
    atoms = operands(observed, CONNECTIVES) if may_assign(observed) else []
    used = variables_in([atom for atom in atoms if indicator(atom) != ("=", 2)])
    for atom in (atom for atom in atoms if indicator(atom) == ("=", 2)):
        for loose in (variable for variable in variables(atom) if variable not in used):
            message = f"this observation only gives the logic variable `{loose.name}` a value"
            hint = "a name starts with a small letter, or stands in single quotes"
            raise PlangError(message, span and locate(span, atom), hint)
