"""Add the schedule of fits and the undo of imports, and make a fit due in every dataset that has rows or a
model."""

import json
import time
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    _schedule_fits()
    _record_settings_of_models()
    _complete_staged_events()
    _make_imports_undoable()
    _record_deletions()
    _add_heartbeat()


def _schedule_fits() -> None:
    for counter in ("unfitted_since", "fitted_at", "fitted_change_count", "fit_cost"):
        op.add_column("datasets", sa.Column(counter, sa.BigInteger(), server_default="0", nullable=False))
    for moment in ("fit_wanted_at", "next_fit_at"):
        op.add_column("datasets", sa.Column(moment, sa.BigInteger()))
    make_due = sa.text(
        "UPDATE datasets SET unfitted_since = :now, fit_wanted_at = :now, next_fit_at = :now"
        " WHERE rating_count + event_count > 0 OR model_id IS NOT NULL"
    )
    op.get_bind().execute(make_due, {"now": time.time_ns() // 1000})


def _record_settings_of_models() -> None:
    """A pinned model is fitted again with its own settings. Where an earlier release did not record them,
    the dataset's stand in."""
    connection = op.get_bind()
    query = "SELECT m.id, m.summary, d.settings FROM models AS m JOIN datasets AS d ON d.id = m.dataset_id"
    store = sa.text("UPDATE models SET summary = :summary WHERE id = :id")
    for model_id, stored, dataset_settings in connection.execute(sa.text(query)).all():
        summary = json.loads(stored)
        validated = summary.get("validated")
        summary["settings"] = validated["settings"] if validated else dataset_settings
        connection.execute(store, {"id": model_id, "summary": json.dumps(summary)})


def _complete_staged_events() -> None:
    """Release 0.1.0 staged events with no type, session or id. Give its unmerged chunks those columns."""
    import polars as pl  # Only an upgrade needs it, and every start reads this file.

    connection = op.get_bind()
    merging = sa.text(
        "SELECT c.owner_id, c.position, i.report, d.settings FROM import_chunks AS c"
        " JOIN imports AS i ON i.id = c.owner_id JOIN datasets AS d ON d.id = i.dataset_id"
    )
    one_chunk = "WHERE owner_id = :id AND position = :position"
    blanks = dict.fromkeys(("type", "session", "id"), pl.lit(None, pl.String))
    for import_id, position, report, settings in connection.execute(merging).all():
        if json.loads(report).get("kind") == "items" or json.loads(settings).get("feedback") != "events":
            continue
        chunk = {"id": import_id, "position": position}
        data = connection.execute(sa.text(f"SELECT data FROM import_chunks {one_chunk}"), chunk).scalar_one()
        rows = pl.read_ipc(bytes(data))
        if "type" not in rows.columns:
            packed = rows.with_columns(**blanks, refines=False).write_ipc(None, compression="lz4").getvalue()
            store = sa.text(f"UPDATE import_chunks SET data = :data {one_chunk}")
            connection.execute(store, chunk | {"data": packed})


def _add_heartbeat() -> None:
    op.create_table(
        "heartbeat",
        sa.Column("id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("seen_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_heartbeat"),
    )


def _make_imports_undoable() -> None:
    op.add_column(
        "datasets", sa.Column("last_import_key", sa.BigInteger(), server_default="0", nullable=False)
    )
    op.add_column("imports", sa.Column("key", sa.Integer()))
    for counter in ("revision_before", "first_user_key", "next_user_key", "first_item_key", "next_item_key"):
        op.add_column("imports", sa.Column(counter, sa.BigInteger(), server_default="0", nullable=False))

    _keep_replaced(
        "ratings",
        sa.Column("user_key", sa.Integer(), primary_key=True),
        sa.Column("item_key", sa.Integer(), primary_key=True),
        sa.Column("timestamp", sa.BigInteger()),
        sa.Column("rating", sa.Double()),
    )
    _keep_replaced(
        "events",
        sa.Column("user_key", sa.Integer(), primary_key=True),
        sa.Column("timestamp", sa.BigInteger(), primary_key=True),
        sa.Column("digest", sa.BigInteger(), primary_key=True),
        sa.Column("weight", sa.Double()),
        *(sa.Column(name, sa.Integer()) for name in ("item_key", "type_hash", "session_hash")),
        *(sa.Column(name, sa.Text()) for name in ("type", "session")),
        sa.Column("id", sa.Text().with_variant(sa.Text(collation="C"), "postgresql")),
        *(sa.Column(name, sa.BigInteger()) for name in ("new_timestamp", "new_digest")),
    )
    _keep_replaced(
        "items",
        sa.Column("key", sa.Integer(), primary_key=True),
        *(sa.Column(name, sa.Text()) for name in ("title", "tags", "metadata")),
        *(sa.Column(name, sa.Boolean()) for name in ("hidden", "delisted")),
        *(sa.Column(name, sa.BigInteger()) for name in ("available_until", "available_from")),
        sa.Column("embedding", sa.LargeBinary()),
    )


def _keep_replaced(table: str, *columns: sa.Column[Any]) -> None:
    op.add_column(table, sa.Column("import_key", sa.Integer(), server_default="0", nullable=False))
    op.create_table(
        f"replaced_{table}",
        sa.Column("dataset_id", sa.Integer(), primary_key=True),
        *columns,
        sa.Column("import_key", sa.Integer()),
        sa.Column("replaced_by", sa.Integer(), primary_key=True),
        sa.Column("repeated", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint(name=f"pk_replaced_{table}"),
        sqlite_with_rowid=False,
    )


def _record_deletions() -> None:
    op.create_table(
        "deletions",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("dataset_id", sa.Integer(), nullable=False),
        sa.Column("selection", sa.Text(), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("touched_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_deletions"),
        sa.ForeignKeyConstraint(
            ["dataset_id"], ["datasets.id"], name="fk_deletions_dataset_id", ondelete="CASCADE"
        ),
    )
