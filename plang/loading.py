"""From files or text to a model."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from plang.budget import Budget, grounding_within
from plang.errors import PlangError, Source, wrong_value
from plang.files import FilePath, composed, name_of, noting_reads, with_plain_line_ends
from plang.formats.networks.files import is_dimacs_file, is_network_file, read_network
from plang.model import Model
from plang.theory.options import budget_of


def load(
    *paths: FilePath,
    facts: Mapping[str, Any] | None = None,
    functions: Mapping[str, Callable[..., Any]] | None = None,
    time_limit: float | None = None,
    memory: int | str | None = None,
) -> Model:
    """The model in one network file, or in program files read in order. `-` is standard input.

    `facts` gives rows or a data frame for each predicate's name, and `functions` a Python
    function for each. `time_limit` and `memory` bound the directives, which run at once.
    """
    budget = budget_of({"time_limit": time_limit, "memory": memory})
    paths = tuple({os.path.realpath(name_of(path)): path for path in paths}.values())  # each once
    if len(paths) == 1 and is_network_file(paths[0]) and not _has_data(facts, functions):
        from plang.theory.network import NetworkTheory

        return Model(NetworkTheory(read_network(paths[0])), paths)
    if not paths:
        raise PlangError("no file was named")
    return from_sources([source_of(path) for path in paths], facts, functions, paths, budget)


def parse(
    text: str,
    name: str = "<string>",
    facts: Mapping[str, Any] | None = None,
    functions: Mapping[str, Callable[..., Any]] | None = None,
    time_limit: float | None = None,
    memory: int | str | None = None,
) -> Model:
    """The model of a program's text. `name` stands for its file, in errors and for paths."""
    if not isinstance(text, str):
        raise wrong_value("a program", "text", text)
    source = Source(name_of(name), composed(with_plain_line_ends(text.removeprefix("\ufeff"))))
    return from_sources(
        [source], facts, functions, budget=budget_of({"time_limit": time_limit, "memory": memory})
    )


def _has_data(facts: object, functions: object) -> bool:
    for role, given in ("`facts`", facts), ("`functions`", functions):
        is_dict = isinstance(given, Mapping) and all(isinstance(name, str) for name in given)
        if given is not None and not is_dict:
            raise wrong_value(role, "a dict, by the name of the predicate", given)
    return bool(facts or functions)


def source_of(path: FilePath) -> Source:
    """A program's text; for a network file, a program that consults it."""
    from plang.syntax import read_source, show

    if is_network_file(path):
        return Source("<command line>", f":- consult({show(os.fspath(path))}).")
    return read_source(path)


def from_sources(
    sources: Sequence[Source],
    facts: Mapping[str, Any] | None = None,
    functions: Mapping[str, Callable[..., Any]] | None = None,
    paths: Sequence[FilePath] = (),
    budget: Budget | None = None,
) -> Model:
    from plang.theory.program import ProgramTheory
    from plang.theory.text import ProgramText

    if sum(is_dimacs_file(source.name) for source in sources) > 1:
        raise PlangError("two CNF files cannot be one model", help="each numbers its own variables")
    tables = {}
    if _has_data(facts, functions):
        from plang.ground.python import relations

        tables = relations(facts or {})
        paths = [*paths, *(t for t in (facts or {}).values() if isinstance(t, str | os.PathLike))]
    text = ProgramText.of(sources, tables, functions or {})
    with noting_reads() as consulted, grounding_within(budget or Budget()):
        theory = ProgramTheory(text, text.setting())
    return Model(theory, [*paths, *consulted])
