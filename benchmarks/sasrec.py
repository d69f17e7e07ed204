"""The time to SASRec's best lists: `python -m benchmarks.sasrec FILE [--events] [--minutes M]`.

Both sides fit on all before the newest tenth of a dated log. A case is a later visit, with all that its user
had done by then, and its liked new items are to be found. Both are graded on the same cases, by NDCG@10.

Our time is that of the default whole fit, which must be at least as good as SASRec at its best epoch. That
epoch is chosen on the test cases, and SASRec's time leaves out grading and building its dataset.

RecTools needs an older numpy, so give it an environment of its own, and name that with --peer-python:
`python -m venv peer && peer/bin/pip install 'rectools[torch]'`.
"""

import argparse
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchmarks.files import data_of, imported
from benchmarks.speed.measure import report, timed
from rankwise.data.interactions import Histories, Interactions
from rankwise.data.splits import Split, time_folds
from rankwise.linalg.sparse import SparseRows
from rankwise.models.lists.scorer import Asks, Liking, ListScorer, batches
from rankwise.models.lists.tail import Tail
from rankwise.models.model import Model
from rankwise.training.fit import fit
from rankwise.training.list_quality import LENGTH, grade
from rankwise.training.lists import is_liked
from rankwise.training.options import FitOptions

GOAL, OUR_FITS = 50, 3
# Those of SASRec+ (Klenitskiy and Vasilev 2023), which learns from a softmax over all items.
SETTINGS = {
    "n_factors": 64,
    "n_blocks": 2,
    "n_heads": 1,
    "dropout_rate": 0.1,
    "loss": "softmax",
    "lr": 0.001,
    "batch_size": 128,
}
# Padding costs SASRec as much as items do, so its sequences are only as long as most users need.
MAX_SEQUENCE, WHOLE_USERS = 200, 0.95
# It has stopped improving after both this many epochs and this many batches without a better grade.
PATIENCE_EPOCHS, PATIENCE_BATCHES = 10, 500
NEARLY = 0.95
# Or glibc hands each batch's logits back to the system, and SASRec spends much of its time on page faults.
KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**34)}


@dataclass(frozen=True)
class Cases:
    """What was known at each visit, and what is to be found."""

    known: Interactions
    relevant: SparseRows

    def ndcg(self, lists: list[Any]) -> float:
        table = np.full((len(lists), LENGTH), -1, np.int32)
        for row, items in zip(table, lists, strict=True):
            row[: len(items)] = items
        return grade(self.relevant, table, 1).ndcg


class Epoch(NamedTuple):
    number: int
    seconds: float
    ndcg: float


def cases_of(split: Split, fitted: NDArray[np.bool_], like_threshold: float | None) -> Cases:
    """The visits with a liked new item. A user's first is left out, since SASRec has no list for it."""
    held = split.wanted()
    held = held.where(is_liked(held, like_threshold) & fitted[held.items])
    new = [np.setdiff1d(held.history(c).items, split.known.history(c).items) for c in range(held.height)]
    kept = np.flatnonzero(np.array([len(items) for items in new]) * np.diff(split.known.starts))
    columns, starts = np.concatenate([new[c] for c in kept]), np.cumsum([0, *(len(new[c]) for c in kept)])
    relevant = SparseRows(starts, columns, np.ones(len(columns), np.float32), held.width)
    return Cases(split.known.take(kept.astype(np.int32)), relevant)


def our_lists(model: Model, known: Interactions) -> list[NDArray[np.int32]]:
    """Each case's default list."""
    liking = None
    if model.ratings:
        popularity = model.popularity
        liking = Liking.of(model.ratings.imputer, popularity.like_threshold, popularity.support, known.width)
    scorer = ListScorer(model.lists, liking, Tail(model.lists, None))
    lists = []
    for cases in batches(range(known.height), known.width):
        histories = [known.history(case) for case in cases]
        eligible = np.tile(scorer.fitted, (len(cases), 1))
        for own, history in zip(eligible, histories, strict=True):
            own[history.items] = False
        lists += list(scorer.top(Asks(Histories.of(histories), eligible), LENGTH).leading(LENGTH))
    return lists


