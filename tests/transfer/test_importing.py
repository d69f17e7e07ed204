import pytest

from rankwise.errors import Conflict
from rankwise.store import erasure
from rankwise.transfer.files.options import ReadOptions
from rankwise.transfer.importing import ImportRules, import_file


@pytest.fixture
def run(database, tmp_path, monkeypatch):
    monkeypatch.setattr("rankwise.transfer.rating_chunks.ROWS_PER_CHUNK", 2)
    path = tmp_path / "ratings.csv"
    path.write_text("user,item,rating\na,x,1\nb,x,2\nc,x,3\n")
    return lambda progress: import_file(database, "shop", path, ReadOptions(), ImportRules(), progress)


def test_progress_counts_the_rows_of_each_stage(run):
    calls = []
    run(lambda *call: calls.append(call))
    steps = [(stage, done, 3) for stage in ("staging", "merging") for done in (2, 3)]
    assert list(dict.fromkeys(calls)) == [("reading", 3, None), *steps]


def test_no_item_is_erased_between_chunks(run, database):
    def erase_midway(stage, done, total):
        if stage == "merging" and 0 < done < total:
            erasure.erase_item(database, "shop", "x", purge=True)

    with pytest.raises(Conflict, match="being merged"):
        run(erase_midway)
