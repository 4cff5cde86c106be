"""Fits the curves that turn a classifier's scores into probabilities."""

import math

import numpy as np

from core.numerics.arrays import Floats, Indices
from core.numerics.jit import compiled
from core.numerics.threads import map_ranges

_STEPS = 200


def platt_curve(scores: Floats, positive: Floats, weights: Floats) -> tuple[float, float]:
    """The `a` and `b` of the likeliest `1 / (1 + exp(a * score + b))`; `positive` is 1 or 0.

    The labels are softened as in Platt, "Probabilistic outputs for support vector machines" (1999),
    which keeps the curve finite where the scores part the classes.
    """
    ones = float((weights * positive).sum())
    zeros = max(float(weights.sum()) - ones, 0.0)
    targets = np.where(positive, (ones + 1) / (ones + 2), 1 / (zeros + 2))
    centre = float(np.partition(scores, scores.size // 2)[scores.size // 2])
    unit = float(np.abs(scores - centre).max()) or 1.0
    a, b = _fit_sigmoid(
        (scores - centre) / unit, targets, weights, math.log((zeros + 1) / (ones + 1))
    )
    return a / unit, b - a * centre / unit


def inverse_temperature(logits: Floats, codes: Indices, weights: Floats) -> float:
    """The factor on the logits that makes the labels likeliest, between e^-10 and e^10.

    Guo, Pleiss, Sun and Weinberger, "On calibration of modern neural networks" (2017).
    """
    gaps = logits - logits.max(axis=1, keepdims=True)
    own = float(weights @ gaps[np.arange(codes.size), codes])
    low, high, power = -10.0, 10.0, 0.0
    for _ in range(_STEPS):  # the loss is convex in the factor, so this finds its slope's root
        shares = softmax(math.exp(power) * gaps)
        means = (shares * gaps).sum(axis=1)
        slope = float(weights @ means) - own
        bend = math.exp(power) * float(weights @ ((shares * gaps * gaps).sum(axis=1) - means**2))
        low, high = (power, high) if slope < 0 else (low, power)
        step = -slope / bend if bend > 0 else math.inf
        if abs(step) < 1e-12 or high - low < 1e-12:
            break
        power = power + step if low < power + step < high else (low + high) / 2
    return math.exp(power)


def sigmoid_shares(scores: Floats, curves: Floats) -> Floats:
    """Each column through its curve, as shares of their sum. A lone one is the second of two."""
    out = np.empty((len(scores), max(len(curves), 2)))
    scores = np.ascontiguousarray(scores)
    map_ranges(
        lambda a, b: _sigmoid_shares(scores[a:b], curves, out[a:b]), len(out), 10 * scores.size
    )
    return out


def softmax(logits: Floats) -> Floats:
    """Each row's exponentials, as shares of their sum."""
    shares: Floats = np.exp(logits - logits.max(axis=1, keepdims=True))
    shares /= shares.sum(axis=1, keepdims=True)
    return shares


@compiled
def _sigmoid_shares(scores: Floats, curves: Floats, out: Floats) -> None:
    for i in range(len(out)):
        row, least, total = out[i], np.inf, 0.0
        for c in range(len(curves)):
            row[c] = min(max(curves[c, 0] * scores[i, c] + curves[c, 1], -1e300), 1e300)
            least = min(least, row[c])
        if len(curves) == 1:
            small, ahead = np.exp(-abs(least)), int(least < 0)
            row[ahead], row[1 - ahead] = 1 / (1 + small), small / (1 + small)
            continue
        far = (
            least > 100
        )  # every chance is tiny, so they are raised alike, which keeps their ratios
        for c in range(row.size):
            row[c] = 1 / (1 + np.exp(row[c] - least + 100 if far else row[c]))
            total += row[c]
        for c in range(row.size):
            row[c] /= total


@compiled
def _fit_sigmoid(x: Floats, targets: Floats, weights: Floats, b: float) -> tuple[float, float]:
    a = 0.0 * b
    here = _likelihood(x, targets, weights, a, b)
    for _ in range(_STEPS):
        loss, by_a, by_b, aa, ab, bb = here
        # Eliminating b first leaves a's curvature as a variance, which is 0 for constant scores.
        mean = ab / bb
        variance = aa - mean * ab
        step_a = -(by_a - mean * by_b) / variance if variance > 1e-14 * aa else 0.0
        step_b = -by_b / bb - mean * step_a
        gain, length = -(by_a * step_a + by_b * step_b), 1.0
        if not gain > 1e-12 * loss:
            return (a + step_a, b + step_b) if gain > 0 else (a, b)
        for _ in range(60):
            here = _likelihood(x, targets, weights, a + length * step_a, b + length * step_b)
            if here[0] <= loss - 1e-4 * length * gain:
                break
            length /= 2
        a, b = a + length * step_a, b + length * step_b
    return a, b


@compiled
def _likelihood(
    x: Floats, targets: Floats, weights: Floats, a: float, b: float
) -> tuple[float, float, float, float, float, float]:
    """The loss, and its first and second derivatives."""
    loss = by_a = by_b = aa = ab = bb = 0.0
    for i in range(x.size):
        z = a * x[i] + b
        small = np.exp(-abs(z))
        chance = (small if z > 0 else 1.0) / (1 + small)
        loss += weights[i] * (np.log1p(small) + targets[i] * z - min(z, 0.0))
        slope, bend = weights[i] * (targets[i] - chance), weights[i] * small / (1 + small) ** 2
        by_a, by_b = by_a + slope * x[i], by_b + slope
        aa, ab, bb = aa + bend * x[i] * x[i], ab + bend * x[i], bb + bend
    return loss, by_a, by_b, aa, ab, bb
