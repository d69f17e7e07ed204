import re
from urllib.parse import quote, urlencode

import pytest
from playwright.sync_api import expect

from tests.processes import eventually
from tests.service import LUNCH, Client, two_camps
from tests.web.visit import ADMIN_KEY


def fitted(http, name, rows, **settings):
    dataset = Client(http, quote(name, safe=""))
    dataset.configure(**settings)
    dataset.rate(*rows)
    fit = dataset.post("/fits", wait=True)
    assert fit["status"] == "succeeded", fit
    return dataset


@pytest.fixture(scope="module")
def shop(http):
    return fitted(http, "shop", two_camps(), scale=[1, 5])


@pytest.fixture(scope="module")
def lunch(http):
    return fitted(http, "lunch", LUNCH)


def test_a_dropped_file_is_previewed_and_becomes_a_dataset(visit, http):
    page = visit.open()
    visit.drop("cafe.csv", "customer;product;stars\nAnn;tea;4\nAnn;cake;oops\nBo;tea;2\nBo;cake;5\n")
    upload = visit.card("Add a dataset")
    for fact in ("Ready to import 3 ratings", "rating from “stars”", "Line 3"):
        expect(upload).to_contain_text(fact)
    Client(http, "cafe").get(status=404)
    visit.press("Import")
    expect(page.get_by_role("article").filter(has_text="cafe")).to_contain_text("Model 1")
    visit.follow("Open cafe")
    expect(page.locator("td .imputed")).to_have_count(1)


def test_events_get_lists_but_no_ratings(visit):
    visit.expected_errors = ["422"]  # as ratings, the preview refuses a file that has none
    page = visit.open()
    rows = "user,item\n" + "".join(f"{user},{item}\n" for user, item, _ in LUNCH)
    page.locator("[type=file]").set_input_files(
        {"name": "plays.csv", "mimeType": "text/csv", "buffer": rows.encode()}
    )
    page.get_by_label("The file holds").select_option("events")
    visit.press("Import")
    visit.follow("Open plays")
    visit.expected_errors = ()
    expect(page.get_by_role("slider")).to_be_visible()
    visit.follow("Look up")
    visit.follow("E")
    visit.press("Add event on Korean")
    expect(visit.card("Events")).to_contain_text("Korean")
    visit.follow("Models")
    expect(page.get_by_text("Too small to grade")).to_be_visible()
    expect(visit.card("Suspected fake raters")).to_have_count(0)


def test_a_refused_file_says_why_and_leaves_no_dataset(visit, http):
    visit.expected_errors = ["422"]
    page = visit.open()
    visit.drop("blank.csv", "")
    page.get_by_label("The file holds").select_option("events")
    visit.press("Import")
    expect(page.get_by_role("status")).to_contain_text(re.compile("empty|no rows"))
    Client(http, "blank").get(status=404)


def test_the_slider_shows_a_ranks_cost_and_the_button_applies_it(visit, shop):
    page = visit.open(dataset="shop", tab="rank")
    expect(page.get_by_role("img")).to_have_count(2)
    for key in ("Home", "ArrowRight", "ArrowRight"):
        page.get_by_role("slider").press(key)
    (row,) = shop.get("/precision", axis="items", ranks=3)["ranks"]
    expect(page.locator(".stats")).to_contain_text(f"{row['precision_loss']:.1%}")
    expect(visit.card("See the effect")).to_contain_text("At rank 3,")
    visit.press("Use rank 3")
    expect(page.get_by_text("Rank 3 is in use.")).to_be_visible()
    assert (shop.get()["item_neighbor_rank"], shop.get()["user_neighbor_rank"]) == (3, None)
    expect(page.locator(".advice")).to_have_text(shop.get("/precision", axis="items")["advice"])
    visit.press("Back to automatic")
    expect(page.get_by_text("in use, chosen automatically")).to_be_visible()


def test_a_slow_answer_does_not_replace_a_newer_one(visit, shop):
    page, held = visit.open(dataset="shop", tab="lookup"), []
    page.route(re.compile(r"q=i1&"), lambda route: held.append(route))
    search = page.get_by_label("Search items")
    search.fill("i1")
    eventually(lambda: search.input_value() and held)  # Playwright runs handlers only during its own calls
    search.fill("i27")
    held[0].continue_()
    expect(visit.card("Find an item").locator("[aria-busy=false] a")).to_have_text(["i27"])


def test_an_item_shows_how_it_was_received(visit, shop):
    visit.open(dataset="shop", tab="lookup", item="i0")
    raters = sum(item == "i0" for _, item, _ in two_camps())
    (guess,) = shop.post("/predictions", {"items": ["i0"]})["predictions"]
    expect(visit.card("i0").locator("dd.value")).to_have_text([str(raters), f"{guess['rating']:.1f}"])


