"""Self-training, after Yarowsky (1995)."""

import itertools
import warnings
from dataclasses import field
from typing import Annotated, Any, Literal, Self

import numpy as np
from annotated_types import Ge, Lt

from core.base import progress
from core.base.declaration import Verbose, estimator, fitted
from core.base.errors import ParameterError
from core.base.fitter import Fitter, against
from core.base.nested import Inner, target_roles_of
from core.base.rows import count_rows, take_rows
from core.base.table import Column
from core.base.targets import Labels, read_groups, read_weights
from core.base.wording import shown
from core.numerics.arrays import Array, Floats, Indices
from core.roles.semi_supervised import SemiSupervised, read_partial_labels
from core.roles.wrappers import Wrapper, delegated


@estimator
class SelfTrainingClassifier(Wrapper, SemiSupervised):
    """Fits a classifier again and again, each time adding the rows that it is surest of."""

    estimator: Inner = field(default=None, kw_only=False)
    """The classifier, which must give probabilities."""
    threshold: Annotated[float, Ge(0), Lt(1)] = field(default=0.75, kw_only=False)
    """A row is added if its likeliest class has more than this probability."""
    criterion: Literal["threshold", "k_best"] = field(default="threshold", kw_only=False)
    """Whether rows are added by `threshold`, or `k_best` at a time."""
    k_best: Annotated[int, Ge(1)] = field(default=10, kw_only=False)
    """How many rows to add in a round."""
    max_iter: Annotated[int, Ge(0)] | None = field(default=10, kw_only=False)
    """The most rounds, or None for no limit."""
    verbose: Verbose = field(default=False, kw_only=False)
    """Whether to print each round."""

    estimator_: Any = fitted()
    """The classifier, as last fitted."""
    transduction_: Array = fitted()
    """The label that each training row was last fitted with: -1 or None if it had none."""
    labeled_iter_: Indices = fitted()
    """The round in which each row got its label: 0 if it came with one, and -1 if never."""
    n_iter_: int = fitted()
    """The number of rounds."""
    termination_condition_: str = fitted()
    """Why it stopped: "all_labeled", "no_change" or "max_iter"."""
    _columns: Indices | None = fitted()

    predict = delegated("predict")
    predict_proba = delegated("predict_proba")
    predict_log_proba = delegated("predict_log_proba")
    decision_function = delegated("decision_function")

    def check_params(self) -> None:
        super().check_params()
        if not hasattr(self.estimator, "predict_proba"):
            raise ParameterError(
                "SelfTrainingClassifier: estimator must be a classifier with predict_proba, such "
                "as LogisticRegression, or an SVM in CalibratedClassifierCV; got "
                f"{shown(self.estimator)}."
            )

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None, **params: Any
    ) -> Self:
        """Learn from the rows of X. `params` are further arguments for the classifier's `fit`."""
        X = self._training_rows(X)
        weights = read_weights(sample_weight, rows := count_rows(X))
        classes, codes = labels = read_partial_labels(y, rows, weights)
        groups = read_groups(groups, rows)
        rounds = np.where(codes >= 0, 0, -1)
        usable = np.ones(rows) if weights is None else weights
        if not usable[codes < 0].any():
            warnings.warn("Every row has a label, so there is nothing to add.", stacklevel=2)

        def fit(train: Indices) -> Any:
            given: Any = classes[codes]
            if "semi_supervised" in target_roles_of(self.estimator) and -1 in classes.tolist():
                given = Column.from_array(given)  # in which -1 is a label
            return Fitter(self.estimator, X, given, weights, groups, params).fit(train)

        for done in itertools.count():
            train, waiting = np.flatnonzero(codes >= 0), np.flatnonzero((codes < 0) & (usable > 0))
            with progress.stage(self._fraction(done), self._fraction(done + 1)):
                model, columns = fit(train), train if self.accepts.pairwise else None
            ending = (
                "all_labeled" if not waiting.size else "max_iter" if done == self.max_iter else None
            )
            if ending:
                break
            chances = np.asarray(model.predict_proba(against(take_rows(X, waiting), columns)))
            chosen = self._choose(chances.max(axis=1))
            if not chosen.size:
                done += 1
                ending = "max_iter" if done == self.max_iter else "no_change"
                break
            codes[waiting[chosen]] = np.searchsorted(classes, np.asarray(model.classes_))[
                chances[chosen].argmax(axis=1)
            ]
            rounds[waiting[chosen]] = done + 1
            if self.verbose:
                print(f"Round {done + 1} labelled {chosen.size} row(s).")

        with self._undone_on_failure():
            self.estimator_ = model
            self.classes_ = np.asarray(model.classes_)
            self._columns = columns
            self.labeled_iter_ = rounds
            self.n_iter_ = done
            self.termination_condition_ = str(ending)
            self.transduction_ = _spelled(labels, None if isinstance(y, Column) else -1)
            self._adopt_columns(X, model)
        return self

    @property
    def _base(self) -> Any:
        return self.estimator

    @property
    def _delegate(self) -> Any:
        return vars(self).get("estimator_", self.estimator)

    def _pass_on(self, name: str, X: Any) -> Any:
        return self._ask(lambda X: getattr(self.estimator_, name)(against(X, self._columns)), X)

    def _fraction(self, done: int) -> float:
        return done / (done + 10) if self.max_iter is None else done / (self.max_iter + 1)

    def _choose(self, sureness: Floats) -> Indices:
        if self.criterion == "threshold":
            return np.flatnonzero(sureness > self.threshold)
        return np.argsort(-sureness, kind="stable")[: min(self.k_best, sureness.size)]


def _spelled(labels: Labels, blank: Any) -> Array:
    classes, codes = labels
    if codes.min() >= 0:
        return classes[codes]
    kind = classes.dtype if blank is not None and classes.dtype.kind in "if" else object
    return np.array([*classes.tolist(), blank], kind)[codes]
