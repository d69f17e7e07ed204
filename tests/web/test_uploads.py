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
    expect(page.get_by_label("u0 rates tea")).to_have_value("4")


def test_a_dry_run_typed_in_the_options_stores_nothing(visit, scratch):
    visit.open()
    visit.drop("scratch.csv", "user,item,rating\nA,tea,4\n")
    visit.enter("Import options, if needed", "dry_run=true")
    visit.press("Import")
    visit.told("Nothing was stored")
    scratch.get(status=404)


def test_enter_in_the_options_shows_the_new_preview_and_stores_nothing(visit, scratch):
    visit.open()
    visit.drop("scratch.csv", "user,item,rating\nA,tea,4\nA,jam,2\nB,tea,3\n")
    expect(visit.card("Add a dataset")).to_contain_text("Ready to import 3 ratings")
    visit.enter("Import options, if needed", "missing_values=2")
    expect(visit.card("Add a dataset")).to_contain_text("Ready to import 2 ratings")
    visit.settle()
    scratch.get(status=404)
    visit.page.keyboard.press("Enter")
    expect(visit.card("Add a dataset")).to_contain_text("Imported 2 ratings")


def test_an_existing_name_asks_first_and_counts_the_ratings_replaced(visit, scratch):
    scratch.rate(*LUNCH)
    page = visit.open()
    visit.drop("other.csv", "user,item,rating\nA,Pizza,5\nA,Korean,9\n")
    page.get_by_label("Import options, if needed").fill("overwrite=true")
    visit.enter("Dataset name", "scratch")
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
    page.get_by_label("The file holds").select_option("items")
    visit.press("Import")
    visit.told("There is no dataset “feed”")
    assert http.get("/v1/datasets/feed").status_code == 404

    visit.open(dataset="scratch", tab="data")
    visit.card("Import a file").wait_for()
    visit.drop("feed.csv", feed)
    page.get_by_label("The file holds").select_option("items")
    visit.enter("Import options, if needed", "hide_missing=true")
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
    visit.press("Import")
    visit.told("hum")
    assert scratch.get()["feedback"] == "ratings"

    file.write_text("user,item,type\nA,song,play\nA,tune,view\n")
    visit.press("Try again")
    expect(page.get_by_role("alert")).to_contain_text("plays.csv has changed since you chose it")
    page.locator("[type=file]").set_input_files(file)
    expect(page.get_by_text("Ready to import 2 events")).to_be_visible()
    page.get_by_label("Import options, if needed").press("Enter")
    expect(visit.card("Import a file")).to_contain_text("Imported 2 events")
    assert scratch.get()["feedback"] == "events"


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
