"""The full reader: lark parses one clause by `grammar.lark`, and every term keeps its place."""

from __future__ import annotations

import unicodedata
from functools import cache
from typing import TYPE_CHECKING, cast

from plang.errors import PlangError, Span
from plang.syntax import literals, priorities
from plang.syntax.nodes import Node
from plang.syntax.operators import Operators, Symbol
from plang.syntax.priorities import Misplaced, Phrase
from plang.syntax.terms import NIL, String, Struct, Term, Var, compound, make_list, struct

if TYPE_CHECKING:
    from lark import Lark, Token, Tree

AGGREGATE = "$aggregate"  # `avg<X>` is read as `'$aggregate'(avg, X)`
_OPENING = 2000  # characters


def read_tree(span: Span, operators: Operators, needs_stop: bool = False) -> Node:
    """The term that is written in `span`, with or without a full stop."""
    from lark import UnexpectedInput

    from plang.syntax import mistakes

    try:
        tree = _parser().parse(span.text)
        node = _Builder(span, operators).build(tree)
    except UnexpectedInput as error:
        raise mistakes.unexpected(span, error) from None
    except Misplaced as error:
        raise mistakes.misplaced(span, error) from None
    if needs_stop and len(tree.children) == 1:
        raise mistakes.missing_stop(node.span)
    return node


def check_opening(clause: Span, operators: Operators) -> None:
    """Data without full stops is one vast clause, but its first lines already show the fault."""
    from lark import UnexpectedInput

    from plang.syntax import mistakes

    end = clause.source.text.rfind("\n", clause.start, clause.start + _OPENING)
    opening = clause._replace(end=max(end, clause.start))
    try:
        _Builder(opening, operators).build(_parser().parse(opening.text))
    except UnexpectedInput:
        pass  # the cut may have left a bracket or a quote open
    except Misplaced as error:
        if error.item is not None:
            raise mistakes.misplaced(opening, error) from None


def locate(
    span: Span, term: Term, operators: Operators | None = None, name_only: bool = False
) -> Span:
    """Where the clause in `span` has the subterm most like `term`; or else `span` itself."""
    try:
        nodes = read_tree(span, operators or Operators()).walk()
    except PlangError:
        return span
    best = max(nodes, key=lambda node: _likeness(node.term, term))
    if not _likeness(best.term, term):
        return span
    return best.name if name_only else best.span


def _likeness(written: Term, term: Term, depth: int = 3) -> float:
    """0 unless the two have the same name and arity, and then more as their arguments agree."""
    if type(written) is Var:
        return type(term) is Var and term.name == written.name
    if type(written) is not Struct or type(term) is not Struct:
        return written == term
    if written.name != term.name or len(written.args) != len(term.args):
        return 0
    pairs = zip(written.args, term.args, strict=True) if depth else ()
    return 1 + sum(_likeness(a, b, depth - 1) or (type(a) is Var) / 2 for a, b in pairs)


@cache
def _parser() -> Lark:
    from lark import Lark

    return Lark.open("grammar.lark", rel_to=__file__, start="clause", parser="lalr", lexer="basic")


class _Builder:
    """Turns lark's tree of one clause into nodes, from the innermost brackets outwards."""

    def __init__(self, clause: Span, operators: Operators) -> None:
        self.clause = clause
        self.operators = operators
        self.variables: dict[str, Var] = {}
        self.phrases: dict[int, Phrase[Node]] = {}  # by the identity of their trees

    def build(self, tree: Tree[Token]) -> Node:
        for subtree in tree.iter_subtrees():
            if subtree.data != "phrase":
                continue
            phrase = self.phrases[id(subtree)] = []
            for child in subtree.children:
                if isinstance(child, str):
                    phrase.append(self.leaf(child.type, child.value, self.span(child)))
                else:
                    phrase += self.bracket(child, phrase)
        return priorities.resolve(self.phrases[id(tree.children[0])], self.make)

    def span(self, token: Token) -> Span:
        start = self.clause.start + cast("int", token.start_pos)
        return Span(self.clause.source, start, start + len(token))

    def leaf(self, kind: str, text: str, span: Span) -> Node | Symbol:
        try:
            if kind == "NUMBER":
                return Node(literals.number(text), span, span)
            if text[0] in "'\"":
                text = literals.unquote(text)
                return Node(String(text) if kind == "STRING" else text, span, span)
        except literals.BadLiteral as error:
            raise PlangError(error.args[0], span, error.args[1]) from None
        name = unicodedata.normalize("NFC", text)
        if literals.is_variable(name):
            variable = Var() if name == "_" else self.variables.setdefault(name, Var(name))
            return Node(variable, span, span)
        symbol = self.operators.symbol(name)
        return symbol.at(span.start) if symbol else Node(name, span, span)

    def bracket(self, tree: Tree[Token], before: Phrase[Node]) -> Phrase[Node]:
        """What a pair of brackets adds to the phrase that it stands in."""
        opener, *inner, closer = cast("list[Token]", tree.children)
        phrase = self.phrases.pop(id(inner[0])) if inner else []
        name = self.span(opener)
        span = name._replace(end=self.span(closer).end)
        if tree.data == "list":
            items, tail = priorities.elements(phrase, self.make)
            term = make_list([item.term for item in items], tail.term if tail else NIL)
            return [Node(term, span, name, (*items, tail) if tail else items)]
        if tree.data == "braces":
            args: tuple[Node, ...] = (priorities.resolve(phrase, self.make),) if phrase else ()
            return [Node(compound("{}", *(arg.term for arg in args)), span, name, args)]
        if tree.data == "group":
            return [priorities.resolve(phrase, self.make)._replace(span=span)]
        name = name._replace(end=name.end - 1)
        functor = self.leaf(opener.type, name.text, name)
        if isinstance(functor, Symbol) and phrase and not priorities.is_call(functor, before):
            group = priorities.resolve(phrase, self.make)
            return [functor, group._replace(span=span._replace(start=name.end))]
        atom = functor.name if isinstance(functor, Symbol) else functor.term
        if not isinstance(atom, str):
            raise PlangError(
                f"`{name.text}` is a variable, so it cannot take arguments",
                name,
                "a name starts with a small letter, or stands in single quotes",
            )
        args = priorities.arguments(_with_aggregates(phrase), self.make) if phrase else ()
        return [Node(compound(atom, *(arg.term for arg in args)), span, name, args)]

    def make(self, symbol: Symbol, args: tuple[Node, ...]) -> Node:
        name = Span(self.clause.source, symbol.start, symbol.start + len(symbol.name))
        term = priorities.apply(symbol, tuple(arg.term for arg in args))
        if not args:
            return Node(term, name, name)
        start, end = min(name.start, args[0].span.start), max(name.end, args[-1].span.end)
        span = Span(name.source, start, end)
        return Node(term, span, name, args) if type(term) is Struct else Node(term, span, span)


def _with_aggregates(phrase: Phrase[Node]) -> Phrase[Node]:
    """The arguments of a call, with each `avg<X>` made one operand."""
    read: Phrase[Node] = []
    for item in phrase:
        match [*read[-3:], item]:
            case [Node(str()) as how, Symbol("<"), Node(Var()) as what, Symbol(">") as closer]:
                span = how.span._replace(end=closer.start + 1)
                term = struct(AGGREGATE, (how.term, what.term))
                read[-3:] = [Node(term, span, how.name, (how, what))]
            case _:
                read.append(item)
    return read
