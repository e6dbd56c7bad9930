"""Syntax errors, in the words of the person who made them."""

from __future__ import annotations

import re
import unicodedata

from lark import Token, UnexpectedInput, UnexpectedToken

from plang.errors import PlangError, Span
from plang.syntax.nodes import Node
from plang.syntax.operators import SYMBOL_CHARACTERS, Symbol
from plang.syntax.priorities import Clash, Misplaced
from plang.syntax.quick import COMMENT, QUOTED

_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_OPENING_TOKENS = ("FUNCTOR", "LPAR", "LSQB", "LBRACE")
_BORROWED = {  # what other languages write, and what this one does
    "<=": "=<",
    "=>=": ">=",
    "!=": "\\=",
    "<>": "\\=",
    "/=": "\\=",
    "=/=": "=\\=",
    "&&": ",",
    "||": ";",
    "and": ",",
    "or": ";",
    "if": ":-",
    "given": ":-",
    ":=": ":-",
    "-:": ":-",
    ":::": "::",
    "<->": "<=>",
    "==>": "=>",
    "\N{LOGICAL AND}": ",",
    "\N{LOGICAL OR}": ";",
    "\N{NOT SIGN}": "\\+",
    "\N{LEFTWARDS ARROW}": ":-",
    "\N{RIGHTWARDS ARROW}": "=>",
    "\N{LEFT RIGHT ARROW}": "<=>",
    "\N{LESS-THAN OR EQUAL TO}": "=<",
    "\N{GREATER-THAN OR EQUAL TO}": ">=",
    "\N{NOT EQUAL TO}": "\\=",
    "\N{MULTIPLICATION SIGN}": "*",
    "\N{MINUS SIGN}": "-",
    "\N{EN DASH}": "-",
    "\N{LEFT SINGLE QUOTATION MARK}": "'",
    "\N{RIGHT SINGLE QUOTATION MARK}": "'",
    "\N{LEFT DOUBLE QUOTATION MARK}": '"',
    "\N{RIGHT DOUBLE QUOTATION MARK}": '"',
    "`": "'",
}


def missing_stop(clause: Span) -> PlangError:
    end = clause._replace(start=clause.end - 1)
    return PlangError("this clause does not end with a full stop", end, "add `.` after it")


def starts_clause(clause: Span, neck: Span) -> bool:
    """Whether a `:-` opens its line, and is indented no further than the clause."""
    text = clause.source.text
    first, own = (text[text.rfind("\n", 0, at) + 1 : at] for at in (clause.start, neck.start))
    return neck.text == ":-" and not own.strip() and len(own) <= len(first) - len(first.lstrip())


def unexpected(clause: Span, error: UnexpectedInput) -> PlangError:
    """Explain why lark stopped."""
    if not isinstance(error, UnexpectedToken):
        start = clause.start + (error.pos_in_stream or 0)
        place = clause._replace(start=start, end=start + 1)
        return _earlier_cause(clause, place) or _bad_character(place)
    token, place = error.token, _place(clause, error.token)
    if cause := _earlier_cause(clause, place):
        return cause
    read = [item for item in error.state.value_stack if isinstance(item, Token)]
    opener = next((item for item in reversed(read) if item.type in _OPENING_TOKENS), None)
    if opener is None:
        if token.type == "$END":
            return PlangError("there is nothing to read here", clause, "write a goal: `rain`")
        if any(item.type == "END" for item in read):
            return PlangError("only one goal can stand here", place, "join goals with `,`")
        if token.type == "END":
            return PlangError("this full stop ends an empty clause", place, "remove it")
        return PlangError(f"this `{token}` closes nothing", place, "remove it, or open it earlier")
    bracket, opened = opener[-1], _place(clause, opener)
    closer = _CLOSERS[bracket]
    if token == closer:
        return PlangError("these brackets are empty", place, "put a term between them")
    if token.type in ("END", "$END"):
        return PlangError(f"this `{bracket}` is never closed", opened, f"add a `{closer}`")
    related = [("it was opened here", opened)]
    return PlangError(f"`{token}` cannot close `{bracket}`", place, f"use `{closer}`", related)


