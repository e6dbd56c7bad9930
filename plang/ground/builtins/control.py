"""The built-ins that take a goal.

Each gives a list of rows of its arguments, as a relation does, and with each row the literal where
it holds. One that has goals to solve first is a task that returns the list.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from plang.errors import PlangError
from plang.ground.arithmetic import as_term
from plang.ground.clauses.database import DISTRIBUTED
from plang.ground.limits import sketch
from plang.ground.program import FALSE, TRUE
from plang.ground.registry import Kind, Rows, register
from plang.ground.slg.calls import Style
from plang.ground.slg.subgoals import Context, Solutions, Subgoal
from plang.ground.slg.tables import Returning
from plang.syntax.program import HIDDEN
from plang.syntax.terms import CONS, NIL, Term, is_ground, list_items, make_list, struct
from plang.syntax.unify import canonical, numbered_copy, rename, substitute, substitute_all

_MOST_LISTS = 300_000  # that one `findall` over uncertain solutions may give
_MOST_ARGUMENTS = 9


def control(signature: str) -> Callable[[Any], Any]:
    """The function takes the context, the subgoal if a parameter has a `:`, and the arguments."""
    return register(signature, Kind.CONTROL)


def _lowered(signature: str, summary: str) -> None:
    """List a built-in that lowering turns into other goals."""

    def never_run() -> None: ...

    never_run.__doc__ = summary
    control(signature)(never_run)


for _count in range(_MOST_ARGUMENTS):
    _parameters = ", ".join([":Goal", *["?Argument"] * _count])
    _lowered(f"call({_parameters})", "Calls a goal, with any further arguments added to it.")
    _lowered(f"call_nc({_parameters})", "The same as `call`.")
    _lowered(f"try_call({_parameters})", "Like `call`, but fails where nothing defines the goal.")
_lowered("once(:Goal)", "In each world, the first solution of the goal there.")
_lowered("forall(:Condition, :Goal)", "The goal holds for every solution of the condition.")
_lowered("some(:Goal)", "The goal has a solution. Its variables get no values.")
_lowered("some(:Condition, :Goal)", "The goal holds for some solution of the condition.")
_lowered(f"{HIDDEN}none(:Goal)", "The condition of a `->` has no solution.")
_lowered(f"{HIDDEN}first(:Goal)", "The condition of a `->`.")


@control(f"{HIDDEN}first(:Goal, ?Wanted)")
def first(context: Context, subgoal: Subgoal, goal: Term, wanted: Term) -> Returning[Rows]:
    """In each world, the first solution there. `wanted` has the variables that are used later."""
    if is_ground(wanted):
        return [((goal, wanted), (yield from subgoal.holds()))]
    recorder = context.engine.recorder
    rows = []
    none_before = TRUE
    for solution, literal in (yield from subgoal.up_to_certain()):
        row = substitute_all((goal, wanted), solution)
        rows.append((row, recorder.all_of([none_before, literal])))
        none_before = recorder.all_of([none_before, literal ^ 1])
        if none_before == FALSE:
            break
    return rows


@control("findall(?Template, :Goal, -List)")
def findall(
    context: Context, subgoal: Subgoal, template: Term, goal: Term, _: Term
) -> Returning[Rows]:
    """In each world, the list of the template's instances, one for each proof of the goal."""
    solutions = yield from subgoal.solutions(Style.EACH_PROOF)
    lists = _lists(template, solutions, context)
    return [((template, goal, items), literal) for items, literal in lists]


@control("all_or_none(?Template, :Goal, -List)")
def all_or_none(
    context: Context, subgoal: Subgoal, template: Term, goal: Term, _: Term
) -> Returning[Rows]:
    """Like `findall`, but each solution counts once, however many proofs it has."""
    solutions = yield from subgoal.solutions(Style.IN_ORDER)
    lists = _lists(template, solutions, context)
    return [((template, goal, items), literal) for items, literal in lists]


@control("all(?Template, :Goal, -List)")
def all_(context: Context, subgoal: Subgoal, *args: Term) -> Returning[Rows]:
    """Like `all_or_none`, but fails where the list would be empty."""
    rows = yield from all_or_none(context, subgoal, *args)
    return [(row, literal) for row, literal in rows if row[-1] != NIL]


def _lists(template: Term, solutions: Solutions, context: Context) -> list[tuple[Term, int]]:
    """Each list that the solutions can make, and the literal where they make it.

    Lists grow from their ends, and equal ones are merged, so that counting takes polynomial time.
    A state also keeps what it has assumed of the atoms that earlier solutions need again.
    """
    engine, recorder = context.engine, context.engine.recorder
    first_use = {literal | 1: at for at, (_, literal) in reversed(list(enumerate(solutions)))}
    states: dict[tuple[Term, frozenset[int]], int] = {(NIL, frozenset()): TRUE}
    for at, (solution, literal) in reversed(list(enumerate(solutions))):
        item = rename(substitute(template, solution))
        ways: dict[tuple[Term, frozenset[int]], list[int]] = {}
        for (items, assumed), before in states.items():
            for value in (TRUE,) if literal == TRUE else (literal, literal ^ 1):
                if value ^ 1 not in assumed:
                    longer = struct(CONS, (item, items)) if value == literal else items
                    again = first_use[literal | 1] < at and literal != TRUE
                    kept = assumed | {value} if again else assumed - {value}
                    ways.setdefault((longer, kept), []).append(recorder.all_of([before, value]))
        if len(ways) > _MOST_LISTS:
            raise PlangError(
                f"these {len(solutions)} uncertain solutions make more than {_MOST_LISTS:,} lists",
                help="count or add them up with `library(counting)`, which makes no lists",
            )
        engine.fuel -= len(ways)
        if engine.fuel < 0:
            engine.refuel(context.plan, context.table)
        states = {state: recorder.any_of(literals) for state, literals in ways.items()}
    return [(items, literal) for (items, _), literal in states.items()]


