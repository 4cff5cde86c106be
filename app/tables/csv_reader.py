"""Reads delimited text as people save it, and says what it did to it."""

import codecs
import io
import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.errors import InvalidData
from app.settings import Settings
from app.tables.cells import MISSING, Cells
from app.tables.csv_layout import settle_layout, settle_separator
from app.tables.csv_records import OpenQuote, blocks_of, cut
from app.tables.features import Features, Schema, places_of
from app.tables.limits import require_within
from app.tables.options import FileOptions
from app.tables.sheets import ReadAs, Sheet
from app.tables.spelling import from_text
from app.tables.storing import Block, Source, ahead
from core import Table
from core.base.table import made_distinct
from core.base.wording import shown
from core.numerics.arrays import Mask

_TOTAL = re.compile(r"\s*((grand )?totals?|sum):?\s*", re.IGNORECASE)
_SPANS_LINES = re.compile(rb'(?m)(?:^|\t)"[^"\n]*$')
_BLOCK, _SAMPLE = 2**22, 2**18


class CsvFile:
    """A file of UTF-8 text. If it is for a model, its rows stay in line with their answers."""

    def __init__(
        self,
        file: IO[bytes],
        options: FileOptions,
        settings: Settings,
        schema: Schema | None = None,
    ) -> None:
        self._file, self._options, self._schema = file, options, schema
        start, head = sample_of(file)
        text = head.decode(errors="replace")
        known = (schema.names, not (schema.file and schema.file.width)) if schema else ((), True)
        separator = options.separator or (
            "\t" if options.format == "tsv" else settle_separator(text, known[0])
        )
        self._layout = layout = settle_layout(
            text, separator, _is_quoted(file, start, separator), options, *known
        )
        require_within(settings, "max_columns", layout.width, "The number of columns")
        self._start = start + sum(map(len, head.splitlines(True)[: layout.body_line]))
        top = io.BytesIO(head[: self._start - start])
        deque(blocks_of(top, 0, separator, layout.quoted, _BLOCK), 0)  # read only to be checked
        given = layout.header or [""] * layout.width
        self._names = made_distinct(given)
        self._warnings = []
        if layout.skipped_lines:
            self._warnings.append(f"Skipped {layout.skipped_lines} line(s) above the table.")
        for old, new in zip(given, self._names, strict=True):
            if old and old != new:
                self._warnings.append(f"The second {shown(old)} is renamed {shown(new)}.")
        self._read_as = ReadAs(
            format="csv",
            separator=separator,
            header=layout.header is not None,
            skipped_lines=layout.skipped_lines,
        )

    def source(self) -> Source:
        """The file, to be typed by what it holds."""

        def blocks(warnings: list[str]) -> Iterator[Block]:
            for columns in ahead(self._columns(warnings)):
                yield Block(
                    columns, Cells(columns, len(columns[0]), [*MISSING, *self._options.missing])
                )

        return Source(self._names, self._read_as, blocks, self._warnings, self._kept)

    def sheet(self) -> Sheet:
        """The file, to be typed by the model."""
        warnings = list(self._warnings)
        tables = [pa.Table.from_arrays(columns, self._names) for columns in self._columns(warnings)]
        if not tables:
            raise InvalidData(
                "The file has no row of data. If its first row is one, add ?header=false."
            )
        table = pa.concat_tables(tables)
        assert self._schema
        if self._layout.header is None:
            filled = np.asarray(_filled(table.columns).any(axis=1))
            filled[: len(self._schema.names)] = True  # a last column may be all gaps
            table = table.select(self._kept(filled))
        return _CellSheet(
            table, self._read_as, warnings, schema=self._schema, options=self._options
        )

    def _kept(self, filled: Mask) -> list[int]:
        header = self._layout.header
        kept = [j for j, used in enumerate(filled.tolist()) if used or (header and header[j])]
        if header:
            return kept
        return list(range(max(kept, default=0) + 1))  # an unnamed column has its position

    def _columns(self, warnings: list[str]) -> Iterator[list[Any]]:
        """Blocks of rows, less what a spreadsheet adds around the data."""
        layout, empty = self._layout, 0
        size = min(max(_BLOCK, 2000 * layout.width), 8 * _BLOCK)
        for start, block, last in blocks_of(
            self._file, self._start, layout.separator, layout.quoted, size
        ):
            columns = cut(self._file, start, block, layout)
            rows = _rows_with_cells(columns)
            if self._schema or self._options.keep_empty_rows:
                rows[: np.flatnonzero(rows).max(initial=0) if last else None] = True
            if layout.width > 1 and not rows.all():
                empty += int(np.sum(~rows))
                columns = [cells.filter(rows) for cells in columns]
            may_drop = last and self._options.drop_total and not self._schema
            if may_drop and (label := _total_label(columns)):
                warnings.append(
                    f"Left out the last row, which is labelled {shown(label)}; ?drop_total=false "
                    "keeps it."
                )
                columns = [cells[:-1] for cells in columns]
            if len(columns[0]):
                yield columns
        warnings += [f"Left out {empty} empty row(s)."] * bool(empty)


