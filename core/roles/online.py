"""Classifiers that learn a batch at a time."""

from functools import partial
from typing import Any, Self

from core.base.declaration import estimator
from core.base.errors import InputError
from core.base.targets import Labels, Weights, read_labels, read_labels_among
from core.base.wording import listed
from core.numerics.arrays import Matrix
from core.numerics.devices import to_host
from core.roles.predictors import Classifier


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
