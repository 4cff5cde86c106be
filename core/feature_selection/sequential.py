"""Greedy selection by cross-validated scores."""

from typing import Annotated, Any, Literal

import numpy as np
from annotated_types import Ge

from core.base import progress
from core.base.declaration import Finite, Jobs, Share, estimator, fitted
from core.base.errors import InputError, ParameterError
from core.base.fitter import Fitter
from core.base.pieces import may_overlap, run_pieces
from core.feature_selection.model_based import ModelSelector
from core.feature_selection.subsets import Fold
from core.model_selection.folds import Folds, Target
from core.model_selection.scoring import ONLY, Scoring, scorers_of
from core.model_selection.validation import Validation, report_failures
from core.numerics.arrays import Floats, Mask
from core.numerics.statistics import constant_columns
from core.numerics.stepwise import Step
from core.roles.selectors import Findings, ranks_from

_NAME = "SequentialFeatureSelector"


@estimator
class SequentialFeatureSelector(ModelSelector):
    """Adds, or drops, one column at a time: whichever then cross-validates best."""

    n_features_to_select: Literal["auto"] | Annotated[int, Ge(1)] | Share = "auto"
    """How many columns to keep: a count or a share. "auto" is half, unless `tol` is set."""
    tol: Finite | None = None
    """With "auto", it stops when a step gains less than this. Going backward it may be negative."""
    direction: Literal["forward", "backward"] = "forward"
    """Whether to start with no column and add, or with all and drop."""
    scoring: Scoring = None
    """The score; by default the model's own."""
    cv: Folds = 5
    """The folds. A number stratifies a classifier's, and keeps any groups whole."""
    n_jobs: Jobs = None
    """Other than 1, it lets the fits of another library's model run on threads, as ours do."""

    n_features_to_select_: int = fitted()
    """How many columns are kept."""
    support_: Mask = fitted()
    """Whether each column is kept."""
    history_: list[dict[str, Any]] = fitted()
    """For each step: the position of the `feature` that it added or dropped, the `n_features` that
    this left, and their mean `score` with its `std` over the folds."""

    def check_params(self) -> None:
        super().check_params()
        scorers_of(self.scoring, self.estimator)
        if self.direction == "forward" and (self.tol or 0) < 0:
            raise ParameterError(f"{_NAME}: tol must be at least 0 going forward; got {self.tol}.")

    def check_width(self, width: int) -> None:
        """Refuse a number of columns that leaves nothing to choose."""
        if width < 2:
            raise InputError(f"{_NAME} needs two or more columns, but X has 1 feature(s).")
        if not 0 < (count := self._count(width)) < width:
            raise ParameterError(
                f"{_NAME}: n_features_to_select must come to between 1 and {width - 1} of the "
                f"{width} columns, not {count}."
            )

    def findings(self) -> Findings:
        if not self.history_:  # it was fitted elsewhere
            return Findings(ranks=self.support_.astype(np.intp))
        table = {key: np.array([step[key] for step in self.history_]) for key in self.history_[0]}
        ranks = ranks_from(table["feature"], self.support_.size)
        if not self.support_[table["feature"][0]]:
            ranks = np.where(ranks, len(self.history_) + 2 - ranks, 1)
        order = np.argsort(table["n_features"])
        names = {"n_features": "n_features", "mean_test_score": "score", "std_test_score": "std"}
        return Findings(ranks=ranks, curve={new: table[old][order] for new, old in names.items()})

    def _support(self) -> Mask:
        return self.support_

    def _count(self, width: int) -> int:
        """The columns that are left after the most steps."""
        given = self.n_features_to_select
        if not isinstance(given, str):
            return int(given if isinstance(given, int | np.integer) else given * width)
        steps = width // 2 if self.tol is None else width - 1
        return steps if self.direction == "forward" else width - steps

    def _select(self, fitter: Fitter, target: Target) -> None:
        width, adding = fitter.X.shape[1], self.direction == "forward"
        self.check_width(width)
        validation = Validation.of(fitter, self.cv, self.scoring)
        folds = [Fold(validation, turn) for turn in range(len(validation.splits))]
        overlap = may_overlap(self.estimator, fitter.X, self.n_jobs)
        constant, kept = constant_columns(fitter.X, fitter.weights), np.full(width, not adding)
        steps = self._count(width) if adding else width - self._count(width)
        least = (
            self.tol if self.n_features_to_select == "auto" and self.tol is not None else -np.inf
        )
        # Copies of a column score alike but for rounding, unless the score only counts rows.
        smooth = target.classes is None or getattr(
            validation.scorers[ONLY], "needs_probabilities", False
        )
        slack = 1e-12 if smooth else 0.0
        history: list[dict[str, Any]] = []
        errors: list[Exception] = []
        tried = 0
        for turn in range(steps):
            # A constant column is added last and dropped first, even if it would score best.
            free = kept != adding
            first = free & (constant != adding)
            step = Step(
                np.flatnonzero(kept), np.flatnonzero(first if first.any() else free), adding
            )
            with progress.stage(turn / steps, (turn + 1) / steps):
                scores = _scores(folds, step, overlap, errors)
            tried += scores.size
            top = np.nanmax(means := scores.mean(axis=1))
            best = int(((means == top) | np.isclose(means, top, slack, 0)).argmax())
            if history and means[best] - history[-1]["score"] < least:
                break
            kept[step.candidates[best]] = adding
            history.append(
                {
                    "feature": int(step.candidates[best]),
                    "n_features": int(kept.sum()),
                    "score": float(means[best]),
                    "std": float(scores[best].std()),
                }
            )
        if errors:
            report_failures(errors, tried, "their columns were passed over at that step")
        self.support_, self.history_, self.n_features_to_select_ = kept, history, int(kept.sum())


def _scores(folds: list[Fold], step: Step, overlap: bool, errors: list[Exception]) -> Floats:
    """A row for each candidate and a column for each fold, NaN where the data rules a fit out."""
    chosen, candidates, adding = step
    scores = np.column_stack([fold.step_scores(step) for fold in folds])
    missing, earlier = np.argwhere(np.isnan(scores)).tolist(), len(errors)

    def fill(turn: int) -> None:
        k, fold = missing[turn]
        columns = np.union1d(chosen, candidates[k]) if adding else chosen[chosen != candidates[k]]
        try:
            scores[k, fold] = folds[fold].score(folds[fold].fit(columns), columns)
        except InputError as error:
            errors.append(error.with_traceback(None))

    run_pieces(fill, len(missing), overlap)
    progress.listener()(1.0)
    if np.isnan(scores).any(axis=1).all():
        raise (errors[earlier:] or [InputError(f"{_NAME}: some fold has no score. Lower cv.")])[0]
    return scores
