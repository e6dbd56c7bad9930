"""The gates among the clauses: variables without weights, that others give exactly one value.

A gate that no other clause reads has no effect on the count, so it is dropped with its clauses, and
then perhaps its inputs. That is done once before the search, and again in each branch.
"""

from __future__ import annotations

import numpy as np

from plang.arrays import Bools, Ints, lengths, owners
from plang.graph.dependencies import Links, strong_components, take_links
from plang.infer.dpll.cdcl import NONE
from plang.infer.dpll.cnf import Cnf, implications, tidied
from plang.infer.dpll.definitions import (
    MOST_CLAUSES,
    Rests,
    are_refuted,
    has_resolvent,
    new_rests,
    take_rests,
)
from plang.kernel import inlined_kernel

_WEIGHED, _PENDING, _READ, _DROPPED = range(4)


def without_unread(cnf: Cnf) -> Cnf:
    """This needs no order, so it also finds the parities, which might face any way."""
    (start, literals), count = cnf.clauses, cnf.variable_count
    having = Links.between(literals >> 1, owners(start), count)
    is_live = np.ones(len(start) - 1, dtype=np.bool_)
    status, pending = np.where(cnf.is_plain, _PENDING, _WEIGHED), cnf.is_plain.nonzero()[0]
    run = _drop_unread.for_steps(10 * len(literals))
    run(cnf.clauses, having, lengths(having.start), new_rests(count), is_live, status, pending)
    clauses = take_links(cnf.clauses, is_live.nonzero()[0])
    return cnf._replace(clauses=clauses).within(status != _DROPPED)


@inlined_kernel
def _drop_unread(
    clauses: Links,
    having: Links,
    uses: Ints,
    rests: Rests,
    is_live: Bools,
    status: Ints,
    pending: Ints,
) -> None:
    height = len(pending)
    while height:
        height -= 1
        variable, count = pending[height], 0
        status[variable] = _READ
        if uses[variable] > MOST_CLAUSES:
            continue
        for clause in having.target[having.start[variable] : having.start[variable + 1]]:
            if is_live[clause]:
                rests.clauses[count], count = clause, count + 1
        if not (take_rests(rests, count, clauses, variable) and _is_definition(rests, count)):
            continue
        status[variable] = _DROPPED
        for clause in rests.clauses[:count]:
            is_live[clause] = False
            for literal in clauses.target[clauses.start[clause] : clauses.start[clause + 1]]:
                uses[literal >> 1] -= 1
                if status[literal >> 1] == _READ:
                    status[literal >> 1], pending[height] = _PENDING, literal >> 1
                    height += 1


def _is_definition(rests: Rests, count: int) -> bool:
    for one in range(count):
        for other in range(one):
            if has_resolvent(rests, one, other):
                return False
    return are_refuted(rests, count)


def with_inputs_first(cnf: Cnf) -> Cnf:
    """Renumbered, so that what looks like a conjunction follows its parts. Any order is sound."""
    count, (start, literals) = cnf.variable_count, cnf.clauses
    clause = owners(start)
    is_output = cnf.is_plain[literals >> 1] & (lengths(start) > 2)[clause]
    places = Links.between(literals[is_output], is_output.nonzero()[0], 2 * count)
    _keep_conjunctions.for_steps(4 * len(literals))(
        cnf.clauses, clause, places, implications(cnf), np.full(2 * count, NONE), is_output
    )
    parts = take_links(cnf.clauses, clause[is_output])
    outputs = literals[is_output][owners(parts.start)] >> 1
    order = np.lexsort(
        (strong_components(Links.between(outputs, parts.target >> 1, count)), cnf.is_plain)
    )
    renumbered = Links(start, 2 * order.argsort()[literals >> 1] + (literals & 1))
    weight = cnf.weight.reshape(-1, 2)[order].ravel()
    return Cnf(tidied(renumbered, 2 * count), weight, cnf.factors)


@inlined_kernel
def _keep_conjunctions(
    clauses: Links, clause: Ints, places: Links, implied: Links, denier: Ints, is_output: Bools
) -> None:
    """Keep the places whose literal denies each other literal of its clause."""
    for literal in range(len(denier)):
        denier[literal] = literal
        for other in implied.target[implied.start[literal] : implied.start[literal + 1]]:
            denier[other ^ 1] = literal
        for place in places.target[places.start[literal] : places.start[literal + 1]]:
            for own in range(clauses.start[clause[place]], clauses.start[clause[place] + 1]):
                if denier[clauses.target[own]] != literal:
                    is_output[place] = False
                    break


def gates_of(cnf: Cnf) -> Ints:
    """Per clause: the gate that it helps to define, which is its highest variable, or NONE."""
    (start, literals), count = cnf.clauses, cnf.variable_count
    highest = literals[start[1:] - 1] >> 1
    own, gate = cnf.is_plain[highest].nonzero()[0], np.full(len(highest), NONE)
    candidates = Links.between(highest[own], own, count)
    _find_gates.for_steps(10 * len(literals))(cnf.clauses, candidates, new_rests(count), gate)
    return gate


@inlined_kernel
def _find_gates(clauses: Links, candidates: Links, rests: Rests, gate: Ints) -> None:
    for variable in range(len(candidates.start) - 1):
        own = candidates.target[candidates.start[variable] : candidates.start[variable + 1]]
        count = len(own) if len(own) <= MOST_CLAUSES else 0
        for rest in range(count):
            rests.clauses[rest] = own[rest]
        count = _without_constraints(rests, count, clauses, variable)
        if are_refuted(rests, count) and not _is_told_by_pairs(rests, count, clauses):
            for clause in rests.clauses[:count]:
                gate[clause] = variable


def _without_constraints(rests: Rests, count: int, clauses: Links, variable: int) -> int:
    """Keep clauses that leave the variable at least one value, and give their count."""
    for left in range(count, 0, -1):
        if not take_rests(rests, left, clauses, variable):
            break
        constraint = _likeliest_constraint(rests, left)
        if constraint == NONE:
            return left
        rests.clauses[constraint] = rests.clauses[left - 1]
    return 0


def _is_told_by_pairs(rests: Rests, count: int, clauses: Links) -> bool:
    """Whether two clauses of two refute each other, so that no long one need have their input."""
    true = false = 0
    for rest, clause in enumerate(rests.clauses[:count]):
        if clauses.start[clause + 1] - clauses.start[clause] == 2:
            true, false = true | rests.masks[rest, 0], false | rests.masks[rest, 1]
    return bool(true & false)


def _likeliest_constraint(rests: Rests, count: int) -> int:
    """Among those with a resolvent: the rest that fits those of the other sign worst."""
    found, worst = NONE, -count
    for rest in range(count):
        resolvents = opposite = 0
        for other in range(count):
            resolvents += has_resolvent(rests, rest, other)
            opposite += rests.sign[rest] != rests.sign[other]
        if resolvents and 2 * resolvents - opposite > worst:
            found, worst = rest, 2 * resolvents - opposite
    return found
