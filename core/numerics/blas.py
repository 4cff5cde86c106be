"""Keeps BLAS's threads asleep. After a call they spin for 0.1 s, which halves the pool's speed."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

_LOCK = threading.Lock()
_LIMITS: list[Any] = []
"""One for each caller at work. Only the first knows how many threads there were."""


@cache
def _libraries() -> Any:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit is the whole process's, and lasts until the last caller is done."""
    with _LOCK:
        _LIMITS.append(_libraries().limit(limits=1))
    try:
        yield
    finally:
        with _LOCK:
            _LIMITS.pop().restore_original_limits()
