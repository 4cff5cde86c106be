"""Finds the best split of a node.

Each row adds an amount to one slot: its weight to its class, or its weighted error to the only one.
Gini impurity is the squared error of the classes' indicators, so one criterion serves both.
"""

import math
from typing import NamedTuple

import numpy as np

from core.numerics.arrays import Array, Floats, Indices
from core.numerics.jit import compiled, variable
from core.numerics.trees.ranks import BUCKETS, ROW, Ranks, gather_keys, sort_keys

_TIE = 1e-10  # of a node's impurity: a split that gains no more than this over another is its equal


class Rules(NamedTuple):
    """What limits a tree. Weights and gains are shares of the tree's whole weight."""

    entropy: bool
    columns: int
    depth: int
    leaves: int
    """The most leaves, or 0 for any number."""
    split_rows: int
    leaf_rows: int
    leaf_weight: float
    gain: float


class Sample(NamedTuple):
    """A tree's rows, and the room to split them in."""

    slots: Array
    values: Floats
    """What a row adds for each unit of its weight."""
    loads: Floats
    """The weight and the amount of each row."""
    homes: Array
    sums: Floats
    """By slot: the node's amounts, those left of the split, and those a sparse column lacks."""
    keys: Indices
    buckets: Array
    columns: Array
    state: Array
    """That of the random numbers."""

    @classmethod
    def of(cls, slots: Array, count: int, values: Floats, width: int, state: Array) -> "Sample":
        """Room for rows that have these of `count` slots. Their weights are still to be set."""
        return cls(
            slots,
            values,
            np.zeros((slots.size, 2)),
            np.full(slots.size, -1, np.int32),
            np.empty((3, count)),
            np.empty((2, slots.size + 1), np.intp),
            np.empty(BUCKETS, np.int32),
            np.arange(width, dtype=np.int32),
            state,
        )


@compiled
def uniform(state: Array) -> float:
    """A random number from 0 up to 1: Steele, Lea and Flood's SplitMix (2014)."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    mixed = (state[0] ^ state[0] >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ mixed >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return float(np.intp((mixed ^ mixed >> np.uint64(31)) >> np.uint64(11)) * 2.0**-53)


@compiled
def add_up(sample: Sample, rows: Array) -> float:
    """Set the node's sums of weighted values, and return its weight."""
    sums, weight = sample.sums[0], 0.0
    for c in range(sums.size):
        sums[c] = 0.0
    for row in rows:
        weight += sample.loads[row, 0]
        sums[sample.slots[row]] += sample.loads[row, 0] * sample.values[row]
    return weight


@compiled
def best_split(
    data: Ranks, sample: Sample, rules: Rules, rows: Array, node: int
) -> tuple[float, int, int, int, bool]:
    """The gain, the column or -1 if there is no split, the ranks on either side of the cut, and
    whether a gap goes left."""
    weight, impurity = _weigh(sample, rules, rows, node)
    best, column, below, above, gaps_left = -_TIE * impurity, -1, 0, 0, False
    if impurity <= 0 or weight < 2 * rules.leaf_weight:
        return best, column, below, above, gaps_left
    columns, keys, any_varies = sample.columns, sample.keys, False
    for tried in range(columns.size):
        if tried >= rules.columns and any_varies:
            break
        drawn = tried + int(uniform(sample.state) * (columns.size - tried))
        j, columns[drawn] = columns[drawn], columns[tried]
        columns[tried] = j
        count = gather_keys(data, j, rows, sample.homes, node, keys[0])
        line = sort_keys(keys, count, sample.buckets)
        if line < 0:
            continue
        any_varies, ordered, gaps = True, keys[line, :count], variable(0)
        if np.isnan(data.levels[data.starts[j] + j + (ordered[-1] >> 32)]):
            while ordered[-1 - gaps] >> 32 == ordered[-1] >> 32:
                gaps += 1
        for turn in range(1 + (gaps > 0)):
            if turn:  # the gaps come first instead of last
                for p in range(count):
                    keys[1 - line, p] = ordered[p - gaps]
                ordered = keys[1 - line, :count]
            margin = (best, _TIE * impurity)
            gain, cut, left = _scan(sample, rules, ordered, turn * gaps, rows.size, weight, margin)
            if cut >= 0:
                best, column, below, above = gain, j, ordered[cut] >> 32, ordered[cut + 1] >> 32
                gaps_left = turn > 0 if gaps else left > weight / 2 * (1 + _TIE)
    return best, column, below, above, gaps_left


