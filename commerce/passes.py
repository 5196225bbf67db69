from collections.abc import Callable
from datetime import timedelta
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.lookups import LessThan

from commerce import actions
from commerce.balances import RECEIVED, REQUIRED
from commerce.models import Cart, Grant, Hold, Order, Payment, Stock
from sweeps import Context, Due, Sweep, register
from sweeps.problems import Problem


def _recount(owner: str) -> dict[str, Callable[[QuerySet[Any], Context], None]]:
    def recount(records: QuerySet[Any], context: Context) -> None:
        holds = Hold.objects.active().filter(**{f"{owner}__in": records})
        if not actions.recount_reserved(
            Stock.objects.filter(pk__in=holds.values("stock")), context
        ):
            raise Problem("Its stock counters already agree with their holds.")

    return {"Recount reserved stock": recount}


register(Stock, ref="sku")
register(Cart, ref="ref", actions=_recount("item__cart"))
register(Hold, ref=Hold.NAME, actions=_recount("pk"))
register(
    Order,
    ref="ref",
    search=["customer"],
    value=("total", "currency"),
    actions=_recount("line__order"),
)
register(Grant, ref="ref", search=["holder"])

checkout = Sweep("checkout", every=timedelta(minutes=1))


@checkout.bulk(Due(Cart, at="expires_at", when={"The cart is open": Q(status=Cart.Status.OPEN)}))
def abandon_expired_carts(carts: QuerySet[Cart], context: Context) -> None:
    """Abandon open carts past their expiry and release their holds."""
    actions.abandon_carts(carts, context)


@checkout.bulk(
    Due(
        Hold,
        at="expires_at",
        when={
            "The hold is active": Q(status=Hold.Status.ACTIVE),
            "It has not been placed on an order": Q(line=None),
        },
        lock="item__cart",
    )
)
def expire_unplaced_holds(holds: QuerySet[Hold], context: Context) -> None:
    """Release holds past their expiry and mark their cart items stale."""
    actions.expire_holds(holds, context)


@checkout.bulk(
    Due(
        Order,
        at="pay_by",
        when={
            "The order is initiated or pending": Q(status__in=Order.UNDER_WAY),
            "It is not on account": Q(terms__in=[Order.Terms.PAY_NOW, Order.Terms.DEPOSIT]),
            "Less was received than its terms require": LessThan(RECEIVED, REQUIRED),
            "No payment is pending or uncertain": ~Exists(
                Payment.objects.filter(order=OuterRef("pk"), status__in=Payment.IN_FLIGHT)
            ),
        },
    ),
    brake_floor=200,
)
def void_elapsed_orders(orders: QuerySet[Order], context: Context) -> None:
    """Void orders that were not paid by their deadline and release their holds."""
    actions.void_orders(orders, Order.LAPSED, context)


@checkout.bulk(
    Due(Grant, at="valid_until", when={"The grant is active": Q(status=Grant.Status.ACTIVE)})
)
def expire_grants(grants: QuerySet[Grant], context: Context) -> None:
    """Expire grants whose time is up."""
    actions.expire_grants(grants, context)
