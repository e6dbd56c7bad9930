"""The messages for the mistakes that show only when a goal is reached."""

from __future__ import annotations

from plang.errors import PlangError, Span, did_you_mean
from plang.ground.clauses.database import Database
from plang.ground.clauses.loading import DECLARATIONS, library_names, library_predicates
from plang.ground.clauses.predicates import Predicate
from plang.ground.limits import sketch
from plang.ground.registry import Builtin
from plang.syntax.goals import DECLARED
from plang.syntax.program import HIDDEN
from plang.syntax.terms import Term, Var

_NOT = "write `\\+` for not"
_NOTATION = {  # goals that are another language's, or that belong elsewhere
    ("::", 2): "a probability stands before the head of a clause: ask for the atom alone",
    ("~", 1): _NOT,
    ("-", 1): _NOT,
    ("^", 2): "write `,` for and",
    ("/\\", 2): "write `,` for and",
    ("\\/", 2): "write `;` for or",
    ("cpt", 3): "a table is a directive of its own: `:- cpt(...).`, after a full stop",
    ("joint", 2): "a table is a directive of its own: `:- joint(...).`, after a full stop",
}
_DIRECTIVES = [("cpt", 3), ("joint", 2), ("open_predicate", 1), *sorted(DECLARATIONS)]


def undefined(predicate: Predicate, span: Span | None, database: Database) -> PlangError:
    name, arity = predicate.name, predicate.arity
    label = f"{name}/{arity}" if arity else name
    hint = _way_out(name, arity, database)
    if span and hint.startswith("did you mean") and span.text.startswith(f"{name}("):
        span = span._replace(end=span.start + len(name))  # what an editor replaces
    return PlangError(f"nothing defines `{label}`", span, hint)


def _way_out(name: str, arity: int, database: Database) -> str:
    if (name, arity) in _NOTATION:
        return _NOTATION[name, arity]
    if (name, arity) in DECLARED:
        return f"`{name}` is stated as a fact, with no `:-` before it: `{name}(...).`"
    scope = database.program
    known = [key for key, predicate in (scope.own | scope.imported).items() if predicate.defined]
    for library in library_names():
        if (name, arity) in library_predicates(library):
            return f"add `:- use_module(library({library})).`"
    given = [*database.builtins(), *_DIRECTIVES]
    if others := sorted({f"`{name}/{n}`" for other, n in (*known, *given) if other == name}):
        return f"there is {' and '.join(others)}: check the number of arguments"
    near = did_you_mean(name, (other for other, _ in known if not other.startswith(HIDDEN)))
    alike = (other for other, n in given if n == arity)  # there are many, so they must be nearer
    if near := near or did_you_mean(name, alike, cutoff=0.8):
        return near
    if database.defines(("cpt", 3)) or database.defines(("joint", 2)):
        return "if a table is to define it, that needs `:-` before it: `:- cpt(...).`"
    hint = f"add a fact or a rule for it, or `:- dynamic {name}/{arity}.` if it has none"
    is_observed = database.defines(("evidence", 1)) and not database.defines(("query", 1))
    if is_observed and not database.open_world:
        hint += "; with `entails --open` it may be true or false"
    return hint


def unbound_in_weighted_clause(variable: Var, span: Span) -> PlangError:
    return PlangError(
        f"`{variable.name}` has no value when this weighted clause is used",
        span,
        f"each ground instance is a choice of its own, so bind `{variable.name}` in the body, "
        "or before the call",
    )


def covers_forced(answer: Term, atom: Term) -> PlangError:
    return PlangError(
        f"the answer `{sketch(answer)}` covers `{sketch(atom)}`, which is forced to be false",
        help="bind the variables of the goal, so that its instances can be told apart",
    )


def unbound_in_negation(variable: Var, span: Span) -> PlangError:
    return PlangError(
        f"`{variable.name}` has no value in this negation, and the head needs one",
        span,
        f"a negation binds nothing: add a goal that says what `{variable.name}` ranges over",
    )


def unbound_input(written: Term, builtin: Builtin) -> PlangError:
    return PlangError(
        f"`{sketch(written)}` has no value yet, and `{builtin.name}` needs one",
        help="bind it in an earlier goal, or give it a value in the call",
    )
