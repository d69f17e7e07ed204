"""The rank report against float64: `python -m benchmarks.ranks FILE... [--events FILE...]`.

With 64 ranks kept, the estimates of ranks 65 to 1,024 are compared with precision on a dense float64
decomposition, in a sample of triplets drawn here. Then a default fit is timed beside one of 128 ranks.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh
from scipy.sparse import csr_array

from benchmarks.files import data_of, imported
from rankwise.data.interactions import Interactions
from rankwise.limits import MAX_RANK
from rankwise.linalg.shards import single_threaded_blas
from rankwise.models.neighbors.precision.triplets import TIE
from rankwise.models.neighbors.svd import AXES, design_values
from rankwise.training.fit import fit
from rankwise.training.options import USUAL_RANK, FitOptions
from rankwise.training.space import fit_measured_space

KEPT, TRIPLETS, MAX_DRAWN, BATCH = 64, 300_000, 20_000_000, 10_000
MEDIAN_GOAL, WORST_GOAL, COVERAGE_GOAL, TIME_GOAL = 0.005, 0.02, 0.9, 3


def true_vectors(table: csr_array) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """A V and Aᵀ U."""
    if table.shape[0] < table.shape[1]:
        return true_vectors(table.T.tocsr())[::-1]
    size = table.shape[1]
    squares, right = eigh((table.T @ table).toarray(), subset_by_index=(max(size - MAX_RANK, 0), size - 1))
    return table @ right[:, ::-1], (right * np.sqrt(np.maximum(squares, 0)))[:, ::-1]


def true_precision(rows: csr_array, vectors: NDArray[np.float64]) -> NDArray[np.float64]:
    """At every rank, from independent triplets."""
    random, norms = np.random.default_rng(7), np.sqrt((rows * rows).sum(axis=1))
    lengths = np.sqrt(np.cumsum(vectors**2, axis=1))
    lengths[lengths <= 1e-6 * norms[:, None]] = np.inf  # only rounding, as in a component of its own
    units, survived, untied = csr_array(rows / np.maximum(norms, 1e-300)[:, None]), 0, 0
    for _ in range(MAX_DRAWN // BATCH):
        i, j, k = random.integers(len(vectors), size=(3, BATCH))
        gaps = (units[i] * (units[j] - units[k])).sum(axis=1)
        i, j, k, gaps = (each[(abs(gaps) >= TIE) & (i != j) & (i != k)] for each in (i, j, k, gaps))
        to_j, to_k = (np.cumsum(vectors[i] * vectors[other], axis=1) / lengths[other] for other in (j, k))
        survived += (np.sign(gaps)[:, None] * (to_j - to_k) / lengths[i] >= TIE).sum(axis=0)
        if (untied := untied + len(gaps)) >= TRIPLETS:
            break
    return survived / untied


def estimate_errors(log: Interactions, events: bool) -> list[tuple[NDArray, NDArray]]:
    """For users and for items: the size of each estimate's error, and its margin."""
    options = FitOptions(events=events, max_rank=KEPT)
    table = options.feedback(options.usable(log)).matrix()
    design = table.with_values(design_values(table.values, events=events))
    with single_threaded_blas():
        estimates = fit_measured_space(design, options, lambda _: None)[1].estimates
    exact = csr_array(
        (design.values.astype(float), design.columns, design.starts), (table.height, table.width)
    )
    found = []
    for axis, rows, vectors in zip(AXES, (exact, exact.T.tocsr()), true_vectors(exact), strict=True):
        truth, (precision, margin) = true_precision(rows, vectors), estimates[axis]
        found.append((abs(precision[: len(truth)] - truth)[KEPT:], margin[KEPT : len(truth)]))
    return found


def default_fit(log: Interactions, events: bool) -> tuple[int, list[int | None], float, float]:
    """The rank kept, each axis's rank for the target, and the seconds of this fit and of one of 128 ranks."""
    seconds = []
    for max_rank in USUAL_RANK, None:
        began, options = time.perf_counter(), FitOptions(events=events, max_rank=max_rank)
        model = fit(data_of(log), options)[0]
        seconds.append(time.perf_counter() - began)
    ranks = [model.precision.among(axis).smallest_rank(options.target_precision) for axis in AXES]
    return len(model.space.values), ranks, seconds[1], seconds[0]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("ratings", type=Path, nargs="*")
    parser.add_argument("--events", type=Path, nargs="*", default=[])
    arguments = parser.parse_args()
    errors, met = [], True
    for path in [*arguments.ratings, *arguments.events]:
        log = imported(path, events=(events := path in arguments.events))
        errors += (own := estimate_errors(log, events))
        kept, ranks, seconds, usual = default_fit(log, events)
        met &= all(ranks) and seconds <= TIME_GOAL * usual
        worst = " / ".join(f"{100 * error.max():.2f}" for error, _ in own)
        print(
            f"{path.name}: worst error {worst} points; the default keeps {kept} ranks, and meets the target "
            f"at {ranks[0]} / {ranks[1]}, in {seconds:.1f} s against {usual:.1f} s",
            flush=True,
        )
    worsts = [error.max() for error, _ in errors]
    coverage = np.concatenate([error <= margin for error, margin in errors]).mean()
    print(f"Worst errors: median {100 * np.median(worsts):.2f}, largest {100 * max(worsts):.2f} points")
    print(f"Within their margin: {coverage:.1%}")
    met &= np.median(worsts) <= MEDIAN_GOAL and max(worsts) <= WORST_GOAL and coverage >= COVERAGE_GOAL
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
