"""The role of a model that can be fitted on any subset of the columns without the rows."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from core.base.declaration import estimator
from core.base.errors import TooLargeError
from core.base.estimator import Estimator, clone
from core.base.targets import Weights
from core.numerics.arrays import Indices, Matrix
from core.numerics.stepwise import GaussianClasses, RidgeLine

Stepper: TypeAlias = GaussianClasses | RidgeLine


class Summary(NamedTuple):
    """What one pass over the rows leaves."""

    refit: Callable[[Indices], Any]
    """A copy of the model, as if fitted on those columns."""
    stepper: Stepper | None
    """What each model of a step would make of some rows, without making the models."""


@estimator
class Summarised(Estimator):
    """A subclass writes `_statistics`, whose result has `of_columns`, and `_adopt`."""

    def summarise(self, X: Matrix, y: Any, weights: Weights) -> Summary | None:
        """The summary of checked rows, unless the parameters or the data rule that out."""
        if not isinstance(X, np.ndarray) or not self._can_summarise():
            return None
        try:
            statistics = self._statistics(X, self._read_target(y, len(X), weights), weights)
        except TooLargeError:
            return None
        kind = X.dtype

        def refit(columns: Indices) -> Any:
            model = clone(self)
            model._adopt(statistics.of_columns(columns), kind)
            model._record_columns(columns.size, None)
            return model

        return Summary(refit, self._stepper(statistics))

    def _can_summarise(self) -> bool:
        return True

    def _statistics(self, X: Matrix, y: Any, weights: Weights) -> Any:
        raise NotImplementedError

    def _adopt(self, statistics: Any, kind: Any) -> None:
        """Set the model, with public arrays of this type of float."""
        raise NotImplementedError

    def _stepper(self, statistics: Any) -> Stepper | None:
        raise NotImplementedError