@control("possible(:Goal)")
def possible(_: Context, subgoal: Subgoal, goal: Term) -> Returning[Rows]:
    """Each instance of the goal that has a proof, as a certain fact."""
    solutions = yield from subgoal.solutions(Style.IN_ORDER, in_all_worlds=True)
    return [((substitute(goal, solution),), TRUE) for solution, _ in solutions]


@control("possible_instances(?Template, :Goal, -List)")
def possible_instances(
    _: Context, subgoal: Subgoal, template: Term, goal: Term, __: Term
) -> Returning[Rows]:
    """The one list of the distinct instances of the template for which the goal has a proof."""
    solutions = yield from subgoal.solutions(Style.IN_ORDER, in_all_worlds=True)
    instances = (substitute(template, solution) for solution, _ in solutions)
    distinct = dict.fromkeys(canonical([instance])[0][0] for instance in instances)
    return [((template, goal, make_list(map(rename, distinct))), TRUE)]


@control(f"{HIDDEN}instances(?Template, :Goal, -Pairs)")
def instances(
    context: Context, subgoal: Subgoal, template: Term, goal: Term, _: Term
) -> Returning[Rows]:
    """A pair `Template-Name` for each solution in any world. `$holds(Name)` says in which."""
    solutions = yield from subgoal.solutions(Style.IN_ORDER)
    return [((template, goal, _named("instance", template, goal, solutions, context)), TRUE)]


@control(f"{HIDDEN}proofs(?Template, :Goal, -Pairs)")
def proofs(
    context: Context, subgoal: Subgoal, template: Term, goal: Term, _: Term
) -> Returning[Rows]:
    """The same, for each proof."""
    solutions = yield from subgoal.solutions(Style.EACH_PROOF)
    return [((template, goal, _named("proof", template, goal, solutions, context)), TRUE)]


def _named(kind: str, template: Term, goal: Term, solutions: Solutions, context: Context) -> Term:
    """A name holds the literal that this very call found: another call may have other answers."""
    call = numbered_copy(goal)
    pairs = []
    for place, (solution, literal) in enumerate(solutions, 1):
        name = struct(kind, (place, call))
        context.engine.collected[name] = literal
        pairs.append(struct("-", (rename(substitute(template, solution)), name)))
    return make_list(pairs)


@control(f"{HIDDEN}holds(+Name)")
def holds(context: Context, name: Term) -> Rows:
    """The solution or the proof with this name holds."""
    if name not in context.engine.collected:
        raise PlangError(f"`{sketch(name)}` is not an instance that `instances` gave")
    return [((name,), context.engine.collected[name])]


@control("subquery(:Goal, -Probability)")
@control("subquery(:Goal, -Probability, +Evidence)")
@control("subquery(:Goal, -Probability, +Evidence, +Semiring, +Evaluator)")
def subquery(
    context: Context, subgoal: Subgoal, goal: Term, _: Term, *rest: Term
) -> Returning[Rows]:
    """The probability of each instance of a goal, given a list of goals and no other evidence."""
    engine, inference = context.engine, context.engine.setting.inference
    if inference is None:
        raise PlangError("`subquery` needs inference, which is not at hand here")
    if engine.weighed < len(engine.loader.soft_formulas):
        raise PlangError(
            "this `subquery` depends on the soft formulas, which are not grounded yet",
            help="with soft formulas, it cannot stand in one of them, in a directive or under `do`",
        )
    observations = list_items(rest[0]) if rest else []
    if observations is None:
        raise PlangError(f"the evidence of a `subquery` is a list, not `{sketch(rest[0])}`")
    given = []
    for observation in observations:
        seen = context.subgoal(rename(observation))
        solutions = yield from seen.solutions(Style.ANY_ORDER, in_all_worlds=True)
        given += [literal for _, literal in solutions] or [FALSE]
    condition = engine.recorder.all_of(given)
    solutions = yield from subgoal.solutions(Style.ANY_ORDER, in_all_worlds=True)
    if len(solutions) > 1:
        solutions = yield from subgoal.solutions(Style.IN_ORDER, in_all_worlds=True)
    solutions = solutions or [({}, FALSE)]
    facts = []
    for fact in inference.changed_facts():
        facts.append((yield from context.subgoal(fact).holds()))
    program, literals = engine.recorder.snapshot(), [literal for _, literal in solutions]
    has_tails = DISTRIBUTED in engine.database.program.own
    far = [tail.literal for tail in engine.random_variables.far_tails()] if has_tails else []
    found = inference.probabilities(program, literals + far, condition, facts)
    found, of_far_tails = found[: len(literals)], found[len(literals) :]
    if any(of_far_tails):
        raise PlangError("the evidence of this subquery lies too far in a distribution's tail")
    return [
        ((substitute(goal, solution), as_term(probability), *rest), TRUE)
        for (solution, _), probability in zip(solutions, found, strict=True)
    ]


@control("~=(?Variable, ?Value)")
def has_value(context: Context, left: Term, right: Term, operator: str = "~=") -> Returning[Rows]:
    """A counting variable has this value; as evidence, a continuous one was measured to have it."""
    from plang.ground.builtins.comparisons import compare

    return compare(operator, context, left, right)


@control(f"{HIDDEN}cases(+Variable)")
def cases(context: Context, variable: Term) -> Returning[Rows]:
    """Notes which distribution a random variable has where."""
    from plang.ground.builtins.comparisons import note_cases

    return note_cases(context, variable)
