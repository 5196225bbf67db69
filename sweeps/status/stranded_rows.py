"""List stranded records, each with the reason why it is still waiting."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import F, Model, QuerySet

from sweeps.declare import values
from sweeps.declare.context import Context
from sweeps.declare.due import AT
from sweeps.declare.passes import Pass
from sweeps.engine import selection
from sweeps.models import Backoff, SweepException, Workspace
from sweeps.scheduling import routing, standstill
from sweeps.scheduling.settings import CurrentSettings
from sweeps.status import links


@dataclass(frozen=True)
class StrandedRecord:
    record: Model
    url: str
    ref: str
    worth: str
    workspace: Workspace | None
    due_since: datetime | None
    why: str
    exception: SweepException | None


def explain(
    pass_: Pass, context: Context, records: QuerySet[Any], most: int
) -> list[StrandedRecord]:
    """The oldest of `records`, each with the reason why it is still waiting."""
    routed = routing.routed(pass_, oldest(pass_, context, records, most))
    page = list(routed.annotate(sweeps_time=F(AT), sweeps_connection_id=F("sweeps_connection")))
    about = {"pass_name": pass_.full_name, "record_id__in": [each.sweeps_key for each in page]}
    backoffs = {each.record_id: each for each in Backoff.objects.filter(**about)}
    exceptions = {each.record_id: each for each in SweepException.objects.open().filter(**about)}
    workspaces = Workspace.objects.in_bulk({each.sweeps_workspace_id for each in page} - {None})
    brakes = SweepException.objects.open().filter(kind=SweepException.BRAKE_HELD)
    braked = {brake.workspace_id: brake for brake in brakes.filter(pass_name=pass_.full_name)}
    settings = CurrentSettings()
    halt = settings.halt(pass_)
    outage = standstill.outage(pass_.service.name)

    def why(record: Any, workspace: Workspace | None, backoff: Backoff | None) -> str:
        if halt:
            return f"The pass is {halt}."
        if workspace and workspace.observing:
            return "Its workspace is observing."
        if not settings.can_call(pass_.service, record.sweeps_connection_id):
            return f"{pass_.service.name} is not configured for it."
        held = record.sweeps_workspace_id in braked
        is_cut_off = outage.stops(record.sweeps_workspace_id, record.sweeps_connection_id)
        if is_cut_off and not held and not (backoff and backoff.next_try_at is None):
            return f"It waits for {pass_.service.name}, which is unavailable."
        if backoff:
            failing = "Failing" if backoff.next_try_at else "Parked"
            return f"{failing if backoff.failures else 'Waiting'}: {backoff.why}"
        return "The brake holds it." if held else "No run has reached it."

    return [
        StrandedRecord(
            record=each,
            url=links.to_record(pass_.record_type.label, each.sweeps_key),
            ref=each.sweeps_ref,
            worth=values.worth(each),
            workspace=(workspace := workspaces.get(each.sweeps_workspace_id)),
            due_since=pass_.due.since(each.sweeps_time, context),
            why=why(each, workspace, backoffs.get(each.sweeps_key)),
            exception=exceptions.get(each.sweeps_key) or braked.get(each.sweeps_workspace_id),
        )
        for each in page
    ]


def oldest(pass_: Pass, context: Context, due: QuerySet[Any], most: int) -> QuerySet[Any]:
    """The oldest due records, with their refs. The subquery lets an index pick the few to fetch."""
    keys = selection.oldest_first(pass_, due).values("pk")[:most]
    records = pass_.record_type.named(pass_.due.timed(context).filter(pk__in=keys))
    return selection.oldest_first(pass_, records)
