"""From a job to the tables of its model."""

from __future__ import annotations

from collections.abc import Sequence

from plang.errors import OutOfReach
from plang.ground.program import FALSE, NONE, TRUE
from plang.syntax.program import Clause, Facts
from plang.syntax.terms import Term, compound, is_ground
from plang.tasks.steps.factors import Factored, too_large
from plang.tasks.steps.network import of_network
from plang.tasks.steps.program import of_program
from plang.theory.formulas import Event, Observation, Queries, formula_name
from plang.theory.job import Job
from plang.theory.program import as_program

_MOST_HEADS = 400


def tabulate(job: Job, queries: Queries, further: Sequence[int] = ()) -> Factored:
    """All of a network; of a program, what the job and some further handles depend on."""
    given = [Observation(*each) for each in dict.fromkeys(queries.conditions.values())]
    events = [Event(formula_name(queries, at), h) for at, h in enumerate(queries.handles)]
    for seen in separately(job, job.observations + given):
        events.append(Event(job.theory.describe(seen._replace(if_true=1.0)), seen.handle))
    job.problem([*further, *queries.mentioned])  # it refuses what has no probability yet
    grounded = job.grounded()
    if grounded.log_floor(for_rows=False):
        raise OutOfReach(
            "a threshold or a reading lies too far out in a tail for a table to show it",
            help="check its units, or leave out `--steps`",
        )
    return grounded.case(
        lambda program: of_program(job, program, events, further),
        lambda network: of_network(network, events),
    )


def separately(job: Job, observations: Sequence[Observation]) -> list[Observation]:
    """An observed conjunction of atoms is an observation of each, and of a certain fact, none."""
    rules, found = job.grounded().rules(), []

    def is_atom(handle: int) -> bool:
        return (rules.term if rules.has_clauses else rules.own_name)(handle & ~1) is not None

    for seen in observations:
        if rules.has_clauses and seen[1:4] in ((TRUE, 1, 0), (FALSE, 0, 1)):
            continue
        is_formula = seen[2:4] == (1, 0) and not seen.handle & 1 and not is_atom(seen.handle)
        own = rules.of(seen.handle) if is_formula else []
        if len(own) == 1 and own[0].entry == NONE and all(map(is_atom, own[0].body)):
            found += [Observation(rules.name(part), part) for part in own[0].body]
        else:
            found.append(seen)
    return found


def weighted_atoms(job: Job) -> list[int]:
    """The handles of a program's ground heads that have a weight, asked about or not."""
    if (theory := as_program(job.theory)) is None:
        return []
    atoms: list[Term] = []
    for statement in theory.grounder.statements:
        if isinstance(statement, Clause):
            atoms += [head.atom for head in statement.heads if head.weight is not None]
        elif isinstance(statement, Facts) and statement.weights is not None:
            atoms += [compound(statement.name, *row) for row in statement.rows[: _MOST_HEADS + 1]]
    if len(atoms := list(filter(is_ground, dict.fromkeys(atoms)))) > _MOST_HEADS:
        raise too_large(f"the program has over {_MOST_HEADS} weighted atoms")
    return [event.handle for atom in atoms for event in theory.events(atom)]
