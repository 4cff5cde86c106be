"""Sees a job, or a part of one, through a slot of the pool, and outlasts outages on the way."""

import asyncio
import logging
import math
import threading
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from app import errors, logs
from app.errors import Outage, ServiceError, TooLarge, Unavailable
from app.jobs import spreading, tasks
from app.jobs.attempts import Attempts, Superseded
from app.jobs.dispatch import LONG, QUICK, WAITING, Dispatch
from app.jobs.pool import Pool, Slot
from app.jobs.spreading import Spread
from app.registry.objects import Objects
from app.settings import Settings

T = TypeVar("T")

_log = logging.getLogger(__name__)
_QUICK_SECONDS, _POLL_SECONDS, _RECOVERY_SECONDS = 2.0, 0.25, 120


class Runner:
    """It is used from one event loop."""

    def __init__(
        self,
        attempts: Attempts,
        dispatch: Dispatch,
        objects: Objects,
        settings: Settings,
        stopping: threading.Event,
    ) -> None:
        self._attempts, self._dispatch, self._objects = attempts, dispatch, objects
        self._settings, self._stopping = settings, stopping

    async def job(self, pool: Pool, id: str, turn: int) -> None:
        """Take a job through one turn."""
        attempts, job = self._attempts, None
        with suppress(Superseded):
            try:
                if (await _persist(attempts.current, id, turn)).queue == WAITING:
                    await self._await_parts(job := await _persist(attempts.start, id, turn))
                else:
                    async with pool.slot() as slot:
                        await self._compute(job := await _persist(attempts.start, id, turn), slot)
            except Superseded:
                raise
            except Exception as error:
                told = await self._as_told(error, id)
                if job:
                    await _persist(attempts.fail, job, told)
        if job:
            await asyncio.to_thread(self._objects.release_job, id, job.attempts, bool(job.spread))
        for queue in (QUICK, LONG):  # the next batch of its model may be on either
            self._free_place(queue)

    async def part(self, pool: Pool, id: str, turn: int, part: int) -> dict[str, Any]:
        """Run a part, and tell the job that waits where its result is, or why there is none."""

        async def check(_: float) -> None:
            with suppress(Outage):
                await asyncio.to_thread(self._attempts.current, id, turn)

        try:
            async with pool.slot() as slot:
                job, started = await _persist(self._attempts.current, id, turn), time.monotonic()
                arguments = (id, Spread(**job.spread["out"]), part)
                run = partial(slot.run, spreading.run_part, arguments, check)
                stored = await self._outlasting(run)
            _log.info("Part done", extra=logs.fields(job=id, part=part))
            return {"stored": stored, "seconds": time.monotonic() - started}
        except Exception as error:
            told = await self._as_told(error, id)
            return {"error": type(told).__name__, "detail": str(told)}
        finally:
            self._free_place(LONG)

    async def _compute(self, job: Any, slot: Slot) -> None:
        attempts, started = self._attempts, time.monotonic()

        async def report(progress: float) -> None:
            with suppress(Outage):
                await asyncio.to_thread(attempts.report, job, progress)
                if job.queue == QUICK and time.monotonic() - started > _QUICK_SECONDS:
                    await asyncio.to_thread(attempts.give_way, job)

        while True:  # a `partial_fit` runs again if another job has replaced its version meanwhile
            task = await _persist(attempts.task_of, job)
            try:
                outcome = await self._outlasting(partial(slot.run, tasks.run, (task,), report))
            except Unavailable:
                if (await _persist(attempts.task_of, job)).base == task.base:
                    raise
                continue
            if isinstance(outcome, Spread):
                return await _persist(attempts.spread, job, outcome)
            if await _persist(attempts.succeed, job, task, outcome):
                return None

    async def _await_parts(self, job: Any) -> None:
        spread = Spread(**job.spread["out"])
        done: dict[str, Any] = {}
        ids = await _persist(self._dispatch.hand_out, job, len(spread.parts))
        while len(done) < len(ids):
            await asyncio.sleep(_POLL_SECONDS)
            done |= await _persist(self._dispatch.results, [id for id in ids if id not in done])
            await _persist(self._attempts.report, job, spread.progress(len(done)))
            for result in done.values():
                if result is None:
                    raise Unavailable(
                        "A part of the job was interrupted too often, and is given up."
                    )
                if "error" in result:
                    kind = result["error"]
                    raise getattr(errors, kind, Unavailable)(result["detail"])
            most = self._settings.job_seconds
            if sum(result["seconds"] for result in done.values()) > most:
                raise TooLarge(f"The job's parts together ran past FITSERVE_JOB_SECONDS, {most:g}.")
        await _persist(self._attempts.gather, job, [done[id]["stored"] for id in ids])

    async def _outlasting(self, run: Callable[[], Awaitable[T]]) -> T:
        """Run again what the store's being down has broken, once that is back.

        A store can list its objects for a while before it serves them, but not for ever.
        """
        deadline = math.inf
        while True:
            try:
                return await run()
            except Outage:
                if time.monotonic() > deadline:
                    raise
            failed = time.monotonic()
            await asyncio.sleep(2)
            await _persist(self._objects.require_store)
            was_down = time.monotonic() - failed > 3
            deadline = min(math.inf if was_down else deadline, time.monotonic() + _RECOVERY_SECONDS)

    async def _as_told(self, error: Exception, id: str) -> ServiceError:
        # A signal to the whole process group can reach the child first. If the shutdown broke the
        # job, it is left to run again.
        if await asyncio.to_thread(self._stopping.wait, 1 if isinstance(error, Unavailable) else 0):
            await asyncio.Future()
        if isinstance(error, ServiceError):
            return error
        _log.error("A job failed", exc_info=error, extra=logs.fields(job=id))
        return ServiceError("The job failed unexpectedly; see the log.")

    def _free_place(self, queue: str) -> None:
        """A place on a queue counts as free only once DBOS has recorded the workflow's end."""
        for pause in (0.005, 0.03):
            asyncio.get_running_loop().call_later(pause, self._dispatch.wake, queue)


async def _persist(call: Callable[..., T], *arguments: Any) -> T:
    """A call's result, however long the database or the store is down."""
    while True:
        with suppress(Outage):
            return await asyncio.to_thread(call, *arguments)
        await asyncio.sleep(1)
