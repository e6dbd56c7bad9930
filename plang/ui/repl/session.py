"""What a REPL has been told so far, with every earlier state kept for `undo`."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from shlex import quote
from typing import TYPE_CHECKING, Any, NamedTuple

from plang.errors import PlangError, Source
from plang.formats.networks.files import is_markov_file
from plang.syntax import show
from plang.theory.program import ProgramTheory, as_program

if TYPE_CHECKING:
    from plang.model import Model
    from plang.theory.options import Options


class State(NamedTuple):
    files: tuple[str, ...] = ()
    clauses: tuple[Source, ...] = ()  # as they were typed
    changed: tuple[Source, ...] = ()  # the session's versions of files, after `:delete` or `:set`
    probabilities: tuple[tuple[str, float], ...] = ()  # from `:set`, where no clause can hold them
    evidence: tuple[str, ...] = ()
    watched: tuple[str, ...] = ()  # the queries that are shown again after a change
    model: Model | None = None  # of the files and clauses; made on use


class Session:
    """The `facts` and `functions` of the command line belong to every state."""

    def __init__(self, facts: dict[str, str], functions: dict[str, Any]) -> None:
        self._facts, self._functions = facts, functions
        self.state = self.saved = State()
        self._earlier: list[State] = []
        self._as_clauses: tuple[Model, ProgramTheory] | None = None  # the latest network's

    @property
    def model(self) -> Model:
        if self.state.model is None:
            self.state = self.with_model(self.state)
        assert self.state.model
        return self.state.model

    @property
    def has_unsaved_clauses(self) -> bool:
        own, saved = ((state.clauses, state.changed) for state in (self.state, self.saved))
        return any(own) and own != saved

    @property
    def options(self) -> Options:
        return {"evidence": self.state.evidence, "set": dict(self.state.probabilities)}

    @property
    def is_only_files(self) -> bool:
        return not (self.state.clauses or self.state.changed or self._facts or self._functions)

    def program(self) -> ProgramTheory:
        """The session as clauses, even if it is one network."""
        if program := as_program(self.model._theory):
            return program
        if not self._as_clauses or self._as_clauses[0] is not self.model:
            program = as_program(self._program(self.state)._theory)
            assert program
            self._as_clauses = self.model, program
        return self._as_clauses[1]

    def move_to(self, state: State) -> None:
        self._earlier.append(self.state)
        self.state = state

    def undo(self) -> None:
        if not self._earlier:
            raise PlangError("there is nothing to undo")
        self.state = self._earlier.pop()

    def as_program(self, folder: str = ".") -> str:
        """A program, for a file in `folder`, that gives the answers that the session gives."""
        state = self.state
        changed = {source.name: source for source in state.changed}
        files = {file: show(os.path.relpath(file, folder)) for file in state.files}
        lines = [
            changed[file].text.strip() if file in changed else f":- consult({name})."
            for file, name in files.items()
            if not is_markov_file(file)
        ]
        if state.probabilities:
            flags = " ".join(f"--set {quote(f'{fact}={p}')}" for fact, p in state.probabilities)
            lines.insert(0, f"% Run this with {flags}")
        if beside := [name for file, name in files.items() if is_markov_file(file)]:
            lines.insert(0, f"% Name these files beside this one: {', '.join(beside)}")
        if self._facts or self._functions:
            given = ", ".join([*self._facts, *self._functions])
            lines.insert(0, f"% This needs --facts or --functions for: {given}")
        lines += [source.text.strip() for source in state.clauses]
        with self._program(state).job({"evidence": state.evidence}) as job:
            theory = job.theory
            lines += [f"evidence({_argument(theory.describe(seen))})." for seen in job.added]
            lines += [f"query({_argument(show(theory.read(text)))})." for text in state.watched]
        text = "".join(f"{line}\n" for line in lines)
        if changed:
            self._check_reads_the_same(text, folder)
        return text

    def _check_reads_the_same(self, text: str, folder: str) -> None:
        """A changed file's text is saved whole. Its paths must still lead where they did, and
        nothing may consult the file itself."""
        from plang.loading import from_sources

        changed = [source.name for source in self.state.changed]
        apart = {os.path.realpath(f) for f in self.state.files if f in changed or is_markov_file(f)}
        with suppress(PlangError):
            saved = Source(os.path.join(folder, "<saved>"), text)
            paths = from_sources([saved], self._facts, self._functions).paths
            if {*map(os.path.realpath, paths)} == {
                *map(os.path.realpath, self.model.paths)
            } - apart:
                return
        raise PlangError(
            f"a saved copy of the changed {changed[0]} would not read the same files",
            help="save in that file's folder, or make the change in the file itself, with `:edit`",
        )

    def with_model(self, state: State) -> State:
        """The state with its files read again. A fault in them or in the clauses is an error."""
        from plang.loading import load

        if state.clauses or state.changed or not state.files:
            return state._replace(model=self._program(state))
        return state._replace(
            model=load(*state.files, facts=self._facts, functions=self._functions)
        )

    def _program(self, state: State) -> Model:
        from plang.loading import from_sources, source_of

        changed = {source.name: source for source in state.changed}
        sources = [*(changed.get(file) or source_of(file) for file in state.files), *state.clauses]
        return from_sources(sources, self._facts, self._functions, state.files)


def _argument(formula: str) -> str:
    return f"({formula})" if "," in re.sub(r"\([^()]*\)", "", formula) else formula
