"""A dataset opens on how it is doing, with the controls that mend it."""

import re
import time
from dataclasses import asdict

from playwright.sync_api import expect

from rankwise.services.health.findings import Finding
from tests.databases import on_sqlite
from tests.service import LUNCH
from tests.web.visit import fitted

pytestmark = on_sqlite


def test_an_empty_dataset_says_how_to_begin_and_an_import_is_undone_after_one_question(visit, scratch):
    scratch.configure()
    visit.open(dataset="scratch")
    expect(visit.card("Get started").get_by_role("link")).to_have_text(["Import a file", "Open the table"])

    scratch.upload("user,item,rating,date\nA,tea,4,2020-03-01\nB,tea,2,2020-03-01\nB,jam,2,2020-02-20\n")
    visit.come_back()
    expect(visit.card("Activity")).to_contain_text(re.compile("in 2020.*Mar 1: 2 ratings"))
    expect(visit.card("Health")).to_contain_text("No new data is arriving")

    visit.press("Undo")
    visit.answer("Cancel", saying="Undo the import of 3 ratings?")
    assert scratch.get()["ratings"] == 3
    visit.press("Undo")
    visit.answer("Undo")
    expect(visit.card("Imports")).to_contain_text(re.compile("Undone.*3 rows taken out"))
    expect(visit.card("Get started")).to_be_visible()
    assert scratch.get()["ratings"] == 0


def test_findings_are_mended_on_the_page_beside_the_quality_and_the_next_fit(visit, scratch):
    now = int(time.time())
    scratch.configure(feedback="events", fit_every_hours=5.5)
    scratch.track(
        (f"u{n % 61}" if n % 2 else "bot", f"i{n % 47}" if n % 5 > 1 else "undefined", "buy", now - 60 * n)
        for n in range(1, 1500)
    )
    scratch.post("/fits", wait=True)
    scratch.send(("u1", "i1", "view"))
    visit.open(dataset="scratch")

    quality = scratch.get()["model"]["quality"]
    grades = [f"{quality[name]['ndcg']:.3f}" for name in ("lists", "trending_baseline")]
    expect(visit.card("Model").locator("td")).to_contain_text(grades)
    expect(visit.card("Model")).to_contain_text(re.compile("Next fitIn 5 hours.*Trending"))

    expect(visit.card("Health")).not_to_contain_text("/v1/")
    visit.press("Hide “undefined”")
    visit.answer("Hide")
    visit.press("Exclude “bot”")
    visit.answer("Exclude")
    expect(visit.card("Health")).to_contain_text("All is well")
    assert scratch.get("/items/undefined")["hidden"]
    assert scratch.get("/excluded-users")["users"] == ["bot"]


def test_a_failed_fit_is_run_again_and_a_worse_model_rolled_back(visit, http, scratch):
    """A sound worker cannot be made to fail, so the findings are played back. Their buttons are real."""
    before = fitted(http, "scratch", LUNCH).get()["model_version"]
    findings = [
        Finding.of("fit_failed", "The fit failed.", remedy="Fit again."),
        Finding.of("quality_fell", "Quality fell.", remedy="Roll back.", model_version=before),
    ]
    health = {"newest_event_at": None, "findings": [asdict(finding) for finding in findings]}
    visit.page.route("**/health", lambda route: route.fulfill(json=health))
    visit.open(dataset="scratch")

    visit.press("Fit again")
    expect(visit.card("Model")).to_contain_text(f"ServedModel {before + 1}")
    visit.press(f"Roll back to model {before}")
    expect(visit.card("Model")).to_contain_text(re.compile(f"ServedModel {before}.*and pinned"))
    assert {"model_version": before, "pinned": True}.items() <= scratch.get().items()
