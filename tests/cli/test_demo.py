import socket
import subprocess
import sys

import pytest

from app.cli.demo_datasets import generate_films

on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


@on_sqlite
def test_the_demo_serves_fitted_datasets_and_leaves_nothing_behind(processes, tmp_path):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    demo, client = processes.serve("demo", TMPDIR=str(scratch))
    served = client.http.get("/v1/datasets").json()["datasets"]
    assert {each["name"]: each["model_version"] for each in served} == {"lunch": 1, "generated-films": 1}
    films = {film.item: film for film in generate_films().catalogue}
    nearest = client.http.get("/v1/datasets/generated-films/items/film-1/neighbors?limit=5").json()
    assert ["sci-fi" in films[film["id"]].tags for film in nearest["neighbors"]] == [True] * 5
    assert all(film["title"] == films[film["id"]].title for film in nearest["neighbors"])
    demo.terminate()
    assert demo.wait(60) == 0
    assert list(tmp_path.rglob("*")) == [scratch]


@on_sqlite
def test_a_taken_port_is_refused(rankwise):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in rankwise.refusal("demo", "--port", taken.getsockname()[1])


def test_generated_films_are_distinct_and_labelled():
    catalogue = generate_films().catalogue
    assert len({film.title for film in catalogue if "generated" in film.tags}) == len(catalogue) == 240


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "app", "--help"]
    shown = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.split()[-1] for line in shown.stderr.splitlines()}
    assert "demo" in shown.stdout
    assert loaded & {"typer", "numpy", "pydantic", "polars", "sqlalchemy", "fastapi"} == {"typer"}
