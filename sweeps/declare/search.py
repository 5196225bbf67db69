"""Search the fields that a model registered as searchable."""

from typing import Any

from django.db.models import Q, QuerySet

from sweeps.db.sql import containing, equal_to
from sweeps.declare.registry import record_type


def matching(records: QuerySet[Any], text: str, *, whole: bool = False) -> QuerySet[Any]:
    """The records whose ref or searched fields contain the text, or with `whole`, equal it."""
    type_ = record_type(records.model)
    compare = equal_to if whole else containing
    found = compare(type_.ref_sql, text)
    for name in type_.search:
        condition = compare(name, text)
        if "__" in name:  # A subquery, because a join to children would repeat the record.
            condition = Q(pk__in=type_.model._default_manager.filter(condition).values("pk"))
        found |= condition
    return records.filter(found)
