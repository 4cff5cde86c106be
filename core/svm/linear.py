"""Linear support vector machines, which scale to many rows and columns."""

from collections.abc import Callable, Sequence
from dataclasses import field
from functools import partial
from typing import Annotated, Any, Literal, Self

import numpy as np
import scipy.sparse as sp
from annotated_types import Ge

from core.base import progress
from core.base.declaration import LOCAL, NonNegative, Positive, derived, estimator, fitted
from core.base.errors import InputError, ParameterError
from core.base.estimator import Estimator
from core.base.inputs import Accepts, check_values, read_matrix
from core.base.randomness import Seed
from core.base.sklearn_protocol import warn_unconverged
from core.base.targets import Labels, Weights, read_labels, weighted_rows
from core.numerics.arrays import Array, Floats, Indices, Matrix, to_dense
from core.numerics.finite import require_finite
from core.numerics.linear.design import Design
from core.numerics.linear.losses import Loss, margin_loss, tube_loss, worst_rival_loss
from core.numerics.linear.sizes import minimise_sparsely
from core.numerics.linear.squares import LinearSolution, Stop, minimise
from core.numerics.products import Multiplier
from core.numerics.threads import map_parts
from core.roles.predictors import (
    Classifier,
    ClassWeight,
    Regressor,
    class_weights,
    require_two_classes,
)
from core.svm.uncalibrated import Uncalibrated

_ROWS = Accepts(sparse=True)


@estimator
class LinearMachine(Estimator):
    """Minimises a penalty on the weights and the intercept, plus C times the rows' losses."""

    dual: Literal["auto"] | bool = "auto"
    """Checked as in scikit-learn. The solution is the same, and the solver follows the data."""
    tol: Positive = 1e-4
    """The violation of optimality that is accepted, relative to the margin or y's spread."""
    C: Positive = 1.0
    """The price of a row's loss: higher fits the training rows more closely."""
    fit_intercept: bool = True
    """Whether to add a constant."""
    intercept_scaling: Positive = 1
    """The constant is penalised as the weight of a column of this value: higher frees it."""
    verbose: Annotated[bool | int, LOCAL] = 0
    """Whether to print a summary of the fit."""
    random_state: Seed = None
    """Accepted for compatibility: the result depends on no random numbers."""
    max_iter: Annotated[int, Ge(0)] = 1000
    """The most solver steps for one problem."""

    coef_: Matrix = fitted()
    """The weight of each column; in a classifier, a row of them for each decision function."""
    intercept_: Any = fitted()
    """The constant of each decision function, or 0 without `fit_intercept`."""
    n_iter_: int = fitted()
    """The most steps that a problem took."""

    _checks_values = True

    @property
    def accepts(self) -> Accepts:
        return _ROWS

    def _solve(
        self,
        X: Matrix,
        rows: Indices,
        losses: Sequence[Callable[[], Loss]],
        solver: Callable[[Design, Loss, Stop], LinearSolution] = minimise,
    ) -> None:
        """Solve a problem on those rows for each loss, and set the fitted attributes."""
        scaling = float(self.intercept_scaling) * bool(self.fit_intercept)
        if rows.size < X.shape[0]:
            require_finite(X)
            X = X[rows]
        design = Design(X, scaling)
        notes = progress.listeners(len(losses))

        def solve(turn: int) -> LinearSolution:
            stop = Stop(float(self.tol), min(int(self.max_iter), 2**62), notes[turn])
            with np.errstate(over="ignore", invalid="ignore"):
                found = solver(design, losses[turn](), stop)
            stop.report(1.0)
            return found

        side_by_side = design.pass_cost > 15_000  # below that, waking a thread costs too much
        turns = range(len(losses))
        solutions = map_parts(solve, len(losses)) if side_by_side else map(solve, turns)
        weights, intercepts, steps, converged = zip(*solutions, strict=True)
        self.coef_, self.n_iter_ = np.concatenate(weights), max(steps)
        self.intercept_ = np.concatenate(intercepts) if self.fit_intercept else 0.0
        require_finite(self.coef_)
        if self.verbose:
            print(f"{len(losses)} problem(s), {sum(steps)} steps")
        if not all(converged):
            warn_unconverged(
                f"The solver did not reach tol={self.tol}: max_iter={self.max_iter} was reached. "
                "Scaling the columns helps."
            )

    @derived
    def _scores(self) -> Multiplier:
        weights = np.atleast_2d(to_dense(self.coef_))
        return Multiplier(weights.T, np.zeros(len(weights)) + self.intercept_)

    def _refuse(self, setting: str, instead: str) -> None:
        raise ParameterError(f"{type(self).__name__}: {setting} is not supported; use {instead}.")


