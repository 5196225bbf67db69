"""The only writers of commerce's state changes, a module per subject.

An action runs in its caller's transaction and writes its events there. It takes a queryset, locks
it, and leaves alone whatever is no longer in a state that it applies to. Locks are always taken
in one order: the cart or order, its children, then stock by id.
"""

from commerce.actions import (
    access,
    adjustments,
    amendments,
    approvals,
    billing,
    books,
    carts,
    checkout,
    checks,
    debts,
    deliveries,
    duplicates,
    flags,
    fulfillment,
    grants,
    holds,
    leases,
    notices,
    obligations,
    orders,
    payments,
    refund_totals,
    refunds,
    restocking,
    stock,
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
    "checks",
    "debts",
    "deliveries",
    "duplicates",
    "flags",
    "fulfillment",
    "grants",
    "holds",
    "leases",
    "notices",
    "obligations",
    "orders",
    "payments",
    "refund_totals",
    "refunds",
    "restocking",
    "stock",
]
