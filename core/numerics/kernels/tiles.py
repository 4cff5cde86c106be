"""The one routine that computes kernel values, and the operands it reads."""

from typing import NamedTuple

import numpy as np

from core.numerics.arrays import Floats, Indices
from core.numerics.jit import compiled, variable
from core.numerics.lanes import (
    LOG2_E,
    Lanes,
    absolute,
    if_greater,
    lane_count,
    load,
    power_of_two,
    store,
    zeros,
)
from core.numerics.products import TILE_HEIGHT, six_rows

LINEAR, POLY, SIGMOID, COSINE, RBF, LAPLACIAN, CHI2 = range(7)
"""Those from RBF on are functions of a distance, and the others of an inner product."""
KINDS = {
    "linear": LINEAR,
    "poly": POLY,
    "polynomial": POLY,
    "sigmoid": SIGMOID,
    "cosine": COSINE,
    "rbf": RBF,
    "laplacian": LAPLACIAN,
    "chi2": CHI2,
}

TILE_WIDTH = 512
GROUP = 64  # packed rows are padded to, and tiles start at, multiples of this
_LEAST_NORMAL = 2.0**-1022


class Kernel(NamedTuple):
    """A kernel function."""

    kind: int
    gamma: float = 1.0
    coef0: float = 0.0
    degree: float = 1.0
    subtract: bool = False
    """Whether dense distances come from differences: for RBF, when inner products would cancel."""
    logarithm: bool = False
    """Whether a function of a distance is left as minus gamma times that, with no exponential."""


class Rows(NamedTuple):
    """The operand that is read row by row: a dense part, and a CSR part of the rarer columns."""

    dense: Floats
    indptr: Indices
    indices: Indices
    values: Floats
    norms: Floats
    """Distances from 0 (for RBF, squared), without the dense part if the kernel subtracts."""


class Packed(NamedTuple):
    """The operand that is read a lane for each row: dense panels, and a CSC part."""

    panels: Floats
    """`panels[p, k, i]` is column `k` of row `p * lanes + i`."""
    indptr: Indices
    indices: Indices
    values: Floats
    norms: Floats