@estimator
class LinearSVC(LinearMachine, Classifier, Uncalibrated):
    """A maximum-margin classifier without a kernel, which sets each class against the rest."""

    penalty: Literal["l1", "l2"] = field(default="l2", kw_only=False)
    """The norm of the weights that is penalised. "l1" leaves many of them at 0."""
    loss: Literal["hinge", "squared_hinge"] = field(default="squared_hinge", kw_only=False)
    """What a row pays for falling short of the margin: the shortfall, or its square."""
    multi_class: Literal["ovr", "crammer_singer"] = "ovr"
    """With "crammer_singer", all classes are fitted at once, always by the hinge and "l2"."""
    class_weight: ClassWeight = None
    """A factor on C for each label. "balanced" gives every class the same total."""

    def check_params(self) -> None:
        super().check_params()
        if self.multi_class == "ovr":
            dual = None if isinstance(self.dual, str) else bool(self.dual)
            if self.penalty == "l1" and self.loss == "hinge":
                self._refuse("penalty='l1' with loss='hinge'", "loss='squared_hinge'")
            if dual is (self.penalty == "l1") and (dual or self.loss == "hinge"):
                setting = f"dual={dual} with penalty={self.penalty!r} and loss={self.loss!r}"
                self._refuse(setting, "dual='auto'")

    def decision_function(self, X: Any) -> Floats:
        """A margin for each class; for two classes one a row, positive for the second."""
        scores = self._apply(lambda X: self._scores(X), X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def sparsify(self) -> Self:
        """Hold `coef_` as a sparse matrix."""
        self._require_fitted()
        self.coef_ = sp.csr_matrix(self.coef_)
        return self

    def densify(self) -> Self:
        """Hold `coef_` as an array."""
        self._require_fitted()
        self.coef_ = to_dense(self.coef_)
        return self

    def _fit(self, X: Matrix, y: Labels, weights: Weights) -> None:
        factors = class_weights(self.class_weight, y, weights)
        present = np.flatnonzero(factors)
        require_two_classes(self, present.size)
        own = np.ones(len(y.codes)) if weights is None else weights
        rows, own = weighted_rows(len(own), own * (factors > 0)[y.codes])
        codes, factors = (np.cumsum(factors > 0) - 1)[y.codes[rows]], factors[present]
        with np.errstate(over="ignore"):
            plain = self.C * own
            weighted = plain * factors[codes]
        self.classes_, jointly = y.classes[present], self.multi_class == "crammer_singer"
        squared = self.loss == "squared_hinge" and not jointly

        def against_the_rest(code: int) -> Loss:
            if present.size == 2:  # the joint problem of two classes is this one at twice the price
                prices = weighted * (1 + jointly)
            else:  # as in LIBLINEAR, a class's factor counts only in its own problem
                prices = np.where(codes == code, weighted, plain)
            return margin_loss(np.where(codes == code, 1.0, -1.0), prices, squared)

        if jointly and present.size > 2:
            self._solve(X, rows, [partial(worst_rival_loss, codes, present.size, weighted)])
        else:
            losses = [partial(against_the_rest, c) for c in range(present.size == 2, present.size)]
            sparsely = self.penalty == "l1" and not jointly
            self._solve(X, rows, losses, minimise_sparsely if sparsely else minimise)

    def _predict(self, X: Matrix) -> Indices:
        if self._scores.width > 1:
            return self._scores.winners(X)
        return (self._scores(X)[:, 0] > 0).astype(np.intp)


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
            X, rows, [lambda: tube_loss(y[rows], self.C * own, float(self.epsilon), squared)]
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
    matrix, names = read_matrix(X, _ROWS)
    check_values(matrix, _ROWS, names)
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
