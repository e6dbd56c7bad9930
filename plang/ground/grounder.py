"""The grounder as the rest of plang sees it."""

from __future__ import annotations

import gc
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, wraps
from typing import TYPE_CHECKING, ParamSpec, TypeVar

from plang.arrays import Ints
from plang.budget import collector_paused, grounding_budget
from plang.errors import OutOfReach, PlangError, Span
from plang.ground.clauses.database import DISTRIBUTED, Database
from plang.ground.clauses.loading import DECLARATIONS, Loader
from plang.ground.program import FALSE, TRUE, GroundProgram
from plang.ground.queries.asking import assigned, holds, is_declarative, stated, with_atoms
from plang.ground.queries.formulas import instances, is_goal
from plang.ground.queries.interventions import intervene
from plang.ground.queries.soft_formulas import weigh
from plang.ground.queries.utilities import Payment, payments
from plang.ground.registry import Builtin
from plang.ground.setting import Setting
from plang.ground.slg.engine import Engine
from plang.ground.slg.planning import plans_for
from plang.syntax.goals import AND, operands
from plang.syntax.program import HIDDEN, Directive, Program, Statement
from plang.syntax.terms import Indicator, Term, compound, indicator, is_ground
from plang.syntax.unify import Arguments, arguments, canonical

if TYPE_CHECKING:
    from plang.ground.continuous.pieces import Piece
    from plang.ground.continuous.variables import Measurement, RandomVariables

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

_MEASURED = ("~=", 2)


@cache
def builtins() -> Mapping[Indicator, Builtin]:
    """Imported on use: many a small program calls none."""
    from plang.ground.builtins import BUILTINS

    return BUILTINS


