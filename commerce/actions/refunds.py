"""Record every report of a refund or credit, from the API, a person, an import or the provider.

A refund that fails, however late, is owed to the buyer. One reported under two refs counts once.

A new refund that `refunded` already covers is not added again, and the provider is asked. Without
Accounting, a person is asked if the two reports are over a day apart. Two refunds with the same
amount and day, and no ids to tell them apart, both count, and open `refund_mismatch`.
"""

from contextlib import AbstractContextManager
from dataclasses import replace
from datetime import datetime, timedelta

from django.db.models import F, QuerySet
from django.db.models.functions import Greatest

from commerce.actions import books, limits
from commerce.actions.fulfillment import start_fulfillment
from commerce.actions.money import corrections, debts, refund_totals
from commerce.actions.money.adjustments import amount_payload, start_adjustment
from commerce.actions.money.lookups import doubt_payments, request_lookup
from commerce.actions.payments import record_changes
from commerce.facts import ledger
from commerce.facts.connections import has_accounting
from commerce.facts.reports import Age, Report
from commerce.facts.statuses import next_lookup
from commerce.models import Adjustment, Order, Payment
from sweeps import Context
from sweeps.toolkit.actions import events, exceptions
from sweeps.toolkit.db import locked, locked_parents
from sweeps.toolkit.errors import Taken
from sweeps.toolkit.models import save_new

Status = Adjustment.Status

ALIKE_WITHIN = timedelta(days=1)


def find_stored(refund: Adjustment) -> Adjustment | None:
    """The stored adjustment with the same `ref`, or else with the same `provider_ref`."""
    stored = Adjustment.objects.filter(workspace=refund.workspace_id)
    known = stored.filter(ref=refund.ref).first() or _counted_as(refund, refund.provider_ref)
    terms = (refund.payment_id, refund.amount, refund.kind)
    if known and (known.payment_id, known.amount, known.kind) != terms:
        name = refund.ref if known.ref == refund.ref else refund.provider_ref
        raise Taken(f"Another refund is named {name!r} already.")
    return known


def report_refund(refund: Adjustment, report: Report, context: Context) -> Adjustment:
    """Record the outcome that the shop or a person reports, creating the refund if it is new."""
    locked(refund.order_row)
    if known := find_stored(refund):
        report_outcome(known.row, report, context, by_the_shop=True)
    else:
        _record_new(refund, report, context)
    return Adjustment.objects.get(pk=(known or refund).pk)


def report_outcome(
    row: QuerySet[Adjustment], report: Report, context: Context, *, by_the_shop: bool = False
) -> None:
    """`by_the_shop` matters because a shop's total includes credits, and a provider's does not."""
    order = locked_parents(Order, row, "order")
    began_earlier = report.at and row.filter(created_at__gt=report.at).update(created_at=report.at)
    adjustment = row.select_related("payment__order").get()
    if report.provider_ref and not adjustment.provider_ref:
        if _counted_as(adjustment, report.provider_ref):
            report = replace(report, status=Status.DUPLICATE)
        row.update(provider_ref=report.provider_ref)
    if report.status != adjustment.status and _may_end(adjustment, report, context):
        _end(adjustment, report, context, by_the_shop=by_the_shop)
    elif began_earlier:
        before = books.snapshot(order)
        books.apply_consequences(order, before, context)


def mark_outside(row: QuerySet[Adjustment], context: Context) -> None:
    """The buyer was paid by other means, so the provider's total does not include this refund."""
    order = locked_parents(Order, row, "order")
    before, payment = books.snapshot(order), row.get().payment
    refunded = payment.refunded
    with _dated(context.now, payment):
        row.update(outside=True)
        refund_totals.recount(payment, refunded, context.now)
        _save(payment, refunded, context)
    books.apply_consequences(order, before, context)


