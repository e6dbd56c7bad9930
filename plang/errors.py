"""Places in users' text, and the one kind of message that every interface shows."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

_WIDEST_EXCERPT = 120
_NOT_THE_CALLER = "IPython", "contextlib.py", "functools.py"

_respellings: list[Callable[[str], str]] = [str]


@contextmanager
def respelling(respell: Callable[[str], str]) -> Iterator[None]:
    """Hints spell commands as the shell does. Within this, they are shown in another spelling."""
    _respellings.append(respell)
    try:
        yield
    finally:
        _respellings.pop()


def working_folder() -> str:
    try:
        return os.getcwd()
    except OSError:  # it has been deleted
        return ""


class Source:
    """A named text. `name` is a path as the user gave it, or a label such as `<stdin>`."""

    __slots__ = ("folder", "name", "text")

    def __init__(self, name: str, text: str, folder: str | None = None) -> None:
        self.name = name
        self.folder = working_folder() if folder is None else folder  # where the name starts
        self.text = text

    def position(self, offset: int) -> tuple[int, int]:
        """The line and the column of a character, both from 1."""
        return self.text.count("\n", 0, offset) + 1, offset - self.text.rfind("\n", 0, offset)


class Span(NamedTuple):
    """The characters `source.text[start:end]`."""

    source: Source
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    def __str__(self) -> str:
        line, column = self.source.position(self.start)
        return f"{self.source.name}:{line}:{column}"

    def excerpt(self) -> str:
        """The place, and its first line with the span underlined."""
        line, column = self.source.position(self.start)
        hidden = max(0, column - 1 - _WIDEST_EXCERPT // 2) if column > _WIDEST_EXCERPT else 0
        first = self.start - column + 1 + hidden
        text = self.source.text[first : first + _WIDEST_EXCERPT].partition("\n")[0].rstrip()
        shown = "".join(c if c.isprintable() else " " for c in text)
        indent = self.start - first
        marks = "^" * max(1, min(self.end - self.start, len(shown) - indent))
        margin = " " * len(str(line))
        return f"{margin} --> {self}\n {line} | {shown}\n {margin} | {' ' * indent}{marks}"


class Diagnostic(NamedTuple):
    """What is wrong, where, and a way out. `related` are further places, each with a label."""

    message: str
    span: Span | None = None
    help: str | None = None
    related: tuple[tuple[str, Span], ...] = ()
    severity: str = "error"  # or "warning"

    def __str__(self) -> str:
        lines = [f"{self.severity}: {self.message}"]
        if self.span:
            lines.append(self.span.excerpt())
        for label, span in self.related:
            lines += [f"note: {label}", span.excerpt()]
        if self.help:
            lines.append(f"help: {_respellings[-1](self.help)}")
        return "\n".join(lines)


class PlangError(Exception):
    """Any error that a user can cause.

    If it is only some queries that have no answer, `answers` is the `Answers` with the others.
    """

    answers: Any = None

    def __init__(
        self,
        message: str,
        span: Span | None = None,
        help: str | None = None,
        related: Iterable[tuple[str, Span]] = (),
    ) -> None:
        self.diagnostic = Diagnostic(message, span, help, tuple(related))
        super().__init__(*self.diagnostic[:4])  # so that it survives pickling

    def __str__(self) -> str:
        return str(self.diagnostic).removeprefix("error: ")

    def _render_traceback_(self) -> list[str]:
        """IPython shows these lines in place of a traceback: none of plang's own frames."""
        from traceback import extract_tb, format_list

        def outside(error: BaseException) -> list[Any]:
            frames = extract_tb(error.__traceback__)
            folder = os.path.dirname(__file__) + os.sep
            return [
                frame
                for frame in frames
                if not frame.filename.startswith(folder)
                and not any(part in frame.filename for part in _NOT_THE_CALLER)
                and not (frame.line or "").startswith("get_ipython().run_")
            ]

        lines = str(self.diagnostic).splitlines()
        for caller in outside(self)[-1:]:
            lines.append(f"note: called on line {caller.lineno}: {caller.line}")
        if self.__cause__:  # a fault in the user's own function
            lines += "".join(format_list(outside(self.__cause__))).splitlines()
        return lines


class ImpossibleEvidence(PlangError):
    """The evidence is proven to have probability zero."""


class OutOfReach(PlangError):
    """The job does not fit in the time or the memory that it was given."""


class Untrustworthy(PlangError):
    """Sampling ended without an answer that its diagnostics support."""


def wrong_value(role: str, wanted: str, value: object) -> PlangError:
    """For an argument of the Python API, which may be of any type and size."""
    from reprlib import repr as briefly

    return PlangError(f"{role} must be {wanted}, not {briefly(value)}")


def did_you_mean(name: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """A hint that names the nearest other spelling, if one is near."""
    from difflib import get_close_matches

    close = get_close_matches(name, [other for other in known if other != name], 1, cutoff)
    return f"did you mean `{close[0]}`?" if close else None
