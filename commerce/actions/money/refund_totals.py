"""Work out a payment's `refunded` from our own refunds, the provider's total and the shop's.

All three describe the same money, so the largest counts and they are never added. These functions
change the payment only in memory, for their callers to save. Other rows are written at once.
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
    """The sum of a payment's succeeded adjustments."""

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
    """Set `refunded`. `at_least` is known to be refunded, with or without adjustments for it."""
    payment.refunds_at = now
    sums = listed(payment)
    provider_total = (payment.provider_refunded or 0) + sums.off_provider
    payment.refunded = min(max(sums.total, provider_total, at_least), payment.amount)


def apply_total(payment: Payment, report: PaymentReport, now: datetime) -> None:
    """Apply a report's refund total. If a shop's dated total contradicts ours, request a lookup."""
    total, before, at = report.refunded, payment.refunded, report.at
    if total is None or total > payment.amount:
        return
    if report.read_at or not at:
        _adopt_total(payment, total, report, now)
        return
    # Skip a total older than the stored one, unless it only repeats the payment's own time.
    if payment.total_at and payment.at < at < payment.total_at:
        return
    is_newest = at > (payment.total_at or payment.at)
    _adopt_total(payment, total, report, now)
    is_contradicted = is_newest and payment.refunded != total
    if is_contradicted or (payment.refunded > before and has_total_since(payment, at)):
        payment.check_at = now
    payment.total_at = max(at, payment.total_at or at)


def has_total_since(payment: Payment, at: datetime) -> bool:
    """Whether the shop or the provider has given a refund total later than `at`."""
    read_at = None if payment.provider_refunded is None else payment.read_at
    return any(each and each > at for each in (payment.total_at, read_at))


def compare_totals(payment: Payment, context: Context) -> None:
    """After a lookup, open `refund_mismatch` if we count more refunds than the provider does."""
    at_provider = payment.provider_refunded or 0
    counted = payment.refunded - listed(payment).off_provider
    if counted <= at_provider:
        exceptions.close_for(payment.row, REFUND_MISMATCH, "The totals agree.", context)
        return
    currency = payment.order.currency
    exceptions.open_for(
        payment.row,
        REFUND_MISMATCH,
        f"The provider has refunded {money.display(at_provider, currency)} of this payment, but "
        f"{money.display(counted, currency)} counts as refunded here. A refund may have failed, "
        "been recorded twice, or been paid another way. Record its outcome on the order's page.",
        context,
        payload={"amount": counted - at_provider, "currency": currency},
        stake=counted - at_provider,
    )


def end_mismatch(payment: Payment, context: Context) -> None:
    """A person has corrected a refund. The next lookup shows whether the totals now agree."""
    exceptions.close_for(payment.row, REFUND_MISMATCH, "A refund's outcome was recorded.", context)


def _adopt_total(payment: Payment, total: int, report: PaymentReport, now: datetime) -> None:
    """Adopt `total` unless it is outdated. If it fell, a refund failed and is owed again."""
    before = payment.refunded
    known = (payment.provider_refunded or 0) if report.read_at else before
    if total != known:
        # A higher total can be outdated only if a refund has failed since.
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
    """The sum of failed refunds that are already owed, and that the last total may include."""
    failed = payment.adjustments.filter(status=Adjustment.Status.FAILED)
    lately = failed.filter(ended_at__gte=payment.read_at or payment.at)
    return int(lately.aggregate(sum=Sum("amount", default=0))["sum"])
