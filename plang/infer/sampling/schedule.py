"""The flat schedule of one sweep of Gibbs sampling, and what it is predicted to cost.

A block is drawn exactly, by bucket elimination (Dechter, 1999) in every lane at once: each *step*
adds up the tables and messages of one variable and sums it out, and then the steps are walked
backwards to draw the values. A single variable is a block of one step.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from plang.arrays import Bools, Floats, Ints, group_by, ints, lengths, owners, ragged, starts
from plang.budget import Budget
from plang.graph.dependencies import Links, join_links, take_links
from plang.infer.sampling.blocks import Block
from plang.infer.sampling.collapse import CollapsedModel
from plang.infer.sampling.potentials import align, entry_counts, row_sums, with_last

# Rows of `Scratch.rows` with a fixed use. The weights of one variable's states follow them.
HIGHEST, TOTAL, SHARE, WEIGHTS = range(4)
_MILD = 64.0  # the range of log weights up to which single precision can take differences
_BYTES_PER_OFFSET = 32  # while it is made, beside those of a schedule that it replaces


class Terms(NamedTuple):
    """What the steps add up: tables of the model, or messages of earlier steps."""

    start: Ints  # per step, and one past the last
    offset_start: Ints  # per term
    offset: Ints  # per entry of the term's step: an entry of the tables, or the row of a message
    held: Links  # from each term to its variables outside the block
    stride: Ints  # per item of `held`


class Pairs(NamedTuple):
    """The mild tables over two Boolean variables, as what they add to the log odds of each.

    A variable that is drawn alone reads these, which is several times as fast as the tables.
    """

    neighbours: Links  # from each variable
    first_log: int  # among the logs of a sweep come a bias per variable, then a coupling per link

    @classmethod
    def of(cls, model: CollapsedModel, first_log: int) -> tuple[Pairs, Floats]:
        tables, count = model.core.take(are_pairs(model).nonzero()[0]), len(model.sizes)
        ends = tables.scopes.target
        neither, only_second, only_first, both = tables.logs.reshape(-1, 4).T
        biases = np.column_stack([only_first - neither, only_second - neither]).ravel()
        couplings = (neither + both - only_first - only_second).repeat(2)
        start, order = group_by(ends, count)
        logs = np.concatenate(
            [np.bincount(ends, biases, count), couplings[order]], dtype=np.float64
        )
        return cls(Links(start, ends[order ^ 1]), first_log), logs


def are_pairs(model: CollapsedModel) -> Bools:
    core = model.core
    is_pair = (lengths(core.scopes.start) == 2) & (lengths(core.value_start) == 4)
    is_boolean = model.sizes[core.scopes.target[core.scopes.start[:-1]]] == 2
    return is_pair & is_boolean & (core.depth() <= _MILD)


class SweepOrder(NamedTuple):
    """A step owns one row for each joint value of its `rest` and its variable, which is fastest,
    and then the rows of its message: one for each joint value of `rest`."""

    sizes: Ints  # per variable
    block_start: Ints  # per block, and one past the last: steps
    variable: Ints  # per step
    rest: Links  # from each step to the later variables of the block that it touches
    first_row: Ints  # per step
    entries: Ints  # per step
    first_slot: Ints  # per step: where in `slot` its states start, or -1 if it is not tallied
    tables: Terms
    messages: Terms
    collapsed: int = 0  # how many of the last blocks
    first_alone: int = 1 << 62  # from this step on, the tables leave out the `Pairs`


def schedule_of(model: CollapsedModel, blocks: list[Block], budget: Budget) -> SweepOrder:
    """These blocks, then singly the rest of the core, then the collapsed ones.

    Entries are numbered through the core's tables and on through those of the collapsed ones.
    """
    sizes, collapsed = model.sizes, model.collapsed
    blocked = ints([variable for block in blocks for variable in block])
    single = model.variables[~np.isin(model.variables, blocked)]
    variable = np.concatenate([blocked, single, collapsed.variables])
    steps, alone = len(variable), len(variable) - len(blocked)
    block_start = starts(np.concatenate([[len(block) for block in blocks], np.ones(alone)]))
    block = owners(block_start)
    rest_start, rest_items = ragged([rest for block in blocks for rest in block.values()])
    rest = Links(np.pad(rest_start, (0, alone), mode="edge"), rest_items)
    cliques = with_last(rest, variable)
    entries = entry_counts(cliques, sizes)
    row_start = starts(entries + entries // sizes[variable])
    first_row = WEIGHTS + sizes.max(initial=0) + row_start[:-1] - row_start[block_start[block]]
    last_step = np.zeros_like(sizes)
    last_step[variable] = np.arange(steps)
    is_last = last_step[variable] == np.arange(steps)

    # A table belongs to the first step of a block that mentions it.
    incident = model.core.scopes.reversed(len(sizes))
    start, table = take_links(incident, variable[: steps - len(collapsed.variables)])
    step = owners(start)
    is_read = (step < len(blocked)) | ~are_pairs(model)[table]
    step, table = step[is_read], table[is_read]
    first = np.unique(block[step] * model.core.table_count + table, return_index=True)[1]
    table = np.concatenate([table[first], model.core.table_count + np.arange(len(collapsed.owner))])
    step = np.concatenate([step[first], last_step[collapsed.owner]])
    scopes = join_links([model.core.scopes, collapsed.tables.scopes])
    ends = model.core.value_start[:-1], len(model.core.logs) + collapsed.tables.value_start[:-1]
    budget.check("Gibbs sampling", memory=_BYTES_PER_OFFSET * int(entries[step].sum()))
    tables = _terms(scopes, np.concatenate(ends), table, step, cliques, sizes)

    # A message goes to the step of the first variable that it mentions.
    sender = lengths(rest.start).nonzero()[0]
    keys = block * len(sizes) + variable
    order = keys.argsort()
    addresses = block[sender] * len(sizes) + rest.target[rest.start[sender]]
    receiver = order[keys[order].searchsorted(addresses)]
    messages = _terms(rest, first_row + entries, sender, receiver, cliques, sizes)

    first_slot = np.where(is_last, starts(sizes)[variable], -1)
    return SweepOrder(
        sizes,
        block_start,
        variable,
        rest,
        first_row,
        entries,
        first_slot,
        tables,
        messages,
        len(collapsed.variables),
        len(blocked),
    )


def regrowth_of(model: CollapsedModel, blocks: list[Ints]) -> SweepOrder:
    """Steps without messages, in which a table belongs to the last of a block that mentions it."""
    core, sizes, variable = model.core, model.sizes, np.concatenate(blocks)
    block_start, steps = starts([len(block) for block in blocks]), len(variable)
    incident = core.scopes.reversed(len(sizes))
    start, table = take_links(incident, variable)
    step, table = owners(start)[::-1], table[::-1]
    last = np.unique(owners(block_start)[step] * core.table_count + table, return_index=True)[1]
    rest = Links(np.zeros(steps + 1, dtype=np.int64), ints())
    cliques = with_last(rest, variable)
    tables = _terms(core.scopes, core.value_start, table[last], step[last], cliques, sizes)
    messages = _terms(rest, ints(), ints(), ints(), cliques, sizes)
    first_row, uncounted = np.full(steps, WEIGHTS + sizes.max()), np.full(steps, -1)
    return SweepOrder(
        sizes, block_start, variable, rest, first_row, sizes[variable], uncounted, tables, messages
    )


def _terms(
    scopes: Links, first_entry: Ints, source: Ints, step: Ints, cliques: Links, sizes: Ints
) -> Terms:
    """The terms by which each `step` adds its `source`, one of the scopes."""
    start, source = Links.between(step, source, len(cliques.start) - 1)
    own = take_links(scopes, source)
    offset_start, offset, stride = align(own, owners(start), cliques, sizes)
    offset += first_entry[source].repeat(lengths(offset_start))
    is_held = stride > 0
    held = Links(starts(row_sums(own.start, is_held)), own.target[is_held])
    return Terms(start, offset_start, offset, held, stride[is_held])


def row_count(schedule: SweepOrder) -> int:
    return int((schedule.first_row + 2 * schedule.entries).max(initial=WEIGHTS))


def sweep_seconds(schedule: SweepOrder, pairs: Pairs | None = None) -> float:
    """The predicted time of one sweep."""
    tables = schedule.tables
    gathered = lengths(tables.offset_start) @ (lengths(tables.held.start) > 1)
    added = len(tables.offset) + len(schedule.messages.offset)
    if pairs:
        added += lengths(pairs.neighbours.start)[schedule.variable[schedule.first_alone :]].sum()
    steps, entries = len(schedule.variable), schedule.entries.sum()
    uncached = max(0, len(tables.offset_start) - 100_000)
    return float(1e-6 + 1e-9 * (30 * (gathered + uncached) + 5 * added + 15 * entries + 50 * steps))
