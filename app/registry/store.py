"""The object store: artefacts, data sets and the requests of unfinished jobs."""

import hashlib
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from obstore.exceptions import BaseError
from obstore.store import LocalStore, from_url

from app.errors import Unavailable

_log = logging.getLogger(__name__)


class Store:
    """Whole objects, written atomically and durably."""

    def __init__(self, url: str) -> None:
        with _reporting("opened"):
            self._objects = from_url(url, mkdir=True) if url.startswith("file:") else from_url(url)

    def put(self, key: str, data: bytes) -> str:
        """Write an object, and return its SHA-256."""
        with _reporting("written"):
            self._objects.put(key, data)
            if isinstance(self._objects, LocalStore):  # it renames into place, but never syncs
                path = Path(self._objects.prefix or "/") / key
                for part in (path, path.parent, path.parent.parent):
                    _sync(part)
        return checksum(data)

    def get(self, key: str, sha256: str) -> bytes:
        """An object, if it is still what was written."""
        with _reporting("read"):
            data = bytes(self._objects.get(key).bytes())
        if checksum(data) != sha256:
            raise Unavailable(f"The stored object {key} is damaged: its checksum has changed.")
        return data

    def delete(self, key: str) -> None:
        """Remove an object, if it is there."""
        with _reporting("written"), suppress(FileNotFoundError):
            self._objects.delete(key)

    @contextmanager
    def undoing(self, key: str) -> Iterator[None]:
        """Remove an object if the block, which records it, fails."""
        try:
            yield
        except Exception:
            self.delete(key)
            raise

    def check(self) -> None:
        """Raise `Unavailable` unless the store answers."""
        with _reporting("read"):
            self._objects.list_with_delimiter()


def checksum(data: bytes) -> str:
    """The SHA-256 by which an object is known to be whole."""
    return hashlib.sha256(data).hexdigest()


@contextmanager
def _reporting(action: str) -> Iterator[None]:
    try:
        yield
    except (BaseError, OSError) as error:
        _log.error("The store failed: %s", error)
        raise Unavailable(f"The object store cannot be {action}; try again.") from error


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
