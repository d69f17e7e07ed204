"""What each page is for."""

import re
from urllib.parse import quote, urlencode

from playwright.sync_api import expect

from tests.databases import on_sqlite
from tests.processes import eventually
from tests.service import LUNCH, Client, two_camps
from tests.web.visit import TABS, double_click, fitted

pytestmark = on_sqlite


def test_a_rank_is_tried_and_applied_to_one_axis(visit, films):
    films.configure(neighbor_rank=9)
    page = visit.open(dataset="films", tab="rank", axis="users")
    expect(page.get_by_role("img")).to_have_count(2)
    for key in ("Home", "ArrowRight", "ArrowRight"):
        page.get_by_role("slider").press(key)
    (row,) = films.get("/precision", axis="users", ranks=3)["ranks"]
    expect(page.locator(".explorer .stats")).to_contain_text(f"{row['precision_loss']:.1%}")
    visit.press("Use rank 3")
    expect(page.get_by_text("Rank 3 is in use.")).to_be_visible()
    assert [films.get(f"/{path}/neighbors")["rank"] for path in ("users/u0", "items/i0")] == [3, 9]
    visit.enter("User id", "u3")
    effect = visit.card("See the effect")
    expect(effect).to_contain_text("Most like user u3At rank 3,")
    expect(effect.get_by_role("link")).to_have_text(
        [each["id"] for each in films.get("/users/u3/neighbors")["neighbors"]]
    )
    visit.press("Back to automatic")
    expect(page.get_by_text("in use, chosen automatically")).to_be_visible()


def test_a_target_above_the_kept_ranks_has_an_estimate_and_a_button(visit, http, scratch):
    fitted(http, "scratch", two_camps(), max_rank=3, target_precision=0.98)
    report = scratch.get("/precision", axis="items")
    page = visit.open(dataset="scratch", tab="rank")
    expect(visit.card("The target is above the kept ranks")).to_contain_text(f"about {report['needed_rank']}")
    visit.press(f"Keep {report['suggested_max_rank']} ranks and refit")
    expect(page.locator(".advice")).to_contain_text("is the smallest that keeps 98%")
    expect(visit.card("The target is above the kept ranks")).to_have_count(0)
    in_use = scratch.get("/items/i0/neighbors")["rank"]
    assert in_use > 3
    expect(page.get_by_role("button", name=f"Stay at rank {in_use}", exact=True)).to_be_visible()


def test_lowering_the_target_for_items_leaves_the_users_rank(visit, http, scratch):
    fitted(http, "scratch", two_camps(), max_rank=12, target_precision=0.999)
    before = scratch.get("/users/u0/neighbors")["rank"]
    page = visit.open(dataset="scratch", tab="rank")
    page.get_by_role("button", name="Lower the target").click()
    visit.told(f"Similar users stay at rank {before}")
    assert scratch.get("/precision", axis="items")["target_met"]
    assert scratch.get()["user_neighbor_rank"] == scratch.get("/users/u0/neighbors")["rank"] == before


def test_an_item_shows_how_it_was_received(visit, films):
    visit.open(dataset="films", tab="lookup", item="i0")
    raters = sum(item == "i0" for _, item, _ in two_camps())
    expect(visit.card("i0").locator("dd.value")).to_have_text([str(raters), re.compile(r"\d\.\d")])
    expect(visit.card("i0")).to_contain_text("brand")


def test_the_table_marks_imputed_cells_and_follows_the_group(visit, lunch):
    page = visit.open(dataset="lunch", tab="table")
    for food, row in lunch.predicted("E").items():
        expect(page.get_by_label(f"E rates {food}")).to_have_attribute("placeholder", f"{row['rating']:.1f}")
    best = visit.card("The group’s choice").get_by_role("listitem").first
    expect(best).to_contain_text("Chinese")
    for user in "BCDE":
        page.get_by_label(f"{user} joins").uncheck()
    expect(best).to_contain_text("Korean")
    page.reload()
    expect(best).to_contain_text("Korean")


