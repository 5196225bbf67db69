"""The only writers of commerce's state changes, a module per subject.

An action runs in its caller's transaction and writes its events there. It takes a queryset, locks
it, and leaves alone whatever is no longer in a state that it applies to. Locks are always taken
in one order: the cart or order, its children, then stock by id.
"""

from commerce.actions import amendments, approvals, carts, checkout, flags, orders
from commerce.actions.goods import (
    access,
    deliveries,
    fulfillment,
    grants,
    holds,
    leases,
    obligations,
    restocking,
    stock,
)
from commerce.actions.money import (
    adjustments,
    billing,
    books,
    debts,
    duplicates,
    lookups,
    notices,
    payments,
    refund_totals,
    refunds,
)

__all__ = [
    "access",
    "adjustments",
    "amendments",
    "approvals",
    "billing",
    "books",
    "carts",
    "checkout",
    "debts",
    "deliveries",
    "duplicates",
    "flags",
    "fulfillment",
    "grants",
    "holds",
    "leases",
    "lookups",
    "notices",
    "obligations",
    "orders",
    "payments",
    "refund_totals",
    "refunds",
    "restocking",
    "stock",
]
