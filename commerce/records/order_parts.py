"""Import and export an order's payments, adjustments and bills."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from commerce import actions
from commerce.models import Adjustment, Bill, Order, Payment
from commerce.records import order_payments
from commerce.records.order_shapes import (
    AdjustmentRecord,
    InstallmentRecord,
    InvoiceRecord,
    OrderRecord,
    PaymentRecord,
    Restocked,
)
from sweeps.toolkit.db import among
from sweeps.toolkit.formats import Entry, Load, Shape
from sweeps.toolkit.text import money

S = TypeVar("S", bound=Shape)
Pairs = Sequence[tuple[Entry[OrderRecord], Order]]

_TOTALS = ("total", "deposit", "balance", "refunds_owed")
_FORGIVEN = ("written_off", "surplus_written_off", "waived")
_PART_AMOUNTS = ("amount", "refunded", "provider_refunded", "charged_back", "refunded_before")


def dump(shape: type[S], row: Any, currency: str, /, **given: Any) -> S:
    """Like `Shape.of`, with the row's amounts in major units."""
    for name in shape.model_fields.keys() & {*_TOTALS, *_FORGIVEN, *_PART_AMOUNTS}:
        if name not in given and (minor := getattr(row, name)) is not None:
            given[name] = money.to_major(minor, currency)
    return shape.of(row, **given)


def part_fields(order: Any) -> dict[str, Any]:
    """The parts of a prefetched order, as the fields of its record."""
    currency = order.currency
    payment_refs = {each.pk: each.ref for each in order.listed_payments}
    invoices = [each for each in order.listed_bills if each.kind == Bill.Kind.INVOICE]
    installments = [each for each in order.listed_bills if each.kind == Bill.Kind.INSTALLMENT]

    def dump_adjustment(row: Adjustment) -> AdjustmentRecord:
        restock = [Restocked(**line) for line in row.restock]
        payment = payment_refs[row.payment_id]
        return dump(AdjustmentRecord, row, currency, payment=payment, restock=restock)

    return {
        "payments": [_dump_payment(each, currency) for each in order.listed_payments],
        "adjustments": [dump_adjustment(each) for each in order.listed_adjustments],
        "invoice": dump(InvoiceRecord, invoices[0], currency) if invoices else None,
        "installments": [dump(InstallmentRecord, each, currency) for each in installments],
    }


def _dump_payment(payment: Payment, currency: str) -> PaymentRecord:
    """A payment that was never disputed is exported without the dispute fields."""
    omitted = dict.fromkeys(() if payment.dispute else ("disputed", "dispute", "charged_back"))
    return dump(PaymentRecord, payment, currency, **omitted)


def create(pairs: Pairs, load: Load) -> None:
    order_payments.create(list(_unclaimed(Payment, pairs, load)), load)
    for place, part, record, order in _unclaimed(Adjustment, pairs, load):
        with load.reporting_problems(place, "adjustments"):
            order_payments.create_adjustment(part, record, order, load)
    Bill.objects.bulk_create(bill for pair in pairs for bill in _bills(*pair, load))


def _unclaimed(
    model: type[Payment] | type[Adjustment], pairs: Pairs, load: Load
) -> Iterator[tuple[str, Any, OrderRecord, Order]]:
    """The payments or adjustments whose ref no other order has. The rest are import errors."""
    name = f"{model._meta.model_name}s"
    refs = [part.ref for entry, _ in pairs for part in getattr(entry.record, name)]
    known = model.objects.filter(among("ref", refs), workspace=load.workspace)
    owners = dict(known.values_list("ref", "order__ref")) if refs else {}
    for entry, order in pairs:
        for index, part in enumerate(getattr(entry.record, name)):
            if (owner := owners.setdefault(part.ref, order.ref)) == order.ref:
                yield entry.place, part, entry.record, order
            else:
                message = f"{name}[{index}].ref: {part.ref!r} belongs to order {owner!r}"
                load.outcome.errors.add(entry.place, message)


def _bills(entry: Entry[OrderRecord], order: Order, load: Load) -> Iterator[Bill]:
    record = entry.record
    amounts = [record.minor(each.amount) for each in record.installments]
    # Installments may exceed the total if the order was amended after they were charged.
    is_open = any(each.status == "scheduled" and not each.sent_at for each in record.installments)
    is_over = not is_open and sum(amounts) > order.total
    if (
        amounts
        and not is_over
        and (mismatch := actions.billing.installments_mismatch(order, amounts))
    ):
        load.outcome.errors.add(entry.place, f"installments: they {mismatch}")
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
