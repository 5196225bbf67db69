"""Start refunds and credits.

A payment can have only one in progress, for no more than is left, and none while it is disputed.
"""

from typing import Any

from commerce.actions.goods.obligations import mark_stale
from commerce.actions.limits import check_count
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


def start_adjustment(adjustment: Adjustment, context: Context, *, imported: bool = False) -> None:
    """Save a new adjustment. If it has a `send_at`, ask the runner to send it to Accounting now.

    `imported` marks an imported one. If its payment has since been disputed, returned or refunded,
    the test for an `obstacle` waits until the adjustment is about to be sent.
    """
    order = locked(adjustment.order_row)
    payment = Payment.objects.select_related("order").get(pk=adjustment.payment_id)
    if Adjustment.objects.filter(workspace=payment.workspace_id, ref=adjustment.ref).exists():
        raise Problem(f"This {adjustment.kind} ({adjustment.ref}) has been made already.")
    if payment.adjustments.filter(status=Adjustment.Status.IN_PROGRESS).exists():
        raise InProgress(
            f"A refund of payment {payment.ref!r} is in progress. Let it finish first."
        )
    # An adjustment that was already sent may be in `payment.refunded`, so it skips `obstacle`.
    has_changed = payment.disputed or payment.returned_at or payment.refunds_at
    if adjustment.sent_at is None and not (imported and has_changed):
        if why := obstacle(payment, adjustment.amount):
            raise Problem(why)
        adjustment.refunded_before = payment.refunded
    elif adjustment.refunded_before + adjustment.amount > payment.amount:
        raise Problem(_too_much(payment, payment.amount - adjustment.refunded_before))
    save_new(adjustment)
    if not imported:
        check_count(Adjustment, [adjustment.order_id])
    mark_stale(order, context)
    events.record(adjustment.row, f"{adjustment.kind}.started", context, amount_payload(adjustment))
    if adjustment.send_at:
        coordination.prompt(SENDING, adjustment.row, context)


def obstacle(payment: Payment, amount: int) -> str:
    """Why this amount of the payment cannot be refunded, or "" if it can."""
    if payment.returned_at:
        return f"The bank has returned payment {payment.ref!r}, so it cannot be refunded."
    if payment.status != Payment.Status.SUCCEEDED:
        return f"Payment {payment.ref!r} is {payment.status}, so it cannot be refunded."
    if payment.dispute in Payment.UNDECIDED or (payment.disputed and not payment.left):
        return f"Payment {payment.ref!r} is disputed, so it cannot be refunded."
    return _too_much(payment, payment.left) if amount > payment.left else ""


def prepare_adjustment(adjustment: Adjustment, context: Context) -> str:
    """Mark the adjustment as sent, and return its idempotency key."""
    key = adjustment.key or keys.derive(adjustment.order, "refund", adjustment.ref)
    adjustment.row.update(key=key, sent_at=adjustment.sent_at or context.now)
    return key


def amount_payload(adjustment: Adjustment) -> dict[str, Any]:
    return {"amount": adjustment.amount, "currency": adjustment.order.currency}


def _too_much(payment: Payment, left: int) -> str:
    left_over = money.display(max(left, 0), payment.order.currency)
    return f"Only {left_over} of payment {payment.ref!r} is left to refund."
