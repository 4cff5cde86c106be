"""Calibration by cross-validation."""

from dataclasses import field
from typing import Any, Literal, Self

import numpy as np

from core.base import progress
from core.base.declaration import Jobs, derived, estimator, fitted
from core.base.errors import InputError, ParameterError
from core.base.estimator import Estimator
from core.base.fitter import Fitter
from core.base.forms import Cells, Each, OneOf, Places, Sizes
from core.base.nested import Inner, check_room_of, is_frozen, scores_pairs
from core.base.pieces import may_overlap, run_pieces
from core.base.rows import count_rows
from core.base.targets import (
    Labels,
    Weights,
    read_groups,
    read_labels,
    read_weights,
    weighted_rows,
)
from core.base.wording import shown
from core.calibration.member import Member, scores_of
from core.model_selection.folds import Folds, require_class_in_each_fold, splits_of, training_rows
from core.model_selection.splitters import Split
from core.numerics.arrays import Array, Floats, Indices
from core.roles.predictors import Classifier, require_two_classes
from core.roles.wrappers import Wrapper
from core.svm.linear import LinearSVC


@estimator
class CalibratedClassifierCV(Wrapper, Classifier):
    """Gives any classifier probabilities, by fitting curves to its scores on held-out rows."""

    estimator: Inner = field(default=None, kw_only=False)
    """The classifier. By default a `LinearSVC`."""
    method: Literal["sigmoid", "isotonic", "temperature"] = "sigmoid"
    """The curve. "isotonic" fits any rising shape, but needs about a thousand rows."""
    cv: Folds = None
    """The folds. A number, by default 5, stratifies them and keeps any groups whole."""
    n_jobs: Jobs = None
    """Other than 1, it lets the folds of another library's model run on threads, as ours do."""
    ensemble: bool | Literal["auto"] = "auto"
    """Whether to average the folds' models. If false, one model is fitted on all rows, which
    predicts sooner. "auto" is true, unless the estimator is frozen."""

    _members: list[Any] = fitted(
        Each(
            (Estimator, list, Cells("classes"), str, OneOf(None, Places("*", "columns"))), "members"
        )
    )

    def check_params(self) -> None:
        super().check_params()
        base = self._base
        scores = hasattr(base, "decision_function") or hasattr(base, "predict_proba")
        if not scores or (isinstance(base, Estimator) and "classifier" not in base.roles):
            raise ParameterError(
                "CalibratedClassifierCV: estimator must be a classifier with decision_function or "
                f"predict_proba; got {shown(base)}."
            )

    def check_room(self, rows: int, room: float | None = None) -> None:
        check_room_of(self._base, training_rows(self.cv, rows) if self.ensemble else rows, room)

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None, **params: Any
    ) -> Self:
        """Fit the classifier on each fold's training rows, and a curve on its test rows.

        `params` are further arguments for the classifier's `fit`.
        """
        X, base = self._training_rows(X), self._base
        weights = read_weights(sample_weight, rows := count_rows(X))
        labels = read_labels(y, rows, weights)
        self._check_labels(labels, weights)
        y = labels.classes[labels.codes]
        groups = read_groups(groups, rows)
        splits = splits_of(self.cv, X, y, weights, groups, stratified=True)
        if any((codes := labels.codes[train]).min() == codes.max() for train, _ in splits):
            raise InputError("A fold of cv has only one class to train on. Shuffle or stratify it.")
        members = self._calibrate(Fitter(base, X, y, weights, groups, params), labels, splits)
        with self._undone_on_failure():
            self.classes_, self._members = labels.classes, [member.state() for member in members]
            self._adopt_columns(X, members[0].estimator)
        return self

    def predict_proba(self, X: Any) -> Array:
        """The probability of each class."""

        def chances(X: Any) -> Array:
            single = self._reads_matrix and getattr(X, "dtype", None) == np.float32
            return self._mean_chances(X).astype(np.float32 if single else float, copy=False)

        return self._ask(chances, X)

    def predict(self, X: Any) -> Array:
        """The likeliest label of each row."""
        codes: Indices = self._ask(self._mean_chances, X).argmax(axis=1)
        return self.classes_.take(codes)

    @derived
    def calibrated_classifiers_(self) -> list[Member]:
        """Each fitted classifier, with its curves."""
        return list(map(Member.restored, self._members))

    @property
    def _base(self) -> Any:
        return LinearSVC() if self.estimator is None else self.estimator

    def _mean_chances(self, X: Any) -> Floats:
        first, *rest = members = self.calibrated_classifiers_
        total = first.predict_proba(X)
        for member in rest:
            total += member.predict_proba(X)
        return total / len(members)

    def _check_labels(self, labels: Labels, weights: Weights) -> None:
        require_two_classes(self, len(labels.classes))
        if scores_pairs(self._base) and len(labels.classes) > 2:
            raise ParameterError("CalibratedClassifierCV needs decision_function_shape='ovr'.")
        require_class_in_each_fold(self.cv, labels, weights)

    def _calibrate(self, fitter: Fitter, labels: Labels, splits: list[Split]) -> list[Member]:
        ensemble = not is_frozen(fitter.model) if isinstance(self.ensemble, str) else self.ensemble
        rows = weighted_rows(len(labels.codes), fitter.weights)[0]
        weights = np.ones(rows.size) if fitter.weights is None else fitter.weights
        share = len(splits) / (len(splits) + (not ensemble))

        def member(model: Any, train: Indices, test: Indices, scores: Floats) -> Member:
            bare = Member(model, [], labels.classes, self.method, fitter.columns(train))
            return bare.calibrated(scores, labels.codes[test], weights[test])

        def fold(turn: int) -> Any:
            train, test = splits[turn]
            model = fitter.fit(train)
            scores = scores_of(model, fitter.rows(test, train))
            if ensemble:
                return member(model, train, test, scores)
            if len(model.classes_) < len(labels.classes):
                raise InputError("With ensemble=False, every fold must train on every class.")
            return scores

        with progress.stage(0, share):
            found = run_pieces(fold, len(splits), may_overlap(fitter.model, fitter.X, self.n_jobs))
        if ensemble:
            return found
        tested = np.concatenate([test for _, test in splits])
        with progress.stage(share, 1):
            return [member(fitter.fit(rows), rows, tested, np.concatenate(found))]

    def _is_sound(self, sizes: Sizes) -> bool:
        return all(member.is_sound() for member in self.calibrated_classifiers_)
