import numpy as np
import pytest

from benchmarks.files import data_of
from rankwise.data.interactions import Interactions, Type
from rankwise.data.splits import split_by_time
from rankwise.timestamps import SECOND, SENT_AT
from rankwise.training.cross_validation import grade_model
from rankwise.training.fit import fit
from rankwise.training.options import FitOptions

USERS, ITEMS, TASTES, EVENTS = 1200, 400, 20, FitOptions(events=True, max_rank=2)


def shop(view_signal):
    """Each user carts and buys within one taste. Only `view_signal` of their many views follow it."""
    random, size = np.random.default_rng(0), 40 * USERS
    users = random.integers(USERS, size=size)
    types = random.choice([Type.VIEW, Type.CART, Type.PURCHASE], size, p=[0.88, 0.06, 0.06]).astype(np.uint8)
    suits = (types != Type.VIEW) | (random.random(size) < view_signal)
    items = np.where(
        suits,
        random.integers(ITEMS // TASTES, size=size) * TASTES + users % TASTES,
        random.integers(ITEMS, size=size),
    )
    return Interactions.of(
        users, items.astype(np.int32), np.ones(size), np.arange(size) * SECOND, types, (USERS, ITEMS)
    )


def test_typed_events_clearly_beat_the_same_log_untyped():
    split = split_by_time(shop(0.03), 36 * USERS * SECOND, SENT_AT, seed=0)

    def untyped(log):
        return Interactions(log.starts, log.items, log.values, log.width, log.times, np.ones_like(log.types))

    typed, plain = (fit(data_of(log), EVENTS)[0] for log in (split.train, untyped(split.train)))
    type_weights = typed.lists.normalizer.type_weights
    assert type_weights.view < 0.15 < 0.6 < min(type_weights.cart, type_weights.purchase)
    ours, theirs = (grade_model(model, split, EVENTS).lists.ndcg for model in (typed, plain))
    assert ours > 2 * theirs


def test_views_that_say_as_much_are_worth_as_much():
    assert fit(data_of(shop(1)), EVENTS)[0].lists.normalizer.type_weights.view == pytest.approx(1, abs=0.1)
