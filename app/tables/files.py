"""Tells what a file is, and hands it to its reader."""

import codecs
import csv
import io
import os
import re
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, ExitStack
from pathlib import PurePosixPath
from typing import IO, Any

from app.errors import InvalidData
from app.settings import Settings
from app.tables.csv_reader import CsvFile, sample_of
from app.tables.features import Schema
from app.tables.json_reader import are_rows, columns_in, open_columns, parse_items
from app.tables.limits import require_bytes_within, require_json_within
from app.tables.options import FileOptions
from app.tables.sheets import Sheet
from app.tables.storing import Source, Written, write_sheet, write_source
from app.tables.svmlight import looks_like_svmlight, read_svmlight
from app.tables.typed_files import open_arrow, open_parquet
from app.tables.unpacking import NewFile, as_utf8, inflated
from app.tables.workbooks import read_workbook

_SIGNATURES = {
    b"PAR1": "parquet",
    b"ARROW1": "arrow",
    b"\xff\xff\xff\xff": "arrow",
    b"PK\x03\x04": "xlsx",
}
_SUFFIXES = {".feather": "arrow", ".ndjson": "jsonl"} | {
    f".{name}": name for name in ("xlsx", "parquet", "arrow", "json", "jsonl")
}
_OTHERS = {
    rb"\xd0\xcf\x11\xe0": "an old Excel file, or one with a password; save it as xlsx",
    rb"%PDF-": "a PDF file",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": "a picture",
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf": "compressed, but not with gzip",
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|\?xml)": "HTML or XML",
    rb"--.*\r\nContent-Disposition": "a form; send the file's own bytes",
}
_JSON = re.compile(r'\s*(\[\s*[\[{\]]|\{\s*["}]|\[\s*"|\[[\d\s.,-]*\]\s*$)')


def convert(
    file: IO[bytes],
    filename: str,
    options: FileOptions,
    settings: Settings,
    scratch: Callable[[], AbstractContextManager[IO[bytes]]],
    out: IO[bytes],
) -> Written:
    """Write an uploaded file to `out` as Parquet. `scratch` gives files for what comes between."""
    with ExitStack() as files:

        def new_file() -> IO[bytes]:
            return files.enter_context(scratch())

        plain, encoding = inflated(file, new_file, settings, "max_upload_mb"), None
        suffix = PurePosixPath(filename.lower().removesuffix(".gz")).suffix
        format = _format(plain, options.format, suffix)
        if format in ("parquet", "arrow"):
            reader = open_parquet if format == "parquet" else open_arrow
            opened: Source | Sheet = reader(plain, options.missing, settings)
        elif format == "xlsx":
            rows, sheet, notes = read_workbook(plain, options.sheet, settings)
            opened = _as_cells(rows, new_file(), options, settings)
            opened = opened._replace(warnings=[*notes, *opened.warnings])
            opened.read_as.format, opened.read_as.sheet = "xlsx", sheet
        else:
            text, encoding = as_utf8(plain, new_file, options.encoding)
            opened = _open_text(text, format, new_file, options, settings)
        opened.read_as.encoding, opened.read_as.gzip = encoding, plain is not file
        if isinstance(opened, Sheet):
            return write_sheet(opened, out)
        return write_source(opened, options, out)


def read_body(data: bytes, options: FileOptions, settings: Settings, schema: Schema) -> Sheet:
    """CSV or svmlight text that is sent to a model."""
    file = inflated(io.BytesIO(data), io.BytesIO, settings, "max_body_mb")
    if (format := _format(file, options.format, "")) in (None, "csv", "tsv", "svmlight"):
        file = as_utf8(file, io.BytesIO, options.encoding)[0]
        format = format or _text_format(file)
    if format == "svmlight":
        return read_svmlight(_whole(file, "svmlight", settings).decode(errors="replace"), settings)
    if format not in ("csv", "tsv"):
        raise InvalidData(
            f"The body is not a CSV file but {format}; send that type, or upload it as a data set."
        )
    return CsvFile(file, options, settings, schema).sheet()


def _open_text(
    file: IO[bytes],
    format: str | None,
    new_file: NewFile,
    options: FileOptions,
    settings: Settings,
) -> Source | Sheet:
    format = format or _text_format(file)
    if format == "svmlight":
        return read_svmlight(_whole(file, format, settings).decode(errors="replace"), settings)
    if format in ("csv", "tsv"):
        return CsvFile(file, options, settings).source()
    require_json_within(settings, text := _whole(file, "JSON", settings))
    document, found = parse_items(text, format == "jsonl")
    del text
    notes = []
    if not are_rows(document):
        names, columns = columns_in(document, settings)
        if len(names) < 2 or any(set(map(type, cells)) - {str, type(None)} for cells in columns):
            return open_columns(names, columns, found, options.missing, settings)
        document = [names, *zip(*columns, strict=True)]
        options = options.model_copy(update={"header": True, "skip_lines": 0, "drop_total": False})
        notes.append("Every value is a string, so the columns are typed as a CSV file's are.")
    source = _as_cells(document, new_file(), options, settings)
    source.read_as.format = found
    return source._replace(warnings=[*notes, *source.warnings])


def _format(file: IO[bytes], stated: str | None, suffix: str) -> str | None:
    """The format, where an option, the first bytes or the name says it."""
    file.seek(0)
    head = file.read(1024)
    found = next((name for start, name in _SIGNATURES.items() if head.startswith(start)), None)
    for pattern, what in _OTHERS.items() if not stated else ():
        if re.match(pattern, head):
            raise InvalidData(f"The file is not a table that can be read: it is {what}.")
    claimed = stated or _SUFFIXES.get(suffix)
    if claimed != found and (claimed in _SIGNATURES.values() or (stated and found)):
        claim = f"format={stated}" if stated else f"the name ends in {suffix}"
        raise InvalidData(f"The file is {found or f'not {claimed}'}, but {claim}.")
    return found or claimed


def _text_format(file: IO[bytes]) -> str:
    head = sample_of(file)[1][:200_000].decode(errors="replace")
    if not head.strip():
        raise InvalidData("The file is empty.")
    return "json" if _JSON.match(head) else "svmlight" if looks_like_svmlight(head) else "csv"


def _whole(file: IO[bytes], kind: str, settings: Settings) -> bytes:
    require_bytes_within(
        settings, "max_body_mb", file.seek(0, os.SEEK_END), f"The {kind} file, which is read whole,"
    )
    file.seek(0)
    return file.read().removeprefix(codecs.BOM_UTF8)


def _as_cells(
    rows: Iterable[list[Any]], file: IO[bytes], options: FileOptions, settings: Settings
) -> Source:
    """Rows of values by way of CSV, so that a title, a header and the rest are told alike."""
    text = io.StringIO()

    def spelled(number: float) -> str:
        return repr(number).removesuffix(".0").replace(".", options.decimal or ".")

    csv.writer(text).writerows(
        [spelled(cell) if type(cell) is float else cell for cell in row] for row in rows
    )
    file.write(text.getvalue().encode())
    source = CsvFile(file, options.model_copy(update={"separator": ","}), settings).source()
    source.read_as.separator = None
    return source
