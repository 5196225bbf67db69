"""How much of a payment has gone back to the buyer.

Three sources speak of the same money, so the largest counts and they are never added: our own list
of refunds, the provider's total, and the shop's total. These functions change a payment in memory,
and their callers save it.
"""

from datetime import datetime
from typing import NamedTuple

from django.db.models import Q, Sum

from commerce.actions.money import debts
from commerce.facts.reports import Age, PaymentReport
from commerce.models import Adjustment, Payment
from sweeps import Context
from sweeps.toolkit.actions import exceptions
from sweeps.toolkit.text import money

REFUND_MISMATCH = "refund_mismatch"

UNKNOWN_TO_PROVIDER = Q(kind=Adjustment.Kind.CREDIT) | Q(outside=True)


class Listed(NamedTuple):
    """The sum of the adjustments that have succeeded."""

    total: int
    off_provider: int  # The part that the provider's total leaves out.


def listed(payment: Payment) -> Listed:
    if not (payment.refunded or payment.refunds_at):
        return Listed(0, 0)
    sums = payment.adjustments.filter(status=Adjustment.Status.SUCCEEDED).aggregate(
        total=Sum("amount", default=0),
        off_provider=Sum("amount", default=0, filter=UNKNOWN_TO_PROVIDER),
    )
    return Listed(int(sums["total"]), int(sums["off_provider"]))


def recount(payment: Payment, at_least: int, now: datetime) -> None:
    """`at_least` is what is known to have gone back, listed or not."""
    payment.refunds_at = now
    ours = listed(payment)
    theirs = (payment.provider_refunded or 0) + ours.off_provider
    payment.refunded = min(max(ours.total, theirs, at_least), payment.amount)


def apply_total(payment: Payment, report: PaymentReport, now: datetime) -> None:
    """Where a shop's dated total and what we know cannot both be right, the provider is asked."""
    total, before, at = report.refunded, payment.refunded, report.at
    if total is None or total > payment.amount:
        return
    if report.read_at or not at:
        _weigh_total(payment, total, report, now)
        return
    # The payment's own time, given again, says nothing about a refund that came later.
    if payment.total_at and payment.at < at < payment.total_at:
        return
    is_newest = at > (payment.total_at or payment.at)
    _weigh_total(payment, total, report, now)
    is_contradicted = is_newest and payment.refunded != total
    if is_contradicted or (payment.refunded > before and has_total_since(payment, at)):
        payment.check_at = now
    payment.total_at = max(at, payment.total_at or at)


def has_total_since(payment: Payment, at: datetime) -> bool:
    """Whether the shop or the provider has given a total that is newer."""
    read_at = None if payment.provider_refunded is None else payment.read_at
    return any(each and each > at for each in (payment.total_at, read_at))


def compare_books(payment: Payment, context: Context) -> None:
    """Call after a fresh read. Tell a person if we count refunds that the provider does not."""
    theirs = payment.provider_refunded or 0
    ours = payment.refunded - listed(payment).off_provider
    if ours <= theirs:
        exceptions.close_for(payment.row, REFUND_MISMATCH, "The totals agree.", context)
        return
    currency = payment.order.currency
    exceptions.open_for(
        payment.row,
        REFUND_MISMATCH,
        f"The provider has refunded {money.display(theirs, currency)} of this payment, but "
        f"{money.display(ours, currency)} counts as refunded here. A refund may have failed, been "
        "recorded twice, or been paid another way. Record its outcome on the order's page.",
        context,
        payload={"amount": ours - theirs, "currency": currency},
        stake=ours - theirs,
    )


def end_mismatch(payment: Payment, context: Context) -> None:
    """A person has put a refund right. The next read shows whether the totals agree."""
    exceptions.close_for(payment.row, REFUND_MISMATCH, "A refund's outcome was recorded.", context)


def _weigh_total(payment: Payment, total: int, report: PaymentReport, now: datetime) -> None:
    """A total that falls is a refund that came back, so the buyer is owed it again."""
    before = payment.refunded
    known = (payment.provider_refunded or 0) if report.read_at else before
    if total != known:
        # Only a refund that came back can make a higher total an old one.
        since = (payment.refunds_at or payment.at) if total < known else payment.bounced_at
        if since and (age := report.age(since)) is not Age.NEWER:
            if age is Age.UNCLEAR:
                payment.check_at = now
            return
    if report.read_at:
        payment.provider_refunded = total
    if total == known:
        return
    recount(payment, before - max(known - total, 0) if report.read_at else total, now)
    payment.refunds_at = max(report.read_at or report.at or now, min(payment.at, now))
    if (fall := before - payment.refunded) > 0:
        payment.bounced_at = payment.refunds_at
        fall = max(fall - _lately_failed(payment), 0)
    debts.note_change(payment.order, fall, payment.refunds_at, is_unexplained=True)


def _lately_failed(payment: Payment) -> int:
    """Refunds that are owed already, and that the last total may still have included."""
    failed = payment.adjustments.filter(status=Adjustment.Status.FAILED)
    lately = failed.filter(ended_at__gte=payment.read_at or payment.at)
    return int(lately.aggregate(sum=Sum("amount", default=0))["sum"])
