"""Formulas as users type them about a program, in which `name=value` is an atom too."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from plang.errors import PlangError
from plang.ground.queries.asking import map_atoms
from plang.syntax import Operators, parse_goal, show
from plang.syntax.program import TRUTH
from plang.syntax.terms import Indicator, Struct, Term, Var, is_ground, struct
from plang.theory.formulas import split_assignment
from plang.theory.options import formula_text


class Spelling(NamedTuple):
    defined: set[Indicator]
    operators: Operators
    assigned: Callable[[Term], Term]  # see `Grounder.assigned`
    can_hold: Callable[[Term], bool]
    read_markov: Callable[[str, str], Term | None] | None = None  # see `MarkovLogic.read`

    def read(self, text: str, label: str = "<query>") -> Term:
        """As for a network, `weather=rain` is `weather(rain)`, and `weather` is `weather(_)`."""
        if self.read_markov and (formula := self.read_markov(formula_text(text), label)):
            return formula
        name, value = split_assignment(formula_text(text))
        if isinstance(value, str) and self._is_variable(name) and not self._is_bound(name, value):
            return struct(name, (self._value(value),))
        return self.assigned(
            map_atoms(self._with_any_value, parse_goal(text, label, self.operators))
        )

    def _is_bound(self, name: str, value: str) -> bool:
        """Whether `name=value` is a comparison with `=<`. A network may have a state `<5`."""
        return value.startswith("<") and not (
            self._is_variable(name) and self.can_hold(struct(name, (value,)))
        )

    def _with_any_value(self, atom: Term) -> Term:
        name = atom.name if type(atom) is Var else atom
        return struct(name, (Var(),)) if isinstance(name, str) and self._is_variable(name) else atom

    def _value(self, text: str) -> Term:
        """A ground term, or else the atom with these letters."""
        try:
            term = parse_goal(text, "<evidence>", self.operators)
        except PlangError:
            return text
        return term if is_ground(term) else text

    def assignment(self, name: str, value: object) -> tuple[Term, bool]:
        """A formula and its truth, from a truth value or the value of an atom's last argument."""
        if isinstance(value, bool | np.bool_):
            return self.read(name, "<evidence>"), bool(value)
        if isinstance(value, str) and self._is_bound(name, value):
            return self.read(f"{name} ={value}", "<evidence>"), True
        formula = name if (name, 1) in self.defined else self.read(name, "<evidence>")
        return self._valued(formula, str(value))

    def _valued(self, formula: Term, text: str) -> tuple[Term, bool]:
        atom, args = (formula.name, formula.args) if type(formula) is Struct else (formula, ())
        defined = self.defined
        if isinstance(atom, str) and (atom, len(args) + 1) in defined:
            is_boolean = (atom, len(args)) in defined and text.lower() in TRUTH
            if not is_boolean:
                return struct(atom, (*args, self._value(text))), True
        truth = TRUTH.get(text.lower())
        if truth is None:
            raise PlangError(f"`{show(formula)}` is true or false, and cannot be `{text}`")
        return formula, truth

    def is_value(self, name: str, value: object, atom: Term) -> bool:
        """Whether an atom was named as `weather=rain`, which leaves `weather` no other value."""
        if isinstance(value, bool | np.bool_):
            return False
        return (name, 1) in self.defined or atom != self.read(name)

    def _is_variable(self, name: str) -> bool:
        return (name, 1) in self.defined and (name, 0) not in self.defined
