"""Keeps the store's objects in step with the rows that name them.

An object is written before its row and deleted after it. So a crash can leave an object that
nothing needs, which is swept, and never a row without its object.
"""

import logging
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import IO

import sqlalchemy as sa

from app import logs
from app.errors import Unavailable
from app.registry.database import Database
from app.registry.schema import UNFINISHED, datasets, installation, jobs, versions
from app.registry.store import Store, checksum

_log = logging.getLogger(__name__)
_KEY = re.compile(r"(datasets|requests|models|pieces)/([0-9a-f]{32})\b.*")
_OWNER = "owner"


def dataset_key(id: str) -> str:
    """Where a data set is."""
    return f"datasets/{id}.parquet"


def request_key(job: str) -> str:
    """Where a job's request is kept until it ends."""
    return f"requests/{job}.json"


def artefact_key(job: str, attempt: int) -> str:
    """Where a job's model goes. Each attempt has its own, so a late one overwrites nothing."""
    return f"models/{job}-{attempt}.joblib"


class Objects:
    """Adds and removes objects together with their rows."""

    def __init__(self, database: Database, store: Store, grace: float) -> None:
        self._database, self._store, self._grace = database, store, grace

    @contextmanager
    def adding(self, key: str, data: bytes | IO[bytes]) -> Iterator[tuple[sa.Connection, str]]:
        """Write an object, and give the transaction that is to record it, and its checksum."""
        started = time.time()
        sha256 = self._store.put(key, data)
        try:
            with self._database.writing() as connection:
                if time.time() - started > self._grace / 2 and not self._store.has(key):
                    raise Unavailable("Storing took longer than FITSERVE_SWEEP_SECONDS; try again.")
                yield connection, sha256
        except Exception:
            self.release([key])  # a commit that seemed to fail may not have
            raise

    def require_store(self) -> None:
        """Raise `Unavailable` before a deletion that could not remove its bytes."""
        self._store.check()

    def release(self, keys: Iterable[str]) -> None:
        """Delete those that no row needs. What cannot be deleted now is left to the sweep."""
        with suppress(Unavailable):
            with self._database.reading() as connection:
                loose = [key for key in keys if not _is_needed(connection, key)]
            for key in loose:
                self._store.delete(key)

    def release_job(self, id: str, attempt: int = 0, was_spread: bool = True) -> None:
        """If a job has ended, delete what it has left, and that attempt's model if unpublished."""
        with suppress(Unavailable):
            pieces = self._store.listing(f"pieces/{id}") if was_spread else {}
            self.release([request_key(id), artefact_key(id, attempt), *pieces])

    def sweep(self) -> None:
        """Delete what crashes have left."""
        oldest, found = time.time() - self._grace, self._store.listing()
        with self._database.reading() as connection:
            own = str(connection.scalar(sa.select(installation.c.id))).encode()
            held = {*connection.scalars(sa.select(versions.c.artefact))}
            held |= {*map(dataset_key, connection.scalars(sa.select(datasets.c.id)))}
        if not self._is_ours(own, bool(held & found.keys() or not found), _OWNER in found):
            return
        self._store.clear_partial_writes(oldest)
        for key in found.keys() - held:
            # An upload or a request is written before its row, and the rest after their job's.
            if found[key] < oldest or key.startswith(("models/", "pieces/")):
                with self._database.writing() as connection:
                    if not _is_needed(connection, key):
                        self._store.delete(key)
                        _log.info("Swept an object", extra=logs.fields(key=key))

    def _is_ours(self, own: bytes, looks_ours: bool, is_marked: bool) -> bool:
        """To an empty or a wrong database, every object would look left over."""
        if is_marked:
            with suppress(Unavailable):
                return self._store.get(_OWNER, checksum(own)) == own
        elif looks_ours:
            return bool(self._store.put(_OWNER, own))
        _log.warning("The store is not known to be this database's, so it is not swept.")
        return False


def _is_needed(connection: sa.Connection, key: str) -> bool:
    if not (match := _KEY.fullmatch(key)):
        return True
    folder, id = match.groups()
    if folder == "datasets":
        return bool(connection.scalar(sa.select(datasets.c.id).filter_by(id=id)))
    return bool(
        connection.scalar(sa.select(jobs.c.id).where(UNFINISHED, jobs.c.id == id))
        or connection.scalar(sa.select(versions.c.model).filter_by(artefact=key))
    )
