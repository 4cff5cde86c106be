"""Settles, on a sample of a CSV file, its separator and where its table starts."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from app.errors import InvalidData
from app.tables.cells import MISSING
from core.base.dates import is_date
from core.base.table import listed

_SEPARATORS = "\t;|,"  # a tie goes to the earlier, because commas are decimal marks too
_SAMPLE_ROWS = 100
_STATED = re.compile(r'"?sep=([\t -~])"?[^\w\r\n]*[\r\n]')
_NUMERIC = re.compile(r"[+-]?(?:\d[\d.,]*|[.,]\d+)(?:[eE][+-]?\d+)?|[+-]?inf", re.IGNORECASE)

csv.field_size_limit(2**31 - 1)


class Layout(NamedTuple):
    """How a file's text is cut into cells."""

    separator: str
    quoted: bool
    skipped_lines: int
    """The lines above the table."""
    header: list[str] | None
    body_line: int
    """The lines above the first row of data."""
    width: int


def records(text: str, separator: str, quoted: bool) -> Iterator[tuple[int, int, list[str]]]:
    """Each record that is not blank: the lines above it, its last line, and its cells."""
    quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    lines = (match[0] for match in re.finditer(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", text))
    lines = (line.rstrip() + "\n" for line in lines) if separator == " " else lines
    reader = csv.reader(lines, delimiter=separator, quoting=quoting, skipinitialspace=True)
    above = 0
    for cells in reader:
        if any(cells := [cell.strip() for cell in cells]):
            yield above, reader.line_num, cells
        above = reader.line_num


def settle_separator(text: str) -> str:
    """The one that a first line states, or else the one that cuts the lines most evenly."""
    if stated := _STATED.match(text):
        return stated[1]

    def agreement(separator: str) -> float:
        rows = [
            cells for *_, cells in itertools.islice(records(text, separator, True), _SAMPLE_ROWS)
        ]
        widths = Counter(map(len, rows))
        if separator == " " and 2 * sum(sum(map(_is_numeric, row)) for row in rows) <= sum(
            map(len, rows)
        ):
            return 0.0  # spaces part words too
        return max((n for width, n in widths.items() if width > 1), default=0) / (len(rows) or 1)

    for choices in (_SEPARATORS, " "):
        scores = {separator: agreement(separator) for separator in choices if separator in text}
        if scores and max(scores.values()) >= 0.5:
            return max(scores, key=scores.__getitem__)
    return ","


def settle_layout(
    text: str,
    separator: str,
    quoted: bool,
    header: bool | None,
    wanted: Sequence[str] = (),
    had_header: bool = True,
) -> Layout:
    """The layout. For a model, `wanted` are its columns, from a file that `had_header` or not."""
    stated = _STATED.match(text)
    rows = list(itertools.islice(records(text, separator, quoted), bool(stated), _SAMPLE_ROWS))
    if not rows:
        raise InvalidData("The file has no rows.")
    width = Counter(len(cells) for *_, cells in rows[::-1]).most_common(1)[0][0]
    table = list(itertools.dropwhile(lambda row: _is_title(row[2], width), rows))
    if not table or (
        width == 2 and table != rows and not _has_header([cells for *_, cells in table], width)
    ):
        table = rows  # "x" above "1,5" is more likely a column of decimal commas than a title
    above, last, first = table[0]
    if header is None and wanted:
        header = _names_columns([cells for *_, cells in table], wanted, text, had_header)
    if header is None:
        header = _has_header([cells for *_, cells in table], len(first))
    return Layout(
        separator, quoted, above, first if header else None, last if header else above, len(first)
    )


def _is_title(cells: list[str], width: int) -> bool:
    return width > 1 and not any(cells[1:]) and not _is_numeric(cells[0])


def _names_columns(
    rows: list[list[str]], wanted: Sequence[str], text: str, had_header: bool
) -> bool:
    """Whether the first row is a header, for a model whose columns are known."""
    first, *body = rows
    if not set(wanted) <= set(first):
        return any(name in first for name in wanted[:100] if not _is_numeric(name)) or (
            had_header and not any(map(_is_numeric, first))
        )
    # Names such as svmlight's 1, 2, 3 could be a row of data, if the rest is integers too.
    plain = all(cell.lstrip("+-").isdecimal() for row in (wanted, *body) for cell in row)
    if plain and not text.startswith('"'):
        raise _ambiguous_header(first)
    return True


def _ambiguous_header(first: list[str]) -> InvalidData:
    return InvalidData(
        f"The first row ({listed(first, 5)}) could be names or data; "
        "say which with ?header=true or ?header=false."
    )


def _has_header(rows: list[list[str]], width: int) -> bool:
    """Whether the first row is unlike those below it."""
    first, body = rows[0], [row for row in rows[1:] if len(row) == width]
    below = [[cell for cell in cells if cell not in MISSING] for cells in zip(*body, strict=True)]
    pairs = [(top, cells) for top, cells in zip(first, below, strict=False) if cells]
    if not pairs:
        return not any(map(_is_numeric, first))
    numeric = [
        (top, cells) for top, cells in pairs if 2 * sum(map(_is_numeric, cells)) >= len(cells)
    ]
    numbers = [top for top, _ in numeric if _is_numeric(top)]
    words = [top for top, _ in numeric if top not in MISSING and not _is_numeric(top)]
    if not numbers:
        alike = (top in cells or (is_date(top) and is_date(cells[0])) for top, cells in pairs)
        return bool(words) or not any(alike)
    # Years, or a data frame's 0, 1, 2, can be names as well as values.
    counting = all(map(str.isdecimal, numbers)) and all(
        len(a) < 10 and len(b) < 10 and int(b) == int(a) + 1 for a, b in itertools.pairwise(numbers)
    )
    if words and (counting or len(words) > len(numbers)):
        return True
    fractions = all(not any(map(str.isdecimal, cells)) for top, cells in numeric if top in numbers)
    if words or (counting and len(numbers) > 1 and len(body) > 4 and fractions):
        raise _ambiguous_header(first)
    return False


def _is_numeric(cell: str) -> bool:
    return _NUMERIC.fullmatch(cell) is not None
