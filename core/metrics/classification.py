"""Measures of predicted labels."""

from typing import Any, Literal, NamedTuple

import numpy as np

from core.base.errors import InputError
from core.base.targets import Labels, Weights, factorise, read_labels, read_vector, read_weights
from core.base.wording import listed
from core.numerics.arrays import Array, Floats, Indices

Average = Literal["binary", "micro", "macro", "weighted"]


class Outcomes(NamedTuple):
    """The true and the predicted label of each row that has weight, as places in `labels`."""

    labels: Array
    actual: Indices
    predicted: Indices
    weights: Weights

    @classmethod
    def of(cls, y: Any, predictions: Any, sample_weight: Any = None) -> "Outcomes":
        """Check the arguments of a measure."""
        guesses = read_vector(predictions, None, "predictions")
        weights = read_weights(sample_weight, len(guesses))
        truth = read_labels(y, len(guesses), weights)
        if weights is not None:
            kept = weights > 0
            truth = Labels(truth.classes, truth.codes[kept])
            guesses, weights = guesses[kept], weights[kept]
        guessed = factorise(guesses)
        if (truth.classes.dtype.kind in "OUT") != (guesses.dtype.kind in "OUT"):
            raise InputError(
                f"y holds {listed(truth.classes, 3)} but the model predicts "
                f"{listed(guessed.classes, 3)}: text and numbers never match."
            )
        labels, places = factorise(np.concatenate((truth.classes, guessed.classes)))
        return cls(labels, places[truth.codes], places[len(truth.classes) + guessed.codes], weights)

    def tallies(self) -> tuple[Floats, Floats, Floats]:
        """For each label: the weight predicted rightly as it, truly of it, and predicted as it."""
        count, weights = len(self.labels), self.weights
        right = (self.actual == self.predicted) * (1.0 if weights is None else weights)
        return (
            np.bincount(self.actual, right, count).astype(float),
            np.bincount(self.actual, weights, count).astype(float),
            np.bincount(self.predicted, weights, count).astype(float),
        )

    def confusion_matrix(self, labels: list[Any]) -> Array:
        """Cell (i, j) is the weight of the rows of `labels[i]` predicted as `labels[j]`."""
        count, places = len(labels), np.array(list(map(labels.index, self.labels.tolist())))
        cells = places[self.actual] * count + places[self.predicted]
        return np.bincount(cells, self.weights, count * count).reshape(count, count)


def accuracy(y: Any, predictions: Any, sample_weight: Any = None) -> float:
    """The share predicted right."""
    plain = type(y) is np.ndarray and y.ndim == 1 and y.size and y.dtype.kind in "ibU"
    if (
        plain
        and sample_weight is None
        and (y.shape, y.dtype) == (np.shape(predictions), getattr(predictions, "dtype", None))
    ):
        return int(np.count_nonzero(y == predictions)) / len(y)  # such labels need no check
    right, actual, _ = Outcomes.of(y, predictions, sample_weight).tallies()
    return float(right.sum() / actual.sum())


def balanced_accuracy(y: Any, predictions: Any, sample_weight: Any = None) -> float:
    """The mean recall of the labels in y."""
    right, actual, _ = Outcomes.of(y, predictions, sample_weight).tallies()
    return float(np.mean(right[actual > 0] / actual[actual > 0]))


def matthews_correlation(y: Any, predictions: Any, sample_weight: Any = None) -> float:
    """The correlation of true and predicted labels, or 0 if either is constant."""
    right, actual, predicted = Outcomes.of(y, predictions, sample_weight).tallies()
    if min(np.count_nonzero(actual), np.count_nonzero(predicted)) < 2:
        return 0.0
    right, actual, predicted = np.array([right, actual, predicted]) / actual.sum()
    spread = (1 - actual @ actual) * (1 - predicted @ predicted)
    return float((right.sum() - actual @ predicted) / np.sqrt(spread))


def overlap(
    measure: str, average: Average, classes: Array, y: Any, predictions: Any, sample_weight: Any
) -> float:
    """Precision, recall, f1 or jaccard, averaged over labels. A ratio of 0 to 0 counts as 0."""
    outcomes = Outcomes.of(y, predictions, sample_weight)
    tallies = np.array(outcomes.tallies())
    if average == "binary":
        labels = sorted({*classes.tolist(), *outcomes.labels.tolist()})
        if len(labels) > 2:
            raise InputError(
                f"{measure} needs two classes, not {len(labels)}; "
                f"use {measure}_macro, {measure}_micro or {measure}_weighted."
            )
        tallies = tallies[:, outcomes.labels == positive_label(labels)]
    if average in ("binary", "micro"):
        tallies = tallies.sum(axis=1, keepdims=True)
    right, actual, predicted = tallies
    whole = {
        "precision": predicted,
        "recall": actual,
        "f1": (actual + predicted) / 2,
        "jaccard": actual + predicted - right,
    }[measure]
    ratios = right / np.where(whole > 0, whole, 1)
    return float(np.average(ratios, weights=actual if average == "weighted" else None))


def positive_label(labels: list[Any]) -> Any:
    """Which of two sorted labels is the positive one: 1 if it is there, or else the last."""
    return 1 if 1 in labels else labels[-1]
