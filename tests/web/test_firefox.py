"""The typed table in Debian's Firefox, whose boxes take keys and the wheel in their own way.

Playwright needs a Firefox of its own, so this one is driven by Mozilla's Marionette.
"""

import shutil

import pytest
from marionette_driver import By, Wait, expected
from marionette_driver.keys import Keys
from marionette_driver.marionette import Marionette

from tests.processes import eventually
from tests.service import Client
from tests.web.visit import ADMIN_KEY, admin_client

PATIENCE_SECONDS = 60
OFFLINE = {
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "browser.region.network.url": "",
    "browser.safebrowsing.update.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "extensions.systemAddon.update.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,  # for whatever the others miss; the service has a numeric address
    "toolkit.telemetry.enabled": False,
}


@pytest.fixture
def firefox(tmp_path):
    if not (program := shutil.which("firefox-esr")):
        pytest.skip("firefox-esr is not on PATH")
    firefox = Marionette(
        bin=program, port=0, headless=True, prefs=OFFLINE, workspace=str(tmp_path), gecko_log=str(tmp_path)
    )
    try:
        firefox.start_session()
        yield firefox
    finally:
        firefox.cleanup()


@pytest.fixture
def table(direct):
    with admin_client(direct) as http:
        table = Client(http, "firefox")
        table.configure(scale=[1, 50])
        table.rate(("A", "Pizza", 3), ("A", "Tea", 3), ("B", "Soup", 3), ("B", "Pizza", 2))
        table.post("/fits", wait=True)
        yield table
        table.delete()


def click(firefox, selector):
    element = Wait(firefox, PATIENCE_SECONDS).until(expected.element_present(By.CSS_SELECTOR, selector))
    element.click()
    return element


def press(firefox, *keys):
    keyboard = firefox.actions.sequence("key", "keyboard")
    for key in keys:
        keyboard.key_down(key).key_up(key)
    keyboard.perform()


def test_a_cell_stores_only_the_number_that_was_typed(firefox, table, direct):
    firefox.navigate(f"{direct}/#dataset=firefox&tab=table")
    click(firefox, "[type=password]").send_keys(ADMIN_KEY + Keys.ENTER)

    for item in ("Soup", "Tea"):
        cell = click(firefox, f"[aria-label='A rates {item}']")
        firefox.actions.sequence("wheel", "wheel").scroll(0, 0, 0, 100, origin=cell).perform()
        press(firefox, Keys.ARROW_UP, Keys.ARROW_DOWN, Keys.ARROW_DOWN, Keys.ENTER)
    assert table.stored("A") == {"Pizza": 3, "Tea": 3}

    click(firefox, "[aria-label='A rates Pizza']")
    press(firefox, "4", Keys.TAB, "4", ",", "5", Keys.ENTER)
    eventually(lambda: 3 not in table.stored("A").values(), seconds=PATIENCE_SECONDS)
    assert table.stored("A") == {"Pizza": 4, "Tea": 4.5}
