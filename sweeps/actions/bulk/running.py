"""Carry out bulk actions in short slices of time, so that scheduled runs also get the lock.

Each item is claimed before it is tried, so it is tried at most once, even after a crash.
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile

from django.db.models import Q, QuerySet
from django.utils import timezone

from sweeps.actions import exception_actions
from sweeps.actions.bulk import receipts
from sweeps.actions.bulk.receipts import Outcome, Result
from sweeps.db import retries, scope
from sweeps.declare.context import Context
from sweeps.declare.passes import Sweep, all_passes, find_pass
from sweeps.engine import locks, preflight
from sweeps.engine.job import Pick, Tally
from sweeps.engine.run import runs
from sweeps.engine.run.plan import Plan
from sweeps.models import (
    Backoff,
    BulkAction,
    BulkItem,
    PassResult,
    Run,
    RunLock,
    RunRequest,
    Severity,
    SweepException,
)
from sweeps.scheduling.settings import CurrentSettings
from sweeps.text.errors import describe

SLICE_SECONDS = 15
MOST_DELEGATED = 25  # The most retries at one time that wait for runs requested of other sweeps.
MOST_UNAVAILABLE = 10  # Stop after this many items in a row find their service unavailable.


def requested_sweeps() -> set[str]:
    owed = _under_way().exclude(sweep__in=RunLock.objects.held().values("sweep"))
    return retries.read_all_workspaces(lambda: set(owed.values_list("sweep", flat=True).distinct()))


def serve(sweep: Sweep, stopping: Callable[[], bool] = lambda: False) -> None:
    """Work on the sweep's bulk items for one slice. Raises `Busy` if its lock is held."""
    if not retries.read_all_workspaces(_work_for(sweep).exists):
        return
    preflight.require_migrated()
    with locks.hold(sweep.name) as lock:
        until = time.monotonic() + SLICE_SECONDS
        Slice(sweep, lock, lambda: stopping() or time.monotonic() >= until).work()


def _under_way() -> QuerySet[BulkItem]:
    return BulkItem.objects.filter(BulkItem.UNDER_WAY)


def _work_for(sweep: Sweep) -> QuerySet[BulkItem]:
    """The sweep's own items, and those that await a requested run: any sweep may end those."""
    return _under_way().filter(Q(sweep=sweep.name) | Q(outcome=Outcome.RUNNING, pass_name=""))


@dataclass
class Slice:
    """One period of work on bulk items, under one sweep's lock."""

    sweep: Sweep
    lock: locks.Lock
    is_over: Callable[[], bool]
    streak: list[str] = field(default_factory=list)  # Messages of the latest outages in a row.

    def work(self) -> None:
        items = _under_way().filter(sweep=self.sweep.name).select_related("action").order_by("pk")
        queued = items.filter(outcome=Outcome.QUEUED)
        running = _work_for(self.sweep).filter(outcome=Outcome.RUNNING)
        left_running = retries.read_all_workspaces(lambda: list(running))
        delegated = sum(not self._follow_up(each) for each in left_running)
        # The newest action first, so that a small trial does not wait behind a large action.
        newest_first = queued.order_by("-action", "pk")
        while not self.is_over() and (item := retries.read_all_workspaces(newest_first.first)):
            if item.pass_name:
                self._retry(item, queued.filter(action=item.action, pass_name=item.pass_name))
            elif delegated >= MOST_DELEGATED:
                return
            else:
                delegated += self._apply_guarded(item) == Outcome.RUNNING

    def _retry(self, first: BulkItem, queued: QuerySet[BulkItem]) -> None:
        if (pass_ := find_pass(first.pass_name)) is None:
            return self._fail_all(queued, "Not tried: its pass no longer exists.")
        self.streak = retries.read_all_workspaces(partial(_earlier_streak, first))
        plan = Plan(
            self.sweep,
            Run.Trigger.RETRY,
            first.action.actor,
            only_passes=[pass_],
            picks=self._picks(queued),
            stopping=lambda: self.is_over() or len(self.streak) >= MOST_UNAVAILABLE,
        )
        result = runs.run_under(self.lock, plan).results.get()
        is_stopped = result.pass_failed or CurrentSettings().halt(pass_) is not None
        if len(self.streak) >= MOST_UNAVAILABLE:
            self._fail_all(queued, f"Not tried, as the last ten all failed: {self.streak[-1]}")
        elif is_stopped and retries.read_all_workspaces(queued.filter(pk=first.pk).exists):
            state = "failing" if result.pass_failed else result.status
            self._fail_all(queued, f"Not tried: the pass is {state}.")
        return None

    def _picks(self, queued: QuerySet[BulkItem]) -> Iterator[Pick]:
        while len(self.streak) < MOST_UNAVAILABLE and (
            item := retries.read_all_workspaces(queued.first)
        ):
            if self.lock.write(item.workspace_id, partial(_claim, item)):
                yield Pick(item.workspace_id, item.record_id, partial(self._record_attempt, item))

    def _record_attempt(self, item: BulkItem, tried: Tally | PassResult.Status | None) -> None:
        if tried is None:  # The run ended first, perhaps because other runs are waiting.
            self.is_over = lambda: True
            self.lock.write(item.workspace_id, lambda: _conclude(item, Outcome.QUEUED, ""))
            return
        stored = Backoff.objects.filter(pass_name=item.pass_name, record_id=item.record_id)
        is_done = isinstance(tried, Tally) and tried.done
        backoff = (None if is_done else retries.read_all_workspaces(stored.first)) or Backoff()
        was_unavailable = isinstance(tried, Tally) and tried.tried and backoff.unavailable_since
        self.streak = [*self.streak, backoff.why] if was_unavailable else []
        self.lock.write(
            item.workspace_id, lambda: _conclude(item, *receipts.of_attempt(item, tried, backoff))
        )

    def _apply_guarded(self, item: BulkItem) -> Outcome:
        def change() -> Outcome:
            return _conclude(item, *_apply(item)) if _claim(item) else Outcome.CANCELLED

        try:
            return self.lock.write(item.workspace_id, change)
        except retries.DatabaseUnavailable:
            raise
        except Exception as error:  # noqa: BLE001  One item's failure must not stop the others.
            why = describe(error)
            return self.lock.write(item.workspace_id, lambda: _conclude(item, Outcome.FAILING, why))

    def _follow_up(self, item: BulkItem) -> bool:
        """Record the outcome of an item left running. False if its delegated retry is pending."""

        def change() -> bool:
            if item.pass_name:
                why = "Interrupted: the process stopped while trying it."
                _conclude(item, Outcome.FAILING, why)
                return True
            with scope.all_workspaces():
                if _unfinished_requests(item).exists():
                    return False
            _conclude(item, *receipts.of_request(item))
            return True

        return self.lock.write(item.workspace_id, change)

    def _fail_all(self, queued: QuerySet[BulkItem], why: str) -> None:
        workspace_ids = queued.order_by().values_list("workspace", flat=True).distinct()
        for workspace_id in retries.read_all_workspaces(lambda: list(workspace_ids)):
            items = queued.filter(workspace=workspace_id)
            fail = partial(items.update, outcome=Outcome.FAILING, detail=why)
            self.lock.write(workspace_id, fail)