@compiled
def tile_width(packed: Packed) -> int:
    """How many packed rows a tile spans, so that their panels stay in the level-2 cache."""
    fitting = 196_608 // (packed.panels.itemsize * max(packed.panels.shape[1], 1))
    return int(min(max(fitting // GROUP, 1) * GROUP, TILE_WIDTH))


@compiled
def fill_tile(
    kernel: Kernel,
    rows: Rows,
    top: int,
    height: int,
    packed: Packed,
    left: int,
    width: int,
    cursors: Indices,
    fresh: bool,
    tile: Floats,
) -> None:
    """Set `tile[r, c]` to the kernel of row `top + r` and packed row `left + c`.

    `cursors` holds, for each stored value of `rows`, how far its column has been read. A sweep
    over the packed rows goes left to right, and sets `fresh` on the tiles it starts with.
    """
    if height == TILE_HEIGHT and not kernel.subtract:
        depth = rows.dense.shape[1]
        strides = (left * depth, depth, lane_count(tile), depth)
        six_rows(rows.dense, top, packed.panels, strides, width, tile)
    else:
        kind = kernel.kind if kernel.subtract else variable(LINEAR)
        for r in range(height):
            _one_row(kind, rows.dense, top + r, packed.panels, left, width, tile, r)
    for r in range(height):
        if rows.values.size:
            _add_sparse(kernel.kind, rows, top + r, packed, left, width, cursors, fresh, tile, r)
        apply_kernel(
            kernel, rows.norms[top + r], packed.norms, left, width, tile, r * tile.shape[1]
        )


@compiled
def _one_row(
    kind: int, dense: Floats, row: int, panels: Floats, left: int, width: int, tile: Floats, r: int
) -> None:
    depth, lanes = dense.shape[1], lane_count(tile)
    step = depth * lanes
    # Minus half a distance stands in for the inner product.
    factor = 1.0 if kind == LINEAR else -0.5
    for c in range(0, width, 4 * lanes):
        s0 = s1 = s2 = s3 = zeros(tile)
        for k in range(depth):
            a, at = dense[row, k], (left + c) * depth + k * lanes
            b0, b1 = load(panels, at), load(panels, at + step)
            b2, b3 = load(panels, at + 2 * step), load(panels, at + 3 * step)
            if kind == LINEAR:
                s0, s1, s2, s3 = s0 + b0 * a, s1 + b1 * a, s2 + b2 * a, s3 + b3 * a
            elif kind == RBF:
                b0, b1, b2, b3 = b0 - a, b1 - a, b2 - a, b3 - a
                s0, s1, s2, s3 = s0 + b0 * b0, s1 + b1 * b1, s2 + b2 * b2, s3 + b3 * b3
            elif kind == LAPLACIAN:
                s0, s1 = s0 + absolute(b0 - a), s1 + absolute(b1 - a)
                s2, s3 = s2 + absolute(b2 - a), s3 + absolute(b3 - a)
            else:
                s0, s1 = s0 + _chi2_term(b0, a), s1 + _chi2_term(b1, a)
                s2, s3 = s2 + _chi2_term(b2, a), s3 + _chi2_term(b3, a)
        at = r * tile.shape[1] + c
        store(tile, at, s0 * factor)
        store(tile, at + lanes, s1 * factor)
        store(tile, at + 2 * lanes, s2 * factor)
        store(tile, at + 3 * lanes, s3 * factor)


@compiled
def _chi2_term(b: Lanes, a: float) -> Lanes:
    return (b - a) * ((b - a) / (b + max(a, _LEAST_NORMAL)))


@compiled
def _add_sparse(
    kind: int,
    rows: Rows,
    row: int,
    packed: Packed,
    left: int,
    width: int,
    cursors: Indices,
    fresh: bool,
    tile: Floats,
    r: int,
) -> None:
    for p in range(rows.indptr[row], rows.indptr[row + 1]):
        column, value = rows.indices[p], rows.values[p]
        at, end = cursors[p], packed.indptr[column + 1]
        if fresh:
            at, high = packed.indptr[column], end
            while left and at < high:
                middle = (at + high) // 2
                at, high = (middle + 1, high) if packed.indices[middle] < left else (at, middle)
        while at < end and packed.indices[np.uintp(at)] < left + width:
            place = np.uintp(at)  # unsigned indices skip the test for counting from the end
            other = packed.values[place]
            shared = value * other
            if kind == LAPLACIAN:  # half of what the two norms count and the distance does not
                shared = (abs(value) + abs(other) - abs(value - other)) / 2
            tile[r, np.uintp(packed.indices[place] - left)] += shared
            at += 1
        cursors[p] = at


@compiled
def apply_kernel(
    kernel: Kernel, norm: float, norms: Floats, left: int, width: int, tile: Floats, start: int
) -> None:
    """Turn one row of inner products into kernel values."""
    lanes = lane_count(tile)
    if kernel.kind >= RBF:
        rate = kernel.gamma * (1.0 if kernel.logarithm else LOG2_E)
        # Two short loops overlap more iterations in the CPU than one long one.
        for c in range(0, width, lanes):
            z = (load(tile, start + c) * 2.0 - (load(norms, left + c) + norm)) * rate
            store(tile, start + c, if_greater(z, 0.0, 0.0, z))
        for at in range(start, start + width * (not kernel.logarithm), lanes):
            store(tile, at, power_of_two(load(tile, at)))
    elif kernel.kind == POLY and kernel.degree % 1:
        row = tile[start // tile.shape[1]]
        for c in range(width):
            row[c] = (row[c] * kernel.gamma + kernel.coef0) ** kernel.degree
    elif kernel.kind in (POLY, SIGMOID):
        degree = int(kernel.degree)
        for at in range(start, start + width, lanes):
            z = load(tile, at) * kernel.gamma + kernel.coef0
            store(tile, at, _power(z, degree) if kernel.kind == POLY else _tanh(z))


@compiled
def _power(base: Lanes, degree: int) -> Lanes:
    result = if_greater(base, base, base, 1.0)  # 1 in every lane
    while degree:
        if degree & 1:
            result = result * base
        base = base * base
        degree >>= 1
    return result


@compiled
def _tanh(z: Lanes) -> Lanes:
    sign = if_greater(z, 0.0, 1.0, -1.0)
    decay = power_of_two(z * sign * (-2 * LOG2_E))
    return sign * (1.0 - decay) / (1.0 + decay)
