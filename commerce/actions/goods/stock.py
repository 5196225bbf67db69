"""Create, count and repair stock and voucher pools. A new count writes an ADJUST movement."""

from collections.abc import Collection

from django.db.models import QuerySet

from commerce.actions.goods.holds import OutOfStock, StockDrift, assign_vouchers, lock_stock
from commerce.facts import stock as facts
from commerce.models import Hold, Movement, Stock, Voucher
from sweeps import Context
from sweeps.toolkit.actions import events
from sweeps.toolkit.db import among, locked
from sweeps.toolkit.errors import Problem
from sweeps.toolkit.models import Workspace


def set_on_hand(stock: QuerySet[Stock], count: int, note: str, context: Context) -> None:
    for each in lock_stock(stock.exclude(on_hand=count)):
        if count < each.reserved:
            raise OutOfStock(
                f"{each.sku!r} cannot have {count} on hand while {each.reserved} are reserved."
            )
        change = count - each.on_hand
        _adjust(each, note, context, on_hand=count, reserved=each.reserved, quantity=change)


def stock_item(workspace: Workspace, sku: str, context: Context) -> QuerySet[Stock]:
    """Return the SKU's stock item, creating it with nothing on hand if it is new."""
    stock, is_new = Stock.objects.get_or_create(workspace=workspace, sku=sku)
    if is_new:
        events.record_one(stock, "stock.created", context)
    return stock.row


def set_stock_terms(row: QuerySet[Stock], context: Context, **terms: object) -> None:
    """Set the supplier or the length of grants. Existing leases are not affected."""
    if terms and row.exclude(**terms).update(**terms):
        events.record(row, "stock.changed", context, terms)


def add_vouchers(row: QuerySet[Stock], codes: Collection[str], note: str, context: Context) -> int:
    """Return how many codes were new. A code that the pool has ever had is skipped."""
    [stock] = lock_stock(row)
    if not stock.pooled and stock.on_hand:
        raise Problem(f"{stock.sku!r} is counted stock. To make it a pool, first set it to 0.")
    known = set(stock.vouchers.filter(among("code", codes)).values_list("code", flat=True))
    added = Voucher.objects.bulk_create(
        Voucher(workspace_id=stock.workspace_id, stock=stock, code=code)
        for code in dict.fromkeys(codes)
        if code not in known
    )
    count_pools(row, note, context)
    return len(added)


def count_pools(stock: QuerySet[Stock], note: str, context: Context) -> None:
    """Make these items pools, whose `on_hand` is their number of unissued vouchers."""
    for each in lock_stock(stock):
        row = each.row
        if not each.pooled and each.reserved:
            raise OutOfStock(f"{each.sku!r} is counted stock with holds, so it takes no vouchers.")
        row.update(pooled=True)
        unissued = each.vouchers.exclude(status=Voucher.Status.ISSUED).count()
        set_on_hand(row, unissued, note, context)


def issue_vouchers(vouchers: QuerySet[Voucher], context: Context) -> None:
    """Record vouchers handed out without an order. A hold that had one gets a replacement."""
    stock = Stock.objects.filter(pk__in=vouchers.values("stock"))
    lock_stock(stock)
    vouchers = locked(vouchers.exclude(status=Voucher.Status.ISSUED))
    displaced = list(Hold.objects.filter(pk__in=vouchers.values("hold")))
    events.record(vouchers, "voucher.issued", context)
    vouchers.update(status=Voucher.Status.ISSUED, hold=None)
    for hold in displaced:
        assign_vouchers(hold)
    count_pools(Stock.objects.filter(pk__in=vouchers.values("stock")), "voucher issued", context)


def repair_drift(stock: QuerySet[Stock], context: Context, *, on_hand: int | None = None) -> None:
    """Correct the counters and the ledger to match the holds.

    Only a person can count the shelf, so counted stock keeps its `on_hand` unless one is given.
    """
    # If the ledger has released or confirmed a hold, the ledger wins over the hold's status.
    for kind, status in (("ORDER_RELEASE", "released"), ("ORDER_CONFIRM", "confirmed")):
        ended = Hold.objects.active().filter(facts.ledger_ended(kind), stock__in=stock)
        ended.update(status=status)
    for each in lock_stock(stock):
        found = facts.figures(each)
        counted = found["unissued"] if each.pooled else on_hand
        shelf = each.on_hand if counted is None else counted
        if found["held"] > shelf:
            raise StockDrift(
                f"{found['held']} of {each.sku!r} are held, but only {shelf} are on hand. "
                "Count the shelf again, or release some holds first."
            )
        _adjust(
            each,
            f"reserved recounted from {each.reserved} to {found['held']}",
            context,
            on_hand=shelf,
            reserved=found["held"],
            quantity=0 if counted is None else counted - found["ledger_on_hand"],
            reserved_change=found["held"] - found["ledger_reserved"],
        )


def _adjust(
    stock: Stock, note: str, context: Context, *, on_hand: int, reserved: int, **entry: int
) -> None:
    stock.row.update(on_hand=on_hand, reserved=reserved)
    Movement.objects.create(
        workspace_id=stock.workspace_id,
        stock=stock,
        kind=Movement.Kind.ADJUST,
        note=note,
        at=context.now,
        **entry,
    )
    change = {"on_hand": [stock.on_hand, on_hand], "reserved": [stock.reserved, reserved]}
    events.record_one(stock, "stock.adjusted", context, change)
