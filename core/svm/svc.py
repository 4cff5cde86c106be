"""Support vector classification with a kernel."""

import math
import warnings
from typing import Any, Literal

import numpy as np

from core.base import progress
from core.base.declaration import Positive, Share, estimator, fitted
from core.base.errors import ParameterError
from core.base.randomness import Seed
from core.base.targets import Labels, Weights
from core.base.wording import shown
from core.numerics.arrays import Array, Floats, Indices, Matrix, to_dense
from core.numerics.pairs import solve_pairs
from core.numerics.voting import graded_votes
from core.roles.predictors import Classifier, ClassWeight, class_weights, require_two_classes
from core.svm.decision import SupportSet
from core.svm.machine import KernelMachine
from core.svm.uncalibrated import Uncalibrated


@estimator
class PairwiseMachine(KernelMachine, Classifier, Uncalibrated):
    """A classifier made of one machine for each pair of classes."""

    class_weight: ClassWeight = None
    """A factor on the weight of each label's rows. "balanced" gives every class the same total."""
    decision_function_shape: Literal["ovo", "ovr"] = "ovr"
    """Whether decision scores come for each pair of classes, or for each class."""
    break_ties: bool = False
    """Whether tied votes go to the larger margin instead of the first class."""
    random_state: Seed = None
    """Accepted for compatibility: the result depends on no random numbers."""

    class_weight_: Floats = fitted()
    """The factor for each class."""

    def check_params(self) -> None:
        super().check_params()
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ParameterError(
                f"{type(self).__name__}: break_ties needs decision_function_shape='ovr'."
            )

    def decision_function(self, X: Any) -> Floats:
        """Signed margins: for two classes one a row, positive for the second class."""
        return self._apply(self._decision_function, X)

    def _price(self, totals: Floats) -> tuple[float, float]:
        """C, and nu or else 0, for classes of these weights."""
        raise NotImplementedError

    def _fit(self, X: Matrix, y: Labels, weights: Weights) -> None:
        factors = class_weights(self.class_weight, y, weights)
        with np.errstate(over="ignore"):
            caps = factors[y.codes] * (1.0 if weights is None else weights)
            totals = y.totals(caps)
            present = np.flatnonzero(totals)
            require_two_classes(self, present.size)
            self.classes_, self.class_weight_ = y.classes[present], factors[present]
            C, nu = self._price(totals[present])
            members, caps = [np.flatnonzero((y.codes == c) & (caps > 0)) for c in present], C * caps

        self._kernel, gram, centre = self._prepare_kernel(X, weights)
        dual, intercepts, steps, converged = solve_pairs(
            gram, members, caps, nu, self._solver_options(), progress.listener()
        )
        support = [rows[dual[:, rows].any(axis=0)] for rows in members]
        self.n_support_ = np.array([rows.size for rows in support], np.int32)
        self._record(X, np.concatenate(support), dual, intercepts, centre)
        self._record_steps(steps, bool(converged.all()))

    @property
    def _sign(self) -> int:
        """Public attributes favour the second of two classes; of more, each pair's first."""
        return -1 if len(self.classes_) == 2 else 1

    def _support_set(self) -> SupportSet:
        dual = to_dense(self.dual_coef_)
        bounds = np.concatenate(([0], np.cumsum(self.n_support_, dtype=np.intp)))
        return SupportSet(self.support_, self.support_vectors_, bounds, self._sign * dual)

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


@estimator
class SVC(PairwiseMachine):
    """A maximum-margin classifier with a kernel, and one machine for each pair of classes."""

    C: Positive = 1.0
    """The price of a margin violation: higher fits the training rows more closely."""

    def _price(self, totals: Floats) -> tuple[float, float]:
        return float(self.C), 0.0


@estimator
class NuSVC(PairwiseMachine):
    """`SVC`, set by the share of rows that may violate the margin instead of by their price."""

    nu: Share = 0.5
    """At most this share of a pair's rows violate the margin, and at least it are vectors."""

    _obstacle = "the classes overlap too much to leave a margin at this nu, so raise nu"

    def _price(self, totals: Floats) -> tuple[float, float]:
        most, plain = (2 / (1 + t.max() / t.min()) for t in (totals, totals / self.class_weight_))
        if self.nu > most * (1 + 1e-14):
            light, heavy = map(shown, self.classes_[[totals.argmin(), totals.argmax()]])
            scale = 10 ** (2 - math.floor(math.log10(max(most, 1e-300))))
            cause = (
                f"class {light} weighs so much less than {heavy} that nu can be at most "
                f"{math.floor(most * (1 + 1e-14) * scale) / scale:g}"
            )
            if self.nu > plain * (1 + 1e-14):
                raise ParameterError(
                    f"NuSVC: nu={self.nu} is infeasible: {cause}. "
                    "Lower nu, or use class_weight='balanced'."
                )
            warnings.warn(f"With this class_weight, {cause}, so that is used.", stacklevel=5)
        return 1.0, float(self.nu)
