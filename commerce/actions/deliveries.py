"""Record deliveries that the shop or a person made. Any conflict opens an exception."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from django.db import transaction
from django.db.models import Q, QuerySet

from commerce.actions import flags
from commerce.actions.fulfillment import record_delivery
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


def record_manual_delivery(
    order: QuerySet[Order], context: Context, codes: Codes | None = None
) -> None:
    """Record the delivery, and open `payment_lost` if the order should have been paid first."""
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
                record_manual_delivery(order, context, codes)
        except OutOfStock as shortage:
            why = f"The shop has delivered it, after its stock was released. {shortage}"
            flags.flag_orders(order, f"{why} Set the count, then mark it as delivered.", context)
    if (unexpected := _unexpected_vouchers(codes)).exists():
        count = counted(unexpected.count(), "voucher")
        with suppress(OutOfStock), transaction.atomic():  # Raised if another order needs them.
            issue_vouchers(unexpected, context)
        left = unexpected.exclude(status=Voucher.Status.ISSUED).exists()
        if was_fulfilled or left:
            outcome = "They are off sale."
            if left:
                outcome = "Another order holds one, and the pool is empty."
            message = f"The shop handed out {count} that were not issued to this order. {outcome}"
            exceptions.open_for(order, DELIVERED_TWICE, message, context, severity=Severity.ERROR)


def _unexpected_vouchers(codes: Codes) -> QuerySet[Voucher]:
    """The reported vouchers that were not issued to the line that they were reported for."""
    reported = Q(pk__in=[])
    for line in OrderLine.objects.filter(among("pk", codes)):
        issued_to_line = Q(hold__line=line, status=Voucher.Status.ISSUED)
        reported |= Q(among("code", codes[line.pk]), ~issued_to_line, stock=line.stock_id)
    return Voucher.objects.filter(
        among("pk", Voucher.objects.filter(reported).values_list("pk", flat=True))
    )
