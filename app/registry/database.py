"""The connection to the database, migrated and safe for concurrent writers."""

import logging
import secrets
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import orjson
import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from app.errors import Unavailable
from app.tables.replies import to_json

_log = logging.getLogger(__name__)


class Database:
    """Hands out transactions."""

    def __init__(self, url: str) -> None:
        self.engine = sa.create_engine(
            url,
            json_serializer=lambda document: to_json(document).decode(),
            json_deserializer=orjson.loads,
            hide_parameters=True,
            max_overflow=-1,
        )
        if self.engine.name == "sqlite":
            sa.event.listen(self.engine, "connect", _set_up_sqlite)
            sa.event.listen(self.engine, "begin", _begin_sqlite)
        self._writer = self.engine.execution_options(writes=True)

    def migrate(self, connection: sa.Connection, revision: str = "head") -> None:
        """Bring the tables up to a revision, inside `writing`."""
        if own := revision_of(connection):
            require_known(own)
        config = _migrations()
        config.attributes["connection"] = connection
        command.upgrade(config, revision)

    def reading(self) -> AbstractContextManager[sa.Connection]:
        """A transaction that sees one state, and waits for no writer."""
        return _transaction(self.engine)

    def writing(self) -> AbstractContextManager[sa.Connection]:
        """A transaction whose reads stay true until it commits."""
        return _transaction(self._writer)


def revision_of(connection: sa.Connection) -> str | None:
    """The revision that the tables are at, if there are any."""
    return MigrationContext.configure(connection).get_current_revision()


def require_known(revision: str) -> None:
    """Refuse the tables of a newer release."""
    if revision > (newest := str(ScriptDirectory.from_config(_migrations()).get_current_head())):
        raise Unavailable(
            f"The database is at revision {revision}, and this release reads up to revision "
            f"{newest}: upgrade fitserve."
        )


def _migrations() -> Config:
    config, scripts = Config(), str(Path(__file__).with_name("migrations"))
    config.set_main_option("script_location", scripts.replace("%", "%%"))
    return config


def new_id() -> str:
    """An unguessable id. Ids sort by the time they were made."""
    return f"{time.time_ns() // 1000:014x}{secrets.token_hex(9)}"


@contextmanager
def _transaction(engine: sa.Engine) -> Iterator[sa.Connection]:
    try:
        with engine.begin() as connection:
            yield connection
    except (sa.exc.IntegrityError, sa.exc.ProgrammingError, sa.exc.DataError):
        raise
    except sa.exc.DBAPIError as error:
        _log.error("The database failed: %s", error.orig)
        if "disk is full" in str(error.orig):
            raise Unavailable("The database cannot be written: the disk is full.") from error
        raise Unavailable("The database cannot be reached or written; try again.") from error


def _set_up_sqlite(connection: Any, _: Any) -> None:
    connection.isolation_level = None  # the driver would begin late, and without the write lock
    for pragma in ("busy_timeout=30000", "journal_mode=WAL", "foreign_keys=ON", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")


def _begin_sqlite(connection: sa.Connection) -> None:
    writes = connection.get_execution_options().get("writes")
    connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")
