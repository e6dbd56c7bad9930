"""Collapsing: sum out the variables that would only slow a chain down.

What is left is the *core*, which the chain walks. The tables that a *collapsed* variable had when
it was summed out give its exact distribution, given the core and those collapsed later. Summing out
a derived atom removes its determinism, and a collapsed variable adds no autocorrelation of its own.
Each round sums out many variables at once, no two of which share a table.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from plang.arrays import Bools, Floats, Ints, distinct, lengths, owners, take_rows
from plang.budget import Budget
from plang.errors import ImpossibleEvidence, OutOfReach
from plang.graph.dependencies import Links, parents, reachable, strong_components, take_links
from plang.graph.edit import renumber
from plang.graph.factor_graph import FactorGraph
from plang.infer.ordering import Hypergraph, best_elimination
from plang.infer.sampling.potentials import (
    Potentials,
    add_up,
    entry_counts,
    row_sums,
    sum_out_last,
    unions,
    with_last,
)

_MOST_TABLES = 24  # a variable in more tables than this is not worth examining
_LEAST_SHARE = 1 / 500  # of the tables: a round that sums out fewer variables is the last
_MOST_ENTRIES = 1 << 24  # tables stop growing when they hold this many in all


class Limits(NamedTuple):
    """How hard a sampler works against the tables that tie their variables together."""

    tie: float  # the least range of log weights at which a table is a tie
    table: int  # the most entries in a table made by summing out a tied variable
    block: int  # the most entries in one step of a block's exact draw
    whole: int = 0  # the most entries in all, for summing out every variable


class CollapsedVariables(NamedTuple):
    """Variables in the order in which they can be drawn, each from the sum of its own tables."""

    variables: Ints
    tables: Potentials
    owner: Ints  # per table: a variable


class CollapsedModel(NamedTuple):
    """The core, and the collapsed ones that a wanted variable needs, numbered afresh."""

    number: Ints  # per variable of the graph: its number here, or -1
    sizes: Ints  # per variable
    variables: Ints  # those of the core
    core: Potentials  # levelled
    collapsed: CollapsedVariables
    log_scale: float  # the graph's log Z is this much more than the core's


def collapse(
    graph: FactorGraph, wanted: Ints, pinned: Ints, limits: Limits, budget: Budget
) -> CollapsedModel:
    """Collapse a graph without gates. The `pinned` variables stay in the core."""
    sizes, rng = graph.sizes, np.random.default_rng(0)
    core, barren = _split_off_barren(graph, pinned)
    rounds, is_pinned = [barren], np.bincount(pinned, minlength=len(sizes)) > 0
    fingerprint = rng.integers(1 << 46, size=len(sizes))  # equal sums suggest equal scopes
    core, forced, log_scale = _tidy(core, sizes, fingerprint, is_pinned)
    place = None if len(pinned) else _whole_order(core, sizes, limits, budget)
    while core.table_count:
        budget.check("preparing to sample")
        rank = _preference(core, sizes, limits, rng) if place is None else place
        chosen = _first(core, np.where(is_pinned, np.inf, rank))
        core, summed = _sum_out(core, sizes, chosen)
        rounds += [forced, summed]
        core, forced, taken_out = _tidy(core, sizes, fingerprint, is_pinned)
        log_scale += taken_out
        gone = len(summed.variables) + len(forced.variables)
        if place is None and gone <= _LEAST_SHARE * core.table_count:
            break
    needed = is_pinned.copy()
    needed[wanted] = needed[core.scopes.target] = True
    collapsed = _needed_collapsed([*rounds, forced], needed, graph)
    in_no_table = ~needed & (
        np.bincount(
            np.concatenate([part.variables for part in (*rounds, forced)]), minlength=len(sizes)
        )
        == 0
    )
    log_scale += float(np.log(sizes[in_no_table]).sum())
    number, sizes = renumber(needed), sizes[needed]
    needed[collapsed.variables] = False
    variables, tables, owner = collapsed
    collapsed = CollapsedVariables(number[variables], tables.renumbered(number), number[owner])
    return CollapsedModel(
        number, sizes, number[needed], core.renumbered(number), collapsed, log_scale
    )


def _split_off_barren(graph: FactorGraph, pinned: Ints) -> tuple[Potentials, CollapsedVariables]:
    """A variable with no potential at or below it simply follows its own conditional table."""
    tables, links = graph.tables, parents(graph)
    weighed = tables.scope[~tables.conditional[owners(tables.scope_start)]]
    upstream = reachable(links, np.append(weighed, pinned))
    child = tables.scope[tables.scope_start[1:] - 1]
    is_barren = tables.conditional & ~upstream[child]
    barren = is_barren.nonzero()[0]
    barren = barren[strong_components(links)[child[barren]].argsort()]
    everything = Potentials.of(graph)
    collapsed = CollapsedVariables(child[barren], everything.take(barren), child[barren])
    return everything.take((~is_barren).nonzero()[0]), collapsed


def _tidy(
    core: Potentials, sizes: Ints, fingerprint: Ints, is_pinned: Bools
) -> tuple[Potentials, CollapsedVariables, float]:
    """Fix each variable that has one state left, add up the tables that share a scope, and level
    them. The last result is what that takes from log Z."""
    forced, world = _forced(core, sizes, is_pinned)
    table, scope = owners(core.scopes.start), core.scopes.target
    is_open = world[scope] < 0
    key = row_sums(core.scopes.start, fingerprint[scope] * is_open)
    _, group, members = np.unique(key, return_inverse=True, return_counts=True)
    changes = members[group] > 1
    changes[table[~is_open]] = True
    changed = core.take(changes.nonzero()[0])
    groups, host = np.unique(group[changes], return_inverse=True)
    is_open = world[changed.scopes.target] < 0
    pairs = host[owners(changed.scopes.start)][is_open], changed.scopes.target[is_open]
    merged = add_up(changed, host, unions(*pairs, len(groups), len(sizes)), sizes, world)
    core = Potentials.join([core.take((~changes).nonzero()[0]), merged])
    if (taken_out := float(core.highest().sum())) == -np.inf:
        raise ImpossibleEvidence("the evidence is impossible: no world satisfies it")
    return core.take(lengths(core.scopes.start).nonzero()[0]).levelled(), forced, taken_out


def _forced(core: Potentials, sizes: Ints, is_pinned: Bools) -> tuple[CollapsedVariables, Ints]:
    """The variables to which a table of their own leaves one state; per variable, that or -1."""
    possible = row_sums(core.value_start, np.isfinite(core.logs))
    is_free = row_sums(core.scopes.start, is_pinned[core.scopes.target]) == 0
    tables = core.take(((lengths(core.scopes.start) == 1) & (possible == 1) & is_free).nonzero()[0])
    owner = tables.scopes.target
    world = np.full(len(sizes), -1)
    world[owner] = np.isfinite(tables.logs).nonzero()[0] - tables.value_start[:-1]
    return CollapsedVariables(distinct(owner, len(sizes)), tables, owner), world


def _whole_order(core: Potentials, sizes: Ints, limits: Limits, budget: Budget) -> Floats | None:
    """Per variable: its place in an order that sums them all out within the limit, if one does."""
    if limits.whole <= 256 * core.table_count:  # not worth the search
        return None
    try:
        order = best_elimination(Hypergraph(sizes, *core.scopes), budget, limit=limits.whole).order
    except OutOfReach:
        return None
    return order.argsort().astype(np.float64)


def _preference(core: Potentials, sizes: Ints, limits: Limits, rng: np.random.Generator) -> Floats:
    """Per variable: lower for a smaller table left behind, and infinite if it is to stay.

    That table must be no larger than one that it replaces, unless it undoes a tie.
    """
    count, scope, table = len(sizes), core.scopes.target, owners(core.scopes.start)
    eligible = (np.bincount(scope, minlength=count) <= _MOST_TABLES) & (limits.table > 0)
    entries = entry_counts(_neighbours(core, eligible), sizes)
    room = lengths(core.value_start)
    if len(core.logs) < _MOST_ENTRIES:
        room = np.maximum(room, limits.table * (core.ties() >= limits.tie))
    allowed = np.zeros(count, dtype=np.int64)
    np.maximum.at(allowed, scope, room[table])
    return np.where(eligible & (entries <= allowed), entries + rng.random(count), np.inf)


def _first(core: Potentials, rank: Floats) -> Bools:
    """Per variable: whether it is in some table, and has the lowest rank in each of its tables."""
    scope_start, scope = core.scopes
    lowest = np.minimum.reduceat(rank[scope], scope_start[:-1]).repeat(lengths(scope_start))
    first = np.zeros(len(rank), dtype=np.bool_)
    first[scope] = True
    first[scope[rank[scope] > lowest]] = False
    return first & np.isfinite(rank)


def _neighbours(core: Potentials, among: Bools) -> Links:
    """From each of some variables to the others in its tables."""
    scope_start, scope = core.scopes
    start, items = take_rows(scope_start, owners(scope_start)[among[scope]])
    centre, other = scope[among[scope]].repeat(lengths(start)), scope[items]
    return unions(centre[centre != other], other[centre != other], len(among), len(among))


def _sum_out(
    core: Potentials, sizes: Ints, is_chosen: Bools
) -> tuple[Potentials, CollapsedVariables]:
    chosen = is_chosen.nonzero()[0]
    host = np.maximum.reduceat(renumber(is_chosen)[core.scopes.target], core.scopes.start[:-1])
    spent, kept = core.take((host >= 0).nonzero()[0]), core.take((host < 0).nonzero()[0])
    hosts = with_last(take_links(_neighbours(spent, is_chosen), chosen), chosen)
    products = add_up(spent, host[host >= 0], hosts, sizes, np.zeros_like(sizes))
    rest = Potentials.join([kept, sum_out_last(products, sizes)])
    return rest, CollapsedVariables(chosen, products, chosen)


def _needed_collapsed(
    rounds: list[CollapsedVariables], needed: Bools, graph: FactorGraph
) -> CollapsedVariables:
    """The collapsed ones that `needed` variables depend on, all of which are added to `needed`."""
    barren = np.zeros_like(needed)
    barren[rounds[0].variables] = True
    links = parents(graph)
    child = owners(links.start)
    upward = Links.between(child[barren[child]], links.target[barren[child]], len(needed))
    needed |= reachable(upward, needed.nonzero()[0])
    kept = []
    for variables, tables, owner in rounds:
        used = needed[owner].nonzero()[0]
        kept.append(
            CollapsedVariables(variables[needed[variables]], tables.take(used), owner[used])
        )
        needed[kept[-1].tables.scopes.target] = True
    kept.reverse()
    return CollapsedVariables(
        np.concatenate([part.variables for part in kept]),
        Potentials.join([part.tables for part in kept]).levelled(),
        np.concatenate([part.owner for part in kept]),
    )
