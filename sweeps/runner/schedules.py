"""Keep django-q2's schedule rows in sync with the declared sweeps and their settings.

All due schedules share one transaction, so a single malformed row would stop them all, and a row
can name any callable. So nobody edits these rows: `sync` creates them, and undoes any change.
"""

import logging
from datetime import datetime, timedelta

from django_q.models import Schedule

from sweeps.declare.passes import catalog
from sweeps.runner import CLUSTER
from sweeps.runner.broker import TASKS
from sweeps.scheduling.settings import CurrentSettings

logger = logging.getLogger(__name__)


def sync(now: datetime) -> None:
    settings = CurrentSettings()
    rows = Schedule.objects.filter(cluster=CLUSTER)
    # If two supervisors each made a row, both keep the older. Rows that the other supervisor makes
    # after this read are not deleted as strays, or each would delete the other's.
    found = list(rows.order_by("-pk"))
    by_name = {row.name: row for row in found}
    kept = []
    for sweep in catalog:
        interval = settings.interval(sweep)
        wanted = {
            "func": TASKS + "run_sweep",
            "args": repr((sweep.name,)),
            "kwargs": None,
            "hook": None,
            "cron": None,
            "intended_date_kwarg": None,
            "schedule_type": Schedule.MINUTES,
            "minutes": interval // timedelta(minutes=1),
            "repeats": -1 if settings.enabled(sweep) else 0,
        }
        row = by_name.get(sweep.name) or rows.create(
            name=sweep.name, cluster=CLUSTER, next_run=now + interval, **wanted
        )
        kept.append(row.pk)
        if changes := {name: v for name, v in wanted.items() if getattr(row, name) != v}:
            rows.filter(pk=row.pk).update(**changes)
        # The next run is otherwise left alone, so saving settings never delays a sweep. The margin
        # allows for another cluster having advanced the schedule since `now`.
        if row.next_run is None or row.next_run > now + interval + timedelta(seconds=30):
            rows.filter(pk=row.pk).update(next_run=now)

    for stray in (row for row in found if row.pk not in kept):
        if stray.func.startswith(TASKS):
            stray.delete()
        elif stray.repeats:
            rows.filter(pk=stray.pk).update(repeats=0)
            logger.warning("Turned off the schedule %r: this cluster runs only sweeps.", stray.name)
