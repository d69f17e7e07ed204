"""A database that release 1 made, from generated data, opens whole."""

from contextlib import closing

import pytest

from rankwise.store.database import Database
from rankwise.store.migrate import migrate
from rankwise.transfer.importing import resume_abandoned
from rankwise.worker.loop import fit_next
from tests.service import camp, running_service
from tests.upgrade.releases import check_exports, restore

READS = """
. /models /imports /users /excluded-users /items /items/i0 /popular /precision /precision?axis=items
/users/u0/ratings /users/u0/neighbors /items/i0/neighbors /items/i0/neighbors?rank=2
/users/u0/recommendations?explain=true /users/nobody/recommendations
/users/u0/recommendations?rank_by=similar_users
/users/u0/recommendations?rank_by=similar_items /users/u0/recommendations?include_rated=true
/export/vectors /export/recommendations
""".split()  # noqa: SIM905
RATING_READS = [
    "/top-rated",
    "/suspects",
    "/users/u0/predictions",
    "/users/u0/recommendations?rank_by=rating",
]


@pytest.fixture
def released(unmigrated_url):
    return restore(1, unmigrated_url)


@pytest.fixture
def films(service):
    return service.other("films")


def ask_everything(films):
    for dataset, paths in ((films, READS + RATING_READS), (films.other("plays"), READS)):
        for path in paths:
            dataset.call("GET", path.strip("."))
        assert {camp(item) for item in dataset.recommended("u2", limit=2)} == {0}
        dataset.post("/recommendations", {"users": ["u0", "late"], "ratings": [{"item": "i1"}]})


def test_exports_are_equal_once_the_interrupted_imports_are_finished(released, films, database):
    assert films.other("half").get("/imports")["imports"][0]["status"] == "merging"
    resume_abandoned(database, -1)
    check_exports(released, films)


def test_the_pinned_model_answers_as_before(released, films):
    films.http.headers["authorization"] = f"Bearer {released['key']}"
    answer = films.post("/predictions", {"pairs": released["pairs"]})
    assert answer["model_version"] == 1
    for now, before in zip(answer["predictions"], released["predictions"], strict=True):
        assert now | {"basis": None} == pytest.approx(before | {"basis": None}, abs=1e-3)
    neighbors = films.get("/users/u1/neighbors", limit=60)["neighbors"]
    assert neighbors == [pytest.approx(each, abs=1e-5) for each in released["neighbors"]]
    for now, before in zip(films.get("/precision")["ranks"], released["precision"]["ranks"], strict=True):
        assert before.items() <= now.items()
    del films.http.headers["authorization"]
    assert (films.get()["max_rank"], films.other("lunch").get()["max_rank"]) == (16, 128)
    for item, now in films.other("lunch").predicted("E").items():
        assert now == pytest.approx(released["lunch"][item], abs=1e-3)


def test_no_request_fails_before_or_after_the_first_refit(films, database):
    ask_everything(films)
    resume_abandoned(database, -1)
    while fit_next(database, 60):
        pass
    assert (films.get()["model_version"], films.other("plays").get()["model_version"]) == (1, 2)
    films.delete("/models/pin")
    assert films.get()["model_version"] == 3
    ask_everything(films)


def test_erasing_drops_only_the_converted_models_that_hold_the_erased(films):
    films.delete("/users/late")
    films.fit()
    assert [model["version"] for model in films.get("/models")["models"]] == [3, 1]


def test_a_converted_pin_outlives_an_erasure(films):
    before = films.get()["model"]
    films.delete("/users/u1")  # and u9 has been excluded since version 1
    films.fit()
    state = films.get()
    assert (state["pinned"], state["purge_pending"], state["model_version"]) == (True, False, 3)
    assert (state["model"]["users"], state["model"]["max_rank"]) == (before["users"] - 2, before["max_rank"])


@pytest.mark.parametrize("damage", ["DELETE FROM model_chunks;", "UPDATE models SET layout = '{}';"])
def test_a_model_that_cannot_be_converted_falls_back_and_is_refitted(unmigrated_url, tmp_path, damage):
    restore(1, unmigrated_url, damage)
    with closing(Database(unmigrated_url)) as database:
        migrate(database)
        with running_service(database, tmp_path / "cache") as service:
            lunch = service.other("lunch")
            assert lunch.get("/users/E/recommendations")["basis"] == "popular"
            while fit_next(database, 60):
                pass
            assert lunch.get("/users/E/recommendations")["basis"] == "model"


def test_migrated_events_are_the_same_as_their_file_read_again(released, films):
    plays, exported = films.other("plays"), released["exports"]["plays/export"]
    before = plays.get()
    assert before["events"] == before["ratings"] == len(exported.splitlines()) - 1
    plays.upload(exported)
    assert plays.get() == before
    header, *lines = exported.splitlines()
    plays.upload("\n".join([f"{header},type", *(f"{line},play" for line in lines)]))
    assert (plays.get()["events"], set(plays.events("u0", "type"))) == (before["events"], {("play",)})
