"""Answers: those just asked for, and the earlier ones again after each change."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from math import isclose

from plang.errors import ImpossibleEvidence, PlangError
from plang.formats.layout import first_few
from plang.tasks.run import Answers, run
from plang.ui.calls import show_progress, what_is_answered
from plang.ui.repl.bindings import certain_answers
from plang.ui.repl.session import Session


class Watcher:
    def __init__(self, session: Session) -> None:
        self._session = session
        self.has_left_unanswered = False  # a query, in an entry that worked otherwise
        self._shown: dict[str, float] = {}  # each answer as it was last shown

    def ask(self, query: str) -> bool:
        """Show its answers, and say whether it has any."""
        answers, certain = self._answers([query], self._session.state.evidence, also_own=False)
        if answers.unanswered and not answers:
            return False
        self._show(answers, certain, {})
        return True

    def show_again(self, evidence: Sequence[str]) -> None:
        """With how far each has moved. A certain answer is left out, unless it is news."""
        answers, certain = self._answers(self._session.state.watched, evidence, also_own=True)
        old = {name: "" for name in certain if self._shown.get(name) == answers.get(name)}
        self._show(answers, old, self._shown)

    def show_moved(self) -> None:
        """On a terminal, the watched answers that are not as they were last shown."""
        state = self._session.state
        answers, certain = self._answers(state.watched, state.evidence, also_own=False)
        same = {name: "" for name, p in answers.items() if isclose(self._shown.get(name, -1), p)}
        show_progress("")
        if len(same) < len(answers):
            self._show(answers, certain | same, self._shown)

    def drop_broken_settings(self) -> list[str]:
        """Forget the probabilities that the clauses no longer let be set, and say which."""
        state = self._session.state
        faults = {fact: self._fault_in({fact: p}) for fact, p in state.probabilities}
        kept = tuple(setting for setting in state.probabilities if not faults[setting[0]])
        self._session.state = self._session.state._replace(probabilities=kept)
        return [f"`{fact}` is no longer set" for fact, fault in faults.items() if fault]

    def drop_broken_queries(self) -> list[str]:
        faults = {query: self._fault_in({}, query) for query in self._session.state.watched}
        kept = tuple(query for query, fault in faults.items() if not fault)
        self._session.state = self._session.state._replace(watched=kept)
        return [f"`{query}` is no longer watched: {why}" for query, why in faults.items() if why]

    def _fault_in(self, probabilities: dict[str, float], *queries: str) -> str | None:
        try:
            with self._session.model.job({"set": probabilities}, *queries) as job:
                if queries:
                    job.queries(queries)
        except ImpossibleEvidence:
            return None
        except PlangError as error:
            return error.diagnostic.message
        return None

    def _answers(
        self, texts: Sequence[str], evidence: Sequence[str], also_own: bool
    ) -> tuple[Answers, dict[str, str]]:
        certain: dict[str, str] = {}

        def answer() -> Answers:
            options = self._session.options | {"evidence": evidence, "progress": show_progress}
            with self._session.model.job(options, *texts) as job:
                queries = job.queries(texts, also_own)
                if sys.stdout.isatty():
                    certain.update(certain_answers(job.theory, queries))
                return run(job, queries)

        return what_is_answered(answer), certain

    def _show(self, answers: Answers, certain: dict[str, str], before: dict[str, float]) -> None:
        """`certain` has the lines that stand in place of bars."""
        show_progress("")
        self.has_left_unanswered |= bool(answers.unanswered)
        if sys.stdout.isatty():
            from plang.formats.pictures import terminal_bars

            lines = [line for name, line in certain.items() if line and name in answers]
            bars = [bar for bar in answers._bars(before) if bar.name not in certain]
            if bars:
                lines.append(terminal_bars(bars, answers.caption()))
            elif not lines and not answers.unanswered and answers.evidence:
                lines.append(terminal_bars([], f"given {first_few(answers.evidence)}"))
            print("".join(f"{line}\n" for line in lines), end="")
        elif answers:
            print(answers.text())
        self._shown.update(answers)
