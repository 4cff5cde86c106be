"""The selector that needs no target."""

from dataclasses import field
from typing import Any

import numpy as np

from core.base.declaration import NonNegative, estimator, fitted
from core.base.errors import InputError
from core.base.inputs import GAPPY, Accepts
from core.base.targets import Weights
from core.numerics.arrays import Floats, Mask, Matrix
from core.numerics.statistics import class_statistics
from core.roles.selectors import Findings, Selector, ranks_from


@estimator
class VarianceThreshold(Selector):
    """Drops the columns that vary too little."""

    threshold: NonNegative = field(default=0.0, kw_only=False)
    """A column is kept if its variance is above this. By default only constant ones are dropped."""

    variances_: Floats = fitted()
    """The variance of each column's values, or NaN if it has none."""

    _checks_values = True

    @property
    def accepts(self) -> Accepts:
        return GAPPY

    def findings(self) -> Findings:
        order = np.argsort(-self.variances_, kind="stable")
        return Findings(self.variances_, ranks=ranks_from(order, order.size))

    def _fit(self, X: Matrix, y: Any, weights: Weights) -> None:
        moments = class_statistics(X, weights=weights, allow_nan=True)
        self.variances_ = np.where(moments.weight[0], moments.variance[0], np.nan)
        if not self._support().any():
            raise InputError(
                f"No feature in X meets the variance threshold {self.threshold:g}"
                + (": X has only one sample." if X.shape[0] == 1 else ".")
            )

    def _support(self) -> Mask:
        return self.variances_ > self.threshold