def _counted_as(adjustment: Adjustment, provider_ref: str) -> Adjustment | None:
    same = Adjustment.objects.filter(workspace=adjustment.workspace_id, provider_ref=provider_ref)
    return same.exclude(status=Status.DUPLICATE).order_by("pk").first() if provider_ref else None


def _record_new(refund: Adjustment, report: Report, context: Context) -> None:
    """Save a new refund, without adding it to `refunded` if that total seems to include it."""
    payment = refund.payment = Payment.objects.get(pk=refund.payment_id)
    unlisted = payment.refunded - refund_totals.listed(payment).total
    has_succeeded = report.status == Status.SUCCEEDED
    fits = refund.amount <= unlisted if has_succeeded else refund.amount == unlisted
    is_counted = fits and not refund.outside
    refund.created_at = min(refund.created_at, report.at or refund.created_at)
    refund.refunded_before = payment.refunded - (refund.amount if is_counted else 0)
    refund.status, refund.sent_at = report.status, refund.sent_at or context.now
    if has_succeeded:
        refund.status = Status.IN_PROGRESS
        start_adjustment(refund, context)
        _ask_about_new(refund, is_counted, context)
        if report.at and refund_totals.has_total_since(payment, report.at) and not refund.outside:
            request_lookup(payment.row, context)  # The refund may have failed since then.
    else:
        save_new(refund)
        limits.check_count(Adjustment, [refund.order_id])
    _end(refund, report, context, by_the_shop=True)


def _ask_about_new(refund: Adjustment, is_counted: bool, context: Context) -> None:
    """Ask the provider or a person about a new refund that may conflict with what is stored."""
    payment = refund.payment
    if payment.status != Payment.Status.SUCCEEDED and not payment.returned_at:
        why = f"It is {payment.status} here, and yet a refund of it was reported."
        doubt_payments(payment.row, why, context)
        request_lookup(payment.row, context)
    elif is_counted and has_accounting(payment.row):
        request_lookup(payment.row, context)
    elif is_counted and refund.created_at - (payment.refunds_at or payment.at) > ALIKE_WITHIN:
        message = (
            "A refund was taken to be money that this payment had counted as refunded for over a "
            "day. If it is another refund, record that one too on the order's page."
        )
        _ask_a_person(refund, message, context)
    elif not is_counted and _has_lookalike(refund):
        message = (
            "Two refunds of this payment have the same amount and day, and may be one. If so, "
            "record on the order's page that the second is a duplicate."
        )
        _ask_a_person(refund, message, context)


def _ask_a_person(refund: Adjustment, message: str, context: Context) -> None:
    kind = refund_totals.REFUND_MISMATCH
    exceptions.open_for(refund.payment.row, kind, message, context, stake=refund.amount)


def _has_lookalike(refund: Adjustment) -> bool:
    lookalikes = Adjustment.objects.filter(
        payment=refund.payment_id,
        status=Status.SUCCEEDED,
        kind=refund.kind,
        amount=refund.amount,
        created_at__range=(refund.created_at - ALIKE_WITHIN, refund.created_at + ALIKE_WITHIN),
    )
    return (lookalikes.filter(provider_ref="") if refund.provider_ref else lookalikes).exists()


def _may_end(adjustment: Adjustment, report: Report, context: Context) -> bool:
    """Whether the report may change the status. An older report cannot overturn an outcome."""
    status = report.status
    if adjustment.status == Status.IN_PROGRESS or status == Status.DUPLICATE:
        return True
    if adjustment.status == Status.DUPLICATE or status == Status.IN_PROGRESS:
        return False
    age = report.age(adjustment.ended_at)
    # An undated success, or an answer asked for before the failure, may be older than the failure.
    may_be_old = adjustment.payment.bounced_at or report.read_at
    if age is Age.UNCLEAR and status == Status.SUCCEEDED and may_be_old:
        request_lookup(adjustment.payment.row, context)
        return False
    return age is not Age.OLDER


