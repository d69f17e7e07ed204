import asyncio

from rankwise.store import datasets, interactions


def test_users_who_share_a_read_each_get_their_own_rows_unless_they_have_many(service):
    service.rate(*[("rater", item, 3) for item in range(3)], ("viewer", 0, 3))
    service.send(*[("viewer", item, "view") for item in range(4)])
    with service.database.read() as connection:
        dataset = datasets.get(connection, "shop")

    def owners(most):
        found = asyncio.run(interactions.read_each(service.database, dataset, [1, 0, 7, 0], most))
        return [None if entries is None else entries["user"].tolist() for entries in found]

    assert owners(2) == [None, None, [], None]
    assert owners(3) == [None, [0] * 3, [], [0] * 3]
    assert owners(4) == [[1] * 5, [0] * 3, [], [0] * 3]
