"""The lines of carts and orders in the API: read them, and hide their voucher codes."""

from collections.abc import Sequence

from commerce.api.idempotency import KeyedRoutes, M
from commerce.models import Hold, Stock
from sweeps.toolkit.api import Body, Json, Request
from sweeps.toolkit.db import among
from sweeps.toolkit.errors import Invalid
from sweeps.toolkit.formats import fields
from sweeps.toolkit.text import unknown


class NewLine(Body):
    sku: fields.Name
    quantity: fields.Quantity


def stock_lines(request: Request, field: str, lines: Sequence[NewLine]) -> list[tuple[Stock, int]]:
    """Each line's stock item and quantity. An unknown SKU raises `Invalid`."""
    items = Stock.objects.filter(workspace=request.workspace)
    found = {stock.sku: stock for stock in items.filter(among("sku", {each.sku for each in lines}))}
    for index, line in enumerate(lines):
        if line.sku not in found:
            known = items.values_list("sku", flat=True)[:1000]
            raise Invalid(f"{field}[{index}].sku", unknown("SKU", line.sku, known))
    return [(found[line.sku], line.quantity) for line in lines]


class HoldingRoutes(KeyedRoutes[M]):
    """Hides unissued voucher codes, since a shop may show a reply to a buyer who has not paid."""

    def dump(self, request: Request, row: M) -> Json:
        record = super().dump(request, row)
        for holding in record["items" if record["type"] == "cart" else "lines"]:
            if holding["hold"] != Hold.Status.CONFIRMED:
                holding["codes"] = []
        return record
