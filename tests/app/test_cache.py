"""What the cache of models holds on to."""

import asyncio
import gc
import threading
import tracemalloc
from contextlib import suppress
from types import SimpleNamespace

import pytest

from app.errors import NotFound
from app.registry import cache
from app.registry.database import Database
from app.registry.models import Models
from tests.server import Server, eventually, spec

pytestmark = pytest.mark.once


@pytest.fixture
def models(tmp_path):
    database = Database(f"sqlite:///{tmp_path}/test.db")
    with database.writing() as connection:
        database.migrate(connection)
    return Models(database, None)


def following(models):
    (stopping := threading.Event()).set()
    (own := cache.ModelCache(models, None, 2**20)).follow_changes(stopping)
    return own


def test_deleted_versions_leave_the_memory(tmp_path):
    def held():
        return server.metrics()["fitserve_cache_models"]

    with Server(tmp_path) as server:
        for number in (1, 2, 3):
            server.fit("m", spec("GaussianNB"), X=[[0], [1], [8], [9]], y=[0, 0, 1, 1])
            server.ask(f"m@{number}", X=[[0]])
        server.ask("m", X=[[0]])
        assert held() == 3
        server.ok("DELETE", "/v1/models/m@3", 204)
        eventually(lambda: held() == 2, 5)
        server.ok("DELETE", "/v1/models/m", 204)
        eventually(lambda: held() == 0, 5)


def test_a_version_that_is_deleted_while_it_loads_is_not_kept(models, monkeypatch):
    def load_and_delete(*_):
        models.on_change("m")
        return SimpleNamespace(memory=1)

    monkeypatch.setattr(models, "number", lambda ref: 1)
    monkeypatch.setattr(models, "get", lambda ref: None)
    monkeypatch.setattr(cache, "load", load_and_delete)

    async def ask():
        await (own := following(models)).get("m")
        await asyncio.to_thread(eventually, lambda: not own._loaded, 5)

    asyncio.run(ask())


def test_names_that_are_not_loaded_take_no_memory(models):
    async def held_after(own, names):
        for name in names:
            with models.changing(name):
                pass
            with suppress(NotFound):
                await own.get(name)
        await asyncio.sleep(0)
        gc.collect()
        ours = tracemalloc.Filter(True, "*/app/registry/*")
        return len(tracemalloc.take_snapshot().filter_traces([ours]).traces)

    async def growth():
        own = following(models)
        before = await held_after(own, (f"early-{k}" for k in range(150)))
        return await held_after(own, (f"late-{k}" for k in range(150))) - before

    tracemalloc.start()
    try:
        assert asyncio.run(growth()) < 50
    finally:
        tracemalloc.stop()
