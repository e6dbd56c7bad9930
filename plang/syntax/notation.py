"""Probability as textbooks write it. Each error here respells the writer's own clause."""

from __future__ import annotations

import re
from collections.abc import Container
from decimal import Decimal

from plang.errors import PlangError, Source, Span
from plang.syntax.nodes import Node
from plang.syntax.operators import Operators
from plang.syntax.program import Clause
from plang.syntax.quick import COMMENT, QUOTED
from plang.syntax.sugar import WEIGHT_IN_BODY, Desugaring, is_numeric
from plang.syntax.terms import Indicator, Real, Struct, indicator
from plang.syntax.tree import read_tree

_LONGEST = 2000  # characters in a clause that is worth respelling
_PLAIN = r"[0-9]{0,9}\.?[0-9]{1,20}"
_PERCENT = rf"(?<![\w.])(?P<percent>{_PLAIN})(?: ?%(?= *::)|%(?=[\],;)]|\.(?:\s|$)))"
_NUMBER = rf"(?:{_PLAIN} ?%|{_PLAIN}(?:[eE]-[0-9]{{1,2}}| ?/ ?[0-9]+)?)"
_SHARE = rf"(?:{_PLAIN} ?%|0?\.[0-9]+|[0-9]+/[0-9]+)"  # a number that can only be a probability
_ATOM = r"[a-z]\w*(?:\([^()\n]*\))?"
_END = r"[ \t]*(?:\.(?=\s|%|\Z)|(?=\n|\Z))"
_P = r"(?:P|Pr|Prob|PR) ?[(\[]"
_FLAT = r"[^()\[\]\n]"
_NESTED = rf"[(\[](?:{_FLAT}|[(\[](?:{_FLAT}|[(\[]{_FLAT}*+[)\]])*+[)\]])*+[)\]]"
_FORMULA = rf"\s*(?P<formula>(?:{_FLAT}|{_NESTED})+?)\s*[)\]]"
_EQUATION = rf"{_P}{_FORMULA} *[-+*/=][^\n]*?{_END}"
_STATED = rf"(?:{_P}|(?:p|pr|prob|probability)\(){_FORMULA} *(?:==?|:=|is) *(?P<p>{_NUMBER}){_END}"
_ASKED = rf"(?:\?- *|(?P<inside>query\( *))?{_P}{_FORMULA}(?(inside) *\))(?: *=? *\?)?{_END}"
_BESIDE = (
    rf"(?P<atom>{_ATOM}) *(?:::|=| ) *(?P<p>{_SHARE}){_END}",
    rf"(?P<p>{_SHARE}) *(?:=| ) *(?P<atom>{_ATOM}){_END}",
)
_DENIAL = r"(?:\\\+|not\b|[~!\N{NOT SIGN}-]) *"
_FORMS = "clauses look like `0.3::rain.`, `0.9::wet :- rain, hose.` and `query(wet | rain).`"
_CAUSE = "A weighted rule is one cause among others; a `cpt` states conditional probabilities"


def in_clause(clause: Span, operators: Operators) -> PlangError | None:
    """A better error for a clause that has been refused, if it is in such notation."""
    if error := _respelt(clause, operators):
        message, place, hint, *_ = error.diagnostic
        meant = re.match(r"(?s)did you mean `(.*?\.)`\?", hint or "")
        if meant and not _loads(meant[1], operators):
            return PlangError(message, place, _FORMS)
    return error


def _loads(clauses: str, operators: Operators) -> bool:
    """Whether a suggestion is no error itself."""
    source, start = Source("", clauses), 0
    for stop in re.finditer(rf"{QUOTED}|(?P<stop>\.(?: |\Z))", clauses):
        if not stop["stop"]:
            continue
        span, start = Span(source, start, stop.end()), stop.end()
        try:
            term = read_tree(span, operators).term
            read = Desugaring(operators, lambda: None).statements(term, span.text, span)
        except PlangError:
            return False
        weights = (head.weight for each in read if type(each) is Clause for head in each.heads)
        if any(isinstance(weight, int | Real) and weight > 1 for weight in weights):
            return False
    return True


