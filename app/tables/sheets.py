"""A file once it is read: an Arrow table, and how its columns are named."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import scipy.sparse as sp
from pydantic import BaseModel

from app.errors import InvalidData
from app.tables.features import Features, places_of
from core import Column, Table
from core.base.table import Kind, listed
from core.numerics.arrays import Sparse

LABEL = "label"

_KINDS: dict[Any, Kind] = {
    pa.int64(): "integer",
    pa.float64(): "number",
    pa.bool_(): "boolean",
    pa.string(): "text",
}


class ColumnInfo(BaseModel):
    """A column of a data set."""

    name: str
    type: Kind
    missing: int


class ReadAs(BaseModel):
    """The choices with which a file was read."""

    format: Literal["csv", "svmlight", "arrow"]
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skipped_lines: int = 0
    indices: tuple[int, int] | None = None
    """svmlight only: the first and the last column index."""

    def index_names(self) -> list[str]:
        """The names of svmlight's indexed columns."""
        return list(map(str, range(self.indices[0], self.indices[1] + 1))) if self.indices else []


@dataclass
class Sheet:
    """For svmlight the table holds `label` and two list columns, `indices` and `values`."""

    table: Any
    read_as: ReadAs
    warnings: Sequence[str] = ()

    @classmethod
    def from_parquet(cls, data: bytes, read_as: ReadAs, names: list[str] | None = None) -> "Sheet":
        """A stored sheet; of a dense one, only the columns named."""
        file = pq.ParquetFile(pa.BufferReader(data))
        return cls(file.read(None if read_as.indices else names), read_as)

    def to_parquet(self) -> bytes:
        """The stored form."""
        sink = pa.BufferOutputStream()
        pq.write_table(self.table, sink)
        return bytes(sink.getvalue())

    @cached_property
    def names(self) -> list[str]:
        """The name of each column. svmlight's are its indices."""
        return [*self._dense().column_names, *self.read_as.index_names()]

    def describe(self) -> list[dict[str, Any]]:
        """The fields of each column's `ColumnInfo`, but for svmlight's indexed ones."""
        dense = self._dense()
        return [
            {"name": name, "type": _KINDS[column.type], "missing": column.null_count}
            for name, column in zip(dense.column_names, dense.columns, strict=True)
        ]

    def column(self, name: str) -> Column:
        """One column, by name."""
        if self.read_as.indices and name != LABEL:
            return Column.from_array(self._sparse([name]).toarray()[:, 0])
        return Column.from_arrow(name, self.table[name])

    def features(self, own: Sequence[str], names: tuple[str, ...]) -> Features:
        """The columns called `own` here, under other names."""
        if self.read_as.indices:
            return Features(self._sparse(own), names)
        columns = (self.table.column(place) for place in places_of(own, self.names))
        return Features(Table(names, tuple(map(Column.from_arrow, own, columns))), names)

    def rows(self, offset: int, limit: int) -> list[list[Any]]:
        """Some rows, as Python values."""
        part = Sheet(self.table.slice(offset, limit), self.read_as)
        if not self.read_as.indices:
            columns = (column.to_pylist() for column in part.table.columns)
            return list(map(list, zip(*columns, strict=True)))
        values = part._sparse(self.names[1:]).toarray().tolist()
        return [
            [label, *row] for label, row in zip(part.table[LABEL].to_pylist(), values, strict=True)
        ]

    def _dense(self) -> Any:
        return self.table.select([LABEL]) if self.read_as.indices else self.table

    def _sparse(self, names: Sequence[str]) -> Sparse:
        """The columns of these indices. One that the file never holds is 0."""
        if other := [
            name for name in names if not (name.isascii() and name.isdigit() and len(name) < 10)
        ]:
            raise InvalidData(f"svmlight names its columns by index, so it has no {listed(other)}.")
        assert self.read_as.indices
        last, wanted = self.read_as.indices[1], np.array(list(map(int, names)))
        place = np.full(last + 1, -1)
        place[wanted[wanted <= last]] = np.flatnonzero(wanted <= last)
        indices, values = (self.table[key].combine_chunks() for key in ("indices", "values"))
        columns = place[indices.flatten().to_numpy()]
        rows = np.repeat(np.arange(len(indices)), indices.value_lengths().to_numpy())
        kept = columns >= 0
        entries = (values.flatten().to_numpy()[kept], (rows[kept], columns[kept]))
        return sp.csr_array(entries, shape=(len(indices), len(names)))
