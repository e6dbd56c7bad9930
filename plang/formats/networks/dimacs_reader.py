"""A DIMACS CNF file as a program: variable `n` is the fact `xn`, and each clause is evidence.

A fact's probability is its share of the weights of its two literals. The clauses stay numbers,
since there may be very many.
"""

from __future__ import annotations

import math
import re
from decimal import Decimal
from typing import NamedTuple

from plang.errors import PlangError, Source, Span
from plang.syntax.program import UNWEIGHABLE, Clause, Head, Statement, scale_fact
from plang.syntax.terms import Real, Term, struct

MOST_VARIABLES = 10_000_000

_LINE = re.compile(r"^[ \t]*(\S(?:[^\r\n]*[^ \t\r\n])?)", re.MULTILINE)
_HEADER = re.compile(r"p\s+(w?p?|pw)cnf\s+([0-9]{1,18})\s+([0-9]{1,18})(\s+\S+)?")
_LITERAL = re.compile(r"[-+]?[0-9]{1,18}")
_SHOWN = re.compile(r"(?:c\s+p\s+show|c\s+ind|vp)((?:\s+[0-9]{1,18})*+)")
_TINY = 1e-3  # one minus a probability has lost digits where it is less
_STATED = re.compile(r"(c\s+p\s+weight|w)\s")
_PAIR = re.compile(r"\s*([-+]?[0-9]{1,18})\s+(\S+)(\s+0)?")
_LISTED = re.compile(r"c\s+weights\s+(?=[-+]?\.?[0-9])")


class Clauses(NamedTuple):
    """Over `atoms`, which a literal counts from 1."""

    atoms: list[str]
    literals: list[list[int]]
    spans: list[Span]

    def texts(self) -> list[str]:
        """Each as a formula."""
        words = ["", *self.atoms, *(f"\\+{atom}" for atom in reversed(self.atoms))]
        return [";".join([words[n] for n in literals]) or "false" for literals in self.literals]


def dimacs_program(source: Source) -> tuple[list[Statement], Clauses]:
    weights, shown, lines = Weights(), list[tuple[str, Span]](), list[Span]()
    for line in _LINE.finditer(source.text):
        text, span = line[1], Span(source, *line.span(1))
        if text.startswith("%"):  # SATLIB's files end so
            break
        if text[0] not in "cwv":
            lines.append(span)
        elif projection := _SHOWN.fullmatch(text):
            shown.append((projection[1], span))
        elif not weights.read(text, span) and not text.startswith("c"):
            lines.append(span)
    variables, promised = _read_header(source, lines, weights)
    header, (clauses, spans) = lines[0], _read_clauses(lines[1:], variables)
    # Solvers let a header fall behind its clauses. A stray 0, though, would leave no model.
    if len(clauses) < promised or (len(clauses) > promised and [] in clauses):
        message = f"the header promises {promised:,} clauses, and the file has {len(clauses):,}"
        raise PlangError(message, header, "each clause ends with 0; is the file complete?")
    pairs = weights.pairs(variables)
    atoms = [f"x{n}" for n in range(1, variables + 1)]
    facts = [_fact(atom, _share(*pair), header) for atom, pair in zip(atoms, pairs, strict=True)]
    scale = scale_fact(source.name, math.fsum(math.log(sum(pair)) for pair in pairs), header)
    return [*facts, scale, *_projection(shown, variables)], Clauses(atoms, clauses, spans)


def _read_header(source: Source, lines: list[Span], weights: Weights) -> tuple[int, int]:
    """The numbers of variables and of clauses."""
    header = _HEADER.fullmatch(lines[0].text) if lines else None
    # The counting competition of 2020 wrote `p wcnf` too, but weighed literals and not clauses.
    is_wcnf = header[1] == "w" if header else ".wcnf" in source.name.lower()
    if lines and is_wcnf and not weights:
        raise PlangError(
            "this is weighted MaxSAT, in the WCNF format, which is not read",
            lines[0],
            "write each clause as a soft formula, `3 :~ (x1 ; \\+ x2).`, and use `plang mpe`",
        )
    if not lines:
        raise PlangError(f"`{source.name}` has no header `p cnf VARIABLES CLAUSES`")
    if not header or (header[4] and not header[1]):
        raise PlangError("expected the header `p cnf VARIABLES CLAUSES`", lines[0])
    if int(header[2]) > MOST_VARIABLES:
        raise PlangError(f"the limit is {MOST_VARIABLES:,} variables", lines[0])
    return int(header[2]), int(header[3])


def _read_clauses(lines: list[Span], variables: int) -> tuple[list[list[int]], list[Span]]:
    clauses, spans, literals, known = [], [], list[int](), dict[str, int]()
    for line in lines:
        for word in line.text.split():
            if word not in known:
                known[word] = _literal(word, variables, line)
            if literal := known[word]:
                literals.append(literal)
            else:
                clauses.append(literals)
                spans.append(line)
                literals = []
    return ([*clauses, literals], [*spans, lines[-1]]) if literals else (clauses, spans)


