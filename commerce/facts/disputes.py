"""Apply a report to a payment's dispute fields, in memory only.

A worse state applies unless the report is known to be older. A better state applies only if the
report is known to be newer.
"""

from dataclasses import replace
from datetime import datetime

from commerce.facts.reports import Age, PaymentReport
from commerce.models import Payment

Dispute = Payment.Dispute

_SEVERITY = {"": 0, Dispute.WON: 0, Dispute.INQUIRY: 1, Dispute.OPEN: 2, Dispute.LOST: 3}


def apply_dispute(
    payment: Payment, report: PaymentReport, known_at: datetime | None, now: datetime
) -> None:
    """`known_at` is the payment's `at` before this report, or None for a new payment."""
    if (state := _reported_state(payment, report)) is None:
        return
    # A report that only repeats the payment's own time does not date the dispute.
    is_repeated = report.at and known_at and report.at <= known_at
    at = report.dispute_at or (None if is_repeated else report.at)
    age = replace(report, at=at).age(payment.dispute_at)
    is_another = bool(report.dispute_ref) and payment.dispute_ref not in ("", report.dispute_ref)
    if state == payment.dispute and not is_another:
        payment.dispute_ref = payment.dispute_ref or report.dispute_ref
        if age is Age.NEWER:
            payment.dispute_at = at or payment.dispute_at
            if report.charged_back is not None:
                payment.charged_back = report.charged_back
    elif age is Age.NEWER or (age is Age.UNCLEAR and _is_worse(payment, report, state, is_another)):
        if report.charged_back is not None:
            payment.charged_back = report.charged_back
        elif state == Dispute.LOST:
            payment.charged_back = payment.amount - payment.refunded
        elif payment.dispute == Dispute.LOST and not is_another:
            payment.charged_back = 0
        payment.dispute, payment.dispute_at = state, at or report.read_at or now
        payment.dispute_ref = report.dispute_ref or payment.dispute_ref
    elif age is Age.UNCLEAR:
        payment.check_at = now


def has_worsened(before: Payment, after: Payment) -> bool:
    is_another = before.dispute_ref not in ("", after.dispute_ref)
    return after.disputed and (is_another or _SEVERITY[after.dispute] > _SEVERITY[before.dispute])


def _reported_state(payment: Payment, report: PaymentReport) -> str | None:
    if report.dispute or report.disputed is None:
        return report.dispute
    if report.disputed == payment.disputed:
        return payment.dispute
    return Dispute.OPEN if report.disputed else Dispute.WON


def _is_worse(payment: Payment, report: PaymentReport, state: str, is_another: bool) -> bool:
    if is_another:
        return state in Payment.DISPUTED
    if payment.dispute == Dispute.WON:  # A second dispute, unless this repeats an old report.
        is_repeat = report.at or report.read_at or report.dispute_ref == payment.dispute_ref != ""
        return state in Payment.DISPUTED and not is_repeat
    return not payment.dispute or _SEVERITY[state] > _SEVERITY[payment.dispute]
