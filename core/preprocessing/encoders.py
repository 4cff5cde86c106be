"""Encoders of columns that hold categories."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import numpy as np
import scipy.sparse as sp
from annotated_types import Ge, Gt, Lt

from core.base.constraints import OR_NAN
from core.base.declaration import derived, derived_late, estimator, fitted
from core.base.errors import InputError, ParameterError
from core.base.forms import Cells, Each, Sizes
from core.base.inputs import Accepts
from core.base.notices import notify
from core.base.table import Column, Table, columns_of
from core.base.targets import Weights
from core.base.wording import listed, position, shown
from core.numerics.arrays import Array, Floats, Indices, Matrix, to_dense
from core.numerics.columns import place_codes
from core.preprocessing.categories import GAP, UNSEEN, Levels, has_gap, tally, with_gap
from core.preprocessing.codebook import INFREQUENT, Codebook
from core.roles.transformers import NumberType, Transformer

Category = str | bool | Annotated[float, OR_NAN] | None

_CATEGORIES = Accepts(table=True, missing=True)


@estimator
class Encoder(Transformer):
    """Gives each category of each column a code. Infrequent ones share the last."""

    categories: Literal["auto"] | Sequence[Sequence[Category]] = "auto"
    """The categories of each column, in order; by default those that it holds, sorted."""
    dtype: NumberType = np.float64
    """The type of the output."""
    min_frequency: Annotated[int, Ge(1)] | Annotated[float, Gt(0), Lt(1)] | None = None
    """A category in fewer rows than this, a count or a share, is infrequent."""
    max_categories: Annotated[int, Ge(1)] | None = None
    """The most codes for a column, with that of the infrequent categories."""

    categories_: list[Array] = fitted(Each(Cells("*"), "columns"))
    """The categories of each column. A gap is one too, as NaN, and comes last."""
    _rare: list[Array] = fitted(Each(Cells("*"), "columns"))
    """For each column, which of them are infrequent."""

    _checks_values = True
    _counts_gaps = True

    @property
    def accepts(self) -> Accepts:
        return _CATEGORIES

    @property
    def infrequent_categories_(self) -> list[Array | None]:
        """With `min_frequency` or `max_categories`, those of each column, or None."""
        if self.min_frequency is None and self.max_categories is None:
            raise AttributeError("infrequent_categories_ needs min_frequency or max_categories.")
        pairs = zip(self.categories_, self._rare, strict=True)
        return [own[rare] if rare.any() else None for own, rare in pairs]

    def _fit(self, X: Matrix, y: Any, weights: Weights) -> None:
        columns = columns_of(X)
        given = None if isinstance(self.categories, str) else self.categories
        if given is not None and len(given) != len(columns):
            raise ParameterError(
                f"{type(self).__name__}: categories has {len(given)} lists for {len(columns)} "
                "columns."
            )
        self.categories_, self._rare = [], []
        for j, column in enumerate(columns):
            if given is None:
                levels, totals, gaps = tally(column, weights)
                levels, totals = (
                    (with_gap(levels), np.append(totals, gaps)) if gaps else (levels, totals)
                )
            else:
                levels = self._given(given[j])
                places = _places(Levels(levels[: levels.size - has_gap(levels)]), levels, column)
                self._check_unseen(
                    np.where(True if weights is None else weights, places, 0), column, j, X
                )
                totals = np.bincount(
                    places[places >= 0],
                    None if weights is None else weights[places >= 0],
                    levels.size,
                ).astype(float)
            counted = levels.size - (has_gap(levels) and not self._counts_gaps)
            rare = self._infrequent(
                totals[:counted], X.shape[0] if weights is None else weights.sum()
            )
            self.categories_.append(levels)
            self._rare.append(np.append(rare, np.zeros(levels.size - counted, bool)))

    def _given(self, cells: Any) -> Array:
        column = Column.from_cells("categories", list(cells))
        levels = column.decoded()[~column.gaps]
        if not len(cells) or len(set(levels.tolist())) < levels.size or column.gaps[:-1].any():
            raise ParameterError(
                f"{type(self).__name__}: categories must list each once, and any gap last; got "
                f"{listed(cells)}."
            )
        return with_gap(levels) if column.gaps.any() else levels

    def _infrequent(self, totals: Floats, whole: float) -> Array:
        least = self.min_frequency or 0
        rare = totals < (least if isinstance(least, int | np.integer) else least * whole)
        if self.max_categories and np.count_nonzero(~rare) + 1 > self.max_categories:
            rare[np.argsort(totals, kind="stable")[: totals.size - self.max_categories + 1]] = True
        return rare

    @derived
    def _tables(self) -> list[tuple[Levels, Indices]]:
        """For each column, what finds its categories, and the code of each."""
        return [
            (
                Levels(own[: own.size - has_gap(own)]),
                np.where(
                    rare,
                    np.sum(~rare) - (has_gap(own) and not self._counts_gaps),
                    np.cumsum(~rare) - 1,
                ),
            )
            for own, rare in zip(self.categories_, self._rare, strict=True)
        ]

    def _places(self, X: Matrix) -> list[Indices]:
        """For each column, the place of each cell among its categories, or `UNSEEN`."""
        found = []
        for j, column in enumerate(columns_of(X)):
            found.append(places := _places(self._tables[j][0], self.categories_[j], column))
            self._check_unseen(places, column, j, X)
        return found

    def _check_unseen(self, places: Indices, column: Column, j: int, X: Matrix) -> None:
        if (rule := getattr(self, "handle_unknown", "")) in ("error", "warn") and places.min() < 0:
            row = int(places.argmin())
            names = X.names if isinstance(X, Table) else self._names_in()
            where = position(row, j if names is None else names[j])
            what = "a gap" if column.gaps[row] else shown(column.decoded()[row])
            message = f"Found unknown categories: {what} is in {where}, and was not seen in fit."
            if rule == "error":
                raise InputError(f"{message} Set handle_unknown to allow that.")
            notify(message)

    def _labels(self, j: int) -> list[Any]:
        """What each code of a column stands for."""
        own, rare = self.categories_[j], self._rare[j]
        counted = own.size - (has_gap(own) and not self._counts_gaps)
        return [*own[:counted][~rare[:counted]], *[INFREQUENT] * bool(rare.any())]

    @derived_late
    def _codebook(self) -> Codebook:
        return Codebook(self.categories_, list(map(self._labels, range(len(self._rare)))))

    def _is_sound(self, sizes: Sizes) -> bool:
        pairs = zip(self.categories_, self._rare, strict=True)
        return all(own.size == rare.size and rare.dtype == bool for own, rare in pairs)


@estimator
class OneHotEncoder(Encoder):
    """Gives each category a column, which holds 1 in its rows."""

    drop: Literal["first", "if_binary"] | Sequence[Category] | None = None
    """The category of each column that gets none: the first, the first of two, or those listed."""
    sparse_output: bool = True
    """Whether the output is sparse."""
    handle_unknown: Literal["error", "ignore", "infrequent_if_exist", "warn"] = "error"
    """What a category that was not seen in `fit` gives: an error, all zeros, or the infrequent
    column if there is one. "warn" is the last with a warning."""

    drop_idx_: Array | None = fitted()
    """With `drop`, the place of each column's dropped category in `categories_`, or None."""

    def inverse_transform(self, X: Any) -> Array:
        """The categories. All zeros give the dropped one, or else None."""
        matrix, book, start = sp.csc_array(self._read_output(X)), self._codebook, 0
        places = np.empty((len(self._outputs), matrix.shape[0]), np.intp)
        for j, outputs in enumerate(self._outputs):
            kept = np.flatnonzero(outputs >= 0)
            block = to_dense(matrix[:, start : start + kept.size])
            blank = outputs.argmin() if kept.size < outputs.size else book.sizes[j] + 1
            codes = kept[block.argmax(axis=1)] if kept.size else 0
            places[j] = book.starts[j] + np.where(block.any(axis=1), codes, blank)
            start += kept.size
        return book.decoded(places).T

    def _fit(self, X: Matrix, y: Any, weights: Weights) -> None:
        super()._fit(X, y, weights)
        if (
            self.drop is not None
            and not isinstance(self.drop, str)
            and len(self.drop) != X.shape[1]
        ):
            raise ParameterError(
                f"OneHotEncoder: drop has {len(self.drop)} values for {X.shape[1]} columns."
            )
        self.drop_idx_ = (
            None
            if self.drop is None
            else np.array(list(map(self._dropped, range(X.shape[1]))), object)
        )

    def _dropped(self, j: int) -> int | None:
        if isinstance(self.drop, str):
            wanted = self.drop == "first" or len(self._labels(j)) == 2
            return int(self._rare[j].argmin()) if wanted else None
        assert self.drop is not None
        place = int(
            _places(
                self._tables[j][0], self.categories_[j], Column.from_cells("drop", [self.drop[j]])
            )[0]
        )
        if place < 0 or self._rare[j][place]:
            raise ParameterError(
                f"OneHotEncoder: drop names {shown(self.drop[j])}, which is no frequent category "
                f"of column {j}."
            )
        return place

    @derived
    def _outputs(self) -> list[Indices]:
        """For each column, the output column of each code, or -1."""
        found, start = [], 0
        for j, (_, codes) in enumerate(self._tables):
            kept = np.ones(codes.max() + 1, bool)
            if self.drop_idx_ is not None and self.drop_idx_[j] is not None:
                kept[codes[self.drop_idx_[j]]] = False
            found.append(np.where(kept, start + np.cumsum(kept) - 1, -1))
            start += int(kept.sum())
        return found

    def _transform(self, X: Matrix) -> Matrix:
        marks = np.empty((len(self._outputs), X.shape[0]), np.int32)
        for j, places in enumerate(self._places(X)):
            outputs = self._outputs[j]
            unseen = outputs[-1] if self.handle_unknown != "ignore" and self._rare[j].any() else -1
            marks[j] = np.append(outputs[self._tables[j][1]], [unseen] * 2)[places]
        width = sum(np.count_nonzero(outputs >= 0) for outputs in self._outputs)
        held = marks.T >= 0
        columns, starts = marks.T[held], np.append(0, np.cumsum(held.sum(axis=1)))
        matrix = sp.csr_matrix(
            (np.ones(columns.size, self.dtype), columns, starts), (X.shape[0], width)
        )
        return matrix if self.sparse_output else matrix.toarray()

    def _names_out(self, names: Array) -> Array:
        each = zip(names, map(self._labels, range(len(names))), self._outputs, strict=True)
        return np.array(
            [
                f"{name}_{label}"
                for name, labels, outputs in each
                for label, at in zip(labels, outputs, strict=True)
                if at >= 0
            ],
            object,
        )


