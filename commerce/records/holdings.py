"""Import and export what cart items and order lines share: a quantity of a SKU, and its hold."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Self, TypeVar

from django.db.models import F, Prefetch
from pydantic import Field, model_validator

from commerce import actions
from commerce.actions.goods.holds import lock_stock
from commerce.models import CartItem, Hold, OrderLine, Stock, Voucher
from commerce.models.holds import HoldStatus
from commerce.records.stock import NOTE, stock_named
from commerce.services import SUPPLIER
from sweeps.toolkit.actions import routing
from sweeps.toolkit.db import among, insert_all
from sweeps.toolkit.errors import Problem
from sweeps.toolkit.formats import Load, Shape, fields
from sweeps.toolkit.text import unknown

T = TypeVar("T")
Several = Annotated[list[T], Field(max_length=fields.MOST_CHILDREN)]


class HoldingRecord(Shape):
    sku: fields.Name
    quantity: fields.Quantity
    hold: Annotated[HoldStatus, fields.WORD] | None = None
    codes: list[fields.Name] = []  # The vouchers that are reserved for this hold, or were issued.

    @model_validator(mode="after")
    def _codes_fit(self) -> Self:
        if len(set(self.codes)) != len(self.codes) or len(self.codes) > self.quantity:
            raise ValueError("codes must all differ, and be no more than the quantity")
        return self


@dataclass(frozen=True)
class Holding:
    """An unsaved cart item or order line, with the values for its hold."""

    place: str
    field: str  # Such as "items[0]".
    record: Any  # A `HoldingRecord`.
    row: CartItem | OrderLine
    status: HoldStatus
    created_at: datetime
    expires_at: datetime | None = None

    def new_hold(self) -> Hold:
        hold = Hold(
            workspace=self.row.workspace,
            stock=self.row.stock,
            quantity=self.row.quantity,
            status=self.status,
            created_at=self.created_at,
            expires_at=self.expires_at,
        )
        if isinstance(self.row, CartItem):
            hold.item = self.row
        else:
            is_leased = self.status == HoldStatus.ACTIVE and hold.stock.supplier
            hold.line = self.row
            hold.lease = self.record.lease or (Hold.Lease.PENDING if is_leased else "")
            hold.lease_key = self.record.lease_key
        return hold


def prefetch(name: str, model: type[CartItem] | type[OrderLine]) -> Prefetch:  # type: ignore[type-arg]
    """Prefetch into plain lists named `listed`, several times faster than related managers."""
    vouchers = Prefetch("vouchers", Voucher.objects.order_by("code"), to_attr="listed")
    holds = Prefetch("holds", Hold.objects.order_by("pk").prefetch_related(vouchers), "listed")
    rows = model.objects.exclude(quantity=0).annotate(sku=F("stock__sku")).prefetch_related(holds)
    return Prefetch(name, rows.order_by("pk"), to_attr="listed")


def latest_hold(row: Any) -> Any:
    return row.listed[-1] if row.listed else None


def hold_fields(row: Any) -> dict[str, Any]:
    """The fields of `HoldingRecord` that a prefetched item or line gets from its hold."""
    hold = latest_hold(row)
    return {
        "hold": hold.status if hold else HoldStatus.RELEASED,
        "codes": [voucher.code for voucher in hold.listed] if hold else [],
    }


def create(holdings: Sequence[Holding], load: Load) -> None:
    """Save the items or lines with their holds, and reserve stock for the active ones."""
    if not (holdings := _with_stock(holdings, load)):
        return
    insert_all([each.row for each in holdings])
    holds = [each.new_hold() for each in holdings]
    if leased := [hold for hold in holds if hold.lease_key]:
        connection_id = routing.current(SUPPLIER, load.workspace.pk)
        for hold in leased:
            hold.lease_connection_id = connection_id
    insert_all(holds)
    for each, hold in zip(holdings, holds, strict=True):
        if each.record.codes:
            with load.reporting_problems(each.place, f"{each.field}.codes"):
                _attach_codes(hold, each.record.codes)
    with load.reporting_problems(holdings[0].place, holdings[0].field):
        created = Hold.objects.filter(among("pk", (hold.pk for hold in holds)))
        actions.holds.reserve_holds(created, NOTE)


def _with_stock(holdings: Sequence[Holding], load: Load) -> list[Holding]:
    """The holdings whose SKU exists and has enough stock. Each other one is an import error."""
    skus = {each.record.sku for each in holdings}
    stock = {each.sku: each for each in lock_stock(stock_named(skus, load))}
    available = {sku: each.available for sku, each in stock.items()}
    fitting = []
    for each in holdings:
        sku, quantity = each.record.sku, each.record.quantity
        if sku not in stock:
            load.outcome.errors.add(each.place, f"{each.field}.sku: {unknown_sku(sku, load)}")
        elif each.status == HoldStatus.ACTIVE and quantity > available[sku]:
            load.outcome.errors.add(
                each.place,
                f"{each.field}.quantity: cannot reserve {quantity} of {sku!r}: only "
                f"{available[sku]} of the {stock[sku].on_hand} on hand are left",
            )
        else:
            available[sku] -= quantity if each.status == HoldStatus.ACTIVE else 0
            each.row.stock = stock[sku]
            fitting.append(each)
    return fitting


def unknown_sku(sku: str, load: Load) -> str:
    if load.outcome.errors.full:
        return ""  # The message would not be shown, and finding the nearest SKU is slow.
    known = Stock.objects.filter(workspace=load.workspace).values_list("sku", flat=True)
    return unknown("SKU", sku, known[:5000])


def _attach_codes(hold: Hold, codes: list[str]) -> None:
    if hold.status == HoldStatus.RELEASED:
        raise Problem("a released hold has no vouchers")
    pool = hold.stock.vouchers.filter(code__in=codes)
    if hold.status == HoldStatus.ACTIVE:
        free = pool.filter(hold=None).exclude(status=Voucher.Status.ISSUED)
        attached = free.update(status=Voucher.Status.RESERVED, hold=hold)
        needed = (
            "an unissued voucher of this SKU that nothing else holds. A hold that names no codes "
            "takes the first free ones, so name them on every line of this SKU, or on none"
        )
    else:
        # Old orders often carry codes that the pool no longer lists.
        issued = {"workspace_id": hold.workspace_id, "status": Voucher.Status.ISSUED}
        Voucher.objects.bulk_create(
            (Voucher(stock=hold.stock, code=code, **issued) for code in codes),
            ignore_conflicts=True,
        )
        attached = pool.filter(hold=None, status=Voucher.Status.ISSUED).update(hold=hold)
        needed = "an issued voucher that no other line carries"
    if attached != len(codes):
        raise Problem(f"each code must be {needed}")
