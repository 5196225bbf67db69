"""Import and export orders. An update changes a stored order only through the actions."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from django.db.models import F, Prefetch, Q, QuerySet

from commerce import actions
from commerce.facts import orders as facts
from commerce.models import Adjustment, Bill, Hold, Order, OrderLine, Payment
from commerce.models.holds import HoldStatus, LeaseStatus
from commerce.models.orders import Obligation, OrderStatus
from commerce.records import external, holdings, order_parts, order_payments
from commerce.records.holdings import Holding
from commerce.records.order_shapes import LineRecord, OrderRecord, metadata_excess
from commerce.records.stock import NOTE, stock_named
from commerce.services import ACCOUNTING, FULFILLMENT
from sweeps.toolkit.actions import events, routing
from sweeps.toolkit.db import among, locked, matching
from sweeps.toolkit.errors import Problem
from sweeps.toolkit.formats import Entry, Importable, Load, fields

FLAGGED = "The shop reported that this order needs attention."
FLAGGED_EXTERNAL = (
    "The system that this order came from has shipped, held or refunded part of it. Finish it "
    "there, and import it again."
)

_PARTS = ("lines", "payments", "adjustments", "invoice", "installments")
_APPLY_ORDER = ("failed", "succeeded", "duplicate", "in_progress")
_HOLD_STATUSES = {
    OrderStatus.FULFILLED: HoldStatus.CONFIRMED,
    OrderStatus.VOID: HoldStatus.RELEASED,
}
_SENDABLE = Q(status=OrderStatus.NEEDS_ATTENTION) | (facts.UNDER_WAY & facts.PAYABLE)


class Orders(Importable[Order, OrderRecord]):
    name = "order"
    model = Order
    shape = OrderRecord
    children = ("lines", "payments", "adjustments", "bills")

    def rows(self) -> QuerySet[Order]:
        return Order.objects.prefetch_related(
            holdings.prefetch("lines", OrderLine),
            Prefetch("payments", Payment.objects.order_by("pk"), "listed_payments"),
            Prefetch("adjustments", Adjustment.objects.order_by("pk"), "listed_adjustments"),
            Prefetch("bills", Bill.objects.order_by("due_at", "pk"), "listed_bills"),
        )

    def dump(self, row: Any) -> OrderRecord:
        lines = [*map(_dump_line, row.listed), *_dump_unstocked(row)]
        parts = order_parts.part_fields(row) | {"lines": lines}
        if not row.refunds_owed and all(each.status != "failed" for each in row.listed_adjustments):
            parts["refunds_owed"] = None  # Exported only where an import would assume a debt.
        return order_parts.dump(OrderRecord, row, row.currency, **parts)

    def excess(self, record: dict[str, Any]) -> Iterator[str]:
        for name in _PARTS:
            if isinstance(parts := record.get(name), list) and len(parts) > fields.MOST_CHILDREN:
                yield f"{name}: should have at most {fields.MOST_CHILDREN} items, not {len(parts)}"
        if record.get("metadata") and (why := metadata_excess(record["metadata"])):
            yield f"metadata: {why}"

    def derived(self, row: Order) -> tuple[str, ...]:
        return ("fulfilled_at", "voided_at", "void_reason") if row.external else ()

    def complete(
        self, entries: external.Entries, stored: Mapping[Any, Order], load: Load
    ) -> external.Entries:
        return external.complete(entries, stored, load)

    def goes_first(self, record: OrderRecord) -> bool:
        return record.status == OrderStatus.VOID

    def create(self, entries: Sequence[Entry[OrderRecord]], load: Load) -> None:
        # Whatever the file says was billed or sent is at the workspace's current accounts.
        accounts = {
            "billing_connection_id": routing.current(ACCOUNTING, load.workspace.pk),
            "fulfillment_connection_id": routing.current(FULFILLMENT, load.workspace.pk),
        }
        orders = Order.objects.bulk_create(_order(each.record, load, accounts) for each in entries)
        pairs = list(zip(entries, orders, strict=True))
        created = Order.objects.filter(among("pk", (order.pk for order in orders)))
        events.record(created.order_by("pk"), "order.imported", load.context)
        wanted = [each for pair in pairs for each in _holdings(*pair)]
        holdings.create(wanted, load)
        order_parts.create(pairs, load)
        flagged = created.filter(status=OrderStatus.NEEDS_ATTENTION)
        # The shop may have sent its own key already, as early as the order's creation.
        keyed = matching(created, _SENDABLE, ~Q(fulfillment_key=""), fulfillment_sent_at=None)
        keyed.update(fulfillment_sent_at=F("created_at"))
        actions.flags.flag_orders(flagged.filter(external=False), FLAGGED, load.context)
        if any(entry.record.external for entry in entries):
            actions.flags.flag_orders(flagged.filter(external=True), FLAGGED_EXTERNAL, load.context)
        for entry, order in pairs:
            order_payments.set_refunds_owed(entry.record, order, load)
        actions.debts.flag_debts(created, load.context)
        for returned in Payment.objects.filter(order__in=created, returned_at__isnull=False):
            actions.reversals.flag_return(returned, load.context)
        actions.reversals.flag_disputes(Payment.objects.filter(order__in=created), load.context)
        unmirrored = created.filter(balance_at=None, balance_due_at=None)
        actions.billing.flag_mirrors(unmirrored, load.context)
        # Compute each line's obligation now, unless the line was exported as stale.
        stale = (each.row.pk for each in wanted if each.row.pk and each.record.stale_at)
        lines = OrderLine.objects.filter(~among("pk", stale), order__in=created)
        actions.obligations.refresh(lines)

    def advance(self, entry: Entry[OrderRecord], row: Order, load: Load) -> None:
        record, order = entry.record, Order.objects.filter(pk=row.pk)
        # Only the sweep voids an order as lapsed, since it may have been paid after the export.
        # Apply the shop's own void before the payments, which would otherwise revive the order.
        if load.update and record.status == OrderStatus.VOID and record.void_reason != Order.LAPSED:
            with load.reporting_problems(entry.place, "status"):
                reason = record.void_reason or "reported by the shop"
                actions.orders.void_orders(order, reason, load.context)
        if load.update and record.currency == row.currency:
            with load.reporting_problems(entry.place, "lines"):
                _amend(row, record, load)
        if parts := [each for each in record.payments if each.status != Payment.Status.DUPLICATE]:
            with load.reporting_problems(entry.place, "payments"):
                if record.currency != row.currency:
                    raise Problem(
                        f"They are in {record.currency}, but the order is in {row.currency}."
                    )
                reports = [order_payments.report(each, record, load.context.now) for each in parts]
                actions.payments.report_payments({row: reports}, load.context)
        if load.update:
            self._update(entry, self.rows().get(pk=row.pk), load)

    def _update(self, entry: Entry[OrderRecord], row: Any, load: Load) -> None:
        record = entry.record
        if record.pay_by:
            actions.orders.extend_orders(row.row, record.pay_by, load.context)
        for line, stored in _paired(record.lines, row.listed):
            if stored and line.lease == LeaseStatus.CONFIRMED:
                actions.leases.confirm_leases(stored.holds.all(), load.context)
        if row.external and record.status == OrderStatus.NEEDS_ATTENTION:
            _confirm_shipped(row, record, load)
        if record.status != row.status:
            with load.reporting_problems(entry.place, "status"):
                _move_forward(row, record, load)
        # Failed refunds go first: later ones may retry them, and a payment can have only one refund
        # in progress.
        numbered = enumerate(record.adjustments)
        for index, adjustment in sorted(
            numbered, key=lambda each: _APPLY_ORDER.index(each[1].status)
        ):
            with load.reporting_problems(entry.place, f"adjustments[{index}]"):
                order_payments.advance_adjustment(adjustment, record, row, load)


def _amend(row: Any, record: OrderRecord, load: Load) -> None:
    """Apply the file's total and lines, unless the order is finished or was sent for delivery.

    A version that the API or a person has since replaced is ignored too.
    """
    total = record.minor(record.total)
    stocked = [line for line in record.lines if not line.unstocked] if record.lines else row.listed
    wanted = [(line.sku, line.quantity) for line in stocked]
    unstocked = _unstocked(record) if record.lines else row.unstocked_lines
    if actions.amendments.digest(total, wanted, unstocked) in row.amended_from:
        return
    stock = {each.sku: each for each in stock_named((sku for sku, _ in wanted), load)}
    order = locked(row.row, status__in=Order.UNFINISHED, fulfillment_sent_at=None)
    if not order.exists():
        return
    if missing := next((sku for sku, _ in wanted if sku not in stock), None):
        raise Problem(holdings.unknown_sku(missing, load))
    lines = [(stock[sku], quantity) for sku, quantity in wanted]
    amend = actions.amendments.amend_order
    if amend(order, load.context, total=total, lines=lines, unstocked=unstocked):
        # An import does not approve an old order. The file is now the source of the total and
        # lines, so forget the versions that were replaced.
        order.update(cleared_at=row.cleared_at, amended_from=[])


def _confirm_shipped(row: Any, record: OrderRecord, load: Load) -> None:
    """Deduct the stock of the lines that the other system has shipped ahead of the rest."""
    stocked = [line for line in record.lines if not line.unstocked]
    shipped = [
        stored.pk
        for line, stored in _paired(stocked, row.listed)
        if stored and line.hold == HoldStatus.CONFIRMED and line.quantity == stored.quantity
    ]
    if shipped and locked(row.row, status__in=Order.UNFINISHED).exists():
        holds = Hold.objects.filter(among("line", shipped))
        actions.holds.confirm_holds(holds, NOTE, load.context)


def _move_forward(row: Any, record: OrderRecord, load: Load) -> None:
    order = Order.objects.filter(pk=row.pk)
    match record.status:
        case OrderStatus.PENDING:
            actions.orders.confirm_orders(order, load.context)
        case OrderStatus.NEEDS_ATTENTION:
            why = FLAGGED_EXTERNAL if row.external else FLAGGED
            actions.flags.flag_orders(order, why, load.context)
        case OrderStatus.FULFILLED:
            codes = codes_by_line(row.listed, record.lines)
            actions.fulfillment.mark_fulfilled(order, load.context, codes)
            # Flag a void order's delivery only once: the shop may send this record every day.
            new = ~actions.flags.ever_delivered_void(payload__certain=True)
            void = order.filter(new, status=OrderStatus.VOID)
            actions.flags.flag_void_deliveries(locked(void), load.context, certain=True)


def codes_by_line(stored: list[Any], reported: Sequence[Any]) -> dict[int, list[str]]:
    """The reported voucher codes, by the id of the stored line that has the same SKU."""
    codes = {}
    for each, line in _paired(reported, stored):
        if each.codes and (line is None or len(each.codes) > line.quantity):
            raise Problem(f"The order has no line for {len(each.codes)} codes of {each.sku!r}.")
        if each.codes and line:
            codes[line.pk] = each.codes
    return codes


def _paired(reported: Sequence[Any], stored: list[Any]) -> Iterator[tuple[Any, Any]]:
    """Pair each reported line with the next unpaired stored line of its SKU, or with None."""
    lines = list(stored)
    for each in reported:
        if line := next((line for line in lines if line.sku == each.sku), None):
            lines.remove(line)
        yield each, line


def _dump_line(line: OrderLine) -> LineRecord:
    hold = holdings.latest_hold(line) or Hold()
    lease = {"lease": hold.lease or None, "lease_key": hold.lease_key}
    return LineRecord.of(line, unstocked=False, **lease, **holdings.hold_fields(line))


def _dump_unstocked(order: Order) -> Iterator[LineRecord]:
    for line in order.unstocked_lines:
        is_delivered = line["delivered"] or order.status == OrderStatus.FULFILLED
        hold = HoldStatus.CONFIRMED if is_delivered else HoldStatus.RELEASED
        yield LineRecord.model_construct(
            sku=line["sku"], quantity=line["quantity"], hold=hold, unstocked=True
        )


def _unstocked(record: OrderRecord) -> list[dict[str, Any]]:
    return [
        {"sku": each.sku, "quantity": each.quantity, "delivered": each.hold == HoldStatus.CONFIRMED}
        for each in record.lines
        if each.unstocked
    ]


def _order(record: OrderRecord, load: Load, accounts: Mapping[str, int | None]) -> Order:
    values = record.stored(record, *_PARTS) | {"refunds_owed": record.minor(record.refunds_owed)}
    return Order(workspace=load.workspace, unstocked_lines=_unstocked(record), **values, **accounts)


def _holdings(entry: Entry[OrderRecord], order: Order) -> Iterator[Holding]:
    if_unfinished = HoldStatus.RELEASED if order.released_at else HoldStatus.ACTIVE
    default = _HOLD_STATUSES.get(entry.record.status, if_unfinished)
    for index, line in enumerate(entry.record.lines):
        if line.unstocked:
            continue
        row = OrderLine(workspace=order.workspace, order=order, quantity=line.quantity)
        row.obligation = line.obligation or Obligation.BLOCKED
        row.stale_at = line.stale_at
        status = line.hold or default
        yield Holding(entry.place, f"lines[{index}]", line, row, status, order.created_at)
