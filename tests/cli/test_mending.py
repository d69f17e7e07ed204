from tests.databases import on_sqlite

pytestmark = on_sqlite

NOON = "2026-05-01T12:00:00Z"


def test_a_period_is_replaced_and_the_import_undone(rankwise, service):
    service.send(("ann", "mug", "buy", 1, NOON))
    period = "--replace-from", "2026-05-01", "--replace-to", "2026-05-02"
    said = rankwise("import", "shop", "-", *period, stdin=f"user,item,date\nann,tea,{NOON}\n")
    assert "1 deleted" in said
    assert service.events("ann", "item") == [("tea",)]

    ((import_id, *_),) = rankwise.rows("imports", "shop")
    assert f"rankwise undo shop {import_id}" in said
    assert "Took out 1 rows, and brought back 1." in rankwise("undo", "shop", import_id)
    assert service.events("ann", "item") == [("mug",)]
    assert "no import" in rankwise.refusal("undo", "shop", "unknown")


def test_events_are_deleted_by_selection(rankwise, service):
    service.send(("ann", "mug", "buy", 1, NOON), (None, "mug", "buy", 1, NOON, "bot"))
    command = "delete-events", "shop", "--guests", "--from", "2026-05-01"
    assert "purge" in rankwise.refusal(*command)
    assert "--to" in rankwise.refusal(*command, "--to", "soon", "--purge")
    assert rankwise.json(*command, "--dry-run") == {"deleted": 1}
    assert rankwise(*command, "--purge") == "Deleted 1 events.\n"
    assert service.get()["events"] == 1
