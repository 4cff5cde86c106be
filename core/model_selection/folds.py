"""What a `cv` parameter stands for."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, NamedTuple, Protocol, TypeAlias, runtime_checkable

import numpy as np

from core.base.constraints import Worded
from core.base.errors import InputError, ParameterError
from core.base.nested import is_ours, roles_of, target_roles_of
from core.base.rows import count_rows, take_rows
from core.base.targets import (
    Labels,
    Weights,
    read_labels,
    read_number_columns,
    read_numbers,
    read_vector,
    weighted_rows,
)
from core.base.wording import shown
from core.model_selection.splitters import (
    FoldCount,
    GroupKFold,
    KFold,
    Partition,
    Split,
    Splitter,
    StratifiedGroupKFold,
    StratifiedKFold,
    TimeSeriesSplit,
)
from core.numerics.arrays import Array, Indices, Mask
from core.roles.semi_supervised import read_partial_labels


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


class Target(NamedTuple):
    """y, as the parts of a validation need it."""

    y: Any
    """What the model is fitted on."""
    truth: Any
    """What it is scored against."""
    strata: Any
    """What the splitter gets."""
    classes: Array | None = None
    labelled: Mask | None = None
    """For a semi-supervised model, the rows that can be scored."""

    @classmethod
    def of(cls, model: Any, y: Any, rows: int, weights: Weights) -> "Target":
        """Check y once for all folds, if it is for a model of ours or is a classifier's labels."""
        roles = target_roles_of(model)
        if "semi_supervised" in roles:
            classes, codes = read_partial_labels(y, rows, weights)
            return cls(y, classes[codes], codes, classes, codes >= 0)
        if "classifier" in roles and (is_ours(model) or np.ndim(y) == 1):
            labels = read_vector(y, rows, "y")
            classes = read_labels(labels, rows, weights).classes
            y = labels if is_ours(model) else y
            return cls(y, y, y, classes if "classifier" in roles_of(model) else None)
        if "regressor" in roles and is_ours(model):
            y = (read_number_columns if model.takes_several_targets else read_numbers)(y, rows)
        elif y is not None and count_rows(y) != rows:
            raise InputError(f"y has {count_rows(y)} values for {rows} rows.")
        return cls(y, y, y)


def splits_of(
    cv: Any, X: Any, y: Any, weights: Weights, groups: Any, stratified: bool
) -> list[Split]:
    """The folds, without the rows of weight 0. A number of folds keeps any groups whole."""
    rows = count_rows(X)
    kept = weighted_rows(rows, weights)[0]
    if cv is None or isinstance(cv, int | np.integer):
        cv = default_splitter(stratified, groups is not None)(int(cv or 5))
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


def check_folds(cv: Any, model: Any, X: Any, y: Any, weights: Weights, groups: Any) -> Target:
    """Refuse folds that cannot be made for a model, would leave a class untested, or leak."""
    target = Target.of(model, y, count_rows(X), weights)
    stratified = target.classes is not None
    if stratified and not isinstance(cv, KFold | GroupKFold | TimeSeriesSplit):
        read = read_labels if target.labelled is None else read_partial_labels
        require_class_in_each_fold(cv, read(target.y, count_rows(X), weights), weights)
    splits = splits_of(cv, X, target.strata, weights, groups, stratified)
    for fold, (train, test) in enumerate(splits if isinstance(cv, list) else (), 1):
        sides = (set((rows if groups is None else groups[rows]).tolist()) for rows in (train, test))
        if both := set.intersection(*sides):
            what = f"{'row' if groups is None else 'group'} {shown(min(both))}"
            raise ParameterError(f"Fold {fold} of cv both trains and tests on {what}, which leaks.")
    return target


def default_splitter(stratified: bool, grouped: bool) -> type[Partition]:
    """What a number of folds stands for."""
    if grouped:
        return StratifiedGroupKFold if stratified else GroupKFold
    return StratifiedKFold if stratified else KFold


def require_class_in_each_fold(cv: Any, labels: Labels, weights: Weights) -> None:
    """Refuse a class that is too small for stratified folds. The code -1 is no class."""
    folds = _count(cv)
    counted = labels.codes >= 0 if weights is None else (labels.codes >= 0) & (weights > 0)
    sizes = np.bincount(labels.codes[counted], minlength=len(labels.classes))
    if folds and sizes.min() < folds:
        raise InputError(
            f"Class {shown(labels.classes[sizes.argmin()])} has {sizes.min()} row(s), fewer than "
            f"the {folds} folds. Lower cv, or leave the class out."
        )


def check_groups_are_used(cv: Any, has_groups: bool) -> None:
    """Refuse groups with one of our splitters that would let them leak across folds."""
    if has_groups and not getattr(cv, "uses_groups", True):
        raise ParameterError(
            f"There are groups, but {type(cv).__name__} ignores them: use GroupKFold, "
            "StratifiedGroupKFold or a number of folds."
        )


def training_rows(cv: Any, rows: int) -> int:
    """About how many rows the largest training part has, or fewer."""
    return rows - rows // (_count(cv) or 2)


def _count(cv: Any) -> int | None:
    folds = 5 if cv is None else getattr(cv, "n_splits", cv)
    return int(folds) if isinstance(folds, int | np.integer) else None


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
