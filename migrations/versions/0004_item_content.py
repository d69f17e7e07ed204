"""Give items a time from which they are shown, and a vector of the caller's own."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("items", sa.Column("available_from", sa.BigInteger()))
    op.add_column("items", sa.Column("embedding", sa.LargeBinary()))
