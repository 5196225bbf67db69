"""Request and finish payment lookups. No irreversible step relies on a payment during one."""

from django.db.models import F, Q, QuerySet

from commerce import services
from commerce.actions.goods.obligations import mark_stale
from commerce.facts.statuses import next_lookup
from commerce.models import Order, Payment
from sweeps import Context
from sweeps.toolkit.actions import coordination, events, exceptions
from sweeps.toolkit.db import locked, locked_parents

LOOKUP_FAILED = "payment_check_failed"


def request_lookup(payments: QuerySet[Payment], context: Context) -> None:
    """Ask the runner to look up these payments now, if Accounting is configured."""
    if not services.configured("accounting"):
        return
    locked_parents(Order, payments, "order")
    payments = locked(payments, ~Q(status=Payment.Status.DUPLICATE))
    payments.update(check_at=context.now)
    coordination.prompt("checkout.recover_uncertain_payments", payments, context)


def request_lookup_of_payable(orders: QuerySet[Order], context: Context) -> None:
    """Look up the payments that buyers could still complete. Some providers reopen declines."""
    declined = Q(status=Payment.Status.FAILED, returned_at=None) & ~Q(provider_ref="")
    payable = Payment.objects.filter(declined | Q(status__in=Payment.IN_FLIGHT), order__in=orders)
    request_lookup(payable, context)


def doubt_payments(payments: QuerySet[Payment], why: str, context: Context) -> None:
    """Put payments in doubt until a lookup or a person settles them. An empty `why` clears it."""
    payments.update(doubt=why)
    mark_stale(locked_parents(Order, payments, "order"), context)


def put_expired_authorizations_in_doubt(order: Order, context: Context) -> bool:
    """Doubt authorizations that have expired since their last lookup. Return True if any have."""
    unconfirmed = Q(read_at=None) | Q(read_at__lt=F("capture_before"))
    authorized = order.payments.filter(status=Payment.Status.AUTHORIZED, cancelling=False)
    lapsed = locked(authorized.filter(unconfirmed, capture_before__lte=context.now))
    if is_doubted := lapsed.exists():
        doubt_payments(lapsed, "The time to capture this authorization has passed.", context)
        request_lookup(lapsed, context)
    return is_doubted


def record_lookup(payment: Payment, found: str, context: Context) -> None:
    dispute = {"dispute": payment.dispute} if payment.dispute else {}
    events.record(payment.row, "payment.checked", context, {"found": found} | dispute)


def end_lookup(payment: QuerySet[Payment], context: Context, *, error: str = "") -> None:
    if payment.exclude(check_at=None).update(check_at=None):
        mark_stale(locked_parents(Order, payment, "order"), context)
    if error:
        exceptions.open_for(payment, LOOKUP_FAILED, f"It could not be looked up: {error}", context)
    else:
        exceptions.close_for(payment, LOOKUP_FAILED, "Its outcome is known.", context)


def schedule_next_lookup(payment: Payment, context: Context) -> None:
    payment.row.update(recheck_at=next_lookup(payment, context.now))


def put_off_lookup(payment: Payment, context: Context) -> None:
    """The provider did not find the payment. Schedule the next lookup as if it had."""
    if payment.read_at:
        message = "It could not be looked up: Accounting knew it before, and does not now."
        exceptions.open_for(payment.row, LOOKUP_FAILED, message, context)
    payment.read_at = context.now  # Not saved, as nothing was read.
    schedule_next_lookup(payment, context)
