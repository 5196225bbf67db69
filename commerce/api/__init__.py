"""Commerce's part of the JSON API."""

from commerce.api import carts, grants, ledger, orders, reports, stock

# A ref may contain slashes, so `/orders/{ref}/...` must be routed before `/orders/{ref}`.
ROUTES = (
    stock.routes,
    carts.routes,
    reports.routes,
    orders.routes,
    ledger.payments,
    ledger.refunds,
    grants.routes,
)
