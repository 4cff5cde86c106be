"""Models, their versions and their aliases."""

import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel

from app.errors import Conflict, InvalidRequest, NotFound, Unavailable
from app.registry.database import Database
from app.registry.objects import Objects
from app.registry.schema import UNFINISHED, aliases, jobs, models, versions
from app.registry.versions import Draft, Ref, Stored, Version, VersionSummary
from core.base.wording import listed

_SUMMARY = sa.select(versions.c.model, versions.c.version, versions.c.record)
_LATEST = sa.select(sa.func.max(models.c.revision))
_WATCH_SECONDS = 0.25


class Alias(BaseModel):
    """A name for a version, which can be moved."""

    model: str
    alias: str
    version: int


class Models:
    """Publishes, finds and deletes versions."""

    def __init__(self, database: Database, objects: Objects) -> None:
        self._database, self._objects = database, objects
        self.on_change: Callable[[str], None] = lambda name: None
        """Called, on any thread, when this process learns that a name may mean another version."""
        self._own: deque[int] = deque(maxlen=100)
        """The last revisions that this process made, and so knows of."""
        with database.reading() as connection:
            self._seen = connection.scalar(_LATEST) or 0

    @contextmanager
    def changing(self, name: str | None) -> Iterator[sa.Connection]:
        """A transaction whose effect on a name's references is seen at once in this process."""
        with self._database.writing() as connection:
            yield connection
            if name:
                revision = (connection.scalar(_LATEST) or 0) + 1
                connection.execute(models.update().filter_by(name=name).values(revision=revision))
        if name:
            self.on_change(name)
            self._own.append(revision)

    def watch(self, stopping: threading.Event) -> None:
        """Learn of other processes' changes, until told to stop."""
        while not stopping.wait(_WATCH_SECONDS):
            news = sa.select(models.c.name, models.c.revision).where(models.c.revision > self._seen)
            with suppress(Unavailable), self._database.reading() as connection:
                for name, revision in connection.execute(news).all():
                    if revision not in self._own.copy():
                        self.on_change(name)
                    self._seen = max(self._seen, revision)

    def publish(self, connection: sa.Connection, name: str, draft: Draft) -> Version:
        """Give a draft the name's next number, inside `changing`."""
        bump = (
            models.update()
            .where(models.c.name == name)
            .values(last_version=models.c.last_version + 1)
        )
        if (number := connection.scalar(bump.returning(models.c.last_version))) is None:
            connection.execute(models.insert().values(name=name, last_version=(number := 1)))
        record, inputs = draft.record.model_dump(mode="json"), draft.inputs.model_dump()
        connection.execute(
            versions.insert().values(
                model=name, version=number, artefact=draft.artefact, record=record, inputs=inputs
            )
        )
        return Version(model=name, version=number, **record, **inputs)

    def prune(self, connection: sa.Connection, name: str, keep: int) -> Sequence[str]:
        """Inside `changing`, remove all but the newest versions and those with an alias. Returns
        their artefacts, to be deleted once that has committed."""
        own = sa.select(versions.c.version).filter_by(model=name)
        kept = own.order_by(versions.c.version.desc()).limit(keep)
        aliased = sa.select(aliases.c.version).filter_by(model=name)
        removal = versions.delete().where(
            versions.c.model == name,
            versions.c.version.not_in(kept),
            versions.c.version.not_in(aliased),
        )
        return connection.scalars(removal.returning(versions.c.artefact)).all()

    def number(self, ref: Ref) -> int:
        """The version that a reference stands for."""
        with self._database.reading() as connection:
            return _resolve(connection, ref)

    def find_all(self, refs: Iterable[Ref]) -> list[int | None]:
        """The version that each reference stands for, if it stands for any."""
        with self._database.reading() as connection:
            return [find(connection, ref) for ref in refs]

    def numbers(self, name: str, limit: int) -> Sequence[int]:
        """Those of a model's oldest versions."""
        own = sa.select(versions.c.version).filter_by(model=name).order_by(versions.c.version)
        with self._database.reading() as connection:
            return connection.scalars(own.limit(limit)).all()

    def get(self, ref: Ref) -> Stored:
        """A version, and the key of its artefact."""
        with self._database.reading() as connection:
            query = sa.select(versions).filter_by(model=ref.name, version=_resolve(connection, ref))
            row = connection.execute(query).one()
            return Stored(Version(**_fields(connection, [row])[0], **row.inputs), row.artefact)

    def newest(self, after: str | None, limit: int) -> list[VersionSummary]:
        """The newest version of each model, by name."""
        other = versions.alias()
        top = sa.select(sa.func.max(other.c.version)).where(other.c.model == versions.c.model)
        query = _SUMMARY.where(
            versions.c.version == top.scalar_subquery(), versions.c.model > (after or "")
        )
        with self._database.reading() as connection:
            rows = connection.execute(query.order_by(versions.c.model).limit(limit)).all()
            return [VersionSummary(**fields) for fields in _fields(connection, rows)]

    def history(self, name: str, after: int, limit: int) -> list[VersionSummary]:
        """A model's versions, oldest first."""
        query = _SUMMARY.where(versions.c.model == name, versions.c.version > after)
        with self._database.reading() as connection:
            _resolve(connection, Ref(name))
            rows = connection.execute(query.order_by(versions.c.version).limit(limit)).all()
            return [VersionSummary(**fields) for fields in _fields(connection, rows)]

    def set_alias(self, name: str, alias: str, version: int) -> Alias:
        """Point an alias at a version."""
        with self.changing(name) as connection:
            _resolve(connection, Ref(name, version))
            connection.execute(aliases.delete().filter_by(model=name, alias=alias))
            connection.execute(aliases.insert().values(model=name, alias=alias, version=version))
        return Alias(model=name, alias=alias, version=version)

    def delete_alias(self, name: str, alias: str) -> None:
        """Remove an alias; its version stays."""
        with self.changing(name) as connection:
            _resolve(connection, Ref(name, alias=alias))
            connection.execute(aliases.delete().filter_by(model=name, alias=alias))

    def delete(self, ref: Ref) -> None:
        """Remove one version or, given a bare name, all of them."""
        if ref.alias:
            raise InvalidRequest(
                f"Delete the alias at /v1/models/{ref.name}/aliases/{ref.alias}, "
                "or its version by number."
            )
        which: dict[str, Any] = {"model": ref.name}
        if ref.version:
            which["version"] = ref.version
        self._objects.require_store()
        with self.changing(ref.name) as connection:
            fitting = sa.select(jobs.c.id).where(UNFINISHED, jobs.c.model == ref.name)
            if job := connection.scalar(
                fitting.filter_by(kind="partial_fit") if ref.version else fitting
            ):
                raise Conflict(f"Job {job} is fitting {ref.name}; wait for it or cancel it.")
            _resolve(connection, ref)
            if held := connection.scalars(sa.select(aliases.c.alias).filter_by(**which)).all():
                raise Conflict(f"{ref} has the alias {listed(held)}; move or delete that first.")
            removal = versions.delete().filter_by(**which).returning(versions.c.artefact)
            artefacts = connection.scalars(removal).all()
        self._objects.release(artefacts)


def find(connection: sa.Connection, ref: Ref) -> int | None:
    """The version that a reference stands for, if there is one."""
    if ref.alias:
        query = sa.select(aliases.c.version).filter_by(model=ref.name, alias=ref.alias)
    else:
        query = sa.select(sa.func.max(versions.c.version)).where(versions.c.model == ref.name)
        query = query.where(versions.c.version == ref.version) if ref.version else query
    number: int | None = connection.scalar(query)
    return number


def _resolve(connection: sa.Connection, ref: Ref) -> int:
    if (number := find(connection, ref)) is None:
        raise NotFound(f"There is no model {ref}.")
    return number


def _fields(connection: sa.Connection, rows: Sequence[Any]) -> list[dict[str, Any]]:
    """The fields of each row's `VersionSummary`."""
    held = defaultdict(list)
    query = sa.select(aliases).where(aliases.c.model.in_({row.model for row in rows}))
    for alias in connection.execute(query.order_by(aliases.c.alias)):
        held[alias.model, alias.version].append(alias.alias)
    return [
        {
            "model": row.model,
            "version": row.version,
            "aliases": held[row.model, row.version],
            **row.record,
        }
        for row in rows
    ]
