"""Reads the four forms of inline data."""

import json
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from operator import itemgetter
from types import NoneType
from typing import Any

import numpy as np
import scipy.sparse as sp

from app.errors import InvalidData
from app.settings import Settings
from app.tables.features import Features, Schema, places_of
from app.tables.limits import require_within
from core import Column, Table
from core.base.table import default_names, require_distinct
from core.base.wording import position, shown
from core.numerics.arrays import Array

DOCUMENT_COLUMN = "text"
_NUMBERS = {float, int, NoneType}
_Rows = tuple[list[Any], tuple[str, ...]]


def read_inline(
    X: Any,
    columns: list[str] | None,
    schema: Schema | None,
    settings: Settings,
    mixed: bool = False,
) -> Features:
    """X as features. Given a model's schema, named input is cut down to its columns, in order.

    For a fit that takes `mixed` columns, integers stay integers.
    """
    if columns is not None:
        require_distinct(columns)
    if isinstance(X, dict):
        return _read_csr(X, columns, schema, settings)
    rows, names = _read_items(X, columns, schema)
    if not names:
        raise InvalidData("X has no columns.")
    wants_matrix = not mixed and (schema is None or schema.takes_matrix)
    if wants_matrix and (matrix := number_matrix(rows, len(names))) is not None:
        return Features(matrix, names)
    if schema and schema.mixed:
        return Features(Table(names, tuple(map(_any_cells, names, zip(*rows, strict=True)))), names)
    return Features(Table.from_rows(names, rows), names)


def _any_cells(name: str, cells: Sequence[Any]) -> Column:
    """Numbers among text become text: which it is to be, the model's own column decides."""
    if str in (types := set(map(type, cells))) and not types.isdisjoint((int, float, bool)):
        cells = [json.dumps(c) if type(c) in (int, float, bool) and c == c else c for c in cells]
    return Column.from_cells(name, cells)


def _read_items(X: Any, columns: list[str] | None, schema: Schema | None) -> _Rows:
    if not isinstance(X, list) or not X:
        raise InvalidData("X must be a list that holds at least one row, or a sparse matrix.")
    form = type(X[0])
    if form not in (list, dict, str):
        raise InvalidData(
            f"Each item of X must be a row, a record or a document, not {shown(X[0])}: "
            "one row is [[1, 2]], and one column is [[1], [2]]."
        )
    if len(set(map(type, X))) > 1:
        row = next(i for i, item in enumerate(X) if type(item) is not form)
        raise InvalidData(f"In X, {position(row)} is {shown(X[row])}, which is unlike the first.")
    if form is str:
        only = schema.names if schema and len(schema.names) == 1 else [DOCUMENT_COLUMN]
        return _read_rows([[text] for text in X], columns or list(only), schema)
    if form is list:
        return _read_rows(X, columns, schema)
    if columns is not None:
        raise InvalidData("Records name their own columns, so leave columns out.")
    names = schema.names if schema else tuple(dict.fromkeys(chain.from_iterable(X)))
    return _pick(X, names, names), names


def read_cells(name: str, cells: Any) -> Column | None:
    """y, weights or groups."""
    if cells is not None and not isinstance(cells, list):
        raise InvalidData(f"{name} must be a list with one value for each row.")
    return None if cells is None else Column.from_cells(name, cells)


def read_targets(cells: Any) -> Column | Table | None:
    """y, which holds a value for each row or a row of them."""
    if not isinstance(cells, list) or not cells or type(cells[0]) is not list:
        return read_cells("y", cells)
    for row, own in enumerate(cells):
        if type(own) is not list or len(own) != len(cells[0]) or not own:
            raise InvalidData(
                f"In y, {position(row)} is {shown(own)}, but each must be a list "
                "that is as long as the first, and not empty."
            )
    return Table.from_rows([f"y{j}" for j in range(len(cells[0]))], cells)


