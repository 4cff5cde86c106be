"""Reads an uploaded file, or a table sent as a request's body."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Literal

import pyarrow as pa
from charset_normalizer import from_bytes

from app.errors import InvalidData
from app.settings import Settings
from app.tables.csv_reader import CsvOptions, read_csv
from app.tables.limits import require_dense_fits
from app.tables.sheets import ReadAs, Sheet
from app.tables.svmlight import looks_like_svmlight, read_svmlight
from core.base.table import require_distinct, shown

_OTHER_FORMATS = {
    ".xlsx",
    ".xls",
    ".parquet",
    ".arrow",
    ".feather",
    ".json",
    ".jsonl",
    ".gz",
    ".zip",
}


class FileOptions(CsvOptions):
    """Overrides for what would be inferred from a file."""

    format: Literal["csv", "svmlight"] | None = None
    encoding: str | None = None
    """A text encoding such as cp1251. UTF-8, UTF-16 and Windows-1252 are recognised."""


def read_file(
    data: bytes, filename: str, options: FileOptions, settings: Settings, wanted: Sequence[str] = ()
) -> Sheet:
    """A CSV or svmlight file. If it is for a model, `wanted` names that model's columns."""
    suffix = PurePosixPath(filename).suffix.lower()
    if options.format is None and suffix in _OTHER_FORMATS:
        raise InvalidData(f"A {suffix} file cannot be read; send CSV or svmlight.")
    text, encoding = _decode(data, options.encoding)
    if not text.strip():
        raise InvalidData("The file is empty.")
    if (nul := text.find("\0")) >= 0:
        line = text.count("\n", 0, nul) + 1
        raise InvalidData(f"Line {line} holds a NUL byte, so this is not a CSV or svmlight file.")
    if re.match(r'\s*(\[\s*[\[{]|\{\s*"|--.*\r\nContent-Disposition)', text):
        raise InvalidData(
            "The body is not a CSV or svmlight file. Send the file's own bytes, not a form."
        )
    if options.format == "svmlight" or (options.format is None and looks_like_svmlight(text)):
        sheet = read_svmlight(text, settings)
    else:
        sheet = read_csv(text, options, settings, wanted)
    sheet.read_as.encoding = encoding
    return sheet


def read_arrow(data: bytes, settings: Settings) -> Sheet:
    """An Arrow IPC stream."""
    try:
        table = pa.ipc.open_stream(data).read_all()
        require_dense_fits(settings, *table.shape)
        table.validate(full=True)
        require_distinct(table.column_names)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InvalidData(f"The body is not a valid Arrow stream: {error}") from None
    return Sheet(table, ReadAs(format="arrow"))


def _decode(data: bytes, encoding: str | None) -> tuple[str, str]:
    if encoding is None:
        match = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
        if match is None:
            raise InvalidData("The file is not text in a known encoding; name it with ?encoding=.")
        return str(match), match.encoding
    try:
        return data.decode(encoding).encode().decode("utf-8-sig"), encoding
    except (LookupError, ValueError) as error:
        raise InvalidData(
            f"The file cannot be read with encoding={shown(encoding)}: {error}"
        ) from None
