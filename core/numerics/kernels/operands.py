"""Lays matrices out as the operands of the tile routine."""

import numpy as np
import scipy.sparse as sp

from core.numerics.arrays import Array, Floats, Indices, Matrix, Sparse, to_dense
from core.numerics.jit import compiled, compiled_sum
from core.numerics.kernels.tiles import COSINE, GROUP, LAPLACIAN, LINEAR, RBF, Kernel, Packed, Rows
from core.numerics.lanes import BYTES, aligned, lane_count
from core.numerics.products import dot

_NO_INDICES = np.empty(0, np.intp)
_NO_VALUES = np.empty(0)
NO_ROWS = Rows(np.empty((0, 0)), _NO_INDICES, _NO_INDICES, _NO_VALUES, _NO_VALUES)
NOTHING_PACKED = Packed(np.empty((0, 0, 0)), *NO_ROWS[1:])

# A dense column costs an eighth of a cycle for each pair of rows, a sparse one several cycles for
# each pair that both hold it; they break even at about this share of rows.
_DENSE_SHARE = 0.12
# Above this gamma * |x|^2, rounding in the inner products would reach 1e-10 of an RBF value.
_LARGEST_EXPONENT = 2.0**19
# Where that would make many sparse columns dense, an error of up to 1e-6 is borne instead.
_MOST_PROMOTED, _LARGEST_SPARSE_EXPONENT = 64, 2.0**32


