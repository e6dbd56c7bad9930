"""Examples, from a table or from a file of evidence in which a line of `---` ends each one.

Examples about different constants are one example, if their ground programs are the same.
"""

from __future__ import annotations

import os
import re
from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterator
from functools import cache, partial
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from plang.arrays import Floats, Ints, lengths
from plang.budget import Budget
from plang.errors import ImpossibleEvidence, PlangError, Source, Span
from plang.files import read_source
from plang.formats.networks.files import suffix_of
from plang.formats.tables.files import is_table_file
from plang.formats.tables.table import Chunk, DataTable
from plang.graph.factor_graph import FactorGraph
from plang.graph.problem import Problem
from plang.graph.to_tables.coins import priors
from plang.syntax import parse
from plang.syntax.program import Clause, Facts, Statement
from plang.syntax.terms import Struct, Term
from plang.tasks.learning.parameters import Parameters
from plang.theory.columns import UNOBSERVED, ModelTable, Seen
from plang.theory.declarations import observations
from plang.theory.formulas import Observation
from plang.theory.job import Job
from plang.theory.theory import Theory

if TYPE_CHECKING:
    from plang.theory.program import ProgramTheory

_SEPARATOR = re.compile(r"^[ \t]*---.*", re.MULTILINE)
_EVIDENCE_SUFFIXES = (".ev", ".pl", ".plp", ".problog")
_EVIDENCE = re.compile(r"^\s*(?:evidence|observe)\s*\(", re.MULTILINE)
_OBSERVE = re.compile(r"^observe(?=\()", re.MULTILINE)
_ROWS_AT_ONCE = 2048

Complaint = Callable[[str, str], PlangError]  # from a message and a hint, placed at an example
_LEAST_SPARSITY = 8  # observed variables for each one that the average example observes
_MOST_VISITS = 20  # to the average variable; beyond that, examples overlap and share a plan well


class Examples:
    """The distinct examples. Each is the handles of the formulas that were seen to hold."""

    def __init__(self, theory: Theory, budget: Budget) -> None:
        self.theory, self._budget = theory, budget
        self.counts: dict[tuple[int, ...], int] = {}
        self.first_place: list[tuple[int, Complaint]] = []  # of each: its number in its file
        self.notes: list[str] = []
        self._names: dict[int, tuple[str, object]] = {}  # by handle: what `Theory.observe` takes

    def read(self, data: Any) -> None:
        if _is_evidence_file(data):
            self._read_evidence(read_source(data))
        else:
            self._read_table(ModelTable(self.theory, data))

    def observations(self, handles: tuple[int, ...]) -> list[Observation]:
        return [seen for handle in handles for seen in self.theory.observe(*self._names[handle])]

    def _add(self, handles: tuple[int, ...], number: int, complain: Complaint) -> None:
        count = self.counts.get(handles, 0)
        if handles:
            self.counts[handles] = count + 1
            if not count:
                self.first_place.append((number, complain))

    def _read_table(self, data: ModelTable) -> None:
        self.notes += data.notes
        self._names |= data.assignments()
        number = 0
        for chunk, by_row in data.chunks(_ROWS_AT_ONCE):
            self._budget.check("reading the examples")
            for line, row in zip(chunk.lines, by_row.tolist(), strict=True):
                number += 1
                handles = tuple([handle for handle in row if handle != UNOBSERVED])
                self._add(handles, number, partial(_complain_of_row, data.table, line))

    def _read_evidence(self, source: Source) -> None:
        """The file is parsed once. Only an example that is more than a list of plain facts is run
        as the program that it is."""
        from plang.theory.program import as_program

        if not (theory := as_program(self.theory)):
            hint = "give a CSV file whose header names the variables"
            raise PlangError(f"a network cannot learn from `{source.name}`", help=hint)
        begins = [0, *(match.end() for match in _SEPARATOR.finditer(source.text))]
        source = Source(source.name, _SEPARATOR.sub(lambda line: " " * len(line[0]), source.text))
        handles: list[list[int]] = [[] for _ in begins]
        offset_of: dict[int, int] = {}  # where each example that is not empty starts
        programs: set[int] = set()
        meaning = cache(partial(self._handles_of_fact, theory))
        for statement in parse(source, theory.operators):
            for offset, fact in _facts(statement):
                example = bisect_right(begins, offset) - 1
                offset_of[example] = min(offset, offset_of.get(example, offset))
                if fact is None or (plain := meaning(*fact)) is None:
                    programs.add(example)
                else:
                    handles[example] += plain
        ends = [*begins[1:], len(source.text)]
        lines = [0, *accumulate(map(partial(source.text.count, "\n"), begins, ends))]
        for number, example in enumerate(sorted(offset_of), 1):
            span = Span(source, offset_of[example], ends[example])
            if example in programs:
                text = "\n" * lines[example] + source.text[begins[example] : ends[example]]
                handles[example] = self._handles_in(theory, Source(source.name, text), span)
            self._add(tuple(sorted(set(handles[example]))), number, partial(_complain_at, span))

    def _handles_of_fact(
        self, theory: ProgramTheory, name: str, args: tuple[Term, ...]
    ) -> list[int] | None:
        """What a fact of evidence says holds, or None if it is any other fact."""
        value = args[1:] or ("true",)
        if not args or name not in ("evidence", "observe") or value not in (("true",), ("false",)):
            return None
        true = float(value == ("true",))
        try:
            return self._named(observations(theory.grounder, args[0], true, 1 - true, None))
        except PlangError:  # it is met again, with its place, when the example runs as a program
            return None

    def _handles_in(self, theory: ProgramTheory, example: Source, span: Span) -> list[int]:
        text = _OBSERVE.sub("evidence", example.text)
        seen = theory.evidence_among(parse(Source(example.name, text), theory.operators))
        if not seen or not all(observation.is_hard for observation in seen):
            hint = "an example holds lines such as `evidence(a, true).`"
            raise PlangError("this example has no plain evidence", span, hint)
        return self._named(seen)

    def _named(self, observations: list[Observation]) -> list[int]:
        handles = [seen.holding for seen in observations]
        for handle, seen in zip(handles, observations, strict=True):
            self._names[handle] = self.theory.describe(seen), True
        return handles