def test_people_type_their_ratings_into_a_new_table(visit, scratch):
    page = visit.open()
    page.get_by_label("Scale of the table").select_option(label="Ratings from 1 to 10")
    visit.enter("Name of the table", "scratch ")
    for label, name in (("New user", "A "), ("New item", "Pizza"), ("New item", "Soup"), ("New user", "B")):
        visit.enter(label, name)
        expect(page.get_by_role("link", name=name.strip(), exact=True)).to_be_visible()
    visit.enter("New user", "Typo")
    visit.press("Remove the row of Typo")
    visit.follow("Settings")
    expect(page.get_by_label("Scale")).to_have_value("1, 10")
    visit.follow("Table")
    visit.enter("B rates Pizza", "7")
    expect(page.get_by_label("Remove the row of B")).to_have_count(0)
    expect(page.locator("tbody th a")).to_have_text(["A", "B"])
    page.get_by_label("A rates Pizza").click()
    for key in ("9", "Tab", "2", "Enter"):
        page.keyboard.press(key)
    visit.settle()
    assert (scratch.stored("A"), scratch.stored("B")) == ({"Pizza": 9, "Soup": 2}, {"Pizza": 7})
    expect(page.get_by_label("B rates Soup")).to_have_attribute("placeholder", re.compile(r"\d"))
    expect(visit.card("The group’s choice").get_by_role("listitem").first).to_contain_text("Pizza")


def test_a_cell_stores_only_the_number_that_was_typed(visit, scratch):
    scratch.configure(scale=[1, 50])
    scratch.rate(("A", "Pizza", 3), ("A", "Tea", 3), ("B", "Soup", 3))
    page = visit.open(dataset="scratch", tab="table")
    for item in ("Soup", "Tea"):
        page.get_by_label(f"A rates {item}").click()
        page.mouse.wheel(0, 100)
        page.keyboard.press("ArrowDown")
        page.keyboard.press("Enter")
    for typed, words in (("51", "from 1 to 50"), ("4x", "not a number"), ("1,000", "Type 1000 or 1.000")):
        visit.enter("A rates Tea", typed)
        visit.told(words)
    page.get_by_label("A rates Pizza").click()
    page.keyboard.type("4\n")
    visit.settle()
    assert scratch.stored("A") == {"Pizza": 4, "Tea": 3}

    page.get_by_label("A rates Pizza").click()
    page.keyboard.type("4")
    scratch.rate(("B", "Soup", 9))
    visit.come_back()
    expect(page.get_by_label("B rates Soup")).to_have_value("9")
    page.keyboard.type(",5\n")
    visit.settle()
    assert scratch.stored("A") == {"Pizza": 4.5, "Tea": 3}


def test_history_shows_method_and_rank_and_rolls_back(visit, films):
    films.post("/fits", wait=True)
    visit.open(dataset="films", tab="models")
    model = films.get()["model"]
    expect(visit.card("How good is the model?")).to_contain_text(re.compile(r"Plain averages: \d"))
    newest = visit.card("History").locator("tbody tr").first
    for heading, field in {"Method": "method", "Rank": "rank", "Ranks kept": "max_rank"}.items():
        expect(newest.locator(f'[data-heading="{heading}"]')).to_have_text(str(model[field]))
    visit.press("Roll back")
    expect(visit.card("History")).to_contain_text("Pinned")
    assert not films.get("/models")["models"][0]["served"]
    visit.press("Release")
    expect(visit.card("History")).to_contain_text("Served")