def _respelt(clause: Span, operators: Operators) -> PlangError | None:
    if found := re.compile(_STATED).match(clause.source.text, clause.start, clause.end):
        return _stated(found, _matched(clause, found))
    if found := re.compile(_ASKED).match(clause.source.text, clause.start, clause.end):
        hint = f"did you mean `query({_conjoined(_formula(found['formula']))}).`?"
        return PlangError("a probability is asked for with `query`", _matched(clause, found), hint)
    if found := re.compile(_EQUATION).match(clause.source.text, clause.start, clause.end):
        message = "a probability follows from clauses, and not from an equation"
        hint = "the rule `0.3::a :- b.` makes `a` 0.3 times as likely as `b`"
        return PlangError(message, _matched(clause, found), hint)
    for pattern in _BESIDE:
        if found := re.compile(pattern).match(clause.source.text, clause.start, clause.end):
            hint = f"did you mean `{_decimal(found['p'])}::{found['atom']}.`?"
            return PlangError("a probability is written before `::`", _matched(clause, found), hint)
    if error := percentage(clause):
        return error
    if clause.end - clause.start > _LONGEST:
        return None
    try:
        return _in_tree(read_tree(clause, operators), clause)
    except PlangError:
        return None


def in_goal(goal: Span) -> PlangError | None:
    """The same for a question."""
    if not (found := re.fullmatch(rf"\s*{_ASKED}\s*", goal.text)):
        return None
    hint = f"did you mean `{_formula(found['formula'])}`?"
    return PlangError("a question is a formula alone, without `P(...)`", goal, hint)


def percentage(clause: Span) -> PlangError | None:
    """`%` starts a comment, so that the clause runs on into the next."""
    text = clause.source.text
    for found in re.compile(rf"{_PERCENT}|{COMMENT}|{QUOTED}").finditer(text, *clause[1:]):
        if found["percent"]:
            rest = re.compile(r" *::[^\n]*?(?:\.(?=\s|\Z)|(?=\n|\Z))").match(text, found.end())
            place = Span(clause.source, found.start(), rest.end() if rest else found.end())
            meant = re.sub(
                rf"(?<![\w.]){_PLAIN} ?%(?= *::|\Z)", lambda m: _decimal(m[0]), place.text
            )
            message = "`%` starts a comment: a probability is a number from 0 to 1"
            return PlangError(message, place, f"did you mean `{meant}`?")
    return None


def _matched(clause: Span, found: re.Match[str]) -> Span:
    return Span(clause.source, *found.span())


def _decimal(number: str) -> str:
    if not number.endswith("%"):
        return number
    return f"{(Decimal(number[:-1].strip()) / 100).normalize():f}"


def _formula(text: str) -> str:
    """With this language's connectives, and small letters for `Rain` and `Sky=Sun`."""
    text = re.sub(r" *(?:\N{LOGICAL AND}|\^|&&?|\band\b) *", ", ", text)
    text = re.sub(r" *(?:\N{LOGICAL OR}|\bor\b) *", " ; ", text)
    text = re.sub(r" *(?:\bgiven\b|\|) *", " | ", text)
    text = re.sub(rf"(^|[,;|] ?){_DENIAL}", r"\1\\+", text)
    text = re.sub(r"(^|[,;|+=] ?)([A-Z])(?![^()]*\))", lambda m: m[1] + m[2].lower(), text)
    text = re.sub(r"\b(\w+) ?= ?(?:true|t)\b", r"\1", text)
    text = re.sub(r"\b(\w+) ?= ?(?:false|f)\b", r"\\+\1", text)
    return re.sub(r"\b([a-z]\w*) ?= ?(\w+)", r"\1(\2)", text)


def _conjoined(formula: str) -> str:
    """As the one argument of a declaration."""
    is_list = "|" not in formula and "," in re.sub(r"\([^()]*\)", "", formula)
    return f"({formula})" if is_list else formula


def _stated(found: re.Match[str], place: Span) -> PlangError:
    formula, weight = _formula(found["formula"]), _decimal(found["p"])
    head, _, given = formula.partition(" | ")
    message = "a probability is written before `::`, and not as an equation"
    if not re.fullmatch(rf"(?:\\\+)?{_ATOM}", head):
        hint = f"did you mean `belief({_conjoined(formula)}, {weight}).`?"
        return PlangError(message, place, f"{hint} A model states such a number in a `joint` table")
    if head.startswith("\\+"):
        head, weight = head[2:], f"1 - {weight}" if "/" in weight else f"{1 - Decimal(weight):f}"
    if given:
        return PlangError(message, place, f"did you mean `{weight}::{head} :- {given}.`? {_CAUSE}")
    return PlangError(message, place, f"did you mean `{weight}::{head}.`?")


