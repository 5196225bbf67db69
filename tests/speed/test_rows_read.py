"""A record costs the same however many exceptions and back-offs others have. Counted, not timed."""

import pytest
from django.db import connection

from benchmarks.frame.seeding import NOW, Sql, fill
from sweeps.engine.run.dealing import dealer
from sweeps.journal import exceptions
from sweeps.models import Backoff, Cause, SweepException
from tests.lab.models import Ticket
from tests.support import tables
from tests.support.product import run
from tests.support.records.tickets import OPEN, WorkspaceFactory, close, tickets

pytestmark = pytest.mark.postgresql  # Where row-level security keeps a join from using an index.

OTHERS = 900
TABLES = ["sweeps_sweepexception", "sweeps_backoff"]


def rows_read():
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_stat_force_next_flush()")
        cursor.execute(
            "SELECT SUM(seq_tup_read + idx_tup_fetch) FROM pg_stat_user_tables"
            " WHERE relname = ANY(%s)",
            [TABLES],
        )
        return cursor.fetchone()[0]


def read_for_18_more_records(lab):
    def cost(count):
        tickets(count, f"of-{count}-")
        before = rows_read()
        assert run(lab)[lab.passes[0].name].done == count
        return rows_read() - before

    few = cost(2)
    return cost(20) - few


def tend(ticket, context):
    this = Ticket.objects.filter(pk=ticket.pk)
    exceptions.close_for(this, "stuck", "It moves again.", context)
    close(this)


def tell(ticket, context):
    return "It is stuck."


@pytest.mark.parametrize("kind", ["each", "watch"])
def test_more_records_do_not_read_the_rows_of_others_again(lab, kind, monkeypatch):
    if kind == "each":
        monkeypatch.setattr(dealer, "SINGLE_TURN", 1)
        lab.each(OPEN)(tend)
    else:
        lab.watch(OPEN, kind="stuck")(tell)
    home = WorkspaceFactory(slug="idle", observing=True)  # No run tidies its rows away.
    cause = Cause.objects.create(workspace=home, first_seen_at=NOW, last_seen_at=NOW)
    theirs = {
        "workspace": home.pk,
        "pass_name": lab.passes[0].full_name,
        "record_id": Sql("md5(i::text)"),
    }
    fill(Backoff, OTHERS, **theirs)
    stuck = {"kind": "stuck", "record_type": "lab.ticket", "opened_at": NOW, "last_seen_at": NOW}
    fill(SweepException, OTHERS, cause=cause.pk, **theirs, **stuck)
    tables.analyze(*TABLES)
    assert read_for_18_more_records(lab) < OTHERS


@pytest.mark.parametrize(("in_bulk", "past"), [(False, "i"), (True, "i"), (True, "mod(i, 3)")])
def test_a_burst_of_exceptions_after_a_quiet_time_is_not_read_for_each_record(lab, in_bulk, past):
    """The quiet time's exceptions were about many records, or about the same three."""
    lab.watch(OPEN, kind="stuck", in_bulk=in_bulk)(tell)
    home = WorkspaceFactory(slug="idle", observing=True)
    cause = Cause.objects.create(workspace=home, first_seen_at=NOW, last_seen_at=NOW)
    theirs = {"workspace": home.pk, "cause": cause.pk, "pass_name": lab.passes[0].full_name}
    stuck = {"kind": "stuck", "record_type": "lab.ticket", "opened_at": NOW, "last_seen_at": NOW}
    earlier = Sql(f"md5({past}::text)")
    fill(SweepException, OTHERS, record_id=earlier, closed_at=NOW, **theirs, **stuck)
    tables.analyze(*TABLES)
    fill(SweepException, OTHERS, record_id=Sql("md5(i::text)"), **theirs, **stuck)
    assert read_for_18_more_records(lab) < OTHERS
