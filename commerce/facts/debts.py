"""Compute what an order owes the buyer for refunds that failed.

Changes are replayed by date, so the order in which they were reported does not matter. A refund
that starts while a debt is open counts as an attempt to pay that debt. So a second failure does not
double the debt, and a smaller refund leaves the remainder owed.
"""

from collections.abc import Iterator
from datetime import datetime

from commerce.models import Adjustment, Order, Payment
from sweeps.toolkit.text import LATEST

Step = tuple[datetime, float, int]  # The time, a tie-breaker, and the change to the debt.


def refunds_owed(order: Order) -> int:
    ended = [Adjustment.Status.SUCCEEDED, Adjustment.Status.FAILED]
    refunds = list(order.adjustments.filter(status__in=ended))
    changes = ((each.at, -1 / each.pk, each.amount) for each in order.debt_changes.all())
    owed = 0
    for _, _, change in sorted([*changes, *_refund_steps(refunds), *_bank_steps(order, refunds)]):
        owed = max(owed + change, 0)
    return owed


def _refund_steps(refunds: list[Adjustment]) -> Iterator[Step]:
    for refund in refunds:
        ended_at = refund.ended_at or refund.created_at
        yield min(refund.created_at, ended_at), refund.pk, -refund.amount
        if refund.status == Adjustment.Status.FAILED:
            yield ended_at, refund.pk + 0.5, refund.amount


def _bank_steps(order: Order, refunds: list[Adjustment]) -> Iterator[Step]:
    """Money that the bank returned to the buyer, or may yet return, pays off earlier refunds."""
    for payment in order.payments.all():
        is_whole = payment.returned_at or payment.dispute in Payment.UNDECIDED
        if taken := payment.amount - payment.refunded if is_whole else payment.charged_back:
            at = payment.returned_at or payment.dispute_at or LATEST
            ends = (each.ended_at or at for each in refunds if each.created_at <= at)
            yield max([at, *ends]), float("inf"), -taken