class Layout:
    """How rows are prepared for a kernel against a reference matrix.

    The columns that many reference rows hold are kept dense, and centred where the result does
    not depend on a shift. With the linear kernel it does, so that is centred only for a caller
    whose intercept `absorbs_shift`: see `centre`. The chi-squared kernels take no sparse rows.
    """

    def __init__(self, kernel: Kernel, reference: Matrix, absorbs_shift: bool = False) -> None:
        kernel = kernel._replace(subtract=True) if kernel.kind > RBF else kernel
        self._dense_columns: Indices | None = None
        self._sparse_columns = _NO_INDICES
        self.width: int = reference.shape[1]
        if not isinstance(reference, np.ndarray):
            self._choose_columns(kernel, reference)
        dense = self._dense_part(reference)
        self._centre = np.zeros(dense.shape[1])
        centring = kernel.kind == RBF or (kernel.kind == LINEAR and absorbs_shift)
        if centring and len(dense) and not kernel.subtract:
            centre = _centre_of(dense)
            if kernel.kind == LINEAR or kernel.gamma * _reach(dense, centre) <= _LARGEST_EXPONENT:
                self._centre = centre
            else:
                kernel = kernel._replace(subtract=True)
        self.kernel, self._shifts = kernel, bool(self._centre.any())

    @property
    def centre(self) -> Floats:
        """What is subtracted from every row."""
        if self._dense_columns is None:
            return self._centre
        centre = np.zeros(self.width)
        centre[self._dense_columns] = self._centre
        return centre

    @property
    def is_dense(self) -> bool:
        """Whether every column is kept dense."""
        return self._dense_columns is None

    def rows(self, X: Matrix, kind: type[np.floating] = np.float64, scale: float = 1.0) -> Rows:
        """X as the row-by-row operand. Only a dense layout takes another `kind` or `scale`."""
        X = unit_rows(X) if self.kernel.kind == COSINE else X
        source = self._dense_part(X)
        plain = kind is np.float64 and not self._shifts and scale == 1 and source.flags.writeable
        dense = source if plain else np.empty(source.shape, kind)
        norms = np.empty(len(source), kind)
        _shift(
            source, self._centre, scale, self.kernel.subtract, dense[: 0 if plain else None], norms
        )
        if self._dense_columns is None:
            return Rows(dense, _NO_INDICES, _NO_INDICES, _NO_VALUES, norms)
        X = sp.csr_array(X) if isinstance(X, np.ndarray) else X
        indptr = np.empty(len(dense) + 1, np.intp)
        indices, values = np.empty(X.nnz, np.intp), np.empty(X.nnz)
        rows = Rows(dense, indptr, indices, values, norms)
        _keep_rare(X.indptr, X.indices, X.data, self._place, self.kernel.kind == LAPLACIAN, rows)
        return Rows(dense, indptr, indices[: indptr[-1]], values[: indptr[-1]], norms)

    def dense(self, X: Matrix) -> Floats:
        """The dense part of `rows`, with no pass over X where that is X itself."""
        is_changed = self._shifts or self.kernel.kind == COSINE
        return self.rows(X).dense if is_changed else self._dense_part(X)

    def pack(self, rows: Rows) -> Packed:
        """Rows of this layout as the packed operand."""
        count, depth = rows.dense.shape
        lanes, kind = BYTES // rows.dense.itemsize, rows.dense.dtype
        panels = aligned((padded(count) // lanes, depth, lanes), kind, np.empty)
        norms = np.empty(padded(count), kind)
        _fill_panels(rows.dense, rows.norms, panels, norms)
        if not self._sparse_columns.size:
            return Packed(panels, _NO_INDICES, _NO_INDICES, _NO_VALUES, norms)
        indptr = np.zeros(self._sparse_columns.size + 2, np.intp)
        packed = Packed(panels, indptr, rows.indices.copy(), rows.values.copy(), norms)
        if rows.values.size:
            _invert(rows, packed)
        return packed

    def combine(self, rows: Rows, weights: Floats) -> Rows:
        """The weighted sum of some rows, as one row for the linear kernel."""
        dense = np.einsum("i,ij->j", weights, rows.dense)[np.newaxis]
        if not rows.values.size:
            return Rows(dense, _NO_INDICES, _NO_INDICES, _NO_VALUES, np.zeros(1))
        sums = np.bincount(rows.indices, rows.values * np.repeat(weights, np.diff(rows.indptr)))
        held = np.flatnonzero(sums)
        return Rows(dense, np.array([0, held.size]), held, sums[held].astype(float), np.zeros(1))

    def _choose_columns(self, kernel: Kernel, reference: Sparse) -> None:
        counts = np.bincount(reference.indices, minlength=self.width)
        dense = counts > _DENSE_SHARE * reference.shape[0]
        if kernel.kind == RBF:
            # A rare column of huge values cancels too, and only dense columns can be subtracted.
            with np.errstate(over="ignore"):
                exponents = kernel.gamma * np.square(reference.data, dtype=float)
            huge = np.unique(reference.indices[exponents > _LARGEST_EXPONENT])
            many = huge.size > _MOST_PROMOTED
            dense[reference.indices[exponents > _LARGEST_SPARSE_EXPONENT] if many else huge] = True
        if not dense.all():
            self._dense_columns = np.flatnonzero(dense)
            self._sparse_columns = np.flatnonzero(~dense & (counts > 0))
            self._place = np.where(dense, _DENSE, _UNSEEN)
            self._place[self._sparse_columns] = np.arange(self._sparse_columns.size)

    def _dense_part(self, X: Matrix) -> Floats:
        if self._dense_columns is not None:
            X = X[:, self._dense_columns]
        return np.ascontiguousarray(to_dense(X), np.float64)


_DENSE, _UNSEEN = -1, -2


def _centre_of(dense: Floats) -> Floats:
    """The median of a sample: one wild row would drag a mean away from all the others."""
    is_wide = len(dense) < dense.shape[1]
    sample = dense[:: len(dense) // (7 if is_wide else 32) + 1]
    if is_wide:  # rows that lie round 0 as it is gain nothing from a copy, which is dear here
        with np.errstate(over="ignore", invalid="ignore"):
            mean = sample.mean(axis=0)
        if dot(mean, mean) < min(dot(row, row) for row in sample) / 2:
            return np.zeros(mean.size)
    return np.partition(sample, len(sample) // 2, axis=0)[len(sample) // 2, ...]


def padded(count: int) -> int:
    """The length of a row of kernel values against `count` packed rows."""
    return -(-count // GROUP) * GROUP


def take_rows(rows: Rows, chosen: Indices) -> Rows:
    """The chosen rows, in that order."""
    dense, norms = rows.dense.take(chosen, axis=0), rows.norms.take(chosen)
    if not rows.values.size:
        return Rows(dense, _NO_INDICES, _NO_INDICES, _NO_VALUES, norms)
    starts = rows.indptr[chosen]
    lengths = rows.indptr[chosen + 1] - starts
    indptr = np.concatenate(([0], np.cumsum(lengths)))
    places = np.arange(indptr[-1]) + np.repeat(starts - indptr[:-1], lengths)
    return Rows(dense, indptr, rows.indices[places], rows.values[places], norms)


def entry_cost(rows: Rows) -> float:
    """Roughly the nanoseconds that one kernel value takes."""
    stored = rows.values.size / (len(rows.norms) or 1)
    return float(1.2 + 0.045 * rows.dense.shape[1] + 0.05 * stored)


def unit_rows(X: Matrix) -> Matrix:
    """Each row at length 1; one of zeros stays."""
    X = X.astype(np.float64, order="C") if isinstance(X, np.ndarray) else X.astype(np.float64)
    if isinstance(X, np.ndarray):
        _normalise(np.arange(len(X) + 1) * X.shape[1], X.ravel())
    else:
        _normalise(X.indptr.astype(np.intp), X.data)
    return X


@compiled
def _normalise(starts: Indices, values: Floats) -> None:
    for i in range(starts.size - 1):
        row, largest, squares = values[starts[i] : starts[i + 1]], 0.0, 0.0
        for value in row:
            largest = max(largest, abs(value))
        for j in range(row.size if largest else 0):
            row[j] /= largest  # so that no square overflows or vanishes
            squares += row[j] * row[j]
        for j in range(row.size if largest else 0):
            row[j] /= np.sqrt(squares)


@compiled_sum
def _reach(X: Floats, centre: Floats) -> float:
    """The largest squared distance from the centre."""
    count, width = X.shape
    reach = 0.0
    for i in range(count):
        distance = 0.0
        for j in range(width):
            distance += (X[i, j] - centre[j]) ** 2
        reach = max(reach, distance)
    return reach


@compiled_sum
def _shift(
    X: Floats, centre: Floats, scale: float, subtract: bool, shifted: Floats, norms: Floats
) -> None:
    for i in range(X.shape[0]):
        norm = 0.0
        for j in range(X.shape[1]):
            value = (X[i, j] - centre[j]) * scale
            norm += value * value
            if len(shifted):
                shifted[i, j] = value
        norms[i] = 0.0 if subtract else norm


@compiled
def _keep_rare(
    starts: Array,
    columns: Array,
    data: Array,
    place: Indices,
    manhattan: bool,
    rows: Rows,
) -> None:
    _, indptr, indices, values, norms = rows
    kept = indptr[0] = 0
    for i in range(norms.size):
        for p in range(starts[i], starts[i + 1]):
            column, value = place[columns[p]], np.float64(data[p])
            if column != _DENSE:
                norms[i] += abs(value) if manhattan else value * value
            if column >= 0:
                indices[kept], values[kept] = column, value
                kept += 1
        indptr[i + 1] = kept


@compiled
def _fill_panels(dense: Floats, norms: Floats, panels: Floats, padded_norms: Floats) -> None:
    lanes = lane_count(panels)
    for i in range(padded_norms.size):
        padded_norms[i] = norms[i] if i < norms.size else 0.0
    for p in range(len(panels)):
        rows, panel = dense[p * lanes : (p + 1) * lanes], panels[p]
        for k in range(len(panel)):
            for lane in range(lanes):
                panel[k, lane] = rows[lane, k] if lane < len(rows) else 0.0


@compiled
def _invert(rows: Rows, packed: Packed) -> None:
    """Sort the sparse part by column, by counting."""
    for p in range(rows.indices.size):
        packed.indptr[rows.indices[p] + 2] += 1
    for column in range(2, packed.indptr.size):
        packed.indptr[column] += packed.indptr[column - 1]
    for i in range(rows.norms.size):
        for p in range(rows.indptr[i], rows.indptr[i + 1]):
            at = packed.indptr[rows.indices[p] + 1]
            packed.indices[at], packed.values[at] = i, rows.values[p]
            packed.indptr[rows.indices[p] + 1] += 1
