"""Fitted models: written as a draft in chunks, then published by one small commit."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from operator import attrgetter
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, Connection, Table, insert, select, update

from rankwise import timestamps
from rankwise.errors import NotFound
from rankwise.store import chunks, datasets, rollback
from rankwise.store.database import Database
from rankwise.store.datasets import Dataset
from rankwise.store.schema import datasets as datasets_table
from rankwise.store.schema import model_chunks, models, users


@dataclass(frozen=True)
class ModelRecord:
    """A stored model's row, without its data."""

    id: str
    version: int
    revision: int
    change_count: int
    layout: dict[str, Any]
    summary: dict[str, Any]
    created_at: int
    holds_erased: bool


@dataclass(frozen=True)
class Draft:
    """A fitted model's row, before it has a version."""

    id: str
    revision: int
    """The model holds every write up to this one."""
    change_count: int
    layout: dict[str, Any]
    summary: dict[str, Any]
    user_keys: NDArray[np.int32]
    item_keys: NDArray[np.int32]


@dataclass(frozen=True)
class RefittedPin:
    """A pinned version that holds an erased user or item, and the draft that is to take its place."""

    old: ModelRecord
    draft_id: str | None
    """None if nothing of the version could be kept."""


def write_draft(database: Database, dataset: Dataset, draft: Draft, data: Iterable[bytes]) -> None:
    """Store a model that is not yet published."""
    with database.write() as connection:
        datasets.get_by_id(connection, dataset.id, lock=True)
        connection.execute(
            insert(models).values(
                id=draft.id,
                dataset_id=dataset.id,
                status="draft",
                revision=draft.revision,
                change_count=draft.change_count,
                layout=orjson.dumps(draft.layout).decode(),
                summary=orjson.dumps(draft.summary, option=orjson.OPT_SERIALIZE_NUMPY).decode(),
                created_at=timestamps.now(),
                user_bitmap=_bitmap(draft.user_keys),
                item_bitmap=_bitmap(draft.item_keys),
            )
        )
    for position, chunk in enumerate(data):
        with database.write_step() as connection:
            datasets.get_by_id(connection, dataset.id, lock=True)
            _require_draft(connection, draft.id)
            chunks.add(connection, model_chunks, draft.id, position, chunk)


def publish(connection: Connection, dataset: Dataset, draft_id: str, *, holds_erased: bool) -> int:
    """Make a draft the locked dataset's next version, and serve it unless another is pinned. Unpinned
    versions go if they hold an erased user or item, or have no place in the spread."""
    pinned = dataset.pinned and served(connection, dataset) is not None
    served_id = dataset.model_id if pinned else draft_id
    _drop(connection, dataset, models.c.holds_erased, models.c.id != served_id)
    version = _give_version(connection, dataset, draft_id, timestamps.now(), holds_erased=holds_erased)
    datasets.set_columns(connection, dataset, model_id=served_id, pinned=pinned)
    _keep_spread(connection, dataset, served_id)
    return version


def replace_pin(connection: Connection, dataset: Dataset, pin: RefittedPin, *, holds_erased: bool) -> None:
    """Move a locked dataset's pin to the version that was fitted again, unless it has moved meanwhile. The
    new version takes the old one's date, since its rows are as old."""
    if not (dataset.pinned and dataset.model_id == pin.old.id):
        return
    if pin.draft_id:
        _give_version(connection, dataset, pin.draft_id, pin.old.created_at, holds_erased=holds_erased)
    datasets.set_columns(connection, dataset, model_id=pin.draft_id, pinned=pin.draft_id is not None)
    _drop(connection, dataset, models.c.id == pin.old.id)


def _give_version(
    connection: Connection, dataset: Dataset, draft_id: str, created_at: int, *, holds_erased: bool
) -> int:
    _require_draft(connection, draft_id)
    version = dataset.last_model_version + 1
    row = update(models).where(models.c.id == draft_id)
    connection.execute(
        row.values(status="published", version=version, created_at=created_at, holds_erased=holds_erased)
    )
    datasets.set_columns(connection, dataset, last_model_version=version)
    return version


def _keep_spread(connection: Connection, dataset: Dataset, served_id: str | None) -> None:
    # By revision, since a pin that was fitted again has a late version and old rows.
    records = sorted(published(connection, dataset), key=attrgetter("revision", "version"), reverse=True)
    now = timestamps.now()
    positions = rollback.spread([now - record.created_at for record in records])
    kept = [records[position].id for position in positions]
    _drop(connection, dataset, models.c.status == "published", models.c.id.not_in([*kept, served_id]))


def drop_aged(connection: Connection, dataset: Dataset) -> None:
    """Drop a locked dataset's versions that are too old for the spread, which stays as it is while no fit
    comes. The served version and the newest stay."""
    _drop(
        connection,
        dataset,
        models.c.created_at < timestamps.now() - rollback.MAX_AGE,
        models.c.version < dataset.last_model_version,
        models.c.id != dataset.model_id,
    )


