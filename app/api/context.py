"""What handlers are given."""

from typing import Annotated

from fastapi import Depends, Request

from app.api.access.callers import Caller
from app.api.batcher import Batcher
from app.serving.snapshots import Snapshots
from app.store.database import Database
from app.store.posting import Post, Written

Posts = Batcher[tuple[str, int], Post, Written]
"""A queue is a dataset's name and a lane."""


# Async, because FastAPI would send a plain function through its thread pool.
async def _database(request: Request) -> Database:
    database: Database = request.app.state.database
    return database


async def _snapshots(request: Request) -> Snapshots:
    snapshots: Snapshots = request.app.state.reader
    return snapshots


async def _poster(request: Request) -> Posts:
    poster: Posts = request.app.state.poster
    return poster


async def _caller(request: Request) -> Caller:
    caller: Caller = request.state.caller
    return caller


Who = Annotated[Caller, Depends(_caller)]
Db = Annotated[Database, Depends(_database)]
Reader = Annotated[Snapshots, Depends(_snapshots)]
Poster = Annotated[Posts, Depends(_poster)]
