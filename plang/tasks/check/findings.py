"""Loads a program, and reports its slips and its faults: what would stop a run."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

from plang.errors import Diagnostic, PlangError, Source, Span
from plang.formats.display import displayed
from plang.formats.networks.files import is_markov_file
from plang.ground.arithmetic import COMPARISONS, FUNCTIONS, evaluate
from plang.ground.clauses.database import Database
from plang.ground.clauses.facts import FactRun
from plang.ground.clauses.loading import DECLARATIONS, Loader
from plang.ground.clauses.mistakes import undefined
from plang.ground.clauses.predicates import Predicate
from plang.ground.clauses.weights import distribution
from plang.ground.grounder import builtins
from plang.ground.queries.values import spelling_hint
from plang.ground.registry import Builtin
from plang.syntax import Operators, parse, show
from plang.syntax.goals import CONNECTIVES, DECLARED, operands
from plang.syntax.program import HIDDEN, Clause, Directive, Facts, Program, Statement, is_learnable
from plang.syntax.terms import Indicator, Struct, Term, indicator, is_ground
from plang.syntax.unify import arguments
from plang.tasks.check.open_world import is_knowledge_base
from plang.tasks.check.outline import Call, Outline
from plang.tasks.check.slips import MOST_FINDINGS, in_order, is_excused, slips, written
from plang.theory.formulas import no_truth_value
from plang.theory.program import as_program
from plang.theory.text import ProgramText
from plang.theory.theory import Theory

Functions = Mapping[Indicator, Builtin]
_ARITHMETIC = {(name, 2) for name in (*COMPARISONS, "is")}


@displayed
class Findings(tuple[Diagnostic, ...]):
    """Errors and warnings: the first `MOST_FINDINGS`, for which errors go first."""

    loaded: Mapping[Indicator, Span | None] = {}  # what other files define, and where

    @property
    def status(self) -> int:
        return int(any(found.severity == "error" for found in self))

    def text(self) -> str:
        counts = {kind: sum(f.severity == kind for f in self) for kind in ("error", "warning")}
        summary = ", ".join(f"{n} {kind}{'s' * (n > 1)}" for kind, n in counts.items() if n)
        if len(self) == MOST_FINDINGS:
            summary += "; there may be more"
        return "\n\n".join([*map(str, self), summary or "no problems found"])

    def json(self) -> dict[str, Any]:
        return {"diagnostics": [_as_json(found) for found in self]}


def check_sources(sources: Sequence[Source], open_world: bool = False) -> Findings:
    """While a clause cannot be read, nothing else is reported: it might all follow from that."""
    operators = Operators()
    errors: list[PlangError] = []
    texts = [source for source in sources if not is_markov_file(source.name)]
    program = [statement for source in texts for statement in parse(source, operators, errors)]
    if len(texts) < len(sources) and not errors:
        try:
            program = list(ProgramText.of(sources, {}, {}).statements)
        except PlangError as error:
            errors.append(error)
    if errors:
        return Findings(in_order(error.diagnostic for error in errors))
    return _check(program, operators, {}, open_world)


def check_theory(theory: Theory, open_world: bool = False) -> Findings:
    """A network has nothing to find: it was checked as it was read."""
    if not (program := as_program(theory)):
        return Findings()
    return _check(program.text.statements, program.operators, program.setting.functions, open_world)


def _check(
    program: Program, operators: Operators, functions: Functions, open_world: bool
) -> Findings:
    loader = Loader(database := Database(builtins, functions))
    try:
        loader.load_program(program)
    except PlangError as error:
        return Findings(in_order(chain([error.diagnostic], slips(Outline(program, operators)))))
    clauses = [statement for statement in program if not isinstance(statement, Directive)]
    own = Outline([*clauses, *loader.declarations, *loader.goals], operators)
    open_world = open_world or is_knowledge_base(own, database)
    outline = Outline(list(written(loader.statements)), operators, loader.statements)
    warnings = slips(outline, database, open_world)
    findings = Findings(in_order(chain(faults(own, database, open_world), warnings)))
    findings.loaded = _loaded(database, own)
    return findings


def _loaded(database: Database, outline: Outline) -> dict[Indicator, Span | None]:
    loaded: dict[Indicator, Span | None] = {}
    for key, predicate in (database.program.imported | database.program.own).items():
        if predicate.parts and key not in outline.defined and not key[0].startswith(HIDDEN):
            part = predicate.parts[0]
            loaded[key] = part.span(0) if isinstance(part, FactRun) else part.definition.clause.span
    return loaded


def _as_json(found: Diagnostic) -> dict[str, Any]:
    span = found.span
    line, column = span.source.position(span.start) if span else (None, None)
    return {
        "severity": found.severity,
        "message": found.message,
        "help": found.help,
        "file": span and span.source.name,
        "line": line,
        "column": column,
    }


def faults(outline: Outline, database: Database, open_world: bool) -> Iterator[Diagnostic]:
    for statement in outline.statements:
        if isinstance(statement, Clause):
            yield from _bad_weights(statement)
        for value, span in _truth_values(statement):
            if is_ground(value) and value not in ("true", "false", "none"):
                yield no_truth_value(show(value), outline.place(span, value)).diagnostic
    if ("~", 2) not in outline.defined:  # or else a comparison may name a random variable
        yield from _bad_arithmetic(outline, database)
    if not database.unknown_fails:
        yield from _unknown_predicates(outline, database, open_world)


def _bad_weights(clause: Clause) -> Iterator[Diagnostic]:
    weights = [head.weight for head in clause.heads if head.weight is not None]
    known = [weight for weight in weights if is_ground(weight) or is_learnable(weight)]
    if not known:
        return
    try:
        distribution(tuple(known), computed=False)
    except PlangError as error:
        yield error.diagnostic._replace(span=clause.span)


def _truth_values(statement: Statement) -> Iterator[tuple[Term, Span]]:
    if isinstance(statement, Facts) and (statement.name, statement.arity) == ("evidence", 2):
        yield from ((args[1], statement.span(row)) for row, args in enumerate(statement.rows))
    elif isinstance(statement, Clause):
        atom = statement.heads[0].atom
        if type(atom) is Struct and indicator(atom) == ("evidence", 2):
            yield atom.args[1], statement.span


def _bad_arithmetic(outline: Outline, database: Database) -> Iterator[Diagnostic]:
    for call in outline.calls:
        if call.called in _ARITHMETIC and type(call.goal) is Struct and len(call.goal.args) == 2:
            parts = list(call.goal.args[call.goal.name == "is" :])
            for part in parts:
                if type(part) is Struct and indicator(part) in FUNCTIONS:
                    parts += part.args
                elif isinstance(part, Struct | str) and not _is_variable(part, call, outline):
                    try:
                        evaluate(part)
                    except PlangError as error:
                        hint = spelling_hint(call.goal, call.span, database)
                        place = outline.place(call.span, part)
                        yield error.diagnostic._replace(
                            span=place, help=hint or error.diagnostic.help
                        )


def _is_variable(term: Term, call: Call, outline: Outline) -> bool:
    """In a declaration, `die < 4` is about the values of `die(_)`, but not inside `some`."""
    name, arity = indicator(term) or ("", 0)
    if call.caller not in (*DECLARED, None) or (name, arity + 1) not in outline.defined:
        return False
    return "some" not in call.span.text or not any(
        other.span == call.span and other.called[0] == "some" and call.goal in _parts(other.goal)
        for other in outline.calls
    )


def _parts(goal: Term) -> list[Term]:
    return [part for arg in arguments(goal) for part in operands(arg, CONNECTIVES)]


def _unknown_predicates(
    outline: Outline, database: Database, open_world: bool
) -> Iterator[Diagnostic]:
    """Each once, at its first call. One that no query leads to stops no run, so it only warns."""
    settled = {*DECLARED, *DECLARATIONS, *_defined_by_use(outline), *outline.asserted}
    for call in outline.calls:
        is_misplaced = call.called in DECLARED and call.caller is None  # as in `:- query(a).`
        if call.called in settled and not is_misplaced:
            continue
        if open_world and call.called[0][:1].isalpha() and not is_misplaced:
            continue
        settled.add(call.called)
        meaning = database.resolve(call.called, database.program)
        if isinstance(meaning, Predicate) and not meaning.defined:
            found = undefined(meaning, outline.place(call.span, call.goal), database).diagnostic
            if ("query", 1) not in outline.defined or call.called in outline.reached:
                yield found
            elif not is_excused(found):
                yield found._replace(severity="warning")


def _defined_by_use(outline: Outline) -> Iterator[Indicator]:
    """Predicates that need no clause: of beliefs, fluents and distributions."""
    for call in outline.calls:
        if (
            call.caller in (("belief", 2), ("fluent", 1))
            or (call.caller == ("query", 1) and ("belief", 2) in outline.defined)
            or (call.called[0].startswith("~") and ("~", 2) in outline.defined)
        ):
            yield call.called
