"""What a pickled model holds: a description, in built-in types, terms and arrays, with a version.

Version 1 held the objects themselves. Its pickles name classes by module, so those that it names
must stay where they are; `tests/test_stored.py` shows if one has not. This module stands in for the
two modules that are gone (see `plang/__init__.py`).
"""

from __future__ import annotations

import re
from functools import cache
from typing import Any

from plang.errors import PlangError, Source, Span
from plang.formats.network import Network, NoisyMax, Table
from plang.syntax import Operators, show
from plang.syntax.program import FACTS, Directive, Facts, Program, source_of
from plang.theory.theory import Theory

VERSION = 2

Description = dict[str, Any]


def current(state: Description) -> Description:
    """A model's state in the present version."""
    if (version := state.get("version", 1)) > VERSION:
        message = f"this model is stored in format version {version}, which is too new"
        raise PlangError(message, help="upgrade plang")
    return _from_version_1(state) if version == 1 else state


def theory_of(description: Description) -> Theory:
    """The reverse of `Theory.description`."""
    if "sources" not in description:
        from plang.theory import network

        tables = [(Table if len(own) == 2 else NoisyMax)(*own) for own in description["tables"]]
        return network.NetworkTheory(Network(**description)._replace(tables=tuple(tables)))
    from plang.theory import program
    from plang.theory.text import ProgramText

    source = cache(Source)
    sources = [source(*each) for each in description["sources"]]
    effects = description["effects"]  # None where the directives are to run again
    if effects is not None:
        effects = [Directive(goal, Span(source(*each), *ends)) for goal, each, *ends in effects]
    text = ProgramText.of(sources, description["tables"], description["functions"])
    setting = text.setting()._replace(interventions=description["forced"], effects=effects)
    return program.ProgramTheory(text, setting)


def _from_version_1(state: Description) -> Description:
    new = {"version": 2, "theory": state["_theory"], "paths": state["paths"]}
    if "fit" in state:
        fit = vars(state["fit"])
        named = fit.get("named") or fit["_model"].named(fit["_shares"])
        new["fit"] = {name: fit[name] for name in fit if name[0] != "_"} | {"named": named}
    return new


def NetworkTheory(network: Network) -> Description:
    """As version 1 calls it."""
    return network._asdict() | {"tables": list(map(tuple, network.tables))}


def ProgramTheory(statements: Program, setting: Any, operators: Operators) -> Description:
    """As version 1 calls it. Each statement there holds the text that it was read from."""
    builtins, _, forced, *_ = setting
    tables: dict[str, Any] = {}
    for statement in (each for each in statements if source_of(each).name == FACTS):
        if isinstance(statement, Facts):
            tables[statement.name] = statement.arity, statement.rows
        else:  # `:- dynamic name/arity`
            name, arity = statement.goal.args[0].args  # type: ignore[union-attr]
            tables[str(name)] = arity, []
    sources = dict.fromkeys(map(source_of, statements))
    texts = [(each.name, each.text, "") for each in sources if each.name != FACTS]
    lost = _lost_operators(operators, "\n".join(text for _, text, _ in texts))
    return {
        "sources": [("<operators>", lost, "")] * bool(lost) + texts,
        "tables": tables,
        "functions": {name: each.run.__self__.function for (name, _), each in builtins.items()},
        "forced": forced,
        "effects": None,
    }


def _lost_operators(operators: Operators, text: str) -> str:
    """The `op` directives of a file that had nothing else, and so left no statement."""
    standard, lines = Operators().by_name, []
    for name, symbol in operators.by_name.items():
        if symbol != standard.get(name) and not re.search(rf"op\([^.]*{re.escape(name)}", text):
            for priority, *sides in filter(None, symbol[1:4]):
                left, right = ({priority: "y", -1: ""}.get(side, "x") for side in sides)
                lines.append(f":- op({priority}, {left}f{right}, {show(name)}).\n")
    return "".join(lines)
