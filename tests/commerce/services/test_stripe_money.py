"""Money that changes at Stripe, followed by the real passes. No webhook is ever sent."""

import pytest
from django.utils import timezone

from commerce.models import Adjustment, Order, Payment
from tests.support.product import load, run_all, tune
from tests.support.records.commerce import (
    adjustment,
    billed_order,
    minutes,
    order,
    payment,
    payments,
    status,
    stock,
)
from tests.support.records.tickets import kinds, open_exceptions

pytestmark = pytest.mark.sqlite


@pytest.fixture
def later(stripe, travel):
    """Let the next reading of Stripe's events come. The payments' own rereading is paused."""
    load(stock())
    tune("reconciler.reread_settled_payments", mode="paused")

    def catch_up():
        travel(minutes=15)
        run_all(2)

    return catch_up


def paid_by(made, state="succeeded", **more):
    load(order(due=600, payments=[payment(state, provider_ref=made["id"])], **more))


@pytest.fixture
def delivered(stripe, later):
    paid_by(intent := stripe.intent("succeeded"))
    later()
    assert (status(), kinds()) == ("fulfilled", [])
    return intent


def dispute():
    return Payment.objects.values_list("dispute", "charged_back").get()


def test_a_chargeback_is_announced_and_a_win_clears_it(stripe, delivered, later):
    opened = stripe.dispute(delivered)
    later()
    assert (dispute(), kinds()) == (("open", 0), ["payment_disputed"])
    stripe.decide(opened, "won")
    later()
    assert (dispute(), kinds()) == (("won", 0), [])
    stripe.decide(stripe.dispute(delivered), "lost")
    later()
    assert (dispute(), kinds()) == (("lost", 4000), ["payment_disputed"])


def test_a_disputed_order_ships_only_after_the_win(stripe, later):
    paid_by(intent := stripe.intent("succeeded"))
    opened = stripe.dispute(intent)
    later()
    assert (status() != "fulfilled", "payment_disputed" in kinds()) == (True, True)
    stripe.decide(opened, "won")
    later()
    assert (status(), kinds()) == ("fulfilled", [])


def test_an_inquiry_after_a_partial_loss_does_not_bring_the_money_back(stripe, delivered, later):
    stripe.dispute(delivered, "lost", amount=1500)
    later()
    inquiry = stripe.dispute(delivered, "warning_needs_response", amount=2500)
    later()
    assert dispute() == ("inquiry", 1500)
    stripe.decide(inquiry, "warning_closed")
    later()
    assert dispute() == ("lost", 1500)


def test_a_refund_made_at_stripe_is_counted_once_beside_ours(stripe, delivered, later):
    stripe.refund(delivered, 1500)
    later()
    assert payments() == [("succeeded", 4000, 1500)]
    load(order(due=600, adjustments=[adjustment("10.00")]), flags=["--update"])
    later(), later()
    assert (payments(), len(stripe.all("refunds")), kinds()) == ([("succeeded", 4000, 2500)], 2, [])


def test_an_order_that_was_refunded_at_stripe_does_not_ship(stripe, later):
    paid_by(intent := stripe.intent("succeeded"))
    stripe.refund(intent, 4000)
    later()
    assert (status() != "fulfilled", payments()) == (True, [("succeeded", 4000, 4000)])


def test_our_refund_that_bounces_is_owed_again(stripe, delivered, later, travel):
    load(order(due=600, adjustments=[adjustment("30.00")]), flags=["--update"])
    later(), later()
    assert (payments()[0][2], kinds()) == (3000, [])
    travel(days=20)
    stripe.bounce(*stripe.all("refunds"))
    later(), later()
    assert (Adjustment.objects.get().status, payments()[0][2]) == ("failed", 0)
    assert [(each.kind, each.stake) for each in open_exceptions()] == [("refund_failed", 3000)]


def test_a_refund_made_at_stripe_that_bounces_is_owed_again(stripe, delivered, later):
    refund = stripe.refund(delivered, 3000)
    later()
    stripe.bounce(refund)
    later()
    assert [(each.kind, each.stake) for each in open_exceptions()] == [("refund_failed", 3000)]


def test_a_refund_whose_event_has_expired_is_found_by_rereading(stripe, delivered, later, travel):
    stripe.refund(delivered, 1500)
    for event in stripe.all("events"):
        del stripe.objects[event["id"]]
    tune("reconciler.reread_settled_payments", mode="live")
    travel(days=40)
    later()
    assert payments() == [("succeeded", 4000, 1500)]


