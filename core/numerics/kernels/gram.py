"""A training set's kernel matrix, which is never held whole unless it was given whole."""

from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from core.numerics.arrays import Floats, Indices, Mask
from core.numerics.finite import require_finite
from core.numerics.jit import compiled, variable
from core.numerics.kernels.operands import (
    NO_ROWS,
    NOTHING_PACKED,
    Layout,
    entry_cost,
    padded,
    take_rows,
)
from core.numerics.kernels.tiles import (
    GROUP,
    LINEAR,
    POLY,
    RBF,
    TILE_WIDTH,
    Kernel,
    Packed,
    Rows,
    fill_tile,
    tile_width,
)
from core.numerics.lanes import aligned, scratch
from core.numerics.products import TILE_HEIGHT, add_scaled
from core.numerics.threads import map_ranges, thread_count

_CACHED_COST = 0.4  # nanoseconds to read one cached value
_DEAR = 5.0  # values that cost more are computed in whole tiles, and all kept while there is room


class Block(NamedTuple):
    """A small kernel matrix. Row `i` is `values[slots[i]]`, or yet to be computed if that is -1."""

    values: Floats
    slots: Indices
    diagonal: Floats
    kernel: Kernel
    rows: Rows
    packed: Packed
    cursors: Indices


class Gram(Protocol):
    """What a solver needs of a kernel matrix."""

    cost: float
    """Roughly the nanoseconds that one value takes."""

    def take(self, chosen: Indices, budget: float) -> "Gram":
        """The matrix of the chosen rows, which may keep `budget` bytes of values."""

    def block(self, chosen: Indices) -> Block:
        """The matrix of a few rows, for a compiled solver."""

    def add_columns(self, chosen: Indices, weights: Floats, reused: Mask, out: Floats) -> float:
        """Add `K[:, chosen] @ weights` to `out`, and return the cost in nanoseconds a row.

        `reused` marks every column that is likely to be asked for again.
        """

    def spare(self, wanted: float) -> float:
        """Make `wanted` bytes of the budget free if possible; return how many are."""


