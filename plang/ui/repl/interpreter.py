"""Carries out what is typed: clauses, `?-` queries and `:commands`."""

from __future__ import annotations

import os
import re
import sys
import textwrap
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from plang.errors import Diagnostic, PlangError, Source, respelling
from plang.files import check_writable, composed, write_whole
from plang.formats.layout import LINE
from plang.syntax import parse_goal, show
from plang.syntax.terms import Struct, indicator, list_items
from plang.ui.arguments import options_of, parse, parser_for
from plang.ui.calls import Call, asked_in, perform, show_progress
from plang.ui.commands import ALIASES, COMMANDS
from plang.ui.repl import changes, copies, editor, manual
from plang.ui.repl.advice import Advice, advice_on, advice_on_many, question_in
from plang.ui.repl.listing import defines, listing, summary, text_of
from plang.ui.repl.session import Session, State
from plang.ui.repl.typed import (
    TYPED,
    code_of,
    command_in,
    command_words,
    one_path,
    path_of,
    read_setting,
    split_evidence,
    split_words,
    subject,
    without_comments,
)
from plang.ui.repl.warner import Warner
from plang.ui.repl.watching import Watcher
from plang.ui.repl.written import Written

_PROLOG = re.compile(r"listing\b|(?:re)?consult\(|\[")
_MOST_WATCHED = 8


