"""Warnings about clauses that read like statements of probability, and act as further causes."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import combinations
from typing import TypeAlias

from plang.errors import Diagnostic, Span
from plang.syntax import show
from plang.syntax.goals import DECLARED
from plang.syntax.program import HIDDEN, Clause, Facts
from plang.syntax.terms import Struct, Term, Var, compound, indicator, is_ground, unchain
from plang.syntax.unify import arguments, rename_all, unify
from plang.tasks.check.outline import MOST_ROWS, Outline, warning

# A head, its weight if that is a known number, its body, its place, and whether it has a weight.
_Cause: TypeAlias = tuple[Term, float | None, Term, Span, bool]

_DENIALS = ("not_", "no_", "non_", "not")
_OPPOSITES = [
    set(pair.split("/"))
    for pair in ("heads/tails", "head/tail", "h/t", "true/false", "t/f", "yes/no", "on/off")
] + [{"male", "female"}, {"left", "right"}, {"up", "down"}, {"high", "low"}, {"good", "bad"}]


def mistaken_causes(outline: Outline, most_rows: int | None) -> Iterator[Diagnostic]:
    alone: list[_Cause] = []  # the only head of their clause
    joined: list[_Cause] = []  # in a disjunction
    denied: list[_Cause] = []
    tables: dict[Span, list[Clause]] = defaultdict(list)
    runs = [each for each in outline.statements if type(each) is Facts]
    weighted = {run.name for run in runs if run.weights}
    for clause in outline.clauses:
        if is_table := clause.from_cpt or _is_joint(clause):
            tables[clause.span].append(clause)
        for atom, weight, negated, _ in clause.heads:
            if weight is not None or is_table:
                weighted.add(_name(atom))
            if not is_table:
                kind = denied if negated else alone if len(clause.heads) == 1 else joined
                size = outline.number(weight)
                kind.append((atom, size, clause.body, clause.span, weight is not None))
    bulk = set()  # the names of which only some facts are looked at
    for run in [run for run in runs if run.name in weighted]:
        if len(run.rows) > MOST_ROWS or (most_rows and len(alone) > most_rows):
            bulk.add(run.name)
            continue
        for row, args in enumerate(run.rows):
            size = run.weights[row] if run.weights else None
            alone.append((compound(run.name, *args), size, "true", run.span(row), size is not None))
    if denied:
        yield from _complements(denied, alone, outline)
    yield from _false_negations(alone, outline)
    yield from _beside_tables(tables, alone + joined, outline)
    yield from _certain_after_all(alone + joined)
    counts = Counter(_name(cause[0]) for cause in alone if cause[4])
    if several := {name for name, count in counts.items() if count > 1}:
        yield from _independent_alternatives(alone, several - bulk)
        yield from _overlapping_rows(
            [c for c in outline.clauses if _name(c.heads[0].atom) in several]
        )


def _name(atom: Term) -> str:
    return atom.name if type(atom) is Struct else str(atom)


def _key(term: Term) -> object:
    """Equal for terms of two clauses that are written alike."""
    if is_ground(term):
        return term
    parts = [term]
    key: list[object] = []
    for part in parts:
        if type(part) is Struct and not part.ground:
            parts += part.args
            key.append((part.name, len(part.args)))
        else:
            key.append((part.name,) if type(part) is Var else part)
    return tuple(key)


def _add_up(*weights: float | None) -> bool:
    return None not in weights and abs(math.fsum(filter(None, weights)) - 1) <= 1e-3


def _is_joint(clause: Clause) -> bool:
    """Whether it reads a column from the hidden row of a `joint`."""
    return type(clause.body) is Struct and clause.body.name == f"{HIDDEN}joint"


def _complements(
    denied: list[_Cause], alone: list[_Cause], outline: Outline
) -> Iterator[Diagnostic]:
    """A negated head inhibits. It does not say how likely the atom is to be false."""
    causes = {(_key(atom), _key(body)): (size, span) for atom, size, body, span, _ in alone}
    for atom, size, body, span, _ in denied:
        other, place = causes.get((_key(atom), _key(body)), (None, span))
        if size and other and _add_up(size, other):
            yield warning(
                f"this does not say how likely `{show(atom)}` is to be false: it blocks the "
                f"causes, so that {other:g} becomes {other * (1 - size):g}",
                span,
                f"remove it: where no clause makes `{show(atom)}` true, it is false",
                ("the cause is here", place),
            )
        elif body == "true" and size and not _has_cause(atom, outline):
            yield warning(
                f"this only blocks the causes of `{show(atom)}`, which has none and is never true",
                span,
                f"did you mean `{1 - size:g}::{show(atom)}.`?",
            )


def _has_cause(atom: Term, outline: Outline) -> bool:
    key = indicator(atom)
    for each in outline.whole:
        if type(each) is Facts and (each.name, each.arity) == key:
            return True
        if type(each) is Clause and any(
            indicator(h.atom) == key and not h.negated for h in each.heads
        ):
            return True
    return bool({key, None} & outline.asserted)


def _false_negations(alone: list[_Cause], outline: Outline) -> Iterator[Diagnostic]:
    """`~rain` and `not_rain` are atoms of their own, which know nothing of `rain`."""
    for atom, size, body, span, _ in alone:
        name = _name(atom)
        if not size or not name.startswith(("~", "-", "no")):
            continue
        args = arguments(atom)
        meant = [compound(name.removeprefix(no), *args) for no in _DENIALS if name.startswith(no)]
        keys = {_key(each) for each in (args if name in ("~", "-") and len(args) == 1 else meant)}
        for other, other_size, other_body, place, _ in alone:
            if _key(other) in keys and _key(other_body) == _key(body) and _add_up(size, other_size):
                written = outline.place(span, atom)
                yield warning(
                    f"`{written.text}` is not the negation of `{show(other)}`: the two are "
                    "independent, and can both hold",
                    written,
                    f"remove this clause, and write `\\+{show(other)}` wherever it is meant",
                    (f"`{show(other)}` is defined here", place),
                )
                break


def _beside_tables(
    tables: dict[Span, list[Clause]], causes: list[_Cause], outline: Outline
) -> Iterator[Diagnostic]:
    """A table gives an atom's whole distribution only if nothing else defines the atom."""
    known: dict[object, list[tuple[Term, Span]]] = defaultdict(list)
    for span, rows in tables.items():
        atoms = dict.fromkeys(head.atom for row in rows for head in row.heads)
        for atom in atoms:
            earlier = [place for other, place in known[indicator(atom)] if _meet(atom, other)]
            if earlier and _always_applies(atom, rows):
                yield _further_cause(atom, outline.place(span, atom), earlier[0], "keep one table")
                break
        for atom in atoms:
            if _always_applies(atom, rows):
                known[indicator(atom)].append((atom, span))
    for atom, _, body, span, is_weighted in causes if known else ():
        for other, place in known.get(indicator(atom), ()):
            if _meet(atom, other):
                if body != "true":
                    hint = "make what this rule depends on a parent in the table"
                elif is_weighted:
                    hint = "remove it: the table already gives the probability"
                else:
                    hint = f"to observe it, write `evidence({show(atom)}).`"
                yield _further_cause(atom, span, place, hint)
                break


