"""A program's sources, tables and functions, as the statements that they come to."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from plang.errors import Source
from plang.formats.networks.files import is_dimacs_file, is_markov_file
from plang.ground.setting import Setting
from plang.syntax import Operators, parse
from plang.syntax.program import Program, Statement, table_span, table_statement
from plang.syntax.unify import Arguments

if TYPE_CHECKING:
    from plang.formats.networks.dimacs_reader import Clauses
    from plang.theory.markov import MarkovLogic


class ProgramText(NamedTuple):
    """What the caller gave, and the statements that it comes to."""

    sources: Sequence[Source]
    tables: Mapping[str, tuple[int, Sequence[Arguments]]]  # by predicate: its arity and its rows
    functions: Mapping[str, Callable[..., Any]]
    statements: Program
    operators: Operators
    markov: MarkovLogic | None = None
    clauses: Clauses | None = None  # of a CNF file, which are evidence

    @classmethod
    def of(
        cls,
        sources: Sequence[Source],
        tables: Mapping[str, tuple[int, Sequence[Arguments]]],
        functions: Mapping[str, Callable[..., Any]],
    ) -> ProgramText:
        operators, clauses = Operators(), None
        statements: list[Statement] = []
        for source in sources:
            if is_markov_file(source.name):
                continue
            if is_dimacs_file(source.name):
                from plang.formats.networks.dimacs_reader import dimacs_program

                facts, clauses = dimacs_program(source)
                statements += facts
            else:
                statements += parse(source, operators)
        statements += [table_statement(name, *tables[name], table_span(name)) for name in tables]
        text = cls(sources, tables, dict(functions), statements, operators, clauses=clauses)
        if any(is_markov_file(source.name) for source in sources):
            from plang.theory.markov import MarkovLogic

            return text.with_markov(MarkovLogic.of(sources, statements))
        return text

    def with_markov(self, markov: MarkovLogic) -> ProgramText:
        return self._replace(statements=markov.statements(), markov=markov)

    def setting(self) -> Setting:
        if not self.functions:
            return Setting(loaded={})
        from plang.ground.python import function_builtins

        return Setting(function_builtins(self.functions), loaded={})
