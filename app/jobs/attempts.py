"""What a worker writes of a job. Only the newest attempt may, so that a worker which was taken
for dead changes nothing when it comes back."""

import logging
import time
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from app import logs
from app.errors import Conflict, ServiceError, Unavailable
from app.jobs.dispatch import LONG, QUICK, WAITING, Dispatch
from app.jobs.online import base_of
from app.jobs.outcomes import Outcome, Task
from app.jobs.spreading import Spread
from app.registry.database import Database
from app.registry.datasets import Datasets
from app.registry.models import Models, find
from app.registry.objects import Objects
from app.registry.schema import UNFINISHED, jobs, workers
from app.registry.versions import Ref

_log = logging.getLogger(__name__)
_MOST_INTERRUPTIONS = 5


class Superseded(Conflict):
    """The job has ended, or has gone to another attempt."""


class Attempts:
    """An attempt is the job's row as it was when the attempt began."""

    def __init__(
        self,
        database: Database,
        dispatch: Dispatch,
        objects: Objects,
        datasets: Datasets,
        models: Models,
    ) -> None:
        self._database, self._dispatch = database, dispatch
        self._objects, self._datasets, self._models = objects, datasets, models

    def current(self, id: str, turn: int) -> Any:
        """A job's row, if it is still unfinished and in that turn."""
        with self._database.reading() as connection:
            return _row(connection, id=id, turn=turn)

    def start(self, id: str, turn: int) -> Any:
        """Begin an attempt."""
        with self._database.writing() as connection:
            _row(connection, id=id, turn=turn)
            begin = (
                jobs.update()
                .filter_by(id=id)
                .values(status="running", attempts=jobs.c.attempts + 1)
            )
            job = connection.execute(begin.returning(jobs)).one()
        _log.info("Job started", extra=logs.fields(job=id, attempt=job.attempts, queue=job.queue))
        return job

    def task_of(self, job: Any) -> Task:
        """What a child is to do. A `partial_fit` continues the version that is the newest now."""
        if job.attempts - job.turn > _MOST_INTERRUPTIONS:
            raise Unavailable(
                f"The job was interrupted {_MOST_INTERRUPTIONS} times, and is given up."
            )
        with self._database.reading() as connection:
            count = connection.execute(sa.select(sa.func.count()).select_from(workers)).scalar_one()
        online = job.kind == "partial_fit"
        return Task(
            job.id,
            job.attempts,
            job.kind,
            job.model,
            job.request_sha256,
            self._datasets.get(job.dataset) if job.dataset else None,
            base_of(self._models, job.model, job.from_version) if online else None,
            may_spread=count > 1,
            spread=job.spread or {},
        )

    def report(self, job: Any, progress: float) -> None:
        """Record how far an attempt has come, or raise `Superseded`."""
        with self._database.reading() as connection:
            if progress < _own(connection, job).progress + 0.002:
                return
        with self._database.writing() as connection:
            _own(connection, job)
            connection.execute(jobs.update().filter_by(id=job.id).values(progress=progress))

    def give_way(self, job: Any) -> None:
        """If a small job is kept waiting, move this one, which only looked small, among the long
        ones, and raise `Superseded`."""
        kept = sa.select(jobs.c.id).filter_by(status="queued", queue=QUICK)
        behind = jobs.alias()
        held = sa.exists().where(
            behind.c.ended_at.is_(None), behind.c.model == jobs.c.model, behind.c.id < jobs.c.id
        )
        kept = kept.where(
            jobs.c.created_at < time.time() - 1, ~(held & (jobs.c.kind == "partial_fit"))
        )
        with self._database.reading() as connection:
            if not connection.scalar(kept.limit(1)):
                return
        self._move(job, LONG, status="queued")
        raise Superseded

    def spread(self, job: Any, spread: Spread) -> None:
        """Have a job wait, in no slot, for the parts that it has listed."""
        self._move(job, WAITING, spread=(job.spread or {}) | {"out": spread._asdict()})

    def gather(self, job: Any, stored: list[Any]) -> None:
        """Queue a job again, to go on from its parts' results."""
        spread = dict(job.spread)
        out = Spread(**spread.pop("out"))
        self._move(job, LONG, spread=spread | {out.stage: [out.first, *stored]})

    def succeed(self, job: Any, task: Task, outcome: Outcome) -> bool:
        """End a job and publish its model in one transaction, so that it happens at most once.

        Returns false, and changes nothing, if a `partial_fit` has been overtaken.
        """
        pruned: Sequence[str] = ()
        with self._models.changing(job.model) as connection:
            _own(connection, job)
            if job.kind == "partial_fit":
                newest = find(connection, Ref(job.model, job.from_version))
                if newest != (task.base.version.version if task.base else None):
                    return False
            document = outcome.reply
            if outcome.draft:
                version = self._models.publish(connection, job.model, outcome.draft)
                saved = {"model": version.model, "version": version.version}
                document = document | saved if document else version.model_dump(mode="json")
            self._dispatch.end(connection, job.id, status="succeeded", progress=1, result=document)
            if job.keep:
                pruned = self._models.prune(connection, job.model, job.keep)
        self._objects.release(pruned)
        _log.info("Job succeeded", extra=logs.fields(job=job.id))
        return True

    def fail(self, job: Any, error: ServiceError) -> None:
        """End a job with an error. If the error invites a retry, its key is free for that."""
        freed = {"idempotency_key": None} if isinstance(error, Unavailable) else {}
        with self._database.writing() as connection:
            _own(connection, job)
            told = {"code": error.code, "detail": str(error).encode(errors="replace").decode()}
            self._dispatch.end(connection, job.id, status="failed", error=told, **freed)
        _log.info("Job failed", extra=logs.fields(job=job.id, code=error.code))

    def _move(self, job: Any, queue: str, **columns: Any) -> None:
        with self._database.writing() as connection:
            self._dispatch.move(connection, _own(connection, job), queue, **columns)
        self._dispatch.wake(queue)


def _own(connection: sa.Connection, job: Any) -> Any:
    return _row(connection, id=job.id, turn=job.turn, attempts=job.attempts)


def _row(connection: sa.Connection, **equal: Any) -> Any:
    if row := connection.execute(sa.select(jobs).where(UNFINISHED).filter_by(**equal)).first():
        return row
    raise Superseded
