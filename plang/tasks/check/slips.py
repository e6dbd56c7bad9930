"""Warnings: what is allowed, but is seldom what its writer meant.

They are looked for before each run, so each test is cheap until it has a suspicion.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import filterfalse, groupby, islice
from math import inf
from typing import TYPE_CHECKING

from plang.errors import Diagnostic, PlangError, Source, Span, did_you_mean
from plang.formats.networks.files import is_dimacs_file, is_markov_file
from plang.ground.arithmetic import COMPARISONS
from plang.syntax import show
from plang.syntax.goals import CONNECTIVES, DECLARED, IF, SOFT_IF, calls, is_directive, operands
from plang.syntax.program import (
    Clause,
    Directive,
    Facts,
    Program,
    SoftFormula,
    Statement,
    source_of,
)
from plang.syntax.quick import EXCUSE
from plang.syntax.reader import clause_around
from plang.syntax.terms import (
    CONS,
    NIL,
    Indicator,
    Real,
    Struct,
    Term,
    Var,
    indicator,
    unchain,
    variables,
)
from plang.syntax.unify import arguments
from plang.tasks.check.causes import mistaken_causes
from plang.tasks.check.outline import Outline, label, warning
from plang.theory.program import as_program

if TYPE_CHECKING:
    from plang.ground.clauses.database import Database
    from plang.theory.theory import Theory

MOST_FINDINGS = 100

_BY_HAND = 300  # before a run: the most statements in a stretch of text, and rows of facts
_ENDS = 20  # statements at each end of a longer stretch, where its queries and evidence are
_SPELLINGS = {
    "query": "write `query(a).`, or `query((a, b)).` for a conjunction",
    "evidence": "write `evidence(a).` or `evidence(a, false).`",
    "utility": "write `utility(a, 10).`",
    "belief": "write `belief(a | b, 0.8).`",
}
_INITIALS = {name[0] for name in _SPELLINGS}
_SYNONYMS = dict.fromkeys(("observe", "observed", "observation", "given", "Evidence"), "evidence")
_SYNONYMS |= dict.fromkeys(("ask", "queries", "Query"), "query")
_COMPARING = {*COMPARISONS, "=", "\\=", "==", "\\==", "@<", "@=<", "@>", "@>="}
_ASSIGNING = CONNECTIVES - {IF, SOFT_IF}
_SIGNS = frozenset("+-*/")
_BESIDE_BAR = CONNECTIVES - {("|", 2)}
_ATOMS_FIRST = {("likelihood", 3), ("sees", 2)}


def likely_mistakes(
    theory: Theory, asked: Sequence[str] = (), open_world: bool = False
) -> list[Diagnostic]:
    """The warnings to show beside an answer, about the program and the formulas that are `asked`.

    The work is bounded: generated text and bulk data are left to `check`.
    """
    if not (program := as_program(theory)):
        return []
    formulas = []
    for text in () if program.text.markov else asked:  # there, a strange constant is an error
        with suppress(PlangError, RecursionError):  # whoever asks it says what is wrong
            formulas.append((program.read(text), Span(Source("<query>", text), 0, len(text))))
    whole = program.grounder.statements
    outline = Outline(list(written(whole, _BY_HAND)), program.operators, whole)
    database = program.grounder.database
    return in_order(slips(outline, database, open_world, formulas, before_run=True))


def written(program: Program, most: float = inf) -> Iterator[Statement]:
    """What was written as clauses, and not made from another format. Of a stretch of text with
    more than `most` statements, only the plain facts at its ends."""
    for source, group in groupby(program, source_of):
        if is_markov_file(source.name) or is_dimacs_file(source.name):
            continue
        stretch = list(group)
        while stretch and _is_from_network(stretch[-1]):
            stretch.pop()
        if len(stretch) <= most:
            yield from stretch
        else:
            ends = stretch[:_ENDS] + stretch[-_ENDS:]
            yield from (each for each in ends if type(each) is Facts and not each.weights)


def _is_from_network(statement: Statement) -> bool:
    """A consulted network's rows come last, and have the place of the directive."""
    is_row = type(statement) is Clause and statement.valued and not statement.from_cpt
    return is_row and "joint" not in statement.span.text  # type: ignore[union-attr]


