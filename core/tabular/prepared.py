"""A model with the encoder that suits it in front."""

import warnings
from collections.abc import Callable
from dataclasses import field
from typing import Any, Self

from core.base.declaration import derived, estimator, fitted
from core.base.errors import ParameterError
from core.base.estimator import clone
from core.base.inputs import ANYTHING, Accepts
from core.base.nested import Wrapped, accepts_of, check_params_of, check_room_of
from core.compose.columns import ColumnTransformer
from core.compose.pipeline import Pipeline
from core.discriminant_analysis.quadratic import QuadraticDiscriminantAnalysis
from core.feature_selection.scoring import INFORMATION, bare
from core.feature_selection.variance import VarianceThreshold
from core.kernel_ridge.regression import KernelRidge
from core.model_selection.search import GridSearchCV
from core.naive_bayes.counts import SummingNB
from core.naive_bayes.gaussian import GaussianNB
from core.numerics.arrays import Matrix
from core.preprocessing.imputer import SimpleImputer
from core.preprocessing.scalers import StandardScaler
from core.roles.transformers import Container
from core.roles.wrappers import Front, delegated
from core.tabular.encoder import Output, TableEncoder

_STEADYING = {QuadraticDiscriminantAnalysis: "reg_param", GaussianNB: "var_smoothing"}
_SHARE = 0.01


def prepare(model: Any) -> Any:
    """The model, made to take any table. In a search, each candidate's folds are prepared anew."""
    if isinstance(model, GridSearchCV):
        return clone(model).set_params(estimator=prepare(model.estimator))
    return Prepared(model)


@estimator
class Prepared(Front):
    """Its parameters are those of the model, under the same names."""

    model: Wrapped = field(kw_only=False)
    """The model that gets the encoded rows."""

    pipeline_: Pipeline = fitted()
    """The fitted encoder, unless the model reads tables itself, and the fitted model."""

    score = delegated("score")

    @property
    def accepts(self) -> Accepts:
        return accepts_of(self.model) if self._reads_tables else ANYTHING

    @property
    def needs_target(self) -> bool:
        return bool(getattr(self.model, "needs_target", super().needs_target))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {"model": self.model} | (self.model.get_params() if deep else {})

    def set_params(self, **params: Any) -> Self:
        own = "model" not in self.model.get_params()  # which a pipeline's step may be called
        self.model = params.pop("model", self.model) if own else self.model
        self._behind.set_params(**params)
        return self

    def check_params(self) -> None:
        super().check_params()
        check_params_of(self.model)
        if accepts_of(self.model).pairwise:
            raise ParameterError("A precomputed kernel is no table, so it cannot be prepared.")

    def check_room(self, rows: int, room: float | None = None) -> None:
        check_room_of(self.model, rows, room)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the encoder, and the model on what it makes of X."""
        self.check_params()
        encoder, model = None if self._reads_tables else _encoder_for(self.model), clone(self.model)
        pipeline = Pipeline([("encoder", encoder or "passthrough"), ("model", model)])
        if encoder:
            X = encoder.fit_transform(X, None, sample_weight)
            _adapt(model, encoder, X)
        pipeline[1:].fit(X, y, sample_weight, groups)
        self.pipeline_ = pipeline
        self._record_columns_of(pipeline)
        return self

    @property
    def fit_transform(self) -> Callable[..., Any]:
        """Fit, then transform the same rows."""
        if not hasattr(self.model, "transform"):
            raise AttributeError("The model is no transformer.")
        return lambda X, *args, **kwargs: self.fit(X, *args, **kwargs).transform(X)

    def set_output(self, *, transform: Container | None = None) -> Self:
        """Choose the container that `transform` returns."""
        self._behind.set_output(transform=transform)
        if self.__sklearn_is_fitted__():
            self.pipeline_[-1].set_output(transform=transform)
        return self

    @derived
    def _reads_tables(self) -> bool:
        """An imputer alone takes text only to pass it on."""
        leaves = (
            part
            for part in _parts(self.model)
            if len(_parts(part)) == 1 or isinstance(part, ColumnTransformer)
        )
        return accepts_of(self.model).table and any(
            accepts_of(part).table and not isinstance(part, SimpleImputer) for part in leaves
        )

    @property
    def _behind(self) -> Any:
        return self.model

    @property
    def _delegate(self) -> Any:
        return vars(self).get("pipeline_", self.model)


def _encoder_for(model: Any) -> TableEncoder:
    parts, vector = _parts(model), accepts_of(model).vector
    each = list(map(accepts_of, parts))
    output: Output = "standard"
    if vector or any(map(_needs_own_units, parts)):
        output = "plain"
    if any(own.least is not None for own in each):
        output = "range"
    if any(isinstance(part, SummingNB) for part in parts):
        output = "flags"
    if any(own.whole for own in each):
        output = "codes"
    # Mutual information takes every value of a sparse matrix for a category.
    counted = any(bare(getattr(part, "_function", None)) in INFORMATION for part in parts)
    sparse = all(own.sparse for own in each) and (output == "flags" or not counted)
    return TableEncoder(output, sparse=sparse, mark_gaps=not vector, calendar=not vector)


def _parts(model: Any) -> list[Any]:
    return [part for part in (model, *model.get_params().values()) if hasattr(part, "fit")]


def _needs_own_units(part: Any) -> bool:
    return isinstance(part, VarianceThreshold) and part.threshold > 0


def _adapt(model: Any, encoder: TableEncoder, X: Matrix) -> None:
    """Change what in the model would fail on the encoded rows X."""
    for part in _parts(model):
        if (
            isinstance(part, KernelRidge)
            and encoder.output == "standard"
            and not part.fit_intercept
        ):
            _give(part, "fit_intercept", True, "the columns are centred")
        elif name := _STEADYING.get(type(part)):
            # A column of flags is often constant within a class, which leaves a Gaussian no width.
            given = (
                getattr(part, key, None) for key in (name, "shrinkage", "covariance_estimator")
            )
            if not any(given) and (encoder.has_flags or _has_two_valued_column(X)):
                _give(part, name, _SHARE, "one-hot columns need some")
        elif isinstance(part, Pipeline) and encoder.output == "plain":
            after = [
                at for at, (_, step) in enumerate(part.steps[:-1], 1) if _needs_own_units(step)
            ]
            if after:
                scaler = ("prepare", StandardScaler(with_mean=not encoder.sparse_output_))
                part.steps = [*part.steps[: after[-1]], scaler, *part.steps[after[-1] :]]


def _has_two_valued_column(X: Matrix) -> bool:
    return bool(((X.min(axis=0) == X) | (X.max(axis=0) == X)).all(axis=0).any())


def _give(part: Any, name: str, value: Any, reason: str) -> None:
    setattr(part, name, value)
    warnings.warn(f"{type(part).__name__} was given {name}={value}, as {reason}.", stacklevel=4)
