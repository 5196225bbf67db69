"""How the adapter sends, reads and voids an invoice at Stripe."""

import time
from datetime import timedelta
from decimal import Decimal

import pytest
from django.utils import timezone

from sweeps import Refused, Unavailable
from tests.support.servers.stripe_requests import invoice_for, payment_of, refund_of, statement_of

pytestmark = pytest.mark.sqlite  # These are about the adapters, which touch no database.


@pytest.fixture
def send(stripe, adapter, customer):
    return lambda **more: stripe.objects[
        adapter.send_invoice(invoice_for(customer, **more), "key").id
    ]


@pytest.fixture
def read(adapter):
    """The balance and the payments. Each payment must be found again by its id, unchanged."""

    def statement(invoice):
        found = adapter.statement(statement_of(invoice))
        for each in found.payments:
            assert adapter.find_payment(payment_of(each.id, amount=each.amount)) == each
        return found.balance, [(each.status, each.amount) for each in found.payments]

    return statement


def test_it_is_due_at_the_orders_own_deadline(send):
    deadline = timezone.now() + timedelta(hours=36)
    assert send(due_at=deadline)["due_date"] == int(deadline.timestamp())


def test_one_that_is_sent_after_its_deadline_is_due_in_a_day(send):
    late = send(due_at=timezone.now() - timedelta(hours=1))
    assert late["due_date"] == pytest.approx(time.time() + 86_400, abs=60)


def test_it_inherits_no_coupon(send, customer):
    customer["coupon"] = 1000
    assert send()["amount_due"] == 4000


def test_one_behind_a_hundred_others_is_not_sent_again(stripe, adapter, customer, send):
    sent = send()
    for _ in range(150):
        stripe.draft(customer["id"])
    assert adapter.send_invoice(invoice_for(customer), "new-key").id == sent["id"]


def test_the_customers_credit_can_pay_all_of_it(send, read, customer):
    customer["balance"] = -5000
    assert read(send()) == (0, [("succeeded", 40)])


def test_credit_for_a_part_counts_once_the_rest_is_paid(stripe, send, read, customer):
    customer["balance"] = -1000
    invoice = send()
    assert read(invoice) == (40, [])
    stripe.pay(invoice)
    assert read(invoice) == (0, [("succeeded", 30), ("succeeded", 10)])


def test_an_earlier_debt_on_the_invoice_is_not_the_orders_money(stripe, send, read, customer):
    customer["balance"] = 1500
    invoice = send()
    assert read(invoice) == (40, [])
    stripe.pay(invoice)
    assert (stripe.charges, read(invoice)) == ([5500], (0, [("succeeded", 40)]))


def test_less_than_the_minimum_charge_is_settled_on_the_customers_balance(send, read, customer):
    invoice = send(amount=Decimal("0.30"))
    assert (read(invoice), customer["balance"]) == ((0, [("succeeded", Decimal("0.30"))]), 30)


def test_money_that_came_outside_stripe_counts(stripe, send, read):
    stripe.pay_outside(invoice := send(), 1500)
    assert read(invoice) == (25, [("succeeded", 15)])
    stripe.pay(invoice)
    assert sorted(read(invoice)[1]) == [("succeeded", 15), ("succeeded", 25)]


def test_one_that_is_only_marked_as_paid_counts(send, read):
    (invoice := send()).update(status="paid")
    assert read(invoice) == (0, [("succeeded", 40)])


def test_a_bank_debit_on_its_way_is_a_pending_payment(stripe, send, read):
    stripe.intent_of(invoice := send())["status"] = "processing"
    assert read(invoice) == (40, [("pending", 40)])


def test_a_bank_debit_that_bounces_is_not_waited_for(stripe, adapter, send):
    intent = stripe.intent_of(send())
    intent["last_payment_error"] = {"message": "No funds."}
    assert adapter.find_payment(payment_of(intent["id"])).status == "failed"


def test_what_the_customers_balance_paid_cannot_be_refunded(adapter, send, customer):
    customer["balance"] = -4000
    with pytest.raises(Refused, match="Credit it"):
        adapter.refund(refund_of(payment_of(send()["id"])), "refund")


@pytest.mark.parametrize("knows_id", [True, False])
def test_it_is_voided_once_though_the_reply_is_lost(stripe, adapter, customer, send, knows_id):
    invoice, stripe.lose = send(), "void"
    asked = invoice_for(customer, provider_ref=invoice["id"] if knows_id else "")
    with pytest.raises(Unavailable):
        adapter.void_invoice(asked, "void")
    adapter.void_invoice(asked, "new-key")
    assert (invoice["status"], sum(path.endswith("void") for path in stripe.posts)) == ("void", 1)


def test_one_that_never_arrived_needs_no_voiding(stripe, adapter, customer):
    assert (adapter.void_invoice(invoice_for(customer), "void"), stripe.posts) == (None, [])


def test_one_that_is_paid_or_being_paid_is_not_voided(stripe, adapter, customer, send):
    asked = invoice_for(customer, provider_ref=(invoice := send())["id"])
    stripe.intent_of(invoice)["status"] = "processing"
    with pytest.raises(Refused, match="on its way"):
        adapter.void_invoice(asked, "void")
    stripe.pay(invoice)
    with pytest.raises(Refused, match="is paid"):
        adapter.void_invoice(asked, "void")


def test_an_imported_one_is_voided_only_if_it_is_the_orders(stripe, adapter, customer):
    stripe.send(invoice := stripe.draft(customer["id"], subtotal=2500))
    with pytest.raises(Refused, match="another customer or amount"):
        adapter.void_invoice(invoice_for(customer, provider_ref=invoice["id"]), "void")
    adapter.void_invoice(invoice_for(customer, provider_ref=invoice["id"], amount=25), "void")
    assert invoice["status"] == "void"
