"""What a `cv` parameter stands for."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Protocol, TypeAlias, runtime_checkable

import numpy as np

from core.base.constraints import Worded
from core.base.errors import InputError, ParameterError
from core.base.rows import count_rows, take_rows
from core.base.targets import Weights, weighted_rows
from core.model_selection.splitters import (
    FoldCount,
    GroupKFold,
    KFold,
    Split,
    Splitter,
    StratifiedGroupKFold,
    StratifiedKFold,
)
from core.numerics.arrays import Indices


@runtime_checkable
class CrossValidator(Protocol):
    """Any splitter that keeps scikit-learn's conventions."""

    def split(self, X: Any, y: Any, groups: Any) -> Any:
        """The training and test rows of each fold."""

    def get_n_splits(self) -> int:
        """How many folds there are."""


ListedSplits: TypeAlias = Sequence[tuple[Any, Any]]
Folds: TypeAlias = Annotated[
    FoldCount | CrossValidator | ListedSplits | Iterator[Any] | None,
    Worded("an integer of at least 2, a splitter, or a list of (training rows, test rows)"),
]

_DEFAULTS = {
    (False, False): KFold,
    (False, True): GroupKFold,
    (True, False): StratifiedKFold,
    (True, True): StratifiedGroupKFold,
}


def splits_of(
    cv: Any, X: Any, y: Any, weights: Weights, groups: Any, stratified: bool
) -> list[Split]:
    """The folds, without the rows of weight 0. A number of folds keeps any groups whole."""
    rows = count_rows(X)
    kept = weighted_rows(rows, weights)[0]
    if cv is None or isinstance(cv, int | np.integer):
        cv = _DEFAULTS[stratified, groups is not None](int(cv or 5))
    check_groups_are_used(cv, groups is not None)
    if isinstance(cv, Splitter) and kept.size < rows:
        found = cv.split(*(take_rows(values, kept) for values in (X, y, groups)))
        splits = [(kept[train], kept[test]) for train, test in found]
    else:  # any other may hold positions of its own, so its folds are cut afterwards
        pairs = cv.split(X, y, groups) if hasattr(cv, "split") else cv
        splits = [(_positions(train, rows), _positions(test, rows)) for train, test in pairs]
        if weights is not None:
            splits = [
                (train[weights[train] > 0], test[weights[test] > 0]) for train, test in splits
            ]
    if not splits or not all(len(train) and len(test) for train, test in splits):
        raise InputError("cv must give at least one fold, each with rows to train on and to test.")
    return splits


def check_groups_are_used(cv: Any, has_groups: bool) -> None:
    """Refuse groups with one of our splitters that would let them leak across folds."""
    if has_groups and not getattr(cv, "uses_groups", True):
        raise ParameterError(
            f"There are groups, but {type(cv).__name__} ignores them: use GroupKFold, "
            "StratifiedGroupKFold or a number of folds."
        )


def _positions(given: Any, rows: int) -> Indices:
    try:
        positions = np.asarray(given)
    except ValueError:
        positions = np.array(None)
    if positions.dtype == bool and positions.shape == (rows,):
        return np.flatnonzero(positions)
    if positions.ndim != 1 or (
        positions.size
        and (positions.dtype.kind not in "iu" or positions.min() < 0 or positions.max() >= rows)
    ):
        raise ParameterError(f"The folds in cv must hold row numbers from 0 to {rows - 1}.")
    return positions.astype(np.intp)
