"""Mixed data: a table of named, typed columns."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from functools import cache
from numbers import Integral, Real
from types import NoneType
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from core.base.dates import MOMENT, moment_of
from core.base.errors import InputError
from core.base.wording import listed, position, shown
from core.numerics.arrays import Array, Mask

Kind: TypeAlias = Literal["integer", "number", "boolean", "text", "datetime"]

_KINDS: dict[str, Kind] = {
    "i": "integer",
    "u": "integer",
    "f": "number",
    "b": "boolean",
    "M": "datetime",
}
_KEPT_NAMES = 8192
_NOUNS = {
    "integer": "a number",
    "number": "a number",
    "boolean": "true or false",
    "text": "text",
    "datetime": "a date",
}


class Column(NamedTuple):
    """One column. Text is held as codes into `categories`."""

    kind: Kind
    values: Array
    missing: Mask | None = None
    """Set where there is no value, whatever `values` holds there; None if there is no gap."""
    categories: tuple[str, ...] = ()
    nominal: bool = False
    """Whether its numbers came declared as categories."""

    @classmethod
    def from_cells(cls, name: str, cells: Sequence[Any]) -> "Column":
        """A column of Python values, where None and NaN are gaps. Mixed types are refused."""
        types = set(map(type, cells))
        missing = None
        if NoneType in types or (
            len(types) > 1 and any(issubclass(kind, float | date) for kind in types)
        ):
            missing = np.array([cell is None or cell != cell for cell in cells], bool)
            cells = [None if gap else cell for cell, gap in zip(cells, missing, strict=True)]
            types = set(map(type, cells)) - {NoneType}
        kinds = set(map(_kind_of, types))
        if None in kinds or len({_NOUNS[kind] for kind in kinds if kind}) > 1:
            raise _mixed_error(name, cells)
        missing = missing if missing is not None and missing.any() else None
        if kinds == {"text"}:
            texts = tuple(text for text in dict.fromkeys(cells) if text is not None)
            codes = {None: 0} | dict(zip(texts, range(len(texts)), strict=True))
            return cls(
                "text",
                np.fromiter(map(codes.__getitem__, cells), np.int32, len(cells)),
                missing,
                texts,
            )
        if kinds == {"datetime"}:
            return cls.from_array(
                np.array([moment_of(c) if isinstance(c, datetime) else c for c in cells], MOMENT)
            )
        filled = cells if missing is None else [cell or 0 for cell in cells]
        dtype = bool if kinds == {"boolean"} else np.int64 if kinds == {"integer"} else np.float64
        try:
            return cls.from_array(np.array(filled, dtype), missing)
        except OverflowError:
            row = max(range(len(filled)), key=lambda i: abs(filled[i]))
            raise InputError(f"The integer in {position(row, name)} is too large.") from None

    @classmethod
    def from_array(cls, values: Array, missing: Mask | None = None) -> "Column":
        """A column of numbers, flags or datetimes, where NaN and NaT are gaps too."""
        if values.dtype.kind in "fM" and (gaps := np.isnan(values)).any():
            missing = gaps if missing is None else gaps | missing
        return cls(_KINDS[values.dtype.kind], values, missing)

    @classmethod
    def from_arrow(cls, name: str, array: Any) -> "Column":
        """A column from a chunked Arrow array."""
        import pyarrow as pa

        kind = array.type
        if pa.types.is_dictionary(kind) and kind.value_type == pa.string_view():
            return cls.from_arrow(name, array.cast(pa.dictionary(pa.int32(), pa.string())))
        if pa.types.is_dictionary(kind) and pa.types.is_string(kind.value_type):
            coded = array.unify_dictionaries().combine_chunks()
            texts = tuple(coded.dictionary.to_numpy(zero_copy_only=False).tolist())
            if len(set(texts) - {None}) == len(texts):
                gaps = np.asarray(coded.is_null()) if coded.null_count else None
                codes = coded.indices if gaps is None else coded.indices.fill_null(0)
                return cls("text", codes.to_numpy(), gaps, texts)
        if pa.types.is_dictionary(kind):
            return cls.from_arrow(name, array.cast(kind.value_type))._replace(nominal=True)
        if pa.types.is_decimal(kind) or pa.types.is_null(kind):
            return cls.from_arrow(name, array.cast(pa.float64()))
        missing = array.is_null().to_numpy() if array.null_count else None
        if kind in (pa.string(), pa.large_string(), pa.string_view()):
            coded = array.cast(pa.large_string()).combine_chunks().dictionary_encode()
            codes = coded.indices.fill_null(0).to_numpy()
            return cls("text", codes, missing, tuple(coded.dictionary.to_pylist()))
        if pa.types.is_boolean(kind) or pa.types.is_integer(kind):
            array = array if missing is None else array.fill_null(pa.scalar(0).cast(kind))
        elif not (
            pa.types.is_floating(kind) or pa.types.is_timestamp(kind) or pa.types.is_date(kind)
        ):
            raise InputError(f"Column {name!r} has the type {kind}, which is not supported.")
        return cls.from_array(array.to_numpy(), missing)

    @classmethod
    def from_pandas(cls, name: str, series: Any) -> "Column":
        """A column from a pandas series."""
        if isinstance(series.dtype, np.dtype) and series.dtype.kind in _KINDS:
            return cls.from_array(series.to_numpy())
        if series.dtype != object or type(series.iloc[0] if len(series) else None) is str:
            with suppress(TypeError):  # a cell that cannot be hashed is named below
                codes, distinct = series.factorize()
                if set(map(type, texts := tuple(distinct.tolist()))) == {str}:
                    return cls("text", codes.clip(0), codes < 0 if codes.min() < 0 else None, texts)
        cells = series.astype(object).to_numpy(object, na_value=None).tolist()
        return cls.from_cells(name, cells)._replace(nominal=series.dtype == "category")

    @property
    def gaps(self) -> Mask:
        """Where there is no value."""
        return np.zeros(len(self.values), bool) if self.missing is None else self.missing

    @property
    def is_numeric(self) -> bool:
        """Whether it holds numbers or flags, or nothing."""
        return self.kind not in ("text", "datetime") or bool(self.gaps.all())

    def cells(self) -> Array:
        """The values as Python objects, with NaN for gaps."""
        cells = (self.values.astype(MOMENT) if self.kind == "datetime" else self.decoded()).astype(
            object
        )
        cells[self.gaps] = np.nan
        return cells

    def decoded(self) -> Array:
        """The values, with text spelled out."""
        if self.kind == "text":
            return np.array(self.categories or ("",), dtype=object)[self.values]
        return self.values


@dataclass(frozen=True)
class Table:
    """Columns of one length, with distinct names."""

    names: tuple[str, ...]
    columns: tuple[Column, ...]

    def __post_init__(self) -> None:
        require_distinct(self.names)

    @classmethod
    def from_rows(cls, names: Sequence[str], rows: Iterable[Sequence[Any]]) -> "Table":
        """A table from rows of Python values, each as long as `names`."""
        return cls(tuple(names), tuple(map(Column.from_cells, names, zip(*rows, strict=True))))

    @classmethod
    def from_arrow(cls, table: Any) -> "Table":
        """A table from an Arrow table."""
        names = tuple(table.column_names)
        return cls(names, tuple(map(Column.from_arrow, names, table.columns)))

    @classmethod
    def from_pandas(cls, frame: Any) -> "Table":
        """A table from a pandas data frame."""
        columns = (Column.from_pandas(str(name), series) for name, series in frame.items())
        return cls(tuple(map(str, frame.columns)), tuple(columns))

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns."""
        return len(self.columns[0].values) if self.columns else 0, len(self.columns)

    @property
    def size(self) -> int:
        """The number of cells."""
        return self.shape[0] * self.shape[1]

    @property
    def is_numeric(self) -> bool:
        """Whether every column is."""
        return all(column.is_numeric for column in self.columns)

    def take(self, places: Iterable[int]) -> "Table":
        """The columns at those positions."""
        chosen = list(places)
        return Table(tuple(self.names[j] for j in chosen), tuple(self.columns[j] for j in chosen))

    def to_cells(self) -> Array:
        """The table as one array: of numbers if it can be, and otherwise of objects."""
        return (
            self.to_matrix()
            if self.is_numeric
            else np.column_stack([c.cells() for c in self.columns])
        )

    def to_matrix(self) -> Array:
        """The table as floats, with NaN for gaps. Text and dates are refused by name."""
        pairs = list(zip(self.names, self.columns, strict=True))
        if others := [(name, c) for name, c in pairs if not c.is_numeric]:
            raise _not_numbers_error(others)
        single = all(column.values.dtype == np.float32 for column in self.columns)
        matrix = np.empty(self.shape, np.float32 if single else np.float64)
        for j, column in enumerate(self.columns):
            matrix[:, j] = column.values if column.kind != "datetime" else np.nan
            if column.missing is not None:
                matrix[column.missing, j] = np.nan
        return matrix


