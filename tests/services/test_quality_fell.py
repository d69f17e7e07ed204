import pytest

from rankwise.services.health.quality import find_fall
from rankwise.store.models import ModelRecord


def version(number, ndcg, rmse=1.0, users=2_000, ratings=100_000, split="time"):
    quality = dict.fromkeys(("bias_baseline", "popularity_baseline", "trending_baseline")) | {
        "split": split,
        "held_out": 5 * users,
        "cold_share": 0.0,
        "lists": {"ndcg": ndcg, "recall": 0.0, "coverage": 0.0, "users": users},
        "ratings": {"rmse": rmse, "mae": 0.0, "interval_coverage": None},
    }
    return ModelRecord(str(number), number, number, 0, {}, {"ratings": ratings, "quality": quality}, 0, False)


@pytest.mark.parametrize(
    ("ndcgs", "good_version"),
    [
        ([0.092, 0.020], 1),
        ([0.092, 0.090, 0.020, 0.021, 0.019], 2),  # further bad fits do not hide it
        ([0.020, 0.092, 0.090, 0.020], 3),
        ([0.092, 0.070], None),
        ([0.092, 0.300, 0.092], None),  # a bad import flattered one version, and was undone
        ([0.092], None),
    ],
)
def test_a_fall_names_the_newest_good_version(ndcgs, good_version):
    kept = [version(number, ndcg) for number, ndcg in enumerate(ndcgs, 1)]
    fall = find_fall(kept[-1], kept)
    assert (fall and fall.version) == good_version


@pytest.mark.parametrize("difference", [{"users": 30}, {"ratings": 1_000}, {"split": "random"}])
def test_a_version_that_was_graded_on_little_or_differently_is_no_yardstick(difference):
    kept = [version(1, 0.092, **difference), version(2, 0.020)]
    assert find_fall(kept[-1], kept) is None


def test_a_rise_of_the_error_counts_too_and_a_pin_ends_it():
    kept = [version(1, 0.092, rmse=0.9), version(2, 0.092, rmse=1.3)]
    assert find_fall(kept[1], kept).figure == "RMSE"
    assert find_fall(kept[0], kept) is None
