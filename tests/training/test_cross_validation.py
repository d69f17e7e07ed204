import numpy as np
import pytest

from app.data.splits import split_into_folds
from app.linalg.sparse import SparseRows
from app.training.cross_validation import cross_validate, mean_quality
from app.training.options import FitOptions
from app.training.validate import Quality, RatingErrors
from benchmarks.files import data_of


def noise(users=80, items=60):
    """Ratings that nothing can predict. The last user and the last item have only one."""
    random = np.random.default_rng(0)
    rated = random.random((users, items)) < 0.3
    rated[-1, :] = rated[:, -1] = False
    rated[-1, 0] = rated[0, -1] = True
    return SparseRows.from_entries(*np.nonzero(rated), random.integers(1, 6, rated.sum()), rated.shape)


def test_every_rating_is_held_out_once_and_trained_on_otherwise():
    ratings = noise()
    folds = list(split_into_folds(ratings, 3, seed=0))
    np.testing.assert_array_equal(sum(fold.held.to_dense() for fold in folds), ratings.to_dense())
    for fold in folds:
        np.testing.assert_array_equal(fold.train.to_dense() + fold.held.to_dense(), ratings.to_dense())
    assert np.ptp([len(fold.held.values) for fold in folds]) <= 1


def test_the_seed_decides_the_folds():
    first, again, other = (next(split_into_folds(noise(), 3, s)).held.to_dense() for s in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_nothing_leaks_so_noise_cannot_be_predicted():
    table = noise()
    mean = mean_quality(cross_validate(data_of(table), FitOptions(), folds=3))
    assert mean.ratings.rmse > 0.99 * table.values.std()
    assert mean.lists.ndcg == pytest.approx(mean.popularity_baseline.ndcg, abs=0.05)
    assert mean.cold_share == pytest.approx(2 / mean.held_out, rel=0.01)


def test_counts_add_up_and_figures_are_averaged():
    first = Quality(10, 0.0, RatingErrors(1.0, 0.5), None, None, None)
    second = Quality(11, 0.5, RatingErrors(2.0, 1.5, 0.8), None, None, None)
    assert mean_quality([first, second]) == Quality(21, 0.25, RatingErrors(1.5, 1.0, 0.8), None, None, None)
