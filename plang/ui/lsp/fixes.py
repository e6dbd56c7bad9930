"""From a diagnostic's hint to the edit that it suggests."""

from __future__ import annotations

import re
from difflib import SequenceMatcher
from typing import NamedTuple

from plang.errors import Diagnostic, Span
from plang.files import composed
from plang.syntax import show
from plang.syntax.formatter.tokens import TOKENS
from plang.syntax.literals import is_variable
from plang.syntax.reader import clause_spans
from plang.syntax.terms import String

_MEANT = re.compile(r"did you mean `(.+?)`\?", re.DOTALL).search
_MISSING = re.compile(r"add `(:- use_module\(.+?\)\.)`").match
_OPENING = re.compile(r"(?:#!.*\n)?(?:(?:%.*\n)+\n+)?").match  # a comment on the whole file
_IN_A_TERM = re.compile(r"[\w']\(|::|:-|\\\+").search  # and not in a name, such as a column's
_LEAST_LIKENESS = 0.5


class Fix(NamedTuple):
    title: str
    start: int
    end: int
    text: str


def fix_for(diagnostic: Diagnostic) -> Fix | None:
    span, hint = diagnostic.span, diagnostic.help or ""
    if span and (missing := _MISSING(hint)):
        return _addition(span, missing[1])
    if not span or not (meant := _MEANT(hint)):
        return None
    if not (edit := _replacement(span, meant[1], diagnostic.message)):
        return None
    place, text = edit
    return Fix(f"Change to `{text}`", place.start, place.end, text)


def _addition(span: Span, directive: str) -> Fix:
    """Before the program's other libraries, or else before all that is about its clauses."""
    others = (c.start for c in clause_spans(span.source) if re.match(r":- *use_module", c.text))
    opening = _OPENING(span.source.text)
    start = next(others, opening.end() if opening else 0)
    return Fix(f"Add `{directive}`", start, start, f"{directive}\n")


def _replacement(span: Span, meant: str, message: str) -> tuple[Span, str] | None:
    """A hint that arises late has the place of a whole goal or clause, and names one word in it."""
    tokens = list(TOKENS(span.source.text, span.start, span.end))
    words = [span._replace(start=t.start(), end=t.end()) for t in tokens if t["constant"]]
    is_term, is_clause = bool(_IN_A_TERM(meant)), span.text.endswith(".")
    if words == [span] and not is_term:
        return span, _spelled_like(span.text, meant)
    if meant.endswith(".") or not words or (is_term and not is_clause):
        return span, meant

    def likeness(word: Span) -> float:
        name = _bare(word.text)
        is_blamed = name != _bare(meant) and name in message
        return SequenceMatcher(None, name.lower(), _bare(meant).lower()).ratio() * is_blamed

    if likeness(word := max(words, key=likeness)) >= _LEAST_LIKENESS:
        return word, _spelled_like(word.text, meant)
    is_shortening = not is_clause and any(word.text == meant for word in words)  # `wet = true`
    return (span, meant) if is_shortening else None


def _bare(word: str) -> str:
    return composed(word).strip("'\"")


def _spelled_like(old: str, name: str) -> str:
    """A hint may give a name without the quotes that it needs."""
    if name[0] in "'\"" or is_variable(old) or re.fullmatch(r"-?[0-9][0-9.e-]*", name):
        return name
    return show(String(name) if old[0] == '"' else name)
