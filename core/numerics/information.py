"""Mutual information in nats: counted between discrete variables, and otherwise estimated from the
distances to nearest neighbours.

Kraskov, Stögbauer and Grassberger, "Estimating mutual information" (2004); Ross, "Mutual
information between discrete and continuous data sets" (2014). A continuous variable is a row of
`lines`, so that it is contiguous.
"""

import math

import numpy as np

from core.numerics.arrays import Floats, Indices
from core.numerics.columns import SortedColumns
from core.numerics.jit import compiled
from core.numerics.plane import distances_in_plane, plane_buffers

_FAR = 1000  # spreads from 0, beyond which noise in proportion to the values would blur them


def jittered(lines: Floats, noise: Floats) -> Floats:
    """Each line at unit variance, with enough of its noise to part equal values.

    A constant line stays constant. It overwrites the lines.
    """
    low, high = lines.min(axis=1, keepdims=True), lines.max(axis=1, keepdims=True)
    units = np.ldexp(1.0, np.frexp(np.maximum(-low, high))[1] - 1)  # so that no square overflows
    lines /= units
    spreads, varies = lines.std(axis=1, keepdims=True), low < high
    if (far := (_FAR * spreads < 1) & varies).any():
        lines -= far * (low / units)
        spreads = lines.std(axis=1, keepdims=True)
    lines /= np.where(varies, spreads, 1.0)
    lines += 1e-10 * np.maximum(np.abs(lines).mean(axis=1, keepdims=True), 1) * varies * noise
    return lines


def digammas(count: int) -> Floats:
    """The digamma of 1 … count at those places, less a constant that cancels in every estimate."""
    return np.concatenate(([0.0, 0.0], np.cumsum(1 / np.arange(1, count))))


def both_discrete(columns: SortedColumns, codes: Indices, weights: Floats) -> Floats:
    """That of each column with the classes."""
    totals, out = np.bincount(codes, weights).astype(float), np.empty(columns.starts.size - 1)
    scratch = np.zeros((2, totals.size))
    _count(columns, codes, weights / totals.sum(), totals / totals.sum(), scratch, out)
    return out


def one_discrete(lines: Floats, codes: Indices, neighbours: int, psi: Floats) -> Floats:
    """That of each line with the classes. A class of one row has no neighbour, and is left out."""
    sizes, out = np.bincount(codes), np.zeros(len(lines))
    if (sizes == 1).any():
        lines, codes = lines.compress(kept := sizes[codes] > 1, axis=1), codes[kept]
        sizes[sizes == 1] = 0
    if np.count_nonzero(sizes) > 1:
        values, places = np.empty((2, codes.size)), np.empty(codes.size, np.intp)
        ends = np.array([np.cumsum(sizes)] * 2)
        _by_class(lines, np.argsort(lines), codes, neighbours, psi, ends, values, places, out)
    return out


def each_discrete(columns: SortedColumns, y: Floats, neighbours: int, psi: Floats) -> Floats:
    """That of each column's categories with y."""
    (starts, rows, values), out = columns, np.zeros(columns.starts.size - 1)
    steps = np.append(True, values[1:] != values[:-1])
    ranks = np.cumsum(steps)
    # Where no stored value repeats, at most the zeros have neighbours, and they tell nothing.
    for j in np.unique(np.searchsorted(starts, np.flatnonzero(~steps), "right") - 1).tolist():
        own, codes = slice(starts[j], starts[j + 1]), np.zeros(y.size, np.intp)
        codes[rows[own]] = ranks[own] - ranks[starts[j]] + 1
        out[j] = one_discrete(y[np.newaxis], codes, neighbours, psi)[0]
    return out


def both_continuous(
    lines: Floats, y: Floats, by_y: Indices, neighbours: int, psi: Floats
) -> Floats:
    """That of each line with y, which `by_y` sorts. There are more rows than neighbours."""
    out, buffers = np.zeros(len(lines)), plane_buffers(y.size, neighbours)
    _in_plane(lines, np.argsort(lines), y, by_y, psi, buffers, np.empty((3, y.size)), out)
    return out


