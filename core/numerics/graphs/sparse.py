"""Label propagation and spreading on a sparse graph, where a row listens to its own edges."""

import math
from typing import Any

import numpy as np
import scipy.sparse as sp

from core.numerics.arrays import Array, Floats, Indices, Sparse
from core.numerics.graphs.seeds import FixedPoint, Seeds, one_hot
from core.numerics.jit import compiled

_ALWAYS_FACTORED, _MOST_FACTORED = 1500, 20_000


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

    Each row keeps a logarithm of its own scale, since mass falls by a factor at every edge.
    """
    weights, size = seeds.weights, seeds.codes.size
    own = graph.diagonal() * np.maximum(1 - 1 / weights, 0)  # the edges to a row's other copies
    graph = sp.csr_array(_without_loops(graph) + sp.diags_array(own))
    graph.eliminate_zeros()
    degrees = graph.T @ weights / weights
    halves = (math.log(alpha) - np.log(np.where(degrees > 0, degrees, 1.0))) / 2
    logs = np.log(graph.data) + halves[graph.indices] + np.repeat(halves, np.diff(graph.indptr))
    order = _reached(graph, seeds.codes)
    orders, scales = (order, order[::-1].copy()), np.full(size, -np.inf)
    masses, work = np.zeros((size, seeds.classes)), np.empty(seeds.classes)
    wanted = max(1e-3 * seeds.tol * (1 - alpha), 1e-12)
    each = min(math.ceil(10 / (1 - alpha)), 10_000)
    edges, stirred = (graph.indptr, graph.indices, logs), np.zeros(size, np.int32)
    for sweep in range(seeds.max_steps * each):
        change = _sweep(
            *edges,
            orders[sweep % 2],
            seeds.codes,
            (sweep, wanted / 4, stirred),
            scales,
            masses,
            work,
        )
        if change <= wanted:
            return FixedPoint(masses, sweep // each + 1)
        seeds.report(math.log(min(change, 1)) / math.log(wanted))
    return FixedPoint(masses, seeds.max_steps, False)


def _without_loops(graph: Sparse) -> Sparse:
    return sp.csr_array(graph - sp.diags_array(graph.diagonal()))


def _reached(graph: Sparse, codes: Indices) -> Indices:
    """The rows that a label can reach, the nearest first."""
    from scipy.sparse.csgraph import dijkstra

    hops = dijkstra(graph.T, indices=np.flatnonzero(codes >= 0), unweighted=True, min_only=True)
    return np.argsort(hops, kind="stable")[: np.count_nonzero(hops < np.inf)]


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
def _sweep(
    indptr: Array,
    indices: Array,
    logs: Floats,
    order: Indices,
    codes: Indices,
    turn: tuple[int, float, Array],
    scales: Floats,
    shares: Floats,
    work: Floats,
) -> float:
    """Row `i`'s masses are `exp(scales[i]) * shares[i]`. Returns the largest relative change.

    `turn` is the sweep's number, a change that is too small to pass on, and the last sweep in which
    each row changed by more. A row whose neighbours have not since its last turn is skipped.
    """
    (sweep, negligible, stirred), largest = turn, 0.0
    for i in order:
        latest = 0
        for p in range(indptr[i], indptr[i + 1]):
            latest = max(latest, stirred[indices[p]])
        if latest < sweep - 1:
            continue
        top = 0.0 if codes[i] >= 0 else -np.inf
        for p in range(indptr[i], indptr[i + 1]):
            top = max(top, logs[p] + scales[indices[p]])
        total = np.exp(-top) if codes[i] >= 0 else 0.0
        for c in range(work.size):
            work[c] = total if c == codes[i] else 0.0
        for p in range(indptr[i], indptr[i + 1]):
            weight = np.exp(logs[p] + scales[indices[p]] - top)
            total += weight
            for c in range(work.size):
                work[c] += weight * shares[indices[p], c]
        scale = top + np.log(total)
        change, scales[i] = min(abs(scale - scales[i]), 1.0), scale
        for c in range(work.size):
            change, shares[i, c] = max(change, abs(work[c] / total - shares[i, c])), work[c] / total
        largest, stirred[i] = max(largest, change), sweep if change > negligible else stirred[i]
    return largest
