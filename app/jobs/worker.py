"""Takes jobs off the durable queues, and takes up those of a worker that has died."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from typing import Any

from dbos import DBOS
from filelock import FileLock, Timeout

from app import logs
from app.errors import ServiceError, Unavailable
from app.jobs.dispatch import (
    APPLICATION,
    JOB,
    LONG,
    PART,
    QUICK,
    WAITING,
    WORKFLOW_VERSION,
    Dispatch,
)
from app.jobs.heartbeat import BEAT_SECONDS, Heartbeat
from app.jobs.pool import Pool
from app.jobs.runner import Runner
from app.registry.database import Database
from app.settings import Settings

_log = logging.getLogger(__name__)
_POLL_SECONDS = 0.25


class Worker:
    """DBOS recovers the workflows of an executor by its id. On PostgreSQL each worker has its own,
    and a heartbeat. On SQLite there is one worker at a time, under a file lock and with a lasting
    id, and any other stands by."""

    def __init__(
        self,
        database: Database,
        dispatch: Dispatch,
        runner: Runner,
        chores: Sequence[Callable[[], None]],
        settings: Settings,
        stopping: threading.Event,
    ) -> None:
        self._database, self._dispatch, self._runner = database, dispatch, runner
        self._chores, self._settings, self._stopping = chores, settings, stopping
        self._is_failing = False
        self._thread = threading.Thread(target=self._serve, name="worker", daemon=True)

    def start(self) -> None:
        """Begin in the background."""
        self._thread.start()

    def stop(self) -> None:
        """End the children. Their jobs stay unfinished, for another worker or the next start."""
        self._stopping.set()
        self._thread.join(25)

    def wait(self) -> None:
        """Block for as long as it runs."""
        while self._thread.is_alive():
            time.sleep(_POLL_SECONDS)

    def check(self) -> None:
        """Raise `Unavailable` if it has died or cannot start."""
        if self._is_failing or not self._thread.is_alive():
            raise Unavailable("The job worker has stopped; see the log.")

    def _serve(self) -> None:
        lock, shared = FileLock(self._settings.data_dir / "worker.lock"), self._database.is_shared
        threading.Thread(target=self._do_chores, daemon=True).start()
        while not self._stopping.is_set():
            try:
                with nullcontext() if shared else lock.acquire(2 * _POLL_SECONDS, _POLL_SECONDS):
                    self._execute(Heartbeat(self._database) if shared else None)
            except Timeout:
                continue
            except Exception:  # as when the database goes down while DBOS starts
                self._is_failing = True
                _log.exception("The worker starts again")
                self._stopping.wait(BEAT_SECONDS)

    def _execute(self, heartbeat: Heartbeat | None) -> None:
        pool = Pool(self._settings)
        try:
            if heartbeat:
                heartbeat.beat()
            self._launch(heartbeat.id if heartbeat else "data-folder", pool)
            self._is_failing = False
            threading.Thread(target=pool.warm_up, daemon=True).start()
            _log.info("The worker is ready", extra=logs.fields(worker=DBOS.executor_id))
            while not self._stopping.wait(BEAT_SECONDS):
                if heartbeat:
                    self._recover_the_dead(heartbeat)
        finally:
            self._dispatch.wake = lambda queue: None
            DBOS.destroy(destroy_registry=True)
            pool.close()
            if heartbeat:
                with suppress(Unavailable):
                    heartbeat.leave()

    def _launch(self, executor: str, pool: Pool) -> None:
        DBOS(
            config={
                "name": APPLICATION,
                "system_database_url": self._database.url,
                "application_version": WORKFLOW_VERSION,
                "executor_id": executor,
                "log_level": "WARNING",
                "run_migrations": False,
                "sys_db_pool_size": 5,
            }
        )

        @DBOS.step(name="run")
        async def run(id: str, turn: int, part: int | None) -> Any:
            if part is None:
                return await self._runner.job(pool, id, turn)
            return await self._runner.part(pool, id, turn, part)

        @DBOS.workflow(name=JOB)
        async def job(id: str, turn: int = 0) -> None:
            await run(id, turn, None)

        @DBOS.workflow(name=PART, max_recovery_attempts=5)
        async def part(id: str, turn: int, number: int) -> Any:
            return await run(id, turn, number)

        slots = self._settings.job_slots
        pause = _POLL_SECONDS * (1 if self._database.is_shared else 2)
        for queue, most, seconds in (
            (QUICK, slots + 1, pause),
            (LONG, slots, pause),
            (WAITING, None, 2),
        ):
            self._dispatch.client.register_queue(
                queue, worker_concurrency=most, polling_interval_sec=seconds
            )
        DBOS.launch()
        self._dispatch.wake = DBOS.wake_queue

    def _recover_the_dead(self, heartbeat: Heartbeat) -> None:
        with suppress(Unavailable):
            # In this order, as a worker shows that it lives before it takes anything.
            if dead := sorted(self._dispatch.busy_workers() - heartbeat.beat()):
                _log.warning("Taking up the jobs of other workers", extra=logs.fields(workers=dead))
                DBOS.recover_workflows(dead)

    def _do_chores(self) -> None:
        while not self._stopping.is_set():
            for chore in self._chores:
                try:
                    chore()
                except ServiceError as error:
                    _log.warning("%s", error)
                except Exception:
                    _log.exception("A chore failed")
            self._stopping.wait(self._settings.sweep_seconds)
