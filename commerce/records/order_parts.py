"""An order's payments, adjustments and bills, between their records and their rows."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from commerce import actions
from commerce.models import Adjustment, Bill, Order, Payment
from commerce.records.order_shapes import (
    AdjustmentRecord,
    InstallmentRecord,
    InvoiceRecord,
    OrderRecord,
    PaymentRecord,
)
from sweeps import money
from sweeps.problems import Problem
from sweeps.records.formats import Entry, Load
from sweeps.records.shapes import Shape
from sweeps.sql import among
from sweeps.text import unknown

S = TypeVar("S", bound=Shape)
Pairs = Sequence[tuple[Entry[OrderRecord], Order]]

_AMOUNTS = ("total", "deposit", "balance", "amount", "refunded", "refunded_before")


def dump(shape: type[S], row: Any, currency: str, /, **given: Any) -> S:
    """Like `Shape.of`, with the row's amounts in major units."""
    for name in filter(shape.model_fields.__contains__, _AMOUNTS):
        if (minor := getattr(row, name)) is not None:
            given[name] = money.to_major(minor, currency)
    return shape.of(row, **given)


def dumped(order: Any) -> dict[str, Any]:
    """The parts of a prefetched order, as the fields of its record."""
    currency, refs = order.currency, {each.pk: each.ref for each in order.listed_payments}
    invoices = [each for each in order.listed_bills if each.kind == Bill.Kind.INVOICE]
    return {
        "payments": [dump(PaymentRecord, each, currency) for each in order.listed_payments],
        "adjustments": [
            dump(AdjustmentRecord, each, currency, payment=refs[each.payment_id])
            for each in order.listed_adjustments
        ],
        "invoice": dump(InvoiceRecord, invoices[0], currency) if invoices else None,
        "installments": [
            dump(InstallmentRecord, each, currency)
            for each in order.listed_bills
            if each.kind == Bill.Kind.INSTALLMENT
        ],
    }


def payment(part: PaymentRecord, record: OrderRecord, order: Order) -> Payment:
    fields = record.stored(part) | {"refunded": record.minor(part.refunded)}
    return Payment(workspace_id=order.workspace_id, order=order, **fields)


def create(pairs: Pairs, load: Load) -> None:
    Payment.objects.bulk_create(payment(*each[1:]) for each in _unclaimed(Payment, pairs, load))
    for place, part, record, order in _unclaimed(Adjustment, pairs, load):
        with load.blaming(place, "adjustments"):
            row = _adjustment(part, record, order)
            if row.status == Adjustment.Status.IN_PROGRESS:
                actions.adjustments.start_adjustment(row, load.context)
            else:
                row.save()
    Bill.objects.bulk_create(bill for pair in pairs for bill in _bills(*pair, load))


def advance_adjustment(
    part: AdjustmentRecord, record: OrderRecord, order: Order, load: Load
) -> None:
    """Start one that is new and in progress, or end one as the shop reports."""
    known = order.adjustments.filter(ref=part.ref)
    if part.status == Adjustment.Status.SUCCEEDED:
        actions.adjustments.complete_adjustments(known, load.context, by_the_shop=True)
    elif part.status == Adjustment.Status.FAILED:
        actions.adjustments.fail_adjustments(known, "The shop reported so.", load.context)
    elif not known.exists():
        actions.adjustments.start_adjustment(_adjustment(part, record, order), load.context)


def _unclaimed(
    model: type[Payment] | type[Adjustment], pairs: Pairs, load: Load
) -> Iterator[tuple[str, Any, OrderRecord, Order]]:
    """The parts whose ref no other order has. The rest are reported."""
    name = f"{model._meta.model_name}s"
    refs = [part.ref for entry, _ in pairs for part in getattr(entry.record, name)]
    known = model.objects.filter(among("ref", refs), workspace=load.workspace)
    owners = dict(known.values_list("ref", "order__ref")) if refs else {}
    for entry, order in pairs:
        for index, part in enumerate(getattr(entry.record, name)):
            if (owner := owners.setdefault(part.ref, order.ref)) == order.ref:
                yield entry.place, part, entry.record, order
            else:
                problem = f"{name}[{index}].ref: {part.ref!r} belongs to order {owner!r}"
                load.outcome.errors.add(entry.place, problem)


def _adjustment(part: AdjustmentRecord, record: OrderRecord, order: Order) -> Adjustment:
    payments = {each.ref: each for each in order.payments.all()}
    if (paid := payments.get(part.payment)) is None:
        raise Problem(unknown("payment", part.payment, payments))
    row = Adjustment(
        workspace_id=order.workspace_id, order=order, payment=paid, **record.stored(part, "payment")
    )
    if part.refunded_before is None:
        row.refunded_before = paid.refunded
    # A key that the shop has chosen may have been used, as long ago as the adjustment was made.
    row.sent_at = row.sent_at or (row.created_at if row.key else None)
    return row


def _bills(entry: Entry[OrderRecord], order: Order, load: Load) -> Iterator[Bill]:
    record = entry.record
    amounts = [record.minor(each.amount) for each in record.installments]
    if amounts and (fault := actions.billing.installments_fault(order, amounts)):
        load.outcome.errors.add(entry.place, f"installments: they {fault}")
    ended = {each.ref for each in record.payments if each.status not in Payment.IN_FLIGHT}
    invoiced = [record.invoice or InvoiceRecord()] if record.invoice or record.billed else []
    for part in record.installments or invoiced:
        kind = Bill.Kind.INSTALLMENT if record.installments else Bill.Kind.INVOICE
        bill = Bill(workspace_id=order.workspace_id, order=order, kind=kind, **record.stored(part))
        bill.amount = order.total if part.amount is None else bill.amount
        bill.due_at = part.due_at or order.created_at
        if bill.key and not bill.sent_at and not (bill.refusals and bill.key in ended):
            bill.sent_at = min(bill.due_at, load.context.now)
        yield bill
