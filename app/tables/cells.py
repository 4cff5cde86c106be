"""Gives columns of text cells their types."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.errors import InvalidData
from core.base.table import shown
from core.numerics.arrays import Array

DECIMAL = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
MISSING = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "?")
_MISSING_AMONG_NUMBERS = ("None", "none", "na", "-", ".", "NAN", "<NA>")
_NUMBER = rf"^(?:{DECIMAL}|[+-]?(?i:inf|infinity))$"
_BATCH_CELLS = 2**20


class Typed(NamedTuple):
    """A column of integers, numbers or flags if every cell is one, or else of the text."""

    values: Any
    stray: int | None = None
    """In a text column of mostly numbers, the first row that is not one."""


class _Batch:
    """Several columns end to end: a pattern costs more to compile than to try on a short one."""

    def __init__(self, columns: Sequence[Any], missing: Sequence[str]) -> None:
        chunks = [chunk for column in columns for chunk in column.chunks]
        self.text = _blank(pa.concat_arrays(chunks), [*MISSING, *missing])
        self.cells = _blank(self.text, _MISSING_AMONG_NUMBERS)
        self.rows = len(columns[0])
        self.present = self.grid(self.cells.is_valid())

    def grid(self, flags: Any) -> Array:
        """Flags as a matrix with a row for each column; a gap is false."""
        return np.asarray(flags.fill_null(False)).reshape(-1, self.rows)

    def matches(self, pattern: str) -> Array:
        return self.grid(pc.match_substring_regex(self.cells, pattern))

    def throughout(self, flags: Array) -> Array:
        """For each column, whether all of its present cells are flagged."""
        return np.asarray((flags == self.present).all(axis=1))

    def converted(self, cells: Any, columns: Array, kind: Any) -> Any:
        """The cells of some columns as another type, and null elsewhere."""
        return pc.if_else(np.repeat(columns, self.rows), cells, None).cast(kind)


def _batches(columns: Sequence[Any], missing: Sequence[str]) -> Iterator[_Batch]:
    step = max(_BATCH_CELLS // len(columns[0]), 1)
    return (_Batch(columns[at : at + step], missing) for at in range(0, len(columns), step))


def typed_columns(
    columns: Sequence[Any], decimal: str, missing: Sequence[str] = ()
) -> Iterator[Typed]:
    """Each chunked column of trimmed text, in its type. `missing` adds words for a gap."""
    # A marker such as -200 is missing however the number is spelled.
    markers = [float(word) for word in missing if re.fullmatch(DECIMAL, word)]
    for batch in _batches(columns, missing):
        if decimal != ".":
            batch.cells = pc.replace_substring(
                pc.replace_substring(batch.cells, ".", "'"), decimal, "."
            )
        numeric, digits = batch.matches(_NUMBER), pc.utf8_ltrim(batch.cells, "+-")
        is_number = batch.throughout(numeric)
        is_whole = is_number & batch.throughout(batch.grid(pc.ascii_is_decimal(digits)))
        # Codes such as 007, and ids too long for an integer, would lose digits.
        lengths = np.asarray(pc.binary_length(digits).fill_null(0)).reshape(numeric.shape)
        padded = batch.grid(pc.starts_with(digits, "0")) & (lengths > 1)
        is_code = is_whole & (padded | (lengths > 18)).any(axis=1)
        is_flag = (
            ~is_number if is_number.all() else batch.throughout(batch.matches("^(?i:true|false)$"))
        )
        is_words = ~batch.present.any(axis=1) & batch.grid(batch.text.is_valid()).any(axis=1)
        is_whole &= batch.present.any(axis=1)

        integers = batch.converted(pc.utf8_ltrim(batch.cells, "+"), is_whole & ~is_code, pa.int64())
        numbers = batch.converted(batch.cells, is_number & ~is_whole, pa.float64())
        choices = (
            batch.text,
            _blank(integers, [int(m) for m in markers if m.is_integer() and abs(m) < 1e18]),
            _blank(numbers, markers),
            batch.converted(batch.cells, is_flag, pa.bool_()),
        )
        chosen = np.select([is_code | is_words, is_whole, is_number, is_flag], [0, 1, 2, 3])
        mostly = ~is_number & (2 * numeric.sum(axis=1) >= batch.present.sum(axis=1))
        for j, choice in enumerate(chosen):
            stray = int((batch.present[j] & ~numeric[j]).argmax()) if mostly[j] else None
            yield Typed(choices[choice].slice(j * batch.rows, batch.rows), stray)


def decimal_mark(columns: Sequence[Any], separator: str) -> str:
    """The mark that the numbers use. A mark before three digits could group thousands instead."""
    clear, unclear = set[str](), dict[str, str]()
    every_cell = pa.chunked_array([chunk for column in columns for chunk in column.chunks])
    has_commas = separator == ";" or pc.any(pc.match_substring(every_cell, ",")).as_py()
    for batch in _batches(columns, ()) if has_commas else ():
        numeric = batch.throughout(batch.matches(r"^[+-]?[\d.,]+(?:[eE][+-]?\d+)?$"))[:, np.newaxis]
        for mark in ".,":
            marked = numeric & batch.matches(rf"^[+-]?\d*[{mark}]\d+(?:[eE].*)?$")
            if marked.any():
                unclear.setdefault(mark, batch.cells[int(marked.argmax())].as_py())
                if (marked & ~batch.matches(rf"^[+-]?[1-9]\d{{0,2}}[{mark}]\d{{3}}$")).any():
                    clear.add(mark)
    if "." in clear or (separator == "," and "." in unclear):
        return "."
    if "," in clear:
        return ","
    if doubtful := unclear.get(",") or (unclear.get(".") if separator == ";" else None):
        raise InvalidData(
            f"{shown(doubtful)} could have a decimal mark or a thousands mark. "
            "Say which mark is decimal with ?decimal=, or ?decimal=."
        )
    return "."


def _blank(cells: Any, words: Sequence[Any]) -> Any:
    return pc.if_else(pc.is_in(cells, pa.array(words, cells.type)), None, cells) if words else cells
