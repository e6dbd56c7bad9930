"""What a program defines and calls, found without running it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from plang.errors import Diagnostic, PlangError, Span
from plang.ground.arithmetic import evaluate_float
from plang.syntax import Operators, locate, show
from plang.syntax.goals import DECLARED, calls, goals_of
from plang.syntax.program import DECISION, HIDDEN, Clause, Facts, Program, is_learnable
from plang.syntax.terms import Indicator, Real, Struct, Term, compound, indicator, is_ground

MOST_ROWS = 64  # more rules or weighted facts for one head than this were not written by hand

_ASSERTS = {(name, 1) for name in ("assert", "asserta", "assertz", "retractall")}


def label(key: Indicator) -> str:
    return f"{show(key[0])}/{key[1]}"


def warning(message: str, span: Span, hint: str, *related: tuple[str, Span]) -> Diagnostic:
    return Diagnostic(message, span, hint, related, "warning")


class Call:
    __slots__ = ("called", "caller", "goal", "span")

    def __init__(self, caller: Indicator | None, called: Indicator, goal: Term, span: Span) -> None:
        self.caller = caller  # None in a directive or a soft formula
        self.called = called
        self.goal = goal
        self.span = span  # of the clause


class Outline:
    """`statements` are those to find fault with. They may be a part of the `whole` program, which
    is gone through only to confirm a suspicion.
    """

    def __init__(
        self, statements: Program, operators: Operators, whole: Program | None = None
    ) -> None:
        self.statements, self.operators = statements, operators
        self.whole = statements if whole is None else whole
        self.clauses = [each for each in statements if type(each) is Clause]
        self.defined: dict[Indicator, tuple[Term, Span]] = {}  # by its first head
        for atom, span in self._heads():
            if (key := indicator(atom)) and not key[0].startswith(HIDDEN):
                self.defined.setdefault(key, (atom, span))

    def _heads(self) -> Iterator[tuple[Term, Span]]:
        for statement in self.statements:
            if isinstance(statement, Facts):
                yield compound(statement.name, *statement.rows[0]), statement.span(0)
            elif isinstance(statement, Clause):
                for head in statement.heads:
                    yield head.atom, statement.span

    @cached_property
    def calls(self) -> list[Call]:
        return [
            Call(caller, called, goal, span)
            for caller, goals, span in self._bodies()
            for called, goal in calls(goals, self.defined, lambda term: term)
        ]

    def _bodies(self) -> Iterator[tuple[Indicator | None, list[Term], Span]]:
        for statement in self.whole:
            if not isinstance(statement, Facts):
                heads = statement.heads if isinstance(statement, Clause) else ()
                for own in dict.fromkeys(indicator(head.atom) for head in heads) or [None]:
                    yield own, goals_of(statement), statement.span
            elif (key := (statement.name, statement.arity)) in DECLARED:
                for row, args in enumerate(statement.rows):
                    yield key, [args[0]], statement.span(row)

    @cached_property
    def callers(self) -> dict[Indicator, set[Indicator | None]]:
        callers = defaultdict(set)
        for call in self.calls:
            callers[call.called].add(call.caller)
        return dict(callers)

    @cached_property
    def asserted(self) -> set[Indicator | None]:
        """The predicates that goals give clauses to. None stands for one that is not known yet."""
        found = set()
        for call in self.calls:
            if call.called in _ASSERTS and type(call.goal) is Struct:
                head = call.goal.args[0]
                while type(head) is Struct and indicator(head) in ((":-", 2), ("::", 2)):
                    head = head.args[head.name == "::"]
                found.add(indicator(head))
        return found

    @cached_property
    def constants(self) -> set[Term]:
        """The arguments of the plain facts, or of the first ones of a table."""
        runs = [run for run in self.statements if isinstance(run, Facts)]
        return {arg for run in runs for row in run.rows[: MOST_ROWS**2] for arg in row}

    @cached_property
    def reached(self) -> set[Indicator | None]:
        """What the declarations, the directives and the soft formulas lead to."""
        callees = defaultdict(set)
        for call in self.calls:
            callees[call.caller].add(call.called)
        reached: set[Indicator | None] = {None, *DECLARED}
        pending = list(reached)
        while pending:
            fresh = callees[pending.pop()] - reached
            reached |= fresh
            pending += fresh
        return reached

    def place(self, clause: Span, term: Term) -> Span:
        return locate(clause, term, self.operators)

    def name_in(self, clause: Span, term: Term) -> Span:
        """Where the term's functor or operator is written."""
        return locate(clause, term, self.operators, name_only=True)

    def definition(self, key: Indicator) -> Span:
        atom, span = self.defined[key]
        return self.place(span, atom)

    @staticmethod
    def number(weight: Term | None) -> float | None:
        """The value of a weight that is known before grounding."""
        if type(weight) is Real:
            return float(weight)
        if weight is None or weight == DECISION or is_learnable(weight) or not is_ground(weight):
            return None
        try:
            return evaluate_float(weight)
        except PlangError:
            return None
