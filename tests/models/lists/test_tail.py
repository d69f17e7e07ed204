"""The log's tail, against plain counting, and against itself by another road."""

from collections import Counter, defaultdict

import numpy as np
import pytest

from rankwise.data.interactions import Type
from rankwise.models.interaction_svd import fit_interaction_svd
from rankwise.models.lists.live_terms import counts_at
from rankwise.models.lists.tail import Tail
from rankwise.models.lists.tail_arrays import BURST, FOR_LISTS, LANE_HALF_LIVES, LONG, MEDIUM
from rankwise.models.lists.tail_links import MIN_USERS, links_of, met_since_fit
from rankwise.models.lists.tail_rows import compare_with_fit, in_order, new_rows
from rankwise.models.lists.type_weights import TypeWeights
from rankwise.timestamps import SECOND
from rankwise.training.lists import fit_chart_beside, fit_lists
from tests.planted import log_of, walks

LOG = log_of(walks(100, 40, 8))
MODEL = fit_lists(LOG, fit_interaction_svd(LOG.matrix()), None, TypeWeights(), ordered=True)
AFTER_FIT = int(LOG.times.max()) // SECOND + 1
WIDTH = 50
EVERY_ITEM = np.arange(WIDTH, dtype=np.int32)


def new_tail():
    return Tail(MODEL, fit_chart_beside(MODEL, LOG))


def rows_of(events):
    """From tuples of user, item, type and seconds since the fit."""
    users, items, types, seconds = np.array(events, np.int64).reshape(-1, 4).T
    ones = np.ones(len(users))
    rows = new_rows(users, items, ones, (AFTER_FIT + seconds) * SECOND, types.astype(np.uint8), 0 * ones)
    compare_with_fit(rows, LOG, events=True)
    return in_order(rows)


def random_events(random, count):
    """Some are late, some share a second, and many repeat a user and item."""
    types = random.choice([Type.PURCHASE, Type.VIEW, Type.CART, Type.RETURN], count, p=[0.5, 0.3, 0.1, 0.1])
    users = random.integers(90, 120, count)
    items = random.zipf(1.5, count) % WIDTH
    return list(zip(users, items, types, random.integers(-3000, 300, count), strict=True))


def all_that_lists_read(tail):
    links = [links_of(tail.box, item, 100, WIDTH, 0) for item in range(WIDTH)]
    return {
        "counts": counts_at(tail.box, EVERY_ITEM, 0).tolist(),
        "trending": tail.trending(WIDTH).tolist(),
        "new users": tail.new_users(WIDTH).tolist(),
        "leaders": tail.arrays.leaders.tolist(),
        "present": str(tail.present),
        "links": [[field.tolist() for field in each] for each in links],
        "met": [met_since_fit(tail.box, item, item % 2 == 0, WIDTH).tolist() for item in range(WIDTH)],
    }


@pytest.mark.parametrize("seed", range(8))
def test_the_counts_depend_on_the_rows_and_not_on_how_they_came(seed):
    random = np.random.default_rng(seed)
    events = random_events(random, 400)
    gone = np.int32([101, 107])
    running = new_tail()
    for first in range(0, len(events), 7):
        running.update(rows_of(events[max(first - 2, 0) : first + 7]))  # some are read twice
    running.update(rows_of([]), gone)

    restarted = new_tail()
    restarted.update(rows_of([event for event in events if event[0] not in gone]))
    assert all_that_lists_read(running) == all_that_lists_read(restarted)
    assert all_that_lists_read(running) != all_that_lists_read(new_tail())


def test_removing_every_fresh_row_leaves_no_trace():
    tail = new_tail()
    tail.update(rows_of([event for event in random_events(np.random.default_rng(0), 400) if event[0] >= 100]))
    tail.update(rows_of([]), np.arange(100, 120, dtype=np.int32))
    assert all_that_lists_read(tail) == all_that_lists_read(new_tail())


def test_a_count_is_of_users_each_by_their_latest_row_and_fades_with_the_log():
    random = np.random.default_rng(0)
    # The items take turns, so that none has a run.
    items = np.concatenate([40 + random.permutation(5) for _ in range(60)])
    events = [(100 + n % 60, item, Type.PURCHASE, n) for n, item in enumerate(items)]
    assert max(Counter(event[0] for event in events).values()) < BURST
    tail = new_tail()
    fitted_total = tail.arrays.states[len(tail.rows) - 1]["totals"][FOR_LISTS]
    tail.update(rows_of(events))

    totals = fitted_total + np.arange(len(events))
    latest = {(user, item): total for (user, item, _, _), total in zip(events, totals, strict=True)}
    for lane in (MEDIUM, LONG):
        expected = np.zeros(WIDTH)
        for (_, item), total in latest.items():
            expected[item] += 0.5 ** (np.log(totals[-1] / total) / LANE_HALF_LIVES[lane])
        assert counts_at(tail.box, EVERY_ITEM, 0)[lane, 40:] == pytest.approx(expected[40:], rel=1e-4)
    assert tail.new_users(WIDTH)[40:45].tolist() == [
        sum(i == item for _, i in latest) for item in range(40, 45)
    ]


def test_a_return_takes_its_buyer_off_the_counts():
    bought = [(100 + n, 45, Type.PURCHASE, n) for n in range(3)]
    tail = new_tail()
    tail.update(rows_of([*bought, (100, 45, Type.RETURN, 10)]))
    assert tail.new_users(WIDTH)[45] == 2
    assert counts_at(tail.box, EVERY_ITEM, 0)[LONG, 45] == pytest.approx(2, abs=0.05)


def test_baskets_and_next_items_are_counted_by_users():
    random = np.random.default_rng(0)
    together = defaultdict(set)
    events = []
    for user in range(100, 160):
        basket = random.choice(np.arange(41, 48), 2, replace=False).tolist()
        events += [(user, item, Type.PURCHASE, user) for item in (40, *basket)]
        events.append((user, 48 + (user == 100), Type.PURCHASE, user + 1000))
        for item in basket:
            together[item].add(user)
    tail = new_tail()
    tail.update(rows_of(events))
    assert min(map(len, together.values())) >= MIN_USERS
    assert met_since_fit(tail.box, 40, True, WIDTH)[41:].tolist() == [
        *(len(together[i]) for i in range(41, 48)),
        0,
        0,
    ]
    assert met_since_fit(tail.box, 40, False, WIDTH)[41:].tolist() == [0] * 7 + [59, 0]


def test_one_user_neither_links_two_items_nor_ages_the_rest():
    tail = new_tail()
    before = counts_at(tail.box, EVERY_ITEM, 0)[LONG]
    tail.update(rows_of([(100, (5, 45)[n % 2], Type.VIEW, n) for n in range(3000)]))
    assert 45 not in links_of(tail.box, 5, 100, WIDTH, 0).items
    assert len(links_of(tail.box, 5, 100, WIDTH, 0).items) > 2
    after = counts_at(tail.box, EVERY_ITEM, 0)[LONG]
    assert after[45] < 1
    assert (after[:40] > 0.7 * before[:40]).all()
