"""Put goods that were returned with a refund back in stock, once per refund."""

from collections import Counter
from collections.abc import Mapping

from commerce.actions.goods.holds import lock_stock
from commerce.actions.goods.stock import set_on_hand
from commerce.models import Adjustment, Order, Stock
from sweeps import Context
from sweeps.toolkit.errors import Problem


def restockable(order: Order) -> Counter[str]:
    """The quantity of each SKU that can be restocked. Issued vouchers can never be resold."""
    left: Counter[str] = Counter()
    if order.status == Order.Status.FULFILLED:
        lines = order.lines.filter(stock__pooled=False)
        for sku, quantity in lines.values_list("stock__sku", "quantity"):
            left[sku] += quantity
    for restocked in order.adjustments.values_list("restock", flat=True):
        for line in restocked:
            left[line["sku"]] -= line["quantity"]
    return +left  # Drops the counts that are not positive.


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
