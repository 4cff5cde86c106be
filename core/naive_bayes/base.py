"""What every naive Bayes classifier shares."""

from core.base.declaration import estimator, fitted
from core.base.forms import Like
from core.numerics.arrays import Array
from core.roles.online import OnlineClassifier
from core.roles.probabilistic import Generative


@estimator
class NaiveBayes(Generative, OnlineClassifier):
    """Takes the columns to be independent within a class."""

    class_count_: Array = fitted(Like("classes"))
    """The weight of each class."""
