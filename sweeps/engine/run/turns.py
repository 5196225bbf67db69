"""Give each pass an equal share of the run's time, and repeat while time and work remain.

A pass that only waits for slow calls ends its turn early, and leaves them under way. For as long as
it waits, the other passes go on in the other workspaces, and remote ones take up what falls due.
"""

import time
from collections.abc import Iterator

from django.utils import timezone

from sweeps.db.retries import read_all_workspaces, retry_transient
from sweeps.declare.passes import Pass
from sweeps.engine import crashes, locks
from sweeps.engine.job import Job
from sweeps.engine.run import picks
from sweeps.engine.run.budget import Budget
from sweeps.engine.run.dealing.dealer import Progress
from sweeps.engine.run.dealing.tries import Shared
from sweeps.engine.run.plan import Plan
from sweeps.engine.run.refreshing import Refreshes
from sweeps.engine.run.work import Work
from sweeps.models import Run, RunRequest
from sweeps.scheduling.settings import CurrentSettings


class Turns:
    def __init__(self, lock: locks.Lock, plan: Plan, record: Run) -> None:
        self.lock = lock
        self.plan = plan
        self.record = record
        self.settings = CurrentSettings()
        interval = None if plan.drain else self.settings.interval(plan.sweep)
        gives_way = plan.picks is None and plan.trigger != Run.Trigger.COMMAND
        self.budget = Budget(plan.sweep, interval, gives_way=gives_way)
        self.shared = Shared(crashes.InProgress(record))
        self.refreshes = Refreshes(plan)
        self.started: dict[Pass, tuple[Work, Iterator[Progress]]] = {}

    @property
    def works(self) -> list[Work]:
        return [work for work, _ in self.started.values()]

    def take(self) -> None:
        plan, states = self.plan, dict.fromkeys(self.plan.passes, Progress.BUSY)
        while unfinished := [pass_ for pass_, state in states.items() if state != Progress.DONE]:
            for pass_ in states if Progress.STALLED in states.values() else unfinished:
                sharing = len(unfinished) - unfinished.index(pass_) if pass_ in unfinished else 1
                states[pass_] = self._take_turn(pass_, sharing)
            if self.budget.left() <= 0 or plan.stopping():
                break
            is_waited_for = not plan.whole and plan.trigger != Run.Trigger.COMMAND
            if is_waited_for and Progress.STALLED in states.values():
                if (requested := self._requested()) and plan.trigger != Run.Trigger.CHANGE:
                    break  # A person's run is for one workspace or a few records, so it gives way.
                states = dict.fromkeys(requested, Progress.BUSY) | states
        for work in self.works:
            work.finish_calls()
        # A pass that has only waited for those calls still gets its first batch.
        for pass_, (work, _) in self.started.items():
            has_waited = states[pass_] == Progress.STALLED and work.tries and not work.tries.tallies
            if has_waited and not plan.stopping():
                self._take_turn(pass_, sharing=len(states))
                work.finish_calls()

    def _requested(self) -> list[Pass]:
        """The passes that other changes have asked for. Their runs wait for this one's lock."""
        requests = RunRequest.objects.filter(
            sweep=self.plan.sweep.name, trigger=Run.Trigger.CHANGE, finished_at=None
        )
        names = read_all_workspaces(lambda: set(requests.values_list("pass_name", flat=True)))
        return [each for each in self.plan.sweep.passes if each.full_name in names]

    def _take_turn(self, pass_: Pass, sharing: int) -> Progress:
        """Run the pass for one of `sharing` equal shares of the time left."""
        plan, began = self.plan, time.monotonic()
        if pass_ not in self.started:
            self.started[pass_] = self._start(pass_)
        work, steps = self.started[pass_]
        # A drain has no time to share, and its later passes should see what earlier ones did.
        ends_turn = [Progress.DONE] if plan.drain else [Progress.DONE, Progress.STALLED]
        while (progress := next(steps, Progress.DONE)) not in ends_turn:
            plan.progress(work)
            spent = time.monotonic() - began
            if spent >= (spent + self.budget.left()) / sharing or plan.stopping():
                break
        work.finish_calls(slow_calls_too=progress == Progress.DONE)
        return progress

    def _start(self, pass_: Pass) -> tuple[Work, Iterator[Progress]]:
        plan, record = self.plan, self.record
        settings = self.settings = retry_transient(self.settings.refreshed)
        job = Job(
            pass_,
            self.lock,
            record,
            settings.context(pass_, plan.at or timezone.now(), actor=plan.actor, run=record),
            limited=not plan.drain,
            has_watchdog=plan.at is None,  # A test may be stopped in a debugger.
            used=self.shared.used[pass_.phase or pass_.full_name],
            has_picks=plan.picks is not None,
            seconds_left=self.budget.left,
        )
        work = Work(job, self.shared, settings, plan.only_workspace, self.works)
        if stopped := self.refreshes.before(job, settings):
            work.result = stopped
            return work, iter(())
        return work, work.steps() if plan.picks is None else picks.steps(work, plan.picks)
