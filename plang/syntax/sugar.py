"""From the term of a clause to the statements of `program.py`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from plang.errors import PlangError, Span
from plang.syntax.goals import CONNECTIVES, is_directive, operands
from plang.syntax.operators import HIGHEST_PRIORITY, KINDS, Operators
from plang.syntax.program import (
    HIDDEN,
    Clause,
    Directive,
    Head,
    SoftFormula,
    Statement,
    is_learnable,
)
from plang.syntax.terms import (
    Real,
    String,
    Struct,
    Term,
    Var,
    chain,
    compound,
    indicator,
    list_items,
    make_list,
    struct,
    unchain,
    variables,
)
from plang.syntax.tree import AGGREGATE, locate, read_tree
from plang.syntax.unify import rename_all
from plang.syntax.writer import show

if TYPE_CHECKING:
    from plang.syntax.tables import TableDirective

WEIGHT_IN_BODY = "a probability stands before the head of a clause, and not in its body"

_SYNONYMS = {"&": ",", "not": "\\+"}
_NOT_HEADS = CONNECTIVES | {(":-", 1), (":-", 2), ("::", 2), (":~", 2)}
_ABOUT_FORMULAS = ("query", "evidence", "belief", "utility")  # their first argument is one
_ARITHMETIC = {(name, 2) for name in ("+", "-", "*", "/", "**")} | {("exp", 1)}
_READERS_OWN = {("op", 3), ("joint", 2), ("cpt", 3), ("open_predicate", 1)}
_DEEPEST = 100


def plain_goal(goal: Term) -> Term:
    r"""`goal` with `,` for `&` and `\+` for `not`, in its connectives but not in its data."""
    parts = [goal]
    plain: dict[Term, Term] = {}
    for part in parts:
        if type(part) is Struct and (part.name, len(part.args)) in CONNECTIVES:
            parts += part.args
    for part in reversed(parts):
        if type(part) is Struct and (part.name, len(part.args)) in CONNECTIVES:
            args = tuple(plain.get(arg, arg) for arg in part.args)
            plain[part] = struct(_SYNONYMS.get(part.name, part.name), args)
    return plain.get(goal, goal)


class Desugaring:
    """Lowers the clauses of one text, and carries out its `op` directives."""

    span: Span  # of the clause in hand
    has_synonyms: bool  # whether it may hold a `&` or a `not`

    def __init__(self, operators: Operators, on_new_operator: Callable[[], None]) -> None:
        self.operators = operators
        self.on_new_operator = on_new_operator
        self.cpts: list[TableDirective] = []

    def statements(self, term: Term, text: str, span: Span) -> list[Statement]:
        self.span, self.has_synonyms = span, "&" in text or "not" in text
        head: Term = term
        body: Term = "true"
        if type(term) is Struct:
            shape = term.name, len(term.args)
            if shape == (":-", 2) or shape == ("<-", 2):
                head, body = term.args[0], self._body(term.args[1])
                if "\n" in text and is_directive(unchain(body, ",")[0]):
                    self._refuse_run_on()
                if text.rfind("::") > text.find(term.name):
                    self._refuse_weights(body)
            elif shape == (":-", 1):
                return self._directive(self._body(term.args[0]))
            elif shape == ("?-", 1):
                head = struct("query", term.args)
            elif shape == ("-->", 2):
                head, body = grammar_rule(term.args[0], self._body(term.args[1]), span)
        if type(head) is Struct and head.name == ":~" and len(head.args) == 2:
            weight, formula = head.args
            place = self._weight_spans()[0] if is_learnable(weight) else None
            return [SoftFormula(weight, self._body(formula), body, span, place)]
        clause = Clause(self._heads(head), body, span)
        return self._aggregate(clause) if ">" in text else [clause]

    def check_tables(self, statements: list[Statement]) -> None:
        """Each `cpt` needs a row for every value that the text gives to its parents."""
        if self.cpts:
            from plang.syntax.tables import valued_heads

            defined = valued_heads(statements)
            while self.cpts:
                self.cpts.pop(0).check_covers(defined)

    def error(self, message: str, culprit: Term, hint: str) -> PlangError:
        return PlangError(message, locate(self.span, culprit, self.operators), hint)

    def _body(self, goal: Term) -> Term:
        return plain_goal(goal) if self.has_synonyms else goal

    def _refuse_run_on(self) -> None:
        """A fact without its full stop takes the next directive for its body."""
        from plang.syntax.mistakes import missing_stop, starts_clause

        rule = read_tree(self.span, self.operators)
        if starts_clause(self.span, rule.name):
            raise missing_stop(rule.args[0].span)

    def _refuse_weights(self, body: Term) -> None:
        for goal in operands(body, CONNECTIVES):
            if type(goal) is Struct and indicator(goal) == ("::", 2):
                alone = show(goal.args[1])
                hint = f"write `{show(goal)}.` as a clause of its own, and only `{alone}` here"
                raise self.error(WEIGHT_IN_BODY, goal, hint)

    def _heads(self, term: Term) -> tuple[Head, ...]:
        options = unchain(term, ";")
        heads = list(map(self._head, options))
        places: list[Span] = []
        for index, head in enumerate(heads):
            if head.weight is None and len(heads) > 1:
                message = "each head of a disjunction needs a probability"
                hint = "write `0.3::a; 0.7::b`, or `evidence(a ; b)` to say that one of them holds"
                raise self.error(message, options[index], hint)
            if is_learnable(head.weight):
                places = places or self._weight_spans()
                heads[index] = head._replace(weight_span=places[index])
        return tuple(heads)

    def _head(self, atom: Term) -> Head:
        weight, negated = None, False
        if type(atom) is Struct and atom.name == "::" and len(atom.args) == 2:
            weight, atom = atom.args
            if type(atom) is Struct and is_numeric(atom) and not is_numeric(weight):
                raise self.error("a probability is written before `::`", atom, "as in `1/3::rain`")
        if type(atom) is Struct and atom.name in ("\\+", "not") and len(atom.args) == 1:
            negated, atom = True, atom.args[0]
        if type(atom) is Struct:
            if atom.name in _ABOUT_FORMULAS:
                atom = self._about_formula(atom, weight)
            elif _cannot_be_defined(atom):
                raise self._bad_head(atom)
        elif type(atom) is not str:
            raise self._bad_head(atom)
        return Head(atom, weight, negated)

    def _about_formula(self, atom: Struct, weight: Term | None) -> Struct:
        """`query(a | b, c)` and its kin, with the whole formula as the first argument."""
        if weight is not None and atom.name == "evidence" and len(atom.args) <= 2:
            hint = "for an uncertain observation, write `:- likelihood(a, 0.8, 0.2).`"
            raise self.error("evidence cannot carry a probability", atom, hint)
        args = atom.args
        count = {"query": len(args), "belief": len(args) - 1}.get(atom.name, 0)
        for place, arg in enumerate(args[:count]):
            if type(arg) is Struct and arg.name == "|" and len(arg.args) == 2:
                asked = chain([*args[:place], arg.args[0]], ",")
                given = chain([arg.args[1], *args[place + 1 : count]], ",")
                args = struct("|", (asked, given)), *args[count:]
                break
        return struct(atom.name, (self._body(args[0]), *args[1:]))

    def _bad_head(self, atom: Term) -> PlangError:
        if type(atom) is Var:
            hint = "a name starts with a small letter, or stands in single quotes"
            return self.error(f"`{atom.name}` is a variable, so it cannot be defined", atom, hint)
        if type(atom) is not Struct:
            hint = "a clause starts with a name, or with a probability and `::`"
            return self.error(f"`{show(atom)}` cannot be defined", atom, hint)
        if atom.name == "=":
            hint = "write a probability as in `0.3::rain`, and a value as in `age(ann, 30)`"
            return self.error("a clause cannot be an equation", atom, hint)
        if atom.name == ":":
            return self.error("a probability is written before `::`", atom, "as in `0.3::rain`")
        hint = "write a rule as `head :- body`, and a formula that must hold as `inf :~ formula`"
        if atom.name in (",", "&"):
            hint = "end each fact with a full stop, and join alternatives with `;`"
            if type(atom.args[0]) is int:
                hint = "write a decimal with a point, as in `0.5`"
        return self.error(f"the head of a clause cannot be made with `{atom.name}`", atom, hint)

    def _weight_spans(self) -> list[Span]:
        """Where the weight of each head is written."""
        node = read_tree(self.span, self.operators)
        if node.name.text in (":-", "<-"):
            node = node.args[0]
        options = []
        while type(node.term) is Struct and node.term.name == ";" and len(node.args) == 2:
            option, node = node.args
            options.append(option)
        return [(option.args or [option])[0].span for option in [*options, node]]

    def _aggregate(self, clause: Clause) -> list[Statement]:
        """`p(G, avg<X>) :- Body` calls `aggregate(avg, X, [G], Body, ([G], Result))`."""
        head, scopes = clause.heads[0], []
        atom = head.atom
        while type(atom) is Struct and indicator(atom) == (":", 2):
            scope, atom = atom.args
            scopes.append(scope)
        args = atom.args if type(atom) is Struct else ()
        marked = [arg for arg in args if type(arg) is Struct and arg.name == AGGREGATE]
        grouping = [*scopes, *(arg for arg in args if arg not in marked)]
        others = [*grouping, *(other.atom for other in clause.heads[1:]), clause.body]
        for misplaced in _aggregates_in(others):
            hint = "it is an argument of the head, as in `heaviest(Depot, max<W>)`"
            raise self.error("an aggregate cannot stand here", misplaced, hint)
        if not marked or type(atom) is not Struct:
            return [clause]
        if len(marked) > 1 or len(clause.heads) > 1:
            raise self.error("a clause can hold one aggregate", marked[-1], "give each its own")
        result, group = Var("Result"), make_list(grouping)
        atom = struct(atom.name, tuple(result if arg is marked[0] else arg for arg in args))
        answer = struct(",", (group, result))
        body = struct("aggregate", (*marked[0].args, group, clause.body, answer))
        library = struct("use_module", (struct("library", ("aggregate",)),))
        head = head._replace(atom=chain([*scopes, atom], ":"))
        return [Directive(library, self.span), Clause((head,), body, self.span)]

    def _directive(self, body: Term) -> list[Statement]:
        goals = unchain(body, ",")
        own = [g for g in goals if type(g) is Struct and (g.name, len(g.args)) in _READERS_OWN]
        statements: list[Statement] = []
        for goal in own:
            if goal.name == "op":
                self._define_operators(*goal.args)
            elif goal.name == "open_predicate":
                statements.append(self._open_predicate(*goal.args))
            else:
                from plang.syntax.tables import TableDirective

                table = TableDirective(goal, self.span, self.operators)
                statements += table.conditional() if goal.name == "cpt" else table.joint()
                self.cpts += [table] if goal.name == "cpt" else []
        others = [goal for goal in goals if goal not in own]
        return [*statements, Directive(chain(others, ","), self.span)] if others else statements

    def _open_predicate(self, typed: Term) -> Clause:
        """A fair coin for each atom over the types, or a fair choice among those marked `one`."""
        kinds = typed.args if type(typed) is Struct else ()
        names = [kind.args[0] if indicator(kind) == ("one", 1) else kind for kind in kinds]  # type: ignore[union-attr]
        if (
            type(typed) is not Struct
            or indicator(typed) in _NOT_HEADS
            or set(map(type, names)) != {str}
        ):
            hint = "as in `:- open_predicate(topic(paper, one(subject))).`"
            raise self.error("each argument must name a predicate of one argument", typed, hint)
        values = [Var() for _ in kinds]
        atom = struct(typed.name, tuple(values))
        goals = [compound(str(name), value) for name, value in zip(names, values, strict=True)]
        given = [goal for goal, kind in zip(goals, kinds, strict=True) if type(kind) is str]
        if len(given) == len(goals):
            return Clause((Head(atom, Real(0.5)),), chain(goals, ","), self.span, opens=typed)
        picked = [goal for goal in goals if goal not in given]
        one, found, options = make_list(variables(make_list(picked))), Var(), Var()
        any_one, any_goal = rename_all((one, chain(picked, ",")))
        key = compound(HIDDEN + typed.name, len(kinds), *variables(make_list(given)))
        listing = compound("findall", any_one, any_goal, found), compound("sort", found, options)
        body = chain([*given, *listing, compound("sample_uniform1", key, options, one)], ",")
        return Clause((Head(atom),), body, self.span, opens=typed)

    def _define_operators(self, priority: Term, kind: Term, names: Term) -> None:
        example = "as in `:- op(700, xfx, likes).`"
        if type(priority) is not int or not 0 <= priority <= HIGHEST_PRIORITY:
            raise self.error("a priority is a whole number from 0 to 1200", priority, example)
        if type(kind) is not str or kind not in KINDS:
            raise self.error(f"an operator's kind is one of {', '.join(KINDS)}", kind, example)
        for name in list_items(names) or [names]:
            if type(name) is not str or name in ("", ",", "|", "[]", "{}"):
                raise self.error(f"`{show(name)}` cannot be an operator", name, example)
            self.operators.define(priority, kind, name)
        self.on_new_operator()


def _cannot_be_defined(atom: Struct) -> bool:
    if atom.name == ":":  # as in `0.3:rain` and `rain:0.3`
        front, back = atom.args[0], atom.args[-1]  # a whole number in front names a scope
        return (_is_arithmetic(front) and type(front) is not int) or _is_arithmetic(back)
    if atom.name == "=" and len(atom.args) == 2:  # as in `rain = 0.3`
        return any(map(_is_arithmetic, atom.args))
    return (atom.name, len(atom.args)) in _NOT_HEADS


def _is_arithmetic(term: Term) -> bool:
    return type(term) in (int, Real) or indicator(term) in _ARITHMETIC


def is_numeric(term: Term) -> bool:
    """Whether it is a number, or arithmetic on numbers alone."""
    if type(term) is Struct and (term.name, len(term.args)) not in _ARITHMETIC:
        return False
    return all(type(part) in (int, Real) for part in operands(term, _ARITHMETIC))


def _aggregates_in(terms: list[Term]) -> Iterator[Term]:
    for term in terms:
        if type(term) is Struct and not term.ground:
            terms += term.args
            if term.name == AGGREGATE:
                yield term


def grammar_rule(head: Term, body: Term, span: Span) -> tuple[Term, Term]:
    """The head and the body of an ordinary clause. The head may carry a probability."""
    start, end = Var(), Var()
    if type(head) is Struct and head.name == "::" and len(head.args) == 2:
        head = struct("::", (head.args[0], _nonterminal(head.args[1], start, end, span)))
    else:
        head = _nonterminal(head, start, end, span)
    return head, _goal(body, start, end, span, 0)


def _goal(part: Term, start: Var, end: Var, span: Span, depth: int) -> Term:
    """The goal that holds where `part` spells the words from `start` up to `end`."""
    if depth > _DEEPEST:
        raise PlangError(f"this rule is nested over {_DEEPEST} deep", span, "split it into several")
    words = list(map(ord, part.text)) if type(part) is String else list_items(part)
    if words is not None:
        return struct("=", (start, make_list(words, end)))
    name, args = (part.name, part.args) if type(part) is Struct else (show(part), ())
    match name, len(args):
        case (";" | "|") as bar, 2:
            return chain([_goal(p, start, end, span, depth + 1) for p in unchain(part, bar)], ";")
        case ("," | "->") as link, 2:
            steps = unchain(part, link)
            places = [start, *(Var() for _ in steps[1:]), end]
            goals = [
                _goal(s, places[i], places[i + 1], span, depth + 1) for i, s in enumerate(steps)
            ]
            return chain(goals, link)
        case "\\+", 1:
            test: Term = struct("\\+", (_goal(args[0], start, Var(), span, depth + 1),))
        case "{}", 1:
            test = args[0]
        case "!", 0:
            test = part
        case _:
            return _nonterminal(part, start, end, span)
    return struct(",", (test, struct("=", (start, end))))


def _nonterminal(term: Term, start: Var, end: Var, span: Span) -> Term:
    if type(term) is str:
        return struct(term, (start, end))
    if type(term) is Var:
        return struct("call", (term, start, end))
    if type(term) is Struct and term.name not in (",", ";", "."):
        return struct(term.name, (*term.args, start, end))
    hint = "write words in a list, as in `noun --> [cat].`"
    raise PlangError(f"`{show(term)}` cannot be a part of a grammar", span, hint)
