"""Reserve, release and confirm holds. The ledger, stock counters and vouchers change together.

Ending holds takes the same few statements for one hold as for thousands. A counter too low for its
holds raises an error, and is never clamped. Callers must lock the holds' cart or order first.
"""

from collections import Counter
from collections.abc import Collection, Mapping
from datetime import datetime

from django.db.models import Case, Count, Exists, F, OuterRef, Q, QuerySet, Value, When

from commerce.models import Hold, Movement, OrderLine, Stock, Voucher
from sweeps import Context
from sweeps.toolkit.db import (
    Statement,
    among,
    compiled,
    insert,
    insert_from,
    locked,
    looked_up,
    select,
    update,
    update_all,
    updated,
)
from sweeps.toolkit.errors import Problem

_ACTIVE = Q(status=Hold.Status.ACTIVE)
_COLUMNS = ("id", "workspace_id", "stock_id", "quantity")


class OutOfStock(Problem):
    """Reserving would go beyond what is on hand."""

    code = "out_of_stock"


class StockDrift(Problem):
    """A stock counter disagrees with its holds."""

    code = "stock_drift"


def reserve_holds(holds: QuerySet[Hold], note: str) -> None:
    """Reserve stock for holds that were just created. The ledger uses their `created_at`."""
    pks, wanted = _with_stock(list(holds.filter(_ACTIVE).values_list(*_COLUMNS)))
    for stock, quantity in wanted.items():
        if quantity > stock.available:
            raise OutOfStock(
                f"Cannot reserve {quantity} of {stock.sku!r}: only {stock.available} available."
            )
    _move(pks, wanted, Movement.Kind.ORDER_RESERVE, note, at=None)
    for stock in wanted:
        if stock.pooled:
            _fill_vouchers(Hold.objects.filter(among("pk", pks), stock=stock), stock)


def reserve_lines(lines: QuerySet[OrderLine], note: str, context: Context) -> None:
    """Create and reserve a hold for each line that has no active or confirmed hold."""
    unheld = locked(without_holds(lines))
    insert_from(
        Hold,
        unheld,
        workspace=F("workspace"),
        stock=F("stock"),
        quantity=F("quantity"),
        line=F("pk"),
        lease=Case(When(stock__supplier="", then=Value("")), default=Value(Hold.Lease.PENDING)),
        created_at=context.now,
    )
    reserve_holds(Hold.objects.filter(line__in=unheld), note)


def without_holds(lines: QuerySet[OrderLine]) -> QuerySet[OrderLine]:
    live = Hold.objects.filter(line=OuterRef("pk")).exclude(status=Hold.Status.RELEASED)
    return lines.filter(~Exists(live), quantity__gt=0)


def release_holds(holds: QuerySet[Hold], note: str, context: Context) -> None:
    pks, held = _end(holds, Hold.Status.RELEASED)
    _move(pks, held, Movement.Kind.ORDER_RELEASE, note, at=context.now)
    if any(stock.pooled for stock in held):
        Voucher.objects.filter(among("hold", pks)).update(
            status=Voucher.Status.AVAILABLE, hold=None
        )


def confirm_holds(holds: QuerySet[Hold], note: str, context: Context) -> None:
    pks, held = _end(holds, Hold.Status.CONFIRMED)
    _move(pks, held, Movement.Kind.ORDER_CONFIRM, note, at=context.now)
    if any(stock.pooled for stock in held):
        Voucher.objects.filter(among("hold", pks)).update(status=Voucher.Status.ISSUED)


def lock_stock(stock: QuerySet[Stock]) -> list[Stock]:
    return list(_locking(stock))


def lock_stock_by_id(pks: Collection[int]) -> list[Stock]:
    return _lock_stock(pks=list(pks)) if pks else []


def _locking(stock: QuerySet[Stock]) -> QuerySet[Stock]:
    # FOR NO KEY UPDATE lets other transactions insert rows that refer to this stock.
    return stock.order_by("pk").select_for_update(no_key=True, of=("self",))


@compiled
def _lock_stock(*, pks: list[int]) -> Statement[list[Stock]]:
    return select(_locking(Stock.objects.filter(among("pk", pks))))


