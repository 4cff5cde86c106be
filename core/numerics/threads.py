"""The one thread pool that every routine shares."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

import joblib

from core.numerics.arrays import Floats

T = TypeVar("T")

# Waking a thread costs up to 0.1 ms, so a job, and each of its many parts, holds a few times that.
_LEAST_NANOSECONDS, _PART_NANOSECONDS = 300_000, 250_000


@cache
def thread_count() -> int:
    """The cores this process may use, container limits included."""
    return int(joblib.cpu_count())


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(thread_count() - 1, 1), thread_name_prefix="core")


os.register_at_fork(after_in_child=_pool.cache_clear)


def map_parts(work: Callable[[int], T], count: int) -> list[T]:
    """Return `work(0) … work(count - 1)`, computed by the caller and whichever threads are free.

    The caller never waits for a thread that has not started, so calls may nest.
    """
    results: list[Any] = [None] * count
    pending = iter(range(count))

    def drain() -> None:
        try:
            for part in pending:
                results[part] = work(part)
        finally:
            for _ in pending:  # after a failure, no thread starts another part
                pass

    helpers = [_pool().submit(drain) for _ in range(min(count, thread_count()) - 1)]
    try:
        drain()
    finally:
        failures = [helper.exception() for helper in helpers if not helper.cancel()]
        # A cancelled helper stays queued while the pool is busy, and would keep these alive.
        found, results, work = results, [], None  # type: ignore[assignment]
    if failure := next(filter(None, failures), None):
        raise failure
    return found


def map_ranges(
    work: Callable[[int, int], T],
    size: int,
    nanoseconds: float,
    *,
    multiple: int = 1,
    longest: int | None = None,
    most: int = 32,
) -> list[T]:
    """Split `range(size)` by the estimated total cost and call `work(start, stop)` on each part.

    Parts are a `multiple` long, and number at `most` that many unless they would pass `longest`.
    The number of cores plays no part, so it changes no result.
    """
    if nanoseconds < _LEAST_NANOSECONDS and (longest is None or size <= longest):
        return [work(0, size)]
    pairs = max(int(nanoseconds / _PART_NANOSECONDS) // 2, 1)
    parts = min(2 * pairs, most) if nanoseconds >= _LEAST_NANOSECONDS else 1
    step = min(-(-size // parts), longest or size)
    step = -(-step // multiple) * multiple
    return map_parts(lambda i: work(i * step, min((i + 1) * step, size)), -(-size // step))


def sum_ranges(
    work: Callable[[int, int], Floats], size: int, nanoseconds: float, most: int
) -> Floats:
    """The sum of `map_ranges`. Each part has an array of its own, which `most` should allow for."""
    total, *rest = map_ranges(work, size, nanoseconds, most=most)
    for part in rest:
        total += part
    return total