def misplaced(clause: Span, error: Misplaced) -> PlangError:
    """Explain why the operators and operands of a phrase make no term."""
    before, after = _span(clause, error.previous), _span(clause, error.item)
    place = after or before or clause
    if cause := _earlier_cause(clause, place):
        return cause
    if clause.source.text.startswith("||", place.start - 1):
        return _borrowed(place._replace(start=place.start - 1))
    if after is None:
        return PlangError(f"a term is missing after `{place.text}`", place, "add one, or remove it")
    if before is None or (isinstance(error.previous, Symbol) and not isinstance(error, Clash)):
        return PlangError(
            f"a term is missing before `{after.text}`", after, "add one, or remove it"
        )
    if not isinstance(error, Clash):
        return _in_a_row(before, after)
    if before.text == "|":
        return PlangError(
            "only one term can follow the `|` of a list", after, "write `[A, B|Rest]`"
        )
    if starts_clause(clause, after):
        so_far = clause._replace(end=after.start).text
        parts = re.finditer(rf"{COMMENT}|(0'.|{QUOTED}|\S)", so_far)
        end = max((part.end() for part in parts if part[1]), default=1)
        return missing_stop(clause._replace(end=clause.start + end))
    if before.text == after.text and after.text in (":-", "::", ":~"):
        return PlangError(
            f"this clause has a second `{after.text}`", after, "is a full stop missing before it?"
        )
    return PlangError(
        f"`{after.text}` cannot follow `{before.text}` without brackets",
        after,
        "add brackets, or make two goals of it with `,`",
    )


def _in_a_row(before: Span, after: Span) -> PlangError:
    """Two operands with no operator between them."""
    text = before.source.text
    gap = text[before.end : after.start]
    for place in (after, before):
        for wrong in (text[place.start : place.end + 1].strip(), place.text):
            if wrong in _BORROWED:
                return _borrowed(place._replace(end=place.start + len(wrong)))
    if before.text == "!" and "\n" not in gap:
        return PlangError("`!` does not negate", before, "write `\\+` for not")
    if "\n" in gap:
        if text[after.start - 1] == "\n":
            return missing_stop(before)
        end = before._replace(start=before.end - 1)
        return PlangError("something is missing after this line", end, "add a comma or a full stop")
    for place in (after, before):
        if SYMBOL_CHARACTERS.issuperset(place.text):
            return PlangError(
                f"`{place.text}` is not an operator",
                place,
                f"to make it one, write `:- op(700, xfx, {place.text}).`",
            )
    hint = "put a comma or an operator between them, or quotes around a name with spaces"
    if after.text.startswith("(") and gap:
        hint = "no space may come between a name and its `(`"
    elif before.text[0].isdigit() and not gap:
        hint = "a name that starts with a digit stands in single quotes"
    elif before.text[0].isdigit():
        hint = "put a comma or an operator between them; a probability is followed by `::`"
    return PlangError(f"`{_brief(after)}` cannot follow `{_brief(before)}`", after, hint)


def _bad_character(place: Span) -> PlangError:
    character = place.text
    if character in _BORROWED:
        return _borrowed(place)
    if character in "'\"":
        return _open_quote(place)
    if character == "/":
        return PlangError("this comment is never closed", place, "end it with `*/`")
    if character == ".":
        hint = "put a space after a full stop, and quotes around a name with a dot"
        return PlangError("a dot cannot stand here", place, hint)
    name = unicodedata.name(character, "").lower()
    shown = f"`{character}`" if character.isprintable() else f"U+{ord(character):04X}"
    return PlangError(
        f"the character {shown}{name and f' ({name})'} cannot stand here",
        place,
        "remove it, or put the name that it belongs to in single quotes",
    )


def _earlier_cause(clause: Span, place: Span) -> PlangError | None:
    """A mistake further up, which only came to light at `place`."""
    pattern = rf"(?m){COMMENT}|\b0'.|(?P<quote>{QUOTED})|^[ \t]*(?P<remark>#|//)"
    for match in re.compile(pattern).finditer(clause.source.text, clause.start, clause.end):
        if match.start() > place.start:
            break
        if match["remark"]:
            return _foreign_comment(Span(clause.source, *match.span("remark")))
        if "\n" in (match["quote"] or ""):
            return _open_quote(Span(clause.source, match.start(), match.start() + 1))
    if remark := re.match("#|//", clause.text):
        return _foreign_comment(clause._replace(end=clause.start + remark.end()))
    return None


def _foreign_comment(place: Span) -> PlangError:
    return PlangError(f"`{place.text}` does not start a comment", place, "use `%`")


def _open_quote(place: Span) -> PlangError:
    hint = f"end it with {place.text}; inside quotes, write {place.text} twice"
    return PlangError("this quote is never closed", place, hint)


def _borrowed(place: Span) -> PlangError:
    meant = _BORROWED[place.text]
    line = place.source.text[: place.start].rpartition("\n")[2]
    if place.text == "given" and (place.source.name == "<query>" or "query(" in line):
        meant = "|"
    return PlangError(f"`{place.text}` is not part of the language", place, f"write `{meant}`")


def _place(clause: Span, token: Token) -> Span:
    start = clause.start + (token.start_pos or 0)
    return Span(clause.source, start, start + len(token))


def _span(clause: Span, item: object) -> Span | None:
    if isinstance(item, Symbol):
        return Span(clause.source, item.start, item.start + len(item.name))
    return item.span if isinstance(item, Node) else None


def _brief(span: Span) -> str:
    line = span.text.partition("\n")[0][:30]
    return line if line == span.text else f"{line}..."
