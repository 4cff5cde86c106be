"""Exact Newton steps for a squared loss on few rows of many columns, from the rows' products."""

import math
from functools import cached_property

import numpy as np

from core.numerics.arrays import Floats
from core.numerics.kernels.square import kernel_square
from core.numerics.kernels.tiles import LINEAR, Kernel
from core.numerics.linear.design import BIAS, LEVEL, Design
from core.numerics.linear.losses import LOGISTIC, Loss
from core.numerics.ridge import by_factoring

_MOST_ROWS = 3000


def row_passes(design: Design, loss: Loss) -> float:
    """Roughly what a few such steps cost, in products with X; infinite where they cannot serve."""
    if loss.has_kink or loss.kind == LOGISTIC or design.is_centred or design.rows > _MOST_ROWS:
        return math.inf
    cost = design.rows * (0.02 * design.X.size + design.rows * (30 + design.rows / 50))
    return float(cost / (design.pass_cost + 40_000))


class RowSteps:
    """The rows that have curvature pose a ridge regression, which is solved in the dual."""

    def __init__(self, design: Design) -> None:
        self._design = design

    @cached_property
    def _products(self) -> Floats:
        return kernel_square(Kernel(LINEAR), self._design.X, True) + self._design.scaling**2

    def step(self, loss: Loss, model: Floats, scores: Floats) -> Floats | None:
        """From where the loss was last evaluated; None if rounding would drown the penalty."""
        shares, rows = np.zeros(scores.shape), np.flatnonzero(loss.curvature)
        if rows.size:
            bends = loss.curvature[rows]
            targets = scores[rows] + loss.pull[rows] / bends
            products = self._products.take(rows, axis=0).take(rows, axis=1)
            if (found := by_factoring(products, targets, 1.0, bends[:, 0], False, True)) is None:
                return None
            shares[rows] = found.dual
        least = self._design.gather(shares)
        least[:, BIAS] = least[:, LEVEL] * self._design.scaling
        least[:, LEVEL] *= self._design.scaling**2
        return least - model
