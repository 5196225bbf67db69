"""Summarize exceptions by cause, across workspaces: count, age, hourly trend and money at stake."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from django.db.models import (
    Case,
    Count,
    Exists,
    Max,
    Min,
    OuterRef,
    Q,
    QuerySet,
    Subquery,
    Sum,
    When,
)
from django.db.models.functions import Coalesce

from sweeps.db import scope
from sweeps.declare import values
from sweeps.declare.due import AT
from sweeps.declare.passes import Pass, all_passes, find_pass
from sweeps.engine import brake, selection
from sweeps.models import Backoff, Cause, Severity, SweepException
from sweeps.scheduling import standstill
from sweeps.scheduling.settings import CurrentSettings
from sweeps.status.stranded import MOST_COUNTED
from sweeps.tenancy.access import Access

HOURS = 24
MOST_SUMMED = 5 * MOST_COUNTED  # The most records per pass that go into a summary's figures.


@dataclass
class Figures:
    count: int = 0
    workspaces: int = 0
    stakes: Counter[str] = field(default_factory=Counter)
    hourly: list[int] = field(default_factory=lambda: [0] * HOURS)  # New per hour, oldest first.
    is_partial: bool = False  # The figures cover only `MOST_SUMMED` records.


@dataclass
class CauseSummary:
    """The causes that share a fingerprint. For an outage, the figures count waiting records."""

    latest: SweepException
    since: datetime
    last_seen_at: datetime
    acknowledged_by: str  # Empty until the cause is acknowledged in every workspace.
    figures: Figures

    @property
    def cause(self) -> Cause:
        return self.latest.cause

    @property
    def service(self) -> str:
        is_outage = self.latest.kind == SweepException.SERVICE_UNAVAILABLE
        return self.latest.record_id if is_outage else ""

    @property
    def title(self) -> str:
        if self.service:
            return self.latest.subject
        words = self.cause.kind.replace("_", " ").capitalize()
        if self.cause.kind in SweepException.ENGINE_KINDS:
            return f"{words}: {self.cause.pass_name.partition('.')[2].replace('_', ' ')}"
        return words


def pressing(access: Access, now: datetime, *, after: str = "", most: int) -> list[CauseSummary]:
    """The causes that need a look: outages and stopped passes first, then the largest."""
    has_unsnoozed = Exists(SweepException.objects.pressing(now).filter(cause=OuterRef("pk")))
    # Few causes have a snoozed exception, so only those pay for the subquery.
    causes = _open_causes(access).filter(~Q(pk__in=_snoozed(now).values("cause")) | has_unsnoozed)
    groups = _grouped(causes)
    if last := after and groups.filter(fingerprint=after).order_by("fingerprint").first():
        same_rank = Q(rank=last["rank"], fingerprint__gt=after)
        groups = groups.filter(Q(rank__lt=last["rank"]) | same_rank)
    return _summaries(list(groups.order_by("-rank", "fingerprint")[:most]), causes, access, now)


def counts_by_cause(access: Access, now: datetime) -> Counter[str]:
    """How many of the exceptions that need a look each cause has, by fingerprint."""
    still_open = _open_causes(access).values_list("fingerprint").annotate(Sum("open_count"))
    snoozed = access.visible(_snoozed(now)).values_list("cause__fingerprint").annotate(Count("pk"))
    return Counter(dict(still_open)) - Counter(dict(snoozed))


def find(fingerprint: str, access: Access, now: datetime) -> CauseSummary | None:
    causes = access.visible(Cause.objects.filter(fingerprint=fingerprint))
    for subset in (causes.filter(open_count__gt=0), causes):
        if groups := list(_grouped(subset)):
            return next(iter(_summaries(groups, subset, access, now)), None)
    return None


def waiting_for(service: str, access: Access, now: datetime) -> list[tuple[Pass, QuerySet[Any]]]:
    """The unparked records that are due for a call to the service where it is down, by pass."""
    settings, outage, found = CurrentSettings(), standstill.outage(service), []
    for pass_ in all_passes():
        if pass_.service.name == service and not settings.halt(pass_):
            due = access.visible(selection.pending(pass_, settings.context(pass_, now)))
            due = outage.among(pass_, due) if outage else due
            due = due.alias(sweeps_workspace_id=pass_.record_type.workspace_sql)
            observing = Q(sweeps_workspace_id__in=settings.observing)
            live = ~observing | Q(sweeps_workspace_id__isnull=True)
            found.append((pass_, due.filter(live, ~selection.has(pass_, Backoff.objects.parked()))))
    return found


def affected_by(service: str, access: Access, now: datetime) -> Figures:
    figures, workspace_ids = Figures(), set()
    for pass_, due in waiting_for(service, access, now):
        type_ = pass_.record_type
        with scope.savepoint():
            subset = due.filter(pk__in=due.values("pk")[:MOST_SUMMED])
            rows = subset.values_list(type_.workspace_sql, _hours_ago(AT, now))
            for workspace_id, hour, count in rows.annotate(Count("pk")):
                workspace_ids.add(workspace_id)
                figures.count += count
                if hour is not None:
                    figures.hourly[-1 - hour] += count
            figures.stakes += values.stakes(subset)
    figures.workspaces = len(workspace_ids - {None})
    figures.is_partial = figures.count >= MOST_SUMMED
    return figures


def _open_causes(access: Access) -> QuerySet[Cause]:
    return access.visible(Cause.objects.filter(open_count__gt=0).exclude(severity=Severity.INFO))


def _snoozed(now: datetime) -> QuerySet[SweepException]:
    return SweepException.objects.open().filter(snoozed_until__gt=now)


def _grouped(causes: QuerySet[Cause]) -> QuerySet[Any, Any]:
    stoppage = Case(When(kind__in=SweepException.STOPPAGES, then=10**9), default=0)
    return causes.values("fingerprint").annotate(
        count=Sum("open_count"),
        rank=Sum("open_count") + Max(stoppage),
        workspaces=Count("workspace"),
        began=Min(Coalesce("since", "first_seen_at")),
        last=Max("last_seen_at"),
        acknowledger=Min("acknowledged_by"),
    )


def _summaries(
    groups: Sequence[dict[str, Any]], causes: QuerySet[Cause], access: Access, now: datetime
) -> list[CauseSummary]:
    exceptions = access.visible(SweepException.objects.all())
    latest = _latest(groups, causes)
    by_fingerprint = _stakes_and_trends(exceptions, list(latest), now)
    summaries = []
    for group in groups:
        if exception := latest.get(group["fingerprint"]):
            figures = by_fingerprint[group["fingerprint"]]
            figures.count, figures.workspaces = group["count"], group["workspaces"]
            since, last = group["began"], group["last"]
            summary = CauseSummary(exception, since, last, group["acknowledger"], figures)
            if summary.service and summary.latest.is_open:
                summary.figures = affected_by(summary.service, access, now)
            elif summary.cause.kind == SweepException.BRAKE_HELD:
                _count_held(summary, exceptions, now)
            summaries.append(summary)
    return summaries


def _latest(groups: Sequence[dict[str, Any]], causes: QuerySet[Cause]) -> dict[str, SweepException]:
    """Per fingerprint, the newest exception of the cause seen last, preferring an open one."""
    seen_last = Q(pk__in=[])
    for group in groups:
        # A closed cause's exceptions may all have been pruned, so then search every workspace.
        same_time = Q(last_seen_at=group["last"]) if group["count"] else Q()
        seen_last |= Q(same_time, fingerprint=group["fingerprint"])
    of_cause = SweepException.objects.filter(cause=OuterRef("pk")).values("cause")
    newest_open, newest_any = (
        Subquery(rows.annotate(newest=Max("pk")).values("newest"))
        for rows in (of_cause.filter(closed_at=None), of_cause)
    )
    last_seen = causes.filter(seen_last).values("fingerprint")
    newest = last_seen.annotate(newest=Max(Coalesce(newest_open, newest_any)))
    found = SweepException.objects.filter(pk__in=[each["newest"] for each in newest])
    return {each.cause.fingerprint: each for each in found.select_related("cause", "workspace")}


def _stakes_and_trends(
    exceptions: QuerySet[SweepException], fingerprints: list[str], now: datetime
) -> dict[str, Figures]:
    found: dict[str, Figures] = defaultdict(Figures)
    valued = exceptions.filter(cause__fingerprint__in=fingerprints, closed_at=None, currency__gt="")
    stakes = valued.values_list("cause__fingerprint", "currency").annotate(Sum("stake"))
    for fingerprint, currency, worth in stakes:
        if worth:
            found[fingerprint].stakes[currency] = int(worth)
    # With a join, PostgreSQL would start from the causes and read every exception they ever had.
    fingerprint_sql = Subquery(Cause.objects.filter(pk=OuterRef("cause")).values("fingerprint"))
    new = exceptions.filter(opened_at__gt=now - timedelta(hours=HOURS))
    hours = new.values_list(fingerprint_sql, _hours_ago("opened_at", now))
    for fingerprint, hour, count in hours.annotate(Count("pk")):
        found[fingerprint].hourly[-1 - hour] = count
    return found


def _count_held(summary: CauseSummary, exceptions: QuerySet[SweepException], now: datetime) -> None:
    """A brake's exception has no record, so take the figures from the records that it holds."""
    brakes = exceptions.filter(cause__fingerprint=summary.cause.fingerprint, closed_at=None)
    counts = dict(brakes.values_list("workspace", "payload__held"))
    if counts and (pass_ := find_pass(summary.cause.pass_name)):
        type_, context = pass_.record_type, CurrentSettings().context(pass_, now)
        held = type_.within(brake.unreleased(pass_, context), *counts)
        figures = summary.figures
        figures.stakes = values.stakes(held.filter(pk__in=held.values("pk")[:MOST_SUMMED]))
        figures.count = sum(counts.values())
        figures.is_partial = figures.count > MOST_SUMMED
        figures.hourly = [0] * HOURS
        for hour, count in brakes.values_list(_hours_ago("opened_at", now), "payload__held"):
            if hour is not None:
                figures.hourly[-1 - hour] += count


def _hours_ago(name: str, now: datetime) -> Case:
    return Case(
        *(When(**{f"{name}__gt": now - timedelta(hours=n + 1)}, then=n) for n in range(HOURS))
    )
