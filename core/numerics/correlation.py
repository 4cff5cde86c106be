"""Correlations of columns with a target, and of ranks."""

import numpy as np

from core.numerics.arrays import Array, Floats, Matrix
from core.numerics.columns import shift_full_columns
from core.numerics.jit import compiled
from core.numerics.statistics import class_statistics
from core.numerics.threads import map_ranges


def correlations(X: Matrix, y: Floats, weights: Floats | None, center: bool = True) -> Floats:
    """Pearson's r of each column with y (the cosine, if not centred); NaN where it is undefined."""
    columns = class_statistics(X, weights=weights)
    target = class_statistics(y[:, np.newaxis], weights=weights)
    means, squares, y_squares = columns.mean[0], columns.squares[0], target.squares[0]
    if center:
        y = y - target.mean[0]
        y -= np.average(y, weights=weights)  # what rounding left of the mean
    else:
        squares = squares + columns.weight[0] * means**2
        y_squares = y_squares + target.weight[0] * target.mean[0] ** 2
        means = np.zeros_like(means)
    y = y if weights is None else y * weights

    if isinstance(X, np.ndarray):

        def part(start: int, stop: int) -> Floats:
            sums = np.zeros(X.shape[1])
            _add_products(X, means, y, start, stop, sums)
            return sums

        products = sum(map_ranges(part, len(X), X.size * 0.4))
    else:
        kept = slice(None) if weights is None else weights > 0
        products = y[kept] @ shift_full_columns(X if weights is None else X[kept], means)[0]
    scale = np.sqrt(squares) * np.sqrt(y_squares)
    return np.clip(products / np.where(scale > 0, scale, np.nan), -1, 1)


def rank_correlation(x: Floats, y: Floats, weights: Floats | None) -> float:
    """Spearman's rho, with a weight standing for that many copies of its row; 0 if undefined."""
    rho = correlations(_ranks(x, weights)[:, np.newaxis], _ranks(y, weights), weights)
    return float(np.nan_to_num(rho[0]))


def _ranks(values: Floats, weights: Floats | None) -> Floats:
    groups = np.unique(values, return_inverse=True)[1]
    sizes = np.bincount(groups, weights)
    return (np.cumsum(sizes) - sizes / 2)[groups]


@compiled
def _add_products(X: Array, means: Floats, y: Floats, start: int, stop: int, sums: Floats) -> None:
    for i in range(start, stop):
        row, factor = X[i], y[i]
        for j in range(sums.size if factor else 0):
            sums[j] += (row[j] - means[j]) * factor
