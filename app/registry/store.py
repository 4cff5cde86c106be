"""The object store: artefacts, data sets and the requests of unfinished jobs."""

import hashlib
import io
import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from obstore.exceptions import BaseError
from obstore.store import LocalStore, from_url

from app.errors import Unavailable

_log = logging.getLogger(__name__)
_PART, _IN_MEMORY = 2**23, 2**25


class Store:
    """Whole objects, written atomically and durably."""

    def __init__(self, url: str, scratch: Path | None = None) -> None:
        self._scratch = None if scratch is None else str(scratch)
        with _reporting("opened"):
            self._objects = from_url(url, mkdir=True) if url.startswith("file:") else from_url(url)

    @contextmanager
    def scratch(self) -> Iterator[IO[bytes]]:
        """A file without a name, so that not even a crash leaves it behind. A small
        one is in memory."""
        with _reporting("written"), SpooledTemporaryFile(_IN_MEMORY, dir=self._scratch) as file:
            yield file

    def put(self, key: str, data: bytes | IO[bytes]) -> str:
        """Write an object, or a file from its start, and return the SHA-256."""
        file, digest = io.BytesIO(data) if isinstance(data, bytes) else data, hashlib.sha256()

        def parts() -> Iterator[bytes]:
            file.seek(0)
            while part := file.read(_PART):
                digest.update(part)
                yield part

        with _reporting("written"):
            small = file.seek(0, os.SEEK_END) <= _PART
            self._objects.put(key, b"".join(parts()) if small else parts(), max_concurrency=2)
            if path := self._path(key):  # it renames into place, but never syncs
                for part in (path, path.parent, path.parent.parent):
                    _sync(part)
        return digest.hexdigest()

    def get(self, key: str, sha256: str) -> bytes:
        """An object, if it is still what was written."""
        with self.open(key, sha256) as file:
            return file.read()

    @contextmanager
    def open(self, key: str, sha256: str) -> Iterator[IO[bytes]]:
        """The same, as a file."""
        with _reporting("read"), ExitStack() as stack:
            file: Any = stack.enter_context(
                path.open("rb") if (path := self._path(key)) else self.scratch()
            )
            if not path:
                file.writelines(self._objects.get(key).stream(_PART))
                file.seek(0)
            if hashlib.file_digest(file, "sha256").hexdigest() != sha256:
                raise Unavailable(f"The stored object {key} is damaged: its checksum has changed.")
            file.seek(0)
            yield file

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

    def _path(self, key: str) -> Path | None:
        objects = self._objects
        return Path(objects.prefix or "/") / key if isinstance(objects, LocalStore) else None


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
