"""The script of docs/nightly-sync.md, between a real shop's database and a real server."""

import os
import shutil
import subprocess
import time

import psycopg
import pytest

from tests.databases import empty_database, on_sqlite
from tests.service import Client
from tests.test_docs import blocks

SHOP = """
CREATE TABLE orders (id int, customer_id text, status text, placed_at timestamptz);
CREATE TABLE order_lines (id int, order_id int, sku text, quantity int);
INSERT INTO orders VALUES
    (1, 'ann', 'paid', now() - interval '24 hours'),
    (2, NULL, 'paid', now() - interval '24 hours'),
    (3, 'bob', 'paid', now() - interval '48 hours'),
    (4, 'bob', 'paid', now() - interval '9 days');
INSERT INTO order_lines VALUES
    (11, 1, 'tea', 2), (12, 1, 'mug', 1), (21, 2, 'tea', 1), (31, 3, 'pot', 1), (41, 4, 'tea', 1);
"""


@pytest.mark.skipif(not (shutil.which("psql") and shutil.which("curl")), reason="psql or curl is missing")
@on_sqlite
def test_the_service_comes_to_agree_with_the_shop(database, forks, tmp_path):
    with empty_database("postgresql", tmp_path) as url, psycopg.connect(url, autocommit=True) as shop:
        shop.execute(SHOP)
        service = Client(forks.serve("api")[1].http, "synced-shop")
        (script,) = blocks("docs/nightly-sync.md", "sh")
        script = script.replace("http://127.0.0.1:8000", str(service.http.base_url).rstrip("/"))
        environment = os.environ | {"SHOP_DATABASE_URL": url, "no_proxy": "*", "PGTZ": "Asia/Kolkata"}

        def sync():
            subprocess.run(["bash", "-c", script], cwd=tmp_path, env=environment, check=True, timeout=60)
            return service.get("/imports")["imports"][0]["deleted"], service.get()["events"]

        yesterday = time.time() - 86_400
        service.send(
            ("ann", "tea", "view", 1, yesterday),
            ("ann", "tea", "purchase", 2, yesterday, "visit-7"),
            ("ann", "mug", "purchase", 1, yesterday, "visit-7", "12"),
        )
        assert sync() == (1, 5)
        assert service.events("ann", "item", "weight") == [("mug", 1), ("tea", 1), ("tea", 2)]

        shop.execute("UPDATE orders SET status = 'cancelled' WHERE id = 3")
        assert sync() == (1, 4)
        assert service.events("bob", "item") == []
