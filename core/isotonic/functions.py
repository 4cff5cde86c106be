"""Monotone regression on plain sequences."""

import math
import warnings
from typing import Any

import numpy as np

from core.base.errors import InputError, ParameterError
from core.base.targets import Weights, read_numbers, read_weights
from core.numerics.arrays import Array, Floats, NonFiniteError
from core.numerics.correlation import rank_correlation
from core.numerics.monotone import Steps, pool_violators


def isotonic_regression(
    y: Any,
    *,
    sample_weight: Any = None,
    y_min: float | None = None,
    y_max: float | None = None,
    increasing: bool = True,
) -> Array:
    """The monotone sequence nearest to y in least squares, within the bounds.

    A point of weight 0 takes the value of the last one before it with weight, or of the first.
    """
    check_bounds(y_min, y_max)
    if increasing not in (True, False):
        raise ParameterError(f"increasing must be true or false; got {increasing!r}.")
    values = read_numbers(y, None)
    if not values.size:
        return values
    weights = read_weights(sample_weight, values.size)
    kept = slice(None) if weights is None else weights > 0
    try:
        steps = monotone_steps(
            values[kept],
            weights if weights is None else weights[kept],
            None,
            increasing,
            y_min,
            y_max,
        )
    except NonFiniteError:
        raise InputError("y is too large to average.") from None
    single = getattr(y, "dtype", None) == np.float32
    fit = np.repeat(
        steps.levels.astype(np.float32 if single else float), np.diff(steps.ends, prepend=0)
    )
    return fit if weights is None else fit[np.maximum(np.cumsum(weights > 0) - 1, 0)]


def check_increasing(x: Any, y: Any) -> bool:
    """Whether y rises with x, by the sign of Spearman's correlation. Warns if that is unsure."""
    points = read_numbers(x, None, "x")
    if not points.size:
        raise InputError("x is empty.")
    return rises(points, read_numbers(y, points.size), None)


def rises(x: Floats, y: Floats, weights: Weights) -> bool:
    """`check_increasing` on checked input."""
    rho = rank_correlation(x, y, weights)
    # Fisher's transform of rho has a standard error of about 1 / sqrt(n - 3).
    count = x.size if weights is None else weights.sum()
    if count > 3 and abs(rho) < math.tanh(1.96 / math.sqrt(count - 3)):
        warnings.warn(
            f"The direction is unsure: Spearman's correlation is {rho:.2f}, and its 95% "
            "confidence interval includes 0.",
            stacklevel=3,
        )
    return rho >= 0


def check_bounds(y_min: float | None, y_max: float | None) -> None:
    """Refuse bounds that no finite value meets."""
    low, high = -math.inf if y_min is None else y_min, math.inf if y_max is None else y_max
    if not (low <= high and low < math.inf and high > -math.inf):
        raise ParameterError(f"No value is at least y_min={y_min} and at most y_max={y_max}.")


def monotone_steps(
    y: Floats,
    weights: Weights,
    x: Floats | None,
    increasing: bool,
    y_min: float | None,
    y_max: float | None,
) -> Steps:
    """The bounded fit in either direction: the unbounded one, cut off at the bounds."""
    levels, ends = pool_violators(y if increasing else -y, weights, x)
    return Steps(np.clip(levels if increasing else 0 - levels, y_min, y_max), ends)
