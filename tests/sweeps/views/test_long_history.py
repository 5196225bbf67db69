"""Pages cost the same after 90 days of minute runs as after 8, which is all the brake looks at."""

import itertools
from datetime import timedelta

import pytest
from django.db import connection
from django.db.models import F
from django.utils import timezone

from sweeps.db.sql import insert_from
from sweeps.models import PassResult, Run
from tests.support.product import run, tune
from tests.support.records.tickets import closing, open_exceptions, tickets

pytestmark = pytest.mark.sqlite  # It counts a query's steps, which no load on the machine changes.

LATEST = 1_000_000


def reach_back(days):
    """Earlier runs get lower ids, as they would have."""
    oldest = Run.objects.earliest("pk").pk
    connection.cursor().execute(
        "WITH RECURSIVE n(i) AS (SELECT %s UNION ALL SELECT i + 1 FROM n WHERE i < %s),"
        " t(i, at) AS (SELECT i, datetime('now', -i || ' minutes') FROM n)"
        " INSERT INTO sweeps_run"
        ' (id, sweep, "trigger", actor, host, whole, status, error, started_at, finished_at)'
        " SELECT %s - i, 'lab', 'schedule', '', '', true, 'ok', '', at, at FROM t",
        [LATEST - oldest + 1, days * 24 * 60, LATEST],
    )
    earlier = Run.objects.filter(pk__lt=oldest)
    insert_from(PassResult, earlier, run=F("pk"), pass_name="lab.close_tickets", due=1, done=1)


def steps(client, path):
    counter = itertools.count()
    connection.connection.set_progress_handler(lambda: next(counter) < 0, 1)
    try:
        assert client.get(path).status_code in (200, 503)  # The other sweeps have never run.
    finally:
        connection.connection.set_progress_handler(None, 0)
    return next(counter)


@pytest.mark.slow
def test_after_90_days_of_minute_runs_no_page_reads_more(lab, sign_in):
    Run.objects.create(pk=LATEST, sweep="lab", whole=True, status="ok", started_at=timezone.now())
    tickets(1), closing(lab, bad={"t0"}), run(lab)
    tune("housekeeping.prune_runs", after=timedelta(days=365))  # Or they would be a backlog.
    client = sign_in()
    paths = ["/", "/sweeps/", "/sweeps/lab/", "/audit/", "/healthz/sweeps"]
    paths += [each.get_absolute_url() for each in (Run.objects.latest("pk"), *open_exceptions())]
    reach_back(8)
    before = {path: steps(client, path) for path in paths}
    reach_back(90)
    after = {path: steps(client, path) for path in paths}
    assert Run.objects.count() == 90 * 24 * 60 + 2
    assert {path: (n, after[path]) for path, n in before.items() if after[path] > 2 * n} == {}
