"""Import payments and refunds: as the rows of a new order, or as reports on a stored order."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

from django.db import transaction
from django.db.models import Q

from commerce import actions
from commerce.facts.debts import refunds_owed
from commerce.facts.reports import PaymentReport, Report
from commerce.facts.statuses import next_lookup
from commerce.models import Adjustment, Order, Payment
from commerce.records.order_shapes import AdjustmentRecord, OrderRecord, PaymentRecord
from commerce.services import ACCOUNTING
from sweeps.toolkit.actions import routing
from sweeps.toolkit.db import among, insert_all
from sweeps.toolkit.errors import Problem
from sweeps.toolkit.formats import Load
from sweeps.toolkit.text import unknown

Status = Adjustment.Status

# Of several payments with one `provider_ref`, the one whose status is earliest here counts.
_PRECEDENCE = (
    "succeeded",
    "authorized",
    "uncertain",
    "pending",
    "failed",
    "cancelled",
    "duplicate",
)


def report(part: PaymentRecord, record: OrderRecord, now: datetime) -> PaymentReport:
    copied = (
        "ref",
        "status",
        "provider_ref",
        "capture_before",
        "disputed",
        "dispute",
        "dispute_ref",
    )
    return PaymentReport(
        amount=record.minor(part.amount),
        refunded=None if part.refunded is None else record.minor(part.refunded),
        charged_back=None if part.charged_back is None else record.minor(part.charged_back),
        at=min(part.at, now),
        dispute_at=part.dispute_at and min(part.dispute_at, now),
        **{name: getattr(part, name) for name in copied},
    )


def create(parts: Sequence[tuple[str, PaymentRecord, OrderRecord, Order]], load: Load) -> None:
    now = load.context.now
    rows = [(place, _payment(part, record, order, now)) for place, part, record, order in parts]
    connection_id = routing.current(ACCOUNTING, load.workspace.pk) if rows else None
    for _, row in rows:
        row.connection_id = connection_id
    provider_refs = {row.provider_ref for _, row in rows} - {""}
    payments = Payment.objects.filter(workspace=load.workspace)
    declined = payments.filter(actions.duplicates.DECLINED, among("provider_ref", provider_refs))
    declined_refs = set(declined.values_list("provider_ref", flat=True))
    for _, row in rows:
        if row.provider_ref in declined_refs:
            actions.duplicates.take_over(row, row.provider_ref, row.status)
    same_ref = Q(among("provider_ref", provider_refs)) | Q(among("provider_id", provider_refs))
    stored = payments.filter(same_ref).exclude(status=Payment.Status.DUPLICATE)
    counted = {
        name: each
        for each in (stored.select_related("order") if provider_refs else ())
        for name in (each.provider_ref, each.provider_id)
    }
    for place, row in sorted(rows, key=lambda each: _rank(each[1])):
        if not row.provider_ref or row.status == Payment.Status.DUPLICATE:
            continue
        if (original := counted.setdefault(row.provider_ref, row)) is not row:
            actions.duplicates.mark_duplicate(row, original)
            load.outcome.remarks.add(
                place,
                f"payment {row.ref!r} has the provider_ref of payment {original.ref!r} of order "
                f"{original.order.ref!r}, so it is kept as a duplicate, and does not count",
            )
    insert_all([row for _, row in rows])


def create_adjustment(
    part: AdjustmentRecord, record: OrderRecord, order: Order, load: Load
) -> None:
    """The payment keeps the file's `refunded`, unless its succeeded refunds add up to more."""
    row = _adjustment(part, record, order)
    if row.status != Status.DUPLICATE and actions.refunds.find_stored(row):
        row.status = Status.DUPLICATE
    if row.status == Status.IN_PROGRESS:
        actions.adjustments.start_adjustment(row, load.context, imported=True)
        return
    row.save()
    payment = row.payment
    if row.status == Status.SUCCEEDED:
        succeeded = payment.adjustments.filter(status=Status.SUCCEEDED)
        if (listed := sum(succeeded.values_list("amount", flat=True))) > payment.amount:
            raise Problem(f"They refund more than payment {payment.ref!r} was for.")
        payment.row.filter(refunded__lt=listed).update(refunded=listed)


