"""Writes results as JSON, CSV or Arrow."""

import re
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import scipy.sparse as sp

from app.tables.cells import DECIMAL
from core.numerics.arrays import Array

JSON, CSV, ARROW = "application/json", "text/csv", "application/vnd.apache.arrow.stream"

_LARGEST = sys.float_info.max


def jsonable(value: Any) -> Any:
    """A number, array or sparse matrix as `to_json` takes it. An infinity becomes finite."""
    if not isinstance(value, np.ndarray):
        if sp.issparse(value):
            matrix: Any = value
            parts = {
                name: jsonable(getattr(matrix, name)) for name in ("indptr", "indices", "data")
            }
            return {"shape": matrix.shape, **parts}
        value = value.item() if isinstance(value, np.generic) else value
        return min(max(value, -_LARGEST), _LARGEST) if isinstance(value, float) else value
    if value.dtype.kind == "f":
        return np.minimum(np.maximum(value, -_LARGEST, order="C"), _LARGEST)
    return np.ascontiguousarray(value) if value.dtype.kind in "ib" else value.tolist()


def to_json(document: Any) -> bytes:
    """The document's bytes, with NaN as null."""
    return orjson.dumps(document, option=orjson.OPT_SERIALIZE_NUMPY)


def columns_of(matrix: Array) -> list[Any]:
    """Each column for `to_table`. Numbers are converted all at once, which is far quicker."""
    if matrix.dtype.kind not in "fiu":
        return list(matrix.T)
    height, cells = len(matrix), matrix.T.ravel()
    whole = pa.array(cells, from_pandas=matrix.dtype.kind == "f" and bool(np.isnan(cells).any()))
    return [whole.slice(j * height, height) for j in range(matrix.shape[1])]


def to_table(columns: Mapping[str, Any], media_type: str) -> bytes:
    """NumPy or Arrow columns as CSV or as an Arrow stream, with NaN as a missing value."""
    arrays, sink = list(map(_column, columns.values())), pa.BufferOutputStream()
    if media_type == ARROW:
        table = pa.Table.from_arrays(arrays, list(columns))
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)
        return bytes(sink.getvalue())
    cells = [_inert(own) if own.type == pa.string() else own for own in arrays]
    names = _inert(pa.array(list(columns), pa.string())).to_pylist()
    # Alone on its line, a gap is written "", since readers skip a blank line and so lose the row.
    lone_gaps = len(cells) == 1 and cells[0].null_count
    if lone_gaps and cells[0].type == pa.string():
        cells = [cells[0].fill_null("")]
    pyarrow.csv.write_csv(pa.table(cells, names), sink)
    if not lone_gaps:
        return bytes(sink.getvalue())
    *quoted, numbers = bytes(sink.getvalue()).rpartition(b'"\n')
    return b"".join((*quoted, re.sub(rb"(?m)^\n", b'""\n', numbers)))


def _column(values: Any) -> Any:
    if isinstance(values, pa.Array):
        return values
    try:
        return pa.array(values, from_pandas=True)
    except pa.ArrowException:  # text among numbers
        return pa.array([None if cell is None or cell != cell else str(cell) for cell in values])


def _inert(text: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe; numbers do not."""
    quoted = pc.replace_substring_regex(text, r"^(\s*[=+@-]|[\t\r])", r"'\1", max_replacements=1)
    return pc.if_else(pc.match_substring_regex(text, f"^{DECIMAL}$"), text, quoted)
