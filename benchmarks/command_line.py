"""Queries on the command line beside Python's own start: `python -m benchmarks.command_line [FILE]`.

A file of dated ratings, or a generated one, is imported into SQLite and fitted. Each query then runs in a new
process, in turn with the peer, and the medians are compared.
"""

import argparse
import csv
import os
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import polars as pl

from benchmarks.generated import generate_ratings, with_dates
from benchmarks.speed.measure import timed
from rankwise.timestamps import SECOND

GOAL = 3
PEER = "import numpy, sqlalchemy"


def write_generated(path: Path) -> Path:
    log = with_dates(generate_ratings(users=1_000, items=1_700, ratings=100_000))
    columns = {"user": log.entry_users(), "item": log.items, "rating": log.values}
    pl.DataFrame(columns | {"timestamp": log.all_times() // SECOND}).write_csv(path)
    return path


def python(*arguments: str) -> str:
    return subprocess.check_output([sys.executable, *arguments], text=True)


def seconds_of(arguments: list[str], *, cpu: bool) -> float:
    before = sum(os.times()[2:4])
    elapsed = timed(lambda: python(*arguments))[0]
    return sum(os.times()[2:4]) - before if cpu else elapsed


def fitted_queries(file: Path) -> list[list[str]]:
    """Import and fit the file, and return a query of each kind about its first user and item."""
    python("-m", "rankwise", "import", "films", str(file))
    python("-m", "rankwise", "fit", "films")
    first = next(csv.DictReader(python("-m", "rankwise", "export", "films", "-").splitlines()))
    user, item = first["user"], first["item"]
    return [
        ["recommend", "films", user],
        ["predict", "films", user, item],
        ["neighbors", "films", "--item", item],
        ["precision", "films"],
        ["trending", "films"],
        ["related", "films", item],
        ["again", "films", user],
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", type=Path, nargs="?")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--cpu", action="store_true", help="compare CPU time, for a busy machine")
    arguments, ratios = parser.parse_args(), []
    with TemporaryDirectory(prefix="rankwise-") as folder:
        os.environ.update(RANKWISE_DATABASE_URL=f"sqlite:///{folder}/rankwise.db", RANKWISE_CACHE_DIR=folder)
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installation has bytecode, as the peer does.
        if arguments.cpu:
            os.environ["OMP_NUM_THREADS"] = "1"  # Idle BLAS threads spin, which would slow the peer.
        for query in fitted_queries(arguments.file or write_generated(Path(folder) / "ratings.csv")):
            rounds = [
                [
                    seconds_of(command, cpu=arguments.cpu)
                    for command in (["-m", "rankwise", *query], ["-c", PEER])
                ]
                for _ in range(arguments.rounds)
            ]
            ours, theirs = map(median, zip(*rounds, strict=True))
            ratios.append(ours / theirs)
            print(
                f"{query[0]}: {ours:.2f} s against `{PEER}`, {theirs:.2f} s: {ratios[-1]:.2f} times as long "
                f"(at most {GOAL}, {'met' if ratios[-1] <= GOAL else 'MISSED'})",
                flush=True,
            )
    return int(max(ratios) > GOAL)


if __name__ == "__main__":
    sys.exit(main())
