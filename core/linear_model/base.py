"""The flow of the models that minimise a penalty plus a loss on each row."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, Self

import numpy as np
import scipy.sparse as sp
from annotated_types import Ge

from core.base import progress
from core.base.declaration import Positive, Verbose, derived, estimator, fitted
from core.base.estimator import Estimator
from core.base.forms import Like, OneOf, Sizes
from core.base.inputs import SPARSE, Accepts
from core.base.randomness import Seed
from core.base.sklearn_protocol import warn_unconverged
from core.base.targets import Labels, Weights, weighted_rows
from core.numerics.arrays import Floats, Indices, Matrix, to_dense
from core.numerics.finite import require_finite
from core.numerics.linear.design import Design
from core.numerics.linear.losses import Loss
from core.numerics.linear.solutions import LinearSolution, Stop
from core.numerics.linear.squares import minimise
from core.numerics.posteriors import WINNER, LinearScores
from core.numerics.products import Multiplier
from core.numerics.threads import map_parts
from core.roles.predictors import (
    Classifier,
    ClassWeight,
    class_weights,
    require_two_classes,
)


@estimator
class LinearModel(Estimator):
    """Minimises a penalty on the weights, plus C times the rows' losses."""

    tol: Positive = 1e-4
    """The violation of optimality that is accepted, relative to the margin or y's spread."""
    C: Positive = 1.0
    """The price of a row's loss: higher fits the training rows more closely."""
    fit_intercept: bool = True
    """Whether to add a constant."""
    intercept_scaling: Positive = 1
    """The constant is penalised as the weight of a column of this value: higher frees it."""
    verbose: Verbose = 0
    """Whether to print a summary of the fit."""
    random_state: Seed = None
    """Accepted for compatibility: the result depends on no random numbers."""
    max_iter: Annotated[int, Ge(0)] = 1000
    """The most solver steps for one problem."""

    coef_: Matrix = fitted(OneOf(Like("columns"), Like("rules columns")))
    """The weight of each column; in a classifier, a row of them for each decision function."""
    intercept_: Any = fitted(OneOf(float, Like("rules")))
    """The constant of each decision function, or 0 without `fit_intercept`."""
    n_iter_: Any = fitted()
    """The most steps that a problem took."""

    _checks_values = True

    @property
    def accepts(self) -> Accepts:
        return SPARSE

    def _solve(
        self,
        X: Matrix,
        rows: Indices,
        scaling: float,
        losses: Sequence[Callable[[], Loss]],
        solver: Callable[[Design, Loss, Stop], LinearSolution] = minimise,
    ) -> None:
        """Solve a problem on those rows for each loss, and set the fitted attributes."""
        if rows.size < X.shape[0]:
            require_finite(X)
            X = X[rows]
        design = Design(X, float(scaling) * bool(self.fit_intercept))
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
            is_cut = self.n_iter_ >= self.max_iter
            cause = f"max_iter={self.max_iter} was reached" if is_cut else "rounding hides the rest"
            warn_unconverged(
                f"The solver did not reach tol={self.tol}: {cause}. Scaling the columns helps."
            )

    @derived
    def _scores(self) -> Multiplier:
        weights = np.atleast_2d(to_dense(self.coef_))
        return Multiplier(weights.T, np.zeros(len(weights)) + self.intercept_)

    def _is_sound(self, sizes: Sizes) -> bool:
        rules, classes = self.coef_.shape[0] if self.coef_.ndim == 2 else 1, sizes.get("classes", 2)
        return sizes.get("rules", 1) == rules and classes == max(rules, 2)


@estimator
class LinearClassifier(LinearModel, Classifier):
    """Has a decision function for each class, or one for two."""

    class_weight: ClassWeight = None
    """A factor on C for each label. "balanced" gives every class the same total."""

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

    def _weigh_classes(
        self, y: Labels, weights: Weights
    ) -> tuple[Indices, Indices, Floats, Floats]:
        """Set `classes_`. Return the rows that count, their codes and weights, and factors."""
        factors = class_weights(self.class_weight, y, weights)
        present = np.flatnonzero(factors)
        require_two_classes(self, present.size)
        own = np.ones(len(y.codes)) if weights is None else weights
        rows, own = weighted_rows(len(own), own * (factors > 0)[y.codes])
        self.classes_ = y.classes[present]
        return rows, (np.cumsum(factors > 0) - 1)[y.codes[rows]], own, factors[present]

    @derived
    def _model(self) -> LinearScores:
        weights = to_dense(self.coef_)
        levels = np.zeros(len(weights)) + self.intercept_
        if len(weights) == 1:
            weights, levels = np.vstack((np.zeros_like(weights), weights)), np.append(0, levels)
        return LinearScores(weights.T, levels)

    def _predict(self, X: Matrix) -> Indices:
        if self._scores.width == 1:
            return (self._scores(X)[:, 0] > 0).astype(np.intp)
        winners: Indices = self._model(X, WINNER)
        return winners
