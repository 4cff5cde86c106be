"""Scores a model on rows that it was not fitted on."""

import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias

import numpy as np

from core.base.constraints import OR_NAN
from core.base.declaration import LOCAL, Jobs, Verbose, check_options
from core.base.errors import CoreError, FitFailedWarning, InputError, NoWeightsError, ParameterError
from core.base.fitter import Fitter, checked_matrix
from core.base.nested import check_params_of, is_ours
from core.base.pieces import may_overlap, run_pieces
from core.base.rows import count_rows, take_rows
from core.base.sklearn_protocol import recognisable
from core.base.targets import read_groups, read_weights
from core.metrics.scorers import Trial
from core.model_selection.folds import Folds, Target, splits_of
from core.model_selection.scoring import Scorings, scorers_of, scores_of
from core.model_selection.splitters import Split
from core.numerics.arrays import Floats, Indices

ErrorScore: TypeAlias = Literal["raise"] | Annotated[float, OR_NAN]


class Outcome(NamedTuple):
    """What came of one model on one fold."""

    test: dict[str, float]
    train: dict[str, float]
    fit_time: float
    score_time: float
    kept: Any = None
    error: Exception | None = None


def _nothing(trial: Trial) -> None:
    return None


class Validation(NamedTuple):
    """Rows, their folds, and the scores to take."""

    fitter: Fitter
    splits: list[Split]
    scorers: dict[str, Any]
    target: Target

    @classmethod
    def of(cls, fitter: Fitter, cv: Any, scoring: Any) -> "Validation":
        """Check everything but X, so that what cannot work is refused before any fit."""
        model, X, y, weights, groups, params = fitter
        check_params_of(model)
        rows, params = count_rows(X), dict(params)
        weights = read_weights(params.pop("sample_weight", weights), rows)
        groups = params.pop("groups", groups)
        groups = read_groups(groups, rows)
        target = Target.of(model, y, rows, weights)
        scorers = scorers_of(scoring, model, target.classes)
        splits = splits_of(cv, X, target.strata, weights, groups, target.classes is not None)
        if target.labelled is not None:
            splits = [(train, test[target.labelled[test]]) for train, test in splits]
            if not all(test.size for _, test in splits):
                raise InputError("A fold of cv has no labelled row to test. Lower cv.")
        return cls(Fitter(model, X, target.y, weights, groups, params), splits, scorers, target)

    def trial(self, model: Any, X: Any, rows: Indices) -> Trial:
        """A fitted model before those rows, which X holds."""
        return Trial(
            model, X, take_rows(self.target.truth, rows), take_rows(self.fitter.weights, rows)
        )

    @contextmanager
    def naming_fold(self, fold: int) -> Iterator[None]:
        """Say which fold's rows were refused."""
        try:
            yield
        except InputError as error:
            raise type(error)(f"In fold {fold + 1} of {len(self.splits)}: {error}") from None

    def run(
        self,
        models: Sequence[Any],
        *,
        error_score: Any = "raise",
        train_too: bool = False,
        keep: Callable[[Trial], Any] = _nothing,
        n_jobs: int | None = None,
    ) -> list[list[Outcome]]:
        """The outcome of each model on each fold. `keep` picks what else to keep of a test.

        Unless `error_score` is "raise", a failure is a warning, and that stands for its scores.
        """
        pieces = Pieces(self, models, isinstance(error_score, str), train_too, keep, n_jobs)
        folds, dealer = len(self.splits), _dealer.get()
        with dealing(None):  # whatever is nested stays on threads
            found = dealer(pieces) if dealer else pieces.run(range(pieces.size))
        if errors := [outcome.error for outcome in found if outcome.error]:
            report_failures(errors, len(found), f"their scores are {error_score}")
            blank = dict.fromkeys(next(o.test for o in found if not o.error), float(error_score))
            found = [o._replace(test=blank, train=blank) if o.error else o for o in found]
        return [found[first : first + folds] for first in range(0, len(found), folds)]

    def test(self, model: Any, fold: int, train_too: bool, keep: Callable[[Trial], Any]) -> Outcome:
        """Fit a copy of a model on one fold, and score it."""
        (train, test), fitter = self.splits[fold], self.fitter._replace(model=model)
        started = time.perf_counter()
        with self.naming_fold(fold):
            model = fitter.fit(train)
            fitted, trial = time.perf_counter(), self.trial(model, fitter.rows(test, train), test)
            scores = scores_of(self.scorers, trial)
        seconds, own = (fitted - started, time.perf_counter() - fitted), {}
        if train_too:
            seen = train if self.target.labelled is None else train[self.target.labelled[train]]
            own = scores_of(self.scorers, self.trial(model, fitter.rows(seen, train), seen))
        return Outcome(scores, own, *seconds, keep(trial))


