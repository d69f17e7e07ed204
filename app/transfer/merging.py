"""Merges a staged import, a chunk to a transaction, so that any process can carry on after a crash."""

import logging
from contextlib import suppress

from app.errors import NotFound
from app.store import chunks, datasets, imports
from app.store.database import Database
from app.store.imports import Import
from app.store.schema import import_chunks
from app.timestamps import SECOND
from app.transfer import item_chunks, rating_chunks
from app.transfer.prepared import Progress, no_progress

log = logging.getLogger(__name__)

STAGING_PATIENCE = 3600 * SECOND


def merge_staged(
    database: Database, job: Import, progress: Progress = no_progress, rows: int | None = None
) -> Import:
    """Merge an import's remaining chunks, and return its record as it ends."""
    assert job.dataset_id is not None
    dataset_id = job.dataset_id
    merge_chunk = (
        item_chunks.merge_chunk if job.kind == "items" else rating_chunks.ChunkMerger(overwrite=job.overwrite)
    )
    while job.status == "merging":
        with database.write_step() as connection:
            dataset = datasets.get_by_id(connection, dataset_id, lock=True)
            job = imports.get(connection, job.dataset_name, job.id)
            if chunk := chunks.first_from(connection, import_chunks, job.id, 0):
                position, data = chunk
                merged = merge_chunk(connection, dataset, data)
                chunks.remove(connection, import_chunks, job.id, position)
                accepted, superseded = job.accepted + merged.accepted, job.superseded + merged.superseded
                imports.touch(connection, job, accepted=accepted, superseded=superseded)
            else:
                imports.touch(connection, job, status="succeeded")
            job = imports.get(connection, job.dataset_name, job.id)
        progress("merging", job.accepted + job.superseded, rows)
    return job


def resume_abandoned(database: Database, lease_seconds: float) -> None:
    """Finish the merges, and give up the stagings, whose process has died."""
    with database.read() as connection:
        half_merged = imports.untouched(connection, "merging", int(lease_seconds * SECOND))
        half_staged = imports.untouched(connection, "staging", STAGING_PATIENCE)
    for job in half_merged:
        log.info("Resuming an import into %r", job.dataset_name)
        with suppress(NotFound):
            merge_staged(database, job)
    for job in half_staged:
        give_up(database, job, "The import was interrupted before anything was stored. Send the file again.")


def give_up(database: Database, job: Import, reason: str) -> None:
    """End an import that is still staging."""
    with suppress(NotFound):
        with database.write() as connection:
            imports.touch(connection, job, status="failed", error=reason)
        chunks.remove_all(database, import_chunks, job.id)
