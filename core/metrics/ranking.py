"""Measures of scores and probabilities. `scores[i, c]` is what row `i` got for class `c`."""

import itertools

import numpy as np

from core.base.errors import InputError
from core.base.targets import Labels
from core.metrics.classification import positive_label
from core.numerics.arrays import Array, Floats, Mask


def roc_auc(y: Labels, scores: Array, weights: Floats) -> float:
    """The area under the ROC curve of two classes."""
    if len(y.classes) != 2:
        raise InputError("roc_auc needs two classes; use roc_auc_ovr or roc_auc_ovo.")
    return _area(y.codes == 1, scores[:, 1], weights)


def roc_auc_ovr(weighted: bool, y: Labels, scores: Array, weights: Floats) -> float:
    """The mean area of each class against the rest."""
    areas = [_area(y.codes == c, scores[:, c], weights) for c in range(len(y.classes))]
    return float(np.average(areas, weights=y.totals(weights) if weighted else None))


def roc_auc_ovo(weighted: bool, y: Labels, scores: Array, weights: Floats) -> float:
    """The mean area of each class against each other (Hand and Till, 2001)."""
    areas, sizes = [], []
    for a, b in itertools.permutations(range(len(y.classes)), 2):
        rows = (y.codes == a) | (y.codes == b)
        areas.append(_area(y.codes[rows] == a, scores[rows, a], weights[rows]))
        sizes.append(weights[rows].sum())
    return float(np.average(areas, weights=sizes if weighted else None))


def average_precision(y: Labels, scores: Array, weights: Floats) -> float:
    """Precision averaged over the positive rows; for many classes, the mean over them."""
    labels = y.classes.tolist()
    values = []
    for c in [labels.index(positive_label(labels))] if len(labels) == 2 else range(len(labels)):
        hits, misses = _by_falling_score(y.codes == c, scores[:, c], weights)
        values.append(hits @ (np.cumsum(hits) / np.cumsum(hits + misses)) / (hits.sum() or 1))
    return float(np.mean(values))


def log_loss(y: Labels, probabilities: Array, weights: Floats) -> float:
    """The mean negative log probability of the true label, kept a rounding error from 0 and 1."""
    margin = np.finfo(probabilities.dtype).eps
    chosen = np.clip(probabilities[np.arange(len(y.codes)), y.codes], margin, 1 - margin)
    return float(np.average(-np.log(chosen), weights=weights))


def brier_score(y: Labels, probabilities: Array, weights: Floats) -> float:
    """The mean squared error of the probabilities, halved for two classes."""
    errors = probabilities - (y.codes[:, np.newaxis] == np.arange(len(y.classes)))
    mean = np.average(np.square(errors).sum(axis=1), weights=weights)
    return float(mean / 2 if len(y.classes) == 2 else mean)


def roc_curve(positive: Mask, scores: Array, weights: Floats, points: int) -> tuple[Floats, Floats]:
    """The false and the true positive rates, at up to that many points spread evenly along it."""
    hits, misses = (
        np.cumsum(np.append(0, part)) for part in _by_falling_score(positive, scores, weights)
    )
    hits, misses = hits / hits[-1], misses / misses[-1]
    kept = np.unique(np.searchsorted(hits + misses, np.linspace(0, 2, points)))
    return misses[kept], hits[kept]


def _by_falling_score(positive: Mask, scores: Array, weights: Floats) -> tuple[Array, Array]:
    """The weight of the positive and of the negative rows at each distinct score."""
    groups = np.unique(-scores, return_inverse=True)[1]
    return np.bincount(groups, weights * positive), np.bincount(groups, weights * ~positive)


def _area(positive: Mask, scores: Array, weights: Floats) -> float:
    if positive.all() or not positive.any():
        raise InputError("A ROC curve needs rows of every class in y.")
    hits, misses = _by_falling_score(positive, scores, weights)
    above = np.cumsum(hits)
    return float((misses * ((above - hits / 2) / above[-1])).sum() / misses.sum())
