"""The weights of a `.mln` file, from `.db` files or tables that are each a world of their own."""

from __future__ import annotations

import math
import os
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import count, product
from typing import Any, NamedTuple

import numpy as np

from plang.arrays import Floats, ints, starts
from plang.errors import ImpossibleEvidence, PlangError, Source
from plang.files import read_source
from plang.formats.markov.clauses import signed
from plang.formats.markov.database import read_database
from plang.formats.markov.lowering import statements_of
from plang.formats.markov.network import Evidence, Formula, MarkovNetwork, atom, name_of
from plang.formats.markov.reader import instance_text, read_markov
from plang.formats.networks.files import suffix_of
from plang.formats.tables.files import open_table
from plang.graph.factor_graph import FactorGraph
from plang.syntax.program import TRUTH
from plang.syntax.terms import Real, Struct, Term, Var, struct
from plang.syntax.unify import arguments
from plang.tasks.learning.parameters import Parameters
from plang.tasks.learning.pseudo import Changer, Changes, Ties, complete_world
from plang.tasks.learning.rewriting import edited_source
from plang.theory.formulas import Observation
from plang.theory.job import Job
from plang.theory.program import ProgramTheory
from plang.theory.text import ProgramText

_MOST_WEIGHTS = 1_000_000
_DIGITS = 6


class _Weight(NamedTuple):
    """One number to learn."""

    formula: int
    signs: int  # which of the formulas that its `*` stand for
    constants: tuple[Term, ...]  # for its `+` variables


class LearnableMarkov:
    """As in Alchemy, a queried predicate gets a formula of its own if it has none."""

    def __init__(
        self, job: Job, theory: ProgramTheory, data: Sequence[Any], queries: Sequence[str]
    ) -> None:
        markov = theory.text.markov
        assert markov
        if markov.program:
            raise PlangError(
                "Markov logic is learned without a program", help="name only the `.mln` file"
            )
        for text in queries:
            theory.read(text)
        declared = markov.network.declarations
        self._queried = markov.queried(queries) or {
            n for n in markov.network.predicates if not declared[n].is_starred
        }
        self._job, self._theory = job, theory
        self._sources = _with_units(theory.text.sources, markov.network, self._queried)
        self._network = network = read_markov(self._sources)
        self.worlds = [
            (read_database(own, network), times) for part in data for own, times in _databases(part)
        ]
        if not self.worlds:
            raise PlangError("the data has no example")
        constants = network.with_evidence(
            [each for own, _ in self.worlds for each in own]
        ).constants
        self._weights = dict(zip(_weights(network.formulas, constants), count()))

    def parameters(self) -> Parameters:
        """Two shares for each weight, which is the log of their ratio."""
        given = np.array(
            [self._network.formulas[own.formula].weight or 0.0 for own in self._weights]
        )
        shares = np.exp(-np.logaddexp(0, np.column_stack([given, -given]).clip(-600, 600))).ravel()
        start = starts([2] * len(given))
        return Parameters(start, shares, shares, ints([0]), ints(), ints(), np.zeros(0), start[:-1])

    def changes(self, evidence: Sequence[tuple[str, Evidence]], times: int) -> Changes:
        """The queried predicates are open, and the rest is closed."""
        network = self._network.with_evidence(evidence)
        stated = [pair for pair in network.evidence if pair[0] in self._queried]
        network = network._replace(
            evidence=[pair for pair in network.evidence if pair[0] not in self._queried]
        )
        for _, own in (*stated, *network.evidence):
            for row in (row for row, chance in own.chances.items() if 0 < chance < 1):
                raise PlangError("learning needs each atom to be true or false", own.span(row))
        statements = statements_of(
            network, network.declarations.keys() - self._queried, self._weigh
        )
        text = self._theory.text._replace(statements=statements, markov=None)
        job = Job(theory := ProgramTheory(text, text.setting()), {}, self._job.budget)
        true = {
            atom(name, row) for name, own in stated for row, chance in own.chances.items() if chance
        }
        seen = [
            Observation(term, handle ^ (term not in true))
            for name in sorted(self._queried)
            for term, handle in theory.grounder.instances(network.every_atom(name))
        ]
        problem, (graph, ties) = job.problem([], seen, unknown="anything"), self._ties(theory)
        chosen = (~graph.gates.is_gate).nonzero()[0]
        values = complete_world(problem)
        found = (
            None
            if values is None
            else Changer(graph, ties).changes(values, chosen, times, job.budget)
        )
        if found is None:
            where = f"`{evidence[0][1].source.name}`" if evidence else "an empty example"
            reason = job.impossible(seen).diagnostic.message.removeprefix(
                "the evidence is impossible: "
            )
            hint = "each world must keep the hard formulas, and give each `!` argument one value"
            raise ImpossibleEvidence(f"{where} is impossible: {reason}", help=hint)
        return found

    def _weigh(self, number: int, signs: int, share: float) -> Term:
        formula = self._network.formulas[number]
        if _is_fixed(formula):
            return Real(share * (formula.weight or 0))
        return struct("t", (Var(), Real(share), number, signs, *formula.per_constant))

    def _ties(self, theory: ProgramTheory) -> tuple[FactorGraph, Ties]:
        grounded = theory.grounded({})
        graph, learned = grounded.graph, grounded.ground.learnable_penalties
        holds, fails = grounded.built.penalty_entries(ints(list(learned)))
        known: dict[Any, int] = {
            (*own[:2], *own.constants): at for own, at in self._weights.items()
        }
        ties = Ties(graph.values, np.full(len(graph.values), -1), np.zeros(len(graph.values)))
        ties.share[fails] = 2 * ints([known[own.instance[1:]] for own in learned.values()])
        ties.share[holds] = ties.share[fails] + 1
        ties.power[holds] = ties.power[fails] = np.array(
            [own.instance[0] for own in learned.values()]
        )
        return graph, ties

    def named(self, shares: Floats) -> list[tuple[str, float]]:
        weights, formulas = self.parameters().weights(shares).round(9), self._network.formulas
        numbers = [float(f"{weight:.{_DIGITS}g}") for weight in weights.tolist()]
        texts = [instance_text(formulas[own.formula], *own[1:]) for own in self._weights]
        return list(zip(texts, numbers, strict=True))

    def learned_theory(self, shares: Floats) -> ProgramTheory:
        lines: dict[int, list[str]] = {
            n: [] for n, f in enumerate(self._network.formulas) if not _is_fixed(f)
        }
        for own, (text, number) in zip(self._weights, self.named(shares), strict=True):
            lines[own.formula].append(f"{number!r} {text}")
        edits = [
            (self._network.formulas[number].span, "\n".join(own)) for number, own in lines.items()
        ]
        sources = [
            edited_source(own, [e for e in edits if e[0].source is own]) for own in self._sources
        ]
        learned = ProgramText.of(sources, {}, {})
        return ProgramTheory(learned, learned.setting())


