"""The runner's side. It works in short spells, so that a sweep's own runs keep their turn.

Each item is claimed before it is tried, and so is tried at most once, whatever crashes.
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
from sweeps.text.errors import describe

SLICE_SECONDS = 15
MOST_ASKED = 25  # Retries that are waiting for other sweeps, at any one time.
MOST_UNAVAILABLE = 10  # In a row. After that, calling on would only hammer a service that is down.

# A retry that another sweep was asked for. Any sweep's turn may find that it has ended.
_ASKED = Q(outcome=Outcome.RUNNING, pass_name="")


def sweeps_owed() -> set[str]:
    owed = _under_way().exclude(sweep__in=RunLock.objects.held().values("sweep"))
    return retries.discover(lambda: set(owed.values_list("sweep", flat=True).distinct()))


def serve(sweep: Sweep, stopping: Callable[[], bool] = lambda: False) -> None:
    """Raises `Busy` like any run."""
    if not retries.discover(_under_way().filter(Q(sweep=sweep.name) | _ASKED).exists):
        return
    preflight.require_migrated()
    with locks.hold(sweep.name) as lock:
        until = time.monotonic() + SLICE_SECONDS
        Slice(sweep, lock, lambda: stopping() or time.monotonic() >= until).work()


def _under_way() -> QuerySet[BulkItem]:
    return BulkItem.objects.filter(BulkItem.UNDER_WAY)


@dataclass
class Slice:
    sweep: Sweep
    lock: locks.Lock
    is_over: Callable[[], bool]
    unavailable: list[str] = field(default_factory=list)  # What the latest in a row were told.

    def work(self) -> None:
        ours = _under_way().filter(sweep=self.sweep.name).select_related("action").order_by("pk")
        queued = ours.filter(outcome=Outcome.QUEUED)
        running = _under_way().filter(Q(sweep=self.sweep.name) | _ASKED, outcome=Outcome.RUNNING)
        asked = sum(not self._follow_up(each) for each in retries.discover(lambda: list(running)))
        # The newest action first, so that a trial does not wait behind ten thousand.
        while not self.is_over() and (
            item := retries.discover(queued.order_by("-action", "pk").first)
        ):
            if item.pass_name:
                self._retry(item, queued.filter(action=item.action, pass_name=item.pass_name))
            elif asked >= MOST_ASKED:
                return
            else:
                asked += self._act(item) == Outcome.RUNNING

    def _retry(self, first: BulkItem, queued: QuerySet[BulkItem]) -> None:
        if (pass_ := find_pass(first.pass_name)) is None:
            return self._give_up(queued, "Not tried: its pass no longer exists.")
        self.unavailable = retries.discover(partial(_found_down_before, first))
        plan = runs.Plan(
            self.sweep,
            Run.Trigger.RETRY,
            first.action.actor,
            only_passes=[pass_],
            picks=self._picks(queued),
            stopping=self.is_over,
        )
        result = runs.run_under(self.lock, plan).results.get()
        if len(self.unavailable) >= MOST_UNAVAILABLE:
            self._give_up(queued, f"Not tried, as the last ten found this: {self.unavailable[-1]}")
        elif retries.discover(queued.filter(pk=first.pk).exists):
            state = "failing" if result.crashed else result.status
            self._give_up(queued, f"Not tried: the pass is {state}.")
        return None

    def _picks(self, queued: QuerySet[BulkItem]) -> Iterator[Pick]:
        while len(self.unavailable) < MOST_UNAVAILABLE and (item := retries.discover(queued.first)):
            if self.lock.write(item.workspace_id, partial(_claim, item)):
                yield Pick(item.workspace_id, item.record_id, partial(self._tell, item))

    def _tell(self, item: BulkItem, tried: Tally | PassResult.Status) -> None:
        backoff = Backoff.objects.filter(pass_name=item.pass_name, record_id=item.record_id)
        wait = retries.discover(backoff.first) or Backoff()
        found_it_down = isinstance(tried, Tally) and tried.tried and wait.unavailable_since
        self.unavailable[:] = [*self.unavailable, wait.why] if found_it_down else []
        self.lock.write(
            item.workspace_id, lambda: _conclude(item, *receipts.of_attempt(item, tried, wait))
        )

    def _act(self, item: BulkItem) -> Outcome:
        def change() -> Outcome:
            return _conclude(item, *_apply(item)) if _claim(item) else Outcome.CANCELLED

        try:
            return self.lock.write(item.workspace_id, change)
        except retries.Blameless:
            raise
        except Exception as error:  # noqa: BLE001  One item's failure must not stop the others.
            why = describe(error)
            return self.lock.write(item.workspace_id, lambda: _conclude(item, Outcome.FAILING, why))

    def _follow_up(self, item: BulkItem) -> bool:
        """False while the retry that it asked another sweep for is still to come."""

        def change() -> bool:
            if item.pass_name:
                _conclude(
                    item, Outcome.FAILING, "Interrupted: the process stopped while trying it."
                )
                return True
            with scope.discovery():
                if _awaited(item).exists():
                    return False
            _conclude(item, *receipts.of_request(item))
            return True

        return self.lock.write(item.workspace_id, change)

    def _give_up(self, queued: QuerySet[BulkItem], why: str) -> None:
        workspace_ids = queued.order_by().values_list("workspace", flat=True).distinct()
        for workspace_id in retries.discover(lambda: list(workspace_ids)):
            theirs = queued.filter(workspace=workspace_id)
            self.lock.write(
                workspace_id, partial(theirs.update, outcome=Outcome.FAILING, detail=why)
            )


def _awaited(item: BulkItem) -> QuerySet[RunRequest]:
    """The runs that the item's retry may have asked for, and that have not ended."""
    exception = SweepException.objects.filter(pk=item.exception_id or 0).first()
    passes = (exception and exception_actions.retried_by(exception)) or all_passes()
    its = Q(exception=None, sweep__in={each.sweep.name for each in passes})
    if item.record_type:
        its &= ~Q(pass_name="")  # A record's action asks for single passes.
    owed = RunRequest.objects.filter(finished_at=None, requested_at__lte=item.tried_at)
    return owed.filter(its | Q(exception=item.exception_id or 0))


