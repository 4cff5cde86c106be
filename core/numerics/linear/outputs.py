"""Products of dense rows with a model of several outputs, which share each load of a row."""

import numpy as np

from core.numerics.arrays import Array, Floats
from core.numerics.jit import compiled, compiled_sum, variable
from core.numerics.lanes import DOUBLES, flat
from core.numerics.products import TILE_HEIGHT, add_scaled, six_rows
from core.numerics.threads import sum_ranges

_BLOCK_CELLS = 2**12


def product_cost(X: Array, outputs: int) -> float:
    """Roughly the nanoseconds of one product."""
    return float(len(X) * (X.shape[1] * (0.3 + 0.3 * -(-outputs // DOUBLES)) + outputs))


def gathered(
    X: Array, factors: Floats, most: int, squared: bool = False, model: Floats | None = None
) -> Floats:
    """For each column of `factors`, the sum of the rows (or of their squares) times it, each row
    ending in a 1. With a model, the factors are a curvature to apply to its scores."""
    (rows, outputs), size = factors.shape, X.shape[1] + 1
    length, lanes = -(-size // TILE_HEIGHT) * TILE_HEIGHT, -(-outputs // DOUBLES) * DOUBLES
    height = max(_BLOCK_CELLS // (length + lanes) // TILE_HEIGHT, 4) * TILE_HEIGHT
    weights = np.zeros((0 if model is None else length, lanes))
    if model is not None:
        weights[:size, :outputs] = model[:, :size].T

    def part(start: int, stop: int) -> Floats:
        block, sums = np.zeros((height, length)), np.zeros((length, lanes))
        buffers = (block, np.zeros((height, lanes)), np.empty((TILE_HEIGHT, lanes)))
        _gather(X[start:stop], factors[start:stop], squared, weights, buffers, sums)
        return sums

    cost = product_cost(X, outputs) * (1 if model is None else 2)
    return sum_ranges(part, rows, cost, most)[:size, :outputs].T


@compiled
def _gather(
    X: Array,
    factors: Floats,
    squared: bool,
    weights: Floats,
    buffers: tuple[Floats, Floats, Floats],
    sums: Floats,
) -> None:
    block, moves, tile = buffers
    zero, one, (length, lanes) = variable(0), variable(1), sums.shape
    for first in range(0, len(X), len(block)):
        count = min(len(block), len(X) - first)
        for k in range(count):
            source, target = X[first + k], block[k]
            for j in range(source.size):
                target[j] = np.float64(source[j]) * (source[j] if squared else 1.0)
            target[source.size] = 1.0
        for top in range(0, count if weights.size else 0, TILE_HEIGHT):
            six_rows(block, top, weights, (zero, one, lanes, X.shape[1] + 1), lanes, moves[top:])
        _couple(factors[first : first + count], weights.size > 0, moves)
        across = block[:count].T
        for top in range(0, length, TILE_HEIGHT):
            six_rows(across, top, moves, (zero, one, lanes, count), lanes, tile)
            add_scaled(flat(tile), 1.0, flat(sums[top : top + TILE_HEIGHT]))


@compiled_sum
def _couple(factors: Floats, are_curvature: bool, moves: Floats) -> None:
    for i in range(len(factors)):
        own, bends, total, mean = moves[i], factors[i], 0.0, 0.0
        for m in range(bends.size if are_curvature else 0):
            total, mean = total + bends[m], mean + bends[m] * own[m]
        mean = mean / total if total else 0.0
        for m in range(bends.size):
            own[m] = bends[m] * (own[m] - mean if are_curvature else 1.0)