def _unfinished_requests(item: BulkItem) -> QuerySet[RunRequest]:
    """The unfinished run requests that the item's retry may have filed."""
    exception = SweepException.objects.filter(pk=item.exception_id or 0).first()
    passes = (exception and exception_actions.retried_by(exception)) or all_passes()
    of_sweeps = Q(exception=None, sweep__in={each.sweep.name for each in passes})
    if item.record_type:
        of_sweeps &= ~Q(pass_name="")  # A record's action requests single passes, never a sweep.
    owed = RunRequest.objects.filter(finished_at=None, requested_at__lte=item.tried_at)
    return owed.filter(of_sweeps | Q(exception=item.exception_id or 0))


def _claim(item: BulkItem) -> bool:
    item.tried_at = timezone.now()
    this = BulkItem.objects.filter(pk=item.pk, outcome=Outcome.QUEUED)
    return this.update(outcome=Outcome.RUNNING, tried_at=item.tried_at) == 1


def _conclude(item: BulkItem, outcome: Outcome, detail: str) -> Outcome:
    BulkItem.objects.filter(pk=item.pk).update(outcome=outcome, detail=detail)
    return outcome


def _earlier_streak(item: BulkItem) -> list[str]:
    """Carry the outage streak over from earlier slices: ten timeouts do not fit in one slice."""
    earlier = BulkItem.objects.filter(action=item.action, pass_name=item.pass_name, pk__lt=item.pk)
    keys = list(earlier.order_by("-pk").values_list("record_id", flat=True)[: MOST_UNAVAILABLE - 1])
    waits = Backoff.objects.filter(pass_name=item.pass_name, record_id__in=keys)
    messages = dict(waits.exclude(unavailable_since=None).values_list("record_id", "why"))
    return [messages[key] for key in takewhile(messages.__contains__, keys)]


def _apply(item: BulkItem) -> Result:
    action = item.action
    context = Context(
        item.tried_at or timezone.now(), action.actor, reason=action.reason, in_bulk=True
    )
    exception = SweepException.objects.open().filter(pk=item.exception_id or 0).first()
    if exception is None:
        return Outcome.SETTLED, ""
    if action.verb == BulkAction.Verb.RETRY:
        exception_actions.retry(exception, context)
        return Outcome.RUNNING, ""
    if action.verb == BulkAction.Verb.APPROVE:
        exception_actions.approve(exception, context)
        return Outcome.DONE, ""
    if action.verb == BulkAction.Verb.SNOOZE:
        exception_actions.snooze(exception, action.until, context)
        return Outcome.DONE, ""
    if action.verb == BulkAction.Verb.ASSIGN:
        exception_actions.assign(exception, action.owner, context)
        return Outcome.DONE, ""
    if exception.stake and exception.severity == Severity.ERROR and not exception.pass_name:
        why = "Money is at stake, and no pass would report it again. Resolve it on its own page."
        return Outcome.FAILING, why
    still_due = exception_actions.resolve(exception, context)
    return Outcome.DONE, "It is still due, so it will be tried again." if still_due else ""
