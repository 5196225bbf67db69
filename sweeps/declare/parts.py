"""A record together with its parts, such as an order with its payments and holds.

A record's page, audit log and actions all get its parts from here, so they cannot disagree.
"""

from typing import Any

from django.db.models import Q, QuerySet

from sweeps.db.sql import among
from sweeps.declare.record_types import follow
from sweeps.declare.registry import record_type, registered


def of(records: QuerySet[Any]) -> list[QuerySet[Any]]:
    """The records' parts, as a queryset per type of part."""
    pks = list(records.values_list("pk", flat=True))
    return [
        type_.model._default_manager.filter(**{f"{path}__in": pks})
        for type_ in registered.values()
        for path in type_.part_of
        if follow(type_.model, path).related_model is records.model
    ]


def owners_of(records: QuerySet[Any]) -> list[QuerySet[Any]]:
    """The records that the given records are parts of, as a queryset per type."""
    return [
        follow(records.model, path).related_model._default_manager.filter(
            among("pk", filter(None, records.values_list(f"{path}__pk", flat=True)))
        )
        for path in record_type(records.model).part_of
    ]


def about(*records: QuerySet[Any]) -> Q:
    """Matches the events and the exceptions of these records."""
    found = Q(pk__in=[])
    for rows in records:
        type_ = record_type(rows.model)
        keys = rows.values_list(type_.key_sql, flat=True)
        found |= among("record_id", keys) & Q(record_type=type_.label)
    return found
