"""Trying a list, editing a scenario and ending its test: what is shown is what is served."""

import json
import os
import re
import subprocess

import pytest
from playwright.sync_api import expect

from rankwise.services.scenario_options import SavedOptions
from tests.databases import on_sqlite
from tests.processes import eventually
from tests.service import listed, two_camps
from tests.web.visit import ADMIN_KEY, fitted

pytestmark = on_sqlite

EVERY_OPTION = {
    "limit": 5,
    "filter": "price < 30\nAND price > 0",
    "boost": [{"when": "price < 5", "by": 1 / 3}],
    "max_per": {"brand": 4},
    "diversity": 0.125,
    "rank_by": "similar_items",
    "kind": "next",
    "days": 1.5,
    "rotate": 0.2,
    "explore": 0.0,
    "include_rated": False,
    "tag": ["a, b"],
    "without_tag": [" padded "],
    "exclude": ["i1", "i2"],
    "candidates": [],
    "keep": False,
    "fields": ["price", "brand"],
    "explain": True,
}


@pytest.fixture(scope="module")
def shop(http):
    """A dataset of this module's own, since its tests log lists and send clicks."""
    shop = fitted(http, "shop", two_camps(), scale=[1, 5])
    shop.post(
        "/items", [{"item": f"i{n}", "metadata": {"price": n, "brand": "ab"[n % 2]}} for n in range(40)]
    )
    shop.call("PUT", "/models/pin", json={"version": shop.get()["model_version"]})
    yield shop
    http.delete(shop.prefix)


def variant(page, name):
    return page.get_by_role("group", name=f"Variant {name}", exact=True)


def add_option(form, label):
    form.get_by_label("Add an option").select_option(label=label)
    return form.get_by_label(re.compile(f"^{label}"))


def add_boost(form, when, by):
    form.get_by_label("Boost by").last.fill(by)
    form.get_by_label("Boost when").last.fill(when)


def run_request(card):
    """The answer to the command that the page offers to copy."""
    command = card.locator("pre").inner_text() + " --silent --fail --noproxy '*'"
    environment = os.environ | {"KEY": ADMIN_KEY}
    return json.loads(subprocess.check_output(["bash", "-c", command], env=environment, timeout=60))


def test_a_tried_list_has_reasons_marks_boosts_and_is_what_its_request_gets(visit, shop):
    page = visit.open(dataset="shop", tab="lists", user="u1", item="i2", cart='["i7"]')
    form, tried = visit.card("Try a list"), visit.card("The list")
    form.get_by_label("Length").fill("4")
    form.get_by_label("Filter").fill("price < 30 AND brand <> 'it''s'")
    add_boost(form, "price > 20", "90")
    add_option(form, "Metadata to return").fill("brand, price")
    expect(tried.get_by_role("listitem").first).to_contain_text(
        re.compile("Boosted × 90Because of .*brand: ")
    )

    for name, route in {
        "cart": "--json",
        "again": "/users/u1/again'",
        "related": "/items/i2/related'",
        "trending": "/trending'",
        "popular": "/popular'",
        "top": "/top-rated'",
        "personal": "/users/u1/recommendations'",
    }.items():
        form.get_by_role("combobox").first.select_option(name)
        expect(tried).to_contain_text(route)
        answer = run_request(tried)
        assert len(answer["items"]) == 4
        expect(tried.get_by_role("link")).to_have_text(listed(answer))
        boosted = [entry["item"] for entry in answer["items"] if entry["metadata"]["price"] > 20]
        expect(tried.locator("li", has_text="Boosted").get_by_role("link")).to_have_text(boosted)

    form.get_by_role("combobox").first.select_option("related")
    form.get_by_label("Relation").select_option("together")
    visit.press("Make a scenario of them")
    page.get_by_label("Scenario name").fill("tried")
    visit.press("Save scenario")
    visit.told("tried is saved")
    saved = shop.get("/scenarios/tried")
    assert (saved["limit"], saved["kind"], saved["variants"]) == (4, "together", {})


