"""The only writers of commerce's state changes.

An action runs in its caller's transaction and writes its events there. It takes a queryset, locks
it, and leaves alone whatever is no longer in a state that it applies to. Locks are always taken
in one order: the cart or order, its children, then stock by id.
"""

from commerce.actions.carts import (
    abandon_carts,
    expire_holds,
    extend_carts,
    extend_holds,
    mark_ordered,
)
from commerce.actions.grants import expire_grants, extend_grants
from commerce.actions.holds import OutOfStock, StockDrift, reserve_holds
from commerce.actions.orders import (
    confirm_orders,
    extend_orders,
    flag_orders,
    flag_refunds,
    mark_fulfilled,
    void_orders,
)
from commerce.actions.payments import report_payments
from commerce.actions.stock import count_pools, issue_vouchers, recount_reserved, set_on_hand

__all__ = [
    "OutOfStock",
    "StockDrift",
    "abandon_carts",
    "confirm_orders",
    "count_pools",
    "expire_grants",
    "expire_holds",
    "extend_carts",
    "extend_grants",
    "extend_holds",
    "extend_orders",
    "flag_orders",
    "flag_refunds",
    "issue_vouchers",
    "mark_fulfilled",
    "mark_ordered",
    "recount_reserved",
    "report_payments",
    "reserve_holds",
    "set_on_hand",
    "void_orders",
]
