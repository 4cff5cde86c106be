"""Types a file's columns and writes them as Parquet, a block of rows at a time.

The types that suit the first block are tried on all. If a later one changes them, the rest is only
surveyed, and the file is read once more.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import IO, Any, NamedTuple, TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from app.errors import InvalidData
from app.tables.cells import MARKS, Cells
from app.tables.options import FileOptions
from app.tables.sheets import LABEL, ReadAs, Sheet
from app.tables.survey import TYPES, Plan, Survey
from core.numerics.arrays import Mask

T = TypeVar("T")

_KINDS = {kind: name for name, kind in TYPES.items()}
_MOST_WARNINGS = 50


class Block(NamedTuple):
    """Some rows: every column, and the cells of those that hold text."""

    columns: list[Any]
    cells: Cells


class Source(NamedTuple):
    """A file that has been opened. Each call of `blocks` reads it anew, and may add warnings."""

    names: list[str]
    read_as: ReadAs
    blocks: Callable[[list[str]], Iterator[Block]]
    warnings: Sequence[str] = ()
    kept: Callable[[Mask], list[int]] | None = None
    """For a file of nothing but cells: the columns to keep, given which are not empty."""


class Written(NamedTuple):
    """What a stored table holds."""

    columns: list[dict[str, Any]]
    rows: int
    read_as: ReadAs
    warnings: list[str]


def write_sheet(sheet: Sheet, out: IO[bytes]) -> Written:
    """Write an svmlight file, which is typed already."""
    import pyarrow.parquet as pq

    pq.write_table(sheet.table, out)
    label = sheet.table[LABEL]
    column = {"name": LABEL, "type": _KINDS[label.type], "missing": label.null_count}
    return Written([column], sheet.table.num_rows, sheet.read_as, [])


def write_source(source: Source, options: FileOptions, out: IO[bytes]) -> Written:
    """Write any other."""
    survey, notes, writer, stale = None, list[str](), None, False
    with ExitStack() as cleanup:
        for block in ahead(source.blocks(notes)):
            if survey is None:
                separator = source.read_as.separator or ("," if source.kept else None)
                survey = Survey(
                    block.cells.counts.shape[1], separator, options.decimal, options.day_first
                )
            survey.add(block.cells)
            shape = (survey.plan(), source.kept(survey.filled) if source.kept else None)
            writer = writer or cleanup.enter_context(_Writer(source, *shape, out))
            if not (stale := stale or shape != (writer.plan, writer.kept)):
                writer.add(block)
    if survey is None or writer is None:
        raise InvalidData(
            "The file has no row of data."
            + " If its first row is one, add ?header=false." * bool(source.kept)
        )
    decimal = survey.decimal()
    if stale:
        with _Writer(source, *shape, out) as writer:
            for block in ahead(source.blocks([])):
                writer.add(block)
    if empty := len(source.names) - len(writer.columns):
        notes.append(f"Left out {empty} empty column(s) without a name.")
    if decimal == source.read_as.separator and not options.decimal:
        notes.append("Read the commas inside quoted numbers as decimal marks.")
    notes += survey.warnings(writer.plan, [source.names[j] for j in writer.texts])
    choices = {
        "decimal": MARKS[writer.plan.mark] if source.kept else None,
        "day_first": survey.day_first(),
    }
    read_as = source.read_as.model_copy(update=choices | {"missing": options.missing})
    return Written(
        writer.columns, survey.rows, read_as, [*source.warnings, *notes][:_MOST_WARNINGS]
    )


def ahead(items: Iterator[T]) -> Iterator[T]:
    """The same items, each made on another thread while the caller works on the one before."""
    with ThreadPoolExecutor(1, thread_name_prefix="reader") as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


class _Writer(ExitStack):
    def __init__(self, source: Source, plan: Plan, kept: list[int] | None, out: IO[bytes]) -> None:
        super().__init__()
        self._source, self.plan, self.kept, self._out = source, plan, kept, out
        self._parquet: Any = None
        self.columns: list[dict[str, Any]] = []
        self.texts: list[int] = []

    def add(self, block: Block) -> None:
        columns = list(block.columns)
        self.texts = [j for j, column in enumerate(columns) if column.type == pa.string()]
        for j, typed in zip(self.texts, self.plan.apply(block.cells), strict=True):
            as_it_is = self.kept is None and typed.type == pa.string()  # and so not trimmed
            columns[j] = pc.if_else(typed.is_valid(), columns[j], None) if as_it_is else typed
        kept = range(len(columns)) if self.kept is None else self.kept
        table = pa.Table.from_arrays(
            [columns[j] for j in kept], [self._source.names[j] for j in kept]
        )
        if self._parquet is None:
            self._open(table.schema)
        self._parquet.write_table(table)
        for described, column in zip(self.columns, table.columns, strict=True):
            described["missing"] += column.null_count

    def _open(self, schema: Any) -> None:
        import pyarrow.parquet as pq

        self._out.seek(0)
        self._out.truncate()
        self.columns = [{"name": f.name, "type": _KINDS[f.type], "missing": 0} for f in schema]
        coded = [c["name"] for c in self.columns if c["type"] in ("text", "integer")]
        self._parquet = self.enter_context(
            pq.ParquetWriter(
                self._out,
                schema,
                use_dictionary=coded,
                write_statistics=False,
                compression=dict.fromkeys(coded, "snappy"),
            )
        )
