"""What is typed: where an entry ends, and the words of a command."""

from __future__ import annotations

import re
import shlex

from plang.errors import PlangError

_COMMAND = re.compile(r"\s*:([a-z]+)(!?)(?:\s+(.*?)|\.)?\s*", re.DOTALL)
_BARE_COMMANDS = {"help": ":help", "quit": ":quit", "exit": ":quit", "halt": ":quit"}
_NOT_CODE = re.compile(r"""0'\\?.|'(?:\\.|[^'\\\n])*'|"(?:\\.|[^"\\\n])*"|(%.*|/\*[\s\S]*?\*/)""")
_INFIX = re.compile(r"[;,&|].*|[<=>~\\]*[<=>][<=>:\\]*|[*+]|->")
_UNFINISHED = re.compile(r".*(?:[;,&|]|=>|\\\+)|not|.* (?:not|[<=>~:\\*+]+|->)", re.DOTALL)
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
