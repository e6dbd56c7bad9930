"""Lays a program out. Only white space changes, and the author's line breaks stay.

`tokens.py` cuts a clause up and finds each token's role, `spacing.py` settles what stands between
tokens, `clause.py` makes indented lines of them, and `page.py` sets the clauses and comments on the
page. `sameness.py` reads the result back.
"""

from __future__ import annotations

from plang.budget import collector_paused
from plang.errors import PlangError, Source
from plang.files import composed
from plang.syntax.formatter.page import lay_out
from plang.syntax.formatter.sameness import is_same_program
from plang.syntax.reader import parse


def formatted(source: Source) -> str:
    """Raises the first syntax error. The text has plain line ends, and no byte order mark."""
    with collector_paused():
        statements = parse(Source(source.name, composed(source.text)))
        text = lay_out(source)
        if text != source.text and not is_same_program(source.text, statements, text):
            raise PlangError(
                f"`{source.name}` is left as it is: the new layout would not read the same",
                help="put brackets around any operator that is used as an atom",
            )
    return text