def _always_applies(atom: Term, rows: list[Clause]) -> bool:
    """A table for `state(T, _)` has no say at a time at which its parents have no value."""
    if is_ground(atom):
        return True
    return rows[0].from_cpt and any(
        all(goal == "true" or indicator(goal) == ("\\+", 1) for goal in unchain(row.body, ","))
        for row in rows
    )


def _meet(atom: Term, other: Term) -> bool:
    if is_ground(atom) and is_ground(other):
        return atom == other
    return unify(atom, rename_all((other,))[0]) is not None


def _further_cause(atom: Term, span: Span, table: Span, hint: str) -> Diagnostic:
    message = f"`{show(atom)}` has a table, and this is a further cause: the table no longer holds"
    return warning(message, span, hint, ("the table is here", table))


def _certain_after_all(causes: list[_Cause]) -> Iterator[Diagnostic]:
    """A fact is no observation: it says nothing about the atom's causes."""
    weighted = {atom: span for atom, _, _, span, is_weighted in causes if is_weighted}
    for atom, _, body, span, is_weighted in causes:
        if (
            not is_weighted
            and body == "true"
            and atom in weighted
            and indicator(atom) not in DECLARED
        ):
            yield warning(
                f"this fact makes `{show(atom)}` certain, so its probability has no effect",
                span,
                f"to observe it, write `evidence({show(atom)}).`",
                ("the probability is here", weighted[atom]),
            )


