"""Cuts a file of delimited UTF-8 text into blocks of whole records, and those into cells."""

import os
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from app.errors import InvalidData, TooLarge
from app.tables.csv_layout import Layout, records
from app.tables.scanning import scan_records
from core.base.table import default_names

_LONGEST_RECORD = 2**26


class OpenQuote(InvalidData):
    """Left open, a quote mark would swallow rows without a word."""


def blocks_of(
    file: IO[bytes], start: int, separator: str, quoted: bool, size: int
) -> Iterator[tuple[int, Any, bool]]:
    """From a byte on: where each block starts, its bytes, and whether it is the last."""
    end, rest = file.seek(0, os.SEEK_END), b""
    while start < end:
        file.seek(start + len(rest))
        data = rest + file.read(max(size, len(rest)))
        if last := start + len(data) == end:
            data = data.rstrip(b"\r\n\x1a") + b"\n"
        if (nul := data.find(b"\0")) >= 0:
            raise InvalidData(
                f"Line {line_at(file, start + nul)} holds a NUL byte, so this is not a text file."
            )
        if separator == " " or (quoted and b'"' in data):
            out = np.empty(len(data), np.uint8)
            read, written, fault, open_still = scan_records(
                np.frombuffer(data, np.uint8), ord(separator), quoted, out
            )
            if fault >= 0 and (last or not open_still or len(data) - fault > _LONGEST_RECORD):
                raise OpenQuote(
                    f"Line {line_at(file, start + fault)} has a quote mark that is not closed "
                    "where its cell ends."
                )
            block = out.data[:written]
        else:
            read = (data.rfind(b"\n") + 1) or data.rfind(b"\r", 0, -1) + 1
            block = memoryview(data)[:read]
        if len(rest := data[read:]) > _LONGEST_RECORD:
            raise TooLarge(
                f"Line {line_at(file, start + read)} is longer than {_LONGEST_RECORD >> 20} MB."
            )
        if read and data != b"\n":
            yield start, block, last
        start = end if last else start + read


def cut(file: IO[bytes], start: int, block: Any, layout: Layout) -> list[Any]:
    """The columns of a block, every cell as text."""
    names = default_names(layout.width)
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(block),
            # One block, so that no row is too long for it.
            pyarrow.csv.ReadOptions(
                column_names=names, block_size=len(block) + 1, use_threads=False
            ),
            pyarrow.csv.ParseOptions(
                delimiter=layout.separator,
                quote_char='"' if layout.quoted else False,
                # In a file of one column, an empty line is a missing value.
                ignore_empty_lines=layout.width > 1,
                invalid_row_handler=lambda row: (
                    "error" if row.text.strip(f" \t{layout.separator}") else "skip"
                ),
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid as error:
        raise _explained(error, bytes(block), line_at(file, start), layout) from None
    return list(table.columns)


def line_at(file: IO[bytes], offset: int) -> int:
    """The number of the line that holds a byte."""
    file.seek(0)
    feeds = returns = 0
    while part := file.read(min(offset - file.tell(), 2**22)):
        feeds, returns = feeds + part.count(b"\n"), returns + part.count(b"\r")
    return 1 + (feeds or returns)


def _explained(error: Exception, block: bytes, line: int, layout: Layout) -> InvalidData:
    try:
        text = block.decode()
    except UnicodeDecodeError as fault:
        line += block.count(b"\n", 0, fault.start)
        return InvalidData(
            f"Line {line} is not UTF-8, as those before it are; name one ?encoding=."
        )
    for above, _, cells in records(text, layout.separator, layout.quoted):
        if len(cells) != layout.width:
            return InvalidData(
                f"Line {line + above} has {len(cells)} cell(s), but line "
                f"{layout.skipped_lines + 1} has {layout.width}."
            )
    return InvalidData(f"The file cannot be read as CSV: {error}")
