"""Records that should have been repaired by now, read live from the business tables."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db.models import F, Model, QuerySet

from sweeps import exceptions, links
from sweeps.context import Context
from sweeps.controls import Controls
from sweeps.declarations import Pass, all_passes, find_pass
from sweeps.due import AT
from sweeps.engine import selection
from sweeps.models import Backoff, SweepException, Workspace
from sweeps.tenancy import scope
from sweeps.tenancy.access import Access

MOST_COUNTED = 10_000  # Counting stops here, so a huge backlog cannot slow a page down.


@dataclass(frozen=True)
class Backlog:
    """One pass's due and stranded records, as far as one person may see."""

    pass_: Pass
    context: Context
    due: int | None = 0  # None for a watch that is never late, whose rule may need a scan.
    stranded: int = 0
    error: str = ""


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


def stranded(pass_: Pass, context: Context) -> QuerySet[Any]:
    """Due for longer than the pass allows, or postponed by it for longer than it allows."""
    settings = context.settings
    postponed = selection.has(pass_, Backoff.objects.filter(waiting_since__isnull=False))
    for_too_long = selection.has(
        pass_, Backoff.objects.filter(waiting_since__lte=context.now - settings.waiting_limit)
    )
    late = pass_.due.late_by(settings.stranded_after or timedelta(0), context)
    return selection.pending(pass_, context).filter((late & ~postponed) | for_too_long)


def includes(exception: SweepException, now: datetime) -> bool:
    """Whether the record that failed is stranded in the pass that it failed in."""
    pass_ = find_pass(exception.pass_name)
    if pass_ is None or exception.kind != SweepException.RECORD_FAILED:
        return False
    records = stranded(pass_, Controls().context(pass_, now))
    return records.filter(pass_.record_type.by_keys([exception.record_id])).exists()


def backlogs(access: Access, now: datetime) -> list[Backlog]:
    controls = Controls()
    return [_count(pass_, controls.context(pass_, now), access) for pass_ in all_passes()]


def total(access: Access, now: datetime) -> int:
    """For every page's menu, so it leaves out the passes that cannot have a stranded record."""
    controls = Controls()
    postponed = Backoff.objects.filter(waiting_since__isnull=False)
    postponing = set(postponed.values_list("pass_name", flat=True).distinct())
    passes = (each for each in all_passes() if each.due.at or each.full_name in postponing)
    return sum(_count(pass_, controls.context(pass_, now), access).stranded for pass_ in passes)


def _count(pass_: Pass, context: Context, access: Access) -> Backlog:
    if pass_.kind == "watch" and pass_.due.at is None:
        return Backlog(pass_, context, due=None)
    try:
        with scope.savepoint():
            if not pass_.due.may_match(context):
                return Backlog(pass_, context)
            due = access.visible(selection.pending(pass_, context))[:MOST_COUNTED].count()
            late = due and access.visible(stranded(pass_, context))[:MOST_COUNTED].count()
    except Exception as error:  # noqa: BLE001  One broken rule must not take the console down.
        return Backlog(pass_, context, error=exceptions.describe(error))
    return Backlog(pass_, context, due, late)


def explain(pass_: Pass, context: Context, records: QuerySet[Any]) -> list[StrandedRecord]:
    """A slice of `listed` records, each with the reason that it is still waiting."""
    page = list(records)
    about = {"pass_name": pass_.full_name, "record_id__in": [each.sweeps_key for each in page]}
    backoffs = {each.record_id: each for each in Backoff.objects.filter(**about)}
    flagged = {each.record_id: each for each in SweepException.objects.open().filter(**about)}
    workspaces = Workspace.objects.in_bulk({each.sweeps_home for each in page} - {None})
    holds = SweepException.objects.open().filter(
        kind=SweepException.BRAKE_HELD, pass_name=pass_.full_name
    )
    braked = {hold.workspace_id: hold for hold in holds}
    halt = Controls().halt(pass_)

    def why(workspace: Workspace | None, backoff: Backoff | None, held: bool) -> str:
        if halt:
            return f"The pass is {halt}."
        if workspace and workspace.observing:
            return "Its workspace is observing."
        if backoff:
            failing = "Failing" if backoff.next_try_at else "Parked"
            return f"{failing if backoff.failures else 'Waiting'}: {backoff.why}"
        return "The brake holds it." if held else "No run has reached it."

    return [
        StrandedRecord(
            record=each,
            url=links.to_record(pass_.record_type.label, each.sweeps_key),
            ref=each.sweeps_ref,
            worth=pass_.record_type.worth(each),
            workspace=(workspace := workspaces.get(each.sweeps_home)),
            due_since=pass_.due.since(each.sweeps_time, context),
            why=why(workspace, backoffs.get(each.sweeps_key), each.sweeps_home in braked),
            exception=flagged.get(each.sweeps_key) or braked.get(each.sweeps_home),
        )
        for each in page
    ]


def listed(pass_: Pass, context: Context, access: Access, search: str = "") -> QuerySet[Any]:
    """The stranded records that this person may see, oldest first."""
    type_ = pass_.record_type
    records = access.visible(stranded(pass_, context))
    if search:
        records = type_.matching(records, search)
    return selection.oldest_first(pass_, type_.named(records).annotate(sweeps_time=F(AT)))
