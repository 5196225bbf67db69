"""Keyset pagination by id, so that a late page costs no more than the first."""

from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet

PAGE = 50


@dataclass(frozen=True)
class Page:
    rows: list[Any]
    older: int | None  # The `before` of the next page, if there is one.


def newest_first(rows: QuerySet[Any], before: int | None, size: int = PAGE) -> Page:
    found = list((rows.filter(pk__lt=before) if before else rows).order_by("-pk")[: size + 1])
    return Page(found[:size], found[size - 1].pk if len(found) > size else None)
