"""A browser tab on the dashboard, which notes whatever goes wrong in it."""

from urllib.parse import urlencode

ADMIN_KEY = "admin-key-of-the-dashboard-tests"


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

    def drop(self, name, text):
        script = """([name, text]) => {
            const dataTransfer = new DataTransfer();
            dataTransfer.items.add(new File([text], name));
            document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
        }"""
        self.card("Add a dataset").wait_for()
        self.page.evaluate(script, [name, text])

    def _check_message(self, message):
        if message.type == "error" and not any(words in message.text for words in self.expected_errors):
            self.faults.append(f"{message.text} at {message.location['url']}")

    def _check_request(self, request):
        if not request.url.startswith(self._allowed):
            self.faults.append(f"outside request to {request.url}")
