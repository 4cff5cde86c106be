"""Runs the independent fits of a composite, side by side where that gains, and reports progress."""

import time
from collections.abc import Callable
from typing import Any, TypeVar

from core.base import progress
from core.base.errors import TooLargeError
from core.base.inputs import NamedMatrix
from core.base.memory import free_bytes
from core.base.nested import is_ours
from core.base.rows import count_rows
from core.numerics.threads import map_parts, thread_count

T = TypeVar("T")


_LEAST_SECONDS = 0.001  # a shorter fit is mostly Python, which threads only slow down


def run_pieces(work: Callable[[int], T], count: int, overlap: bool, fits: int = 1) -> list[T]:
    """Return `work(0) … work(count - 1)`. Each holds that many fits, and how long those of the
    first take decides on threads."""
    notes = progress.listeners(count)

    def piece(turn: int) -> T:
        with progress.report_progress(notes[turn]):
            result = work(turn)
        notes[turn](1.0)
        return result

    started = time.perf_counter()
    results = list(map(piece, range(min(count, 1))))
    if overlap and count > 2 and time.perf_counter() - started > _LEAST_SECONDS * fits:
        return results + map_parts(lambda turn: piece(turn + 1), count - 1)
    return results + list(map(piece, range(1, count)))


def may_overlap(model: Any, X: Any, n_jobs: int | None) -> bool:
    """Whether fits may run at once: ours if there is room, and others' only on request."""
    if not is_ours(model):
        return n_jobs not in (None, 1)
    rows, cells = count_rows(X), getattr(X.values if isinstance(X, NamedMatrix) else X, "size", 0)
    if rows < 2000 and cells < 2**20:
        return True
    room = free_bytes() / thread_count()
    try:
        model.check_room(rows, room)
    except TooLargeError:
        return False
    return 48 * cells < room
