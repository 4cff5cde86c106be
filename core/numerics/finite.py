"""Finds NaN, infinities, and values outside a model's domain."""

import numpy as np

from core.numerics.arrays import Array, Matrix, NonFiniteError, stored_values
from core.numerics.devices import Device, is_foreign
from core.numerics.jit import compiled
from core.numerics.threads import map_ranges

_ONE_THREAD = 2**20


def require_finite(X: Matrix, allow_nan: bool = False) -> None:
    """Raise `NonFiniteError` if X holds an infinity or, unless it is allowed, NaN."""
    if type(X) is not np.ndarray and is_foreign(X):
        xp = Device(X).xp
        if not xp.all(~xp.isinf(X) if allow_nan else xp.isfinite(X)):
            raise NonFiniteError
        return
    values = stored_values(X).ravel("K")
    size = values.size
    if size <= _ONE_THREAD:
        bad = any_bad(values, allow_nan)
    else:
        bad = any(map_ranges(lambda a, b: any_bad(values[a:b], allow_nan), size, size * 0.3))
    if bad:
        raise NonFiniteError


def any_outside(values: Array, least: float, whole: bool) -> bool:
    """Whether a value is not finite, below `least` or, if they must be `whole`, a fraction."""
    flat, size = values.ravel("K"), values.size
    cost = size * 0.3 if size > _ONE_THREAD else 0
    return any(map_ranges(lambda a, b: _any_outside(flat[a:b], float(least), whole), size, cost))


@compiled
def _any_outside(values: Array, least: float, whole: bool) -> bool:
    low = fraction = 0
    for i in range(values.size):
        low |= (values[i] < least) | (not values[i] < np.inf)
    for i in range(values.size * whole):
        fraction |= abs(values[i] - np.rint(values[i])) > 0
    return bool(low or fraction)


@compiled
def any_bad(values: Array, allow_nan: bool) -> bool:
    """The test of `require_finite`, for compiled callers."""
    bad = False
    if allow_nan:
        for i in range(values.size):
            bad |= abs(values[i]) == np.inf
    else:
        for i in range(values.size):
            bad |= not abs(values[i]) < np.inf
    return bad
