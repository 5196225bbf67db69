"""The API's operations on carts."""

from typing import Literal

from pydantic import Field

from commerce import actions, models
from commerce.actions.checkout import Wanted
from commerce.api import holdings
from commerce.api.holdings import HoldingRoutes, NewLine
from commerce.models.carts import CartStatus
from commerce.records.carts import Carts
from commerce.records.holdings import Several
from sweeps.toolkit.api import Body, Filter, Json, NewName, NewRecord, Request
from sweeps.toolkit.db import locked
from sweeps.toolkit.errors import Invalid
from sweeps.toolkit.formats import fields


class NewItem(NewLine):
    hold_expires_at: fields.Deadline | None = Field(
        None, description="By default, the cart's expiry."
    )


class NewCart(NewRecord):
    EXAMPLE = {
        "ref": "c-1",
        "expires_at": "2099-03-01T09:30:00Z",
        "items": [{"sku": "MUG", "quantity": 2}],
    }
    TYPE = "cart"

    ref: NewName
    status: Literal["open"] = "open"
    created_at: fields.Time | None = None
    expires_at: fields.Deadline
    items: Several[NewItem] = []


class Contents(Body):
    EXAMPLE = {"items": [{"sku": "MUG", "quantity": 3}]}

    items: Several[NewItem]


class Expiry(Body):
    EXAMPLE = {"expires_at": "2099-03-01T09:30:00Z"}

    expires_at: fields.Deadline


routes = HoldingRoutes("Carts", Carts())
routes.add_list("/carts", "list_carts", ref=Filter, status=CartStatus)


@routes.post("/carts", 201)
def open_cart(request: Request, body: NewCart) -> Json:
    """Holds the stock of every item, or else answers `out_of_stock` and holds none."""
    cart = models.Cart(workspace=request.workspace, ref=body.ref, expires_at=body.expires_at)
    cart.created_at = min(body.created_at or request.context.now, request.context.now)
    this = actions.checkout.open_cart(cart, _contents(request, body.items), request.context)
    return routes.show(request, this)


@routes.post("/carts/{path:ref}/items")
def replace_items(request: Request, ref: str, body: Contents) -> Json:
    """Replaces the cart's items. A stale item is held again, and an omitted item is released."""
    this = routes.one(request, ref)
    actions.checkout.change_cart(this, _contents(request, body.items), request.context)
    return routes.show(request, this)


@routes.post("/carts/{path:ref}/extend")
def extend_cart(request: Request, ref: str, body: Expiry) -> Json:
    """Extends the cart and the holds that were to end with it. An expiry never moves earlier."""
    this = routes.one(request, ref)
    actions.checkout.lock_open_cart(this)
    actions.carts.extend_carts(this, body.expires_at, request.context)
    return routes.show(request, this)


@routes.post("/carts/{path:ref}/abandon")
def abandon_cart(request: Request, ref: str) -> Json:
    """Closes the cart and releases its holds now."""
    this = locked(routes.one(request, ref))
    if this.get().status != CartStatus.ABANDONED:
        actions.checkout.lock_open_cart(this)
        actions.carts.abandon_carts(this, request.context)
    return routes.show(request, this)


@routes.get("/carts/{path:ref}")
def get_cart(request: Request, ref: str) -> Json:
    return routes.show(request, routes.one(request, ref))


def _contents(request: Request, items: list[NewItem]) -> dict[models.Stock, Wanted]:
    contents = {}
    for index, (stock, quantity) in enumerate(holdings.stock_lines(request, "items", items)):
        if stock in contents:
            raise Invalid(f"items[{index}].sku", f"{stock.sku!r} is listed twice. Add them up")
        contents[stock] = Wanted(quantity, items[index].hold_expires_at)
    return contents
