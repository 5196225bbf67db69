"""Keep each order line's `obligation`, what it still owes the buyer, up to date."""

from collections import defaultdict
from datetime import datetime

from django.db.models import Case, Exists, OuterRef, Q, QuerySet, Value, When

from commerce.facts.orders import FULFILLABLE
from commerce.models import Hold, Order, OrderLine
from sweeps import Context
from sweeps.toolkit.actions import events
from sweeps.toolkit.db import (
    Statement,
    among,
    compiled,
    id_list,
    locked_parents,
    pks_of,
    select,
    update,
)

_ORDER = Order.objects.filter(pk=OuterRef("order"))
_HOLDS = Hold.objects.filter(line=OuterRef("pk"))
_Obligation = OrderLine.Obligation

CURRENT = Case(
    When(quantity=0, then=Value(_Obligation.CANCELLED)),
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
    """Have the lines evaluated again, after their order, payments or leases changed. Lock first."""
    if pks := pks_of(orders):
        _mark_stale(pks=pks, now=context.now)


@compiled
def _mark_stale(*, pks: list[int], now: datetime) -> Statement[int]:
    unfinished = Order.objects.filter(among("pk", pks), status__in=Order.UNFINISHED)
    return update(OrderLine.objects.filter(order__in=unfinished, stale_at=None), stale_at=now)


def evaluate_obligations(lines: QuerySet[OrderLine], context: Context) -> None:
    locked_parents(Order, lines, "order")
    before = dict(_lock_obligations(pks=pks_of(lines)))
    changing = defaultdict(list)
    for pk, obligation in _evaluate(pks=list(before)):
        if obligation != before[pk]:
            changing[obligation].append(pk)
    for obligation, pks in sorted(changing.items()):
        changed = id_list(OrderLine, pks).order_by("pk")
        events.record(changed, "obligation.evaluated", context, {"obligation": obligation})


def refresh(lines: QuerySet[OrderLine]) -> None:
    """Recompute the obligations with no lock and no event, which suits new lines."""
    _evaluate(pks=pks_of(lines))


@compiled
def _lock_obligations(*, pks: list[int]) -> Statement[list[tuple[int, str]]]:
    lines = OrderLine.objects.filter(among("pk", pks)).order_by("pk").select_for_update()
    return select(lines.values_list("pk", "obligation"))


@compiled
def _evaluate(*, pks: list[int]) -> Statement[list[tuple[int, str]]]:
    lines = OrderLine.objects.filter(among("pk", pks))
    return update(lines, obligation=CURRENT, stale_at=None).returning("id", "obligation")
