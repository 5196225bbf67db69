"""Guarantee 4: one run of a sweep at a time. Real processes are in tests/processes."""

from datetime import timedelta
from uuid import uuid4

import pytest
from django.db import connection
from django.utils import timezone

from sweeps.engine import locks
from sweeps.models import Run, RunLock, SweepException
from sweeps.problems import Problem
from tests.support.product import eventually, run
from tests.support.records.tickets import OPEN, close, closing, refs, tickets


def test_a_second_run_is_refused_while_the_first_holds_the_lock(lab):
    tickets(1)
    closing(lab)
    with locks.hold("lab"), pytest.raises(locks.Busy):
        run(lab)
    assert run(lab)["close_tickets"].done == 1


def test_each_sweep_has_its_own_lock(lab):
    tickets(1)
    closing(lab)
    with locks.hold("checkout"):
        assert run(lab)["close_tickets"].done == 1


@pytest.mark.parametrize("expiry", [timedelta(seconds=-1), timedelta(days=1)])
def test_a_lock_that_expired_or_was_taken_under_a_wrong_clock_is_free(lab, expiry):
    RunLock.objects.create(sweep="lab", token=uuid4(), expires_at=timezone.now() + expiry)
    closing(lab)
    assert run(lab)["close_tickets"].status == "ok"


def test_the_lock_is_renewed_while_the_run_lives(monkeypatch):
    monkeypatch.setattr(locks, "RENEW_SECONDS", 0.05)
    with locks.hold("lab"):
        first = RunLock.objects.get().expires_at
        assert eventually(lambda: RunLock.objects.get().expires_at > first)
    assert not RunLock.objects.held().exists()


def test_a_run_that_lost_its_lock_commits_nothing_and_cannot_free_its_successors(lab, meanwhile):
    tickets(3)
    closing(lab)
    successor = uuid4()
    meanwhile(lambda: RunLock.objects.update(token=successor))
    with pytest.raises(Problem, match="lost its lock"):
        run(lab)
    assert (refs("closed"), RunLock.objects.held().get().token) == (set(), successor)
    assert not SweepException.objects.exists()
    assert Run.objects.get().finished_at is None


def test_an_interrupted_run_rolls_back_says_so_and_frees_the_lock(lab):
    tickets(1)
    closing(lab, bad={"t0"}, error=KeyboardInterrupt())
    with pytest.raises(KeyboardInterrupt):
        run(lab)
    assert (Run.objects.get().status, refs("open")) == ("interrupted", {"t0"})
    assert not RunLock.objects.held().exists()


@pytest.mark.postgresql
def test_a_write_transaction_may_idle_for_less_than_the_lock_lasts(lab):
    tickets(1)
    limits = []

    @lab.bulk(OPEN)
    def look(rows, context):
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT current_setting('idle_in_transaction_session_timeout')::interval"
            )
            limits.extend(cursor.fetchone())
        close(rows)

    run(lab)
    since_renewal = timedelta(seconds=locks.RENEW_SECONDS)
    assert timedelta(0) < limits[0] < locks.LOCK_LIFETIME - since_renewal