def pin(connection: Connection, dataset: Dataset, version: int) -> None:
    """Serve this version, whatever is fitted later."""
    records = published(connection, dataset)
    record = next((record for record in records if record.version == version), None)
    if record is None:
        kept = ", ".join(str(record.version) for record in records) or "none"
        raise NotFound("model_not_found", f"Version {version} is not kept. Those kept: {kept}.")
    datasets.reschedule(connection, dataset, model_id=record.id, pinned=True)


def serve_newest(connection: Connection, dataset: Dataset) -> None:
    """Serve the newest version, and release any pin."""
    newest = next((record.id for record in published(connection, dataset)), None)
    datasets.reschedule(connection, dataset, model_id=newest, pinned=False)


def withdraw(connection: Connection, dataset: Dataset) -> None:
    """Stop serving any model, when none describes the dataset any more."""
    _drop(connection, dataset)
    serve_newest(connection, dataset)


def mark_corrupt(connection: Connection, dataset: Dataset, model_id: str) -> None:
    """If this damaged model is still served, fall back on another and start a fit."""
    if dataset.model_id == model_id:
        _drop(connection, dataset, models.c.id == model_id)
        serve_newest(connection, dataset)
        datasets.advance(connection, dataset)
        datasets.want_fit(connection, dataset)


def mark_holders(
    connection: Connection, dataset: Dataset, axis: Table, erased: Sequence[int], before: int = 0
) -> bool:
    """Have the next fit replace the models that hold an erased user or item, and those from `before` a
    revision. Returns whether there are any."""
    bitmap = models.c.user_bitmap if axis is users else models.c.item_bitmap
    query = select(models.c.id, models.c.revision, bitmap)
    rows = connection.execute(query.where(models.c.dataset_id == dataset.id, models.c.status == "published"))
    holders = [
        name
        for name, revision, bits in rows
        if revision < before
        or bits is None
        or any(key < 8 * len(bits) and bits[key // 8] >> key % 8 & 1 for key in erased)
    ]
    connection.execute(update(models).where(models.c.id.in_(holders)).values(holds_erased=True))
    return bool(holders)


def drop_drafts(connection: Connection, dataset: Dataset) -> None:
    """Give up the models that were never published."""
    _drop(connection, dataset, models.c.status == "draft")


def published(connection: Connection, dataset: Dataset) -> list[ModelRecord]:
    """A dataset's kept versions, newest first."""
    query = select(*(models.c[field.name] for field in fields(ModelRecord))).where(
        models.c.dataset_id == dataset.id, models.c.status == "published"
    )
    return [_record(row) for row in connection.execute(query.order_by(models.c.version.desc()))]


def summary_of(connection: Connection, model_id: str) -> dict[str, Any]:
    """What a fit noted of a stored model."""
    stored = connection.execute(select(models.c.summary).where(models.c.id == model_id)).scalar_one()
    return dict(orjson.loads(stored))


def served(connection: Connection, dataset: Dataset) -> ModelRecord | None:
    """The version that answers requests, if there is one."""
    return next((record for record in published(connection, dataset) if record.id == dataset.model_id), None)


def unfitted_ratings(dataset: Dataset, record: ModelRecord | None) -> int:
    """The number of ratings written or deleted since a model."""
    return dataset.change_count - record.change_count if record else dataset.interaction_count


def served_ids(connection: Connection) -> dict[int, str | None]:
    """The served model of every live dataset."""
    live = select(datasets_table.c.id, datasets_table.c.model_id).where(datasets_table.c.name.is_not(None))
    return dict(connection.execute(live).all())


def read_data(connection: Connection, record: ModelRecord) -> Iterator[bytes]:
    """A model's bytes, a chunk at a time."""
    position = 0
    while chunk := chunks.first_from(connection, model_chunks, record.id, position):
        position = chunk[0] + 1
        yield chunk[1]


def _record(row: Any) -> ModelRecord:
    parsed = {name: orjson.loads(getattr(row, name)) for name in ("layout", "summary")}
    return ModelRecord(**row._asdict() | parsed)


def _bitmap(keys: NDArray[np.int32]) -> bytes:
    return np.packbits(np.bincount(keys), bitorder="little").tobytes()


def _require_draft(connection: Connection, model_id: str) -> None:
    if connection.scalar(select(models.c.status).where(models.c.id == model_id)) != "draft":
        raise NotFound("model_dropped", "The model was dropped before it was published.")


def _drop(connection: Connection, dataset: Dataset, *conditions: ColumnElement[bool]) -> None:
    """Mark models for a worker to sweep away."""
    statement = update(models).where(models.c.dataset_id == dataset.id, *conditions)
    connection.execute(statement.values(status="dropped"))
