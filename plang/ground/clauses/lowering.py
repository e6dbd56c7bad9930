"""From the term that is a clause's body to flat lists of goals."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import cast

from plang.errors import Span
from plang.ground.clauses.database import Database
from plang.ground.clauses.predicates import (
    Body,
    Call,
    Control,
    Definition,
    Dynamic,
    Goal,
    Negation,
    Predicate,
    Primitive,
    Rule,
    Scope,
)
from plang.ground.registry import Builtin, Kind
from plang.syntax.goals import (
    AND,
    BRANCHING,
    CONNECTIVES,
    DENYING,
    IF,
    IFF,
    IMPLIES,
    OR,
    SOFT_IF,
    operands,
)
from plang.syntax.program import HIDDEN, Clause, Head
from plang.syntax.terms import (
    Struct,
    Term,
    Var,
    chain,
    compound,
    indicator,
    is_ground,
    make_list,
    struct,
    variables,
)
from plang.syntax.unify import arguments, variables_in

FIRST = f"{HIDDEN}first"

_NONE = f"{HIDDEN}none"  # a negation that runs where it stands
_ONCE = {(FIRST, 1), ("once", 1)}
_AT_ONCE = {(_NONE, 1), ("forall", 2)}
_LISTING = "findall", "all", "all_or_none", "possible_instances", "$instances", "$proofs"
COLLECTING = {(name, 3) for name in _LISTING}
_COMPARING = {("\\=", 2), ("\\==", 2), ("=@=", 2), ("subsumes_term", 2), ("subsumes_chk", 2)}


def bindable(term: Term) -> list[Var]:
    """The variables to which a solution of this body may give values."""
    parts = []
    for goal in operands(term, AND | BRANCHING):
        name = indicator(goal)
        if name in COLLECTING:
            parts.append(arguments(goal)[-1])
        elif name in _ONCE:
            parts += bindable(arguments(goal)[0])
        elif name not in DENYING and name not in _AT_ONCE:
            parts.append(goal)
    return variables_in(parts)


def _branches(term: Term) -> list[Term]:
    """The alternatives of a body, made exclusive where it has conditions."""
    found: list[Term] = []
    failed: list[Term] = []  # that the conditions so far do not hold
    while True:
        last = indicator(term) not in OR
        branch, term = (term, term) if last else arguments(term)
        if indicator(branch) in (IF, SOFT_IF):
            condition, then = arguments(branch)
            taken = struct(FIRST, (condition,)) if indicator(branch) == IF else condition
            found.append(chain([*failed, taken, then], ","))
            failed.append(struct(_NONE, (condition,)))
        else:
            found.append(chain([*failed, branch], ","))
        if last:
            return found


def _awaited(term: Term) -> list[Var]:
    """The variables of the negations in the branches of a disjunction."""
    awaited = []
    for goal in (goal for branch in _branches(term) for goal in operands(branch, AND)):
        if indicator(goal) in BRANCHING:
            awaited += _awaited(goal)
        elif indicator(goal) in DENYING:
            awaited += variables(goal)
    return awaited


def _decided_first(term: Term) -> Term:
    """A body whose conditions each run once, before any branch can change what they read."""
    name, args = indicator(term), arguments(term)
    if name in OR and indicator(args[0]) in (IF, SOFT_IF):
        (condition, then), taken = arguments(args[0]), Var()
        yes, no = struct("=", (taken, "then")), struct("=", (taken, "else"))
        if indicator(args[0]) == IF or indicator(condition) == ("retract", 1):  # one solution
            either = struct(";", (chain([struct(FIRST, (condition,)), yes], ","), no))
            test = struct(FIRST, (either,))
        else:
            test = struct(";", (chain([condition, yes], ","), _but_not(no, condition)))
        branches = chain([yes, then], ","), chain([no, args[1]], ",")
        return struct(",", (test, struct(";", branches)))
    return struct(";", (args[0], _decided_first(args[1]))) if name in OR else term


class _Needs:
    """Finds the variables of a weighted clause that must be ground when it makes its choice.

    Which those are depends on the branches taken. So each branch binds a marker to its own.
    """

    def __init__(self, database: Database) -> None:
        self._database = database

    def marked(self, body: Term, sure: Collection[Var]) -> tuple[Term, list[Var]]:
        """The body with its markers, and what it needs beyond the variables that are `sure`."""
        goals = operands(body, AND)
        plain = [goal for goal in goals if indicator(goal) not in BRANCHING and not _wraps(goal)]
        needed = [v for goal in plain for v in self._of_goal(goal) if v not in sure]
        sure = {*sure, *needed}
        for at, goal in enumerate(goals):
            if _wraps(goal):
                inner, own = self.marked(arguments(goal)[0], sure)
                goals[at], needed = struct(cast(Struct, goal).name, (inner,)), needed + own
            elif indicator(goal) in BRANCHING and not sure.issuperset(bindable(goal)):
                needed.append(marker := Var())
                goals[at] = self._marked_branches(goal, marker, sure)
        return chain(goals, ","), needed

    def _marked_branches(self, term: Term, marker: Var, sure: Collection[Var]) -> Term:
        if indicator(term) in OR:
            branches = [self._marked_branches(each, marker, sure) for each in arguments(term)]
            return struct(";", tuple(branches))
        is_conditional = indicator(term) in (IF, SOFT_IF)
        parts = [
            self.marked(each, sure) for each in (arguments(term) if is_conditional else [term])
        ]
        mark = struct("=", (marker, make_list(v for _, needed in parts for v in needed)))
        last = struct(",", (parts[-1][0], mark))
        return struct(cast(Struct, term).name, (parts[0][0], last)) if is_conditional else last

    def _of_goal(self, goal: Term) -> list[Var]:
        """A goal that takes another may keep that one's variables to itself, like `findall`."""
        name, inner = indicator(goal), list(arguments(goal))
        if name in _COMPARING or name in COLLECTING:
            return bindable(goal) if name in COLLECTING else []
        for part in inner:
            if type(part) is Struct and not part.ground:
                if self._database.is_callable((part.name, len(part.args))):
                    return []
                inner += part.args
        return bindable(goal)


