"""Limits on what the API, a person or an import can add to an order. A provider has none."""

from collections.abc import Iterable

from django.db.models import Count

from commerce.models import Adjustment, Payment
from sweeps.toolkit.db import among
from sweeps.toolkit.errors import Problem
from sweeps.toolkit.formats import fields


def check_count(model: type[Payment] | type[Adjustment], order_ids: Iterable[int]) -> None:
    """Call it after adding rows to locked orders. The `Problem` must roll the transaction back."""
    rows = model.objects.filter(among("order", order_ids))
    counted = rows.values_list("order__ref").annotate(n=Count("*"))
    for ref, _ in counted.filter(n__gt=fields.MOST_CHILDREN):
        raise too_many(ref, "payments" if model is Payment else "refunds and credits")


def too_many(ref: str, what: str) -> Problem:
    return Problem(f"Order {ref!r} cannot have more than {fields.MOST_CHILDREN:,} {what}.")
