"""A browser tab on the dashboard, which notes whatever goes wrong in it."""

from urllib.parse import quote, urlencode

import httpx2
from playwright.sync_api import expect

from tests.service import Client

ADMIN_KEY = "admin-key-of-the-dashboard-tests"
TABS = ("overview", "table", "rank", "lookup", "lists", "scenarios", "models", "data", "settings")


def admin_client(url):
    headers = {"Authorization": f"Bearer {ADMIN_KEY}"}
    return httpx2.Client(base_url=url, headers=headers, timeout=180, trust_env=False)


def fitted(http, name, rows, **settings):
    dataset = Client(http, quote(name, safe=""))
    dataset.configure(**settings)
    dataset.rate(*rows)
    fit = dataset.post("/fits", wait=True)
    assert fit["status"] == "succeeded", fit
    return dataset


def double_click(page, control):
    """Two clicks in one place, 300 ms apart by their timestamps, so a busy machine cannot part them."""
    control.hover()
    box, devtools = control.bounding_box(), page.context.new_cdp_session(page)
    place = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
    start = page.evaluate("Date.now()") / 1000
    for moment in (start, start + 0.3):
        for kind in ("mousePressed", "mouseReleased"):
            event = {"type": kind, "button": "left", "clickCount": 1, "timestamp": moment, **place}
            devtools.send("Input.dispatchMouseEvent", event)
        page.wait_for_timeout(300)


class Visit:
    def __init__(self, page, origin, docs_origin):
        self.page, self.origin = page, origin
        self.faults = []
        self.expected_errors = ()
        """Words of the console errors that a test causes on purpose."""
        self._allowed = (f"{origin}/", f"{docs_origin}/")
        page.on("console", self._check_message)
        page.on("pageerror", lambda error: self.faults.append(error))
        page.on("request", self._check_request)

    def open(self, key=ADMIN_KEY, **route):
        if key:
            self.page.add_init_script(f"sessionStorage.setItem('rankwise-key', '{key}')")
        self.page.goto(f"{self.origin}/#{urlencode(route)}")
        return self.page

    def card(self, title):
        return self.page.get_by_role("region", name=title, exact=True)

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).first.click()

    def follow(self, name):
        self.page.get_by_role("link", name=name, exact=True).first.click()

    def answer(self, verb, saying=""):
        """Press a button of the dialog, which must say these words."""
        dialog = self.page.get_by_role("dialog")
        expect(dialog).to_contain_text(saying)
        dialog.get_by_role("button", name=verb).click()

    def enter(self, label, text):
        box = self.page.get_by_label(label, exact=True).last
        box.fill(text)
        box.press("Enter")

    def told(self, words):
        expect(self.page.locator("#toast")).to_contain_text(words)

    def settle(self):
        expect(self.page.locator("main h1")).to_be_visible()
        expect(self.page.locator("[aria-busy=true]")).to_have_count(0)

    def come_back(self):
        """As from another tab, which saves waiting for the next poll."""
        self.settle()
        self.page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")

    def clipped_tables(self):
        """The names of the tables that scroll sideways."""
        script = "boxes => boxes.filter(box => box.scrollWidth > box.clientWidth).map(box => box.ariaLabel)"
        return self.page.locator(".scroll").evaluate_all(script)

    def drop(self, name, text):
        script = """([name, text]) => {
            const dataTransfer = new DataTransfer();
            dataTransfer.items.add(new File([text], name));
            document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
        }"""
        self.page.locator(".dropzone").wait_for()
        self.page.evaluate(script, [name, text])

    def _check_message(self, message):
        if message.type == "error" and not any(words in message.text for words in self.expected_errors):
            self.faults.append(f"{message.text} at {message.location['url']}")

    def _check_request(self, request):
        if not request.url.startswith(self._allowed):
            self.faults.append(f"outside request to {request.url}")
