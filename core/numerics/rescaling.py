"""Maps each column from one interval onto another."""

import numpy as np

from core.numerics.arrays import Array, Floats, Indices, Matrix, NonFiniteError
from core.numerics.finite import require_finite
from core.numerics.jit import compiled
from core.numerics.threads import map_ranges


class Rescaling:
    """`(x - start) / span * new_span + new_start` for each column, then kept within `limits`."""

    def __init__(
        self,
        start: Floats,
        span: Floats,
        new_start: Floats | float = 0.0,
        new_span: Floats | float = 1.0,
        limits: tuple[float, float] = (-np.inf, np.inf),
    ) -> None:
        self._terms = np.array(np.broadcast_arrays(start, span, new_start, new_span), np.float64)
        self._low, self._high = map(float, limits)

    def inverse(self) -> "Rescaling":
        """The map back, without limits."""
        start, span, new_start, new_span = self._terms
        return Rescaling(new_start, new_span, start, span)

    def __call__(self, X: Matrix, in_place: bool = False) -> Matrix:
        """Map X, whose NaNs stay. For sparse X both starts must be 0."""
        if not isinstance(X, np.ndarray):
            require_finite(X, allow_nan=True)
            X = X if in_place else X.copy()
            X.data *= (self._terms[3] / self._terms[1])[X.indices]
            return X
        out = np.empty(X.shape, X.dtype)
        terms, low, high = self._terms, self._low, self._high
        if any(map_ranges(lambda a, b: _map(X, terms, low, high, a, b, out), len(X), X.size)):
            raise NonFiniteError
        if in_place and X.flags.writeable:  # only now, so that refused input is left as it was
            X[:] = out
            return X
        return out


def fill_and_scale(X: Array, columns: Indices, terms: Floats, clip: bool, out: Array) -> None:
    """Set `out` to `(x - origin) / unit` for those columns, which rise, within 0 and 1 if it must
    `clip`. The rows of `terms` are what stands in for NaN, the origins and the units."""

    def part(start: int, stop: int) -> None:
        own = X[start:stop] if columns.size == X.shape[1] else X[start:stop].take(columns, axis=1)
        _fill_and_scale(own, terms, clip, out[start:stop])
        require_finite(out[start:stop])

    map_ranges(part, len(X), out.size + 3 * len(X))


@compiled
def _fill_and_scale(X: Array, terms: Floats, clip: bool, out: Array) -> None:
    fill, origin, unit = terms[0], terms[1], terms[2]
    low, high = (0.0, 1.0) if clip else (-np.inf, np.inf)
    for i in range(len(X)):
        row, result = X[i], out[i]
        for j in range(row.size):
            value, filler = np.float64(row[j]), fill[j]
            value = ((filler if value != value else value) - origin[j]) / unit[j]
            result[j] = low if value < low else high if value > high else value


@compiled
def _map(
    X: Array, terms: Floats, low: float, high: float, start: int, stop: int, out: Array
) -> bool:
    """Return whether an infinity was met."""
    origin, span, new_origin, new_span = terms[0], terms[1], terms[2], terms[3]
    infinite = 0
    for i in range(start, stop):
        row, result = X[i], out[i]
        for j in range(row.size):
            infinite |= abs(row[j]) == np.inf
            value = (row[j] - origin[j]) / span[j] * new_span[j] + new_origin[j]
            result[j] = low if value < low else high if value > high else value
    return bool(infinite)
