"""The splitters. With the same seed, each gives the folds of its namesake in scikit-learn."""

import heapq
import warnings
from collections.abc import Iterator
from dataclasses import field
from typing import Annotated, Any, ClassVar, TypeAlias

import numpy as np
from annotated_types import Ge

from core.base.declaration import as_call, check_parameters, estimator
from core.base.errors import InputError, ParameterError
from core.base.randomness import Seed, random_state
from core.base.rows import count_rows
from core.base.sklearn_protocol import group_request
from core.base.targets import Labels, factorise, members_of, read_labels, read_vector
from core.base.wording import shown
from core.numerics.arrays import Indices

Split: TypeAlias = tuple[Indices, Indices]
FoldCount: TypeAlias = Annotated[int, Ge(2)]


@estimator
class Splitter:
    """A subclass writes `_splits`."""

    n_splits: FoldCount = field(default=5, kw_only=False)
    """The number of folds."""

    uses_groups: ClassVar[bool] = False

    def __post_init__(self) -> None:
        check_parameters(self)

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Split]:
        """The positions of the training rows and of the test rows, for each fold."""
        name, rows = type(self).__name__, count_rows(X)
        if self.uses_groups and groups is None:
            raise InputError(f"{name} needs groups.")
        if not self.uses_groups and groups is not None:
            warnings.warn(f"{name} ignores groups; GroupKFold keeps them whole.", stacklevel=2)
        found = factorise(read_vector(groups, rows, "groups")) if self.uses_groups else None
        count, what = (rows, "rows") if found is None else (len(found.classes), "groups")
        if self.n_splits > count:
            raise InputError(
                f"{name}: n_splits={self.n_splits} is more than the {count} {what} "
                f"(n_samples={rows})."
            )
        return self._splits(rows, y, found)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of folds."""
        return self.n_splits

    def get_metadata_routing(self) -> Any:
        """Tell scikit-learn's routing, if that is on, whether groups are wanted."""
        return group_request(self)

    def _splits(self, rows: int, y: Any, groups: Any) -> Iterator[Split]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return as_call(self)


