"""Reads JSON and JSON Lines, in the shapes that programs write a table in."""

import json
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import pyarrow as pa
from pydantic_core import from_json

from app.errors import InvalidData
from app.settings import Settings
from app.tables.cells import MISSING
from app.tables.inline import DOCUMENT_COLUMN
from app.tables.limits import require_dense_fits
from app.tables.sheets import Format
from app.tables.storing import Source
from app.tables.typed_files import typed_source
from core.base.wording import position, shown


def parse_items(data: bytes, lines: bool) -> tuple[Any, Format]:
    """The document or, of JSON Lines, the list of them."""
    try:
        if not lines:
            return from_json(data), "json"
    except ValueError as error:
        cause = str(error)
        if "trailing characters at line 1 " in cause or "trailing characters" not in cause:
            raise InvalidData(f"The file is not valid JSON: {error}.") from None
    items = []
    for number, line in enumerate(data.splitlines(), 1):
        try:
            items += [from_json(line)] if line.strip() else []
        except ValueError as error:
            raise InvalidData(
                f"Line {number} is not valid JSON: {str(error).replace('line 1 ', '')}."
            ) from None
    return items, "jsonl"


def are_rows(document: Any) -> bool:
    """Whether it is a list of lists, in which a header can only be told as in a CSV file."""
    return isinstance(document, list) and set(map(type, document)) == {list}


def columns_in(document: Any, settings: Settings) -> tuple[list[str], list[Sequence[Any]]]:
    """From records; documents; `columns` with `data` or `rows`; or a list or a mapping for each."""
    found = _columns(document, settings)
    if len({len(cells) for _, cells in found}) > 1:
        raise InvalidData("The columns of the JSON file differ in length.")
    return [name for name, _ in found], [cells for _, cells in found]


def open_columns(
    names: list[str],
    columns: list[Sequence[Any]],
    format: Format,
    missing: Sequence[str],
    settings: Settings,
) -> Source:
    """The columns, in the types of their values."""
    warnings: list[str] = []
    arrays = [_array(*column, missing, warnings) for column in zip(names, columns, strict=True)]
    table = pa.Table.from_arrays(arrays, names)
    source = typed_source(table.schema, lambda: iter(table.to_batches()), format, missing, settings)
    return source._replace(warnings=warnings)


def _columns(document: Any, settings: Settings) -> list[tuple[str, Sequence[Any]]]:
    if isinstance(document, dict):
        kinds = set(map(type, document.values()))
        rows = document.get("data") or document.get("rows", ())
        if isinstance(names := document.get("columns"), list) and are_rows(rows):
            for row, cells in enumerate(rows):
                if len(cells) != len(names):
                    raise InvalidData(
                        f"In the JSON file, {position(row)} has {len(cells)} values for "
                        f"{len(names)} columns."
                    )
            return list(zip(map(str, names), zip(*rows, strict=True), strict=True))
        lists = [
            v for v in document.values() if isinstance(v, list) and set(map(type, v)) == {dict}
        ]
        if len(lists) == 1:
            return _columns(lists[0], settings)
        if kinds == {list}:
            return list(document.items())
        if kinds != {dict}:
            return _columns([document], settings)
        keys = list(dict.fromkeys(chain.from_iterable(document.values())))
        require_dense_fits(settings, len(keys), len(document))
        # A record for each row's label: the labels are numbers, or each record mixes kinds.
        are_records = all(map(str.isdecimal, document)) or all(
            {str} < set(map(type, cells.values())) - {type(None)} for cells in document.values()
        )
        if are_records and not all(map(str.isdecimal, keys)):
            return _columns(list(document.values()), settings)
        return [(name, list(map(cells.get, keys))) for name, cells in document.items()]
    if not isinstance(document, list) or not document:
        raise InvalidData("The JSON file holds no table, such as a list of records.")
    if set(map(type, document)) == {str}:
        return [(DOCUMENT_COLUMN, document)]
    for row, item in enumerate(document):
        if not isinstance(item, dict):
            raise InvalidData(
                f"In the JSON file, {position(row)} is {shown(item)}, which is no record."
            )
    names = list(dict.fromkeys(chain.from_iterable(document)))
    require_dense_fits(settings, len(document), len(names))
    return [(name, [record.get(name) for record in document]) for name in names]


def _array(name: str, cells: Sequence[Any], missing: Sequence[str], warnings: list[str]) -> Any:
    kinds = set(map(type, cells)) - {type(None)}
    if nested := kinds & {list, dict}:
        row = next(row for row, cell in enumerate(cells) if type(cell) in nested)
        raise InvalidData(
            f"Found {shown(cells[row])} in {position(row, name)}, where a single value is needed."
        )
    if len(kinds) > 1 and not kinds <= {int, float}:
        # NaN is a gap among any values, as words are among numbers.
        has_numbers = any(type(c) is not str and c == c and c is not None for c in cells)
        gaps = {*MISSING, *missing} if has_numbers else set()
        cells = [None if cell != cell or cell in gaps else cell for cell in cells]
        kinds = set(map(type, cells)) - {type(None)}
    if len(kinds) < 2 or kinds == {int, float}:
        with suppress(OverflowError, pa.ArrowInvalid):
            return pa.array(cells)
    warnings.append(
        f"Column {shown(name)} mixes kinds of value, or has a huge integer, so it is text."
    )
    return pa.array(
        [cell if cell is None or type(cell) is str else json.dumps(cell) for cell in cells]
    )