def in_order(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    def place(found: Diagnostic) -> tuple[str, int]:
        return (found.span.source.name, found.span.start) if found.span else ("", 0)

    return sorted(dict.fromkeys(islice(diagnostics, MOST_FINDINGS)), key=place)


def slips(
    outline: Outline,
    database: Database | None = None,
    open_world: bool = False,
    asked: Sequence[tuple[Term, Span]] = (),
    before_run: bool = False,
) -> Iterator[Diagnostic]:
    """There is no `database` if the program cannot be loaded."""
    most_rows = _BY_HAND if before_run else None
    for found in _in_text(outline, before_run):
        if not is_excused(found):
            yield found
    formulas, bodies = _formulas(outline, asked, most_rows)
    if compared := list(_comparisons(formulas, bodies, outline)):
        from plang.tasks.check.comparisons import compared_names

        defines = database.defines if database else outline.defined.__contains__
        yield from filterfalse(is_excused, compared_names(compared, outline, defines))
    if database is None:
        return
    if open_world or ("belief", 2) in outline.defined:
        from plang.tasks.check.open_world import stray_names

        more = stray_names(outline, database, asked)
    elif goals := list(_with_constants([*formulas, *bodies])):
        from plang.tasks.check.values import unknown_values

        more = unknown_values(goals, outline, database, most_rows)
    else:
        return
    yield from (found for found in more if not is_excused(found))


def is_excused(found: Diagnostic) -> bool:
    """Whether a line of its clause ends with the comment that says that it is meant."""
    if found.span is None or "check: ignore" not in found.span.source.text:
        return False
    source, start, end = clause_around(found.span)
    line_end = source.text.find("\n", end)
    return bool(re.search(EXCUSE, source.text[start : line_end if line_end >= 0 else None]))


def _in_text(outline: Outline, before_run: bool) -> Iterator[Diagnostic]:
    yield from _near_declarations(outline)
    yield from mistaken_causes(outline, _BY_HAND if before_run else None)
    minds_singletons = True
    for statement in outline.statements:
        if isinstance(statement, Directive):
            yield from _declarations_as_goals(statement, outline)
            if indicator(statement.goal) == ("style_check", 1):
                minds_singletons = show(statement.goal) != "style_check(-singleton)"
        elif minds_singletons and not isinstance(statement, Facts):
            yield from _singletons(statement, outline, before_run)
        if isinstance(statement, Clause) and not statement.from_cpt:
            yield from _unevaluated(statement, outline)
            yield from _bars(statement, outline)
    yield from _two_arities(outline)


def _formulas(
    outline: Outline, asked: Sequence[tuple[Term, Span]], most_rows: int | None
) -> tuple[list[tuple[Term, Span]], list[tuple[Term, Span]]]:
    """What is asked or declared, and the bodies."""
    formulas, bodies = list(asked), []
    for each in outline.statements:
        if isinstance(each, Facts):
            if (each.name, each.arity) in DECLARED and len(formulas) < (most_rows or inf):
                rows = enumerate(each.rows[:most_rows])
                formulas += [(r[0], each.span(at)) for at, r in rows if type(r[0]) is Struct]
        elif isinstance(each, Clause):
            bodies.append((each.body, each.span))
            if indicator(atom := each.heads[0].atom) in DECLARED:
                formulas.append((arguments(atom)[0], each.span))
        elif isinstance(each, SoftFormula):
            formulas.append((each.formula, each.span))
            bodies.append((each.body, each.span))
        elif indicator(each.goal) in _ATOMS_FIRST:
            formulas.append((arguments(each.goal)[0], each.span))
    return formulas, bodies


def _comparisons(
    formulas: list[tuple[Term, Span]], bodies: list[tuple[Term, Span]], outline: Outline
) -> Iterator[tuple[Struct, Span, bool]]:
    """Those with no variable for a side, and whether each stands where `=` gives a value."""
    for group in (formulas, bodies):
        for formula, span in group:
            if type(formula) is not Struct or not re.search("[=<>]", span.text):
                continue
            outermost = set(operands(formula, _ASSIGNING) if group is formulas else ())
            for (name, arity), goal in calls([formula], outline.defined, lambda term: term):
                is_comparison = name in _COMPARING and len(arguments(goal)) == arity == 2
                if is_comparison and type(goal) is Struct and Var not in map(type, goal.args):
                    yield goal, span, goal in outermost


def _with_constants(formulas: list[tuple[Term, Span]]) -> Iterator[tuple[Term, Span]]:
    """The goals that may name a value."""
    for formula, span in formulas:
        for goal in operands(formula, CONNECTIVES) if type(formula) is Struct else ():
            if type(goal) is Struct and not {Var, int}.issuperset(map(type, goal.args)):
                yield goal, span


def _bars(clause: Clause, outline: Outline) -> Iterator[Diagnostic]:
    """`|` says "given" only in a query or a belief."""
    if "|" not in clause.span.text:
        return
    places = [("a rule's body", clause.body, "`,` for a further condition")]
    if (key := indicator(atom := clause.heads[0].atom)) in (("evidence", 1), ("evidence", 2)):
        places.append(("evidence", arguments(atom)[0], "`,` to observe both"))
    elif key == ("utility", 2):
        places.append(("a utility", arguments(atom)[0], "`,` for both"))
    for where, formula, otherwise in places:
        for part in operands(formula, _BESIDE_BAR):
            if indicator(part) == ("|", 2):
                yield warning(
                    f'`|` means "or" in {where}, and not "given"',
                    outline.name_in(clause.span, part),
                    f'did you mean `;`? That says "or"; write {otherwise}',
                )


def _singletons(
    statement: Clause | SoftFormula, outline: Outline, before_run: bool
) -> Iterator[Diagnostic]:
    """A fact such as `0.5::heads(C)` or `query(path(a, X))` uses a variable to say "any".

    So may a rule, and a run minds that only if it looks like a slip.
    """
    if isinstance(statement, SoftFormula):
        parts, is_fact = [statement.weight, statement.formula], False
    else:
        heads = [head for head in statement.heads if indicator(head.atom) not in DECLARED]
        if statement.from_cpt or not heads:
            return
        parts = [part for head in heads for part in (head.atom, head.weight or 0)]
        is_fact = statement.body == "true"
    uses: dict[str, int] = {}
    parts.append(statement.body)
    for part in parts:
        if type(part) is Var:
            uses[part.name] = uses.get(part.name, 0) + 1
        elif type(part) is Struct and not part.ground:
            parts += part.args
    singles = [name for name, count in uses.items() if count == 1 and name[0] != "_"]
    for name in singles:
        constant = name[0].lower() + name[1:]
        is_constant = len(name) > 2 and constant in outline.constants
        near = did_you_mean(name, uses) if len(name) > 2 and len(uses) > 1 else None
        if is_fact and not (is_constant or near or _is_name(name, statement)):
            continue
        if before_run and not (is_fact or is_constant or near or _are_unlinked(singles, statement)):
            continue
        hint = near or f"write `_{name}` if it may be anything, or `{constant}` for a constant"
        place = outline.place(statement.span, Var(name))
        yield warning(f"the variable `{name}` is used only once", place, hint)


def _are_unlinked(singles: list[str], rule: Clause | SoftFormula) -> bool:
    """As in `ill(X) :- sneezes(Y)`: two parts of a rule each have a variable to themselves."""
    head = rule.formula if isinstance(rule, SoftFormula) else rule.heads[0].atom
    parts = [head, *unchain(rule.body, ",")]
    lonely = [part for part in parts if any(each.name in singles for each in variables(part))]
    return len(lonely) > 1 and bool(variables(head))


def _is_name(variable: str, fact: Clause | SoftFormula) -> bool:
    """As in `likes(John, mary)`, which makes everybody like Mary."""
    is_certain = isinstance(fact, Clause) and fact.heads[0].weight is None
    return is_certain and len(variable) > 2 and variable[1:].islower()


def _unevaluated(clause: Clause, outline: Outline) -> Iterator[Diagnostic]:
    """Sums such as `N + 1` in a head, or in a call of the same predicate."""
    if _SIGNS.isdisjoint(clause.span.text.replace(":-", "")):
        return
    own = {indicator(head.atom) for head in clause.heads} - DECLARED
    for atom in [*(head.atom for head in clause.heads), *unchain(clause.body, ",")]:
        if type(atom) is Struct and indicator(atom) in own:
            for arg in filter(_is_sum, atom.args):
                yield warning(
                    f"`{show(arg)}` is not worked out here: it stays a term, and equals no number",
                    outline.place(clause.span, arg),
                    f"put a variable in its place, and add `Value is {show(arg)}` to the body",
                )


def _is_sum(term: Term) -> bool:
    """Pairs such as `Key-Value` and symbolic sums such as `U + V` are data."""
    if type(term) is not Struct or term.name not in ("+", "-", "*", "/") or len(term.args) != 2:
        return False
    kinds = [int if type(arg) is Real else type(arg) for arg in term.args]
    is_ratio = term.name == "/" and term.args[1] == 1
    return (kinds == [Var, int] and not is_ratio) or (kinds == [int, Var] and term.name in "+*")


def _two_arities(outline: Outline) -> Iterator[Diagnostic]:
    """Unless one calls the other, as a helper with an accumulator, or both are meant."""
    first: dict[str, tuple[str, int]] = {}
    for key in [key for key in outline.defined if key not in DECLARED]:
        if (other := first.setdefault(key[0], key)) == key:
            continue
        linked = any(
            caller is not None and caller[0] == key[0] and caller != called
            for called in (key, other)
            for caller in outline.callers.get(called, ())
        )
        if not linked and not _is_family((key, other), outline):
            yield warning(
                f"`{label(key)}` and `{label(other)}` are two unrelated predicates",
                outline.definition(key),
                "give them the same number of arguments, or different names",
                (f"`{label(other)}` is defined here", outline.definition(other)),
            )


def _is_family(keys: tuple[Indicator, Indicator], outline: Outline) -> bool:
    """As `maplist` or `nth0`: each is called or takes a list, or a library offers both."""
    heads = {key: arguments(outline.defined[key][0]) for key in keys}
    is_offered = ("query", 1) not in outline.defined
    if is_offered and all(args and set(map(type, args)) == {Var} for args in heads.values()):
        return True
    return all(
        key in outline.callers or any(indicator(arg) in ((NIL, 0), (CONS, 2)) for arg in args)
        for key, args in heads.items()
    )


def _near_declarations(outline: Outline) -> Iterator[Diagnostic]:
    """A misspelt `evidence` is a fact like any other, and the answers silently ignore it."""
    for key, (atom, span) in outline.defined.items():
        name, arity = key
        if is_directive(atom) and ":-" not in span.text and key not in outline.callers:
            message = f"without `:-` before it, `{name}` is a fact that nothing calls"
            yield warning(message, outline.name_in(span, atom), f"did you mean `:- {name}`?")
        near = _declaration_like(atom, outline) if arity and key not in DECLARED else None
        if near and key not in outline.callers:
            message = f"`{label(key)}` is not read as {near}, and nothing calls it"
            if near != name and (near, arity) in DECLARED:
                yield warning(message, outline.name_in(span, atom), f"did you mean `{near}`?")
            else:
                yield warning(message, outline.definition(key), _SPELLINGS[near])


def _declaration_like(atom: Term, outline: Outline) -> str | None:
    name, args = atom.name, atom.args  # type: ignore[union-attr]
    if name in _SYNONYMS:  # these are everyday words, so it must be about one of the atoms
        about = operands(args[0], CONNECTIVES)[0]
        is_like = (_SYNONYMS[name], len(args)) in DECLARED and indicator(about) in outline.defined
        return _SYNONYMS[name] if is_like else None
    for known in _SPELLINGS if name[:1] in _INITIALS else ():
        if name == known:
            return known if known != "belief" else None
        if name[0] == known[0] and len(set(name) ^ set(known)) <= 2:
            from difflib import SequenceMatcher

            if SequenceMatcher(None, known, name).ratio() >= 0.8:
                return known
    return None


def _declarations_as_goals(directive: Directive, outline: Outline) -> Iterator[Diagnostic]:
    """Where the program has no such declaration besides, this is an error."""
    goal = directive.goal
    key = indicator(goal)
    if key and key[0] in _SPELLINGS and key in DECLARED and key in outline.defined:
        yield warning(
            f"after `:-`, `{key[0]}` is a goal that is run once, and declares nothing",
            directive.span,
            f"did you mean `{show(goal)}.`?",
        )
