"""Apply a report to a payment's status, in memory only. An older report never undoes a newer one.

If it is unclear which is newer, `check_at` is set to request a lookup. If money that we count may
be gone, the payment is also put in doubt. docs/money.md lists the allowed changes.

Repeated lookups total about 35 for each payment, where Stripe allows about 500.
"""

from datetime import datetime, timedelta

from commerce.facts.history import LONG_AGO
from commerce.facts.reports import Age, PaymentReport
from commerce.models import Payment
from sweeps.toolkit.errors import Problem

Status = Payment.Status

SOONEST_REREAD, LATEST_REREAD = timedelta(hours=1), timedelta(days=7)
REREAD_FOR = timedelta(days=180)  # Card networks allow a dispute for about 120 days.


def apply_status(payment: Payment, report: PaymentReport, now: datetime) -> None:
    # A stored time in the future is a mistake, and must not make every later report look old.
    since = payment.repeated_at or payment.at
    age = report.age(since if since <= now else None, payment.read_at)
    if age is Age.NEWER and report.read_at:
        payment.doubt = ""
    if report.status == payment.status or {report.status, payment.status} <= {*Payment.ENDED}:
        _apply_repeat(payment, report, age, now)
    elif payment.status in Payment.IN_FLIGHT:
        is_stale = age is Age.OLDER and report.status in Payment.ENDED and not payment.undated
        if report.status != Status.PENDING and not is_stale:
            _adopt(payment, report, now)
    elif payment.status in Payment.ENDED:
        _apply_after_failure(payment, report, age, now)
    elif report.status in Payment.ENDED:
        _apply_failure(payment, report, age, now)
    elif report.status == Status.SUCCEEDED or (
        payment.status == Status.SUCCEEDED and report.read_at and age is Age.NEWER
    ):
        _adopt(payment, report, now)  # A capture, or the provider corrects an early "succeeded".


def _put_in_doubt(payment: Payment, why: str, now: datetime) -> None:
    payment.doubt, payment.check_at = why, now


def next_lookup(payment: Payment, now: datetime) -> datetime | None:
    """Wait as long as the payment has been unchanged, because providers limit lookups."""
    changed_at = max(filter(None, (payment.at, payment.refunds_at, payment.dispute_at)))
    is_over = now - changed_at > REREAD_FOR and payment.dispute not in Payment.UNDECIDED
    if is_over or payment.status not in Payment.RECEIVED:
        return None
    last = min(max(changed_at, payment.read_at or changed_at), now)
    return last + min(max(last - changed_at, SOONEST_REREAD), LATEST_REREAD)


def _apply_repeat(payment: Payment, report: PaymentReport, age: Age, now: datetime) -> None:
    if report.at and report.at > (payment.repeated_at or payment.at):
        payment.repeated_at = report.at
    if report.amount == payment.amount:
        return
    if payment.status == Status.SUCCEEDED and report.read_at and age is Age.NEWER:
        _set_amount(payment, report.amount)
    elif payment.status in Payment.UNSETTLED and (age is Age.NEWER or _is_undated(report)):
        _adopt(payment, report, now)


def _apply_failure(payment: Payment, report: PaymentReport, age: Age, now: datetime) -> None:
    """Apply a report that an authorized or succeeded payment has failed or been cancelled."""
    had_succeeded = payment.status == Status.SUCCEEDED
    if age is Age.NEWER or (age is Age.UNCLEAR and not had_succeeded and not report.read_at):
        _adopt(payment, report, now)
        payment.returned_at = (report.at or report.read_at) if had_succeeded else None
    elif age is Age.UNCLEAR:
        _put_in_doubt(payment, _contradiction(payment.status, report.status), now)
    elif not payment.read_at and (payment.undated or (report.at or now) > payment.at):
        payment.check_at = now  # Older than the last report, but maybe not than the payment.


def _apply_after_failure(payment: Payment, report: PaymentReport, age: Age, now: datetime) -> None:
    """Apply a report to a failed or cancelled payment, which the buyer may have retried."""
    was = payment.status
    if report.status in Payment.IN_FLIGHT:
        # Ignore lookups: some providers call a declined payment pending while it can be retried.
        if age is Age.NEWER and not report.read_at and not payment.returned_at:
            _adopt(payment, report, now)
    elif age is Age.NEWER:
        _adopt(payment, report, now)
    elif report.status == Status.AUTHORIZED or payment.returned_at:
        if age is Age.UNCLEAR:
            payment.check_at = now
    elif age is Age.OLDER and (payment.repeated_at or not payment.undated):
        # This success predates the failure, so the failure was a return.
        payment.returned_at = payment.repeated_at or payment.at
    else:
        is_sure = _is_undated(report) or (age is Age.UNCLEAR and not payment.read_at)
        _adopt(payment, report, now)
        if report.read_at or not is_sure:
            _put_in_doubt(payment, _contradiction(was, report.status), now)


def _adopt(payment: Payment, report: PaymentReport, now: datetime) -> None:
    _set_amount(payment, report.amount)
    payment.status, payment.doubt, payment.returned_at = report.status, "", None
    # If the payment was not looked up for a long time, the change may be old, so keep its date.
    if not (report.read_at and now - (payment.read_at or payment.at) > LONG_AGO):
        payment.at = report.at or report.read_at or now
    payment.undated, payment.repeated_at = report.at is None, None


def _is_undated(report: PaymentReport) -> bool:
    return not (report.at or report.read_at)


def _set_amount(payment: Payment, amount: int) -> None:
    if amount < payment.refunded:
        raise Problem(f"Payment {payment.ref!r} cannot be for less than was refunded of it.")
    payment.amount = amount


def _contradiction(one: str, other: str) -> str:
    return f"It was reported as {one} and as {other}, and nothing shows which came last."
