"""Classifiers whose answers all follow from a log score for each class, and those
that learn online."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

from core.base.declaration import derived, estimator
from core.base.errors import InputError
from core.base.table import listed
from core.base.targets import Labels, Weights, read_labels, read_labels_among
from core.numerics.arrays import Array, Indices, Matrix
from core.numerics.devices import to_host
from core.numerics.posteriors import LOG_POSTERIOR, POSTERIOR, WINNER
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
class OnlineClassifier(Classifier):
    """A subclass writes `_absorb`, which replaces what it keeps and never changes it in place."""

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add a batch of rows; the result is that of one fit. The first call names all classes."""
        resume = self.__sklearn_is_fitted__()
        if classes is None and not resume:
            raise InputError("The first call to partial_fit must be given all the classes.")
        known = to_host(self.classes_) if classes is None else read_labels(classes, None).classes
        if resume and known.tolist() != (own := to_host(self.classes_).tolist()):
            raise InputError(f"classes must stay {listed(own)}; got {listed(known)}.")
        learn = partial(self._absorb, resume=resume)
        return self._learn(learn, X, y, sample_weight, partial(read_labels_among, known), resume)

    def _absorb(self, X: Matrix, y: Labels, weights: Weights, resume: bool) -> None:
        raise NotImplementedError

    def _fit(self, X: Matrix, y: Labels, weights: Weights) -> None:
        self._absorb(X, y, weights, resume=False)
