"""Label propagation and spreading on a symmetric graph in which every pair of rows has an edge.

The weights come as logarithms, since an RBF kernel's span far more than doubles do. Each row is
scaled by its best path to a label before any exponential is taken.
"""

import math

import numpy as np
import scipy.sparse as sp

from core.numerics.arrays import Floats, Indices, Matrix
from core.numerics.graphs.elimination import eliminate
from core.numerics.graphs.seeds import FixedPoint, Seeds, one_hot
from core.numerics.jit import compiled, compiled_sum
from core.numerics.lanes import (
    DOUBLES,
    LOG2_E,
    if_greater,
    largest,
    load,
    positions,
    power_of_two,
    store,
    zeros,
)
from core.numerics.products import Multiplier
from core.numerics.threads import map_ranges

_CEILING, _FLOOR = 60.0, -60.0


def propagate(logs: Floats, seeds: Seeds) -> FixedPoint:
    """The harmonic solution of Zhu and Ghahramani, "Learning from labeled and unlabeled data with
    label propagation" (2002). It overwrites the graph."""
    codes, size = seeds.codes, seeds.codes.size
    masses, labelled = one_hot(codes, seeds.classes), np.flatnonzero(codes >= 0)
    lifts = np.log(seeds.weights)
    narrows, order = _best_paths(logs, lifts, np.where(codes >= 0, np.inf, -np.inf), True)
    # Eliminating a row before the one that it is reached through leaves it an edge of 1 or more.
    open_ = order[codes[order] < 0][::-1].copy()
    # An edge far above a row's narrows ties its two ends whatever it is, so it can be capped.
    B, shifts = np.zeros((open_.size, seeds.classes)), lifts[open_] - narrows[open_]
    ends = (open_, labelled, codes[labelled])

    def part(start: int, stop: int) -> None:
        span = slice(start, stop)
        _split_edges(logs, open_[span], shifts[span], lifts, ends, np.empty(size), B[span])

    map_ranges(part, open_.size, 1.5 * open_.size * size)
    eliminate(logs, open_, B, True, seeds.report)
    masses[open_] = B
    return FixedPoint(masses, 1)


