import numpy as np
import pytest

from benchmarks.attacks import DIRECTIONS, MODELS, Attack, inject
from benchmarks.fake_raters import detect, suspects_of
from benchmarks.generated import generate_ratings
from rankwise.linalg.sparse import SparseRows
from rankwise.models.suspects import coherence, ranking
from tests.planted import DEGENERATE_TABLES, sparse_rows


@pytest.fixture(scope="module")
def genuine():
    return generate_ratings(800, 1_000, 60_000)


@pytest.fixture(scope="module")
def attacked(genuine):
    return inject(genuine, Attack("average", "push"), seed=0)[0]


@pytest.mark.parametrize("direction", DIRECTIONS)
@pytest.mark.parametrize("model", MODELS)
def test_fakes_come_first_and_their_target_is_named(genuine, model, direction):
    ratings, target = inject(genuine, Attack(model, direction), seed=1)
    assert detect(genuine, ratings, 0.05)[1] >= 0.9
    first = suspects_of(ratings).describe(0)
    assert (target, direction) in [(affected.item, affected.direction) for affected in first.items]
    assert first.score > 10


@pytest.mark.parametrize("seed", range(4))
def test_honest_fans_of_one_target_are_not_named_with_the_fakes(seed):
    honest = generate_ratings(250, 1_000, 20_000)
    random = np.random.default_rng(seed)
    by_support = np.argsort(-honest.column_counts())
    targets = random.choice(by_support[50:300], 4, replace=False)
    fakes = np.zeros((30, honest.width))
    for fake in fakes:
        fake[random.choice(honest.width, 40, replace=False)] = random.integers(1, 6, 40)
    fakes[:, targets] = 5
    table = np.vstack([honest.to_dense(), fakes])
    users, items = np.nonzero(table > 0)

    suspects = suspects_of(SparseRows.from_entries(users, items, table[users, items], table.shape))

    named = [user for place, user in enumerate(suspects.users) if suspects.describe(place).items]
    pushed = np.count_nonzero(table[:, targets] == 5, axis=1)
    assert np.any(pushed == 1)
    assert [user for user in named if pushed[user] < 2] == []
    assert sorted(suspects.users[:31])[-30:] == sorted(named)[-30:] == list(range(250, 280))
    assert len(named) <= 31


def test_a_clean_table_scores_low_and_names_no_item(genuine):
    suspects = suspects_of(genuine)
    assert suspects.scores[0] < 3
    assert suspects.describe(0).items == []
    assert suspects.describe(genuine.height - 1).reasons == ["Nothing stands out."]


def test_the_first_reason_counts_the_raters_of_the_target(attacked):
    first = suspects_of(attacked).describe(0)
    raters = np.count_nonzero(attacked.to_dense()[:, first.items[0].item] == 5)
    assert first.items[0].raters == raters
    assert f"one of {raters} users who gave the same item a top rating" in first.reasons[0]


def test_the_unit_of_ratings_does_not_matter(attacked):
    rescaled = attacked.with_values(20 * attacked.values - 50)
    np.testing.assert_allclose(scores_by_user(rescaled), scores_by_user(attacked), atol=1e-4)


@pytest.mark.parametrize("sampled", [20_000, coherence.SAMPLED_RATINGS])
def test_the_order_of_rows_does_not_matter(attacked, sampled, monkeypatch):
    monkeypatch.setattr(coherence, "SAMPLED_RATINGS", sampled)
    order = np.random.default_rng(0).permutation(attacked.height)
    np.testing.assert_allclose(
        scores_by_user(attacked.take(order)), scores_by_user(attacked)[order], atol=1e-4
    )


def test_one_stray_rating_does_not_hide_the_top_of_the_scale(attacked):
    stray = attacked.with_values(np.append(50, attacked.values[1:]))
    assert suspects_of(stray).describe(0).items[0].item == suspects_of(attacked).describe(0).items[0].item


def test_one_user_does_not_hide_the_top_of_the_scale(attacked):
    loud = SparseRows.stacked([attacked, sparse_rows(np.full((1, attacked.width), 8))])
    assert suspects_of(loud).describe(0).items[0].item == suspects_of(attacked).describe(0).items[0].item


def test_ties_go_to_the_lower_row_and_the_ranking_is_capped(monkeypatch):
    monkeypatch.setattr(ranking, "MAX_SUSPECTS", 4)
    assert suspects_of(sparse_rows(np.full((6, 5), 3))).users.tolist() == [0, 1, 2, 3]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", DEGENERATE_TABLES)
def test_degenerate_tables_accuse_nobody_and_can_be_stored(name):
    ratings = DEGENERATE_TABLES[name]
    suspects = suspects_of(ratings)
    assert sorted(suspects.users) == list(range(ratings.height))
    assert suspects.describe(0).score <= 1
    assert suspects.describe(0).items == []


def test_a_stored_ranking_reads_the_same(attacked):
    suspects = suspects_of(attacked)
    assert suspects.users.dtype == np.int32


def scores_by_user(ratings: SparseRows):
    suspects = suspects_of(ratings)
    return suspects.scores[np.argsort(suspects.users)]
