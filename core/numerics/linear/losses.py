"""The losses of the linear models, in the form that Newton's method needs.

A loss with a kink is rounded off around an anchor, which is then moved to the rounded problem's
multipliers while the rounding narrows. That is the augmented Lagrangian method, and it ends at the
exact solution.
"""

from typing import NamedTuple

import numpy as np

from core.numerics.arrays import Floats, Indices
from core.numerics.jit import compiled, compiled_sum
from core.numerics.lanes import exponentiate, flat, scratch
from core.numerics.products import dot
from core.numerics.series import log1p, take_log1p

TUBE, MARGIN, WORST_RIVAL, LOGISTIC = range(4)
_NARROWING = 4.0
_BLOCK_ROWS = 64


class Loss(NamedTuple):
    """`evaluate` sets `pull`, the loss's negative gradient, and `curvature`, for each score.

    With several outputs, a row whose curvature is `h` has the Hessian `diag(h) - h h' / sum(h)`.
    """

    kind: int
    has_kink: bool
    epsilon: float
    unit: float
    """The scale of the scores."""
    targets: Floats
    prices: Floats
    stiffness: Floats
    """One number: the curvature where there is any, as a share of a row's price."""
    anchor: Floats
    """The multipliers, as shares of the rows' prices."""
    pull: Floats
    curvature: Floats


def tube_loss(targets: Floats, prices: Floats, epsilon: float, squared: bool) -> Loss:
    """A price on how far a score is beyond `epsilon` from its target, or on the square of that."""
    unit = float(np.abs(targets - targets.sum() / targets.size).sum()) / targets.size
    return _loss(
        TUBE, not squared, epsilon, unit or abs(float(targets[0])) or 1.0, targets, prices, 1
    )


def margin_loss(signs: Floats, prices: Floats, squared: bool) -> Loss:
    """A price on how far a score falls short of its sign, or on the square of that."""
    return _loss(MARGIN, not squared, 0.0, 1.0, signs, prices, 1)


def worst_rival_loss(codes: Indices, classes: int, prices: Floats) -> Loss:
    """A price on how far a row's own class falls short of beating every other by 1.

    Crammer and Singer, "On the algorithmic implementation of multiclass kernel-based vector
    machines" (2001).
    """
    return _loss(WORST_RIVAL, True, 0.0, 1.0, codes.astype(float), prices, classes)


def logistic_loss(codes: Indices, classes: int, prices: Floats) -> Loss:
    """A price on minus the log probability of a row's class. Of two classes, the first scores 0."""
    return _loss(
        LOGISTIC, False, 0.0, 1.0, codes.astype(float), prices, classes if classes > 2 else 1
    )


def _loss(
    kind: int,
    has_kink: bool,
    epsilon: float,
    unit: float,
    targets: Floats,
    prices: Floats,
    outputs: int,
) -> Loss:
    stiffness = np.array([1 / unit if has_kink else 2.0])
    state = np.zeros((3, prices.size, outputs))
    return Loss(
        kind, has_kink, epsilon, unit, targets, prices, stiffness, state[0], state[1], state[2]
    )


@compiled
def evaluate(
    loss: Loss, scores: Floats, direction: Floats, step: float
) -> tuple[float, float, float, float]:
    """The loss at `scores + step * direction`, its two derivatives by `step`, and the strain: the
    squared distance of the multipliers from the anchor, in the unit of the loss."""
    if loss.kind == WORST_RIVAL:
        return _worst_rival(loss, scores, direction, step)
    if loss.kind == LOGISTIC and scores.shape[1] > 1:
        return _softmax(loss, scores, direction, step)
    if loss.kind == LOGISTIC:
        return _logistic(loss, scores, direction, step)
    return _tube(loss, scores, direction, step)


@compiled
def move_anchor(loss: Loss) -> float:
    """Move it to the last point evaluated; return how far from optimal any score was, in units."""
    furthest, anchor, stiffness = 0.0, loss.anchor, loss.stiffness[0]
    for i in range(len(anchor)):
        for m in range(anchor.shape[1]):
            share = loss.pull[i, m] / loss.prices[i]
            furthest, anchor[i, m] = max(furthest, abs(share - anchor[i, m])), share
    loss.stiffness[0] = min(stiffness * _NARROWING, 1e7 / loss.unit)
    return float(furthest / (stiffness * loss.unit))


@compiled
def clip_to_tube(
    wanted: float, dead: float, target: float, one_sided: bool, most: float
) -> tuple[float, bool]:
    """A multiplier shrunk by `dead` and kept within its bounds, and whether it is off them."""
    low = 0.0 if one_sided and target > 0 else -most
    high = 0.0 if one_sided and target < 0 else most
    shrunk = wanted - min(max(wanted, -dead), dead)
    return min(max(shrunk, low), high), (abs(wanted) >= dead) & (shrunk > low) & (shrunk < high)


@compiled
def spread_over_rivals(wanted: Floats, own: int) -> None:
    """Project onto the multipliers that sum to 0, with the row's own up to 1 and others up to 0.

    Their distances from those bounds lie on a simplex, found as by Michelot (1986).
    """
    wanted[own] -= 1.0
    level, count = -np.inf, wanted.size + 1
    while True:
        total, kept = -1.0, 0
        for value in wanted:
            total, kept = (total - value, kept + 1) if -value > level else (total, kept)
        if not 0 < kept < count:
            break
        level, count = total / kept, kept
    for m in range(wanted.size):
        wanted[m] = min(wanted[m] + level, 0.0)
    wanted[own] += 1.0


