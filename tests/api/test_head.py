"""HEAD gives the head of GET's answer, without the work behind its body."""

from rankwise.services import lists
from rankwise.transfer import exporting
from tests.service import two_camps


def test_head_on_an_export_makes_none_of_the_file(service, monkeypatch):
    def write_table(*_):
        begun.append(True)
        yield b""

    begun = []
    service.load(two_camps())
    monkeypatch.setattr(exporting, "write_table", write_table)
    for path in ("/export", "/export/events", "/export/items", "/export/vectors", "/export/recommendations"):
        headers = service.call("HEAD", path).headers
        assert not begun
        got = service.call("GET", path).headers
        assert begun.pop()
        assert dict(headers, **{"x-request-id": ""}) == dict(got, **{"x-request-id": ""})
        service.other("none").call("HEAD", path, status=404)


def test_head_on_a_scenarios_list_scores_nothing(service, monkeypatch):
    service.load(two_camps())
    service.save_scenario("home")
    monkeypatch.delattr(lists, "pending_list")
    reply = service.call("HEAD", "/users/u0/recommendations?scenario=home")
    assert reply.headers["content-type"] == "application/json"