def test_a_rating_changes_the_list_at_once(visit, shop):
    visit.open(dataset="shop", tab="lookup", user="u0")
    recommended = visit.card("Recommendations")
    expect(recommended).to_contain_text(re.compile(r"Because of .*\d\.\d–\d\.\d"))
    item = recommended.get_by_role("link").first.inner_text()
    visit.press(f"Rate {item} 1")
    expect(recommended.get_by_role("link", name=item, exact=True)).to_have_count(0)
    assert shop.stored("u0")[item] == 1
    visit.press(f"Remove {item}")
    expect(recommended.get_by_role("link", name=item, exact=True)).to_have_count(1)


def test_the_table_marks_imputed_cells_and_follows_the_group(visit, lunch):
    page = visit.open(dataset="lunch")
    imputed = [f"predicted {row['rating']:.1f}" for row in lunch.predicted("E").values()]
    expect(page.locator("td .imputed")).to_have_text(imputed)
    best = visit.card("The group’s choice").get_by_role("listitem").first
    expect(best).to_contain_text("Chinese")
    for user in "BCDE":
        page.get_by_label(f"{user} joins").uncheck()
    expect(best).to_contain_text("Korean")


def test_a_suspect_is_excluded_and_a_model_rolled_back(visit, shop):
    page = visit.open(dataset="shop", tab="models")
    expect(visit.card("How good is the model?")).to_contain_text(re.compile(r"Plain averages: \d"))
    page.get_by_role("button", name="Exclude").first.click()
    expect(page.get_by_role("button", name="Readmit")).to_be_visible()
    assert len(shop.get("/excluded-users")["users"]) == 1
    visit.press("Roll back")
    expect(visit.card("History")).to_contain_text("Pinned")
    assert not shop.get("/models")["models"][0]["served"]
    visit.press("Release")
    expect(visit.card("History")).to_contain_text("Served")


def test_ids_and_titles_stay_text(visit, http):
    name, user, item, title = "a/b #1", "50%/x#y?&z", "%2F/#", "<img src=x><b>Tea</b>"
    dataset = fitted(http, name, [*LUNCH, (user, "Pizza", 8), ("A", item, 9)])
    dataset.post("/items", [{"item": item, "title": title}])
    page = visit.open()
    visit.follow(name)
    visit.follow(user)
    page.get_by_label(f"Rating of {title}").first.fill("6")
    page.keyboard.press("Enter")
    visit.card("Ratings").get_by_role("link", name=title).click()
    expect(visit.card(title)).to_contain_text(f"Item {item}")
    assert dataset.stored(quote(user, safe=""))[item] == 6


def test_the_page_asks_for_a_key_and_explains_a_narrow_one(visit, http, lunch):
    visit.expected_errors = ["401", "403"]
    page = visit.open(key=None, dataset="lunch", tab="models")

    def enter(key):
        page.get_by_label("API key").fill(key)
        visit.press("Continue")

    enter("wrong")
    expect(page.get_by_role("alert")).to_have_text("That key was not accepted.")
    enter(http.post("/v1/keys", json={"scope": "read"}).json()["key"])
    visit.press("Fit now")
    expect(page.get_by_role("status")).to_contain_text("needs a key with the write scope")
    visit.press("Change key")
    enter(ADMIN_KEY)
    page.reload()
    expect(visit.card("History")).to_contain_text("Served")


def test_a_missing_dataset_can_be_retried_and_an_empty_one_says_what_to_do(visit, http):
    visit.expected_errors = ["404"]
    page = visit.open(dataset="later")
    expect(page.get_by_role("alert")).to_contain_text("There is no dataset 'later'")
    Client(http, "later").configure()
    visit.press("Try again")
    expect(page.get_by_text("nothing to learn from yet")).to_be_visible()
    visit.follow("Look up")
    page.get_by_label("User id").fill("newcomer")
    visit.press("Look up")
    expect(visit.card("Ratings")).to_contain_text("This user is new")
    expect(visit.card("Recommendations")).to_contain_text("Nothing")


def test_every_tab_fits_a_phone(visit, lunch):
    visit.page.set_viewport_size({"width": 360, "height": 700})
    for tab in ("table", "rank", "lookup", "models"):
        page = visit.open(dataset="lunch", tab=tab, user="E")
        expect(page.locator("[aria-current]")).to_have_attribute("href", re.compile(tab))
        expect(page.locator("[aria-busy=true]")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_example_rates_and_recommends_from_another_origin(visit, shop, docs_origin):
    token = shop.post("/tokens", {"user": "guest/1"})["token"]
    settings = urlencode({"dataset": visit.origin + shop.prefix, "user": "guest/1", "token": token})
    page = visit.page
    page.goto(f"{docs_origin}/browser-example.html#{settings}")
    item = page.locator("li span").first.inner_text()
    visit.press("5")
    expect(page.get_by_text(item, exact=True)).to_have_count(0)
    assert shop.stored("guest%2F1") == {item: 5}
