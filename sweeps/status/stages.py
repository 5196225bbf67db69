"""Find the stage at which a sweep is stuck: the runner, the queue, the run, or the backlog."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from sweeps.engine.run import budget
from sweeps.models import Run
from sweeps.status.health import SweepHealth
from sweeps.text.wording import duration

STAGES = ("Runner", "Queue", "Run", "Backlog")
LONGEST_QUEUE_WAIT = timedelta(seconds=30)
LONGEST_RUN = budget.LONGEST + timedelta(minutes=1)


@dataclass(frozen=True)
class Stoppage:
    stage: str
    title: str
    advice: str


def stoppage(health: SweepHealth, queued_at: datetime | None, now: datetime) -> Stoppage | None:
    latest = health.latest_run
    if not health.enabled:
        return None
    if not (health.is_served or health.running):
        advice = "Start one with manage.py runner."
        if latest and latest.status == Run.Status.RUNNING:
            advice += " Its last run was interrupted."
        return Stoppage("Runner", "No runner", advice)
    if queued_at and not health.running and now - queued_at > LONGEST_QUEUE_WAIT:
        advice = "No worker is free, or the cluster is stuck. See the runner's log, or restart it."
        return Stoppage("Queue", f"Queued {duration(now - queued_at)} ago, but not taken", advice)
    if latest and (advice := _unfinished(latest, health.running, now)):
        title = f"Started {duration(now - latest.started_at)} ago, but not finished"
        return Stoppage("Run", title, advice)
    if health.overdue and not (health.running or queued_at):
        advice = "A runner is up, but has not queued it on time. See the runner's log."
        return Stoppage("Queue", "Not queued", advice)
    if any(result.behind for result in health.last_results):
        return Stoppage("Backlog", "Falling behind", "Its last run ended with due records untried.")
    return None


def _unfinished(run: Run, is_locked: bool, now: datetime) -> str:
    if run.status == Run.Status.RUNNING and not is_locked:
        return "Its process crashed. Nothing is lost: the next run carries on."
    if run.status == Run.Status.RUNNING and now - run.started_at > LONGEST_RUN:
        return "A pass is hanging. The runner ends a task after 10 minutes."
    if run.status in (Run.Status.INTERRUPTED, Run.Status.REFUSED):
        return f"It was {run.status}."
    return ""
