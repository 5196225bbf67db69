"""Closing a month reads the payments that it is about, however many others there are. Counted."""

from datetime import date
from zoneinfo import ZoneInfo

import pytest
from django.db import connection

from benchmarks.workloads import books
from commerce.actions.reconciling import runs
from commerce.facts import ledger
from commerce.facts.dating import Period
from commerce.models import Reconciliation
from sweeps.db import scope
from tests.support import tables
from tests.support.product import as_application

pytestmark = pytest.mark.postgresql

PAYMENTS, ROWS = 10_000, 300


def payments_read():
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_stat_force_next_flush()")
        cursor.execute(
            "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables"
            " WHERE relname = 'commerce_payment'"
        )
        return cursor.fetchone()[0]


def test_neither_a_batch_nor_a_standing_difference_scans_the_payments(monkeypatch):
    monkeypatch.setattr(runs, "BATCH", 40)
    books.seed(PAYMENTS)
    tables.analyze("commerce_order", "commerce_payment", "commerce_adjustment")
    before = payments_read()
    with as_application():
        books.compare(ROWS, all_wrong=False)
    assert Reconciliation.objects.get().differences == 9
    assert payments_read() - before < PAYMENTS


def test_a_days_figures_do_not_read_the_payments_of_other_days():
    books.seed(PAYMENTS)
    tables.analyze("commerce_order", "commerce_payment", "commerce_adjustment")
    day, before = Period(date(2026, 5, 30), date(2026, 5, 30), ZoneInfo("UTC")), payments_read()
    with as_application(), scope.for_request([1]):
        counts = [each.totals(1, day)["USD"].count for each in ledger.FIGURES.values()]
    assert counts[:3] == [665, 33, 1]
    assert payments_read() - before < PAYMENTS / 2