def _literal(word: str, variables: int, span: Span) -> int:
    if not _LITERAL.fullmatch(word):
        raise PlangError(
            f"`{word}` is not a literal", span, "a clause is whole numbers, and then 0"
        )
    if abs(int(word)) > variables:
        raise PlangError(f"the header has only {variables:,} variables, so no `{word}`", span)
    return int(word)


def _share(true: float, false: float) -> Term:
    """As a fraction where a float would round away what is left for the negation."""
    if not 0 < false < _TINY * true:
        return Real(true / (true + false))
    from fractions import Fraction

    share = Fraction(true) / (Fraction(true) + Fraction(false))
    return struct("/", share.as_integer_ratio())


def _projection(shown: list[tuple[str, Span]], variables: int) -> list[Clause]:
    """A projection changes what is counted, but not what the clauses entail."""
    kept = {int(word) for words, _ in shown for word in words.split()}
    if not shown or kept.issuperset(range(1, variables + 1)):
        return []
    message = "this line asks for a projected count, which is not supported"
    hint = "remove it to count over all the variables; `plang entails` works either way"
    return [_fact(struct(UNWEIGHABLE, (message, hint)), None, shown[0][1])]


def _fact(atom: Term, weight: Term | None, span: Span) -> Clause:
    return Clause((Head(atom, weight),), "true", span)


class Weights:
    """The competitions write `c p weight LITERAL WEIGHT 0`, and in 2020 `w LITERAL WEIGHT 0`.
    Cachet writes `w VARIABLE PROBABILITY`, and miniC2D `c weights` and then two per variable."""

    def __init__(self) -> None:
        self._stated: dict[int, tuple[float, Span]] = {}  # by literal
        self._listed: tuple[int, Span] | None = None  # how many
        self._unstated = 1.0

    def __bool__(self) -> bool:
        return bool(self._stated)

    def read(self, line: str, span: Span) -> bool:
        """Take in a line if it gives weights."""
        if listed := _LISTED.match(line):
            words = line[listed.end() :].split()
            self._listed = len(words), span
            for place, word in enumerate(words):
                self._state((place // 2 + 1) * (-1 if place % 2 else 1), _weight(word, span), span)
        elif stated := _STATED.match(line):
            self._read_pair(stated[1], line[stated.end() :], span)
        else:
            return False
        return True

    def _read_pair(self, keyword: str, text: str, span: Span) -> None:
        pair = _PAIR.fullmatch(text)
        if not (pair and int(pair[1])):
            raise PlangError(f"expected a literal and one real weight after `{keyword}`", span)
        literal, is_cachet = int(pair[1]), keyword == "w" and not pair[3]
        if is_cachet:
            self._unstated = 0.5
        if is_cachet and re.fullmatch(r"-1(\.0*)?", pair[2]):  # a variable that is not weighed
            self._state(literal, 1.0, span)
            self._state(-literal, 1.0, span)
        else:
            self._state(literal, _weight(pair[2], span), span)

    def _state(self, literal: int, weight: float, span: Span) -> None:
        first, place = self._stated.setdefault(literal, (weight, span))
        if first != weight:
            message = f"the literal {literal} has two weights"
            raise PlangError(message, span, related=[("the first is here", place)])

    def pairs(self, variables: int) -> list[tuple[float, float]]:
        """Per variable: its weights where it is true, and where it is false."""
        if self._listed and self._listed[0] != 2 * variables:
            count, span = self._listed
            message = f"{variables:,} variables need {2 * variables:,} weights, not {count:,}"
            raise PlangError(message, span)
        pairs = [(self._unstated, self._unstated)] * variables
        for literal, (weight, span) in self._stated.items():
            if abs(literal) > variables:
                message = f"the header has only {variables:,} variables, so no `{literal}`"
                raise PlangError(message, span)
            other = self._stated[-literal][0] if -literal in self._stated else _rest(weight)
            if not weight + other:
                raise PlangError(f"both literals of variable {abs(literal)} have weight 0", span)
            pairs[abs(literal) - 1] = (weight, other) if literal > 0 else (other, weight)
        return pairs


def _rest(weight: float) -> float:
    """Where only one literal has a weight, of at most 1, the other has the rest."""
    return float(1 - Decimal(repr(weight))) if weight <= 1 else 1.0


def _weight(word: str, span: Span) -> float:
    numerator, slash, denominator = word.partition("/")
    try:
        exact = Decimal(numerator) / Decimal(denominator) if slash else Decimal(word)
        if exact == 0 or 1e-300 <= float(exact) <= 1e300:
            return abs(float(exact))
        if 0 < exact < math.inf:
            raise PlangError(f"the weight `{word}` is outside the range from 1e-300 to 1e300", span)
    except (ArithmeticError, ValueError):
        pass
    raise PlangError(f"`{word}` is not a weight", span, "it is a number or a fraction, from 0 up")
