from django.db.models import QuerySet

from commerce.actions.holds import release_holds
from commerce.models import Cart, CartItem, Hold
from sweeps import Context, events
from sweeps.sql import locked


def abandon_carts(carts: QuerySet[Cart], context: Context) -> None:
    _close(carts, Cart.Status.ABANDONED, context)


def mark_ordered(carts: QuerySet[Cart], context: Context) -> None:
    """The shop turned these carts into orders of its own, which hold their own stock."""
    _close(carts, Cart.Status.ORDERED, context)


def expire_holds(holds: QuerySet[Hold], context: Context) -> None:
    """Release unplaced holds. Their items stay in the cart, marked stale."""
    locked(Cart.objects.filter(pk__in=holds.values("item__cart")))
    holds = locked(holds.filter(status=Hold.Status.ACTIVE, line=None))
    CartItem.objects.filter(pk__in=holds.values("item")).update(stale=True)
    events.record(holds.order_by("expires_at", "pk"), "hold.expired", context)
    release_holds(holds, "hold expired", context)


def _close(carts: QuerySet[Cart], status: str, context: Context) -> None:
    carts = locked(carts.filter(status=Cart.Status.OPEN))
    carts.update(status=status)
    events.record(carts.order_by("expires_at", "pk"), f"cart.{status}", context)
    # Last, so that the stock rows, which checkouts also need, are locked most briefly.
    release_holds(Hold.objects.filter(item__cart__in=carts), f"cart {status}", context)
