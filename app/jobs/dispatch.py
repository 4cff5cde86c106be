"""Gives each unfinished job a workflow on one of DBOS's queues. The row is the truth about a job;
DBOS sees to it that a worker gets to the row, and again if that worker dies."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import sqlalchemy as sa
from dbos import DBOSClient, EnqueueOptions

from app.registry.database import Database, reporting
from app.registry.schema import UNFINISHED, jobs

APPLICATION = "fitserve"
WORKFLOW_VERSION = "1"
"""Pinned, so that an upgraded worker takes up the jobs that an older one left."""

QUICK, LONG, WAITING = "quick", "jobs", "waiting"
"""The queues: for small jobs, for the rest and for parts, and for jobs whose parts are out."""
JOB, PART = "job", "part"

_GOING = ("ENQUEUED", "PENDING")
_BARE: dict[str, Any] = {"load_input": False, "load_output": False}


class Dispatch:
    """A job has a new workflow for each `turn`, that is, whenever it moves to another queue."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self.client = DBOSClient(
            system_database_engine=database.engine if database.is_shared else None,
            system_database_url=database.url,
            application_name=APPLICATION,
            retry_connection_errors=False,
        )
        self.wake: Callable[[str], None] = lambda queue: None
        """Set by a worker in this process, so that a job need not wait for the next poll."""

    def add(self, connection: sa.Connection, **columns: Any) -> Any:
        """Insert a job. A `partial_fit` is held back until the earlier jobs on its model end."""
        held = columns["kind"] == "partial_fit" and _oldest(connection, columns["model"])
        fresh = {"status": "queued", "progress": 0, "attempts": 0, "created_at": time.time()}
        job = connection.execute(jobs.insert().values(**fresh, **columns).returning(jobs)).one()
        if not held:
            self._enqueue(connection, job)
        return job

    def move(self, connection: sa.Connection, job: Any, queue: str, **columns: Any) -> None:
        """Put a job at the back of a queue. Its present attempt can then change nothing."""
        moved = jobs.update().filter_by(id=job.id).values(queue=queue, turn=job.turn + 1, **columns)
        self._enqueue(connection, connection.execute(moved.returning(jobs)).one())

    def end(self, connection: sa.Connection, id: str, **columns: Any) -> None:
        """End a job, unless it has ended, and let the next one on its model go."""
        ending = jobs.update().where(UNFINISHED, jobs.c.id == id).returning(jobs.c.model)
        model = connection.scalar(ending.values(ended_at=time.time(), spread=None, **columns))
        if model and (following := _oldest(connection, model)):
            self._enqueue(connection, following)

    def hand_out(self, job: Any, count: int) -> list[str]:
        """Enqueue the parts of a job, where that has not been done, and return their workflows."""
        ids = [f"{_workflow_id(job)}-{part}" for part in range(count)]
        with self._database.writing() as connection:
            for part, id in enumerate(ids):
                options = _options(PART, LONG, id)
                self.client.enqueue_in_transaction(connection, options, job.id, job.turn, part)
        self.wake(LONG)
        return ids

    def results(self, ids: Sequence[str]) -> dict[str, Any]:
        """The result of each of those workflows that has ended; None if it was given up."""
        with reporting():
            found = self.client.list_workflows(workflow_ids=list(ids), load_input=False)
        return {own.workflow_id: own.output for own in found if own.status not in _GOING}

    def busy_workers(self) -> set[str]:
        """The executors that hold a workflow."""
        with reporting():
            held = self.client.list_workflows(status="PENDING", **_BARE)
        return {own.executor_id for own in held if own.executor_id}

    def mend(self) -> None:
        """Give a workflow to each job that has lost its own, as after a restore, and delete those
        that nothing needs."""
        with reporting():
            ended = self.client.list_workflows(
                status=["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"], **_BARE
            )
        ids = {own.workflow_id for own in ended}
        with self._database.writing() as connection:
            unfinished = connection.execute(sa.select(jobs).where(UNFINISHED).order_by(jobs.c.id))
            models, going = set(), set()
            for job in unfinished.all():
                if _workflow_id(job) in ids:
                    self.move(connection, job, job.queue, attempts=job.attempts + 1)
                elif job.kind != "partial_fit" or job.model not in models:
                    self._enqueue(connection, job)
                models.add(job.model)
                going.add(job.id)
        spent = [id for id in ids if id.partition("-")[0] not in going]
        with reporting():
            for first in range(0, len(spent), 500):
                self.client.delete_workflows(spent[first : first + 500])

    def _enqueue(self, connection: sa.Connection, job: Any) -> None:
        """It does nothing if the workflow exists."""
        options = _options(JOB, job.queue, _workflow_id(job))
        self.client.enqueue_in_transaction(connection, options, job.id, job.turn)


def _workflow_id(job: Any) -> str:
    return f"{job.id}-{job.turn}" if job.turn else str(job.id)


def _options(workflow: str, queue: str, id: str) -> EnqueueOptions:
    return {
        "workflow_name": workflow,
        "queue_name": queue,
        "workflow_id": id,
        "app_version": WORKFLOW_VERSION,
    }


def _oldest(connection: sa.Connection, model: str) -> Any:
    own = sa.select(jobs).where(UNFINISHED, jobs.c.model == model)
    return connection.execute(own.order_by(jobs.c.id).limit(1)).first()
