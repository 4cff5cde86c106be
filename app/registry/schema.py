"""The database's tables. A change here needs a migration; a test compares the two."""

import sqlalchemy as sa

metadata = sa.MetaData()

datasets = sa.Table(
    "datasets",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("record", sa.JSON, nullable=False),
    sa.Column("columns", sa.JSON, nullable=False),
)

# A name's row outlives its versions, so that a number is never used twice.
models = sa.Table(
    "models",
    metadata,
    sa.Column("name", sa.String, primary_key=True),
    sa.Column("last_version", sa.Integer, nullable=False),
    # Each change to a name gives it the highest, which is how other processes learn of that.
    sa.Column("revision", sa.BigInteger, nullable=False, server_default="0", index=True),
)

versions = sa.Table(
    "versions",
    metadata,
    sa.Column("model", sa.String, sa.ForeignKey("models.name"), primary_key=True),
    sa.Column("version", sa.Integer, primary_key=True),
    sa.Column("artefact", sa.String, nullable=False, unique=True),
    sa.Column("record", sa.JSON, nullable=False),
    sa.Column("inputs", sa.JSON, nullable=False),
)

aliases = sa.Table(
    "aliases",
    metadata,
    sa.Column("model", sa.String, primary_key=True),
    sa.Column("alias", sa.String, primary_key=True),
    sa.Column("version", sa.Integer, nullable=False),
    sa.ForeignKeyConstraint(["model", "version"], ["versions.model", "versions.version"]),
)

jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("kind", sa.String, nullable=False),
    sa.Column("model", sa.String),
    sa.Column("dataset", sa.String),
    sa.Column("status", sa.String, nullable=False, index=True),
    sa.Column("progress", sa.Float, nullable=False),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("result", sa.JSON),
    sa.Column("error", sa.JSON),
    sa.Column("idempotency_key", sa.String, unique=True),
    sa.Column("request_sha256", sa.String, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("ended_at", sa.Double),
    sa.Column("from_version", sa.Integer),
    sa.Column("keep", sa.Integer),
    sa.Column("queue", sa.String, nullable=False, server_default="jobs"),
    sa.Column("turn", sa.Integer, nullable=False, server_default="0"),
    sa.Column("spread", sa.JSON),
)

workers = sa.Table(
    "workers",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("beats", sa.BigInteger, nullable=False),
)

# One row, whose id the store holds too.
installation = sa.Table("installation", metadata, sa.Column("id", sa.String, primary_key=True))

UNFINISHED = jobs.c.status.in_(["queued", "running"])
