"""Takes jobs off the durable queue, and takes them up again after a crash."""

import asyncio
import logging
import threading
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

from dbos import DBOS
from filelock import FileLock, Timeout

from app.errors import ServiceError, Unavailable
from app.jobs.outcomes import Task
from app.jobs.pool import Pool
from app.jobs.queue import APPLICATION, QUEUE, WORKFLOW, WORKFLOW_VERSION, JobQueue
from app.registry.objects import Objects
from app.settings import Settings

T = TypeVar("T")

_log = logging.getLogger(__name__)
_POLL_SECONDS = 0.5


class Worker:
    """DBOS recovers only the jobs of its own executor id. So a data folder has one worker at a
    time, under a file lock and with a lasting id, and any other stands by."""

    def __init__(
        self, queue: JobQueue, objects: Objects, settings: Settings, stopping: threading.Event
    ) -> None:
        self._queue, self._settings, self._stopping = queue, settings, stopping
        self._objects = objects
        self._thread = threading.Thread(target=self._serve, name="worker", daemon=True)
        self._ends: dict[str, asyncio.Event] = {}

    def start(self) -> None:
        """Begin in the background."""
        self._thread.start()

    def stop(self) -> None:
        """End the children. Their jobs stay unfinished, and run again at the next start."""
        self._stopping.set()
        self._thread.join()

    def wait(self) -> None:
        """Block for as long as it runs."""
        while self._thread.is_alive():
            time.sleep(_POLL_SECONDS)

    def check(self) -> None:
        """Raise `Unavailable` if it has died."""
        if not self._thread.is_alive():
            raise Unavailable("The job worker has stopped; see the log.")

    def _serve(self) -> None:
        lock = FileLock(self._settings.data_dir / "worker.lock")
        while not self._stopping.is_set():
            try:
                with lock.acquire(timeout=_POLL_SECONDS, poll_interval=_POLL_SECONDS / 2):
                    self._execute()
            except Timeout:
                continue

    def _execute(self) -> None:
        pool = Pool(self._settings)
        DBOS(
            config={
                "name": APPLICATION,
                "system_database_url": self._settings.database,
                "application_version": WORKFLOW_VERSION,
                "executor_id": "data-folder",
                "log_level": "WARNING",
            }
        )

        @DBOS.step(name="run")
        async def run(id: str) -> None:
            await self._run(id, pool)

        @DBOS.workflow(name=WORKFLOW)
        async def job(id: str) -> None:
            await run(id)

        self._queue.client.register_queue(
            QUEUE, worker_concurrency=self._settings.job_slots, polling_interval_sec=_POLL_SECONDS
        )
        threading.Thread(target=pool.warm_up, daemon=True).start()
        try:
            DBOS.launch()
            self._queue.wake = partial(DBOS.wake_queue, QUEUE)
            self._queue.wake()
            while not self._stopping.is_set():
                for chore in (self._queue.revive, self._queue.prune, self._objects.sweep):
                    _log_failure(chore)
                self._stopping.wait(self._settings.sweep_seconds)
        finally:
            self._queue.wake = lambda: None
            DBOS.destroy(destroy_registry=True)
            pool.close()

    async def _run(self, id: str, pool: Pool) -> None:
        queue = self._queue

        async def report(progress: float) -> None:
            with suppress(Unavailable):
                await asyncio.to_thread(queue.report, id, progress)

        self._ends[id] = ended = asyncio.Event()
        try:
            if task := await asyncio.to_thread(queue.start, id):
                if task.kind == "partial_fit":
                    await self._continue(task, pool, report)
                else:
                    await _persist(partial(queue.succeed, task, await pool.run(task, report)))
        except Exception as error:
            # A signal to the whole process group can reach the child first. If the shutdown broke
            # the job, it is left to run again.
            grace = 1 if isinstance(error, Unavailable) else 0
            if await asyncio.to_thread(self._stopping.wait, grace):
                await asyncio.Future()
            if not isinstance(error, ServiceError):
                _log.exception("Job %s failed", id)
                error = ServiceError("The job failed unexpectedly; see the log.")
            await _persist(partial(queue.fail, id, error))
        finally:
            self._ends.pop(id, None)
            ended.set()
            if not self._stopping.is_set():
                await asyncio.to_thread(_log_failure, partial(queue.tidy, id))
                # The slot counts as free only once DBOS has recorded this workflow's end.
                asyncio.get_running_loop().call_later(0.02, queue.wake)

    async def _continue(
        self, task: Task, pool: Pool, report: Callable[[float], Awaitable[None]]
    ) -> None:
        """Apply a batch to the newest version, after the earlier jobs that this worker holds.

        Waiting for any other could deadlock, so publishing checks that the version is the newest
        still, and the batch is applied again if it is not.
        """
        queue = self._queue
        for earlier in await asyncio.to_thread(queue.ahead_of, task):
            if ended := self._ends.get(earlier):
                await ended.wait()
        while True:
            task = await asyncio.to_thread(queue.with_base, task)
            try:
                outcome = await pool.run(task, report)
            except Unavailable:  # another job may have pruned the version meanwhile
                if (await asyncio.to_thread(queue.with_base, task)).base == task.base:
                    raise
                continue
            if await _persist(partial(queue.succeed, task, outcome)):
                return


async def _persist(write: Callable[[], T]) -> T:
    """Record a job's end, however long the database is down."""
    while True:
        try:
            return await asyncio.to_thread(write)
        except Unavailable:
            await asyncio.sleep(1)


def _log_failure(chore: Callable[[], None]) -> None:
    try:
        chore()
    except ServiceError as error:
        _log.warning("%s", error)
