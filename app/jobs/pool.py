"""The child processes that run jobs: low in priority, limited in time and memory, and warm."""

import asyncio
import itertools
import multiprocessing
import os
import resource
import sys
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from typing import Any

from pebble import ProcessExpired, ProcessPool

import core
from app import logs
from app.errors import TooLarge, Unavailable
from app.jobs import tasks, warming
from app.jobs.outcomes import Outcome, Task
from app.process import exit_with_parent
from app.settings import MEBIBYTE, Settings

_PROGRESS_SECONDS = 0.25
_progress: Any = None  # in a child: the number that it shares with its parent


class _Slot:
    """One child. Pebble's workers share a channel, and a pool breaks if an idle one dies; with a
    pool each, one child's end harms no other job."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._context: Any = multiprocessing.get_context("forkserver")
        self._context.set_forkserver_preload([__name__])
        self.progress = self._context.RawValue("d", 0.0)
        self._pool: ProcessPool | None = None
        self._lock, self._closed = threading.Lock(), False

    def schedule(self, function: Callable[..., Any], *args: Any) -> Any:
        with self._lock:  # the warm-up, a job and the shutdown come from different threads
            if self._closed:
                raise Unavailable("The worker is stopping.")
            if self._pool is None or not self._pool.active:
                self._end_child()
                start = (self.progress, self._settings)
                self._pool = ProcessPool(
                    1, initializer=_start_child, initargs=start, context=self._context
                )
            return self._pool.schedule(function, args, timeout=self._settings.job_seconds)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._end_child()

    def _end_child(self) -> None:
        if self._pool is not None:
            self._pool.stop()  # type: ignore[no-untyped-call]
            self._pool.join()


class Pool:
    """Runs as many jobs at once as it has slots. It is used from one event loop."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._slots = [_Slot(settings) for _ in range(settings.job_slots)]
        self._idle = list(self._slots)
        self._vacancy = asyncio.Semaphore(settings.job_slots)

    def warm_up(self) -> None:
        """Have the children load their compiled code, in turn so that only one compiles it.

        It goes an estimator at a time, and stands aside for jobs.
        """
        with suppress(Unavailable):
            for name, slot in itertools.product(warming.WARMED, self._slots):
                while slot not in self._idle:
                    time.sleep(_PROGRESS_SECONDS)
                slot.schedule(warming.warm_up, name).exception()

    async def run(self, task: Task, report: Callable[[float], Awaitable[None]]) -> Outcome:
        """Run a task. If `report` raises, or this is cancelled, the child is ended."""
        async with self._vacancy:
            slot = self._idle.pop()
            try:
                return await self._run_in(slot, task, report)
            finally:
                self._idle.append(slot)

    def close(self) -> None:
        """End the children."""
        for slot in self._slots:
            slot.close()

    async def _run_in(
        self, slot: _Slot, task: Task, report: Callable[[float], Awaitable[None]]
    ) -> Outcome:
        settings, slot.progress.value = self._settings, 0.0
        scheduled = await asyncio.to_thread(slot.schedule, _run_task, task, settings)
        future: asyncio.Future[Outcome] = asyncio.wrap_future(scheduled)
        try:
            while not (await asyncio.wait([future], timeout=_PROGRESS_SECONDS))[0]:
                await report(slot.progress.value)
            return future.result()
        except TimeoutError:
            raise TooLarge(
                f"The job ran past FITSERVE_JOB_SECONDS, {settings.job_seconds:g}."
            ) from None
        except MemoryError:
            raise TooLarge(
                f"The job needs more than FITSERVE_JOB_MEMORY_MB, {settings.job_memory_mb}."
            ) from None
        except (ProcessExpired, BrokenProcessPool):
            raise Unavailable("The job's process was killed, perhaps for lack of memory.") from None
        finally:
            future.cancel()


def _start_child(progress: Any, settings: Settings) -> None:
    global _progress
    _progress, memory_mb = progress, settings.job_memory_mb
    logs.configure(settings)
    os.nice(19)
    exit_with_parent()
    if sys.platform == "linux":  # elsewhere the limit does not cover mapped memory
        hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
        soft = memory_mb * MEBIBYTE if hard < 0 else min(memory_mb * MEBIBYTE, hard)
        resource.setrlimit(resource.RLIMIT_DATA, (soft, hard))


def _run_task(task: Task, settings: Settings) -> Outcome:
    def note(fraction: float) -> None:
        _progress.value = max(_progress.value, min(fraction, 0.99))

    with core.report_progress(note):
        return tasks.run(task, settings)
