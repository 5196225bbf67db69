"""An order's money, as expressions over a queryset of orders."""

from django.db.models import BigIntegerField, Case, F, OuterRef, Subquery, Sum, When
from django.db.models.expressions import Combinable
from django.db.models.functions import Coalesce

from commerce.models import Order, Payment


def _paid(amount: Combinable, *statuses: str) -> Coalesce:
    payments = Payment.objects.filter(order=OuterRef("pk"), status__in=statuses)
    total = payments.values("order").annotate(sum=Sum(amount)).values("sum")
    return Coalesce(Subquery(total), 0, output_field=BigIntegerField())


# What the terms ask for by the deadline. Deposit terms that name no deposit ask for the total.
REQUIRED = Case(
    When(terms=Order.Terms.DEPOSIT, deposit__isnull=False, then="deposit"), default="total"
)
RECEIVED = _paid(F("amount"), *Payment.RECEIVED)
NET = _paid(F("amount") - F("refunded"), *Payment.RECEIVED)

# Only money that succeeded can be refunded; an authorization is cancelled instead.
_KEPT = _paid(F("amount") - F("refunded"), Payment.Status.SUCCEEDED)
REFUNDABLE = Case(When(status=Order.Status.VOID, then=_KEPT), default=_KEPT - F("total"))
