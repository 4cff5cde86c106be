"""What the codes of an encoder stand for, in one table for all its columns."""

from typing import Any

import numpy as np

from core.numerics.arrays import Array, Indices
from core.preprocessing.categories import has_gap

INFREQUENT = "infrequent_sklearn"


class Codebook:
    """From `starts[j]` on stand the `sizes[j]` labels of column `j`, then NaN, then None."""

    def __init__(self, categories: list[Array], labels: list[list[Any]]) -> None:
        self.sizes: Indices = np.array(list(map(len, labels)), np.intp)
        self.starts: Indices = np.cumsum(self.sizes + 2) - self.sizes - 2
        self.has_gap = np.array(list(map(has_gap, categories)))
        cells = [cell for own in labels for cell in (*own, np.nan, None)]
        self._cells = np.array(cells, object)
        self._no_number = np.array([cell is None or cell is INFREQUENT for cell in cells])
        self._has_infrequent = self._no_number.sum() > self.sizes.size
        self._numbers = None
        if all(own.dtype.kind in "fiub" for own in categories):
            unused = self._no_number.copy()
            unused[self.starts + self.sizes] = ~self.has_gap
            kind = np.result_type(*{own.dtype for own in categories})
            self._numbers = np.where(unused, 0, self._cells).astype(kind)

    def decoded(self, places: Indices, blanks: bool = True) -> Array:
        """What stands there, as numbers if it can be. Without `blanks`, each is a label."""
        unsure = blanks or self._has_infrequent
        if self._numbers is None or (unsure and self._no_number[places].any()):
            return self._cells[places]
        return self._numbers.take(places, mode="clip")
