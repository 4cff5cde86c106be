"""What a `partial_fit` job continues, and how many versions it leaves."""

import sqlalchemy as sa
from alembic import op

revision = "002"
down_revision = "001"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("from_version", sa.Integer))
    op.add_column("jobs", sa.Column("keep", sa.Integer))
