import numpy as np
import pytest

from benchmarks.attacks import Attack, inject
from benchmarks.fake_raters import detect, suspects_of
from rankwise.models.suspects.coherence import measure_coherence, sample_users
from tests.planted import sparse_rows


@pytest.fixture(scope="module")
def fans():
    """Each user mostly rates one of ten genres."""
    random = np.random.default_rng(0)
    same_genre = np.arange(1000)[:, None] % 10 == np.arange(500) % 10
    chances = np.where(same_genre, 0.4, 0.02) * random.lognormal(0, 0.7, 500)
    return sparse_rows(random.integers(1, 6, chances.shape), random.random(chances.shape) < chances)


def test_coherence_is_about_one_without_a_taste_and_higher_with_one(fans):
    ratings, _ = inject(fans, Attack("random", "push"), seed=0)
    coherence = measure_coherence(ratings, sample_users(ratings), ratings.column_counts())
    assert np.median(coherence[: fans.height]) > 4
    assert 0.6 < np.median(coherence[fans.height :]) < 1.4


def test_fakes_that_rate_only_hits_are_caught_by_their_lack_of_taste(fans):
    ratings, _ = inject(fans, Attack("average", "push", pool=0.2), seed=0)
    assert detect(fans, ratings, 0.05)[1] >= 0.9
    assert any("no common taste" in reason for reason in suspects_of(ratings).describe(0).reasons)
