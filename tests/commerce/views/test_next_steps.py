"""What the page of an order, a cart or a grant says will happen next, and when."""

from datetime import UTC, datetime, timedelta

import pytest
import time_machine
from django.utils import timezone

from commerce.models import Bill, Cart, Grant, Order
from commerce.views import next_steps
from sweeps.declare.passes import all_passes
from sweeps.models import Breaker, Run, Runner, Schedule, Workspace
from tests.support.console import answer
from tests.support.product import load, run, tune
from tests.support.records.commerce import (
    adjustment,
    billed_order,
    cart,
    grant,
    item,
    minutes,
    order,
    payment,
    stock,
)

pytestmark = pytest.mark.sqlite

IN_AN_HOUR = "Mar 1, 2027 at 11:00 CET (in 1 hour)"
TOMORROW = "Mar 2, 2027 at 10:00 CET (in 24 hours)"
LONG_AGO = -10 * 1440
DEPOSIT = {"terms": "deposit", "total": "90.00", "deposit": "30.00", "due": 60}


@pytest.fixture
def says(sign_in, sandbox, travel):
    """At ten in the morning in Berlin, with a runner up."""
    with time_machine.travel(datetime(2027, 3, 1, 9, tzinfo=UTC), tick=False):
        viewer = sign_in("viewer")
        Workspace.objects.update(time_zone="Europe/Berlin")
        Runner("here", seen_at=timezone.now()).save()
        load(stock(), stock("LEASED", supplier="Kiln"))
        yield lambda model=Order, **which: answer(viewer, model.objects.get(**which))


def test_a_deposit_is_what_is_due_until_it_is_paid(says):
    load(order(**DEPOSIT))
    assert says() == (
        f"A deposit of $30.00 is due by {IN_AN_HOUR}. After that, $60.00 is left to pay. We will "
        f"send the order once it is paid in full. We will void the order on {IN_AN_HOUR}, unless "
        "the deposit is paid first."
    )
    load(order(**DEPOSIT, payments=[payment(amount="10.00")]))
    assert says().startswith("The rest of the deposit, $20.00, is due by")
    load(order(**DEPOSIT, payments=[payment(amount="20.00", ref="p2")]))
    assert says() == (
        "The deposit is paid, and $60.00 is left to pay. We will send the order once it is paid "
        "in full."
    )


def test_times_follow_the_tuned_grace_period_and_the_schedule(says):
    load(order(due=60))
    tune("checkout.void_elapsed_orders", after=timedelta(minutes=30))
    assert f"due by {IN_AN_HOUR}" in says()
    assert "void the order on Mar 1, 2027 at 11:30 CET (in 90 minutes)" in says()
    Schedule.objects.update_or_create(sweep="checkout", defaults={"minutes": 60})
    Run.objects.create(sweep="checkout", whole=True, trigger="schedule", started_at=timezone.now())
    assert "void the order on Mar 1, 2027 at 12:00 CET (in 2 hours)" in says()


def test_only_the_next_installment_is_named_whoever_collects_it(says):
    schedule = (1440, "15.00"), (2880, "25.00")
    load(billed_order("ours", *schedule), billed_order("shops", *schedule, billed=False))
    assert says(ref="ours").endswith(
        f"We will charge the next installment of $15.00 on {TOMORROW}."
    )
    assert f"The shop collects the next installment of $15.00 on {TOMORROW}." in says(ref="shops")
    Bill.objects.filter(amount=1500).update(refusals=1, retry_at=minutes(60))
    assert f"try the declined installment of $15.00 again on {IN_AN_HOUR}" in says(ref="ours")
    Bill.objects.update(status="refused")
    assert "Billing was refused" in says(ref="ours")


def test_an_invoice_is_sent_and_then_checked(says):
    load(billed_order(terms="pay_now", deposit=None, pay_by=minutes(1440)))
    assert "We will send an invoice for $40.00 in a moment." in says()
    run()
    assert says().endswith(
        "We will check whether the invoice has been paid on Mar 1, 2027 at 16:00 CET (in 6 hours). "
        "If it turns out that the money has not come in, we will void the order, but no sooner "
        f"than {TOMORROW}."
    )


