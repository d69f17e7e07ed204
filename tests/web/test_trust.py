"""On every page: nothing is lost by accident, nothing untrue is said, and there is always a way on."""

import re

import numpy as np
from playwright.sync_api import expect

from benchmarks.attacks import Attack, inject
from benchmarks.generated import generate_ratings
from tests.processes import eventually
from tests.service import LUNCH
from tests.web.visit import ADMIN_KEY, TABS, double_click


def test_remove_asks_first_and_takes_one_event(visit, scratch):
    scratch.send(("A", "song", "play", 1519, 1000), ("A", "song", "play", 2, 2000))
    visit.open(dataset="scratch", tab="lookup", user="A")
    visit.press("Remove song")
    visit.answer("Cancel", saying="weight 2")
    assert len(scratch.events("A", "weight")) == 2
    visit.press("Remove song")
    visit.answer("Remove")
    expect(visit.card("Events").get_by_role("listitem")).to_have_count(1)
    assert scratch.events("A", "weight") == [(1519,)]


def test_emptying_a_cell_asks_first(visit, scratch):
    scratch.rate(*LUNCH)
    page = visit.open(dataset="scratch", tab="table")
    visit.enter("A rates Pizza", "")
    visit.answer("Cancel", saying="A gave it 2")
    expect(page.get_by_label("A rates Pizza")).to_have_value("2")
    visit.enter("A rates Pizza", "")
    visit.answer("Remove")
    visit.told("removed")
    assert "Pizza" not in scratch.stored("A")


def test_a_double_click_acts_once(visit, scratch):
    scratch.send(("A", "song", "play", 1, 1000), ("A", "tune", "play", 1, 2000))
    page = visit.open(dataset="scratch", tab="lookup", user="A")
    visit.settle()
    double_click(page, visit.card("Any item").get_by_label("Add event on song"))
    visit.settle()
    assert len(scratch.events("A", "item")) == 3
    double_click(page, page.get_by_label("Remove tune"))
    double_click(page, page.get_by_role("dialog").get_by_role("button", name="Remove"))
    visit.told("removed")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert scratch.events("A", "item") == [("song",), ("song",)]


def test_a_rating_changes_the_list_and_is_saved_though_the_next_reading_fails(visit, films):
    visit.expected_errors = ["net::ERR"]
    page = visit.open(dataset="films", tab="lookup")
    visit.enter("User id", "u0 ")
    recommended = visit.card("Recommendations")
    expect(recommended).to_contain_text(re.compile(r"Because of .*\d\.\d–\d\.\d"))
    item = next(item for item in films.recommended("u0") if item != "i0")

    def fail_the_next_reading(write):
        page.route("**/datasets/films", lambda route: route.abort(), times=1)
        write.continue_()

    page.route("**/films/ratings", fail_the_next_reading)
    visit.press(f"Rate {item} 1")
    visit.told(f"Saved for {item}")
    visit.come_back()
    expect(recommended.get_by_role("link", name=item, exact=True)).to_have_count(0)
    assert films.stored("u0")[item] == 1


def test_averages_are_not_shown_as_a_models_answers(visit, scratch):
    """The worker is quick, so the answers of before the first fit are played back."""
    scratch.rate(*LUNCH)
    unfitted = scratch.get() | {"model": None, "model_version": None}

    def as_averages(route):
        pairs = route.request.post_data_json["pairs"]
        average = {"title": None, "rating": 6.4, "low": None, "high": None, "observed": None, "basis": "mean"}
        route.fulfill(json={"predictions": [pair | average for pair in pairs]})

    visit.page.route("**/datasets/scratch", lambda route: route.fulfill(json=unfitted))
    visit.page.route("**/predictions", as_averages)
    page = visit.open(dataset="scratch", tab="table")
    expect(visit.card("The group’s choice")).to_contain_text("No model yet")
    expect(page.get_by_label("E rates Korean")).not_to_have_attribute("placeholder", "6.4")
    visit.follow("E")
    expect(visit.card("Recommendations")).to_contain_text("There is no model yet")
    expect(page.get_by_role("main")).not_to_contain_text("6.4")


