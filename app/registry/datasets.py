"""Uploaded data sets."""

from datetime import UTC, datetime
from typing import IO, Any, NamedTuple

import sqlalchemy as sa
from pydantic import BaseModel

from app.errors import Conflict, NotFound
from app.registry.database import Database, new_id
from app.registry.objects import Objects, dataset_key
from app.registry.schema import UNFINISHED, datasets, jobs
from app.registry.store import Store
from app.tables.sheets import ReadAs, Sheet
from app.tables.storing import Written
from core.base.wording import shown


class DatasetSummary(BaseModel):
    """A data set, without its columns."""

    id: str
    filename: str
    rows: int
    read_as: ReadAs
    warnings: list[str]
    sha256: str
    created_at: datetime


class StoredDataset(NamedTuple):
    """All that is known of a data set without opening it."""

    summary: DatasetSummary
    columns: list[dict[str, Any]]
    """Without svmlight's indexed columns, which are all alike and can be millions."""

    @property
    def names(self) -> list[str]:
        """The name of each column."""
        return [column["name"] for column in self.columns] + self.summary.read_as.index_names()

    def open(
        self, store: Store, names: list[str] | None = None, rows: range | None = None
    ) -> Sheet:
        """Its rows, or some; if `names` are given, it may leave the other columns out."""
        with store.open(dataset_key(self.summary.id), self.summary.sha256) as file:
            return Sheet.from_parquet(file, self.summary.read_as, names, rows)


class Datasets:
    """Adds, finds and deletes data sets."""

    def __init__(self, database: Database, objects: Objects) -> None:
        self._database, self._objects = database, objects

    def add(self, parquet: IO[bytes], table: Written, filename: str) -> StoredDataset:
        """Keep a file that has been read, and written as Parquet."""
        id, columns = new_id(), table.columns
        with self._objects.adding(dataset_key(id), parquet) as (connection, sha256):
            summary = DatasetSummary(
                id=id,
                filename=filename,
                rows=table.rows,
                read_as=table.read_as,
                warnings=table.warnings,
                sha256=sha256,
                created_at=datetime.now(UTC),
            )
            record = summary.model_dump(mode="json")
            connection.execute(datasets.insert().values(id=id, record=record, columns=columns))
        return StoredDataset(summary, columns)

    def get(self, id: str) -> StoredDataset:
        """A data set by its id."""
        with self._database.reading() as connection:
            row = connection.execute(sa.select(datasets).where(datasets.c.id == id)).first()
        if row is None:
            raise no_such_dataset(id)
        return StoredDataset(DatasetSummary(**row.record), row.columns)

    def page(self, after: str | None, limit: int) -> list[DatasetSummary]:
        """The newest data sets that are older than `after`."""
        query = sa.select(datasets.c.record).order_by(datasets.c.id.desc()).limit(limit)
        with self._database.reading() as connection:
            records = connection.scalars(query.where(datasets.c.id < after) if after else query)
            return [DatasetSummary(**record) for record in records]

    def delete(self, id: str) -> None:
        """Remove a data set that no unfinished job needs."""
        self._objects.require_store()
        with self._database.writing() as connection:
            if job := connection.scalar(
                sa.select(jobs.c.id).where(UNFINISHED, jobs.c.dataset == id)
            ):
                raise Conflict(f"Job {job} needs this data set; wait for it or cancel it.")
            if not connection.execute(datasets.delete().where(datasets.c.id == id)).rowcount:
                raise no_such_dataset(id)
        self._objects.release([dataset_key(id)])


def no_such_dataset(id: str) -> NotFound:
    """The error for an unknown id."""
    return NotFound(f"There is no data set {shown(id)}.")
