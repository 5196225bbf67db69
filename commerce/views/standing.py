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
_SUMS = {"net": facts.NET, "received": facts.RECEIVED, "credited": facts.CREDITED}


def of_order(order: Order, now: datetime) -> str:
    owed = order.row.values_list(facts.REFUND_DUE, flat=True).get()
    sentence = _of_status(order, now)
    if owed and order.status not in Order.UNDER_WAY:
        sentence += f" The buyer is owed {money.display(int(owed), order.currency)}."
    return sentence


def _of_status(order: Order, now: datetime) -> str:
    match order.status:
        case Order.Status.FULFILLED:
            loss = "" if order.row.filter(facts.COVERED).exists() else _first(_losses(order))
            return f"It has been fulfilled, but {loss}." if loss else "It has been fulfilled."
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
    found: Any = order.row.values(**_SUMS, **truths).get()
    reasons = _if_payable(order, found) if found["payable"] else _if_unpaid(order, found)
    return _first(reasons)


def _first(reasons: dict[str, object]) -> str:
    return next((words for words, is_so in reasons.items() if is_so), "")


def _losses(order: Order) -> dict[str, object]:
    """What the bank has taken back, or may take."""
    reasons: dict[str, object] = {}
    for payment in order.payments.order_by("pk"):
        name, dispute = f"payment {payment.ref}", payment.dispute
        reasons |= {
            f"the buyer's bank is asking about {name}": dispute == Payment.Dispute.INQUIRY,
            f"{name} is disputed": dispute == Payment.Dispute.OPEN,
            f"the dispute of {name} was lost": payment.charged_back,
            f"the bank has returned {name}": payment.returned_at,
        }
    return reasons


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
        }
    reasons |= _losses(order)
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
        f"the buyer has yet to pay {shown(order.total - found['credited'])}": True,
    }
