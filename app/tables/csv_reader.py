"""Reads delimited text as people save it, and says what it did to it."""

import itertools
from functools import reduce
from typing import Any, Literal

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from pydantic import BaseModel, ConfigDict, Field

from app.errors import InvalidData
from app.settings import Settings
from app.tables.cells import clean, decimal_mark, stray_word, typed_column
from app.tables.csv_layout import Layout, lines_of, records, settle_layout
from app.tables.features import default_names
from app.tables.limits import require_within
from app.tables.sheets import ReadAs, Sheet
from core.base.table import position, shown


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


def read_csv(text: str, options: CsvOptions, settings: Settings) -> Sheet:
    """The typed table."""
    layout = settle_layout(text, options.separator, options.header)
    require_within(settings, "max_columns", layout.width, "The number of columns")
    warnings = [f"Skipped {layout.skipped_lines} line(s) above the table."] * bool(
        layout.skipped_lines
    )
    raw = [pc.utf8_trim_whitespace(cells) for cells in _cut(text, layout).columns]

    filled = [pc.not_equal(cells, "") for cells in raw]
    names = _distinct_names(layout.header or [""] * layout.width, warnings)
    kept = [
        j
        for j in range(layout.width)
        if not layout.header or layout.header[j] or pc.any(filled[j]).as_py()
    ]
    if len(kept) < layout.width:
        warnings.append(f"Left out {layout.width - len(kept)} empty column(s) without a name.")
    rows = reduce(pc.or_, filled)
    if layout.width > 1 and (empty := len(rows) - pc.sum(rows, min_count=0).as_py()):
        warnings.append(f"Left out {empty} empty row(s).")
        raw = [cells.filter(rows) for cells in raw]
    if not len(raw[0]):
        raise InvalidData(
            "The file has no row of data. If its first row is one, add ?header=false."
        )

    cells = {names[j]: clean(raw[j], options.missing) for j in kept}
    decimal = options.decimal or decimal_mark(list(cells.values()), layout.separator)
    columns = {
        name: typed_column(column, decimal, options.missing) for name, column in cells.items()
    }
    for name, column in columns.items():
        if column.type == pa.string() and (stray := stray_word(column, decimal)):
            where = position(stray[0], name)
            warnings.append(f"{shown(stray[1])} in {where} is not a number, so the column is text.")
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
