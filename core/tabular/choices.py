"""The outputs of a table's encoder that stand for a choice: a category, a bin, a month."""

from typing import NamedTuple

import numpy as np

from core.base.table import Column
from core.base.targets import Weights
from core.numerics.arrays import Array, Floats
from core.preprocessing.categories import tally
from core.tabular.readings import least_weight

CALENDAR = {"month": ("M", 0, 12, 1), "weekday": ("D", 3, 7, 1), "hour": ("h", 0, 24, 0)}
"""Each part's unit, its place at the epoch, its period, and its first number."""
FEW = 30
"""Up to this many categories or rows, even what only one row has is kept."""

_BINS = 10


class Coded(NamedTuple):
    """One choice among levels."""

    source: int
    aspect: str
    """One of "category", "bin", "gap", or a part of the calendar."""
    levels: Array
    """The values or, of bins, the edges between them."""
    has_other: bool
    has_gap: bool

    @property
    def labels(self) -> list[str]:
        """What each code stands for."""
        if self.aspect == "bin":
            own = [f"bin{k}" for k in range(self.levels.size + 1)]
        else:
            prefix = self.aspect if self.aspect in CALENDAR else ""
            own = [f"{prefix}{level}" for level in self.levels.tolist()]
        return own + ["other"] * self.has_other + ["missing"] * self.has_gap

    def in_words(self, form: str, filled: bool) -> list[str]:
        """What it does to its column, whose gaps are `filled` elsewhere or not."""
        if self.aspect == "gap":
            return ["gaps filled with the mean and marked" if filled else "gaps marked"]
        count = self.levels.size
        nouns = {"bin": f"{count + 1} bins", "category": f"{count} categories"}
        extras = ["rare ones together"] * self.has_other + ["gaps as one more"] * self.has_gap
        return [f"{nouns.get(self.aspect, self.aspect)} {form}", *extras]


def category_choices(source: int, column: Column, weights: Weights, most: int) -> list[Coded]:
    """The choice among the commonest categories, unless there is nothing to choose."""
    levels, totals, gaps = tally(column, weights)
    kept = np.arange(levels.size)
    if levels.size > min(FEW, most):
        kept = np.flatnonzero(totals >= 2 * least_weight(weights))
        kept = np.sort(kept[np.argsort(-totals[kept], kind="stable")[:most]])
    choice = Coded(source, "category", levels[kept], kept.size < levels.size, gaps > 0)
    return [choice] * (len(choice.labels) > 1)


def calendar_choices(source: int, moments: Array, weights: Weights) -> list[Coded]:
    """A choice for each part of the calendar that varies."""
    found = ((part, tally(calendar_part(moments, part), weights)[0]) for part in CALENDAR)
    return [Coded(source, part, own, False, False) for part, own in found if own.size > 1]


def calendar_part(moments: Array, aspect: str) -> Column:
    """Months from 1, weekdays from 1 for Monday, or hours."""
    unit, shift, period, first = CALENDAR[aspect]
    gaps = np.isnat(moments)
    counts = np.where(gaps, 0, moments.astype(f"datetime64[{unit}]").view(np.int64))
    return Column("integer", (counts + shift) % period + first, gaps if gaps.any() else None)


def bin_edges(values: Array, weights: Weights) -> Floats:
    """Those of bins of about equal weight. A value that is common, or one of few, has its own."""
    levels, totals, _ = tally(Column.from_array(values.astype(float)), weights)
    lasts = np.arange(levels.size)
    if levels.size > _BINS:
        running = np.cumsum(totals)
        share = running[-1] / _BINS
        lasts = np.searchsorted(running, running[-1] * np.arange(1, _BINS) / _BINS)
        lasts = np.union1d(lasts, np.flatnonzero(totals[1:] > share))
    lasts = lasts[lasts < levels.size - 1]
    return np.asarray(levels[lasts] / 2 + levels[lasts + 1] / 2)
