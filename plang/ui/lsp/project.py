"""The files around an open one: who consults whom, and what a name means across them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from lsprotocol import types

from plang.errors import PlangError, Source
from plang.files import read_bytes, read_source, verbatim, with_plain_line_ends
from plang.formats.networks.files import is_markov_file, is_network_file
from plang.ground.builtins import BUILTINS
from plang.syntax import Operators, show
from plang.syntax.goals import DECLARED
from plang.syntax.literals import is_variable
from plang.syntax.terms import Var
from plang.ui.lsp.document import Document
from plang.ui.lsp.mentions import Key, Mention
from plang.ui.lsp.names import MAY_CONSULT

_SUFFIXES = (".pl", ".plang", ".problog")
_MOST_FOLDERS = 5000  # that are searched for programs, in each folder of the workspace
_MOST_HEADS = 60  # that are read to find out what a name means


class Project:
    """Serves one request. An open file is taken from the editor, and any other from the disk."""

    def __init__(self, document: Document, opened: Iterable[Document], folders: list[str]) -> None:
        self.document, self._folders = document, folders
        self._opened = {os.path.realpath(each.source.name): each for each in (*opened, document)}
        self._files: dict[str, Document | None] = dict(self._opened)

    def _file(self, path: str | Path) -> Document | None:
        """None for a network, and for what cannot be read."""
        real = os.path.realpath(path)
        if real not in self._files:
            self._files[real] = None
            with suppress(PlangError):
                if not is_network_file(path) and not is_markov_file(path):
                    text, _ = verbatim(read_bytes(path), real)
                    source = Source(str(path), with_plain_line_ends(text.removeprefix("\ufeff")))
                    uri = Path(os.path.abspath(path)).as_uri()
                    self._files[real] = Document(uri, source, self.document.codec)
        return self._files[real]

    def program_of(self, root: Document) -> list[Document]:
        """A file, and all that it consults."""
        files = [root]
        for file in files:
            for path in file.names.consulted:
                if (other := self._file(path)) and other not in files:
                    files.append(other)
        return files

    def _programs(self) -> Iterator[list[Document]]:
        files = dict.fromkeys([*self._opened.values(), *map(self._file, self._nearby())])
        for file in files:
            if file and (file is self.document or MAY_CONSULT(file.source.text)):
                yield self.program_of(file)

    def _nearby(self) -> Iterator[str]:
        """The programs of the workspace, and those beside the open file."""
        own = self.document.source.name
        places = [(folder, _MOST_FOLDERS) for folder in self._folders]
        for top, most in [*places, *[(os.path.dirname(own), 1)] * os.path.isabs(own)]:
            for folder, inner, names in islice(os.walk(top), most):
                inner[:] = sorted(n for n in inner if n[0] != "." and n != "node_modules")
                paths = (os.path.join(folder, n) for n in sorted(names) if n.endswith(_SUFFIXES))
                yield from filter(os.path.isfile, paths)

    def sharing(self, key: Key) -> list[Document]:
        """The files of each program that has this very predicate. Two programs that consult one
        file share only what that file mentions.
        """
        programs, linked = list(self._programs()), [self.document]
        files: dict[Document, None] = {}
        for known in linked:
            for file in (f for each in programs if known in each for f in each if f not in files):
                files[file] = None
                if file not in linked and any(file.names.mentions(key)):
                    linked.append(file)
        return list(files)

    def subject_at(
        self, offset: int, most: int | None = _MOST_HEADS
    ) -> tuple[Key, list[tuple[Document, Mention]]] | None:
        """What is named there, and the heads that define it: here, or else in a wider program."""
        mentions = self.document.names.mentions_at(offset)
        for search in (lambda _: self.program_of(self.document)), self.sharing:
            for key in (mention.key for mention in mentions):
                found = ((f, m) for f in search(key) for m in f.names.mentions(key) if m.defines)
                if heads := list(islice(found, most)):
                    return key, heads
            if any(self._is_given(mention.key) for mention in mentions):
                break
        return (mentions[0].key, []) if mentions else None

    def _is_given(self, key: Key) -> bool:
        known = BUILTINS, DECLARED, self.document.loaded
        return not key.is_random and any(key.indicator in each for each in known)

    def hover(self, offset: int) -> str | None:
        key, heads = self.subject_at(offset) or (None, [])
        return self.document.hover(offset, key, [mention for _, mention in heads])

    def definitions(self, offset: int) -> list[types.Location]:
        document = self.document
        if occurrences := document.names.occurrences(offset):
            return [document.location(occurrences[0])]
        key, heads = self.subject_at(offset, most=None) or (None, [])
        if key is None:
            files = self.program_of(document)
            value = document.names.value_at(offset)
            return [f.location(at) for f in files if value for at in f.names.givers(*value)]
        loaded = None if heads or key.is_random else document.loaded.get(key.indicator)
        if loaded and loaded.place:
            path, start = loaded.place[0], types.Position(loaded.place[1], 0)
            return [types.Location(Path(path).as_uri(), types.Range(start, start))]
        return [file.location(mention.node.name) for file, mention in heads]

    def references(self, offset: int, with_definitions: bool = True) -> list[types.Location]:
        if occurrences := self.document.names.occurrences(offset):
            return list(map(self.document.location, occurrences))
        key, _ = self.subject_at(offset) or (None, [])
        locations: list[types.Location] = []
        for file in self.sharing(key) if key else ():
            mentions = file.names.mentions(key) if key else ()
            spans = {m.node.name for m in mentions if with_definitions or not m.defines}
            locations += map(file.location, sorted(spans, key=lambda span: span.start))
        return locations

    def rename(self, offset: int, name: str) -> dict[str, list[types.TextEdit]]:
        """The edits of each file. Refuses a change that would alter what a program means."""
        node = self.document.names.node_at(offset)
        if node and type(node.term) is Var:
            if not (name.isidentifier() and is_variable(name)) or name == "_":
                raise PlangError("a variable's name starts with a capital letter")
            clause = self.document.names.clause_at(offset)
            if clause and name != node.term.name and re.search(rf"\b{name}\b", clause.text):
                raise PlangError(f"this clause already has a `{name}`")
        elif subject := self.subject_at(offset):
            self._check_rename(subject[0], name, is_defined=bool(subject[1]))
        else:
            raise PlangError("only a predicate or a variable can be renamed")
        edits: dict[str, list[types.TextEdit]] = {}
        for location in self.references(offset):
            edits.setdefault(location.uri, []).append(types.TextEdit(location.range, name))
        return edits

    def _check_rename(self, old: Key, name: str, is_defined: bool) -> None:
        new = old._replace(name=name)
        if not name.isidentifier() or show(name) != name or Operators().symbol(name):
            raise PlangError("a predicate's name is a word that starts with a small letter")
        if not is_defined:
            raise PlangError(f"`{old}` is not defined by a clause of this program")
        if new != old and self._is_given(new):
            raise PlangError(f"there is already a `{new}`")
        for file in self.sharing(old):
            names = file.names
            for word in old.name, name:
                if word in names.operators.by_name:
                    raise PlangError(f"`{word}` is an operator")
                self._check_no_data_names(file, word)
            if new != old and (clash := next(names.mentions(new), None)):
                raise PlangError(f"there is already a `{new}`, at {clash.node.name}")
            for clause in names.clauses_with(old.name):
                if names.tree(clause) is None:
                    raise PlangError(f"first mend the clause at {clause}")

    def _check_no_data_names(self, file: Document, name: str) -> None:
        """A network or a table may add clauses under a name, where no edit reaches."""
        for clause in file.names.clauses_with(name):
            if re.search(r"\b(?:csv|sqlite)_load\(", clause.text):
                raise PlangError(f"`{name}` also names the table that is loaded at {clause}")
        word = re.compile(rf"(?<!\w){re.escape(name)}(?!\w)", re.IGNORECASE)
        for path in file.names.consulted:
            if not self._file(path) and word.search(read_source(path).text):
                raise PlangError(f"`{name}` also occurs in the network {path}")
