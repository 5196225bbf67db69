"""Exceptions by cause, across workspaces: how many, since when, which way, and for how much."""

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

from sweeps.controls import Controls
from sweeps.declarations import Pass, all_passes, find_pass
from sweeps.due import AT
from sweeps.engine import brake, selection
from sweeps.models import Backoff, Cause, Severity, SweepException
from sweeps.stranded import MOST_COUNTED
from sweeps.tenancy import scope
from sweeps.tenancy.access import Access

HOURS = 24
MOST_WEIGHED = 5 * MOST_COUNTED


@dataclass
class Figures:
    count: int = 0
    workspaces: int = 0
    stakes: Counter[str] = field(default_factory=Counter)
    hourly: list[int] = field(default_factory=lambda: [0] * HOURS)  # New ones, oldest hour first.
    is_partial: bool = False  # There were too many to weigh them all.


@dataclass
class Trouble:
    """The causes that share a fingerprint. For an outage, its figures are the waiting records'."""

    latest: SweepException
    since: datetime
    last_seen_at: datetime
    acknowledged_by: str  # Empty while any workspace's part has not been.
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
        if self.cause.kind in SweepException.OF_THE_ENGINE:
            return f"{words}: {self.cause.pass_name.partition('.')[2].replace('_', ' ')}"
        return words


def pressing(access: Access, now: datetime, *, after: str = "", most: int) -> list[Trouble]:
    """Outages and stopped passes first, and then by how many each has."""
    theirs = SweepException.objects.pressing(now).filter(cause=OuterRef("pk"))
    causes = access.visible(Cause.objects.filter(Exists(theirs), open_count__gt=0))
    groups = _grouped(causes.exclude(severity=Severity.INFO))
    if last := after and groups.filter(fingerprint=after).order_by("fingerprint").first():
        groups = groups.filter(
            Q(weight__lt=last["weight"]) | Q(weight=last["weight"], fingerprint__gt=after)
        )
    return _troubles(list(groups.order_by("-weight", "fingerprint")[:most]), access, now)


def shares(access: Access, now: datetime) -> Counter[str]:
    """How many of the exceptions that need a look each cause has, by fingerprint."""
    counted = access.visible(SweepException.objects.pressing(now)).values("pk")[:MOST_COUNTED]
    causes = SweepException.objects.filter(pk__in=counted).values_list("cause__fingerprint")
    return Counter(dict(causes.annotate(Count("pk"))))


def one(fingerprint: str, access: Access, now: datetime) -> Trouble | None:
    causes = access.visible(Cause.objects.filter(fingerprint=fingerprint))
    groups = list(_grouped(causes.filter(open_count__gt=0))) or list(_grouped(causes))
    return next(iter(_troubles(groups, access, now)), None)


def waiting_for(service: str, access: Access, now: datetime) -> list[tuple[Pass, QuerySet[Any]]]:
    """The unparked records that are due for a call to the service, by pass."""
    controls, found = Controls(), []
    for pass_ in all_passes():
        if pass_.service.name == service and not controls.halt(pass_):
            due = access.visible(selection.pending(pass_, controls.context(pass_, now)))
            due = due.alias(sweeps_home=pass_.record_type.workspace_sql)
            live = ~Q(sweeps_home__in=controls.observing) | Q(sweeps_home__isnull=True)
            found.append((pass_, due.filter(live, ~selection.has(pass_, Backoff.objects.parked()))))
    return found


def affected_by(service: str, access: Access, now: datetime) -> Figures:
    figures, homes = Figures(), set()
    for pass_, due in waiting_for(service, access, now):
        type_ = pass_.record_type
        with scope.savepoint():
            some = due.filter(pk__in=due.values("pk")[:MOST_WEIGHED])
            rows = some.values_list(type_.workspace_sql, _hours_ago(AT, now)).annotate(Count("pk"))
            for home, hour, count in rows:
                homes.add(home)
                figures.count += count
                if hour is not None:
                    figures.hourly[-1 - hour] += count
            figures.stakes += type_.stakes(some)
    figures.workspaces, figures.is_partial = len(homes - {None}), figures.count >= MOST_WEIGHED
    return figures


