"""Support vector classification."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import numpy as np
from annotated_types import Ge

from core.base import progress
from core.base.declaration import NonNegative, Positive, derived, estimator, fitted
from core.base.errors import InputError, ParameterError
from core.base.targets import Labels, Weights
from core.numerics.arrays import Array, Floats, Indices, Matrix, to_dense
from core.numerics.pairs import solve_pairs
from core.numerics.voting import graded_votes
from core.roles.predictors import Classifier, class_weights
from core.svm.decision import Decision, SupportSet
from core.svm.machine import KernelMachine


@estimator
class SVC(KernelMachine, Classifier):
    """A maximum-margin classifier with a kernel, and one machine for each pair of classes."""

    C: Positive = 1.0
    """The price of a margin violation: higher fits the training rows more closely."""
    class_weight: Literal["balanced"] | Mapping[Any, NonNegative] | None = None
    """A factor on C for each label. "balanced" gives every class the same total."""
    decision_function_shape: Literal["ovo", "ovr"] = "ovr"
    """Whether decision scores come for each pair of classes, or for each class."""
    break_ties: bool = False
    """Whether tied votes go to the larger margin instead of the first class."""
    random_state: Annotated[int, Ge(0)] | np.random.RandomState | None = None
    """Accepted for compatibility: the solver draws no random numbers."""

    class_weight_: Floats = fitted()
    """The factor on C for each class."""

    def check_params(self) -> None:
        super().check_params()
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ParameterError("SVC: break_ties needs decision_function_shape='ovr'.")

    @property
    def coef_(self) -> Matrix:
        """With the linear kernel, the weight of each column for each pair of classes."""
        self._require_fitted()
        if self._kernel[0] != "linear":
            raise AttributeError("coef_ exists only with kernel='linear'.")
        return self._sign * self._support_set().normals()

    def decision_function(self, X: Any) -> Floats:
        """Signed margins: for two classes one a row, positive for the second class."""
        return self._apply(self._decision_function, X)

    def _fit(self, X: Matrix, y: Labels, weights: Weights) -> None:
        factors = class_weights(self.class_weight, y, weights)
        with np.errstate(over="ignore"):
            caps = self.C * factors[y.codes] * (1.0 if weights is None else weights)
        members = [np.flatnonzero((y.codes == c) & (caps > 0)) for c in range(len(y.classes))]
        present = [c for c, rows in enumerate(members) if rows.size]
        if len(present) < 2:
            raise InputError(
                f"SVC needs two or more classes, but y has {len(present)} class with weight."
            )
        members = [members[c] for c in present]

        kernel, gram, centre = self._prepare_kernel(X, weights)
        dual, intercepts, steps, converged = solve_pairs(
            gram, members, caps, self._solver_options(), progress.listener()
        )
        support = [rows[dual[:, rows].any(axis=0)] for rows in members]

        self._record(X, np.concatenate(support), steps, bool(converged.all()))
        self._kernel = kernel
        self.classes_, self.class_weight_ = y.classes[present], factors[present]
        self.n_support_ = np.array([rows.size for rows in support], np.int32)
        dual = self._sign * dual[:, self.support_]
        self.dual_coef_ = dual if isinstance(X, np.ndarray) else type(X)(dual)
        self.intercept_ = self._sign * intercepts
        if self.kernel == "linear":
            self.intercept_ -= self._sign * (self._support_set().normals() @ centre)

    @property
    def _sign(self) -> int:
        """Public attributes favour the second of two classes; of more, each pair's first."""
        return -1 if len(self.classes_) == 2 else 1

    def _support_set(self) -> SupportSet:
        dual = to_dense(self.dual_coef_)
        bounds = np.concatenate(([0], np.cumsum(self.n_support_, dtype=np.intp)))
        return SupportSet(self.support_, self.support_vectors_, bounds, self._sign * dual)

    @derived
    def _decision(self) -> Decision:
        return Decision(self._kernel, self._support_set(), self._sign * self.intercept_)

    def _decision_function(self, X: Matrix) -> Array:
        classes = len(self.classes_)
        if classes == 2:
            return self._decision.map(lambda scores: -scores[:, 0], X)
        if self.decision_function_shape == "ovo":
            return self._decision.map(lambda scores: scores, X)
        return self._decision.map(lambda scores: graded_votes(scores, classes), X)

    def _predict(self, X: Matrix) -> Indices:
        classes = len(self.classes_)
        if self.break_ties and classes > 2:
            return self._decision.map(
                lambda scores: graded_votes(scores, classes).argmax(axis=1), X
            )
        return self._decision.winners(X)
