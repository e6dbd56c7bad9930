"""The diagram of a program: a node for each variable among the atoms of its own predicates.

The work is done on copies of the theory, so that nothing that only a picture needs can spoil or
slow the model's answers.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence

from plang.arrays import ints
from plang.budget import grounding_within
from plang.errors import PlangError
from plang.ground.clauses.database import DISTRIBUTED
from plang.syntax import parse_goal, show
from plang.syntax.goals import CONNECTIVES, NOT, operands
from plang.syntax.program import Clause, Facts, Statement
from plang.syntax.terms import Term, Var, chain, compound, indicator, is_ground, list_items
from plang.syntax.unify import arguments, substitute, unify
from plang.tasks.diagram.atoms import Listing, mentions_in
from plang.tasks.diagram.continuous import continuous_variables
from plang.tasks.diagram.links import Wiring
from plang.tasks.diagram.parts import MOST_NODES, Diagram, Link, Node, NodeKind, Value, check_size
from plang.tasks.diagram.variables import Variable, family_of, variables_among
from plang.theory.formulas import asked_events
from plang.theory.job import Job
from plang.theory.program import ProgramTheory
from plang.theory.rules import atoms_below, is_visible, numbered, term_name

_ATOMS_IN_A_NODE = 20  # a generous mean, by which a vast program is refused before any real work
_SECONDS_FOR_WHOLE = 6.0  # of grounding
_DO = {("do", 1), ("do", 2)}


def program_diagram(job: Job, theory: ProgramTheory, texts: Sequence[str]) -> Diagram:
    if ("belief", 2) in theory.grounder.predicates() and not _has_weights(theory):
        message = "this program states beliefs, and has no model to draw"
        raise PlangError(message, help="`plang beliefs` says what follows from them")
    free = _unforced(theory)
    listing = Listing(free, job.budget)
    if texts:
        return _Drafting(job, free, texts).diagram([], listing)
    atoms, unlisted = listing.everything()
    seconds = min(_SECONDS_FOR_WHOLE, job.budget.time_limit / 2)
    try:
        with grounding_within(job.budget.with_time_limit(seconds)):
            diagram = _Drafting(job, free, texts, whole=True).diagram(atoms, listing)
    except PlangError as error:
        if not job.roots(job.queries(())):
            raise
        diagram = _Drafting(job, free, texts).diagram([], listing)
        note = f"only what the queries and the evidence depend on; for all of it, {error.args[0]}"
        return diagram._replace(notes=[note])
    if not unlisted:
        return diagram
    names = ", ".join(f"{name}/{arity}" for name, arity in unlisted)
    return diagram._replace(notes=[f"of {names}, only the instances that are needed"])


def _has_weights(theory: ProgramTheory) -> bool:
    return any(
        each.weights is not None if isinstance(each, Facts) else each.heads[0].weight is not None
        for each in theory.grounder.statements
        if isinstance(each, Facts | Clause)
    )


def _unforced(theory: ProgramTheory) -> ProgramTheory:
    """What is forced is certain, and so would vanish from the picture along with its links."""
    grounder, statements = theory.grounder, theory.text.statements
    written = [args[0] for name in _DO for args, _ in grounder.declared(*name)]
    if any(grounder.is_forced(atom) for each in written for atom in operands(each, NOT)):
        statements = [each for each in statements if not _is_do(each)]
    text = theory.text._replace(statements=statements)
    return ProgramTheory(text, theory.setting._replace(interventions={}))


def _is_do(statement: Statement) -> bool:
    if isinstance(statement, Facts):
        return (statement.name, statement.arity) in _DO
    return isinstance(statement, Clause) and indicator(statement.heads[0].atom) in _DO


class _Drafting:
    def __init__(
        self, job: Job, free: ProgramTheory, texts: Sequence[str], whole: bool = False
    ) -> None:
        self._job, self._theory, self._whole = job, free.regrounded(), whole
        self._grounder = grounder = self._theory.grounder
        self._own = set(grounder.predicates()) - {DISTRIBUTED}
        events = asked_events(queries := job.queries(texts, also_own=True))
        check_size(len(events) // _ATOMS_IN_A_NODE)
        asked = [self._formula(event.name) for event in events]
        seen = [self._formula(each.formula) for each in job.observations]
        self._roots = [h for formula in asked + seen for _, h in grounder.conditions(formula)]
        plain = {name for at, name in enumerate(queries.names) if at not in queries.conditions}
        answered = (f for f, event in zip(asked, events, strict=True) if event.name in plain)
        self._asked = set(self._atoms_in(answered))
        self._handles: dict[Term, int] = {}  # of the atoms that are shown
        self._ask([*self._atoms_in(asked), *self._atoms_in(seen)])
        if job.theory.has_default_queries and not texts:
            self._asked = set()
        has_stakes = whole and ("utility", 2) in self._own
        self._stakes = [payment.due for payment in grounder.payments()] if has_stakes else []
        self._sights = list(self._seen_by_decisions()) if whole else []
        self._roots += self._stakes + [handle for _, handle in self._sights]

    def _formula(self, given: Term) -> Term:
        """An event's name is text, in which `p(1) as p(X)` is about `p(1)`."""
        if type(given) is not str or (given, 0) in self._own:
            return given
        formula = parse_goal(given, "<query>", self._theory.operators)
        return arguments(formula)[0] if indicator(formula) == ("as", 2) else formula

    def _atoms_in(self, formulas: Iterable[Term]) -> Iterator[Term]:
        """A library's atom is shown where it is asked about, unless it is a plain test."""
        for formula in formulas:
            for atom in operands(formula, CONNECTIVES):
                is_named = indicator(atom) in self._own or (
                    atom is formula and term_name(atom)[:1].isalpha()
                )
                if is_named and is_ground(atom) and is_visible(atom):
                    yield atom

    def _ask(self, atoms: Iterable[Term]) -> None:
        for atom in atoms:
            if atom not in self._handles:
                ((_, self._handles[atom]),) = self._grounder.instances(atom)

    def _seen_by_decisions(self) -> Iterator[tuple[Term, int]]:
        grounder = self._grounder
        for (pattern, listed), span in grounder.declared("sees", 2):
            for decision, _ in grounder.instances(pattern, span):
                for each in list_items(listed) or ():
                    each = grounder.assigned(each, asks=False)
                    formula = substitute(each, unify(pattern, decision) or {})
                    yield from ((decision, h) for _, h in grounder.instances(formula, span))

    def _needed(self) -> dict[int, Term]:
        """By number, the named atoms that all that is shown depends on."""
        ground = self._grounder.snapshot()
        below = atoms_below(ground, ints([*self._roots, *self._handles.values()]))
        terms = ((atom, ground.atoms[atom]) for atom in below.nonzero()[0].tolist() if atom)
        return {atom: term for atom, term in terms if term is not None and is_ground(term)}

    def _ask_needed(self) -> None:
        own = [t for t in self._needed().values() if indicator(t) in self._own and is_visible(t)]
        check_size(len(own) // _ATOMS_IN_A_NODE)
        self._ask(own)

    def _variables(self, atoms: Sequence[Term], listing: Listing) -> list[Variable]:
        """A variable is shown with all its values, though only some of them may be needed."""
        check_size(max(len(atoms) // _ATOMS_IN_A_NODE, len(set(map(family_of, atoms)))))
        self._ask(atoms)
        continuous = continuous_variables(self._grounder, self._whole)
        self._roots += [handle for each in continuous for handle in each.conditions]
        self._ask_needed()
        wanted, listed = set(self._handles), set(map(indicator, atoms))
        partial = {family_of(a): a for a in wanted if family_of(a) and indicator(a) not in listed}
        check_size(len(partial))
        for atom in partial.values():
            others = listing.instances(atom, 1) or []
            self._ask(others if len(others) <= MOST_NODES else ())
        for heads in list(self._grounder.snapshot().decision_heads.values()):
            self._ask(filter(is_ground, heads))
        found = variables_among(self._job, self._theory, self._handles)
        kept = {atom for each in found if wanted & set(each.atoms) for atom in each.atoms}
        everything, self._handles = self._handles, {a: self._handles[a] for a in kept}
        self._ask_needed()
        rest = [Variable([atom]) for atom in self._handles if atom not in everything]
        return [each for each in found if any(a in self._handles for a in each.atoms)] + rest

    def diagram(self, atoms: Sequence[Term], listing: Listing) -> Diagram:
        variables = self._variables(atoms, listing)
        check_size(len(variables))
        self._ask(atom for each in variables for atom in each.atoms)
        variables = self._in_order(variables)
        continuous = continuous_variables(self._grounder, self._whole)
        ground, needed = self._grounder.snapshot(), self._needed()
        decisions = {head for heads in ground.decision_heads.values() for head in heads}
        nodes = [self._node(each, decisions) for each in variables]
        place = {atom: at for at, each in enumerate(variables) for atom in each.atoms}
        of_atom = {atom: place[term] for atom, term in needed.items() if term in place}
        of_outcome: dict[int, int] = {}
        for each in continuous:
            of_outcome |= dict.fromkeys(each.outcomes, len(nodes))
            nodes.append(Node(show(each.name), "continuous", [], details=each.distributions))
        wiring = Wiring(ground, nodes, of_atom, of_outcome)
        links = wiring.links()
        for at, each in enumerate(continuous, len(variables)):
            causes = wiring.read_by(each.conditions)
            links = self._through(at, causes, links, variables)
        for decision, handle in self._sights:
            if decision in place:
                links |= {Link(a, place[decision], "information") for a in wiring.read_by([handle])}
        if self._stakes:
            links |= {Link(a, len(nodes), "cause") for a in wiring.read_by(self._stakes)}
            nodes.append(Node("utility", "utility", []))
        check_size(len(nodes), len(links))
        titles = numbered(node.title for node in nodes)
        return Diagram([node._replace(title=next(titles)) for node in nodes], sorted(links), [])

    def _in_order(self, variables: list[Variable]) -> list[Variable]:
        """By predicate as in the text, and then as the atoms were found."""
        rank = {name: at for at, name in enumerate(self._grounder.predicates())}

        def key(variable: Variable) -> tuple[int, int, str]:
            atom = variable.atoms[0]
            return rank.get(indicator(atom) or ("", 0), len(rank)), self._handles[atom], show(atom)

        return sorted(variables, key=key)

    def _through(
        self, node: int, causes: Collection[int], links: set[Link], variables: list[Variable]
    ) -> set[Link]:
        """A comparison reads what picks its variable's distribution. That is shown as a cause of
        the variable, and of the comparing atom only if its own clauses mention it."""
        readers = {link.target for link in links if link.source == node}
        mentions = mentions_in(self._grounder.statements)

        def is_own(link: Link) -> bool:
            if max(link.source, link.target) >= len(variables):
                return True
            sources, targets = (variables[end].atoms for end in (link.source, link.target))
            return any(term_name(b) in mentions[term_name(a)] for a in sources for b in targets)

        kept = {
            link
            for link in links
            if link.source not in causes or link.target not in readers or is_own(link)
        }
        return kept | {Link(cause, node, "cause") for cause in causes if cause != node}

    def _node(self, variable: Variable, decisions: set[Term]) -> Node:
        atoms, is_complete = variable
        kind: NodeKind = "chance" if decisions.isdisjoint(atoms) else "decision"
        names, first = list(map(show, atoms)), atoms[0]
        if len(atoms) == 1:
            title, labels, otherwise = names[0], ["true"], "false"
        elif family_of(first) and len(set(map(family_of, atoms))) == 1:
            title = show(compound(term_name(first), *arguments(first)[:-1], Var()))
            labels, otherwise = [show(arguments(atom)[-1]) for atom in atoms], "(none)"
        else:
            title, labels, otherwise = " ; ".join(names), names, "(none)"
        values = [
            Value(label, atom, {other: False for other in names if other != name} | {name: True})
            for label, atom, name in zip(labels, atoms, names, strict=True)
        ]
        if not is_complete:
            none = compound("\\+", chain(atoms, ";"))
            values.append(Value(otherwise, none, dict.fromkeys(names, False)))
        return Node(title, kind, values, not self._asked.isdisjoint(atoms))
