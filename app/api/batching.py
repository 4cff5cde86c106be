"""Predicts the small requests that arrive together in one call."""

import asyncio
from collections.abc import Callable

import numpy as np

from core.numerics.arrays import Array

Method = Callable[[Array], Array]


class Batcher:
    """Joins the requests of one turn of the event loop, so none waits for company.

    Most of a one-row prediction is the cost of the call and of reading the model from memory,
    which a batch pays once.
    """

    def __init__(self) -> None:
        self._waiting: dict[Method, list[tuple[Array, asyncio.Future[Array]]]] = {}

    def predict(self, method: Method, X: Array) -> asyncio.Future[Array]:
        """What a model's `predict` method gives for X."""
        loop = asyncio.get_running_loop()
        if method not in self._waiting:
            self._waiting[method] = []
            loop.call_soon(self._flush, method)
        future = loop.create_future()
        self._waiting[method].append((X, future))
        return future

    def _flush(self, method: Method) -> None:
        batch = [item for item in self._waiting.pop(method) if not item[1].cancelled()]
        if batch:
            _settle(method, batch)


def _settle(method: Method, batch: list[tuple[Array, asyncio.Future[Array]]]) -> None:
    try:
        results = method(np.concatenate([X for X, _ in batch]))
    except Exception as error:
        if len(batch) == 1:
            batch[0][1].set_exception(error)
        else:  # each alone, so that a request gets its own error and nobody else's
            for item in batch:
                _settle(method, [item])
        return
    start = 0
    for X, future in batch:
        future.set_result(results[start : start + len(X)])
        start += len(X)
