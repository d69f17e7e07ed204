import csv
import io
import os
import subprocess

import pytest

from tests.databases import on_sqlite
from tests.service import two_camps
from tests.test_docs import PRELUDE, blocks

AWKWARD = '=it\'s "a", b\\c é'


@on_sqlite
def test_the_recipe_gives_the_neighbours_of_the_api(service, forks, tmp_path):
    shop = os.environ.get("RANKWISE_TEST_PGVECTOR_URL")
    if not shop:
        pytest.skip("RANKWISE_TEST_PGVECTOR_URL is not set")
    ratings = [(user, AWKWARD if item == "i2" else item, rating) for user, item, rating in two_camps()]
    service.load([*ratings, ("u0", "rare", 5)], neighbor_rank=12)
    _, api = forks.serve("api")

    def run(commands, item=""):
        dataset = str(api.http.base_url.join(api.prefix))
        environment = os.environ | {"D": dataset, "SHOP": shop, "ITEM": item}
        options = {"cwd": tmp_path, "env": environment, "capture_output": True, "text": True}
        done = subprocess.run(["bash", "-c", PRELUDE + commands], **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    load, ask = blocks("docs/pgvector.md", "sh")
    run(load + load)  # The second replaces the first.
    named = set()
    for item in ("i0", "i1", "i4", "i6", "rare"):
        found = list(csv.DictReader(io.StringIO(run(ask, item))))
        expected = service.get(f"/items/{item}/neighbors", min_support=5)["neighbors"]
        assert [row["item"] for row in found] == [each["id"] for each in expected]
        similarities = [float(row["similarity"]) for row in found]
        assert similarities == pytest.approx([each["similarity"] for each in expected], abs=1e-5)
        named.update(row["item"] for row in found)
    assert AWKWARD in named
