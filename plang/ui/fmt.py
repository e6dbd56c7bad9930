"""`plang fmt`: programs laid out in place, in the encoding and with the line ends that they had."""

from __future__ import annotations

import sys
from collections.abc import Sequence

from plang.errors import PlangError, Source
from plang.files import (
    label_of,
    line_end_of,
    read_bytes,
    verbatim,
    with_plain_line_ends,
    write_whole,
)
from plang.formats.networks.files import is_dimacs_file, is_markov_file, is_network_file
from plang.syntax.formatter import formatted


def format_files(paths: Sequence[str], check: bool) -> int:
    """The status is 1 if a file is refused or, under `check`, would change."""
    status = 0
    for path in dict.fromkeys(paths):
        try:
            status |= _format_file(path, check) and check
        except PlangError as error:
            print(error.diagnostic, file=sys.stderr)
            status = 1
    return status


def formatted_text(name: str, text: str) -> str:
    """A file's text, with its own byte order mark and line ends."""
    _check_is_program(name)
    bare = text.removeprefix("\ufeff")
    laid_out = formatted(Source(name, with_plain_line_ends(bare)))
    return text[: len(text) - len(bare)] + laid_out.replace("\n", line_end_of(text))


def _format_file(path: str, check: bool) -> bool:
    """Whether the layout differs."""
    name = label_of(path)
    _check_is_program(name)
    old = read_bytes(path)
    text, encoding = verbatim(old, name)
    text = formatted_text(name, text)
    new = text.encode(encoding)
    if new != old and verbatim(new, name)[0] != text:
        message = f"`{name}` is left as it is: its encoding could be taken for another"
        raise PlangError(message, help="save it in UTF-8")
    if path == "-" and not check:
        sys.stdout.buffer.write(new)
    elif new != old:
        if not check:
            write_whole(path, new)
        print(f"{'would format' if check else 'formatted'} {name}")
    return new != old


def _check_is_program(name: str) -> None:
    for is_other, kind in (
        (is_network_file, "a network"),
        (is_dimacs_file, "a CNF file"),
        (is_markov_file, "Markov logic"),
    ):
        if is_other(name):
            raise PlangError(f"`{name}` is {kind}, and `fmt` lays out only programs")
