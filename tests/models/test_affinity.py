import numpy as np
import pytest

from app.data.interactions import NO_HISTORY, Interactions
from app.models.affinity import BACKWARD, source_weights
from app.models.interaction_svd import fit_interaction_svd
from app.models.relevance import LIKE_HATED, PENALTY
from app.models.sources import LIMIT, centred_rating
from app.models.worth import Worth
from app.training.lists import fit_lists
from tests.planted import log_of, sparse_rows, walks

ITEMS = 203
LOG = log_of(walks(300, ITEMS, 40, stray=0.5))
MODEL = fit_lists(LOG, fit_interaction_svd(LOG.matrix()), None, Worth(), ordered=True)
AFFINITY, SOURCES = MODEL.affinity, MODEL.sources(LOG.history(3))
ROUNDING = 1e-3  # of a query to 16 bits


def dense(table):
    ties = np.zeros((len(table.targets),) * 2)
    np.add.at(ties, (np.arange(len(ties))[:, None], table.targets), table.strengths)
    return ties


def test_affinity_follows_its_formula():
    vectors, moves = AFFINITY.vectors_of(np.arange(ITEMS)), AFFINITY.transitions
    ties = vectors * AFFINITY.gains @ vectors.T + AFFINITY.item_weight_gain * dense(AFFINITY.item_weights)
    steps = dense(moves.forward) + BACKWARD * dense(moves.backward)
    steps += AFFINITY.weights[:, None] * vectors @ moves.low_rank @ vectors.T
    static, recent = source_weights(AFFINITY, SOURCES)
    expected = static @ ties[SOURCES.items] + recent @ steps[SOURCES.items] + AFFINITY.baseline
    expected *= AFFINITY.target_scales
    expected[SOURCES.items] += AFFINITY.repeat_gain * SOURCES.habits
    assert AFFINITY.repeat_gain > 0
    assert AFFINITY.at(SOURCES) == pytest.approx(expected, abs=ROUNDING)


def test_shares_and_the_trend_sum_to_the_affinity():
    targets = np.int32([*range(ITEMS - 1, -1, -1), 0])
    trend = (AFFINITY.baseline * AFFINITY.target_scales)[targets]
    shares = AFFINITY.shares(SOURCES, targets)
    assert shares.sum(axis=1) + trend == pytest.approx(AFFINITY.at(SOURCES, targets), abs=ROUNDING)


def test_a_user_with_no_history_has_only_the_trend():
    nobody = MODEL.sources(NO_HISTORY)
    assert AFFINITY.at(nobody) == pytest.approx(AFFINITY.baseline * AFFINITY.target_scales)
    assert AFFINITY.shares(nobody, np.int32([1, 2])).shape == (2, 0)


def test_an_items_features_do_not_depend_on_the_rest_of_the_shortlist():
    def features(rows):
        return MODEL.inputs(SOURCES, rows, AFFINITY.at(SOURCES, rows), np.ones(len(rows)))[0]

    some = np.int32([7, SOURCES.items[0], 200])
    np.testing.assert_allclose(features(some), features(np.arange(ITEMS, dtype=np.int32))[:, some], atol=1e-5)


def test_penalties_follow_their_formula():
    rows, hated = np.arange(ITEMS, dtype=np.int32), np.int32([5, 90, 150])
    directions = (MODEL.directions(rows) * np.sqrt(AFFINITY.gains))[:, 1:]
    cosines = directions @ directions.T
    allowed = cosines[SOURCES.items].max(axis=0, initial=LIKE_HATED)
    expected = PENALTY * np.maximum(cosines[hated].max(axis=0) - allowed, 0)
    assert 0 < np.count_nonzero(expected) < ITEMS
    assert MODEL.penalties(SOURCES._replace(hated=hated), rows) == pytest.approx(expected, abs=ROUNDING)


@pytest.mark.parametrize("item", [ITEMS, -1])
def test_bad_items_are_refused(item):
    with pytest.raises(IndexError):
        AFFINITY.at(SOURCES._replace(items=np.full_like(SOURCES.items, item)))


def test_events_count_by_their_logarithm_and_outliers_are_capped():
    plays = np.float32([0, 2, 50, 1e9])
    levels = np.log1p(plays / 2)
    assert centred_rating(plays, 2.0, 3.0) == pytest.approx(
        np.clip((levels - levels.mean()) / 3, -LIMIT, LIMIT)
    )


def test_a_tiny_table_recommends_within_the_users_own_crowd():
    table = Interactions.of_matrix(sparse_rows(np.kron(np.eye(2), 1 - np.eye(4))))
    model = fit_lists(table, fit_interaction_svd(table.matrix()), 1.0, Worth(), ordered=False)
    affinity = model.affinity.at(model.sources(table.history(0)))
    assert affinity[0] > 2 * affinity[4:].max() > 0
