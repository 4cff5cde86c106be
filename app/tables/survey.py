"""Settles the type of each column, from the cells of a whole file that pass a block at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from app.errors import InvalidData
from app.tables.cells import MARKS, Cells
from app.tables.scanning import (
    CODE,
    DASH,
    DECIMAL,
    EMPTY,
    EXPONENT,
    FLAG,
    GROUPED,
    INTEGER,
    LONG,
    SIGNS,
    WORD,
)
from core.base.dates import is_date
from core.base.table import Kind
from core.base.wording import position, shown
from core.numerics.arrays import Array, Mask

TYPES: dict[Kind, Any] = {
    "integer": pa.int64(),
    "number": pa.float64(),
    "boolean": pa.bool_(),
    "text": pa.string(),
    "datetime": pa.timestamp("us"),
}


class Plan(NamedTuple):
    """How cells become values."""

    kinds: tuple[Kind, ...]
    mark: int
    """The place of the decimal mark in `MARKS`."""
    month_first: frozenset[int]
    """The columns of dates that are read so."""

    def apply(self, cells: Cells) -> list[Any]:
        """The typed columns."""
        typed, kinds = dict[int, Any](), np.array(self.kinds)
        for kind in ("integer", "number", "boolean"):
            if (own := np.flatnonzero(kinds == kind)).size:
                typed |= dict(
                    zip(own.tolist(), cells.values(own, self.mark, TYPES[kind]), strict=True)
                )
        for j in np.flatnonzero(kinds == "datetime").tolist():
            typed[j] = pa.array(cells.dates(j)[int(j in self.month_first)], from_pandas=True)
        return [typed[j] if j in typed else cells.text(j) for j in range(kinds.size)]


@dataclass
class _Dates:
    failures: Array
    """The cells that are no date with the day first, and with the month."""
    stray: tuple[int, str] | None = None
    unsure: str | None = None
    """A cell that is a date either way, and not the same."""


class Survey:
    """With no `separator`, the cells are known to be text, and can only turn out to be dates."""

    def __init__(
        self, width: int, separator: str | None, decimal: str | None, day_first: bool | None
    ) -> None:
        self._separator, self._decimal, self._day_first = separator, decimal, day_first
        self._counts, self.rows = np.zeros((2, width, WORD + 1), np.int64), 0
        self._signs = np.zeros(width, np.uint8)
        self._strays: dict[tuple[int, int], tuple[int, str]] = {}
        self._grouped: dict[int, str] = {}
        self._dates: dict[int, _Dates | None] = {}

    @property
    def filled(self) -> Mask:
        """The columns in which any cell is not empty."""
        return np.asarray(self._counts[0, :, EMPTY] < self.rows)

    def add(self, cells: Cells) -> None:
        """Take the next rows into account."""
        for mark, j in np.argwhere(cells.counts[:, :, FLAG:].any(axis=2)).tolist():
            if (mark, j) not in self._strays:
                row = int((cells.kinds[mark, j] >= FLAG).argmax())
                self._strays[mark, j] = (self.rows + row, cells.cell(j, row))
            if not mark and j not in self._dates:
                self._dates[j] = (
                    _Dates(np.zeros(2, int)) if is_date(self._strays[0, j][1]) else None
                )
        for mark, counts in enumerate(cells.counts):
            for j in np.flatnonzero(counts[:, GROUPED] > counts[:, FLAG:].sum(axis=1))[:1].tolist():
                row = int((cells.kinds[mark, j] == GROUPED).argmax())
                self._grouped.setdefault(mark, cells.cell(j, row))
        for j, dates in self._dates.items():
            if dates:
                self._add_dates(dates, cells, j)
        self._counts += cells.counts
        self._signs |= cells.signs
        self.rows += cells.rows

    def decimal(self, otherwise: str | None = None) -> str:
        """The mark that the numbers use. Where one before three digits could group thousands
        instead, it is `otherwise`, or that is refused."""
        if self._decimal or not self._separator:
            return self._decimal or "."
        numeric = self._counts[:, :, INTEGER:FLAG].sum(axis=2)
        usable = 2 * numeric > self._counts[:, :, INTEGER:].sum(axis=2)
        pointed, commas = usable & (self._counts[:, :, DECIMAL] > 0)
        leads = usable & (numeric > numeric[::-1])
        if leads[0].any() or (self._separator == "," and pointed.any()):
            return "."
        if (leads[1] & (commas | (self._separator != ","))).any():
            return ","
        doubtful = self._grouped.get(0) if commas.any() else None
        if (self._separator == ";" or otherwise == ",") and pointed.any():
            doubtful = doubtful or self._grouped.get(1)
        if doubtful and not otherwise:
            raise InvalidData(
                f"{shown(doubtful)} could have a decimal mark or a thousands mark. "
                "Say which mark is decimal with ?decimal=, or ?decimal=."
            )
        return otherwise if doubtful and otherwise else "."

    def day_first(self) -> bool | None:
        """The order of day and month, as it was stated or as the only one that the dates allow."""
        sound = (tuple(dates.failures == 0) for dates in self._dates.values() if dates)
        orders = {bool(day) for day, month in sound if day != month}
        return orders.pop() if self._day_first is None and len(orders) == 1 else self._day_first

    def plan(self) -> Plan:
        """What suits the rows so far."""
        mark, order = MARKS.index(self.decimal(otherwise=".")), self.day_first()
        counts = self._counts[mark]
        present = counts[:, INTEGER:].sum(axis=1)
        others = counts[:, [CODE, FLAG, WORD]].any(axis=1)
        numeric = ~others & (present > 0) & (np.bitwise_count(self._signs) < 2)
        kinds: list[Kind] = np.select(
            [
                np.full(present.size, not self._separator),
                (present == 0) & (counts[:, DASH] == 0),
                numeric & counts[:, [DECIMAL, EXPONENT]].any(axis=1),
                numeric & (counts[:, LONG] == 0),
                (counts[:, FLAG] == present) & (present > 0),
            ],
            ["text", "number", "number", "integer", "boolean"],
            "text",
        ).tolist()
        month_first = set()
        for j, dates in self._dates.items():
            day, month = (
                dates.failures == 0 if dates and counts[j, WORD] == present[j] else (False, False)
            )
            day, month = day and self._day_first is not False, month and not self._day_first
            if day != month or (day and dates and (not dates.unsure or order is not None)):
                kinds[j] = "datetime"
                if not day or (month and order is False and dates and dates.unsure):
                    month_first.add(j)
        return Plan(tuple(kinds), mark, frozenset(month_first))

    def warnings(self, plan: Plan, names: Sequence[str]) -> list[str]:
        """Why each column that looks like numbers or dates stays text, and which lose a sign."""
        present, found = self._counts[0, :, INTEGER:].sum(axis=1), []
        numeric = self._counts[:, :, INTEGER:FLAG].sum(axis=2).max(axis=0) * bool(self._separator)
        texts = (j for j, kind in enumerate(plan.kinds) if kind == "text")
        for j in (j for j in texts if (plan.mark, j) in self._strays):
            dates, stray, what = self._dates.get(j), None, "number"
            if 2 * numeric[j] >= present[j]:
                stray = self._strays[plan.mark, j]
            elif dates and 2 * dates.failures.min() <= present[j]:
                stray, what = dates.stray, "date like the others"
                if dates.unsure and not dates.failures.any():
                    found.append(
                        f"In column {shown(names[j])}, {shown(dates.unsure)} is ambiguous, so the "
                        "column is text. Say whether its dates have the day first with "
                        "?day_first=true or false."
                    )
            if stray:
                where = position(stray[0], names[j])
                found.append(
                    f"{shown(stray[1])} in {where} is not a {what}, so the column is text."
                )
        counts = self._counts[plan.mark]
        coded = (counts[:, CODE] > 0) & (counts[:, DECIMAL] > 0) & (numeric == present)
        found += [
            f"Column {shown(names[j])} has codes such as 007 among its numbers, so it is text."
            for j in np.flatnonzero(coded).tolist()
        ]
        for j in np.flatnonzero(self._signs * (numeric == present)).tolist():
            signs = " and ".join(sign for k, sign in enumerate(SIGNS) if self._signs[j] >> k & 1)
            fate = (
                "text"
                if plan.kinds[j] == "text"
                else "read as fractions of 1"
                if signs == "%"
                else "read without it"
            )
            found.append(f"Column {shown(names[j])} holds numbers with {signs}, and is {fate}.")
        return found

    def _add_dates(self, dates: _Dates, cells: Cells, j: int) -> None:
        moments = cells.dates(j)
        failed = np.isnat(moments) & (cells.kinds[0, j] >= INTEGER)
        dates.failures += failed.sum(axis=1)
        if not dates.stray and failed.any():
            order = int(dates.failures.argmin() if self._day_first is None else not self._day_first)
            row = int((failed[order] if failed[order].any() else failed.any(axis=0)).argmax())
            dates.stray = (self.rows + row, cells.cell(j, row))
        if (
            not dates.unsure
            and (differ := (moments[0] < moments[1]) | (moments[0] > moments[1])).any()
        ):
            dates.unsure = cells.cell(j, int(differ.argmax()))
