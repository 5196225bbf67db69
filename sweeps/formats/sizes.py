"""Estimate how much memory rows take, so that a batch can be bounded before it is loaded."""

import gc
from collections.abc import Iterator
from typing import Any

from django.db.models import (
    BigIntegerField,
    Count,
    F,
    OuterRef,
    QuerySet,
    Subquery,
    TextField,
    Value,
)
from django.db.models.expressions import Combinable
from django.db.models.functions import Cast, Coalesce, Length

from sweeps.db.sql import among
from sweeps.formats.base import Format

LARGEST_BATCH = 4_000_000  # Characters, or bytes.
MOST_ROWS = 250

_PER_CHILD = 500


def size_of(type_: Format[Any]) -> Cast:
    """An expression for the length of a row's unbounded columns, and a share for each child."""
    meta = type_.model._meta
    total: Combinable = Value(0)
    for field in meta.concrete_fields:
        if field.get_internal_type() in ("TextField", "JSONField"):
            total += Coalesce(Length(Cast(field.name, TextField())), 0)
    for relation in map(meta.get_field, type_.children):
        link = relation.field.name
        children = relation.related_model.objects.filter(**{link: OuterRef("pk")}).values(link)
        total += Coalesce(Subquery(children.annotate(n=Count("*")).values("n")), 0) * _PER_CHILD
    return Cast(total, BigIntegerField())


def in_batches(type_: Format[Any], rows: QuerySet[Any], by: str) -> Iterator[Any]:
    """Stream rows, with only one batch of them in memory."""
    rows = rows.order_by(by)
    for number, pks in enumerate(_batches(type_, rows, by)):
        if number:
            gc.collect()  # Rows and their children form reference cycles, which pile up.
        yield from rows.filter(among("pk", pks))


def _batches(type_: Format[Any], rows: QuerySet[Any], by: str) -> Iterator[list[int]]:
    """Page by keyset, since server-side cursors break behind a connection pooler."""
    sizes = rows.prefetch_related(None).values_list("pk", F(by), size_of(type_))
    page = list(sizes[:MOST_ROWS])
    while page:
        pks: list[int] = []
        total = 0
        for pk, _, size in page:
            if pks and total + size > LARGEST_BATCH:
                yield pks
                pks, total = [], 0
            pks.append(pk)
            total += size
        yield pks
        after = sizes.filter(**{f"{by}__gt": page[-1][1]})
        page = list(after[:MOST_ROWS]) if len(page) == MOST_ROWS else []
