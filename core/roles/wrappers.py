"""The role of an estimator that is built round another."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numpy as np

from core.base.declaration import derived, estimator
from core.base.estimator import Estimator
from core.base.fitter import checked_matrix
from core.base.inputs import Accepts, read_matrix
from core.base.nested import (
    accepts_of,
    check_params_of,
    is_frozen,
    is_ours,
    roles_of,
    target_roles_of,
)
from core.base.rows import count_rows
from core.numerics.arrays import Array

T = TypeVar("T")


def delegated(name: str) -> Any:
    """A method that an estimator has just when its `_delegate` does. `_pass_on` makes the call."""

    def bind(self: Any) -> Any:
        getattr(self._delegate, name)
        method: Any = partial(self._pass_on, name)
        method.__name__ = name  # scikit-learn's scorers read it
        return method

    return property(bind, doc=f"`{name}` of the fitted model inside.")


@estimator
class Front(Estimator):
    """Stands in for a model that it fits, and has the methods and the roles of that one."""

    predict = delegated("predict")
    predict_proba = delegated("predict_proba")
    predict_log_proba = delegated("predict_log_proba")
    predict_joint_log_proba = delegated("predict_joint_log_proba")
    decision_function = delegated("decision_function")
    score_samples = delegated("score_samples")
    transform = delegated("transform")
    get_feature_names_out = delegated("get_feature_names_out")

    @property
    def classes_(self) -> Array:
        """The labels of the model."""
        return np.asarray(self._delegate.classes_)

    @property
    def roles(self) -> set[str]:
        return roles_of(self._behind) - {"selector"}

    @property
    def target_roles(self) -> set[str]:
        return target_roles_of(self._behind)

    @property
    def takes_several_targets(self) -> bool:
        return bool(getattr(self._behind, "takes_several_targets", False))

    @property
    def _behind(self) -> Any:
        """The model whose roles it has."""
        raise NotImplementedError

    @property
    def _delegate(self) -> Any:
        """The model whose methods it has: once it is fitted, the one that answers."""
        raise NotImplementedError

    def _pass_on(self, name: str, *arguments: Any, **options: Any) -> Any:
        self._require_fitted()
        return getattr(self._delegate, name)(*arguments, **options)


@estimator
class Wrapper(Estimator):
    """If the inner model is ours, X is read and checked once. Any other gets X as it came."""

    @property
    def accepts(self) -> Accepts:
        return accepts_of(self._base)._replace(device=False)

    def check_params(self) -> None:
        super().check_params()
        check_params_of(self._base)

    @property
    def _base(self) -> Any:
        """The model that is copied and fitted."""
        raise NotImplementedError

    @derived
    def _reads_matrix(self) -> bool:
        return is_ours(self._base)

    def _training_rows(self, X: Any) -> Any:
        self.check_params()
        return checked_matrix(self, X) if is_ours(self._base) else X

    def _adopt_columns(self, X: Any, model: Any) -> None:
        """Record the columns of X, from `_training_rows`, or as a fitted copy saw them."""
        if is_ours(self._base):
            matrix, names = read_matrix(X, self.accepts)
            self._record_columns(matrix.shape[1], names)
        elif self.accepts.pairwise and not is_frozen(model):
            self._record_columns(count_rows(X), None)
        elif hasattr(model, "n_features_in_"):
            self._record_columns_of(model)
        self._derive()

    def _ask(self, method: Callable[[Any], T], X: Any) -> T:
        self._require_fitted()
        return self._apply(method, X) if self._reads_matrix else method(X)

    def __sklearn_is_fitted__(self) -> bool:
        return "classes_" in vars(self)
