"""An order's amounts and conditions, as query expressions. docs/money.md defines the terms."""

from django.db.models import BigIntegerField, Case, Exists, F, OuterRef, Q, Subquery, Sum, When
from django.db.models.expressions import Combinable
from django.db.models.functions import Coalesce, Greatest, Least
from django.db.models.lookups import GreaterThan, GreaterThanOrEqual, LessThan

from commerce.models import Adjustment, Bill, Hold, Order, Payment

BILLS = Bill.objects.filter(order=OuterRef("pk"))
PAYMENTS = Payment.objects.filter(order=OuterRef("pk"))
ACTIVE_HOLDS = Hold.objects.active().filter(line__order=OuterRef("pk"))

_SUCCEEDED = Q(status=Payment.Status.SUCCEEDED)
_RECEIVED = _SUCCEEDED | Q(status=Payment.Status.AUTHORIZED, cancelling=False)
_RETURNED = Q(returned_at__isnull=False)
_UNDECIDED = Q(dispute__in=Payment.UNDECIDED)
_REVERSED = _RETURNED | Q(refunded__gt=0) | Q(charged_back__gt=0)

# What we keep of a payment. If the bank returned it, any refunds of it are a loss on top.
_NET_AMOUNT = Case(
    When(_RETURNED, then=-F("refunded")),
    When(_UNDECIDED, then=0),
    default=Greatest(F("amount") - F("refunded") - F("charged_back"), 0),
    output_field=BigIntegerField(),
)


def _sum(amount: Combinable, counted: Q) -> Coalesce:
    total = PAYMENTS.filter(counted).values("order").annotate(sum=Sum(amount))
    return Coalesce(Subquery(total.values("sum")), 0, output_field=BigIntegerField())


def _has(condition: Q) -> Q:
    return Q(Exists(PAYMENTS.filter(condition)))


# What must be paid by the deadline: the deposit if the terms name one, or else the total.
REQUIRED = Case(
    When(terms=Order.Terms.DEPOSIT, deposit__isnull=False, then="deposit"), default="total"
)
RECEIVED = _sum(F("amount"), _RECEIVED)
NET = _sum(_NET_AMOUNT, _RECEIVED | _RETURNED)  # What is left after refunds, returns and disputes.
# The same two sums without authorizations, which are cancelled rather than refunded.
CAPTURED = _sum(F("amount"), _SUCCEEDED)
KEPT = _sum(_NET_AMOUNT, _SUCCEEDED | _RETURNED)
# What counts toward the total. The money of a failed refund does not, even once written off.
_PROMISED_BACK = F("refunds_owed") + F("written_off") - F("surplus_written_off")
CREDITED = NET - _PROMISED_BACK + F("waived")

_HAS_NO_CLAIM = Q(status=Order.Status.VOID) | Q(released_at__isnull=False)
SURPLUS = Case(When(_HAS_NO_CLAIM, then=KEPT), default=KEPT - F("total"))
UNCLAIMED = SURPLUS - F("surplus_written_off")
UNREFUNDED = Least("refunds_owed", KEPT, output_field=BigIntegerField())
REFUND_DUE = Greatest(UNCLAIMED, UNREFUNDED, 0, output_field=BigIntegerField())

UNDER_WAY = Q(status__in=Order.UNDER_WAY)
ON_ACCOUNT = Q(terms=Order.Terms.ON_ACCOUNT)
PAID = Q(GreaterThanOrEqual(RECEIVED, F("total")))
COLLECTED = Q(GreaterThanOrEqual(KEPT, F("total")))
COVERED = Q(GreaterThanOrEqual(CREDITED, F("total")))
MEETS_TERMS = Q(GreaterThanOrEqual(CREDITED, REQUIRED))
SHORT = Q(LessThan(RECEIVED, REQUIRED))

IN_DISPUTE = _has(_UNDECIDED)
CONTESTED = _has(_RETURNED | Q(dispute__in=Payment.DISPUTED))
HAS_REVERSAL = _has(_REVERSED)
IN_DOUBT = _has(Payment.IN_DOUBT & Q(status__in=Payment.RECEIVED))
PAYING = _has(Q(status__in=Payment.IN_FLIGHT) | ~Q(doubt=""))

_ON_CREDIT = ON_ACCOUNT & Q(status=Order.Status.PENDING)
REFUND_FAILED = Q(refunds_owed__gt=0) | Q(written_off__gt=F("surplus_written_off"))
PAYABLE = COVERED | Q(_ON_CREDIT, ~REFUND_FAILED, ~_has(_REVERSED | _UNDECIDED))
# The order would be payable, had some of its money not gone back to the buyer.
SHORT_AFTER_REVERSAL = Q(
    UNDER_WAY, ~PAYABLE, _ON_CREDIT | Q(PAID, ~IN_DISPUTE, GreaterThan(NET, 0))
)
# The order is not covered, and the buyer has all the money back or has won a dispute.
MONEY_IS_GONE = ~COVERED & (
    _has(Q(charged_back__gt=0)) | (HAS_REVERSAL & ~_has(_RECEIVED & Q(amount__gt=F("refunded"))))
)

REFUNDING = Q(
    Exists(Adjustment.objects.filter(order=OuterRef("pk"), status=Adjustment.Status.IN_PROGRESS))
)
UNCONFIRMED_LEASE = Q(Exists(ACTIVE_HOLDS.exclude(lease__in=["", Hold.Lease.CONFIRMED])))

# Buyers pay bills at Accounting, so only Accounting's balance can show that a bill is unpaid.
_SENT = Q(sent_at__isnull=False) | ~Q(provider_ref="")
INVOICED = Exists(BILLS.filter(kind=Bill.Kind.INVOICE, status=Bill.Status.ACCEPTED))
KNOWN_UNPAID = Q(
    ~Exists(BILLS.filter(_SENT, status=Bill.Status.SCHEDULED)),
    ~INVOICED | Q(balance_at__gte=F("pay_by"), balance__gt=F("total") - REQUIRED),
)

# For payments not yet received: the amount is more than the order still owes.
_OVERPAID = GreaterThan(RECEIVED + OuterRef("amount"), F("total"))
EXCESSIVE = Exists(Order.objects.filter(_OVERPAID, pk=OuterRef("order")))

NEEDS_NO_MONEY = Q(status=Order.Status.VOID) | Q(PAID, COVERED, ~IN_DOUBT, total__gt=0)

# The keys of these conditions are shown in the console.
LAPSING = {
    "The order is initiated or pending": UNDER_WAY,
    "It is not on account": ~ON_ACCOUNT,
    "Less was received than its terms require": SHORT,
}
NOTHING_AWAITED = {
    "No payment is pending, uncertain or in doubt": ~PAYING,
    "Accounting has shown that any bill is unpaid": KNOWN_UNPAID,
}
FULFILLABLE = {
    "The order is initiated or pending": UNDER_WAY,
    "It is paid in full, or pending on account": PAYABLE,
    "No payment is in doubt, or being looked up": ~IN_DOUBT,
    "Every lease is confirmed": ~UNCONFIRMED_LEASE,
    "No refund is in progress": ~REFUNDING,
}
