"""Scorers by name. A higher score is always better, so errors are negated."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

import numpy as np

from core.base.errors import ParameterError
from core.base.targets import Labels, read_labels_among, read_weights
from core.base.wording import shown
from core.metrics import classification, ranking
from core.metrics.regression import Errors, over_targets
from core.numerics.arrays import Array, Floats


@dataclass
class Trial:
    """A fitted model and labelled rows. Each response is computed once for all scorers."""

    model: Any
    X: Any
    y: Any
    sample_weight: Any = None
    _answers: dict[str, Array] = field(default_factory=dict)

    @property
    def predictions(self) -> Array:
        """What `predict` gives."""
        return self._ask("predict")

    @property
    def probabilities(self) -> Array:
        """What `predict_proba` gives."""
        try:
            self.model.predict_proba  # noqa: B018
        except AttributeError as error:
            raise ParameterError(f"This score needs probabilities. {error}") from None
        return self._ask("predict_proba")

    @property
    def scores(self) -> Array:
        """A column for each class, from `decision_function` or else from `predict_proba`."""
        if not hasattr(self.model, "decision_function"):
            return self.probabilities
        scores = self._ask("decision_function")
        return np.column_stack((-scores, scores)) if scores.ndim == 1 else scores

    def against(self, scores: Array) -> tuple[Labels, Array, Floats]:
        """The labels, scores and weights of the rows that have weight."""
        classes = self.model.classes_
        if scores.shape[1] != len(classes):
            raise ParameterError("This score needs decision_function_shape='ovr'.")
        weights = read_weights(1 if self.sample_weight is None else self.sample_weight, len(scores))
        assert weights is not None
        codes, kept = read_labels_among(classes, self.y, len(scores), weights).codes, weights > 0
        return Labels(classes, codes[kept]), scores[kept], weights[kept]

    def _ask(self, method: str) -> Array:
        # Before Python 3.12, cached_property would let only one of all trials predict at a time.
        if method not in self._answers:
            self._answers[method] = np.asarray(getattr(self.model, method)(self.X))
        return self._answers[method]


@dataclass(frozen=True)
class Scorer:
    """Call it with a fitted model, X and y."""

    name: str
    measure: Callable[[Trial], float]
    needs_classes: bool = True

    @property
    def needs_probabilities(self) -> bool:
        """Whether margins will not do."""
        return getattr(self.measure, "func", None) is _of_probabilities

    @property
    def needs_margins(self) -> bool:
        """Whether it ranks the rows by `decision_function`, where a model has one."""
        return getattr(self.measure, "func", None) is _of_scores

    def check(self, model: Any, roles: set[str], classes: Array | None) -> None:
        """Refuse a model, not yet fitted, that it will not be able to score on these classes."""
        name, kind = self.name, type(model).__name__
        if self.needs_classes and "classifier" not in roles:
            raise ParameterError(f"The scorer {name!r} needs a classifier, and {kind} is not one.")
        ranks = self.needs_margins and hasattr(model, "decision_function")
        needs = self.needs_probabilities or (self.needs_margins and not ranks)
        if needs and not hasattr(model, "predict_proba"):
            raise ParameterError(
                f"The scorer {name!r} needs probabilities, but this {kind} has no "
                "predict_proba. Put the classifier into a CalibratedClassifierCV."
            )
        if classes is None:
            return
        if not self.needs_classes and classes.dtype.kind not in "fiub":
            raise ParameterError(f"The scorer {name!r} needs numbers, but the labels are text.")
        if len(classes) > 2 and name in (*_OVERLAPS, "roc_auc"):
            others = [other for other in _SCORERS if other.startswith(f"{name}_")]
            raise ParameterError(
                f"The scorer {name!r} needs two classes, not {len(classes)}; use one of "
                f"{', '.join(others)}."
            )

    def __call__(self, estimator: Any, X: Any, y_true: Any, sample_weight: Any = None) -> float:
        return self.score(Trial(estimator, X, y_true, sample_weight))

    def _accept_sample_weight(self) -> bool:
        """scikit-learn's searches ask this before they hand weights on."""
        return True

    def score(self, trial: Trial) -> float:
        """The score of a trial."""
        if self.needs_classes and not hasattr(trial.model, "classes_"):
            raise ParameterError(f"The scorer {self.name!r} needs a fitted classifier.")
        return self._signed(self.measure(trial))

    def of_errors(self, errors: Errors) -> float:
        """The score of predicted numbers that have been checked."""
        return self._signed(_FOR_NUMBERS[self.name](errors))

    def _signed(self, measure: float) -> float:
        return -measure if self.name.startswith("neg_") else measure


def _of_labels(measure: Callable[..., float], trial: Trial) -> float:
    return measure(trial.y, trial.predictions, trial.sample_weight)


def _of_overlap(measure: str, average: classification.Average, trial: Trial) -> float:
    return _of_labels(
        partial(classification.overlap, measure, average, trial.model.classes_), trial
    )


def _of_scores(measure: Callable[..., float], trial: Trial) -> float:
    return measure(*trial.against(trial.scores))


def _of_probabilities(measure: Callable[..., float], trial: Trial) -> float:
    return measure(*trial.against(trial.probabilities))


def _of_errors(measure: Callable[[Errors], float], trial: Trial) -> float:
    return over_targets(measure, trial.y, trial.predictions, trial.sample_weight)


_OVERLAPS = ("precision", "recall", "f1", "jaccard")
_AVERAGES: dict[str, classification.Average] = {
    "": "binary",
    "_micro": "micro",
    "_macro": "macro",
    "_weighted": "weighted",
}
_FOR_CLASSES = {
    "accuracy": partial(_of_labels, classification.accuracy),
    "balanced_accuracy": partial(_of_labels, classification.balanced_accuracy),
    "matthews_corrcoef": partial(_of_labels, classification.matthews_correlation),
    **{
        measure + suffix: partial(_of_overlap, measure, average)
        for measure in _OVERLAPS
        for suffix, average in _AVERAGES.items()
    },
    "roc_auc": partial(_of_scores, ranking.roc_auc),
    "average_precision": partial(_of_scores, ranking.average_precision),
    **{
        area.__name__ + suffix: partial(_of_probabilities, partial(area, bool(suffix)))
        for area in (ranking.roc_auc_ovr, ranking.roc_auc_ovo)
        for suffix in ("", "_weighted")
    },
    "neg_log_loss": partial(_of_probabilities, ranking.log_loss),
    "neg_brier_score": partial(_of_probabilities, ranking.brier_score),
}
_FOR_NUMBERS = {
    "r2": Errors.r2,
    "explained_variance": Errors.explained_variance,
    **{f"neg_{name}": error for name, error in vars(Errors).items() if name.endswith("_error")},
}
_SCORERS = {name: Scorer(name, measure) for name, measure in _FOR_CLASSES.items()} | {
    name: Scorer(name, partial(_of_errors, measure), False)
    for name, measure in _FOR_NUMBERS.items()
}


ScorerName: Any = Literal[tuple(sorted(_SCORERS))]


def get_scorer_names() -> list[str]:
    """Every name that `get_scorer` knows."""
    return sorted(_SCORERS)


def get_scorer(scoring: str) -> Scorer:
    """The scorer of a name."""
    if scoring not in _SCORERS:
        known = ", ".join(get_scorer_names())
        raise ParameterError(f"scoring must be one of {known}; got {shown(scoring)}.")
    return _SCORERS[scoring]
