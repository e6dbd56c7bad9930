"""The `.mln` and `.db` files among a program's sources. What is closed depends on what is asked."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from plang.errors import PlangError, Source
from plang.formats.markov.lowering import statements_of
from plang.formats.markov.network import MarkovNetwork
from plang.formats.markov.reader import read_markov, read_query
from plang.formats.networks.files import is_markov_file
from plang.syntax import show
from plang.syntax.program import Clause, Facts, Program, Statement
from plang.syntax.terms import Struct, Term


class MarkovLogic(NamedTuple):
    network: MarkovNetwork
    program: Program  # of the other sources
    own_queries: tuple[str, ...]  # of that program
    closed: frozenset[str]

    @classmethod
    def of(cls, sources: Sequence[Source], program: Program) -> MarkovLogic:
        network = read_markov([source for source in sources if is_markov_file(source.name)])
        asked = tuple(show(query) for statement in program for query in _queries(statement))
        markov = cls(network, program, asked, frozenset())
        return markov._replace(closed=markov.closed_for(()))

    @property
    def declares_queries(self) -> bool:
        return bool(self.own_queries)

    def queried(self, texts: Sequence[str]) -> set[str]:
        return self.network.mentioned_in(" ".join([*self.own_queries, *texts]))

    def closed_for(self, texts: Sequence[str]) -> frozenset[str]:
        return self.network.closed(self.queried(texts))

    def statements(self) -> list[Statement]:
        return [*statements_of(self.network, self.closed), *self.program]

    def open_atoms(self) -> list[Term]:
        names = (name for name in self.network.declarations if name not in self.closed)
        return list(map(self.network.every_atom, names))

    def read(self, text: str, label: str) -> Term | None:
        """A formula as the `.mln` file would spell it; None for one in a program's syntax."""
        mentioned = self.network.mentioned_in(text)
        if not mentioned and (self.program or not text.isidentifier()):
            return None
        if any(f"'{name}'" in text for name in mentioned):
            return None
        try:
            return read_query(text, label, self.network)
        except PlangError as error:
            if error.diagnostic.message.startswith("expected"):
                return None
            raise


def _queries(statement: Statement) -> list[Term]:
    if isinstance(statement, Facts) and statement.name == "query":
        return [term for row in statement.rows for term in row]
    heads = [head.atom for head in statement.heads] if isinstance(statement, Clause) else []
    return [head.args[0] for head in heads if type(head) is Struct and head.name == "query"]
