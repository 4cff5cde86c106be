"""A model's state as JSON. A value that JSON lacks is an object whose one key says what it is."""

import dataclasses
import datetime
import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from core.base.declaration import EXPORTED, parameters
from core.base.errors import FormatError, ParameterError
from core.base.estimator import Estimator, require_known_format
from core.base.forms import flaw_of
from core.base.wording import listed, shown
from core.feature_selection.scoring import SCORE_FUNCTIONS
from core.metrics.scorers import Scorer, get_scorer
from core.model_selection.splitters import Splitter
from core.numerics.arrays import Array

_KINDS = "biufUM"
_SPARSE: dict[str, Any] = {"csr_array": sp.csr_array, "csr_matrix": sp.csr_matrix}


def encode(value: Any, arrays: list[Array]) -> Any:
    """A value as JSON. Its arrays are added to `arrays`, and go by their places there."""

    def each(items: Any) -> list[Any]:
        return [encode(item, arrays) for item in items]

    def fields(named: dict[str, Any]) -> dict[str, Any]:
        return dict(zip(named, each(named.values()), strict=True))

    match value:
        case np.generic():
            return {"scalar": encode(np.asarray(value), arrays)}
        case float() if not math.isfinite(value):
            return {"float": str(value)}
        case None | bool() | int() | float() | str():
            return value
        case list() | range():
            return each(value)
        case tuple():
            return {"tuple": each(value)}
        case dict() if all(type(key) is str for key in value):
            return {"dict": fields(value)}
        case dict():
            return {"pairs": each(map(list, value.items()))}
        case slice():
            return {"slice": each((value.start, value.stop, value.step))}
        case datetime.datetime():
            return {"moment": value.isoformat()}
        case np.ma.MaskedArray():
            return {"masked": each((np.ma.getdata(value), np.ma.getmaskarray(value)))}
        case np.ndarray() if value.dtype == object:
            return {"objects": [value.shape, each(value.ravel().tolist())]}
        case np.ndarray() if value.dtype.kind in _KINDS:
            arrays.append(value)
            return {"array": len(arrays) - 1}
        case _ if type(value) in _SPARSE.values():
            parts = each((value.data, value.indices, value.indptr))
            return {"sparse": [type(value).__name__, value.shape, *parts]}
        case np.dtype() | type() if np.dtype(value).kind in "biuf":
            return {"number_type": np.dtype(value).name}
        case Scorer():
            return {"scorer": value.name}
        case partial() if value.func in SCORE_FUNCTIONS.values() and not value.args:
            return {"function": [value.func.__name__, fields(value.keywords)]}
        case _ if callable(value) and value in SCORE_FUNCTIONS.values():
            return {"function": [value.__name__, None]}
        case Estimator() if type(value) in _public(Estimator).values():
            state = value.__getstate__()
            state.pop("_container", None)
            return {"estimator": [type(value).__name__, fields(state)]}
        case Splitter() if type(value) in _public(Splitter).values():
            return {"splitter": [type(value).__name__, fields(vars(value))]}
    raise ParameterError(
        f"An archive holds only data and this library's own classes, so not {shown(value)}. "
        "joblib can save such a model."
    )


class Decoder:
    """Undoes `encode`, and checks each estimator before any of its code reads its state."""

    def __init__(self, array: Callable[[int], Array]) -> None:
        self._array = array
        self.estimators: list[Estimator] = []

    def decode(self, node: Any) -> Any:
        """The value that some JSON stands for."""
        match node:
            case list():
                return list(map(self.decode, node))
            case {"scalar": inner}:
                return self.decode(inner).reshape(())[()]
            case {"float": str(text)}:
                return float(text)
            case {"tuple": list(items)}:
                return tuple(self.decode(items))
            case {"dict": dict(named)}:
                return self._fields(named)
            case {"pairs": list(pairs)}:
                return dict(self.decode(pairs))
            case {"slice": list(ends)}:
                return slice(*self.decode(ends))
            case {"moment": str(text)}:
                return datetime.datetime.fromisoformat(text)
            case {"masked": [values, mask]}:
                return np.ma.MaskedArray(self.decode(values), self.decode(mask))
            case {"objects": [shape, list(cells)]}:
                return np.fromiter(self.decode(cells), object, len(cells)).reshape(shape)
            case {"array": int(number)} if (array := self._array(number)).dtype.kind in _KINDS:
                return np.asarray(array, array.dtype.newbyteorder("="), order="C")
            case {"sparse": [str(kind), [int(rows), int(columns)], *parts]}:
                return _sparse(kind, (rows, columns), *self.decode(parts))
            case {"number_type": str(name)} if np.dtype(name).kind in "biuf":
                return np.dtype(name).type
            case {"scorer": str(name)}:
                return get_scorer(name)
            case {"function": [str(name), None]}:
                return SCORE_FUNCTIONS[name]
            case {"function": [str(name), dict(options)]}:
                return partial(SCORE_FUNCTIONS[name], **self._fields(options))
            case {"splitter": [str(name), dict(given)]}:
                return _public(Splitter)[name](**self._fields(given))
            case {"estimator": [str(name), dict(state)]}:
                self.estimators.append(_restored(name, self._fields(state)))
                return self.estimators[-1]
            case dict():
                raise FormatError(f"The archive is damaged: {shown(node)} stands for nothing.")
        return node

    def _fields(self, named: dict[str, Any]) -> dict[str, Any]:
        return {key: self.decode(item) for key, item in named.items()}


@cache
def _public(base: type) -> dict[str, Any]:
    """The subclasses that the package exports."""
    return {
        name: cls
        for name, cls in EXPORTED.items()
        if isinstance(cls, type) and issubclass(cls, base) and cls is not base
    }


def _sparse(kind: str, shape: tuple[int, int], data: Array, indices: Array, starts: Array) -> Any:
    matrix = _SPARSE[kind]((data, indices, starts), shape=shape)
    matrix.check_format(full_check=True)
    if (matrix.indptr[1:] < matrix.indptr[:-1]).any():  # SciPy skips this without stored values
        raise FormatError("The archive is damaged: the rows of a sparse matrix overlap.")
    matrix.sum_duplicates()
    return matrix


def _restored(name: str, state: dict[str, Any]) -> Estimator:
    if (cls := _public(Estimator).get(name)) is None:
        raise FormatError(f"The archive holds a {shown(name)}, which this release does not have.")
    require_known_format(name, state["_format"])
    declared = dataclasses.fields(cls)
    if unknown := sorted(state.keys() - {"_format", *(field.name for field in declared)}):
        raise FormatError(f"The archive gives {name} {listed(unknown)}, which it does not have.")
    model: Estimator = cls.__new__(cls)
    vars(model).update({key: value for key, value in state.items() if key != "_format"})
    model.check_params()
    if vars(model).keys() - {parameter.name for parameter in parameters(cls)}:
        if flaw := flaw_of(model):
            raise FormatError(f"The archive is damaged: in its {name}, {flaw}.")
        model._derive()
    return model