def test_settings_are_edited_and_a_dataset_deleted(visit, scratch):
    visit.expected_errors = ["409", "404"]  # a poll may follow the deletion
    scratch.rate(*LUNCH)
    page = visit.open(dataset="scratch", tab="settings")
    visit.enter("Scale", "1, 5")
    visit.told("outside that scale")
    page.get_by_label("Your own event types").fill("scroll=view")
    page.get_by_label("Scale").fill("1, 10")
    page.get_by_label("Days to keep events").fill("30")
    visit.press("Save settings")
    visit.answer("Delete", saying="older than 30 days")
    visit.told("saved")
    assert {
        "scale": [1, 10],
        "event_types": {"scroll": "view"},
        "retain_days": 30,
    }.items() <= scratch.get().items()
    for text, scale in (("0, 10", [0, 10]), ("1, 10", [1, 10])):
        visit.settle()
        visit.enter("Scale", text)
        eventually(lambda scale=scale: scratch.get()["scale"] == scale, seconds=30)
    visit.press("Delete dataset")
    visit.answer("Delete", saying="18 ratings")
    expect(page.get_by_role("heading", name="Datasets")).to_be_visible()
    scratch.get(status=404)


def test_ids_and_titles_stay_text(visit, http):
    name, user, item, title = "a/b #1", "50%/x#y?&z", "%2F/#", "<img src=x><b>Tea</b>"
    dataset = fitted(http, name, [*LUNCH, (user, "Pizza", 8), ("A", item, 9)])
    dataset.post("/items", [{"item": item, "title": title}])
    page = visit.open()
    reference = page.get_by_role("link", name="API reference")
    assert reference.evaluate("link => link.href") == f"{visit.origin}/docs"
    visit.follow(name)
    visit.follow("Table")
    visit.follow(user)
    page.get_by_label(f"Rating of {title}").first.fill("6")
    page.keyboard.press("Enter")
    visit.card("Ratings").get_by_role("link", name=title).click()
    expect(visit.card(title)).to_contain_text(f"Item {item}")
    assert dataset.stored(quote(user, safe=""))[item] == 6


def test_a_missing_dataset_can_be_retried_and_an_empty_one_says_what_to_do(visit, http):
    visit.expected_errors = ["404"]
    page = visit.open(dataset="later")
    expect(page.get_by_role("alert")).to_contain_text("There is no dataset 'later'")
    Client(http, "later").configure()
    visit.press("Try again")
    visit.follow("Choose a rank")
    expect(page.get_by_text("nothing to learn from yet")).to_be_visible()
    visit.follow("Look up")
    page.get_by_label("User id").fill("newcomer")
    visit.press("Look up")
    expect(visit.card("Ratings")).to_contain_text("This user has no ratings")
    expect(visit.card("Recommendations")).to_contain_text("Nothing")


def test_every_tab_fits_a_phone_even_with_a_long_id(visit, http, scratch):
    long = "x" * 200
    fitted(http, "scratch", [*LUNCH, (long, "Pizza", 1), ("A", long, 2)])
    scratch.save_scenario(long, variants={long: {"share": 1}})
    visit.page.set_viewport_size({"width": 360, "height": 700})
    page = visit.open(dataset="scratch", tab="table")
    first_cell = page.get_by_label("A rates Korean").bounding_box()
    assert first_cell["x"] + first_cell["width"] < 300
    for tab in TABS:
        visit.open(dataset="scratch", tab=tab, user=long)
        expect(page.locator(".tabs [aria-current]")).to_have_attribute("href", re.compile(tab))
        visit.settle()
        assert page.evaluate("document.documentElement.scrollWidth") == 360, tab
        assert visit.clipped_tables() == (["Ratings"] if tab == "table" else [])


def test_the_example_rates_and_recommends_from_another_origin(visit, films, docs_origin):
    token = films.post("/tokens", {"user": "guest/1"})["token"]
    settings = urlencode({"dataset": visit.origin + films.prefix, "user": "guest/1", "token": token})
    page = visit.page
    page.goto(f"{docs_origin}/browser-example.html#{settings}")
    item = page.locator("li span").first.inner_text()
    double_click(page, page.get_by_role("button", name="5").first)
    expect(page.get_by_text(item, exact=True)).to_have_count(0)
    assert films.stored("guest%2F1") == {item: 5}
    films.delete("/ratings", user="guest/1", item=item)
