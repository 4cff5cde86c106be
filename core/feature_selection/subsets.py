"""Fits and scores one model on subsets of the columns: from a summary where it offers one."""

from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np

from core.base.fitter import Fitter
from core.base.rows import take_rows
from core.metrics.regression import Errors
from core.metrics.scorers import Scorer, Trial
from core.model_selection.scoring import ONLY, scores_of
from core.model_selection.validation import Validation
from core.numerics.arrays import Array, Floats, Indices, Mask, Matrix
from core.numerics.columns import take_cells
from core.numerics.posteriors import POSTERIOR, WINNER, GivenScores
from core.numerics.stepwise import Step
from core.roles.summaries import Summarised, Summary

_BLOCK_CELLS = 2**21


class Subsets:
    """The fits on some rows, or on all."""

    def __init__(self, fitter: Fitter, rows: Indices | None = None) -> None:
        self.fitter, self.rows = fitter, rows
        model, X, y, weights, _, params = fitter
        self._summary: Summary | None = None
        if isinstance(model, Summarised) and not params:
            self._summary = model.summarise(*(take_rows(part, rows) for part in (X, y, weights)))

    def cells(self, columns: Indices) -> Matrix:
        """Those columns of the rows."""
        return take_cells(self.fitter.X, self.rows, columns)

    def fit(self, columns: Indices) -> Any:
        """A copy of the model, fitted on those columns."""
        if self._summary:
            return self._summary.refit(columns)
        return self.fitter.fit(self.rows, self.cells(columns))


class Fold(Subsets):
    """The fits on a fold's training rows, and their scores on its test rows."""

    def __init__(self, validation: Validation, fold: int) -> None:
        train, self._test = validation.splits[fold]
        super().__init__(validation.fitter, train)
        self._validation = validation

    def score(self, model: Any, columns: Indices) -> float:
        """The score of a model that was fitted on those columns."""
        return self._score(model, take_cells(self.fitter.X, self._test, columns))

    def step_scores(self, step: Step) -> Floats:
        """The scores of a step's models where the summary gives them at once, and NaN elsewhere."""
        scores, scorer = np.full(step.candidates.size, np.nan), self._validation.scorers[ONLY]
        stepper = self._summary and self._summary.stepper
        if not stepper or not isinstance(scorer, Scorer):
            return scores
        outputs = 1 if self._classes is None else len(self._classes)
        if outputs > 2 and scorer.needs_margins:
            return scores  # which depend on what the scores of a row have in common
        size = max(_BLOCK_CELLS // (self._test.size * outputs), 1)
        for start in range(0, scores.size, size):
            block = step._replace(candidates=step.candidates[start : start + size])
            try:
                answers, sound = stepper.answers(block, self._trial.X)
            except np.linalg.LinAlgError:
                break
            if sound.any():
                scores[start : start + size][sound] = self._batch_scores(scorer, answers[sound])
        return scores

    @cached_property
    def _trial(self) -> Trial:
        return self._validation.trial(None, self.fitter.X[self._test], self._test)

    @cached_property
    def _classes(self) -> Array | None:
        if self._validation.target.classes is None:
            return None
        return np.unique(take_rows(self.fitter.y, self.rows))

    @cached_property
    def _is_of_class(self) -> Mask:
        return np.asarray(self._trial.y[:, np.newaxis] == self._classes)

    def _score(self, model: Any, X: Matrix) -> float:
        trial = self._validation.trial(model, X, self._test)
        return scores_of(self._validation.scorers, trial)[ONLY]

    def _batch_scores(self, scorer: Scorer, answers: Floats) -> Any:
        if (classes := self._classes) is None:
            errors = Errors.of(self._trial.y, answers[0], self._trial.sample_weight)
            return [scorer.of_errors(errors._replace(predicted=own)) for own in answers]
        decide, kind = GivenScores(len(classes)), self.fitter.X.dtype
        winners = decide(answers.reshape(-1, len(classes)), WINNER).reshape(len(answers), -1)
        if scorer.name == "accuracy":
            right = self._is_of_class[np.arange(self._test.size), winners]
            return np.average(right, axis=1, weights=self._trial.sample_weight)
        stand_in = SimpleNamespace(
            classes_=classes,
            predict=lambda k: classes[winners[k]],
            predict_proba=lambda k: decide(answers[k], POSTERIOR).astype(kind, copy=False),
        )
        if hasattr(self.fitter.model, "decision_function"):
            stand_in.decision_function = lambda k: answers[k, :, 1] - answers[k, :, 0]
        return [self._score(stand_in, k) for k in range(len(answers))]
