"""The only writers of commerce's state changes, a module per subject.

An action runs in its caller's transaction and writes its events there. It takes a queryset, locks
it, and leaves alone whatever is no longer in a state that it applies to. Locks are always taken
in one order: the cart or order, its children, then stock by id.
"""

from commerce.actions import (
    adjustments,
    billing,
    carts,
    checkout,
    deliveries,
    flags,
    fulfillment,
    grants,
    holds,
    leases,
    notices,
    obligations,
    orders,
    payments,
    stock,
)

__all__ = [
    "adjustments",
    "billing",
    "carts",
    "checkout",
    "deliveries",
    "flags",
    "fulfillment",
    "grants",
    "holds",
    "leases",
    "notices",
    "obligations",
    "orders",
    "payments",
    "stock",
]
