"""Each shortcut of the grounder, with the condition under which it keeps the program's meaning.

Without them, every call has a table and atoms of its own, and the interpreter runs its rules goal
by goal as they were written. That is how a program runs if its goals may change its clauses.

Without subsumption, a points-to analysis, say, would derive each atom once for every mode.
"""

from __future__ import annotations

from plang.errors import Span
from plang.ground.arithmetic import COMPARISONS
from plang.ground.clauses.analysis import Analysis
from plang.ground.clauses.closure import from_bound_end
from plang.ground.clauses.database import Database
from plang.ground.clauses.facts import Packed, unpack
from plang.ground.clauses.modes import BOUND, FREE, PARTIAL
from plang.ground.clauses.predicates import Call, Predicate, Rule
from plang.ground.program import TRUE
from plang.ground.slg.calls import Style
from plang.ground.slg.plans import JoinPlan
from plang.ground.slg.tables import Answers, AnswerTable, Consumer, Procedure, Scheduler
from plang.syntax.goals import AND, NOT, OR, operands
from plang.syntax.program import STATED
from plang.syntax.terms import Term, indicator, is_ground
from plang.syntax.unify import arguments, variables_in

_LOGICAL = {("between", 3), *[(name, 2) for name in ("=", "is", *COMPARISONS)]}


class Shortcuts:
    def __init__(self, database: Database, analysis: Analysis) -> None:
        self._database = database
        self._analysis = analysis

    @property
    def enabled(self) -> bool:
        """A change of clauses outdates analyses and compiled code, and shows the goals' order."""
        return not self._database.may_change

    def is_declarative(self, predicate: Predicate, mode: str) -> bool:
        """Shared atoms: an answer is one atom, whichever of these calls finds it."""
        if predicate.facts is not None:
            return True
        return self.enabled and self._analysis.modes.is_declarative(predicate, mode)

    def rechecks(self, goal: Term) -> bool:
        """Rechecked instances: in pure logic, an answer holds just where it does when called alone.

        No goal with a variable in it may be other than a unification, arithmetic or such a call.
        That an atom has no evidence in Markov logic is asked only once it is ground.
        """
        own, reached, goals = self._database.program.own, set(), [goal]
        for each in goals:
            for part in (part for part in operands(each, AND | OR) if not is_ground(part)):
                name = indicator(part) or ("", 0)
                if name in NOT and (indicator(arguments(part)[0]) or name)[0].startswith(STATED):
                    continue
                if not (self._database.defines(name) or name in _LOGICAL):
                    return False
                if self._database.defines(name) and name not in reached:
                    reached.add(name)
                    goals += [r.definition.clause.body for r in own[name].parts if type(r) is Rule]
        return True

    def looks_up_facts(self, procedure: Procedure) -> bool:
        """Facts need no table, unless the caller could tell that a repeated one was merged."""
        facts = procedure.predicate.facts
        if facts is None or procedure.partial or self._database.open_world:
            return False
        in_order = procedure.style is Style.IN_ORDER
        return procedure.style is Style.ANY_ORDER or (in_order and not facts.weighted)

    def skips_planning(self, procedure: Procedure, rule: Rule) -> bool:
        """A rule without variables has one instance, so its goals need only be looked up."""
        special = procedure.partial or procedure.predicate.forced or rule.definition.scope.library
        counted = procedure.style is Style.EACH_PROOF
        return rule.definition.is_ground and self.enabled and not (special or counted)

    def may_move(self, procedure: Procedure, call: Call) -> bool:
        """Reordered goals: Datalog has the same answers in any mode, though in another order."""
        any_order = self.enabled and procedure.style is Style.ANY_ORDER
        return any_order and self._analysis.is_datalog(call.predicate)

    def is_subsumed(self, procedure: Procedure, general: Procedure) -> bool:
        """Subsumption: a call of certain Datalog can pick its answers from the widest call's."""
        predicate, analysis = procedure.predicate, self._analysis
        if general is procedure or general.predicate is not predicate:
            return False
        if procedure.style is not Style.ANY_ORDER or procedure.partial or not self.enabled:
            return False
        if not (general.complete or general.tables):
            return False
        if not (analysis.is_certain(predicate) and analysis.is_datalog(predicate)):
            return False
        # A linear recursion is done sooner with a table for each call than round by round.
        return bool(general.complete) or analysis.is_nonlinear(predicate)

    def closure_twin(self, predicate: Predicate, mode: str, style: Style) -> Predicate | None:
        """Closures: two declarative forms of one transitive closure have the same answers."""
        as_written = self._database.verbatim or self._database.open_world
        if as_written or not self.enabled or style is not Style.ANY_ORDER or PARTIAL in mode:
            return None
        twin = from_bound_end(predicate, mode)
        walked = BOUND + FREE if mode == BOUND + BOUND else mode
        if twin and self.is_declarative(predicate, walked) and self.is_declarative(twin, walked):
            return twin
        return None

    def joins_tail_call(self, plan: JoinPlan) -> bool:
        """A certain last call may run into its caller's table if its answers are the caller's.

        Where proofs are counted, no call may come again: the table could not tell a circular one.
        """
        procedure = plan.procedure
        if not (self.enabled and _passes_on_last_call(plan)):
            return False
        if not self._analysis.is_certain(procedure.predicate):
            return False
        return procedure.style is not Style.EACH_PROOF or any(
            self._analysis.shrinks(procedure.predicate, place) for place in procedure.bound
        )

    def compiles(self, plan: JoinPlan) -> bool:
        """Compiled rules: the code holds on to its callees' tables, and counts no proofs.

        It hands whatever is not ground, and any error, back to the interpreter.
        """
        procedure = plan.procedure
        special = procedure.partial or procedure.predicate.forced
        return self.enabled and not special and procedure.style is not Style.EACH_PROOF


