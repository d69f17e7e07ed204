"""Throwaway databases."""

import os
import shutil
import uuid
from contextlib import contextmanager

import psycopg
import pytest
from sqlalchemy import make_url

# For a test whose subject is the same on every database, or particular to one.
on_sqlite = pytest.mark.parametrize("database_kind", ["sqlite"], indirect=True)
on_postgresql = pytest.mark.parametrize("database_kind", ["postgresql"], indirect=True)


@contextmanager
def empty_database(kind, folder, like=None):
    """The URL of a new database, which may start as a copy of the one at the URL `like`. Skips the test if
    there is no PostgreSQL to make it in."""
    if kind == "sqlite":
        if like:
            shutil.copyfile(make_url(like).database, folder / "rankwise.db")
        yield f"sqlite:///{folder}/rankwise.db"
        return
    server = os.environ.get("RANKWISE_TEST_POSTGRESQL_URL")
    if not server:
        pytest.skip("RANKWISE_TEST_POSTGRESQL_URL is not set")
    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name} TEMPLATE {make_url(like).database if like else 'DEFAULT'}")
    try:
        yield make_url(server).set(database=name).render_as_string(hide_password=False)
    finally:
        with psycopg.connect(server, autocommit=True) as admin:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")
