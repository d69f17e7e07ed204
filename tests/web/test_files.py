from contextlib import closing

import pytest

from rankwise.store.database import Database
from rankwise.store.migrate import migrate
from tests.service import running_service
from tests.web.visit import ADMIN_KEY


@pytest.mark.parametrize(("path", "kind"), [("/", "text/html"), ("/web/main.js", "text/javascript")])
def test_the_files_need_no_key_and_carry_a_strict_policy(tmp_path, path, kind):
    with closing(Database(f"sqlite:///{tmp_path}/rankwise.db")) as database:
        migrate(database)
        with running_service(database, tmp_path / "cache", api_key=ADMIN_KEY) as service:
            reply = service.http.get(path)
    policy = reply.headers["content-security-policy"]
    assert reply.status_code == 200
    assert reply.headers["content-type"].startswith(kind)
    assert "default-src 'none'" in policy
    assert "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy
