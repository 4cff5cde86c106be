"""Columns of text cells, and the values that they spell."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.tables import scanning
from app.tables.scanning import DASH, EXPONENT, FLAG, GAP, INTEGER, WORD
from core.base.dates import MOMENT, read_dates
from core.numerics.arrays import Array, Floats, Indices

DECIMAL = r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?"
MISSING = ("", "NA", "N/A", "n/a", "#N/A", "#NA", "NaN", "nan", "NULL", "null", "\\N", "?")
MARKS = ".,"

DASHES = (
    "None",
    "none",
    "na",
    "-",
    "--",
    "\N{EN DASH}",
    "\N{EM DASH}",
    ".",
    "NAN",
    "-nan",
    "<NA>",
    "NaT",
    "n.a.",
    "N.A.",
    "Null",
    "missing",
    "#DIV/0!",
    "#VALUE!",
    "#NUM!",
    "#REF!",
    "#NULL!",
)
_INFINITIES = [sign + word for sign in ("", "+", "-") for word in ("inf", "infinity")]


def markers_in(missing: Sequence[str]) -> list[float]:
    """The words for a gap that are numbers. Such a one, as -200, is a gap however it is spelled."""
    spellings = (word.replace(",", ".") for word in missing)
    return [float(word) for word in spellings if re.fullmatch(DECIMAL, word)]


@lru_cache(maxsize=16)
def _words(missing: tuple[str, ...]) -> tuple[Array, Array, Floats]:
    """The words, their lengths and the markers, as `classify` takes them."""
    known = dict.fromkeys(DASHES, (DASH, 0))
    for case in (str.lower, str.upper, str.title):
        known |= {case(word): (EXPONENT, 0) for word in _INFINITIES}
        known |= {case("false"): (FLAG, 0), case("true"): (FLAG, 1)}
    known |= dict.fromkeys(missing, (GAP, 0))
    rows = [
        bytes((kind, len(own), value)) + own
        for word, (kind, value) in known.items()
        if len(own := word.encode()) < 256
    ]
    width = max(map(len, rows))
    table = np.frombuffer(b"".join(row.ljust(width) for row in rows), np.uint8).reshape(-1, width)
    lengths = np.zeros(256, np.int64)
    np.bitwise_or.at(lengths, table[:, 3], 1 << table[:, 1].clip(0, 62).astype(int))
    return table.copy(), lengths, np.array(markers_in(missing), float)


class Cells:
    """Several columns of one length, end to end, since a call costs more than a short column does.

    `kinds` and `counts` have a first axis for the two decimal marks, and a second for the columns.
    """

    def __init__(self, columns: Sequence[Any], rows: int, missing: Sequence[str]) -> None:
        chunks = [chunk for column in columns for chunk in column.chunks]
        self._text, self.rows = pa.concat_arrays([pa.array([], pa.string()), *chunks]), rows
        if self._text.null_count:
            self._text = self._text.fill_null("")
        _, offsets, data = self._text.buffers()
        kinds, values = np.empty((2, len(self._text)), np.uint8), np.empty((2, len(self._text)))
        offsets, data = np.frombuffer(offsets, np.int32), np.frombuffer(data or b"", np.uint8)
        offsets.flags.writeable = data.flags.writeable = False  # so that one compiled form serves
        signs = np.empty((len(columns), rows), np.uint8)
        scanning.classify(offsets, data, *_words(tuple(missing)), kinds, values, signs.ravel())
        self.signs = np.bitwise_or.reduce(signs, axis=1)
        self.kinds, self._values = (part.reshape(2, len(columns), rows) for part in (kinds, values))
        self.counts = np.zeros((2, len(columns), WORD + 1), np.int64)
        for mark in range(2):
            scanning.count_kinds(self.kinds[mark], self.counts[mark])
        self._dates: dict[int, Array] = {}

    def cell(self, j: int, row: int) -> str:
        """What one cell holds."""
        return str(self._text[j * self.rows + row].as_py().strip())

    def text(self, j: int, least: int = DASH) -> Any:
        """A column, trimmed, with null for the kinds below the `least`."""
        cells = pc.utf8_trim_whitespace(self._text.slice(j * self.rows, self.rows))
        return (
            pc.if_else(self.kinds[0, j] >= least, cells, None)
            if self.counts[0, j, :least].any()
            else cells
        )

    def numbers(self, columns: Indices, mark: int, kind: Any) -> Array:
        """As an Arrow type, a line for each of some columns of only numbers or flags, and gaps."""
        values = self._values[mark, columns]
        lines, rows = inexact = np.divmod(np.flatnonzero(np.isnan(values)), self.rows)
        values[inexact] = 0
        values = values.astype(
            np.int64 if kind == pa.int64() else bool if kind == pa.bool_() else float, copy=False
        )
        if rows.size:
            cells = self._text.take(columns[lines] * self.rows + rows)
            try:
                values[inexact] = (_plain(cells, mark) if mark else cells).cast(kind)
            except pa.ArrowInvalid:
                values[inexact] = _plain(cells, mark).cast(kind)
        return np.asarray(values)

    def values(self, columns: Indices, mark: int, kind: Any) -> list[Any]:
        """The same as Arrow arrays, with null for the gaps."""
        gaps = (self.kinds[mark, columns] < INTEGER).ravel()
        whole = pa.array(
            self.numbers(columns, mark, kind).ravel(), mask=gaps if gaps.any() else None
        )
        return [whole.slice(k * self.rows, self.rows) for k in range(columns.size)]

    def dates(self, j: int) -> Array:
        """A column as `read_dates` gives it."""
        if j not in self._dates:
            self._dates[j] = _dates(self.text(j, INTEGER))
        return self._dates[j]


def _plain(cells: Any, mark: int) -> Any:
    """Numbers without padding or thousands marks, and with a decimal point."""
    cells = pc.replace_substring(cells, "\N{MINUS SIGN}", "-")
    cells = pc.replace_substring_regex(cells, f"[^0-9A-Za-z{MARKS[mark]}-]", "")
    return pc.replace_substring(cells, ",", ".")


def _dates(cells: Any) -> Array:
    for kind in (pa.timestamp("us"), pa.timestamp("us", "UTC")):  # ISO 8601, many times sooner
        with suppress(pa.ArrowInvalid):
            return np.array([cells.cast(kind).to_numpy(zero_copy_only=False)] * 2, MOMENT)
    coded = cells.fill_null("").dictionary_encode()
    return read_dates(coded.dictionary.to_pylist())[:, coded.indices.to_numpy()]
