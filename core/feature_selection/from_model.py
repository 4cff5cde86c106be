"""Selection by the importances of one fitted model."""

import copy
import re
from collections.abc import Callable
from typing import Annotated, Any, Self

import numpy as np
from annotated_types import Ge

from core.base import progress
from core.base.declaration import LOCAL, estimator, fitted
from core.base.errors import InputError, NotFittedError, ParameterError
from core.base.estimator import Estimator, clone
from core.base.fitter import Fitter
from core.base.sklearn_protocol import is_fitted, recognisable
from core.base.targets import Weights, weight_argument
from core.base.wording import shown
from core.feature_selection.importances import Getter, check_getter, last_model, own_importances
from core.feature_selection.model_based import ModelSelector
from core.feature_selection.permutation import permutation_importances
from core.model_selection.folds import Target
from core.numerics.arrays import Floats, Mask, Matrix
from core.numerics.statistics import constant_columns
from core.roles.selectors import Findings, ranks_from

_RULE = re.compile(r"\s*(?:([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*\*\s*)?(mean|median)\s*")
_NAME = "SelectFromModel"


@estimator
class SelectFromModel(ModelSelector):
    """Keeps the columns that matter most to a fitted model."""

    threshold: float | str | None = None
    """The least importance that is kept: a number, "mean", "median" or a multiple such as
    "1.25*mean". By default the mean or, under an L1 penalty, any that is not 0."""
    prefit: Annotated[bool, LOCAL] = False
    """Whether the model is fitted already, and is used as it is."""
    norm_order: float = 1
    """The order of the norm that combines a column's weights for several classes or targets."""
    max_features: Annotated[int, Ge(0)] | Callable[..., int] | None = None
    """The most columns to keep. For exactly that many, set `threshold` below every importance."""
    importance_getter: Getter = "auto"
    """With "auto", the model's `coef_` or `feature_importances_`. "permutation" suits any model."""

    estimator_: Any = fitted()
    """The fitted model."""
    importances_: Floats = fitted()
    """The importance of each column."""
    max_features_: int = fitted()
    """With `max_features`, the number that it came to."""
    _constant: Mask = fitted()

    @property
    def threshold_(self) -> float:
        """The number that `threshold` came to."""
        self._require_fitted()
        return self._threshold()

    @property
    def partial_fit(self) -> Callable[..., Self]:
        """Add a batch of rows to the model, if it learns online."""
        self.estimator.partial_fit  # type: ignore[attr-defined]  # noqa: B018
        return self._add_batch

    def check_params(self) -> None:
        super().check_params()
        check_getter(_NAME, self.importance_getter, self.estimator)
        if isinstance(self.threshold, str) and not _RULE.fullmatch(self.threshold):
            raise ParameterError(
                f"{_NAME}: threshold must be a number, 'mean', 'median' or a multiple such as "
                f"'1.25*mean'; got {shown(self.threshold)}."
            )
        if not self.norm_order:
            raise ParameterError(f"{_NAME}: norm_order cannot be 0.")

    def findings(self) -> Findings:
        keys = np.where(self._constant, np.nan, -self.importances_)
        return Findings(
            self.importances_, ranks=ranks_from(np.argsort(keys, kind="stable"), keys.size)
        )

    def _select(self, fitter: Fitter, target: Target) -> None:
        X, permuted = fitter.X, self.importance_getter == "permutation"
        with progress.stage(0, 1 - permuted / 2):
            model = self._given_model() if self.prefit else fitter.fit()
        with progress.stage(0.5, 1):
            found = (
                permutation_importances(model, X, target, None, fitter.weights)
                if permuted
                else None
            )
        self._adopt(model, X, X.shape[1], found)
        if not self.prefit:
            self._constant = constant_columns(X, fitter.weights)

    def _add_batch(self, X: Any, y: Any = None, sample_weight: Any = None, **params: Any) -> Self:
        resume = self.__sklearn_is_fitted__()
        if self.importance_getter == "permutation" or self.prefit:
            raise ParameterError(f"{_NAME}: partial_fit takes neither prefit nor 'permutation'.")

        def learn(X: Matrix, y: Any, weights: Weights) -> None:
            model = copy.deepcopy(self.estimator_) if resume else clone(self.estimator)
            model.partial_fit(X, y, **params, **weight_argument(model.partial_fit, weights))
            waiting = getattr(model, "_lacking", None)  # until it has rows enough, all are kept
            self._adopt(model, X, X.shape[1], np.zeros(X.shape[1]) if waiting else None)

        return self._learn(learn, X, y, sample_weight, self._read_target, resume)

    def _given_model(self) -> Any:
        if not is_fitted(self.estimator):
            raise recognisable(NotFittedError)("With prefit, the estimator must be fitted already.")
        return copy.deepcopy(self.estimator)

    def _adopt(self, model: Any, X: Matrix, width: int, importances: Floats | None) -> None:
        if importances is None:
            importances = own_importances(
                _NAME, self.importance_getter, model, width, self.norm_order
            )
        self.estimator_ = model
        self.importances_ = importances
        self._constant = np.zeros(width, bool)
        vars(self).pop("max_features_", None)
        if self.max_features is not None:
            most = self.max_features(X) if callable(self.max_features) else self.max_features
            if not isinstance(most, int | np.integer) or most < 0:
                raise ParameterError(f"{_NAME}: max_features must give a count; got {shown(most)}.")
            self.max_features_ = min(int(most), width)

    def _record_columns(self, width: int, names: Any) -> None:
        known = getattr(self.estimator_, "feature_names_in_", None)
        if names is not None and known is not None and list(names) != list(known):
            raise InputError("The feature names of X are not those that the prefit model saw.")
        super()._record_columns(width, names)

    def _require_fitted(self) -> None:
        if self.prefit and "n_features_in_" not in vars(self):
            if callable(self.max_features) or self.importance_getter == "permutation":
                super()._require_fitted()  # these need rows
            self.check_params()
            model = self._given_model()
            self._adopt(model, None, model.n_features_in_, None)
            self._record_columns_of(model)
        super()._require_fitted()

    def _threshold(self) -> float:
        given, values = self.threshold, self.importances_
        if given is None and self.importance_getter != "permutation":
            model = last_model(self.estimator_)
            settings = (
                getattr(model, "penalty", None),
                getattr(model, "l1_ratio_", getattr(model, "l1_ratio", None)),
            )
            if (
                settings[0] == "l1"
                or (settings[0] != "l2" and np.all(settings[1] == 1))
                or "Lasso" in type(model).__name__
            ):
                # Our solvers leave exact zeros, so a weight counts however small its unit makes it.
                return float(
                    values[values > 0].min(initial=1e-5) if isinstance(model, Estimator) else 1e-5
                )
        if given is not None and not isinstance(given, str):
            return float(given)
        match = _RULE.fullmatch(given or "mean")
        assert match
        middle = min(values.mean(), values.max()) if match[2] == "mean" else np.median(values)
        return float(match[1] or 1) * float(middle)

    def _support(self) -> Mask:
        threshold, most = self._threshold(), getattr(self, "max_features_", None)
        kept = (self.importances_ >= threshold) & ~(self._constant & (threshold > 0))
        return np.asarray(kept if most is None else kept & (self.findings().ranks <= most))
