"""A `.mln` file: types, predicates and weighted formulas, in Alchemy's grammar and in Tuffy's.

From the tightest, the operators are `!`, `^`, `v`, `=>`, `<=>` and the quantifiers. Equal ones
group to the left. A statement ends where no operator follows.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from plang.errors import PlangError, Source, Span, did_you_mean
from plang.formats.markov.database import read_database
from plang.formats.markov.network import (
    COMMENT,
    COMPARISONS,
    EITHER_SIGN,
    EXISTS,
    FOR_ALL,
    FUNCTION,
    STRING,
    SYMBOL,
    TEST,
    Declaration,
    Formula,
    MarkovNetwork,
    atom,
    constant,
    leaves,
    name_of,
    spelled,
)  # fmt: skip
from plang.formats.networks.files import suffix_of
from plang.syntax.terms import Struct, Term, Var, struct

Item = TypeVar("Item")

_NUMBER = r"(?:[0-9]++(?:\.[0-9]++)?|\.[0-9]++)(?:[eE][-+]?[0-9]++)?(?![\w'-])"
_TOKEN = re.compile(
    rf"(?P<gap>(?:\s++|{COMMENT})*+)(?:(?P<number>{_NUMBER})|(?P<name>{SYMBOL})|"
    rf"(?P<string>{STRING})|(?P<mark><=>|=>|[!=<>]=|<>|:[-=]|&&|\|\||\.\.\.|.|\Z))"
)
_LEVELS = (
    ("<=>", {"<=>"}),
    ("=>", {"=>"}),
    (";", {"v", "OR", "||"}),
    (",", {"^", ",", "AND", "&&"}),
)
_QUANTIFIERS = dict.fromkeys(("EXIST", "Exist", "exist"), EXISTS)
_QUANTIFIERS |= dict.fromkeys(("FORALL", "Forall", "forall"), FOR_ALL)
_INFIX = {"=": "=", "==": "=", "!=": "=", "<>": "=", "<": "<", "<=": "=<", ">": ">", ">=": ">="}
_TESTS = {"equals": "=", "lessThan": "<", "lessThanEq": "=<"}
_TESTS |= {"greaterThan": ">", "greaterThanEq": ">="}
_ARITHMETIC = ({"+": "+", "-": "-"}, {"*": "*", "/": "//", "%": "mod"})
_FUNCTIONS = {"plus": "+", "minus": "-", "times": "*", "dividedBy": "//", "mod": "mod"}
_UNREAD = dict.fromkeys(("log", "logx"), ("computed weights", "write the number, such as -0.105"))
_UNREAD["substr"] = "string tests", "state the pairs as evidence for a closed predicate"
_TAKEN = {"query", "evidence", "do", "utility", "is", "not", "true", "false", "fail"}
_LARGEST_RANGE = 1_000_000
_DEEPEST, _LONGEST = 50, 2000  # brackets and tokens of one formula


class _Token(NamedTuple):
    kind: str
    text: str
    start: int
    starts_line: bool


def read_markov(sources: Sequence[Source]) -> MarkovNetwork:
    """The network of some `.mln` files, with the evidence of some `.db` files."""
    network = MarkovNetwork({}, {}, [])
    databases = [source for source in sources if suffix_of(source.name) == ".db"]
    if len(databases) == len(sources):
        hint = "name the `.mln` file as well"
        raise PlangError(f"`{sources[0].name}` is only evidence for Markov logic", help=hint)
    for source in sources:
        if source not in databases:
            _Reader(source, network).statements()
    evidence = [each for source in databases for each in read_database(source, network)]
    return network.with_evidence(evidence)


def read_query(text: str, label: str, network: MarkovNetwork) -> Term:
    """A formula without quantifiers, in which a predicate's name stands for all of its atoms.

    The network must have all its constants. Any other name is a variable, if it starts with a
    small letter.
    """
    return _Reader(Source(label, text), network, is_query=True).query()


def instance_text(formula: Formula, signs: int, constants: Sequence[Term]) -> str:
    """The formula without its weight, with these constants for its `+` variables, and with the
    signs of this number among those that its `*` stand for."""
    values = {
        own.name: spelled(value) for own, value in zip(formula.per_constant, constants, strict=True)
    }
    tokens = list(_TOKEN.finditer(re.sub(rf"\A[-+]?\s*{_NUMBER}\s*", "", formula.span.text)))
    texts = [token[0].removeprefix(token["gap"]) for token in tokens]
    names = {name_of(leaf) for leaf in leaves(formula.term)}
    stars = [at for at, text in enumerate(texts) if text == "*" and texts[at + 1] in names]
    for bit, at in enumerate(reversed(stars)):
        texts[at] = "!" * (signs >> bit & 1)
    for at, text in enumerate(texts):
        if text in values and texts[at + 1] != "(" and not (text == "v" and texts[at - 1] == ")"):
            texts[at] = values[text]
            if texts[at - 1] == "+" and texts[at - 2] in ("(", ","):
                texts[at - 1] = ""
    return "".join(token["gap"] + text for token, text in zip(tokens, texts, strict=True))


class _Reader:
    def __init__(self, source: Source, network: MarkovNetwork, is_query: bool = False) -> None:
        self._source, self._network, self._is_query = source, network, is_query
        self._tokens = [
            _Token(kind, found[kind], found.start(kind), "\n" in found["gap"])
            for found in _TOKEN.finditer(source.text)
            if (kind := found.lastgroup)
        ]
        self._tokens += self._tokens[-1:] * 3  # the empty one at the end
        self._at = self._first = self._depth = 0
        self._variables: dict[str, Var] = {}
        self._types: dict[Var, str] = {}
        self._marked: dict[Var, None] = {}
        self._compared: list[tuple[Term, Term]] = []

    def _peek(self, ahead: int = 0) -> _Token:
        return self._tokens[self._at + ahead]

    def _take(self, *texts: str) -> bool:
        found = self._peek().text in texts
        self._at += found
        return found

    def _expect(self, text: str) -> None:
        if not self._take(text):
            raise self._unexpected(f"`{text}`")

    def _name(self, wanted: str) -> str:
        if self._peek().kind != "name":
            raise self._unexpected(wanted)
        self._at += 1
        return self._peek(-1).text

    def _several(self, item: Callable[[], Item], closing: str) -> list[Item]:
        items = [item()]
        while self._take(","):
            items.append(item())
        self._expect(closing)
        return items

    def _since(self, first: int) -> Span:
        last = self._tokens[max(first, self._at - 1)]
        return Span(self._source, self._tokens[first].start, last.start + len(last.text))

    def _unexpected(self, wanted: str) -> PlangError:
        text = self._peek().text
        found = f"`{text}`" if text else "the end of the text"
        return PlangError(f"expected {wanted}, and found {found}", self._since(self._at))

    def _unread(self, what: str, hint: str) -> PlangError:
        return PlangError(f"{what} are not read", self._since(self._at), hint)

    def statements(self) -> None:
        while self._peek().text:
            self._first, (first, second, third) = self._at, map(self._peek, range(3))
            name = second.text if first.text == "*" else first.text
            is_new = name not in self._network.declarations and name not in _TESTS
            if first.kind == "name" and second.text == "=" and third.text == "{":
                self._domain()
            elif first.text == "#":
                raise self._unread("`#` directives", "name each file on the command line")
            elif first.kind == second.kind == "name" and self._declares_function():
                self._function_declaration()
            elif is_new and self._is_declaration():
                self._declaration()
            else:
                self._weighted_formula()

    def _declares_function(self) -> bool:
        first, second, third = map(self._peek, range(3))
        is_known = first.text in _QUANTIFIERS or second.text == "v"
        return not (is_known or second.starts_line) and third.text == "("

    def _is_declaration(self) -> bool:
        """Whether a name with its types is all that the line holds."""
        ahead = int(self._peek().text == "*")
        if self._peek(ahead).kind != "name":
            return False
        if self._peek(ahead + 1).text == "(":
            while self._peek(ahead).text not in (")", ""):
                ahead += 1
        after = self._peek(ahead + 1)
        return after.starts_line or not after.text

    def _domain(self) -> None:
        constants = self._network.constants.setdefault(self._name("a type"), {})
        self._at += 2
        items = [] if self._take("}") else self._several(self._member, "}")
        for before, item, after in zip([None, *items], items, [*items[1:], None], strict=False):
            if item is not None:
                constants[item] = None
            elif type(before) is int and type(after) is int and after - before <= _LARGEST_RANGE:
                constants |= dict.fromkeys(range(before, after))
            else:
                message = f"`...` stands between two integers, at most {_LARGEST_RANGE:,} apart"
                raise PlangError(message, self._since(self._first))

    def _member(self) -> Term | None:
        if self._take("..."):
            return None
        if self._peek().kind == "name" and self._peek().text[0].islower():
            raise self._unexpected("a constant, which starts with a capital")
        return self._constant()

    def _declaration(self) -> None:
        is_starred, name = self._take("*"), self._name("a predicate")
        if name in _TAKEN:
            message = f"`{name}` has a meaning of its own in plang"
            raise PlangError(message, self._since(self._at - 1), "start the name with a capital")
        arguments = self._several(self._typed, ")") if self._take("(") else []
        types = tuple(kind for kind, _ in arguments)
        functional = tuple(place for place, (_, marked) in enumerate(arguments) if marked)
        span = self._since(self._first)
        self._network.declarations[name] = Declaration(types, functional, is_starred, span)
        for kind in types:
            self._network.constants.setdefault(kind, {})

    def _function_declaration(self) -> None:
        result, name = self._name("a type"), self._name("a function")
        self._expect("(")
        types = (*self._several(lambda: self._name("a type"), ")"), result)
        declared = Declaration(types, (len(types) - 1,), False, self._since(self._first))
        self._network.declarations[FUNCTION + name] = declared
        for kind in types:
            self._network.constants.setdefault(kind, {})

    def _is_function(self, name: str) -> bool:
        return name == "succ" or name in _FUNCTIONS or FUNCTION + name in self._network.declarations

    def _typed(self) -> tuple[str, bool]:
        kind = self._name("a type")
        self._at += self._peek().kind == "name"  # Tuffy's name for the argument
        return kind, self._take("!")

    def _weighted_formula(self) -> None:
        self._variables, self._types, self._marked, self._compared = {}, {}, {}, []
        self._take("@")  # Tuffy's mark on a weight that is not to be learned
        sign = -1 if self._take("-") else 1
        self._take("+")
        weight = None
        if self._peek().kind == "number":
            weight, self._at = sign * float(self._peek().text), self._at + 1
        elif self._at > self._first:
            raise self._unexpected("a weight")
        term = self._formula()
        if self._peek().text in (":-", ":="):
            raise self._unread("Tuffy's rules", "write them in a program, and name both files")
        if self._take("."):
            if weight is not None:
                hint = "a full stop makes a formula hard: leave out one of the two"
                raise PlangError(
                    "this has a weight and a full stop", self._since(self._first), hint
                )
            weight = math.inf
        elif self._peek().text and not self._peek().starts_line:
            raise self._unexpected("an operator or the end of the line")
        span = self._since(self._first)
        self._settle_types(span)
        self._network.formulas.append(Formula(weight, term, self._types, tuple(self._marked), span))

    def _settle_types(self, span: Span) -> None:
        """What is compared has one type."""
        for one, other in self._compared * len(self._compared):
            for known, new in (one, other), (other, one):
                function = type(known) is Struct and self._network.declarations.get(known.name)
                if type(new) is Var and function:
                    self._types.setdefault(new, function.types[-1])
                elif type(known) is Var and known in self._types and type(new) is Var:
                    self._types.setdefault(new, self._types[known])
        for variable in self._variables.values():
            if variable not in self._types:
                message = f"`{variable.name}` is no argument of a predicate, so it has no type"
                raise PlangError(message, span)

    def query(self) -> Term:
        term = self._formula()
        if self._take("|"):
            term = struct("|", (term, self._formula()))
        self._take(".")
        if self._peek().text:
            raise self._unexpected("an operator")
        return term

    def _formula(self, level: int = 0) -> Term:
        if level == len(_LEVELS):
            self._depth += 1
            if self._depth > _DEEPEST or self._at - self._first > _LONGEST:
                message = f"a formula has at most {_LONGEST:,} symbols, {_DEEPEST} brackets deep"
                raise PlangError(message, self._since(self._at))
            term = self._operand()
            self._depth -= 1
            return term
        name, spellings = _LEVELS[level]
        term = self._formula(level + 1)
        while self._take(*spellings):
            term = struct(name, (term, self._formula(level + 1)))
        return term

    def _operand(self) -> Term:
        first, following = self._peek(), self._peek(1)
        if self._take("!", "NOT"):
            return struct("\\+", (self._formula(len(_LEVELS)),))
        if not self._is_query and self._take("*"):
            return struct(EITHER_SIGN, (self._atom(),))
        if self._take("(", "["):
            term = self._formula()
            self._expect(")" if first.text == "(" else "]")
            if first.text == "[" and any(name_of(leaf) not in COMPARISONS for leaf in leaves(term)):
                raise self._unread("indivisible formulas", "give each clause its own weight")
            return struct(TEST, (term,)) if first.text == "[" else term
        if first.text in _QUANTIFIERS and following.kind == "name" and not self._is_query:
            return self._quantified()
        if first.text in _QUANTIFIERS and following.text == "!":
            raise self._unread("unique quantifiers", "mark the argument, as in `Job(person, job!)`")
        is_declared = first.text in self._network.declarations
        if first.text in _UNREAD and following.text == "(" and not is_declared:
            raise self._unread(*_UNREAD[first.text])
        is_function = self._is_function(first.text)
        if is_declared or (following.text == "(" and not is_function):
            return self._atom()
        left, operator = self._term(), self._peek().text
        if not self._take(*_INFIX):
            if first.kind == "name" and self._peek(-1) is first:
                self._network.declaration(first.text, 0, self._since(self._at - 1))
            raise self._unexpected("a comparison")
        test = self._comparison(_INFIX[operator], left, self._term())
        return struct("\\+", (test,)) if operator in ("!=", "<>") else test

    def _comparison(self, name: str, left: Term, right: Term) -> Term:
        self._compared.append((left, right))
        return struct(name, (left, right))

    def _quantified(self) -> Term:
        quantifier, names = _QUANTIFIERS[self._name("")], [self._name("a variable")]
        while self._take(","):
            names.append(self._name("a variable"))
        outer = {name: self._variables.pop(name) for name in names if name in self._variables}
        term = self._formula()
        for name in reversed(names):
            if (variable := self._variables.pop(name, None)) is not None:
                self._variables[f"{name} {self._at}"] = variable  # out of reach, but still typed
                term = struct(quantifier, (variable, term))
        self._variables |= outer
        return term

    def _atom(self) -> Term:
        first, name = self._at, self._name("a predicate")
        has_arguments = not self._peek().starts_line and self._take("(")
        if self._is_query and not has_arguments:
            return self._network.every_atom(name)
        arguments = self._several(self._term, ")") if has_arguments else []
        if name in _TESTS and name not in self._network.declarations and len(arguments) == 2:
            return self._comparison(_TESTS[name], *arguments)
        span = self._since(first)
        kinds = self._network.declaration(name, len(arguments), span).types
        pairs = list(zip(arguments, kinds, strict=True))
        if self._is_query:
            return atom(name, [self._asked(argument, kind, span) for argument, kind in pairs])
        for argument, kind in pairs:
            self._give_type(argument, kind, span)
        return atom(name, arguments)

    def _asked(self, argument: Term, kind: str, span: Span) -> Term:
        constants = self._network.constants[kind]
        name = argument.name if type(argument) is Var else argument
        if name in constants:
            return name
        if type(argument) is Var:
            return argument
        hint = did_you_mean(str(name), map(str, constants))
        hint = hint or "a variable starts with a small letter"
        raise PlangError(f"no `{kind}` is called `{name}`", span, hint)

    def _give_type(self, argument: Term, kind: str, span: Span) -> None:
        if type(argument) is Struct and argument.name.startswith(FUNCTION):
            if (own := self._network.declarations[argument.name].types[-1]) != kind:
                name = argument.name.removeprefix(FUNCTION)
                raise PlangError(f"`{name}` gives a `{own}`, where a `{kind}` belongs", span)
        elif type(argument) is Struct:
            for part in argument.args:
                if type(part) in (Var, Struct):
                    self._give_type(part, kind, span)
        elif type(argument) is not Var:
            self._network.constants[kind][argument] = None
        elif (other := self._types.setdefault(argument, kind)) != kind:
            raise PlangError(f"`{argument.name}` has two types: `{other}` and `{kind}`", span)

    def _term(self, level: int = 0) -> Term:
        if level < len(_ARITHMETIC):
            term, operators = self._term(level + 1), _ARITHMETIC[level]
            while not self._peek().starts_line and self._take(*operators):
                term = struct(operators[self._peek(-1).text], (term, self._term(level + 1)))
            return term
        is_marked, token = self._take("+"), self._peek()
        is_applied = self._is_function(token.text) and self._peek(1).text == "("
        if token.kind != "name" or not (token.text[0].islower() or token.text == "_" or is_applied):
            return self._constant()
        self._at += 1
        if not self._peek().starts_line and self._take("("):
            return self._function(token.text)
        name = token.text if token.text != "_" else f"_ {self._at}"
        if found := re.fullmatch(r"(.+)-([0-9]+)", name):  # a name may hold a hyphen
            return struct("-", (self._variables.setdefault(found[1], Var(found[1])), int(found[2])))
        variable = self._variables.setdefault(name, Var(token.text))
        self._marked |= {variable: None} if is_marked else {}
        return variable

    def _function(self, name: str) -> Term:
        first, arguments = self._at - 2, self._several(self._term, ")")
        is_built_in = self._is_function(name) and FUNCTION + name not in self._network.declarations
        if is_built_in and len(operands := (*arguments, *[1] * (name == "succ"))) == 2:
            return struct(_FUNCTIONS.get(name, "+"), operands)
        span = self._since(first)
        kinds = self._network.function(name, len(arguments), span).types
        if self._is_query:
            raise PlangError("a query cannot apply a function", span, "name its value")
        for argument, kind in zip(arguments, kinds, strict=False):
            if type(argument) is Struct and not argument.name.startswith(FUNCTION):
                hint = "name the number, as in `u = t + 1 => P(f(u))`"
                raise PlangError("a function cannot be applied to arithmetic", span, hint)
            self._give_type(argument, kind, span)
        return struct(FUNCTION + name, tuple(arguments))

    def _constant(self) -> Term:
        sign = "-" * self._take("-")
        if self._peek().kind == "mark":
            raise self._unexpected("a variable or a constant")
        self._at += 1
        return constant(sign + self._peek(-1).text)
