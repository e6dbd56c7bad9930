"""What the name of a table's column stands for in a program."""

from __future__ import annotations

from collections.abc import Callable
from itertools import chain, islice
from typing import NamedTuple

from plang.errors import PlangError
from plang.ground.grounder import Grounder
from plang.ground.program import FALSE
from plang.syntax import show
from plang.syntax.program import HIDDEN, Clause, Program
from plang.syntax.terms import Struct, Term, Var, indicator, is_ground, struct
from plang.syntax.unify import arguments, unify
from plang.theory.declarations import DECLARATIONS
from plang.theory.formulas import Column

_MOST_SUGGESTED = 2000


class ProgramColumns(NamedTuple):
    grounder: Grounder
    statements: Program
    read: Callable[[str], Term]

    def column(self, name: str) -> Column | None:
        """`wet` or `calls(john)` for an atom; `weather` or `state(3, _)` for its last argument."""
        defined = set(self.grounder.predicates())
        try:
            atom = name if {(name, 0), (name, 1)} & defined else self.read(name)
        except PlangError:
            return None
        functor, args = (atom.name, atom.args) if type(atom) is Struct else (atom, ())
        if not isinstance(functor, str) or functor in DECLARATIONS:
            return None
        if ("~", 2) in defined:
            self._check_not_measured(name, atom)
        truth, values = None, {}
        if args and type(args[-1]) is Var:
            args = args[:-1]
        elif (functor, len(args)) in defined and is_ground(atom):
            ((_, handle),) = self.grounder.instances(atom)
            may_be_misspelt = handle == FALSE and args and not self.grounder.is_forced(atom)
            truth = None if may_be_misspelt else handle
        if (functor, len(args) + 1) in defined and all(map(is_ground, args)):
            for term, handle in self.grounder.instances(struct(functor, (*args, Var()))):
                value = arguments(term)[-1]
                values[value if isinstance(value, str) else show(value).strip('"')] = handle
        return Column(truth, values) if values or truth is not None else None

    def atoms(self, name: str) -> list[str]:
        defined = set(self.grounder.predicates())
        atom = name if {(name, 0), (name, 1)} & defined else self.read(name)
        functor, args = (atom.name, atom.args) if type(atom) is Struct else (str(atom), ())
        patterns = [atom, struct(functor, (*args, Var()))] if is_ground(atom) else [atom]
        known = [pattern for pattern in patterns if indicator(pattern) in defined]
        return [show(term) for pattern in known for term, _ in self.grounder.instances(pattern)]

    def _check_not_measured(self, name: str, atom: Term) -> None:
        """Passing over a column of readings would give answers that only seem to use them."""
        for clause in self.statements:
            head = clause.heads[0].atom if type(clause) is Clause else None
            if type(head) is Struct and head.name == "~" and unify(head.args[0], atom) is not None:
                raise PlangError(
                    f"the column `{name}` is a variable with a distribution, and cannot be used",
                    help=f"rename it, or give a column for an atom such as `high :- {name} > 25.`",
                )

    def names(self) -> list[str]:
        names = [name for name, arity in self.grounder.predicates() if arity <= 1]
        heads = (
            h.atom for clause in self.statements if type(clause) is Clause for h in clause.heads
        )
        atoms = islice(chain(heads, self.grounder.snapshot().atoms), _MOST_SUGGESTED)
        names += [show(atom) for atom in atoms if atom is not None and is_ground(atom)]
        return [name for name in names if name not in DECLARATIONS and HIDDEN not in name]
