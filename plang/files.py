"""Reading a user's file within a limit, and writing one whole or not at all."""

from __future__ import annotations

import codecs
import io
import os
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import BinaryIO, TypeAlias, cast
from unicodedata import normalize

from plang.errors import PlangError, Source, Span, wrong_value

FilePath: TypeAlias = str | os.PathLike[str]

MOST_BYTES = 256 << 20
LONGEST_LINE = 1 << 24
READ_ERRORS = OSError, EOFError, zlib.error

# Latin-1 fits any bytes, so there is always a match: Windows-1252 leaves five of them undefined.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
_PIECE_BYTES = 1 << 20

_reads: ContextVar[list[FilePath]] = ContextVar("reads")
_refusal: ContextVar[str] = ContextVar("refusal", default="")


def name_of(path: FilePath) -> str:
    """Refuses what the Python API was given in place of a path."""
    name = os.fspath(path) if isinstance(path, os.PathLike) else path
    if not isinstance(name, str) or not name or "\0" in name:
        raise wrong_value("a file's name", "a path", path)
    return name


def unreadable(path: FilePath, error: Exception, span: Span | None = None) -> PlangError:
    reason = error.strerror.lower() if isinstance(error, OSError) and error.strerror else error
    return PlangError(f"cannot read `{path}`: {reason}", span)


def read_source(path: FilePath, span: Span | None = None) -> Source:
    """The text of a file, or of standard input for `-`. `span` is where it was named."""
    name, data = label_of(name_of(path)), read_bytes(path, span)
    text = data.decode(_encoding_of(data))
    _check_plain(text, name, span)
    return Source(name, composed(with_plain_line_ends(text)))


def verbatim(data: bytes, name: str) -> tuple[str, str]:
    """A text with its byte order mark, line ends and accents, and the encoding that restores it."""
    encoding = _encoding_of(data).removesuffix("_sig")
    if encoding in ("utf_16", "utf_32"):
        encoding += "_le" if data.startswith(codecs.BOM_LE) else "_be"
    text = data.decode(encoding)
    _check_plain(text, name, None)
    return text, encoding


def composed(text: str) -> str:
    """With its accents joined to their letters, as all text is that comes from outside."""
    return normalize("NFC", text)


def read_lines(path: str, span: Span | None = None) -> Iterator[str]:
    """The lines of a file that may be larger than memory, each with its own line end."""
    name, unfinished = label_of(path), ""
    try:
        with open_bytes(path) as file:
            for text in _pieces_of_text(file):
                _check_plain(text, name, span)
                lines = io.StringIO(unfinished + text, newline="").readlines()
                if max(map(len, lines), default=0) >= LONGEST_LINE:
                    raise PlangError(f"{name} has a line of over {LONGEST_LINE >> 20} MB", span)
                unfinished = lines.pop() if lines and not lines[-1].endswith("\n") else ""
                yield from lines
    except UnicodeDecodeError:
        message = f"`{name}` is cut short, or changes its encoding part of the way through"
        raise PlangError(message, span, "save all of it in UTF-8") from None
    except READ_ERRORS as error:
        raise unreadable(name, error, span) from None
    if unfinished:
        yield unfinished


def _pieces_of_text(file: BinaryIO) -> Iterator[str]:
    """The first piece that is more than ASCII settles the encoding of the rest."""
    encoding = "ascii"
    while piece := file.read(_PIECE_BYTES) + file.readline(MOST_BYTES):
        if encoding == "ascii":
            halves_a_character = len(piece) % 2 and piece.endswith(b"\n")  # if this is UTF-16
            encoding = _encoding_of(piece[:-1] if halves_a_character else piece)
            decoder = codecs.getincrementaldecoder(encoding)()
        yield decoder.decode(piece)
    if encoding != "ascii":
        yield decoder.decode(b"", final=True)


def _encoding_of(data: bytes) -> str:
    """The one that a byte order mark names, or else the first of ours that fits every byte."""
    if data.isascii():  # the library would say the same, and takes a tenth of a start to import
        return "ascii"
    from charset_normalizer import from_bytes

    # No sample is judged by how much it looks like prose: that misreads short programs.
    matches = from_bytes(
        data, steps=1, chunk_size=0, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    )
    return matches[0].encoding.replace("utf_8", "utf_8_sig")  # which drops the mark


