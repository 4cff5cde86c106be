"""The children's side of spreading a validation's fits over the workers.

A job runs as usual until a validation proves long. It then stores what is left to do, and ends.
Once the parts are done it runs again from its start, and this time the validation is answered
from their results.
"""

import io
import math
import secrets
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, NamedTuple

import joblib

from app.jobs.outcomes import Task, noting
from app.registry.store import Store, store_of
from app.settings import Settings
from core.base import progress
from core.model_selection.validation import Pieces, dealing

_ALONE_SECONDS = 0.25  # how long a validation runs by itself, to see what its fits cost
_LEAST_SECONDS = 2.0  # less than this is not worth spreading
_PART_SECONDS, _MOST_PARTS = 1.0, 200

Stored = list[str]
"""An object's key and checksum."""


class Spread(NamedTuple):
    """The work that a job hands out."""

    stage: str
    work: Stored
    first: Stored
    """The results that the job found by itself."""
    parts: list[list[int]]
    span: list[float]
    """The job's progress before and after the parts."""

    def progress(self, done: int) -> float:
        """The job's, when that many parts are done."""
        return min(self.span[0] + (self.span[1] - self.span[0]) * done / len(self.parts), 0.99)


class HandedOut(BaseException):
    """Ends a task, through whatever catches the failures of fits. Its argument is the `Spread`."""


@contextmanager
def stage(name: str | None, start: float, stop: float, task: Task, store: Store) -> Iterator[None]:
    """A stage of a job, and its share of the progress. A named one may spread its validation."""

    def gather(pieces: Pieces) -> list[Any]:
        found: dict[int, Any] = {}
        for stored in task.spread[name]:
            results, notes = _read(store, stored)
            found |= results
            for note in notes:
                warnings.warn(note, stacklevel=1)
        return [found[turn] for turn in range(pieces.size)]

    def deal(pieces: Pieces) -> list[Any]:
        started, every = time.perf_counter(), range(pieces.size)
        found, notes = _run(pieces, every, lambda: time.perf_counter() - started < _ALONE_SECONDS)
        left = [turn for turn in every if turn not in found]
        each = (time.perf_counter() - started) / max(len(found), 1)
        if len(left) < 2 or each * len(left) < _LEAST_SECONDS:
            for note in notes:
                warnings.warn(note, stacklevel=1)
            with progress.stage(len(found) / pieces.size, 1):
                found |= dict(zip(left, pieces.run(left), strict=True))
            return [found[turn] for turn in every]
        raise HandedOut(
            Spread(
                str(name),
                _write(store, task.id, pieces),
                _write(store, task.id, (found, notes)),
                _parts(left, each),
                [start + (stop - start) * len(found) / pieces.size, stop],
            )
        )

    dealer = gather if name in task.spread else deal if name and task.may_spread else None
    with progress.stage(start, stop), dealing(dealer):
        yield


def _parts(turns: list[int], seconds_each: float) -> list[list[int]]:
    """They shrink towards the end, so that the workers finish together."""
    longest = max(_PART_SECONDS / seconds_each, len(turns) / _MOST_PARTS)
    parts, first = [], 0
    while first < len(turns):
        size = math.ceil(min(longest, max((len(turns) - first) / 10, longest / 10)))
        parts.append(turns[first : (first := first + size)])
    return parts


def run_part(job: str, spread: Spread, part: int, settings: Settings) -> Stored:
    """Fit one part, and store its results."""
    store = store_of(settings.store, settings.data_dir)
    return _write(store, job, _run(_work(store, *spread.work), spread.parts[part], lambda: True))


@lru_cache(maxsize=1)
def _work(store: Store, key: str, sha256: str) -> Any:
    return _read(store, [key, sha256])


def forget_work() -> None:
    """Free the rows that this child has kept for the next part."""
    _work.cache_clear()


def _run(
    pieces: Pieces, turns: Any, goes_on: Callable[[], bool]
) -> tuple[dict[int, Any], list[str]]:
    """The outcomes of those turns that begin while it goes on, and their warnings."""
    with noting() as noted, progress.report_progress(lambda _: None):
        found = zip(turns, pieces.run(turns, goes_on), strict=True)
    return {turn: outcome for turn, outcome in found if outcome is not None}, noted()


def _write(store: Store, job: str, value: Any) -> Stored:
    joblib.dump(value, file := io.BytesIO())
    return [key := f"pieces/{job}/{secrets.token_hex(8)}.joblib", store.put(key, file)]


def _read(store: Store, stored: Stored) -> Any:
    return joblib.load(io.BytesIO(store.get(*stored)))
