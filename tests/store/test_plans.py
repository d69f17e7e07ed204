"""PostgreSQL plans from statistics that lack the latest import. Its work must not depend on them."""

import pytest
from sqlalchemy import func, select

from rankwise.store import datasets, described, schema, user_runs, users
from tests.databases import on_postgresql

pytestmark = on_postgresql

USERS = 600
ROWS_READ = "SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class WHERE relname ~ %s"


def import_views(client, prefix):
    rows = [f"{prefix}{user},{prefix}{user + step},view" for user in range(USERS) for step in range(3)]
    client.upload("\n".join(["user,item,type", *rows]))


def rows_read(connection, table):
    """From a table and its indexes, as a running count that holds within a transaction."""
    return connection.exec_driver_sql(ROWS_READ, (f"^(pk_|ix_)?{table.name}",)).scalar()


@pytest.fixture
def analysed(service, database):
    import_views(service, "old")
    with database.write() as connection:
        connection.exec_driver_sql("ANALYZE users, items, events")
        return datasets.get(connection, "shop")


def test_new_users_are_not_read_again_for_each_of_their_events(service, database, analysed, monkeypatch):
    monkeypatch.setattr("rankwise.store.user_runs.USERS_PER_READ", USERS)
    import_views(service, "new")
    wanted = schema.events.c.import_key > analysed.last_import_key
    newcomers = schema.users.c.revision > analysed.revision
    (run,) = user_runs.having(database, analysed, newcomers, {schema.events: wanted})

    with database.write() as connection:
        before = rows_read(connection, schema.users)
        assert connection.scalar(select(func.count()).where(run.rows_in(schema.events), wanted)) == 3 * USERS
        assert rows_read(connection, schema.users) - before <= 2 * USERS


def test_a_few_items_of_a_new_dataset_are_looked_up_by_key(service, database, analysed):
    import_views(service.other("new"), "new")

    with database.write() as connection:
        dataset = datasets.get(connection, "new")
        before = rows_read(connection, schema.items)
        assert len(described.undescribed(connection, dataset, [1, 5, 9])) == 3
        assert rows_read(connection, schema.items) - before < 10


def test_a_block_of_users_is_searched_for_an_item_without_reading_the_rest(database, analysed):
    events = schema.events
    query = select(func.count()).where(
        users.rows_within(database.dialect, analysed, range(100), events), events.c.item_key == 1
    )

    with database.write() as connection:
        before = rows_read(connection, events)
        assert connection.scalar(query) > 0
        assert rows_read(connection, events) - before <= 3 * 100 + 10
