import numpy as np
import pytest

from benchmarks.files import data_of
from rankwise.linalg.sparse import SparseRows
from rankwise.training.cross_validation import cross_validate, mean_quality
from rankwise.training.options import FitOptions
from rankwise.training.quality import Quality, RatingErrors
from tests.planted import log_of, walks


def noise(users=80, items=60):
    """Ratings that nothing can predict. The last user and the last item have only one."""
    random = np.random.default_rng(0)
    rated = random.random((users, items)) < 0.3
    rated[-1, :] = rated[:, -1] = False
    rated[-1, 0] = rated[0, -1] = True
    return SparseRows.from_entries(*np.nonzero(rated), random.integers(1, 6, rated.sum()), rated.shape)


def test_nothing_leaks_so_noise_cannot_be_predicted():
    table = noise()
    mean = mean_quality(cross_validate(data_of(table), FitOptions(), folds=3))
    assert mean.ratings.rmse > 0.99 * table.values.std()
    assert mean.lists.ndcg == pytest.approx(mean.popularity_baseline.ndcg, abs=0.05)
    assert mean.cold_share == pytest.approx(2 / mean.held_out, rel=0.01)


def test_counts_add_up_and_figures_are_averaged():
    first = Quality("time", 10, 0.0, RatingErrors(1.0, 0.5, None), None, None, None, None)
    second = Quality("time", 11, 0.5, RatingErrors(2.0, 1.5, 0.8), None, None, None, None)
    assert mean_quality([first, second]) == Quality(
        "time", 21, 0.25, RatingErrors(1.5, 1.0, 0.8), None, None, None, None
    )


def test_only_folds_in_time_reward_knowing_the_order():
    data, options = data_of(log_of(walks())), FitOptions(events=True)
    forward, random = (
        mean_quality(cross_validate(data, options, 2, kind=kind)) for kind in ("time", "random")
    )
    assert (forward.split, random.split, random.trending_baseline) == ("time", "random", None)
    assert forward.lists.ndcg > 0.75 > random.lists.ndcg
    assert forward.lists.ndcg > 4 * forward.trending_baseline.ndcg
