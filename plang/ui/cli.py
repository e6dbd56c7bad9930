"""The `plang` command."""

from __future__ import annotations

import gc
import os
import signal
import sys
from argparse import SUPPRESS, Namespace
from collections.abc import Sequence
from typing import TYPE_CHECKING

import plang
from plang.budget import clock
from plang.errors import did_you_mean
from plang.ui import problog, user_code
from plang.ui.arguments import Parser, argument, data_of, options_of, parse, parser_for, registering
from plang.ui.calls import Call, perform, show_progress
from plang.ui.commands import ALIASES, COMMANDS

if TYPE_CHECKING:
    from plang.model import Model

_INTERRUPTED = 130
_PIPE_CLOSED = 141
_TERMINATED = 143
_WRITING_MODES = ("ground", "bn")  # ProbLog's
_COMMANDS = dict(COMMANDS)  # with those that the REPL and a notebook do not have
_command = registering(_COMMANDS)


class _Terminated(BaseException):
    """Unwinding removes a half-written file, which the signal's default action would leave."""


@_command("type clauses, ask and observe", files="*", infers=False)
def _repl(call: Call) -> int:
    """Type clauses, ask queries and observe evidence. Piped input runs as a script."""
    from plang.ui.repl import start
    from plang.ui.repl.session import Session

    return start(Session(*data_of(call.args)), call.args.files)


@_command("the language server, for editors", files=0, infers=False)
@argument("--stdio", action="store_true", help=SUPPRESS)
def _lsp(_: Call) -> None:
    """Serve an editor over standard input and output. docs/editors.md says how to set one up."""
    from plang.ui.lsp.server import serve

    serve()


def _settle_explore(args: Namespace) -> None:
    """The time limit is for each answer, and the page shows the warnings."""
    args.seconds, args.time_limit, args.warns = args.time_limit, None, False


@_command("the model as a live page in the browser", writes=True, settle=_settle_explore)
@argument("--no-browser", action="store_true", help="only print the address")
@argument("--port", type=int, default=0, metavar="N", help="default: any free one")
def _explore(call: Call) -> None:
    """Serve the model as a page on this machine alone, which follows the files as they are saved.

    The first line of the output is its address. --time-limit is for each answer; default: 20.
    """
    from plang.ui.explore import serve

    serve(call, lambda seconds: _load(Namespace(**vars(call.args) | {"time_limit": seconds})))


@_command("lay programs out in place", files=0, infers=False)
@argument("paths", nargs="+", metavar="FILE", help="a program; - is standard input")
@argument("--check", action="store_true", help="only say which files would change")
def _fmt(call: Call) -> int:
    """Lay programs out in place. Comments stay, and the meaning never changes."""
    from plang.ui.fmt import format_files

    return format_files(call.args.paths, call.args.check)


def entry() -> None:
    """The process around `main`."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its threads only slow the start
    gc.set_threshold(200_000, 50, 100)  # grounding makes many objects and next to no cycles
    _prepare_streams()
    signal.signal(signal.SIGTERM, _terminate)
    clock.on_first_stop = _announce_compiling
    try:
        status = main(sys.argv[1:])
        sys.stdout.flush()
    except BrokenPipeError:
        status = _PIPE_CLOSED
    except OSError as error:  # files have their own messages; this is a stream, or the system
        print(f"error: {error.strerror or error}", file=sys.stderr)
        status = 1
    except _Terminated:
        status = _TERMINATED
    except KeyboardInterrupt:
        show_progress("")
        print("interrupted", file=sys.stderr)
        status = _INTERRUPTED
    sys.stderr.flush()
    if user_code.has_run():  # its files and exit handlers need Python's own ending
        if status == _PIPE_CLOSED:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(status)
    os._exit(status)  # freeing a large ground program object by object takes seconds


def _announce_compiling() -> None:
    show_progress("")
    print("compiling kernels, on this first use only", file=sys.stderr)


def _terminate(*_: object) -> None:
    raise _Terminated


def _prepare_streams() -> None:
    """What is piped or redirected is UTF-8, as the files that plang reads and writes are."""
    for name, mode in ("stdin", "r"), ("stdout", "w"), ("stderr", "w"):
        if getattr(sys, name) is None:  # the caller has closed it
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    encoding = None if sys.stdout.isatty() else "utf-8"
    sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")  # type: ignore[union-attr]


def main(argv: Sequence[str]) -> int:
    words = list(argv) or ["repl"]
    if words[0] == "help" and len(words) > 1:
        words = [words[1], "--help"]
    if words[0] in ("-h", "--help", "help", "--version"):
        print(f"plang {plang.__version__}" if words[0] == "--version" else overview())
        return 0
    command = "repl" if words[0] == "shell" else ALIASES.get(words[0], words[0])
    if command in _COMMANDS or command in _WRITING_MODES:
        del words[0]
    elif command.isalpha() and not os.path.exists(command):
        hint = did_you_mean(command, _COMMANDS) or "`plang --help` lists the commands"
        print(f"error: `{command}` is neither a command nor a file\nhelp: {hint}", file=sys.stderr)
        return 2
    else:
        command = "run"
    try:
        if command in _WRITING_MODES:
            parser = Parser(f"plang {command}", add_help=False, allow_abbrev=False)
            command, words = problog.writing_command(command, words, parser)
        args = parse(parser_for(command, _COMMANDS[command]), words)
    except SystemExit as stop:
        return int(stop.code or 0)
    for file in getattr(args, "files", ()):
        if file in _COMMANDS and not os.path.exists(file):
            print(f"error: the command comes first\nhelp: `plang {file} FILE...`", file=sys.stderr)
            return 2
    return perform(Call(args, options_of(args), lambda: _load(args)))


def overview() -> str:
    lines = ["usage: plang [COMMAND] FILE... [OPTION]...", ""]
    lines += ["`plang FILE` runs a program or a network, and `plang` alone is the REPL.", ""]
    lines += [f"  {name:<13}{command.summary}" for name, command in _COMMANDS.items()]
    return "\n".join([*lines, "", "`plang COMMAND --help` has a command's options."])


def _load(args: Namespace) -> Model:
    facts, functions = data_of(args)
    limits = {"time_limit": args.time_limit, "memory": args.memory}
    return plang.load(*args.files, facts=facts, functions=functions, **limits)