def test_the_preview_is_what_every_saved_variant_serves(visit, shop):
    page = visit.open(dataset="shop", tab="scenarios", view="new", item="i2")
    shared, preview = visit.card("Shared rules"), visit.card("Preview")
    page.get_by_label("Scenario name").fill("home")
    shared.get_by_label("Filter").fill("price < 20")
    add_boost(shared, "price < 10", "3")
    add_option(shared, "Relation").select_option("together")
    visit.press("Start an A/B test")
    visit.press("Add a variant")
    add_option(variant(page, "b"), "Filter").fill("price > 4")
    add_option(variant(page, "b"), "Boosts")
    add_boost(variant(page, "b"), "price > 12", "2")
    add_option(variant(page, "c"), "Length").fill("3")
    add_option(variant(page, "c"), "Order").select_option("trending")
    visit.press("Save scenario")
    visit.told("home is saved")
    saved = shop.get("/scenarios/home")
    assert [(name, own["filter"], own["boost"]) for name, own in saved["variants"].items()] == [
        ("a", None, []),
        ("b", "price > 4", [{"when": "price > 12", "by": 2}]),
        ("c", None, []),
    ]

    def variant_of(user):
        return shop.post("/preview", {"row": {"list": "popular", "scenario": "home"}, "user": user})[
            "variant"
        ]

    users = {variant_of(f"u{n}"): f"u{n}" for n in range(20)}
    assert users.keys() == {"a", "b", "c"}

    # The wider filter is previewed before it is saved, and must reach every variant.
    shared.get_by_label("Filter").fill("price < 35")
    previewed = {}
    for name, user in users.items():
        for kind, route in (("personal", f"/users/{user}/recommendations"), ("related", "/items/i2/related")):
            preview.get_by_role("combobox").first.select_option(kind)
            visit.enter("User id", user)
            expect(preview).to_contain_text(
                re.compile(rf"{route}.*This user gets variant “{name}”", re.DOTALL)
            )
            visit.settle()
            items = preview.get_by_role("link").all_inner_texts()
            scores = preview.locator("li > .hint").all_inner_texts()
            previewed[name, route] = items, [float(score) for score in scores]
    visit.press("Save scenario")
    visit.answer("Change", saying="start its test again")
    expect(page.get_by_role("button", name="Save scenario")).to_be_disabled()

    for (name, route), (items, scores) in previewed.items():
        user = {"user": users[name]} if "related" in route else {}
        served = shop.get(route, scenario="home", **user)
        assert items
        assert (served["variant"], listed(served)) == (name, items)
        assert [entry["score"] for entry in served["items"]] == pytest.approx(scores, rel=0.01)
    assert any(int(item[1:]) >= 20 for items, _ in previewed.values() for item in items)

    # Variant a adds nothing, so the shared rules hold for it once, as they would in a plain request.
    rules = {"filter": "price < 35", "boost": json.dumps({"when": "price < 10", "by": 3})}
    plain = shop.get("/items/i2/related", user=users["a"], kind="together", **rules)
    items, scores = previewed["a", "/items/i2/related"]
    assert items == listed(plain)
    assert scores == pytest.approx([entry["score"] for entry in plain["items"]], rel=0.01)

    def counts():
        return [each["lists"] for each in shop.get("/scenarios/home/stats")["variants"]]

    eventually(lambda: min(counts()) >= 2)
    assert counts() == [2, 2, 2]


