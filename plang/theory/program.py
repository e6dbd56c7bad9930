"""A program as a theory. A handle is a ground literal."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from plang.budget import grounding_budget
from plang.errors import PlangError, Source, Span, did_you_mean
from plang.formats.networks.files import MODULES, suffix_of
from plang.graph.build import Built
from plang.ground.arithmetic import evaluate_float, finite_number
from plang.ground.grounder import Grounder
from plang.ground.program import FALSE, GroundProgram
from plang.ground.queries.interventions import ONLY_VALUE
from plang.ground.setting import Setting
from plang.infer.cache import PlanCache
from plang.syntax import parse, read_source, show
from plang.syntax.program import (
    LOG_SCALE,
    UNWEIGHABLE,
    Program,
)
from plang.syntax.terms import (
    Struct,
    Term,
    Var,
    is_ground,
    list_items,
    struct,
    variables,
)
from plang.syntax.unify import substitute, unify
from plang.theory.declarations import (
    DECLARATIONS,
    clause_evidence,
    evidence_of,
    observations,
    queries_of,
    told_apart,
)
from plang.theory.formulas import Column, Event, Observation, Queries
from plang.theory.grounded import GroundedProgram, Provisos
from plang.theory.nested import NestedInference, Undecided, build_two_valued
from plang.theory.probabilities import weighted_entry, with_probabilities
from plang.theory.spelling import Spelling
from plang.theory.text import ProgramText
from plang.theory.theory import Theory

if TYPE_CHECKING:
    from plang.theory.program_columns import ProgramColumns


class _Graph(NamedTuple):
    """What is made once for each ground program."""

    ground: GroundProgram
    built: Built
    undecided: Undecided | None
    cache: PlanCache


class ProgramTheory(Theory):
    """`changed` has the probabilities that each `subquery` is to see."""

    def __init__(
        self, text: ProgramText, setting: Setting, changed: Mapping[Term, float] | None = None
    ) -> None:
        self.text, self.operators = text, text.operators
        self._nested = NestedInference(changed or {})
        self.grounder = Grounder(text.statements, setting._replace(inference=self._nested))
        # Whatever is derived from this setting does not run the directives again.
        self.setting = setting._replace(effects=self.grounder.effects)
        self._latest: _Graph | None = None
        self.has_default_queries = bool(text.markov and not text.markov.declares_queries)

    def grounded(self, probabilities: Mapping[str, float]) -> GroundedProgram:
        facts = {fact: self._handle_of(fact) for fact in probabilities}
        log_scale, unweighable = self._stated
        ground, built, undecided, cache = self._graph()
        settings = {
            fact: (*weighted_entry(ground, built, handle, fact), probabilities[fact])
            for fact, handle in facts.items()
        }
        graph, nested = with_probabilities(built.graph, settings), self._nested
        if undecided and settings:
            undecided.check(graph, grounding_budget())
        weights = ground.penalties.weight  # the graph divides each one's factors by the larger
        log_scale -= float(weights.sum(where=np.isfinite(weights) & (weights < 0)))
        provisos = Provisos(undecided, nested.consulted, nested.rests_on_zeros, unweighable)
        variables = self.grounder.random_variables
        return GroundedProgram(graph, cache, log_scale, ground, built, variables, provisos)

    def _graph(self) -> _Graph:
        ground = self.grounder.snapshot()
        if self._latest is None or self._latest.ground is not ground:
            log = (budget := grounding_budget()).log
            log(f"ground: {len(ground.atoms):,} atoms, {len(ground.rules.head):,} rules")
            built, undecided = build_two_valued(ground, budget)
            self._latest = _Graph(ground, built, undecided, PlanCache(graph := built.graph))
            log(f"graph: {graph.variable_count:,} variables, {graph.gates.is_gate.sum():,} gates")
        return self._latest

    @cached_property
    def _stated(self) -> tuple[float, tuple[str, Span, str] | None]:
        """What the readers of other formats say: a log scale, and why nothing can be weighed."""
        scales, refusals = (self.grounder.declared(name, 2) for name in (LOG_SCALE, UNWEIGHABLE))
        errors = ((str(message), span, str(hint)) for (message, hint), span in refusals)
        return sum(evaluate_float(value) for (_, value), _ in scales), next(errors, None)

    def description(self) -> dict[str, Any]:
        def plain(source: Source) -> tuple[str, str, str]:
            return source.name, source.text, source.folder

        effects = self.setting.effects or ()
        return {
            "sources": list(map(plain, self.text.sources)),
            "tables": {name: tuple(table) for name, table in self.text.tables.items()},
            "functions": self.text.functions,
            "forced": dict(self.setting.interventions),
            "effects": [
                (goal, plain(source), start, end) for goal, (source, start, end) in effects
            ],
        }

    def source(self, suffix: str) -> str:
        if suffix in MODULES:
            hint = "write a .pl file, and then use `plang export`"
            raise PlangError(f"a learned program cannot be written as {suffix}", help=hint)
        return "\n".join(own.text for own in self.text.sources if suffix_of(own.name) != ".db")

    def read_list(self, text: str) -> list[Term]:
        items = list_items(term := self.read(text))
        return [term] if items is None else items

    def show(self, formula: Term) -> str:
        return show(formula)

    def amounts(self, number: str, goal: str) -> list[tuple[float, int]]:
        formula, amount = self.read(goal, "<goal>"), self.read(number, "<number>")
        by_name = {
            variable.name: variable for variable in variables(formula) if variable.name != "_"
        }
        for variable in variables(amount):
            if variable.name not in by_name:
                hint = "name the number first and then the goal, as in `N 'roll(N)'`"
                raise PlangError(f"`{variable.name}` does not occur in `{goal}`", help=hint)
        amount = substitute(amount, {own: by_name[own.name] for own in variables(amount)})
        return [
            (
                finite_number(substitute(amount, unify(formula, term) or {}), f"in `{show(term)}`"),
                handle,
            )
            for term, handle in self.grounder.instances(formula)
        ]

    def read(self, text: str, label: str = "<query>") -> Term:
        return self._spelling.read(text, label)

    @cached_property
    def _spelling(self) -> Spelling:
        defined, markov = set(self.grounder.predicates()), self.text.markov
        assigned, read_markov = self.grounder.assigned, markov and markov.read
        return Spelling(defined, self.operators, assigned, self._can_hold, read_markov)

    def _can_hold(self, atom: Term) -> bool:
        return any(handle != FALSE for _, handle in self.grounder.instances(atom))

    def names(self) -> list[str]:
        defined = self._spelling.defined
        return sorted({name for name, _ in defined if name[:1].isalpha()} - DECLARATIONS)

    def events(self, formula: Term, span: Span | None = None) -> list[Event]:
        return [
            Event(show(term), handle) for term, handle in self.grounder.instances(formula, span)
        ]

    def queries(self, formulas: Sequence[Term]) -> Queries:
        return queries_of(self.grounder, [((formula,), None) for formula in formulas])

    def own_queries(self) -> Queries:
        return self._own_queries

    @cached_property
    def _own_queries(self) -> Queries:
        if self.text.markov and self.has_default_queries:
            return self.queries(self.text.markov.open_atoms())
        return queries_of(self.grounder, self.grounder.each_declared("query", 1))

    def told_apart(self, queries: Queries) -> Queries:
        return told_apart(self.grounder, queries, lambda: self.grounded({}))

    def own_evidence(self) -> list[Observation]:
        return self._own_evidence

    @cached_property
    def _own_evidence(self) -> list[Observation]:
        stated = evidence_of(self.grounder, self.grounder)
        return clause_evidence(self.grounder, self.text.clauses) + stated

    def evidence_in(self, path: str) -> list[Observation]:
        """A program whose `evidence` is taken."""
        found = self.evidence_among(parse(read_source(path), self.operators))
        if not found:
            raise PlangError(f"`{path}` has no evidence", help="write `evidence(a).` on each line")
        return found

    def evidence_among(self, statements: Program) -> list[Observation]:
        """The evidence that another program declares."""
        return evidence_of(self.grounder, Grounder(statements, Setting(self.setting.functions)))

    def observe(self, name: str, value: object) -> list[Observation]:
        formula, truth = self._spelling.assignment(name, value)
        return observations(self.grounder, formula, 1.0 * truth, 1.0 - truth, None)

    def column(self, name: str) -> Column | None:
        return self._columns.column(name)

    def atoms_of_column(self, name: str) -> list[str]:
        return self._columns.atoms(name)

    def column_names(self) -> list[str]:
        return self._columns.names()

    @cached_property
    def _columns(self) -> ProgramColumns:
        from plang.theory.program_columns import ProgramColumns

        return ProgramColumns(self.grounder, self.text.statements, self.read)

    def describe(self, observation: Observation) -> str:
        formula = observation.formula
        if type(formula) is str and (formula, 0) not in self._spelling.defined:  # an event's name
            return formula if observation.if_true else f"\\+({formula})"
        return show(formula if observation.if_true else struct("\\+", (formula,)))

    def weighted_entry(self, fact: str) -> tuple[slice, int]:
        handle = self._handle_of(fact)
        return weighted_entry(*self._graph()[:2], handle, fact)

    def _handle_of(self, fact: str) -> int:
        if self.grounder.is_forced(atom := self._fact(fact)):
            raise PlangError(f"cannot set the probability of `{fact}`, which is forced")
        ((_, handle),) = self.grounder.instances(atom)
        return handle

    def _fact(self, text: str) -> Term:
        atom = self.read(text, "<set>")
        if not is_ground(atom):
            raise PlangError(f"`{text}` has a variable", help="name one ground fact")
        return atom

    def intervened(self, interventions: Mapping[str, object]) -> Theory:
        forced = dict(self.setting.interventions)
        for name, value in interventions.items():
            atom, truth = self._spelling.assignment(name, value)
            if type(atom) is Struct and atom.name == "\\+":
                atom, truth = atom.args[0], not truth
            elif type(atom) is Struct and self._spelling.is_value(name, value, atom):
                self._check_is_value(atom)
                atom = struct(ONLY_VALUE, (atom,))
            if truth and self.text.markov:
                forced |= dict.fromkeys(self.text.markov.network.rivals(atom), False)
            forced[atom] = truth
        return ProgramTheory(self.text, self.setting._replace(interventions=forced))

    def _check_is_value(self, atom: Struct) -> None:
        pattern = struct(atom.name, (*atom.args[:-1], Var()))
        found = [other for other, _ in self.grounder.instances(pattern)]
        if atom not in found:
            hint = did_you_mean(show(atom), map(show, found))
            raise PlangError(f"`{show(atom)}` is no value of `{show(pattern)}`", help=hint)

    def regrounded(self, **changes: Any) -> ProgramTheory:
        return ProgramTheory(self.text, self.setting._replace(**changes), self._nested.changed)

    def with_set(self, probabilities: Mapping[str, float]) -> Theory:
        changed = {self._fact(fact): probability for fact, probability in probabilities.items()}
        if self._nested.would_differ(changed):
            return self.variant(_with_set, tuple(changed.items()))
        self._nested.changed = changed
        return self

    def asking(self, texts: Sequence[str]) -> Theory:
        markov = self.text.markov
        if markov is None or (closed := markov.closed_for(texts)) == markov.closed:
            return self
        return self.variant(_with_closed, closed)

    def to_vary(self) -> Theory:
        return self if self._nested.consulted is None else self.variant(ProgramTheory.regrounded)

    def covering(self, formulas: Sequence[Term]) -> Theory:
        lacking = self.grounder.lacks_constants(formulas) if self.setting.open_world else []
        return self.variant(_with_constants, tuple(dict.fromkeys(lacking))) if lacking else self


def as_program(theory: Theory) -> ProgramTheory | None:
    """For a task that reads declarations or clauses, which a network alone does not have."""
    return theory if isinstance(theory, ProgramTheory) else None


def _with_set(theory: ProgramTheory, changed: tuple[tuple[Term, float], ...]) -> Theory:
    return ProgramTheory(theory.text, theory.setting, dict(changed))


def _with_closed(theory: ProgramTheory, closed: frozenset[str]) -> Theory:
    assert theory.text.markov
    text = theory.text.with_markov(theory.text.markov._replace(closed=closed))
    return ProgramTheory(text, theory.setting)


def _with_constants(theory: ProgramTheory, constants: tuple[Term, ...]) -> Theory:
    return theory.regrounded(constants=(*theory.setting.constants, *constants))
