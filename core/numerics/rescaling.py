"""Maps each column from one interval onto another."""

from collections.abc import Callable

import numpy as np

from core.numerics.arrays import (
    Array,
    Floats,
    Matrix,
    NonFiniteError,
    fold_of,
    folded,
    is_by_columns,
)
from core.numerics.finite import require_finite
from core.numerics.jit import compiled
from core.numerics.threads import map_ranges

_Limits = tuple[float, float, float]


class Rescaling:
    """`(x - start) / span * new_span + new_start` for each column, then kept within `limits`.

    In dense rows, `filler` stands in for NaN, and a result past the `ceiling` counts as infinite.
    """

    def __init__(
        self,
        start: Floats,
        span: Floats,
        new_start: Floats | float = 0.0,
        new_span: Floats | float = 1.0,
        limits: tuple[float, float] = (-np.inf, np.inf),
        filler: Floats | float = np.nan,
        ceiling: float = np.inf,
    ) -> None:
        terms = np.broadcast_arrays(start, span, new_start, new_span, filler)
        self._terms = np.array(terms, np.float64)
        self._limits = (float(limits[0]), float(limits[1]), ceiling)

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
        if is_by_columns(X):
            self._map(_map_columns, X.T, self._terms, (out := np.empty_like(X)).T)
        elif (fold := fold_of(X)) > 1:
            out, terms = np.empty_like(X), (np.tile(self._terms, fold), self._terms)
            for part in zip(folded(X, fold), terms, folded(out, fold), strict=True):
                self._map(_map_rows, *part)
        else:
            self._map(_map_rows, X, self._terms, out := np.empty(X.shape, X.dtype))
        if in_place and X.flags.writeable:  # only now, so that refused input is left as it was
            X[:] = out
            return X
        return out

    def _map(self, loop: Callable[..., bool], lines: Array, terms: Floats, out: Array) -> None:
        limits = self._limits
        if any(map_ranges(lambda a, b: loop(lines, terms, limits, a, b, out), len(out), out.size)):
            raise NonFiniteError


@compiled
def _mapped(given: float, terms: tuple[float, ...], limits: _Limits) -> float:
    (origin, span, new_origin, new_span, filler), (low, high, _) = terms, limits
    value = ((filler if given != given else given) - origin) / span * new_span + new_origin
    return low if value < low else high if value > high else value


@compiled
def _map_rows(X: Array, terms: Floats, limits: _Limits, start: int, stop: int, out: Array) -> bool:
    """Return whether an infinity was met."""
    infinite = 0
    for i in range(np.uintp(start), np.uintp(stop)):
        for j in range(np.uintp(X.shape[1])):
            own = (terms[0, j], terms[1, j], terms[2, j], terms[3, j], terms[4, j])
            out[i, j] = _mapped(np.float64(X[i, j]), own, limits)
            infinite |= (abs(X[i, j]) == np.inf) | (abs(out[i, j]) > limits[2])
    return bool(infinite)


@compiled
def _map_columns(
    X: Array, terms: Floats, limits: _Limits, start: int, stop: int, out: Array
) -> bool:
    infinite = 0
    for j in range(np.uintp(start), np.uintp(stop)):
        own = (terms[0, j], terms[1, j], terms[2, j], terms[3, j], terms[4, j])
        for i in range(np.uintp(X.shape[1])):
            out[j, i] = _mapped(np.float64(X[j, i]), own, limits)
            infinite |= (abs(X[j, i]) == np.inf) | (abs(out[j, i]) > limits[2])
    return bool(infinite)