@estimator
class Partition(Splitter):
    """Tests each row in exactly one fold. A subclass writes `_folds`."""

    shuffle: bool = False
    """Whether to deal the rows, or the groups, at random instead of in order."""
    random_state: Seed = None
    """The seed of the shuffle."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.random_state is not None and not self.shuffle:
            raise ParameterError(
                f"{type(self).__name__}: random_state does nothing without shuffle."
            )

    def _splits(self, rows: int, y: Any, groups: Any) -> Iterator[Split]:
        folds = self._folds(rows, y, groups)
        return (
            (np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in range(self.n_splits)
        )

    def _folds(self, rows: int, y: Any, groups: Any) -> Indices:
        """The fold that each row is tested in."""
        raise NotImplementedError

    def _order(self, count: int) -> Indices:
        order: Indices = np.arange(count)
        if self.shuffle:
            random_state(self.random_state).shuffle(order)
        return order

    def _in_runs(self, count: int) -> Indices:
        """Deals items out in runs whose lengths differ by at most one, the longer first."""
        lengths = count // self.n_splits + (np.arange(self.n_splits) < count % self.n_splits)
        folds = np.empty(count, np.intp)
        folds[self._order(count)] = np.repeat(np.arange(self.n_splits), lengths)
        return folds

    def _strata(self, rows: int, y: Any) -> Labels:
        labels = read_labels(y, rows)
        name, sizes = type(self).__name__, np.bincount(labels.codes)
        if self.n_splits > sizes.max():
            raise InputError(
                f"{name}: n_splits={self.n_splits} is more than the rows of any class."
            )
        if self.n_splits > sizes.min():
            warnings.warn(
                f"Class {shown(labels.classes[sizes.argmin()])} has only {sizes.min()} row(s), so "
                f"some of the {self.n_splits} folds test none of it.",
                stacklevel=5,
            )
        return labels


@estimator
class KFold(Partition):
    """Splits the rows into folds of equal size."""

    def _folds(self, rows: int, y: Any, groups: None) -> Indices:
        return self._in_runs(rows)


@estimator
class StratifiedKFold(Partition):
    """Splits the rows into folds that each hold the classes in the same shares."""

    def _folds(self, rows: int, y: Any, groups: None) -> Indices:
        (classes, codes), count = self._strata(rows, y), self.n_splits
        members = members_of(codes, len(classes))
        draw = random_state(self.random_state) if self.shuffle else None
        # The classes are dealt round the folds in order of appearance, each going on from the last.
        folds, dealt = np.empty(rows, np.intp), 0
        for own in sorted(members, key=lambda own: own[0]):
            hand = np.sort((dealt + np.arange(own.size)) % count)
            if draw:
                draw.shuffle(hand)
            folds[own], dealt = hand, dealt + own.size
        return folds


@estimator
class GroupKFold(Partition):
    """Splits the rows so that no group is in both the training and the test part."""

    uses_groups = True

    def _folds(self, rows: int, y: Any, groups: Labels) -> Indices:
        if self.shuffle:
            return self._in_runs(len(groups.classes))[groups.codes]
        sizes = np.bincount(groups.codes)
        folds, loads = np.empty(sizes.size, np.intp), [(0, k) for k in range(self.n_splits)]
        for group in np.argsort(sizes, kind="stable")[::-1].tolist():  # each to the lightest fold
            load, fold = loads[0]
            folds[group] = fold
            heapq.heapreplace(loads, (load + int(sizes[group]), fold))
        return folds[groups.codes]


@estimator
class StratifiedGroupKFold(Partition):
    """Keeps groups whole, and the classes in as nearly the same shares as that allows."""

    shuffle: bool = field(default=False, kw_only=False)
    """Whether to deal the groups at random instead of in order."""
    random_state: Seed = field(default=None, kw_only=False)
    """The seed of the shuffle."""

    uses_groups = True

    def _folds(self, rows: int, y: Any, groups: Labels) -> Indices:
        classes, codes = self._strata(rows, y)
        shape = (len(groups.classes), len(classes))
        counts = np.bincount(groups.codes * shape[1] + codes, minlength=shape[0] * shape[1])
        table, order = counts.reshape(shape).astype(float), self._order(shape[0])
        order = order[np.argsort(-table[order].std(axis=1), kind="stable")]  # lopsided ones first
        folds, held = np.empty(shape[0], np.intp), np.zeros((self.n_splits, shape[1]))
        totals, into_each = table.sum(axis=0), np.eye(self.n_splits)[:, :, np.newaxis]
        for group in order:  # to where the classes end up most even; of such folds, the smallest
            spreads = ((held + into_each * table[group]) / totals).std(axis=1).mean(axis=1).tolist()
            sizes, best = held.sum(axis=1).tolist(), 0
            for fold, spread in enumerate(spreads):
                tied = abs(spread - spreads[best]) <= 1e-8 + 1e-5 * spreads[best]
                if spread < spreads[best] or (tied and sizes[fold] < sizes[best]):
                    best = fold
            folds[group] = best
            held[best] += table[group]
        return folds[groups.codes]


@estimator
class TimeSeriesSplit(Splitter):
    """Tests on later rows than it trains on, moving forward with each fold."""

    max_train_size: Annotated[int, Ge(1)] | None = None
    """The most rows to train on; by default all the earlier ones."""
    test_size: Annotated[int, Ge(1)] | None = None
    """The rows in each test part; by default an equal share."""
    gap: Annotated[int, Ge(0)] = 0
    """The rows to leave out before each test part."""

    def _splits(self, rows: int, y: Any, groups: None) -> Iterator[Split]:
        size = self.test_size or rows // (self.n_splits + 1)
        first = rows - self.n_splits * size
        if not size or first <= self.gap:
            raise InputError(
                f"TimeSeriesSplit: {rows} rows are too few for {self.n_splits} test parts of "
                f"{size or 1}, a gap of {self.gap} and a row to train on."
            )
        ends = ((start - self.gap, start) for start in range(first, rows, size))
        return (
            (
                np.arange(max(end - (self.max_train_size or end), 0), end),
                np.arange(start, start + size),
            )
            for end, start in ends
        )
