"""The REPL: a session's state, the interpreter of what is typed, and the prompt."""

from __future__ import annotations

import sys
from collections.abc import Sequence

from plang.ui.repl.interpreter import Interpreter
from plang.ui.repl.session import Session
from plang.ui.repl.typed import is_complete


def start(session: Session, files: Sequence[str]) -> int:
    """Run until the input ends, and give the status."""
    if sys.stdin.isatty() and sys.stdout.isatty():
        from plang.ui.repl.prompt import converse

        return converse(session, files)
    interpreter, entry, line_number = Interpreter(session), "", 1
    failed = bool(files) and not interpreter.attempt(lambda: interpreter.load_files(files))
    sys.stdin.reconfigure(encoding="utf-8-sig", errors="replace", newline=None)  # type: ignore[union-attr]
    for line in sys.stdin:
        entry += line
        if is_complete(entry):
            failed |= not interpreter.enter(entry, line_number)
            entry, line_number = "", line_number + entry.count("\n")
        if interpreter.finished:
            break
    failed |= not interpreter.enter(entry, line_number)
    return int(failed or interpreter.watcher.has_left_unanswered)