def set_refunds_owed(record: OrderRecord, order: Order, load: Load) -> None:
    """Set what is owed for failed refunds. The file's `refunds_owed` wins over its refund list."""
    if record.refunds_owed or any(each.status == Status.FAILED for each in record.adjustments):
        if record.refunds_owed is None:
            change = -_refunded_since_failing(order)
        else:
            change = record.minor(record.refunds_owed) - refunds_owed(order)
        actions.debts.note_change(order, change, load.context.now, is_unexplained=True)
        actions.debts.recount(order)


def _refunded_since_failing(order: Order) -> int:
    """What each payment's `refunded` rose by after its last failed refund, less listed refunds."""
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
    """Start a new adjustment that is in progress, or record an adjustment's outcome."""
    row, context = _adjustment(part, record, order), load.context
    known = order.adjustments.filter(ref=part.ref).first()
    if known and known.status == Status.FAILED and not part.ended_at:
        return  # Without `ended_at`, the file may be older than the stored failure.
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
            # A refund that cannot be recorded, such as ours under the shop's ref, is ignored.
            with suppress(Problem), transaction.atomic():
                known = actions.refunds.report_refund(row, outcome, context)
    elif part.status == Status.IN_PROGRESS:
        known = known or actions.refunds.find_stored(row)
        if not known:
            row.restock = []
            actions.adjustments.start_adjustment(row, context)
            known = row
    if known and part.status == Status.FAILED and not part.ended_at:
        # The failure has no time, so assume that the file's new refunds came after it.
        stored = set(order.adjustments.values_list("ref", flat=True))
        new = (each.created_at for each in record.adjustments if each.ref not in stored)
        if following := min((at for at in new if at >= part.created_at), default=None):
            order.adjustments.filter(pk=known.pk, ended_at__gt=following).update(ended_at=following)
    if known:
        actions.restocking.restock(known, quantities_by_sku(part.restock), context)


def quantities_by_sku(lines: Sequence[Any]) -> Counter[str]:
    quantities: Counter[str] = Counter()
    for line in lines:
        quantities[line.sku] += line.quantity
    return quantities


def _payment(part: PaymentRecord, record: OrderRecord, order: Order, now: datetime) -> Payment:
    fields = record.stored(part, "disputed") | {
        "refunded": record.minor(part.refunded),
        "charged_back": record.minor(part.charged_back),
        "dispute": part.dispute or (Payment.Dispute.OPEN if part.disputed else ""),
    }
    # A time in the future would make every later report look older.
    for name in ("dispute_at", "refunds_at", "bounced_at", "total_at", "read_at"):
        fields[name] = fields[name] and min(fields[name], now)
    row = Payment(workspace_id=order.workspace_id, order=order, **fields)
    if row.dispute == Payment.Dispute.LOST and part.charged_back is None:
        row.charged_back = row.amount - row.refunded
    row.recheck_at = row.recheck_at or next_lookup(row, now)
    return row


def _rank(payment: Payment) -> tuple[int, int]:
    return _PRECEDENCE.index(payment.status), -payment.refunded


def _adjustment(part: AdjustmentRecord, record: OrderRecord, order: Order) -> Adjustment:
    payments = {each.ref: each for each in order.payments.all()}
    if (paid := payments.get(part.payment)) is None:
        raise Problem(unknown("payment", part.payment, payments))
    fields = record.stored(part, "payment") | {"restock": [dict(each) for each in part.restock]}
    row = Adjustment(workspace_id=order.workspace_id, order=order, payment=paid, **fields)
    if part.refunded_before is None:
        row.refunded_before = paid.refunded
    # The shop may have sent its own key already, as early as the adjustment's creation.
    row.sent_at = row.sent_at or (row.created_at if row.key else None)
    return row