def spread(logs: Floats, alpha: float, seeds: Seeds) -> FixedPoint:
    """The solution of Zhou, Bousquet, Lal, Weston and Schölkopf, "Learning with local and global
    consistency" (2004). It overwrites the graph."""
    codes, size, lifts = seeds.codes, seeds.codes.size, np.log(seeds.weights)
    with np.errstate(divide="ignore"):  # a row has no edge to itself, but one to each of its copies
        np.fill_diagonal(logs, logs.diagonal() + np.log(np.maximum(1 - 1 / seeds.weights, 0)))
    degrees = log_sums(logs, lifts)
    halves = (math.log(alpha) + lifts - np.where(degrees > -np.inf, degrees, 0)) / 2
    starts = np.where(codes >= 0, lifts / 2, -np.inf)
    scales = _best_paths(logs, halves, starts, False)[0]
    known = np.where(scales > -np.inf, scales, 0)
    shifts, lifts = halves - known, halves + scales
    map_ranges(lambda a, b: _exponentiate_rows(logs[a:b], shifts[a:b], lifts), size, logs.size)
    sources = one_hot(codes, seeds.classes) * np.exp(starts - known)[:, np.newaxis]

    # Sweeps gain a factor of alpha each, and are tried if that beats elimination.
    wanted, steps = (1e-3 if size > 1000 else 1e-9) * seeds.tol * (1 - alpha), 0
    budget = min(seeds.max_steps, max(size // 40, 30 * (size > 150)))
    if alpha**budget < wanted:
        bands, masses = _bands(logs), sources.copy()
        for steps in range(1, budget + 1):
            before = masses.sum(axis=1)
            for rows, edges in bands:  # each band gains from those before it
                masses[rows] = Multiplier(masses)(edges) + sources[rows]
            totals = masses.sum(axis=1)
            if (totals - before <= wanted * totals).all() and (totals[scales > -np.inf] > 0).all():
                return FixedPoint(masses, steps)
            seeds.report(steps / budget / 2)
    eliminate(logs, np.arange(size), sources, False, seeds.report)
    return FixedPoint(sources, max(steps, 1))


def _bands(edges: Floats) -> list[tuple[slice, Matrix]]:
    """The rows in a few bands; or as one sparse band, if most edges are too light to count."""
    size, sample = len(edges), edges[:: len(edges) // 32 + 1]
    if size > 500 and 10 * np.count_nonzero(sample) < sample.size:
        found = map_ranges(lambda a, b: np.flatnonzero(edges[a:b] > 0) + a * size, size, edges.size)
        cells = np.concatenate(found)
        starts = np.searchsorted(cells, np.arange(size + 1) * size)
        return [(slice(size), sp.csr_array((edges.take(cells), cells % size, starts), edges.shape))]
    height = max(size // 8 + 1, 2**20 // size)
    return [(rows := slice(top, top + height), edges[rows]) for top in range(0, size, height)]


def log_sums(logs: Floats, lifts: Floats) -> Floats:
    """The logarithm of each row's sum, with `lifts` added to the logarithms of the columns."""
    out = np.empty(len(logs))

    def part(start: int, stop: int) -> None:
        _log_sums(logs[start:stop], lifts, np.empty(lifts.size), out[start:stop])

    map_ranges(part, len(logs), logs.size)
    return out


@compiled
def relative_weights(logs: Floats, lifts: Floats) -> None:
    """Turn each row of logarithms, plus `lifts`, into weights of which the largest is 1."""
    for i in range(len(logs)):
        row = logs[i]
        top = _largest_sum(row, lifts)
        _exponentiate(row, -top if top > -np.inf else 0.0, lifts, row)


def _best_paths(
    logs: Floats, lifts: Floats, starts: Floats, by_narrows: bool
) -> tuple[Floats, Indices]:
    """For each row, the best over paths from a start of the sum of the edges or, `by_narrows`, of
    the least edge; and the rows that have a path, in the order found. Edges are
    lifted at both ends.
    """
    padding = np.full(-starts.size % DOUBLES, -np.inf)
    best, order = np.concatenate((starts, padding)), np.empty(starts.size, np.intp)
    shut = np.concatenate((np.zeros(starts.size), padding))
    count = _grow(logs, lifts, by_narrows, best, shut, order, np.empty(starts.size))
    return best[: starts.size], order[:count]


@compiled
def _grow(
    logs: Floats,
    lifts: Floats,
    by_narrows: bool,
    best: Floats,
    shut: Floats,
    order: Indices,
    found: Floats,
) -> int:
    """Dijkstra's method, or Prim's. `shut` is minus infinity for the rows that are settled."""
    narrowest = np.inf
    for count in range(order.size):
        top, where, place = zeros(best) - np.inf, positions(), positions()
        for k in range(0, best.size, DOUBLES):
            own = if_greater(load(shut, k), -1.0, load(best, k), -np.inf)
            where, top = if_greater(own, top, place, where), if_greater(own, top, own, top)
            place = place + DOUBLES
        value, i = largest(top, where)
        if value == -np.inf:
            break
        narrowest = min(narrowest, value)
        order[count], shut[i], found[i] = i, -np.inf, narrowest if by_narrows else value
        row, base = logs[i], lifts[i] + (0.0 if by_narrows else value)
        for j in range(order.size):
            offered = row[j] + lifts[j] + base + shut[j]
            best[j] = offered if offered > best[j] else best[j]
    else:
        count = order.size
    for k in range(count):
        best[order[k]] = found[order[k]]
    return count


@compiled
def _largest_sum(a: Floats, b: Floats) -> float:
    top, whole = zeros(a) - np.inf, a.size // DOUBLES * DOUBLES
    for k in range(0, whole, DOUBLES):
        own = load(a, k) + load(b, k)
        top = if_greater(own, top, own, top)
    value = largest(top, top * 0.0)[0]
    for k in range(whole, a.size):
        value = max(value, a[k] + b[k])
    return value


@compiled
def _exponentiate(logs: Floats, shift: float, lifts: Floats, out: Floats) -> None:
    """`exp(logs + lifts + shift)`, capped at the ceiling, and 0 below the floor."""
    whole, lid = logs.size // DOUBLES * DOUBLES, math.exp(_CEILING)
    for k in range(0, whole, DOUBLES):
        z = load(logs, k) + load(lifts, k) + shift
        value = power_of_two(if_greater(z, _CEILING, _CEILING, z) * LOG2_E)
        store(out, k, if_greater(z, _FLOOR, value, 0.0))
    for k in range(whole, logs.size):
        power = logs[k] + lifts[k] + shift
        out[k] = lid if power > _CEILING else math.exp(power) if power > _FLOOR else 0.0


@compiled
def _exponentiate_rows(logs: Floats, by_row: Floats, by_column: Floats) -> None:
    for i in range(len(logs)):
        _exponentiate(logs[i], by_row[i], by_column, logs[i])


@compiled
def _split_edges(
    logs: Floats,
    rows: Indices,
    shifts: Floats,
    lifts: Floats,
    ends: tuple[Indices, Indices, Indices],
    edges: Floats,
    B: Floats,
) -> None:
    """Start each of those rows with its edges to the open ones, and sum those to each class."""
    open_, labelled, codes = ends
    for i in range(rows.size):
        row = logs[rows[i]]
        _exponentiate(row, shifts[i], lifts, edges)
        for j in range(open_.size):
            row[j] = edges[np.uintp(open_[j])]
        for j in range(labelled.size):
            B[i, np.uintp(codes[j])] += edges[np.uintp(labelled[j])]


@compiled_sum
def _log_sums(logs: Floats, lifts: Floats, work: Floats, out: Floats) -> None:
    for i in range(out.size):
        top, total = _largest_sum(logs[i], lifts), 0.0
        _exponentiate(logs[i], -top, lifts, work)
        for j in range(work.size):
            total += work[j]
        out[i] = top + np.log(total)
