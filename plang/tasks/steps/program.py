"""A ground program as tables over its own atoms, with the hidden choices summed out.

Atoms form a *block* if they share a choice, lie on one cycle, or are values of one variable. Given
its parents, a block is independent of all that comes before it. Its distribution is found by making
each choice that still matters in every way, and the chain rule gives its variables a table each.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from plang.arrays import Floats, ints
from plang.errors import OutOfReach
from plang.formats.layout import negation
from plang.graph.dependencies import Links, strong_components
from plang.ground.program import NONE, TRUE
from plang.syntax import show
from plang.syntax.terms import Struct, Term, Var, indicator, is_ground, struct
from plang.tasks.logic.joint import Family, columns
from plang.tasks.steps.factors import (
    MOST_ENTRIES,
    TRUTH,
    Factor,
    Factored,
    Subset,
    Variable,
    too_large,
)
from plang.theory.formulas import Event
from plang.theory.grounded import GroundedProgram
from plang.theory.job import Job
from plang.theory.program import ProgramTheory
from plang.theory.rules import GroundRule, atoms_below, is_visible, numbered, rules_under

_MOST_ATOMS, _MOST_NAMED = 5000, 300
_MOST_WORK = 400_000  # looks at a rule: under a second

_Outcomes = dict[frozenset[int], float]  # by the handles of a block that hold


class _Definition(NamedTuple):
    """The rules of a named atom and of the nameless ones under it, down to other named atoms."""

    rules: list[GroundRule]
    parents: set[int]


class _Part(NamedTuple):
    """A variable of a block. Each of its values is the set of its handles that hold."""

    variable: Variable
    handles: frozenset[int]
    values: list[frozenset[int]]


def of_program(
    job: Job, grounded: GroundedProgram, events: Sequence[Event], further: Sequence[int]
) -> Factored:
    """The variables behind the events, behind the soft formulas, and behind `further` handles."""
    return _Tabulation(job, grounded, events, further).model


class _Tabulation:
    def __init__(
        self, job: Job, grounded: GroundedProgram, events: Sequence[Event], further: Sequence[int]
    ) -> None:
        self._job, self._grounded, self._work = job, grounded, 0
        self._rules, broken = grounded.rules(), grounded.ground.penalties.broken.tolist()
        roots = [*further, *(event.handle for event in events), *broken]
        if (count := atoms_below(grounded.ground, ints(roots)).sum()) > _MOST_ATOMS:
            raise too_large(f"the queries and the evidence depend on {count:,} atoms")
        self._by_head = rules_under(self._rules, roots)
        self._terms = self._own_atoms()
        formulas = [*events, *(Event(self._rules.name(h ^ 1), h ^ 1) for h in broken)]
        names = {handle: show(term) for handle, term in self._terms.items()}
        self._denied: set[int] = set()  # the formulas whose name is that of the negated handle
        for name, handle in formulas:
            if handle & ~1 not in names:
                names[handle & ~1] = f"({name})"
                self._denied |= {handle ^ 1} if handle & 1 else set()
        if len(names) > _MOST_NAMED:
            raise too_large(f"the queries and the evidence depend on {len(names):,} atoms")
        self._names = dict(zip(names, numbered(names.values()), strict=True))
        self._definitions = {handle: self._definition(handle) for handle in names}
        self.model = Factored()
        only_weighed = names.keys() - self._terms.keys() - {e.handle & ~1 for e in events}
        blocks = list(self._blocks())
        try:
            with np.errstate(under="raise"):
                for block in blocks:
                    self._add(block)
                self._add_potentials(broken, only_weighed)
        except FloatingPointError:
            message = "some probabilities or weights are too small for a table to show them"
            raise OutOfReach(message, help="leave out `--steps`") from None

    def _own_atoms(self) -> dict[int, Term]:
        """Those of a library count as nameless."""
        theory = self._job.theory
        assert isinstance(theory, ProgramTheory)
        own, atoms = set(theory.grounder.predicates()), self._grounded.ground.atoms
        terms = ((handle, atoms[handle >> 1]) for handle in sorted(self._by_head))
        return {
            handle: term
            for handle, term in terms
            if term is not None and is_visible(term) and indicator(term) in own and is_ground(term)
        }

    def _definition(self, handle: int) -> _Definition:
        found, heads, seen = _Definition([], set()), [handle], {handle}
        for head in heads:
            found.rules.extend(self._by_head[head])
            for part in (part & ~1 for rule in self._by_head[head] for part in rule.body):
                if part in self._names and part != TRUE:
                    found.parents.add(part)
                elif part not in seen:
                    seen.add(part)
                    heads.append(part)
        self._spend(len(found.rules))
        return found

    def _spend(self, work: int) -> None:
        self._work += work
        if self._work > _MOST_WORK:
            raise too_large("the tables of its atoms have too many cases")

    def _choice(self, rule: GroundRule) -> int:
        return int(self._grounded.graph.state_owner[rule.entry])

    def _families(self, handles: Iterable[int]) -> dict[str, list[int]]:
        """Atoms that differ only in their last argument, by the name that they share."""
        found = defaultdict(list)
        for handle in handles:
            if type(term := self._terms.get(handle)) is Struct:
                found[show(struct(term.name, (*term.args[:-1], Var("_"))))].append(handle)
        return {name: own for name, own in found.items() if len(own) > 1}

    def _blocks(self) -> Iterator[list[int]]:
        """Parents come first, and otherwise the order is that of the program's text."""
        sharing = defaultdict(list)
        for handle, (rules, _) in self._definitions.items():
            for choice in {self._choice(rule) for rule in rules if rule.entry != NONE}:
                sharing[choice].append(handle)
        tied = list(sharing.values())
        for name, own in self._families(self._names).items():
            if len(columns(self._job, Family(name, [Event(self._names[h], h) for h in own]))) == 1:
                tied.append(own)
        handles = sorted(self._names, key=self._place)
        number = {handle: at for at, handle in enumerate(handles)}
        pairs = [(h, parent) for h in handles for parent in self._definitions[h].parents]
        pairs += [pair for own in tied for h in own for pair in ((own[0], h), (h, own[0]))]
        ends = ints(sorted((number[a], number[b]) for a, b in pairs)).reshape(-1, 2).T.copy()
        component = strong_components(Links.between(ends[0], ends[1], len(handles)))
        for block in np.unique(component):
            yield [handles[at] for at in (component == block).nonzero()[0]]

    def _place(self, handle: int) -> tuple[float, int, int]:
        rules = self._definitions[handle].rules if handle in self._terms else []
        starts = [rule.span.start for rule in self._by_head[handle] if rules and rule.span]
        entry = min((rule.entry for rule in rules), default=0)
        return min(starts, default=math.inf), entry, handle

    def _add(self, block: list[int]) -> None:
        model, definitions = self.model, [self._definitions[handle] for handle in block]
        rules = list(dict.fromkeys(rule for each in definitions for rule in each.rules))
        read = {h: model.events[h] for each in definitions for h in each.parents if h not in block}
        parents = sorted({event.variable for event in read.values()})
        model.check_size(self._names[block[0]], parents)
        rows = []
        for values in product(*map(range, model.sizes(parents))):
            value = dict(zip(parents, values, strict=True))
            holding = {h ^ (not holds[value[v]]) for h, (v, holds) in read.items()}
            own = [
                rule._replace(body=tuple(part for part in rule.body if part not in holding))
                for rule in rules
                if not any(part ^ 1 in holding for part in rule.body)
            ]
            self._spend(len(rules) + 1)
            rows.append(self._outcomes(frozenset(block), own))
        parts = list(self._parts(block, {held for row in rows for held in row}))
        shape = [len(part.values) for part in parts]
        if len(rows) * math.prod(shape) > MOST_ENTRIES:
            raise too_large(f"`{self._names[block[0]]}` is one of {len(block):,} entangled atoms")
        joint = np.zeros((len(rows), *shape))
        for at, row in enumerate(rows):
            for held, chance in row.items():
                joint[at, *(part.values.index(held & part.handles) for part in parts)] += chance
        self._chain(parents, parts, joint.reshape(model.sizes(parents) + shape))

    def _outcomes(self, block: frozenset[int], rules: list[GroundRule]) -> _Outcomes:
        graph = self._grounded.graph
        found: _Outcomes = defaultdict(float)
        pending = [(rules, 1.0)]
        while pending:
            rules, chance = pending.pop()
            sure, possible = self._well_founded(rules)
            rules = [
                rule
                for rule in rules
                if not any(h ^ 1 in sure if h & 1 else h not in possible for h in rule.body)
            ]
            deciding = _deciding(sorted(block & possible - sure), rules, possible - sure)
            if deciding is None:
                found[block & sure] += chance
                continue
            entries = graph.states_of(ints([self._choice(deciding)])).tolist()
            for entry in (entry for entry in entries if graph.values[entry]):
                made = [r._replace(entry=NONE) if r.entry == entry else r for r in rules]
                made = [rule for rule in made if rule.entry not in entries]
                pending.append((made, chance * graph.values[entry]))
        return found

    def _well_founded(self, rules: list[GroundRule]) -> tuple[set[int], set[int]]:
        """What holds however the choices fall, and what may, by Van Gelder's alternation."""
        certain, sure = [rule for rule in rules if rule.entry == NONE], set[int]()
        while True:
            possible = self._least_model(rules, sure)
            if (more := self._least_model(certain, possible)) == sure:
                return sure, possible
            sure = more

    def _least_model(self, rules: list[GroundRule], undenied: set[int]) -> set[int]:
        found: set[int] = set()
        while True:
            self._spend(len(rules) + 1)
            new = {
                rule.head
                for rule in rules
                if all(h ^ 1 not in undenied if h & 1 else h in found for h in rule.body)
            }
            if new == found:
                return found
            found = new

    def _parts(self, block: list[int], outcomes: set[frozenset[int]]) -> Iterator[_Part]:
        """A family whose atoms exclude each other is one variable. Any other atom is its own."""
        nothing = frozenset[int]()
        exclusive: dict[int, tuple[str, list[int]]] = {}
        for name, own in self._families(block).items():
            if all(len(held.intersection(own)) < 2 for held in outcomes):
                exclusive |= dict.fromkeys(own, (name.removesuffix("(_)"), own))
        for handle in block:
            if handle not in exclusive:
                values = [frozenset([handle]), nothing][:: -1 if handle in self._denied else 1]
                yield _Part(Variable(self._names[handle], TRUTH), frozenset([handle]), values)
            elif handle == exclusive[handle][1][0]:
                name, own = exclusive[handle]
                last = {h: _last(self._terms[h]) for h in own}
                if all(type(value) is int for value in last.values()):
                    own = sorted(own, key=lambda h: int(show(last[h])))
                labels, values = [show(last[h]) for h in own], [frozenset([h]) for h in own]
                if any(held.isdisjoint(own) for held in outcomes):
                    labels, values = [*labels, "(other)"], [*values, nothing]
                if name in self._names.values() or any(
                    name == v.name for v in self.model.variables
                ):
                    name = f"{self._names[own[0]]} or another"
                yield _Part(Variable(name, list(numbered(labels))), frozenset(own), values)

    def _chain(self, parents: list[int], parts: list[_Part], joint: Floats) -> None:
        """P(a, b | parents) = P(a | parents) P(b | parents, a), less what makes no difference."""
        scope = list(parents)
        for done, part in enumerate(parts, 1):
            table = joint.sum(axis=tuple(range(len(parents) + done, joint.ndim)))
            with np.errstate(invalid="ignore"):
                factor = Factor((*scope, -1), table / table.sum(-1, keepdims=True))
            for v in scope[::-1] if len(parts) > 1 else ():
                low, high = (f.reduce(factor.table, factor.scope.index(v)) for f in _EXTREMES)
                if not (1e13 * (high - low) > high).any():
                    factor = Factor(tuple(other for other in factor.scope if other != v), high)
            table = np.nan_to_num(factor.table, nan=1 / len(part.values))  # rows that cannot occur
            scope.append(self.model.add(part.variable, factor.scope[:-1], table))
            if part.handles.isdisjoint(self._terms) and len(parts) == 1 and not (table % 1).any():
                self.model.formulas.add(scope[-1])
            for handle in part.handles:
                holds = np.array([handle in value for value in part.values])
                self.model.events[handle] = Subset(scope[-1], holds)

    def _add_potentials(self, broken: list[int], only_weighed: set[int]) -> None:
        """A formula that nothing else needs is summed out, which leaves a table on its atoms."""
        model, grounded = self.model, self._grounded
        weights: dict[int, Floats] = {}
        labels = {}
        for penalty, handle in enumerate(broken):
            variable, is_broken = model.event(handle)
            kept, lost = grounded.graph.values[ints(grounded.built.penalty_entries(ints(penalty)))]
            weights[variable] = weights.get(variable, 1.0) * np.where(is_broken, lost, kept)
            name = self._names[handle & ~1]
            name = name if handle & ~1 in self._terms else name[1:-1]
            is_named_so = (handle & ~1 in self._denied) != bool(handle & 1)
            labels[variable] = f"the soft formula {name if is_named_so else negation(name)}"
        used = {v for factor in model.conditionals.values() for v in factor.scope[:-1]}
        spare = {model.events[handle].variable for handle in only_weighed} - used
        model.formulas -= used
        for variable, weight in weights.items():
            factor = Factor((variable,), weight)
            if variable in spare:
                scope, table = model.conditionals[variable]
                factor = Factor(scope[:-1], np.array(table @ weight))
                model.variables[variable] = Variable("", ["true"])
                model.conditionals[variable] = Factor((variable,), np.ones(1))
            model.potentials.append((labels[variable], factor))


_EXTREMES = np.fmin, np.fmax


def _last(term: Term) -> Term:
    assert type(term) is Struct
    return term.args[-1]


def _deciding(heads: list[int], rules: list[GroundRule], undecided: set[int]) -> GroundRule | None:
    """A weighted rule on which one of these undecided atoms still depends."""
    by_head, seen = defaultdict(list), set(heads)
    for rule in rules:
        by_head[rule.head].append(rule)
    for head in heads:
        for rule in by_head[head]:
            if rule.entry != NONE:
                return rule
            new = {part & ~1 for part in rule.body} & undecided - seen
            seen |= new
            heads += sorted(new)
    return None
