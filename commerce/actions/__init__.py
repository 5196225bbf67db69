"""The functions that change commerce's records. Passes, buttons and the API all call these.

An action runs in its caller's transaction and writes its events there. Most take a queryset, lock
its rows, and skip those that are no longer in a state that the action applies to. Locks are always
taken in the same order: the cart or order, its children, then stock by id.

The modules here act on whole carts and orders, using the steps in `money/` and `goods/`.
"""

from commerce.actions import (
    amendments,
    approvals,
    carts,
    checkout,
    connecting,
    deliveries,
    flags,
    fulfillment,
    leases,
    orders,
    payments,
    reconciling,
    refunds,
    reversals,
)
from commerce.actions.goods import grants, holds, lines, obligations, restocking, stock
from commerce.actions.money import (
    adjustments,
    billing,
    cursors,
    debts,
    duplicates,
    installments,
    known_payments,
    lookups,
    notices,
    refund_totals,
)
