"""One version of an open file, and what can be said about a place in it."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import islice, takewhile
from typing import NamedTuple

from lsprotocol import types
from pygls.workspace import PositionCodec

from plang.errors import Source, Span
from plang.files import line_end_of, with_plain_line_ends
from plang.ground.builtins import BUILTINS
from plang.ground.continuous.distributions import signature_of
from plang.syntax import show
from plang.syntax.literals import is_variable
from plang.syntax.terms import Indicator
from plang.tasks.check.outline import label
from plang.ui.fmt import formatted_text
from plang.ui.glossary import DECLARATIONS, OPERATORS
from plang.ui.lsp.constants import Constants, Slot, slot_after
from plang.ui.lsp.mentions import Key, Mention
from plang.ui.lsp.names import Names, comment_above

_CLAUSES_IN_HOVER = 6
_WIDEST_CLAUSE = 400  # characters
_MOST_CONSTANTS = 2000  # besides those of the argument that is being typed
_RANDOM = "A random variable. Compare it with a number, or observe it with `~=`."
# A line up to the cursor, unless that is in a comment. The word may be an open quote.
_TYPED = re.compile(
    r"""(?:0'.|'[^']*+'|"[^"]*+"|\w++(?!\Z)|[^%'"\w])*+(?P<word>\w*+|'[^']*+|"[^"]*+)"""
).fullmatch


class Loaded(NamedTuple):
    """A predicate of a library or of a consulted file."""

    place: tuple[str, int] | None  # a path and a line
    comment: str


class Document:
    def __init__(self, uri: str, source: Source, codec: PositionCodec) -> None:
        self.uri, self.source, self.codec = uri, source, codec
        self.names = Names(source)
        self.loaded: dict[Indicator, Loaded] = {}
        self.loaded_constants: Constants = {}
        self.mark = 0  # the client's units for a byte order mark that it has sent
        self.actions: list[types.CodeAction] = []

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.source.text))]

    def position(self, offset: int) -> types.Position:
        line = bisect_right(self._line_starts, offset) - 1
        before = self.source.text[self._line_starts[line] : offset]
        return types.Position(line, self.codec.client_num_units(before) + self.mark * (not line))

    def range(self, start: int, end: int) -> types.Range:
        return types.Range(self.position(start), self.position(end))

    def offset(self, position: types.Position) -> int:
        if position.line >= len(self._line_starts):
            return len(self.source.text)
        start = self._line_starts[position.line]
        units = max(0, position.character - self.mark * (not position.line))
        line = self.source.text[start : start + units].partition("\n")[0]
        while self.codec.client_num_units(line) > units:
            line = line[:-1]
        return start + len(line)

    def location(self, span: Span) -> types.Location:
        return types.Location(self.uri, self.range(span.start, span.end))

    def hover(self, offset: int, key: Key | None, heads: list[Mention]) -> str | None:
        """Markdown. Whatever the user wrote stands in a code block."""
        node = self.names.node_at(offset)
        if node is None:
            return None
        if key and heads:
            clauses = list(dict.fromkeys(head.clause for head in heads))
            comment = [f"% {line}" for line in comment_above(clauses[0]).splitlines()]
            shown = [_shortened(clause.text) for clause in clauses[:_CLAUSES_IN_HOVER]]
            code = _code("\n".join([*comment, *shown, *["..."] * (len(clauses) > len(shown))]))
            return f"{code}\n{_RANDOM}" if key.is_random else code
        if key and not key.is_random and (loaded := self.loaded.get(key.indicator)):
            values = self.loaded_constants.get((show(key.name), -1), []) if key.arity == 1 else []
            summary = _shortened(f"{key}: {', '.join(values)}") if values else str(key)
            return _code(loaded.comment or summary, "text")
        if entry := OPERATORS.get(node.name.text) or (
            node.args and DECLARATIONS.get(node.name.text)
        ):
            return f"{_code(entry.example)}\n{entry.help}"
        if builtin := BUILTINS.get((node.name.text, len(node.args))):
            return f"{_code(builtin.signature)}\n{builtin.help}"
        if node.args and (signature := signature_of((node.name.text, len(node.args)))):
            return f"{_code(signature)}\nA distribution, for the right side of `~`."
        return None

    def formatting(self, text: str) -> list[types.TextEdit]:
        """One edit of the lines that differ. `text` is the editor's, with its own line ends."""
        old = self.source.text.split("\n")
        new = with_plain_line_ends(formatted_text(self.source.name, text.removeprefix("\ufeff")))
        if (lines := new.split("\n")) == old:
            return []
        first = min(_shared(old, lines), len(old) - 1, len(lines) - 1)
        last = _shared(old[:first:-1], lines[:first:-1])
        start, tail = sum(map(len, old[:first])) + first, sum(map(len, old[len(old) - last :]))
        changed = new[start : len(new) - tail - last].replace("\n", line_end_of(text))
        return [types.TextEdit(self.range(start, len(self.source.text) - tail - last), changed)]

    def symbols(self) -> list[types.DocumentSymbol]:
        """Each predicate, at its first clause."""
        return [
            types.DocumentSymbol(
                name=label(key),
                kind=types.SymbolKind.Function if key[1] else types.SymbolKind.Boolean,
                range=self.range(clause.start, clause.end),
                selection_range=self.range(clause.start, clause.start),
            )
            for key, clause in self.names.definitions.items()
        ]

    def completions(self, offset: int) -> Iterator[types.CompletionItem]:
        kinds, text = types.CompletionItemKind, self.source.text
        line_start = text.rfind("\n", 0, offset) + 1
        typed = _TYPED(text, line_start, offset)
        if not typed or re.search(r"(?<![\w])[0-9.]+$", typed[0]):
            return
        start = typed.start("word")
        clause = self.names.clause_at(len(text[:offset].rstrip()))
        if clause and (slot := slot_after(clause._replace(end=start))):
            yield from self._constants(slot, start, offset)
        if text.startswith(("'", '"'), start, offset):
            return
        words = re.compile(r"\w+").finditer(text, clause.start, clause.end) if clause else ()
        others = {word[0] for word in words if not word.start() <= offset <= word.end()}
        for name in sorted(filter(is_variable, others - {"_"})):
            yield _item(1, name, kinds.Variable)
        for key in self.names.definitions:
            yield _item(2, show(key[0]), kinds.Function, label(key))
        for key in self.names.random_variables:
            yield _item(2, show(key[0]), kinds.Value, "random variable")
        for name, entry in DECLARATIONS.items():
            yield _item(4, name, kinds.Keyword, entry.example, entry.help)
        for key, loaded in self.loaded.items():
            yield _item(5, show(key[0]), kinds.Function, label(key), loaded.comment)
        for builtin in BUILTINS.values():
            if builtin.name.isidentifier():
                yield _item(6, builtin.name, kinds.Function, builtin.signature, builtin.help)

    def _constants(self, slot: Slot, start: int, end: int) -> Iterator[types.CompletionItem]:
        """First those that the clauses have in this argument. Each replaces what has been typed."""
        text, tables = self.source.text, (self.names.constants, self.loaded_constants)
        typed = text[start:end]
        others = (name for table in tables for names in table.values() for name in names)
        ranks = dict.fromkeys(islice(others, _MOST_CONSTANTS), 3)
        ranks |= {name: 0 for table in tables for name in table.get(slot, ())}
        is_closed = typed[:1] in ("'", '"') and text.startswith(typed[0], end)  # by the editor
        place = self.range(start, end + is_closed)
        for name, rank in ranks.items():
            if name != text[start : end + is_closed]:
                item = _item(rank, name, types.CompletionItemKind.Constant)
                item.text_edit = types.TextEdit(place, name)
                item.filter_text = typed[:1] * (typed[:1] in "'\"") + name.strip("'\"")
                yield item


def _shared(old: list[str], new: list[str]) -> int:
    """How many lines they start with alike."""
    return sum(1 for _ in takewhile(bool, map(str.__eq__, old, new)))


def _item(
    rank: int, name: str, kind: types.CompletionItemKind, detail: str = "", help: str = ""
) -> types.CompletionItem:
    return types.CompletionItem(
        name, kind=kind, detail=detail, documentation=help, sort_text=f"{rank}{name}"
    )


def _shortened(text: str) -> str:
    return text if len(text) <= _WIDEST_CLAUSE else f"{text[:_WIDEST_CLAUSE]} ..."


def _code(text: str, language: str = "plang") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"
