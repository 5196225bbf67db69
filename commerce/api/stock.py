"""The API's operations on stock items and voucher pools."""

from typing import Annotated

from django.db.models import QuerySet
from pydantic import Field

from commerce import actions, models
from commerce.actions.goods.holds import lock_stock
from commerce.api.idempotency import KeyedRoutes
from commerce.records.stock import StockItems, StockRecord
from sweeps.toolkit.api import Body, Filter, Json, NewName, NewRecord, Reply, Request
from sweeps.toolkit.errors import Invalid, Problem
from sweeps.toolkit.formats import fields

MOST_CODES = 10_000


class Stock(StockRecord, Reply):
    reserved: fields.Count = Field(description="Held for carts and orders. The rest is for sale.")


class Pool(Stock):
    added: fields.Count = Field(description="How many of the codes were new.")


class NewStock(NewRecord):
    EXAMPLE = {"sku": "MUG", "on_hand": 10}
    TYPE = "stock"

    sku: NewName
    on_hand: fields.Count | None = None
    supplier: fields.Label | None = None
    grant_days: fields.Count | None = Field(None, description="Days of access per unit sold, or 0.")


class StockChange(Body):
    EXAMPLE = {"change": 24, "note": "Delivery 318"}

    change: Annotated[int, Field(ge=-fields.LARGEST_COUNT, le=fields.LARGEST_COUNT)]
    note: fields.Text = ""


class NewVouchers(Body):
    EXAMPLE = {"sku": "GIFT", "codes": ["A1B2-C3D4", "E5F6-G7H8"]}

    sku: NewName
    codes: Annotated[list[fields.Name], Field(min_length=1, max_length=MOST_CODES)]


routes = KeyedRoutes("Stock", StockItems(), Stock)
routes.add_list("/stock", "list_stock", sku=Filter, supplier=Filter)


@routes.post("/stock")
def set_stock(request: Request, body: NewStock) -> Json:
    """Creates the item if it is new, and sets the fields that are given."""
    this = actions.stock.stock_item(request.workspace, body.sku, request.context)
    if body.on_hand is not None:
        _require_counted(this)
        actions.stock.set_on_hand(this, body.on_hand, "counted", request.context)
    given = body.model_fields_set & {"supplier", "grant_days"}
    terms = {name: getattr(body, name) for name in given}
    if body.grant_days == 0:
        terms["grant_days"] = None
    actions.stock.set_stock_terms(this, request.context, **terms)
    return routes.show(request, this)


@routes.post("/stock/{path:sku}/adjustments")
def adjust_stock(request: Request, sku: str, body: StockChange) -> Json:
    """Raises or lowers `on_hand`. Unlike setting it, this is safe while orders are fulfilled."""
    this = routes.one(request, sku)
    count = _require_counted(this).on_hand + body.change
    if not 0 <= count <= fields.LARGEST_COUNT:
        raise Invalid("change", f"would leave {count:,} on hand")
    actions.stock.set_on_hand(this, count, body.note or "adjusted", request.context)
    return routes.show(request, this)


@routes.get("/stock/{path:sku}")
def get_stock(request: Request, sku: str) -> Json:
    return routes.show(request, routes.one(request, sku))


@routes.post("/vouchers", reply=Pool)
def load_vouchers(request: Request, body: NewVouchers) -> Json:
    """Adds codes to a SKU's pool, which is created if it is new. Known codes are left alone."""
    this = actions.stock.stock_item(request.workspace, body.sku, request.context)
    added = actions.stock.add_vouchers(this, body.codes, "vouchers loaded", request.context)
    return routes.show(request, this) | {"added": added}


def _require_counted(this: QuerySet[models.Stock]) -> models.Stock:
    [stock] = lock_stock(this)
    if stock.pooled:
        raise Problem(f"{stock.sku!r} is a pool, so its vouchers say how many are on hand.")
    return stock
