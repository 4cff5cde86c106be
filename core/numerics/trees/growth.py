"""Grows one tree on weighted rows."""

from typing import NamedTuple

import numpy as np

from core.numerics.arrays import Array, Floats
from core.numerics.jit import compiled, variable
from core.numerics.trees.ranks import Ranks, rank_at
from core.numerics.trees.splits import Rules, Sample, add_up, best_split, uniform
from core.numerics.trees.walk import CHILD, QUESTION, Trees

_START, _STOP, _DEPTH, _COLUMN, _BELOW, _ABOVE, _GAPS_LEFT = range(7)


class Tree(NamedTuple):
    """A tree, and the gain of each split with its column."""

    nodes: Trees
    columns: Array
    gains: Floats


def draw_counts(cumulative: Floats, draws: int, state: Array) -> Floats:
    """How often each row is drawn, with chances in proportion to the steps of `cumulative`."""
    counts = np.zeros(cumulative.size)
    _draw(cumulative, draws, state, counts)
    return counts


def grow(data: Ranks, sample: Sample, rules: Rules, weights: Floats) -> Tree:
    """The tree of the rows that have weight."""
    sample.loads[:, 0] = weights / weights.sum()
    rows = np.flatnonzero(sample.loads[:, 0]).astype(np.int32)
    most = 2 * rows.size
    links, cuts, spans = np.empty((most, 2), np.int32), np.empty(most), np.empty(most, np.int32)
    nodes = Trees(np.zeros(1, np.int32), links, cuts, spans, np.empty(most, np.int32), cuts.copy())
    plans, gains = np.empty((most, 7), np.int32), np.empty(most)
    count = _grow(data, sample, rules, rows, plans, gains, np.empty(most, np.int32), nodes)
    _fill_leaves(sample, rows, plans[:count], nodes)
    split, entries = np.flatnonzero(links[:count, CHILD] != np.arange(count)), spans[count]
    sizes = (1, count, count, count + 1, entries, entries)
    trimmed = Trees(*(part[:size].copy() for part, size in zip(nodes, sizes, strict=True)))
    return Tree(trimmed, plans[split, _COLUMN], np.maximum(gains[split], 0))


@compiled
def _draw(cumulative: Floats, draws: int, state: Array, counts: Floats) -> None:
    for _ in range(draws):
        share = uniform(state)
        point = share * cumulative[-1]
        row = int(share * counts.size)  # which is right where the chances are equal
        if cumulative[row] <= point or (row and cumulative[row - 1] > point):
            row, span = 0, counts.size
            while span > 1:
                half = span >> 1
                row, span = row + half * (cumulative[row + half - 1] <= point), span - half
        counts[row] += 1


@compiled
def _grow(
    data: Ranks,
    sample: Sample,
    rules: Rules,
    rows: Array,
    plans: Array,
    gains: Floats,
    waiting: Array,
    nodes: Trees,
) -> int:
    """Return the number of nodes. If the leaves are limited, the best split goes first."""
    plans[0, _START], plans[0, _STOP], plans[0, _DEPTH] = 0, rows.size, 0
    count, assessed, pending = 1, variable(0), 0
    while True:
        for node in range(assessed, count):
            plan, own = plans[node], rows[plans[node, _START] : plans[node, _STOP]]
            nodes.links[node, QUESTION], nodes.links[node, CHILD], nodes.cuts[node] = (
                1,
                node,
                np.inf,
            )
            if plan[_DEPTH] < rules.depth and own.size >= max(
                rules.split_rows, 2 * rules.leaf_rows
            ):
                found = best_split(data, sample, rules, own, node)
                gains[node], plan[_COLUMN], plan[_BELOW], plan[_ABOVE], plan[_GAPS_LEFT] = found
                waiting[pending] = node
                pending += found[1] >= 0 and max(found[0], 0.0) >= rules.gain
        if not pending or count == 2 * rules.leaves - 1:
            return count
        pending, assessed = pending - 1, count
        for k in range(pending if rules.leaves else 0):
            if gains[waiting[k]] > gains[waiting[pending]]:
                waiting[k], waiting[pending] = waiting[pending], waiting[k]
        node = waiting[pending]
        plan = plans[node]
        middle = _divide(data, rows, plan, sample.keys[0])
        nodes.links[node, QUESTION] = 2 * plan[_COLUMN] + plan[_GAPS_LEFT]
        nodes.links[node, CHILD], nodes.cuts[node] = count, _cut(data, plan)
        for start, stop in ((np.intp(plan[_START]), middle), (middle, np.intp(plan[_STOP]))):
            plans[count, _START], plans[count, _STOP] = start, stop
            plans[count, _DEPTH], count = plan[_DEPTH] + 1, count + 1


@compiled
def _cut(data: Ranks, plan: Array) -> float:
    """Halfway between the two values. A cut between values and gaps passes every value."""
    levels = data.levels[data.starts[plan[_COLUMN]] + plan[_COLUMN] :]
    below, above = levels[plan[_BELOW]], levels[plan[_ABOVE]]
    middle = below / 2 + above / 2
    return np.inf if np.isnan(above) else float(middle if below <= middle < above else below)


@compiled
def _divide(data: Ranks, rows: Array, plan: Array, spare: Array) -> int:
    """Put the rows that go left first, in their order; return where the others begin."""
    j, low, high = plan[_COLUMN], np.intp(plan[_START]), 0
    levels = data.levels[data.starts[j] + j :]
    for p in range(plan[_START], plan[_STOP]):
        row, rank = rows[p], rank_at(data, j, rows[p])
        left = (rank <= plan[_BELOW]) | (plan[_GAPS_LEFT] > 0 and np.isnan(levels[rank]))
        rows[low], spare[high] = row, row
        low, high = low + left, high + 1 - left
    for p in range(high):
        rows[low + p] = spare[p]
    return int(low)


@compiled
def _fill_leaves(sample: Sample, rows: Array, plans: Array, nodes: Trees) -> None:
    entries = nodes.spans[0] = 0
    for node in range(len(plans)):
        if nodes.links[node, CHILD] == node:
            weight = add_up(sample, rows[plans[node, _START] : plans[node, _STOP]])
            for c in range(sample.sums.shape[1]):
                if sample.sums[0, c]:
                    nodes.slots[entries], nodes.values[entries] = c, sample.sums[0, c] / weight
                    entries += 1
        nodes.spans[node + 1] = entries
