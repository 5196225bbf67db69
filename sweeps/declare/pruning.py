from typing import Any, Unpack

from django.db.models import QuerySet

from sweeps.declare.context import Context
from sweeps.declare.due import Due
from sweeps.declare.passes import Options, Sweep


def prune(sweep: Sweep, name: str, summary: str, due: Due[Any], **options: Unpack[Options]) -> None:
    """Declare a pass that only deletes its due rows. Unless asked to, it writes no events."""

    def delete(rows: QuerySet[Any], context: Context) -> None:
        rows.delete()

    delete.__name__, delete.__doc__ = name, summary
    options.setdefault("audit", False)  # An event per deleted row would grow without bound too.
    sweep.bulk(due, **options)(delete)