def test_search_puts_exact_ids_and_titles_first_and_always_has_more(visit, scratch):
    titles = [*(f"Kicking and Screaming {n}" for n in range(30)), "Scream (1996)", "Schindler's List (1993)"]
    scratch.post("/items", [{"item": 143 + n, "title": title} for n, title in enumerate(titles)])
    scratch.rate(*((user, item, 3) for user in "AB" for item in (143, 173, 174)))
    scratch.post("/fits", wait=True)
    page = visit.open(dataset="scratch", tab="lookup")
    found = visit.card("Find an item").get_by_role("link")
    for words, title in (("173", titles[30]), ("Schindlers List", titles[31]), ("Scream", titles[30])):
        page.get_by_label("Search items").fill(words)
        expect(found.first).to_have_text(title)
    for count in (6, 24):
        expect(found).to_have_count(count)
        visit.press("Show more")
    expect(found).to_have_count(31)
    visit.follow("Choose a rank")
    visit.card("See the effect").get_by_label("Search items").fill("Scream")
    page.get_by_role("button", name="Choose").first.click()
    expect(visit.card("See the effect")).to_contain_text("Most like Scream (1996)")


def test_a_slow_answer_does_not_replace_a_newer_one(visit, films):
    page, held = visit.open(dataset="films", tab="lookup"), []
    page.route(re.compile(r"q=i1&"), lambda route: held.append(route))
    search = page.get_by_label("Search items")
    search.fill("i1")
    eventually(lambda: search.input_value() and held)  # Playwright runs handlers only during its own calls
    search.fill("i27")
    held[0].continue_()
    expect(visit.card("Find an item").locator("[aria-busy=false] a")).to_have_text(["i27"])


def test_pages_follow_changes_made_elsewhere_and_spare_what_is_being_typed(visit, scratch):
    scratch.rate(*LUNCH)
    page = visit.open(dataset="scratch", tab="table")
    page.get_by_label("E rates Korean").fill("1")
    scratch.rate(("A", "Pizza", 7), ("F", "Pizza", 7))
    expect(page.get_by_text("6 users")).to_be_visible()
    page.keyboard.type("0\n")
    expect(page.get_by_label("A rates Pizza")).to_have_value("7")
    assert scratch.stored("E")["Korean"] == 10
    visit.follow("A")
    visit.card("Ratings").wait_for()
    scratch.post("/items", {"item": "Pizza", "title": "Luigi's"})
    visit.come_back()
    expect(visit.card("Ratings")).to_contain_text("Luigi's")


def test_unsaved_settings_and_rules_outlast_other_tabs_a_reload_and_a_colleagues_change(visit, scratch):
    visit.expected_errors = ["422"]
    scratch.configure()
    page = visit.open(dataset="scratch", tab="lists")
    page.get_by_label("Filter").fill("price < 3")
    visit.follow("Settings")
    page.get_by_label("Scale").fill("one, 5")
    visit.follow("Try a list")
    expect(page.get_by_label("Filter")).to_have_value("price < 3")
    visit.enter("Boost by", "-1,5")
    visit.enter("Boost when", "price < 1")
    expect(page.get_by_role("alert")).to_contain_text("Boosts should be")
    visit.follow("Settings")
    page.reload()
    expect(page.get_by_text("Not saved yet: Scale.")).to_be_visible()
    scratch.configure(max_rank=7)
    visit.come_back()
    expect(page.get_by_label("Ranks kept")).to_have_value("7")
    expect(page.get_by_label("Scale")).to_have_value("one, 5")
    visit.press("Save settings")
    visit.told("Scale: ")
    visit.enter("Scale", "1,5")
    expect(page.get_by_label("Scale")).to_have_value("1, 5")
    expect(page.get_by_text("Not saved yet")).to_have_count(0)


def test_an_open_page_does_not_bring_a_deleted_dataset_back(visit, scratch, http):
    visit.expected_errors = ["404"]
    scratch.post("/items", {"item": "Pizza"})
    page = visit.open(dataset="scratch", tab="table")
    visit.enter("New user", "A")
    page.get_by_label("A rates Pizza").fill("3")
    http.delete(scratch.prefix)
    page.keyboard.press("Enter")
    visit.told("has been deleted")
    scratch.get(status=404)


