"""What it costs a user to be folded in, not fitted: `python -m benchmarks.fold_in FILE [--events]`.

A fifth of the ratings are the test. Each tenth of the users in turn is left out of a fit and folded into
it, and all are compared with the same users in a fit of everyone.
"""

import argparse
import sys
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from app.data.splits import Split, split_into_folds
from app.linalg.sparse import SparseRows
from app.models.model import Model
from app.training.fit import fit
from app.training.list_quality import draw_users, grade, top_lists
from app.training.options import FitOptions
from app.training.validate import grade_ratings
from benchmarks.files import data_of, read_ratings

ALLOWED_RMSE, ALLOWED_NDCG = 0.01, 0.03


def only(ratings: SparseRows, users: NDArray[np.bool_]) -> SparseRows:
    kept = ratings.take(np.flatnonzero(users))
    return SparseRows(np.append(0, np.cumsum(ratings.counts * users)), kept.columns, kept.values, kept.width)


def totals(model: Model, split: Split) -> NDArray[np.float64]:
    """Summed squared error, ratings, summed NDCG and users, with user_factors folded in from the training
    part."""
    squares, chance, threshold = 0.0, None, model.popularity.like_threshold
    if model.ratings and threshold is not None:
        imputer = model.ratings.imputer
        user_factors = imputer.fold_in(split.train)
        chance = partial(imputer.chance, user_factors, threshold=threshold)
        squares = grade_ratings(split, imputer, user_factors, None)[0].rmse ** 2 * len(split.held.values)
    sample = draw_users(split, threshold, chance)
    lists = grade(sample, top_lists(sample, model.affinity.of_user, model.affinity.chance_power))
    return np.array([squares, len(split.held.values), lists.ndcg * lists.users, lists.users])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("--events", action="store_true")
    arguments = parser.parse_args()
    split = next(split_into_folds(read_ratings(arguments.file), 5, seed=0))
    options = FitOptions(events=arguments.events, max_rank=1)
    everyone = fit(data_of(split.train), options)[0]
    tenth_of = np.random.default_rng(0).permutation(split.train.height) % 10
    folded, fitted = np.zeros(4), np.zeros(4)
    for tenth in range(10):
        theirs = Split(split.train, only(split.held, tenth_of == tenth))
        folded += totals(fit(data_of(only(split.train, tenth_of != tenth)), options)[0], theirs)
        fitted += totals(everyone, theirs)
    ndcg_loss = 1 - folded[2] / fitted[2]
    rmse_loss = 0 if arguments.events else np.sqrt(folded[0] / fitted[0]) - 1
    gains = [each[2] / each[3] for each in (folded, fitted)]
    print(f"NDCG@10 {gains[0]:.4f} folded in, {gains[1]:.4f} fitted: {-ndcg_loss:+.2%}")
    if not arguments.events:
        errors = [np.sqrt(each[0] / each[1]) for each in (folded, fitted)]
        print(f"RMSE    {errors[0]:.4f} folded in, {errors[1]:.4f} fitted: {rmse_loss:+.2%}")
    return int(ndcg_loss > ALLOWED_NDCG or rmse_loss > ALLOWED_RMSE)


if __name__ == "__main__":
    sys.exit(main())