def _independent_alternatives(causes: list[_Cause], names: set[str]) -> Iterator[Diagnostic]:
    """Weighted clauses that differ only in their last argument, with weights that add up to 1."""
    groups: dict[str, dict[tuple[object, ...], list[tuple[Term, float, Span]]]] = {}
    for atom, weight, body, span, *_ in causes:
        if type(atom) is Struct and weight and atom.name in names:
            context = (*map(_key, atom.args[:-1]), _key(body))
            by_context = groups.setdefault(atom.name, defaultdict(list))
            by_context[context].append((atom.args[-1], weight, span))
    for name, by_context in groups.items():
        if all(map(_look_exclusive, by_context.values())):
            (one, _, span), (other, _, other_span), *_ = next(iter(by_context.values()))
            yield warning(
                f"these probabilities of `{name}` add up to 1, but the clauses are independent: "
                f"`{show(one)}` and `{show(other)}` can both hold, or neither",
                span,
                "if exactly one holds, join them with `;` in one clause",
                ("the next one is here", other_span),
            )


def _look_exclusive(group: list[tuple[Term, float, Span]]) -> bool:
    """Two coins, numbered or of one half each, add up to 1 by chance too often."""
    if len(group) < 2 or not _add_up(*(weight for _, weight, _ in group)):
        return False
    values = {show(value) for value, _, _ in group}
    if len(values) < len(group) or any(type(value) is Var for value, _, _ in group):
        return False
    if len(group) > 2 or values in _OPPOSITES:
        return True
    return group[0][1] != 0.5 and all(
        len(value) > 1 and not value[-1].isdigit() for value in values
    )


def _overlapping_rows(candidates: list[Clause]) -> Iterator[Diagnostic]:
    """Weighted rules for one head, whose bodies are all cases of the longest one's atoms."""
    rules: dict[object, list[Clause]] = defaultdict(list)
    for clause in candidates:
        if clause.body != "true" and not (clause.from_cpt or clause.valued):
            atom, weight, negated, _ = clause.heads[0]
            if weight is not None and not negated:
                rules[_key(atom)].append(clause)
    for clauses in rules.values():
        if not 1 < len(clauses) <= MOST_ROWS:
            continue
        bodies = [dict(map(_literal, unchain(clause.body, ","))) for clause in clauses]
        longest = max(bodies, key=len)
        if any(body.keys() - longest.keys() for body in bodies):
            continue
        for (first, one), (second, other) in combinations(zip(clauses, bodies, strict=True), 2):
            if all(other.get(key, own)[0] == own[0] for key, own in one.items()):
                missing = [longest[key][1] for key in longest if key not in one or key not in other]
                fix = f"add `\\+{show(missing[0])}` where it is meant" if missing else "keep one"
                head = show(first.heads[0].atom)
                yield warning(
                    f"two rules for `{head}` can apply at once, and then each is a further cause",
                    second.span,
                    f"if they are rows of a table, {fix}, or use `cpt`",
                    ("the other rule is here", first.span),
                )
                break


def _literal(goal: Term) -> tuple[object, tuple[bool, Term]]:
    """The key of its atom, with its sign and the atom."""
    is_positive = indicator(goal) != ("\\+", 1)
    atom = goal if is_positive else arguments(goal)[0]
    return _key(atom), (is_positive, atom)
