from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404

from commerce.actions.access import grants_of
from commerce.facts import orders as facts
from commerce.models import Hold, Order
from commerce.views import standing
from sweeps.views import records
from sweeps.views.console import Console
from sweeps.views.pages import list_page, page

TABS = {status: Q(status=status) for status in Order.Status.values}
ROUTINE = ["reconciler.reread_settled_payments"]


@list_page
def order_list(console: Console) -> HttpResponse:
    listed = records.listing(
        console,
        Order.objects.annotate(net=facts.NET, received=facts.RECEIVED, contested=facts.CONTESTED),
        TABS,
    )
    return console.render("commerce/orders.html", hint="Reference, customer or payment", **listed)


@page
def detail(console: Console, pk: int) -> HttpResponse:
    orders = Order.objects.select_related("workspace").annotate(
        net=facts.NET, refund_due=facts.REFUND_DUE
    )
    order = get_object_or_404(console.access.visible(orders), pk=pk)
    holds = (
        Hold.objects.filter(line__order=order)
        .select_related("stock", "line")
        .order_by("line", "pk")
    )
    payments, adjustments = order.payments.order_by("pk"), order.adjustments.order_by("pk")
    bills = order.bills.order_by("due_at", "pk")
    return console.render(
        "commerce/order.html",
        order=order,
        standing=standing.of_order(order, console.now),
        metadata=order.metadata.items(),  # In a template, a key named "items" would get in the way.
        holds=records.with_buttons(console, holds),
        payments=records.with_buttons(console, payments),
        adjustments=records.with_buttons(console, adjustments.select_related("payment")),
        bills=records.with_buttons(console, bills),
        grants=grants_of(order),
        buttons=records.buttons(console, order),
        **records.history(
            console, orders.filter(pk=pk), holds, payments, adjustments, bills, routine=ROUTINE
        ),
    )
