"""The parts that the routes work with, put together once for each process."""

import threading

from dbos import DBOS
from filelock import FileLock

from app.errors import Unavailable
from app.jobs.attempts import Attempts
from app.jobs.dispatch import Dispatch
from app.jobs.queue import JobQueue
from app.jobs.runner import Runner
from app.jobs.worker import Worker
from app.registry.cache import ModelCache
from app.registry.database import Database, reporting
from app.registry.datasets import Datasets
from app.registry.models import Models
from app.registry.objects import Objects
from app.registry.store import Store
from app.settings import MEBIBYTE, Settings


class Services:
    """Opens the database and the store, creating or migrating them as needed."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.database = open_database(settings)
        self.store = Store(settings.store, settings.data_dir)
        objects = Objects(self.database, self.store, settings.sweep_seconds)
        self.datasets = Datasets(self.database, objects)
        self.models = Models(self.database, objects)
        self.cache = ModelCache(self.models, self.store, settings.model_cache_mb * MEBIBYTE)
        dispatch = Dispatch(self.database)
        shared = (objects, self.datasets, self.models)
        self.jobs = JobQueue(self.database, dispatch, self.store, *shared, settings)
        self.stopping = threading.Event()
        """Set as soon as the process is told to stop."""
        self.worker = None
        if settings.run_jobs:
            attempts = Attempts(self.database, dispatch, *shared)
            runner = Runner(attempts, dispatch, objects, settings, self.stopping)
            chores = (dispatch.mend, self.jobs.prune, objects.sweep)
            self.worker = Worker(self.database, dispatch, runner, chores, settings, self.stopping)

    def check(self) -> None:
        """Raise `Unavailable` unless every part is working."""
        if self.stopping.is_set():
            raise Unavailable("The process is stopping.")
        self.database.check()
        self.store.check_writable()
        if self.worker:
            self.worker.check()


def open_database(settings: Settings) -> Database:
    """The database, with its tables brought up to date."""
    settings.make_data_dir()
    database = Database(settings.database)
    with FileLock(settings.data_dir / "migration.lock"):
        with database.writing(patient=True) as connection:
            database.migrate(connection)
        with reporting():
            DBOS.migrate(database.url)
    return database