def columns_of(X: Table | Array) -> Sequence[Column]:
    """The columns of a table, or of a dense matrix of numbers."""
    if isinstance(X, Table):
        return X.columns
    if X.dtype.kind == "f" and not np.isnan(X).any():
        return [Column("number", values) for values in X.T]
    return list(map(Column.from_array, X.T))


def column_of(X: Table | Array, j: int) -> Column:
    """One of `columns_of`."""
    return X.columns[j] if isinstance(X, Table) else Column.from_array(X[:, j])


def made_distinct(names: Sequence[str]) -> list[str]:
    """A blank name becomes x<position>, and a repeated one gets its position."""
    taken, found = set(names), dict[str, None]()
    for j, name in enumerate(names):
        if not name or name in found:
            name = f"{name}_{j}" if name else f"x{j}"
            while name in taken:
                name += "_"
            taken.add(name)
        found[name] = None
    return list(found)


def default_names(width: int) -> tuple[str, ...]:
    """What columns without names are called."""
    return _names(_KEPT_NAMES)[:width] if width <= _KEPT_NAMES else _names.__wrapped__(width)


@cache
def _names(width: int) -> tuple[str, ...]:
    return tuple(f"x{j}" for j in range(width))


def require_distinct(names: Sequence[str]) -> None:
    """Refuse column names that repeat."""
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise InputError(f"More than one column is named {listed(repeated)}.")


