"""Describe an order's state and what it waits for. `next_steps` describes what passes will do."""

from typing import Any

from django.db.models import BooleanField, Exists, ExpressionWrapper, Q
from django.utils.text import capfirst

from commerce.actions import flags
from commerce.facts import history
from commerce.facts import orders as facts
from commerce.models import Bill, Order, Payment
from commerce.views.wording import Standing, Wording
from sweeps.toolkit.text import money

_FLAGS = flags.exceptions_about().open_by_record()
_CONDITIONS: dict[str, Q | Exists] = {
    "payable": facts.PAYABLE,
    "paid": facts.PAID,
    "leasing": facts.UNCONFIRMED_LEASE,
    "refunding": facts.REFUNDING,
    "doubted": facts.IN_DOUBT,
    "undecided": facts.IN_DISPUTE,
    "invoiced": facts.INVOICED,
    "declined": Exists(facts.BILLS.filter(status=Bill.Status.REFUSED)),
    "undelivered": Exists(_FLAGS.filter(kind=flags.FULFILLMENT_FAILED)),
    "unsupplied": Exists(_FLAGS.filter(kind=flags.LEASE_REFUSED)),
}
_SUMS = {
    "net": facts.NET,
    "received": facts.RECEIVED,
    "credited": facts.CREDITED,
    "required": facts.REQUIRED,
    "owed": facts.REFUND_DUE,
}
_STAFF_DECIDE = "Our staff have to decide whether to send the order, change it or void it."
_NOT_AGAIN = "The buyer should not make the payment again."
_ONCE_PAID = "We will send the order once it is paid in full."


def of_order(order: Order, wording: Wording) -> Standing:
    conditions = _CONDITIONS | {"old": history.order_needs_approval(wording.now)}
    booleans = {name: ExpressionWrapper(each, BooleanField()) for name, each in conditions.items()}
    found: Any = order.row.values(**_SUMS, **booleans).get()
    match order.status:
        case Order.Status.FULFILLED:
            now, then = _if_fulfilled(order, found)
        case Order.Status.VOID:
            now, then = _if_void(order)
        case Order.Status.NEEDS_ATTENTION:
            now, then = _if_flagged(order, found), _STAFF_DECIDE
        case _ if found["payable"]:
            now, then = _if_payable(order, found)
        case _:
            now, then = _if_unpaid(order, found, wording)
    if order.released_at:
        now += " The order's items are no longer reserved."
    if found["owed"] and order.status not in Order.UNDER_WAY:
        now += f" The buyer is owed {_shown(order, found['owed'])}."
        if not found["refunding"] and order.status not in Order.UNFINISHED:
            then = "Our staff have to start the refund."
    return Standing(now, then)


def _if_fulfilled(order: Order, found: Any) -> Standing:
    if (left := order.total - found["credited"]) <= 0:
        return Standing("The order has been fulfilled.")
    if loss := _loss(order):
        then = "The buyer's bank has yet to decide." if found["undecided"] else ""
        return Standing(f"The order has been fulfilled, but {loss}.", then)
    if found["paid"]:
        return Standing("The order has been fulfilled.")  # The shortfall is only a refund.
    if unknown := _unknown_payment(order):
        return Standing(f"The order has been fulfilled. {unknown}", _NOT_AGAIN)
    left = order.total - found["received"]
    return Standing(f"The order has been fulfilled, and {_shown(order, left)} is left to pay.")


def _if_void(order: Order) -> Standing:
    if order.void_reason == Order.LAPSED:
        return Standing(
            "The order is void, because it was not paid by its deadline.",
            "A late payment brings it back, if its items are still in stock.",
        )
    return Standing("The order was voided, and will not be sent.")


def _if_flagged(order: Order, found: Any) -> str:
    if order.fulfillment_sent_at:
        return "We do not know whether the order went out."
    if found["undelivered"]:
        return "Delivery failed."
    if found["unsupplied"]:
        return "The supplier cannot provide one of the items."
    return "The order is on hold."


