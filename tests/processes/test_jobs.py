"""An on-call operator's five jobs, in Chromium, against a real server and runner.

The incidents are the demo's own, at a smaller size. Each job runs on one of the two databases.
"""

import re
import signal
from datetime import timedelta

import pytest
from django.contrib.auth.hashers import PBKDF2PasswordHasher
from django.contrib.auth.models import User
from django.utils import timezone
from playwright.sync_api import expect

from commerce.models import Cart, Order
from sweepconsole.demo import incidents
from sweepconsole.demo.shops import SHOPS
from sweeps import Context
from sweeps.models import Membership, Run, Runner, Schedule
from tests.support import browser
from tests.support.browser import PATIENCE, button, link, sees, signed_in
from tests.support.product import eventually, in_thread, tune
from tests.support.records.tickets import WorkspaceFactory

pytestmark = pytest.mark.skipif(not browser.chromium(), reason="Needs Chromium.")
expect.set_options(timeout=PATIENCE)


@pytest.fixture(autouse=True)
def context():
    """With the demo's shops, and a checkout sweep that runs only at the start and when asked."""
    for shop in SHOPS:
        WorkspaceFactory(slug=shop.slug, name=shop.name)
    Schedule.objects.create(sweep="checkout", minutes=600)
    return Context(timezone.now())


def receipt(page):
    sees(page, "Finished")
    rows = page.locator("#receipt tr").all_inner_texts()
    return {label: int(count) for label, count in (row.split("\t") for row in rows)}


@pytest.mark.postgresql
def test_the_gateway_is_down(installation, sandbox, context):
    sandbox.token = ""  # As in the demo.
    incidents.gateway_goes_down(40, context)
    installation.env |= sandbox.environment
    with signed_in(installation.up()) as page:
        sees(page, "Accounting is unavailable, and 40 records in 3 currencies are waiting for it.")
        link(page, "Accounting is unavailable").click()
        sees(page, "Waiting, in 3 workspaces")
        button(page, "Acknowledge").click()
        sees(page, "admin is on it")
        button(page, "Retry ten as a trial").click()
        assert receipt(page) == {
            "Recovered": 0,
            "Already settled": 0,
            "Still failing": 10,
            "Total": 10,
        }

        incidents.gateway_comes_back()
        link(page, "Back to the cause").click()
        button(page, "Retry ten as a trial").click()
        assert receipt(page)["Recovered"] == 10
        button(page, "Retry the rest…").click()
        sandbox.tell(fault="slow", path="/accounting", times=1, seconds=3)
        button(page, "Retry 30").click()
        expect(page.get_by_role("progressbar")).to_be_visible()
        assert receipt(page) == {
            "Recovered": 30,
            "Already settled": 0,
            "Still failing": 0,
            "Total": 30,
        }
        assert page.complaints == []
    eventually(lambda: Order.objects.filter(status="fulfilled").count() == 40)


@pytest.mark.sqlite
def test_one_poison_record(installation, context):
    cart = incidents.poison_a_cart(context)
    tune("checkout.abandon_expired_carts", attempts=1, stranded_after=timedelta(minutes=10))
    Schedule.objects.create(sweep="reconciler", enabled=False)  # It would report the drift too.
    with signed_in(installation.up()) as page:
        link(page, "Record failed").click()  # It appears by itself.
        link(page, f"Cart {cart}").click()
        sees(page, "3 of SAMPLER-")
        page.get_by_text("Traceback", exact=True).click()
        sees(page, "most recent call last")
        button(page, "Assign").click()
        page.get_by_label("New note").fill("Asked the warehouse")
        button(page, "Add note").click()
        page.get_by_label("Reason for closing").fill("It should be fine now")
        button(page, "Resolve").click()
        link(page, "stranded records").click()
        sees(page, cart.ref)

        page.goto("/sweeps/")
        page.locator("#run-checkout").click()
        page.goto("/exceptions/")
        link(page, f"Cart {cart}").click()
        sees(page, "It has come back.")
        button(page, "Retry").dblclick()
        sees(page, "Failed again.")
        expect(page.get_by_text("Traceback", exact=True)).to_have_count(2)
        page.locator("summary", has_text="Recount reserved stock").click()
        page.get_by_label("Reason", exact=True).first.fill("A script overwrote the counter")
        button(page, "Recount reserved stock").click()
        button(page, "Retry").click()
        sees(page, "by admin: Repaired.")
        expect(page.locator("#nav-exceptions")).to_have_text("Exceptions")
        assert page.complaints == []
    assert Cart.objects.get().status == "abandoned"


