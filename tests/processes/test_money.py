"""The demo's three money incidents: a real runner finds them, and an operator settles them."""

import pytest
from django.utils import timezone
from playwright.sync_api import expect

from sweepconsole.demo import money_incidents
from sweepconsole.demo.money_incidents import SHOP
from sweeps import Context
from tests.support import browser
from tests.support.browser import button, link, sees, signed_in
from tests.support.product import in_thread, load
from tests.support.records.commerce import counters, stock
from tests.support.records.tickets import WorkspaceFactory, kinds

pytestmark = [
    pytest.mark.sqlite,
    pytest.mark.skipif(not browser.chromium(), reason="Needs Chromium."),
]


def open_exception(page, text):
    page.goto("/exceptions/")
    page.locator(".rows > li", has_text=text).locator("[data-row]").click()


def submit(page, action):
    page.locator("summary", has_text=action).click()
    page.locator(".action[open]").get_by_label("Reason").fill("Agreed with the buyer")
    button(page, action).click()


def test_the_runner_finds_what_happened_and_an_operator_settles_the_rest(installation, sandbox):
    sandbox.token = ""  # As in the demo.
    WorkspaceFactory(slug=SHOP.slug, name=SHOP.name)
    load(*(stock(sku, workspace=SHOP.slug) for sku in ("ESPRESSO-1KG", "MUG")))
    money_incidents.stage_once(Context(timezone.now()))
    assert kinds() == ["refund_due"]  # Only the sandbox knows of the other two.
    installation.env |= sandbox.environment

    with signed_in(installation.up()) as page:
        open_exception(page, "The buyer disputes this payment")
        in_thread(lambda: money_incidents.decide_disputes("lost") or True)()
        submit(page, "Look up the payment now")
        sees(page, "The dispute has moved on.")
        open_exception(page, "The dispute of this payment is lost")
        page.get_by_label("Reason for closing").fill("We accept the loss")
        button(page, "Resolve").click()
        sees(page, "by admin: We accept the loss")

        open_exception(page, "A refund failed")
        page.get_by_label("Reason for not paying").fill("The buyer does not answer")
        button(page, "Write off $16.00").click()
        sees(page, "$16.00 is written off.")

        open_exception(page, "the order is overpaid")
        link(page, money_incidents.AMENDED).click()
        sees(page, "The order has been fulfilled. The buyer is owed $34.00.")
        submit(page, "Refund")
        sees(page, "$84.00, of which $34.00 refunded")
        # The live refresh has redrawn the closed form, which no longer suggests the old debt.
        expect(page.locator("[name$=refund-amount]")).to_have_value("", timeout=browser.PATIENCE)
        assert page.complaints == []

    [delivery] = sandbox.books.deliveries
    sent = {line["sku"]: line["quantity"] for line in delivery["lines"]}
    assert (sent, counters("ESPRESSO-1KG")) == ({"ESPRESSO-1KG": 1, "MUG": 1}, (9, 0))
    refunds = [(each["amount"], each["status"]) for each in sandbox.books.refunds]
    assert (refunds, kinds()) == ([("16.00", "failed"), ("34.00", "succeeded")], [])