def _passes_on_last_call(plan: JoinPlan) -> bool:
    """Whether the last goal calls the same predicate, and only it has the free arguments."""
    last, procedure = plan.goals[-1], plan.procedure
    if type(last) is not Call or last.predicate is not procedure.predicate:
        return False
    places = [at for at, letter in enumerate(procedure.mode) if letter != BOUND]
    outputs = plan.outputs
    others = [*plan.inputs, *[last.args[at] for at in procedure.bound]]
    used = variables_in([*others, *[goal.term for goal in plan.goals[:-1]]])
    return (
        outputs == [last.args[at] for at in places]
        and outputs == variables_in(outputs)
        and not any(variable in used for variable in outputs)
    )


class Projection:
    """The answers of the most general call, sorted by the keys of another mode as they arrive."""

    def __init__(
        self, procedure: Procedure, general: Procedure, scheduler: Scheduler, span: Span
    ) -> None:
        self._procedure = procedure
        self._scheduler = scheduler
        self._index: dict[Packed, dict[Packed, int]] = {}
        self._source = general.tables.get(())
        if self._source:
            scheduler.wait(Consumer(self._source, self._source, self._receive, None, span))
        else:
            self._sort(general.complete[()].items())

    def fill(self, table: AnswerTable) -> None:
        """Make a new table one of those that the answers go to."""
        table.answers = self._index.setdefault(table.key, {})
        if self._source:
            self._scheduler.depend_on(self._source)

    def _receive(self, _: AnswerTable, __: None, answers: Answers, ___: bool) -> None:
        tables = self._procedure.tables
        for key in self._sort(answers):
            if key in tables:
                self._scheduler.wake(tables[key])

    def _sort(self, answers: Answers) -> dict[Packed, None]:
        """The result holds the keys that got new answers."""
        pick_bound, pick_free = self._procedure.pick_bound, self._procedure.pick_free
        keys: dict[Packed, None] = {}
        for values, _ in answers:
            args = unpack(values)
            keys[key := pick_bound(args)] = None
            if key in self._index:
                self._index[key][pick_free(args)] = TRUE
            else:
                self._index[key] = {pick_free(args): TRUE}
        return keys
