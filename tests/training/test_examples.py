"""The ranker is trained on what requests will show it."""

import asyncio
from dataclasses import replace

import numpy as np
import pytest

from rankwise.data.interactions import Histories
from rankwise.data.splits import hold_out
from rankwise.models.lists.features import LOG_CHANCE
from rankwise.models.lists.scorer import Asks, Liking
from rankwise.services.call import Call
from rankwise.training.examples import draw_examples
from tests.service import two_camps


@pytest.mark.parametrize("kind", ["ratings", "events", "both"])
def test_training_and_serving_give_a_user_the_same_features_and_scores(service, kind):
    rows = two_camps(users=300, items=80)
    service.configure(feedback="events" if kind == "events" else "ratings")
    service.rate(*rows)
    if kind == "both":
        service.track([(f"u{n}", item, "view") for n in range(40) for item in ("i1", f"only viewed {n % 3}")])
    service.fit()
    model = asyncio.run(Call(service.runtime).context("shop")).served.model
    assert model.lists.ranker

    # Every user as the model has them, with some item held out that they have not had.
    log = model.data.interactions
    split = hold_out(log)
    unseen = replace(split.held, items=(split.held.items + 1) % log.width)
    popularity = model.popularity
    threshold = popularity.like_threshold
    liking = model.ratings and Liking.of(model.ratings.imputer, threshold, popularity.support, log.width)
    examples = draw_examples(
        replace(split, train=log, known=log, held=unseen), model.lists, liking, threshold, to_learn=False
    )

    names = sorted({user for user, _, _ in rows})
    for at in range(0, len(examples.users), 10):
        name = names[examples.users[at]]
        context = asyncio.run(Call(service.runtime).context("shop", [name]))
        history = context.net_history(0)
        eligible = ~np.isin(np.arange(log.width), history.items)
        served, _ = context.items.scorer.shortlists(Asks(Histories.of([history]), eligible[None]))
        np.testing.assert_array_equal(served.features[0], examples.features[at])

        logs = examples.priors[at] + model.lists.ranker.corrections(examples.features[at])
        own = [context.items.catalogue.names[key] for key in model.data.items.keys[history.items]]
        answer = service.get(f"/users/{name}/recommendations", exclude=own)
        assert [entry["score"] for entry in answer["items"]] == pytest.approx(
            np.exp(np.sort(logs)[:-11:-1]), rel=1e-4
        )
        if model.ratings:
            assert examples.features[at][LOG_CHANCE].min() < -0.5
