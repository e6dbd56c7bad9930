"""The prompt on a terminal: highlighting, completion, several lines, and history."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.filters import has_focus
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.lexers import PygmentsLexer
from prompt_toolkit.shortcuts import confirm
from prompt_toolkit.styles import Style

import plang
from plang.ground.builtins import BUILTINS
from plang.ui.calls import show_progress
from plang.ui.commands import COMMANDS
from plang.ui.glossary import DECLARATIONS
from plang.ui.lexer import PlangLexer
from plang.ui.repl.interpreter import Interpreter
from plang.ui.repl.manual import OWN_COMMANDS
from plang.ui.repl.session import Session
from plang.ui.repl.typed import is_complete

# The terminal's own palette, which suits both light and dark backgrounds.
_STYLE = Style.from_dict(
    {
        "prompt": "bold ansicyan",
        "pygments.comment": "italic ansibrightblack",
        "pygments.keyword": "bold ansimagenta",
        "pygments.literal.number": "ansicyan",
        "pygments.literal.string": "ansigreen",
        "pygments.name.builtin": "ansiblue",
        "pygments.name.variable": "ansiyellow",
        "pygments.operator": "ansimagenta",
    }
)


def converse(session: Session, files: Sequence[str]) -> int:
    interpreter, history = Interpreter(session, confirm), _history()
    prompt: PromptSession[str] = PromptSession(
        [("class:prompt", "plang> ")],
        prompt_continuation="   ... ",
        multiline=True,
        lexer=PygmentsLexer(PlangLexer),
        completer=_Names(interpreter),
        complete_while_typing=False,
        key_bindings=_keys(),
        history=history,
        style=_STYLE,
        include_default_pygments_style=False,
    )
    print(f"plang {plang.__version__}. Type clauses, ask with `?- goal.`, or see `:help`.")
    if files:
        interpreter.attempt(lambda: interpreter.load_files(files))
    warned = False
    while True:
        try:
            _carry_out(interpreter, prompt.prompt().rstrip() + "\n")
        except KeyboardInterrupt:
            show_progress("")
            print("interrupted; the up arrow brings back what you typed")
        except EOFError:
            interpreter.finished = True
        if interpreter.finished and (warned or not interpreter.session.has_unsaved_clauses):
            return 0
        warned, interpreter.finished = interpreter.finished, False
        if warned:
            print("your clauses are not saved: `:save FILE`, or quit again")


def _carry_out(interpreter: Interpreter, text: str) -> None:
    try:
        for entry in _entries(text):
            typed = interpreter.session.state.clauses
            if not interpreter.enter(entry, 1 + (typed[-1].text.count("\n") if typed else 0)):
                break
    except Exception as fault:  # not even a fault of plang's own may cost the session
        print(f"error: plang itself failed, with {fault!r}; the session is kept", file=sys.stderr)


def _entries(text: str) -> Iterator[str]:
    """Pasted text may hold several entries."""
    entry = ""
    for line in text.splitlines(keepends=True):
        entry += line
        if is_complete(entry):
            yield entry
            entry = ""
    yield entry


def _history() -> History:
    folder = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state") / "plang"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "history").touch(mode=0o600)
    except OSError:
        return InMemoryHistory()
    return FileHistory(folder / "history")


def _keys() -> KeyBindings:
    keys = KeyBindings()

    @keys.add("enter", filter=has_focus("DEFAULT_BUFFER"))
    def accept_or_continue(event: KeyPressEvent) -> None:
        """An empty line ends an entry that looks unfinished, so that its fault is shown."""
        buffer = event.current_buffer
        *_, unfinished = _entries(buffer.text)
        if not unfinished or not buffer.document.lines[-1].strip():
            buffer.validate_and_handle()
        else:
            buffer.newline()

    @keys.add("c-c")
    def abandon(event: KeyPressEvent) -> None:
        event.current_buffer.append_to_history()
        event.app.exit(exception=KeyboardInterrupt)

    return keys


class _Names(Completer):
    """Commands, paths, and the model's own names before the built-in ones."""

    def __init__(self, interpreter: Interpreter) -> None:
        self._interpreter = interpreter

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterator[Completion]:
        before = document.text_before_cursor
        if path := re.fullmatch(r"\s*:(?:load|save!?)\s+(.*)", before):
            yield from PathCompleter(expanduser=True).get_completions(Document(path[1]), event)
            return
        if path := re.fullmatch(r"\s*:(?:list|edit)\s+(.*)", before):
            files = self._interpreter.session.state.files
            yield from (Completion(f, -len(path[1])) for f in files if f.startswith(path[1]))
        if command := re.fullmatch(r"\s*:(\w*)", before):
            word = command[1]
            names = {name: summary for name, (_, summary) in OWN_COMMANDS.items()}
            names |= {name: command.summary for name, command in COMMANDS.items()}
        else:
            word, names = re.split(r"[\s(),;|\[\]\\+]", before)[-1], self._predicates()
            word = word if "=" in word else re.split(r"\W", word)[-1]
        for name, summary in names.items():
            if name.startswith(word):
                yield Completion(name, -len(word), display_meta=summary)

    def _predicates(self) -> dict[str, str]:
        names = dict.fromkeys(self._interpreter.session.model.names(), "")
        names |= {name: entry.help for name, entry in DECLARATIONS.items()}
        return names | {n: builtin.help for (n, _), builtin in BUILTINS.items() if n[0].isalpha()}