def test_every_option_is_shown_and_outlasts_an_edit_of_another(visit, shop):
    assert EVERY_OPTION.keys() == SavedOptions.model_fields.keys()
    variants = {"own": {"share": 0.5, **EVERY_OPTION}, "bare": {"share": 0.25}, "spare": {"share": 0.25}}
    expected = shop.save_scenario("full", **EVERY_OPTION, variants=variants)
    page = visit.open(dataset="shop", tab="scenarios", scenario="full", view="edit")
    shared = visit.card("Shared rules")
    for form in (shared, variant(page, "own")):
        expect(form.get_by_label("Rotation")).to_have_value("0.2")
        expect(form.locator(".stack > .stack > .field")).to_have_count(len(EVERY_OPTION))

    shared.get_by_label("Days of trending").fill("7,5")
    shared.get_by_label("Diversity").fill("")
    page.get_by_label("Public").check()
    variant(page, "spare").get_by_role("button", name="Remove").click()
    visit.answer("Remove")
    expect(variant(page, "own").get_by_label("% of users")).to_have_value("66.67")
    variant(page, "own").get_by_label("% of users").fill("90")
    variant(page, "bare").get_by_label("% of users").fill("10")
    visit.follow("See results")
    page.reload()
    expect(page.get_by_text("not saved yet")).to_be_visible()
    expect(visit.card("Rules")).to_contain_text("Comes after the item")
    visit.follow("Edit and preview")
    expect(shared.get_by_label("Days of trending")).to_have_value("7,5")
    shop.save_scenario("full", limit=1)
    visit.press("Save scenario")
    visit.answer("Change", saying="changed elsewhere")
    visit.told("full is saved")

    expected |= {"days": 7.5, "diversity": None, "public": True}
    del expected["variants"]["spare"]
    expected["variants"]["own"]["share"] = 0.9
    expected["variants"]["bare"]["share"] = 0.1
    assert shop.get("/scenarios/full") == expected

    visit.press("Delete scenario")
    visit.answer("Delete", saying="statistics")
    visit.told("full is deleted")
    shop.save_scenario("other")
    visit.open(dataset="shop", tab="scenarios", scenario="full", view="edit")
    expect(page.get_by_text("There is no scenario “full”")).to_be_visible()
    expect(page.get_by_role("button", name="Delete scenario")).to_have_count(0)


def test_a_mistake_is_told_beside_its_control_on_a_phone(visit, shop):
    visit.expected_errors = ["422"]
    boosts = [{"when": "price > 1", "by": 2}] * 2
    variants = {"a": {"share": 0.5}, "b.1": {"share": 0.5, "boost": boosts, "max_per": {"brand": 2}}}
    saved = shop.save_scenario("checked", variants=variants)
    visit.page.set_viewport_size({"width": 390, "height": 700})
    page = visit.open(dataset="shop", tab="scenarios", scenario="checked", view="edit")
    shared, second = visit.card("Shared rules"), variant(page, "b.1")

    for box, text, words in [
        (shared.get_by_label("Filter"), "prise < 3", "Filter: At character 1"),
        (shared.get_by_label("Length"), "2000", "Length should be less than or equal to 1000."),
        (second.get_by_label("Boost when").nth(1), "price >", "Boosts: At character 8"),
        (second.get_by_label("Boost by").first, "lots", "Boosts: “lots” is not a number."),
        (second.get_by_label("Limit each").first, "brnad", "Limit for each kind: No item has 'brnad'"),
        (second.get_by_label("% of users"), "20", "70% of the users in all"),
        (second.get_by_label("Variant name"), "a", "Two variants are called “a”"),
    ]:
        before = box.input_value()
        box.fill(text)
        box.blur()
        visit.told(words)
        expect(box).to_have_attribute("aria-invalid", "true")
        expect(box).to_be_in_viewport()
        expect(page.locator("#toast p")).to_be_in_viewport()
        box.fill(before)
    add_option(second, "Diversity").fill("3")
    shared.get_by_label("Length").fill("3")
    visit.settle()
    visit.press("Save scenario")
    expect(second.get_by_label("Diversity")).to_be_focused()
    visit.told("Diversity should be less than or equal to 1.")
    assert shop.get("/scenarios/checked") == saved
    assert page.evaluate("document.documentElement.scrollWidth") == 390

    visit.follow("Try a list")
    visit.card("Try a list").get_by_label("Filter").fill("price <")
    page.keyboard.press("Tab")
    visit.told("Filter: At character 8")
    expect(page.locator("#toast p")).to_be_in_viewport()