class Interpreter:
    def __init__(self, session: Session, confirm: Callable[[str], bool] = lambda _: False) -> None:
        self.session = session
        self.finished = False
        self.watcher = Watcher(session)
        self._confirm = confirm
        self._warner = Warner()
        self._offer: tuple[State, Advice, Source | None] | None = None  # with the entry
        self._draft: tuple[tuple[Source, ...], str] | None = None  # of these clauses, with a fault
        self._saves: dict[str, State] = {}  # what each file was written from, by its real path

    def enter(self, text: str, line_number: int = 1) -> bool:
        """Carry out one entry, and say whether that worked. One that fails changes nothing."""
        return self.attempt(lambda: self._dispatch(text, line_number))

    def attempt(self, action: Callable[[], object]) -> bool:
        with respelling(manual.respelled):
            return _succeeds(action)

    def _dispatch(self, text: str, line_number: int) -> bool | None:
        if command := command_in(text):
            return self._command(ALIASES.get(command[1], command[1]), command[3] or "", command[2])
        code = code_of(text)
        is_query = code.startswith("?-")
        goal = without_comments(text).removeprefix("?-").removesuffix(".").strip()
        if _PROLOG.match(goal) and self._as_in_prolog(goal, is_query):
            return None
        if is_query:
            return self._ask(goal)
        if code:
            return self._add(Source(TYPED, "\n" * (line_number - 1) + composed(text)))
        return None

    def _command(self, name: str, rest: str, force: str) -> bool | None:
        if name == "save":
            self._save(one_path(rest), bool(force))
        elif name in manual.OWN_COMMANDS:
            return getattr(self, f"_{name}")(rest.removesuffix(".").strip())
        elif name in COMMANDS:
            return self._shell_command(name, rest)
        else:
            raise manual.no_command(name)
        return None

    def _as_in_prolog(self, text: str, is_query: bool) -> bool:
        """Carry out `listing`, `consult(File)` or `[File]`, unless the program has its own."""
        try:
            goal = parse_goal(text)
        except PlangError:
            return False
        key, items = indicator(goal), list_items(goal)
        argument = goal.args[0] if type(goal) is Struct else goal
        if key in self.session.program().grounder.predicates():
            return False
        if key == ("listing", 0):
            print(listing(changes.all_clauses(self.session)) or "% empty")
        elif key == ("listing", 1) and (is_query or defines(self.session, show(argument))):
            print(listing(changes.of_predicate(self.session, show(argument))))
        elif items or key in (("consult", 1), ("reconsult", 1)):
            files = items or list_items(argument) or [argument]
            if any(indicator(file) == ("library", 1) for file in files):
                self._add(Source(TYPED, f":- consult({show(goal if items else argument)}).\n"))
            else:
                self.load_files([*map(path_of, files)])
                self._show_moved()
        else:
            return False
        return True

    def _shell_command(self, name: str, rest: str) -> bool:
        command, state = COMMANDS[name], self.session.state
        parser = parser_for(name, command, with_files=False)
        own = [names[0] for names, _ in getattr(command.execute, "arguments", ())]
        if command.infers and command.asks and all(word.startswith("-") for word in own):
            parser.add_argument("goals", nargs="*", metavar="GOAL", help="as with -q")
        try:
            args = parse(parser, command_words(name, rest))
        except SystemExit as stop:
            return not stop.code
        options, args.warns = options_of(args), False
        args.query = [*args.query, *getattr(args, "goals", ())]
        # Given files, `check` reads those and not the model.
        args.files = list(state.files) if options or self.session.is_only_files else []
        if options:
            if not args.do:  # which may force any value
                self._warner.warn(self.session.model, asked_in(args), getattr(args, "open", False))
            options["evidence"] = [*state.evidence, *(args.evidence or ())]
            options["set"] = {**dict(state.probabilities), **(options["set"] or {})}
            if name != "draw":  # where queries would hide the rest of the model
                args.query = args.query or list(state.watched)
        return perform(Call(args, options, lambda: self.session.model)) == 0

    def _ask(self, query: str) -> bool:
        if not query:
            raise PlangError("nothing was asked", help="write `?- cavity.`")
        self._warner.warn(self.session.model, [query])
        with respelling(manual.respelled_for_query):
            if not _succeeds(lambda: self.watcher.ask(query)):
                return False
        state = self.session.state
        watched = (*(other for other in state.watched if other != query), query)
        self.session.state = state._replace(watched=watched[-_MOST_WATCHED:])
        return True

    def _add(self, source: Source) -> bool:
        """Add clauses. Plain evidence is observed instead, so that it can be withdrawn."""
        session, state = self.session, self.session.state
        formulas, source = split_evidence(source)
        if formulas and not code_of(source.text):
            self._observe(*formulas)
            return True
        evidence = _with_observed(state.evidence, formulas)
        try:
            self._read(state._replace(clauses=(*state.clauses, source), evidence=evidence))
        except PlangError as error:
            span, question = error.diagnostic.span, question_in(source.text)
            if not (question and span and span.source is source):
                raise
            print(error.diagnostic, file=sys.stderr)
            self._advise(Advice("", f"if it is a question, `:fix` runs `?- {question}.`", question))
            return False
        advice = advice_on(session, source)
        self._warner.warn(session.model, formulas, but=source if advice else None)
        for remark in self.watcher.drop_broken_settings():
            _say("note", remark)
        if advice:
            self._advise(advice, source)
        else:
            known = _real(state.model.paths if state.model else ())
            arrived = _real(session.model.paths) - known
            if arrived or len(changes.read_clauses(session, source)) > 1:
                self._note_second_causes(state, arrived, source)
        if sys.stdout.isatty() and (formulas or code_of(source.text).startswith("query(")):
            self._show_change()
        return True

    def _read(self, state: State, named: Sequence[str] = ()) -> None:
        """Move to the state, with its files read again. A file that this session saved, whether
        it is `named` or consulted, takes the place of what it holds."""
        session, replacing = self.session, []
        seen = _real(session.model.paths) if self._saves else set()
        staying = [file for file in state.files if os.path.realpath(file) in _real(named)]

        def replace_saved(state: State, paths: Iterable[str | os.PathLike[str]]) -> State:
            for path in paths:
                if (real := os.path.realpath(path)) in self._saves and real not in seen:
                    seen.add(real)
                    rest = copies.without_saved(state, self._saves[real], staying)
                    if rest != state._replace(model=None):
                        state = rest
                        replacing.append(os.fspath(path))
            return state

        state = session.with_model(replace_saved(state, named))
        assert state.model
        state = replace_saved(state, state.model.paths)
        session.move_to(state if state.model else session.with_model(state))
        for path in replacing:
            _say("note", f"{path} takes the place of what you saved in it; later entries stay")

    def _note_second_causes(
        self, before: State, arrived: set[str], entry: Source | None = None, again: bool = False
    ) -> None:
        """Beside a file that is read `again`, or was saved here, the typed clause is the later."""
        again |= not arrived.isdisjoint(self._saves)

        def is_new(source: Source) -> bool:
            return source is entry or os.path.realpath(source.name) in arrived

        if advice := advice_on_many(self.session, before, is_new, prefer_typed=again):
            self._advise(advice)

    def _advise(self, advice: Advice, entry: Source | None = None) -> None:
        for did in advice.did.splitlines():
            _say("note", did)
        _say("help" if advice.did else "note", advice.offer)
        if advice.question or advice.older:
            self._offer = self.session.state, advice, entry

    def _fix(self, _: str) -> bool:
        session, state = self.session, self.session.state
        if not self._offer or self._offer[0][:3] != state[:3]:  # its files and its clauses
            raise PlangError("there is nothing to fix", help="`:delete` takes out any clause")
        (_, advice, entry), self._offer = self._offer, None  # type: ignore[assignment]
        if not advice.question:
            if not entry:
                self._take_out(advice.older)
                return True
            session.move_to(changes.corrected(session, advice.older, entry))
            old, new = advice.older[-1].brief(), " ".join(without_comments(entry.text).split())
            _say("note", f"`{old}` is now `{new}`{_unchanged_file(advice.older)}")
            self._show_change()
            return True
        if entry:
            session.move_to(session.with_model(state._replace(clauses=state.clauses[:-1])))
        return self._ask(advice.question)

    def _delete(self, clause: str) -> None:
        if not clause:
            raise PlangError("no clause was named", help="name one in full, as in `0.2::cavity`")
        self._take_out(changes.meant_by(self.session, composed(clause)))

    def _take_out(self, clauses: Sequence[Written]) -> None:
        self.session.move_to(self.session.with_model(changes.replaced(self.session, clauses)))
        more = f" and {len(clauses) - 1:,} more" * (len(clauses) > 1)
        _say("note", f"deleted `{clauses[0].brief()}`{more}{_unchanged_file(clauses)}")
        self._show_change()

    def _set(self, text: str) -> None:
        session, state = self.session, self.session.state
        fact, probability = read_setting(composed(text))
        if found := changes.reweighted(session, fact, probability):
            clause, new = found
            session.move_to(session.with_model(changes.replaced(session, [clause], new)))
            _say("note", f"`{clause.brief()}` is now `{new}`{_unchanged_file([clause])}")
        else:
            settings = dict(state.probabilities) | {changes.fact_name(session, fact): probability}
            try:
                with session.model.job({"set": settings}) as job:
                    job.grounded()  # which refuses what cannot be set
            except PlangError as error:
                hint = "to change a rule or a table, type it anew and then `:fix`"
                message, span, own = error.diagnostic[:3]
                raise PlangError(message, span, own or hint) from None
            session.move_to(session.state._replace(probabilities=tuple(settings.items())))
        self._show_change()

    def _show_moved(self) -> None:
        if sys.stdout.isatty() and self.session.state.watched:  # a script prints only what it asks
            self._show_change(only_moved=True)

    def _show_change(self, only_moved: bool = False) -> None:
        """After a change to the clauses, which stands even if it breaks what was asked or set."""
        self._warner.warn(self.session.model)
        for remark in self.watcher.drop_broken_settings() + self.watcher.drop_broken_queries():
            _say("note", remark)
        try:
            if only_moved:
                self.watcher.show_moved()
            else:
                self.watcher.show_again(self.session.state.evidence)
        except PlangError as error:
            show_progress("")
            hint = "`:undo` takes back this change"
            hint += ", and `:withdraw` the evidence" * bool(self.session.state.evidence)
            print(Diagnostic(error.diagnostic.message, None, hint, (), "warning"), file=sys.stderr)

    def _edit(self, what: str) -> None:
        state, line = self.session.state, 1
        path = os.path.expanduser(what.strip("'\""))
        if not what:
            path = state.files[-1] if state.files and not (state.clauses or self._draft) else TYPED
        elif not os.path.exists(path) and "." not in path:
            span = changes.of_predicate(self.session, what)[0].span
            if not span:
                raise PlangError(
                    f"`{what}` comes from a file that is not a program", help="name its file"
                )
            path, line = span.source.name, span.source.position(span.start)[0]
        if path == TYPED:
            self._edit_typed()
        else:
            editor.edit_file(path, line)
            is_known = os.path.realpath(path) in _real(self.session.model.paths)
            self.load_files([] if is_known else [path], again=[path])
        self._show_change()

    def _edit_typed(self) -> None:
        state = self.session.state
        text = copies.as_text(state.clauses)
        if self._draft:
            then, text = self._draft
            if then != state.clauses:
                text = copies.brought_up_to_date(text, then, state.clauses)
                _say("note", "this is the text that was kept, with your changes since at its end")
        text = editor.edit_text(text)
        self._draft = state.clauses, text
        try:
            clauses = (Source(TYPED, text),) * bool(text.strip())
            self.session.move_to(self.session.with_model(state._replace(clauses=clauses)))
        except PlangError as error:
            message, span, hint, related, _ = error.diagnostic
            hint = f"{hint}\n" * bool(hint) + "your text is kept, and the next `:edit` opens it"
            raise PlangError(message, span, hint.replace("\n", "\nnote: "), related) from None
        self._draft = None

    def _change_evidence(self, evidence: Sequence[str]) -> None:
        self.watcher.show_again(evidence)  # impossible evidence is refused here
        self.session.move_to(self.session.state._replace(evidence=tuple(evidence)))

    def _observe(self, *formulas: str) -> None:
        if not all(formulas):
            raise PlangError("nothing was named to observe", help="write `:observe toothache`")
        self._warner.warn(self.session.model, formulas)
        self._change_evidence(_with_observed(self.session.state.evidence, formulas))

    def _withdraw(self, which: str) -> None:
        evidence = self.session.state.evidence
        number = int(which) if which.isdecimal() else None if which else len(evidence)
        kept = [
            seen
            for position, seen in enumerate(evidence, 1)
            if which != "all" and position != number and subject(seen) != subject(which)
        ]
        if len(kept) == len(evidence):
            is_named = which not in ("", "all")
            raise PlangError(
                (f"`{which}` has not" if is_named else "nothing has") + " been observed here",
                help="`:list` shows the evidence; for a file's own, `:delete evidence(...)`",
            )
        self._change_evidence(kept)

    def _unwatch(self, _: str) -> None:
        self.session.move_to(self.session.state._replace(watched=()))

    def _undo(self, _: str) -> None:
        before = self.session.state
        self.session.undo()
        state = self.session.state
        if state.evidence != before.evidence:
            self.watcher.show_again(state.evidence)
        elif sys.stdout.isatty() and state[:4] != before[:4]:  # a script prints what it did
            with suppress(PlangError):
                self.watcher.show_again(state.evidence)

    def _list(self, what: str) -> None:
        print(text_of(self.session, what) if what else summary(self.session.state))

    def load_files(self, files: Sequence[str], again: Sequence[str] = ()) -> None:
        """These files, and those to be read `again`, lose what was changed in the session."""
        if "-" in files:
            raise PlangError("standard input is where the REPL reads its entries")
        state = self.session.state
        files = [_with_suffix(os.path.normpath(os.path.expanduser(file))) for file in files]
        paths: dict[str, str] = {}
        for file in (*state.files, *files):
            paths.setdefault(os.path.realpath(file), file)
        fresh = _real([*files, *again])
        kept = tuple(own for own in state.changed if os.path.realpath(own.name) not in fresh)
        loaded = state._replace(files=tuple(paths.values()), changed=kept)
        if is_again := bool(fresh & _real(state.files)):
            loaded = loaded._replace(probabilities=())
        self._read(loaded, files)
        for fact, _ in state.probabilities[len(loaded.probabilities) :]:
            _say("note", f"`{fact}` is no longer set")
        for remark in self.watcher.drop_broken_settings():
            _say("note", remark)
        for source in state.changed:
            if source not in kept:
                _say("note", f"{source.name} is as on disk again; `:undo` brings back your changes")
        self._warner.warn(self.session.model)
        known = _real(state.model.paths if state.model else ())
        arrived = fresh | (_real(self.session.model.paths) - known)
        self._note_second_causes(state, arrived, again=is_again)

    def _load(self, rest: str) -> None:
        if not rest:
            raise PlangError("no file was named", help="write `:load FILE`")
        self.load_files([rest] if os.path.exists(rest) else split_words(rest))
        self._show_moved()

    def _reload(self, _: str) -> None:
        self.load_files(self.session.state.files)
        self._show_moved()

    def _save(self, path: str, force: bool) -> None:
        check_writable(path, self.session.model.paths)  # whatever refuses comes before the question
        text = self.session.as_program(os.path.dirname(path) or ".")
        if os.path.lexists(path) and not force and not self._confirm(f"Replace {path}?"):
            raise PlangError(f"`{path}` exists, and was left alone", help="`:save!` replaces it")
        write_whole(path, text)
        self.session.saved = self._saves[os.path.realpath(path)] = self.session.state
        if self.session.state.probabilities:
            _say(
                "note", f"no clause holds what you set: a comment in {path} has the `--set` for it"
            )

    def _reset(self, _: str) -> None:
        self.session.move_to(State())
        self._warner = Warner()

    def _help(self, topic: str) -> None:
        print(manual.help_on(topic) if topic else manual.overview())

    def _quit(self, _: str) -> None:
        self.finished = True


