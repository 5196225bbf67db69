"""Restocking and repairs. Each writes an ADJUST movement."""

from django.db.models import QuerySet, Sum

from commerce.actions.holds import OutOfStock, StockDrift, assign_vouchers, lock_stock
from commerce.models import Hold, Movement, Stock, Voucher
from sweeps import Context, events
from sweeps.sql import locked


def set_on_hand(stock: QuerySet[Stock], count: int, note: str, context: Context) -> None:
    for each in lock_stock(stock.exclude(on_hand=count)):
        if count < each.reserved:
            raise OutOfStock(
                f"{each.sku!r} cannot have {count} on hand while {each.reserved} are reserved."
            )
        _adjust(each, note, context, on_hand=count, reserved=each.reserved)


def count_pools(stock: QuerySet[Stock], note: str, context: Context) -> None:
    """Make these items pools, whose `on_hand` is their number of unissued vouchers."""
    for each in lock_stock(stock):
        this = Stock.objects.filter(pk=each.pk)
        if not each.pooled and each.reserved:
            raise OutOfStock(f"{each.sku!r} is counted stock with holds, so it takes no vouchers.")
        this.update(pooled=True)
        set_on_hand(
            this, each.vouchers.exclude(status=Voucher.Status.ISSUED).count(), note, context
        )


def issue_vouchers(vouchers: QuerySet[Voucher], context: Context) -> None:
    """Record that vouchers were handed out without an order. A hold on one gets another."""
    stock = Stock.objects.filter(pk__in=vouchers.values("stock"))
    lock_stock(stock)
    vouchers = locked(vouchers.exclude(status=Voucher.Status.ISSUED))
    displaced = list(Hold.objects.filter(pk__in=vouchers.values("hold")))
    events.record(vouchers, "voucher.issued", context)
    vouchers.update(status=Voucher.Status.ISSUED, hold=None)
    for hold in displaced:
        assign_vouchers(hold)
    count_pools(Stock.objects.filter(pk__in=vouchers.values("stock")), "voucher issued", context)


def recount_reserved(stock: QuerySet[Stock], context: Context) -> int:
    """Set `reserved` to what the active holds add up to, and return how many items that changed."""
    changed = 0
    for each in lock_stock(stock):
        held = Hold.objects.active().filter(stock=each).aggregate(n=Sum("quantity"))["n"] or 0
        if held > each.on_hand:
            raise StockDrift(
                f"{held} of {each.sku!r} are held, but only {each.on_hand} are on hand. "
                "Correct the count with `import_records --update` first."
            )
        if held != each.reserved:
            note = f"reserved recounted from {each.reserved} to {held}"
            _adjust(each, note, context, on_hand=each.on_hand, reserved=held)
            changed += 1
    return changed


def _adjust(stock: Stock, note: str, context: Context, *, on_hand: int, reserved: int) -> None:
    Stock.objects.filter(pk=stock.pk).update(on_hand=on_hand, reserved=reserved)
    Movement.objects.create(
        workspace_id=stock.workspace_id,
        stock=stock,
        kind=Movement.Kind.ADJUST,
        quantity=on_hand - stock.on_hand,
        note=note,
        at=context.now,
    )
    change = {"on_hand": [stock.on_hand, on_hand], "reserved": [stock.reserved, reserved]}
    events.record_one(stock, "stock.adjusted", context, change)
