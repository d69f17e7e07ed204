import socket
import subprocess
import sys

import pytest

from rankwise.cli.demo_films import generate_films
from rankwise.cli.demo_shop import NEW_ITEM, RISING_ITEM, generate_shop
from rankwise.timestamps import DAY
from tests.databases import on_sqlite


@pytest.fixture
def database_url(unmigrated_url):
    """No file is there, so a test can tell that the demo makes none."""
    return unmigrated_url


@on_sqlite
def test_the_demo_serves_fitted_datasets_and_leaves_nothing_behind(processes, tmp_path):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    demo, client = processes.serve("demo", TMPDIR=str(scratch))
    served = client.http.get("/v1/datasets").json()["datasets"]
    assert {each["name"]: each["model_version"] for each in served} == {
        "lunch": 1,
        "generated-films": 1,
        "generated-shop": 1,
    }
    films = {film.item: film for film in generate_films().catalogue}
    nearest = client.http.get("/v1/datasets/generated-films/items/film-1/neighbors?limit=5").json()
    assert ["sci-fi" in films[film["id"]].tags for film in nearest["neighbors"]] == [True] * 5
    assert all(film["title"] == films[film["id"]].title for film in nearest["neighbors"])
    check_the_shop(client.http)
    demo.terminate()
    assert demo.wait(60) == 0
    assert list(tmp_path.rglob("*")) == [scratch]


def check_the_shop(http):
    def get(path, **query):
        return http.get(f"/v1/datasets/generated-shop{path}", params=query).raise_for_status().json()

    def listed(path, **query):
        return [entry["item"] for entry in get(path, **query)["items"]]

    assert listed("/items/sku-1/related", kind="together")[0] == "sku-2"
    assert listed("/trending", days=7)[0] == RISING_ITEM
    assert "coffee" in get(f"/items/{listed(f'/items/{NEW_ITEM}/related')[0]}")["tags"]
    assert listed("/users/customer-1/again")
    stats = get("/scenarios/home/stats")
    plain, varied = stats["variants"]
    assert 0 < plain["click_rate"] < varied["click_rate"]
    assert not stats["could_be_chance"]
    assert all(len(variant["by_day"]) >= 14 and variant["purchases"] for variant in (plain, varied))
    home = get("/users/customer-1/recommendations", scenario="home")["items"]
    assert [entry["metadata"]["stock"] > 0 for entry in home] == [True] * 6


@on_sqlite
def test_a_taken_port_is_refused(rankwise):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in rankwise.refusal("demo", "--port", taken.getsockname()[1])


def test_generated_films_are_distinct_and_labelled():
    catalogue = generate_films().catalogue
    assert len({film.title for film in catalogue if "generated" in film.tags}) == len(catalogue) == 240


def test_the_generated_shop_is_labelled_and_its_history_is_possible():
    now = 20_000 * DAY
    shop = generate_shop(now, lambda user: "plain")
    assert len({item.title for item in shop.catalogue if "generated" in item.tags}) == len(shop.catalogue)
    assert {item.item for item in shop.catalogue} - {event.item for event in shop.events} == {NEW_ITEM}
    assert {event.type for event in shop.events} == {"view", "click", "cart", "purchase", "return"}
    assert any(event.user is None for event in shop.events)
    bought = set()
    for event in sorted(shop.events, key=lambda event: event.timestamp):
        assert (event.came_from.timestamp if event.came_from else 0) < event.timestamp < now
        assert event.type != "return" or (event.user, event.item) in bought
        if event.type == "purchase":
            bought.add((event.user, event.item))


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "rankwise", "--help"]
    shown = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.split()[-1] for line in shown.stderr.splitlines()}
    assert "demo" in shown.stdout
    assert loaded & {"typer", "numpy", "pydantic", "polars", "sqlalchemy", "fastapi"} == {"typer"}
