"""Solves `F = A F + B`, for A and B without negative entries, by adding and never subtracting.

So every entry of F is right to nearly all its digits, however badly conditioned the graph is:
Grassmann, Taksar and Heyman, "Regenerative analysis and steady state distributions for Markov
chains" (1985). Rows and columns that a panel does not touch are skipped.
"""

from collections.abc import Callable

import numpy as np

from core.numerics.arrays import Floats, Indices
from core.numerics.jit import compiled
from core.numerics.products import TILE_HEIGHT, Multiplier, add_scaled
from core.numerics.threads import map_ranges

_PANEL = 96


def eliminate(A: Floats, B: Floats, as_shares: bool, report: Callable[[float], None]) -> None:
    """Turn B into F, using and overwriting the top left square of A.

    With `as_shares`, each row of A and B counts as shares of its own sum, without A's diagonal.
    """
    size = len(B)
    panels = [slice(start, min(start + _PANEL, size)) for start in range(0, size, _PANEL)]
    for panel in panels:
        _eliminate_panel(A, B, panel, as_shares)
        report(1 - (1 - panel.stop / size) ** 3)
    for panel in reversed(panels[:-1]):
        B[panel] += Multiplier(B[panel.stop :])(A[panel, panel.stop : size])


def _eliminate_panel(A: Floats, B: Floats, panel: slice, as_shares: bool) -> None:
    stop, size = panel.stop, len(B)
    columns = stop + np.flatnonzero(A[panel, stop:size].any(axis=0))
    right = np.concatenate((A[panel].take(columns, axis=1), B[panel]), axis=1)
    work = np.hstack((A[panel, panel], right.sum(axis=1, keepdims=True), np.eye(len(right))))
    _invert(work, as_shares)
    solved = Multiplier(right)(work[:, -len(right) :])
    solved *= solved > (1e-30 if as_shares else 1e-200)  # what could not show, and keeps A sparse
    A[panel, stop:size], B[panel] = 0, solved[:, columns.size :]
    A[panel, columns] = solved[:, : columns.size]
    rows, product = stop + np.flatnonzero(A[stop:size, panel].any(axis=1)), Multiplier(solved)

    def part(first: int, last: int) -> None:
        update = np.empty((last - first, product.width))
        product.fill(A[rows[first:last], panel], 0, update)
        _add_at(update, rows[first:last], columns, A, B)

    if rows.size:
        map_ranges(
            part, rows.size, 0.05 * rows.size * solved.size, multiple=TILE_HEIGHT, longest=96
        )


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
def _add_at(update: Floats, rows: Indices, columns: Indices, A: Floats, B: Floats) -> None:
    for i in range(rows.size):
        source, target = update[i], A[rows[i]]
        for j in range(columns.size):
            target[np.uintp(columns[j])] += source[j]
        add_scaled(source[columns.size :], 1.0, B[rows[i]])
