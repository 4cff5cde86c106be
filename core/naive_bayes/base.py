"""What every naive Bayes classifier shares."""

from typing import Any

from core.base.declaration import estimator, fitted
from core.base.forms import Like
from core.numerics.arrays import Array
from core.numerics.posteriors import JOINT
from core.roles.probabilistic import OnlineClassifier, Probabilistic


@estimator
class NaiveBayes(Probabilistic, OnlineClassifier):
    """Takes the columns to be independent within a class."""

    class_count_: Array = fitted(Like("classes"))
    """The weight of each class."""

    def predict_joint_log_proba(self, X: Any) -> Array:
        """The log probability, or density, of the row and each class together."""
        return self._apply(lambda X: self._answer(X, JOINT), X)
