import asyncio

from app.store import datasets, users


def test_a_history_is_short_only_if_both_its_ratings_and_its_events_are(service):
    service.rate(*[("rater", item, 3) for item in range(3)], ("viewer", 0, 3))
    service.send(*[("viewer", item, "view") for item in range(4)])
    with service.database.read() as connection:
        dataset = datasets.get(connection, "shop")
    short = [
        [asyncio.run(users.has_at_most(service.database, dataset, key, most)) for most in (2, 3, 4)]
        for key in (0, 1)
    ]
    assert short == [[False, True, True], [False, False, True]]