@compiled
def _count(
    columns: SortedColumns,
    codes: Indices,
    shares: Floats,
    priors: Floats,
    scratch: Floats,
    out: Floats,
) -> None:
    (starts, rows, values), joint, zeros = columns, scratch[0], scratch[1]
    for j in range(out.size):
        total, first = 0.0, starts[j]
        for c in range(priors.size):
            zeros[c] = priors[c]
        while first < starts[j + 1]:
            last, mass = first, 0.0
            while last < starts[j + 1] and values[last] == values[first]:
                joint[codes[rows[last]]] += shares[rows[last]]
                mass, last = mass + shares[rows[last]], last + 1
            for p in range(first, last):
                c = codes[rows[p]]
                if joint[c]:
                    total += joint[c] * math.log(joint[c] / (mass * priors[c]))
                    zeros[c], joint[c] = zeros[c] - joint[c], 0.0
            first = last
        mass = 0.0
        for c in range(priors.size if starts[j + 1] - starts[j] < codes.size else 0):
            mass += max(zeros[c], 0.0)
        for c in range(priors.size if mass else 0):
            total += zeros[c] * math.log(zeros[c] / (mass * priors[c])) if zeros[c] > 0 else 0.0
        out[j] = total if total > 1e-15 else 0.0


@compiled
def _nearer(ordered: Floats, place: int, reach: float, guess: int) -> int:
    """How many values are less than `reach` from the one at `place`, with itself and its equals.

    The search starts `guess` places away on either side.
    """
    own, reach, found = ordered[place], max(reach, 5e-324), 1
    for sign in (-1, 1):
        room = place if sign < 0 else ordered.size - 1 - place
        span = min(guess, room)
        while span < room and abs(ordered[np.uintp(place + sign * span)] - own) < reach:
            span = min(4 * span, room)
        inside, span = 0, span + 1
        while span > 1:
            half = span >> 1
            value = ordered[np.uintp(place + sign * (inside + half))]
            inside, span = inside + half * (abs(value - own) < reach), span - half
        found += inside
    return found


@compiled
def _by_class(
    lines: Floats,
    orders: Indices,
    codes: Indices,
    neighbours: int,
    psi: Floats,
    ends: Indices,
    values: Floats,
    places: Indices,
    out: Floats,
) -> None:
    ordered, grouped, rows = values[0], values[1], codes.size
    for j in range(len(lines)):
        for c in range(ends.shape[1]):
            ends[1, c] = ends[0, c - 1] if c else 0
        for place in range(rows):
            c, ordered[place] = codes[orders[j, place]], lines[j, orders[j, place]]
            grouped[ends[1, c]], places[ends[1, c]] = ordered[place], place
            ends[1, c] += 1
        total, first = 0.0, 0
        for last in ends[0]:
            k = min(neighbours, last - first - 1)
            guess = 2 * k * rows // max(last - first, 1)
            for p in range(first, last):
                reach = np.inf  # the k nearest of a class are a run of k + 1 that holds the row
                for left in range(max(p - k, first), min(p, last - 1 - k) + 1):
                    widest = max(grouped[p] - grouped[left], grouped[left + k] - grouped[p])
                    reach = min(reach, widest)
                total -= psi[_nearer(ordered, places[p], reach, guess)]
            total += (last - first) * (psi[k] - psi[last - first])
            first = last
        out[j] = max(psi[rows] + total / rows, 0.0) * (ordered[0] < ordered[-1])


@compiled
def _in_plane(
    lines: Floats,
    orders: Indices,
    y: Floats,
    by_y: Indices,
    psi: Floats,
    buffers: tuple[Indices, Indices, Floats, Floats, Floats],
    work: Floats,
    out: Floats,
) -> None:
    rows, neighbours = y.size, buffers[4].size
    xs, ys, reach, guess = work[0], work[1], work[2], int(2 * math.sqrt(rows * neighbours))
    for place in range(rows):
        ys[place] = y[by_y[place]]
    for j in range(len(lines)):
        for place in range(rows):
            xs[place] = lines[j, orders[j, place]]
        if xs[0] < xs[-1] and ys[0] < ys[-1]:
            distances_in_plane(lines[j], y, orders[j], by_y, buffers, reach)
            total = 0.0
            for place in range(rows):
                total += psi[_nearer(xs, place, reach[orders[j, place]], guess)]
                total += psi[_nearer(ys, place, reach[by_y[place]], guess)]
            out[j] = max(psi[rows] + psi[neighbours] - total / rows, 0.0)