class KernelGram:
    """Computes values as they are needed, and keeps reused columns within a budget."""

    def __init__(self, layout: Layout, rows: Rows, budget: float = 0) -> None:
        self._layout, self._rows, self._budget = layout, rows, budget
        self._size = len(rows.norms)
        self._cache = np.empty((0, self._size))
        self._owners = np.empty(0, np.intp)
        self.cost = entry_cost(rows)

    @cached_property
    def _packed(self) -> Packed:
        return self._layout.pack(self._rows)

    def take(self, chosen: Indices, budget: float) -> "KernelGram":
        return KernelGram(self._layout, take_rows(self._rows, chosen), budget)

    def block(self, chosen: Indices) -> Block:
        part, size = self.take(chosen, 0), chosen.size
        kernel, rows, diagonal = self._layout.kernel, part._rows, aligned((padded(size),))
        _fill_diagonal(kernel, rows.norms, diagonal)
        require_finite(diagonal)
        values, slots = aligned((size, padded(size)), make=np.empty), np.full(size, -1)
        if self.cost > _DEAR:
            kept = self._slots_of(chosen)
            held, missing = np.flatnonzero(kept >= 0), np.flatnonzero(kept < 0)
            slots[held], slots[missing] = np.arange(held.size), np.arange(held.size, size)
            _gather(self._cache, kept[held], chosen, values)
            if missing.size:
                values[held.size :, size:], weights = 0, np.zeros(missing.size)
                part._sweep(
                    take_rows(rows, missing), weights, slots[missing], values, np.zeros(size)
                )
        packed = part._packed if slots.min() < 0 else NOTHING_PACKED
        return Block(
            values, slots, diagonal, kernel, rows, packed, np.empty(rows.values.size, np.intp)
        )

    def add_columns(self, chosen: Indices, weights: Floats, reused: Mask, out: Floats) -> float:
        if self._layout.kernel.kind == LINEAR:
            combined = self._layout.combine(take_rows(self._rows, chosen), weights)
            self._sweep(combined, np.ones(1), np.full(1, -1), self._cache, out)
            return 4 * self.cost
        slots = self._slots_of(chosen)
        held = slots >= 0
        if held.any():
            kept, scale = slots[held], weights[held]
            map_ranges(
                lambda start, stop: _add_kept(self._cache, kept, scale, start, stop, out),
                self._size,
                kept.size * self._size * _CACHED_COST,
                multiple=TILE_WIDTH,
            )
            chosen, weights = chosen[~held], weights[~held]
        places = self._admit(chosen, reused)
        self._sweep(take_rows(self._rows, chosen), weights, places, self._cache, out)
        return float(chosen.size * self.cost + held.sum() * _CACHED_COST)

    def spare(self, wanted: float) -> float:
        if self._budget - 8 * self._size * self._owners.size < min(wanted, self._budget / 2):
            self._cache, self._owners = np.empty((0, self._size)), self._owners[:0]
        return self._budget - 8 * self._size * self._owners.size

    def _slots_of(self, chosen: Indices) -> Indices:
        slots = np.full(self._size, -1)
        slots[self._owners] = np.arange(self._owners.size)
        return slots[chosen]

    def _admit(self, chosen: Indices, reused: Mask) -> Indices:
        """Give reused columns a place in the cache, unused or held by a column no longer reused."""
        places = np.full(chosen.size, -1)
        capacity = min(int(self._budget / (8 * self._size)), self._size)
        if not capacity or not (self.cost > _DEAR or reused.any()):
            return places
        if not len(self._cache):
            self._cache = np.empty((capacity, self._size))
        wanting, used = np.flatnonzero(reused[chosen]), self._owners.size
        stale, unused = np.flatnonzero(~reused[self._owners]), np.arange(used, capacity)
        free = np.concatenate((stale, unused))
        if self.cost > _DEAR and unused.size >= chosen.size:
            wanting, free = np.arange(chosen.size), unused
        free = free[: wanting.size]
        places[wanting[: free.size]] = free
        self._owners = np.resize(self._owners, max(used, free.max(initial=-1) + 1))
        self._owners[free] = chosen[wanting[: free.size]]
        return places

    def _sweep(
        self, rows: Rows, weights: Floats, places: Indices, keep: Floats, out: Floats
    ) -> None:
        kernel, packed = self._layout.kernel, self._packed

        def part(start: int, stop: int) -> None:
            cursors = np.empty(rows.values.size, np.intp)
            _add_computed(kernel, rows, weights, places, packed, start, stop, cursors, keep, out)

        # Each part searches the sparse columns afresh, so sparse rows get few.
        most = 2 * thread_count() if rows.values.size else 32
        map_ranges(
            part, self._size, weights.size * self._size * self.cost, multiple=GROUP, most=most
        )


class GivenGram:
    """Some rows and columns of a kernel matrix that the caller computed."""

    cost = 3.0

    def __init__(self, matrix: Floats, chosen: Indices | None = None) -> None:
        self._matrix = matrix
        self._chosen = np.arange(len(matrix)) if chosen is None else chosen

    def take(self, chosen: Indices, budget: float) -> "GivenGram":
        return GivenGram(self._matrix, self._chosen[chosen])

    def block(self, chosen: Indices) -> Block:
        size = chosen.size
        values, diagonal = aligned((size, padded(size)), make=np.empty), aligned((padded(size),))
        _gather(self._matrix, self._chosen[chosen], self._chosen[chosen], values)
        diagonal[:size] = values.diagonal()
        slots = np.arange(size)
        return Block(
            values, slots, diagonal, Kernel(LINEAR), NO_ROWS, NOTHING_PACKED, NO_ROWS.indices
        )

    def add_columns(self, chosen: Indices, weights: Floats, reused: Mask, out: Floats) -> float:
        rows = self._chosen[chosen]
        map_ranges(
            lambda a, b: _add_gathered(self._matrix, rows, weights, self._chosen[a:b], out[a:b]),
            out.size,
            chosen.size * out.size,
        )
        return float(chosen.size)

    def spare(self, wanted: float) -> float:
        return wanted