STATES = {
    "ask the payment provider about the payment of $40.00 on Mar 1, 2027 at 10:02": lambda: order(
        payments=[payment("pending", at=minutes(0))]
    ),
    "once it has. We will ask the supplier to confirm LEASED in a moment.": lambda: order(
        lines=[item("LEASED")], payments=[payment()]
    ),
    "ready to be sent. We will send the order on Mar 1, 2027 at 10:05": lambda: order(
        payments=[payment(at=minutes(0))]
    ),
    "until the bank has decided. We will ask the payment provider about the dispute": lambda: order(
        payments=[payment(dispute="open", provider_ref="pi_1")]
    ),
    "We will send it once our staff approve it.": lambda: order(
        created_at=minutes(LONG_AGO), payments=[payment(at=minutes(LONG_AGO))]
    ),
    "Our staff have to approve a bill": lambda: billed_order("o1", (LONG_AGO, "40.00")),
    "We will send the refund of $10.00 in a moment.": lambda: order(
        status="fulfilled", payments=[payment()], adjustments=[adjustment()]
    ),
    "We will collect what is owed from the authorization of $40.00": lambda: order(
        status="fulfilled", payments=[payment("authorized")]
    ),
    "We will cancel the authorization of $40.00": lambda: order(
        status="void", payments=[payment("authorized")]
    ),
    "The buyer is owed $40.00. Our staff have to start the refund.": lambda: order(
        status="void", payments=[payment()]
    ),
    "We will put the order's items back on sale on Mar 1, 2027 at 10:30": lambda: order(
        status="initiated", created_at=minutes(0), pay_by=None
    ),
    "We will send it once the shop confirms it.": lambda: order(
        status="initiated", terms="on_account", due=60
    ),
    "The order is on hold. Our staff have to decide": lambda: order(status="needs_attention"),
}


@pytest.mark.parametrize("words", STATES)
def test_each_state_has_its_next_step(says, words):
    load(STATES[words]())
    assert words in says()


def test_a_step_that_is_held_up_is_not_promised(says):
    load(order(due=60, payments=[payment("uncertain")]))
    Breaker.objects.create(service="Accounting", is_open=True)
    assert "now, but a service that we rely on is down" in says()
    assert "For staff: Accounting is unavailable." in says()
    tune("checkout.recover_uncertain_payments", mode="paused")
    assert "now, but automatic processing is paused. For staff: the pass is paused" in says()
    assert "We will ask" not in says()


def test_a_deadline_that_stands_for_never_is_still_shown(says):
    load(order(pay_by="9999-12-31"))
    Schedule.objects.update_or_create(sweep="checkout", defaults={"minutes": 30 * 1440})
    Run.objects.create(sweep="checkout", whole=True, trigger="schedule", started_at=timezone.now())
    assert "We will void the order on Dec 30, 9999" in says()


def test_every_pass_that_a_customer_would_notice_has_its_words():
    theirs = {"order", "payment", "adjustment", "bill"}
    acting = (each for each in all_passes() if each.kind != "watch")
    names = {each.full_name for each in acting if each.record_type.noun in theirs}
    assert names == next_steps.ACTIONS.keys() - {"checkout.confirm_placed_leases"}


def test_a_cart_names_the_holds_that_end_before_it_does(says):
    load(cart(expires=1440, items=[item(quantity=2, hold_expires_at=minutes(60)), item("LEASED")]))
    assert says(Cart) == (
        f"The cart is open. We will put 2 of MUG back on sale on {IN_AN_HOUR}, unless it is "
        f"ordered first. We will close the cart and put its items back on sale on {TOMORROW}, "
        "unless it is ordered first."
    )


def test_a_grant_ends_at_its_own_time_whatever_the_sweep_does(says):
    load(grant("valid", 60), grant("lapsed", -60), grant("permanent", valid_until=None))
    tune("checkout.expire_grants", after=timedelta(days=1))
    assert says(Grant, ref="valid") == f"Access is active. It ends on {IN_AN_HOUR}."
    assert says(Grant, ref="lapsed").startswith("Access ended on Mar 1, 2027 at 09:00 CET")
    assert says(Grant, ref="permanent") == "Access is active, and has no end."
