"""The connection to the database, migrated and safe for concurrent writers."""

import logging
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import orjson
import sqlalchemy as sa

from app.errors import InvalidRequest, Outage, Unavailable
from app.registry.schema import installation, metadata, models
from app.tables.replies import to_json

_log = logging.getLogger(__name__)
_MIGRATIONS = Path(__file__).with_name("migrations")
_NEWEST = max(script.name[1:4] for script in _MIGRATIONS.glob("versions/v*.py"))
_PATIENCE = {"connect_timeout": "3", "tcp_user_timeout": "10000", "keepalives_idle": "5"}
_LIMITS = "SET LOCAL lock_timeout = '30s'; SET LOCAL idle_in_transaction_session_timeout = '15s'; "
_TAKE_TURN = f"SELECT pg_advisory_xact_lock({int.from_bytes(b'fitserve')})"

_STAMP = sa.Table(
    "alembic_version",
    sa.MetaData(),
    sa.Column("version_num", sa.String(32)),
    sa.PrimaryKeyConstraint("version_num", name="alembic_version_pkc"),
)


class Database:
    """Hands out transactions."""

    def __init__(self, url: str) -> None:
        parsed = sa.make_url(url)
        self.is_shared = parsed.get_backend_name() != "sqlite"
        """Whether it is PostgreSQL, which many machines can use."""
        if self.is_shared:
            parsed = parsed.set(
                drivername="postgresql+psycopg", query=_PATIENCE | dict(parsed.query)
            )
        self.url = parsed.render_as_string(hide_password=False)
        try:
            self.engine = sa.create_engine(
                parsed,
                json_serializer=lambda document: to_json(document).decode(),
                json_deserializer=orjson.loads,
                hide_parameters=True,
                max_overflow=10 if self.is_shared else -1,
                pool_pre_ping=self.is_shared,
            )
        except ImportError:
            raise Unavailable(
                "PostgreSQL needs its driver: install fitserve with the extra 'postgres'."
            ) from None
        if not self.is_shared:
            sa.event.listen(self.engine, "connect", _set_up_sqlite)
            sa.event.listen(self.engine, "begin", _begin_sqlite)
        self._writer = self.engine.execution_options(writes=True)
        one_state = {"isolation_level": "REPEATABLE READ"} if self.is_shared else {}
        self._reader = self.engine.execution_options(**one_state)

    def migrate(self, connection: sa.Connection, revision: str = _NEWEST) -> None:
        """Bring the tables up to a revision, inside `writing`."""
        if own := revision_of(connection):
            require_known(own)
        if own is None and revision == _NEWEST:
            _create_tables(connection)
        elif own != revision:
            from alembic import command, config

            settings = config.Config(attributes={"connection": connection})
            settings.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
            command.upgrade(settings, revision)

    def check(self) -> None:
        """Raise `Unavailable` unless the tables can be read."""
        with self.reading() as connection:
            connection.execute(sa.select(models).limit(1))

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """A transaction that sees one state, and waits for no writer."""
        with reporting(), self._reader.begin() as connection:
            yield connection

    @contextmanager
    def writing(self, patient: bool = False) -> Iterator[sa.Connection]:
        """A transaction whose reads stay true until it commits, as writers take turns.

        Unless it is `patient`, PostgreSQL ends one that stalls, lest it stop other processes.
        """
        with reporting(), self._writer.begin() as connection:
            if self.is_shared:
                connection.exec_driver_sql(_TAKE_TURN if patient else _LIMITS + _TAKE_TURN)
            yield connection


def revision_of(connection: sa.Connection) -> str | None:
    """The revision that the tables are at, if there are any."""
    found = sa.inspect(connection).has_table(_STAMP.name)
    return connection.scalar(sa.select(_STAMP)) if found else None


def require_known(revision: str) -> None:
    """Refuse the tables of a newer release."""
    if revision > _NEWEST:
        raise Unavailable(
            f"The database is at revision {revision}, and this release reads up to revision "
            f"{_NEWEST}: upgrade fitserve."
        )


def new_id() -> str:
    """An unguessable id. Ids sort by the time they were made."""
    return f"{time.time_ns() // 1000:014x}{secrets.token_hex(9)}"


@contextmanager
def reporting() -> Iterator[None]:
    """Put the database's failures in the service's terms."""
    try:
        yield
    except (sa.exc.IntegrityError, sa.exc.ProgrammingError):
        raise
    except sa.exc.DataError:
        raise InvalidRequest(
            "An id, a name or a key holds a character that none can have."
        ) from None
    except (sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
        cause = str(getattr(error, "orig", error)).partition("\n")[0]
        _log.error("The database failed: %s", cause)
        if "disk is full" in cause or "No space left" in cause:
            raise Outage("The database cannot be written: the disk is full.") from error
        raise Outage("The database cannot be reached or written; try again.") from error


def _create_tables(connection: sa.Connection) -> None:
    """What the migrations would make, without Alembic, which would keep 8 MB of this process."""
    metadata.create_all(connection)
    connection.execute(installation.insert().values(id=secrets.token_hex(16)))
    _STAMP.create(connection, checkfirst=True)
    connection.execute(_STAMP.insert().values(version_num=_NEWEST))


def _set_up_sqlite(connection: Any, _: Any) -> None:
    connection.isolation_level = None  # the driver would begin late, and without the write lock
    for pragma in ("busy_timeout=30000", "journal_mode=WAL", "foreign_keys=ON", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")


def _begin_sqlite(connection: sa.Connection) -> None:
    writes = connection.get_execution_options().get("writes")
    connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")
