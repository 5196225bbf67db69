"""Where an order stands, in a sentence. What happens next is for the sweeps' own rules to say."""

from typing import Any

from django.db.models import BooleanField, ExpressionWrapper

from commerce.facts import orders as facts
from commerce.models import Order, Payment
from sweeps import money

_READ = {"payable": facts.PAYABLE, "leasing": facts.UNCONFIRMED_LEASE, "refunding": facts.REFUNDING}


def of_order(order: Order) -> str:
    match order.status:
        case Order.Status.FULFILLED:
            return "It has been fulfilled."
        case Order.Status.NEEDS_ATTENTION:
            return "It waits for a person, and no sweep voids or fulfills it meanwhile."
        case Order.Status.VOID if order.void_reason == Order.LAPSED:
            return "It is void, because it was not paid by its deadline."
        case Order.Status.VOID:
            return f"It was voided{order.voided_by and ' by '}{order.voided_by}."
    return f"It is still {order.status} because {_wait(order)}."


def _wait(order: Order) -> str:
    truths = {name: ExpressionWrapper(each, BooleanField()) for name, each in _READ.items()}
    found: Any = Order.objects.values(net=facts.NET, **truths).get(pk=order.pk)
    if found["payable"]:
        reasons = {
            "the supplier has not confirmed a lease": found["leasing"],
            "a refund is in progress": found["refunding"],
            "it was sent for fulfillment, and no answer has come": order.fulfillment_sent_at,
        }
        return next(
            (words for words, is_so in reasons.items() if is_so),
            "fulfillment has yet to take it",
        )
    if payment := order.payments.filter(status__in=Payment.IN_FLIGHT).order_by("pk").first():
        return f"the outcome of payment {payment.ref} is not known"
    if order.terms == Order.Terms.ON_ACCOUNT:
        return "it is on account, and the shop has not confirmed it"
    return f"the buyer has yet to pay {money.display(order.total - found['net'], order.currency)}"
