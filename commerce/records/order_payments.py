"""A file's payments and refunds: as the rows of a new order, or as reports about a stored one."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

from django.db import transaction
from django.db.models import Q

from commerce import actions
from commerce.facts.debts import refunds_owed
from commerce.facts.reports import PaymentReport, Report
from commerce.facts.statuses import next_reread
from commerce.models import Adjustment, Order, Payment
from commerce.records.order_shapes import AdjustmentRecord, OrderRecord, PaymentRecord
from sweeps.toolkit.db import among
from sweeps.toolkit.errors import Problem
from sweeps.toolkit.formats import Load
from sweeps.toolkit.text import unknown

Status = Adjustment.Status

# Of several payments with one `provider_ref`, the one that has come furthest counts.
_FURTHEST = ("succeeded", "authorized", "uncertain", "pending", "failed", "cancelled", "duplicate")


def report(part: PaymentRecord, record: OrderRecord, now: datetime) -> PaymentReport:
    same = ("ref", "status", "provider_ref", "capture_before", "disputed", "dispute", "dispute_ref")
    return PaymentReport(
        amount=record.minor(part.amount),
        refunded=None if part.refunded is None else record.minor(part.refunded),
        charged_back=None if part.charged_back is None else record.minor(part.charged_back),
        at=min(part.at, now),
        dispute_at=part.dispute_at and min(part.dispute_at, now),
        **{name: getattr(part, name) for name in same},
    )


def create(parts: Sequence[tuple[str, PaymentRecord, OrderRecord, Order]], load: Load) -> None:
    rows = [
        (place, _payment(part, record, order, load.context.now))
        for place, part, record, order in parts
    ]
    names = {row.provider_ref for _, row in rows} - {""}
    declined = Payment.objects.filter(actions.duplicates.DECLINED, among("provider_ref", names))
    tried_before = set(
        declined.filter(workspace=load.workspace).values_list("provider_ref", flat=True)
    )
    for _, row in rows:
        if row.provider_ref in tried_before:
            actions.duplicates.take_over(row, row.provider_ref, row.status)
    stored = Payment.objects.filter(
        Q(among("provider_ref", names)) | Q(among("provider_id", names)), workspace=load.workspace
    ).exclude(status=Payment.Status.DUPLICATE)
    counted = {
        name: each
        for each in (stored.select_related("order") if names else ())
        for name in (each.provider_ref, each.provider_id)
    }
    for place, row in sorted(rows, key=lambda each: _rank(each[1])):
        if not row.provider_ref or row.status == Payment.Status.DUPLICATE:
            continue
        if (original := counted.setdefault(row.provider_ref, row)) is not row:
            actions.duplicates.set_aside(row, original)
            load.outcome.remarks.add(
                place,
                f"payment {row.ref!r} has the provider_ref of payment {original.ref!r} of order "
                f"{original.order.ref!r}, so it is kept as a duplicate, and does not count",
            )
    Payment.objects.bulk_create(row for _, row in rows)


def create_adjustment(
    part: AdjustmentRecord, record: OrderRecord, order: Order, load: Load
) -> None:
    """The order's totals are as the file gives them, though never less than its list shows."""
    row = _adjustment(part, record, order)
    if row.status != Status.DUPLICATE and actions.refunds.known_as(row):
        row.status = Status.DUPLICATE
    if row.status == Status.IN_PROGRESS:
        actions.adjustments.start_adjustment(row, load.context, as_it_was=True)
        return
    row.save()
    payment = row.payment
    if row.status == Status.SUCCEEDED:
        succeeded = payment.adjustments.filter(status=Status.SUCCEEDED)
        if (listed := sum(succeeded.values_list("amount", flat=True))) > payment.amount:
            raise Problem(f"They refund more than payment {payment.ref!r} was for.")
        payment.row.filter(refunded__lt=listed).update(refunded=listed)


def work_out_debt(record: OrderRecord, order: Order, load: Load) -> None:
    """What the file says is owed for failed refunds stands, whatever its list would come to."""
    if record.refunds_owed or any(each.status == Status.FAILED for each in record.adjustments):
        if record.refunds_owed is None:
            change = -_refunded_since_failing(order)
        else:
            change = record.minor(record.refunds_owed) - refunds_owed(order)
        actions.debts.note_change(order, change, load.context.now, is_unexplained=True)
        actions.debts.recount(order)


