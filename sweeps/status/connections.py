"""The state of a workspace's connections to one service, and the records that wait for each."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Count, F

from sweeps.declare.passes import Pass, all_passes
from sweeps.declare.services import Service
from sweeps.engine import selection
from sweeps.models import Backoff, Connection
from sweeps.scheduling import routing, standstill
from sweeps.scheduling.settings import CurrentSettings


@dataclass(frozen=True)
class Standing:
    connection: Connection | None  # None for the default.
    is_current: bool  # New records go to it.
    state: str
    waiting: Counter[Pass]  # Records that are due for a call, and not parked.

    @property
    def total(self) -> int:
        return self.waiting.total()

    @property
    def by_pass(self) -> list[tuple[Pass, int]]:
        return self.waiting.most_common()


def standings(service: Service, workspace_id: int, now: datetime) -> list[Standing]:
    """The current connection first. The default is listed while it is current, or has work."""
    own = Connection.objects.filter(workspace=workspace_id, service=service.name)
    newest_first = [*own.order_by(F("retired_at").desc(nulls_first=True))]
    waiting, outage = _waiting(service, workspace_id, now), standstill.outage(service.name)
    found = [
        Standing(each, each.retired_at is None, _state(each, outage), waiting[each.pk])
        for each in newest_first
    ]
    state = "outage" if outage.stops(workspace_id, None) else "configured"
    is_current = not any(each.is_current for each in found)
    if is_current or waiting[None]:
        found.insert(
            0 if is_current else len(found), Standing(None, is_current, state, waiting[None])
        )
    return found


def _state(connection: Connection, outage: standstill.Outage) -> str:
    if connection.credentials is None:
        return "erased"
    if connection.credentials.is_lost:
        return "key lost"
    if outage.stops(connection.workspace_id, connection.pk):
        return "outage"
    if connection.called_at is None:
        return "untested"
    return "failing" if connection.error else "healthy"


def _waiting(service: Service, workspace_id: int, now: datetime) -> dict[int | None, Counter[Pass]]:
    settings, found = CurrentSettings(), defaultdict[int | None, Counter[Pass]](Counter)
    for pass_ in all_passes():
        if pass_.service.name == service.name:
            due = selection.pending(pass_, settings.context(pass_, now))
            due = due.filter(~selection.has(pass_, Backoff.objects.parked()))
            routed = routing.routed(pass_, pass_.record_type.within(due, workspace_id))
            for pk, count in routed.values_list(F("sweeps_connection")).annotate(count=Count("*")):
                found[pk][pass_] = count
    return found