def _end(adjustment: Adjustment, report: Report, context: Context, *, by_the_shop: bool) -> None:
    """Store the outcome, and update the payment's totals and the order to match."""
    order = locked(adjustment.order_row)
    payment, status = adjustment.payment, report.status
    before, refunded = books.snapshot(order), payment.refunded
    ended_at = report.at or report.read_at or context.now
    with _dated(ended_at, payment):
        adjustment.row.update(status=status, send_at=None, ended_at=ended_at)
        events.record(
            adjustment.row, f"{adjustment.kind}.{status}", context, amount_payload(adjustment)
        )
        if status == Status.SUCCEEDED:
            _add_to_totals(adjustment, by_the_shop, context.now)
            debts.explain_change(payment.order, payment.refunded - refunded - adjustment.amount)
            debts.pay_written_off(payment.order, payment.refunded - refunded, ended_at)
        else:
            _remove_from_totals(adjustment, status, ended_at, context)
        _save(payment, refunded, context)
    why = (report.reason or "No reason given.") if status == Status.FAILED else ""
    books.apply_consequences(order, before, context, why_failed=why)
    start_fulfillment(order, context)


def _dated(at: datetime, payment: Payment) -> AbstractContextManager[None]:
    """The first refund of an undisputed payment changes no row of the Money page."""
    figures = (ledger.REFUNDED, ledger.DISPUTED) if payment.refunded or payment.disputed else ()
    return corrections.dated(at, [payment.order_id], figures)


def _add_to_totals(adjustment: Adjustment, by_the_shop: bool, now: datetime) -> None:
    payment = adjustment.payment
    on_top = adjustment.outside or (adjustment.kind == Adjustment.Kind.CREDIT and not by_the_shop)
    before = payment.refunded if on_top else min(adjustment.refunded_before, payment.refunded)
    refund_totals.recount(payment, max(before + adjustment.amount, payment.refunded), now)


def _remove_from_totals(
    adjustment: Adjustment, status: str, ended_at: datetime, context: Context
) -> None:
    """Take the adjustment out of each total that is known to include it."""
    payment, before = adjustment.payment, adjustment.payment.refunded
    had_succeeded, has_failed = adjustment.status == Status.SUCCEEDED, status == Status.FAILED
    counted = adjustment.amount if had_succeeded else 0
    if has_failed and not had_succeeded and payment.provider_refunded is None:
        rise = before - adjustment.refunded_before  # The shop's total may already include it.
        counted = adjustment.amount if adjustment.sent_at and rise >= adjustment.amount else 0
    if had_succeeded and has_failed and adjustment.is_at_provider and payment.provider_refunded:
        sums = refund_totals.listed(payment)
        if payment.provider_refunded >= sums.total - sums.off_provider + counted:
            payment.provider_refunded -= counted
    refund_totals.recount(payment, before - counted, context.now)
    fall = before - payment.refunded
    in_progress = payment.adjustments.filter(status=Status.IN_PROGRESS)
    in_progress.update(refunded_before=Greatest(F("refunded_before") - fall, 0))
    if has_failed:
        debts.explain_failed_refund(adjustment)
        if counted and not had_succeeded:
            debts.explain_change(payment.order, -counted)
        if counted:
            payment.bounced_at = max(ended_at, payment.bounced_at or ended_at)
        # Close any open exception, so that this failure opens a new one and alerts people again.
        why = "Another refund has failed."
        exceptions.close_for(payment.order_row, debts.REFUND_FAILED, why, context)
    if counted or before > adjustment.refunded_before:
        request_lookup(payment.row, context)


def _save(payment: Payment, refunded_before: int, context: Context) -> None:
    payment.recheck_at = next_lookup(payment, context.now)
    totals = ("refunded", "provider_refunded", "refunds_at", "bounced_at", "recheck_at")
    payment.save(update_fields=totals)
    if payment.refunded != refunded_before:
        record_changes([payment], context)
