"""A backup: one zip file with the rows of one moment, as JSON, and the objects that they name."""

import os
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from itertools import islice
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, Any

import orjson
import sqlalchemy as sa

from app.errors import Conflict, InvalidData, NotFound, Unavailable
from app.registry.database import Database, require_known, revision_of
from app.registry.objects import dataset_key, request_key
from app.registry.schema import UNFINISHED, jobs
from app.registry.store import Store, sync
from app.settings import Settings

FORMAT = 1
_TABLES = ("datasets", "models", "versions", "aliases", "jobs")
_UNLOCKED_PASSES = 3


def back_up(settings: Settings, path: Path) -> list[str]:
    """Write a backup while the service runs. Returns the objects that were damaged or missing.

    An object can be deleted between the reading of its row and its copying, and then the rows are
    read again. The last such pass holds writers back, for as long as it takes to copy what is new.
    """
    if not settings.database_url and not (settings.data_dir / "fitserve.db").exists():
        raise NotFound(f"There is no data in {settings.data_dir}.")
    database, store = Database(settings.database), Store(settings.store, settings.data_dir)
    with NamedTemporaryFile(dir=path.parent, prefix=f".{path.name}.") as file:
        with zipfile.ZipFile(file, "w") as archive:
            for turn in range(_UNLOCKED_PASSES + 1):
                with ExitStack() as stack:
                    rows = stack.enter_context(store.scratch())
                    with ExitStack() as transaction:
                        last = turn == _UNLOCKED_PASSES
                        begin = database.writing(patient=True) if last else database.reading()
                        connection = (stack if last else transaction).enter_context(begin)
                        revision, objects = revision_of(connection), _dump(connection, rows)
                    lost = _copy(objects, store, archive)
                    if last or not lost:
                        rows.seek(0)
                        _add(archive, "rows.jsonl", rows)
                        break
            kept = {key: sha256 for key, sha256 in objects.items() if key not in lost}
            contents = {"format": FORMAT, "revision": revision, "objects": kept}
            archive.writestr("backup.json", orjson.dumps(contents))
        file.flush()
        os.fsync(file.fileno())
        os.link(file.name, whole := f"{file.name}.whole")
    Path(whole).replace(path)
    sync(path.parent)
    return lost


def restore(settings: Settings, path: Path) -> None:
    """Fill an empty database and its store from a backup. The rows come all at once, or not."""
    try:
        with zipfile.ZipFile(path) as archive:
            contents = orjson.loads(archive.read("backup.json"))
            if contents["format"] > FORMAT:
                raise InvalidData(
                    f"The backup is in format {contents['format']}, and this release reads up to "
                    f"format {FORMAT}: upgrade fitserve."
                )
            require_known(contents["revision"])
            _restore(settings, archive, contents["revision"], contents["objects"])
    except (zipfile.BadZipFile, KeyError) as error:
        raise InvalidData(f"{path} is not a whole backup: {error}") from None


def _restore(
    settings: Settings, archive: zipfile.ZipFile, revision: str, objects: dict[str, str]
) -> None:
    settings.make_data_dir()
    database, store = Database(settings.database), Store(settings.store, settings.data_dir)
    with database.reading() as connection:
        _require_empty(connection, revision)
    for key, sha256 in objects.items():
        with archive.open(f"store/{key}") as member:
            if store.put(key, member, archive.getinfo(member.name).file_size) != sha256:
                raise InvalidData(f"The backup's {key} is damaged.")
    with database.writing(patient=True) as connection, archive.open("rows.jsonl") as lines:
        _require_empty(connection, revision)
        database.migrate(connection, revision)
        tables = {table.name: table for table in _tables(connection)}
        while batch := list(map(orjson.loads, islice(lines, 1000))):
            for name, table in tables.items():
                if own := [row for of, row in batch if of == name]:
                    connection.execute(table.insert(), own)
        database.migrate(connection)
        afresh = jobs.update().values(
            status="queued", queue="jobs", attempts=0, turn=0, spread=None
        )
        connection.execute(afresh.where(UNFINISHED))


def _require_empty(connection: sa.Connection, revision: str) -> None:
    if (own := revision_of(connection)) is not None:
        used = any(
            connection.execute(table.select().limit(1)).first() for table in _tables(connection)
        )
        if used or own != revision:
            raise Conflict("The database is in use. Restore into a new data folder or database.")


def _tables(connection: sa.Connection) -> Iterator[sa.Table]:
    """As the database has them, which may be as an older release made them."""
    metadata = sa.MetaData()
    return (sa.Table(name, metadata, autoload_with=connection) for name in _TABLES)


def _dump(connection: sa.Connection, out: IO[bytes]) -> dict[str, str]:
    """Write every row, and return the checksum of each object that they need."""
    if (revision := revision_of(connection)) is None:
        raise NotFound("The database holds no data.")
    require_known(revision)
    objects = {}
    for table in _tables(connection):
        row: Any
        for row in connection.execute(table.select().execution_options(yield_per=200)).mappings():
            out.write(orjson.dumps([table.name, {str(k): v for k, v in row.items()}]) + b"\n")
            if table.name == "datasets":
                objects[dataset_key(row["id"])] = row["record"]["sha256"]
            elif table.name == "versions":
                objects[row["artefact"]] = row["record"]["artefact_sha256"]
            elif table.name == "jobs" and row["ended_at"] is None:
                objects[request_key(row["id"])] = row["request_sha256"]
    return objects


def _copy(objects: dict[str, str], store: Store, archive: zipfile.ZipFile) -> list[str]:
    """Add the objects that the archive lacks, and return those that could not be read."""
    for key, sha256 in objects.items():
        if f"store/{key}" not in archive.NameToInfo:
            with ExitStack() as stack:
                file = None
                with suppress(Unavailable):
                    file = stack.enter_context(store.open(key, sha256))
                if file is None:
                    store.check()
                else:
                    _add(archive, f"store/{key}", file)
    return [key for key in objects if f"store/{key}" not in archive.NameToInfo]


def _add(archive: zipfile.ZipFile, name: str, file: IO[bytes]) -> None:
    with archive.open(name, "w", force_zip64=True) as member:
        shutil.copyfileobj(file, member, 2**20)
