"""Commerce's part of the JSON API."""

from commerce.api import carts, grants, orders, reports, stock

# A ref may hold slashes, so an address that goes on after one comes before the one that ends there.
ROUTES = (stock.routes, carts.routes, reports.routes, orders.routes, grants.routes)
