"""Monotone least squares by pooling adjacent violators (Ayer et al., 1955), and interpolation."""

from typing import NamedTuple

import numpy as np

from core.numerics.arrays import Array, Floats, Indices, NonFiniteError
from core.numerics.jit import compiled
from core.numerics.threads import map_parts, map_ranges

_NONE = np.empty(0)
_BATCH = 256


class Steps(NamedTuple):
    """Step `i` has the value `levels[i]` from point `ends[i - 1]` up to point `ends[i]`."""

    levels: Floats
    ends: Indices


def pool_violators(y: Floats, weights: Floats | None, x: Floats | None = None) -> Steps:
    """The rising steps nearest to y. Weights are positive, and tied x (sorted) share a step."""
    levels, totals, ends = np.empty(y.size), np.empty(y.size), np.empty(y.size, np.intp)
    count = _pool(
        y, _NONE if weights is None else weights, _NONE if x is None else x, levels, totals, ends
    )
    if not np.isfinite(levels[:count]).all():
        raise NonFiniteError
    return Steps(levels[:count], ends[:count])


def sorted_by(x: Floats, *others: Floats) -> list[Floats]:
    """x in rising order, and the other arrays in the same order."""
    order, arrays = np.argsort(x), (x, *others)
    if x.size < 50_000:
        return [array[order] for array in arrays]
    return map_parts(lambda i: arrays[i].take(order), len(arrays))


class Interpolator:
    """The polyline through some knots; outside them it is level, or else NaN."""

    def __init__(self, x: Array, y: Array, extend: bool) -> None:
        self._knots = np.array([x, y], np.float64)
        self._extend = extend

    def __call__(self, points: Array) -> Floats:
        """The height at each point."""
        flat = np.ascontiguousarray(points, np.float64).ravel()
        out, knots, extend = np.empty(flat.size), self._knots, self._extend

        def part(start: int, stop: int) -> None:
            _heights(knots, extend, flat[start:stop], np.empty(_BATCH, np.uint64), out[start:stop])

        map_ranges(part, flat.size, flat.size * 10)
        return out.reshape(np.shape(points))


@compiled
def _pool(
    y: Floats, weights: Floats, x: Floats, levels: Floats, totals: Floats, ends: Indices
) -> int:
    count = i = 0
    while i < y.size:
        level, total = y[i], weights[i] if weights.size else 1.0
        i += 1
        while i < x.size and x[i] == x[i - 1]:
            weight = weights[i] if weights.size else 1.0
            total += weight
            level += (y[i] - level) * (weight / total)
            i += 1
        while count and levels[count - 1] >= level:
            count -= 1
            held = totals[count]
            level = levels[count] + (level - levels[count]) * (total / (total + held))
            total += held
        levels[count], totals[count], ends[count] = level, total, i
        count += 1
    return count


@compiled
def _heights(knots: Floats, extend: bool, points: Floats, place: Array, out: Floats) -> None:
    x, y = knots[0], knots[1]
    for start in range(0, points.size, _BATCH):
        batch = points[start : start + _BATCH]
        # A batch is bisected in step, so that no search waits for its own last comparison.
        for i in range(batch.size):
            place[i] = 0
        span = np.uint64(x.size - 1)
        while span > 1:
            half = span >> np.uint64(1)
            for i in range(batch.size):
                place[i] += half * np.uint64(x[place[i] + half] <= batch[i])
            span -= half
        for i in range(batch.size):
            point, at, after = batch[i], place[i], place[i] + np.uint64(1)
            if x[0] <= point < x[-1]:
                height = y[at] + (y[after] - y[at]) * ((point - x[at]) / (x[after] - x[at]))
            elif point == x[-1] or (extend and point > x[-1]):
                height = y[-1]
            else:
                height = y[0] if extend and point < x[0] else np.nan
            out[start + i] = height