def _refunded_since_failing(order: Order) -> int:
    """What a payment's total shows beyond its list, if that came after its last failed refund."""
    found = 0
    for payment in order.payments.all():
        if failed := payment.adjustments.filter(status=Status.FAILED).order_by("created_at").last():
            later = payment.adjustments.filter(
                status=Status.SUCCEEDED, created_at__gte=failed.created_at
            )
            listed = sum(later.values_list("amount", flat=True))
            found += max(payment.refunded - failed.refunded_before - listed, 0)
    return found


def advance_adjustment(
    part: AdjustmentRecord, record: OrderRecord, order: Order, load: Load
) -> None:
    """Start one that is new and in progress, or record how one has ended."""
    row, context = _adjustment(part, record, order), load.context
    known = order.adjustments.filter(ref=part.ref).first()
    if known and known.status == Status.FAILED and not part.ended_at:
        return  # With no time, the file may well be older than the failure.
    if part.status in (Status.SUCCEEDED, Status.FAILED):
        outcome = Report(
            status=part.status,
            reason="The shop reported so.",
            provider_ref=part.provider_ref,
            at=part.ended_at and min(part.ended_at, context.now),
        )
        row.restock = []
        if known:
            this = order.adjustments.filter(pk=known.pk)
            actions.refunds.report_outcome(this, outcome, context, by_the_shop=True)
        else:
            # One that cannot be recorded, such as ours under the shop's ref, is listed as ignored.
            with suppress(Problem), transaction.atomic():
                known = actions.refunds.report_refund(row, outcome, context)
    elif part.status == Status.IN_PROGRESS and not (
        known := known or actions.refunds.known_as(row)
    ):
        row.restock = []
        actions.adjustments.start_adjustment(known := row, context)
    if known and part.status == Status.FAILED and not part.ended_at:
        # A refund that the file brings along with this failure is taken to have followed it.
        stored = set(order.adjustments.values_list("ref", flat=True))
        new = (each.created_at for each in record.adjustments if each.ref not in stored)
        if following := min((at for at in new if at >= part.created_at), default=None):
            order.adjustments.filter(pk=known.pk, ended_at__gt=following).update(ended_at=following)
    back: Counter[str] = Counter()
    for line in part.restock:
        back[line.sku] += line.quantity
    if known:
        actions.restocking.restock(known, back, context)


def _payment(part: PaymentRecord, record: OrderRecord, order: Order, now: datetime) -> Payment:
    fields = record.stored(part, "disputed") | {
        "refunded": record.minor(part.refunded),
        "charged_back": record.minor(part.charged_back),
        "dispute": part.dispute or (Payment.Dispute.OPEN if part.disputed else ""),
    }
    for name in ("dispute_at", "refunds_at", "bounced_at", "total_at", "read_at"):
        fields[name] = fields[name] and min(fields[name], now)  # Or no answer could be newer.
    row = Payment(workspace_id=order.workspace_id, order=order, **fields)
    if row.dispute == Payment.Dispute.LOST and part.charged_back is None:
        row.charged_back = row.amount - row.refunded
    row.recheck_at = row.recheck_at or next_reread(row, now)
    return row


def _rank(payment: Payment) -> tuple[int, int]:
    return _FURTHEST.index(payment.status), -payment.refunded


def _adjustment(part: AdjustmentRecord, record: OrderRecord, order: Order) -> Adjustment:
    payments = {each.ref: each for each in order.payments.all()}
    if (paid := payments.get(part.payment)) is None:
        raise Problem(unknown("payment", part.payment, payments))
    fields = record.stored(part, "payment") | {"restock": [dict(each) for each in part.restock]}
    row = Adjustment(workspace_id=order.workspace_id, order=order, payment=paid, **fields)
    if part.refunded_before is None:
        row.refunded_before = paid.refunded
    # A key that the shop has chosen may have been used, as long ago as the adjustment was made.
    row.sent_at = row.sent_at or (row.created_at if row.key else None)
    return row
