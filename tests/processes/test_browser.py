"""Chromium against real gunicorn and a real runner."""

import re
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from attention.models import Reminder
from commerce.models import Cart, Stock
from sweeps.models import Schedule, SweepException
from tests.support import attention, browser
from tests.support.product import eventually, load
from tests.support.records import cart, counters, item, minutes, order, payment, stock

pytestmark = pytest.mark.skipif(not browser.chromium(), reason="Needs Chromium.")
expect.set_options(timeout=60_000)


@contextmanager
def signed_in(up, **options):
    """Django refuses queries inside this block, because Playwright runs an event loop."""
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(
            executable_path=browser.chromium(), args=browser.QUIET
        )
        page = chromium.new_page(base_url=up.url, **options)
        page.complaints = []
        page.on("console", lambda message: page.complaints.append(message.text))
        page.on("pageerror", lambda error: page.complaints.append(str(error)))
        page.goto("/")
        page.get_by_label("Username").fill("admin")
        page.get_by_label("Password").fill(up.password)
        page.get_by_role("button", name="Sign in").click()
        yield page


def button(page, name):
    return page.get_by_role("button", name=name, exact=True).first


def test_an_operator_clicks_retry_and_sees_the_record_repaired(installation):
    load(stock(), cart("c-77", items=[item(quantity=3, hold_expires_at=minutes(60))]))
    Stock.objects.update(reserved=1)
    Schedule.objects.create(sweep="checkout", minutes=600)  # So that only the click can repair it.
    Schedule.objects.create(sweep="reconciler", enabled=False)  # It would report the drift too.
    with signed_in(installation.up()) as page:
        page.get_by_role("link", name="Record failed").click()  # It appears by itself.
        page.get_by_role("link", name="Cart c-77").click()
        button(page, "Retry").click()
        expect(page.get_by_text("Failed again.")).to_be_visible()

        page.locator("summary", has_text="Recount reserved stock").click()
        page.get_by_label("Reason").first.fill("A sync overwrote the counter")
        button(page, "Recount reserved stock").click()
        expect(page.get_by_text("Recount reserved stock: done.")).to_be_visible()
        button(page, "Retry").click()
        expect(page.get_by_text("by admin: Repaired.")).to_be_visible()
        expect(page.get_by_text("Cart abandoned")).to_be_visible()
        expect(page.locator("#nav-exceptions")).to_have_text("Exceptions")
        assert page.complaints == []
    assert (Cart.objects.get().status, counters()) == ("abandoned", (10, 0))


@pytest.mark.sqlite
def test_an_operator_refunds_by_double_clicking_and_sees_the_exception_close(installation, sandbox):
    load(stock(), order(status="void", payments=[payment()]))
    sandbox.pay()
    installation.env |= sandbox.environment
    with signed_in(installation.up()) as page:
        page.get_by_role("link", name="Refund due").click()
        page.get_by_role("link", name="Order o1").click()
        page.locator("summary", has_text="Refund").click()
        page.get_by_label("Reason").fill("The order is void")
        button(page, "Refund").dblclick()
        expect(page.get_by_text("The refund has been started.")).to_be_visible()
        expect(page.get_by_text("Nothing is owed.")).to_be_visible()
        assert page.complaints == []
    assert sandbox.amounts("refunds") == ["40.00"]


@pytest.mark.sqlite
def test_a_person_is_mailed_follows_the_link_and_works_through_the_item(installation, smtp):
    attention.member()
    load(attention.kind(), attention.policy(), attention.item())
    installation.env |= {"EMAIL_URL": smtp.url}
    up = installation.up()
    eventually(Reminder.objects.exists)
    with signed_in(up) as page:
        page.goto("/sweeps/")
        page.locator("#run-deliveries").click()
        [message] = eventually(smtp.take, seconds=120)
        page.goto(re.search(rf"{up.url}/attention/\d+/", message.text)[0])
        button(page, "Acknowledge").click()
        page.locator("summary", has_text="Snooze").click()
        button(page, "4 hours").click()
        expect(button(page, "End snooze")).to_be_visible()
        page.locator("summary", has_text="Resolve").click()
        page.get_by_label("Note").fill("Paid")
        button(page, "Resolve for everyone").click()
        expect(page.get_by_text("by admin: Paid")).to_be_visible()
        assert page.complaints == []


def test_resolve_and_pause_work_on_a_phone_without_javascript(installation):
    load(stock(), order(status="void", payments=[payment()]))
    phone = {"java_script_enabled": False, "viewport": {"width": 375, "height": 700}}
    with signed_in(installation.up(command="serve"), **phone) as page:
        page.get_by_role("link", name="Exceptions 1").click()
        page.get_by_role("link", name="Order o1").click()
        page.get_by_label("Note").fill("Refunded at the bank")
        button(page, "Resolve").click()
        expect(page.get_by_text("by admin: Refunded at the bank")).to_be_visible()
        page.get_by_role("link", name="Sweeps", exact=True).click()
        button(page, "Pause").click()
        expect(button(page, "Resume")).to_be_visible()
        button(page, "Sign out").click()
        expect(page.get_by_label("Password")).to_be_visible()
    assert SweepException.objects.get().resolution == "Refunded at the bank"
    assert not Schedule.objects.get(sweep="checkout").enabled


@pytest.mark.sqlite
def test_a_page_says_when_it_has_lost_the_server(installation):
    serve = installation.up(command="serve")
    with signed_in(serve) as page:
        warning = page.get_by_text("The server is not answering")
        expect(page.get_by_text("Latest repairs")).to_be_visible()
        expect(warning).to_be_hidden()
        serve.terminate()
        expect(warning).to_be_visible()
