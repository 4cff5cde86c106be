"""Novelty detection with a kernel."""

from typing import Any

import numpy as np

from core.base.declaration import Share, estimator
from core.base.targets import Weights, weighted_rows
from core.numerics.arrays import Array, Floats, Matrix
from core.numerics.dual import Problem
from core.roles.predictors import OutlierDetector
from core.svm.single import SingleMachine


@estimator
class OneClassSVM(SingleMachine, OutlierDetector):
    """Finds a region that holds most of the rows; whatever falls outside it is an outlier."""

    nu: Share = 0.5
    """At most this share of the training rows are outliers, and at least it are vectors."""

    _sums_to_zero = False

    @property
    def offset_(self) -> Floats:
        """The sample score at the edge of the region."""
        return -self.intercept_

    def decision_function(self, X: Any) -> Floats:
        """Each row's signed margin: positive inside the region."""
        return self._apply(self._values, X)

    def score_samples(self, X: Any) -> Floats:
        """How typical each row is: its margin plus `offset_`."""
        return self.decision_function(X) + self.offset_

    def _fit(self, X: Matrix, y: Any, weights: Weights) -> None:
        rows, caps = weighted_rows(X.shape[0], weights)
        none, mass = np.zeros(rows.size), float(self.nu * caps.sum())
        shortfall = self._solve(X, weights, Problem(rows, none, none, caps, rows.size, mass))
        # Rows on the edge score 0, give or take the tolerance. They belong inside, or else chance
        # would decide their labels, and more than nu of the rows could be outliers.
        self.intercept_ = self.intercept_ + shortfall + 1e-12 * np.abs(self.intercept_)

    def _predict(self, X: Matrix) -> Array:
        return 1 - 2 * self._decision.winners(X)
