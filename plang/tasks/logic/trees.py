"""A proof, or the reasons why there is none, as a tree of steps."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from plang.ground.clauses.loading import in_library
from plang.ground.program import NONE, TRUE
from plang.syntax.terms import Term
from plang.tasks.logic.derivations import Derivation
from plang.tasks.logic.steps import Step, deeper, place
from plang.theory.job import Job
from plang.theory.rules import GroundRule, Rules

if TYPE_CHECKING:
    from plang.tasks.logic.clauses import Clauses


class Trees:
    """`denials` has the probability of each negated goal."""

    def __init__(self, job: Job, rules: Rules, denials: Mapping[int, float]) -> None:
        self._job, self._rules, self._denials = job, rules, denials
        self._values = job.grounded().graph.values

    @cached_property
    def _clauses(self) -> Clauses:
        from plang.tasks.logic.clauses import Clauses

        return Clauses(self._job.theory)

    def proof(self, goal: Term, handle: int, derivation: Derivation) -> list[Step]:
        """Of a library's inner steps, only the weighted ones are shown."""
        if self._rules.has_clauses and handle == TRUE:
            return self._clauses.certain(goal) or []
        steps: list[Step] = []
        pending: list[tuple[int, bool, int | list[Step]]] = [(0, False, handle)]
        shown = set()
        while pending:
            depth, is_inner, item = pending.pop()
            if isinstance(item, list):
                steps += deeper(item, depth)
            elif item & 1:
                steps.append(Step(depth, self._rules.name(item), self._denials[item]))
            elif item in shown:
                steps.append(Step(depth, self._rules.name(item), note="as above"))
            else:
                rule = derivation.rule[item]
                is_library = is_inner if rule.span is None else in_library(rule.span)
                if rule.entry != NONE or (
                    self._rules.own_name(item) and not (is_inner and is_library)
                ):
                    shown.add(item)
                    chance = None if rule.entry == NONE else float(self._values[rule.entry])
                    steps.append(Step(depth, self._rules.name(item), chance, place(rule.span)))
                    depth += 1
                pending += ((depth, is_library, part) for part in reversed(self._body(rule)))
        return steps

    def _body(self, rule: GroundRule) -> list[int | list[Step]]:
        """Its handles, among the proofs of its certain goals if those can be told."""
        if rule.span is None:
            return list(rule.body)
        head, *terms = map(self._rules.term, (rule.head, *rule.body))
        goals = None if head is None else self._clauses.body(head, rule.span, terms)
        if goals is None:
            return list(rule.body)
        handle_of = dict(zip(terms, rule.body, strict=True))
        known = [handle_of.get(goal) or self._clauses.certain(goal) or [] for goal in goals]
        return [*known, *(h for h, goal in zip(rule.body, terms, strict=True) if goal is None)]

    def failure(self, goal: Term) -> list[Step]:
        return self._clauses.failure(goal, self._possible) if self._rules.has_clauses else []

    def _possible(self, formulas: list[Term]) -> list[Term]:
        events = [
            (formula, e.handle) for formula in formulas for e in self._job.theory.events(formula)
        ]
        chances = self._job.solve([handle for _, handle in events]).probabilities if events else ()
        return [formula for (formula, _), chance in zip(events, chances, strict=True) if chance]
