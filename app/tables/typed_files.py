"""Reads the files whose columns come with types: Parquet and Arrow."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

from app.errors import InvalidData
from app.settings import Settings
from app.tables.arrow_sizes import inflated_file, inflated_stream
from app.tables.cells import Cells, markers_in
from app.tables.limits import require_bytes_within, require_dense_fits, require_within
from app.tables.sheets import Format, ReadAs, Sheet
from app.tables.storing import Block, Source
from core.base.table import made_distinct, require_distinct
from core.base.wording import shown

_BLOCK_CELLS = 2**21
_TEXTS = (pa.string(), pa.large_string(), pa.string_view())
_INFLATED = "Once inflated, the file"
_ARROW = ReadAs(format="arrow")


def read_arrow(data: bytes, settings: Settings) -> Sheet:
    """A request's body, which is an Arrow IPC stream."""
    with _reporting("body is not a valid Arrow stream"):
        inflated = inflated_stream(data)
        require_bytes_within(settings, "max_upload_mb", inflated, "Once inflated, the body")
        return _read_stream(data, settings)


def read_plain_arrow(data: bytes, settings: Settings) -> Sheet | None:
    """`read_arrow`, unless the stream is compressed, and so may be far larger than it looks."""
    with _reporting("body is not a valid Arrow stream"):
        return None if inflated_stream(data) else _read_stream(data, settings)


def _read_stream(data: bytes, settings: Settings) -> Sheet:
    sheet = Sheet(pa.ipc.open_stream(data).read_all(), _ARROW)
    require_dense_fits(settings, sheet.table.num_rows, len(sheet.names))
    sheet.table.validate(full=True)
    require_distinct(sheet.names)
    return sheet


def open_parquet(file: IO[bytes], missing: Sequence[str], settings: Settings) -> Source:
    """A Parquet file."""
    import pyarrow.parquet as pq

    with _reporting(fault := "file is not whole Parquet"):
        schema, rows = (first := pq.ParquetFile(file)).schema_arrow, first.metadata.num_rows
        require_bytes_within(settings, "max_upload_mb", rows * len(schema), _INFLATED)
        # Repeated text stays coded until it is known how much of it there is.
        coded = [field.name for field in schema if field.type in _TEXTS]
        parquet = pq.ParquetFile(
            file, metadata=first.metadata, read_dictionary=coded, buffer_size=2**16
        )
    height = max(_BLOCK_CELLS // (len(schema) or 1), 1)
    return typed_source(
        schema, lambda: parquet.iter_batches(height), "parquet", missing, settings, fault
    )


def open_arrow(file: IO[bytes], missing: Sequence[str], settings: Settings) -> Source:
    """An Arrow IPC file, which Feather is too, or stream."""

    file.seek(0)
    has_footer = file.read(6) == b"ARROW1"

    def opened() -> tuple[Any, Iterator[Any]]:
        file.seek(0)
        if has_footer:
            reader = pa.ipc.open_file(file)
            return reader.schema, map(reader.get_batch, range(reader.num_record_batches))
        return (stream := pa.ipc.open_stream(file)).schema, iter(stream)

    with _reporting(fault := "file is not whole Arrow"):
        schema = opened()[0]
        file.seek(0)
        inflated = inflated_file(file) if has_footer else inflated_stream(file)
        require_bytes_within(settings, "max_upload_mb", inflated, _INFLATED)
        return typed_source(schema, lambda: opened()[1], "arrow", missing, settings, fault)


def typed_source(
    schema: Any,
    batches: Callable[[], Iterator[Any]],
    format: Format,
    missing: Sequence[str],
    settings: Settings,
    fault: str = "file cannot be read",
) -> Source:
    """Batches of Arrow columns. Text stays text, unless it is all dates."""
    require_within(settings, "max_columns", len(schema), "The number of columns")
    kept = [j for j, name in enumerate(schema.names) if not name.startswith("__index_level_")]
    if not kept:
        raise InvalidData("The file has no columns.")
    names = made_distinct([schema.names[j] for j in kept])
    height = max(_BLOCK_CELLS // len(kept), 1)

    def blocks(warnings: list[str]) -> Iterator[Block]:
        total = 0
        with _reporting(fault):
            for whole in batches():
                whole.validate(full=True)
                for batch in (whole.slice(top, height) for top in range(0, len(whole), height)):
                    total += sum(_size(batch.column(j)) for j in kept)
                    require_bytes_within(settings, "max_upload_mb", total, _INFLATED)
                    columns = [
                        _plain(name, batch.column(j), missing)
                        for name, j in zip(names, kept, strict=True)
                    ]
                    texts = [column for column in columns if column.type == pa.string()]
                    yield Block(columns, Cells(texts, len(batch), missing))

    notes = ["Left out the data frame's unnamed index."] * (len(kept) < len(schema))
    return Source(names, ReadAs(format=format, header=True), blocks, notes)


def _size(column: Any) -> int:
    if not pa.types.is_dictionary(column.type) or column.type.value_type not in _TEXTS:
        return max(int(column.nbytes), len(column))
    lengths = pc.binary_length(column.dictionary.cast(pa.large_string()))
    return len(column) + (pc.sum(lengths.take(column.indices)).as_py() or 0)


def _plain(name: str, column: Any, missing: Sequence[str]) -> Any:
    """A column in one of the five stored types."""
    kind, types = column.type, pa.types
    if types.is_dictionary(kind):
        return _plain(name, column.dictionary, missing).take(column.indices)
    if kind == pa.uint64() and (pc.max(column).as_py() or 0) >= 2**63:
        raise InvalidData(f"Column {shown(name)} has an integer of 2**63 or more; save it as text.")
    if kind in _TEXTS or types.is_time(kind):
        column = column.cast(pa.string())
    elif types.is_timestamp(kind) or types.is_date(kind):
        column = column.cast(pa.timestamp("us"), safe=False)
    elif types.is_duration(kind):
        seconds = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}[kind.unit]
        column = pc.divide(column.cast(pa.int64()).cast(pa.float64(), safe=False), seconds)
    elif (
        types.is_integer(kind)
        or types.is_floating(kind)
        or types.is_decimal(kind)
        or types.is_null(kind)
    ):
        column = column.cast(pa.int64() if types.is_integer(kind) else pa.float64())
        gaps = pc.is_in(
            column.cast(pa.float64(), safe=False), pa.array(markers_in(missing), pa.float64())
        )
        column = pc.if_else(pc.or_(gaps, column.is_null(nan_is_null=True)), None, column)
    elif not types.is_boolean(kind):
        raise InvalidData(
            f"Column {shown(name)} has the type {kind}; a cell must be a single value."
        )
    return pa.chunked_array([column])


@contextmanager
def _reporting(fault: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, EOFError, UnicodeError) as error:
        raise InvalidData(f"The {fault}, or is cut short or damaged: {str(error)[:200]}") from None
