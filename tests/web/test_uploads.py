"""An upload changes only what was asked for, and its report says what it changed."""

import re

import pytest
from playwright.sync_api import expect

from tests.databases import on_sqlite
from tests.service import LUNCH, listed

pytestmark = on_sqlite


@pytest.fixture(autouse=True)
def _new_names_are_not_found(visit):
    visit.expected_errors = ["404"]


def test_a_dropped_file_is_previewed_with_all_its_bad_rows_and_becomes_a_dataset(visit, scratch):
    page = visit.open()
    rows = "".join(f"u{n};tea;4\nu{n};cake;2\nu{n};jam;oops\n" for n in range(7))
    visit.drop("cafe.csv", "customer;product;stars\n" + rows)
    page.get_by_label("Dataset name").fill("scratch ")
    for fact in ("Ready to import 14 ratings", "rating from “stars”", "Line 4"):
        expect(visit.card("Add a dataset")).to_contain_text(fact)
    page.get_by_text("2 more").click()
    expect(page.get_by_text("Line 22")).to_be_visible()
    scratch.get(status=404)
    visit.press("Import")
    visit.follow("Open scratch")
    visit.follow("Table")
    expect(page.get_by_label("u0 rates tea")).to_have_value("4")


def test_enter_in_the_options_shows_the_new_preview_and_stores_nothing(visit, scratch):
    visit.open()
    visit.drop("scratch.csv", "user,item,rating\nA,tea,4\nA,jam,2\nB,tea,3\n")
    expect(visit.card("Add a dataset")).to_contain_text("Ready to import 3 ratings")
    visit.press("More options")
    visit.enter("Codes for a blank", "2, 99")
    expect(visit.card("Add a dataset")).to_contain_text("Ready to import 2 ratings")
    visit.settle()
    scratch.get(status=404)
    visit.page.keyboard.press("Enter")
    expect(visit.card("Add a dataset")).to_contain_text("Imported 2 ratings")


def test_an_existing_name_asks_first_and_counts_the_ratings_replaced(visit, scratch):
    scratch.rate(*LUNCH)
    page = visit.open()
    visit.drop("other.csv", "user,item,rating\nA,Pizza,5\nA,Korean,9\n")
    visit.enter("Dataset name", "scratch")
    expect(page.locator(".report")).to_contain_text("Ready to import 0 ratings")
    expect(page.get_by_text("loses to a dated rating")).to_be_visible()
    page.get_by_label("Undated ratings replace dated ones").select_option("Yes")
    expect(page.locator(".report")).to_contain_text("Ready to import 2 ratings")
    expect(page.get_by_text("loses to a dated rating")).to_have_count(0)
    visit.press("Import")
    visit.answer("Cancel", saying="replaces 1 stored rating")
    assert scratch.stored("A")["Pizza"] == 2
    visit.press("Import")
    visit.answer("Import")
    expect(page.locator(".report")).to_contain_text(re.compile("Imported 2 ratings.*Replaced1 stored rating"))
    assert scratch.stored("A")["Pizza"] == 5


def test_a_catalogue_needs_a_dataset_and_says_what_it_matches_and_hides(visit, scratch, http):
    scratch.rate(*LUNCH)
    page, feed = visit.open(), "item,title\nPizza,Luigi's\nSoup,Broth\n"
    visit.expected_errors += ["422"]  # as ratings, the preview refuses it
    visit.drop("feed.csv", feed)
    expect(page.get_by_role("alert")).to_contain_text("is a catalogue, and there is no dataset “feed”")
    assert http.get("/v1/datasets/feed").status_code == 404

    visit.open(dataset="scratch", tab="data")
    visit.card("Import a file").wait_for()
    visit.drop("feed.csv", feed)
    visit.press("More options")
    page.get_by_label("Hide items that the file lacks").select_option("Yes")
    visit.press("Import")
    visit.answer("Import", saying="hides 3 items")
    report = re.compile("Imported 2 items.*Matched1 id.*Hidden3 items")
    expect(visit.card("Import a file")).to_contain_text(report)
    assert listed(scratch.get("/items")) == ["Pizza", "Soup"]


def test_a_refused_file_of_events_changes_nothing_and_can_be_mended_on_disk(visit, scratch, tmp_path):
    visit.expected_errors += ["422", "net::ERR"]
    scratch.configure()
    (file := tmp_path / "plays.csv").write_text("user,item,type\nA,song,hum\n")
    page = visit.open(dataset="scratch", tab="data")
    page.locator("[type=file]").set_input_files(file)
    page.get_by_label("The file holds").select_option("events")
    expect(page.get_by_role("alert")).to_contain_text("hum")
    assert scratch.get()["feedback"] == "ratings"

    file.write_text("user,item,type\nA,song,play\nA,tune,view\n")
    visit.press("Try again")
    expect(page.get_by_role("alert")).to_contain_text("plays.csv has changed since you chose it")
    page.locator("[type=file]").set_input_files(file)
    expect(page.get_by_text("Ready to import 2 events")).to_be_visible()
    visit.press("Import")
    expect(visit.card("Import a file")).to_contain_text("Imported 2 events")
    assert scratch.get()["feedback"] == "events"


