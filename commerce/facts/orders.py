"""An order's money and standing, as expressions over a queryset of orders."""

from django.db.models import BigIntegerField, Case, Exists, F, OuterRef, Q, Subquery, Sum, When
from django.db.models.expressions import Combinable
from django.db.models.functions import Coalesce
from django.db.models.lookups import GreaterThan, GreaterThanOrEqual, LessThan

from commerce.models import Adjustment, Bill, Hold, Order, Payment

BILLS = Bill.objects.filter(order=OuterRef("pk"))
PAYMENTS = Payment.objects.filter(order=OuterRef("pk"))
ACTIVE_HOLDS = Hold.objects.active().filter(line__order=OuterRef("pk"))


def _paid(amount: Combinable, *statuses: str) -> Coalesce:
    leaving = Q(status=Payment.Status.AUTHORIZED, cancelling=True)
    counted = PAYMENTS.filter(~leaving, status__in=statuses)
    total = counted.values("order").annotate(sum=Sum(amount))
    return Coalesce(Subquery(total.values("sum")), 0, output_field=BigIntegerField())


# What the terms ask for by the deadline. Deposit terms that name no deposit ask for the total.
REQUIRED = Case(
    When(terms=Order.Terms.DEPOSIT, deposit__isnull=False, then="deposit"), default="total"
)
RECEIVED = _paid(F("amount"), *Payment.RECEIVED)
NET = _paid(F("amount") - F("refunded"), *Payment.RECEIVED)

# Only money that succeeded can be refunded; an authorization is cancelled instead.
_KEPT = _paid(F("amount") - F("refunded"), Payment.Status.SUCCEEDED)
_HAS_NO_CLAIM = Q(status=Order.Status.VOID) | Q(released_at__isnull=False)
REFUNDABLE = Case(When(_HAS_NO_CLAIM, then=_KEPT), default=_KEPT - F("total"))

UNDER_WAY = Q(status__in=Order.UNDER_WAY)
ON_ACCOUNT = Q(terms=Order.Terms.ON_ACCOUNT)
PAID = Q(GreaterThanOrEqual(RECEIVED, F("total")))
COLLECTED = Q(GreaterThanOrEqual(_KEPT, F("total")))
CAPTURED = Q(GreaterThanOrEqual(_paid(F("amount"), Payment.Status.SUCCEEDED), F("total")))
COVERED = Q(GreaterThanOrEqual(NET, F("total")))
MEETS_TERMS = Q(GreaterThanOrEqual(NET, REQUIRED))
SHORT = Q(LessThan(RECEIVED, REQUIRED))
PAYABLE = COVERED | (ON_ACCOUNT & Q(status=Order.Status.PENDING))
PAYING = Q(Exists(PAYMENTS.filter(status__in=Payment.IN_FLIGHT)))
REFUNDING = Q(
    Exists(Adjustment.objects.filter(order=OuterRef("pk"), status=Adjustment.Status.IN_PROGRESS))
)
UNCONFIRMED_LEASE = Q(Exists(ACTIVE_HOLDS.exclude(lease__in=["", Hold.Lease.CONFIRMED])))

# A bill is paid at Accounting, so it takes Accounting's word to show that it was not.
_SENT = Q(sent_at__isnull=False) | ~Q(provider_ref="")
INVOICED = Exists(BILLS.filter(kind=Bill.Kind.INVOICE, status=Bill.Status.ACCEPTED))
KNOWN_UNPAID = Q(
    ~Exists(BILLS.filter(_SENT, status=Bill.Status.SCHEDULED)),
    ~INVOICED | Q(balance_at__gte=F("pay_by"), balance__gt=F("total") - REQUIRED),
)

# Over payments that have not been received: it is for more than its order still owes.
_OVERPAID = GreaterThan(RECEIVED + OuterRef("amount"), F("total"))
EXCESSIVE = Exists(Order.objects.filter(_OVERPAID, pk=OuterRef("order")))

# Named, because rules show their conditions to people.
LAPSING = {
    "The order is initiated or pending": UNDER_WAY,
    "It is not on account": ~ON_ACCOUNT,
    "Less was received than its terms require": SHORT,
}
FULFILLABLE = {
    "The order is initiated or pending": UNDER_WAY,
    "It is paid in full, or pending on account": PAYABLE,
    "Every lease is confirmed": ~UNCONFIRMED_LEASE,
    "No refund is in progress": ~REFUNDING,
}
