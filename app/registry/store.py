"""The object store: artefacts, data sets and the requests of unfinished jobs."""

import errno
import hashlib
import io
import logging
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta
from functools import cache
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from obstore.exceptions import BaseError
from obstore.store import LocalStore, from_url

from app.errors import Outage, Unavailable

_log = logging.getLogger(__name__)
_PART, IN_MEMORY = 2**23, 2**25
_PROBE, _PROBE_SECONDS = "probe", 10


class Store:
    """Whole objects, written atomically and durably."""

    def __init__(self, url: str, scratch: Path | None = None) -> None:
        self._scratch = None if scratch is None else str(scratch)
        self._writable_until = 0.0
        options = {"mkdir": True} if url.startswith("file:") else _remote()
        with _reporting("opened"):
            self._objects = from_url(url, **options)

    @contextmanager
    def scratch(self) -> Iterator[IO[bytes]]:
        """A file without a name, so that no crash leaves it behind. A small one is in memory."""
        with _reporting("written"), self._spooled() as file:
            yield file

    def put(self, key: str, data: bytes | IO[bytes], size: int | None = None) -> str:
        """Write an object, or a file from its start, and return the SHA-256.

        `size` spares a file that is slow to seek in."""
        file, digest = io.BytesIO(data) if isinstance(data, bytes) else data, hashlib.sha256()

        def parts() -> Iterator[bytes]:
            file.seek(0)
            while part := file.read(_PART):
                digest.update(part)
                yield part

        with _reporting("written"):
            small = (file.seek(0, os.SEEK_END) if size is None else size) <= _PART
            self._objects.put(key, b"".join(parts()) if small else parts(), max_concurrency=2)
            if path := self._path(key):  # it renames into place, but never syncs
                for part in (path, path.parent, path.parent.parent):
                    sync(part)
        return digest.hexdigest()

    def get(self, key: str, sha256: str) -> bytes:
        """An object, if it is still what was written."""
        with self.open(key, sha256) as file:
            return file.read()

    @contextmanager
    def open(self, key: str, sha256: str) -> Iterator[IO[bytes]]:
        """The same, as a file."""
        with _reporting("read"), ExitStack() as stack:
            try:
                path = self._path(key)
                file: Any = stack.enter_context(path.open("rb") if path else self._spooled())
                if not path:
                    file.writelines(self._objects.get(key).stream(_PART))
            except FileNotFoundError:
                raise Unavailable(f"The stored object {key} is missing.") from None
            if checksum(file) != sha256:
                raise Unavailable(f"The stored object {key} is damaged: its checksum has changed.")
            file.seek(0)
            yield file

    def delete(self, key: str) -> None:
        """Remove an object, if it is there."""
        with _reporting("written"), suppress(FileNotFoundError):
            self._objects.delete(key)

    def has(self, key: str) -> bool:
        """Whether an object is there."""
        with _reporting("read"), suppress(FileNotFoundError):
            return bool(self._objects.head(key))
        return False

    def listing(self, folder: str | None = None) -> dict[str, float]:
        """When each object was written, in seconds since the epoch."""
        with _reporting("read"):
            pages = self._objects.list(folder, chunk_size=1000)
            found = (own for page in pages for own in page if own["path"] != _PROBE)
            return {own["path"]: own["last_modified"].timestamp() for own in found}

    def clear_partial_writes(self, before: float) -> None:
        """In a folder, remove the files `<key>#<number>` of writes that never finished."""
        root = self._path("")
        for path in root.rglob("*#[0-9]*") if root else ():
            with _reporting("written"), suppress(FileNotFoundError):
                if path.stat().st_mtime < before:
                    path.unlink()

    def check(self) -> None:
        """Raise `Unavailable` unless the store answers."""
        with _reporting("read"):
            if root := self._path(""):  # an absent folder would be listed as an empty one
                root.stat()
            self._objects.list_with_delimiter()

    def check_writable(self) -> None:
        """Raise `Outage` unless the store answers, and has lately taken a trial write.

        A full disk passes, since only a service that can be reached can be told to free some.
        """
        self.check()
        if time.monotonic() < self._writable_until:
            return
        try:
            with _reporting("written"):
                self._objects.put(_PROBE, b"?")
            self.delete(_PROBE)
        except Unavailable as error:
            if isinstance(error, Outage):
                raise
        self._writable_until = time.monotonic() + _PROBE_SECONDS

    def _spooled(self) -> IO[bytes]:
        return SpooledTemporaryFile(IN_MEMORY, dir=self._scratch)

    def _path(self, key: str) -> Path | None:
        objects = self._objects
        return Path(objects.prefix or "/") / key if isinstance(objects, LocalStore) else None


store_of = cache(Store)
"""A store that keeps its connections from one job to the next."""


def _remote() -> Any:
    """The defaults would retry for three minutes, and allow a download only thirty seconds."""
    endpoint = os.environ.get("AWS_ENDPOINT_URL") or os.environ.get("AWS_ENDPOINT", "")
    return {
        "retry_config": {"max_retries": 2, "retry_timeout": timedelta(seconds=5)},
        "client_options": {
            "connect_timeout": "3s",
            "read_timeout": "30s",
            "timeout": "1h",
            "allow_http": endpoint.startswith("http://"),
        },
    }


def checksum(data: Any) -> str:
    """The SHA-256 of bytes, or of a file from its start."""
    if isinstance(data, bytes):
        return hashlib.sha256(data).hexdigest()
    data.seek(0)
    return hashlib.file_digest(data, "sha256").hexdigest()


@contextmanager
def _reporting(action: str) -> Iterator[None]:
    try:
        yield
    except (BaseError, OSError) as error:
        _log.error("The store failed: %s", str(error).partition("\n")[0])
        if os.strerror(errno.ENOSPC) in str(error):
            raise Unavailable(f"The object store cannot be {action}: the disk is full.") from error
        raise Outage(f"The object store cannot be {action}; try again.") from error


def sync(path: Path) -> None:
    """Make a file, or the names in a folder, last through a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
