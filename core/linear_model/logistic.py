"""Logistic regression."""

from functools import partial
from typing import Annotated, Literal

import numpy as np
from annotated_types import Ge

from core.base.declaration import Fraction, Jobs, estimator
from core.base.errors import ParameterError
from core.base.targets import Labels, Weights
from core.linear_model.base import LinearClassifier
from core.numerics.arrays import Matrix
from core.numerics.linear.design import FREE
from core.numerics.linear.losses import logistic_loss
from core.numerics.linear.sizes import minimise_sparsely
from core.numerics.linear.squares import minimise
from core.roles.probabilistic import Probabilistic

_NO_PENALTY = 1e30  # as C: too weak to show, but it ends the search where classes are separable


@estimator
class LogisticRegression(LinearClassifier, Probabilistic):
    """Takes the log odds of the classes to be linear in the columns."""

    C: float = 1.0
    """The price of a row's loss, above 0: higher fits more closely, and infinity has no penalty."""
    l1_ratio: Fraction = 0.0
    """0 penalises the squares of the weights. 1 penalises their sizes, and leaves many at 0."""
    solver: Literal["lbfgs", "liblinear", "newton-cg", "newton-cholesky", "sag", "saga"] = "lbfgs"
    """One solver serves them all. With "liblinear" the intercept is penalised, as it is there."""
    max_iter: Annotated[int, Ge(0)] = 100
    n_jobs: Jobs = None
    """Accepted for compatibility: every core is used."""

    def check_params(self) -> None:
        super().check_params()
        if not self.C > 0:
            raise ParameterError(f"LogisticRegression: C must be a number above 0; got {self.C}.")
        if self.l1_ratio not in (0, 1):
            raise ParameterError(
                f"LogisticRegression: l1_ratio must be 0 or 1; got {self.l1_ratio}."
            )

    def _fit(self, X: Matrix, y: Labels, weights: Weights) -> None:
        rows, codes, own, factors = self._weigh_classes(y, weights)
        prices = (self.C if np.inf > self.C else _NO_PENALTY) * own * factors[codes]
        solver = minimise_sparsely if self.l1_ratio and np.inf > self.C else minimise
        scaling = self.intercept_scaling if self.solver == "liblinear" else FREE
        self._solve(X, rows, scaling, [partial(logistic_loss, codes, factors.size, prices)], solver)
        # A shift of all intercepts changes no probability, so a penalty alone would fix it.
        intercepts = np.zeros(len(self.coef_)) + self.intercept_
        free = len(intercepts) > 1 and scaling == FREE
        self.intercept_ = intercepts - free * intercepts.mean()
        self.n_iter_ = np.array([self.n_iter_])
