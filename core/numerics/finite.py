"""Finds NaN and infinities."""

import numpy as np

from core.numerics.arrays import Array, Matrix, NonFiniteError
from core.numerics.jit import compiled
from core.numerics.threads import map_ranges

_ONE_THREAD = 2**20


def require_finite(X: Matrix, allow_nan: bool = False) -> None:
    """Raise `NonFiniteError` if X holds an infinity or, unless it is allowed, NaN."""
    values = (X if isinstance(X, np.ndarray) else X.data).ravel("K")
    size = values.size
    if size <= _ONE_THREAD:
        bad = _any_bad(values, allow_nan)
    else:
        bad = any(map_ranges(lambda a, b: _any_bad(values[a:b], allow_nan), size, size * 0.3))
    if bad:
        raise NonFiniteError


@compiled
def _any_bad(values: Array, allow_nan: bool) -> bool:
    infinite = unordered = 0
    for i in range(values.size):
        infinite |= abs(values[i]) == np.inf
        unordered |= values[i] != values[i]
    return bool(infinite or (unordered and not allow_nan))