def _in_tree(tree: Node, clause: Span) -> PlangError | None:
    key = indicator(tree.term)
    if key in ((":-", 2), ("<-", 2)):
        head, body = tree.args
        return _weight_in_body(head, body, clause) or _between_heads(head) or _weight_last(head)
    if error := _between_heads(tree) or _weight_last(tree):
        return error
    weight = ""
    if key == ("::", 2):  # as in `0.9::(wet | rain)`
        weight, tree = f"{tree.args[0].span.text}::", tree.args[1]
        key = indicator(tree.term)
    if key not in (("|", 2), ("->", 2), ("=>", 2)):
        return None
    left, right = tree.args
    head, body = (left, right) if key == ("|", 2) else (right, left)
    conclusion, condition = head.span.text, body.span.text
    weights = [weight] * bool(weight)
    if indicator(head.term) == ("::", 2):
        weights.append(f"{head.args[0].span.text}::")
        conclusion = head.args[1].span.text
    for goal in reversed(_operands(body, {(",", 2), ("&", 2)})):
        if indicator(goal.term) == ("::", 2):
            weights.append(f"{goal.args[0].span.text}::")
            start, end = goal.span.start - body.span.start, goal.span.end - body.span.start
            condition = condition[:start] + goal.args[1].span.text + condition[end:]
    if not re.fullmatch(_ATOM, conclusion):
        return None
    weight = "".join(weights)
    hint = f"did you mean `{weight}{conclusion} :- {condition}.`?"
    if key == ("|", 2):
        message = "a clause's condition comes after `:-`: `|` is for queries"
        more = _CAUSE if weight else f"To ask, write `query({tree.span.text}).`"
    else:
        message = f"a rule is written with its conclusion first, and not with `{tree.name.text}`"
        formula = f"{left.span.text} => {right.span.text}"
        more = _CAUSE if weight else f"As a formula that must hold, it is `inf :~ {formula}.`"
    return PlangError(message, clause, f"{hint} {more}" if len(weights) < 2 else _FORMS)


def _weight_last(heads: Node) -> PlangError | None:
    """As in `sun :: 1/3; rain :: 2/3`."""
    options = _operands(heads, {(";", 2)})
    pairs = [option.args for option in options if indicator(option.term) == ("::", 2)]
    if len(pairs) < len(options) or not all(
        indicator(atom.term) and not is_numeric(atom.term) and is_numeric(weight.term)
        for atom, weight in pairs
    ):
        return None
    meant = "; ".join(f"{weight.span.text}::{atom.span.text}" for atom, weight in pairs)
    return PlangError(
        "a probability is written before `::`", heads.span, f"did you mean `{meant}`?"
    )


def _between_heads(heads: Node) -> PlangError | None:
    """As in `0.3::sun | 0.7::rain`."""
    options = _operands(heads, {("|", 2), (";", 2)})
    if len(options) < 2 or any(indicator(option.term) != ("::", 2) for option in options):
        return None
    if indicator(heads.term) != ("|", 2):
        return None
    hint = f"did you mean `{'; '.join(option.span.text for option in options)}`?"
    return PlangError("alternatives are joined with `;`, and not with `|`", heads.span, hint)


def _weight_in_body(head: Node, body: Node, clause: Span) -> PlangError | None:
    rules = []
    for branch in _operands(body, {(";", 2)}):
        weights, goals = [], []
        for goal in _operands(branch, {(",", 2), ("&", 2)}):
            parts = goal.args if indicator(goal.term) == ("::", 2) else (goal,)
            if len(parts) == 2 and type(parts[1].term) in (Real, int):
                parts = parts[::-1]
            if len(parts) == 2 or type(goal.term) is Real:
                weights.append(parts[0].span.text)
            if type(parts[-1].term) is not Real:
                goals.append(parts[-1].span.text)
        rules.append((weights, goals))
    if not any(weights for weights, _ in rules):
        return None
    is_plain = type(head.term) is not Struct or head.term.name not in ("::", ";", ":~")
    if not is_plain or any(len(weights) > 1 for weights, _ in rules):
        return None
    meant = " ".join(
        f"{''.join(f'{w}::' for w in weights)}{head.span.text}{' :- ' * bool(goals)}"
        f"{', '.join(goals)}."
        for weights, goals in rules
    )
    return PlangError(WEIGHT_IN_BODY, clause, f"did you mean `{meant}`?")


def _operands(node: Node, operators: Container[Indicator | None]) -> list[Node]:
    found, pending = [], [node]
    while pending:
        node = pending.pop()
        if indicator(node.term) in operators:
            pending += reversed(node.args)
        else:
            found.append(node)
    return found