def _if_payable(order: Order, found: Any) -> Standing:
    if found["doubted"]:
        then = "We will send the order once it is confirmed."
        return Standing("A payment is being checked.", then)
    if found["leasing"]:
        then = "We will send the order once it has."
        return Standing("The supplier has yet to confirm an item.", then)
    if found["refunding"]:
        return Standing("A refund is in progress.", "The order is not sent until that has ended.")
    if found["old"]:
        then = "We will send it once our staff approve it."
        return Standing("The order waits for approval.", then)
    if order.fulfillment_sent_at:
        return Standing("The order was passed on for delivery, which is not confirmed yet.")
    return Standing("The order is ready to be sent.")


def _if_unpaid(order: Order, found: Any, wording: Wording) -> Standing:
    if unknown := _unknown_payment(order):
        return Standing(unknown, _NOT_AGAIN)
    if loss := _loss(order):
        then = "The order is not sent until the bank has decided."
        return Standing(f"{capfirst(loss)}.", then if found["undecided"] else _STAFF_DECIDE)
    if found["paid"] and order.refunds_owed:
        failed = f"A refund of {_shown(order, order.refunds_owed)} failed, and is still owed."
        return Standing(failed, _STAFF_DECIDE)
    if found["paid"] and order.written_off > order.surplus_written_off:
        return Standing("A refund of the order failed, and was written off.", _STAFF_DECIDE)
    if found["paid"]:
        gone = _shown(order, found["received"] - found["net"])
        return Standing(f"The order was paid, and then {gone} was refunded.", _STAFF_DECIDE)
    if order.terms == Order.Terms.ON_ACCOUNT and order.status == Order.Status.PENDING:
        return Standing("Some of the order's money was refunded, or was to be.", _STAFF_DECIDE)
    if order.terms == Order.Terms.ON_ACCOUNT:
        return Standing("The order is on account.", "We will send it once the shop confirms it.")
    return Standing(_what_is_due(order, found, wording), _how_it_is_paid(order, found, wording))


def _what_is_due(order: Order, found: Any, wording: Wording) -> str:
    left = order.total - found["credited"]
    short = found["required"] - found["credited"]
    due = "is due"
    if order.pay_by:
        due = f"{'is' if order.pay_by > wording.now else 'was'} due by {wording.time(order.pay_by)}"
    if 0 < short < left:
        part = _shown(order, short)
        is_started = found["credited"] > 0
        what = f"The rest of the deposit, {part}," if is_started else f"A deposit of {part}"
        return f"{what} {due}. After that, {_shown(order, left - short)} is left to pay."
    if short > 0 and order.pay_by:
        return f"{_shown(order, left)} {due}."
    deposit = "The deposit is paid, and " if short <= 0 < found["required"] else ""
    return f"{deposit}{_shown(order, left)} is left to pay."


def _how_it_is_paid(order: Order, found: Any, wording: Wording) -> str:
    if order.released_at:
        return "If it is paid while its items are still in stock, we will send it."
    if found["declined"]:
        return "Billing was refused, and we will not try again unless our staff ask."
    if found["invoiced"]:
        return f"The invoice has been sent. {_ONCE_PAID}"
    coming = order.bills.filter(kind=Bill.Kind.INSTALLMENT, due_at__gt=wording.now)
    if not order.billed and (bill := coming.order_by("due_at").first()):
        installment = f"{_shown(order, bill.amount)} {wording.on(bill.due_at)}"
        return f"The shop collects the next installment of {installment}. {_ONCE_PAID}"
    return _ONCE_PAID


def _unknown_payment(order: Order) -> str:
    for payment in order.payments.order_by("pk"):
        if payment.doubt or payment.status in Payment.IN_FLIGHT:
            return f"A payment of {_shown(order, payment.amount)} is not confirmed yet."
    return ""


def _loss(order: Order) -> str:
    """Describe the first payment that the bank has taken back, or may take back."""
    for payment in order.payments.order_by("pk"):
        name = f"the payment of {_shown(order, payment.amount)}"
        if payment.dispute == Payment.Dispute.INQUIRY:
            return f"the buyer's bank is asking about {name}"
        if payment.dispute == Payment.Dispute.OPEN:
            return f"{name} is disputed"
        if payment.charged_back:
            return f"the dispute of {name} was lost"
        if payment.returned_at:
            return f"the bank has returned {name}"
    return ""


def _shown(order: Order, amount: int) -> str:
    return money.display(int(amount), order.currency)
