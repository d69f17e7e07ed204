"""The databases that earlier releases made, each stored with what that release answered."""

import csv
import gzip
import io
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import psycopg


def restore(release, url, damage=""):
    """Fill an empty database, run the SQL `damage`, and return the release's answers."""
    kind = url.partition(":")[0]
    file = Path(__file__).with_name(f"release-{release}-{kind}.json.gz")
    released = json.loads(gzip.decompress(file.read_bytes()))
    if kind == "sqlite":
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection:
            connection.executescript(released["sql"] + damage)
    else:
        with psycopg.connect(url) as connection:
            connection.execute(f"{released['sql']} SET search_path = public; {damage}")
    return released


def check_exports(released, service):
    """Every export has the release's rows, though it may have more columns."""
    for path, before in released["exports"].items():
        name, _, route = path.partition("/")
        columns = next(csv.reader(io.StringIO(before)))
        assert _rows(service.other(name).get(f"/{route}").text, columns) == _rows(before, columns), path


def _rows(text, columns):
    return [[row[column] for column in columns] for row in csv.DictReader(io.StringIO(text))]
