"""Measures of predicted numbers."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from core.base.errors import InputError
from core.base.targets import read_number_columns, read_numbers, read_weights
from core.base.wording import position
from core.numerics.arrays import Floats


class Errors(NamedTuple):
    """The true and the predicted value of each row that has weight."""

    actual: Floats
    predicted: Floats
    weights: Floats

    @classmethod
    def of(cls, y: Any, predictions: Any, sample_weight: Any = None) -> "Errors":
        """Check the arguments of a measure."""
        if np.isnan(predictions).any():
            raise InputError(
                f"The model predicts NaN for {position(int(np.isnan(predictions).argmax()))}, as "
                "IsotonicRegression does outside its range unless out_of_bounds is 'clip'."
            )
        predicted = read_numbers(predictions, None, "The prediction")
        weights = read_weights(sample_weight, len(predicted))
        actual = read_numbers(y, len(predicted))
        if weights is None:
            return cls(actual, predicted, np.ones(len(predicted)))
        kept = weights > 0
        return cls(actual[kept], predicted[kept], weights[kept])

    def r2(self) -> float:
        """One minus the squared error's share of the variance."""
        return (
            self._explained(self.mean_squared_error())
            if max(len(self.actual), self.weights.sum()) > 1
            else np.nan
        )

    def explained_variance(self) -> float:
        """As `r2`, but a constant bias is forgiven."""
        return self._explained(self._variance(self.actual - self.predicted))

    def mean_squared_error(self) -> float:
        """The mean of the squared errors."""
        return self._mean(np.square(self.actual - self.predicted))

    def root_mean_squared_error(self) -> float:
        """Its square root."""
        return float(np.sqrt(self.mean_squared_error()))

    def mean_squared_log_error(self) -> float:
        """The mean squared error of log(1 + value)."""
        if min(self.actual.min(), self.predicted.min()) <= -1:
            raise InputError("A logarithmic error needs y and the predictions to be above -1.")
        return self._mean(np.square(np.log1p(self.actual) - np.log1p(self.predicted)))

    def root_mean_squared_log_error(self) -> float:
        """Its square root."""
        return float(np.sqrt(self.mean_squared_log_error()))

    def mean_absolute_error(self) -> float:
        """The mean size of an error."""
        return self._mean(self._sizes())

    def mean_absolute_percentage_error(self) -> float:
        """The mean size of an error as a fraction of the true value."""
        return self._mean(self._sizes() / np.maximum(np.abs(self.actual), np.finfo(float).eps))

    def median_absolute_error(self) -> float:
        """The median size of an error."""
        sizes = self._sizes()
        order = np.argsort(sizes)
        running = np.cumsum(self.weights[order])
        low, high = (np.searchsorted(running, running[-1] / 2, side) for side in ("left", "right"))
        return float(sizes[order[[low, high]]].mean())

    def max_error(self) -> float:
        """The size of the worst error."""
        return float(self._sizes().max())

    def _sizes(self) -> Floats:
        return np.abs(self.actual - self.predicted)

    def _mean(self, values: Floats) -> float:
        return float((values * self.weights).sum() / self.weights.sum())

    def _variance(self, values: Floats) -> float:
        shifted = values - values[0]
        return self._mean(np.square(shifted - self._mean(shifted)))

    def _explained(self, unexplained: float) -> float:
        variance = self._variance(self.actual)
        return 1 - unexplained / variance if variance else float(not unexplained)


def over_targets(
    measure: Callable[[Errors], float], y: Any, predictions: Any, sample_weight: Any = None
) -> float:
    """A measure of the errors; of several target columns, its mean over them."""
    if np.ndim(predictions) == 1:
        return measure(Errors.of(y, predictions, sample_weight))
    actual = read_number_columns(y, len(predictions)).reshape(len(predictions), -1)
    if actual.shape != predictions.shape:
        raise InputError(
            f"y has {actual.shape[1]} column(s), but the model predicts {predictions.shape[1]}."
        )
    pairs = zip(actual.T, predictions.T, strict=True)
    return float(np.mean([measure(Errors.of(a, p, sample_weight)) for a, p in pairs]))
