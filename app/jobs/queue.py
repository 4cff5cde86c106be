"""The record of each job, from its submission to its deletion."""

import logging
import time
from datetime import datetime
from typing import IO, Any, Literal

import sqlalchemy as sa
from pydantic import BaseModel

from app import logs, specs
from app.errors import Conflict, KeyReused, NotFound, Unavailable
from app.jobs.dispatch import LONG, QUICK, Dispatch
from app.jobs.online import base_of
from app.jobs.requests import JobKind, JobRequest
from app.jobs.training import set_up
from app.registry.database import Database, new_id
from app.registry.datasets import Datasets, no_such_dataset
from app.registry.models import Models, find
from app.registry.objects import Objects, request_key
from app.registry.schema import UNFINISHED, datasets, jobs
from app.registry.store import Store, checksum
from app.registry.versions import Ref, Stored
from app.settings import Settings
from core.base.wording import shown

_log = logging.getLogger(__name__)
_QUICK_CELLS = 200_000


class JobRecord(BaseModel):
    """A job as it is stored."""

    id: str
    kind: JobKind
    model: str | None
    status: Literal["queued", "running", "succeeded", "failed", "cancelled"]
    progress: float
    created_at: datetime
    ended_at: datetime | None
    result: dict[str, Any] | None = None
    error: dict[str, str] | None = None


