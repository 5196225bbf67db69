"""Where an order stands, in a sentence. What happens next is for the sweeps' own rules to say."""

from datetime import datetime
from typing import Any

from django.db.models import BooleanField, ExpressionWrapper

from commerce.facts import history
from commerce.facts import orders as facts
from commerce.models import Order, Payment
from sweeps import money

_READ = {
    "payable": facts.PAYABLE,
    "paid": facts.PAID,
    "leasing": facts.UNCONFIRMED_LEASE,
    "refunding": facts.REFUNDING,
    "doubted": facts.IN_DOUBT,
}


def of_order(order: Order, now: datetime) -> str:
    match order.status:
        case Order.Status.FULFILLED:
            return "It has been fulfilled."
        case Order.Status.NEEDS_ATTENTION:
            return "It waits for a person, and no sweep voids or fulfills it meanwhile."
        case Order.Status.VOID if order.void_reason == Order.LAPSED:
            return "It is void, because it was not paid by its deadline."
        case Order.Status.VOID:
            return f"It was voided{order.voided_by and ' by '}{order.voided_by}."
    released = " Its stock has been released." if order.released_at else ""
    return f"It is still {order.status} because {_wait(order, now)}.{released}"


def _wait(order: Order, now: datetime) -> str:
    read = _READ | {"old": history.order_needs_approval(now)}
    truths = {name: ExpressionWrapper(each, BooleanField()) for name, each in read.items()}
    found: Any = order.row.values(net=facts.NET, received=facts.RECEIVED, **truths).get()
    reasons = _if_payable(order, found) if found["payable"] else _if_unpaid(order, found)
    return next(words for words, is_so in reasons.items() if is_so)


def _if_payable(order: Order, found: Any) -> dict[str, object]:
    return {
        "a payment is in doubt, or being checked": found["doubted"],
        "the supplier has not confirmed a lease": found["leasing"],
        "a refund is in progress": found["refunding"],
        "it waits for a person's approval": found["old"],
        "it was sent for fulfillment, and no answer has come": order.fulfillment_sent_at,
        "fulfillment has yet to take it": True,
    }


def _if_unpaid(order: Order, found: Any) -> dict[str, object]:
    def shown(amount: int) -> str:
        return money.display(int(amount), order.currency)

    reasons: dict[str, object] = {}
    for payment in order.payments.order_by("pk"):
        reasons |= {
            f"payment {payment.ref} is in doubt": payment.doubt,
            f"the outcome of payment {payment.ref} is not known": payment.status
            in Payment.IN_FLIGHT,
            f"payment {payment.ref} is disputed": payment.dispute in Payment.UNDECIDED,
            f"the dispute of payment {payment.ref} was lost": payment.charged_back,
            f"the bank has returned payment {payment.ref}": payment.returned_at,
        }
    on_account, paid, gone = (
        order.terms == Order.Terms.ON_ACCOUNT,
        found["paid"],
        found["received"] - found["net"],
    )
    return reasons | {
        "it is on account, and the shop has not confirmed it": on_account,
        f"the buyer is owed a refund of {shown(order.refunds_owed)} that failed": paid
        and order.refunds_owed,
        f"it was paid, and then {shown(gone)} was refunded": paid,
        f"the buyer has yet to pay {shown(order.total - found['received'])}": True,
    }
