"""Close the exceptions that an action has settled, in the action's own transaction.

Their passes would close them too, but only in their next run, and not while they are paused.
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
def closing_what_it_settles(record: QuerySet[Any], label: str, context: Context) -> Iterator[None]:
    """Looks at the record, and at each one that the block changes, with its owner and parts."""
    # The clock narrows the search by index. The id leaves out a bulk action's earlier records.
    ours = Event.objects.filter(at=context.now, actor=context.actor)
    last = ours.order_by("-pk").values_list("pk", flat=True).first() or 0
    yield
    changed = _named_by(ours.filter(pk__gt=last).exclude(kind="operator.acted"))
    owners = [owner for rows in changed for owner in parts.owners_of(rows)]
    their_parts = [part for rows in (record, *changed, *owners) for part in parts.of(rows)]
    found = SweepException.objects.open().filter(
        parts.about(record, *changed, *owners, *their_parts)
    )
    for name, kind in sorted(set(found.values_list("pass_name", "kind"))):
        if (pass_ := find_pass(name)) and kind in (pass_.finding, SweepException.RECORD_FAILED):
            _close_if_not_due(pass_, found.filter(pass_name=name, kind=kind), label, context)


def _named_by(events: QuerySet[Event]) -> list[QuerySet[Any]]:
    keys = defaultdict(set)
    for label, key in events.values_list("record_type", "record_id"):
        keys[label].add(key)
    return [type_.records(keys[label]) for label in keys if (type_ := find_record_type(label))]


def _close_if_not_due(
    pass_: Pass, found: QuerySet[SweepException], label: str, context: Context
) -> None:
    """A call whose outcome is unknown keeps its exception open, whatever became of its record."""
    type_, its = pass_.record_type, {"pass_name": pass_.full_name}
    keys = set(found.values_list("record_id", flat=True))
    due = pass_.due.records(CurrentSettings().context(pass_, context.now)).filter(
        type_.by_keys(keys)
    )
    calls = Operation.objects.unfinished().filter(among("record_id", keys), **its)
    keys -= {*due.values_list(type_.key_sql, flat=True), *calls.values_list("record_id", flat=True)}
    # Left parked, a record that fell due again would wait with no exception to show for it.
    Backoff.objects.filter(among("record_id", keys), **its).delete()
    exceptions.close(found.filter(among("record_id", keys)), f"{label}.", context)
