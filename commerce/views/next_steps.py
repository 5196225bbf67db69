"""What the passes will do next to an order, with times from their rules and current settings."""

from collections.abc import Callable, Iterator
from typing import Any

from django.db.models import F

from commerce.actions.fulfillment import FULFILL_PAID, FULFILL_STUCK
from commerce.actions.orders import VOIDING
from commerce.facts import orders as facts
from commerce.models import Adjustment, Bill, Order, Payment
from commerce.views.wording import Step, Wording
from sweeps.toolkit.pages import Explanation, Outlook
from sweeps.toolkit.text import money

RELEASING = "reservations.release_stale_reservations"


def _shown(part: Adjustment | Bill | Payment) -> str:
    return money.display(part.amount, part.order.currency)


def _deliver(order: Order) -> str:
    return "check that the order has gone out" if order.fulfillment_sent_at else "send the order"


def _bill(bill: Bill) -> str:
    if bill.sent_at:
        return f"check that the {bill.kind} of {_shown(bill)} has gone through"
    owed = bill.order_row.values_list(F("total") - facts.RECEIVED, flat=True).get()
    amount = money.display(min(bill.amount, int(owed)), bill.order.currency)
    if bill.kind == Bill.Kind.INVOICE:
        return f"send an invoice for {amount}"
    if bill.refusals:
        return f"try the declined installment of {amount} again"
    return f"charge the next installment of {amount}"


def _refresh_balance(order: Order) -> str:
    if not order.row.filter(facts.INVOICED).exists():
        return ""  # The installments' own steps say more than a balance lookup would.
    if order.status == Order.Status.VOID:
        return "check that the invoice has been cancelled"
    return "check whether the invoice has been paid"


def _settle(payment: Payment) -> str:
    if payment.order.status == Order.Status.VOID or payment.cancelling:
        return f"cancel the authorization of {_shown(payment)}"
    return f"collect what is owed from the authorization of {_shown(payment)}"


def _refund(adjustment: Adjustment) -> str:
    name = f"the {adjustment.kind} of {_shown(adjustment)}"
    is_sent = adjustment.sent_at or adjustment.provider_ref
    return f"check that {name} has gone through" if is_sent else f"send {name}"


def _reread(payment: Payment) -> str:
    is_disputed = payment.dispute in Payment.UNDECIDED
    return "ask the payment provider about the dispute" if is_disputed else ""


# For each pass, a function that says what it does to a record. Routine work is left empty, and is
# not shown.
ACTIONS: dict[str, Callable[[Any], str]] = {
    FULFILL_PAID: _deliver,
    FULFILL_STUCK: _deliver,
    RELEASING: lambda order: "put the order's items back on sale",
    VOIDING: lambda order: "void the order",
    "checkout.confirm_placed_leases": lambda hold: f"ask the supplier to confirm {hold.stock}",
    "checkout.recover_billing": _bill,
    "checkout.recover_uncertain_payments": lambda payment: (
        f"ask the payment provider about the payment of {_shown(payment)}"
    ),
    "checkout.refresh_stale_mirrors": _refresh_balance,
    "checkout.settle_overdue_authorizations": _settle,
    "reconciler.reread_settled_payments": _reread,
    "reconciler.resume_stale_adjustments": _refund,
}
APPROVALS = {
    "reconciler.watch_old_bills": "Our staff have to approve a bill before it is sent.",
    "reconciler.watch_old_refunds": "Our staff have to approve a refund before it is sent.",
}


def of_order(order: Order, why: Explanation, wording: Wording) -> list[Step]:
    """The next step of each pass, soonest first."""
    by_pass: dict[str, list[Outlook]] = {}
    for outlook in why.coming:
        by_pass.setdefault(outlook.reading.pass_.full_name, []).append(outlook)
    steps = [step for name in ACTIONS if (step := _first_step(by_pass.get(name, [])))]
    steps.sort(key=lambda step: step[0].next_try_at or step[0].reading.due_at or wording.now)
    return [
        *(Step(words) for name, words in APPROVALS.items() if name in by_pass),
        *(wording.step(outlook, action, _unless(order, outlook)) for outlook, action in steps),
        *_conditional_void(order, why, wording),
    ]


def _first_step(outlooks: list[Outlook]) -> tuple[Outlook, str] | None:
    if not outlooks:
        return None
    pass_ = outlooks[0].reading.pass_
    rows = pass_.record_type.records(each.reading.key for each in outlooks)
    records = {str(each.pk): each for each in rows}
    for outlook in outlooks:
        record = records.get(outlook.reading.key)  # An amendment may have just deleted a bill.
        if record and (action := ACTIONS[pass_.full_name](record)):
            return outlook, action
    return None


def _unless(order: Order, outlook: Outlook) -> str:
    if outlook.reading.pass_.full_name not in (VOIDING, RELEASING):
        return ""
    return f", unless {'the deposit' if _has_deposit(order) else 'it'} is paid first"


def _conditional_void(order: Order, why: Explanation, wording: Wording) -> Iterator[Step]:
    """The step that voids the order, if it waits only for a payment's or invoice's outcome."""
    for outlook in why.others:
        reading = outlook.reading
        is_void = reading.pass_.full_name == VOIDING and reading.unmet <= set(facts.NOTHING_AWAITED)
        if is_void and (at := reading.due_at):
            what = "the deposit" if _has_deposit(order) else "the money"
            reasons, details = wording.obstacles(reading)
            words = f"If it turns out that {what} has not come in, we"
            since = "" if reading.time_has_come else f" no sooner than {wording.time(at)}"
            if reasons:
                words += f" are due to void the order{since}, but {reasons[0]}."
            else:
                words += f" will void the order, but{since}." if since else " will void the order."
            yield Step(words, details)


def _has_deposit(order: Order) -> bool:
    return order.terms == Order.Terms.DEPOSIT and 0 < (order.deposit or 0) < order.total
