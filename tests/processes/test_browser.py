"""Chromium against real gunicorn and a real runner."""

import re

import pytest
from playwright.sync_api import expect

from attention.models import Reminder
from commerce.models import Stock
from sweeps.models import Schedule, SweepException
from tests.support import browser
from tests.support.browser import button, signed_in
from tests.support.product import eventually, in_thread, load
from tests.support.records import attention
from tests.support.records.commerce import order, payment, stock

pytestmark = pytest.mark.skipif(not browser.chromium(), reason="Needs Chromium.")
expect.set_options(timeout=60_000)


@pytest.mark.sqlite
def test_an_operator_refunds_by_double_clicking_and_sees_the_exception_close(installation, sandbox):
    load(stock(), order(status="void", payments=[payment()]))
    sandbox.pay()
    installation.env |= sandbox.environment
    with signed_in(installation.up()) as page:
        page.get_by_role("link", name="Refund due").first.click()
        page.get_by_role("link", name="Order o1").click()
        page.locator("summary", has_text="Refund").click()
        page.get_by_label("Reason", exact=True).fill("The order is void")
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


@pytest.mark.sqlite
def test_a_write_off_and_a_pause_work_on_a_phone_without_javascript(installation):
    load(stock(), order(status="void", payments=[payment()]))
    phone = {"java_script_enabled": False, "viewport": {"width": 375, "height": 700}}
    with signed_in(installation.up(command="serve"), **phone) as page:
        page.get_by_role("link", name="Exceptions 1").click()
        page.get_by_role("link", name="Order o1").click()
        page.get_by_label("Reason for not paying").fill("The buyer cannot be found")
        button(page, "Write off $40.00").click()
        expect(page.get_by_text("by admin: The buyer cannot be found")).to_be_visible()
        page.get_by_role("link", name="Sweeps", exact=True).click()
        page.locator("#pause-checkout").click()
        page.get_by_label("Why checkout is paused").fill("A stock-take")
        button(page, "Pause checkout").click()
        expect(button(page, "Resume")).to_be_visible()
        button(page, "Sign out").click()
        expect(page.get_by_label("Password")).to_be_visible()
    assert SweepException.objects.get().resolution == "The buyer cannot be found"
    assert not Schedule.objects.get(sweep="checkout").enabled


@pytest.mark.sqlite
def test_an_open_form_follows_its_record_and_a_typed_note_outlasts_another_click(installation):
    load(stock(), order(status="void", payments=[payment()]))
    mugs, debt = Stock.objects.get(), SweepException.objects.get()
    with signed_in(installation.up(command="serve")) as page:
        page.goto(mugs.get_absolute_url())
        page.locator("summary", has_text="Set the count").click()
        in_thread(lambda: load(stock(on_hand=4), flags=["--update"]))()
        expect(page.get_by_label("On hand, including")).to_have_value("4")

        page.goto(debt.get_absolute_url())
        page.get_by_label("New note").fill("The buyer has moved")
        button(page, "Assign").click()
        expect(page.get_by_text("Its owner is admin.")).to_be_visible()
        expect(page.get_by_label("New note")).to_have_value("The buyer has moved")
        button(page, "Add note").click()
        expect(page.get_by_text("The buyer has moved")).to_be_visible()
        expect(page.get_by_label("New note")).to_have_value("")
        assert page.complaints == []


@pytest.mark.slow
@pytest.mark.sqlite
def test_an_admin_uploads_a_file_and_the_runner_previews_and_imports_it(installation, tmp_path):
    load(stock())
    (file := tmp_path / "inventory.csv").write_text("SKU,On hand\nCUP,7\nPOT,-1\n")
    with signed_in(installation.up()) as page:
        page.goto("/settings/workspaces/acme/")
        page.get_by_role("link", name="Import").click()
        page.get_by_label("File", exact=True).set_input_files(file)
        page.get_by_label("What it is").select_option("shopify-inventory")
        button(page, "Preview").click()
        expect(page.get_by_text("inventory.csv:3: a negative count")).to_be_visible()
        button(page, "Import").dblclick()
        expect(page.get_by_text("The file is imported.")).to_be_visible()
        assert page.complaints == []
    assert Stock.objects.get(sku="CUP").on_hand == 7