def _succeeds(action: Callable[[], object]) -> bool:
    """It fails by giving False, or by an error, which is printed."""
    try:
        return action() is not False
    except PlangError as error:
        show_progress("")
        print(error.diagnostic, file=sys.stderr)
        return False


def _say(kind: str, text: str) -> None:
    """Beside the answers, so that a script's output stays its answers."""
    unbroken = re.sub(r"`[^`]*`", lambda code: code[0].replace(" ", "\0"), f"{kind}: {text}")
    lines = textwrap.wrap(
        unbroken, LINE, subsequent_indent=" " * 6, break_long_words=False, break_on_hyphens=False
    )
    print("\n".join(lines).replace("\0", " "), file=sys.stderr)


def _with_observed(evidence: Sequence[str], formulas: Sequence[str]) -> tuple[str, ...]:
    """A new value for an atom or a variable replaces the old one."""
    for formula in formulas:
        evidence = [*(seen for seen in evidence if subject(seen) != subject(formula)), formula]
    return tuple(evidence)


def _real(paths: Iterable[str | os.PathLike[str]]) -> set[str]:
    return {os.path.realpath(path) for path in paths}


def _unchanged_file(clauses: Sequence[Written]) -> str:
    files = [own.span.source.name for own in clauses if own.span and own.span.source.name != TYPED]
    return f" in this session; {files[0]} itself is unchanged" if files else ""


def _with_suffix(path: str) -> str:
    return f"{path}.pl" if not os.path.isfile(path) and os.path.isfile(f"{path}.pl") else path
