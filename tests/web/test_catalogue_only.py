"""The dashboard's control for `catalogue_only`."""

from playwright.sync_api import expect

from tests.service import LUNCH


def test_it_is_set_and_left_to_the_fits_again(visit, scratch):
    scratch.rate(*LUNCH)
    page = visit.open(dataset="scratch", tab="settings")
    control = page.get_by_label("Items with no description")
    for before, choice in (("", "true"), ("true", "false"), ("false", "")):
        expect(control).to_have_value(before)
        control.select_option(choice)
        visit.press("Save settings")
        visit.told("saved")
        state = scratch.get()
        assert (state["catalogue_only"], state["catalogue_only_automatic"]) == (choice == "true", not choice)
        page.reload()
