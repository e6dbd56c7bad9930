"""The grammar of the command line, which the REPL shares."""

from __future__ import annotations

import sys
import time
from argparse import ArgumentParser, ArgumentTypeError, Namespace, RawDescriptionHelpFormatter
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from plang.errors import PlangError
from plang.ui import problog, user_code
from plang.ui.calls import Call, Report, show_progress

if TYPE_CHECKING:
    from plang.theory.options import Options


class Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """In the style of every other error, and not under ten lines of usage."""
        self.exit(2, f"error: {message}\nhelp: `{self.prog} --help` says how to call it\n")


Execute = Callable[[Call], Report | int | None]
Decorator = Callable[[Execute], Execute]


class Command(NamedTuple):
    execute: Execute
    summary: str
    files: str | int = "+"  # how many leading arguments are the model: "+", "*", 1 or 0
    infers: bool = True  # whether it takes -e and the other options of inference
    asks: bool = True  # whether it also takes -q
    writes: bool = False  # whether it has an -o of its own; otherwise -o takes its report
    settle: Callable[[Namespace], None] | None = None  # for arguments that depend on others


def registering(commands: dict[str, Command]) -> Callable[..., Decorator]:
    """A decorator that takes the other fields of a `Command`, and enters it under its name."""

    def command(*fields: Any, **options: Any) -> Decorator:
        def enter(execute: Execute) -> Execute:
            commands[execute.__name__.lstrip("_")] = Command(execute, *fields, **options)
            return execute

        return enter

    return command


def argument(*names: str, **options: Any) -> Decorator:
    """One of a command's own, which come after the model's files. It takes what argparse does."""

    def add(execute: Execute) -> Execute:
        vars(execute).setdefault("arguments", []).insert(0, (names, options))
        return execute

    return add