@dataclass(kw_only=True)
class _CellSheet(Sheet):
    schema: Schema
    options: FileOptions

    def features(self, own: Sequence[str], names: tuple[str, ...]) -> Features:
        trained, options = self.schema.spelling, self.options
        order = trained.day_first if options.day_first is None else options.day_first
        spelling = trained.model_copy(
            update={"day_first": order, "missing": trained.missing + options.missing}
        )
        cells = [self.table.column(place) for place in places_of(own, self.names)]
        separator = str(self.read_as.separator)
        columns = from_text(cells, names, self.schema.types, spelling, separator, options.decimal)
        return Features(Table(names, tuple(columns)), names)


def sample_of(file: IO[bytes]) -> tuple[int, bytes]:
    """Where the text starts, after any byte-order mark, and its first whole lines."""
    file.seek(0)
    start, head = len(codecs.BOM_UTF8) * (file.read(3) == codecs.BOM_UTF8), b""
    file.seek(start)
    while len(lines := head.splitlines(True)) < 12 and len(head) < 256 * _SAMPLE:
        head += (more := file.read(max(_SAMPLE, len(head))))
        if len(more) < _SAMPLE:
            return start, head
    return start, b"".join(lines[:-1]) or head


def _is_quoted(file: IO[bytes], start: int, separator: str) -> bool:
    """Tab-separated files often use no quoting at all. Then a quote mark is left open, or spans
    lines that each have all their cells."""
    if separator != "\t":
        return True
    try:
        for _, block, _ in blocks_of(file, start, separator, True, _BLOCK):
            if b'"' in (text := bytes(block)) and _SPANS_LINES.search(text):
                tabs = {line.count(b"\t") for line in text.splitlines() if line}
                if len(tabs) == 1 and tabs != {0}:
                    return False
    except OpenQuote:
        return False
    return True


def _filled(columns: Sequence[Any]) -> Mask:
    return np.array([pc.binary_length(pc.utf8_trim_whitespace(c)).to_numpy() > 0 for c in columns])


def _rows_with_cells(columns: Sequence[Any]) -> Mask:
    rows = np.zeros(len(columns[0]), bool)
    for column in columns:
        if (rows := rows | _filled([column])[0]).all():
            break
    return rows


def _total_label(columns: list[Any]) -> str | None:
    """The word that starts the last row and marks it as a total, if no row near it has that too."""
    cells = next((cells for cells in columns if len(cells) > 2 and cells[-1].as_py().strip()), None)
    if cells is None or len(columns) == 1 or not _TOTAL.fullmatch(last := cells[-1].as_py()):
        return None
    return str(last.strip()) if pc.index(cells, last).as_py() == len(cells) - 1 else None
