from django.urls import path

from commerce.views import carts, grants, orders, stock, webhooks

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
    path("webhooks/stripe/", webhooks.stripe, name="stripe_webhook"),
]
