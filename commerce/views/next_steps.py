"""What the passes will do next to an order. The times are read from their rules, as tuned."""

from collections.abc import Callable, Iterator
from typing import Any

from django.db.models import F

from commerce.actions.goods.fulfillment import PROMPTLY, SAFETY_NET
from commerce.actions.orders import VOIDING
from commerce.facts import orders as facts
from commerce.models import Adjustment, Bill, Hold, Order, Payment
from commerce.views.wording import Line, Voice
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


def _mirror(order: Order) -> str:
    if not order.row.filter(facts.INVOICED).exists():
        return ""  # Its installments say more than a reading of its balance does.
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


def _lease(hold: Hold) -> str:
    return f"ask the supplier to confirm {hold.stock}"


def _reread(payment: Payment) -> str:
    is_disputed = payment.dispute in Payment.UNDECIDED
    return "ask the payment provider about the dispute" if is_disputed else ""


# By pass, what we do to its record. The words are empty for routine work, which is left unsaid.
ACTIONS: dict[str, Callable[[Any], str]] = {
    PROMPTLY: _deliver,
    SAFETY_NET: _deliver,
    RELEASING: lambda order: "put the order's items back on sale",
    VOIDING: lambda order: "void the order",
    "checkout.confirm_placed_leases": _lease,
    "checkout.recover_billing": _bill,
    "checkout.recover_uncertain_payments": lambda payment: (
        f"ask the payment provider about the payment of {_shown(payment)}"
    ),
    "checkout.refresh_stale_mirrors": _mirror,
    "checkout.settle_overdue_authorizations": _settle,
    "reconciler.reread_settled_payments": _reread,
    "reconciler.resume_stale_adjustments": _refund,
}
APPROVALS = {
    "reconciler.watch_old_bills": "Our staff have to approve a bill before it is sent.",
    "reconciler.watch_old_refunds": "Our staff have to approve a refund before it is sent.",
}


def of_order(order: Order, why: Explanation, voice: Voice) -> list[Line]:
    """The next step of each pass, soonest first."""
    by_pass: dict[str, list[Outlook]] = {}
    for outlook in why.coming:
        by_pass.setdefault(outlook.reading.pass_.full_name, []).append(outlook)
    steps = [step for name in ACTIONS if (step := _first_step(by_pass.get(name, [])))]
    steps.sort(key=lambda step: step[0].next_try_at or step[0].reading.due_at or voice.now)
    return [
        *(Line(words) for name, words in APPROVALS.items() if name in by_pass),
        *(voice.step(outlook, action, _unless(order, outlook)) for outlook, action in steps),
        *_void_once_known(order, why, voice),
    ]


def _first_step(outlooks: list[Outlook]) -> tuple[Outlook, str] | None:
    if not outlooks:
        return None
    pass_ = outlooks[0].reading.pass_
    rows = pass_.record_type.records(each.reading.key for each in outlooks)
    records = {str(each.pk): each for each in rows}
    for outlook in outlooks:
        record = records.get(outlook.reading.key)  # An amendment may just have deleted a bill.
        if record and (action := ACTIONS[pass_.full_name](record)):
            return outlook, action
    return None


def _unless(order: Order, outlook: Outlook) -> str:
    if outlook.reading.pass_.full_name not in (VOIDING, RELEASING):
        return ""
    return f", unless {'the deposit' if _has_deposit(order) else 'it'} is paid first"


def _void_once_known(order: Order, why: Explanation, voice: Voice) -> Iterator[Line]:
    """The void that only waits to hear about a payment or an invoice."""
    for outlook in why.others:
        reading = outlook.reading
        is_void = reading.pass_.full_name == VOIDING and reading.unmet <= set(facts.NOTHING_AWAITED)
        if is_void and reading.due_at:
            what = "the deposit" if _has_deposit(order) else "the money"
            reasons, details = voice.obstacles(reading)
            words = f"If it turns out that {what} has not come in, we"
            since = "" if reading.time_has_come else f"no sooner than {voice.time(reading.due_at)}"
            if reasons:
                words += f" are due to void the order{since and ' '}{since}, but {reasons[0]}."
            else:
                words += f" will void the order{since and ', but '}{since}."
            yield Line(words, details)


def _has_deposit(order: Order) -> bool:
    return order.terms == Order.Terms.DEPOSIT and 0 < (order.deposit or 0) < order.total
