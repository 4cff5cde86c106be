"""Any table to numbers."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import field
from typing import Annotated, Any, Literal, Self, TypeAlias

import numpy as np
import scipy.sparse as sp
from annotated_types import Ge

from core.base.declaration import derived, estimator, fitted
from core.base.errors import InputError
from core.base.forms import Cells, Each, Places
from core.base.inputs import ANYTHING, GAPPY, Accepts, NamedMatrix, read_matrix
from core.base.table import Column, column_of, default_names, made_distinct
from core.base.targets import Weights
from core.numerics.arrays import Array, Floats, Indices, Matrix, to_dense
from core.numerics.assembly import side_by_side
from core.numerics.columns import take_cells
from core.numerics.finite import require_finite
from core.numerics.rescaling import Rescaling
from core.numerics.statistics import class_statistics, column_range, is_rounding
from core.preprocessing.categories import Levels
from core.roles.transformers import Transformer
from core.tabular.choices import (
    CALENDAR,
    FEW,
    Coded,
    bin_edges,
    calendar_choices,
    calendar_part,
    category_choices,
)
from core.tabular.readings import (
    Chosen,
    as_documents,
    copies,
    measurements,
    names_of,
    places_of,
    plain,
    readings_of,
)
from core.text.vectorizers import CountVectorizer, TfidfVectorizer

Output: TypeAlias = Literal["standard", "plain", "range", "flags", "codes"]

_SCALED = {"standard": "standardised", "plain": "kept as it is", "range": "scaled from 0 to 1"}


@estimator
class TableEncoder(Transformer):
    """Turns a table into numbers: fills gaps, scales, and encodes categories, dates and text."""

    output: Output = field(default="standard", kw_only=False)
    """What becomes of a number. It is standardised, kept as it is, or scaled to the range from 0 to
    1. With "flags" it is cut into bins, which like categories get a column each, and words are
    counted. With "codes" a bin or a category is one column of integers."""
    sparse: bool = True
    """Whether the output may be sparse, as it then is if it is wide and mostly zeros."""
    categorical: Chosen = None
    """The names or positions of columns that hold categories, whatever they look like."""
    max_categories: Annotated[int, Ge(1)] | None = None
    """The most categories of a column, beyond which the rarest share one: 1000, or 100 if dense."""
    max_words: Annotated[int, Ge(1)] | None = None
    """The most words of a column of free text: 100,000, or 500 if dense."""
    mark_gaps: bool = True
    """Whether a column of numbers with gaps, which its mean fills, gets another to mark them."""
    calendar: bool = True
    """Whether a date also gives its month, weekday and hour."""

    sources_: Indices = fitted()
    """For each output column, the position of the column that it came from."""
    sparse_output_: bool = fitted()
    """Whether the output is sparse."""
    treatments_: list[str] = fitted()
    """What is done to each column, in words."""
    _readings: list[tuple[Any, ...]] = fitted(Each((str, bool | None)))
    _numbers: tuple[Indices, Indices, Floats, Floats, Floats] = fitted(
        (Places("numbers?", "columns"), Places("kept?", "numbers?"), "kept?", "kept?", "kept?")
    )
    """The columns of numbers or dates; those of them kept; and their fill, origin and unit."""
    _choices: list[tuple[Any, ...]] = fitted(Each((int, str, Cells("*"), bool, bool)))
    _vectorizers: dict[int, CountVectorizer] = fitted(Mapping[int, CountVectorizer])
    _stays_sparse: bool = fitted()
    """Whether it was fitted on a sparse matrix, whose zeros it keeps."""

    _checks_values = True
    _effort = 0.5

    @property
    def accepts(self) -> Accepts:
        return ANYTHING

    @property
    def has_flags(self) -> bool:
        """Whether any output is other than a scaled number."""
        return bool(self._choices or self._vectorizers)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Decide from the rows of X what to do to each column."""
        self._fit_once(X, y, sample_weight)
        return self

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Fit, then transform the same rows, whose words are counted only once."""
        read = NamedMatrix(*read_matrix(X, ANYTHING))
        words = self._fit_once(read, y, sample_weight)
        return self._contain(self._apply(lambda X: self._transform(X, words), read), X)

    def _fit_once(self, X: Any, y: Any, sample_weight: Any) -> list[Matrix]:
        words: list[Matrix] = []
        data, names = read_matrix(X, ANYTHING)

        def learn(X: Matrix, y: Any, weights: Weights) -> None:
            self._stays_sparse = sp.issparse(X) and self._can_keep_zeros(X)
            if self._stays_sparse:
                self._fit_sparse(X, weights)
            else:
                words.extend(
                    self._fit_columns(
                        to_dense(X) if sp.issparse(X) else X, names_of(X, names), weights
                    )
                )

        self._learn(learn, NamedMatrix(data, names), y, sample_weight, self._read_target)
        return words

    def _can_keep_zeros(self, X: Matrix) -> bool:
        """Whether a sparse matrix is worth leaving so, and the output allows that."""
        signed = self.output in ("range", "flags") and (X.data < 0).any()
        allowed = self._may_be_sparse and self.categorical is None and not signed
        return bool(allowed and X.shape[0] * X.shape[1] > 5 * X.nnz)

    def _fit_sparse(self, X: Matrix, weights: Weights) -> None:
        require_finite(X, allow_nan=True)
        rows = X if weights is None else X[weights > 0]
        largest, places = np.zeros(X.shape[1]), np.arange(X.shape[1])
        if self.output in ("standard", "range"):
            np.fmax.at(largest, rows.indices, np.abs(rows.data))
        self._numbers = (places, places, 0 * largest, 0 * largest, np.where(largest, largest, 1))
        self._readings, self._choices, self._vectorizers, self.sparse_output_ = [], [], {}, True
        self.sources_ = places
        self.treatments_ = [
            "divided by its largest size" if largest.any() else _SCALED["plain"]
        ] * places.size

    def _fit_columns(self, X: Matrix, names: Sequence[str], weights: Weights) -> list[Matrix]:
        readings = readings_of(X, names, weights, self.categorical)
        self._readings, measured = plain(readings), places_of(readings, "number", "date")
        values, dates = measurements(X, names, measured, self._dated, self._readings)
        choices = self._fit_numbers(measured, values, weights)
        for j, moments in dates.items():
            choices += calendar_choices(j, moments, weights) if self.calendar else []
        most = self.max_categories or (1000 if self.sparse else 100)
        for j in places_of(readings, "category").tolist():
            choices += category_choices(j, column_of(X, j), weights, most)
        self._choices = [
            tuple(choice) for choice in sorted(choices, key=lambda choice: choice.source)
        ]
        words = self._fit_words(X, places_of(readings, "words"), weights)

        kept, coded = measured[self._numbers[1]], [choice for choice, _ in self._coded]
        widths = [1 if self.output == "codes" else len(choice.labels) for choice in coded]
        sources = [*(choice.source for choice in coded), *self._vectorizers]
        widths += [len(vectorizer.vocabulary_) for vectorizer in self._vectorizers.values()]
        self.sources_ = np.append(kept, np.repeat(np.array(sources, np.intp), widths))
        if not self.sources_.size:
            raise InputError(
                f"Each column of X is constant, empty or an id (n_samples={X.shape[0]})."
            )
        filled = kept.size + len(coded) + sum(block.nnz for block in words) / X.shape[0]
        self.sparse_output_ = self._may_be_sparse and self.sources_.size > max(64, 4 * filled)
        self.treatments_ = self._describe(X, kept, coded)
        return words

    @property
    def _may_be_sparse(self) -> bool:
        return bool(self.sparse) and self.output != "codes"

    def _fit_numbers(self, measured: Indices, values: Array, weights: Weights) -> list[Coded]:
        if not measured.size:
            self._numbers = (measured, measured, np.empty(0), np.empty(0), np.empty(0))
            return []
        moments = class_statistics(values, weights=weights, allow_nan=True)
        mean, spread = moments.mean[0], np.sqrt(moments.variance[0])
        varies = ~is_rounding(spread, mean)
        held = moments.weight[0]
        gaps = held < len(values) if weights is None else np.isnan(values[weights > 0]).any(axis=0)
        gappy = gaps & (held > 0)
        origin, unit = (mean, spread) if self.output == "standard" else (0 * mean, 0 * mean + 1)
        if self.output == "range":
            origin, highest = column_range(values, weights)
            unit = highest - origin
        binned = self.output in ("flags", "codes")
        kept = np.flatnonzero(varies & (not binned))
        self._numbers = (measured, kept, mean[kept], origin[kept], unit[kept])
        if not binned:
            marked = measured[gappy & self.mark_gaps].tolist()
            return [Coded(j, "gap", np.empty(0), False, True) for j in marked]
        return [
            Coded(int(measured[k]), "bin", bin_edges(values[:, k], weights), False, bool(gappy[k]))
            for k in np.flatnonzero(varies | gappy)
        ]

    def _fit_words(self, X: Matrix, texts: Indices, weights: Weights) -> list[Matrix]:
        kind = CountVectorizer if self.output in ("flags", "codes") else TfidfVectorizer
        most = self.max_words or (100_000 if self._may_be_sparse else 500)
        # Beside other columns, a word of one row would only let a model learn that row by heart.
        rows = copies(np.ones(X.shape[0], bool), weights)
        least = 2 if len(texts) < X.shape[1] and rows > FEW else 1
        words, vectorizers = [], {}
        for j in texts.tolist():
            vectorizer = kind(
                min_df=least, max_features=most, binary=self.output == "codes", dtype=np.float64
            )
            with suppress(InputError):  # no word is left
                words.append(vectorizer.fit_transform(as_documents(column_of(X, j)), None, weights))
                vectorizers[j] = vectorizer
        self._vectorizers = vectorizers
        return words

    def _describe(self, X: Matrix, kept: Indices, coded: list[Coded]) -> list[str]:
        found = np.full(X.shape[1], "", object)
        found[kept] = _SCALED.get(self.output)
        found[np.intersect1d(kept, self._dated, True)] = f"time {_SCALED.get(self.output)}"
        for choice in coded:
            before = [found[choice.source]] * bool(found[choice.source])
            own = choice.in_words("as codes" if self.output == "codes" else "one-hot", bool(before))
            found[choice.source] = ", ".join(before + own)
        for j, vectorizer in self._vectorizers.items():
            measure = "tf-idf" if isinstance(vectorizer, TfidfVectorizer) else "counts"
            found[j] = f"{measure} of {len(vectorizer.vocabulary_)} words"
        for j in np.flatnonzero(found == "").tolist():
            found[j] = _why_left_out(column_of(X, j))
        return list(found.tolist())

    @derived
    def _dated(self) -> Indices:
        return places_of(self._readings, "date")

    @derived
    def _coded(self) -> list[tuple[Coded, Levels]]:
        return [(choice := Coded(*parts), Levels(choice.levels)) for parts in self._choices]

    @derived
    def _sizes(self) -> Indices:
        return np.array([len(choice.labels) for choice, _ in self._coded], np.intp)

    @derived
    def _rescaling(self) -> Rescaling:
        filler, origin, unit = self._numbers[2:]
        limits = (0.0, 1.0) if self.output == "range" else (-np.inf, np.inf)
        return Rescaling(origin, unit, limits=limits, filler=filler, ceiling=sys.float_info.max)

    def _codes(self, X: Matrix, values: Array, dates: dict[int, Array]) -> Iterator[Indices]:
        """For each choice, the code of each row; the number of codes where it has none."""
        for (choice, find), size in zip(self._coded, self._sizes.tolist(), strict=True):
            j, gap = choice.source, size - choice.has_gap
            if choice.aspect in ("gap", "bin"):
                own = values[:, np.searchsorted(self._numbers[0], j)]
                yield np.where(
                    np.isnan(own),
                    gap,
                    size if choice.aspect == "gap" else np.searchsorted(choice.levels, own),
                )
            else:
                places = find(
                    column_of(X, j)
                    if choice.aspect == "category"
                    else calendar_part(dates[j], choice.aspect)
                )
                count = choice.levels.size
                yield np.where(
                    places >= 0,
                    places,
                    np.array([count if choice.has_other else size, gap])[places.clip(-2, -1)],
                )

    def _transform(self, X: Matrix, words: list[Matrix] | None = None) -> Matrix:
        measured, kept, *_ = self._numbers
        if self._stays_sparse:
            return self._scale_entries(X)
        X = to_dense(X) if sp.issparse(X) else X
        values, dates = measurements(X, self._names, measured, self._dated, self._readings)
        codes = np.empty((X.shape[0], self._sizes.size), np.int32)
        for k, own in enumerate(self._codes(X, values, dates)):
            codes[:, k] = own
        kind = np.float32 if getattr(X, "dtype", None) == np.float32 else np.float64
        values = values if kept.size == measured.size else take_cells(values, None, kept)
        numbers = self._rescaling(values.astype(kind, copy=False))
        if words is None:
            pairs = self._vectorizers.items()
            words = [own.transform(as_documents(column_of(X, j))) for j, own in pairs]
        if self.output == "codes":
            return np.hstack((codes, *map(to_dense, words)), dtype=np.float64)
        out = side_by_side(numbers, codes, self._sizes, words, self.sparse_output_)
        return out.astype(kind, copy=False)

    def _scale_entries(self, X: Matrix) -> Matrix:
        rows = sp.csr_array(read_matrix(X, GAPPY)[0], copy=True)
        require_finite(rows, allow_nan=True)
        rows.data = (np.nan_to_num(rows.data) / self._numbers[4][rows.indices]).astype(rows.dtype)
        return rows

    @derived
    def _names(self) -> Sequence[str]:
        known = self._names_in()
        return default_names(len(self._readings)) if known is None else known.tolist()

    def _names_out(self, names: Array) -> Array:
        found = names[self._numbers[0][self._numbers[1]]].tolist()
        for choice, _ in self._coded:
            suffixes = [f"_{label}" for label in choice.labels]
            if self.output == "codes":
                suffixes = [f"_{choice.aspect}" * (choice.aspect in CALENDAR)]
            found += [names[choice.source] + suffix for suffix in suffixes]
        for j, vectorizer in self._vectorizers.items():
            found += [f"{names[j]}_{word}" for word in vectorizer.get_feature_names_out()]
        return np.array(made_distinct(found), object)


def _why_left_out(column: Column) -> str:
    cause = "no value repeats" if len(column.categories) > 1 else "it is constant"
    return f"left out: {'it is empty' if column.gaps.all() else cause}"