def _column_names(
    columns: list[str] | None, schema: Schema | None, width: int
) -> tuple[tuple[str, ...], str]:
    """The names of positional columns, and the words for what fixes their number."""
    if columns is not None:
        return tuple(columns), "columns names"
    if schema:
        return schema.names, "the model takes"
    return default_names(width), "the first has"


def _read_rows(rows: list[Any], columns: list[str] | None, schema: Schema | None) -> _Rows:
    names, rule = _column_names(columns, schema, len(rows[0]))
    width = len(names)
    if set(map(len, rows)) != {width}:
        row = next(i for i, cells in enumerate(rows) if len(cells) != width)
        raise InvalidData(f"In X, {position(row)} has {len(rows[row])} values, but {rule} {width}.")
    if schema and names != schema.names:
        rows, names = _pick(rows, places_of(schema.names, names), schema.names), schema.names
    return rows, names


def _pick(items: list[Any], keys: Sequence[Any], names: Sequence[str]) -> list[Any]:
    """The chosen cells of each row or record."""
    try:
        if len(keys) < 2:
            return [[item[key] for key in keys] for item in items]
        return list(map(itemgetter(*keys), items))
    except KeyError as error:
        row = next(i for i, item in enumerate(items) if error.args[0] not in item)
        places_of(names, items[row], f"In X, {position(row)}")
        raise


def number_matrix(rows: list[Any], width: int) -> Array | None:
    """None unless each cell is a number or a gap; a table then names the one that is not."""
    # NumPy would read true and "2" as numbers, so the types are looked at first.
    if set(map(type, chain.from_iterable(rows))) <= _NUMBERS:
        with suppress(OverflowError):
            flat = np.fromiter(chain.from_iterable(rows), np.float64, len(rows) * width)
            return flat.reshape(len(rows), width)
    return None


def _read_csr(
    X: dict[str, Any], columns: list[str] | None, schema: Schema | None, settings: Settings
) -> Features:
    if X.keys() != {"shape", "indptr", "indices", "data"}:
        raise InvalidData(
            "A sparse X has exactly the fields shape, indptr, indices and data. "
            "One record goes inside a list: [{...}]."
        )
    shape, indptr, indices = (_integers(key, X[key]) for key in ("shape", "indptr", "indices"))
    if shape.size != 2 or shape.min() < 1:
        raise InvalidData("X.shape must be [rows, columns], each at least 1.")
    rows, width = shape.tolist()
    require_within(settings, "max_columns", width, "The number of columns")
    data = read_cells("X.data", X["data"])
    if data is None or data.kind not in ("integer", "number") or data.values.size != indices.size:
        raise InvalidData("X.data must hold one number for each item of X.indices.")
    # Compiled code trusts these, so they are checked in full.
    if (
        indptr.size != rows + 1
        or indptr[0]
        or indptr[-1] != indices.size
        or (indptr[1:] < indptr[:-1]).any()
    ):
        raise InvalidData(
            f"X.indptr must hold {rows + 1} values that rise from 0 to {indices.size}."
        )
    if (outside := (indices < 0) | (indices >= width)).any():
        raise InvalidData(f"X.indices holds {indices[outside][0]}, but X has {width} columns.")

    values = Table(("data",), (data,)).to_matrix()[:, 0]
    matrix = sp.csr_array((values, indices, indptr), shape=(rows, width))
    names, rule = _column_names(columns, schema, width)
    if len(names) != width:
        raise InvalidData(f"X has {width} columns, but {rule} {len(names)}.")
    if schema and names != schema.names:
        matrix, names = matrix[:, places_of(schema.names, names)], schema.names
    return Features(matrix, names)


def _integers(name: str, values: Any) -> Array:
    whole = isinstance(values, list) and set(map(type, values)) <= {int}
    if not whole or (values and max(max(values), -min(values)) >= 2**62):
        raise InvalidData(f"X.{name} must be a list of integers.")
    return np.array(values, np.int64)
