"""The same story leaves the same order, whichever way its news comes in."""

import pytest

from commerce.facts import orders as facts
from commerce.models import Adjustment, Grant, Order, Payment
from tests.support.product import act, load, run_all, tune
from tests.support.records.commerce import (
    adjustment,
    counters,
    item,
    minutes,
    order,
    payment,
    stock,
)
from tests.support.records.tickets import open_exceptions

LINES = [item(), item("COURSE")]


class ByApi:
    provider_ref = "tx_1"

    def __init__(self, fixture):
        self.api = fixture("api")

    def payment(self, **news):
        self.api.pay(at=minutes(0), **news)

    def refund(self, status):
        self.api.post("/orders/o1/refunds", ref="r1", payment="p1", amount="15", status=status)


class ByImport:
    provider_ref = "tx_1"

    def __init__(self, fixture):
        pass

    def payment(self, **news):
        load(order(lines=LINES, payments=[payment(at=minutes(0), **news)]), flags=["--update"])

    def refund(self, status):
        load(order(lines=LINES, adjustments=[adjustment("15", status=status)]), flags=["--update"])


class ByClick:
    provider_ref = "tx_1"

    def __init__(self, fixture):
        self.client = fixture("sign_in")("operator")

    def payment(self, dispute=None):
        if dispute:
            act(self.client, Payment.objects.get(), "Record a dispute", dispute=dispute, taken=40)
        else:
            act(
                self.client,
                Payment.objects.get(),
                "Record the outcome",
                status="succeeded",
                amount=40,
            )

    def refund(self, status):
        if status == "failed":
            act(self.client, Adjustment.objects.get(), "Record the outcome", status=status)
        else:
            made = {"ref": "r1", "payment": Payment.objects.get().pk, "amount": 15, "how": "made"}
            act(self.client, Order.objects.get(), "Refund", **made)


class ByLookup:
    def __init__(self, fixture):
        self.sandbox = fixture("sandbox")
        self.provider_ref = self.sandbox.pay("pending")["id"]

    def payment(self, **news):
        self.sandbox.pay(**news)

    def refund(self, status):
        self.sandbox.pay(refunded="15.00" if status == "succeeded" else "0")


class ByStripeEvent:
    def __init__(self, fixture):
        self.stripe, self.dispute = fixture("stripe"), None
        self.intent = self.stripe.intent("requires_confirmation", payment_method="pm_good")
        self.provider_ref = self.intent["id"]
        tune("reconciler.reread_settled_payments", mode="paused")

    def payment(self, dispute=None):
        if dispute == "open":
            self.dispute = self.stripe.dispute(self.intent)
        elif dispute:
            self.stripe.decide(self.dispute, dispute)
        else:
            self.stripe.confirm(self.intent)

    def refund(self, status):
        if status == "succeeded":
            self.stripe.refund(self.intent, 1500)
        else:
            self.stripe.bounce(*self.stripe.all("refunds"))


def outcome():
    net, owed = Order.objects.values_list(facts.NET, facts.REFUND_DUE).get()
    told = sorted((each.kind, each.stake) for each in open_exceptions())
    paid = Payment.objects.values_list("refunded", "dispute").get()
    return (*paid, net, owed, Grant.objects.get().status, told)


@pytest.mark.parametrize("way", [ByApi, ByClick, ByImport, ByLookup, ByStripeEvent])
def test_a_sale_a_bounced_refund_and_two_disputes(way, request, travel):
    news = way(request.getfixturevalue)
    pending = payment("pending", provider_ref=news.provider_ref)
    load(stock(), stock("COURSE", grant_days=90), order(due=600, lines=LINES, payments=[pending]))
    failed, disputed = [("refund_failed", 1500)], [("payment_disputed", 4000)]
    story = [
        (news.payment, {}, (0, "", 4000, 0, "active", [])),
        (news.refund, {"status": "succeeded"}, (1500, "", 2500, 0, "active", [])),
        (news.refund, {"status": "failed"}, (0, "", 4000, 1500, "active", failed)),
        (news.payment, {"dispute": "open"}, (0, "open", 0, 0, "active", disputed)),
        (news.payment, {"dispute": "won"}, (0, "won", 4000, 1500, "active", failed)),
        (news.payment, {"dispute": "open"}, (0, "open", 0, 0, "active", disputed)),
        (news.payment, {"dispute": "lost"}, (0, "lost", 0, 0, "expired", disputed)),
    ]
    for tell, what, expected in story:
        tell(**what), travel(hours=3), run_all(2)
        assert outcome() == expected
    assert (Order.objects.get().status, counters()) == ("fulfilled", (9, 0))
