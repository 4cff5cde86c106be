"""Cross-validates a request's estimator, and reports on its out-of-fold answers."""

from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import core
from app import specs
from app.errors import InvalidRequest
from app.jobs.preparation import preparation_of
from app.jobs.requests import EvaluationFields
from app.registry.evaluations import Curves, Evaluation, FoldScores, RocCurve, Scatter
from app.tables.replies import jsonable
from core.base.fitter import Fitter
from core.base.rows import take_rows
from core.base.targets import read_labels_among
from core.metrics.classification import Outcomes, positive_label
from core.metrics.ranking import roc_curve
from core.metrics.scorers import Trial
from core.model_selection.folds import check_folds, default_splitter
from core.model_selection.splitters import Splitter
from core.model_selection.validation import Validation, score_table
from core.numerics.arrays import Array, Floats

_POINTS, _MOST_CURVES = 300, 30


class Plan(NamedTuple):
    """A validation that has been checked, and its splitter if it has one."""

    validation: Validation
    cv: Splitter | None


def plan(fields: EvaluationFields, fitter: Fitter) -> Plan:
    """Refuse what cannot work. A number of folds is shuffled, stratified and grouped as suits."""
    model, X, y, weights, groups, _ = fitter
    if not hasattr(model, "predict") and not model.roles.isdisjoint(("classifier", "regressor")):
        raise InvalidRequest("A search without refit has no model to be evaluated.")
    if model.roles.isdisjoint(("classifier", "regressor")):
        raise InvalidRequest(
            f"This {type(model).__name__} predicts no target, so it cannot be evaluated. Put it in "
            "a Pipeline, in front of a classifier or a regressor."
        )
    cv, labelled = specs.build_folds(fields.cv), "classifier" in model.roles
    if cv is None or isinstance(cv, int):
        cv = default_splitter(labelled, groups is not None)(
            cv or 5, shuffle=True, random_state=fields.seed
        )
    elif getattr(cv, "shuffle", False) and cv.random_state is None:
        cv.random_state = fields.seed
    check_folds(cv, model, X, y, weights, groups)
    validation = Validation.of(fitter, cv, fields.scoring or ["accuracy" if labelled else "r2"])
    return Plan(validation, cv if isinstance(cv, Splitter) else None)


def evaluate(plan: Plan, prepared: list[str] | None) -> Evaluation:
    """Fit and score each fold. `prepared` names the columns, if they are."""
    validation, cv = plan
    fitter, classes = validation.fitter, validation.target.classes
    with np.errstate(over="ignore", invalid="ignore"):
        outcomes = validation.run([fitter.model], keep=partial(_kept, classes, prepared))
        scores = {
            name.removeprefix("test_"): FoldScores(
                mean=jsonable(own.mean()), std=jsonable(own.std()), folds=jsonable(own[0]).tolist()
            )
            for name, own in score_table(outcomes, "test").items()
        }
    report = Evaluation(scores=scores, cv=specs.describe(cv))
    tested = np.concatenate([test for _, test in validation.splits])
    predictions, ranks, (report.preparation, *_) = zip(
        *(outcome.kept for outcome in outcomes[0]), strict=True
    )
    y, weights = validation.target.truth[tested], take_rows(fitter.weights, tested)
    if classes is None:
        report.curves = Curves(predicted_vs_actual=_scatters(y, np.concatenate(predictions)))
        return report
    report.labels = labels = classes.tolist()
    matrix = Outcomes.of(y, np.concatenate(predictions), weights).confusion_matrix(labels)
    report.confusion_matrix = matrix.astype(float).tolist()
    if all(own is not None for own in ranks):
        weights = np.ones(tested.size) if weights is None else weights
        report.curves = Curves(roc=_roc_curves(classes, y, np.concatenate(ranks), weights))
    return report


def _kept(classes: Array | None, prepared: list[str] | None, trial: Trial) -> tuple[Any, ...]:
    return *_answers(trial, classes), prepared and preparation_of(trial.model, prepared)


def _answers(trial: Trial, classes: Array | None) -> tuple[Array, Floats | None]:
    """A fold's predictions and, if the model has any, its score for each of all the classes."""
    if classes is not None:
        with suppress(core.ParameterError):
            # Probabilities are comparable among rows, but of two classes log odds keep more digits.
            many = len(classes) > 2 and hasattr(trial.model, "predict_proba")
            own, known = trial.probabilities if many else trial.scores, trial.model.classes_
            pairwise = "ovo" in trial.model.get_params().values() and len(known) > 2 and not many
            if own.shape[1] == len(known) and not pairwise:
                scores = np.full((len(own), len(classes)), -np.inf)
                scores[:, np.searchsorted(classes, known)] = own
                return trial.predictions, scores
    return trial.predictions, None


def _roc_curves(classes: Array, y: Array, scores: Floats, weights: Floats) -> list[RocCurve]:
    labels, own = classes.tolist(), read_labels_among(classes, y, len(y))
    totals = own.totals(weights)
    shown: Any = sorted(np.argsort(-totals, kind="stable")[:_MOST_CURVES].tolist())
    shown = [labels.index(positive_label(labels))] if len(labels) == 2 else shown
    return [
        RocCurve(
            label=labels[c], false_positive_rate=false.tolist(), true_positive_rate=true.tolist()
        )
        for c in shown
        if 0 < totals[c] < totals.sum()
        for false, true in [
            roc_curve(own.codes == c, scores[:, c], weights, max(_POINTS // len(shown), 20))
        ]
    ]


def _scatters(y: Floats, predictions: Array) -> list[Scatter]:
    targets = (values.reshape(len(y), -1).T[:_MOST_CURVES] for values in (y, predictions))
    pairs = list(zip(*targets, strict=True))
    places = np.unique(np.linspace(0, len(y) - 1, _POINTS // len(pairs)).round().astype(int))
    return [
        Scatter(actual=actual[rows].tolist(), predicted=predicted[rows].tolist())
        for actual, predicted in pairs
        for rows in [np.argsort(actual, kind="stable")[places]]
    ]
