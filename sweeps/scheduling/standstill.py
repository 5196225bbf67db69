"""Whether something keeps a pass from acting: a pause, observing, its brake or an outage."""

from dataclasses import dataclass
from typing import Any

from django.db.models import Q, QuerySet

from sweeps.db.sql import among
from sweeps.declare.passes import Pass
from sweeps.models import Breaker, LaneBreaker, PassResult
from sweeps.scheduling import routing
from sweeps.scheduling.settings import CurrentSettings


def reason(pass_: Pass, settings: CurrentSettings) -> str:
    """Says that the pass "is paused", "is observing" or "is braked". Empty if it is none."""
    halt = settings.halt(pass_)
    if halt in (PassResult.Status.PAUSED, PassResult.Status.OBSERVING):
        return f"is {halt}"
    return "is braked" if latest_result(pass_).status == PassResult.Status.BRAKED else ""


@dataclass(frozen=True)
class Outage:
    """Where a service is down. False if it is nowhere."""

    is_everywhere: bool  # Its default connection is down for every workspace.
    workspace_ids: set[int | None]  # Or for these.
    connection_ids: set[int]  # The workspaces' own connections that are down.

    def __bool__(self) -> bool:
        return self.is_everywhere or bool(self.workspace_ids or self.connection_ids)

    def stops(self, workspace_id: int | None, connection_id: int | None) -> bool:
        if connection_id:
            return connection_id in self.connection_ids
        return self.is_everywhere or workspace_id in self.workspace_ids

    def among(self, pass_: Pass, records: QuerySet[Any]) -> QuerySet[Any]:
        """Those of the pass's records that the outage stops."""
        by_default = Q(sweeps_connection__isnull=True)
        if not self.is_everywhere:
            here = Q(sweeps_workspace__in=self.workspace_ids - {None})
            by_default &= here | Q(sweeps_workspace=None) if None in self.workspace_ids else here
        by_own = Q(among("sweeps_connection", self.connection_ids)) if self.connection_ids else Q()
        placed = records.alias(sweeps_workspace=pass_.record_type.workspace_sql)
        return routing.routed(pass_, placed).filter(by_default | by_own)


def outage(service: str) -> Outage:
    lanes = LaneBreaker.objects.filter(service=service, parent="", is_open=True)
    down = list(lanes.values_list("workspace", "connection"))
    return Outage(
        Breaker.objects.filter(service=service, is_open=True).exists(),
        {workspace_id for workspace_id, connection_id in down if connection_id is None},
        {connection_id for _, connection_id in down if connection_id},
    )


def latest_result(pass_: Pass) -> PassResult:
    results = PassResult.objects.filter(pass_name=pass_.full_name, run__whole=True)
    return results.order_by("-id").first() or PassResult()
