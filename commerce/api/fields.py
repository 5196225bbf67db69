"""What several of commerce's operations read in a body, or leave out of a reply."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Annotated, TypeVar

from pydantic import Field

from commerce.models import Hold, Stock
from sweeps.toolkit.api import Body, Json, Request
from sweeps.toolkit.db import among
from sweeps.toolkit.errors import Invalid
from sweeps.toolkit.formats import MOST_CHILDREN, Name, Quantity
from sweeps.toolkit.text import money, unknown

T = TypeVar("T")

Several = Annotated[list[T], Field(max_length=MOST_CHILDREN)]


class NewLine(Body):
    sku: Name
    quantity: Quantity


def stocked(request: Request, field: str, lines: Sequence[NewLine]) -> list[Stock]:
    """Each line's stock item."""
    ours = Stock.objects.filter(workspace=request.workspace)
    found = {stock.sku: stock for stock in ours.filter(among("sku", {each.sku for each in lines}))}
    for index, line in enumerate(lines):
        if line.sku not in found:
            known = ours.values_list("sku", flat=True)[:1000]
            raise Invalid(f"{field}[{index}].sku", unknown("SKU", line.sku, known))
    return [found[line.sku] for line in lines]


def minor(field: str, amount: Decimal, currency: str) -> int:
    try:
        return money.to_minor(amount, currency)
    except ValueError as error:
        raise Invalid(field, str(error)) from None


def hide_unissued_codes(holdings: list[Json]) -> None:
    """A storefront may well pass a reply on to a buyer who has not paid."""
    for holding in holdings:
        if holding["hold"] != Hold.Status.CONFIRMED:
            holding["codes"] = []