class RepeatedGram:
    """A matrix in which several variables stand for one row, whose values are computed once."""

    def __init__(self, distinct: Gram, rows: Indices) -> None:
        self._distinct, self._rows, self._size = distinct, rows, int(rows.max()) + 1
        self.cost = distinct.cost

    def take(self, chosen: Indices, budget: float) -> "RepeatedGram":
        distinct, rows = np.unique(self._rows[chosen], return_inverse=True)
        return RepeatedGram(self._distinct.take(distinct, budget), rows)

    def block(self, chosen: Indices) -> Block:
        return self._distinct.block(self._rows[chosen])

    def add_columns(self, chosen: Indices, weights: Floats, reused: Mask, out: Floats) -> float:
        merged = np.bincount(self._rows[chosen], weights).astype(float, copy=False)
        moved = np.flatnonzero(merged)
        sums = np.zeros(self._size)
        wanted = np.zeros(self._size, bool)
        wanted[self._rows[reused]] = True
        cost = self._distinct.add_columns(moved, merged[moved], wanted, sums)
        out += sums[self._rows]
        return cost

    def spare(self, wanted: float) -> float:
        return self._distinct.spare(wanted)


def _gather(matrix: Floats, rows: Indices, columns: Indices, values: Floats) -> None:
    """Fill the first rows of `values` from scattered cells of a matrix."""
    cost = 4 * rows.size * columns.size
    map_ranges(lambda a, b: _gather_rows(matrix, rows[a:b], columns, values[a:b]), rows.size, cost)


@compiled
def fetch_row(block: Block, row: int, filled: int) -> int:
    """Compute a row of the block if it is missing; return how many slots are then filled."""
    if block.slots[row] >= 0:
        return filled
    block.slots[row] = filled
    one, zero, fresh = variable(1), variable(0), row >= 0
    width, place = block.slots.size, block.values[filled:]
    fill_tile(
        block.kernel, block.rows, row, one, block.packed, zero, width, block.cursors, fresh, place
    )
    return filled + 1


@compiled
def _fill_diagonal(kernel: Kernel, norms: Floats, diagonal: Floats) -> None:
    for i in range(norms.size):
        z = kernel.gamma * norms[i] + kernel.coef0
        if kernel.kind == RBF:
            diagonal[i] = 1.0
        elif kernel.kind == LINEAR:
            diagonal[i] = norms[i]
        else:
            diagonal[i] = z**kernel.degree if kernel.kind == POLY else np.tanh(z)


@compiled
def _add_computed(
    kernel: Kernel,
    rows: Rows,
    weights: Floats,
    places: Indices,
    packed: Packed,
    start: int,
    stop: int,
    cursors: Indices,
    keep: Floats,
    out: Floats,
) -> None:
    tile = scratch(packed.panels, TILE_HEIGHT, TILE_WIDTH)
    step = tile_width(packed)
    for left in range(start, stop, step):
        width = min(step, stop - left)
        for top in range(0, weights.size, TILE_HEIGHT):
            height = min(TILE_HEIGHT, weights.size - top)
            fill_tile(kernel, rows, top, height, packed, left, width, cursors, left == start, tile)
            for r in range(height):
                add_scaled(tile[r], weights[top + r], out[left : left + width])
                if places[top + r] >= 0:
                    kept = keep[places[top + r], left:]
                    for c in range(width):
                        kept[c] = tile[r, c]


@compiled
def _add_kept(
    cache: Floats, slots: Indices, weights: Floats, start: int, stop: int, out: Floats
) -> None:
    whole, sums = slots.size // 4 * 4, out[start:stop]
    for i in range(0, whole, 4):  # four streams from memory overlap
        a, b = cache[slots[i], start:], cache[slots[i + 1], start:]
        c, d = cache[slots[i + 2], start:], cache[slots[i + 3], start:]
        p, q, r, s = weights[i], weights[i + 1], weights[i + 2], weights[i + 3]
        for j in range(sums.size):
            sums[j] += p * a[j] + q * b[j] + r * c[j] + s * d[j]
    for i in range(whole, slots.size):
        add_scaled(cache[slots[i], start:], weights[i], sums)


@compiled
def _gather_rows(matrix: Floats, rows: Indices, columns: Indices, values: Floats) -> None:
    for i in range(rows.size):
        source, target, padding = matrix[rows[i]], values[i], values[i, columns.size :]
        for j in range(columns.size):
            target[j] = source[np.uintp(columns[j])]
        for j in range(padding.size):
            padding[j] = 0.0


@compiled
def _add_gathered(
    matrix: Floats, rows: Indices, weights: Floats, columns: Indices, out: Floats
) -> None:
    for i in range(rows.size):
        for c in range(columns.size):
            out[c] += weights[i] * matrix[rows[i], columns[c]]
