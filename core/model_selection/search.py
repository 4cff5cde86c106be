"""Chooses parameters by cross-validation."""

import time
from collections.abc import Callable
from dataclasses import field
from typing import Annotated, Any, Self

import numpy as np

from core.base import progress
from core.base.declaration import LOCAL, Jobs, Verbose, estimator, fitted
from core.base.errors import InputError, ParameterError
from core.base.fitter import Fitter, checked_matrix
from core.base.inputs import Accepts, read_matrix
from core.base.nested import Wrapped, accepts_of, check_room_of, is_ours
from core.base.wording import listed, shown
from core.metrics.scorers import Trial
from core.model_selection.folds import Folds, training_rows
from core.model_selection.grids import Grid, candidates_of, first_valid, frames_of, with_params
from core.model_selection.scoring import ONLY, Scorings, scorers_of, scores_of
from core.model_selection.validation import ErrorScore, Outcome, Validation, score_table
from core.numerics.arrays import Array, Floats
from core.roles.wrappers import Front, delegated


@estimator
class GridSearchCV(Front):
    """Cross-validates every combination of some parameters' values, and refits the best."""

    estimator: Wrapped = field(kw_only=False)
    """The model whose parameters are chosen."""
    param_grid: Grid = field(kw_only=False)
    """The values to try for each parameter, such as `svm__C` in a pipeline; or a list of grids."""
    scoring: Scorings = None
    """The score, or several; by default the model's own."""
    n_jobs: Jobs = None
    """Other than 1, it lets the fits of another library's model run on threads, as ours do."""
    refit: bool | str | Callable[..., int] = True
    """Whether to fit the best on all rows. With several scores, the one that decides."""
    cv: Folds = None
    """The folds. A number, by default 5, stratifies a classifier's and keeps any groups whole."""
    verbose: Verbose = 0
    """Whether to print each candidate's score."""
    pre_dispatch: Annotated[int | str | None, LOCAL] = "2*n_jobs"
    """Accepted for compatibility."""
    error_score: ErrorScore = np.nan
    """The score of a fit that fails, by default none; or "raise" to fail the search."""
    return_train_score: bool = False
    """Whether to score the training rows too."""

    cv_results_: dict[str, Any] = fitted()
    """A table with a row for each candidate: its parameters, scores, rank and times."""
    best_estimator_: Any = fitted()
    """The best candidate, fitted on all rows."""
    best_index_: int = fitted()
    """Its row in `cv_results_`: of equals, the first."""
    best_params_: dict[str, Any] = fitted()
    """Its parameters."""
    best_score_: float = fitted()
    """Its mean score. Having been chosen for that, it flatters the model: validate the search."""
    multimetric_: bool = fitted()
    """Whether there are several scores."""
    n_splits_: int = fitted()
    """The number of folds."""
    refit_time_: float = fitted()
    """The seconds that the last fit took."""

    _effort = 10.0

    inverse_transform = delegated("inverse_transform")

    @property
    def scorer_(self) -> Any:
        """The scorer, or the scorers by name."""
        scorers = scorers_of(self.scoring, self.scored_model)
        return scorers if self.multimetric_ and ONLY not in scorers else scorers[ONLY]

    @property
    def accepts(self) -> Accepts:
        return accepts_of(self.scored_model)._replace(device=False)

    def check_params(self) -> None:
        super().check_params()
        for frame, axes in frames_of(self.estimator, self.param_grid):
            names = list(scorers_of(self.scoring, first_valid(frame, axes)))
        if isinstance(self.refit, str) and self.scoring is None:
            raise ParameterError(
                f"GridSearchCV: refit is {shown(self.refit)}, but there is no scoring."
            )
        self._decider(names)

    def check_room(self, rows: int, room: float | None = None) -> None:
        check_room_of(self.scored_model, rows if self.refit else training_rows(self.cv, rows), room)

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None, **params: Any
    ) -> Self:
        """Search, and fit the best. Weights reach the fits and the scorers, and
        groups the splitter.

        `params` are further arguments for the model's `fit`.
        """
        self.check_params()
        grid = candidates_of(self.param_grid)
        models = [with_params(self.estimator, candidate) for candidate in grid]
        first = first_valid(*next(frames_of(self.estimator, self.param_grid)))
        accepts = accepts_of(first)
        if alike := all(is_ours(model) and model.accepts == accepts for model in models):
            X = checked_matrix(first, X)
        fitter = Fitter(first, X, y, sample_weight, groups, params)
        validation = Validation.of(fitter, self.cv, self.scoring)
        share = 1 - bool(self.refit) / (len(models) * len(validation.splits) + 1)
        with progress.stage(0, share):
            outcomes = validation.run(
                models,
                error_score=self.error_score,
                train_too=self.return_train_score,
                n_jobs=self.n_jobs,
            )
        with self._undone_on_failure(), progress.stage(share, 1):
            for name in [name for name in vars(self) if name.endswith("_")]:
                delattr(self, name)
            self.cv_results_ = self._tabulate(grid, outcomes)
            self.n_splits_ = len(validation.splits)
            self._choose(list(outcomes[0][0].test))
            if self.refit:
                started = time.perf_counter()
                best = validation.fitter._replace(model=models[self.best_index_]).fit()
                self.best_estimator_, self.refit_time_ = best, time.perf_counter() - started
            if alike:
                matrix, names = read_matrix(X, accepts)
                self._record_columns(matrix.shape[1], names)
            elif self.refit and hasattr(best, "n_features_in_"):
                self._record_columns_of(best)
        return self

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The best model's score, by the scorer that chose it."""
        self._require_fitted()
        scores = scores_of(
            scorers_of(self.scoring, self._delegate), Trial(self._delegate, X, y, sample_weight)
        )
        return scores[self._decider(list(scores)) or next(iter(scores))]

    @property
    def scored_model(self) -> Any:
        """The best model or, until there is one, the first candidate."""
        if "best_estimator_" in vars(self):
            return self.best_estimator_
        try:
            return first_valid(*next(frames_of(self.estimator, self.param_grid)))
        except (ValueError, TypeError, AttributeError):  # which `fit` will explain
            return self.estimator

    @property
    def _behind(self) -> Any:
        return self.scored_model

    @property
    def _delegate(self) -> Any:
        if not self.refit:
            raise AttributeError("With refit=False, a search has no model; see best_params_.")
        return self.scored_model

    def _decider(self, names: list[str]) -> str | None:
        """The score that the best is chosen by, if any is."""
        if names == [ONLY] or (len(names) == 1 and self.refit is True):
            return names[0]
        if self.refit in names:
            return str(self.refit)
        if self.refit and not callable(self.refit):
            raise ParameterError(
                f"GridSearchCV: with several scores, refit must be one of {listed(names)}, or "
                f"false; got {shown(self.refit)}."
            )
        return None

    def _choose(self, names: list[str]) -> None:
        self.multimetric_, results = names != [ONLY], self.cv_results_
        if callable(self.refit):
            best = self.refit(results)
            if not isinstance(best, int | np.integer) or not 0 <= best < len(results["params"]):
                raise ParameterError(f"refit must give the row of a candidate; got {shown(best)}.")
        elif name := self._decider(names):
            best = int(results[f"rank_test_{name}"].argmin())
            self.best_score_ = float(results[f"mean_test_{name}"][best])
            if np.isnan(self.best_score_):
                raise InputError("No candidate has a score on every fold, so none can be chosen.")
        else:
            return
        self.best_index_, self.best_params_ = int(best), results["params"][best]

    def _tabulate(
        self, grid: list[dict[str, Any]], outcomes: list[list[Outcome]]
    ) -> dict[str, Any]:
        results: dict[str, Any] = {}

        def summarise(name: str, values: Floats) -> None:
            with np.errstate(invalid="ignore"):
                results[f"mean_{name}"] = values.mean(axis=1)
                results[f"std_{name}"] = values.std(axis=1)

        for name in ("fit_time", "score_time"):
            summarise(name, np.array([[getattr(o, name) for o in row] for row in outcomes]))
        for key in dict.fromkeys(key for candidate in grid for key in candidate):
            results[f"param_{key}"] = _column(grid, key)
        results["params"] = grid
        for part in ("test", "train")[: 1 + self.return_train_score]:
            for name, scores in score_table(outcomes, part).items():
                results |= {f"split{k}_{name}": own.copy() for k, own in enumerate(scores.T)}
                summarise(name, scores)
                if part == "test":
                    keys = -results[f"mean_{name}"]  # NaN sorts last
                    results[f"rank_{name}"] = (
                        np.searchsorted(np.sort(keys), keys).astype(np.int32) + 1
                    )
        for row, candidate in enumerate(grid if self.verbose else ()):
            print(candidate, {k: v[row] for k, v in results.items() if k.startswith("mean_test")})
        return results

    def __sklearn_is_fitted__(self) -> bool:
        return "cv_results_" in vars(self)


def _column(grid: list[dict[str, Any]], key: str) -> Array:
    """A parameter's value in each candidate, masked in those that do not set it."""
    given = {row: candidate[key] for row, candidate in enumerate(grid) if key in candidate}
    plain = all(isinstance(value, int | float | np.number) for value in given.values())
    column = np.zeros(len(grid), np.array(list(given.values())).dtype if plain else object)
    for row, value in given.items():
        column[row] = value
    return np.ma.MaskedArray(column, [row not in given for row in range(len(grid))])
