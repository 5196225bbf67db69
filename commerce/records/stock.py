"""Import and export stock items and vouchers, and export stock movements."""

import operator
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Annotated

from django.db.models import F, QuerySet
from pydantic import Field

from commerce import actions
from commerce.models import Hold, Movement, Stock, Voucher
from commerce.models.stock import VoucherStatus
from sweeps.toolkit.actions import events
from sweeps.toolkit.db import among, insert_from
from sweeps.toolkit.formats import Entry, Format, Importable, Load, Shape, fields

NOTE = "imported"


class StockRecord(Shape):
    sku: fields.Name
    on_hand: fields.Count
    reserved: fields.Count | None = None  # Exported. An import derives it from the holds.
    supplier: fields.Label = ""
    grant_days: fields.Quantity | None = None


class StockItems(Importable[Stock, StockRecord]):
    name = "stock"
    model = Stock
    shape = StockRecord
    named_by = "sku"

    def goes_first(self, record: StockRecord) -> bool:
        return True

    def is_count(self, record: StockRecord) -> bool:
        return record.on_hand > 0

    def derived(self, row: Stock) -> tuple[str, ...]:
        return ("reserved", "on_hand") if row.pooled else ("reserved",)

    def create(self, entries: Sequence[Entry[StockRecord]], load: Load) -> None:
        Stock.objects.bulk_create(
            Stock(workspace=load.workspace, **entry.record.model_dump(exclude={"reserved"}))
            for entry in entries
        )
        created = self.find([entry.record for entry in entries], load).order_by("pk")
        events.record(created, "stock.imported", load.context)
        insert_from(
            Movement,
            created.exclude(on_hand=0),
            workspace=F("workspace"),
            stock=F("pk"),
            quantity=F("on_hand"),
            kind=Movement.Kind.ADJUST,
            note=NOTE,
            at=load.context.now,
        )

    def advance(self, entry: Entry[StockRecord], row: Stock, load: Load) -> None:
        # Raise the count now, so that new holds can use it. Lowering it waits for `finish`, because
        # orders that the same file reports as fulfilled will lower it too.
        if entry.record.on_hand > row.on_hand:
            self._set_count(entry, row, load)

    def finish(self, entries: Sequence[Entry[StockRecord]], load: Load) -> None:
        stored = {row.sku: row for row in self.find([entry.record for entry in entries], load)}
        for entry in entries:
            row, count = stored[entry.record.sku], entry.record.on_hand
            self._set_count(entry, row, load)
            if row.pooled and count not in (0, row.on_hand):
                remark = f"on_hand is {count} here, but its vouchers make it {row.on_hand}"
                load.outcome.ignored.add(entry.place, remark)

    def _set_count(self, entry: Entry[StockRecord], row: Stock, load: Load) -> None:
        count = entry.record.on_hand
        if load.update and row.on_hand != count and not row.pooled:
            if count < row.reserved <= count + _held_by_external_orders(row):
                why = f"the count is {count}, but {row.reserved} are reserved, so that many stay"
                load.outcome.remarks.add(
                    entry.place, f"{row.sku!r} is oversold: {why}", kind="oversold"
                )
                count = row.reserved
            with load.reporting_problems(entry.place, "on_hand"):
                stock = Stock.objects.filter(pk=row.pk)
                actions.stock.set_on_hand(stock, count, NOTE, load.context)


def _held_by_external_orders(stock: Stock) -> int:
    """Their system may sell more than it has, which must not stop an import."""
    holds = Hold.objects.active().filter(stock=stock, line__order__external=True)
    return sum(holds.values_list("quantity", flat=True))


class VoucherRecord(Shape):
    sku: fields.Name
    code: fields.Name
    status: Annotated[VoucherStatus, fields.WORD] = VoucherStatus.AVAILABLE


class Vouchers(Importable[Voucher, VoucherRecord]):
    name = "voucher"
    model = Voucher
    shape = VoucherRecord
    sorted_by = "pk"  # The order in which vouchers are issued.

    def rows(self) -> QuerySet[Voucher]:
        return Voucher.objects.select_related("stock")

    def goes_first(self, record: VoucherRecord) -> bool:
        return True

    def dump(self, row: Voucher) -> VoucherRecord:
        return VoucherRecord.of(row, sku=row.stock.sku)

    def key(self, record: VoucherRecord) -> tuple[str, str]:
        return record.sku, record.code

    def find(self, records: Sequence[VoucherRecord], load: Load) -> QuerySet[Voucher]:
        pools = stock_named({record.sku for record in records}, load)
        return self.rows().filter(among("code", (each.code for each in records)), stock__in=pools)

    def create(self, entries: Sequence[Entry[VoucherRecord]], load: Load) -> None:
        places = {entry.record.sku: entry.place for entry in reversed(entries)}
        Stock.objects.bulk_create(
            (Stock(workspace=load.workspace, sku=sku) for sku in sorted(places)),
            ignore_conflicts=True,
        )
        pools = {stock.sku: stock for stock in stock_named(places, load)}
        Voucher.objects.bulk_create(
            Voucher(
                workspace=load.workspace,
                stock=pools[entry.record.sku],
                code=entry.record.code,
                status=entry.record.status,
            )
            for entry in entries
        )
        for sku, stock in pools.items():
            with load.reporting_problems(places[sku], "sku"):
                actions.stock.count_pools(stock.row, NOTE, load.context)

    def finish(self, entries: Sequence[Entry[VoucherRecord]], load: Load) -> None:
        rows = self.find([entry.record for entry in entries], load)
        stored = {self.key(self.dump(row)): row for row in rows}
        for entry in entries:
            row = stored[self.key(entry.record)]
            if row.status == VoucherStatus.RESERVED and row.hold_id is None:
                message = "status: it is reserved, but no open cart or unfinished order holds it"
                load.outcome.errors.add(entry.place, message)
            elif load.update and entry.record.status == VoucherStatus.ISSUED != row.status:
                with load.reporting_problems(entry.place, "status"):
                    actions.stock.issue_vouchers(Voucher.objects.filter(pk=row.pk), load.context)


class MovementRecord(Shape):
    kind: str
    sku: str
    quantity: int
    reserved_change: Annotated[int, Field(exclude_if=operator.not_)]
    note: str
    at: datetime


class Movements(Format[Movement]):
    name = "movement"
    model = Movement
    shape = MovementRecord

    def rows(self) -> QuerySet[Movement]:
        return Movement.objects.select_related("stock")

    def dump(self, row: Movement) -> MovementRecord:
        return MovementRecord.of(row, sku=row.stock.sku)


def stock_named(skus: Iterable[str], load: Load) -> QuerySet[Stock]:
    return Stock.objects.filter(among("sku", skus), workspace=load.workspace)
