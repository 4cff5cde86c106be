"""Pulls a covariance matrix towards a multiple of the identity."""

import numpy as np

from core.numerics.arrays import Floats


def shrunk(covariance: Floats, share: float) -> Floats:
    """That share of the way to the identity times the mean variance."""
    result = (1 - share) * covariance
    np.fill_diagonal(result, result.diagonal() + share * covariance.diagonal().mean())
    return result


def ledoit_wolf_share(covariance: Floats, fourth: float, count: float) -> float:
    """The share with the least expected error, given the sum of the rows' lengths to the fourth.

    Ledoit and Wolf, "A well-conditioned estimator for large-dimensional covariance
    matrices" (2004).
    """
    squares = float(np.square(covariance).sum())
    distance = squares - float(covariance.trace()) ** 2 / len(covariance)
    noise = max(fourth / count - squares, 0.0) / count
    return min(noise / distance, 1.0) if distance > 0 and len(covariance) > 1 else 0.0


def oracle_share(covariance: Floats, count: float) -> float:
    """The share that suits Gaussian rows, without the terms that vanish for many columns.

    Chen, Wiesel, Eldar and Hero, "Shrinkage algorithms for MMSE covariance estimation" (2010).
    """
    squares, total = float(np.square(covariance).sum()), float(covariance.trace()) ** 2
    distance = (count + 1) * (squares - total / len(covariance))
    if len(covariance) == 1:
        return 0.0
    return min((squares + total) / distance, 1.0) if distance > 0 else 1.0