def impossible_examples(
    job: Job, examples: Examples, impossible: Ints, count: int, skipping: bool
) -> PlangError:
    first = int(impossible.min())
    number, complain = examples.first_place[first]
    conflict = job.impossible(job.added + examples.observations(list(examples.counts)[first]))
    reason = conflict.diagnostic.message.removeprefix("the evidence is impossible: ")
    others = f" (and {count - 1:,} more)" if count > 1 else ""
    hint = "correct the data or the model"
    hint += "" if skipping else ", or leave such examples out with `--skip-impossible`"
    error = complain(f"example {number:,}{others} is impossible: {reason}", hint)
    return ImpossibleEvidence(*error.diagnostic[:3])


def _is_evidence_file(data: Any) -> bool:
    """By its name, or else by its lines, unless it is standard input or named as a table."""
    if not isinstance(data, str | os.PathLike) or is_table_file(data):
        return False
    if suffix_of(data) in _EVIDENCE_SUFFIXES:
        return True
    return os.path.isfile(data) and bool(_EVIDENCE.search(read_source(data).text))


def _facts(statement: Statement) -> Iterator[tuple[int, tuple[str, tuple[Term, ...]] | None]]:
    """Where each clause of a statement starts, and its name and arguments if it is a plain fact."""
    if isinstance(statement, Facts):
        for offset, row in zip(statement.offsets, statement.rows, strict=True):
            yield offset, (statement.name, row) if statement.weights is None else None
        return
    fact = None
    if isinstance(statement, Clause) and statement.body == "true":
        atom, weight, negated, _ = statement.heads[0]
        if type(atom) is Struct and weight is None and not negated:
            fact = atom.name, atom.args
    yield statement.span.start, fact


def _complain_at(span: Span, message: str, hint: str) -> PlangError:
    return PlangError(message, span, hint)


def _complain_of_row(table: DataTable, line: int, message: str, hint: str) -> PlangError:
    return table.error(message, Chunk([[""]], [line]), 0, 0, hint)


def pooled_weights(shared: Problem, parameters: Parameters, seen: Seen, weights: Floats) -> Floats:
    """The examples' weights, each moved to the first example that is like it."""
    graph, tables = shared.graph, shared.graph.tables
    only_choices = tables.conditional.all() and (lengths(tables.scope_start) == 1).all()
    is_sparse = len(weights) * len(seen.variables(graph)) > _LEAST_SPARSITY * len(seen.literal)
    if len(shared.observed) or not (only_choices and is_sparse):
        return weights
    shapes, literals = _Shapes(graph, parameters), seen.literal.tolist()
    first: dict[Hashable, int] = {}
    pool = np.arange(len(weights))
    for example, (start, end) in enumerate(pairwise(seen.start.tolist())):
        if shapes.visits > _MOST_VISITS * graph.variable_count:
            break
        pool[example] = first.setdefault(shapes.of(literals[start:end]), example)
    return np.bincount(pool, weights, len(weights)).astype(np.float64)


class _Shapes:
    """A shape is all that some literals depend on, with the variables numbered as they are met."""

    def __init__(self, graph: FactorGraph, parameters: Parameters) -> None:
        self.visits = 0
        share = np.full(len(graph.values), -1)
        share[parameters.entry] = parameters.share
        entries = list(zip(parameters.fixed.tolist(), share.tolist(), strict=True))
        tables = [tuple(entries[a:b]) for a, b in pairwise(graph.tables.value_start.tolist())]
        choices = (~graph.gates.is_gate).nonzero()[0]
        own = zip(choices.tolist(), priors(graph)[choices].tolist(), strict=True)
        self._table = {choice: tables[table] for choice, table in own}
        body = graph.gates.body.tolist()
        bodies = [body[a:b] for a, b in pairwise(graph.gates.body_start.tolist())]
        self._rules = [bodies[a:b] for a, b in pairwise(graph.gates.rule_start.tolist())]
        self._owner, self._start = graph.state_owner.tolist(), graph.state_start.tolist()

    def of(self, literals: list[int]) -> Hashable:
        number: dict[int, int] = {}
        met: list[int] = []

        def renamed(literal: int) -> tuple[int, int]:
            variable = self._owner[literal >> 1]
            if variable not in number:
                number[variable] = len(met)
                met.append(variable)
            return number[variable], literal - 2 * self._start[variable]

        shape: list[Hashable] = [tuple(map(renamed, literals))]
        for variable in met:  # which grows meanwhile
            rules = tuple(tuple(map(renamed, body)) for body in self._rules[variable])
            shape.append((self._table.get(variable), rules))
        self.visits += len(met)
        return tuple(shape)
