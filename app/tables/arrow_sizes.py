"""Finds what compressed Arrow data would inflate to, without inflating it.

pyarrow checks a message's header, a FlatBuffers table, but does not show what is in it. The slots
are those of `Message.fbs` and `File.fbs` in the Arrow format.
"""

import struct
from collections.abc import Iterator
from typing import IO, Any

import pyarrow as pa

_HEADER, _DICTIONARY_DATA, _BUFFERS, _COMPRESSION = 2, 1, 2, 3
_FOOTER_LISTS = (2, 3)  # dictionaries and record batches
_EARLY_COMPRESSION = b"ARROW:experimental_compression"  # how it was marked before Arrow 1.0


def inflated_stream(source: bytes | IO[bytes]) -> int:
    """The bytes that the compressed buffers of an IPC stream hold; 0 if there are none."""
    return sum(map(_inflated, pa.ipc.MessageReader.open_stream(source)))


def inflated_file(file: IO[bytes]) -> int:
    """The same for an IPC file that pyarrow has opened, and whose footer is therefore sound."""
    file.seek(-10, 2)
    file.seek(-10 - (length := int.from_bytes(file.read(4), "little")), 2)
    footer, total = file.read(length), 0
    for slot in _FOOTER_LISTS:
        for (offset,) in _items(footer, _field(footer, _follow(footer, 0), slot), "<Q16x"):
            file.seek(min(offset, 2**62))
            total += _inflated(pa.ipc.read_message(pa.PythonFile(file, "r")))
    return total


def _inflated(message: Any) -> int:
    if (kind := message.type) not in ("record batch", "dictionary"):
        return 0
    header = message.metadata.to_pybytes()
    batch = _field(header, _follow(header, 0), _HEADER)
    batch = _field(header, batch, _DICTIONARY_DATA) if kind == "dictionary" else batch
    if not _field(header, batch, _COMPRESSION) and _EARLY_COMPRESSION not in header:
        return 0
    # Each buffer starts with its inflated length, or with -1 if it was left as it is.
    body = memoryview(message.body or b"")
    return sum(
        max(int.from_bytes(body[offset : offset + 8], "little", signed=True), length)
        for offset, length in _items(header, _field(header, batch, _BUFFERS), "<QQ")
        if length
    )


def _follow(data: bytes, place: int) -> int:
    return place + int.from_bytes(data[place : place + 4], "little")


def _field(data: bytes, table: int, slot: int) -> int:
    """Where a table's field of that number leads; 0 if it, or the table, is absent."""
    if not table:
        return 0
    slots = table - struct.unpack_from("<i", data, table)[0]
    if 4 + 2 * slot >= struct.unpack_from("<H", data, slots)[0]:
        return 0
    (offset,) = struct.unpack_from("<H", data, slots + 4 + 2 * slot)
    return _follow(data, table + offset) if offset else 0


def _items(data: bytes, vector: int, form: str) -> Iterator[tuple[int, ...]]:
    count = struct.unpack_from("<I", data, vector)[0] if vector else 0
    return struct.iter_unpack(form, data[vector + 4 : vector + 4 + count * struct.calcsize(form)])
