"""Recursive feature elimination, after Guyon, Weston, Barnhill and Vapnik (2002)."""

import warnings
from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from annotated_types import Ge

from core.base import progress
from core.base.declaration import Jobs, Positive, Share, Verbose, estimator, fitted
from core.base.errors import InputError
from core.base.fitter import Fitter
from core.base.nested import roles_of
from core.base.pieces import may_overlap, run_pieces
from core.base.rows import take_rows
from core.base.targets import weight_argument
from core.feature_selection.importances import Getter, check_getter, own_importances
from core.feature_selection.model_based import ModelSelector
from core.feature_selection.permutation import permutation_importances
from core.feature_selection.subsets import Fold, Subsets
from core.model_selection.folds import Folds, Target
from core.model_selection.scoring import Scoring, scorers_of
from core.model_selection.validation import Validation
from core.numerics.arrays import Array, Floats, Indices, Mask
from core.numerics.statistics import constant_columns
from core.roles.selectors import Findings
from core.roles.wrappers import delegated

_MOST_RANKS = 5_000_000


@estimator
class Elimination(ModelSelector):
    """A subclass finds the number of columns to keep. It predicts as its model does on those."""

    step: Positive = 1
    """How many columns to drop in a round: a count or, below 1, a share of all the columns."""
    verbose: Verbose = 0
    """Whether to print each round."""
    importance_getter: Getter = "auto"
    """With "auto", the model's `coef_` or `feature_importances_`. "permutation" suits any model."""

    estimator_: Any = fitted()
    """The model, fitted on the kept columns."""
    n_features_: int = fitted()
    """How many are kept."""
    ranking_: Indices = fitted()
    """1 for a kept column, 2 for those dropped last, and so on."""

    predict = delegated("predict")
    predict_proba = delegated("predict_proba")
    predict_log_proba = delegated("predict_log_proba")
    decision_function = delegated("decision_function")
    score = delegated("score")

    @property
    def support_(self) -> Mask:
        """Whether each column is kept."""
        return self._support()

    @property
    def classes_(self) -> Array:
        """The labels of the model."""
        return np.asarray(self.estimator_.classes_)

    @property
    def roles(self) -> set[str]:
        return super().roles | roles_of(self.estimator)

    def check_params(self) -> None:
        super().check_params()
        check_getter(type(self).__name__, self.importance_getter, self.estimator)

    def findings(self) -> Findings:
        return Findings(ranks=self.ranking_)

    @property
    def _delegate(self) -> Any:
        return vars(self).get("estimator_", self.estimator)

    def _pass_on(self, name: str, X: Any, *y: Any, sample_weight: Any = None, **params: Any) -> Any:
        kept = self._apply(self._transform, X)
        method = getattr(self.estimator_, name)
        return method(kept, *y, **params, **weight_argument(method, sample_weight))

    def _support(self) -> Mask:
        return np.asarray(self.ranking_ == 1)

    def _sizes(self, width: int, least: int, name: str) -> list[int]:
        """The number of columns at each round."""
        if least > width:
            warnings.warn(f"{name}={least}, but X has {width} columns: all are kept.", stacklevel=6)
        step = max(int(self.step * width if self.step < 1 else self.step), 1)
        return [*range(width, least, -step), min(least, width)]

    def _eliminate(
        self,
        subsets: Subsets,
        target: Target,
        sizes: list[int],
        observe: Callable[[Any, Indices], None],
    ) -> tuple[Indices, Indices]:
        """The columns that are left, and for each column the number of rounds that it outlasted."""
        X, weights = subsets.fitter.X, subsets.fitter.weights
        constant = constant_columns(take_rows(X, subsets.rows), take_rows(weights, subsets.rows))
        columns, lasted = np.arange(sizes[0]), np.full(sizes[0], len(sizes) - 1)
        marks = np.cumsum([0, *sizes[:-1]]) / (sum(sizes[:-1]) or 1)
        for turn, size in enumerate(sizes[1:]):
            if self.verbose:
                print(f"Fitting on {columns.size} columns.")
            with progress.stage(marks[turn], marks[turn + 1]):
                observe(model := subsets.fit(columns), columns)
                if self.importance_getter == "permutation":
                    cells = subsets.cells(columns)
                    merits = permutation_importances(model, cells, target, subsets.rows, weights)
                else:
                    merits = own_importances(
                        type(self).__name__, self.importance_getter, model, columns.size, 2
                    )
                progress.listener()(1.0)
            order = np.argsort(np.where(constant[columns], -np.inf, merits), kind="stable")
            lasted[columns[order[:-size]]] = turn
            columns = np.sort(columns[order[-size:]])
        return columns, lasted

    def _keep(self, fitter: Fitter, target: Target, sizes: list[int]) -> None:
        subsets = Subsets(fitter)
        with progress.stage(0, share := 1 - sizes[-1] / sum(sizes)):
            columns, lasted = self._eliminate(subsets, target, sizes, lambda *_: None)
        with progress.stage(share, 1):
            self.estimator_ = fitter.fit(X=subsets.cells(columns))
        self.n_features_, self.ranking_ = columns.size, len(sizes) - lasted


