"""The record of each job, from its submission to its deletion."""

import logging
import time
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import IO, Any, Literal

import sqlalchemy as sa
from dbos import DBOSClient
from pydantic import BaseModel

from app import logs
from app.errors import Conflict, KeyReused, NotFound, ServiceError, Unavailable
from app.jobs.online import base_of
from app.jobs.outcomes import Outcome, Task
from app.jobs.requests import JobKind, JobRequest
from app.jobs.training import set_up
from app.registry.database import Database, new_id
from app.registry.datasets import Datasets, no_such_dataset
from app.registry.models import Models, find
from app.registry.objects import Objects, artefact_key, request_key
from app.registry.schema import UNFINISHED, datasets, jobs
from app.registry.store import Store, checksum
from app.registry.versions import Ref, Stored
from app.settings import Settings
from core.base.table import shown

APPLICATION, QUEUE, WORKFLOW = "fitserve", "jobs", "job"
WORKFLOW_VERSION = "1"
"""Pinned, so that an upgraded worker takes up the jobs that an older one left."""

_log = logging.getLogger(__name__)
_MOST_ATTEMPTS = 5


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
    """The row is the truth about a job; DBOS sees to it that a worker gets to the row."""

    def __init__(
        self,
        database: Database,
        store: Store,
        objects: Objects,
        datasets: Datasets,
        models: Models,
        settings: Settings,
    ) -> None:
        self._database, self._store, self._settings = database, store, settings
        self._objects, self._datasets, self._models = objects, datasets, models
        self.client = DBOSClient(
            system_database_url=settings.database,
            application_name=APPLICATION,
            retry_connection_errors=False,
        )
        self.wake: Callable[[], None] = lambda: None
        """Set by a worker in this process, so that a job need not wait for the next poll."""

    def submit(
        self, kind: JobKind, model: str | None, request: JobRequest, body: bytes, key: str | None
    ) -> str:
        """Check a request and queue it; return the job's id, or that of the key's first job."""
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
        return self._add(body, key, own, dataset=request.dataset, **online)

    def submit_archive(self, model: str, file: IO[bytes], key: str | None) -> str:
        """Queue the import of an archive."""
        own = {"kind": "import", "model": model, "request_sha256": checksum(file)}
        return self._admit(key, own) or self._add(file, key, own)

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
            _end(connection, id, status="cancelled")
        job = self.get(id)
        if job.status != "cancelled":
            raise Conflict(f"The job has already {job.status}.")
        self.tidy(id)
        return job

    def delete(self, id: str) -> None:
        """Forget a job that has ended, and its idempotency key."""
        if self.get(id).ended_at is None:
            raise Conflict("The job has not ended; wait for it or cancel it.")
        self.tidy(id)
        with self._database.writing() as connection:
            connection.execute(jobs.delete().filter_by(id=id))

    def prune(self) -> None:
        """Delete the jobs that ended longer ago than they are kept."""
        oldest = time.time() - self._settings.job_retention_days * 86_400
        with self._database.reading() as connection:
            expired = connection.scalars(sa.select(jobs.c.id).where(jobs.c.ended_at < oldest)).all()
        for id in expired:
            self.delete(id)
        finished = self.client.list_workflows(status="SUCCESS", load_input=False, load_output=False)
        for workflow in finished:
            self.client.delete_workflow(workflow.workflow_id)

    def start(self, id: str) -> Task | None:
        """Mark a job as running, unless it has ended."""
        begin = _unfinished(id).values(status="running", attempts=jobs.c.attempts + 1)
        with self._database.writing() as connection:
            row = connection.execute(begin.returning(jobs)).first()
        if row is None:
            return None
        if row.attempts > _MOST_ATTEMPTS:
            raise Unavailable(f"The job was interrupted {_MOST_ATTEMPTS} times, and is given up.")
        dataset = self._datasets.get(row.dataset) if row.dataset else None
        return Task(id, row.attempts, row.kind, row.model, row.request_sha256, dataset)

    def ahead_of(self, task: Task) -> Sequence[str]:
        """The unfinished jobs on the same model that came earlier."""
        earlier = sa.select(jobs.c.id).where(
            UNFINISHED, jobs.c.model == task.model, jobs.c.id < task.id
        )
        with self._database.reading() as connection:
            return connection.scalars(earlier).all()

    def with_base(self, task: Task) -> Task:
        """A `partial_fit`, with the version that it continues as things stand."""
        with self._database.reading() as connection:
            from_version = connection.scalar(sa.select(jobs.c.from_version).filter_by(id=task.id))
        return task._replace(base=base_of(self._models, str(task.model), from_version))

    def report(self, id: str, progress: float) -> None:
        """Record how far a job has come. Raises `Conflict` if it was cancelled."""
        furthest = sa.case((jobs.c.progress < progress, progress), else_=jobs.c.progress)
        with self._database.writing() as connection:
            if not connection.execute(_unfinished(id).values(progress=furthest)).rowcount:
                raise Conflict(f"Job {id} was cancelled.")

    def succeed(self, task: Task, outcome: Outcome) -> bool:
        """End a job and publish its model in one transaction, so that it happens at most once.

        Returns false, and changes nothing, if a `partial_fit` has been overtaken
        and must run again.
        """
        pruned: Sequence[str] = ()
        with self._models.changing(task.model) as connection:
            job = connection.execute(
                sa.select(jobs).where(UNFINISHED, jobs.c.id == task.id)
            ).first()
            if job is None:
                return True
            if task.kind == "partial_fit":
                newest = find(connection, Ref(job.model, job.from_version))
                if newest != (task.base.version.version if task.base else None):
                    return False
            _end(connection, task.id, status="succeeded", progress=1)
            document = outcome.reply
            if task.model and outcome.draft:
                version = self._models.publish(connection, task.model, outcome.draft)
                saved = {"model": version.model, "version": version.version}
                document = document | saved if document else version.model_dump(mode="json")
            connection.execute(jobs.update().filter_by(id=task.id).values(result=document))
            if job.keep:
                pruned = self._models.prune(connection, job.model, job.keep)
        self._objects.release(pruned)
        _log.info("Job succeeded", extra=logs.fields(job=task.id))
        return True

    def fail(self, id: str, error: ServiceError) -> None:
        """End a job with an error. If the error invites a retry, its key is free for that."""
        freed = {"idempotency_key": None} if isinstance(error, Unavailable) else {}
        with self._database.writing() as connection:
            _end(
                connection,
                id,
                status="failed",
                error={"code": error.code, "detail": str(error)},
                **freed,
            )
        _log.info("Job failed", extra=logs.fields(job=id, code=error.code))

    def tidy(self, id: str) -> None:
        """If a job has ended, delete its request, and its artefact unless a version holds it."""
        artefacts = (artefact_key(id, attempt + 1) for attempt in range(_MOST_ATTEMPTS))
        self._objects.release([request_key(id), *artefacts])

    def _admit(self, key: str | None, own: dict[str, Any]) -> str | None:
        with self._database.reading() as connection:
            return self._earlier_or_room(connection, key, own)

    def _earlier_or_room(
        self, connection: sa.Connection, key: str | None, own: dict[str, Any]
    ) -> str | None:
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
    ) -> str:
        id, dataset = new_id(), columns.get("dataset")
        with self._objects.adding(request_key(id), body) as (connection, _):
            if not (earlier := self._earlier_or_room(connection, key, own)):
                if dataset and not connection.scalar(
                    sa.select(datasets.c.id).filter_by(id=dataset)
                ):
                    raise no_such_dataset(dataset)
                fresh = {
                    "status": "queued",
                    "progress": 0,
                    "attempts": 0,
                    "created_at": time.time(),
                }
                connection.execute(
                    jobs.insert().values(id=id, idempotency_key=key, **fresh, **own, **columns)
                )
                self._enqueue(connection, id)
        if earlier:
            self._objects.release([request_key(id)])
            return earlier
        self.wake()
        _log.info("Job queued", extra=logs.fields(job=id, kind=own["kind"], model=own["model"]))
        return id

    def _enqueue(self, connection: sa.Connection, id: str) -> None:
        self.client.enqueue_in_transaction(
            connection,
            {
                "workflow_name": WORKFLOW,
                "queue_name": QUEUE,
                "workflow_id": id,
                "app_version": WORKFLOW_VERSION,
            },
            id,
        )

    def revive(self) -> None:
        """Give a workflow to each unfinished job that has none, as after a restore."""
        with self._database.writing() as connection:
            for id in connection.scalars(sa.select(jobs.c.id).where(UNFINISHED)).all():
                self._enqueue(connection, id)

    def _is_being_made(self, model: str, base: Stored | None) -> bool:
        making = sa.select(jobs.c.id).where(UNFINISHED, jobs.c.model == model)
        with self._database.reading() as connection:
            if connection.scalar(making.where(jobs.c.kind != "partial_fit") if base else making):
                return True
            return base is None and find(connection, Ref(model)) is not None


def _unfinished(id: str) -> sa.Update:
    return jobs.update().where(UNFINISHED, jobs.c.id == id)


def _end(connection: sa.Connection, id: str, **values: Any) -> bool:
    return bool(connection.execute(_unfinished(id).values(ended_at=time.time(), **values)).rowcount)


def _earlier(connection: sa.Connection, key: str | None, own: dict[str, Any]) -> str | None:
    """The job that a key was first used for."""
    if key is None:
        return None
    query = sa.select(jobs.c.id, *(jobs.c[name] for name in own)).filter_by(idempotency_key=key)
    if (row := connection.execute(query).first()) is None:
        return None
    if tuple(row[1:]) != tuple(own.values()):
        raise KeyReused(f"This Idempotency-Key was first sent with another request, job {row.id}.")
    return str(row.id)