def _check_plain(text: str, name: str, span: Span | None) -> None:
    if "\0" in text:
        hint = "save it in UTF-8; UTF-16 must be whole, and start with a byte order mark"
        raise PlangError(f"`{name}` is not plain text: it holds NUL bytes", span, hint)


def with_plain_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def line_end_of(text: str) -> str:
    """The kind that most of its lines have."""
    both = text.count("\r\n")
    counts = {"\n": text.count("\n") - both, "\r\n": both, "\r": text.count("\r") - both}
    return max(counts, key=counts.__getitem__)


def read_bytes(path: FilePath, span: Span | None = None) -> bytes:
    name = name_of(path)
    try:
        with open_bytes(name) as file:
            data = file.read(MOST_BYTES + 1)
    except READ_ERRORS as error:
        raise unreadable(name, error, span) from None
    if len(data) > MOST_BYTES:
        raise PlangError(f"`{name}` exceeds the limit of {MOST_BYTES >> 20} MB", span)
    return data


@contextmanager
def noting_reads() -> Iterator[list[FilePath]]:
    """Collects the files that are opened meanwhile, such as those that a program names."""
    paths: list[FilePath] = []
    token = _reads.set(paths)
    try:
        yield paths
    finally:
        _reads.reset(token)


@contextmanager
def refusing_reads(message: str) -> Iterator[None]:
    """Meanwhile, to open any file is this error."""
    token = _refusal.set(message)
    try:
        yield
    finally:
        _refusal.reset(token)


def note_read(path: FilePath) -> None:
    if message := _refusal.get():
        raise PlangError(message)
    _reads.get([]).append(path)


def label_of(path: str) -> str:
    return "<stdin>" if path == "-" else path


def open_bytes(path: str) -> AbstractContextManager[BinaryIO]:
    """Standard input for `-`. A name that ends in `.gz` is unpacked."""
    note_read(name_of(path))
    if path.lower().endswith(".gz"):
        import gzip

        return cast(BinaryIO, gzip.open(path))
    return nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb")


def check_writable(path: FilePath, inputs: Iterable[FilePath] = ()) -> None:
    """Refuse an output that is an input or cannot be written. Ask before any long work."""
    exists, folder = os.path.exists(name_of(path)), os.path.dirname(os.path.realpath(path))
    if exists and any(os.path.exists(read) and os.path.samefile(read, path) for read in inputs):
        raise PlangError(f"`{path}` is an input, and would be overwritten", help="use another name")
    if os.path.isdir(path):
        raise PlangError(f"cannot write `{path}`: it is a folder")
    if not exists and not os.path.isdir(folder):
        raise PlangError(f"cannot write `{path}`: there is no such folder")
    if not os.access(path if exists else folder, os.W_OK):
        raise PlangError(f"cannot write `{path}`: permission denied")


def write_whole(
    path: FilePath, content: str | bytes | Iterable[str], inputs: Iterable[FilePath] = ()
) -> None:
    """Write a file that is none of the `inputs`; on any failure, leave it as it was.

    A name that ends in `.gz` is compressed.
    """
    import gzip
    import shutil

    check_writable(path, inputs)
    target, exists = os.path.realpath(path), os.path.exists(path)
    in_place = exists and not os.path.isfile(path)  # a pipe or a device cannot be replaced
    draft = path if in_place else f"{target}.{os.urandom(4).hex()}.part"
    chunks = [content] if isinstance(content, str | bytes) else content
    try:
        with gzip.open(draft, "wb") if target.endswith(".gz") else open(draft, "wb") as file:
            for chunk in chunks:
                file.write(chunk.encode() if isinstance(chunk, str) else chunk)
        if not in_place:
            if exists:
                shutil.copymode(target, draft)
            os.replace(draft, target)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise PlangError(f"cannot write `{path}`: {error.strerror}") from None
    finally:
        if not in_place and os.path.exists(draft):
            os.remove(draft)
