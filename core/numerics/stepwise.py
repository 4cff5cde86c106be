"""The answers of a Gaussian model with one column more or fewer, for many such columns at once.

Given the other columns, a column's residual is independent of them. So it adds, or takes away, one
term of each log density or of a linear prediction.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from core.numerics.arrays import Array, Floats, Indices, Mask
from core.numerics.jit import compiled
from core.numerics.least_squares import Squares

_SOUND = 1e-5  # the share of a column's variance that the others must leave, or models drop it


class Step(NamedTuple):
    """Each candidate is added to the chosen columns, or removed from them. Both are sorted."""

    chosen: Indices
    candidates: Indices
    adding: bool


class Covariance(NamedTuple):
    """`root.T @ root`, with `diagonal` added to its diagonal."""

    root: Floats
    diagonal: Floats


class _Residuals:
    """`sound` is set for the candidates that do not nearly follow from the other columns."""

    def __init__(self, covariance: Covariance, step: Step) -> None:
        (root, diagonal), (chosen, candidates, adding) = covariance, step
        base, self._step = root[:, chosen], step
        inner = base.T @ base + np.diag(diagonal[chosen])
        lower = np.linalg.cholesky(inner)
        self._whitener = white = np.linalg.inv(lower).T
        self.log_determinant = 2 * float(np.log(lower.diagonal()).sum())
        precisions = np.einsum("ij,ij->i", white, white)
        if (precisions * inner.diagonal() > 1 / _SOUND).any():
            raise np.linalg.LinAlgError
        if adding:
            others = root[:, candidates]
            own = np.einsum("ij,ij->j", others, others) + diagonal[candidates]
            shared = (base @ white).T @ others
            left = own - np.einsum("ij,ij->j", shared, shared)
            self.sound: Mask = left > _SOUND * own
            self.variances: Floats = np.where(self.sound, left, 1.0)
            self._mix = -shared / np.sqrt(self.variances)
        else:
            places = np.searchsorted(chosen, candidates)
            self.sound, self.variances = np.ones(places.size, bool), 1 / precisions[places]
            self._mix = white[places].T * np.sqrt(self.variances)

    def of(self, X: Array, centre: Floats) -> tuple[Floats, Floats]:
        """The whitened chosen columns, and a line of standardised residuals for each candidate."""
        chosen, candidates, adding = self._step
        whitened = (X[:, chosen] - centre[chosen]) @ self._whitener
        residuals = self._mix.T @ whitened.T
        if adding:
            residuals += ((X[:, candidates] - centre[candidates]) / np.sqrt(self.variances)).T
        return whitened, residuals


class GaussianClasses(NamedTuple):
    """Classes with a covariance each, or one for all. A level is the logarithm of a prior."""

    means: Floats
    covariances: Sequence[Covariance]
    levels: Floats

    def answers(self, step: Step, X: Array) -> tuple[Floats, Mask]:
        """Log scores as [candidate, row, class], and for which candidates they hold.

        Raises `LinAlgError` if the chosen columns nearly follow from each other.
        """
        out = np.empty((step.candidates.size, len(X), len(self.means)))
        sound, half = np.ones(len(out), bool), 0.5 if step.adding else -0.5
        for first, covariance in enumerate(self.covariances):
            own = slice(first, first + len(self.means) // len(self.covariances))
            found, means = _Residuals(covariance, step), self.means[own]
            (rows, residuals), (centres, offsets) = (found.of(Z, means[0]) for Z in (X, means))
            lengths = np.einsum("ij,ij->i", rows, rows)[:, np.newaxis] + found.log_determinant
            base = rows @ centres.T - (lengths + np.square(centres).sum(axis=1)) / 2
            logs = np.log(found.variances)
            _add_terms(base + self.levels[own], residuals, offsets, logs, half, first, out)
            sound &= found.sound
        return out, sound


class RidgeLine(NamedTuple):
    """A ridge regression of one target."""

    squares: Squares
    alpha: float

    def answers(self, step: Step, X: Array) -> tuple[Floats, Mask]:
        """Predictions as [candidate, row], and otherwise as for `GaussianClasses`."""
        rows, targets, centre, level = self.squares
        found = _Residuals(Covariance(rows, np.full(centre.size, self.alpha)), step)
        whitened, residuals = found.of(X, centre)
        weights, slopes = found.of(targets.T @ rows, 0 * centre)
        terms = residuals * (slopes if step.adding else -slopes)
        return terms + (whitened @ weights[0] + level[0]), found.sound


@compiled
def _add_terms(
    base: Floats,
    residuals: Floats,
    offsets: Floats,
    logs: Floats,
    half: float,
    first: int,
    out: Floats,
) -> None:
    for k in range(len(out)):
        for i in range(len(base)):
            for c in range(base.shape[1]):
                term = (residuals[k, i] - offsets[k, c]) ** 2 + logs[k]
                out[k, i, first + c] = base[i, c] - half * term
