"""Classifiers whose answers all follow from a log score for each class."""

from collections.abc import Callable
from typing import Any

from core.base.declaration import derived, estimator
from core.numerics.arrays import Array, Indices, Matrix
from core.numerics.posteriors import JOINT, LOG_POSTERIOR, POSTERIOR, WINNER
from core.roles.predictors import Classifier


@estimator
class Probabilistic(Classifier):
    """A subclass writes `_model`, which takes rows and a kind of answer."""

    def predict_proba(self, X: Any) -> Array:
        """The probability of each class."""
        return self._apply(lambda X: self._answer(X, POSTERIOR), X)

    def predict_log_proba(self, X: Any) -> Array:
        """The log probability of each class."""
        return self._apply(lambda X: self._answer(X, LOG_POSTERIOR), X)

    @derived
    def _model(self) -> Callable[[Matrix, int], Array]:
        raise NotImplementedError

    def _answer(self, X: Matrix, kind: int) -> Array:
        return self._model(X, kind)

    def _predict(self, X: Matrix) -> Indices:
        return self._answer(X, WINNER)


@estimator
class Generative(Probabilistic):
    """One whose scores are those of a model of the rows themselves."""

    def predict_joint_log_proba(self, X: Any) -> Array:
        """The log probability, or density, of the row and each class together."""
        return self._apply(lambda X: self._answer(X, JOINT), X)
