"""Request and finish payment lookups. No irreversible step relies on a payment during one.

After a void, `failed` payments with a `provider_ref` are looked up too, and cancelled if they could
still be paid.
"""

from collections.abc import Sequence
from datetime import datetime

from django.db.models import F, Q, QuerySet

from commerce.actions.goods.obligations import mark_stale
from commerce.facts.connections import PAYMENT, with_accounting
from commerce.facts.statuses import next_lookup
from commerce.models import Order, Payment
from sweeps import Context
from sweeps.toolkit.actions import coordination, events, exceptions
from sweeps.toolkit.db import (
    Statement,
    among,
    assign,
    changed,
    compiled,
    fetch_all,
    id_list,
    locked,
    locked_parents,
    pks_of,
    select,
    update_all,
)

LOOKUP_FAILED = "payment_check_failed"

_BEING_LOOKED_UP = Q(check_at__isnull=False)


def request_lookup(payments: QuerySet[Payment], context: Context) -> None:
    """Ask the runner to look up these payments now, those whose Accounting is configured."""
    payments = id_list(Payment, pks_of(payments.filter(with_accounting(PAYMENT))))
    if not pks_of(payments):
        return
    locked_parents(Order, payments, "order")
    payments = locked(payments, ~Q(status=Payment.Status.DUPLICATE))
    assign(payments, check_at=context.now)
    coordination.prompt("checkout.recover_uncertain_payments", payments, context)


def request_lookup_of_payable(orders: QuerySet[Order], context: Context) -> None:
    """Look up the payments that buyers could still complete. Some providers reopen declines."""
    if payable := _payable(order_ids=pks_of(orders)):
        request_lookup(id_list(Payment, payable), context)


@compiled
def _payable(*, order_ids: list[int]) -> Statement[list[int]]:
    declined = Q(status=Payment.Status.FAILED, returned_at=None) & ~Q(provider_ref="")
    payable = Payment.objects.filter(declined | Q(status__in=Payment.IN_FLIGHT))
    return select(payable.filter(among("order", order_ids)).values_list("pk", flat=True))


def doubt_payments(payments: QuerySet[Payment], why: str, context: Context) -> None:
    """Put payments in doubt until a lookup or a person settles them. An empty `why` clears it."""
    payments.update(doubt=why)
    mark_stale(locked_parents(Order, payments, "order"), context)


def put_expired_authorizations_in_doubt(orders: QuerySet[Order], context: Context) -> set[int]:
    """Doubt authorizations that expired since their last lookup. Return their orders' ids."""
    order_by_payment = dict(_expired(order_ids=pks_of(orders), now=context.now))
    if order_by_payment:
        expired = locked(id_list(Payment, order_by_payment))
        why = "The time to capture this authorization has passed."
        doubt_payments(expired, why, context)
        request_lookup(expired, context)
        held_back = id_list(Order, set(order_by_payment.values()))
        events.record(held_back, "order.authorization_expired", context)
    return set(order_by_payment.values())


@compiled
def _expired(*, order_ids: list[int], now: datetime) -> Statement[list[tuple[int, int]]]:
    unconfirmed = Q(read_at=None) | Q(read_at__lt=F("capture_before"))
    authorized = Payment.objects.filter(status=Payment.Status.AUTHORIZED, cancelling=False)
    expired = authorized.filter(among("order", order_ids), unconfirmed, capture_before__lte=now)
    return select(expired.values_list("pk", "order"))


def record_lookups(found: Sequence[tuple[Payment, str]], context: Context) -> None:
    """Write an event per payment, with the status that its lookup found."""
    payloads = [
        (payment.pk, {"found": status} | ({"dispute": payment.dispute} if payment.dispute else {}))
        for payment, status in found
    ]
    events.record_each(Payment, payloads, "payment.checked", context)


def end_lookup(payments: QuerySet[Payment], context: Context, *, error: str = "") -> None:
    if pks_of(ended := changed(payments, _BEING_LOOKED_UP, check_at=None)):
        mark_stale(locked_parents(Order, ended, "order"), context)
    if error:
        exceptions.open_for(payments, LOOKUP_FAILED, f"It could not be looked up: {error}", context)
    else:
        exceptions.close_for(payments, LOOKUP_FAILED, "Its outcome is known.", context)


def schedule_next_lookups(payments: QuerySet[Payment], context: Context) -> None:
    _schedule(fetch_all(Payment, pks_of(payments)), context)


def put_off_lookups(payments: QuerySet[Payment], context: Context) -> None:
    """The provider did not find these payments. Schedule the next lookups as if it had."""
    missing = fetch_all(Payment, pks_of(payments))
    known_before = id_list(Payment, (each.pk for each in missing if each.read_at))
    message = "It could not be looked up: Accounting knew it before, and does not now."
    exceptions.open_for(known_before, LOOKUP_FAILED, message, context)
    for payment in missing:
        payment.read_at = context.now  # Not saved, as nothing was read.
    _schedule(missing, context)


def _schedule(payments: Sequence[Payment], context: Context) -> None:
    for payment in payments:
        payment.recheck_at = next_lookup(payment, context.now)
    update_all(payments, ["recheck_at"])