@estimator
class RFE(Elimination):
    """Fits a model again and again, each time without the columns that mattered least."""

    n_features_to_select: Annotated[int, Ge(1)] | Share | None = None
    """How many columns to keep: a count or a share; by default half."""

    def _select(self, fitter: Fitter, target: Target) -> None:
        given, width = self.n_features_to_select, fitter.X.shape[1]
        count = given if isinstance(given, int | np.integer) else width * (given or 0.5)
        self._keep(fitter, target, self._sizes(width, max(int(count), 1), "n_features_to_select"))


@estimator
class RFECV(Elimination):
    """Recursive elimination, down to the number of columns that cross-validates best."""

    min_features_to_select: Annotated[int, Ge(1)] = 1
    """The fewest columns to try."""
    cv: Folds = None
    """The folds. A number, by default 5, stratifies a classifier's and keeps any groups whole."""
    scoring: Scoring = None
    """The score; by default the model's own. Of equal scores, that of the fewest columns wins."""
    n_jobs: Jobs = None
    """Other than 1, it lets the folds of another library's model run on threads, as ours do."""

    _paths: tuple[Indices, Floats, Indices] = fitted()
    """The size of each round and, by fold, their scores and how many each column outlasted."""

    @property
    def cv_results_(self) -> dict[str, Array]:
        """For each number of columns, from the fewest: the mean score and its standard deviation,
        and each fold's score. Up to 5 million of them, each fold's ranks and kept columns too."""
        (sizes, scores, lasted), results = self._paths, self._curve()
        rounds = np.arange(sizes.size)[::-1, np.newaxis]
        for k in range(len(scores)):
            results[f"split{k}_test_score"] = scores[k, ::-1].copy()
            if sizes.size * lasted.size <= _MOST_RANKS:
                results[f"split{k}_ranking"] = ranks = np.maximum(rounds - lasted[k], 0) + 1
                results[f"split{k}_support"] = ranks == 1
        return results

    def check_params(self) -> None:
        super().check_params()
        scorers_of(self.scoring, self.estimator)

    def findings(self) -> Findings:
        # One that was fitted elsewhere has no paths.
        return Findings(
            ranks=self.ranking_, curve=self._curve() if "_paths" in vars(self) else None
        )

    def _curve(self) -> dict[str, Array]:
        sizes, scores, _ = self._paths
        return {
            "n_features": sizes[::-1].copy(),
            "mean_test_score": scores[:, ::-1].mean(axis=0),
            "std_test_score": scores[:, ::-1].std(axis=0),
        }

    def _select(self, fitter: Fitter, target: Target) -> None:
        validation = Validation.of(fitter, self.cv, self.scoring)
        sizes = self._sizes(
            fitter.X.shape[1], self.min_features_to_select, "min_features_to_select"
        )
        folds = len(validation.splits)

        def path(turn: int) -> tuple[list[float], Indices]:
            scores = []
            with validation.naming_fold(turn):
                fold = Fold(validation, turn)
                columns, lasted = self._eliminate(
                    fold, target, sizes, lambda *fit: scores.append(fold.score(*fit))
                )
                return [*scores, fold.score(fold.fit(columns), columns)], lasted

        with progress.stage(0, folds / (folds + 1)):
            paths = run_pieces(
                path, folds, may_overlap(self.estimator, fitter.X, self.n_jobs), len(sizes)
            )
        scores, lasted = map(np.array, zip(*paths, strict=True))
        if np.isnan(totals := scores.sum(axis=0)[::-1]).all():
            raise InputError("RFECV: some fold has no score, perhaps for too few rows. Lower cv.")
        self._paths = (np.array(sizes), scores, lasted)
        with progress.stage(folds / (folds + 1), 1):
            self._keep(fitter, target, sizes[: len(sizes) - int(np.nanargmax(totals))])