def _grounding(method: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """For each way in to the engine."""

    @wraps(method)
    def guarded(*args: Parameters.args, **options: Parameters.kwargs) -> Result:
        try:
            if not gc.isenabled():  # a caller with many questions has paused it once
                return method(*args, **options)
            with collector_paused():
                return method(*args, **options)
        except RecursionError:
            raise PlangError(
                "a formula, or a term with unbound variables in it, is nested too deeply",
                help="only lists, and other terms that nest in their last argument, have no limit",
            ) from None

    return guarded


class Grounder:
    """Grounds what it is asked about, and no more. After an error it must not be used again."""

    @_grounding
    def __init__(
        self,
        program: Program,
        setting: Setting = Setting(),  # noqa: B008
        intervenes: bool = True,
    ) -> None:
        self._database = Database(builtins, setting.functions, setting.verbatim, setting.open_world)
        self._loader = Loader(self._database, setting.loaded)
        self._loader.load_program(program)
        self._engine = Engine(self._loader, setting, plans_for)
        self.statements: list[Statement] = self._loader.statements  # consulted files' too
        self.effects = self._run_directives(setting.effects)
        if intervenes:
            free = _Unforced(program, setting._replace(effects=self.effects, open_world=False))
            intervene(self._engine, setting.interventions, free.values)

    def _run_directives(self, effects: Sequence[Directive] | None) -> Sequence[Directive]:
        """Run them, or only repeat the changes that they have made before. The result is those."""
        engine = self._engine
        log: list[Directive] = []
        engine.changes.log = log
        for goal, span in self._loader.goals if effects is None else effects:
            engine.changes.start_directive(span)
            if not self._database.may_change:
                engine.prepare(goal)
            holds(engine, goal, span)
        engine.changes.end_loading()
        if log:
            engine.clauses_changed(())
        engine.prepare()
        return log

    @_grounding
    def instances(self, formula: Term, span: Span | None = None) -> list[tuple[Term, int]]:
        """Each instance of a goal or a formula that may hold, with its ground literal.

        A ground formula always gives one pair.
        """
        self._weigh()
        if not self._engine.prepare(formula):
            return instances(self._engine, formula, span)
        with self._engine.isolated(formula):
            return instances(self._engine, formula, span)

    def disjunctions(self, start: Ints, literals: Ints) -> Ints:
        """A ground literal for each row of a ragged array of them."""
        return self._database.recorder.disjunctions(start, literals)

    @property
    def database(self) -> Database:
        """The clauses, for reading only."""
        return self._database

    def some_and_several(self, literals: Iterable[int]) -> tuple[int, int]:
        """Where one or more of some ground literals hold, and where two or more do."""
        return self._database.recorder.some_and_several(literals)

    @property
    def random_variables(self) -> RandomVariables | None:
        return self._engine.random_variables if DISTRIBUTED in self._database.program.own else None

    @_grounding
    def pieces(self, variable: Term) -> list[tuple[Piece, int]]:
        """A random variable between each two cuts made so far, with the literal of being there."""
        from plang.ground.continuous.pieces import Piece

        self.instances(compound(f"{HIDDEN}cases", variable))
        all_of = self._database.recorder.all_of
        return [
            (Piece(grid, *ends), all_of([case, grid.between(*ends)]))
            for grid, case in self._engine.random_variables.cases.pop(variable)
            for ends in grid.intervals()
        ]

    def conditions(self, formula: Term, span: Span | None = None) -> list[tuple[Term, int]]:
        """As `instances`, for a formula to condition on, which may have measurements in it."""
        variables = self.random_variables
        if variables is None:
            return self.instances(formula, span)
        found, measured = self._measuring(formula, span)
        for term, literal in found if measured else ():
            parts = [part for part in operands(term, AND) if indicator(part) == _MEASURED]
            if parts != [formula]:
                measured = [each for part in parts for each in self._measuring(part, span)[1]]
            if literal not in (TRUE, FALSE):
                variables.measurements.setdefault(literal, measured)
        return found

    def observations(self, formula: Term, span: Span | None) -> list[tuple[Term, int]]:
        """As `conditions`, for evidence: a measurement is the whole of it, or one conjunct."""
        if self.random_variables is None:
            return self.instances(formula, span)
        found = []
        for part in operands(formula, AND) if is_ground(formula) else [formula]:
            ground = self.conditions if indicator(part) == _MEASURED else self.instances
            found += ground(part, span)
        return found

    def _measuring(
        self, formula: Term, span: Span | None
    ) -> tuple[list[tuple[Term, int]], list[Measurement]]:
        measured: list[Measurement] = []
        self._engine.measured = measured
        try:
            return self.instances(formula, span), measured
        finally:
            self._engine.measured = None

    @_grounding
    def declared(self, name: str, arity: int) -> list[tuple[Arguments, Span]]:
        """The arguments of each possible solution of a predicate such as `query/1`, in order."""
        return list(self.each_declared(name, arity))

    def each_declared(
        self, name: str, arity: int, about: Grounder | None = None
    ) -> Iterator[tuple[Arguments, Span]]:
        """The same one by one, for asking each in the program as its own clause has left it.

        Of `likelihood/3` and its like only directives count: a program may use the name as well.
        The formulas may be `about` another program.
        """
        names = (about or self)._database
        if (name, arity) not in DECLARATIONS:
            self._weigh()
            return stated(self._engine, (name, arity), names)
        own = [each for each in self._loader.declarations if indicator(each.goal) == (name, arity)]
        return ((with_atoms(arguments(goal), names), span) for goal, span in own)

    def assigned(self, formula: Term, asks: bool = True) -> Term:
        """The formula with the atom `weather(rain)` for each `weather=rain`."""
        return assigned(formula, self._database, asks=asks)

    @_grounding
    def payments(self) -> list[Payment]:
        """One for each instance of each `utility` clause."""
        self._weigh()
        return list(payments(self._engine))

    @_grounding
    def snapshot(self) -> GroundProgram:
        """Everything that is grounded so far, and every soft formula."""
        self._weigh()
        engine, recorder = self._engine, self._database.recorder
        if engine.may_hold(recorder.any_of(engine.assumed)):
            raise next(iter(engine.assumed.values()))
        engine.assumed = {}
        return recorder.snapshot()

    def _weigh(self) -> None:
        """The soft formulas are grounded before any query, since a `subquery` depends on them."""
        engine, soft_formulas = self._engine, self._loader.soft_formulas
        while engine.weighed < len(soft_formulas):
            with engine.isolated():
                weigh(engine, soft_formulas[engine.weighed])
            engine.weighed += 1

    @_grounding
    def values(self, pattern: Term) -> list[Term]:
        """The instances of an atom, if just one of them holds in every world."""
        engine, recorder = self._engine, self._database.recorder
        with engine.isolated():
            found = instances(engine, pattern, None)
        if len(found) < 2 or not all(is_ground(atom) for atom, _ in found):
            return []
        some, several = recorder.some_and_several(literal for _, literal in found)
        inference, otherwise = engine.setting.inference, recorder.any_of([several, some ^ 1])
        if inference is None or otherwise == TRUE:
            return []
        facts = [holds(engine, fact, None) for fact in inference.changed_facts()]
        if inference.has_weight(recorder.snapshot(), otherwise, facts):
            return []
        return [atom for atom, _ in found]

    def is_declarative(self, query: Term) -> bool:
        """Whether each answer to a query is sure to hold just where it does when asked alone."""
        engine = self._engine
        sides = arguments(query) if indicator(query) == ("|", 2) else (query,)
        goals = [side for side in sides if is_goal(side)]
        return all(is_declarative(engine, goal) for goal in goals)

    def is_forced(self, atom: Term) -> bool:
        predicate = self._database.program.own.get(indicator(atom) or ("", 0))
        return predicate is not None and arguments(atom) in predicate.forced

    def lacks_constants(self, formulas: Sequence[Term]) -> list[Term]:
        """The constants of these formulas that an open world's variables do not range over."""
        from plang.ground.slg.open_world import constants_of

        known = self._engine.open_world.constants
        return [constant for constant in constants_of(formulas) if constant not in known]

    def predicates(self) -> list[Indicator]:
        """The name and the arity of each predicate that the program defines."""
        own = self._database.program.own
        return [key for key in own if own[key].defined and not key[0].startswith(HIDDEN)]


class _Unforced:
    """The program before any intervention. It is loaded only if it is asked."""

    def __init__(self, program: Program, setting: Setting) -> None:
        self._program, self._setting = program, setting
        self._grounder: Grounder | None = None
        self._values: dict[Term, list[Term]] = {}

    def values(self, pattern: Term) -> list[Term]:
        """As `Grounder.values`. An atom whose instances cannot be listed is no variable."""
        (key,), _ = canonical([pattern])
        if key not in self._values:
            self._grounder = self._grounder or Grounder(self._program, self._setting, False)
            try:
                self._values[key] = self._grounder.values(pattern)
            except PlangError as error:
                if isinstance(error, OutOfReach) and grounding_budget().is_late:
                    raise
                self._values[key], self._grounder = [], None
        return self._values[key]
