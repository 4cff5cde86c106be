"""Cuts a file of any size into bodies that a server takes, without reading its cells."""

import codecs
import gzip
import io
import re
from collections.abc import Iterator
from typing import IO, Any

_FIRST, _LATER = 2**18, 2**22
# Text up to a cell whose quotes are still open. A quote mark inside a cell opens nothing.
_CLOSED = re.compile(rb'(?:[^"]++|(?<=[^\s,;|])"|"(?:[^"]++|"")*+")*+')
_FILLED = re.compile(rb'[^\s,;|"]')


class TextParts:
    """Delimited or svmlight text, gzipped or not, in whole records."""

    def __init__(self, raw: io.BufferedReader) -> None:
        self._file: Any = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
        self.is_recoded = self._file.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
        if self.is_recoded:
            self._file = _Recoded(self._file)
        self._rest = b""

    def __iter__(self) -> Iterator[bytes]:
        size = _FIRST
        while more := self._file.read(size):
            text = b"".join((self._rest, more, self._file.readline(size)))
            end = last_boundary(text) if len(more) >= size else len(text)
            self._rest = text[end:]
            if end:
                size = _LATER
                yield text[:end]
        if self._rest.strip():
            yield self._rest


def last_boundary(text: bytes) -> int:
    """The end of the last line that is outside quotes and has a cell, or 0. A server takes empty
    rows at the end of a body for padding."""
    newline = b"\n" if b"\n" in text else b"\r"
    end = last = text.rfind(newline) + 1
    while end:
        closed = _CLOSED.match(text, 0, end) if b'"' in text else None
        if closed and closed.end() < end:
            if last - closed.end() > _FIRST:  # so long a cell is more likely a file without quoting
                return last
            end = text.rfind(newline, 0, closed.end()) + 1
            continue
        whole = end
        while end and not _FILLED.search(text, start := text.rfind(newline, 0, end - 1) + 1, end):
            end = start
        if end == whole:
            break
    return end


def heading(first: bytes, read_as: dict[str, Any]) -> bytes:
    """The lines above the rows, with which each later part must begin too."""
    lines, count = first.splitlines(True), read_as.get("skipped_lines", 0)
    if read_as.get("header"):
        top, count = count, count + 1
        while count < min(len(lines), top + 1000) and b"".join(lines[top:count]).count(b'"') % 2:
            count += 1
        count = count if count < min(len(lines), top + 1000) else top + 1
    return b"".join(lines[:count])


def arrow_parts(raw: IO[bytes]) -> Iterator[bytes]:
    """A Parquet file as Arrow streams."""
    import pyarrow as pa
    import pyarrow.parquet

    file = pyarrow.parquet.ParquetFile(raw)
    if not file.metadata.num_rows:
        raise ValueError("it has no rows")
    for batch in file.iter_batches(max(_LATER // 8 // file.metadata.num_columns, 1)):
        with pa.ipc.new_stream(sink := io.BytesIO(), batch.schema) as writer:
            writer.write_batch(batch)
        yield sink.getvalue()


class _Recoded:
    def __init__(self, file: Any) -> None:
        self._text = io.TextIOWrapper(file, "utf-16", newline="")

    def read(self, size: int) -> bytes:
        return self._text.read(size).encode()

    def readline(self, size: int) -> bytes:
        return self._text.readline(size).encode()
