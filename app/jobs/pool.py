"""The child processes that run jobs: low in priority, limited in time and memory, and warm."""

import asyncio
import itertools
import multiprocessing
import os
import resource
import sys
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures.process import BrokenProcessPool
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from pebble import ProcessExpired, ProcessPool

import core
from app import logs
from app.errors import TooLarge, Unavailable, as_service_error
from app.jobs import warming
from app.process import exit_with_parent
from app.settings import MEBIBYTE, Settings

T = TypeVar("T")

_PROGRESS_SECONDS = 0.25
_progress: Any = None  # in a child: the number that it shares with its parent


class Slot:
    """One child. Pebble's workers share a channel, and a pool breaks if an idle one dies; with a
    pool each, one child's end harms no other job."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._context: Any = multiprocessing.get_context("forkserver")
        self._context.set_forkserver_preload(["app.jobs.preloading"])
        self._progress = self._context.RawValue("d", 0.0)
        self._pool: ProcessPool | None = None
        self._lock, self._closed = threading.Lock(), False

    def schedule(self, function: Callable[..., Any], *args: Any) -> Any:
        """The future of a call in the child."""
        with self._lock:  # the warm-up, a job and the shutdown come from different threads
            if self._closed:
                raise Unavailable("The worker is stopping.")
            if self._pool is None or not self._pool.active:
                self._end_child()
                start = (self._progress, self._settings)
                self._pool = ProcessPool(
                    1, initializer=_start_child, initargs=start, context=self._context
                )
            return self._pool.schedule(function, args, timeout=self._settings.job_seconds)

    async def run(
        self,
        work: Callable[..., T],
        arguments: tuple[Any, ...],
        report: Callable[[float], Awaitable[None]],
    ) -> T:
        """`work(*arguments, settings)`. The child is ended if `report` raises, or on cancelling."""
        settings, self._progress.value = self._settings, 0.0
        scheduled = await asyncio.to_thread(self.schedule, _run, work, *arguments, settings)
        future: asyncio.Future[T] = asyncio.wrap_future(scheduled)
        try:
            while not (await asyncio.wait([future], timeout=_PROGRESS_SECONDS))[0]:
                await report(self._progress.value)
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

    def close(self) -> None:
        """End the child for good."""
        with self._lock:
            self._closed = True
            self._end_child()

    def _end_child(self) -> None:
        if self._pool is not None:
            self._pool.stop()  # type: ignore[no-untyped-call]
            self._pool.join()


class Pool:
    """It has one slot more than long jobs may take, so that a small one never waits for them.

    It is used from one event loop.
    """

    def __init__(self, settings: Settings) -> None:
        self._slots = [Slot(settings) for _ in range(settings.job_slots + 1)]
        self._idle = list(reversed(self._slots))
        self._warming: Slot | None = None
        self._vacancy = asyncio.Semaphore(len(self._slots))

    def warm_up(self) -> None:
        """Have each child load the most used numeric code, and the first compile the rest.

        It goes an estimator at a time, stands aside for jobs, and resumes after a restart.
        """
        with suppress(Unavailable, OSError):
            for name, slot in itertools.product(warming.MOST_USED, self._slots):
                self._warm(slot, name)
            for name in warming.OTHERS:
                if not (marker := warming.marker(name)).exists() and self._warm(
                    self._slots[0], name
                ):
                    with suppress(OSError):
                        marker.parent.mkdir(parents=True, exist_ok=True)
                        marker.touch()

    def _warm(self, slot: Slot, name: str) -> bool:
        while len(self._idle) < len(self._slots):
            time.sleep(_PROGRESS_SECONDS)
        self._warming = slot
        failure = slot.schedule(warming.warm_up, name).exception()
        self._warming = None
        return failure is None

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[Slot]:
        """A free slot, as soon as there is one; if there is a choice, not one that warms up."""
        async with self._vacancy:
            slot = self._idle.pop(-2 if self._idle[1:] and self._idle[-1] is self._warming else -1)
            try:
                yield slot
            finally:
                self._idle.append(slot)

    def close(self) -> None:
        """End the children."""
        for slot in self._slots:
            slot.close()


def _start_child(progress: Any, settings: Settings) -> None:
    global _progress
    _progress, memory_mb = progress, settings.job_memory_mb
    logs.configure(settings)
    os.nice(19)
    exit_with_parent()
    if sys.platform == "linux":  # elsewhere the limit does not cover mapped memory
        with suppress(OSError):  # when a container runs out of memory, a job goes, not the server
            Path("/proc/self/oom_score_adj").write_text("1000")
        hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
        soft = memory_mb * MEBIBYTE if hard < 0 else min(memory_mb * MEBIBYTE, hard)
        resource.setrlimit(resource.RLIMIT_DATA, (soft, hard))


def _run(work: Callable[..., T], *arguments: Any) -> T:
    def note(fraction: float) -> None:
        _progress.value = max(_progress.value, min(fraction, 0.99))

    try:
        with core.report_progress(note):
            return work(*arguments)
    except core.CoreError as error:
        raise as_service_error(error) from None
