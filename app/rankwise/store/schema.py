"""The tables. All times are epoch microseconds.

Each write to a dataset locks its row and takes its next `revision`, so revisions commit in order. A user
records the revision that last changed their ratings or events, and a model the revision that it was fitted
at: comparing the two tells a request what the model has not seen. Each row has its own revision too. Items
count their changes apart, in `catalogue_revision`, since a new title is no reason to refit.
"""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    false,
    text,
)

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)

# Byte order on both databases, whatever the server's locale.
Name = Text().with_variant(Text(collation="C"), "postgresql")


def _counter(name: str) -> Column[int]:
    return Column(name, BigInteger, nullable=False, server_default="0")


def _import_key() -> Column[int]:
    """The key of the import that wrote a row, or 0. See replaced.py."""
    return Column("import_key", Integer, nullable=False, server_default="0")


def _dataset_id(*, nullable: bool = False) -> Column[int]:
    return Column("dataset_id", Integer, ForeignKey("datasets.id", ondelete="CASCADE"), nullable=nullable)


datasets = Table(
    "datasets",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Name),  # null once deleted, until a worker has swept its rows away
    Column("settings", Text, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    _counter("changed_at"),  # the last time that the server gave to a rating or an event
    _counter("revision"),
    _counter("catalogue_revision"),
    _counter("erasure_revision"),
    _counter("next_user_key"),
    _counter("next_item_key"),
    _counter("user_count"),
    _counter("item_count"),
    _counter("rating_count"),
    _counter("event_count"),
    _counter("change_count"),  # ratings and events written or deleted, ever
    Column("token_secret", Text, nullable=False),
    Column("model_id", Text),
    Column("pinned", Boolean, nullable=False, server_default=false()),
    _counter("last_model_version"),
    _counter("attempted_revision"),  # what the last fit saw, whether or not it succeeded
    _counter("rest_until"),  # new rows start no fit before this
    Column("sweep_at", BigInteger),  # when to look for expired events; null without `retain_days`
    _counter("scenario_revision"),  # changes to scenarios, and to settings that no fit follows
    _counter("viewer_revision"),  # users erased from the log of lists, or merged in it
    _counter("unfitted_since"),  # when the first revision after `attempted_revision` was written
    _counter("fitted_at"),  # when the last fit ended, or the running one began
    _counter("fitted_change_count"),  # what the last successful fit saw
    _counter("fit_cost"),  # of that fit; see schedule.py
    Column("fit_wanted_at", BigInteger),  # a fit must start by then, however little has changed
    Column("next_fit_at", BigInteger),  # what schedule.py makes of this row
    _counter("last_import_key"),
    Index(None, "name", unique=True),
    sqlite_autoincrement=True,  # ids are never reused
)


def _axis(name: str, *columns: Column[Any]) -> Table:
    """Users or items. Keys count up from 0; erasure nulls the name, and the key is never reused."""
    return Table(
        name,
        metadata,
        Column("dataset_id", Integer, primary_key=True),
        Column("key", Integer, primary_key=True),
        Column("name", Name),
        Column("revision", BigInteger, nullable=False),
        *columns,
        Index(None, "name", "dataset_id", unique=True),
        Index(None, "dataset_id", "revision"),
        sqlite_with_rowid=False,
    )


users = _axis(
    "users",
    Column("excluded", Boolean, nullable=False, server_default=false()),
    _counter("deletion_revision"),  # when one of their ratings was last deleted
    _counter("merge_revision"),  # when another user was last merged into them
    Column("last_token_at", BigInteger),  # of a user who had done nothing by then; see unused_users.py
)

_HAS_TOKEN = text("last_token_at IS NOT NULL")
Index(None, users.c.last_token_at, sqlite_where=_HAS_TOKEN, postgresql_where=_HAS_TOKEN)

# A guest's name begins with a control character, which no user's id has: see `GUEST` in intake/events.py.
IS_GUEST = users.c.name < " "

# Spelled out, with no parameters, so that both planners match a query to the partial index.
REMOVED = text("(name IS NULL OR excluded)")
Index(
    "ix_users_removed", users.c.dataset_id, users.c.revision, sqlite_where=REMOVED, postgresql_where=REMOVED
)

items = _axis(
    "items",
    Column("title", Text),
    Column("tags", Text),
    Column("metadata", Text),
    Column("hidden", Boolean, nullable=False, server_default=false()),
    Column("delisted", Boolean, nullable=False, server_default=false()),  # hidden by a feed that lacked it
    Column("available_until", BigInteger),
    Column("available_from", BigInteger),
    Column("embedding", LargeBinary),  # little-endian float32
    _import_key(),
)


# Ratings and events have no foreign keys and no second index of all rows: either would halve the speed of an
# import.
ratings = Table(
    "ratings",
    metadata,
    Column("dataset_id", Integer, primary_key=True),
    Column("user_key", Integer, primary_key=True),
    Column("item_key", Integer, primary_key=True),
    Column("timestamp", BigInteger, nullable=False),
    Column("rating", Double, nullable=False),
    Column("revision", BigInteger, nullable=False),  # of the write that set it
    _import_key(),
    sqlite_with_rowid=False,
)

