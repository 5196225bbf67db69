"""Starting refunds and credits.

A payment has one in progress at a time, none beyond what is left, and none while it is disputed.
"""

from typing import Any

from commerce.actions.goods.obligations import mark_stale
from commerce.facts import keys
from commerce.models import Adjustment, Payment
from sweeps import Context
from sweeps.toolkit.actions import coordination, events
from sweeps.toolkit.db import locked
from sweeps.toolkit.errors import Problem
from sweeps.toolkit.models import save_new
from sweeps.toolkit.text import money

SENDING = "reconciler.resume_stale_adjustments"


class InProgress(Problem):
    code = "refund_in_progress"


def start_adjustment(adjustment: Adjustment, context: Context, *, as_it_was: bool = False) -> None:
    """Save a new adjustment. If it has a `send_at`, Accounting gets it now.

    `as_it_was` is for one that began elsewhere. Its payment is tested when it is about to be sent.
    """
    order = locked(adjustment.order_row)
    payment = Payment.objects.select_related("order").get(pk=adjustment.payment_id)
    if Adjustment.objects.filter(workspace=payment.workspace_id, ref=adjustment.ref).exists():
        raise Problem(f"This {adjustment.kind} ({adjustment.ref}) has been made already.")
    if payment.adjustments.filter(status=Adjustment.Status.IN_PROGRESS).exists():
        raise InProgress(
            f"A refund of payment {payment.ref!r} is in progress. Let it finish first."
        )
    # Once it has been sent, the payment's own total may include it already.
    has_moved_on = payment.disputed or payment.returned_at or payment.refunds_at
    if adjustment.sent_at is None and not (as_it_was and has_moved_on):
        if why := obstacle(payment, adjustment.amount):
            raise Problem(why)
        adjustment.refunded_before = payment.refunded
    elif adjustment.refunded_before + adjustment.amount > payment.amount:
        raise Problem(_too_much(payment, payment.amount - adjustment.refunded_before))
    save_new(adjustment)
    mark_stale(order, context)
    this = Adjustment.objects.filter(pk=adjustment.pk)
    events.record(this, f"{adjustment.kind}.started", context, sum_of(adjustment))
    if adjustment.send_at:
        coordination.prompt(SENDING, this, context)


def obstacle(payment: Payment, amount: int) -> str:
    """Why this much of the payment is not ours to refund, if it is not."""
    if payment.returned_at:
        return f"The bank has returned payment {payment.ref!r}, so it cannot be refunded."
    if payment.status != Payment.Status.SUCCEEDED:
        return f"Payment {payment.ref!r} is {payment.status}, so it cannot be refunded."
    if payment.dispute in Payment.UNDECIDED or (payment.disputed and not payment.left):
        return f"Payment {payment.ref!r} is disputed, so it cannot be refunded."
    return _too_much(payment, payment.left) if amount > payment.left else ""


def prepare_adjustment(adjustment: Adjustment, context: Context) -> str:
    """Return the key to send it under."""
    key = adjustment.key or keys.derive(adjustment.order, "refund", adjustment.ref)
    this = Adjustment.objects.filter(pk=adjustment.pk)
    this.update(key=key, sent_at=adjustment.sent_at or context.now)
    return key


def sum_of(adjustment: Adjustment) -> dict[str, Any]:
    return {"amount": adjustment.amount, "currency": adjustment.order.currency}


def _too_much(payment: Payment, left: int) -> str:
    left_over = money.display(max(left, 0), payment.order.currency)
    return f"Only {left_over} of payment {payment.ref!r} is left to refund."
