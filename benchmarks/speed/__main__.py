"""Time Rankwise and each peer in the same run, and print the ratios.

Needs the extras `dev` and `peers`, and the program `wrk`. Data is generated unless a file is given.
"""

import argparse
from pathlib import Path

from benchmarks.files import read_ratings
from benchmarks.generated import generate_ratings
from benchmarks.speed import breadth, every_list, fitting, searching, serving, svd

PARTS = ("svd", "fit", "rmse", "search", "lists", "service", "breadth")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", default=",".join(PARTS), help="default: %(default)s")
    parser.add_argument("--large", type=Path, help="a file of about 10M ratings")
    parser.add_argument("--medium", type=Path, help="a file of about 1M ratings, for the race to an RMSE")
    parser.add_argument("--rmse-peers", default=",".join(fitting.RMSE_PEERS), help="default: %(default)s")
    parser.add_argument(
        "--database-url", action="append", help="repeatable; default: a temporary SQLite file"
    )
    options = parser.parse_args()
    parts = options.only.split(",")
    if {"svd", "fit", "service"} & set(parts):
        large = read_ratings(options.large) if options.large else generate_ratings()
    if "svd" in parts:
        svd.against_svds(large)
    if "fit" in parts:
        fitting.whole_fit(large)
    if "rmse" in parts:
        medium = read_ratings(options.medium) if options.medium else generate_ratings(6000, 3700, 1_000_000)
        fitting.race_to_rmse(medium, options.rmse_peers.split(","))
    if "search" in parts:
        searching.among_a_million()
    if "lists" in parts:
        every_list.among_many_items()
    if "service" in parts:
        serving.over_http(large, options.database_url or [None])
    if "breadth" in parts:
        breadth.time_everything_else(options.database_url or [None])


if __name__ == "__main__":
    main()
