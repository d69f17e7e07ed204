"""Inject fake raters and count those caught: `python -m benchmarks.fake_raters ml-100k/u.data`."""

import argparse
import sys
from collections.abc import Callable
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks.attacks import DIRECTIONS, MODELS, Attack, inject
from benchmarks.files import read_ratings
from rankwise.linalg.sparse import SparseRows
from rankwise.models.interaction_svd import fit_interaction_svd
from rankwise.models.popularity import measure_popularity
from rankwise.models.suspects.ranking import rank_suspects
from rankwise.models.suspects.report import Suspects
from rankwise.training.imputation import ImputerOptions, fit_imputer

REQUIRED_CAUGHT = 0.9
ATTACKS = [Attack(model, direction) for model, direction in product(MODELS, DIRECTIONS)]
# Each is (size, filler, pool).
VARIANTS = [
    (0.05, 0.01, 1.0),
    (0.05, 0.03, 1.0),
    (0.05, 0.1, 1.0),
    (0.01, 0.05, 1.0),
    (0.005, 0.05, 1.0),
    (0.05, 0.05, 0.2),
    (0.05, 0.01, 0.2),
    (0.01, 0.01, 0.2),
]


def suspects_of(ratings: SparseRows) -> Suspects:
    return rank_suspects(ratings, measure_popularity(ratings, None))


def detect(genuine: SparseRows, attacked: SparseRows, share: float) -> tuple[NDArray[np.int32], float, float]:
    """The top `share` of the ranking, the share of the fakes that are in it, and the top score."""
    suspects = suspects_of(attacked)
    top = suspects.users[: int(share * attacked.height)]
    caught = np.count_nonzero(top >= genuine.height) / (attacked.height - genuine.height)
    return top, float(caught), float(suspects.scores[0])


def fit_mean_rating(train: SparseRows, genuine: SparseRows) -> Callable[[int], float]:
    """An item's mean predicted rating among the genuine users, by a model of `train`."""
    imputer = fit_imputer(train, fit_interaction_svd(train), ImputerOptions("bayesian"), None)
    user_factors, users = imputer.fold_in(genuine), np.arange(genuine.height, dtype=np.int32)

    def mean_rating(item: int) -> float:
        ratings, _ = imputer.moments(user_factors, users, np.full_like(users, item))
        return float(imputer.scale.clip(ratings).mean())

    return mean_rating


def report_shifts(genuine: SparseRows, trials: int) -> float:
    """Returns the least share caught in any trial."""
    clean, least = fit_mean_rating(genuine, genuine), 1.0
    print("| Attack | Caught | Worst trial | Lowest top score | Shift before | Shift after |")
    for attack in ATTACKS:
        results = []
        for seed in range(trials):
            attacked, target = inject(genuine, attack, seed)
            top, caught, score = detect(genuine, attacked, attack.size)
            kept = attacked.take(np.setdiff1d(np.arange(attacked.height), top))
            shifts = (fit_mean_rating(train, genuine)(target) - clean(target) for train in (attacked, kept))
            results.append((caught, score, *shifts))
        shares, scores, before, after = np.transpose(results)
        least = min(least, shares.min())
        print(
            f"| {attack.model} {attack.direction} | {shares.mean():.0%} | {shares.min():.0%} "
            f"| {scores.min():.0f} | {before.mean():+.2f} | {after.mean():+.2f} |"
        )
    return least


def report_variants(genuine: SparseRows, trials: int) -> None:
    print("| Fakes | Fillers | Drawn from | Caught | Worst attack | Lowest top score |")
    for size, filler, pool in VARIANTS:
        attacks = [replace(attack, size=size, filler=filler, pool=pool) for attack in ATTACKS]
        results = [
            [detect(genuine, inject(genuine, attack, seed)[0], size)[1:] for seed in range(trials)]
            for attack in attacks
        ]
        shares, scores = np.transpose(results)  # each (trials, attacks)
        print(
            f"| {size:.1%} | {filler:.0%} | top {pool:.0%} | {shares.mean():.0%} "
            f"| {shares.mean(axis=0).min():.0%} | {scores.min():.1f} |"
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path, help="a ratings file, such as MovieLens 100K's u.data")
    parser.add_argument("--trials", type=int, default=3, help="targets and seeds for each attack")
    parser.add_argument("--variants", action="store_true", help="vary the attacks, and skip the shifts")
    arguments = parser.parse_args()
    genuine = read_ratings(arguments.path)
    print(f"top score with no attack: {suspects_of(genuine).scores[0]:.1f}")
    if arguments.variants:
        report_variants(genuine, arguments.trials)
        return 0
    least = report_shifts(genuine, arguments.trials)
    print(f"least caught: {least:.0%} (required: {REQUIRED_CAUGHT:.0%})")
    return int(least < REQUIRED_CAUGHT)


if __name__ == "__main__":
    sys.exit(main())
