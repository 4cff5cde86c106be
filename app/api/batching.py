"""Predicts the small requests that arrive together in one call."""

import asyncio
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from core.base.notices import collect_notices
from core.numerics.arrays import Array

Method = Callable[[Array], Array]
Answer: TypeAlias = asyncio.Future[tuple[Array, list[str]]]
"""The predictions, and any warnings."""


class Batcher:
    """Joins the requests of one turn of the event loop, so none waits for company.

    Most of a one-row prediction is the cost of the call and of reading the model from memory,
    which a batch pays once.
    """

    def __init__(self) -> None:
        self._waiting: dict[Method, list[tuple[Array, Answer]]] = {}

    def predict(self, method: Method, X: Array) -> Answer:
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


def _settle(method: Method, batch: list[tuple[Array, Answer]]) -> None:
    try:
        with collect_notices() as notices:
            results = method(np.concatenate([X for X, _ in batch]))
    except Exception as error:
        if len(batch) == 1:
            batch[0][1].set_exception(error)
            return
        results = None
    if results is None or (notices and len(batch) > 1):
        for item in batch:  # each alone, so that it gets its own error or warning and nobody else's
            _settle(method, [item])
        return
    start = 0
    for X, future in batch:
        future.set_result((results[start : start + len(X)], notices))
        start += len(X)
