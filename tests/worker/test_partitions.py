"""A fit of a table in partitions gives what the fit of the whole table does."""

from contextlib import nullcontext

import numpy as np
import pytest

from rankwise.linalg import partitions
from rankwise.linalg.partitions import PerPartition
from rankwise.worker import fitting, tasks
from rankwise.worker.tasks import Parcel
from tests.databases import on_sqlite
from tests.planted import planted_ratings
from tests.service import LUNCH, listed


class Inline:
    """A cluster in this process, whose tasks are pickled as they would be."""

    thread_count = 3

    def run(self, task, inputs, arguments):
        def own(number):
            return [each.values[number] if isinstance(each, PerPartition) else each for each in arguments]

        return [tasks.run(Parcel((task, own(at))), Parcel({}), *given) for at, given in enumerate(inputs)]

    def results(self, handles):
        return iter(Parcel(handles).open())


def ratings(users, items, *, dated):
    table, random = planted_ratings(users, items, density=0.15), np.random.default_rng(0)
    rows = zip(table.entry_rows().tolist(), table.columns.tolist(), table.values.tolist(), strict=True)
    times = random.integers(1_600_000_000, 1_700_000_000, table.size).tolist()
    return [(f"u{u}", f"i{i}", r, *[time] * dated) for (u, i, r), time in zip(rows, times, strict=True)]


def events(rows):
    kinds = ["view", "view", "cart", "purchase", "purchase", "dislike", "return"]
    return [
        {"user": f"{user}{'x' * (n % 5 == 0)}", "item": f"{item}{'x' * (n % 11 == 0)}", "timestamp": time}
        | {"type": kinds[n % 7], "session": f"{user}-{time // 10**7}"}
        for n, (user, item, _, time) in enumerate(rows)
    ]


DATASETS = {
    "dated": lambda service: service.rate(*ratings(330, 190, dated=True), ("stray", "i1", 1e6)),
    "wide": lambda service: service.rate(*ratings(170, 380, dated=False)),
    "classic": lambda service: (
        service.configure(method="classic", fill="item_mean", rank=4, max_rank=8),
        service.rate(*ratings(330, 190, dated=False)),
    ),
    "events": lambda service: service.post("/events", events(ratings(330, 190, dated=True))),
    "mixed": lambda service: (
        service.rate(*ratings(330, 190, dated=True)),
        service.post("/events", events(ratings(200, 190, dated=True))),
    ),
    "tiny": lambda service: service.rate(*((f"u{ord(u) - 64}", f"i{len(i)}{i[0]}", r) for u, i, r in LUNCH)),
}


def answers(service):
    model = service.get()["model"]
    users = "u1", "u2", "u5"
    return {
        "counts": [model[name] for name in ("users", "items", "ratings", "like_threshold") if model[name]],
        "precision": [
            service.get("/precision", axis=axis, ranks=3)["ranks"][0]["precision"]
            for axis in ("users", "items")
        ],
        "neighbors": [each["similarity"] for each in service.get("/users/u1/neighbors", rank=3)["neighbors"]],
        "trending": [each["score"] for each in service.get("/trending")["items"]],
        "ratings": model["method"] and service.predicted("u5", "i1")["i1"]["rating"],
        "rmse": model["method"] and model["quality"] and model["quality"]["ratings"]["rmse"],
        "suspects": model["method"] and [each["score"] for each in service.get("/suspects")["suspects"]],
    }, {(user, item) for user in users for item in listed(service.get(f"/users/{user}/recommendations"))}


@on_sqlite
@pytest.mark.parametrize("name", DATASETS)
def test_partitions_change_no_answer_beyond_rounding(service, database_url, monkeypatch, name):
    DATASETS[name](service)
    service.fit()
    figures, lists = answers(service)
    whole = service.runtime.caches.registry.load(1)[1].served.model.data.interactions

    monkeypatch.setenv("RANKWISE_DATABASE_URL", database_url)
    monkeypatch.setattr(fitting, "_engine", lambda *_: nullcontext(Inline()))
    monkeypatch.setattr(partitions, "BLOCK_ENTRIES", 1000)
    service.fit()

    assert [model["engine"] for model in service.get("/models")["models"]] == ["dask", "local"]
    new_figures, new_lists = answers(service)
    for figure, before in figures.items():
        assert before is None or new_figures[figure] == pytest.approx(before, rel=0.01, abs=0.005), figure
    assert len(lists & new_lists) >= 0.8 * len(lists)
    np.testing.assert_equal(
        vars(service.runtime.caches.registry.load(1)[1].served.model.data.interactions), vars(whole)
    )
