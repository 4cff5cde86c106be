"""What several processes need to share a database: a count of changes, queues and heartbeats."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "003"
down_revision = "002"


def upgrade() -> None:
    op.add_column(
        "models", sa.Column("revision", sa.BigInteger, nullable=False, server_default="0")
    )
    op.create_index("ix_models_revision", "models", ["revision"])
    op.add_column("jobs", sa.Column("queue", sa.String, nullable=False, server_default="jobs"))
    op.add_column("jobs", sa.Column("turn", sa.Integer, nullable=False, server_default="0"))
    op.add_column("jobs", sa.Column("spread", sa.JSON))
    op.create_table(
        "workers",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("beats", sa.BigInteger, nullable=False),
    )
    installation = op.create_table("installation", sa.Column("id", sa.String, primary_key=True))
    op.bulk_insert(installation, [{"id": secrets.token_hex(16)}])
