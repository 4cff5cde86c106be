"""Gives a column of text cells its type."""

import re
from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from app.errors import InvalidData
from core.base.table import shown

DECIMAL = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
MISSING = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "?")
_MISSING_AMONG_NUMBERS = ("None", "none", "na", "-", ".", "NAN", "<NA>")
_NUMBER = rf"^(?:{DECIMAL}|[+-]?(?i:inf|infinity))$"


def clean(cells: Any, missing: Sequence[str]) -> Any:
    """The cells, with null where they hold a word for missing."""
    return _blank(cells, [*MISSING, *missing])


def typed_column(cells: Any, decimal: str, missing: Sequence[str] = ()) -> Any:
    """Integers, numbers or flags if every cell is one, or else the text as it is."""
    values = _as_points(_blank(cells, _MISSING_AMONG_NUMBERS), decimal)
    if values.null_count == len(values):
        return cells.cast(pa.float64()) if cells.null_count == len(cells) else cells
    if _all(values, r"^[+-]?\d+$"):
        # Codes such as 007, and ids too long for an integer, would lose digits.
        if not _all(values, r"^[+-]?(?:0|[1-9]\d{0,17})$"):
            return cells
        return pc.utf8_ltrim(values, "+").cast(pa.int64())
    if _all(values, _NUMBER):
        # A marker such as -200 is missing when it is written -200.0 too.
        markers = [float(word) for word in missing if re.fullmatch(DECIMAL, word)]
        return _blank(values.cast(pa.float64()), markers)
    if _all(values, "^(?i:true|false)$"):
        return values.cast(pa.bool_())
    return cells


def stray_word(cells: Any, decimal: str) -> tuple[int, str] | None:
    """The row and text of the first cell that keeps a column of mostly numbers from being one."""
    is_number = pc.match_substring_regex(_as_points(cells, decimal), _NUMBER)
    if not 0.5 <= (pc.mean(is_number).as_py() or 0) < 1:
        return None
    row = pc.index(is_number, False).as_py()
    return row, cells[row].as_py()


def decimal_mark(columns: Sequence[Any], separator: str) -> str:
    """The mark that the numbers use. A mark before three digits could group thousands instead."""
    clear, unclear = set(), {}
    for cells in columns:
        head = cells.slice(0, 2000)
        if not _all(head, r"^[+-]?[\d.,]+(?:[eE][+-]?\d+)?$"):
            continue
        for mark in ".,":
            marked = head.filter(
                pc.match_substring_regex(head, rf"^[+-]?\d*[{mark}]\d+(?:[eE].*)?$")
            )
            if len(marked) and _all(marked, rf"^[+-]?[1-9]\d{{0,2}}[{mark}]\d{{3}}$"):
                unclear[mark] = marked[0].as_py()
            elif len(marked):
                clear.add(mark)
    if clear:
        return "," if clear == {","} else "."
    doubtful = unclear.get(",") or (unclear.get(".") if separator == ";" else None)
    if doubtful:
        raise InvalidData(
            f"{shown(doubtful)} could have a decimal mark or a thousands mark. "
            "Say which mark is decimal with ?decimal=, or ?decimal=."
        )
    return "."


def _as_points(cells: Any, decimal: str) -> Any:
    if decimal == ".":
        return cells
    return pc.replace_substring(pc.replace_substring(cells, ".", "'"), decimal, ".")


def _blank(cells: Any, words: Sequence[Any]) -> Any:
    return pc.if_else(pc.is_in(cells, pa.array(words, cells.type)), None, cells)


def _all(cells: Any, pattern: str) -> bool:
    def holds(part: Any) -> bool:
        return bool(pc.all(pc.match_substring_regex(part, pattern), min_count=0).as_py())

    return (len(cells) < 200 or holds(cells.slice(0, 20))) and holds(cells)
