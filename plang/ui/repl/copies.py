"""Copies of a session's clauses that lived apart from it for a while: a saved file, and a draft."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from plang.errors import Source
from plang.syntax.reader import clause_spans
from plang.ui.repl.session import State
from plang.ui.repl.typed import TYPED, code_of


def without_saved(state: State, saved: State, staying: Collection[str]) -> State:
    """The state without what a file holds that was written from `saved`. It has no model.

    That file has the whole text of each changed file, so those go too, unless they are `staying`.
    What was changed in them since is kept, as typed clauses.
    """
    copied = [own for own in saved.changed if own.name not in staying]
    names, texts = {own.name for own in copied}, _texts(copied)
    since = [_without(own, texts) for own in state.changed if own.name in names]
    texts = _texts(saved.clauses)
    typed = [Source(TYPED, own.text, own.folder) for own in since]
    typed += [_without(own, texts) for own in state.clauses]
    return state._replace(
        files=tuple(file for file in state.files if file not in names),
        clauses=tuple(own for own in typed if code_of(own.text)),
        changed=tuple(own for own in state.changed if own.name not in names),
        evidence=tuple(seen for seen in state.evidence if seen not in saved.evidence),
        model=None,
    )


def brought_up_to_date(draft: str, then: Sequence[Source], now: Sequence[Source]) -> str:
    """A draft of the clauses as they were `then`, with what was deleted and added since."""
    kept = _without(Source(TYPED, draft), _texts(then) - _texts(now))
    old = _texts(then)
    added = [_without(own, old) for own in now]
    return as_text([kept, *(own for own in added if code_of(own.text))])


def as_text(sources: Iterable[Source]) -> str:
    return "".join(f"{source.text.strip()}\n" for source in sources)


def _texts(sources: Iterable[Source]) -> Counter[str]:
    return Counter(span.text.strip() for source in sources for span in clause_spans(source))


def _without(source: Source, texts: Counter[str]) -> Source:
    """Each clause that is taken out uses up one of the `texts`. Lines keep their numbers."""
    parts, start = [], 0
    for span in clause_spans(source):
        if texts[text := span.text.strip()] > 0:
            texts[text] -= 1
            parts += [source.text[start : span.start], "\n" * span.text.count("\n")]
            start = span.end
    rest = "".join(parts) + source.text[start:]
    return Source(source.name, rest, source.folder) if parts else source
