"""Goods that come back with a refund go on the shelf again, once."""

from collections import Counter
from collections.abc import Mapping

from commerce.actions.goods.holds import lock_stock
from commerce.actions.goods.stock import set_on_hand
from commerce.models import Adjustment, Order, Stock
from sweeps import Context
from sweeps.toolkit.errors import Problem


def restockable(order: Order) -> Counter[str]:
    """By SKU. A voucher that has been issued cannot be sold again, so pools have none."""
    left: Counter[str] = Counter()
    if order.status == Order.Status.FULFILLED:
        for sku, quantity in order.lines.filter(stock__pooled=False).values_list(
            "stock__sku", "quantity"
        ):
            left[sku] += quantity
    for lines in order.adjustments.values_list("restock", flat=True):
        for line in lines:
            left[line["sku"]] -= line["quantity"]
    return +left


def restock(refund: Adjustment, quantities: Mapping[str, int], context: Context) -> None:
    """Call with the order locked. A refund that has restocked already does not do so again."""
    if refund.restock or not quantities:
        return
    order = refund.order_row.get()
    if order.status != Order.Status.FULFILLED:
        raise Problem("The order has not been delivered, so nothing can be restocked.")
    left = restockable(order)
    for sku, quantity in quantities.items():
        if quantity > left[sku]:
            raise Problem(f"Only {left[sku]} of {sku!r} can be restocked from this order.")
    refund.restock = [{"sku": sku, "quantity": each} for sku, each in quantities.items()]
    refund.save(update_fields=["restock"])
    items = Stock.objects.filter(workspace=order.workspace_id, sku__in=quantities)
    for stock in lock_stock(items):
        count = stock.on_hand + quantities[stock.sku]
        set_on_hand(items.filter(pk=stock.pk), count, f"restocked from order {order.ref}", context)
