"""Likely mistakes, for a program that is still being written."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from plang.errors import Diagnostic, Source
from plang.tasks.check import likely_mistakes

if TYPE_CHECKING:
    from plang.model import Model

_MOST_AT_ONCE = 5


class Warner:
    """Shows each mistake of the program once, and a mistake in a question whenever it is asked."""

    def __init__(self) -> None:
        self._seen: set[tuple[str, ...]] = set()

    def warn(
        self,
        model: Model,
        asked: Sequence[str] = (),
        open_world: bool = False,
        but: Source | None = None,
    ) -> None:
        """`but` is an entry of which enough has been said."""
        fresh = []
        for found in likely_mistakes(model._theory, asked, open_world):
            span = found.span
            place = (
                (span.source.name, span.excerpt().split("\n")[1].partition("|")[2]) if span else ()
            )
            key = (found.message, *place)  # by the line's text, which may move
            is_asked = span and span.source.name == "<query>"
            if (is_asked or key not in self._seen) and not (span and span.source is but):
                fresh.append(found)
            self._seen.add(key)
        print_warnings(fresh, ":check")


def print_warnings(warnings: Sequence[Diagnostic], check: str) -> None:
    for found in warnings[:_MOST_AT_ONCE]:
        print(found, file=sys.stderr)
    if len(warnings) > _MOST_AT_ONCE:
        print(f"note: there are more warnings, which `{check}` lists", file=sys.stderr)
