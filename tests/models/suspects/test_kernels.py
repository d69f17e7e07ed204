import numpy as np

from rankwise.models.popularity import PRIOR_RATINGS, measure_popularity
from rankwise.models.suspects.campaigns import (
    NO_CAMPAIGN,
    Campaigns,
    Extremes,
    measure_campaigns,
    strongest_joined,
)
from rankwise.models.suspects.signs import measure_habits
from tests.planted import planted_ratings

RATINGS = planted_ratings(60, 40)
DENSE = RATINGS.to_dense().astype(np.float64)
EXTREMES = Extremes(1, 5)
JOINED = np.stack([DENSE == 1, DENSE == 5], axis=2).reshape(60, 80)


def test_habits_compare_a_user_with_the_other_raters():
    popularity = measure_popularity(RATINGS, None)
    habits = measure_habits(RATINGS, popularity)
    rated, others = DENSE[0] > 0, DENSE[1:]
    quality = (others.sum(0) + PRIOR_RATINGS * popularity.mean) / ((others > 0).sum(0) + PRIOR_RATINGS)
    np.testing.assert_allclose(habits.agreement[0], np.polyfit(quality[rated], DENSE[0, rated], 1)[0])
    np.testing.assert_allclose(
        habits.generosity[0] * popularity.deviation, (DENSE[0] - quality)[rated].mean()
    )


def test_campaigns_add_up_the_chances_of_their_raters():
    chances = np.random.default_rng(0).random(60)
    campaigns = measure_campaigns(RATINGS, EXTREMES, chances)
    np.testing.assert_array_equal(campaigns.raters, JOINED.sum(axis=0))
    np.testing.assert_allclose(campaigns.scripted, chances @ JOINED)


def test_campaigns_joined_are_listed_strongest_first():
    strength = np.random.default_rng(0).random(80)
    campaigns = Campaigns(strength, strength, strength)
    order = np.argsort(-strength * JOINED, axis=1)[:, :3]
    np.testing.assert_array_equal(
        strongest_joined(RATINGS, EXTREMES, campaigns, 3),
        np.where(np.take_along_axis(JOINED, order, axis=1), order, NO_CAMPAIGN),
    )
