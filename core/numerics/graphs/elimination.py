"""Solves `F = A F + B`, for A and B without negative entries, by adding and never subtracting.

So every entry of F is right to nearly all its digits, however badly conditioned the graph is:
Grassmann, Taksar and Heyman, "Regenerative analysis and steady state distributions for Markov
chains" (1985). Rows and columns that a panel does not touch are skipped.
"""

from collections.abc import Callable

import numpy as np

from core.numerics.arrays import Floats, Indices
from core.numerics.jit import compiled
from core.numerics.lanes import DOUBLES, scratch
from core.numerics.products import TILE_HEIGHT, Multiplier, add_scaled, in_panels, six_rows
from core.numerics.threads import map_ranges

_PANEL, _TILE_WIDTH = 96, 256


def eliminate(
    A: Floats, places: Indices, B: Floats, as_shares: bool, report: Callable[[float], None]
) -> None:
    """Turn B into F, using and overwriting the square `A[places, :len(B)]`.

    With `as_shares`, each row of A and B counts as shares of its own sum, without A's diagonal.
    """
    size = len(B)
    panels = [slice(start, min(start + _PANEL, size)) for start in range(0, size, _PANEL)]
    for panel in panels:
        _eliminate_panel(A, places, B, panel, as_shares)
        report(1 - (1 - panel.stop / size) ** 3)
    for panel in reversed(panels[:-1]):
        B[panel] += Multiplier(B[panel.stop :])(A[places[panel], panel.stop : size])


def _eliminate_panel(A: Floats, places: Indices, B: Floats, panel: slice, as_shares: bool) -> None:
    stop, size, own = panel.stop, len(B), places[panel]
    onward = A[own, stop:size]
    columns = np.flatnonzero(onward.any(axis=0))
    right = np.concatenate((onward.take(columns, axis=1), B[panel]), axis=1)
    work = np.hstack((A[own, panel], right.sum(axis=1, keepdims=True), np.eye(len(right))))
    _invert(work, as_shares)
    solved = Multiplier(right)(work[:, -len(right) :])
    solved *= solved > (1e-30 if as_shares else 1e-200)  # what could not show, and keeps A sparse
    columns += stop
    _put(solved, columns, own, A, B[panel])
    packed = in_panels(solved)

    def part(first: int, last: int) -> None:
        span, held = slice(stop + first, stop + last), np.empty(last - first, np.intp)
        _pass_on(packed, panel.start, columns, places[span], held, A, B[span])

    if stop < size:
        cost = (size - stop) * (100 + 0.03 * solved.size)
        map_ranges(part, size - stop, cost, multiple=TILE_HEIGHT, longest=_PANEL)


@compiled
def _invert(work: Floats, as_shares: bool) -> None:
    """Gauss-Jordan elimination on a square, the sum of all that leaves it, and the identity."""
    size = len(work)
    for k in range(size):
        row, pivot = work[k, k + 1 : size + k + 2], 1 - work[k, k]
        if as_shares:
            pivot = 0.0
            for j in range(size - k):
                pivot += row[j]
        for j in range(row.size):
            row[j] /= pivot
        for i in range(size):
            if i != k and work[i, k]:
                add_scaled(row, work[i, k], work[i, k + 1 : size + k + 2])


@compiled
def _put(solved: Floats, columns: Indices, places: Indices, A: Floats, B: Floats) -> None:
    for i in range(places.size):
        source, target = solved[i], A[places[i]]
        for j in range(columns.size):
            target[np.uintp(columns[j])] = source[j]
        for c in range(B.shape[1]):
            B[i, c] = source[columns.size + c]


@compiled
def _pass_on(
    solved: Floats,
    start: int,
    columns: Indices,
    places: Indices,
    held: Indices,
    A: Floats,
    B: Floats,
) -> None:
    """Replace some rows' edges into a whole panel by those to where the panel leads."""
    edges, tile = scratch(A, _PANEL, _PANEL), scratch(A, TILE_HEIGHT, _TILE_WIDTH)
    count, total = 0, columns.size + B.shape[1]
    for i in range(places.size):
        source, touches = A[places[i], start:], False
        for k in range(_PANEL):
            edges[count, k], touches = source[k], touches | (source[k] != 0)
        held[count], count = i, count + touches
    for i in range(count, count + -count % TILE_HEIGHT):
        for k in range(_PANEL):
            edges[i, k] = 0.0
    for left in range(0, total, _TILE_WIDTH):
        width, ends = min(_TILE_WIDTH, total - left), columns[left : left + _TILE_WIDTH]
        for top in range(0, count, TILE_HEIGHT):
            six_rows(edges, top, solved, (left * _PANEL, _PANEL, DOUBLES, _PANEL), width, tile)
            for r in range(min(TILE_HEIGHT, count - top)):
                sums, target = tile[r], A[places[held[top + r]]]
                for j in range(ends.size):
                    target[np.uintp(ends[j])] += sums[j]
                for j in range(ends.size, width):
                    B[held[top + r], left + j - columns.size] += sums[j]
