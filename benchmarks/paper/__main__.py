"""Compare sampled ranking precision with its estimate from the singular values."""

import argparse
from pathlib import Path

from benchmarks.files import read_ratings
from benchmarks.paper.study import study_ratings
from benchmarks.paper.tables import print_tables


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.paper", description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="a ratings file")
    parser.add_argument("--figures", type=Path, metavar="DIR", help="draw PNG figures into this folder")
    arguments = parser.parse_args()

    # Every file is read first, so that a bad one fails before the minutes of measuring.
    named_ratings = [(path.stem, read_ratings(path)) for path in arguments.files]
    studies = [study_ratings(name, ratings) for name, ratings in named_ratings]
    print_tables(studies)
    if arguments.figures:
        from benchmarks.paper.figures import draw_figures  # matplotlib is optional

        draw_figures(studies, arguments.figures)


if __name__ == "__main__":
    main()
