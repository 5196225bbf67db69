"""The list of orders, and one order's page.

An order's Paid leaves out refunds and disputed money.
"""

from django.http import HttpResponse

from commerce.actions.goods.access import grants_of
from commerce.facts import orders as facts
from commerce.facts.history import LONG_AGO
from commerce.models import Cart, Hold, Order, OrderLine
from commerce.views import next_steps, origins, standing
from commerce.views.filters import SalesFilter
from commerce.views.wording import Wording
from sweeps.toolkit.pages import Console, list_page, page, record_pages, with_buttons

TABS = record_pages.status_tabs(Order.Status)


@list_page
def order_list(console: Console) -> HttpResponse:
    form = SalesFilter(console, console.request.GET)
    orders = Order.objects.filter(form.condition(OrderLine, "order")).annotate(
        net=facts.NET, received=facts.RECEIVED, contested=facts.CONTESTED
    )
    listed = record_pages.listing(console, orders, TABS, form)
    return console.render("commerce/orders.html", hint="Reference, customer or payment", **listed)


@page
def detail(console: Console, pk: int) -> HttpResponse:
    orders = Order.objects.select_related("workspace").annotate(
        net=facts.NET, refund_due=facts.REFUND_DUE
    )
    order = console.get_or_404(orders, pk)
    holds = Hold.objects.filter(line__order=order).select_related("stock", "line")
    adjustments = order.adjustments.select_related("payment").order_by("pk")
    common = record_pages.page_context(console, order)
    wording = Wording.of(console, order.workspace)
    return console.render(
        "commerce/order.html",
        order=order,
        standing=standing.of_order(order, wording),
        steps=next_steps.of_order(order, common["why"], wording),
        stalls_after=LONG_AGO,
        cart=origins.named_by(order, "order.placed", Cart),
        metadata=order.metadata.items(),  # In a template, a key named "items" would hide this.
        holds=with_buttons(console, holds.order_by("line", "pk")),
        payments=with_buttons(console, order.payments.order_by("pk")),
        adjustments=with_buttons(console, adjustments),
        bills=with_buttons(console, order.bills.order_by("due_at", "pk")),
        grants=grants_of(order.row),
        **common,
    )
