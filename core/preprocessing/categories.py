"""The distinct values of a column, and the place of each cell among them."""

from contextlib import suppress
from typing import Any

import numpy as np

from core.base.dates import MOMENT
from core.base.table import Column
from core.base.targets import Weights, factorise
from core.numerics.arrays import Array, Floats, Indices

GAP, UNSEEN = -1, -2


def tally(column: Column, weights: Weights) -> tuple[Array, Floats, float]:
    """The sorted values that have weight, the weight of each, and that of the gaps."""
    present: Any = slice(None) if column.missing is None else ~column.missing
    values, own = column.values[present], None if weights is None else weights[present]
    gaps = 0.0
    if column.missing is not None:
        gaps = column.missing.sum() if weights is None else weights[column.missing].sum()
    if column.kind == "text":
        totals = np.bincount(values, own)
        held = sorted(np.flatnonzero(totals).tolist(), key=column.categories.__getitem__)
        levels, totals = np.array([column.categories[code] for code in held], object), totals[held]
    elif own is None and values.dtype.kind == "f":
        levels, totals = np.unique(values, return_counts=True)
    elif values.size:
        levels, codes = factorise(values)
        totals = np.bincount(codes, own)
        levels, totals = levels[totals > 0], totals[totals > 0]
    else:
        levels, totals = values, np.empty(0, np.intp)
    return levels, totals.astype(float), float(gaps)


def has_gap(levels: Array) -> bool:
    """Whether the last of some levels is NaN, which stands for a gap."""
    return bool(levels.size and levels[-1] != levels[-1])


def with_gap(levels: Array) -> Array:
    """The levels, and then NaN."""
    return np.append(
        np.array(as_cells(levels), object) if levels.dtype.kind in "bM" else levels, np.nan
    )


class Levels:
    """Finds cells among some values. A number finds the text that spells it, and the reverse."""

    def __init__(self, levels: Array) -> None:
        self._exact = {level: place for place, level in enumerate(as_cells(levels))}
        self._loose: dict[Any, int] = {}
        for level, place in self._exact.items():
            self._loose.setdefault(_meaning(level), place)
        self._are_text = any(isinstance(level, str) for level in self._exact)

    def __call__(self, column: Column) -> Indices:
        """The place of each cell, or `GAP` or `UNSEEN`."""
        codes, is_text = column.values, column.kind == "text"
        if is_text and len(column.categories) <= codes.size:
            keys: Any = column.categories or ("",)
        elif is_text or codes.size < 20:
            keys, codes = as_cells(column.decoded()), np.arange(codes.size)
        else:
            distinct, codes = factorise(codes)
            keys = as_cells(distinct)
        if is_text == self._are_text:
            places = [self._exact.get(key, UNSEEN) for key in keys]
        else:
            places = [self._loose.get(_meaning(key), UNSEEN) for key in keys]
        found: Indices = np.array(places, np.intp)[codes.astype(np.intp, copy=False)]
        if column.missing is not None:
            found[column.missing] = GAP
        return found


def as_cells(values: Array) -> list[Any]:
    """As Python's values. A moment is a `datetime`, whatever its unit."""
    return list((values.astype(MOMENT) if values.dtype.kind == "M" else values).tolist())


def _meaning(value: Any) -> Any:
    if isinstance(value, str):
        for kind in (int, float):
            with suppress(ValueError):
                return kind(value)
        return {"true": True, "false": False}.get(value.lower(), value)
    return value
