"""Monotone regression on one column."""

from typing import Any, Literal

import numpy as np

from core.base.declaration import derived, estimator, fitted
from core.base.errors import InputError
from core.base.forms import Like
from core.base.inputs import Accepts
from core.base.targets import Weights
from core.base.wording import position
from core.isotonic.functions import check_bounds, monotone_steps, rises
from core.numerics.arrays import Array, Floats, Matrix
from core.numerics.monotone import Interpolator, sorted_by
from core.roles.predictors import Regressor
from core.roles.transformers import Transformer

_ONE_COLUMN = Accepts(vector=True)


@estimator
class IsotonicRegression(Regressor, Transformer):
    """The monotone curve nearest to the data, straight between its knots."""

    y_min: float | None = None
    """The least value that it predicts."""
    y_max: float | None = None
    """The greatest value that it predicts."""
    increasing: bool | Literal["auto"] = True
    """Whether the curve rises. "auto" follows the sign of Spearman's correlation."""
    out_of_bounds: Literal["nan", "clip", "raise"] = "nan"
    """What a point outside the training range gets: NaN, the nearest end's value, or an error."""
    centered: bool = False
    """Whether each level stretch shrinks to one point at its centre, so that the curve is strictly
    monotone between the outer centres (Oron and Flournoy, 2017)."""

    X_min_: float = fitted(float)
    """The least x seen."""
    X_max_: float = fitted(float)
    """The greatest x seen."""
    X_thresholds_: Array = fitted(Like("knots"))
    """The x of each knot."""
    y_thresholds_: Array = fitted(Like("knots"))
    """The y of each knot."""
    increasing_: bool = fitted()
    """The direction that was fitted."""

    @property
    def accepts(self) -> Accepts:
        return _ONE_COLUMN

    def check_params(self) -> None:
        super().check_params()
        check_bounds(self.y_min, self.y_max)

    @derived
    def f_(self) -> Interpolator:
        """The curve, as a function."""
        level_outside = self.out_of_bounds == "clip" or len(self.X_thresholds_) == 1
        return Interpolator(self.X_thresholds_, self.y_thresholds_, level_outside)

    def _fit(self, X: Matrix, y: Floats, weights: Weights) -> None:
        if X.shape[1] != 1:
            raise InputError(f"IsotonicRegression takes one column, but X has {X.shape[1]}.")
        x = np.ascontiguousarray(X[:, 0], np.float64)
        if weights is None:
            x, y = sorted_by(x, y)
        else:
            x, y, weights = sorted_by(x[weights > 0], y[weights > 0], weights[weights > 0])
        increasing = rises(x, y, weights) if self.increasing == "auto" else bool(self.increasing)
        levels, ends = monotone_steps(y, weights, x, increasing, self.y_min, self.y_max)

        distinct = np.append(levels[:-1] != levels[1:], True)  # the bounds can level several steps
        levels, ends = levels[distinct], ends[distinct]
        starts = np.append(0, ends[:-1])
        knots, heights = np.column_stack((x[starts], x[ends - 1])).ravel(), np.repeat(levels, 2)
        if self.centered:
            own = np.ones(x.size) if weights is None else weights
            beyond = np.add.reduceat(own * (x - np.repeat(x[starts], ends - starts)), starts)
            centres = np.minimum(x[starts] + beyond / np.add.reduceat(own, starts), x[ends - 1])
            knots, heights = np.concatenate((x[:1], centres, x[-1:])), np.pad(levels, 1, "edge")
        knots = knots.astype(X.dtype, copy=False)
        needed = np.append(True, knots[1:] != knots[:-1])
        self.X_thresholds_ = knots[needed]
        self.y_thresholds_ = heights[needed].astype(X.dtype)
        self.X_min_, self.X_max_ = self.X_thresholds_[[0, -1]]
        self.increasing_ = increasing

    def _predict(self, X: Matrix) -> Array:
        # At the precision of the knots, a training point is never outside their range.
        x = X[:, 0].astype(self.X_thresholds_.dtype, copy=False)
        if (
            self.out_of_bounds == "raise"
            and (outside := (x < self.X_min_) | (x > self.X_max_)).any()
        ):
            row = int(outside.argmax())
            raise InputError(
                f"{x[row]} in {position(row)} is outside the training range, "
                f"{self.X_min_} to {self.X_max_}, and out_of_bounds is 'raise'."
            )
        return self.f_(x).astype(x.dtype, copy=False)

    _transform = _predict

    def _names_out(self, names: Any) -> Array:
        return self._numbered(1)
