"""Lists and ratings on generated logs whose structure in time is planted."""

import numpy as np
import pytest

from tests.databases import on_sqlite
from tests.planted import walks
from tests.service import listed

pytestmark = on_sqlite

START, HOUR = 1_600_000_000, 3600
LATER = START + 10**7


def named(rows):
    return [(f"u{user}", f"i{item}", value, int(second)) for user, item, value, second in rows]


def cart(*items, rating=None, **options):
    return {"ratings": [{"item": f"i{item}", "rating": rating} for item in items], **options}


def test_a_list_follows_the_latest_item_at_once(service):
    service.load(named(walks()), feedback="events")
    quality = service.get()["model"]["quality"]
    assert quality["split"] == "time"
    assert quality["lists"]["ndcg"] > 4 * quality["trending_baseline"]["ndcg"]
    for hour, item in enumerate((10, 40, 25)):
        service.rate(("new", f"i{item}", 1, LATER + hour * HOUR))
        assert service.recommended("new")[0] == f"i{item + 1}"
    (first,) = service.get("/users/new/recommendations", explain=True, limit=1)["items"]
    assert first["because"][0]["item"] == "i25"
    assert listed(service.post("/recommendations", cart(50, user="new")))[0] == "i51"
    assert listed(service.post("/recommendations", cart(5, 30)))[0] == "i31"
    assert listed(service.post("/recommendations", cart(30, 5)))[0] == "i6"


def test_a_newcomer_gets_what_is_rising_and_a_refit_keeps_up(service):
    random = np.random.default_rng(0)

    def season(first, stop, hit):
        """Item 0 always sells, and each season's hit sells better."""
        items = random.choice([hit, 0, -1], stop - first, p=[0.3, 0.1, 0.6])
        items = np.where(items < 0, random.integers(1, 120, len(items)), items)
        return [
            (n // 400 * 200 + random.integers(200), items[n - first], 1, START + 60 * n)
            for n in range(first, stop)
        ]

    service.load(
        named(row for n in range(25) for row in season(320 * n, 320 * (n + 1), n + 1)), feedback="events"
    )
    assert (listed(service.get("/popular"))[0], service.recommended("nobody")[0]) == ("i0", "i25")
    service.load(named(season(8000, 8350, 3)))
    assert service.recommended("nobody")[0] == "i3"


def test_repeats_are_ranked_by_how_likely_they_are(service):
    random, rows = np.random.default_rng(0), []
    for user in range(200):
        weekly, monthly = random.choice(50, 2, replace=False)
        for week in range(16):
            basket = {weekly, random.integers(50), *([monthly] if random.random() < 0.4 else [])}
            rows += [(user, item, 1, START + week * 168 * HOUR + user * HOUR) for item in basket]
    service.load(named(rows), feedback="events")
    weeks = [(7, 3), (7, 21), (7, 3), (7, 30), (7, 3), (7, 40)]
    service.rate(*[("new", f"i{i}", 1, LATER + n * 168 * HOUR) for n, week in enumerate(weeks) for i in week])
    assert service.recommended("new", include_rated=True)[:2] == ["i7", "i3"]
    assert not {"i7", "i3"} & set(service.recommended("new"))


@pytest.mark.parametrize("dated", [True, False])
def test_a_hated_item_sinks_its_like_and_is_never_a_reason(service, dated):
    """People go through whole series of six, and rate them well, mostly."""
    random, rows = np.random.default_rng(0), []
    for user in range(500):
        seen = [6 * series + n for series in random.choice(30, 3, replace=False) for n in range(6)]
        stars = random.choice([1, 3, 4, 5], len(seen), p=[0.1, 0.1, 0.4, 0.4]).tolist()
        rows += [(user, item, stars[n], START + (user + n) * HOUR) for n, item in enumerate(seen)]
    service.load([row[: 4 if dated else 3] for row in named(rows)], scale=[1, 5])
    assert service.get()["model"]["quality"]["split"] == ("time" if dated else "random")

    def ask(*parts):
        ratings = [rating for part in parts for rating in part["ratings"]]
        return service.post("/recommendations", {"ratings": ratings, "explain": True, "limit": 200})

    loved, rest = cart(60, 61, rating=5), ("i3", "i4", "i5")
    plain, hating, liking = ask(loved), *(ask(loved, cart(0, 1, 2, rating=stars)) for stars in (1, 5))
    assert set(rest) <= set(listed(liking)[:10])
    assert all(listed(hating).index(item) >= max(listed(plain).index(item) - 3, 90) for item in rest)
    assert {(r["item"], r["rating"]) for e in hating["items"] for r in e["because"]} == {
        ("i60", 5),
        ("i61", 5),
    }


@pytest.mark.parametrize("wanders", [0.4, 0])
def test_predictions_follow_a_users_drift_only_where_there_is_drift(service, wanders):
    random, rows = np.random.default_rng(0), []
    for user in range(150):
        moods = 5 + np.cumsum(random.normal(0, wanders, 50))
        for n, item in enumerate(random.choice(80, 50, replace=False)):
            rows.append((user, item, round(random.normal(moods[n], 0.5), 1), START + n * 24 * HOUR + user))
    service.load(named(rows), method="bayesian")
    for user, ratings in (("rising", np.linspace(3, 7, 30)), ("falling", np.linspace(7, 3, 30))):
        service.rate(*[(user, f"i{n}", rating, LATER + n) for n, rating in enumerate(ratings)])
    gap = (
        service.predicted("rising", "i70")["i70"]["rating"]
        - service.predicted("falling", "i70")["i70"]["rating"]
    )
    assert gap > 1.5 if wanders else abs(gap) < 0.4
