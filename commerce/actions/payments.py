"""Record every report of a payment, whether from the API, a person, an import or the provider.

A reported payment is always recorded, however late. Stock is never oversold to honor it.
"""

from collections.abc import Collection, Mapping, Sequence
from copy import copy
from datetime import datetime
from functools import cached_property
from operator import attrgetter
from typing import Any

from django.db.models import QuerySet

from commerce.actions import books, limits, reversals
from commerce.actions.money import corrections, duplicates, refund_totals
from commerce.actions.money.installments import installment_keys, update_installment
from commerce.actions.money.known_payments import KnownPayments
from commerce.actions.money.lookups import request_lookup
from commerce.facts import disputes, ledger, statuses
from commerce.facts.history import LONG_AGO
from commerce.facts.reports import Age, PaymentReport
from commerce.models import Adjustment, Order, Payment
from commerce.services import ACCOUNTING
from sweeps import Context
from sweeps.toolkit.actions import events, routing
from sweeps.toolkit.db import id_list, locked

# A report that changes none of these fields writes no event.
_tracked_fields = attrgetter(
    "status", "amount", "refunded", "returned_at", "doubt", "dispute", "dispute_ref", "charged_back"
)
_DATES = ("at", "returned_at", "refunds_at", "dispute_at")
_counted_fields = attrgetter("status", "amount", "refunded", "dispute", "charged_back", *_DATES)


def report_payments(
    reports: Mapping[Order, Sequence[PaymentReport]], context: Context
) -> QuerySet[Order]:
    """Record the reports in order, then update each order once. Return the orders that changed.

    The orders must belong to one workspace.
    """
    if not any(reports.values()):
        return id_list(Order, [])
    before = books.snapshot(locked(id_list(Order, (order.pk for order in reports))))
    batch = _Batch(reports, context)
    for order, of_order in reports.items():
        for report in of_order:
            batch.record(order, report)
    batch.save()
    if batch.grown:
        limits.check_count(Payment, batch.grown)
    changed = id_list(Order, sorted({payment.order_id for _, payment in batch.changes}))
    if batch.changes:
        books.apply_consequences(changed, before, context)
    for known, payment in batch.changes:
        if payment.returned_at and not known.returned_at:
            reversals.record_return(payment, context)
    return changed


def find_stored(order: Order, ref: str, provider_ref: str) -> Payment | None:
    return KnownPayments(order.workspace_id, [ref], [provider_ref]).find(order, ref, provider_ref)


def claim_listed(order: Order, provider_refs: Collection[str], context: Context) -> set[str]:
    """The account that bills the order lists these payments. Return the names of all the others'.

    The shop may report an old invoice's payment after the workspace has changed its account. So a
    listed payment moves here, unless its own account has answered for it.
    """
    others = order.payments.exclude(connection=context.connection)
    others.filter(provider_ref__in=provider_refs, read_at=None).update(
        connection=context.connection
    )
    return {name for names in others.values_list("ref", "provider_ref") for name in names if name}


def mark_cancelling(payment: Payment) -> None:
    """From now on the authorization does not count as received, so it cannot revive its order."""
    payment.row.update(cancelling=True)


def record_changes(payments: Sequence[Payment], context: Context) -> None:
    payloads = [(payment.order_id, _payload(payment)) for payment in payments]
    events.record_each(Order, payloads, "payment.reported", context)