_HAS_ID = text("id IS NOT NULL")

events = Table(
    "events",
    metadata,
    Column("dataset_id", Integer, primary_key=True),
    Column("user_key", Integer, primary_key=True),
    Column("timestamp", BigInteger, primary_key=True),
    Column("digest", BigInteger, primary_key=True),  # see event_ids.py
    Column("weight", Double, nullable=False),
    Column("revision", BigInteger, nullable=False),
    Column("item_key", Integer, nullable=False),
    # The low bits of the hashes of the two texts, or 0 for none, so that a fit reads only numbers.
    Column("type_hash", Integer, nullable=False, server_default="0"),
    Column("session_hash", Integer, nullable=False, server_default="0"),
    Column("type", Text),
    Column("session", Text),
    Column("id", Name),  # only the caller's own
    Column("price", Double),  # of one unit
    _import_key(),
    Index(
        "ix_events_id",
        "id",
        "user_key",
        "dataset_id",
        unique=True,
        sqlite_where=_HAS_ID,
        postgresql_where=_HAS_ID,
    ),
    sqlite_with_rowid=False,
)


def _replaced(table: Table, *more: Column[Any]) -> Table:
    """The rows of a table that imports have replaced or deleted, kept for an undo. See replaced.py."""
    copied = (column for column in table.columns if column.name not in ("revision", "name"))
    return Table(
        f"replaced_{table.name}",
        metadata,
        *(Column(column.name, column.type, primary_key=column.primary_key) for column in copied),
        Column("replaced_by", Integer, primary_key=True),  # an import's key
        Column("repeated", Boolean, nullable=False),  # sent again as it was, so only its keys are here
        *more,
        sqlite_with_rowid=False,
    )


replaced_ratings = _replaced(ratings)
replaced_items = _replaced(items)
# With the key of the event that took its place, if one did.
replaced_events = _replaced(events, Column("new_timestamp", BigInteger), Column("new_digest", BigInteger))

scenarios = Table(
    "scenarios",
    metadata,
    Column("id", Integer, primary_key=True),
    _dataset_id(),
    Column("name", Name),  # null once deleted, until a worker has swept its log away
    Column("options", Text, nullable=False),
    Column("comparison", Integer, nullable=False, server_default="1"),  # counts changes of rules or shares
    _counter("compared_since"),
    Index(None, "dataset_id", "name", unique=True),
    sqlite_autoincrement=True,
)


def _by_list(name: str, *rest: Column[Any] | Index) -> Table:
    """A table whose key starts with a list's id. See list_log.py."""
    return Table(
        name,
        metadata,
        Column("dataset_id", Integer, primary_key=True),
        Column("scenario_id", Integer, primary_key=True),
        Column("served_at", BigInteger, primary_key=True),
        Column("nonce", Integer, primary_key=True),
        *rest,
        sqlite_with_rowid=False,
    )


ANONYMOUS = 0
"""The viewer of a list that was for no named user."""
NO_COMPARISON = 0
"""The comparison of a list that was in no test. In `user_histogram` it marks the counts of the whole log."""
HAS_REVENUE = text("revenue > 0")

logged_lists = _by_list(
    "logged_lists",
    Column("viewer", BigInteger, nullable=False),
    Column("variant", Name, nullable=False),
    Column("item_keys", LargeBinary, nullable=False),  # little-endian int32; empty without rotation
    Column("other_item_keys", LargeBinary),  # the rest of its items; null if they are not known
    Column("comparison", Integer, nullable=False, server_default="0"),
    # These three are sums of its credits: see outcomes.py.
    Column("clicked", Boolean, nullable=False, server_default=false()),
    Column("purchased", Boolean, nullable=False, server_default=false()),
    Column("revenue", Double, nullable=False, server_default="0"),
    Index("ix_logged_lists_viewer", "viewer", "dataset_id", "scenario_id", "served_at"),
    Index(
        "ix_logged_lists_revenue",
        *("dataset_id", "scenario_id", "variant", "viewer", "served_at", "comparison", "revenue"),
        sqlite_where=HAS_REVENUE,
        postgresql_where=HAS_REVENUE,
    ),
)

credits = _by_list(
    "credits",
    Column("viewer", BigInteger, primary_key=True),  # the event's user
    Column("item_key", Integer, primary_key=True),
    Column("purchase", Boolean, primary_key=True),
    Column("by_token", Boolean, primary_key=True),
    Column("user_key", Integer, nullable=False, server_default="-1"),  # -1 if it is not known
    _counter("first_at"),  # the times of the first and the last such click
    _counter("last_at"),
    Column("led_to_purchase", Boolean, nullable=False, server_default=false()),
    Column("revenue", Double, nullable=False, server_default="0"),
    Index(None, "viewer"),
    Index(None, "user_key", "dataset_id", "item_key"),
)


def _tallies(name: str, *rest: Column[Any]) -> Table:
    """Running counts of a scenario's log. See tallies.py."""
    return Table(
        name,
        metadata,
        Column("dataset_id", Integer, primary_key=True),
        Column("scenario_id", Integer, primary_key=True),
        *rest,
        sqlite_with_rowid=False,
    )


