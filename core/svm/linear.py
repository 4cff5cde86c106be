"""Linear support vector machines, which scale to many rows and columns."""

from dataclasses import field
from functools import partial
from typing import Any, Literal

import numpy as np
import scipy.sparse as sp

from core.base.declaration import NonNegative, estimator
from core.base.errors import InputError, ParameterError
from core.base.inputs import SPARSE, check_values, read_matrix
from core.base.targets import Labels, Weights, read_labels, weighted_rows
from core.linear_model.base import LinearClassifier, LinearModel
from core.numerics.arrays import Array, Floats, Matrix, to_dense
from core.numerics.linear.losses import Loss, margin_loss, tube_loss, worst_rival_loss
from core.numerics.linear.sizes import minimise_sparsely
from core.numerics.linear.squares import minimise
from core.roles.predictors import (
    Regressor,
)
from core.svm.uncalibrated import Uncalibrated


@estimator
class LinearMachine(LinearModel):
    """Penalises the intercept along with the weights, as LIBLINEAR does."""

    dual: Literal["auto"] | bool = "auto"
    """Checked as in scikit-learn. The solution is the same, and the solver follows the data."""

    def _refuse(self, setting: str, instead: str) -> None:
        raise ParameterError(f"{type(self).__name__}: {setting} is not supported; use {instead}.")


@estimator
class LinearSVC(LinearMachine, LinearClassifier, Uncalibrated):
    """A maximum-margin classifier without a kernel, which sets each class against the rest."""

    penalty: Literal["l1", "l2"] = field(default="l2", kw_only=False)
    """The norm of the weights that is penalised. "l1" leaves many of them at 0."""
    loss: Literal["hinge", "squared_hinge"] = field(default="squared_hinge", kw_only=False)
    """What a row pays for falling short of the margin: the shortfall, or its square."""
    multi_class: Literal["ovr", "crammer_singer"] = "ovr"
    """With "crammer_singer", all classes are fitted at once, always by the hinge and "l2"."""

    def check_params(self) -> None:
        super().check_params()
        if self.multi_class == "ovr":
            dual = None if isinstance(self.dual, str) else bool(self.dual)
            if self.penalty == "l1" and self.loss == "hinge":
                self._refuse("penalty='l1' with loss='hinge'", "loss='squared_hinge'")
            if dual is (self.penalty == "l1") and (dual or self.loss == "hinge"):
                setting = f"dual={dual} with penalty={self.penalty!r} and loss={self.loss!r}"
                self._refuse(setting, "dual='auto'")

    def _fit(self, X: Matrix, y: Labels, weights: Weights) -> None:
        rows, codes, own, factors = self._weigh_classes(y, weights)
        with np.errstate(over="ignore"):
            plain = self.C * own
            weighted = plain * factors[codes]
        count, jointly = factors.size, self.multi_class == "crammer_singer"
        squared = self.loss == "squared_hinge" and not jointly

        def against_the_rest(code: int) -> Loss:
            if count == 2:  # the joint problem of two classes is this one at twice the price
                prices = weighted * (1 + jointly)
            else:  # as in LIBLINEAR, a class's factor counts only in its own problem
                prices = np.where(codes == code, weighted, plain)
            return margin_loss(np.where(codes == code, 1.0, -1.0), prices, squared)

        if jointly and count > 2:
            self._solve(
                X, rows, self.intercept_scaling, [partial(worst_rival_loss, codes, count, weighted)]
            )
        else:
            losses = [partial(against_the_rest, c) for c in range(count == 2, count)]
            sparsely = self.penalty == "l1" and not jointly
            self._solve(
                X, rows, self.intercept_scaling, losses, minimise_sparsely if sparsely else minimise
            )


@estimator
class LinearSVR(LinearMachine, Regressor):
    """The flattest plane that keeps the rows near a tube round it."""

    epsilon: NonNegative = 0.0
    """Half the width of the tube, in the unit of y. Errors inside it cost nothing."""
    loss: Literal["epsilon_insensitive", "squared_epsilon_insensitive"] = "epsilon_insensitive"
    """What a row outside the tube pays: its distance from it, or the square of that."""

    def check_params(self) -> None:
        super().check_params()
        if self.loss == "epsilon_insensitive" and not self.dual:
            self._refuse("dual=False with loss='epsilon_insensitive'", "dual='auto'")

    def _fit(self, X: Matrix, y: Floats, weights: Weights) -> None:
        rows, own = weighted_rows(len(y), weights)
        squared = self.loss == "squared_epsilon_insensitive"
        self._solve(
            X,
            rows,
            self.intercept_scaling,
            [lambda: tube_loss(y[rows], self.C * own, float(self.epsilon), squared)],
        )
        self.coef_ = self.coef_[0]

    def _predict(self, X: Matrix) -> Array:
        return self._scores(X)[:, 0]


def l1_min_c(
    X: Any,
    y: Any,
    *,
    loss: Literal["squared_hinge", "log"] = "squared_hinge",
    fit_intercept: bool = True,
    intercept_scaling: float = 1.0,
) -> float:
    """The C up to which a classifier with the L1 penalty, and no class weights, has no weight."""
    if loss not in ("squared_hinge", "log"):
        raise ParameterError(f"l1_min_c: loss must be 'squared_hinge' or 'log'; got {loss!r}.")
    LinearSVC(fit_intercept=fit_intercept, intercept_scaling=intercept_scaling).check_params()
    rows_taken = SPARSE
    matrix, names = read_matrix(X, rows_taken)
    check_values(matrix, rows_taken, names)
    codes = read_labels(y, matrix.shape[0]).codes
    # At 0, the slope of the loss along a column is in proportion to its sum over signed labels.
    members = sp.csr_array((np.ones(codes.size), (codes, np.arange(codes.size))))
    sums = np.column_stack(
        (to_dense(members @ matrix), np.bincount(codes) * intercept_scaling * fit_intercept)
    )
    steepest = float(np.abs(2 * sums - sums.sum(axis=0)).max())
    if not steepest:
        raise InputError("l1_min_c is undefined: on this data, every C leaves the weights at 0.")
    return (0.5 if loss == "squared_hinge" else 2.0) / steepest