def parser_for(name: str, command: Command, with_files: bool = True) -> ArgumentParser:
    execute, _, files, infers, asks, writes, settle = command
    parser = Parser(
        f"plang {name}" if with_files else f":{name}",
        description=(execute.__doc__ or "").replace("\n    ", "\n"),
        formatter_class=RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.set_defaults(query=[], json=False, facts=[], functions=[], arg=[])
    parser.set_defaults(time_limit=None, memory=None, execute=execute, settle=settle)
    parser.set_defaults(output=None, report=None)  # the command's own file, and one for its report
    if files and with_files:
        parser.add_argument(
            "files",
            nargs=files,
            metavar="FILE",
            help="a program, a network or Markov logic; - is standard input",
        )
        _add_data(parser)
    for names, options in getattr(execute, "arguments", ()):
        parser.add_argument(*names, **options)
    if infers:
        _add_shared(parser, asks)
        problog.add_flags(parser, name)
        if not writes:
            parser.add_argument(
                "-o",
                "--output",
                dest="report",
                type=output_path,
                metavar="FILE",
                help="write the result to this file",
            )
    return parser


def parse(parser: ArgumentParser, words: list[str]) -> Namespace:
    """After a wrong call or `--help`, this raises SystemExit."""
    args = parser.parse_intermixed_args(words)
    if args.settle:
        args.settle(args)
    return args


def _add_data(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("data for a program").add_argument
    add("--facts", action="append", type=_table, metavar="NAME=TABLE", help="a fact for each row")
    add("--functions", action="append", metavar="FILE.py", help="Python functions as predicates")
    add("-a", "--arg", action="append", metavar="WORD", help="an item for the list of cmd_args/1")


def _add_shared(parser: ArgumentParser, asks: bool) -> None:
    add = parser.add_argument_group("shared options").add_argument
    if asks:
        add("-q", "--query", action="append", default=[], help="a further query")
    add(
        "-e", "--evidence", action="append", help=r"a further observation: a, \+a or Variable=state"
    )
    add("--evidence-file", metavar="FILE", help="a file of observations")
    add(
        "--do", action="append", metavar="ATOM", help="force an atom or a state, and cut its causes"
    )
    add("--set", action="append", type=_setting, metavar="FACT=P", help="another probability")
    methods = "auto", "exact", "enumerate", "sample", "gibbs", "rejection"
    add("--method", choices=methods, help="default: auto")
    add("--draws", type=above(0, int), metavar="N", help="sample exactly so many worlds")
    add("--seed", type=above(-1, int), help="makes sampling repeatable")
    add(
        "--precision",
        type=_readable("read_precision"),
        help="half-width of the 95%% interval: 0.005, or 5%%",
    )
    add("--time-limit", type=above(0, float), metavar="SECONDS", help="default: none")
    add("--memory", type=_readable("read_size"), metavar="SIZE", help="such as 16G; default: 3G")
    add("--threads", type=above(0, int), metavar="N", help="default: one for each core")
    add("--cluster", metavar="ADDRESS", help="a Dask scheduler, for score, learn and sampling")
    add("--json", action="store_true", help="print one JSON object")
    add("-v", "--verbose", action="store_true", help="show each stage's size and time")


def options_of(args: Namespace) -> Options:
    """The shared options, as the model's methods take them."""
    if not hasattr(args, "method"):
        return {}
    return {
        "evidence": args.evidence,
        "evidence_file": args.evidence_file,
        "do": args.do,
        "set": dict(args.set or ()),
        "method": args.method,
        "seed": args.seed,
        "precision": args.precision,
        "draws": args.draws,
        "time_limit": args.time_limit,
        "memory": args.memory,
        "threads": args.threads,
        "cluster": args.cluster,
        "log": _stage_log() if args.verbose else None,
        "progress": show_progress if sys.stderr.isatty() else None,
    }


def data_of(args: Namespace) -> tuple[dict[str, str], dict[str, Any]]:
    """The `facts` and the `functions` of `plang.load`."""
    functions: dict[str, Any] = {}
    for path in args.functions:
        functions |= user_code.functions_of(path)
    if args.arg:
        functions["cmd_args"] = lambda: list(map(problog.script_argument, args.arg))
    if len(facts := dict(args.facts)) < len(args.facts):
        raise PlangError("`--facts` names a predicate twice", help="join its tables into one")
    return facts, functions


def _stage_log() -> Callable[[str], None]:
    last = time.perf_counter()

    def log(stage: str) -> None:
        nonlocal last
        before, last = last, time.perf_counter()
        show_progress("")
        print(f"{last - before:7.3f} s  {stage}", file=sys.stderr)

    return log


def _setting(text: str) -> tuple[str, float]:
    fact, _, probability = text.rpartition("=")
    try:
        if fact:
            numerator, slash, denominator = probability.partition("/")
            return fact.strip(), float(numerator) / (float(denominator) if slash else 1)
    except (ValueError, ZeroDivisionError):
        pass
    raise ArgumentTypeError(f"write FACT=P, as in rain=0.3, not {text!r}")


def above(floor: int, kind: Callable[[str], float]) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not kind(text) > floor:
            raise ArgumentTypeError(f"{text} is too small")
        return kind(text)

    return number


def output_path(text: str) -> str | None:
    """`-` is standard output, as if no file were named."""
    if not text:
        raise ArgumentTypeError("the name is empty")
    return None if text == "-" else text


def _table(text: str) -> tuple[str, str]:
    name, _, path = text.partition("=")
    if not (name and path):
        raise ArgumentTypeError(f"write NAME=TABLE, as in edge=edges.csv, not {text!r}")
    return name, path


def _readable(reader: str) -> Callable[[str], str]:
    """For an option whose text the model reads, by this function of `options`."""

    def checked(text: str) -> str:
        from plang.theory import options

        try:
            getattr(options, reader)(text)
        except PlangError as error:
            raise ArgumentTypeError(
                f"{error.diagnostic.message}; {error.diagnostic.help}"
            ) from None
        return text

    return checked
