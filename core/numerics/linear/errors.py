"""Penalised least squares on large sparse rows, by conjugate gradients.

Scaling the columns saves most of the steps, but takes the weights out of the rows' span. Out there
only the penalty pulls on them, so where that is weak an error hardly shows in the residual. The
steps therefore go on until the residual bounds the error; or, with more columns than rows and a
weak penalty, where that would take too long, the columns are not scaled.
"""

import math

import numpy as np

from core.numerics.arrays import Floats, Matrix, NonFiniteError
from core.numerics.linear.design import FREE, LEVEL, Design
from core.numerics.linear.hessians import conjugate_steps
from core.numerics.linear.solutions import LinearSolution, Stop
from core.numerics.products import dot

_WEAK = 30  # times the penalty, for the squared length of a mean column


class SparseSquares:
    """With an intercept, the columns are centred within each product."""

    def __init__(self, X: Matrix, weights: Floats, intercept: bool) -> None:
        self._design = design = Design(X, FREE * intercept, centring=intercept)
        self._weights, self._intercept = weights[:, np.newaxis].copy(), intercept
        sums, squares = (design.gather(self._weights, own)[0] for own in (False, True))
        self._mean = sums[:LEVEL] / sums[LEVEL] * intercept
        self._squares = np.maximum(squares[:LEVEL] - sums[:LEVEL] * self._mean, 0)
        used = np.count_nonzero(self._squares)
        self._is_wide, self._usual = used > design.rows, self._squares.sum() / max(used, 1)
        self._least = max(
            1e-13 * np.median(self._squares[self._squares > 0]) if used else 1.0, 1e-200
        )

    def solve(self, y: Floats, alpha: float, stop: Stop) -> LinearSolution:
        """The weights for one target. Steps are products with X and its transpose."""
        design, mean, alpha = self._design, self._mean, max(alpha, self._least)
        prices, model = self._weights / alpha, np.zeros((1, design.width + 2))
        # Not by BLAS, whose threads would then spin on the cores that the products need.
        level = np.average(y, weights=self._weights[:, 0]) * self._intercept

        def centred(sums: Floats) -> Floats:
            return np.asarray(sums[0, :LEVEL] - mean * sums[0, LEVEL])

        def product(direction: Floats) -> Floats:
            model[0, :LEVEL], model[0, LEVEL] = direction, -dot(mean, direction)
            return centred(design.curve(prices, model)) + direction

        metric = 1 / (1 + 0.3 * self._squares / alpha)
        is_plain = self._is_wide and self._usual > _WEAK * alpha
        found, residual = (
            np.zeros(design.width),
            centred(design.gather(prices * (y - level)[:, np.newaxis])),
        )
        steps = conjugate_steps(product, np.copy if is_plain else metric.__mul__, found, residual)
        wanted = (stop.tol / 10) ** 2
        first, enough = dot(residual, metric * residual), wanted**1.4 if is_plain else 1e-28
        if not math.isfinite(first + self._usual):
            raise NonFiniteError
        for count, size in enumerate(steps):
            left = (dot(residual, metric * residual) if is_plain else size) / (first or 1.0)
            # The Hessian is at least the identity, so the residual is at least the error.
            is_bounded = left <= wanted and dot(residual, residual) <= 1e4 * wanted * dot(
                found, found
            )
            if (converged := is_bounded or left <= enough) or count >= stop.max_steps:
                break
            stop.note(left, wanted)
        model[0, :LEVEL], model[0, LEVEL] = found, level - dot(mean, found)
        return LinearSolution.of(design, model, count, converged)
