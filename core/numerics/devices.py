"""Arrays of other libraries, such as PyTorch or CuPy, through the Array API standard.

A pass over such rows runs on their device. What it leaves is small, and is kept in NumPy.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from core.numerics.arrays import Array, Indices, rows_of

_BLOCK_CELLS = 2**24


def is_foreign(X: Any) -> bool:
    """Whether it is an array of another library."""
    return hasattr(X, "__dlpack__") and not isinstance(X, np.ndarray) and hasattr(X, "device")


def to_host(X: Any) -> Any:
    """Another library's array as NumPy's, and anything else as it is."""
    if not is_foreign(X):
        return X
    return np.from_dlpack(X.detach() if hasattr(X, "detach") else X, device="cpu").copy()


def host_rows(X: Any, rows: Indices) -> Any:
    """`rows_of`, in NumPy or SciPy."""
    return to_host(Device(X).take(X, rows)) if is_foreign(X) else rows_of(X, rows)


def float_type(X: Any) -> Any:
    """The NumPy type of a matrix of floats."""
    if not is_foreign(X):
        return X.dtype
    return np.dtype(np.float32 if X.dtype == Device(X).xp.float32 else np.float64)


class Device:
    """Where an array lives. `xp` is its library's namespace."""

    def __init__(self, like: Any) -> None:
        import array_api_compat

        self.xp: Any = array_api_compat.array_namespace(like)
        self._place = array_api_compat.device(like)
        offered = self.xp.__array_namespace_info__().dtypes(device=self._place)
        self.double = offered.get("float64", self.xp.float32)
        """The widest float that it has."""

    def as_floats(self, X: Any) -> Any:
        """X as single or double precision."""
        X = X.detach() if hasattr(X, "detach") else X
        if X.dtype in (self.xp.float32, self.double):
            return X
        return self.xp.astype(
            X, self.xp.float32 if self.xp.isdtype(X.dtype, "real floating") else self.double
        )

    def put(self, array: Array) -> Any:
        """A NumPy array on the device."""
        kind = self.double if array.dtype == np.float64 else None
        return self.xp.asarray(np.array(array, order="C"), dtype=kind, device=self._place)

    def take(self, X: Any, rows: Indices) -> Any:
        """`X[rows]`."""
        return self.xp.take(X, self.put(rows), axis=0)

    def blocks(self, X: Any, rows: Indices) -> Iterator[tuple[slice, Any]]:
        """Each part of `rows`, with those rows of X at the widest precision."""
        height = max(_BLOCK_CELLS // X.shape[1], 1)
        for top in range(0, rows.size, height):
            part = slice(top, top + height)
            yield part, self.xp.astype(self.take(X, rows[part]), self.double)

    def map(self, work: Callable[[Any], Any], X: Any, cells: int) -> Any:
        """`work` on X a block at a time, where a row needs about that many values. It is given the
        widest precision, and floats are returned in X's own."""
        xp, count, height = self.xp, X.shape[0], max(_BLOCK_CELLS // cells, 1)
        results = []
        for top in range(0, count, height):
            result = work(xp.astype(X[top : min(top + height, count), :], self.double))
            results.append(xp.astype(result, X.dtype) if result.dtype == self.double else result)
        return xp.concat(results, axis=0)
