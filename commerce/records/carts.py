"""Import and export carts. An update can extend or close a cart, but never reopens one."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Self

from django.db.models import QuerySet
from pydantic import StrictBool, model_validator

from commerce import actions
from commerce.models import Cart, CartItem
from commerce.models.carts import CartStatus
from commerce.models.holds import HoldStatus
from commerce.records import holdings
from commerce.records.holdings import Holding, HoldingRecord, Several
from sweeps.toolkit.actions import events
from sweeps.toolkit.formats import Entry, Importable, Load, Shape, fields


class ItemRecord(HoldingRecord):
    hold_expires_at: fields.Deadline | None = None
    stale: StrictBool = False


class CartRecord(Shape):
    ref: fields.Name
    status: Annotated[CartStatus, fields.WORD]
    created_at: fields.Time | None = None
    expires_at: fields.Deadline
    items: Several[ItemRecord] = []

    @model_validator(mode="after")
    def _closed_carts_hold_nothing(self) -> Self:
        if self.status != CartStatus.OPEN and any(i.hold == HoldStatus.ACTIVE for i in self.items):
            raise ValueError(f"items: a cart that is {self.status} cannot have an active hold")
        return self


class Carts(Importable[Cart, CartRecord]):
    name = "cart"
    model = Cart
    shape = CartRecord
    children = ("items",)

    def rows(self) -> QuerySet[Cart]:
        return Cart.objects.prefetch_related(holdings.prefetch("items", CartItem))

    def dump(self, row: Any) -> CartRecord:
        return CartRecord.of(row, items=[_dump_item(item, row) for item in row.listed])

    def goes_first(self, record: CartRecord) -> bool:
        return record.status != CartStatus.OPEN

    def create(self, entries: Sequence[Entry[CartRecord]], load: Load) -> None:
        carts = Cart.objects.bulk_create(_cart(entry.record, load) for entry in entries)
        wanted = [each for pair in zip(entries, carts, strict=True) for each in _holdings(*pair)]
        holdings.create(wanted, load)
        created = self.find([entry.record for entry in entries], load)
        events.record(created.order_by("pk"), "cart.imported", load.context)

    def advance(self, entry: Entry[CartRecord], row: Any, load: Load) -> None:
        if not load.update:
            return
        record, cart = entry.record, Cart.objects.filter(pk=row.pk)
        if record.status != CartStatus.OPEN:
            is_ordered = record.status == CartStatus.ORDERED
            close = actions.carts.mark_ordered if is_ordered else actions.carts.abandon_carts
            with load.reporting_problems(entry.place, "status"):
                close(cart, load.context)
            return
        actions.carts.extend_carts(cart, record.expires_at, load.context)
        for item, stored in zip(record.items, row.listed, strict=False):
            if item.hold_expires_at and item.sku == stored.sku:
                actions.carts.extend_holds(stored.holds.all(), item.hold_expires_at, load.context)


def _dump_item(item: CartItem, cart: Cart) -> ItemRecord:
    expiring = holdings.latest_hold(item) or cart  # An order may have taken over the item's hold.
    return ItemRecord.of(item, hold_expires_at=expiring.expires_at, **holdings.hold_fields(item))


def _cart(record: CartRecord, load: Load) -> Cart:
    return Cart(
        workspace=load.workspace,
        ref=record.ref,
        status=record.status,
        created_at=record.created_at or min(load.context.now, record.expires_at),
        expires_at=record.expires_at,
    )


def _holdings(entry: Entry[CartRecord], cart: Cart) -> Iterator[Holding]:
    default = HoldStatus.ACTIVE if cart.status == CartStatus.OPEN else HoldStatus.RELEASED
    for index, item in enumerate(entry.record.items):
        row = CartItem(workspace=cart.workspace, cart=cart, quantity=item.quantity)
        row.stale = item.stale
        status = item.hold or default
        expiry = item.hold_expires_at or cart.expires_at
        yield Holding(entry.place, f"items[{index}]", item, row, status, cart.created_at, expiry)
