"""Settles, on a sample of a CSV file, its separator and where its table starts."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from app.errors import InvalidData
from app.tables.cells import DASHES, MISSING
from app.tables.options import FileOptions
from app.tables.scanning import SIGNS
from core.base.dates import is_date
from core.base.wording import listed

_SEPARATORS = "\t;|,"  # a tie goes to the earlier, because commas are decimal marks too
_SAMPLE_ROWS = 100
_STATED = re.compile(r'"?sep=([\t -~])"?[^\w\r\n]*[\r\n]')
_NUMERIC = re.compile(
    rf"\(?[+-]?[{SIGNS}]? ?(?:\d[\d.,]*|[.,]\d+)(?:e[+-]?\d+)? ?[{SIGNS}]?\)?|[+-]?inf",
    re.IGNORECASE,
)
_GAPS = frozenset((*MISSING, *DASHES))
_UNIT_SEPARATOR = "\x1f"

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


def settle_separator(text: str, wanted: Sequence[str]) -> str:
    """The one that a first line states, or else the one that cuts the lines most evenly.

    Under the name of a model's only `wanted` column, each line is one cell.
    """
    if stated := _STATED.match(text):
        return stated[1]
    if len(wanted) == 1 and re.match(rf'"?{re.escape(wanted[0])}"?[\r\n]', text):
        return _UNIT_SEPARATOR

    def agreement(separator: str) -> float:
        rows = [
            cells for *_, cells in itertools.islice(records(text, separator, True), _SAMPLE_ROWS)
        ]
        widths = Counter(map(len, rows))
        numeric = 2 * sum(sum(map(_is_numeric, row)) for row in rows) > sum(map(len, rows))
        if separator == " " and not numeric and not re.match(r'"[^"]*" "', text):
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
    options: FileOptions,
    wanted: Sequence[str] = (),
    had_header: bool = True,
) -> Layout:
    """The layout. For a model, `wanted` are its columns, from a file that `had_header` or not."""
    skipped, header = options.skip_lines or bool(_STATED.match(text)), options.header
    found = (row for row in records(text, separator, quoted) if row[0] >= skipped)
    if not (rows := list(itertools.islice(found, _SAMPLE_ROWS))):
        raise InvalidData("The file has no rows.")
    width = Counter(len(cells) for *_, cells in rows[::-1]).most_common(1)[0][0]
    if options.skip_lines is None:
        rows = rows[_titles([cells for *_, cells in rows], width, header, wanted) :]
    (above, last, first), table = rows[0], [cells for *_, cells in rows]
    if len(first) == width - 1 and header is not False and not any(map(_is_numeric, first)):
        if not any(cell for cells in table[1:] for cell in cells[width - 1 :]):
            first.append("")  # each row ends in a separator
        elif separator in " \t" and len({cells[0] for cells in table[1:]}) == len(table) - 1:
            first.insert(0, "")  # R leaves the column of row names without a name
    if header is None and wanted:
        header = _names_columns(table, wanted, text, had_header)
    if header is None:
        header = _has_header(table, len(first))
    return Layout(
        separator, quoted, above, first if header else None, last if header else above, len(first)
    )


def _titles(rows: list[list[str]], width: int, header: bool | None, wanted: Sequence[str]) -> int:
    """How many rows stand above the table."""

    def is_label(cells: list[str]) -> bool:
        return width > 1 and not any(cells[1:]) and not _is_numeric(cells[0])

    def is_note(cells: list[str]) -> bool:
        filled = sum(map(bool, cells))
        return len(cells) != width or cells[0].startswith("#") or filled <= min(2, width - 1)

    labels, notes = (len(list(itertools.takewhile(is_, rows))) for is_ in (is_label, is_note))
    if labels < notes < len(rows) and header is not False:
        below = _columns_below(rows[notes:], width)
        tops = [top for top, cells in below if _are_numeric(cells)]
        if tops and all(top not in _GAPS and not _is_numeric(top) for top in tops):
            return notes
    if labels in (0, len(rows)):
        return 0
    if header is None:
        header = (bool(wanted) and set(wanted) <= set(rows[labels])) or (
            _has_header(rows[labels:], width) and not wanted
        )
    if header:
        return labels
    # Without a header, a label at full width is a row with gaps, and "x" above "1,5" is more likely
    # a column of decimal commas.
    return (
        0
        if width == 2
        else len(list(itertools.takewhile(lambda row: len(row) < width, rows[:labels])))
    )


def _names_columns(
    rows: list[list[str]], wanted: Sequence[str], text: str, had_header: bool
) -> bool:
    """Whether the first row is a header, for a model whose columns are known."""
    first, *body = rows
    counts = len(first) > 1 and first == [str(place) for place in range(len(first))]
    if counts and wanted[0] == "x0" and any("." in cell for cells in body for cell in cells):
        raise InvalidData(
            f"The first row ({listed(first, 5)}) looks like a data frame's numbers for its "
            "columns. Leave it out with ?skip_lines=1, or keep it with ?header=false."
        )
    if not set(wanted) <= set(first):
        return any(name in first for name in wanted[:100] if not _is_numeric(name)) or (
            had_header and not any(_is_numeric(cell) or cell in _GAPS for cell in first)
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
    first, pairs = rows[0], _columns_below(rows, width)
    if not pairs:
        return not any(map(_is_numeric, first))
    numeric = [(top, cells) for top, cells in pairs if _are_numeric(cells)]
    numbers = [(top, cells) for top, cells in numeric if _is_numeric(top)]
    words = [top for top, _ in numeric if top not in _GAPS and not _is_numeric(top)]
    if not numbers:
        alike = (top in cells or (is_date(top) and is_date(cells[0])) for top, cells in pairs)
        if words or any(alike):
            return bool(words)
        gaps = {top for top, _ in numeric} - ({""} if "" not in first[1:] else set())
        if gaps and gaps <= {"", "missing", "na"}:
            raise _ambiguous_header(first)
        return not gaps
    # Years, wavelengths or a data frame's 0, 1, 2 can be names as well as values.
    tops = [int(top) for top, _ in numbers if top.isdecimal() and len(top) < 10]
    steps = {b - a for a, b in itertools.pairwise(tops)} if len(tops) == len(numbers) else {0}
    if words and (steps <= {1} or len(words) > len(numbers)):
        return True
    odd = [_stands_out(top, cells) for top, cells in numbers] if len(rows) > 5 else [False]
    stepping = len(steps) == 1 and steps != {0} and 2 * sum(odd) > len(odd)
    if stepping and all(odd) and len(pairs) > len(numbers) and 1900 <= min(tops) < max(tops) < 2100:
        return True
    counted = first == list(map(str, range(width))) and first not in rows[1:]
    if words or stepping or (counted and len(rows) > 5 and (width > 2 or any(odd))):
        raise _ambiguous_header(first)
    return False


def _columns_below(rows: list[list[str]], width: int) -> list[tuple[str, list[str]]]:
    """Each cell of the first row that has values below it, and those."""
    body = [row for row in rows[1:] if len(row) == width]
    below = ([cell for cell in cells if cell not in MISSING] for cells in zip(*body, strict=True))
    return [(top, cells) for top, cells in zip(rows[0], below, strict=False) if cells]


def _stands_out(top: str, cells: list[str]) -> bool:
    """Whether an integer stands above fractions only, or far from the integers below it."""
    integers = [int(cell) for cell in cells if cell.isdecimal() and len(cell) < 19]
    if not integers or not top.isdecimal() or len(top) > 18:
        return not integers
    low, high = min(integers), max(integers)
    return not 2 * low - high - 1 <= int(top) <= 2 * high - low + 1


def _are_numeric(cells: list[str]) -> bool:
    return 2 * sum(map(_is_numeric, cells)) >= len(cells)


def _is_numeric(cell: str) -> bool:
    return _NUMERIC.fullmatch(cell) is not None
