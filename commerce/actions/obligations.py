"""An obligation is what an order line still owes the buyer."""

from django.db.models import Case, Exists, F, OuterRef, Q, QuerySet, Value, When
from django.db.models.functions import JSONObject

from commerce.facts.orders import FULFILLABLE
from commerce.models import Hold, Order, OrderLine
from sweeps import Context, events
from sweeps.sql import locked

_ORDER = Order.objects.filter(pk=OuterRef("order"))
_HOLDS = Hold.objects.filter(line=OuterRef("pk"))
_Obligation = OrderLine.Obligation

CURRENT = Case(
    When(Exists(_ORDER.filter(status=Order.Status.VOID)), then=Value(_Obligation.CANCELLED)),
    When(
        Q(Exists(_ORDER.filter(status=Order.Status.FULFILLED)))
        | Q(Exists(_HOLDS.filter(status=Hold.Status.CONFIRMED))),
        then=Value(_Obligation.FULFILLED),
    ),
    When(
        Q(Exists(_ORDER.filter(*FULFILLABLE.values())), Exists(_HOLDS.active())),
        then=Value(_Obligation.READY),
    ),
    default=Value(_Obligation.BLOCKED),
)


def mark_stale(orders: QuerySet[Order], context: Context) -> None:
    """Call with the orders locked, after a change to one, its payments or its leases."""
    unfinished = orders.filter(status__in=Order.UNFINISHED)
    OrderLine.objects.filter(order__in=unfinished, stale_at=None).update(stale_at=context.now)


def evaluate_obligations(lines: QuerySet[OrderLine], context: Context) -> None:
    locked(Order.objects.filter(pk__in=lines.values("order")))
    lines = locked(lines)
    changing = lines.annotate(current=CURRENT).exclude(obligation=F("current")).order_by("pk")
    events.record(changing, "obligation.evaluated", context, JSONObject(obligation="current"))
    lines.update(obligation=CURRENT, stale_at=None)
