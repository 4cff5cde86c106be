"""A file once it is read: an Arrow table, and how its columns are named."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import IO, Any, Literal, TypeAlias

import numpy as np
import pyarrow as pa
import scipy.sparse as sp
from pydantic import BaseModel, ConfigDict

from app.errors import InvalidData
from app.tables.cells import MISSING
from app.tables.features import Features, places_of
from app.tables.spelling import Spelling
from core import Column, Table
from core.base.dates import spelled
from core.base.table import Kind
from core.base.wording import listed
from core.numerics.arrays import Array, Sparse
from core.tabular.readings import text_in

LABEL = "label"
_WIDE_NUMBERS, _SINGLES = {pa.float64().id, pa.int64().id}, {pa.float32().id}

Format: TypeAlias = Literal["csv", "svmlight", "xlsx", "parquet", "arrow", "json", "jsonl"]


class ColumnInfo(BaseModel):
    """A column of a data set."""

    name: str
    type: Kind
    missing: int


class ReadAs(BaseModel):
    """The choices with which a file was read."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    format: Format
    gzip: bool = False
    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skipped_lines: int = 0
    day_first: bool | None = None
    """The order in dates such as 01/02/2024, if there are any."""
    missing: list[str] = []
    """The words that were named as gaps, beyond the usual ones."""
    indices: tuple[int, int] | None = None
    """svmlight only: the first and the last column index."""

    def spelling(self) -> Spelling:
        """What a model of this file keeps of it."""
        usual = MISSING if self.decimal else [""]
        return Spelling(
            decimal=self.decimal, day_first=self.day_first, missing=[*usual, *self.missing]
        )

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
    def from_parquet(
        cls,
        stored: IO[bytes],
        read_as: ReadAs,
        names: list[str] | None = None,
        rows: range | None = None,
    ) -> "Sheet":
        """A stored sheet, or some of its rows; of a dense one, only the columns named."""
        import pyarrow.parquet as pq  # 12 MB that a process which only predicts never needs

        names, file = None if read_as.indices else names, pq.ParquetFile(stored)
        if rows is None:
            texts = [field.name for field in file.schema_arrow if field.type == pa.string()]
            return cls(
                pq.ParquetFile(stored, metadata=file.metadata, read_dictionary=texts).read(names),
                read_as,
            )
        ends = np.cumsum(
            [0, *(file.metadata.row_group(k).num_rows for k in range(file.num_row_groups))]
        )
        first, last = np.searchsorted(ends, [rows.start, rows.stop - 1], "right") - 1
        table = file.read_row_groups(range(first, last + 1), names)
        return cls(table.slice(rows.start - ends[first], len(rows)), read_as)

    @cached_property
    def names(self) -> list[str]:
        """The name of each column. svmlight's are its indices."""
        return [*self._dense().schema.names, *self.read_as.index_names()]

    def column(self, name: str) -> Column:
        """One column that is no feature, by name. Dates are labels there, so they are text."""
        if self.read_as.indices and name != LABEL:
            return Column.from_array(self._sparse([name]).toarray()[:, 0])
        column = Column.from_arrow(name, self.table[name])
        return text_in(column) if column.kind == "datetime" else column

    def features(self, own: Sequence[str], names: tuple[str, ...]) -> Features:
        """The columns called `own` here, under other names."""
        if self.read_as.indices:
            return Features(self._sparse(own), names)
        columns = (self.table.column(place) for place in places_of(own, self.names))
        return Features(Table(names, tuple(map(Column.from_arrow, own, columns))), names)

    def matrix(self, own: Sequence[str]) -> Array | None:
        """Those columns as doubles, with NaN for gaps; None unless all are plain numbers."""
        table = self.table
        if self.read_as.indices or not table.num_rows:
            return None
        table = table if list(own) == self.names else table.select(places_of(own, self.names))
        kinds = {kind.id for kind in table.schema.types}
        if not (kinds <= _WIDE_NUMBERS or kinds == _SINGLES):
            return None
        (batch,) = table.combine_chunks().to_batches()
        return np.require(batch.to_tensor(null_to_nan=True).to_numpy(), np.float64, ["C", "W"])

    def rows(self) -> list[list[Any]]:
        """The rows as Python values, with dates in ISO 8601."""
        if self.read_as.indices:
            values = self._sparse(self.names[1:]).toarray().tolist()
            return [
                [label, *row]
                for label, row in zip(self.table[LABEL].to_pylist(), values, strict=True)
            ]
        columns = (
            pa.array(spelled(c.to_numpy()), mask=np.asarray(c.is_null()))
            if pa.types.is_timestamp(c.type)
            else c
            for c in self.table.columns
        )
        return list(map(list, zip(*(column.to_pylist() for column in columns), strict=True)))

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