def _with_stock(rows: list[tuple[int, int, int, int]]) -> tuple[list[int], dict[Stock, int]]:
    """Lock the stock of these holds. Return the holds' ids, and their quantity per stock item."""
    totals: Counter[tuple[int, int]] = Counter()
    for _, workspace_id, stock_id, quantity in rows:
        totals[workspace_id, stock_id] += quantity
    stock = lock_stock_by_id([pk for _, pk in totals])
    quantities = {each: totals.pop((each.workspace_id, each.pk), 0) for each in stock}
    if totals:
        raise StockDrift("A hold refers to stock that is not in its workspace.")
    return [row[0] for row in rows], quantities


def _end(holds: QuerySet[Hold], status: str) -> tuple[list[int], dict[Stock, int]]:
    pks, held = _with_stock(updated(holds, _ACTIVE, _COLUMNS, status=status))
    for stock, quantity in held.items():
        if quantity > stock.reserved:
            raise StockDrift(
                f"Stock {stock.sku!r} counts {stock.reserved} as reserved, but {quantity} are "
                "held here. Recount its reserved stock, then retry."
            )
    return pks, held


def _move(
    pks: list[int], quantities: Mapping[Stock, int], kind: str, note: str, at: datetime | None
) -> None:
    """Write a ledger entry for each hold, and update the stock counters to match."""
    if pks:
        _write_ledger(kind, pks=pks, note=note, at=at)
        amounts = {stock.pk: quantity for stock, quantity in quantities.items()}
        _move_counters(kind, pks=list(amounts), amounts=amounts)


@compiled
def _write_ledger(kind: str, *, pks: list[int], note: str, at: datetime | None) -> Statement[int]:
    return insert(
        Movement,
        Hold.objects.filter(among("pk", pks)).order_by("pk"),
        workspace=F("workspace"),
        stock=F("stock"),
        hold=F("pk"),
        quantity=F("quantity"),
        kind=kind,
        note=note,
        at=F("created_at") if at is None else at,
    )


@compiled
def _move_counters(kind: str, *, pks: list[int], amounts: dict[int, int]) -> Statement[int]:
    stock, amount = Stock.objects.filter(among("pk", pks)), looked_up("pk", amounts)
    if kind == Movement.Kind.ORDER_RESERVE:
        return update(stock, reserved=F("reserved") + amount)
    if kind == Movement.Kind.ORDER_RELEASE:
        return update(stock, reserved=F("reserved") - amount)
    return update(stock, reserved=F("reserved") - amount, on_hand=F("on_hand") - amount)


def choose_vouchers(hold: Hold, codes: Collection[str]) -> None:
    """Replace an active hold's codes with these. A hold that had one of them gets another."""
    chosen = hold.stock.vouchers.filter(code__in=codes).exclude(status=Voucher.Status.ISSUED)
    if chosen.count() != len(codes):
        raise Problem(f"Each code must be a voucher of {hold.stock.sku!r} that is not issued yet.")
    displaced = list(Hold.objects.filter(pk__in=chosen.values("hold")).exclude(pk=hold.pk))
    hold.vouchers.update(status=Voucher.Status.AVAILABLE, hold=None)
    chosen.update(status=Voucher.Status.RESERVED, hold=hold)
    for each in (hold, *displaced):
        assign_vouchers(each)


def assign_vouchers(hold: Hold) -> None:
    _fill_vouchers(hold.row, hold.stock)


def _fill_vouchers(holds: QuerySet[Hold], stock: Stock) -> None:
    """Give each hold the vouchers that it lacks, oldest first. The pool's stock must be locked."""
    short = holds.order_by("pk").values_list("pk", F("quantity") - Count("vouchers"))
    hold_ids = [pk for pk, missing in short for _ in range(missing)]
    pool = stock.vouchers.filter(hold=None).order_by("pk").values_list("pk", flat=True)
    free: list[int] = []
    # Vouchers that were imported as reserved have no hold yet, so they are assigned first.
    for status in (Voucher.Status.RESERVED, Voucher.Status.AVAILABLE):
        free += pool.filter(status=status)[: len(hold_ids) - len(free)]
    if missing := len(hold_ids) - len(free):
        raise OutOfStock(f"The pool of {stock.sku!r} is {missing} short of vouchers.")
    given = [
        Voucher(pk=pk, hold_id=hold, status=Voucher.Status.RESERVED)
        for pk, hold in zip(free, hold_ids, strict=True)
    ]
    update_all(given, ["status", "hold"])
