"""The API's operations that place, confirm, extend and void an order."""

from dataclasses import replace

from django.db.models import QuerySet

from commerce import actions, models
from commerce.actions.amendments import OrderClosed
from commerce.api import carts, holdings
from commerce.api.order_bodies import NewOrder, in_minor_units, payment_reports
from commerce.models.orders import OrderStatus
from commerce.operating import orders as operating
from commerce.records.orders import Orders
from sweeps.toolkit.api import Body, Filter, Json, Request
from sweeps.toolkit.db import locked
from sweeps.toolkit.errors import Invalid, Problem
from sweeps.toolkit.formats import fields


class PayBy(Body):
    EXAMPLE = {"pay_by": "2099-03-01T09:30:00Z"}

    pay_by: fields.Deadline


class Confirmation(Body):
    EXAMPLE = {}

    pay_by: fields.Deadline | None = None


class Voiding(Body):
    EXAMPLE = {"reason": "The buyer asked"}

    reason: fields.Prose = "voided by the shop"


routes = holdings.HoldingRoutes("Orders", Orders())
routes.add_list("/orders", "list_orders", ref=Filter, status=OrderStatus, customer=Filter)


@routes.post("/orders", 201)
def place_order(request: Request, body: NewOrder) -> Json:
    """Places an order from a cart or from `lines`. If any stock is short, nothing is placed."""
    if not (body.cart or body.lines):
        raise Invalid("lines", "give at least one, or a cart")
    order, context = body.row(request), request.context
    lines = holdings.stock_lines(request, "lines", body.lines)
    cart = carts.routes.one(request, body.cart) if body.cart else None
    this = actions.checkout.place_order(order, lines, cart, context)
    if order.billed or body.installments:
        _bill(order, body, request)
    if body.payments:
        bodies = {f"payments[{n}].": each for n, each in enumerate(body.payments)}
        actions.payments.report_payments({order: payment_reports(bodies, request, order)}, context)
        actions.fulfillment.start_fulfillment(this, context)
    return routes.show(request, this)


@routes.post("/orders/{path:ref}/confirm")
def confirm_order(request: Request, ref: str, body: Confirmation = Confirmation()) -> Json:  # noqa: B008
    """Makes an initiated order pending, so it keeps its stock until `pay_by`.

    Stock that was already released is held again. An overdue order needs a new `pay_by`.
    """
    this = routes.one(request, ref)
    order = _lock_and_refuse_if(this, OrderStatus.VOID)
    if body.pay_by:
        actions.orders.extend_orders(this, body.pay_by, request.context)
    if order.status == OrderStatus.INITIATED:
        if actions.orders.lapsed(request.context.now).filter(pk=order.pk).exists():
            message = "The order is overdue, and would be voided at once. Give a later `pay_by`."
            raise Problem(message)
        if order.released_at:
            actions.orders.revive_orders(this, request.context)
        actions.orders.clear_orders(this, request.context)
    actions.orders.confirm_orders(this, request.context)
    actions.fulfillment.start_fulfillment(this, request.context)
    return routes.show(request, this)


@routes.post("/orders/{path:ref}/extend")
def extend_order(request: Request, ref: str, body: PayBy) -> Json:
    """Moves `pay_by` later, never earlier. An order without a deadline does not get one."""
    this = routes.one(request, ref)
    _lock_and_refuse_if(this, OrderStatus.VOID, OrderStatus.FULFILLED)
    actions.orders.extend_orders(this, body.pay_by, request.context)
    return routes.show(request, this)


@routes.post("/orders/{path:ref}/void")
def void_order(request: Request, ref: str, body: Voiding = Voiding()) -> Json:  # noqa: B008
    """Releases the stock, and any money paid is a refund due. No payment can revive the order."""
    this = routes.one(request, ref)
    _lock_and_refuse_if(this, OrderStatus.FULFILLED)
    operating.void(this, replace(request.context, reason=body.reason))
    return routes.show(request, this)


@routes.get("/orders/{path:ref}")
def get_order(request: Request, ref: str) -> Json:
    return routes.show(request, routes.one(request, ref))


def _lock_and_refuse_if(this: QuerySet[models.Order], *closed: OrderStatus) -> models.Order:
    if (order := locked(this).get()).status in closed:
        raise OrderClosed(f"Order {order.ref!r} is {order.status} already.")
    return order


def _bill(order: models.Order, body: NewOrder, request: Request) -> None:
    schedule = [
        (each.due_at, in_minor_units(f"installments[{index}].amount", each.amount, order.currency))
        for index, each in enumerate(body.installments)
    ]
    amounts = [amount for _, amount in schedule]
    if amounts and (mismatch := actions.billing.installments_mismatch(order, amounts)):
        raise Invalid("installments", f"they {mismatch}")
    actions.billing.start_billing(order, schedule, request.context)
