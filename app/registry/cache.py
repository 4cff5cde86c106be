"""Loaded models, so that a prediction touches neither the database nor the store."""

import asyncio
import threading
from collections import OrderedDict, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple
from weakref import WeakValueDictionary

from app import metrics
from app.errors import NotFound, Unavailable
from app.registry.loading import Loaded, load
from app.registry.models import Models
from app.registry.store import Store
from app.registry.versions import Ref


class _Epoch:
    """The time between two changes to a name. Any thread may end it."""

    is_over = False


class _Resolved(NamedTuple):
    key: Ref
    epoch: _Epoch


class ModelCache:
    """Holds the most recently used models. It belongs to the event loop.

    A reference is trusted until its name changes, so loaded models go on answering while the
    database is down.
    """

    def __init__(self, models: Models, store: Store, capacity: float) -> None:
        self._models, self._store, self._capacity = models, store, capacity
        self._loaded: OrderedDict[Ref, Loaded] = OrderedDict()
        self._bytes = 0
        self._resolved: dict[str, _Resolved] = {}
        self._of_name: defaultdict[str, set[str]] = defaultdict(set)
        self._lookups: dict[tuple[str, _Epoch], asyncio.Task[Loaded]] = {}
        # Weak, so that a name is remembered only while a reference or a lookup depends on it.
        self._epochs: WeakValueDictionary[str, _Epoch] = WeakValueDictionary()
        # Threads of its own, so that a prediction never waits behind uploads and submissions.
        self._threads = ThreadPoolExecutor(4, thread_name_prefix="load")

    def follow_changes(self, stopping: threading.Event) -> None:
        """Begin to learn of changes to names, in this process and others, until told to stop."""
        loop = asyncio.get_running_loop()

        def end_epoch(name: str) -> None:
            if epoch := self._epochs.get(name):
                epoch.is_over = True
            with suppress(RuntimeError):  # the event loop has closed
                loop.call_soon_threadsafe(self._recheck, name)

        self._models.on_change = end_epoch
        threading.Thread(target=self._models.watch, args=[stopping], daemon=True).start()

    async def get(self, ref: str) -> Loaded:
        """The model that a reference stands for."""
        known = self._resolved.get(ref)
        if known and not known.epoch.is_over:
            self._loaded.move_to_end(known.key)
            return self._loaded[known.key]
        key = (ref, self._epoch(Ref.parse(ref).name))
        if key not in self._lookups:  # one serves all the requests that wait for it

            def done(task: asyncio.Task[Loaded]) -> None:
                del self._lookups[key]
                if not task.cancelled() and isinstance(task.exception(), NotFound):
                    self._unresolve(ref)

            self._lookups[key] = asyncio.create_task(self._fetch(*key))
            self._lookups[key].add_done_callback(done)
        return await asyncio.shield(self._lookups[key])

    def _epoch(self, name: str) -> _Epoch:
        if (epoch := self._epochs.get(name)) is None or epoch.is_over:
            epoch = self._epochs[name] = _Epoch()
        return epoch

    def _recheck(self, name: str) -> None:
        """Resolve a changed name's references again now, while the database is known to be up, and
        let go of the versions that they have left."""
        if not (texts := list(self._of_name.get(name, ()))):
            return
        epoch = self._epoch(name)

        def numbers() -> dict[str, int | None]:
            with suppress(Unavailable):
                return dict(zip(texts, self._models.find_all(map(Ref.parse, texts)), strict=True))
            return {}

        def settle(found: asyncio.Future[dict[str, int | None]]) -> None:
            for text, number in found.result().items():
                if (known := self._resolved.get(text)) and not epoch.is_over:
                    if known.key.version == number:
                        self._resolved[text] = known._replace(epoch=epoch)
                    else:
                        self._unresolve(text)

        asyncio.get_running_loop().run_in_executor(self._threads, numbers).add_done_callback(settle)

    async def _fetch(self, text: str, epoch: _Epoch) -> Loaded:
        ref, run = Ref.parse(text), asyncio.get_running_loop().run_in_executor
        key = Ref(ref.name, await run(self._threads, self._models.number, ref))
        if (loaded := self._loaded.get(key)) is None:
            loaded = await run(self._threads, self._load, key)
            self._admit(key, loaded)
        self._unresolve(text, keeping=key)
        self._resolved[text] = _Resolved(key, epoch)
        self._of_name[key.name].add(text)
        if epoch.is_over:  # the name changed while this was loading
            self._recheck(key.name)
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
