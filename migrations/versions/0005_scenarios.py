"""Add scenarios, the log of their lists, and the credits that events give those lists."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
LIST_ID = ("dataset_id", "scenario_id", "served_at", "nonce")


def upgrade() -> None:
    for counter in ("scenario_revision", "viewer_revision"):
        op.add_column("datasets", sa.Column(counter, sa.BigInteger(), server_default="0", nullable=False))
    op.create_table(
        "scenarios",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("dataset_id", sa.Integer(), nullable=False),
        sa.Column("name", NAME),
        sa.Column("options", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_scenarios")),
        _of_dataset("scenarios"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_scenarios_dataset_id_name", "scenarios", ["dataset_id", "name"], unique=True)
    op.create_table(
        "logged_lists",
        *_list_id(),
        sa.Column("viewer", sa.BigInteger(), nullable=False),
        sa.Column("variant", NAME, nullable=False),
        sa.Column("item_keys", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint(*LIST_ID, name=op.f("pk_logged_lists")),
        sqlite_with_rowid=False,
    )
    op.create_index("ix_logged_lists_viewer", "logged_lists", ["viewer", *LIST_ID[:3]])
    op.create_table(
        "credits",
        *_list_id(),
        sa.Column("viewer", sa.BigInteger(), nullable=False),
        sa.Column("item_key", sa.Integer(), nullable=False),
        sa.Column("purchase", sa.Boolean(), nullable=False),
        sa.Column("by_token", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint(
            *LIST_ID, "viewer", "item_key", "purchase", "by_token", name=op.f("pk_credits")
        ),
        sqlite_with_rowid=False,
    )
    op.create_index("ix_credits_viewer", "credits", ["viewer"])
    op.create_table(
        "removed_viewers",
        sa.Column("dataset_id", sa.Integer(), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("viewer", sa.BigInteger(), nullable=False),
        sa.Column("merged_into", sa.BigInteger()),
        sa.Column("removed_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("dataset_id", "revision", name=op.f("pk_removed_viewers")),
        _of_dataset("removed_viewers"),
    )


def _list_id() -> list[sa.Column[int]]:
    types = (sa.Integer(), sa.Integer(), sa.BigInteger(), sa.Integer())
    return [sa.Column(name, kind, nullable=False) for name, kind in zip(LIST_ID, types, strict=True)]


def _of_dataset(table: str) -> sa.ForeignKeyConstraint:
    name = op.f(f"fk_{table}_dataset_id")
    return sa.ForeignKeyConstraint(["dataset_id"], ["datasets.id"], name=name, ondelete="CASCADE")
