"""A program's queries and evidence, from their terms to ground formulas."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING

from plang.arrays import ints, ragged
from plang.budget import collector_paused, grounding_budget
from plang.errors import PlangError, Span
from plang.ground.arithmetic import finite_number
from plang.ground.grounder import Grounder
from plang.ground.program import FALSE
from plang.ground.queries.asking import refuse_binding
from plang.kernel import foresee
from plang.syntax import show
from plang.syntax.terms import Struct, Term, indicator, is_ground, struct
from plang.syntax.unify import substitute, unify
from plang.theory.formulas import Event, Observation, Queries, no_truth_value
from plang.theory.grounded import GroundedProgram

if TYPE_CHECKING:
    from plang.formats.networks.dimacs_reader import Clauses

DECLARATIONS = {"query", "evidence"}
_STEPS_PER_LITERAL = 1000  # of a CNF, in all the passes before and around its search


@collector_paused()
def queries_of(
    grounder: Grounder, declared: Iterable[tuple[tuple[Term, ...], Span | None]]
) -> Queries:
    sources: list[tuple[int, Term, Span | None]] = []
    names, handles, conditions, _ = found = Queries([], [], {}, sources)
    instances, random = grounder.instances, grounder.random_variables
    for (query,), span in declared:
        sources.append((len(names), query, span))
        if random and random.is_named(query) and indicator(query) not in grounder.predicates():
            hint = f"compare it with a number, or use `plang distribution FILE {show(query)}`"
            raise PlangError(
                f"`{show(query)}` is a number, and so neither true nor false", span, hint
            )
        if not (type(query) is Struct and query.name == "|" and len(query.args) == 2):
            for term, handle in instances(query, span) or [(query, FALSE)]:
                names.append(show(term))
                handles.append(handle)
            continue
        formula, given = query.args
        for term, handle in instances(formula, span) or [(formula, FALSE)]:
            bound = substitute(given, unify(formula, term) or {})
            given_instances = grounder.conditions(bound, span)
            for condition, condition_handle in given_instances or [(bound, FALSE)]:
                conditions[len(names)] = Event(show(condition), condition_handle)
                names.append(show(struct("|", (term, condition))))
                handles.append(handle)
    return found


def told_apart(
    grounder: Grounder, queries: Queries, grounded: Callable[[], GroundedProgram]
) -> Queries:
    """`p(X)` and `p(1)` are two calls. Where they differ, the first gives `p(1) as p(X)`."""
    names, sources = queries.names, queries.sources
    general = [number for number, source in enumerate(sources) if not is_ground(source[1])]
    if not general or len(sources) == 1 or len(set(names)) == len(names):
        return queries
    ends = [*(start for start, _, _ in sources[1:]), len(names)]
    doubtful = {
        position: sources[number][1]
        for number in general
        if not grounder.is_declarative(sources[number][1])
        for position in range(sources[number][0], ends[number])
    }
    places: dict[str, list[int]] = {}
    for position, name in enumerate(names):
        places.setdefault(name, []).append(position)
    if not doubtful:
        return queries
    names, is_same = list(names), partial(grounded().is_same, budget=grounding_budget())
    for position, query in doubtful.items():
        own = queries.sides(position)
        rivals = (queries.sides(other) for other in places[names[position]])
        if not all(all(map(is_same, own, rival)) for rival in rivals):
            names[position] += f" as {show(query)}"
    return queries._replace(names=names)


@collector_paused()
def evidence_of(grounder: Grounder, declarations: Grounder) -> list[Observation]:
    """What `declarations` says was seen, about the program of `grounder`."""
    found = []
    for (formula,), span in declarations.each_declared("evidence", 1, grounder):
        found += observations(grounder, formula, 1.0, 0.0, span)
    for (formula, value), span in declarations.each_declared("evidence", 2, grounder):
        if value not in ("true", "false", "none"):
            raise no_truth_value(show(value), span)
        if value != "none":
            found += observations(
                grounder, formula, 1.0 * (value == "true"), 1.0 * (value == "false"), span
            )
    for (formula, *weights), span in declarations.each_declared("likelihood", 3, grounder):
        if_true, if_false = (_likelihood(weight, span) for weight in weights)
        found += observations(grounder, formula, if_true, if_false, span)
    return found


@collector_paused()
def clause_evidence(grounder: Grounder, clauses: Clauses | None) -> list[Observation]:
    """That each clause of a CNF file holds."""
    if clauses is None:
        return []
    start, literals = ragged(clauses.literals)
    foresee(_STEPS_PER_LITERAL * len(literals))
    atoms = ints([handle for atom in clauses.atoms for _, handle in grounder.instances(atom)])
    handles = grounder.disjunctions(start, atoms[abs(literals) - 1] ^ (literals < 0))
    columns = zip(clauses.texts(), handles.tolist(), clauses.spans, strict=True)
    return [Observation(text, handle, 1.0, 0.0, span) for text, handle, span in columns]


def observations(
    grounder: Grounder, formula: Term, if_true: float, if_false: float, span: Span | None
) -> list[Observation]:
    """Evidence with variables is about every instance."""
    refuse_binding(formula, span)
    while type(formula) is Struct and formula.name == "\\+" and len(formula.args) == 1:
        formula, if_true, if_false = formula.args[0], if_false, if_true
    if if_false:
        instances = grounder.instances(formula, span) or [(formula, FALSE)]
        return [Observation(term, handle, if_true, if_false, span) for term, handle in instances]
    seen = grounder.observations(formula, span) or [(formula, FALSE)]
    return [Observation(term, handle, if_true, 0.0, span) for term, handle in seen]


def _likelihood(weight: Term, span: Span) -> float:
    value = finite_number(weight, "as a likelihood", span)
    if value < 0:
        raise PlangError(f"a likelihood cannot be {show(weight)}", span, "it is a number from 0 up")
    return value
