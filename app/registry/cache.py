"""Loaded models, so that a prediction touches neither the database nor the store."""

import asyncio
from collections import OrderedDict, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

from app import metrics
from app.errors import NotFound, Unavailable
from app.registry.loading import Loaded, load
from app.registry.models import Models
from app.registry.store import Store
from app.registry.versions import Ref


class _Resolved(NamedTuple):
    key: Ref
    epoch: object


class ModelCache:
    """Holds the most recently used models. It belongs to the event loop.

    A reference is trusted until its name's epoch changes, so loaded models go on answering while
    the database is down.
    """

    def __init__(self, models: Models, store: Store, capacity: float) -> None:
        self._models, self._store, self._capacity = models, store, capacity
        self._loaded: OrderedDict[Ref, Loaded] = OrderedDict()
        self._bytes = 0
        self._resolved: dict[str, _Resolved] = {}
        self._of_name: defaultdict[str, set[str]] = defaultdict(set)
        self._lookups: dict[tuple[str, object], asyncio.Task[Loaded]] = {}
        # Threads of its own, so that a prediction never waits behind uploads and submissions.
        self._threads = ThreadPoolExecutor(4, thread_name_prefix="load")

    async def get(self, ref: str) -> Loaded:
        """The model that a reference stands for."""
        known = self._resolved.get(ref)
        if known and known.epoch is self._models.epochs.get(known.key.name):
            self._loaded.move_to_end(known.key)
            return self._loaded[known.key]
        loop = asyncio.get_running_loop()
        self._models.on_change = lambda name: loop.call_soon_threadsafe(self._recheck, name)
        key = (ref, self._models.epochs.get(Ref.parse(ref).name))
        if key not in self._lookups:  # one serves all the requests that wait for it

            def done(task: asyncio.Task[Loaded]) -> None:
                del self._lookups[key]
                if not task.cancelled() and isinstance(task.exception(), NotFound):
                    self._unresolve(ref)

            self._lookups[key] = asyncio.create_task(self._fetch(*key))
            self._lookups[key].add_done_callback(done)
        return await asyncio.shield(self._lookups[key])

    def forget(self, ref: Ref) -> None:
        """Let go of what was deleted."""
        for key in [key for key in self._loaded if key.name == ref.name]:
            if ref.version in (None, key.version):
                self._evict(key)

    def _recheck(self, name: str) -> None:
        """Resolve a changed name's references again now, while the database is known to be up."""
        epoch, texts = self._models.epochs.get(name), list(self._of_name.get(name, ()))

        def numbers() -> dict[str, int | None]:
            with suppress(Unavailable):
                return dict(zip(texts, self._models.find_all(map(Ref.parse, texts)), strict=True))
            return {}

        def settle(found: asyncio.Future[dict[str, int | None]]) -> None:
            for text, number in found.result().items():
                if (known := self._resolved.get(text)) and epoch is self._models.epochs.get(name):
                    if known.key.version == number:
                        self._resolved[text] = known._replace(epoch=epoch)
                    else:
                        self._unresolve(text)

        if texts:
            asyncio.get_running_loop().run_in_executor(self._threads, numbers).add_done_callback(
                settle
            )

    async def _fetch(self, text: str, epoch: object) -> Loaded:
        ref, run = Ref.parse(text), asyncio.get_running_loop().run_in_executor
        key = Ref(ref.name, await run(self._threads, self._models.number, ref))
        if (loaded := self._loaded.get(key)) is None:
            loaded = await run(self._threads, self._load, key)
            self._admit(key, loaded)
        self._unresolve(text, keeping=key)
        self._resolved[text] = _Resolved(key, epoch)
        self._of_name[key.name].add(text)
        return loaded

    def _load(self, key: Ref) -> Loaded:
        metrics.CACHE_LOADS.inc()
        try:
            return load(self._models.get(key), self._store)
        except Unavailable:
            self._models.number(key)  # if it was deleted meanwhile, say that instead
            raise

    def _admit(self, key: Ref, loaded: Loaded) -> None:
        if key not in self._loaded:
            while self._loaded and self._bytes + loaded.memory > self._capacity:
                metrics.CACHE_EVICTIONS.inc()
                self._evict(next(iter(self._loaded)))
            self._loaded[key] = loaded
            self._count(loaded.memory)

    def _unresolve(self, text: str, keeping: Ref | None = None) -> None:
        """Forget what a reference stood for, and that version too if no other one leads to it."""
        if (known := self._resolved.get(text)) and known.key != keeping:
            if self._references(known.key) == [text]:
                self._evict(known.key)
            else:
                self._drop(text)

    def _references(self, key: Ref) -> list[str]:
        return [text for text in self._of_name.get(key.name, ()) if self._resolved[text].key == key]

    def _drop(self, text: str) -> None:
        self._of_name[name := self._resolved.pop(text).key.name].remove(text)
        if not self._of_name[name]:
            del self._of_name[name]

    def _evict(self, key: Ref) -> None:
        for text in self._references(key):
            self._drop(text)
        self._count(-self._loaded.pop(key).memory)

    def _count(self, more: int) -> None:
        self._bytes += more
        metrics.CACHE_BYTES.set(self._bytes)
        metrics.CACHE_MODELS.set(len(self._loaded))
