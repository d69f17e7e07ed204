"""What it costs a user to be folded in, not fitted: `python -m benchmarks.fold_in FILE [--events]`.

A fifth of the ratings are the test. Each tenth of the users in turn is left out of a fit and folded into
it, and all are compared with the same users in a fit of everyone.
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks.files import data_of, read_log
from rankwise.data.interactions import Interactions
from rankwise.data.splits import Split, random_folds
from rankwise.models.model import Model
from rankwise.training.cross_validation import grade_model
from rankwise.training.fit import fit
from rankwise.training.options import FitOptions

ALLOWED_RMSE, ALLOWED_NDCG = 0.01, 0.03


def only(log: Interactions, users: NDArray[np.bool_]) -> Interactions:
    return log.where(users[log.entry_users()])


def totals(model: Model, split: Split, options: FitOptions) -> NDArray[np.float64]:
    """Summed squared error, ratings, summed NDCG and users."""
    quality = grade_model(model, split, options)
    squares = quality.ratings.rmse**2 * quality.held_out if quality.ratings else 0
    return np.array(
        [squares, quality.held_out, quality.lists.ndcg * quality.lists.users, quality.lists.users]
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("--events", action="store_true")
    arguments = parser.parse_args()
    split = next(random_folds(read_log(arguments.file, events=arguments.events), 5, seed=0))
    options = FitOptions(events=arguments.events, max_rank=1)
    everyone = fit(data_of(split.train), options)[0]
    tenth_of = np.random.default_rng(0).permutation(split.train.height) % 10
    folded, fitted = np.zeros(4), np.zeros(4)
    for tenth in range(10):
        theirs = replace(split, held=only(split.held, tenth_of == tenth))
        folded += totals(fit(data_of(only(split.train, tenth_of != tenth)), options)[0], theirs, options)
        fitted += totals(everyone, theirs, options)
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
