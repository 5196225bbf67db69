"""Stock totals according to the holds, the ledger and the vouchers, as query expressions."""

from collections.abc import Callable, Iterator
from typing import Any

from django.db.models import (
    BigIntegerField,
    Case,
    Exists,
    F,
    OuterRef,
    Q,
    QuerySet,
    Subquery,
    Sum,
    Value,
    When,
)
from django.db.models.expressions import Combinable
from django.db.models.functions import Coalesce

from commerce.models import Hold, Movement, Stock, Voucher

_Kind = Movement.Kind


def _total(rows: QuerySet[Any], amount: Combinable) -> Coalesce:
    total = rows.filter(stock=OuterRef("pk")).values("stock").annotate(sum=Sum(amount))
    return Coalesce(Subquery(total.values("sum")), 0, output_field=BigIntegerField())


HELD = _total(Hold.objects.active(), F("quantity"))
UNISSUED = _total(Voucher.objects.exclude(status=Voucher.Status.ISSUED), Value(1))
LEDGER_RESERVED = _total(
    Movement.objects.all(),
    Case(
        When(kind=_Kind.ORDER_RESERVE, then=F("quantity")),
        When(kind=_Kind.ADJUST, then=F("reserved_change")),
        default=-F("quantity"),
    ),
)
LEDGER_ON_HAND = _total(
    Movement.objects.all(),
    Case(
        When(kind=_Kind.ADJUST, then=F("quantity")),
        When(kind=_Kind.ORDER_CONFIRM, then=-F("quantity")),
        default=0,
    ),
)
FIGURES = {
    "held": HELD,
    "unissued": UNISSUED,
    "ledger_reserved": LEDGER_RESERVED,
    "ledger_on_hand": LEDGER_ON_HAND,
}

MISCOUNTED = ~Q(reserved=HELD)
DRIFTED = (
    MISCOUNTED
    | ~Q(reserved=LEDGER_RESERVED)
    | ~Q(on_hand=LEDGER_ON_HAND)
    | (Q(pooled=True) & ~Q(on_hand=UNISSUED))
)


def figures(stock: Stock) -> dict[str, int]:
    return dict(Stock.objects.values(**FIGURES).get(pk=stock.pk))  # type: ignore[arg-type]


def ledger_ended(kind: str) -> Exists:
    """For a queryset of holds: the ledger has a movement of this kind for the hold."""
    return Exists(Movement.objects.filter(hold=OuterRef("pk"), kind=kind))


def held_through(path: str, attribute: str = "pk") -> Callable[[Any], Iterator[str]]:
    """For `register(holding=...)`: describe the first active holds whose `path` is the record."""

    def holding(record: Any) -> Iterator[str]:
        holds = Hold.objects.active().filter(**{path: getattr(record, attribute)})
        for hold in holds.select_related("stock").order_by("pk")[:20]:
            yield f"{hold.quantity:,} of {hold.stock.sku}"

    return holding
