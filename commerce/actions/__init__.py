"""The functions that change commerce's records. Passes, buttons and the API all call these.

An action runs in its caller's transaction and writes its events there. Most take a queryset, lock
its rows, and skip those that are no longer in a state that the action applies to. Locks are always
taken in the same order: the cart or order, its children, then stock by id.
"""

from commerce.actions import amendments, approvals, carts, checkout, flags, orders, request_keys
from commerce.actions.goods import (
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
    debts,
    duplicates,
    lookups,
    notices,
    payments,
    refund_totals,
    refunds,
)
