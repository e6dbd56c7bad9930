"""What is typed: where an entry ends, the words of a command, and what its argument says."""

from __future__ import annotations

import os
import re
import shlex
from contextlib import suppress

from plang.errors import PlangError, Source, Span
from plang.syntax import parse_goal, show
from plang.syntax.notation import percentage
from plang.syntax.reader import clause_spans
from plang.syntax.terms import String, Struct, Term, struct
from plang.theory.formulas import split_assignment

TYPED = "<input>"  # the name of every typed source

_COMMAND = re.compile(r"\s*:([a-z]+)(!?)(?:\s+(.*?)|\.)?\s*", re.DOTALL)
_BARE_COMMANDS = {"help": ":help", "quit": ":quit", "exit": ":quit", "halt": ":quit"}
_NOT_CODE = re.compile(r"""0'\\?.|'(?:\\.|[^'\\\n])*'|"(?:\\.|[^"\\\n])*"|(%.*|/\*[\s\S]*?\*/)""")
_INFIX = re.compile(r"[;,&|].*|[<=>~\\]*[<=>][<=>:\\]*|[*+]|->")
_UNFINISHED = re.compile(r".*(?:[;,&|]|=>|\\\+)|not|.* (?:not|[<=>~:\\*+]+|->)", re.DOTALL)
_SETTING = re.compile(
    r"(?P<fact>.+?)(?:\s*=\s*|\s+)(?P<p>[-+0-9.][-+0-9.e/]*)|(?P<q>[^:]+?)\s*::\s*(?P<atom>.+)"
)
_LISTING = ("table", "independent")  # the commands that take several formulas, and `--given`


def code_of(text: str) -> str:
    """The text without comments, and with a letter for anything in quotes."""
    return _NOT_CODE.sub(lambda match: " " if match[1] else "q", text).strip()


def without_comments(text: str) -> str:
    return _NOT_CODE.sub(lambda match: " " if match[1] else match[0], text).strip()


def command_in(text: str) -> re.Match[str] | None:
    """Its groups are the name, a `!`, and the rest."""
    return _COMMAND.fullmatch(_BARE_COMMANDS.get(code_of(text).removesuffix("."), text))


def is_complete(text: str) -> bool:
    """Whether more lines are not needed. A query may leave out its full stop."""
    code = code_of(text)
    if not code or command_in(text):
        return True
    if "/*" in code:
        return False
    if re.search("% *::", text) and percentage(Span(Source("", text), 0, len(text))):
        return True  # `30%::rain.` has its full stop in a comment
    if code.startswith("?-") and code.count("(") <= code.count(")"):
        return not code.endswith((",", ";", "|", "-", "=>"))
    return code.endswith(".") and not code.endswith("=..")


def split_words(text: str) -> list[str]:
    """Words as in a shell, but a backslash is itself and spaces within brackets do not split."""
    lexer = shlex.shlex(text, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", ""
    lexer.quotes = "" if re.search(r"[(,]\s*['\"]|'\w[^']*'\(", text) else lexer.quotes
    try:
        pieces = list(lexer)
    except ValueError:
        raise PlangError("a quote is not closed") from None
    words: list[str] = []
    for piece in pieces:
        last = words[-1] if words else ""
        if sum(map(last.count, "([")) > sum(map(last.count, ")]")) or last == "\\+":
            words[-1] += f" {piece}"
        else:
            words.append(piece)
    return words


def command_words(command: str, text: str) -> list[str]:
    """A formula is one word, without quotes. `table a, b | c` is `table a b --given c`."""
    words: list[str] = []
    for word in split_words(text):
        if command in _LISTING and not any(other.startswith("-") for other in words):
            word = "--given" if word == "|" else word.removesuffix(",")
        elif command in _LISTING and [w for w in words if w.startswith("-")][-1] == "--given":
            word = word.removesuffix(",")
        if words and (_INFIX.fullmatch(word) or _UNFINISHED.fullmatch(words[-1])):
            words[-1] += f" {word}"
        elif word or command not in _LISTING:
            words.append(word)
    return words


def read_setting(text: str) -> tuple[str, float]:
    """From `rain=0.3`, `rain 0.3` or `0.3::rain`."""
    if found := _SETTING.fullmatch(text):
        numerator, slash, denominator = (found["p"] or found["q"]).partition("/")
        with suppress(ValueError, ZeroDivisionError):
            probability = float(numerator) / (float(denominator) if slash else 1)
            if 0 <= probability <= 1:
                return found["fact"] or found["atom"], probability
    hint = "write them as `rain=0.3`; to say that something holds, use `:observe`"
    raise PlangError("`:set` takes a fact and a probability from 0 to 1", help=hint)


def path_of(file: Term) -> str:
    """`a/b` and `a.pl` are paths, with or without quotes."""
    return file.text if type(file) is String else file if type(file) is str else show(file)


def one_path(text: str) -> str:
    if not text:
        raise PlangError("no file was named", help="write `:save FILE`")
    return os.path.expanduser(text.strip("'\""))


def subject(observation: str) -> str:
    """What an observation is about: `a` for `a`, `\\+ a` and `a=false`."""
    name = split_assignment(re.sub(r"^(\\\+|not\s)", "", observation.strip()))[0]
    return "".join(name.split())


def split_evidence(source: Source) -> tuple[list[str], Source]:
    """The formulas of an entry's plain `evidence` facts, and the entry with blanks for those."""
    formulas, text = [], source.text
    for span in clause_spans(source) if "evidence(" in text else ():
        if span.text.startswith("evidence(") and (formula := _observed(span.text)):
            formulas.append(formula)
            text = text[: span.start] + re.sub(".", " ", span.text) + text[span.end :]
    return formulas, Source(source.name, text, source.folder) if formulas else source


def _observed(text: str) -> str | None:
    """The formula that holds by a lone `evidence` fact, or None for any other text."""
    try:
        term = parse_goal(text)
    except PlangError:
        return None
    if not isinstance(term, Struct) or term.name != "evidence":
        return None
    formula, *truth = term.args
    if truth in ([], ["true"], ["false"]):
        return show(struct("\\+", (formula,)) if truth == ["false"] else formula)
    return None