def _is_fixed(formula: Formula) -> bool:
    return formula.weight == math.inf or formula.span.text.startswith("@")


def _weights(
    formulas: Sequence[Formula], constants: dict[str, dict[Term, None]]
) -> Iterator[_Weight]:
    for number, formula in enumerate(formulas):
        domains = [constants[formula.types[variable]] for variable in formula.per_constant]
        if math.prod(map(len, domains)) > _MOST_WEIGHTS:
            raise PlangError(f"this formula has more than {_MOST_WEIGHTS:,} weights", formula.span)
        for signs, _ in enumerate(() if _is_fixed(formula) else signed(formula.term)):
            yield from (_Weight(number, signs, own) for own in product(*domains))


def _with_units(
    sources: Sequence[Source], network: MarkovNetwork, queried: Collection[str]
) -> list[Source]:
    plain = [formula.term for formula in network.formulas if formula.weight != math.inf]
    plain = [
        term.args[0] if type(term) is Struct and term.name == "\\+" else term for term in plain
    ]
    given = {
        name_of(t)
        for t in plain
        if len({a for a in arguments(t) if type(a) is Var}) == len(arguments(t))
    }
    units = ""
    for name, declaration in network.declarations.items():
        if name in queried and name not in given:
            variables = ", ".join(f"a{place + 1}" for place in range(len(declaration.types)))
            units += f"{name}({variables})\n" if variables else f"{name}\n"
    last = [source for source in sources if suffix_of(source.name) == ".mln"][-1]
    longer = Source(last.name, f"{last.text.rstrip()}\n{units}", last.folder)
    return [longer if source is last else source for source in sources]


def _databases(data: Any) -> Iterator[tuple[Source, int]]:
    """A `.db` file, or the distinct rows of a table whose columns are atoms, with their counts."""
    if isinstance(data, str | os.PathLike) and suffix_of(data) == ".db":
        yield read_source(data), 1
        return
    table, rows = open_table(data), Counter[str]()
    for chunk in table.chunks():
        for number, row in enumerate(chunk.rows):
            truths = [TRUTH.get(cell.strip().lower()) for cell in row]
            if None in truths:
                raise table.error(
                    "learning needs each atom to be true or false",
                    chunk,
                    number,
                    truths.index(None),
                )
            rows[
                "\n".join(
                    "!" * (not t) + name for t, name in zip(truths, table.columns, strict=True)
                )
            ] += 1
    yield from ((Source(f"a row of {table.name}", text), times) for text, times in rows.items())
