from rankwise.store import datasets, items
from tests.databases import on_postgresql

ENTRIES_READ = """SELECT sum(pg_stat_get_xact_tuples_returned(indexrelid)) FROM pg_index
WHERE indrelid = 'items'::regclass"""


def write_items(connection, name, count):
    dataset, _ = datasets.lock_or_create(connection, name)
    items.write(connection, dataset, [{"item": str(number)} for number in range(count)])


@on_postgresql
def test_a_dataset_newer_than_the_statistics_is_not_scanned_for_each_row(database):
    with database.write() as connection:
        write_items(connection, "old", 3000)
        connection.exec_driver_sql("ANALYZE items")
        before = connection.exec_driver_sql(ENTRIES_READ).scalar()
        write_items(connection, "new", 500)
        assert 0 < connection.exec_driver_sql(ENTRIES_READ).scalar() - before < 10 * 500
