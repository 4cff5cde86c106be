"""Decides how each column of a table is to be read, and reads later columns the same way."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from core.base.dates import MOMENT, is_date, read_dates, spelled
from core.base.errors import InputError, ParameterError
from core.base.table import Column, Table, columns_of, default_names
from core.base.targets import Weights
from core.base.wording import listed, position, shown
from core.numerics.arrays import Array, Indices, Mask, Matrix, NonFiniteError
from core.numerics.finite import require_finite
from core.preprocessing.categories import tally

Role: TypeAlias = Literal["number", "category", "date", "words"]
Chosen: TypeAlias = Sequence[str] | Sequence[int] | None

_SAMPLE = 500


class Reading(NamedTuple):
    """What a column is taken for."""

    role: Role
    day_first: bool | None = None
    """Of dates that came as text, which order was the only one that they all allowed."""


def names_of(X: Matrix, names: Sequence[str] | None) -> Sequence[str]:
    """What messages and outputs call the columns."""
    return default_names(X.shape[1]) if names is None else names


def readings_of(
    X: Matrix, names: Sequence[str], weights: Weights, categorical: Chosen
) -> list[Reading]:
    """The reading of each column. Those that `categorical` names, or numbers, are categories."""
    given = set() if categorical is None else set(categorical)
    if not given and not isinstance(X, Table):
        return [Reading("number")] * len(names)
    if unknown := given - {*names, *range(len(names))}:
        raise ParameterError(
            f"categorical names {listed(sorted(unknown, key=str))}, which is no column of X."
        )
    return [
        Reading("category") if {j, name} & given else _reading(column, weights, len(names) == 1)
        for j, (name, column) in enumerate(zip(names, columns_of(X), strict=True))
    ]


def places_of(readings: Sequence[tuple[Any, ...]], *roles: Role) -> Indices:
    """The columns that have one of those roles."""
    if readings and _are_alike(readings):
        return np.arange(len(readings) * (readings[0][0] in roles))
    return np.flatnonzero([reading[0] in roles for reading in readings])


def plain(readings: Sequence[Reading]) -> list[tuple[Any, ...]]:
    """As they are saved."""
    return (
        [tuple(readings[0])] * len(readings) if _are_alike(readings) else list(map(tuple, readings))
    )


def _are_alike(readings: Sequence[tuple[Any, ...]]) -> bool:
    """They are for a matrix, which may have too many columns to go through one by one."""
    return readings.count(readings[0]) == len(readings)


def _reading(column: Column, weights: Weights, alone: bool) -> Reading:
    if column.kind != "text":
        role: Role = "date" if column.kind == "datetime" else "number"
        return Reading("category" if column.nominal else role)
    present = ~column.gaps if weights is None else ~column.gaps & (weights > 0)
    held = np.flatnonzero(np.bincount(column.values[present]))
    if not held.size:
        return Reading("category")
    if is_date(column.categories[held[0]]):
        moments = read_dates([column.categories[code] for code in held.tolist()])
        sound = np.asarray(~np.isnat(moments).any(axis=1))
        if sound.sum() == 1 or (sound.all() and (moments[0] == moments[1]).all()):
            return Reading("date", None if sound.all() else bool(sound[0]))
    sample = held[:: held.size // _SAMPLE + 1].tolist()
    words = np.mean([len(column.categories[code].split()) for code in sample])
    varied = held.size > 100 or held.size > copies(present, weights) / 2
    return Reading("words" if varied and words >= (1.5 if alone else 3) else "category")


def least_weight(weights: Weights) -> float:
    """The weight that stands for one row."""
    return 1.0 if weights is None else min(float(weights[weights > 0].min()), 1.0)


def copies(rows: Mask, weights: Weights) -> float:
    """How many rows the marked ones stand for."""
    return float(rows.sum() if weights is None else weights @ rows / least_weight(weights))


def measurements(
    X: Matrix,
    names: Sequence[str],
    places: Indices,
    dated: Indices,
    readings: Sequence[tuple[Any, ...]],
) -> tuple[Array, dict[int, Array]]:
    """Those columns as a matrix, which may be X, with the `dated` ones in days and NaN for gaps;
    and the dates themselves."""
    if not dated.size:
        return _numbers_in(X, places, names), {}
    columns = list(columns_of(X))
    dates = {j: moments_in(columns[j], names[j], readings[j][1]) for j in dated.tolist()}
    for j, moments in dates.items():
        columns[j] = Column.from_array((moments - np.datetime64(0, "us")) / np.timedelta64(1, "D"))
    return _numbers_in(Table(tuple(names), tuple(columns)), places, names), dates


def _numbers_in(X: Matrix, places: Any, names: Sequence[str]) -> Array:
    if not len(places):
        return np.empty((X.shape[0], 0))
    if isinstance(X, Table):
        cells = Table(tuple(names[place] for place in places), X.take(places).columns).to_matrix()
    else:
        cells = X if len(places) == X.shape[1] else X[:, places]
    matrix = np.asarray(cells, None if cells.dtype == np.float32 else np.float64)
    matrix = matrix if matrix.flags.forc else matrix.copy()
    try:
        require_finite(matrix, allow_nan=True)
    except NonFiniteError:
        row, j = divmod(int(np.isinf(matrix).argmax()), len(places))
        raise InputError(
            f"An infinite value is in {position(row, names[places[j]])}, where a finite number is "
            "needed."
        ) from None
    return matrix


def as_documents(column: Column) -> Table:
    """A column as a vectoriser takes it."""
    return Table(("",), (text_in(column),))


def moments_in(column: Column, name: str, day_first: bool | None) -> Array:
    """A column as moments, with NaT for gaps."""
    if column.kind == "datetime" or column.gaps.all():
        moments = (
            column.values.astype(MOMENT)
            if column.kind == "datetime"
            else np.zeros(column.gaps.size, MOMENT)
        )
    else:
        text = text_in(column)
        held, codes = np.unique(text.values, return_inverse=True)
        both = read_dates([text.categories[code] for code in held.tolist()])
        first, second = both[:: -1 if day_first is False else 1, codes]
        moments = np.where(np.isnat(first), second, first)
        unsure = (first < second) | (first > second)
        if (wrong := (np.isnat(moments) | (unsure & (day_first is None))) & ~column.gaps).any():
            row = int(wrong.argmax())
            fault = "could have its day or its month first" if unsure[row] else "should be a date"
            raise InputError(
                f"Found {shown(column.decoded()[row])} in {position(row, name)}, which {fault}. "
                "Write it as 2024-12-31."
            )
    moments[column.gaps] = np.datetime64("NaT", "us")
    return moments


def text_in(column: Column) -> Column:
    """A column as text."""
    if column.kind == "text":
        return column
    levels = tally(column, None)[0]
    texts = (
        spelled(levels)
        if column.kind == "datetime"
        else [str(v).removesuffix(".0") for v in levels.tolist()]
    )
    codes = np.searchsorted(levels, column.values).clip(0, max(levels.size - 1, 0))
    return Column("text", codes, column.missing, tuple(texts))
