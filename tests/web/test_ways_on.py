"""Items, users and settings can be found and changed from the pages, which speak of their own controls."""

import re

from playwright.sync_api import expect

from tests.databases import on_sqlite
from tests.service import LUNCH

pytestmark = on_sqlite

PHONE = {"width": 390, "height": 600}


def test_an_item_is_told_from_its_namesake_then_renamed_hidden_and_removed(visit, scratch):
    scratch.post("/items", [{"item": item, "title": "Tea"} for item in ("green", "black")])
    scratch.rate(("A", "green", 3), ("A", "black", 4))
    page = visit.open(dataset="scratch", tab="table")
    expect(page.get_by_label("A rates Tea (black)")).to_have_value("4")
    visit.follow("Tea (green)")
    expect(visit.card("Find an item").get_by_role("listitem")).to_have_text(["Tea green", "Tea black"])

    visit.enter("Title", "Green tea ")
    visit.card("Green tea").wait_for()
    visit.press("Hide from lists")
    expect(visit.card("Green tea")).to_contain_text("Hidden")
    assert {"title": "Green tea", "hidden": True}.items() <= scratch.get("/items/green").items()

    visit.press("Remove item")
    visit.answer("Remove", saying="Its ratings and events go with it")
    visit.card("Find a user").wait_for()
    scratch.get("/items/green", status=404)
    assert scratch.stored("A") == {"black": 4}


def test_a_user_is_found_by_the_start_of_their_id_and_their_history_is_dated(visit, scratch):
    scratch.rate(("12347.0", "tea", 3, "2011-12-07T15:52:00Z"), ("12348.0", "tea", 4))
    scratch.send(("12347.0", "tea", "view", 1, "2010-12-01T00:26:00Z"))
    page = visit.open(dataset="scratch", tab="lookup")
    page.get_by_label("User id").fill("12347")
    expect(visit.card("Find a user").get_by_role("link")).to_have_text(["12347.0"])
    page.keyboard.press("Enter")
    expect(page.get_by_text("Nothing is stored for “12347”")).to_contain_text("Did you mean 12347.0?")

    visit.follow("12347.0")
    expect(visit.card("Ratings")).to_contain_text("Dec 7, 2011, 15:52 UTC")
    expect(visit.card("Events")).to_contain_text("Dec 1, 2010, 00:26 UTC")
    visit.settle()
    expect(page.get_by_text("Nothing is stored")).to_have_count(0)


def expect_beside(page, label, words):
    """The error stands just above the control, and both are on screen."""
    note = page.locator("#toast p")
    control = page.get_by_label(label, exact=True)
    expect(note).to_contain_text(words)
    expect(note).not_to_contain_text(re.compile(r"_|`|body|purge|Input"))
    expect(note).to_be_in_viewport(ratio=0.99)
    expect(control).to_be_in_viewport(ratio=0.99)
    box = note.bounding_box()
    assert 0 <= control.bounding_box()["y"] - (box["y"] + box["height"]) < 10


def test_on_a_phone_an_error_stands_beside_its_control_and_names_it(visit, scratch):
    visit.expected_errors = ["409", "422"]
    scratch.configure(scale=[1, 10], max_rank=3, event_types={"scroll": "view"})
    scratch.rate(*LUNCH)
    scratch.send(("A", "Pizza", "scroll"))
    visit.page.set_viewport_size(PHONE)
    page = visit.open(dataset="scratch", tab="table")
    visit.enter("E rates Chinese", "11")
    expect_beside(page, "E rates Chinese", "ratings here go from 1 to 10")
    visit.enter("New user", "..")
    expect_beside(page, "New user", "cannot be a name")

    visit.follow("Settings")
    # Agreeing to this loss must not be taken as agreeing to that of the event type.
    page.get_by_label("Days to keep events").fill("30")
    visit.enter("Your own event types", "")
    visit.answer("Delete")
    expect_beside(page, "Your own event types", "type 'scroll' would have no role")
    visit.press("Discard")
    expect(page.get_by_label("Days to keep events")).to_have_value("")

    for label, text, words in (
        ("Scale", "5, 1", "Scale: Type the lowest rating and then the highest"),
        ("Scale", "1, 5", "outside that scale"),
        ("Target precision", "1,5", "Target precision should be less than or equal to 1."),
        ("Rank for similar users", "9", "“Rank for similar users” 9 is above “Ranks kept” 3"),
    ):
        control = page.get_by_label(label, exact=True)
        before = control.input_value()
        control.fill(text)
        page.get_by_role("button", name="Save settings").press("Enter")
        expect_beside(page, label, words)
        control.fill(before)


def test_advice_on_a_rank_is_a_button_until_it_is_followed(visit, scratch):
    """Real data with a clearly better rank is slow to fit, so the report is given one."""

    def with_better_rank(route):
        route.fulfill(json=route.fetch().json() | {"better_rank": 1, "advice": "set item_neighbor_rank"})

    scratch.rate(*LUNCH)
    scratch.post("/fits", wait=True)
    visit.page.route("**/precision?*", with_better_rank)
    page = visit.open(dataset="scratch", tab="rank")
    visit.press("Switch to rank 1")
    expect(page.locator(".advice")).to_contain_text("Rank 1, which is in use, finds better neighbours.")
    expect(page.get_by_role("button", name="rank 1")).to_have_count(0)
    expect(page.get_by_role("main")).not_to_contain_text("_rank")
    assert scratch.get()["item_neighbor_rank"] == 1
    page.unroute_all(behavior="ignoreErrors")
