"""The `%%plang` and `%plang` magics, after `%load_ext plang`."""

from __future__ import annotations

import os
import re
import sys
from argparse import Namespace
from functools import partial
from typing import Any

from plang.budget import grounding_within
from plang.errors import PlangError, Source, did_you_mean, respelling
from plang.files import composed, noting_reads, with_plain_line_ends
from plang.formats.display import Block, blocks_of, displayed
from plang.loading import source_of
from plang.model import LearnedModel, Model
from plang.theory.options import budget_of
from plang.theory.program import ProgramTheory, as_program
from plang.theory.text import ProgramText
from plang.ui.arguments import options_of, parse, parser_for
from plang.ui.calls import Call, execute, mistakes_of
from plang.ui.commands import ALIASES, COMMANDS
from plang.ui.repl.manual import respelled
from plang.ui.repl.typed import command_words
from plang.ui.repl.warner import print_warnings


@displayed
class _Shown:
    """A report that has no display of its own."""

    def __init__(self, report: Any) -> None:
        self.report = report

    def text(self) -> str:
        return self.report.text()

    def blocks(self) -> list[Block]:
        return blocks_of(self.report)


def register(shell: Any) -> None:
    cells = _Cells(shell.user_ns)

    def magic(line: str, cell: str = "") -> object:
        """%%plang [COMMAND] [OPTION]... [--with NAME]... [--as NAME]

        Runs the cell as a program. `--as NAME` also keeps its model in a variable, and
        `--with NAME` builds on such a model. `%plang`, on one line, adds no clauses.
        """
        respell = partial(respelled, prefix="%%plang " if cell else "%plang ")
        try:
            with respelling(respell):
                return cells.run(line, cell)
        except SystemExit as stop:
            if stop.code:
                raise PlangError(f"`%%plang {line}` is a wrong call") from None
            return None
        except PlangError as error:
            if hint := error.diagnostic.help:
                error.diagnostic = error.diagnostic._replace(help=respell(hint))
            raise

    shell.register_magic_function(magic, "line_cell", "plang")
    shell.events.register("pre_run_cell", cells.start)


class _Cells:
    """A cell that is run again takes the place of its earlier text, in whatever it builds on."""

    def __init__(self, variables: dict[str, Any]) -> None:
        self._variables = variables
        self._running: str | None = None  # the cell's id, where the front end gives one
        self._calls = 0  # of the magic, in this run of the cell
        self._cell_of: dict[Source, str] = {}

    def start(self, info: Any) -> None:
        self._running = getattr(info, "cell_id", None)
        self._calls = 0

    def _identity(self, source: Source) -> str:
        return f"{self._running} {self._calls}" if self._running else source.text

    def run(self, line: str, cell: str) -> object:
        self._calls += 1
        first, _, rest = line.strip().partition(" ")
        command = ALIASES.get(first, first)
        if first.isalpha() and command not in COMMANDS:
            hint = did_you_mean(first, COMMANDS) or "the commands are " + ", ".join(COMMANDS)
            raise PlangError(f"there is no command `{first}`", help=hint)
        command, rest = (command, rest) if command in COMMANDS else ("run", line)
        parser = parser_for(command, COMMANDS[command], with_files=False)
        parser.prog = f"%%plang {command}"
        add = parser.add_argument
        # No command names an argument with a leading underscore, so these clash with none.
        add("--as", dest="_as", metavar="NAME", help="keep the model in this variable")
        add("--with", dest="_with", action="append", default=[], metavar="NAME", help="build on it")
        args = parse(parser, command_words(command, rest))
        if args._as and not args._as.isidentifier():
            raise PlangError(f"`{args._as}` cannot be the name of a variable")
        args.files, args.warns = [], False
        name = f"<cell {args._as}>" if args._as else "<cell>"
        source = Source(name, composed(with_plain_line_ends(cell.removeprefix("\ufeff"))))
        try:
            model = self._model(source, args)
            if args._as:
                self._variables[args._as] = model
                self._cell_of[source] = self._identity(source)
            if command != "check":
                _warn(model, source, args)
            return _result(command, args, model)
        except PlangError as error:
            self._point_to_other_cells(error, args)
            raise

    def _models(self) -> dict[str, Model]:
        named = self._variables.items()
        return {name: own for name, own in named if isinstance(own, Model) and name[0] != "_"}

    def _model(self, source: Source, args: Namespace) -> Model:
        models = self._models()
        for name in args._with:
            if name not in models:
                hint = did_you_mean(name, models) or f"run a cell with `--as {name}` first"
                raise PlangError(f"no model is named `{name}`", help=hint)
        bases = [models[name] for name in args._with]
        if len(bases) == 1 and not source.text.strip():
            return bases[0]
        own = self._identity(source)
        texts = [*map(_text_of, bases)]
        earlier = (each for text in texts for each in text.sources)
        by_cell = {self._cell_of.get(s) or (s.name, s.text): s for s in earlier} | {own: source}
        tables = {name: table for text in texts for name, table in text.tables.items()}
        functions = {name: code for text in texts for name, code in text.functions.items()}
        budget = budget_of({"time_limit": args.time_limit, "memory": args.memory})
        text = ProgramText.of(list(by_cell.values()), tables, functions)
        with noting_reads() as consulted, grounding_within(budget):
            theory = ProgramTheory(text, text.setting())
        return Model(theory, [*(path for base in bases for path in base.paths), *consulted])

    def _point_to_other_cells(self, error: PlangError, args: Namespace) -> None:
        if not (missing := re.match(r"nothing defines `([^`/]+)", error.diagnostic.message)):
            return
        for name, model in reversed(self._models().items()):
            if name not in (*args._with, args._as) and missing[1] in model._theory.names():
                hint = f"the model `{name}` defines it: add `--with {name}` to the first line"
                error.diagnostic = error.diagnostic._replace(help=hint)
                return


def _text_of(model: Model) -> ProgramText:
    """A network is a program that consults its file."""
    if program := as_program(model._theory):
        return program.text
    if isinstance(model, LearnedModel) or not os.path.exists(model.paths[0]):
        hint = "write it with `model.export('name.bif')`, and consult that"
        raise PlangError("a cell can add clauses only to a network that is in a file", help=hint)
    return ProgramText.of([source_of(model.paths[0])], {}, {})


def _warn(model: Model, source: Source, args: Namespace) -> None:
    """What an earlier cell was warned of is not repeated."""
    program = as_program(model._theory)
    sources = program.text.sources if program else ()
    earlier = {own for own in sources if own is not source and own.name.startswith("<cell")}
    mistakes = mistakes_of(model, args)
    fresh = [found for found in mistakes if not (found.span and found.span.source in earlier)]
    print_warnings(fresh, "%%plang check")


def _result(command: str, args: Namespace, model: Model) -> object:
    wants_json = args.json
    if command == "run" and args._as and not (wants_json or args.query or args.report):
        with model.job(options_of(args)) as job:
            if not job.queries([]).names:  # the cell only defines
                return None
    args.json |= command == "sample" and not args.report  # the worlds themselves, and not CSV
    report = execute(Call(args, options_of(args), lambda: model))
    if report is None or isinstance(report, int):
        return None
    if getattr(report, "status", 0):
        print(report.text(), file=sys.stderr)
        raise PlangError("the program has errors")
    if getattr(report, "unanswered", None) and not report:
        raise PlangError("no query has an answer")
    if wants_json:
        return report.json()
    displays_itself = hasattr(report, "_repr_html_") or hasattr(report, "_repr_svg_")
    return report if displays_itself else _Shown(report)
