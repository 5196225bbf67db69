from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from django.db.models import Prefetch, QuerySet

from commerce import actions
from commerce.models import Order, OrderLine, Payment
from commerce.models.holds import HoldStatus
from commerce.models.orders import Obligation, OrderStatus
from commerce.records import holdings
from commerce.records.holdings import Holding, HoldingRecord
from commerce.records.order_shapes import OrderRecord, PaymentRecord
from sweeps import events, money
from sweeps.problems import Problem
from sweeps.records.formats import Entry, Importable, Load
from sweeps.sql import among

FLAGGED = "The shop reported that this order needs attention."

# A line's hold and obligation, where its order's status implies them.
_FINISHED = {
    OrderStatus.FULFILLED: (HoldStatus.CONFIRMED, Obligation.FULFILLED),
    OrderStatus.VOID: (HoldStatus.RELEASED, Obligation.CANCELLED),
}
_UNFINISHED = (HoldStatus.ACTIVE, Obligation.BLOCKED)


class Orders(Importable[Order, OrderRecord]):
    name = "order"
    model = Order
    shape = OrderRecord

    def rows(self) -> QuerySet[Order]:
        payments = Prefetch("payments", Payment.objects.order_by("pk"), "listed_payments")
        return Order.objects.prefetch_related(holdings.prefetch("lines", OrderLine), payments)

    def dump(self, row: Any) -> OrderRecord:
        def major(minor: int) -> Decimal:
            return money.to_major(minor, row.currency)

        return OrderRecord.of(
            row,
            total=major(row.total),
            deposit=None if row.deposit is None else major(row.deposit),
            lines=[HoldingRecord.of(line, **holdings.dumped(line)) for line in row.listed],
            payments=[
                PaymentRecord.of(each, amount=major(each.amount), refunded=major(each.refunded))
                for each in row.listed_payments
            ],
        )

    def goes_first(self, record: OrderRecord) -> bool:
        return record.status == OrderStatus.VOID

    def create(self, entries: Sequence[Entry[OrderRecord]], load: Load) -> None:
        orders = Order.objects.bulk_create(_order(entry.record, load) for entry in entries)
        pairs = list(zip(entries, orders, strict=True))
        holdings.create([each for pair in pairs for each in _holdings(*pair)], load)
        _create_payments(pairs, load)
        created = Order.objects.filter(among("pk", (order.pk for order in orders)))
        events.record(created.order_by("pk"), "order.imported", load.context)
        actions.flag_orders(
            created.filter(status=OrderStatus.NEEDS_ATTENTION), FLAGGED, load.context
        )
        actions.flag_refunds(created, load.context)

    def advance(self, entry: Entry[OrderRecord], row: Order, load: Load) -> None:
        record, order = entry.record, Order.objects.filter(pk=row.pk)
        # Whether an order has lapsed is the sweep's to say: it may have been paid since. The
        # shop's own void comes before the payments, which would otherwise revive the order.
        if load.update and record.status == OrderStatus.VOID and record.void_reason != Order.LAPSED:
            with load.blaming(entry.place, "status"):
                reason = record.void_reason or "reported by the shop"
                actions.void_orders(order, reason, load.context)
        if record.payments:
            with load.blaming(entry.place, "payments"):
                if record.currency != row.currency:
                    raise Problem(
                        f"They are in {record.currency}, but the order is in {row.currency}."
                    )
                reports = [_payment(payment, record, row) for payment in record.payments]
                actions.report_payments(order, reports, load.context)
        if load.update and record.pay_by:
            actions.extend_orders(order, record.pay_by, load.context)
        if load.update and record.status != row.status:
            with load.blaming(entry.place, "status"):
                _move_forward(row, record, load)


def _move_forward(row: Any, record: OrderRecord, load: Load) -> None:
    order = Order.objects.filter(pk=row.pk)
    match record.status:
        case OrderStatus.PENDING:
            actions.confirm_orders(order, load.context)
        case OrderStatus.NEEDS_ATTENTION:
            actions.flag_orders(order, FLAGGED, load.context)
        case OrderStatus.FULFILLED:
            actions.mark_fulfilled(order, load.context, _codes(row.listed, record.lines))


def _codes(stored: list[Any], reported: list[HoldingRecord]) -> dict[int, list[str]]:
    """The reported codes by the id of their stored line, which the SKU finds."""
    lines, codes = list(stored), {}
    for each in reported:
        if line := next((line for line in lines if line.sku == each.sku), None):
            lines.remove(line)
        if each.codes and (line is None or len(each.codes) > line.quantity):
            raise Problem(f"The order has no line for {len(each.codes)} codes of {each.sku!r}.")
        if each.codes and line:
            codes[line.pk] = each.codes
    return codes


def _order(record: OrderRecord, load: Load) -> Order:
    fields = {name: value for name, value in record if name not in ("lines", "payments")}
    fields["total"] = record.minor(record.total)
    fields["deposit"] = None if record.deposit is None else record.minor(record.deposit)
    return Order(workspace=load.workspace, **fields)


def _holdings(entry: Entry[OrderRecord], order: Order) -> list[Holding]:
    usual, obligation = _FINISHED.get(entry.record.status, _UNFINISHED)
    return [
        Holding(
            entry.place,
            f"lines[{index}]",
            line,
            OrderLine(
                workspace=order.workspace,
                order=order,
                quantity=line.quantity,
                obligation=obligation,
            ),
            line.hold or usual,
            order.created_at,
        )
        for index, line in enumerate(entry.record.lines)
    ]


def _payment(payment: PaymentRecord, record: OrderRecord, order: Order) -> Payment:
    amounts = {"amount": record.minor(payment.amount), "refunded": record.minor(payment.refunded)}
    return Payment(workspace_id=order.workspace_id, order=order, **dict(payment) | amounts)


def _create_payments(pairs: Sequence[tuple[Entry[OrderRecord], Order]], load: Load) -> None:
    refs = (payment.ref for entry, _ in pairs for payment in entry.record.payments)
    known = Payment.objects.filter(among("ref", refs), workspace=load.workspace)
    owners = dict(known.values_list("ref", "order__ref"))
    payments = []
    for entry, order in pairs:
        for index, payment in enumerate(entry.record.payments):
            if (owner := owners.setdefault(payment.ref, order.ref)) == order.ref:
                payments.append(_payment(payment, entry.record, order))
            else:
                problem = f"payments[{index}].ref: {payment.ref!r} belongs to order {owner!r}"
                load.outcome.errors.add(entry.place, problem)
    Payment.objects.bulk_create(payments)
