"""Checks what comes with X: labels, numeric targets and weights."""

import inspect
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from core.base.errors import DataConversionWarning, InputError, NoWeightsError
from core.base.sklearn_protocol import recognisable
from core.base.table import Column, Table
from core.base.wording import listed, position, shown
from core.numerics.arrays import Array, Floats, Indices, to_dense
from core.numerics.devices import to_host

Weights: TypeAlias = Floats | None


class Labels(NamedTuple):
    """Row `i` has the label `classes[codes[i]]`, unless its weight is 0."""

    classes: Array
    codes: Indices

    def totals(self, weights: Weights) -> Floats:
        """The weight of each class."""
        return np.bincount(self.codes, weights, len(self.classes)).astype(np.float64)


def read_vector(values: Any, rows: int | None, name: str) -> Array:
    """One value for each row, with no gap and no infinity."""
    if values is None:
        raise InputError(
            f"This estimator requires {name} to be passed, but the target {name} is None."
        )
    if isinstance(values, Table):
        if len(values.columns) > 1:
            raise InputError(f"{name} has {values.shape[1]} columns, but this estimator takes one.")
        (values,) = values.columns
    if isinstance(values := _coded(values, name), Column):
        array, missing = values.decoded(), values.missing
    else:
        array, missing = _as_array(to_host(values), name)
    if rows is not None and len(array) != rows:
        raise InputError(f"{name} has {len(array)} values for {rows} rows.")
    if missing is not None:
        raise InputError(f"{name} has a missing value (NaN) in {position(int(missing.argmax()))}.")
    if array.dtype.kind == "f" and not (finite := np.isfinite(array)).all():
        row = int(finite.argmin())
        what = "a missing value (NaN)" if np.isnan(array[row]) else "an infinity"
        raise InputError(f"{name} has {what} in {position(row)}.")
    return array


def read_numbers(values: Any, rows: int | None, name: str = "y") -> Floats:
    """One finite number for each row."""
    array = read_vector(values, rows, name)
    if array.dtype.kind not in "fiub" and len(array):
        raise InputError(f"{name} must hold numbers, but holds {listed(array, 3)}.")
    return np.ascontiguousarray(array, np.float64)


def read_number_columns(values: Any, rows: int | None, name: str = "y") -> Floats:
    """One finite number for each row or, if it has columns, a row of them."""
    if isinstance(values, Table):
        columns: Any = zip(values.names, values.columns, strict=True)
    elif isinstance(values, Column) or values is None:
        return read_numbers(values, rows, name)
    else:
        array = to_dense(values) if hasattr(values, "shape") else np.asarray(values, object)
        if array.ndim != 2 or not array.shape[1]:
            return read_numbers(values, rows, name)
        columns = enumerate(array.T)
    return np.column_stack([read_numbers(c, rows, f"The target column {j!r}") for j, c in columns])


def read_weights(values: Any, rows: int) -> Weights:
    """Weights, or None for none. A single number stands for every row."""
    if values is None:
        return None
    if not isinstance(values, Column) and np.isscalar(values):
        values = np.full(rows, values)
    weights = read_numbers(values, rows, "sample_weight")
    if weights.min() < 0:
        row = int((weights < 0).argmax())
        raise InputError(f"sample_weight is negative ({shown(weights[row])}) in {position(row)}.")
    if not weights.any():
        raise InputError("Every sample_weight is zero, which leaves no rows.")
    if not weights.max() < 1e300 / rows:
        raise InputError("sample_weight is too large to add up.")
    return weights


def is_weightless(values: Any, rows: int) -> bool:
    """Whether there are weights, and each is 0."""
    if values is None or np.isscalar(values):
        return bool(values == 0)
    return not read_numbers(values, rows, "sample_weight").any()


def read_groups(values: Any, rows: int) -> Array | None:
    """The group of each row, or None for none."""
    return None if values is None else read_vector(values, rows, "groups")


def weighted_rows(rows: int, weights: Weights) -> tuple[Indices, Floats]:
    """The rows that have weight, and their weights."""
    if weights is None:
        return np.arange(rows), np.ones(rows)
    kept = np.flatnonzero(weights)
    return kept, weights[kept]