class JobQueue:
    """Takes jobs in, and answers for them."""

    def __init__(
        self,
        database: Database,
        dispatch: Dispatch,
        store: Store,
        objects: Objects,
        datasets: Datasets,
        models: Models,
        settings: Settings,
    ) -> None:
        self._database, self._store, self._settings = database, store, settings
        self._objects, self._datasets, self._models = objects, datasets, models
        self._dispatch = dispatch

    def submit(
        self, kind: JobKind, model: str | None, request: JobRequest, body: bytes, key: str | None
    ) -> JobRecord:
        """Check a request and queue it; return its job, or the key's first job."""
        own = {"kind": kind, "model": model, "request_sha256": checksum(body)}
        if earlier := self._admit(key, own):
            return earlier
        dataset = None if request.dataset is None else self._datasets.get(request.dataset)
        online = request.model_dump(include={"from_version", "keep"})
        base = base_of(self._models, str(model), online["from_version"]) if online else None
        # Behind a job that is still to make the model, there is nothing yet to check against.
        if not online or not self._is_being_made(str(model), base):
            set_up(
                request,
                dataset,
                base and base.version,
                self._store,
                self._settings,
                check_only=True,
            )
        cells = dataset.summary.rows * len(dataset.names) if dataset else len(body) // 8
        spec = getattr(request, "estimator", None) or getattr(request, "selector", None)
        queue = QUICK if cells * (specs.grid_size(spec) if spec else 1) <= _QUICK_CELLS else LONG
        return self._add(body, key, own, queue=queue, dataset=request.dataset, **online)

    def submit_archive(self, model: str, file: IO[bytes], key: str | None) -> JobRecord:
        """Queue the import of an archive."""
        own = {"kind": "import", "model": model, "request_sha256": checksum(file)}
        return self._admit(key, own) or self._add(file, key, own, queue=QUICK)

    def depth(self) -> dict[str, int]:
        """How many jobs are queued, and how many running."""
        counts = sa.select(jobs.c.status, sa.func.count()).where(UNFINISHED).group_by(jobs.c.status)
        with self._database.reading() as connection:
            return {"queued": 0, "running": 0} | dict(connection.execute(counts).all())

    def get(self, id: str) -> JobRecord:
        """A job by its id."""
        with self._database.reading() as connection:
            row = connection.execute(sa.select(jobs).filter_by(id=id)).first()
        if row is None:
            raise NotFound(f"There is no job {shown(id)}.")
        return JobRecord(**row._mapping)

    def page(self, after: str | None, limit: int) -> list[JobRecord]:
        """The newest jobs that are older than `after`, without their results."""
        query = (
            sa.select(*(c for c in jobs.c if c.name != "result"))
            .order_by(jobs.c.id.desc())
            .limit(limit)
        )
        with self._database.reading() as connection:
            rows = connection.execute(query.where(jobs.c.id < after) if after else query)
            return [JobRecord(**row._mapping) for row in rows]

    def cancel(self, id: str) -> JobRecord:
        """Stop a job. From here on it can publish nothing, and its worker will notice."""
        with self._database.writing() as connection:
            self._dispatch.end(connection, id, status="cancelled")
        job = self.get(id)
        if job.status != "cancelled":
            raise Conflict(f"The job has already {job.status}.")
        self._objects.release_job(id)
        return job

    def delete(self, id: str) -> None:
        """Forget a job that has ended, and its idempotency key."""
        if self.get(id).ended_at is None:
            raise Conflict("The job has not ended; wait for it or cancel it.")
        self._objects.release_job(id)
        with self._database.writing() as connection:
            connection.execute(jobs.delete().filter_by(id=id))

    def prune(self) -> None:
        """Delete the jobs that ended longer ago than they are kept."""
        oldest = time.time() - self._settings.job_retention_days * 86_400
        with self._database.reading() as connection:
            expired = connection.scalars(sa.select(jobs.c.id).where(jobs.c.ended_at < oldest)).all()
        for id in expired:
            self.delete(id)

    def _admit(self, key: str | None, own: dict[str, Any]) -> JobRecord | None:
        with self._database.reading() as connection:
            return self._earlier_or_room(connection, key, own)

    def _earlier_or_room(
        self, connection: sa.Connection, key: str | None, own: dict[str, Any]
    ) -> JobRecord | None:
        """The key's first job. If there is none, raises unless the queue has room for one more."""
        if earlier := _earlier(connection, key, own):
            return earlier
        waiting = connection.execute(sa.select(sa.func.count()).where(UNFINISHED)).scalar_one()
        if waiting >= self._settings.max_queue:
            raise Unavailable(
                f"The queue is full: FITSERVE_MAX_QUEUE is {self._settings.max_queue}. Try again."
            )
        return None

    def _add(
        self, body: bytes | IO[bytes], key: str | None, own: dict[str, Any], **columns: Any
    ) -> JobRecord:
        id, dataset = new_id(), sa.select(datasets.c.id).filter_by(id=columns.get("dataset"))
        with self._objects.adding(request_key(id), body) as (connection, _):
            if not (earlier := self._earlier_or_room(connection, key, own)):
                if columns.get("dataset") and not connection.scalar(dataset):
                    raise no_such_dataset(columns["dataset"])
                job = self._dispatch.add(connection, id=id, idempotency_key=key, **own, **columns)
        if earlier:
            self._objects.release([request_key(id)])
            return earlier
        self._dispatch.wake(job.queue)
        _log.info("Job queued", extra=logs.fields(job=id, kind=own["kind"], model=own["model"]))
        return JobRecord(**job._mapping)

    def _is_being_made(self, model: str, base: Stored | None) -> bool:
        making = sa.select(jobs.c.id).where(UNFINISHED, jobs.c.model == model)
        with self._database.reading() as connection:
            if connection.scalar(making.where(jobs.c.kind != "partial_fit") if base else making):
                return True
            return base is None and find(connection, Ref(model)) is not None


def _earlier(connection: sa.Connection, key: str | None, own: dict[str, Any]) -> JobRecord | None:
    """The job that a key was first used for."""
    if key is None:
        return None
    query = sa.select(jobs).filter_by(idempotency_key=key)
    if (row := connection.execute(query).first()) is None:
        return None
    if any(row._mapping[name] != value for name, value in own.items()):
        raise KeyReused(f"This Idempotency-Key was first sent with another request, job {row.id}.")
    return JobRecord(**row._mapping)
