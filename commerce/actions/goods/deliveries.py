"""A shop's word that it delivered an order by itself. What cannot be booked goes to a person."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from django.db import transaction
from django.db.models import Q, QuerySet

from commerce.actions import flags
from commerce.actions.goods.fulfillment import record_delivery
from commerce.actions.goods.holds import OutOfStock
from commerce.actions.goods.stock import issue_vouchers
from commerce.facts.orders import CONTESTED, COVERED, ON_ACCOUNT
from commerce.models import Order, OrderLine, Voucher
from sweeps import Context
from sweeps.toolkit.actions import exceptions
from sweeps.toolkit.db import among, locked
from sweeps.toolkit.models import Severity
from sweeps.toolkit.text import counted

DELIVERED_TWICE = "delivered_twice"

Codes = Mapping[int, Sequence[str]]  # The vouchers that were handed out, by the id of their line.


def book_delivery(order: QuerySet[Order], context: Context, codes: Codes | None = None) -> None:
    """If it is not paid in full, an exception keeps that in sight."""
    unpaid = locked(
        locked(order).filter(~COVERED, ~ON_ACCOUNT | CONTESTED, status__in=Order.UNFINISHED)
    )
    record_delivery(order, context, codes)
    flags.flag_unpaid(unpaid, "The order was delivered, and is not paid in full.", context)


def report_delivery(order: QuerySet[Order], codes: Codes, context: Context) -> None:
    order = locked(order)
    was_fulfilled = order.filter(status=Order.Status.FULFILLED).exists()
    if not was_fulfilled:
        try:
            with transaction.atomic():
                book_delivery(order, context, codes)
        except OutOfStock as shortage:
            why = f"The shop has delivered it, after its stock was released. {shortage}"
            flags.flag_orders(order, f"{why} Set the count, then mark it as delivered.", context)
    if (strays := _not_its_own(codes)).exists():
        count = counted(strays.count(), "voucher")
        with suppress(OutOfStock), transaction.atomic():  # Or else another order needs them.
            issue_vouchers(strays, context)
        left = strays.exclude(status=Voucher.Status.ISSUED).exists()
        if was_fulfilled or left:
            fate = (
                "Another order holds one, and the pool is empty." if left else "They are off sale."
            )
            message = f"The shop handed out {count} that were not issued to this order. {fate}"
            exceptions.open_for(order, DELIVERED_TWICE, message, context, severity=Severity.ERROR)


def _not_its_own(codes: Codes) -> QuerySet[Voucher]:
    reported = Q(pk__in=[])
    for line in OrderLine.objects.filter(among("pk", codes)):
        its_own = Q(hold__line=line, status=Voucher.Status.ISSUED)
        reported |= Q(among("code", codes[line.pk]), ~its_own, stock=line.stock_id)
    return Voucher.objects.filter(
        among("pk", Voucher.objects.filter(reported).values_list("pk", flat=True))
    )
