"""Where a text names its predicates and variables. Clauses are read only when they are needed."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from unicodedata import normalize

from plang.errors import PlangError, Source, Span
from plang.ground.clauses.loading import find_file
from plang.syntax import Operators, parse, show
from plang.syntax.goals import DECLARED
from plang.syntax.nodes import Node
from plang.syntax.reader import clause_spans
from plang.syntax.terms import CONS, Indicator, Term, Var, indicator, list_items
from plang.syntax.tree import read_tree
from plang.tasks.check.outline import Outline
from plang.ui.lsp.constants import Constants, constants_of
from plang.ui.lsp.mentions import Key, Mention, conjuncts, mentions_in

MAY_CONSULT = re.compile(r"consult|ensure_loaded|use_module|:-\s*\[").search

_LONGEST_COMMENT = 12  # lines
_CONSULTING = {("consult", 1), ("ensure_loaded", 1), ("use_module", 1), ("use_module", 2)}


class Names:
    def __init__(self, source: Source) -> None:
        self.source = source
        self._trees: dict[int, Node | None] = {}

    @cached_property
    def clauses(self) -> list[Span]:
        return list(clause_spans(self.source))

    @cached_property
    def _read(self) -> Outline:
        operators = Operators()
        return Outline(parse(self.source, operators, errors=[]), operators)

    @property
    def operators(self) -> Operators:
        return self._read.operators

    @cached_property
    def definitions(self) -> dict[Indicator, Span]:
        """The first clause of each predicate."""
        return {key: span for key, (_, span) in self._read.defined.items() if key not in DECLARED}

    @cached_property
    def random_variables(self) -> list[Indicator]:
        clauses = self.clauses_with("~")
        heads = (m for clause in clauses for m in self._mentions_in(clause) if m.defines)
        return list(dict.fromkeys(head.key.indicator for head in heads if head.key.is_random))

    @cached_property
    def constants(self) -> Constants:
        return constants_of(self._read.statements)

    @cached_property
    def consulted(self) -> list[Path]:
        """The files that its directives name, as far as they exist."""
        paths = []
        for clause in self.clauses:
            is_directive = self.source.text.startswith(":-", clause.start)
            tree = self.tree(clause) if is_directive and MAY_CONSULT(clause.text) else None
            for goal in conjuncts(tree.args[0]) if tree and tree.args else ():
                key = indicator(goal.term)
                if key in _CONSULTING or key == (CONS, 2):
                    files = goal.args[0].term if key in _CONSULTING else goal.term
                    for file in list_items(files) or [files]:
                        with suppress(PlangError):
                            paths.append(find_file(clause, file))
        return paths

    def clause_at(self, offset: int) -> Span | None:
        after = bisect_right(self.clauses, offset, key=lambda clause: clause.start)
        return self.clauses[after - 1] if after and offset <= self.clauses[after - 1].end else None

    def tree(self, clause: Span) -> Node | None:
        """None for a clause that cannot be read."""
        if clause.start not in self._trees:
            self._trees[clause.start] = None
            with suppress(PlangError):
                self._trees[clause.start] = read_tree(clause, self.operators)
        return self._trees[clause.start]

    def node_at(self, offset: int) -> Node | None:
        """The term whose name is under the cursor, or else just before it."""
        tree = (clause := self.clause_at(offset)) and self.tree(clause)
        nodes = [n for n in tree.walk() if n.name.start <= offset <= n.name.end] if tree else []
        return max(nodes, key=lambda n: (n.name.text not in ",;", n.name.start), default=None)

    def mentions_at(self, offset: int) -> list[Mention]:
        """Several where the clause alone does not tell, as for `die` in `query(die < 4)`."""
        node, clause = self.node_at(offset), self.clause_at(offset)
        mentions = self._mentions_in(clause) if node and clause else ()
        return [mention for mention in mentions if node and mention.node.name == node.name]

    def value_at(self, offset: int) -> tuple[Key, int, Term] | None:
        """For a constant that is an argument: the predicate, the position and the constant."""
        node, clause = self.node_at(offset), self.clause_at(offset)
        for mention in self._mentions_in(clause) if node and clause else ():
            for place, arg in enumerate(mention.node.args):
                if arg is node:
                    return mention.key, place, arg.term
        return None

    def givers(self, key: Key, place: int, value: Term) -> Iterator[Span]:
        """Where heads have this argument, also in the list of a `cpt`'s values."""
        for clause in self.clauses_with(value) if isinstance(value, str) else ():
            for mention in self._mentions_in(clause):
                if mention.defines and mention.key == key and place < len(mention.node.args):
                    nodes = mention.node.args[place].walk()
                    yield from (node.name for node in nodes if node.term == value)

    def occurrences(self, offset: int) -> list[Span]:
        """Those of the logical variable under the cursor, if there is one."""
        variable = self.node_at(offset)
        tree = (clause := self.clause_at(offset)) and self.tree(clause)
        if not (tree and variable and type(variable.term) is Var):
            return []
        return [node.name for node in tree.walk() if node.term is variable.term]

    def clauses_with(self, name: str) -> Iterator[Span]:
        spellings = {normalize(form, show(name).strip("'")) for form in ("NFC", "NFD")}
        spelling = "|".join(map(re.escape, spellings))
        word = re.compile(rf"(?<![^\W\d])(?:{spelling})(?!\w)" if name.isalnum() else spelling)
        clauses = self.clauses if word.search(self.source.text) else ()
        return (c for c in clauses if word.search(self.source.text, c.start, c.end))

    def mentions(self, key: Key) -> Iterator[Mention]:
        for clause in self.clauses_with(key.name):
            yield from (mention for mention in self._mentions_in(clause) if mention.key == key)

    def _mentions_in(self, clause: Span) -> Iterator[Mention]:
        tree = self.tree(clause)
        return mentions_in(tree, clause) if tree else iter(())


def comment_above(clause: Span) -> str:
    """The `%` lines that stand directly above a clause."""
    text = clause.source.text
    *lines, _ = text[max(0, clause.start - 200 * _LONGEST_COMMENT) : clause.start].split("\n")
    comment: list[str] = []
    while lines and lines[-1].startswith("%") and len(comment) < _LONGEST_COMMENT:
        comment.insert(0, lines.pop().lstrip("%!").strip())
    return "\n".join(comment)
