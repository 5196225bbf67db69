"""Our payments, in the terms of a provider's books: without credits and outside refunds."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import NamedTuple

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
    TextField,
    Value,
    When,
)
from django.db.models.fields.json import KeyTextTransform
from django.db.models.functions import Coalesce, Concat, Greatest
from django.db.models.lookups import Exact

from commerce.facts.exports import IDS
from commerce.models import Adjustment, Payment
from sweeps.toolkit.db import among

_AT_PROVIDER = Q(kind=Adjustment.Kind.REFUND, outside=False)
_OFF_PROVIDER = (
    Adjustment.objects.filter(~_AT_PROVIDER, payment=OuterRef("pk"))
    .filter(status=Adjustment.Status.SUCCEEDED)
    .values("payment")
    .annotate(sum=Sum("amount"))
)
_REFUNDED = Case(
    When(refunded=0, then=0),
    default=Greatest(F("refunded") - Coalesce(Subquery(_OFF_PROVIDER.values("sum")), 0), 0),
    output_field=BigIntegerField(),
)
_SPACE = Value(" ")
# Everything that is compared, as one text. While it stays the same, so does the comparison.
STATE = Concat(
    *("status", _SPACE, "amount", _SPACE, _REFUNDED, _SPACE, "dispute"), output_field=TextField()
)

COUNTED = Payment.objects.exclude(status=Payment.Status.DUPLICATE)
ID_COLUMNS = ("provider_ref", "provider_id")


class Ours(NamedTuple):
    pk: int
    workspace_id: int
    connection_id: int | None
    ref: str
    provider_ref: str
    provider_id: str
    status: str
    amount: int
    at: datetime
    undated: bool
    returned_at: datetime | None
    refunds_at: datetime | None
    bounced_at: datetime | None
    dispute: str
    dispute_at: datetime | None
    currency: str
    ordered_at: datetime
    refunded: int
    state: str

    @property
    def kept(self) -> int:
        return self.amount - self.refunded if self.status == Payment.Status.SUCCEEDED else 0


class Refund(NamedTuple):
    payment_id: int
    status: str
    amount: int
    ended_at: datetime  # For one in progress, when it began.


def having(column: str) -> QuerySet[Payment]:
    """Where most rows are blank, PostgreSQL would expect any id to match them all, and scan."""
    return COUNTED.filter(**{f"{column}__gt": ""})


def with_ids(ids: Collection[str]) -> list[QuerySet[Payment]]:
    """In any workspace: with a condition on one, SQLite would read all of its payments."""
    return [having(column).filter(among(column, ids)) for column in ID_COLUMNS]


def read(payments: QuerySet[Payment]) -> list[Ours]:
    derived = ("order__currency", "order__created_at", _REFUNDED, STATE)
    return list(map(Ours._make, payments.values_list(*Ours._fields[: -len(derived)], *derived)))


def refunds_of(payment_ids: Sequence[int]) -> list[Refund]:
    refunds = Adjustment.objects.filter(among("payment", payment_ids), _AT_PROVIDER)
    ended_at = Coalesce("ended_at", "created_at")
    return [Refund(*row) for row in refunds.values_list("payment", "status", "amount", ended_at)]


def _theirs(*names: str) -> list[KeyTextTransform]:
    return [KeyTextTransform(name, OuterRef("theirs")) for name in names]


# The addition keeps SQLite from choosing the workspace's index, and reading all of its payments.
_SAME_WORKSPACE = Exact(F("workspace") + 0, OuterRef("workspace"))
_AS_COMPARED = Payment.objects.alias(state=STATE).filter(
    pk=OuterRef("payment"), state=OuterRef("our_state")
)
_HAS_THEIR_ID = [
    *(
        having(column).filter(_SAME_WORKSPACE, **{f"{column}__in": _theirs(*IDS)})
        for column in ID_COLUMNS
    ),
    COUNTED.filter(workspace=OuterRef("workspace"), ref__in=_theirs("ref", *IDS), provider_ref=""),
]

# For differences: the payment has changed, or one now has an id of their row.
CHANGED = Q(Q(payment__isnull=False), ~Exists(_AS_COMPARED)) | Q(
    Q(payment=None), Q(*map(Exists, _HAS_THEIR_ID), _connector=Q.OR)
)