@compiled_sum
def _tube(
    loss: Loss, scores: Floats, direction: Floats, step: float
) -> tuple[float, float, float, float]:
    kind, has_kink, epsilon, _, targets, prices = loss[:6]
    one_sided, most, stiffness = kind == MARGIN, 1.0 if has_kink else np.inf, loss.stiffness[0]
    scores, direction, anchor = flat(scores), flat(direction), flat(loss.anchor)
    pull, curvature = flat(loss.pull), flat(loss.curvature)
    value = slope = bend = strain = 0.0
    for i in range(targets.size):
        error, price = targets[i] - (scores[i] + step * direction[i]), prices[i]
        wanted = anchor[i] + stiffness * error
        share, free = clip_to_tube(wanted, stiffness * epsilon, targets[i], one_sided, most)
        pull[i], curvature[i] = price * share, price * stiffness if free else 0.0
        excess = max(error * targets[i] if one_sided else abs(error) - epsilon, 0.0)
        value += price * (excess if has_kink else excess * excess)
        slope -= pull[i] * direction[i]
        bend += curvature[i] * direction[i] * direction[i]
        strain += price * (share - anchor[i]) ** 2
    return value, slope, bend, strain / stiffness if has_kink else 0.0


@compiled
def _worst_rival(
    loss: Loss, scores: Floats, direction: Floats, step: float
) -> tuple[float, float, float, float]:
    targets, prices, _, anchor, pull, curvature = loss[4:]
    stiffness = loss.stiffness[0]
    value = slope = bend = strain = 0.0
    for i in range(targets.size):
        own, price, shares = int(targets[i]), prices[i], pull[i]
        mine, worst = scores[i, own] + step * direction[i, own], 0.0
        for m in range(shares.size):
            shortfall = scores[i, m] + step * direction[i, m] + 1 - mine if m != own else 0.0
            shares[m], worst = anchor[i, m] - stiffness * shortfall, max(worst, shortfall)
        spread_over_rivals(shares, own)
        free, total, squares = 0, 0.0, 0.0
        for m in range(shares.size):
            strain += price * (shares[m] - anchor[i, m]) ** 2
            curvature[i, m] = price * stiffness if shares[m] < (m == own) else 0.0
            if curvature[i, m]:
                free, total = free + 1, total + direction[i, m]
                squares += direction[i, m] ** 2
            shares[m] *= price
            slope -= shares[m] * direction[i, m]
        for m in range(shares.size if free < 2 else 0):
            curvature[i, m] = 0.0
        bend += price * stiffness * (squares - total * total / max(free, 1))
        value += price * worst
    return value, slope, bend, strain / stiffness


@compiled_sum
def _logistic(
    loss: Loss, scores: Floats, direction: Floats, step: float
) -> tuple[float, float, float, float]:
    targets, prices, pull, odds = loss.targets, loss.prices, flat(loss.pull), flat(loss.curvature)
    scores, direction = flat(scores), flat(direction)
    for i in range(targets.size):
        odds[i] = -abs(scores[i] + step * direction[i])
    exponentiate(odds)
    value = slope = bend = 0.0
    for i in range(targets.size):
        sign, price, move, small = 2 * targets[i] - 1, prices[i], direction[i], odds[i]
        margin, share = sign * (scores[i] + step * move), 1 / (1 + small)
        own = price * sign * (small if margin > 0 else 1.0) * share
        pull[i], odds[i] = own, (curvature := price * small * share * share)
        value += price * (log1p(small) - (0.0 if margin > 0 else margin))
        slope, bend = slope - own * move, bend + curvature * move * move
    return value, slope, bend, 0.0


@compiled_sum
def _softmax(
    loss: Loss, scores: Floats, direction: Floats, step: float
) -> tuple[float, float, float, float]:
    value = slope = bend = 0.0
    rests = scratch(scores, 1, _BLOCK_ROWS)[0]
    for first in range(0, len(scores), _BLOCK_ROWS):
        last = min(first + _BLOCK_ROWS, len(scores))
        for i in range(first, last):
            logs, top = loss.curvature[i], -np.inf
            for m in range(logs.size):
                logs[m] = scores[i, m] + step * direction[i, m]
                top = max(top, logs[m])
            for m in range(logs.size):
                logs[m] -= top
            value -= loss.prices[i] * logs[int(loss.targets[i])]
        exponentiate(flat(loss.curvature[first:last]))
        for i in range(first, last):
            own, price = int(loss.targets[i]), loss.prices[i]
            odds, moves = loss.curvature[i], direction[i]
            others = mean = squares = 0.0  # without the row's own class, whose 1 would swamp them
            mine, odds[own], pull = odds[own], 0.0, loss.pull[i]
            for m in range(odds.size):
                move = moves[m] - moves[own]
                others, mean = others + odds[m], mean + odds[m] * move
                squares += odds[m] * move * move
            share = 1 / (mine + others)
            for m in range(odds.size):
                odds[m] *= price * share
                pull[m] = -odds[m]
            odds[own], pull[own] = price * share * mine, price * share * others
            rests[i - first] = others if mine == 1 else others + mine - 1
            slope += price * share * mean
            bend += price * share * (squares - share * mean * mean)
        take_log1p(rests[: last - first], scores.shape[1])
        value += dot(rests[: last - first], loss.prices[first:])
    return value, slope, bend, 0.0
