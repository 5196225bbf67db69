from django.urls import path

from commerce.views import carts, grants, money, orders, reconciliations, stock, webhooks

app_name = "commerce"

urlpatterns = [
    path("orders/", orders.order_list, name="orders"),
    path("orders/<int:pk>/", orders.detail, name="order"),
    path("carts/", carts.cart_list, name="carts"),
    path("carts/<int:pk>/", carts.detail, name="cart"),
    path("stock/", stock.stock_list, name="stock"),
    path("stock/<int:pk>/", stock.detail, name="stock_item"),
    path("grants/", grants.grant_list, name="grants"),
    path("grants/<int:pk>/", grants.detail, name="grant"),
    path("money/", money.overview, name="money"),
    path("money/reports/<int:pk>/", reconciliations.report, name="reconciliation"),
    path("money/reports/<int:pk>.csv", reconciliations.export, name="reconciliation_export"),
    path("money/differences/<int:pk>/", reconciliations.difference, name="difference"),
    path("money/<slug:name>/", money.rows, name="money_rows"),
    path("money/<slug:name>.csv", money.export, name="money_export"),
    path("webhooks/stripe/", webhooks.stripe, name="stripe_webhook"),
    path(
        "webhooks/stripe/<uuid:public_id>/", webhooks.stripe_connection, name="connection_webhook"
    ),
]
