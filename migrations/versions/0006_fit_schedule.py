"""Add the schedule of fits, the undo of imports, prices and the running counts of the log of lists, and make
a fit due in every dataset that has rows or a model."""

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
    _add_prices()
    _date_tokens()
    _record_outcomes_of_lists()
    tally_lists()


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
    """Earlier releases staged events with no price, and 0.1.0 with no type, session or id. Give their
    unmerged chunks those columns."""
    import polars as pl  # Only an upgrade needs it, and every start reads this file.

    connection = op.get_bind()
    merging = sa.text(
        "SELECT c.owner_id, c.position, i.report, d.settings FROM import_chunks AS c"
        " JOIN imports AS i ON i.id = c.owner_id JOIN datasets AS d ON d.id = i.dataset_id"
    )
    one_chunk = "WHERE owner_id = :id AND position = :position"
    blanks = dict.fromkeys(("type", "session", "id"), pl.lit(None, pl.String))
    for import_id, position, report, settings in connection.execute(merging).all():
        if json.loads(report).get("kind") == "items":
            continue
        chunk = {"id": import_id, "position": position}
        data = connection.execute(sa.text(f"SELECT data FROM import_chunks {one_chunk}"), chunk).scalar_one()
        rows = pl.read_ipc(bytes(data))
        if "type" not in rows.columns:
            if json.loads(settings).get("feedback") != "events":
                continue
            rows = rows.with_columns(**blanks, refines=False)
        packed = (
            rows.with_columns(price=pl.lit(None, pl.Float64)).write_ipc(None, compression="lz4").getvalue()
        )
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


def _add_prices() -> None:
    for table in ("events", "replaced_events"):
        op.add_column(table, sa.Column("price", sa.Double()))


def _date_tokens() -> None:
    """A user at revision 0 has only been given a token, which may be as new as today."""
    op.add_column("users", sa.Column("last_token_at", sa.BigInteger()))
    op.execute(f"UPDATE users SET last_token_at = {time.time_ns() // 1000} WHERE revision = 0")
    dated = sa.text("last_token_at IS NOT NULL")
    op.create_index(
        "ix_users_last_token_at", "users", ["last_token_at"], sqlite_where=dated, postgresql_where=dated
    )


def _record_outcomes_of_lists() -> None:
    """Stored lists keep their credits. Nothing says when their rules last changed, so no verdict uses
    them."""
    op.add_column("scenarios", sa.Column("comparison", sa.Integer(), server_default="1", nullable=False))
    op.add_column("scenarios", _counter("compared_since"))
    op.execute(f"UPDATE scenarios SET compared_since = {time.time_ns() // 1000}")

    op.add_column("logged_lists", sa.Column("other_item_keys", sa.LargeBinary()))
    op.add_column("logged_lists", sa.Column("comparison", sa.Integer(), server_default="0", nullable=False))
    op.add_column("credits", sa.Column("user_key", sa.Integer(), server_default="-1", nullable=False))
    for moment in ("first_at", "last_at"):
        op.add_column("credits", _counter(moment))
    for table, flags in (("logged_lists", ["clicked", "purchased"]), ("credits", ["led_to_purchase"])):
        for flag in flags:
            op.add_column(table, sa.Column(flag, sa.Boolean(), server_default=sa.false(), nullable=False))
        op.add_column(table, sa.Column("revenue", sa.Double(), server_default="0", nullable=False))

    op.create_index(
        "ix_credits_user_key_dataset_id_item_key", "credits", ["user_key", "dataset_id", "item_key"]
    )
    op.create_index(
        "ix_logged_lists_revenue",
        "logged_lists",
        ["dataset_id", "scenario_id", "variant", "viewer", "served_at", "comparison", "revenue"],
        sqlite_where=sa.text("revenue > 0"),
        postgresql_where=sa.text("revenue > 0"),
    )

    op.execute("UPDATE credits SET first_at = served_at, last_at = served_at")
    list_id = ("dataset_id", "scenario_id", "served_at", "nonce")
    same_list = " AND ".join(f"c.{name} = logged_lists.{name}" for name in list_id)
    counts = "(NOT c.by_token OR logged_lists.viewer IN (c.viewer, 0))"
    counting = f"SELECT 1 FROM credits AS c WHERE {same_list} AND {counts}"
    op.execute(
        f"UPDATE logged_lists SET clicked = TRUE, purchased = EXISTS ({counting} AND c.purchase)"
        f" WHERE EXISTS ({counting})"
    )


def tally_lists() -> None:
    """Create the running counts of the log, and fill them from its lists."""
    counts = ("lists", "clicks", "purchases")
    compared = ("comparison", "compared_lists", "compared_clicks", "compared_purchases")
    _create_tallies("period_tallies", ["period", "variant"], [*counts, "users"])
    _create_tallies("viewer_tallies", ["viewer", "variant"], ["last_served_at", *counts, *compared])
    _create_tallies("user_histogram", ["comparison", "variant", *counts], ["users"])

    own = "dataset_id, scenario_id, variant"
    clicked, purchased = (f"CAST({flag} AS INTEGER)" for flag in ("clicked", "purchased"))
    period = 600_000_000
    op.execute(
        f"INSERT INTO viewer_tallies ({own}, viewer, last_served_at, lists, clicks, purchases)"
        f" SELECT {own}, viewer, max(served_at), count(*), sum({clicked}), sum({purchased})"
        f" FROM logged_lists WHERE viewer <> 0 GROUP BY {own}, viewer"
    )
    # Each list for a guest is a user of its own.
    users = (
        f"SELECT {own}, last_served_at, lists, clicks, purchases FROM viewer_tallies UNION ALL"
        f" SELECT {own}, served_at, 1, {clicked}, {purchased} FROM logged_lists WHERE viewer = 0"
    )
    op.execute(
        f"INSERT INTO user_histogram ({own}, comparison, lists, clicks, purchases, users)"
        f" SELECT {own}, 0, lists, clicks, purchases, count(*) FROM ({users}) AS everyone"
        f" GROUP BY {own}, lists, clicks, purchases"
    )
    parts = (
        f"SELECT {own}, served_at / {period} AS period, 1 AS lists, {clicked} AS clicks,"
        f" {purchased} AS purchases, 0 AS users FROM logged_lists UNION ALL"
        f" SELECT {own}, last_served_at / {period}, 0, 0, 0, 1 FROM ({users}) AS everyone"
    )
    op.execute(
        f"INSERT INTO period_tallies ({own}, period, lists, clicks, purchases, users)"
        f" SELECT {own}, period, sum(lists), sum(clicks), sum(purchases), sum(users) FROM ({parts}) AS parts"
        f" GROUP BY {own}, period"
    )


def _create_tallies(table: str, keys: list[str], counters: list[str]) -> None:
    name = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
    op.create_table(
        table,
        sa.Column("dataset_id", sa.Integer(), nullable=False),
        sa.Column("scenario_id", sa.Integer(), nullable=False),
        *(sa.Column(key, name if key == "variant" else sa.BigInteger(), nullable=False) for key in keys),
        *map(_counter, counters),
        sa.PrimaryKeyConstraint("dataset_id", "scenario_id", *keys, name=f"pk_{table}"),
        sqlite_with_rowid=False,
    )


def _counter(name: str) -> sa.Column[int]:
    return sa.Column(name, sa.BigInteger(), server_default="0", nullable=False)