def _wraps(goal: Term) -> bool:
    return indicator(goal) in (("call", 1), ("once", 1)) and type(arguments(goal)[0]) is not Var


def lower(definition: Definition, database: Database) -> list[Body]:
    """Fill in what a definition leaves until its first use."""
    clause = definition.clause
    outside = required = variables_in([head.atom for head in clause.heads])
    if definition.required is not None or definition.scope.library:
        required = list(definition.required or ())
    body = clause.body
    if definition.weights:  # one choice serves all the branches, so they stay together
        definition.variables = variables_in([*outside, *definition.weights, *bindable(body)])
        body, needed = (
            (body, []) if definition.is_ground else _Needs(database).marked(body, outside)
        )
        definition.needed = [*outside, *needed]
        outside = variables_in([*definition.variables, *needed])
    elif database.may_change:
        body = _decided_first(body)
    split = not definition.weights and indicator(body) in BRANCHING
    lowering = Lowering(database, definition.scope, clause.span, required)
    branches = _branches(body) if split else [body]
    definition.bodies = [lowering.body(branch, outside) for branch in branches]
    definition.record(database.recorder)
    return definition.bodies


class Lowering:
    """Lowers the parts of one clause."""

    def __init__(
        self,
        database: Database,
        scope: Scope,
        span: Span,
        required: Sequence[Var] = (),
    ) -> None:
        self._database = database
        self._scope = scope
        self._span = span
        self._required = required

    def body(self, term: Term, outside: Sequence[Var]) -> Body:
        terms = [goal for goal in operands(term, AND) if goal != "true"]
        if is_ground(term):
            goals = [self.goal(goal, ()) for goal in terms]
        else:
            mentions = [variables(goal) for goal in terms]
            uses = Counter(variable for group in (outside, *mentions) for variable in group)
            terms = [self._as_set(*pair, uses) for pair in pairwise([*terms, "true"])]
            shared = [[variable for variable in group if uses[variable] > 1] for group in mentions]
            goals = list(map(self.goal, terms, shared))
        return Body(goals, [goal.slot for goal in goals if type(goal) is not Primitive])

    def _as_set(self, goal: Term, following: Term, uses: Counter[Var]) -> Term:
        """A `findall` whose list is only sorted need not go through every proof."""
        if (indicator(goal), indicator(following)) != (("findall", 3), ("sort", 2)):
            return goal
        items = arguments(goal)[2]
        only_sorted = type(items) is Var and uses[items] == 2 and arguments(following)[0] is items
        names = ("findall", 3), ("all_or_none", 3), ("sort", 2)
        built_in = all(isinstance(self._database.resolve(n, self._scope), Builtin) for n in names)
        return struct("all_or_none", arguments(goal)) if only_sorted and built_in else goal

    def goal(self, term: Term, shared: Sequence[Var]) -> Goal:
        """`shared` are those of its variables that the rest of the clause has too."""
        name = indicator(term)
        if name is None:
            return Dynamic(term, (term,), variables(term))
        if name in CONNECTIVES:
            return self._connective(term, name, shared)
        meaning = self._database.resolve(name, self._scope)
        if isinstance(meaning, Predicate):
            if _ignores_last(term, shared) and (shorter := self._database.without_last(meaning)):
                meaning, term = shorter, struct(name[0], arguments(term)[:-1])
            call = Call(term, arguments(term), () if is_ground(term) else variables(term))
            call.predicate, call.span = meaning, self._span
            return call
        return self._builtin(term, meaning, shared)

    def _connective(self, term: Term, name: tuple[str, int], shared: Sequence[Var]) -> Goal:
        if name not in DENYING:
            call = self.helper(term, shared, self._required)
            awaited, bound = _awaited(term), bindable(term)
            if not set(awaited).isdisjoint(bound):  # a branch may tie them to its other variables
                awaited += bound
            call.awaits = [variable for variable in shared if variable in awaited]
            return call
        args = arguments(term)
        if name == IFF:
            denied: Term = struct(";", (_but_not(*args), _but_not(*reversed(args))))
        else:
            denied = _but_not(*args) if name == IMPLIES else args[0]
        negation = self._negation(term, denied, shared)
        if not _only_looks(negation.inner):
            negation.awaits = shared
            negation.required = [variable for variable in shared if variable in self._required]
        return negation

    def _builtin(self, term: Term, builtin: Builtin, shared: Sequence[Var]) -> Goal:
        args = arguments(term)
        if builtin.kind in (Kind.TEST, Kind.FUNCTION, Kind.RELATION):
            primitive = Primitive(term, args, () if builtin.kind is Kind.TEST else variables(term))
            primitive.builtin = builtin
            return primitive
        if builtin.name in ("call", "call_nc", "try_call"):
            return Dynamic(term, args, variables(term))
        if builtin.name in (FIRST, "once"):
            return self._first(term, args[0], shared)
        if builtin.name == "some":
            return self._negation(term, struct(_NONE, (chain(args, ","),)), shared)
        if (builtin.name, len(args)) in _AT_ONCE:
            return self._negation(term, args[0] if len(args) == 1 else _but_not(*args), shared)
        control = Control(term, args, bindable(term))
        control.builtin, control.inner = builtin, None
        for parameter, goal in zip(builtin.parameters, args, strict=True):
            if parameter.startswith(":"):
                others = variables_in([*shared, *[arg for arg in args if arg is not goal]])
                kept = [variable for variable in variables(goal) if variable in others]
                control.inner = self.call(goal, variables_in([*kept, *bindable(goal)]))
        return control

    def _first(self, term: Term, condition: Term, shared: Sequence[Var]) -> Goal:
        inner = None if indicator(condition) in CONNECTIVES else self.goal(condition, shared)
        if type(inner) is Primitive and inner.builtin.kind is Kind.TEST:
            return inner
        wanted = [variable for variable in bindable(condition) if variable in shared]
        control = Control(term, (condition, make_list(wanted)), wanted)
        control.builtin = self._database.builtins()[FIRST, 2]
        control.inner = inner if isinstance(inner, Call) else self._condition(condition, shared)
        return control

    def _condition(self, goal: Term, shared: Sequence[Var]) -> Call:
        call = self.helper(goal, shared)
        call.predicate.is_condition = True
        return call

    def _negation(self, term: Term, denied: Term, shared: Sequence[Var]) -> Negation:
        negation = Negation(term, tuple(shared), ())
        inner = None if indicator(denied) in CONNECTIVES else self.goal(denied, shared)
        negation.inner = (
            inner if isinstance(inner, Call | Primitive) else self._condition(denied, shared)
        )
        negation.required = ()
        return negation

    def call(self, term: Term, shared: Sequence[Var]) -> Call:
        """Any goal as a call, which has a table of its own."""
        goal = None if indicator(term) in CONNECTIVES else self.goal(term, shared)
        return goal if isinstance(goal, Call) else self.helper(term, shared)

    def helper(self, body: Term, shared: Sequence[Var], required: Sequence[Var] = ()) -> Call:
        """A call of a new predicate, whose one clause has this body."""
        clause = Clause((Head(compound(HIDDEN, *shared)),), body, self._span)
        call = Call(body, tuple(shared), [v for v in bindable(body) if v in shared])
        call.predicate, call.span = Predicate("", len(shared)), self._span
        call.predicate.parts.append(Rule.of(Definition(clause, self._scope, required)))
        return call


def _ignores_last(term: Term, shared: Sequence[Var]) -> bool:
    """Whether the last argument of a goal is a variable that occurs nowhere else."""
    if type(term) is not Struct or type(last := term.args[-1]) is not Var:
        return False
    return last not in shared and last not in variables_in(term.args[:-1])


def _but_not(holds: Term, fails: Term) -> Term:
    return struct(",", (holds, struct(_NONE, (fails,))))


def _only_looks(goal: Goal) -> bool:
    """Whether this is a test of what a term is so far, such as `var(X)`."""
    return type(goal) is Primitive and goal.builtin.kind is Kind.TEST and len(goal.args) == 1
