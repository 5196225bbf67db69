"""Complete an `external` order, which another system summarizes without knowing our rows.

Its lines hold stock where they can, and its one payment is all that was paid so far.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any

from commerce.models import Order, Payment
from commerce.models.holds import HoldStatus
from commerce.records.holdings import hold_fields
from commerce.records.order_shapes import LineRecord, OrderRecord, PaymentRecord
from commerce.records.stock import stock_named
from sweeps.toolkit.formats import Entry, Load
from sweeps.toolkit.text import few, money

Entries = Sequence[Entry[OrderRecord]]


def complete(entries: Entries, stored: Mapping[str, Any], load: Load) -> Entries:
    skus = {line.sku for each in entries if each.record.external for line in each.record.lines}
    available = {each.sku: each.available for each in stock_named(skus, load)} if skus else {}
    completed = []
    for entry in entries:
        record, row = entry.record, stored.get(entry.record.ref)
        if record.external:
            changes: dict[str, Any] = {}
            if record.lines:
                changes["lines"] = list(
                    _Lines(record, row, available, load).decided(entry.place, load)
                )
            if row and [each.ref for each in record.payments] == [record.ref]:
                changes["payments"] = _payments(record.payments[0], row)
            record = record.model_copy(update=changes)
        if any(line.unstocked for line in record.lines):  # They are stored after the others.
            lines = sorted(record.lines, key=lambda line: line.unstocked)
            record = record.model_copy(update={"lines": lines})
        completed.append(replace(entry, record=record))
    return completed


class _Lines:
    """Decides which of one order's lines hold stock. `available` is shared with later orders."""

    def __init__(
        self, record: OrderRecord, row: Any, available: dict[str, int], load: Load
    ) -> None:
        self.record, self.is_stored, self.available = record, bool(row), available
        self.is_open = record.status in Order.UNFINISHED and not record.released_at
        self.may_change = not row or (
            load.update and self.is_open and row.status in Order.UNFINISHED
        )
        self.stocked = Counter((line.sku, line.quantity) for line in (row.listed if row else ()))
        self.shipped = {  # Such a line stays as it is, even if its goods come back.
            (line.sku, line.quantity)
            for line in (row.listed if row else ())
            if hold_fields(line)["hold"] == HoldStatus.CONFIRMED
        }
        self.freed: Counter[str] = Counter()  # What an amendment would release.
        given = Counter((line.sku, line.quantity) for line in record.lines)
        for sku, quantity in (self.stocked - given).elements():
            self.freed[sku] += quantity

    def decided(self, place: str, load: Load) -> Iterator[LineRecord]:
        unheld: dict[str, list[str]] = {}
        for line in self.record.lines:
            if why := self._take(line):
                unheld.setdefault(why, []).append(repr(line.sku))
            yield line.model_copy(update={"unstocked": bool(why)})
        for why, skus in () if self.is_stored else unheld.items():
            text = f"no stock is held for {few(skus)}: {why} ({self.record.ref})"
            load.outcome.remarks.add(place, text, kind=why)

    def _take(self, line: LineRecord) -> str:
        """Count the line against the stock, or return why it can hold none."""
        if line.unstocked and (line.sku, line.quantity) not in self.shipped:
            return "not a stock item"
        if self.stocked[line.sku, line.quantity] > 0:
            self.stocked[line.sku, line.quantity] -= 1
            return ""
        if not self.may_change:
            return "" if line.sku in self.freed else "none was held before"
        if line.sku not in self.available:
            return "no stock record"
        if not self.is_open or line.hold not in (None, HoldStatus.ACTIVE):
            return "none was held before" if self.is_stored else ""
        if line.quantity > self.available[line.sku] + self.freed[line.sku]:
            return "too little is available"
        self.available[line.sku] += self.freed.pop(line.sku, 0) - line.quantity
        return ""


def _payments(total: PaymentRecord, row: Any) -> list[PaymentRecord]:
    """Reports that bring the order's succeeded payments up to the total, and never back down."""
    paid = [each for each in row.listed_payments if each.status == Payment.Status.SUCCEEDED]
    if not paid or total.status != Payment.Status.SUCCEEDED:
        return [total]

    def major(amount: int) -> Decimal:
        return money.to_major(amount, row.currency)

    reports = []
    unrefunded = (total.refunded or 0) - major(sum(each.refunded for each in paid))
    for each in paid:
        if (more := min(unrefunded, major(each.amount - each.refunded))) > 0:
            same = {"ref": each.ref, "amount": major(each.amount), "at": each.at}
            reports.append(
                total.model_copy(update=same | {"refunded": major(each.refunded) + more})
            )
            unrefunded -= more
    if (unpaid := total.amount - major(sum(each.amount for each in paid))) > 0:
        ref = f"{total.ref[:190]}/{len(row.listed_payments) + 1}"
        further = {"ref": ref, "amount": unpaid, "refunded": max(unrefunded, Decimal(0))}
        reports.append(total.model_copy(update=further))
    return reports