def _claim(item: BulkItem) -> bool:
    item.tried_at = timezone.now()
    this = BulkItem.objects.filter(pk=item.pk, outcome=Outcome.QUEUED)
    return this.update(outcome=Outcome.RUNNING, tried_at=item.tried_at) == 1


def _conclude(item: BulkItem, outcome: Outcome, detail: str) -> Outcome:
    BulkItem.objects.filter(pk=item.pk).update(outcome=outcome, detail=detail)
    return outcome


def _found_down_before(item: BulkItem) -> list[str]:
    """The streak that earlier spells left. A spell is too short for ten calls that time out."""
    earlier = BulkItem.objects.filter(action=item.action, pass_name=item.pass_name, pk__lt=item.pk)
    keys = list(earlier.order_by("-pk").values_list("record_id", flat=True)[: MOST_UNAVAILABLE - 1])
    waits = Backoff.objects.filter(pass_name=item.pass_name, record_id__in=keys)
    told = dict(waits.exclude(unavailable_since=None).values_list("record_id", "why"))
    return [told[key] for key in takewhile(told.__contains__, keys)]


def _apply(item: BulkItem) -> Result:
    action = item.action
    context = Context(item.tried_at or timezone.now(), action.actor, reason=action.reason)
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
    if exception.stake and exception.severity == Severity.ERROR and not exception.pass_name:
        why = "Money is at stake, and no pass would report it again. Resolve it on its own page."
        return Outcome.FAILING, why
    still_due = exception_actions.resolve(exception, context)
    return Outcome.DONE, "It is still due, so it will be tried again." if still_due else ""
