"""A request's feature columns, and how they become a model's input."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict

from app.errors import InvalidData
from app.settings import Settings
from app.tables.limits import require_dense_fits
from app.tables.spelling import Spelling, conformed
from core import Table
from core.base.inputs import Accepts, NamedMatrix
from core.base.table import Kind
from core.base.wording import listed, position, shown
from core.numerics.arrays import Matrix

Target = str | list[str] | None


class FileLayout(BaseModel):
    """Where a model's columns stood in its training file."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    features: list[int]
    target: int | None
    width: int | None
    """The number of columns, if the file had no header."""


class Schema(NamedTuple):
    """The columns that a model takes."""

    names: tuple[str, ...]
    types: Sequence[Kind]
    target: Target = None
    file: FileLayout | None = None
    spelling: Spelling = Spelling()
    mixed: bool = False
    """Whether the model takes a table as it is."""
    all_numbers: bool = False
    """Whether even so its columns are plain numbers, of which none stands for a gap."""

    @property
    def takes_matrix(self) -> bool:
        """Whether columns of numbers need not be read one by one."""
        return self.all_numbers or not self.mixed


class Features(NamedTuple):
    """Named columns: a table if their types differ, or else a dense or sparse matrix."""

    values: Table | Matrix
    names: tuple[str, ...]

    @property
    def types(self) -> list[Kind]:
        """The type of each column."""
        if isinstance(self.values, Table):
            return [column.kind for column in self.values.columns]
        return ["number"] * len(self.names)

    def for_model(self, accepts: Accepts, schema: Schema | None, settings: Settings) -> Matrix:
        """A table if the model takes one; or else doubles, made dense if it needs that."""
        values = self.values
        if isinstance(values, np.ndarray):
            return NamedMatrix(values, schema.names) if schema and schema.all_numbers else values
        if isinstance(values, Table):
            if schema is not None and not schema.spelling.guessed:
                _refuse_stray_flags(values, schema)
            if schema and schema.mixed:
                return conformed(values, schema.types, schema.spelling)
            if accepts.table and schema is None:
                return values
            return values.to_matrix().astype(np.float64, copy=False)
        if accepts.sparse:
            return values
        require_dense_fits(settings, *values.shape)
        return values.toarray()


def places_of(wanted: Sequence[str], given: Iterable[str], where: str = "The data") -> list[int]:
    """Where each wanted column is among those given. An absent one is refused by name."""
    places = {name: place for place, name in enumerate(given)}
    if absent := [name for name in wanted if name not in places]:
        has = listed(list(places)) or "none"
        raise InvalidData(f"{where} lacks the column {listed(absent)}. Its columns are {has}.")
    return [places[name] for name in wanted]


def _refuse_stray_flags(table: Table, schema: Schema) -> None:
    for name, column, kind in zip(table.names, table.columns, schema.types, strict=True):
        if column.kind == "boolean" and kind in ("integer", "number"):
            row = 0 if column.missing is None else int(column.missing.argmin())
            found = shown(column.values[row]).lower()
            raise InvalidData(f"Found {found} in {position(row, name)}, which should be a number.")
