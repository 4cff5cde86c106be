"""Support vector regression with a kernel."""

import numpy as np

from core.base.declaration import NonNegative, Positive, Share, estimator
from core.base.targets import Weights, weighted_rows
from core.numerics.arrays import Floats, Matrix
from core.numerics.dual import Problem
from core.roles.predictors import Regressor
from core.svm.single import SingleMachine


@estimator
class TubeMachine(SingleMachine, Regressor):
    """Each row has two variables: one pulls the curve up to it, and the other down."""

    C: Positive = 1.0
    """The price of an error outside the tube: higher fits the training rows more closely."""

    def _pose(self, problem: Problem) -> Problem:
        """The problem, given that of a tube without width."""
        raise NotImplementedError

    def _fit(self, X: Matrix, y: Floats, weights: Weights) -> None:
        rows, own = weighted_rows(len(y), weights)
        level = np.partition(y[rows], rows.size // 2)[rows.size // 2]  # keeps an offset out
        with np.errstate(over="ignore"):
            p, caps, none = level - y[rows], self.C * own, np.zeros(rows.size)
        p, lower, upper = map(np.concatenate, ((p, p), (none, -caps), (caps, none)))
        self._solve(
            X, weights, self._pose(Problem(np.tile(rows, 2), p, lower, upper, p.size)), level
        )

    def _predict(self, X: Matrix) -> Floats:
        return self._values(X)


@estimator
class SVR(TubeMachine):
    """The flattest curve, in a kernel's feature space, that keeps the rows near a tube round it."""

    epsilon: NonNegative = 0.1
    """Half the width of the tube, in the unit of y. Errors inside it cost nothing."""

    def _pose(self, problem: Problem) -> Problem:
        sides = np.repeat([1.0, -1.0], problem.p.size // 2)
        return problem._replace(p=problem.p + self.epsilon * sides)


@estimator
class NuSVR(TubeMachine):
    """`SVR`, set by the share of rows outside the tube instead of by its width."""

    nu: Share = 0.5
    """At most this share of the rows lie outside the tube, and at least it are vectors."""

    def _pose(self, problem: Problem) -> Problem:
        mass = float(self.nu * problem.upper.sum() / 2)
        return problem._replace(split=problem.p.size // 2, mass=mass)
