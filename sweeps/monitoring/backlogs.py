"""Each pass's backlog, for the metrics.

Counting takes longer as the tables grow, and a scrape that times out loses every metric. So the
runner counts once a minute, and a scrape counts only what the runner has not, in limited time.
"""

import time
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from itertools import takewhile
from typing import Any

from django.db import connection, transaction
from django.db.models import QuerySet

from sweeps.db import scope
from sweeps.declare.passes import Pass, all_passes
from sweeps.engine import selection
from sweeps.models import PassBacklog
from sweeps.scheduling.settings import CurrentSettings
from sweeps.status import stranded

FRESH_FOR = timedelta(minutes=3)
# A pass takes up to three statements, so these keep a scrape within Prometheus's ten seconds.
SCRAPE_SECONDS, STATEMENT_TIMEOUT = 4.0, "1500ms"


def store(now: datetime) -> None:
    with scope.all_workspaces():
        found = list(_count(_countable(), now))
    with transaction.atomic():
        PassBacklog.objects.all().delete()
        PassBacklog.objects.bulk_create(found, ignore_conflicts=True)


def current(now: datetime) -> dict[str, PassBacklog]:
    """By the pass's name. Call this last in a block that reads all workspaces."""
    found = PassBacklog.objects.filter(counted_at__range=(now - FRESH_FOR, now)).in_bulk()
    if missing := [each for each in _countable() if each.full_name not in found]:
        if connection.vendor == "postgresql":
            with connection.cursor() as cursor:
                cursor.execute(f"SET LOCAL statement_timeout = '{STATEMENT_TIMEOUT}'")
        deadline = time.monotonic() + SCRAPE_SECONDS
        in_time = takewhile(lambda _: time.monotonic() < deadline, missing)
        found |= {each.pass_name: each for each in _count(in_time, now)}
    return found


def _countable() -> list[Pass]:
    """The others' rules may scan a table, and their matches show as open exceptions."""
    return [each for each in all_passes() if not stranded.is_uncounted(each)]


def _count(passes: Iterable[Pass], now: datetime) -> Iterator[PassBacklog]:
    settings = CurrentSettings()
    for pass_ in passes:
        try:
            with scope.savepoint():
                backlog = _backlog(pass_, settings, now)
        except Exception:  # noqa: BLE001  `pass_state` shows a broken rule; do the other passes.
            continue
        yield backlog


def _backlog(pass_: Pass, settings: CurrentSettings, now: datetime) -> PassBacklog:
    context = settings.context(pass_, now)
    if not pass_.due.may_match(context):
        return PassBacklog(pass_name=pass_.full_name, counted_at=now)

    def live(records: QuerySet[Any]) -> list[selection.Backlog]:
        backlogs = selection.backlogs(pass_, records)
        return [each for pk, each in backlogs.items() if pk not in settings.observing]

    due = live(selection.pending(pass_, context))
    late = live(stranded.stranded(pass_, context)) if due else []
    oldest = min((each.oldest for each in due if each.oldest), default=None)
    return PassBacklog(
        pass_name=pass_.full_name,
        counted_at=now,
        due=sum(each.count for each in due),
        stranded=sum(each.count for each in late),
        oldest_due_at=pass_.due.since(oldest, context),
    )