@estimator
class OrdinalEncoder(Encoder):
    """Replaces each category by its place: 0, 1, 2 and so on."""

    handle_unknown: Literal["error", "use_encoded_value"] = "error"
    """What a category that was not seen in `fit` gives."""
    unknown_value: Annotated[float, OR_NAN] | None = None
    """With "use_encoded_value", that value: NaN, or an integer that is no code."""
    encoded_missing_value: Annotated[float, OR_NAN] = np.nan
    """What a gap gives."""

    _counts_gaps = False

    def check_params(self) -> None:
        super().check_params()
        if (self.handle_unknown == "error") != (self.unknown_value is None):
            raise ParameterError(
                "OrdinalEncoder: unknown_value goes with handle_unknown='use_encoded_value', and "
                "each needs the other."
            )

    def inverse_transform(self, X: Any) -> Array:
        """The categories; None for `unknown_value`."""
        codes, book = np.ascontiguousarray(to_dense(self._read_output(X)).T), self._codebook
        places = np.empty(codes.shape, np.intp)
        if blanks := place_codes(codes, book.starts, book.sizes, places):
            columns, rows = np.nonzero(places < 0)
            odd = codes[columns, rows]
            is_gap = _equal(odd, self.encoded_missing_value) & book.has_gap[columns]
            if (wrong := ~is_gap & ~_equal(odd, self.unknown_value)).any():
                row, j = int(rows[wrong][0]), int(columns[wrong][0])
                raise InputError(f"{shown(codes[j, row])} in {position(row, j)} is no code.")
            places[columns, rows] = (book.starts + book.sizes)[columns] + ~is_gap
        return book.decoded(places, blanks).T

    def _fit(self, X: Matrix, y: Any, weights: Weights) -> None:
        super()._fit(X, y, weights)
        for j, own in enumerate(self.categories_):
            for name in ("unknown_value", "encoded_missing_value")[: 1 + has_gap(own)]:
                value = getattr(self, name)
                if value in range(len(self._labels(j))):
                    raise ParameterError(
                        f"OrdinalEncoder: {name}={value} is a code of column {j} already."
                    )
                if value != value and np.dtype(self.dtype).kind != "f":
                    raise ParameterError(f"OrdinalEncoder: {name} is NaN, which dtype cannot hold.")

    def _transform(self, X: Matrix) -> Matrix:
        out = np.empty((X.shape[1], X.shape[0]), self.dtype)
        for j, places in enumerate(self._places(X)):
            values = np.append(self._tables[j][1], [float(self.unknown_value or 0)] * 2)
            if has_gap(self.categories_[j]):
                values[-3] = self.encoded_missing_value
            out[j] = values[places]
        return out.T


def _equal(codes: Array, value: float | None) -> Array:
    return np.asarray(np.isnan(codes) if value != value else codes == value)


def _places(find: Levels, levels: Array, column: Column) -> Indices:
    places = find(column)
    if column.missing is not None:
        places[places == GAP] = levels.size - 1 if has_gap(levels) else UNSEEN
    return places