class Pieces(NamedTuple):
    """The fits of a validation, numbered by model and then by fold. They can run anywhere."""

    validation: Validation
    models: Sequence[Any]
    raising: bool
    train_too: bool
    keep: Callable[[Trial], Any]
    n_jobs: int | None

    @property
    def size(self) -> int:
        """How many there are."""
        return len(self.models) * len(self.validation.splits)

    def run(self, turns: Sequence[int], goes_on: Callable[[], bool] = lambda: True) -> list[Any]:
        """The outcomes of those fits, with None for any that was not begun while it `goes_on`."""
        X = self.validation.fitter.X
        overlap = all(may_overlap(model, X, self.n_jobs) for model in self.models[:100])
        return run_pieces(
            lambda k: self._one(turns[k]) if not k or goes_on() else None, len(turns), overlap
        )

    def _one(self, turn: int) -> Outcome:
        model, fold = divmod(turn, len(self.validation.splits))
        try:
            return self.validation.test(self.models[model], fold, self.train_too, self.keep)
        except Exception as error:
            if self.raising or isinstance(error, MemoryError | NoWeightsError):
                raise
            return Outcome({}, {}, 0.0, 0.0, error=error.with_traceback(None))


Dealer: TypeAlias = Callable[[Pieces], list[Outcome]] | None
_dealer: ContextVar[Dealer] = ContextVar("dealer", default=None)


@contextmanager
def dealing(dealer: Dealer) -> Iterator[None]:
    """Have a function find the outcomes of the outermost validation in the block."""
    token = _dealer.set(dealer)
    try:
        yield
    finally:
        _dealer.reset(token)


def report_failures(errors: Sequence[Exception], fits: int, consequence: str) -> None:
    """Warn of the fits that failed; if that is all of them, raise the first error."""
    if len(errors) == fits:
        if isinstance(errors[0], CoreError):
            raise errors[0]
        raise ParameterError(f"All {fits} fits failed. The first: {errors[0]!r}") from errors[0]
    message = f"{len(errors)} of {fits} fits failed, so {consequence}. The first: {errors[0]}"
    warnings.warn(message, recognisable(FitFailedWarning), stacklevel=5)


def score_table(outcomes: Sequence[Sequence[Outcome]], part: str) -> dict[str, Floats]:
    """Each "test" or "train" score, with a row for each model and a column for each fold."""
    return {
        f"{part}_{name}": np.array([[getattr(o, part)[name] for o in row] for row in outcomes])
        for name in getattr(outcomes[0][0], part)
    }


def cross_validate(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    scoring: Scorings = None,
    cv: Folds = None,
    n_jobs: Jobs = None,
    verbose: Verbose = 0,
    params: Mapping[str, Any] | None = None,
    pre_dispatch: Annotated[int | str | None, LOCAL] = "2*n_jobs",
    return_train_score: bool = False,
    return_estimator: bool = False,
    return_indices: bool = False,
    error_score: ErrorScore = np.nan,
    sample_weight: Any = None,
) -> dict[str, Any]:
    """Fit a copy of the estimator on each fold's training rows, and score it on the test rows.

    Weights, given here or in `params`, reach the fits and the scorers. Groups reach the splitter,
    and any estimator that splits rows itself.
    """
    scoring = sorted(scoring) if isinstance(scoring, set) else scoring
    check_options(cross_validate, locals())
    if not hasattr(estimator, "fit"):
        raise ParameterError("cross_validate: estimator must have a fit method.")
    if is_ours(estimator):
        estimator.check_params()
        X = checked_matrix(estimator, X)
    fitter = Fitter(estimator, X, y, sample_weight, groups, dict(params or {}))
    validation = Validation.of(fitter, cv, scoring)
    outcomes = validation.run(
        [estimator],
        error_score=error_score,
        train_too=return_train_score,
        keep=lambda trial: trial.model if return_estimator else None,
        n_jobs=n_jobs,
    )
    _, _, fit_times, score_times, models, _ = zip(*outcomes[0], strict=True)
    results: dict[str, Any] = {"fit_time": np.array(fit_times), "score_time": np.array(score_times)}
    if return_estimator:
        results["estimator"] = list(models)
    if return_indices:
        results["indices"] = dict(
            zip(("train", "test"), zip(*validation.splits, strict=True), strict=True)
        )
    for part in ("test", "train")[: 1 + return_train_score]:
        results |= {name: scores[0] for name, scores in score_table(outcomes, part).items()}
    if verbose:
        print({name: values for name, values in results.items() if name.startswith("test_")})
    return results
