"""How workers that share PostgreSQL learn that one of them has died."""

import time

import sqlalchemy as sa

from app.registry.database import Database, new_id
from app.registry.schema import workers

BEAT_SECONDS = 2.0
_MISSED_BEATS = 10


class Heartbeat:
    """Silence is counted in this worker's own beats. So no clocks need agree, and an outage of the
    database makes nobody look dead."""

    def __init__(self, database: Database) -> None:
        self.id, self._database = new_id(), database
        self._silences: dict[tuple[str, int], int] = {}

    def beat(self) -> set[str]:
        """Show that this worker lives, and return the ids of all those that do."""
        with self._database.writing() as connection:
            connection.execute(workers.delete().filter_by(id=self.id))
            connection.execute(workers.insert().values(id=self.id, beats=time.time_ns()))
            seen = [(id, beats) for id, beats in connection.execute(sa.select(workers))]
            self._silences = {own: self._silences.get(own, -1) + 1 for own in seen}
            dead = {id for (id, _), count in self._silences.items() if count >= _MISSED_BEATS}
            connection.execute(workers.delete().where(workers.c.id.in_(dead)))
        return {id for id, _ in seen} - dead

    def leave(self) -> None:
        """Let the others take up this worker's jobs at once."""
        with self._database.writing() as connection:
            connection.execute(workers.delete().filter_by(id=self.id))
