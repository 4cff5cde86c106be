"""The exact step under the L1 penalty, from the Hessian."""

import numpy as np

from core.numerics.arrays import Floats, Indices
from core.numerics.jit import compiled
from core.numerics.linear.design import BIAS, FREE, LEVEL, Design
from core.numerics.linear.hessians import solve_tied
from core.numerics.products import add_scaled

_PATIENCE = 2e8  # nanoseconds, after which a step is taken as it stands


def exact_step(
    matrix: Floats, gradient: Floats, model: Floats, design: Design
) -> tuple[Floats, bool]:
    """The step to the least of the quadratic plus the penalty, and whether it got there.

    Coordinate descent guesses the signs. Then the quadratic is solved for those signs, and they
    are put right one at a time, as in Lee, Battle, Raina and Ng's feature-sign search (2006).
    """
    new, prices, ties = model.copy(), np.ones(model.shape), np.zeros(model.shape)
    # Without a centre the bias only scales the level, which can then be penalised in its place.
    prices[:, LEVEL], prices[:, BIAS] = 1 / design.scaling if design.scaling else np.inf, np.inf
    flat, start, slopes = new.ravel(), model.ravel(), gradient.ravel()
    tied = design.is_centred and design.scaling != FREE
    if tied:
        prices[0, LEVEL], prices[0, BIAS], ties[0] = 0, 1, design.tie
    else:
        _descend_matrix(matrix, slopes.copy(), prices.ravel(), flat)
        if design.scaling == FREE:
            prices[:, LEVEL] = 0
        prices[0, BIAS], ties[0, BIAS] = 0, 1  # a tie that binds nothing else
    price, tie = prices.ravel(), ties.ravel()
    signs = np.sign(flat) * ((price > 0) & (price < np.inf))
    spent, exact = 0.0, False
    while not exact and spent < _PATIENCE:
        (held,) = ((price == 0) | (signs != 0)).nonzero()
        spent += 50_000 + flat.size**2 + held.size**2 * (15 + held.size / 30)
        pulls = (slopes + matrix @ (flat - start))[held] + signs[held] * price[held]
        move, multiplier = solve_tied(
            matrix[held][:, held].copy(), np.zeros(held.size), pulls, tie[held]
        )
        length = _advance(held, move, signs, flat)
        exact = length == 0  # the one just added is turned back, so it was only rounding
        if length < 1:
            continue
        pulls = slopes + matrix @ (flat - start) + multiplier * tie
        excess = np.abs(pulls) - price * (1 + 1e-9)
        excess[held] = 0
        if exact := bool(excess.max() <= 0):
            break
        scale = np.sqrt(matrix.diagonal() + matrix[LEVEL, LEVEL] * tie**2)
        worst = (excess / np.where(scale > 0, scale, 1.0)).argmax()
        signs[worst] = -np.sign(pulls[worst])
    if not tied:
        new[:, BIAS] = new[:, LEVEL] / (design.scaling or 1.0)
    return new - model, exact


@compiled
def _advance(held: Indices, move: Floats, signs: Floats, weights: Floats) -> float:
    """Move up to the first change of sign, and drop that weight; return the share of the move."""
    length, first = 1.0, -1
    for k in range(held.size):
        if move[k] * signs[held[k]] < 0 and -weights[held[k]] / move[k] < length:
            length, first = -weights[held[k]] / move[k], held[k]
    for k in range(held.size):
        weights[held[k]] += length * move[k]
    if first >= 0:
        weights[first] = signs[first] = 0.0
    return length


@compiled
def shrunk_weight(weight: float, slope: float, bend: float, price: float) -> float:
    """The least point of a parabola plus a price on the size."""
    pulled = weight * bend - slope
    return (pulled - min(max(pulled, -price), price)) / bend if bend > 0 else 0.0


@compiled
def _descend_matrix(matrix: Floats, slopes: Floats, prices: Floats, weights: Floats) -> None:
    first = 0.0
    for _ in range(100):
        gained = 0.0
        for j in range(weights.size):
            new = shrunk_weight(weights[j], slopes[j], matrix[j, j], prices[j])
            if new != weights[j] and prices[j] < np.inf:
                gained += matrix[j, j] * (new - weights[j]) ** 2
                add_scaled(matrix[j], new - weights[j], slopes)
                weights[j] = new
        first = first or gained
        if gained <= 1e-12 * first:
            break
