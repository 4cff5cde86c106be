"""Label propagation and spreading on a sparse graph, where a row listens to its own edges."""

import math
from typing import Any

import numpy as np
import scipy.sparse as sp

from core.numerics.arrays import Array, Floats, Indices, Sparse
from core.numerics.graphs.seeds import FixedPoint, Seeds, one_hot
from core.numerics.jit import compiled

_ALWAYS_FACTORED, _MOST_FACTORED = 1500, 20_000
_POWER, _STIRRED, _TOTAL, _MASSES = range(4)
_NO_POWER = -1e18
_HALVES = np.append(0.5 ** np.arange(127), 0.0)


def propagate(graph: Sparse, seeds: Seeds, is_flat: bool) -> FixedPoint:
    """The harmonic solution. A graph that `is_flat`, as of points in a plane, is cheap to factor,
    while any other lets an iteration converge soon."""
    codes, order = seeds.codes, _reached(graph, seeds.codes)
    masses = one_hot(codes, seeds.classes)
    open_ = order[codes[order] < 0]
    if not open_.size:
        return FixedPoint(masses, 1)
    edges = _without_loops(graph)[open_]
    inner, sides = edges[:, open_], edges @ masses
    totals = inner.sum(axis=1) + sides.sum(axis=1)
    system = sp.eye_array(open_.size) - sp.diags_array(1 / totals) @ inner
    sides /= totals[:, np.newaxis]

    def is_solved(found: Floats) -> bool:  # the slowest errors are those that lose or gain mass
        return bool(np.abs(found.sum(axis=1) - 1).max() <= max(1e-3 * seeds.tol, 1e-9))

    found, steps, converged = np.zeros_like(sides), 1, False
    if open_.size > _ALWAYS_FACTORED and not is_flat:
        steps = max(_iterate(system.tocsr(), sides, found, c, seeds) for c in range(seeds.classes))
        converged = is_solved(found)
    if not converged and (is_flat or open_.size <= _MOST_FACTORED):
        from scipy.sparse.linalg import splu

        shifted: Any = system + 1e-15 * sp.eye_array(open_.size)  # never singular, even to rounding
        factor = splu(shifted.tocsc(), "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True})
        converged = is_solved(found := factor.solve(sides))
    masses[open_] = np.maximum(np.nan_to_num(found), 0)
    return FixedPoint(masses, steps, converged)


def spread(graph: Sparse, alpha: float, seeds: Seeds) -> FixedPoint:
    """The solution of label spreading, by Gauss-Seidel sweeps outwards from the labels and back.

    Each row keeps a power of two of its own, since mass falls by a factor at every edge.
    """
    weights, size = seeds.weights, seeds.codes.size
    own = graph.diagonal() * np.maximum(1 - 1 / weights, 0)  # the edges to a row's other copies
    graph = sp.csr_array(
        _without_loops(graph) + sp.diags_array(own) if own.any() else _without_loops(graph)
    )
    degrees = graph.T @ weights / weights
    halves = (math.log2(alpha) - np.log2(np.where(degrees > 0, degrees, 1.0))) / 2
    order = _reached(graph, seeds.codes)
    # The rows are numbered in that order, so that neighbours lie near each other in memory too.
    places, graph = np.full(size, order.size, np.uint32), graph[order]
    places[order] = np.arange(order.size)
    logs = (
        np.log2(graph.data)
        + halves[graph.indices]
        + np.repeat(halves[order], np.diff(graph.indptr))
    )
    powers = np.floor(logs)
    edges = (graph.indptr.astype(np.uintp), places[graph.indices], powers, np.exp2(logs - powers))
    state, codes = np.zeros((order.size + 1, _MASSES + seeds.classes)), seeds.codes[order]
    state[:, _POWER], work = _NO_POWER, np.empty(seeds.classes)
    wanted = max(1e-3 * seeds.tol * (1 - alpha), 1e-12)
    each = min(math.ceil(10 / (1 - alpha)), 10_000)
    for sweep in range(seeds.max_steps * each):
        if (change := _sweep(*edges, codes, sweep, wanted / 4, state, work)) <= wanted:
            break
        seeds.report(math.log(min(change, 1)) / math.log(wanted))
    return FixedPoint(state[places, _MASSES:], sweep // each + 1, change <= wanted)


def _without_loops(graph: Sparse) -> Sparse:
    return sp.csr_array(graph - sp.diags_array(graph.diagonal()))


def _reached(graph: Sparse, codes: Indices) -> Indices:
    """The rows that a label can reach, the nearest first."""
    from scipy.sparse.csgraph import breadth_first_order

    onward, source = sp.csr_array(graph.T), codes.size  # a further row, with an edge to each label
    ends = np.append(onward.indices, np.flatnonzero(codes >= 0))
    onward = sp.csr_array(
        (np.ones(ends.size), ends, np.append(onward.indptr, ends.size)), (source + 1,) * 2
    )
    return np.asarray(breadth_first_order(onward, source, return_predecessors=False)[1:], np.intp)


def _iterate(system: Sparse, sides: Floats, found: Floats, column: int, seeds: Seeds) -> int:
    from scipy.sparse.linalg import bicgstab

    steps, side, x = 0, sides[:, column].copy(), np.zeros(len(sides))

    def count(_: Any) -> None:
        nonlocal steps
        steps += 1

    # The method can break down, and its own residual drifts, so it starts again from the true one.
    for _ in range(5):
        with np.errstate(all="ignore"):
            limit = seeds.max_steps - steps
            new = (
                bicgstab(system, side, x, rtol=1e-11, maxiter=limit, callback=count)[0]
                if limit
                else x
            )
        x = new if np.isfinite(new).all() else x
    found[:, column] = x
    seeds.report((column + 1) / seeds.classes)
    return steps


@compiled
def _halved(times: float) -> float:
    return float(_HALVES[np.uintp(min(times, 127.0))])


@compiled
def _sweep(
    starts: Array,
    ends: Array,
    powers: Floats,
    fractions: Floats,
    codes: Indices,
    sweep: int,
    negligible: float,
    state: Floats,
    work: Floats,
) -> float:
    """Edges and masses are fractions times powers of two. Returns the largest relative change.

    A row is stirred by a change that is not `negligible`, and skipped unless one of its neighbours
    has been since its last turn.
    """
    largest, classes, first = 0.0, np.uintp(work.size), np.uintp(_MASSES)
    for turn in range(codes.size):
        i = np.uintp(codes.size - 1 - turn if sweep % 2 else turn)
        latest, top = 0.0, 0.0 if codes[i] >= 0 else _NO_POWER
        for p in range(starts[i], starts[i + np.uintp(1)]):
            latest = max(latest, state[ends[p], _STIRRED])
            top = max(top, powers[p] + state[ends[p], _POWER])
        if latest < sweep - 1:
            continue
        total = _halved(top) if codes[i] >= 0 else 0.0
        for c in range(classes):
            work[c] = total if np.intp(c) == codes[i] else 0.0
        for p in range(starts[i], starts[i + np.uintp(1)]):
            weight = fractions[p] * _halved(top - powers[p] - state[ends[p], _POWER])
            total += weight * state[ends[p], _TOTAL]
            for c in range(classes):
                work[c] += weight * state[ends[p], first + c]
        scale = 1.0
        while total * scale >= 2:
            scale, top = scale / 2, top + 1
        # Masses only grow, so the former power is no higher, but for rounding.
        before, change = 2 * _halved(top + 1 - state[i, _POWER]), 0.0
        for c in range(classes):
            mass = work[c] * scale
            change, state[i, first + c] = change + abs(mass - state[i, first + c] * before), mass
        state[i, _POWER], state[i, _TOTAL] = top, total * scale
        state[i, _STIRRED] = sweep if change > negligible else state[i, _STIRRED]
        largest = max(largest, change)
    return largest
