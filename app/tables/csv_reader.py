"""Reads delimited text as people save it, and says what it did to it."""

import itertools
import re
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from pydantic import BaseModel, ConfigDict, Field

from app.errors import InvalidData
from app.settings import Settings
from app.tables.cells import decimal_mark, typed_columns
from app.tables.csv_layout import Layout, lines_of, records, settle_layout
from app.tables.features import places_of
from app.tables.limits import require_within
from app.tables.sheets import ReadAs, Sheet
from core.base.table import default_names, position, shown

_TOTAL = re.compile(r"((grand )?totals?|sum):?", re.IGNORECASE)


class CsvOptions(BaseModel):
    """Overrides for what would be inferred from delimited text."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    separator: str | None = Field(None, pattern=r"^[\t !#-~]$")
    """The character between cells."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark."""
    header: bool | None = None
    """Whether the first row holds the names of the columns."""
    missing: list[str] = Field(default_factory=list)
    """Further cells that mean a missing value, such as -200."""


def read_csv(
    text: str, options: CsvOptions, settings: Settings, wanted: Sequence[str] = ()
) -> Sheet:
    """The typed table. If it is for a model, `wanted` names that model's columns."""
    layout = settle_layout(text, options.separator, options.header, wanted)
    require_within(settings, "max_columns", layout.width, "The number of columns")
    warnings = []
    if layout.skipped_lines:
        warnings.append(f"Skipped {layout.skipped_lines} line(s) above the table.")
    cells = _without_clutter(_cut(text, layout), layout.header, bool(wanted), warnings)
    if wanted and layout.header:
        places_of(wanted, cells)
        cells = {name: cells[name] for name in wanted}
    decimal = options.decimal or decimal_mark(list(cells.values()), layout.separator)
    if decimal == layout.separator and not options.decimal:
        warnings.append("Read the commas inside quoted numbers as decimal marks.")
    columns = {}
    for name, (values, stray) in zip(
        cells, typed_columns(list(cells.values()), decimal, options.missing), strict=True
    ):
        columns[name] = values
        if stray is not None:
            found = f"{shown(values[stray].as_py())} in {position(stray, name)}"
            warnings.append(f"{found} is not a number, so the column is text.")
    read_as = ReadAs(
        format="csv",
        separator=layout.separator,
        decimal=decimal,
        header=layout.header is not None,
        skipped_lines=layout.skipped_lines,
    )
    return Sheet(pa.table(columns), read_as, warnings)


def _cut(text: str, layout: Layout) -> Any:
    """The rows of data, every cell as text."""
    start = sum(map(len, itertools.islice(lines_of(text), layout.body_line)))
    body = text[start:].rstrip("\r\n").encode() + b"\n"
    names = default_names(layout.width)
    try:
        return pyarrow.csv.read_csv(
            pa.py_buffer(body),
            # One block, so that no row is too long for it.
            pyarrow.csv.ReadOptions(
                column_names=names, block_size=len(body) + 1, use_threads=False
            ),
            pyarrow.csv.ParseOptions(
                delimiter=layout.separator,
                quote_char='"' if layout.quoted else False,
                newlines_in_values=True,
                # In a file of one column, an empty line is a missing value.
                ignore_empty_lines=layout.width > 1 or len(body) == 1,
                invalid_row_handler=lambda row: (
                    "error" if row.text.strip(f" \t{layout.separator}") else "skip"
                ),
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid as error:
        for above, _, cells in records(text, layout.separator, layout.quoted):
            if above >= layout.body_line and len(cells) != layout.width:
                raise InvalidData(
                    f"Line {above + 1} has {len(cells)} cell(s), but line "
                    f"{layout.skipped_lines + 1} has {layout.width}."
                ) from None
        raise InvalidData(f"The file cannot be read as CSV: {error}") from None


def _without_clutter(
    table: Any, header: list[str] | None, aligned: bool, warnings: list[str]
) -> dict[str, Any]:
    """The trimmed columns by name, less what a spreadsheet adds around the data.

    If the rows must stay `aligned` with their answers, only the last ones can be left out.
    """
    columns = [pc.utf8_trim_whitespace(cells) for cells in table.columns]
    filled = np.array([pc.binary_length(cells).to_numpy() > 0 for cells in columns])
    rows, used = np.asarray(filled.any(axis=0)), np.asarray(filled.any(axis=1))
    if not rows.any():
        raise InvalidData(
            "The file has no row of data. If its first row is one, add ?header=false."
        )
    kept = [j for j in range(len(columns)) if used[j] or (header and header[j])]
    kept = kept if header else list(range(kept[-1] + 1))  # an unnamed column has its position
    if len(kept) < len(columns):
        warnings.append(f"Left out {len(columns) - len(kept)} empty column(s) without a name.")
    if aligned:
        rows[: np.flatnonzero(rows)[-1]] = True
    if len(columns) > 1 and not rows.all():
        warnings.append(f"Left out {np.count_nonzero(~rows)} empty row(s).")
        columns = [cells.filter(rows) for cells in columns]
    if label := _total_label(columns):
        warnings.append(f"Left out the last row, which is labelled {shown(label)}.")
        columns = [cells[:-1] for cells in columns]
    names = _distinct_names(header or [""] * len(columns), warnings)
    return {names[j]: columns[j] for j in kept}


def _total_label(columns: list[Any]) -> str | None:
    """The word that marks the last row as a total, if no other row has it."""
    for cells in columns if len(columns[0]) > 2 else ():
        last = cells[-1].as_py()
        if _TOTAL.fullmatch(last) and pc.index(cells, last).as_py() == len(cells) - 1:
            return str(last)
    return None


def _distinct_names(header: list[str], warnings: list[str]) -> list[str]:
    """A blank name becomes x<position>, and a repeated one gets a number."""
    taken, names = set(header), dict[str, None]()
    for j, given in enumerate(header):
        name = given
        if not given or given in names:
            first = f"{given}_{j}" if given else f"x{j}"
            name = next(n for i in itertools.count() if (n := first + "_" * i) not in taken)
            taken.add(name)
            warnings += [f"The second {shown(given)} is renamed {shown(name)}."] * bool(given)
        names[name] = None
    return list(names)
