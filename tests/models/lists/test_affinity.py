import numpy as np
import pytest

from rankwise.data.interactions import NO_HISTORY, Histories, Interactions
from rankwise.models.interaction_svd import fit_interaction_svd
from rankwise.models.lists.affinity import BACKWARD, history_weights
from rankwise.models.lists.normalizer import LIMIT, centred_rating
from rankwise.models.lists.penalties import LIKE_HATED, PENALTY, penalties_at
from rankwise.models.lists.scorer import Asks, ListScorer
from rankwise.models.lists.tail import Tail
from rankwise.models.lists.type_weights import TypeWeights
from rankwise.training.lists import fit_lists
from tests.planted import log_of, sparse_rows, walks

ITEMS = 203
LOG = log_of(walks(300, ITEMS, 40, stray=0.5))
MODEL = fit_lists(LOG, fit_interaction_svd(LOG.matrix()), None, TypeWeights(), ordered=True)
AFFINITY = MODEL.affinity
SCORER = ListScorer(MODEL, None, Tail(MODEL, None))
PROFILE, HISTORY = SCORER.read(LOG.history(3))
EVERY_ITEM = np.arange(ITEMS, dtype=np.int32)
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
    static, recent = history_weights(AFFINITY, HISTORY)
    expected = static @ ties[HISTORY.rows] + recent @ steps[HISTORY.rows] + AFFINITY.baseline
    expected *= AFFINITY.target_scales
    expected[HISTORY.rows] += AFFINITY.repeat_gain * PROFILE.habits
    assert AFFINITY.repeat_gain > 0
    assert AFFINITY.at(HISTORY, EVERY_ITEM) == pytest.approx(expected, abs=ROUNDING)


def test_shares_and_the_trend_sum_to_the_affinity():
    targets = np.int32([*range(ITEMS - 1, -1, -1), 0])
    trend = (AFFINITY.baseline * AFFINITY.target_scales)[targets]
    shares = AFFINITY.shares(HISTORY, targets)
    assert shares.sum(axis=1) + trend == pytest.approx(AFFINITY.at(HISTORY, targets), abs=ROUNDING)


def test_a_user_with_no_history_has_only_the_trend():
    _, nobody = SCORER.read(NO_HISTORY)
    assert AFFINITY.at(nobody, EVERY_ITEM) == pytest.approx(AFFINITY.baseline * AFFINITY.target_scales)
    assert AFFINITY.shares(nobody, np.int32([1, 2])).shape == (2, 0)


def test_an_items_features_do_not_depend_on_the_rest_of_the_shortlist():
    def features(eligible):
        shortlists, _ = SCORER.shortlists(Asks(Histories.of([LOG.history(3)]), eligible[None]))
        return dict(zip(shortlists.items[0].tolist(), shortlists.features[0].T, strict=True))

    among_all = features(np.ones(ITEMS, bool))
    some = [*list(among_all)[::40], next(item for item in PROFILE.items.tolist() if item in among_all)]
    among_few = features(np.isin(EVERY_ITEM, some))
    for item in some:
        np.testing.assert_allclose(among_few[item], among_all[item], atol=1e-5)


def test_penalties_follow_their_formula():
    rows, hated = np.arange(ITEMS, dtype=np.int32), np.int32([5, 90, 150])
    directions = (MODEL.audiences.directions(rows) * np.sqrt(AFFINITY.gains))[:, 1:]
    cosines = directions @ directions.T
    allowed = cosines[HISTORY.rows].max(axis=0, initial=LIKE_HATED)
    expected = PENALTY * np.maximum(cosines[hated].max(axis=0) - allowed, 0)
    assert 0 < np.count_nonzero(expected) < ITEMS
    assert penalties_at(MODEL.audiences, hated, HISTORY.rows, rows) == pytest.approx(expected, abs=ROUNDING)


@pytest.mark.parametrize("item", [ITEMS, -1])
def test_bad_items_are_refused(item):
    with pytest.raises(IndexError):
        SCORER.read(LOG.history(3)._replace(items=np.full_like(LOG.history(3).items, item)))


def test_events_count_by_their_logarithm_and_outliers_are_capped():
    plays = np.float32([0, 2, 50, 1e9])
    levels = np.log1p(plays / 2)
    assert centred_rating(plays, 2.0, 3.0) == pytest.approx(
        np.clip((levels - levels.mean()) / 3, -LIMIT, LIMIT)
    )


def test_a_tiny_table_recommends_within_the_users_own_crowd():
    table = Interactions.of_matrix(sparse_rows(np.kron(np.eye(2), 1 - np.eye(4))))
    model = fit_lists(table, fit_interaction_svd(table.matrix()), 1.0, TypeWeights(), ordered=False)
    _, history = ListScorer(model, None, Tail(model, None)).read(table.history(0))
    affinity = model.affinity.at(history, EVERY_ITEM[:8])
    assert affinity[0] > 2 * affinity[4:].max() > 0