def test_only_what_is_owed_is_captured(stripe, later):
    paid_by(stripe.intent("requires_capture"), "authorized", total="32.00")
    later(), later()
    assert (stripe.charges, payments(), kinds()) == ([3200], [("succeeded", 3200, 0)], [])


def test_a_partial_capture_made_at_stripe_is_accepted(stripe, later):
    paid_by(intent := stripe.intent("requires_capture"), "authorized", status="fulfilled", lines=[])
    stripe.capture(intent, 2500)
    later()
    assert (stripe.charges, payments()) == ([2500], [("succeeded", 2500, 0)])
    assert kinds() == ["payment_lost"]


def test_one_payment_under_its_sessions_id_and_its_own_pays_one_order(stripe, later):
    intent = stripe.intent("succeeded")
    session = stripe.add("checkout/sessions", status="complete", payment_intent=intent["id"])
    paid_by(intent, "pending")
    load(order("o2", 600, payments=[payment("pending", ref="p2", provider_ref=session["id"])]))
    later()
    assert Order.objects.filter(status="fulfilled").count() == 1


@pytest.fixture
def invoiced(stripe, customer, later):
    load(billed_order(deposit="40.00", pay_by=minutes(60)))
    later()
    [invoice] = stripe.all("invoices", status="open")
    return invoice


def test_the_invoice_of_a_void_order_is_voided(invoiced, later, travel):
    travel(hours=1)
    later(), later()
    assert (status(), invoiced["status"], kinds()) == ("void", "void", ["window_expired"])


def test_an_invoice_with_a_bank_debit_on_its_way_is_waited_for(stripe, invoiced, later, travel):
    stripe.intent_of(invoiced)["status"] = "processing"
    travel(hours=1)
    later(), later()
    assert (status(), invoiced["status"]) == ("pending", "open")
    stripe.pay(invoiced)
    later()
    assert (status(), payments(), kinds()) == ("fulfilled", [("succeeded", 4000, 0)], [])


def test_an_invoice_can_be_paid_after_its_first_bank_debit_bounced(stripe, invoiced, later):
    intent = stripe.intent_of(invoiced)
    intent["status"] = "processing"
    Order.objects.update(balance_due_at=timezone.now())
    later()
    intent.update(status="requires_payment_method", last_payment_error={"message": "No funds."})
    later()
    assert payments() == [("failed", 4000, 0)]
    stripe.pay(invoiced)
    later()
    assert (status(), payments(), kinds()) == ("fulfilled", [("succeeded", 4000, 0)], [])


def test_an_invoice_that_is_paid_outside_stripe_pays_its_order(stripe, invoiced, later):
    stripe.pay_outside(invoiced, 4000)
    later()
    assert (status(), payments(), kinds()) == ("fulfilled", [("succeeded", 4000, 0)], [])


@pytest.mark.parametrize("balance", [-4000, -1000, 1500])
def test_the_customers_balance_does_not_change_what_an_order_is_paid(
    stripe, customer, later, balance
):
    customer["balance"] = balance
    load(billed_order(deposit="40.00", pay_by=minutes(600)))
    later()
    for invoice in stripe.all("invoices", status="open"):
        stripe.pay(invoice)
    later(), later()
    assert (status(), sum(amount for _, amount, _ in payments()), kinds()) == (
        "fulfilled",
        4000,
        [],
    )


def test_a_chargeback_of_an_installment_is_not_charged_again(stripe, customer, later):
    load(billed_order("o1", (-1, "40.00")))
    later()
    stripe.dispute(*stripe.all("payment_intents"), "lost")
    later(), later()
    assert (stripe.charges, dispute(), kinds()) == ([4000], ("lost", 4000), ["payment_disputed"])


def test_an_order_does_not_ship_while_stripe_is_refunding_it(stripe, later):
    paid_by(intent := stripe.intent("succeeded"))
    refund = stripe.refund(intent, 4000, status="pending")
    later()
    assert (status(), kinds()) == ("pending", ["payment_in_doubt"])
    stripe.change(refund, "refund.updated", status="succeeded"), later()
    assert (status(), kinds()) == ("pending", ["order_stalled"])


def test_our_refund_waits_while_stripe_is_making_another(stripe, delivered, later):
    theirs = stripe.refund(delivered, 1500, status="pending")
    later()
    load(order(due=600, adjustments=[adjustment("15.00")]), flags=["--update"])
    later()
    assert (len(stripe.all("refunds")), kinds()) == (1, [])
    stripe.change(theirs, "refund.updated", status="succeeded"), later()
    assert (len(stripe.all("refunds")), kinds()) == (1, ["approval_needed"])
