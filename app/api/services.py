"""The parts that the routes work with, put together once for each process."""

import threading
from typing import Annotated

from dbos import DBOS
from fastapi import Depends, Request
from filelock import FileLock

from app.jobs.queue import JobQueue
from app.jobs.worker import Worker
from app.registry.cache import ModelCache
from app.registry.database import Database
from app.registry.datasets import Datasets
from app.registry.models import Models
from app.registry.store import Store
from app.settings import MEBIBYTE, Settings


class Services:
    """Opens the database and the store, creating or migrating them as needed."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.database, self.store = (
            Database(settings.database),
            Store(settings.store, settings.data_dir),
        )
        with FileLock(settings.data_dir / "migration.lock"):
            self.database.migrate()
            DBOS.migrate(settings.database)
        self.datasets = Datasets(self.database, self.store)
        self.models = Models(self.database, self.store)
        self.cache = ModelCache(self.models, self.store, settings.model_cache_mb * MEBIBYTE)
        self.jobs = JobQueue(self.database, self.store, self.datasets, self.models, settings)
        self.stopping = threading.Event()
        """Set as soon as the process is told to stop."""
        self.worker = Worker(self.jobs, settings, self.stopping) if settings.run_jobs else None


async def _services(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


ServicesDep = Annotated[Services, Depends(_services)]