def weight_argument(function: Callable[..., Any], weights: Any) -> dict[str, Any]:
    """The keyword that hands weights on. A function that cannot take them is an error."""
    if weights is None:
        return {}
    taken = inspect.signature(function).parameters
    if "sample_weight" in taken or any(p.kind is p.VAR_KEYWORD for p in taken.values()):
        return {"sample_weight": weights}
    name = getattr(function, "__qualname__", repr(function))
    raise NoWeightsError(f"sample_weight was given, but {name} cannot take weights.")


def read_labels(values: Any, rows: int | None, weights: Weights = None) -> Labels:
    """Class labels as codes. A label that only rows of weight 0 have is not a class."""
    if not (labels := read_vector(values := _coded(values, "y"), rows, "y")).size:
        raise InputError("There are no labels.")
    if isinstance(values, Column) and values.kind == "text":
        used = factorise(values.values.astype(np.intp))
        classes, codes = factorise(np.array(values.categories, object)[used.classes])
        codes = codes[used.codes]
    else:
        classes, codes = factorise(labels)
    if classes.dtype.kind == "f" and (fractional := classes != np.round(classes)).any():
        raise InputError(
            f"y is continuous (it holds {shown(classes[fractional][0])}), but labels are needed."
        )
    if weights is not None and not (held := np.bincount(codes, weights) > 0).all():
        classes, codes = classes[held], np.maximum(np.cumsum(held) - 1, 0)[codes]
    return Labels(classes, codes)


def read_labels_among(classes: Array, values: Any, rows: int, weights: Weights = None) -> Labels:
    """Class labels as codes into known classes."""
    own = read_labels(values, rows, weights)
    places = {label: code for code, label in enumerate(classes.tolist())}
    if unknown := [label for label in own.classes.tolist() if label not in places]:
        raise InputError(
            f"y holds {listed(unknown)}, which is not among the classes {listed(classes)}. "
            "A model knows only the classes that its fit saw, or its first partial_fit was told of."
        )
    return Labels(classes, np.array([places[label] for label in own.classes.tolist()])[own.codes])


def members_of(codes: Indices, classes: int) -> list[Indices]:
    """The positions of each class's rows."""
    order = np.argsort(codes.astype(np.min_scalar_type(classes)), kind="stable")  # a radix sort
    ends = np.cumsum(np.bincount(codes, minlength=classes)).tolist()
    return [order[start:stop] for start, stop in zip([0, *ends], ends, strict=False)]


def factorise(values: Array) -> Labels:
    """The distinct values in order, and each value's place among them."""
    if values.dtype.kind == "i" and int(values.max()) - int(low := values.min()) < len(values):
        shifted = np.subtract(values, low, dtype=np.intp)
        counts = np.bincount(shifted)
        (held,) = counts.nonzero()
        codes = shifted if held.size == counts.size else (np.cumsum(counts > 0) - 1)[shifted]
        return Labels((held + low).astype(values.dtype), codes)
    if values.dtype.kind == "O":
        cells = values.tolist()
        places = {label: code for code, label in enumerate(sorted(set(cells)))}
        codes = np.fromiter(map(places.__getitem__, cells), np.intp, len(cells))
        return Labels(np.array(list(places), dtype=object), codes)
    classes = np.unique(values)
    return Labels(classes, np.searchsorted(classes, values))


def _coded(values: Any, name: str) -> Any:
    """A pandas series of text as a column, so that no label is read by itself."""
    is_series = hasattr(values, "iloc") and values.ndim == 1 and len(values)
    if is_series and values.dtype.kind == "O" and type(values.iloc[0]) is str:
        return Column.from_pandas(name, values)
    return values


def _as_array(values: Any, name: str) -> tuple[Array, Array | None]:
    if hasattr(values, "isna") and (gaps := np.asarray(values.isna())).any():
        return gaps, gaps
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"{name} must hold one value for each row.") from None
    if array.ndim == 2 and array.shape[1] == 1 and name == "y":
        message = "A column-vector y was passed when a 1d array was expected; it was flattened."
        warnings.warn(message, recognisable(DataConversionWarning), stacklevel=5)
        values = array = array[:, 0]
    if array.ndim != 1 or array.dtype.kind == "c":
        raise InputError(
            f"{name} must hold one real value for each row, but has the shape {array.shape}."
        )
    if array.dtype.kind == "O" or (array.dtype.kind == "U" and isinstance(values, list | tuple)):
        cells = array.tolist() if array.dtype.kind == "O" else list(values)
        column = Column.from_cells(name, cells)  # refuses numbers mixed with text
        return (array if column.kind == "text" else column.values), column.missing
    return array, None
