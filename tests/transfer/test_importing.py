import pytest

from app.store import datasets, erasure
from app.transfer.exporting import export_ratings
from app.transfer.files.options import ReadOptions
from app.transfer.importing import ImportRules, import_ratings


@pytest.fixture
def run(database, tmp_path, monkeypatch):
    monkeypatch.setattr("app.transfer.grouping.ROWS_PER_CHUNK", 2)
    path = tmp_path / "ratings.csv"
    path.write_text("user,item,rating\na,x,1\nb,x,2\nc,x,3\n")
    return lambda progress: import_ratings(database, "shop", path, ReadOptions(), ImportRules(), progress)


def test_progress_counts_the_rows_of_each_stage(run):
    calls = []
    run(lambda *call: calls.append(call))
    steps = [(stage, done, 3) for stage in ("staging", "merging") for done in (2, 3)]
    assert list(dict.fromkeys(calls)) == [("reading", 3, None), *steps]


def test_an_item_erased_between_chunks_starts_afresh(run, database):
    def erase_midway(stage, done, _total):
        if (stage, done) == ("merging", 2):
            erasure.erase_item(database, "shop", "x", purge=True)

    run(erase_midway)
    assert b"".join(export_ratings(database, "shop", "csv", None)).splitlines()[1:] == [b'"c","x",3.0,']
    with database.read() as connection:
        assert datasets.get(connection, "shop").item_count == 1
