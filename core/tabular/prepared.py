"""A model with the encoder that suits it in front."""

import warnings
from dataclasses import field
from typing import Any, Self

import numpy as np

from core.base.declaration import estimator, fitted
from core.base.errors import ParameterError
from core.base.estimator import Estimator, clone
from core.base.inputs import Accepts
from core.base.nested import Wrapped, accepts_of, roles_of, target_roles_of
from core.compose.pipeline import Pipeline
from core.feature_selection.scoring import INFORMATION, bare
from core.feature_selection.variance import VarianceThreshold
from core.model_selection.search import GridSearchCV
from core.naive_bayes.counts import SummingNB
from core.numerics.arrays import Array
from core.preprocessing.imputer import SimpleImputer
from core.roles.wrappers import delegated
from core.tabular.encoder import Output, TableEncoder

_ANYTHING = Accepts(sparse=True, missing=True, table=True)
_STEADYING = {"QuadraticDiscriminantAnalysis": "reg_param", "GaussianNB": "var_smoothing"}
_SHARE = 0.01


def prepare(model: Any) -> Any:
    """The model, made to take any table. In a search, each fold of each candidate
    is prepared anew."""
    if isinstance(model, GridSearchCV):
        return clone(model).set_params(estimator=prepare(model.estimator))
    return Prepared(model)


@estimator
class Prepared(Estimator):
    """Its parameters are those of the model, under the same names."""

    model: Wrapped = field(kw_only=False)
    """The model that gets the encoded rows."""

    pipeline_: Pipeline = fitted()
    """The fitted encoder, unless the model reads tables itself, and the fitted model."""

    predict = delegated("predict")
    predict_proba = delegated("predict_proba")
    predict_log_proba = delegated("predict_log_proba")
    predict_joint_log_proba = delegated("predict_joint_log_proba")
    decision_function = delegated("decision_function")
    score_samples = delegated("score_samples")
    score = delegated("score")
    transform = delegated("transform")
    get_feature_names_out = delegated("get_feature_names_out")

    @property
    def classes_(self) -> Array:
        """The labels of the model."""
        return np.asarray(self.pipeline_.classes_)

    @property
    def accepts(self) -> Accepts:
        return _ANYTHING

    @property
    def roles(self) -> set[str]:
        return roles_of(self.model) - {"selector"}

    @property
    def target_roles(self) -> set[str]:
        return target_roles_of(self.model)

    @property
    def needs_target(self) -> bool:
        return bool(getattr(self.model, "needs_target", super().needs_target))

    @property
    def takes_several_targets(self) -> bool:
        return bool(getattr(self.model, "takes_several_targets", False))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {"model": self.model} | (self.model.get_params() if deep else {})

    def set_params(self, **params: Any) -> Self:
        self.model = params.pop("model", self.model)
        self.model.set_params(**params)
        return self

    def check_params(self) -> None:
        super().check_params()
        if isinstance(self.model, Estimator):
            self.model.check_params()
        if accepts_of(self.model).pairwise:
            raise ParameterError("A precomputed kernel is no table, so it cannot be prepared.")

    def check_room(self, rows: int, room: float | None = None) -> None:
        if isinstance(self.model, Estimator):
            self.model.check_room(rows, room)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the encoder, and the model on what it makes of X."""
        self.check_params()
        encoder, model = encoder_for(self.model), clone(self.model)
        pipeline = Pipeline([("encoder", encoder or "passthrough"), ("model", model)])
        if encoder:
            X = encoder.fit_transform(X, None, sample_weight)
            if encoder.has_flags:
                _steady(model)
        pipeline[1:].fit(X, y, sample_weight, groups)
        self.pipeline_ = pipeline
        self._record_columns(pipeline.n_features_in_, getattr(pipeline, "feature_names_in_", None))
        return self

    @property
    def _delegate(self) -> Any:
        return vars(self).get("pipeline_", self.model)

    def _pass_on(self, name: str, *arguments: Any, **options: Any) -> Any:
        self._require_fitted()
        return getattr(self.pipeline_, name)(*arguments, **options)


def encoder_for(model: Any) -> TableEncoder | None:
    """The encoder that suits a model, or None if it reads tables itself."""
    parts, accepts = _parts(model), accepts_of(model)
    if accepts.table and not isinstance(
        next(p for p in parts if not hasattr(p, "steps")), SimpleImputer
    ):
        return None
    each = list(map(accepts_of, parts))
    output: Output = "standard"
    if accepts.vector or any(isinstance(part, VarianceThreshold) for part in parts):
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
    return TableEncoder(output, sparse=sparse, mark_gaps=not accepts.vector)


def _parts(model: Any) -> list[Any]:
    return [part for part in (model, *model.get_params().values()) if hasattr(part, "fit")]


def _steady(model: Any) -> None:
    """A column of flags is often constant within a class, which leaves a Gaussian no width."""
    for part in _parts(model):
        name = _STEADYING.get(type(part).__name__)
        unset = name and not any(
            getattr(part, key, None) for key in (name, "shrinkage", "covariance_estimator")
        )
        if name and unset:
            setattr(part, name, _SHARE)
            warnings.warn(
                f"{type(part).__name__} was given {name}={_SHARE}, as one-hot columns need some.",
                stacklevel=3,
            )
