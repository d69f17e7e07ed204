import numpy as np
import pytest

from rankwise.data.events import net_of_returns, positive
from rankwise.data.interactions import Interactions, Type
from rankwise.timestamps import DAY, UNDATED

HOUR = DAY // 24
MAY_3 = 20_576 * DAY
MORNING, AFTERNOON = MAY_3 + 9 * HOUR, MAY_3 + 15 * HOUR


def log_of(rows):
    """From rows of user, item, weight, time and type."""
    users, items, weights, times, types = map(np.array, zip(*rows, strict=True))
    return Interactions.of(users, items.astype(np.int32), weights, times, types.astype(np.uint8), (2, 2))


@pytest.mark.parametrize(
    ("bought", "returned", "left"),
    [
        ({AFTERNOON: 1}, {MAY_3: 1}, {}),
        ({MORNING: 1, AFTERNOON: 3}, {MAY_3: 2}, {AFTERNOON: 2}),
        ({MAY_3 - HOUR: 1, AFTERNOON: 1}, {MAY_3: 1}, {AFTERNOON: 1}),
        ({MAY_3 - HOUR: 1, AFTERNOON: 1}, {MAY_3: 2}, {}),
        ({MAY_3 + DAY: 1}, {MAY_3: 1}, {MAY_3 + DAY: 1}),
        ({MAY_3: 1}, {MAY_3: 1}, {}),
        ({AFTERNOON: 1}, {MORNING: 1}, {AFTERNOON: 1}),
        ({MORNING: 2, AFTERNOON: 2}, {AFTERNOON + HOUR: 3}, {MORNING: 1}),
        ({AFTERNOON: 1}, {UNDATED: 1}, {}),
        ({UNDATED: 1, AFTERNOON: 1}, {UNDATED: 1}, {AFTERNOON: 1}),
    ],
)
def test_a_return_cancels_the_purchases_that_may_have_come_before_it(bought, returned, left):
    purchases = [(0, 0, weight, time, Type.PURCHASE) for time, weight in bought.items()]
    returns = [(0, 0, weight, time, Type.RETURN) for time, weight in returned.items()]
    log = log_of(purchases + returns)
    for history in (net_of_returns(log.history(0)), positive(log).history(0)):
        assert dict(zip(history.times, history.values, strict=True)) == left


def test_a_return_leaves_other_users_and_items_alone():
    others = [(0, 1, 1, AFTERNOON, Type.PURCHASE), (1, 1, 1, AFTERNOON, Type.PURCHASE)]
    assert positive(log_of([(0, 0, 5, MAY_3, Type.RETURN), *others])).values.tolist() == [1, 1]


def test_a_purchase_that_was_returned_does_not_undo_a_dislike():
    rows = [(0, 0, 1, MORNING, Type.DISLIKE), (0, 0, 1, AFTERNOON, Type.PURCHASE)]
    assert net_of_returns(log_of(rows).history(0)).types.tolist() == [Type.PURCHASE]
    rows.append((0, 0, 1, MAY_3, Type.RETURN))
    assert net_of_returns(log_of(rows).history(0)).types.tolist() == [Type.DISLIKE]
