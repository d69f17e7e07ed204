"""Give events a type, a session and an id, and count them apart from ratings.

The stored events have none of the three, so each one's digest is the hash of its item's name.
"""

from hashlib import blake2b

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
HAS_ID = sa.text("id IS NOT NULL")
ITEMS_PER_STEP = 10_000


def upgrade() -> None:
    op.add_column("datasets", sa.Column("event_count", sa.BigInteger(), server_default="0", nullable=False))
    op.add_column("datasets", sa.Column("sweep_at", sa.BigInteger()))
    op.add_column("imports", sa.Column("undated", sa.Text()))
    op.execute(
        "UPDATE datasets SET event_count = rating_count, rating_count = 0"
        " WHERE EXISTS (SELECT 1 FROM events WHERE dataset_id = datasets.id)"
    )
    op.rename_table("events", "untyped_events")
    if op.get_bind().dialect.name == "postgresql":  # where the name of a key is unique across tables
        op.drop_constraint("pk_events", "untyped_events")
    op.create_table(
        "events",
        sa.Column("dataset_id", sa.Integer(), nullable=False),
        sa.Column("user_key", sa.Integer(), nullable=False),
        sa.Column("timestamp", sa.BigInteger(), nullable=False),
        sa.Column("digest", sa.BigInteger(), nullable=False),
        sa.Column("weight", sa.Double(), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("item_key", sa.Integer(), nullable=False),
        sa.Column("type_hash", sa.Integer(), server_default="0", nullable=False),
        sa.Column("session_hash", sa.Integer(), server_default="0", nullable=False),
        sa.Column("type", sa.Text()),
        sa.Column("session", sa.Text()),
        sa.Column("id", NAME),
        sa.PrimaryKeyConstraint("dataset_id", "user_key", "timestamp", "digest", name=op.f("pk_events")),
        sqlite_with_rowid=False,
    )
    op.create_index(
        "ix_events_id",
        "events",
        ["id", "user_key", "dataset_id"],
        unique=True,
        sqlite_where=HAS_ID,
        postgresql_where=HAS_ID,
    )
    _hash_items()
    op.execute(
        "INSERT INTO events (dataset_id, user_key, timestamp, digest, weight, revision, item_key)"
        " SELECT e.dataset_id, e.user_key, e.timestamp, coalesce(h.digest, e.item_key), e.rating, e.revision,"
        " e.item_key FROM untyped_events AS e"
        " LEFT JOIN item_hashes AS h ON h.dataset_id = e.dataset_id AND h.key = e.item_key"
    )
    op.drop_table("item_hashes")
    op.drop_table("untyped_events")


def _hash_items() -> None:
    hashes = op.create_table(
        "item_hashes",
        sa.Column("dataset_id", sa.Integer(), primary_key=True),
        sa.Column("key", sa.Integer(), primary_key=True),
        sa.Column("digest", sa.BigInteger(), nullable=False),
    )
    connection = op.get_bind()
    named = sa.text(
        "SELECT key, name FROM items WHERE dataset_id = :id"
        " AND key >= :start AND key < :stop AND name IS NOT NULL"
    )
    for dataset_id, keys in connection.execute(
        sa.text("SELECT id, next_item_key FROM datasets WHERE event_count > 0")
    ).all():
        for start in range(0, keys, ITEMS_PER_STEP):
            items = connection.execute(
                named, {"id": dataset_id, "start": start, "stop": start + ITEMS_PER_STEP}
            )
            op.bulk_insert(
                hashes, [{"dataset_id": dataset_id, "key": key, "digest": _hash(name)} for key, name in items]
            )


def _hash(name: str) -> int:
    return int.from_bytes(blake2b(name.encode(), digest_size=8, person=b"item").digest(), signed=True) | 1