def test_a_test_names_its_winner_by_each_metric_and_ends(visit, shop):
    """All of one variant's users click. Only half of the other's do, but those buy."""
    shop.save_scenario("trial", variants={"seen": {"share": 0.5}, "sold": {"share": 0.5, "limit": 2}})
    events = []
    for number in range(200):
        user = f"visitor-{number}"
        answer = shop.get("/popular", scenario="trial", user=user)
        event = {"user": user, "item": listed(answer)[0], "recommendation_id": answer["recommendation_id"]}
        if answer["variant"] == "seen":
            events.append(event | {"type": "click"})
        elif number % 2:
            events.append(event | {"type": "purchase", "price": 20})
    shop.post("/events", events)
    eventually(lambda: shop.get("/scenarios/trial/stats", metric="revenue")["winner"])

    visit.page.set_viewport_size({"width": 360, "height": 700})
    page = visit.open(dataset="shop", tab="scenarios", scenario="trial")
    expect(visit.card("The test")).to_contain_text("“seen” wins in clicks")
    expect(visit.card("Click rate by day")).to_contain_text("Rules last changed")
    expect(visit.card("Click rate by day")).to_contain_text(re.compile(r"seen: (\d+) of \1 lists clicked"))
    expect(visit.card("Lists shown").locator("td strong").first).to_have_text("100.0%")
    page.get_by_role("radiogroup").get_by_text("Revenue").click()
    expect(visit.card("The test")).to_contain_text("“sold” wins in revenue")
    expect(visit.card("Revenue per list by day")).to_contain_text(re.compile(r"seen: 0.00 from.*sold: [1-9]"))
    assert visit.clipped_tables() == []
    visit.press("Keep seen")
    visit.answer("Cancel", saying="“sold” wins in revenue")
    visit.press("Keep sold")
    visit.answer("End the test")
    expect(visit.card("The test has ended")).to_contain_text("“sold” won in revenue")
    ended = shop.get("/scenarios/trial")
    assert (ended["limit"], ended["variants"]) == (2, {})


def test_a_day_with_few_lists_is_counted_but_not_drawn(visit, shop):
    """Lists cannot be shown in the past, so the days are played back."""
    shop.save_scenario("quiet")
    stats = shop.get("/scenarios/quiet/stats")
    days = [
        {"date": f"2020-03-0{day}", "lists": lists, "clicks": clicks, "purchases": 0, "revenue": 0}
        for day, lists, clicks in ((1, 100, 8), (2, 100, 10), (3, 1, 1))
    ]
    stats["variants"][0] |= {"lists": 201, "by_day": days}
    stats["compared_since"] = "2020-03-01T00:00:00Z"
    visit.page.route("**/stats?*", lambda route: route.fulfill(json=stats))
    visit.open(dataset="shop", tab="scenarios", scenario="quiet")
    chart = visit.card("Click rate by day")
    expect(chart).to_contain_text("Mar 3 · default: 1 of 1 list clicked")
    expect(chart.locator("text.end").last).to_have_text("10%")


def test_an_items_count_says_that_it_holds_guests(visit, scratch):
    buyers = [{"user": "A"}, {"user": "B"}, {"session": "order-1"}]
    orders = [buyer | {"item": item, "type": "purchase"} for buyer in buyers for item in ("tea", "jam")]
    scratch.post("/events", orders)
    scratch.post("/fits", wait=True)
    page = visit.open(dataset="scratch", tab="lookup", item="tea")
    expect(page.locator("header.spread")).to_contain_text("2 users")
    expect(visit.card("tea")).to_contain_text("Users and guests3")
