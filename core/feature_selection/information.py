"""The mutual information of each column with the target, in nats."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias

import numpy as np
from annotated_types import Ge

from core.base import progress, randomness
from core.base.declaration import LOCAL, Jobs, check_options
from core.base.errors import InputError, NoWeightsError, ParameterError
from core.base.inputs import SPARSE, check_values, read_matrix
from core.base.randomness import Seed
from core.base.targets import (
    Weights,
    read_labels,
    read_numbers,
    read_weights,
    weighted_rows,
)
from core.numerics import information
from core.numerics.arrays import Array, Floats, Indices, Mask, Matrix
from core.numerics.columns import SortedColumns
from core.numerics.threads import map_ranges

Discrete: TypeAlias = Literal["auto"] | bool | Sequence[int] | Sequence[bool]
Neighbours: TypeAlias = Annotated[int, Ge(1)]


def mutual_info_classif(
    X: Any,
    y: Any,
    *,
    discrete_features: Discrete = "auto",
    n_neighbors: Neighbours = 3,
    copy: Annotated[bool, LOCAL] = True,
    random_state: Seed = None,
    n_jobs: Jobs = None,
    sample_weight: Any = None,
) -> Floats:
    """That with labels. `discrete_features` marks the columns that hold categories: by default all
    of sparse X and none of dense X. The seed is that of the noise that parts equal values."""
    check_options(mutual_info_classif, locals())
    columns = _Columns.of(X, sample_weight, discrete_features, n_neighbors, random_state)
    return columns.against_labels(y)


def mutual_info_regression(
    X: Any,
    y: Any,
    *,
    discrete_features: Discrete = "auto",
    n_neighbors: Neighbours = 3,
    copy: Annotated[bool, LOCAL] = True,
    random_state: Seed = None,
    n_jobs: Jobs = None,
    sample_weight: Any = None,
) -> Floats:
    """That with a number. The options are those of `mutual_info_classif`."""
    check_options(mutual_info_regression, locals())
    columns = _Columns.of(X, sample_weight, discrete_features, n_neighbors, random_state)
    return columns.against_numbers(y)


class _Columns(NamedTuple):
    """The rows of X that have weight, and how they are measured."""

    X: Matrix
    weights: Weights
    """Those of all rows."""
    rows: Indices
    discrete: Mask
    neighbours: int
    seed: Seed

    @classmethod
    def of(
        cls,
        X: Any,
        sample_weight: Any,
        discrete_features: Discrete,
        n_neighbors: int,
        random_state: Seed,
    ) -> "_Columns":
        """Check the arguments."""
        X, names = read_matrix(X, SPARSE)
        check_values(X, SPARSE, names)
        weights = read_weights(sample_weight, X.shape[0])
        rows = weighted_rows(X.shape[0], weights)[0]
        part = X if rows.size == X.shape[0] else X[rows]
        return cls(
            part, weights, rows, _marked(discrete_features, X), int(n_neighbors), random_state
        )

    def against_labels(self, y: Any) -> Floats:
        """The information of each column with labels for all rows."""
        classes, codes = read_labels(y, self._height, self.weights)
        if len(classes) < 2:
            raise InputError("Mutual information compares classes, but y has only one class.")
        return self._against(codes[self.rows], True)

    def against_numbers(self, y: Any) -> Floats:
        """The same with numbers."""
        return self._against(read_numbers(y, self._height)[self.rows], False)

    @property
    def _height(self) -> int:
        return self.rows.size if self.weights is None else self.weights.size

    def _against(self, target: Array, is_discrete: bool) -> Floats:
        rows, measured = self.rows.size, np.flatnonzero(~self.discrete)
        weights = np.ones(rows) if self.weights is None else self.weights[self.rows]
        if (measured.size or not is_discrete) and weights.min() < weights.max():
            raise NoWeightsError(
                "Mutual information cannot take a sample_weight that differs among rows, other "
                "than by being 0, unless the columns and the target are all discrete."
            )
        if measured.size and not is_discrete and rows <= self.neighbours:
            raise InputError(f"n_neighbors is {self.neighbours}, but n_samples = {rows}. Lower it.")
        draw = randomness.random_state(self.seed)
        psi = information.digammas(rows)
        k = min(self.neighbours, rows)
        noise, out = draw.standard_normal((rows, measured.size)).T, np.zeros(self.discrete.size)
        if not is_discrete:
            target = information.jittered(target[np.newaxis].copy(), draw.standard_normal(rows))[0]
        order, report, done = np.argsort(target), progress.listener(), []

        def of_measurements(columns: Indices, span: slice) -> Floats:
            lines = information.jittered(
                np.array(self.X.T[columns], np.float64, order="C"), noise[span]
            )
            if is_discrete:
                return information.one_discrete(lines, target, k, psi)
            return information.both_continuous(lines, target, order, k, psi)

        def of_categories(columns: Indices, span: slice) -> Floats:
            categories = SortedColumns.of(self.X[:, columns])
            if is_discrete:
                return information.both_discrete(categories, target, weights)
            return information.each_discrete(categories, target, k, psi)

        for columns, measure in (
            (measured, of_measurements),
            (np.flatnonzero(self.discrete), of_categories),
        ):

            def part(
                start: int, stop: int, columns: Indices = columns, measure: Any = measure
            ) -> None:
                out[columns[start:stop]] = measure(columns[start:stop], slice(start, stop))
                done.append(stop - start)
                report(sum(done) / out.size)

            each = self.X.size / out.size
            if columns.size:
                longest = max(int(2**20 / (each + 1)), 1)
                map_ranges(part, columns.size, 60 * each * columns.size, longest=longest, most=8)
        return out


def _marked(given: Discrete, X: Matrix) -> Mask:
    width, dense = X.shape[1], isinstance(X, np.ndarray)
    marks = np.asarray(not dense if isinstance(given, str) else given)
    mask = np.zeros(width, bool)
    if marks.dtype == bool and marks.shape in ((), (width,)):
        mask |= marks
    elif marks.dtype != bool and ((-width <= marks) & (marks < width)).all():
        mask[marks.astype(np.intp)] = True
    else:
        raise ParameterError(
            f"discrete_features must hold a flag for each of the {width} columns, or their "
            "positions."
        )
    if not dense and not mask.all():
        raise InputError(
            "Mutual information takes sparse columns as discrete only; pass X.toarray()."
        )
    return mask