def sequences(log: Interactions) -> NDArray[np.int32]:
    """Rows of (user, item), each user's in time order."""
    users = log.entry_users()
    return np.column_stack([users, log.items])[np.lexsort((log.all_times(), users))]


def train_peer(
    python: str, past: Interactions, cases: Cases, changes: dict[str, Any], limit: float
) -> tuple[list[Epoch], bool]:
    """SASRec's graded epochs, and whether it stopped improving within `limit` seconds of training."""
    lengths = np.diff(past.starts)[np.diff(past.starts) > 1]
    longest = min(MAX_SEQUENCE, int(np.quantile(lengths, WHOLE_USERS)))
    settings = SETTINGS | {"session_max_len": longest} | changes
    patience = max(PATIENCE_EPOCHS, PATIENCE_BATCHES / np.ceil(len(lengths) / settings["batch_size"]))
    # For the rare case with no item that SASRec knows.
    popular = np.argsort(-np.bincount(past.items))[:LENGTH]
    print(f"SASRec: {settings}", flush=True)
    epochs: list[Epoch] = []
    with TemporaryDirectory(prefix="rankwise-") as folder:
        tables, script = Path(folder) / "tables.npz", Path(__file__).with_name("sasrec_peer.py")
        np.savez(tables, past=sequences(past), histories=sequences(cases.known))
        command = [python, "-I", "-W", "ignore", script, tables, json.dumps(settings), str(limit)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, env=os.environ | KEEP_MEMORY, **pipes) as peer:
            for answer in map(json.loads, peer.stdout):
                lists = [answer["lists"].get(str(case), popular) for case in range(cases.known.height)]
                epochs.append(last := Epoch(answer["epoch"], answer["seconds"], cases.ndcg(lists)))
                print("  epoch {}, {:.1f} s: {:.4f}".format(*last), flush=True)
                settled = last.number - best_of(epochs).number >= patience
                if settled or last.seconds >= limit:
                    return epochs, settled
                print(file=peer.stdin, flush=True)
    raise SystemExit("SASRec ended early. Does the --peer-python have rectools[torch]?")


def best_of(epochs: list[Epoch]) -> Epoch:
    return max(epochs, key=lambda epoch: epoch.ndcg)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("--events", action="store_true", help="the rows are events, and all count as liked")
    parser.add_argument("--minutes", type=float, default=30, help="SASRec's limit of training time")
    parser.add_argument("--peer-python", default=sys.executable, metavar="PATH")
    parser.add_argument("--peer-settings", type=json.loads, default={}, help='such as {"dropout_rate": 0.2}')
    arguments = parser.parse_args()
    options = FitOptions(events=arguments.events)
    split = next(time_folds(options.usable(imported(arguments.file, events=arguments.events)), 1, seed=0))
    data = data_of(split.train)
    times, fits = zip(*(timed(lambda: fit(data, options)) for _ in range(OUR_FITS)), strict=True)
    seconds, model = median(times), fits[0][0]
    cases = cases_of(split, model.lists.support > 0, model.popularity.like_threshold)
    ours = cases.ndcg(our_lists(model, cases.known))
    print(
        f"{len(split.train.items):,} rows, {cases.known.height:,} cases. Ours: {ours:.4f} in {seconds:.2f} s"
    )

    limit = 60 * arguments.minutes
    epochs, settled = train_peer(arguments.peer_python, split.train, cases, arguments.peer_settings, limit)
    best = best_of(epochs)
    near = next(epoch for epoch in epochs if epoch.ndcg >= NEARLY * best.ndcg)
    ratio = best.seconds / seconds if ours >= best.ndcg else 0
    theirs = f"SASRec, {best.ndcg:.4f} in {best.seconds:.1f} s"
    report("Time to SASRec's best NDCG@10", f"{ours:.4f} in {seconds:.2f} s", theirs, ratio, GOAL)
    print(f"SASRec had {NEARLY:.0%} of its best after {near.seconds:.1f} s.")
    if not settled:
        print("It reached the time limit, so the ratio is a lower bound, unless it would go on to pass us.")
    return int(ratio < GOAL)


if __name__ == "__main__":
    sys.exit(main())
