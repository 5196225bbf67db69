"""Limit how much a watch scans, and how many exceptions it opens.

A watch with `scan` reads one slice of its table per run. While the pass responsible for some
records is stopped or behind, they get one summary exception per workspace instead of one each.
"""

from dataclasses import dataclass, field
from typing import Any

from django.db.models import Q, QuerySet

from sweeps.declare.context import Context
from sweeps.declare.passes import Pass, find_pass
from sweeps.engine import selection
from sweeps.journal import exceptions
from sweeps.models import Backoff, RunLock, SweepException
from sweeps.scheduling import routing, standstill
from sweeps.scheduling.settings import CurrentSettings
from sweeps.text.wording import counted

MOST_UNTRIED = 100  # With more untried records than this, a pass counts as behind.


@dataclass(frozen=True)
class Focus:
    records: Q = field(default_factory=Q)  # The records that each get an exception.
    cursor: str = ""  # The key after which the next slice starts.
    # Records to summarize, per workspace.
    counts: dict[int | None, int] = field(default_factory=dict)
    because: str = ""
    reported: frozenset[int | None] = frozenset()  # Workspaces with an open summary.


def focus(watch: Pass, context: Context, settings: CurrentSettings, *, sliced: bool) -> Focus:
    within, cursor = _slice(watch) if sliced else (Q(), "")
    if not watch.responsible:
        return Focus(within, cursor)
    summarized, reasons = Q(pk__in=[]), []
    for pass_ in filter(None, map(find_pass, watch.responsible)):
        pass_context = settings.context(pass_, context.now)
        due = _to_be_tried(pass_, pass_.due.records(pass_context), settings)
        if reason := standstill.reason(pass_, settings) or _delay(pass_, pass_context, settings):
            summarized |= Q(pk__in=due.values("pk"))
            reasons.append(f"{_in_words(pass_)} {reason}")
            continue
        if not settings.halt(pass_) and (outage := standstill.outage(pass_.service.name)):
            summarized |= Q(pk__in=outage.among(pass_, due).values("pk"))
            reasons.append(
                f"{_in_words(pass_)} cannot reach {pass_.service.name} in some workspaces"
            )
        if not settings.halt(pass_) and RunLock.objects.is_held(pass_.sweep.name):
            summarized |= Q(pk__in=_untried(pass_, pass_context, settings).values("pk"))
            reasons.append(f"{_in_words(pass_)} is still at work")
    backlogs = selection.backlogs(watch, selection.pending(watch, context).filter(summarized))
    summaries = SweepException.objects.open().filter(
        kind=watch.exception_kind, pass_name=watch.full_name, record_type=""
    )
    return Focus(
        within & ~summarized,
        cursor,
        {pk: backlog.count for pk, backlog in backlogs.items()},
        " and ".join(reasons),
        frozenset(summaries.values_list("workspace", flat=True)),
    )


def announce(watch: Pass, focus: Focus, workspace_id: int | None, context: Context) -> None:
    """Open, update or close the workspace's summary exception."""
    subject = exceptions.Subject(watch.exception_kind, workspace_id, watch.full_name)
    if count := focus.counts.get(workspace_id):
        message = f"Overdue, because {focus.because}: {counted(count, watch.record_type.noun)}."
        exceptions.report(
            subject, message, context, severity=watch.severity, payload={"count": count}
        )
    else:
        exceptions.close(subject.open_exceptions(), "Nothing is held up any more.", context)


def _delay(pass_: Pass, context: Context, settings: CurrentSettings) -> str:
    """A phrase for why the pass is late, to follow its name. Empty if it is not."""
    if settings.halt(pass_):
        return ""  # Its service is not configured, so each record needs a person.
    service = pass_.service
    if standstill.outage(service.name).is_everywhere and not settings.has_connections(service):
        return f"cannot reach {service.name}"
    behind = (
        standstill.latest_result(pass_).behind
        or _untried(pass_, context, settings)[MOST_UNTRIED:].exists()
    )
    return "is behind" if behind else ""


def _untried(pass_: Pass, context: Context, settings: CurrentSettings) -> QuerySet[Any]:
    due = selection.pending(pass_, context).filter(~selection.has(pass_, Backoff.objects.all()))
    untried: QuerySet[Any] = due.alias(sweeps_workspace=pass_.record_type.workspace_sql)
    if observing := settings.observing:
        untried = untried.exclude(sweeps_workspace__in=observing)
    return _to_be_tried(pass_, untried, settings)


def _to_be_tried(pass_: Pass, due: QuerySet[Any], settings: CurrentSettings) -> QuerySet[Any]:
    """Leave out the records whose connection is not configured, as each of those needs a person."""
    is_partial = settings.is_partly_configured(pass_.service)
    return due.filter(routing.is_configured(pass_.service, pass_.binding)) if is_partial else due


def _slice(watch: Pass) -> tuple[Q, str]:
    if watch.scan is None:
        return Q(), ""
    type_, start = watch.record_type, standstill.latest_result(watch).cursor
    to_pk = type_.model._meta.pk.to_python
    onward = Q(pk__gt=to_pk(start)) if start else Q()
    keys = type_.model._default_manager.filter(onward).order_by("pk").values_list(type_.key_sql)
    match list(keys[watch.scan - 1 : watch.scan + 1]):
        case [(last,), _]:
            return onward & Q(pk__lte=to_pk(last)), last
    return onward, ""


def _in_words(pass_: Pass) -> str:
    return f"“{pass_.name.replace('_', ' ')}”"
