"""The tensors of the Open Inference Protocol, as JSON values or as bytes."""

import math
import struct
from collections.abc import Sequence
from itertools import chain
from typing import Any, Literal, NotRequired

import numpy as np
from pydantic import NonNegativeInt, SkipValidation
from typing_extensions import TypedDict

from app.errors import InvalidData
from app.settings import Settings
from app.tables.features import Features, Schema, places_of
from app.tables.inline import number_matrix, read_inline
from app.tables.replies import jsonable
from core.base.table import default_names, require_distinct
from core.base.wording import shown
from core.numerics.arrays import Array

_TYPES = {
    "BOOL": np.dtype(bool),
    **{f"INT{8 * size}": np.dtype(f"<i{size}") for size in (1, 2, 4, 8)},
    **{f"UINT{8 * size}": np.dtype(f"<u{size}") for size in (1, 2, 4, 8)},
    **{f"FP{8 * size}": np.dtype(f"<f{size}") for size in (2, 4, 8)},
}
_NAMES = {kind: name for name, kind in _TYPES.items()}
Datatype: Any = Literal[(*_TYPES, "BYTES")]


class Tensor(TypedDict):
    """Its values are in `data`, row by row, or else in `parameters.binary_data_size` bytes that
    follow the JSON."""

    name: str
    shape: list[NonNegativeInt]
    datatype: Datatype
    parameters: NotRequired[dict[str, Any] | None]
    data: NotRequired[SkipValidation[list[Any]]]


def read_tensors(
    inputs: Sequence[Tensor], tail: memoryview, schema: Schema, settings: Settings
) -> Features:
    """One matrix under any name, or a tensor for each column."""
    values = []
    for tensor in inputs:
        if (tensor.get("parameters") or {}).get("content_type") == "base64":
            raise InvalidData(f"{shown(tensor['name'])} is in base64; send its text as it is.")
        if (size := (tensor.get("parameters") or {}).get("binary_data_size")) is None:
            values.append(_listed(tensor))
        elif type(size) is int and 0 <= size <= len(tail):
            values.append(_unpacked(tensor, tail[:size]))
            tail = tail[size:]
        else:
            raise InvalidData(
                f"The binary_data_size of {shown(tensor['name'])} is {shown(size)}, but "
                f"{len(tail)} bytes are left."
            )
    if tail:
        raise InvalidData(f"The body has {len(tail)} bytes that belong to no input.")
    width = len(schema.names)
    if len(inputs) == 1:
        shape, flat = inputs[0]["shape"], values[0]
        given = shape[1] if len(shape) == 2 else len(flat) if width > 1 else 1
        if given != width or len(shape) > 2:
            raise InvalidData(
                f"The input has the shape {shape}, but the model takes [rows, {width}], or an "
                "input for each of its columns."
            )
        if schema.takes_matrix and (numbers := _numbers(flat)) is not None:
            return Features(numbers.reshape(-1, width), schema.names)
        flat = _cells(flat)
        return read_inline(
            [flat[at : at + width] for at in range(0, len(flat), width)], None, schema, settings
        )
    require_distinct(names := [tensor["name"] for tensor in inputs])
    unnamed = (
        len(names) == width
        and schema.names == default_names(width)
        and set(names) != set(schema.names)
    )
    places = range(width) if unnamed else places_of(schema.names, names, "The request")
    for place in places:
        if (
            len(values[place]) != len(values[places[0]])
            or math.prod(inputs[place]["shape"][1:]) != 1
        ):
            raise InvalidData(
                f"{shown(names[place])} has the shape {inputs[place]['shape']}, but each of "
                "several inputs is one column, and all have one length."
            )
    rows = list(map(list, zip(*(_cells(values[place]) for place in places), strict=True)))
    return read_inline(rows, None, schema, settings)


def datatype_of(values: Array) -> str:
    """The protocol's name for the type of an array."""
    return _NAMES.get(values.dtype, "BYTES")


def write_tensor(name: str, values: Array, binary: bool) -> tuple[dict[str, Any], bytes]:
    """A tensor of two axes, and the bytes that are to follow the JSON."""
    kind, flat = datatype_of(values), values.ravel()
    tensor = {"name": name, "shape": [len(values), flat.size // len(values)], "datatype": kind}
    texts = (
        [cell if type(cell) is str else "" if cell is None else str(cell) for cell in flat.tolist()]
        if kind == "BYTES"
        else None
    )
    if not binary:
        return tensor | {"data": jsonable(flat) if texts is None else texts}, b""
    packed = (
        flat.tobytes()
        if texts is None
        else b"".join(len(own).to_bytes(4, "little") + own for own in map(str.encode, texts))
    )
    return tensor | {"parameters": {"binary_data_size": len(packed)}}, packed


def _numbers(values: Any) -> Array | None:
    if isinstance(values, np.ndarray):
        return None if values.dtype == bool else values.astype(float)
    return number_matrix([values], len(values))


def _cells(values: Any) -> list[Any]:
    return list(values.tolist()) if isinstance(values, np.ndarray) else values


def _listed(tensor: Tensor) -> list[Any]:
    data = tensor.get("data")
    if type(data) is not list:
        raise InvalidData(f"The input {shown(tensor['name'])} needs data, as a list.")
    if data and type(data[0]) is list:
        if {len(row) if type(row) is list else None for row in data} != {*tensor["shape"][1:]}:
            raise InvalidData(
                f"The rows of {shown(tensor['name'])} do not have its shape, {tensor['shape']}."
            )
        data = list(chain.from_iterable(data))
    _require_count(tensor, len(data))
    return data


def _unpacked(tensor: Tensor, packed: memoryview) -> Any:
    if (kind := _TYPES.get(tensor["datatype"])) is not None:
        _require_count(tensor, len(packed) / kind.itemsize)
        return (
            np.frombuffer(packed, np.uint8) != 0
            if kind.kind == "b"
            else np.frombuffer(packed, kind)
        )
    texts, at = [], 0
    try:
        while at < len(packed):
            (size,) = struct.unpack_from("<I", packed, at)
            texts.append(struct.unpack_from(f"{size}s", packed, at + 4)[0].decode())
            at += 4 + size
    except (struct.error, UnicodeDecodeError):
        raise InvalidData(
            f"Item {len(texts)} of {shown(tensor['name'])} is not UTF-8 text after its length."
        ) from None
    _require_count(tensor, len(texts))
    return texts


def _require_count(tensor: Tensor, count: float) -> None:
    if not count or len(tensor["shape"]) > 8 or count != math.prod(tensor["shape"]):
        raise InvalidData(
            f"The input {shown(tensor['name'])} has {count:g} values, and the shape "
            f"{tensor['shape'][:9]}."
        )