@compiled
def _bent(amount: float, entropy: bool) -> float:
    if entropy:
        return amount * math.log2(amount) if amount > 0 else 0.0
    return amount * amount


@compiled
def _purity(bent: float, weight: float, entropy: bool) -> float:
    """Minus the weight times the impurity, but for what no split changes."""
    return bent - _bent(weight, entropy) if entropy else bent / weight


@compiled
def _weigh(sample: Sample, rules: Rules, rows: Array, node: int) -> tuple[float, float]:
    """Set the amounts and their sums. Return the weight, and that times the impurity."""
    weight, sums, first = add_up(sample, rows), sample.sums[0], rows[0]
    mean, squares, amounts, mixed = sums[0] / weight if sums.size == 1 else 0.0, 0.0, 0.0, False
    for row in rows:
        error = sample.values[row] - mean
        sample.loads[row, 1], sample.homes[row] = sample.loads[row, 0] * error, node
        squares, amounts = squares + sample.loads[row, 1] * error, amounts + sample.loads[row, 1]
        mixed |= sample.slots[row] != sample.slots[first]
        mixed |= sample.values[row] != sample.values[first]
    if sums.size == 1:
        sums[0] = amounts
    bent = 0.0
    for c in range(sums.size):
        bent += _bent(sums[c], rules.entropy)
    return weight, mixed * (squares * (not rules.entropy) - _purity(bent, weight, rules.entropy))


@compiled
def _scan(
    sample: Sample,
    rules: Rules,
    keys: Indices,
    first: int,
    rows: int,
    weight: float,
    margin: tuple[float, float],
) -> tuple[float, int, float]:
    """Of the cuts after the `first` key or a later one, the best that beats a gain by a margin: its
    gain, the last key left of it or -1, and the weight there."""
    totals, lefts, lacking, entropy = sample.sums[0], sample.sums[1], sample.sums[2], rules.entropy
    left = right = held = 0.0
    for c in range(totals.size):
        lefts[c], right = 0.0, right + _bent(totals[c], entropy)
    before = _purity(right, weight, entropy)
    best, cut, cut_weight, passed = before + margin[0], -1, 0.0, 0
    for p in range(keys.size - 1):
        row = keys[p] & ROW
        if row != ROW:
            load, own = sample.loads[np.uintp(row)], np.uintp(sample.slots[np.uintp(row)])
            held, passed, amount, earlier = held + load[0], passed + 1, load[1], lefts[own]
            lefts[own], rest = earlier + amount, totals[own] - earlier
            left += _bent(earlier + amount, entropy) - _bent(earlier, entropy)
            right += _bent(rest - amount, entropy) - _bent(rest, entropy)
        else:  # every row but those still to come is now on the left
            held, passed, left, right = weight, rows - (keys.size - 1 - p), 0.0, 0.0
            for slot in range(totals.size):
                lacking[slot] = 0.0
            for key in keys[p + 1 :]:
                held -= sample.loads[key & ROW, 0]
                lacking[sample.slots[key & ROW]] += sample.loads[key & ROW, 1]
            for slot in range(totals.size):
                lefts[slot] = totals[slot] - lacking[slot]
                left += _bent(lefts[slot], entropy)
                right += _bent(lacking[slot], entropy)
        if keys[p] >> 32 != keys[p + 1] >> 32:
            purity = _purity(left, held, entropy) + _purity(right, weight - held, entropy)
            if (
                purity > best + margin[1] * (cut >= 0 or margin[0] > -margin[1])
                and p >= first
                and min(passed, rows - passed) >= rules.leaf_rows
                and min(held, weight - held) >= max(rules.leaf_weight, 1e-13 * weight)
            ):
                best, cut, cut_weight = purity, p, held
    return best - before, cut, cut_weight
