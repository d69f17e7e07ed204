import io

import numpy as np
import polars as pl
import pytest

from tests.service import LUNCH, two_camps

READERS = {"csv": pl.read_csv, "jsonl": pl.read_ndjson, "parquet": pl.read_parquet}


def exported(service, path, file_format="csv", **params):
    return READERS[file_format](io.BytesIO(service.get(path, format=file_format, **params).content))


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr("rankwise.services.exports.VECTORS_PER_BLOCK", 1)
    monkeypatch.setattr("rankwise.services.exports.LISTED_PER_BLOCK", 7)


def test_exported_vectors_give_the_similarities_of_neighbours(service):
    service.load(LUNCH)
    for file_format in READERS:
        for axis, name in (("users", "A"), ("items", "Pizza")):
            table = exported(service, "/export/vectors", file_format, axis=axis, rank=2)
            assert table.columns == [axis[:-1], "v1", "v2", "model_version", "support"]
            unit = {row[0]: row[1:3] / np.linalg.norm(row[1:3]) for row in table.rows()}
            nearest = service.get(f"/{axis}/{name}/neighbors", rank=2)["neighbors"][0]
            assert unit[name] @ unit[nearest["id"]] == pytest.approx(nearest["similarity"], abs=1e-6)
            assert dict(table.select(axis[:-1], "support").rows())[nearest["id"]] == nearest["support"]


def test_exported_lists_are_those_that_users_get(service):
    service.load(two_camps(users=12))
    service.rate(("newcomer", "i2", 5))
    for file_format, rank_by in zip(READERS, ("relevance", "rating", "similar_items"), strict=True):
        table = exported(service, "/export/recommendations", file_format, limit=3, rank_by=rank_by)
        assert table["user"].n_unique() == 13
        for user in ("u0", "u11", "newcomer"):
            listed = service.recommended(user, limit=3, rank_by=rank_by)
            assert table.filter(user=user).select("position", "item").rows() == list(enumerate(listed, 1))


def test_exported_lists_have_titles_and_may_hold_what_was_rated(service):
    service.load(LUNCH)
    service.post("/items", {"item": "Pizza", "title": 'Pizza, "the" place'})
    expected = service.get("/users/E/recommendations", include_rated=True)["items"]
    assert len(expected) == 4
    for file_format in READERS:
        table = exported(service, "/export/recommendations", file_format, include_rated=True)
        rows = table.filter(user="E").select("item", "title").rows()
        assert rows == [(entry["item"], entry["title"]) for entry in expected]


def test_the_erased_and_the_excluded_are_left_out_before_any_refit(service):
    service.load(LUNCH)
    service.rate(("F", "Pizza", 5))
    service.delete("/users/A")
    service.call("PUT", "/excluded-users/F", status=204)
    service.call("PUT", "/excluded-users/B", status=204)
    service.delete("/items/Korean", purge=True)
    assert exported(service, "/export/vectors")["user"].to_list() == ["C", "D", "E"]
    assert set(exported(service, "/export/vectors", axis="items")["item"]) == {
        "Pizza",
        "Hamburger",
        "Chinese",
    }
    assert exported(service, "/export/recommendations").select("user", "item").rows() == [("E", "Hamburger")]


def test_an_export_that_cannot_be_made_is_refused_before_it_starts(service):
    service.get("/export/items", status=404)
    service.configure(feedback="events")
    service.rate(("a", "x", 1))
    service.get("/export/vectors", status=503)
    service.get("/export/recommendations", rank_by="rating", status=409)
    assert exported(service, "/export/recommendations").is_empty()