ORDERS = """InvoiceNo,StockCode,Description,Quantity,UnitPrice,CustomerID,Status,Country
1,A,Mug,2,3.5,ann,paid,NZ
1,A,Mug,1,3.5,ann,paid,NZ
2,B,Lamp,1,9,bob,paid,NZ
3,C,Pot,1,4,bob,cancelled,NZ
"""


def test_an_order_export_gives_named_products_and_its_refusals_name_the_controls(visit, scratch):
    visit.expected_errors += ["422"]
    page = visit.open()
    visit.drop("scratch.csv", ORDERS)
    refusal = page.locator("div.field:has([aria-invalid=true]) + [role=alert]")
    expect(refusal).to_contain_text("set “Keep rows where” to")
    expect(page.get_by_role("button", name="Import", exact=True)).to_be_disabled()
    page.get_by_label("The file holds").select_option("items")
    expect(refusal).to_contain_text("Set “The file holds” to “Automatic”. To take a catalogue from it")
    page.get_by_label("The file holds").select_option("auto")
    visit.press("Set it")

    report = page.locator(".report")
    expect(report).to_contain_text(
        re.compile("2 new events from 3 rows.*lines of orders.*UnreadStatus · Country")
    )
    expect(page.get_by_label("Also name 2 items")).to_be_checked()
    visit.press("Import")
    expect(visit.card("Add a dataset")).to_contain_text("Named 2 items")
    items = [(entry["title"], entry["metadata"]) for entry in scratch.get("/items")["items"]]
    assert items == [("Mug", {"UnitPrice": "3.5"}), ("Lamp", {"UnitPrice": "9"})]
    assert scratch.get()["events"] == 2

    # The next export must not replace the titles unasked.
    visit.drop("scratch.csv", ORDERS.replace("cancelled", "paid"))
    expect(report).to_contain_text("1 new event from 4 rows")
    expect(page.get_by_label("Also name 3 items")).not_to_be_checked()


def test_a_large_file_is_previewed_when_asked(visit, scratch):
    visit.expected_errors += ["422"]
    page = visit.open()
    page.evaluate("() => { Object.defineProperty(File.prototype, 'size', {value: 60e6}); }")
    visit.drop("scratch.csv", ORDERS.replace("cancelled", "paid"))
    expect(page.get_by_role("button", name="Import", exact=True)).to_be_enabled()
    visit.press("Preview it")
    expect(page.locator(".report")).to_contain_text("Ready to import 3 new events from 4 rows")
    expect(page.get_by_label("Also name 3 items")).to_be_checked()


def test_each_refusal_that_speaks_to_programs_is_put_in_the_pages_words(visit, scratch, http):
    """The page matches the service's sentences, so this fails if one of them is reworded."""
    scratch.configure(feedback="events", retain_days=30)
    scratch.upload("user,item,quantity\nA,tea,5\n")
    plays = "user,item,type\nA,tea,play\n"
    with_guests = "user,item\n" + "".join(f"{user},tea\n" for user in [*range(1, 40), *["guest"] * 20])
    too_old = "user,item,date\n" + "A,tea,2001-01-01\n" * 3
    refusals = [
        ("/import", "item,title\ntea,Tea\n", {}, "Set “The file holds” to “A catalogue of items”."),
        ("/import/items", "user,item,rating\nA,tea,4\n", {}, "Set “The file holds” to “Automatic”."),
        ("/import", plays, {"replace_from": "2020-01-01"}, "“Replace up to”"),
        ("/import", plays, {"where": "user ="}, "of “Keep rows where”"),
        ("/import", with_guests, {}, "set “Codes for a blank” to guest"),
        ("/import", "user,item,quantity\nA,tea,2\n", {}, "or to “Add to the totals” if"),
        ("/import", plays.replace("play", "hum"), {}, "in “Your own event types”, under the dataset"),
        ("/import", too_old, {}, "Keeping 30 days, as under “Settings”"),
        ("/import", too_old, {}, "set “Allow deleting most events” to “Yes”"),
        ("/import/items", '{"id": "a"}\n{"id": "b"\n', {"hide_missing": True}, "file lacks” to “No”"),
    ]
    script = """async (detail) => {
        const {inPageWords} = await import("./web/pages/upload-errors.js");
        return inPageWords(detail).map((part) => part.textContent ?? part).join("");
    }"""
    page = visit.open()
    for route, file, options, words in refusals:
        reply = http.post(scratch.prefix + route, content=file, params=options | {"dry_run": True})
        assert reply.is_client_error, words
        shown = page.evaluate(script, reply.json()["detail"])
        assert words in shown
        assert not re.search(r"[_`]|=\w|/import|rankwise |^query", shown)


def test_an_import_that_began_elsewhere_is_shown_until_it_ends(visit, scratch):
    scratch.upload("user,item,rating\nA,tea,4\n")
    (job,) = scratch.get("/imports")["imports"]
    # A real import is over too soon to be caught under way.
    under_way = {"imports": [job | {"status": "merging"}], "next_cursor": None}
    visit.page.route("**/imports?*", lambda route: route.fulfill(json=under_way))
    page = visit.open(dataset="scratch", tab="data")
    expect(visit.card("Imports")).to_contain_text("1 rating so far")
    page.unroute("**/imports?*")
    visit.come_back()
    expect(visit.card("Imports")).to_contain_text("Done")