class _Batch:
    """Applies reports in memory, and writes the payments and their events together.

    A rare step, such as a dispute, works on the database. Everything is saved before such a step,
    so it sees the earlier reports, and its events follow theirs.
    """

    def __init__(self, reports: Mapping[Order, Sequence[PaymentReport]], context: Context) -> None:
        [workspace_id] = {order.workspace_id for order in reports}
        every = [report for of_order in reports.values() for report in of_order]
        self.context, self.workspace_id = context, workspace_id
        self.known = KnownPayments(
            workspace_id, {each.ref for each in every}, {each.provider_ref for each in every}
        )
        self.installments = installment_keys([order.pk for order in reports])
        self.changes: list[tuple[Payment, Payment]] = []  # Each payment, before and after.
        self.without_event: list[Payment] = []
        self.grown: set[int] = set()  # The orders given a payment by anyone but the provider.

    @cached_property
    def _current_connection_id(self) -> int | None:
        return routing.current(ACCOUNTING, self.workspace_id)

    def save(self) -> None:
        self.known.save()
        record_changes(self.without_event, self.context)
        self.without_event = []

    def record(self, order: Order, report: PaymentReport) -> None:
        if (before := self._find(order, report)) is None:
            return
        payment, now = copy(before), self.context.now
        payment.order = order
        payment.check_at = None  # Cleared for a moment, to see whether `_apply` requests a lookup.
        _apply(payment, report, now)
        if not before.pk or before.status != payment.status:
            payment.recovered = (
                bool(self.context.run) and payment.status == Payment.Status.SUCCEEDED
            )
        wants_lookup, payment.check_at = payment.check_at, before.check_at
        original = duplicates.identify(payment, report, self.known)
        # Never postpone the routine lookup here: unlike this report, it also covers the refunds.
        due = statuses.next_lookup(payment, now)
        payment.recheck_at = due and min(due, payment.recheck_at or due)
        self._replace(before, payment)
        if original and original.order_id == order.pk:
            self._request_lookup(original)
        if wants_lookup:
            self._request_lookup(payment)
        elif _is_fresh_total(before, payment, report):
            self.save()
            refund_totals.compare_totals(payment, self.context)
        got_provider_ref = before.provider_ref != payment.provider_ref and not report.read_at
        if not before.pk or got_provider_ref or _tracked_fields(before) != _tracked_fields(payment):
            self._record_change(before, payment, report.reason)

    def _find(self, order: Order, report: PaymentReport) -> Payment | None:
        """The payment that the report is about, or None for a duplicate that stays one."""
        stored = self.known.find(order, report.ref, report.provider_ref)
        if stored is None:
            if not report.read_at:
                self.grown.add(order.pk)
            payment = _new(order, report, self.context.now)
            if report.read_at:  # It is at the account that has just told us of it.
                payment.connection = self.context.connection
            else:
                payment.connection_id = self._current_connection_id
            return payment
        if self.known.is_unsaved(stored):
            self.save()
        if stored.status != Payment.Status.DUPLICATE:
            return stored
        self.save()
        duplicate = copy(stored)
        counts_again = duplicates.reclaim(duplicate, report)
        self.known.read([stored.ref], [stored.provider_id or stored.provider_ref])
        return duplicate if counts_again else None

    def _replace(self, before: Payment, payment: Payment) -> None:
        was_counted = before.status == Payment.Status.SUCCEEDED or before.returned_at
        if not (before.pk and was_counted) or _counted_fields(before) == _counted_fields(payment):
            self.known.replace(payment)
            return
        self.known.save()
        at = _changed_at(before, payment) or self.context.now
        with corrections.dated(at, [payment.order_id], ledger.OF_PAYMENTS):
            self.known.replace(payment)
            self.known.save()

    def _request_lookup(self, payment: Payment) -> None:
        self.save()
        request_lookup(payment.row, self.context)
        self.known.read([payment.ref])

    def _record_change(self, before: Payment, payment: Payment, reason: str) -> None:
        self.changes.append((before, payment))
        self.without_event.append(payment)
        has_new_status = not before.pk or before.status != payment.status
        if has_new_status and (payment.order_id, payment.ref) in self.installments:
            self.save()
            update_installment(payment, self.context, reason)
        if before.disputed or payment.disputed:
            self.save()
            reversals.record_dispute(before, payment, self.context)


def _changed_at(before: Payment, after: Payment) -> datetime | None:
    """A report that only repeats the payment's own time does not date the change."""
    new = (at for name in _DATES if (at := getattr(after, name)) != getattr(before, name))
    return max((at for at in new if at and at > before.at), default=None)


def _payload(payment: Payment) -> dict[str, Any]:
    payload = {
        "payment": payment.ref,
        "status": payment.status,
        "amount": payment.amount,
        "refunded": payment.refunded,
        "currency": payment.order.currency,
    }
    extra = {name: value for name in ("dispute", "doubt") if (value := getattr(payment, name))}
    return payload | extra


def _new(order: Order, report: PaymentReport, now: datetime) -> Payment:
    # On an order that was not looked up for a long time, a newly found payment may be old.
    followed_at = order.balance_at or order.created_at
    found_at = followed_at if report.read_at and now - followed_at > LONG_AGO else report.read_at
    return Payment(
        workspace_id=order.workspace_id,
        order=order,
        ref=report.ref,
        status=report.status,
        amount=report.amount,
        at=report.at or found_at or now,
        undated=report.at is None,
    )


def _apply(payment: Payment, report: PaymentReport, now: datetime) -> None:
    known_at = payment.at if payment.pk else None
    if payment.pk:
        statuses.apply_status(payment, report, now)
        refund_totals.apply_total(payment, report, now)
    else:
        payment.refunded = report.refunded or 0
        payment.provider_refunded = report.refunded if report.read_at else None
        payment.total_at = None if report.refunded is None else report.at
    disputes.apply_dispute(payment, report, known_at, now)
    if report.refunding and not _has_own_refund_in_flight(payment):
        payment.doubt = Payment.BEING_REFUNDED
    if report.read_at:
        payment.capture_before = report.capture_before or payment.capture_before
        payment.read_at = max(report.read_at, payment.read_at or report.read_at)
    payment.capture_before = payment.capture_before or report.capture_before


def _has_own_refund_in_flight(payment: Payment) -> bool:
    sent = Adjustment.objects.filter(payment=payment.pk or 0, sent_at__isnull=False)
    return sent.filter(status=Adjustment.Status.IN_PROGRESS).exists()


def _is_fresh_total(before: Payment, payment: Payment, report: PaymentReport) -> bool:
    """Whether the provider just gave a refund total, and refunds changed since the last lookup."""
    has_refunds = payment.refunded or payment.refunds_at
    if not report.read_at or report.refunded is None or not has_refunds:
        return False
    changed_at = payment.refunds_at
    has_changed = not before.read_at or (changed_at is not None and changed_at >= before.read_at)
    # A total that was reported late is dated before the last lookup, but it sets `check_at`.
    return (has_changed or bool(before.check_at)) and report.age(changed_at) is Age.NEWER
