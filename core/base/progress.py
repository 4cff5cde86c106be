"""Progress reports from a running fit."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import partial

Listener = Callable[[float], None]

_listener: ContextVar[Listener] = ContextVar("progress", default=lambda fraction: None)


@contextmanager
def report_progress(listener: Listener) -> Iterator[None]:
    """Call `listener` with the fraction done, from any thread, as fits inside the block advance.

    The fraction is an estimate and can fall back a little.
    """
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def listener(start: float = 0.0, stop: float = 1.0) -> Listener:
    """A function through which a part of the work, from `start` to `stop`, reports 0 to 1."""
    outer = _listener.get()
    return lambda fraction: outer(start + (stop - start) * fraction)


def listeners(count: int) -> list[Listener]:
    """A function for each of several equal parts of the work, which may run side by side."""
    outer, done, total = _listener.get(), [0.0] * count, 0.0

    def note(part: int, fraction: float) -> None:
        nonlocal total
        total, done[part] = total + fraction - done[part], fraction
        outer(min(total / count, 1.0))

    return [partial(note, part) for part in range(count)]


def stage(start: float, stop: float) -> AbstractContextManager[None]:
    """Count the fits inside the block as the part of the work from `start` to `stop`."""
    return report_progress(listener(start, stop))
