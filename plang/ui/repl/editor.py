"""The user's own editor, for `:edit`."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from plang.errors import PlangError
from plang.files import read_source

_USUAL = ("nano", "vi", "notepad")
_TAKING_A_LINE = {"nano", "vi", "vim", "nvim", "emacs", "emacsclient", "micro", "gedit"}


def edit_file(path: str, line: int = 1) -> None:
    """Returns when the editor has ended."""
    if not sys.stdin.isatty():
        raise PlangError("an editor needs a terminal", help="a script can `:delete` and `:set`")
    chosen = os.environ.get("VISUAL") or os.environ.get("EDITOR") or ""
    hint = "name one in the variable EDITOR, as in `export EDITOR='code --wait'`"
    try:
        words = shlex.split(chosen, posix=os.name != "nt") or [*filter(shutil.which, _USUAL)][:1]
        if not words:
            raise PlangError("no editor was found", help=hint)
        place = [f"+{line}"] * (Path(words[0]).stem in _TAKING_A_LINE)
        status = subprocess.call([*words, *place, os.path.abspath(path)])
    except (OSError, ValueError):
        raise PlangError(f"the editor `{chosen}` cannot be started", help=hint) from None
    if status:
        raise PlangError(f"the editor ended with status {status}, so the session is as it was")


def edit_text(text: str, line: int = 1) -> str:
    with tempfile.TemporaryDirectory(prefix="plang-") as folder:
        path = Path(folder, "typed.pl")
        path.write_text(text, encoding="utf-8")
        edit_file(str(path), line)
        return read_source(path).text
