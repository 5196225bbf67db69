"""Close the exceptions that an action has settled, in the action's own transaction.

Otherwise they would stay open until their pass next runs, which a paused pass never does.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db.models import QuerySet

from sweeps.db.sql import among
from sweeps.declare import parts
from sweeps.declare.context import Context
from sweeps.declare.passes import Pass, find_pass
from sweeps.declare.registry import find_record_type
from sweeps.journal import exceptions
from sweeps.models import Backoff, Event, Operation, SweepException
from sweeps.scheduling.settings import CurrentSettings


@contextmanager
def closing_exceptions(record: QuerySet[Any], label: str, context: Context) -> Iterator[None]:
    """Covers the record, each record that the block changes, and their owners and parts."""
    # Filtering by time uses an index. The id excludes events of a bulk action's earlier items.
    own_events = Event.objects.filter(at=context.now, actor=context.actor)
    last = own_events.order_by("-pk").values_list("pk", flat=True).first() or 0
    yield
    changed = _records_of(own_events.filter(pk__gt=last).exclude(kind="operator.acted"))
    owners = [owner for rows in changed for owner in parts.owners_of(rows)]
    all_parts = [part for rows in (record, *changed, *owners) for part in parts.of(rows)]
    affected = parts.about(record, *changed, *owners, *all_parts)
    found = SweepException.objects.open().filter(affected)
    for name, kind in sorted(set(found.values_list("pass_name", "kind"))):
        if (pass_ := find_pass(name)) and kind in (
            pass_.exception_kind,
            SweepException.RECORD_FAILED,
        ):
            _close_if_not_due(pass_, found.filter(pass_name=name, kind=kind), label, context)


def _records_of(events: QuerySet[Event]) -> list[QuerySet[Any]]:
    keys = defaultdict(set)
    for label, key in events.values_list("record_type", "record_id"):
        keys[label].add(key)
    return [type_.records(keys[label]) for label in keys if (type_ := find_record_type(label))]


def _close_if_not_due(
    pass_: Pass, found: QuerySet[SweepException], label: str, context: Context
) -> None:
    """An unfinished call keeps its record's exception open, even if the record is not due."""
    type_ = pass_.record_type
    keys = set(found.values_list("record_id", flat=True))
    due = pass_.due.records(CurrentSettings().context(pass_, context.now))
    due = due.filter(type_.by_keys(keys))
    of_records = among("record_id", keys)
    calls = Operation.objects.unfinished().filter(of_records, pass_name=pass_.full_name)
    keys -= {*due.values_list(type_.key_sql, flat=True), *calls.values_list("record_id", flat=True)}
    # Unpark too, or a record that fell due again would stay parked with no open exception.
    Backoff.objects.filter(among("record_id", keys), pass_name=pass_.full_name).delete()
    exceptions.close(found.filter(among("record_id", keys)), f"{label}.", context)