def _kind_of(kind: type) -> Kind | None:
    if issubclass(kind, bool | np.bool_):
        return "boolean"
    if issubclass(kind, Real | Decimal):
        return "integer" if issubclass(kind, Integral) else "number"
    return "text" if issubclass(kind, str) else "datetime" if issubclass(kind, date) else None


def _mixed_error(name: str, cells: Sequence[Any]) -> InputError:
    nouns = {i: _NOUNS.get(_kind_of(type(c)) or "") for i, c in enumerate(cells) if c is not None}
    counts = Counter(noun for noun in nouns.values() if noun)
    usual = max(counts, key=lambda noun: (counts[noun], noun == "a number"), default="a number")
    row = next(i for i, noun in nouns.items() if noun != usual)
    rule = "" if nouns[row] else " Each cell of the argument must be a string, a flag or a number."
    return InputError(
        f"Found {shown(cells[row])} in {position(row, name)}, which should be {usual}.{rule}"
    )


def _not_numbers_error(columns: list[tuple[str, Column]]) -> InputError:
    name, column = columns[0]
    present = ~column.gaps
    if column.kind == "text":  # in a column of numbers with a stray word, show the word
        words = (
            present & np.array([not _is_number(text) for text in column.categories])[column.values]
        )
        present = words if words.any() else present
    row = int(present.argmax())
    more = f" Also not numeric: {listed([name for name, _ in columns[1:]])}." if columns[1:] else ""
    found = shown(str(column.decoded()[row]))
    return InputError(f"Found {found} in {position(row, name)}, which should be a number.{more}")


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True
