"""What handlers are given."""

from typing import Annotated

from fastapi import Depends, Request

from app.serving.snapshot import Snapshots
from app.store.database import Database


# Async, because FastAPI would send a plain function through its thread pool.
async def _database(request: Request) -> Database:
    database: Database = request.app.state.database
    return database


async def _snapshots(request: Request) -> Snapshots:
    snapshots: Snapshots = request.app.state.snapshots
    return snapshots


Db = Annotated[Database, Depends(_database)]
Reader = Annotated[Snapshots, Depends(_snapshots)]
