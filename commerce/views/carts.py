"""The list of carts, and one cart's page."""

from collections.abc import Iterator

from django.db.models import Prefetch, QuerySet
from django.http import HttpResponse

from commerce.models import Cart, CartItem, Hold, Order
from commerce.views import origins
from commerce.views.expiry import ABANDONING, EXPIRING
from commerce.views.filters import SalesFilter
from commerce.views.wording import Standing, Step, Wording
from sweeps.toolkit.pages import Console, Explanation, list_page, page, record_pages, with_buttons
from sweeps.toolkit.text import few

TABS = record_pages.status_tabs(Cart.Status)


@list_page
def cart_list(console: Console) -> HttpResponse:
    items = Prefetch("items", CartItem.objects.exclude(quantity=0).select_related("stock"))
    form = SalesFilter(console, console.request.GET)
    carts = Cart.objects.filter(form.condition(CartItem, "cart")).prefetch_related(items)
    listed = record_pages.listing(console, carts, TABS, form)
    return console.render("commerce/carts.html", hint="Reference", **listed)


@page
def detail(console: Console, pk: int) -> HttpResponse:
    cart = console.get_or_404(Cart.objects.all(), pk)
    holds = Hold.objects.filter(item__cart=cart).select_related("stock", "item").order_by("pk")
    common = record_pages.page_context(console, cart)
    order = origins.named_by(cart, "cart.ordered", Order)
    return console.render(
        "commerce/cart.html",
        cart=cart,
        order=order,
        standing=_standing(cart, order),
        steps=list(_steps(common["why"], holds, Wording.of(console, cart.workspace))),
        holds=with_buttons(console, holds),
        **common,
    )


def _standing(cart: Cart, order: Order | None) -> Standing:
    if cart.status == Cart.Status.ORDERED:
        return Standing(f"The cart became {f'order {order}' if order else 'an order'}.")
    if cart.status == Cart.Status.ABANDONED:
        return Standing(
            "The cart is closed, and its items went back on sale.", "The buyer needs a new cart."
        )
    if stale := cart.items.filter(stale=True, quantity__gt=0).select_related("stock"):
        skus = few([str(item.stock) for item in stale])
        return Standing("The cart is open.", f"These items are no longer reserved: {skus}.")
    return Standing("The cart is open.")


def _steps(why: Explanation, holds: QuerySet[Hold], wording: Wording) -> Iterator[Step]:
    """The holds that end before the cart does, and then the cart's own end."""
    by_key = {str(hold.pk): hold for hold in holds}
    unless = ", unless it is ordered first"
    ending = [each for each in why.coming if each.reading.pass_.full_name in (ABANDONING, EXPIRING)]
    # A hold that lasts as long as its cart comes after the cart.
    for outlook in sorted(ending, key=lambda each: (each.reading.due_at, each.subject != "it")):
        if outlook.reading.pass_.full_name == ABANDONING:
            yield wording.step(outlook, "close the cart and put its items back on sale", unless)
            return
        if hold := by_key.get(outlook.reading.key):
            yield wording.step(
                outlook, f"put {hold.quantity:,} of {hold.stock} back on sale", unless
            )
