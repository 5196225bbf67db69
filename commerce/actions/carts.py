"""Close and extend carts and their holds. `checkout` opens carts and turns them into orders."""

from datetime import datetime

from django.db.models import F, Q, QuerySet

from commerce.actions.goods.holds import release_holds
from commerce.models import Cart, CartItem, Hold
from sweeps import Context
from sweeps.toolkit.actions import events
from sweeps.toolkit.db import among, changed, locked, locked_parents, pks_of


def abandon_carts(carts: QuerySet[Cart], context: Context) -> None:
    _close(carts, Cart.Status.ABANDONED, context)


def mark_ordered(carts: QuerySet[Cart], context: Context) -> None:
    """The shop turned these carts into orders of its own, which hold their own stock."""
    _close(carts, Cart.Status.ORDERED, context)


def extend_carts(carts: QuerySet[Cart], until: datetime, context: Context) -> None:
    """Holds that were to expire with their cart, or later, are extended too."""
    carts = locked(carts.filter(status=Cart.Status.OPEN, expires_at__lt=until))
    lasting = Hold.objects.filter(item__cart__in=carts, expires_at__gte=F("item__cart__expires_at"))
    extend_holds(lasting, until, context)
    carts.update(expires_at=until)
    events.record(carts, "cart.extended", context, {"until": until.isoformat()})


def extend_holds(holds: QuerySet[Hold], until: datetime, context: Context) -> None:
    holds = _lock_unplaced(holds.filter(expires_at__lt=until))
    holds.update(expires_at=until)
    events.record(holds, "hold.extended", context, {"until": until.isoformat()})


def expire_holds(holds: QuerySet[Hold], context: Context, *, early: str = "") -> None:
    """Release holds of carts, and mark their items stale. `early` is a reason to do so early."""
    holds = _lock_unplaced(holds)
    CartItem.objects.filter(pk__in=holds.values("item")).update(stale=True)
    kind = "hold.released" if early else "hold.expired"
    events.record(holds.order_by("expires_at", "pk"), kind, context)
    release_holds(holds, early or "hold expired", context)


def _lock_unplaced(holds: QuerySet[Hold]) -> QuerySet[Hold]:
    locked_parents(Cart, holds, "item__cart")
    return locked(holds, status=Hold.Status.ACTIVE, line=None)


def _close(carts: QuerySet[Cart], status: str, context: Context) -> None:
    carts = changed(carts, Q(status=Cart.Status.OPEN), status=status)
    events.record(carts.order_by("expires_at", "pk"), f"cart.{status}", context)
    # Last, so that the stock rows, which checkouts also need, stay locked for the least time.
    items = CartItem.objects.filter(among("cart", pks_of(carts)))
    release_holds(Hold.objects.filter(item__in=items), f"cart {status}", context)
