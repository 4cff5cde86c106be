"""Reads later columns as the types that a model's had in training, whatever they look like."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import BaseModel, ConfigDict

from app.errors import InvalidData
from app.tables.cells import MARKS, MISSING, Cells, markers_in
from app.tables.scanning import FLAG, INTEGER, WORD
from app.tables.survey import Survey
from core import Column, Table
from core.base.rows import take_rows
from core.base.table import Kind
from core.base.wording import position, shown
from core.tabular.readings import moments_in

_MOST_CELLS = 2**22


class Spelling(BaseModel):
    """How a model's training file wrote its values, which settles what later input leaves open."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    decimal: str | None = None
    """The decimal mark, if the file's cells were text; then they were trimmed too."""
    day_first: bool | None = None
    missing: list[str] = []
    """The words for a gap."""
    guessed: bool = False
    """Whether the model was fitted elsewhere. Then a column of numbers may have held flags."""
    originals: dict[str, dict[str, str]] = {}
    """By column, such a model's categories that reading a file would trim or take for gaps, each
    under its trimmed text."""


def from_text(
    columns: Sequence[Any],
    names: Sequence[str],
    kinds: Sequence[Kind],
    spelling: Spelling,
    separator: str = ",",
    decimal: str | None = None,
) -> list[Column]:
    """Arrow columns of cells, as those kinds. A stated `decimal` overrides all else."""
    rows, missing = len(columns[0]), [*MISSING, *spelling.missing]
    found = {}
    for j in (j for j, kind in enumerate(kinds) if kind in ("text", "datetime")):
        originals = spelling.originals.get(names[j], {})
        cells = Cells(columns[j : j + 1], rows, [word for word in missing if word not in originals])
        text = _as_original(
            Column.from_arrow(names[j], pa.chunked_array([cells.text(0)])), originals
        )
        found[j] = (
            text
            if kinds[j] == "text"
            else Column.from_array(moments_in(text, names[j], spelling.day_first))
        )
    numeric, step = [j for j in range(len(kinds)) if j not in found], max(_MOST_CELLS // rows, 1)
    for own in (numeric[start : start + step] for start in range(0, len(numeric), step)):
        cells = Cells([columns[j] for j in own], rows, missing)
        survey = Survey(len(own), separator, decimal, None)
        survey.add(cells)
        mark = MARKS.index(survey.decimal(otherwise=spelling.decimal))
        for k in np.flatnonzero(cells.counts[mark, :, FLAG:].any(axis=1)).tolist():
            is_flag = kinds[own[k]] == "boolean"
            wrong = cells.kinds[mark, k] >= (WORD if is_flag or spelling.guessed else FLAG)
            if wrong.any():
                row, wanted = int(wrong.argmax()), "true or false" if is_flag else "a number"
                raise InvalidData(
                    f"Found {shown(cells.cell(k, row))} in {position(row, names[own[k]])}, which "
                    f"should be {wanted}."
                )
        values = cells.numbers(np.arange(len(own)), mark, pa.float64())
        values[cells.kinds[mark] < INTEGER] = np.nan
        found |= dict(zip(own, map(Column.from_array, values), strict=True))
    return [found[j] for j in range(len(kinds))]


def conformed(table: Table, kinds: Sequence[Kind], spelling: Spelling) -> Table:
    """Typed columns as those kinds. A number among text stays one: the model finds its category."""
    columns, markers = list(table.columns), markers_in(spelling.missing)
    for j, (name, column, kind) in enumerate(zip(table.names, table.columns, kinds, strict=True)):
        if column.kind == "text":
            column = _cleaned(name, column, spelling)
        elif markers and column.is_numeric and (marked := np.isin(column.values, markers)).any():
            column = column._replace(missing=marked | column.gaps)
        if kind == "datetime":
            column = Column.from_array(moments_in(column, name, spelling.day_first))
        elif kind != "text" and column.kind == "text":
            cells = pa.chunked_array([pa.array(column.decoded(), pa.string(), column.gaps)])
            (column,) = from_text([cells], [name], [kind], spelling)
        columns[j] = column
    return Table(table.names, tuple(columns))


def as_originals(table: Table, spelling: Spelling) -> Table:
    """A stored file's text as a model that was fitted elsewhere has it. Its gaps are no longer told
    apart, so they become a category such as "?" if there is one."""
    columns = list(table.columns)
    for j, (name, column) in enumerate(zip(table.names, table.columns, strict=True)):
        if column.kind == "text" and (originals := spelling.originals.get(name)):
            gap = next((originals[word] for word in MISSING if word in originals), None)
            cells = _as_original(column, originals).decoded()
            columns[j] = Column.from_cells(name, np.where(column.gaps, gap, cells).tolist())  # type: ignore[arg-type]
    return Table(table.names, tuple(columns))


def _as_original(column: Column, originals: dict[str, str]) -> Column:
    if not originals:
        return column
    return column._replace(
        categories=tuple(originals.get(text, text) for text in column.categories)
    )


def _cleaned(name: str, column: Column, spelling: Spelling) -> Column:
    texts = tuple(map(str.strip, column.categories)) if spelling.decimal else column.categories
    gaps = set(spelling.missing)
    if texts == column.categories and gaps.isdisjoint(texts):
        return column
    cleaned: Column = take_rows(
        Column.from_cells(name, [None if t in gaps else t for t in texts]), column.values
    )
    return cleaned._replace(
        missing=missing if (missing := cleaned.gaps | column.gaps).any() else None
    )
