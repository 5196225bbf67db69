"""Records that should have been repaired by now, read live from the business tables."""

from collections.abc import Callable, Container, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial
from math import inf
from typing import Any, TypeAlias

from django.db.models import F, Model, QuerySet

from sweeps.db import scope
from sweeps.declare import values
from sweeps.declare.context import Context
from sweeps.declare.due import AT
from sweeps.declare.passes import Pass, all_passes, find_pass
from sweeps.declare.search import matching
from sweeps.engine import selection
from sweeps.models import Backoff, SweepException, Workspace
from sweeps.scheduling.settings import CurrentSettings
from sweeps.status import health, links
from sweeps.tenancy.access import Access
from sweeps.text.errors import describe

MOST_COUNTED = 10_000  # Counting stops here, so a huge backlog cannot slow a page down.


@dataclass(frozen=True)
class PassCounts:
    """One pass's due and stranded records, as far as one person may see."""

    pass_: Pass
    context: Context
    due: int | None = 0  # None for a watch that is never late, whose rule may need a scan.
    stranded: int = 0
    error: str = ""


Count: TypeAlias = Callable[[Pass, Context], PassCounts]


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
    records = stranded(pass_, CurrentSettings().context(pass_, now))
    return records.filter(pass_.record_type.by_keys([exception.record_id])).exists()


def counts(passes: Iterable[Pass], access: Access, now: datetime) -> list[PassCounts]:
    def count(pass_: Pass, context: Context) -> PassCounts:
        due = _due(pass_, context, access)
        return PassCounts(pass_, context, due, _stranded(pass_, context, access) if due else 0)

    return _survey(passes, now, count)


def total_due(access: Access, now: datetime) -> int:
    def count(pass_: Pass, context: Context) -> PassCounts:
        return PassCounts(pass_, context, due=_due(pass_, context, access))

    return sum(each.due or 0 for each in _survey(all_passes(), now, count, up_to=MOST_COUNTED))


def by_pass(
    passes: Iterable[Pass], access: Access, now: datetime, *, sound: Container[Pass]
) -> list[PassCounts]:
    """Like `counts`, for a caller that does not need what is due.

    A rule that can strand nothing is only tried to learn whether it is broken, unless `sound`.
    """
    postponing = _postponing()
    passes = (each for each in passes if _can_strand(each, postponing) or each not in sound)
    passes = (each for each in passes if not _is_uncounted(each))
    return _survey(passes, now, partial(_only_stranded, access, postponing))


def total(access: Access, now: datetime) -> int:
    """For every page's menu, so it leaves out the passes that cannot have a stranded record."""
    postponing = _postponing()
    passes = (each for each in all_passes() if _can_strand(each, postponing))
    found = _survey(passes, now, partial(_only_stranded, access, postponing), up_to=MOST_COUNTED)
    return sum(each.stranded for each in found)


def _is_uncounted(pass_: Pass) -> bool:
    return pass_.kind == "watch" and pass_.due.at is None


def _can_strand(pass_: Pass, postponing: set[str]) -> bool:
    return bool(pass_.due.at) or pass_.full_name in postponing


def _postponing() -> set[str]:
    postponed = Backoff.objects.filter(waiting_since__isnull=False)
    return set(postponed.values_list("pass_name", flat=True).distinct())


def _only_stranded(
    access: Access, postponing: set[str], pass_: Pass, context: Context
) -> PassCounts:
    postpones = pass_.full_name in postponing
    # Asked first, so that a rule with no time is still found out if it is broken.
    could = pass_.due.may_match(context if postpones else _only_late(pass_, context))
    if not (could and _can_strand(pass_, postponing)):
        return PassCounts(pass_, context)
    return PassCounts(pass_, context, stranded=_stranded(pass_, context, access))


def _only_late(pass_: Pass, context: Context) -> Context:
    """One in which nothing is due but what has been so for longer than the pass allows."""
    now, settings = context.now, replace(context.settings, after=pass_.due.grace(context))
    return replace(context, now=now - (settings.stranded_after or timedelta(0)), settings=settings)


def _due(pass_: Pass, context: Context, access: Access) -> int | None:
    if _is_uncounted(pass_):
        return None
    if not pass_.due.may_match(context):
        return 0
    return access.visible(selection.pending(pass_, context))[:MOST_COUNTED].count()


def _stranded(pass_: Pass, context: Context, access: Access) -> int:
    return access.visible(stranded(pass_, context))[:MOST_COUNTED].count()


def _survey(
    passes: Iterable[Pass], now: datetime, count: Count, up_to: float = inf
) -> list[PassCounts]:
    """Count pass by pass, until `up_to` records are found. A rule that fails spoils no other."""
    settings, passes = CurrentSettings(), list(passes)

    def guarded(pass_: Pass, context: Context) -> PassCounts:
        try:
            with scope.savepoint():
                return count(pass_, context)
        except Exception as error:  # noqa: BLE001  One broken rule must not take the console down.
            return PassCounts(pass_, context, error=describe(error))

    def each_by(way: Count) -> list[PassCounts]:
        found, records = [], 0
        for pass_ in passes:
            found.append(latest := way(pass_, settings.context(pass_, now)))
            if (records := records + (latest.due or latest.stranded)) >= up_to:
                break
        return found

    # A savepoint for each would treble the statements, so that is only for finding the culprit.
    with suppress(Exception), scope.savepoint():
        return each_by(count)
    return each_by(guarded)


def explain(
    pass_: Pass, context: Context, records: QuerySet[Any], most: int
) -> list[StrandedRecord]:
    """The oldest of these `listed` records, each with the reason that it is still waiting."""
    page = list(oldest(pass_, context, records, most).annotate(sweeps_time=F(AT)))
    about = {"pass_name": pass_.full_name, "record_id__in": [each.sweeps_key for each in page]}
    backoffs = {each.record_id: each for each in Backoff.objects.filter(**about)}
    flagged = {each.record_id: each for each in SweepException.objects.open().filter(**about)}
    workspaces = Workspace.objects.in_bulk({each.sweeps_workspace_id for each in page} - {None})
    holds = SweepException.objects.open().filter(
        kind=SweepException.BRAKE_HELD, pass_name=pass_.full_name
    )
    braked = {hold.workspace_id: hold for hold in holds}
    halt, is_cut_off = CurrentSettings().halt(pass_), pass_.service.name in health.services_down()

    def why(workspace: Workspace | None, backoff: Backoff | None, held: bool) -> str:
        if halt:
            return f"The pass is {halt}."
        if workspace and workspace.observing:
            return "Its workspace is observing."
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
            why=why(workspace, backoffs.get(each.sweeps_key), each.sweeps_workspace_id in braked),
            exception=flagged.get(each.sweeps_key) or braked.get(each.sweeps_workspace_id),
        )
        for each in page
    ]


def listed(pass_: Pass, context: Context, access: Access, search: str = "") -> QuerySet[Any]:
    """The stranded records that this person may see."""
    records = access.visible(stranded(pass_, context))
    return matching(records, search) if search else records


def oldest(pass_: Pass, context: Context, due: QuerySet[Any], most: int) -> QuerySet[Any]:
    """The first few of these, named. As a rule an index chooses them, and only they are fetched."""
    keys = selection.oldest_first(pass_, due).values("pk")[:most]
    records = pass_.record_type.named(pass_.due.timed(context).filter(pk__in=keys))
    return selection.oldest_first(pass_, records)