period_tallies = _tallies(
    "period_tallies",
    Column("period", BigInteger, primary_key=True),
    Column("variant", Name, primary_key=True),
    *map(_counter, ("lists", "clicks", "purchases", "users")),
)

viewer_tallies = _tallies(
    "viewer_tallies",
    Column("viewer", BigInteger, primary_key=True),
    Column("variant", Name, primary_key=True),
    *map(_counter, ("last_served_at", "lists", "clicks", "purchases")),
    *map(_counter, ("comparison", "compared_lists", "compared_clicks", "compared_purchases")),
)

user_histogram = _tallies(
    "user_histogram",
    Column("comparison", BigInteger, primary_key=True),
    Column("variant", Name, primary_key=True),
    *(Column(name, BigInteger, primary_key=True) for name in ("lists", "clicks", "purchases")),
    _counter("users"),
)

# Kept for a while, for the lists that replicas had yet to write when a user was erased or merged.
removed_viewers = Table(
    "removed_viewers",
    metadata,
    Column("dataset_id", Integer, ForeignKey("datasets.id", ondelete="CASCADE"), primary_key=True),
    Column("revision", BigInteger, primary_key=True),
    Column("viewer", BigInteger, nullable=False),
    Column("merged_into", BigInteger),
    Column("removed_at", BigInteger, nullable=False),
)

_UNFINISHED = text("status IN ('queued', 'running')")

fits = Table(
    "fits",
    metadata,
    Column("id", Text, primary_key=True),
    _dataset_id(),
    Column("status", Text, nullable=False),
    Column("stage", Text),
    Column("revision", BigInteger),
    _counter("attempt"),  # the fencing token: only the latest attempt may publish
    _counter("deaths"),
    Column("lease_expires_at", BigInteger),
    Column("model_version", BigInteger),
    Column("error", Text),
    Column("created_at", BigInteger, nullable=False),
    Column("started_at", BigInteger),
    Column("finished_at", BigInteger),
    Index(None, "dataset_id", "created_at"),
    Index(None, "status", "dataset_id", unique=True, sqlite_where=_UNFINISHED, postgresql_where=_UNFINISHED),
)

models = Table(
    "models",
    metadata,
    Column("id", Text, primary_key=True),  # random, since names and versions recur after a restore
    _dataset_id(),
    Column("status", Text, nullable=False),  # draft, published or dropped
    Column("version", BigInteger),
    Column("revision", BigInteger, nullable=False),
    Column("change_count", BigInteger, nullable=False),
    Column("layout", Text, nullable=False),
    Column("summary", Text, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    Column("holds_erased", Boolean, nullable=False, server_default=false()),  # so the next fit replaces it
    Column("user_bitmap", LargeBinary),  # a bit for each key that it holds
    Column("item_bitmap", LargeBinary),
    Index(None, "dataset_id", "version", unique=True),
)

imports = Table(
    "imports",
    metadata,
    Column("id", Text, primary_key=True),
    Column("dataset_name", Name, nullable=False),
    _dataset_id(nullable=True),  # set when merging starts, so that a refused file creates no dataset
    Column("status", Text, nullable=False),
    Column("overwrite", Boolean, nullable=False),
    Column("undated", Text),
    _counter("accepted"),
    _counter("superseded"),
    Column("report", Text),
    Column("error", Text),
    Column("created_at", BigInteger, nullable=False),
    Column("touched_at", BigInteger, nullable=False),
    Column("key", Integer),  # counts up in its dataset; null unless rows are kept for an undo
    _counter("revision_before"),  # no row of it belongs to a user who has not changed since
    _counter("first_user_key"),  # these four bound the users and items that came during its merge
    _counter("next_user_key"),
    _counter("first_item_key"),
    _counter("next_item_key"),
    Index(None, "dataset_name", "created_at"),
    Index(None, "status"),
)

# A deletion of events by selection, for as long as it runs.
deletions = Table(
    "deletions",
    metadata,
    Column("id", Text, primary_key=True),
    _dataset_id(),
    Column("selection", Text, nullable=False),
    Column("revision", BigInteger, nullable=False),  # later events are spared
    Column("touched_at", BigInteger, nullable=False),
)

api_keys = Table(
    "api_keys",
    metadata,
    Column("id", Text, primary_key=True),
    Column("digest", Text, nullable=False),
    Column("label", Text),
    Column("scope", Text, nullable=False),
    Column("dataset_name", Name),
    Column("created_at", BigInteger, nullable=False),
    Index(None, "digest", unique=True),
)

heartbeat = Table(
    "heartbeat",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),  # always 1
    Column("seen_at", BigInteger, nullable=False),
)


def _chunks(name: str, owner: Table) -> Table:
    return Table(
        name,
        metadata,
        Column("owner_id", Text, ForeignKey(owner.c.id, ondelete="CASCADE"), primary_key=True),
        Column("position", Integer, primary_key=True),
        Column("data", LargeBinary, nullable=False),
    )


model_chunks = _chunks("model_chunks", models)
import_chunks = _chunks("import_chunks", imports)
