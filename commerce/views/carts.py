from django.db.models import Prefetch, Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404

from commerce.models import Cart, CartItem, Hold
from sweeps.views import records
from sweeps.views.console import Console
from sweeps.views.pages import list_page, page

TABS = {status: Q(status=status) for status in Cart.Status.values}


@list_page
def cart_list(console: Console) -> HttpResponse:
    items = Prefetch("items", CartItem.objects.exclude(quantity=0).select_related("stock"))
    listed = records.listing(console, Cart.objects.prefetch_related(items), TABS)
    return console.render("commerce/carts.html", hint="Reference", **listed)


@page
def detail(console: Console, pk: int) -> HttpResponse:
    this = console.access.visible(Cart.objects.filter(pk=pk))
    cart = get_object_or_404(this)
    holds = Hold.objects.filter(item__cart=cart).select_related("stock", "item").order_by("pk")
    return console.render(
        "commerce/cart.html",
        cart=cart,
        holds=records.with_buttons(console, holds),
        buttons=records.buttons(console, cart),
        **records.history(console, this, holds),
    )