def _grouped(causes: QuerySet[Cause]) -> QuerySet[Any, Any]:
    stoppage = Case(When(kind__in=SweepException.STOPPAGES, then=10**9), default=0)
    its_latest = SweepException.objects.filter(cause=OuterRef("pk")).order_by("-pk")
    return causes.values("fingerprint").annotate(
        count=Sum("open_count"),
        weight=Sum("open_count") + Max(stoppage),
        workspaces=Count("workspace"),
        began=Min(Coalesce("since", "first_seen_at")),
        last=Max("last_seen_at"),
        acknowledger=Min("acknowledged_by"),
        latest=Max(
            Coalesce(
                Subquery(its_latest.open().values("pk")[:1]), Subquery(its_latest.values("pk")[:1])
            )
        ),
    )


def _troubles(groups: Sequence[dict[str, Any]], access: Access, now: datetime) -> list[Trouble]:
    exceptions = access.visible(SweepException.objects.all())
    latest = exceptions.select_related("cause", "workspace").in_bulk(
        [each["latest"] for each in groups]
    )
    weighed = _weigh(
        exceptions.filter(cause__fingerprint__in=[g["fingerprint"] for g in groups]), now
    )
    troubles = []
    for group in groups:
        if group["latest"] in latest:
            figures = weighed[group["fingerprint"]]
            figures.is_partial = figures.count < group["count"]
            figures.count, figures.workspaces = group["count"], group["workspaces"]
            trouble = Trouble(
                latest[group["latest"]],
                group["began"],
                group["last"],
                group["acknowledger"],
                figures,
            )
            if trouble.service and trouble.latest.is_open:
                trouble.figures = affected_by(trouble.service, access, now)
            elif trouble.cause.kind == SweepException.BRAKE_HELD:
                _weigh_held(trouble, exceptions, now)
            troubles.append(trouble)
    return troubles


def _weigh(exceptions: QuerySet[SweepException], now: datetime) -> dict[str, Figures]:
    lately = Q(closed_at=None) | Q(opened_at__gt=now - timedelta(hours=HOURS))
    newest = exceptions.filter(lately).order_by("-pk").values("pk")[:MOST_WEIGHED]
    rows = (
        SweepException.objects.filter(pk__in=newest)
        .values_list("cause__fingerprint", "currency", _hours_ago("opened_at", now))
        .annotate(
            new=Count("pk"),
            still=Count("pk", filter=Q(closed_at=None)),
            worth=Sum("stake", filter=Q(closed_at=None)),
        )
    )
    found: dict[str, Figures] = defaultdict(Figures)
    for fingerprint, currency, hour, new, still_open, worth in rows:
        figures = found[fingerprint]
        figures.count += still_open
        if worth:
            figures.stakes[currency] += int(worth)
        if hour is not None:
            figures.hourly[-1 - hour] += new
    return found


def _weigh_held(trouble: Trouble, exceptions: QuerySet[SweepException], now: datetime) -> None:
    """A brake's exception has no record. What is at stake is all that it holds."""
    brakes = exceptions.filter(cause__fingerprint=trouble.cause.fingerprint, closed_at=None)
    counts = dict(brakes.values_list("workspace", "payload__held"))
    if counts and (pass_ := find_pass(trouble.cause.pass_name)):
        type_, context = pass_.record_type, Controls().context(pass_, now)
        held = type_.within(brake.unreleased(pass_, context), *counts)
        trouble.figures.stakes = type_.stakes(held.filter(pk__in=held.values("pk")[:MOST_WEIGHED]))
        trouble.figures.is_partial = sum(counts.values()) > MOST_WEIGHED


def _hours_ago(name: str, now: datetime) -> Case:
    return Case(
        *(When(**{f"{name}__gt": now - timedelta(hours=n + 1)}, then=n) for n in range(HOURS))
    )
