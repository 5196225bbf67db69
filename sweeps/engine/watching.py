"""A watch stays cheap and quiet.

One that has to scan takes a slice per run, and carries on from there. While the pass responsible
for a record is held up, the record is only counted, in one exception per workspace.
"""

from dataclasses import dataclass, field
from typing import Any

from django.db.models import Q, QuerySet

from sweeps import exceptions
from sweeps.context import Context
from sweeps.controls import Controls
from sweeps.declarations import Pass, find_pass
from sweeps.engine import selection
from sweeps.models import Backoff, Breaker, PassResult, RunLock, SweepException
from sweeps.text import counted

FLOOD = 100  # With more untried records than this, a pass is behind whatever its last run said.


@dataclass(frozen=True)
class Focus:
    records: Q = field(default_factory=Q)  # Those to open an exception each for.
    cursor: str = ""  # The key after which the next slice starts.
    counts: dict[int | None, int] = field(default_factory=dict)  # The others, per workspace.
    because: str = ""
    flagged: frozenset[int | None] = frozenset()  # The workspaces that had a count before.


def focus(watch: Pass, context: Context, controls: Controls, *, sliced: bool) -> Focus:
    within, cursor = _slice(watch) if sliced else (Q(), "")
    if not watch.responsible:
        return Focus(within, cursor)
    excused, reasons = Q(pk__in=[]), []
    for pass_ in filter(None, map(find_pass, watch.responsible)):
        theirs = controls.context(pass_, context.now)
        if reason := standstill(pass_, controls) or _delay(pass_, theirs, controls):
            excused |= Q(pk__in=pass_.due.records(theirs).values("pk"))
            reasons.append(f"{pass_.name} {reason}")
        elif (
            not controls.halt(pass_) and RunLock.objects.held().filter(pk=pass_.sweep.name).exists()
        ):
            excused |= Q(pk__in=_untried(pass_, theirs, controls).values("pk"))
            reasons.append(f"{pass_.name} is still at work")
    backlogs = selection.backlogs(watch, selection.pending(watch, context).filter(excused))
    summaries = SweepException.objects.open().filter(
        kind=watch.finding, pass_name=watch.full_name, record_type=""
    )
    return Focus(
        within & ~excused,
        cursor,
        {pk: backlog.count for pk, backlog in backlogs.items()},
        " and ".join(reasons),
        frozenset(summaries.values_list("workspace", flat=True)),
    )


def announce(watch: Pass, focus: Focus, workspace_id: int | None, context: Context) -> None:
    subject = exceptions.Subject(watch.finding, workspace_id, watch.full_name)
    if count := focus.counts.get(workspace_id):
        message = f"Overdue, because {focus.because}: {counted(count, watch.record_type.noun)}."
        exceptions.report(
            subject, message, context, severity=watch.severity, payload={"count": count}
        )
    else:
        exceptions.close(subject.open_exceptions(), "Nothing is held up any more.", context)


def standstill(pass_: Pass, controls: Controls) -> str:
    """Why a pass is being kept from acting, if it is."""
    halt = controls.halt(pass_)
    if halt in (PassResult.Status.PAUSED, PassResult.Status.OBSERVING):
        return f"is {halt}"
    return "is braked" if _latest(pass_).status == PassResult.Status.BRAKED else ""


def is_cut_off(pass_: Pass) -> bool:
    return Breaker.objects.filter(service=pass_.service.name, is_open=True).exists()


def _delay(pass_: Pass, context: Context, controls: Controls) -> str:
    if controls.halt(pass_):
        return ""  # Nothing is configured to take its records, so each one needs a person.
    if is_cut_off(pass_):
        return f"is cut off from {pass_.service.name}"
    behind = _latest(pass_).behind or _untried(pass_, context, controls)[FLOOD:].exists()
    return "is behind" if behind else ""


def _untried(pass_: Pass, context: Context, controls: Controls) -> QuerySet[Any]:
    due = selection.pending(pass_, context).filter(~selection.has(pass_, Backoff.objects.all()))
    untried: QuerySet[Any] = due.alias(sweeps_workspace=pass_.record_type.workspace_sql)
    if observing := controls.observing:
        untried = untried.exclude(sweeps_workspace__in=observing)
    return untried


def _slice(watch: Pass) -> tuple[Q, str]:
    if watch.scan is None:
        return Q(), ""
    type_, start = watch.record_type, _latest(watch).cursor
    to_pk = type_.model._meta.pk.to_python
    onward = Q(pk__gt=to_pk(start)) if start else Q()
    keys = type_.model._default_manager.filter(onward).order_by("pk").values_list(type_.key_sql)
    match list(keys[watch.scan - 1 : watch.scan + 1]):
        case [(last,), _]:
            return onward & Q(pk__lte=to_pk(last)), last
    return onward, ""


def _latest(pass_: Pass) -> PassResult:
    results = PassResult.objects.filter(pass_name=pass_.full_name, run__whole=True)
    return results.order_by("-id").first() or PassResult()