def test_back_returns_to_the_same_view(visit, films):
    visit.page.set_viewport_size({"width": 1100, "height": 500})
    page = visit.open(dataset="films", tab="lookup")
    found = visit.card("Find an item").get_by_role("link")
    page.get_by_label("Search items").fill("i2")
    expect(found.first).to_have_text("i2")
    visit.card("Find an item").get_by_role("button", name="Show more").click()
    visit.follow("i29")
    visit.card("i29").wait_for()
    page.go_back()
    expect(found).to_have_count(11)
    expect(found.last).to_be_in_viewport()

    visit.follow("Choose a rank")
    page.get_by_text("Similar users").click()
    expect(page.locator(".advice")).to_contain_text("among users")
    page.get_by_role("slider").press("Home")
    visit.follow("Models")
    page.go_back()
    expect(page.get_by_role("radio", name="Similar users")).to_be_checked()
    expect(page.get_by_role("slider")).to_have_value("1")


def test_a_campaign_goes_and_comes_back_as_one_or_member_by_member(visit, scratch):
    ratings, _ = inject(generate_ratings(400, 500, 20_000), Attack("average", "push"), seed=1)
    raters = np.repeat(np.arange(ratings.height), ratings.counts)
    rows = zip(raters, ratings.columns, ratings.values, strict=True)
    scratch.configure(method="classic", rank=2, max_rank=2)
    scratch.upload("user,item,rating\n" + "".join(f"{user},{item},{rating}\n" for user, item, rating in rows))
    fakes = {str(user) for user in range(400, ratings.height)}
    page = visit.open(dataset="scratch", tab="models")
    page.get_by_text("Members and evidence").click()
    tick = page.get_by_label("401 is in the campaign")
    expect(page.locator("details li", has=tick)).to_contain_text("look scripted")
    tick.uncheck()
    fakes.remove("401")
    visit.press(f"Exclude {len(fakes)} users")
    visit.answer("Exclude")
    visit.told("leave out")
    assert set(scratch.get("/excluded-users", limit=100)["users"]) == fakes
    visit.open(dataset="scratch", tab="lookup", user="400")
    expect(page.get_by_text("This user is excluded")).to_be_visible()
    page.go_back()
    page.locator("summary", has_text=f"{len(fakes)} users").click()
    visit.press("Readmit 402")
    visit.press(f"Readmit {len(fakes) - 1} users")
    visit.told(f"count {len(fakes) - 1} users again")
    assert scratch.get("/excluded-users")["users"] == []


def test_a_key_is_asked_for_and_offered_only_what_it_may_do(visit, http, lunch):
    visit.expected_errors = ["401"]
    lunch.save_scenario("home")
    page = visit.open(key=None, dataset="lunch")

    def offered(*tabs):
        labels = set()
        for tab in tabs:
            visit.open(key=None, dataset="lunch", tab=tab, user="E")
            expect(page.locator(".tabs [aria-current]")).to_have_attribute("href", re.compile(tab))
            visit.settle()
            labels.update(page.locator("main button, .dropzone strong").all_inner_texts())
            labels.update(["a cell"] if page.locator("td input").count() else [])
        return labels

    def use(scope):
        visit.enter("API key", http.post("/v1/keys", json={"scope": scope}).json()["key"])
        expect(page.get_by_text(f"{scope.title()} key", exact=True)).to_be_visible()

    visit.enter("API key", "wrong")
    expect(page.get_by_role("alert")).to_have_text("That key was not accepted.")
    use("read")
    assert offered(*TABS) == {"Look up", "Choose", "Copy"}
    visit.press("Change key")
    use("write")
    assert offered("table", "models", "settings") == {"a cell", "Add user", "Add item", "Fit now"}
    visit.press("Change key")
    visit.enter("API key", ADMIN_KEY)
    expect(page.get_by_role("button", name="Delete dataset")).to_be_visible()
