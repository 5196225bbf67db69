"""Which causes need a person. A cause's item has a key made from the cause's fingerprint."""

from datetime import datetime

from django.db.models import Exists, F, OuterRef, Q, QuerySet, TextField, Value
from django.db.models.functions import Concat, Left
from django.db.models.lookups import Exact

from attention.models import Item
from sweeps.toolkit.actions import having, unattended
from sweeps.toolkit.models import Cause, SweepExceptionQuerySet
from sweeps.toolkit.passes import deliveries

KEY_PREFIX = "sweeps:cause:"
KIND_PREFIX = "sweep_"  # Followed by the cause's severity.
_DIGITS = 16


def key_from(fingerprint: F) -> Concat:
    return Concat(Value(KEY_PREFIX), Left(fingerprint, _DIGITS), output_field=TextField())


def key_of(cause: Cause) -> str:
    return KEY_PREFIX + cause.fingerprint[:_DIGITS]


FROM_A_CAUSE = Q(key__startswith=KEY_PREFIX)
_OPEN_ITEM = Item.objects.filter(
    Item.OPEN, workspace=OuterRef("workspace"), key=key_from(OuterRef("fingerprint"))
)
IS_REPORTED = Exists(_OPEN_ITEM.filter(cleared_at=None))
ITEM_HAS_ANOTHER_OWNER = Exists(_OPEN_ITEM.exclude(owner=OuterRef("owner")))


def waiting_for_a_person(now: datetime) -> SweepExceptionQuerySet:
    """Leaves out the deliveries sweep: mail about failing mail would keep its own cause open."""
    return unattended(now).exclude(pass_name__startswith=f"{deliveries.name}.")


def needs_a_person(now: datetime) -> Q:
    return having(waiting_for_a_person(now)) & Q(workspace__isnull=False)


def for_key(key: str | OuterRef, workspace: int | OuterRef) -> QuerySet[Cause]:
    """The cause of the item that has this key."""
    return Cause.objects.filter(Exact(key_from(F("fingerprint")), key), Q(workspace=workspace))


def latest_item(cause: Cause) -> QuerySet[Item]:
    return Item.objects.filter(
        workspace=cause.workspace_id or 0, key=key_of(cause), superseded=False
    )


def cleared(now: datetime) -> Q:
    cause = for_key(OuterRef("key"), OuterRef("workspace"))
    return ~Q(Exists(cause.filter(needs_a_person(now))))
