"""The list of stock items, and one item's page."""

from django.db.models import F, Q
from django.http import HttpResponse

from commerce.facts.stock import FIGURES
from commerce.models import Stock
from commerce.views.expiry import with_expiry
from sweeps.toolkit.pages import (
    MOST_COUNTED,
    Console,
    FilterForm,
    id_field,
    list_page,
    newest_first,
    page,
    record_pages,
)

PAGE_SIZE = 25
TABS = {
    "reserved": Q(reserved__gt=0),
    "sold_out": Q(reserved=F("on_hand")),
    "vouchers": Q(pooled=True),
    "leased": ~Q(supplier=""),
}


class _Pages(FilterForm):
    holds_before = id_field()
    movements_before = id_field()


@list_page
def stock_list(console: Console) -> HttpResponse:
    listed = record_pages.listing(console, Stock.objects.all(), TABS)
    return console.render("commerce/stock.html", hint="SKU or supplier", **listed)


@page
def detail(console: Console, pk: int) -> HttpResponse:
    item = console.get_or_404(Stock.objects.annotate(**FIGURES), pk)
    holds = item.holds.active().select_related("item__cart", "line__order")
    movements = item.movements.select_related("hold__item__cart", "hold__line__order")
    chosen = _Pages(console.request.GET).chosen()
    held = newest_first(holds, chosen.get("holds_before"), PAGE_SIZE)
    return console.render(
        "commerce/stock_item.html",
        item=item,
        holds=with_expiry(held.rows, console.now),
        older_holds=held.older,
        hold_count=holds[:MOST_COUNTED].count(),
        movements=newest_first(movements, chosen.get("movements_before"), PAGE_SIZE),
        **record_pages.page_context(console, item),
    )
