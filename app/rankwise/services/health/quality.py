"""Whether the served model is much worse than the versions before it."""

import math
from dataclasses import dataclass

from rankwise.store.models import ModelRecord
from rankwise.training.quality import Quality

# Each fit is graded on other rows, so sound versions differ too.
MAX_NDCG_RATIO = 0.6
MIN_RMSE_RATIO = 1.25
STANDARD_ERRORS = 3
# Lists score higher among the few items of a young dataset, so a version with far fewer rows is no yardstick.
MIN_SIZE_RATIO = 0.25


@dataclass(frozen=True)
class Fall:
    """A figure on which the served model is much worse than an earlier version."""

    figure: str
    before: float
    now: float
    version: int
    """The earlier one."""


def find_fall(served: ModelRecord, kept: list[ModelRecord]) -> Fall | None:
    """The fall from the newest of the `kept` versions that is much better. It counts if the oldest version is
    much better too, or most are. Otherwise the better one was the odd one out, as after an undo."""
    now = Quality.of(served.summary["quality"])
    if now is None:
        return None

    falls = []
    for record in sorted(kept, key=lambda record: record.revision, reverse=True):
        before = Quality.of(record.summary["quality"])
        large_enough = record.summary["ratings"] >= MIN_SIZE_RATIO * served.summary["ratings"]
        if record.revision < served.revision and large_enough and before and before.split == now.split:
            falls.append(_fall_of_lists(before, now, record) or _fall_of_ratings(before, now, record))

    found = [fall for fall in falls if fall]
    if found and (falls[-1] or 2 * len(found) > len(falls)):
        return found[0]
    return None


def _fall_of_lists(before: Quality, now: Quality, earlier: ModelRecord) -> Fall | None:
    if not (before.lists and now.lists):
        return None
    # A figure between 0 and 1 with the mean p has a variance of p (1 − p) at most.
    error = math.sqrt(sum(each.ndcg * (1 - each.ndcg) / each.users for each in (before.lists, now.lists)))
    if now.lists.ndcg < min(MAX_NDCG_RATIO * before.lists.ndcg, before.lists.ndcg - STANDARD_ERRORS * error):
        return Fall("NDCG@10", before.lists.ndcg, now.lists.ndcg, earlier.version)
    return None


def _fall_of_ratings(before: Quality, now: Quality, earlier: ModelRecord) -> Fall | None:
    if not (before.ratings and now.ratings):
        return None
    relative_error = math.sqrt(1 / before.held_out + 1 / now.held_out)
    if now.ratings.rmse > before.ratings.rmse * max(MIN_RMSE_RATIO, 1 + STANDARD_ERRORS * relative_error):
        return Fall("RMSE", before.ratings.rmse, now.ratings.rmse, earlier.version)
    return None
