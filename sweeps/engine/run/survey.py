"""Read what is due for a pass, and whether the pass may act on it. Nothing here writes.

A real run and `sweep --dry-run` start from this same survey, so they cannot disagree.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from django.db.models import QuerySet

from sweeps.db.sql import Statement, any_row, compiled
from sweeps.declare.context import Context
from sweeps.declare.passes import Pass
from sweeps.engine import brake, selection, watching
from sweeps.engine.census import Census
from sweeps.models import (
    Backoff,
    Breaker,
    LaneBreaker,
    PassResult,
    Release,
    SweepException,
    Workspace,
)
from sweeps.scheduling import routing
from sweeps.scheduling.settings import CurrentSettings
from sweeps.text.wording import counted


@dataclass(frozen=True)
class Survey:
    pass_: Pass
    context: Context
    only: Workspace | None
    halt: PassResult.Status | None
    observing: set[int]
    backlogs: dict[int | None, selection.Backlog] = field(default_factory=dict)
    census: Census = field(default_factory=Census)  # Of every workspace, even with `only`.
    braking: brake.Decision = field(default_factory=brake.Decision)
    focus: watching.Focus = field(default_factory=watching.Focus)
    has_leftovers: bool = False  # See `has_leftovers`. If False, every due record is untried.
    idle: bool = True  # Nothing is due, and earlier runs left nothing to do.
    is_routed: bool = False  # Workspaces have connections of their own, and so more lanes.
    # Whether an earlier failure makes the pass skip a workspace.
    is_skipped: Callable[[int | None], bool] = lambda workspace_id: False

    @classmethod
    def take(
        cls,
        pass_: Pass,
        context: Context,
        settings: CurrentSettings,
        only: Workspace | None = None,
        *,
        limited: bool = True,
    ) -> "Survey":
        halt, observing = settings.halt(pass_), set(settings.observing)
        if only and only.pk in observing:
            halt = halt or PassResult.Status.OBSERVING
        leftovers = has_leftovers(pass_)
        if pass_.scan is None and not (leftovers or pass_.due.may_match(context)):
            return cls(pass_, context, only, halt, observing)
        focus = watching.focus(pass_, context, settings, sliced=limited and not only)
        if settings.is_partly_configured(pass_.service):
            focus = replace(focus, records=routing.is_configured(pass_.service, pass_.binding))
        counts = Census.take(pass_, context, focus.records, has_leftovers=leftovers)
        backlogs = counts.due
        idle = not (backlogs or focus.counts or leftovers)
        # The brake sees every workspace, so that running them one by one does not get around it.
        live = {pk: backlogs[pk].count - counts.parked[pk] for pk in backlogs.keys() - observing}
        braking = brake.Decision() if halt or idle else brake.decide(pass_, context, live)
        if only:
            backlogs = {pk: backlog for pk, backlog in backlogs.items() if pk == only.pk}
        found = (backlogs, counts, braking, focus, leftovers, idle)
        is_routed = settings.has_connections(pass_.service)
        return cls(pass_, context, only, halt, observing, *found, is_routed)

    def covers(self, workspace_id: int | None) -> bool:
        """Whether this run may write in the workspace."""
        chosen = self.only is None or self.only.pk == workspace_id
        closed = self.halt or workspace_id in self.observing or self.is_skipped(workspace_id)
        return chosen and not closed

    @property
    def observed(self) -> int:
        """How many of the due records are in observing workspaces."""
        return sum(self.backlogs[pk].count for pk in self.observing if pk in self.backlogs)

    @property
    def held(self) -> int:
        """How many of the due records the brake holds."""
        return sum(count for pk, count in self.braking.held.items() if pk in self.backlogs)

    def records(self) -> QuerySet[Any]:
        pending = selection.pending(self.pass_, self.context).filter(self.focus.records)
        return self.pass_.record_type.within(pending, self.only.pk) if self.only else pending

    def result(self) -> PassResult:
        """The pass's result as it stands before any record is tried."""
        result = PassResult(pass_name=self.pass_.full_name, cursor=self.focus.cursor)
        result.status, result.note = self._status_and_note()
        result.due = sum(backlog.count for backlog in self.backlogs.values())
        times = [backlog.oldest for backlog in self.backlogs.values() if backlog.oldest]
        result.oldest_due_at = self.pass_.due.since(min(times, default=None), self.context)
        result.waiting = sum(self.census.waiting[pk] for pk in self.backlogs)
        return result

    def _status_and_note(self) -> tuple[PassResult.Status, str]:
        if self.halt:
            return self.halt, ""
        if self.held:
            why = self.braking.explain(self.held, self.pass_.record_type.noun)
            # The note names no workspace, because staff who are not members read it too.
            return PassResult.Status.BRAKED, f"{why} Review them in the console."
        if not self.observed:
            return PassResult.Status.OK, ""
        note = f"{counted(self.observed, 'record')} left alone in observing workspaces."
        everything = self.observing.issuperset(self.backlogs)
        return PassResult.Status.OBSERVING if everything else PassResult.Status.OK, note


def has_leftovers(pass_: Pass) -> bool:
    """Whether earlier runs left a back-off, a release, an open exception or a breaker to close."""
    return _any_leftover(pass_name=pass_.full_name, service=pass_.service.name)


@compiled
def _any_leftover(*, pass_name: str, service: str) -> Statement[bool]:
    return any_row(
        Backoff.objects.filter(pass_name=pass_name),
        Release.objects.filter(pass_name=pass_name),
        SweepException.objects.open().filter(pass_name=pass_name),
        Breaker.objects.filter(service=service, is_open=True),
        LaneBreaker.objects.filter(service=service),
    )
