"""Fills gaps."""

import warnings
from collections.abc import Callable
from typing import Annotated, Any, Literal

import numpy as np
import scipy.sparse as sp

from core.base.constraints import OR_NAN
from core.base.declaration import LOCAL, derived, estimator, fitted
from core.base.errors import InputError, NoWeightsError, ParameterError
from core.base.forms import Cells, Places
from core.base.inputs import ANYTHING, GAPPY, Accepts, check_values
from core.base.table import Column, Table, columns_of
from core.base.targets import Weights
from core.base.wording import listed, shown
from core.numerics.arrays import Array, Floats, Indices, Matrix, stored_values
from core.numerics.columns import SortedColumns
from core.numerics.rescaling import Rescaling
from core.numerics.statistics import class_statistics
from core.preprocessing.categories import GAP, Levels, as_cells, tally
from core.roles.transformers import Transformer


@estimator
class SimpleImputer(Transformer):
    """Fills the gaps of each column with one value."""

    missing_values: Annotated[float, OR_NAN] | str | None = np.nan
    """A value that is a gap too, such as -1."""
    strategy: Literal["mean", "median", "most_frequent", "constant"] | Callable[..., Any] = "mean"
    """Which value. The first two need numbers; of equally frequent values, the least is taken."""
    fill_value: Annotated[float, OR_NAN] | str | bool | None = None
    """With "constant", the value: by default 0, or "missing_value" in a table with text."""
    copy: Annotated[bool, LOCAL] = True
    """Accepted for compatibility: X is never changed."""
    add_indicator: bool = False
    """Whether each column that had gaps in `fit` gets another that marks them."""
    keep_empty_features: bool = False
    """Whether a column with no value is filled, with 0 or the constant, or is dropped."""

    statistics_: Array = fitted(Cells("columns"))
    """The value for each column; NaN for one that is dropped."""
    _marked: Indices = fitted(Places("*", "columns"))

    _checks_values = True

    @property
    def accepts(self) -> Accepts:
        return ANYTHING

    @property
    def _kept(self) -> Indices:
        return np.flatnonzero(self.statistics_ == self.statistics_)

    @derived
    def _fill(self) -> Rescaling:
        filler = np.nan if self.statistics_.dtype == object else self.statistics_
        return Rescaling(np.zeros(1), np.ones(1), -0.0, filler=filler)  # -0 keeps a zero's sign

    def _read(self, X: Matrix, as_table: bool) -> Matrix:
        """X with every gap marked as such: a table if it has more than numbers, or must be one."""
        gap = self.missing_values
        marked = gap is not None and gap == gap
        if as_table or (isinstance(X, Table) and not X.is_numeric):
            find = Levels(np.array([gap] * marked, object))
            gaps = (find(column) >= GAP if marked else column.gaps for column in columns_of(X))
            columns = (
                c._replace(missing=own if own.any() else None)
                for c, own in zip(columns_of(X), gaps, strict=True)
            )
            return Table(
                getattr(X, "names", None) or tuple(map(str, range(X.shape[1]))), tuple(columns)
            )
        names = getattr(X, "names", self._names_in())
        X = (
            X.to_matrix()
            if isinstance(X, Table)
            else X.astype(np.result_type(X.dtype, np.float32) if X.dtype.kind == "f" else float)
        )
        check_values(X, GAPPY, names)
        if marked and not isinstance(gap, str):
            if sp.issparse(X) and not gap:
                raise ParameterError("SimpleImputer: sparse X cannot have missing_values=0.")
            values = stored_values(X)
            values[values == gap] = np.nan
        return X

    def _fit(self, X: Matrix, y: Any, weights: Weights) -> None:
        X, own = self._read(X, False), np.ones(X.shape[0]) if weights is None else weights
        if mixed := isinstance(X, Table):
            if self.strategy in ("mean", "median"):
                others = [
                    name for name, c in zip(X.names, X.columns, strict=True) if not c.is_numeric
                ]
                raise InputError(
                    f"The {self.strategy} needs numbers, but {listed(others)} holds other values. "
                    "Use strategy='most_frequent' or 'constant'."
                )
            gaps = np.array([own @ column.gaps for column in X.columns])
            empty = np.array([not own[~column.gaps].any() for column in X.columns])
        else:
            moments = class_statistics(X, weights=weights, allow_nan=True)
            gaps = own @ _gaps_in(X) if self.add_indicator else np.empty(0)
            empty = moments.weight[0] == 0
        constant = ("missing_value" if mixed else 0) if self.fill_value is None else self.fill_value
        if self.strategy == "constant" and isinstance(constant, str) and not mixed:
            raise ParameterError(
                f"SimpleImputer: fill_value={shown(constant)} is not a number, as X is."
            )
        values = np.empty(X.shape[1], object if mixed else float)
        if self.strategy in ("constant", "mean"):
            values[:] = constant if self.strategy == "constant" else moments.mean[0]
        else:
            values[:] = [
                self._pick(*found) if found[0].size else 0 for found in _tallies(X, weights)
            ]
        if empty.any() and not self.keep_empty_features:
            values[empty] = np.nan
            names = np.array(X.names)[empty] if mixed else np.flatnonzero(empty)
            warnings.warn(f"Column {listed(names)} has no value, so it is dropped.", stacklevel=4)
        self.statistics_, self._marked = values, np.flatnonzero(gaps * self.add_indicator)

    def _pick(self, levels: Array, totals: Floats) -> Any:
        if self.strategy == "most_frequent":
            return as_cells(levels[[totals.argmax()]])[0]
        if callable(self.strategy):
            if (totals % 1).any():
                raise NoWeightsError(
                    "A function as strategy cannot take weights that are fractions."
                )
            return self.strategy(levels.repeat(totals.astype(int)))
        running = np.cumsum(totals)
        middle = np.searchsorted(running, running[-1] / 2 * np.array([1 - 1e-12, 1 + 1e-12]))
        return (levels[middle] / 2).sum()

    def _transform(self, X: Matrix) -> Matrix:
        X, kept = self._read(X, self.statistics_.dtype == object), self._kept
        if isinstance(X, Table):
            if self.statistics_.dtype != object:
                X.to_matrix()  # which names the cell that is no number
            out = np.empty((X.shape[0], kept.size + self._marked.size), object)
            for place, j in enumerate(kept):
                out[:, place] = X.columns[j].cells()
                out[X.columns[j].gaps, place] = self.statistics_[j]
            for place, j in enumerate(self._marked, kept.size):
                out[:, place] = X.columns[j].gaps
            return out
        marks = _gaps_in(X[:, self._marked]) if self._marked.size else None
        if dense := isinstance(X, np.ndarray):
            X = self._fill(X)
        else:
            holes = np.flatnonzero(np.isnan(X.data))
            X.data[holes] = self.statistics_[X.indices[holes]]
        X = X if kept.size == X.shape[1] else X[:, kept]
        return (
            X if marks is None else np.hstack((X, marks)) if dense else sp.hstack((X, marks), "csr")
        )

    def _names_out(self, names: Array) -> Array:
        return np.append(names[self._kept], "missingindicator_" + names[self._marked])


def _gaps_in(X: Matrix) -> Matrix:
    if isinstance(X, np.ndarray):
        return np.isnan(X)
    gaps = type(X)((np.isnan(X.data), X.indices.copy(), X.indptr.copy()), X.shape)
    gaps.eliminate_zeros()
    return gaps


def _tallies(X: Matrix, weights: Weights) -> list[tuple[Array, Floats]]:
    """The values of each column, and their weights."""
    if isinstance(X, Table | np.ndarray):
        return [tally(column, weights)[:2] for column in columns_of(X)]
    starts, rows, values = SortedColumns.of(X)
    own = np.ones(X.shape[0]) if weights is None else weights
    found, whole = [], own.sum()
    for part in map(slice, starts[:-1], starts[1:]):
        stored = own[rows[part]]
        zeros = whole - stored.sum() if stored.size < own.size else 0
        column = Column.from_array(np.append(values[part], 0))
        found.append(tally(column, np.append(stored, max(zeros, 0)))[:2])
    return found