GREENS = """() => [...document.querySelectorAll("main *")].filter((each) => {
    const style = getComputedStyle(each);
    return [style.color, style.stroke, style.fill].includes("rgb(23, 105, 59)");
}).length"""


@pytest.mark.sqlite
def test_the_runner_died(installation):
    runner = installation.start("runner")
    eventually(
        lambda: Runner.objects.exists() and Run.objects.exclude(finished_at=None).count() >= 8
    )
    with signed_in(installation.up(command="serve")) as page:
        page.goto("/sweeps/checkout/")
        assert page.evaluate(GREENS) > 0
        runner.send_signal(signal.SIGKILL)
        # In place of waiting until its last word is too old.
        in_thread(lambda: Runner.objects.update(seen_at=timezone.now() - timedelta(minutes=1)))()

        sees(page, "No runner is up.")  # Without a reload.
        sees(page, "Figures from runs are as of the last one")
        expect(page.locator(".stages [aria-current]")).to_have_text("Runner")
        expect(page.get_by_role("heading", name="Oldest age")).to_be_visible()
        button(page, "Run now").click()
        expect(page.locator(".notice.warn")).to_contain_text("but no runner is up")
        for path in ("/", "/exceptions/", "/orders/", "/audit/", "/sweeps/"):
            page.goto(path)
            assert (page.get_by_text("No runner is up.").is_visible(), page.evaluate(GREENS)) == (
                True,
                0,
            )

        page.locator("#pause-queries").click()
        page.get_by_label("Why queries is paused").fill("The worker is being moved")
        page.get_by_label("How long queries is paused").select_option(label="For 1 hour")
        button(page, "Pause queries").click()
        sees(page, re.compile(r"“The worker is being moved”. It resumes in \d+ (minutes|hour)"))
        installation.start("runner")
        page.goto("/")
        expect(page.get_by_text("No runner is up")).to_have_count(0)
        assert page.complaints == []


@pytest.mark.postgresql
def test_why_is_this_order_still_pending(installation, context):
    order = incidents.leave_an_order_pending(context)
    password = PBKDF2PasswordHasher().encode("a-password", "s" * 22, iterations=1)
    Membership.objects.create(
        workspace=order.workspace, user=User.objects.create(username="viewer", password=password)
    )
    up = installation.up()
    with signed_in(up, username="viewer", password="a-password") as page:
        page.keyboard.press("/")
        page.keyboard.insert_text(f" {order.ref.lower()} ")
        page.keyboard.press("Enter")
        sees(page, re.compile(r"\$[\d,.]+ is due by"))
        sees(page, "We will void the order on")
        sees(page, f"Its time has come: {order.pay_by:%Y-%m-%d %H:%M:%S} UTC")
        page.get_by_text("passes do not apply").click()
        unpaid = page.locator(".checks li", has_text="It is paid in full").first
        expect(unpaid).to_contain_text("No")
        expect(page.locator("main button")).to_have_count(0)

        link(page, "Filter or export").click()
        page.get_by_label("Event", exact=True).fill("Nothing is called this")
        with page.expect_download() as export:
            button(page, "Export as CSV").click()
        assert len(export.value.path().read_text().splitlines()) == 1
        assert page.complaints == []


@pytest.mark.postgresql
def test_a_mistake_would_void_them_all(installation, context):
    incidents.import_wrong_deadlines(1200, context)
    with signed_in(installation.up()) as page:
        sees(page, "The brake has stopped “void elapsed orders”")
        link(page, "Brake held").click()
        link(page, "Void elapsed orders").click()
        brake = page.url
        sees(page, "this is 6\N{MULTIPLICATION SIGN} that")
        sees(page, "Spread over 24 seconds")
        page.get_by_label("What is wrong").fill("Looks like a bad import")
        button(page, "Keep it stopped").click()
        page.get_by_label("Why a trial is safe").fill("The oldest are test orders")
        button(page, "Release 100").click()

        sees(page, "so 1,100 wait for you, untouched. Another 100 were released: see run")
        link(page, "run ").click()
        sees(page, "What it changed 100")
        with page.expect_download() as download:
            link(page, "Export as CSV").click()
        assert download.value.path().read_text().count("order.voided") == 100
        page.goto("/sweeps/checkout/preview/")
        link(page, "In 1 day").click()
        sees(page, "The brake would hold 1,100 for a person.")

        page.goto(brake)
        for typed, told in (
            ("1,000", "Nothing was released."),
            ("1,100", "Released 1,100 records."),
        ):
            page.get_by_label("Type the count").fill(typed)
            page.get_by_label("Why this is right").fill("The shop confirmed it")
            button(page, "Release all").click()
            sees(page, told)
        assert page.complaints == []
    eventually(lambda: Order.objects.filter(status="void").count() == 1200)
