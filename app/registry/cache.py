"""Loaded models, so that a prediction touches neither the database nor the store."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

import core
from app.errors import Unavailable
from app.registry.models import Models
from app.registry.store import Store
from app.registry.versions import Ref
from app.tables.features import Schema
from core.base.inputs import Accepts
from core.base.notices import collect_notices

METHODS = {
    "predictions": "predict",
    "probabilities": "predict_proba",
    "log_probabilities": "predict_log_proba",
    "joint_log_probabilities": "predict_joint_log_proba",
    "decision_scores": "decision_function",
    "sample_scores": "score_samples",
}
"""The estimator's method behind each field of a prediction."""
SERVED = (*METHODS.values(), "transform", "inverse_transform")

# A reference is looked up again in the background when half a second old, and is not trusted
# beyond a second: that is how soon a change by another process shows.
_REFRESH, _EXPIRY = 0.5, 1.0


class Loaded(NamedTuple):
    """A version, ready to answer."""

    name: str
    version: int
    estimator: Any
    methods: dict[str, Callable[[Any], Any]]
    accepts: Accepts
    inputs: Schema
    outputs: Schema | None
    """A transformer's output columns."""
    classes: list[Any] | None
    targets: int
    """The values in one row's prediction."""
    spec: dict[str, Any]
    size: int
    """The artefact's bytes: a measure both of its memory and of the work for one row."""


class _Resolved(NamedTuple):
    key: Ref
    epoch: object
    time: float


class ModelCache:
    """Holds the most recently used models. It belongs to the event loop."""

    def __init__(self, models: Models, store: Store, capacity: float) -> None:
        self._models, self._store, self._capacity = models, store, capacity
        self._loaded: OrderedDict[Ref, Loaded] = OrderedDict()
        self._resolved: dict[str, _Resolved] = {}
        self._lookups: dict[tuple[str, object], asyncio.Task[Loaded]] = {}

    async def get(self, ref: str) -> Loaded:
        """The model that a reference stands for."""
        known = self._resolved.get(ref)
        if known and known.epoch is self._models.epoch and known.key in self._loaded:
            age = time.monotonic() - known.time
            if age < _EXPIRY:
                if age > _REFRESH:
                    self._look_up(ref)
                self._loaded.move_to_end(known.key)
                return self._loaded[known.key]
        return await asyncio.shield(self._look_up(ref))

    def forget(self, ref: Ref) -> None:
        """Let go of what was deleted."""
        self._evict(
            [
                key
                for key in self._loaded
                if key.name == ref.name and ref.version in (None, key.version)
            ]
        )

    def _look_up(self, ref: str) -> asyncio.Task[Loaded]:
        """One lookup serves all the requests that wait for it."""
        key = (ref, self._models.epoch)
        if key not in self._lookups:

            def done(task: asyncio.Task[Loaded]) -> None:
                del self._lookups[key]
                if task.cancelled() or task.exception():
                    self._resolved.pop(ref, None)

            self._lookups[key] = asyncio.create_task(self._fetch(*key))
            self._lookups[key].add_done_callback(done)
        return self._lookups[key]

    async def _fetch(self, text: str, epoch: object) -> Loaded:
        ref, asked = Ref.parse(text), time.monotonic()
        key = Ref(ref.name, await asyncio.to_thread(self._models.number, ref))
        if (loaded := self._loaded.get(key)) is None:
            loaded = self._loaded[key] = await asyncio.to_thread(self._load, key)
            self._make_room()
        self._resolved[text] = _Resolved(key, epoch, asked)
        return loaded

    def _make_room(self) -> None:
        # What a model derives from its saved state takes about as much again.
        excess = 2 * sum(loaded.size for loaded in self._loaded.values()) - self._capacity
        oldest = []
        for key, loaded in list(self._loaded.items())[:-1]:
            if excess > 0:
                oldest.append(key)
                excess -= 2 * loaded.size
        self._evict(oldest)

    def _evict(self, keys: list[Ref]) -> None:
        for key in keys:
            del self._loaded[key]
        if keys:
            self._resolved = {ref: r for ref, r in self._resolved.items() if r.key in self._loaded}

    def _load(self, key: Ref) -> Loaded:
        version, _ = stored = self._models.get(key)
        try:
            estimator = stored.load(self._store)
        except Unavailable:
            self._models.number(key)  # if it was deleted meanwhile, say that instead
            raise
        inputs, outputs = version.to_schema()._replace(mixed=estimator.accepts.table), None
        if hasattr(estimator, "transform"):
            names = tuple(estimator.get_feature_names_out().tolist())
            outputs = Schema(names, ["number"] * len(names))
        answers = warm(estimator)
        return Loaded(
            key.name,
            version.version,
            estimator,
            _methods(estimator),
            estimator.accepts,
            inputs,
            outputs,
            version.classes,
            np.size(answers.get("predict", 0)),
            version.estimator,
            version.artefact_bytes,
        )


def warm(estimator: Any, X: Any = None) -> dict[str, Any]:
    """Call each method once, so that no request waits for compiled code to load; return what
    those that took the rows made of them."""
    if X is None:
        cell = np.nan if estimator.accepts.table else max(estimator.accepts.least or 0, 0.0)
        X = np.full((1, estimator.n_features_in_), cell)
    answers = {}
    for name, method in _methods(estimator).items():
        with suppress(core.CoreError), collect_notices():
            answers[name] = method(X)
    return answers


def _methods(estimator: Any) -> dict[str, Callable[[Any], Any]]:
    return {name: getattr(estimator, name) for name in SERVED if hasattr(estimator, name)}
