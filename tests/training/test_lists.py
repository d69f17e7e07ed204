import json
from dataclasses import asdict, replace

import numpy as np
import pytest

from benchmarks.files import data_of
from rankwise.data.interactions import Histories, Interactions
from rankwise.data.splits import hold_out
from rankwise.models.interaction_svd import fit_interaction_svd
from rankwise.models.lists.features import STALENESS
from rankwise.models.lists.scorer import Asks, ListScorer
from rankwise.models.lists.tail import Tail
from rankwise.models.lists.type_weights import TypeWeights
from rankwise.training.cross_validation import grade_model
from rankwise.training.examples import draw_examples
from rankwise.training.fit import fit
from rankwise.training.list_quality import grade
from rankwise.training.lists import MAX_REPEATS_PER_USER, PRIOR_USERS, fit_lists
from rankwise.training.options import FitOptions
from rankwise.training.validate import validate_on
from tests.planted import DEGENERATE_TABLES, log_of, planted_ratings, sparse_rows, split_of, walks

RATINGS, EVENTS = FitOptions(like_threshold=4.0), FitOptions(events=True)


def chosen_by_taste(users=1200, items=300, user_factors=6):
    """Users pick items that suit them, and like those that suit them best."""
    random = np.random.default_rng(0)
    suits = (
        random.standard_normal((users, user_factors))
        @ random.standard_normal((user_factors, items))
        / user_factors**0.5
    )
    odds = np.exp(1.5 * suits + random.normal(0, 0.7, items))
    picked = random.random(odds.shape) < 25 * odds / odds.sum(axis=1, keepdims=True)
    return sparse_rows(np.clip(np.round(random.normal(2.5 + suits, 0.5)), 1, 5), picked)


def quality_of(table, options=RATINGS):
    return fit(data_of(table), options)[1].quality


@pytest.fixture(scope="module")
def split():
    return hold_out(Interactions.of_matrix(chosen_by_taste()), seed=1)


@pytest.fixture(scope="module")
def model(split):
    return fit(data_of(split.train), RATINGS)[0]


def test_lists_beat_popularity_by_far(split, model):
    quality = grade_model(model, split, RATINGS)
    assert quality.lists.ndcg > 2 * quality.popularity_baseline.ndcg
    assert quality.lists.recall > 2 * quality.popularity_baseline.recall
    assert quality.lists.coverage > 2 * quality.popularity_baseline.coverage


def gain_of_ranker(model, split, options):
    unranked = replace(model, lists=replace(model.lists, ranker=None))
    return grade_model(model, split, options).lists.ndcg / grade_model(unranked, split, options).lists.ndcg


def test_the_ranker_gains_where_order_matters_and_loses_nothing_where_only_taste_does(split, model):
    dated = hold_out(log_of(walks()))
    assert gain_of_ranker(fit(data_of(dated.train), EVENTS)[0], dated, EVENTS) > 1.01
    assert gain_of_ranker(model, split, RATINGS) > 0.995


def test_lists_beat_ease_at_its_best(split, model):
    rated = (split.train.matrix().to_dense() > 0).astype(np.float32)
    relevant = split.held.where(split.held.values >= 4).matrix()
    users = np.flatnonzero(relevant.counts)

    def ease(penalty):
        precision = np.linalg.inv(rated.T @ rated + penalty * np.eye(rated.shape[1]))
        scores = np.where(rated, -np.inf, -rated @ precision / precision.diagonal())
        return grade(relevant.take(users), np.argsort(-scores[users])[:, :10], 1).ndcg

    assert grade_model(model, split, RATINGS).lists.ndcg > max(map(ease, (30, 100, 300, 1000)))


def test_users_left_out_of_the_fit_get_lists_as_good(split, model):
    left_out = np.arange(split.train.height) % 4 == 0
    theirs = replace(split, held=split.held.where(left_out[split.held.entry_users()]))
    without = fit(data_of(split.train.where(~left_out[split.train.entry_users()])), RATINGS)[0]
    folded, fitted = (grade_model(each, theirs, RATINGS).lists.ndcg for each in (without, model))
    assert folded > 0.9 * fitted


def test_item_weights_find_pairs_too_many_for_the_svd():
    firsts = np.random.default_rng(0).random((1500, 500)) < 0.008
    assert quality_of(sparse_rows(np.repeat(firsts, 2, axis=1)), EVENTS).lists.recall > 0.8


