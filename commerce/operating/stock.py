"""The buttons on stock, holds, carts and grants. Each docstring is its button's help text."""

from datetime import datetime
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet

from commerce import actions
from commerce.facts.stock import MISCOUNTED
from commerce.models import Cart, Grant, Hold, Order, Stock
from sweeps import Action, Context
from sweeps.toolkit.db import locked_parents


def repair_drift(stock: QuerySet[Stock], context: Context, *, on_hand: int | None = None) -> None:
    """Sets the reserved count to the sum of the active holds, and corrects the ledger to match."""
    actions.stock.repair_drift(stock, context, on_hand=on_hand)


def set_count(stock: QuerySet[Stock], context: Context, *, on_hand: int) -> None:
    """For a delivery, a return or a stock-take."""
    actions.stock.set_on_hand(stock, on_hand, context.reason, context)


def recounting(owner: str) -> Action:
    """A button for a record whose holds, found by the path `owner`, are on miscounted stock."""
    holds, miscounted = Hold.objects.active(), Stock.objects.filter(MISCOUNTED)

    def recount(records: QuerySet[Any], context: Context) -> None:
        """Sets the reserved count of its stock to the sum of the active holds."""
        held = holds.filter(**{f"{owner}__in": records}).values("stock")
        actions.stock.repair_drift(miscounted.filter(pk__in=held), context)

    wrong = Exists(miscounted.filter(pk=OuterRef("stock")))
    return Action(recount, when=Exists(holds.filter(wrong, **{owner: OuterRef("pk")})))


def release_hold(hold: QuerySet[Hold], context: Context) -> None:
    """Puts the stock back on sale. If an order held it, you must retry that order's fulfillment."""
    actions.carts.expire_holds(hold, context, early=context.reason)
    actions.leases.release_placed_holds(hold, context.reason, context)


def confirm_lease(hold: QuerySet[Hold], context: Context) -> None:
    """For a lease that the supplier has confirmed to you directly."""
    actions.orders.clear_orders(locked_parents(Order, hold, "line__order"), context)
    actions.leases.confirm_leases(hold, context)


def return_lease(hold: QuerySet[Hold], context: Context) -> None:
    """For a lease that you have cancelled with the supplier directly."""
    locked_parents(Order, hold, "line__order")
    actions.leases.return_leases(hold, context)


def extend_cart(cart: QuerySet[Cart], context: Context, *, until: datetime) -> None:
    """Holds that were to expire with the cart are extended too."""
    actions.carts.extend_carts(cart, until, context)


def renew_grant(grant: QuerySet[Grant], context: Context, *, until: datetime) -> None:
    """An expired grant becomes active again."""
    actions.grants.renew_grants(grant, until, context)


def use_grant(grant: QuerySet[Grant], context: Context) -> None:
    """Checks that the grant is valid at this moment, and notes the use in its history."""
    actions.grants.use_grants(grant, context)
