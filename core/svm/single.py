"""The flow of the kernel SVMs that have one decision function."""

import numpy as np

from core.base import progress
from core.base.declaration import estimator
from core.base.targets import Weights
from core.numerics.arrays import Floats, Matrix, to_dense
from core.numerics.dual import Problem, solve_dual
from core.numerics.kernels.gram import RepeatedGram
from core.svm.decision import SupportSet
from core.svm.machine import KernelMachine


@estimator
class SingleMachine(KernelMachine):
    """A subclass states its dual problem."""

    def _solve(self, X: Matrix, weights: Weights, problem: Problem, level: float = 0.0) -> float:
        """Solve and record, and return the solution's shortfall.

        A row's weight is the sum of its variables, and `level` is added to the intercept.
        """
        self._kernel, gram, centre = self._prepare_kernel(X, weights)
        if problem.rows.size > (X.shape[0] if weights is None else np.count_nonzero(weights)):
            gram = RepeatedGram(gram, np.arange(X.shape[0]))
        x, intercept, steps, converged, shortfall = solve_dual(
            gram, problem, self._solver_options(), progress.listener()
        )
        dual = np.bincount(problem.rows, x).astype(float, copy=False)
        support = np.flatnonzero(dual)
        self.n_support_ = np.array([support.size], np.int32)
        self._record(X, support, dual[np.newaxis], np.array([intercept + level]), centre)
        self._record_steps(steps, converged)
        return shortfall

    def _support_set(self) -> SupportSet:
        dual, count = to_dense(self.dual_coef_), self.support_.size
        total = 0.0 if self._sums_to_zero else float(dual.sum())
        return SupportSet(
            self.support_, self.support_vectors_, np.array([0, count, count]), dual, total
        )

    def _values(self, X: Matrix) -> Floats:
        return self._decision.map(lambda scores: scores[:, 0], X)