def test_grades_show_no_skill_where_there_is_none():
    undated = quality_of(sparse_rows(np.random.default_rng(0).random((1000, 200)) < 0.1), EVENTS)
    assert undated.lists.recall == pytest.approx(10 / 182, abs=0.02)
    dated = quality_of(log_of(walks(1500, 200, 20, stray=1)), EVENTS)
    assert dated.split == "time"
    for lists in (dated.lists, dated.trending_baseline):
        assert lists.recall == pytest.approx(10 / 185, abs=0.015)


def test_nothing_that_happens_from_a_visit_on_reaches_its_features():
    rows = walks()
    split = hold_out(log_of(rows))
    cut = np.median(split.held.times)
    changed = hold_out(log_of([(u, (i + 7 * (t * 1e6 >= cut)) % 60, v, t) for u, i, v, t in rows]))

    def features_of_earlier_visits(split):
        svd = fit_interaction_svd(split.train.matrix())
        model = fit_lists(split.train, svd, None, TypeWeights(), ordered=True)
        asked = replace(split, held=split.held.where(split.held.times < cut))
        return np.array(draw_examples(asked, model, None, None, to_learn=False).features)

    plain = features_of_earlier_visits(split)
    assert len(plain) > 100
    assert plain[:, STALENESS, 0].std() > 0.1
    np.testing.assert_array_equal(plain, features_of_earlier_visits(changed))


@pytest.mark.parametrize(("unit", "offset", "threshold"), [(25, -75, 4), (2**-10, 0, None)])
def test_the_same_ratings_in_any_unit_give_the_same_grades(unit, offset, threshold):
    ratings, options = chosen_by_taste(300, 100), RATINGS if threshold else EVENTS
    rescaled = ratings.with_values(ratings.values * unit + offset)
    other = quality_of(rescaled, replace(options, like_threshold=threshold and threshold * unit + offset))
    assert other.lists.ndcg == pytest.approx(quality_of(ratings, options).lists.ndcg, abs=5e-3)


def test_with_nothing_liked_there_is_no_ranker_and_no_grade():
    model, validation = fit(data_of(planted_ratings(60, 40)), FitOptions(like_threshold=6.0))
    assert (model.lists.ranker, validation.quality.lists) == (None, None)


def test_only_liked_items_of_known_users_and_items_are_graded():
    train = sparse_rows([[5, 0, 0, 0, 0], [0, 3, 3, 3, 0], [0, 0, 0, 0, 0]])
    held = sparse_rows([[0, 1, 4, 0, 5], [2, 0, 0, 0, 0], [5, 0, 0, 0, 0]])
    quality = validate_on(*[split_of(train, held)] * 2, RATINGS, lambda _: None).quality.popularity_baseline
    assert (quality.users, quality.recall, quality.coverage) == (1, 1, 0.75)
    assert quality.ndcg == pytest.approx(1 / np.log2(3))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("options", [FitOptions(like_threshold=0.0), EVENTS])
@pytest.mark.parametrize("name", DEGENERATE_TABLES)
def test_degenerate_tables_give_finite_results(name, options):
    model, validation = fit(data_of(DEGENERATE_TABLES[name]), replace(options, max_rank=2))
    json.dumps(validation and asdict(validation.quality), allow_nan=False)
    asks = Asks(
        Histories.of([model.data.interactions.history(0)]), np.ones((1, len(model.lists.support)), bool)
    )
    assert 0 < ListScorer(model.lists, None, Tail(model.lists, None)).top(asks, 1).scores[0, 0] < np.inf


def test_an_items_rate_of_repeats_counts_only_so_many_of_one_users():
    times_taken = {(0, 0): 3, (0, 1): 1, (0, 2): 200, (1, 0): 2, (1, 1): 1, (1, 2): 2}
    log = log_of([(*pair, 1, 1000 * turn) for pair, count in times_taken.items() for turn in range(count)])
    model = fit_lists(log, fit_interaction_svd(log.matrix()), None, TypeWeights(), ordered=False)
    repeats = np.exp(model.traits[:, -1]) * (model.support + PRIOR_USERS) - 0.5
    np.testing.assert_allclose(repeats, [3, 0, MAX_REPEATS_PER_USER + 1], atol=1e-4)
