"""/docs in a real browser that can reach no other host."""

from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.forks import Forks
from tests.service import LUNCH
from tests.web.visit import ADMIN_KEY


@pytest.fixture(scope="module")
def http(browser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reference")
    with closing(Forks(f"sqlite:///{folder}/rankwise.db", folder)) as processes:
        _, client = processes.serve("api", RANKWISE_API_KEY=ADMIN_KEY)
        client.http.headers["authorization"] = f"Bearer {ADMIN_KEY}"
        client.rate(*LUNCH)
        yield client.http


@pytest.mark.parametrize("prefix", ["", "/rankwise"], ids=["root", "prefix"])
def test_a_request_can_be_tried_with_no_other_host(browser, http, prefix):
    base, faults = str(http.base_url).rstrip("/") + prefix, []

    def proxy(route):
        """Strips the prefix as a proxy would, and blocks whatever lies outside it."""
        if not route.request.url.startswith(f"{base}/"):
            faults.append(route.request.url)
            return route.abort()
        answer = http.get(route.request.url.removeprefix(base), headers={"X-Forwarded-Prefix": prefix})
        if answer.is_error:
            faults.append(answer.text)
        return route.fulfill(status=answer.status_code, headers=dict(answer.headers), body=answer.content)

    with closing(browser.new_page()) as page:
        page.route("**/*", proxy)
        page.on("pageerror", lambda error: faults.append(error))
        page.goto(f"{base}/docs")
        page.get_by_text("Recommend to user", exact=True).click()
        page.get_by_role("button", name="Try it out").click()
        page.get_by_placeholder("dataset", exact=True).fill("shop")
        page.get_by_placeholder("user", exact=True).fill("E")
        expect(page.get_by_placeholder("boost", exact=True)).to_have_attribute("type", "text")
        page.get_by_role("button", name="Execute").click()
        expect(page.locator(".live-responses-table")).to_contain_text("Korean")
        # Nothing is filled in unasked, since it would override a scenario's options.
        expect(page.locator(".request-url pre")).to_have_text(
            f"{base}/v1/datasets/shop/users/E/recommendations"
        )
    assert faults == []
