"""Maps each column from one interval onto another."""

import numpy as np

from core.numerics.arrays import Array, Floats, Matrix, NonFiniteError
from core.numerics.finite import require_finite
from core.numerics.jit import compiled
from core.numerics.threads import map_ranges


class Rescaling:
    """`(x - start) / span * new_span + new_start` for each column, then kept within `limits`.

    In dense rows, `filler` stands in for NaN.
    """

    def __init__(
        self,
        start: Floats,
        span: Floats,
        new_start: Floats | float = 0.0,
        new_span: Floats | float = 1.0,
        limits: tuple[float, float] = (-np.inf, np.inf),
        filler: Floats | float = np.nan,
    ) -> None:
        terms = np.broadcast_arrays(start, span, new_start, new_span, filler)
        self._terms = np.array(terms, np.float64)
        self._low, self._high = map(float, limits)

    def inverse(self) -> "Rescaling":
        """The map back, without limits or a filler."""
        start, span, new_start, new_span, _ = self._terms
        return Rescaling(new_start, new_span, start, span)

    def __call__(self, X: Matrix, in_place: bool = False) -> Matrix:
        """Map X; if it is sparse, both starts must be 0. An infinity raises `NonFiniteError`."""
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


@compiled
def _map(
    X: Array, terms: Floats, low: float, high: float, start: int, stop: int, out: Array
) -> bool:
    """Return whether an infinity was read or written."""
    origin, span, new_origin, new_span, filler = terms[0], terms[1], terms[2], terms[3], terms[4]
    infinite = 0
    for i in range(start, stop):
        row, result = X[i], out[i]
        for j in range(row.size):
            given, spare = np.float64(row[j]), filler[j]
            value = (spare if given != given else given) - origin[j]
            value = value / span[j] * new_span[j] + new_origin[j]
            result[j] = low if value < low else high if value > high else value
            infinite |= (abs(given) == np.inf) | (abs(result[j]) == np.inf)
    return bool(infinite)
