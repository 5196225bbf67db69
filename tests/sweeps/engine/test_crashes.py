"""A record that kills or hangs its process is parked. Each run here is a process of its own."""

import os
import re
import signal
import sys
import time
from functools import partial
from multiprocessing import get_context

import pytest
from django.db import InterfaceError, connections, transaction
from django.db.models import Q

from sweeps import Call, Due, Service
from sweeps.engine import crashes
from sweeps.engine.job import Pick
from sweeps.engine.run.work import Work
from sweeps.models import Backoff, Run, RunLock, Workspace
from tests.lab.models import Ticket
from tests.support.product import counts, run
from tests.support.records.tickets import OPEN, close, open_exceptions, refs, tickets
from tests.support.servers.gateway import charging, send


def kill():
    os.kill(os.getpid(), signal.SIGKILL)


def hang():
    re.match(r"(a+)+$", "a" * 64 + "b")  # In C, where no signal handler or thread gets a turn.


def survives(sweep, **plan):
    connections.close_all()
    process = get_context("fork").Process(target=partial(run, sweep, **plan))
    process.start()
    process.join(60)
    assert process.exitcode is not None
    RunLock.objects.update(expires_at=None)  # As it would in 30 seconds.
    return process.exitcode == 0


def closing_all_but(sweep, killers, end=kill, **options):
    @sweep.bulk(OPEN, **options)
    def close_tickets(rows, context):
        close(rows)
        if rows.filter(ref__in=killers).exists():
            end()


@pytest.mark.parametrize("end", [kill, partial(sys.exit, 1)], ids=["killed", "exits"])
def test_a_killer_is_parked_by_the_fourth_run_and_the_rest_are_done_by_the_second(lab, end):
    tickets(4), tickets(2, "later", state="later")
    closing_all_but(lab, ["t3"], end)
    lab.bulk(Due(Ticket, when={"Ours": Q(state="later")}))(lambda rows, context: close(rows))

    assert [survives(lab), survives(lab)] == [False, False]
    assert (refs("open"), refs("later"), open_exceptions()) == ({"t3"}, set(), [])
    assert [survives(lab), survives(lab), survives(lab)] == [False, True, True]
    [exception] = open_exceptions()
    assert (exception.record_ref, exception.parked) == ("t3", True)
    assert "died or hung three times" in exception.message
    assert set(Ticket.objects.exclude(ref="t3").values_list("touched")) == {(1,)}
    assert list(Run.objects.exclude(in_progress=None)) == []


def test_healthy_suspects_go_before_a_second_try_of_the_killers_ahead_of_them(lab):
    tickets(4)
    closing_all_but(lab, ["t0", "t1"])
    assert [survives(lab) for _ in range(4)] == [False] * 4
    assert refs("open") == {"t0", "t1"}
    assert [survives(lab), survives(lab)] == [False, True]
    assert [each.record_ref for each in open_exceptions(parked=True)] == ["t0", "t1"]


def test_new_records_that_fill_the_limit_do_not_keep_suspects_waiting(lab):
    tickets(3)
    killers = ["t0"]
    closing_all_but(lab, killers, limit=3)
    assert not survives(lab)
    killers.clear(), tickets(3, "new")
    assert counts(run(lab)["close_tickets"]) == {"due": 6, "done": 6}


def test_slow_calls_that_are_each_answered_are_no_hang(lab, monkeypatch):
    tickets(1)
    monkeypatch.setattr(crashes, "REMOTE_SECONDS", 2)

    @lab.remote(OPEN)
    class read_in_steps:
        def prepare(self, ticket, context):
            return Call("read", 1, lookup=True)

        def call(self, call):
            time.sleep(0.25)

        def settle(self, ticket, call, answer, context):
            if call.request < 10:
                return Call("read", call.request + 1, lookup=True)
            return close(Ticket.objects.all())

    assert (survives(lab), refs("closed")) == (True, {"t0"})


def test_a_hang_ends_its_process_and_says_where(lab, monkeypatch, capfd):
    tickets(1)
    closing_all_but(lab, ["t0"], hang)
    monkeypatch.setattr(crashes, "LOCAL_SECONDS", 1)
    assert [survives(lab) for _ in range(3)] == [False] * 3
    monkeypatch.undo()
    assert counts(run(lab)["close_tickets"]) == {"due": 1, "failed": 1}
    assert [each.record_ref for each in open_exceptions(parked=True)] == ["t0"]
    assert "in close_tickets" in capfd.readouterr().err
    assert "It was running lab.close_tickets" in Run.objects.order_by("pk").first().error


def test_two_crashes_with_other_causes_cost_a_record_nothing(lab):
    tickets(2)
    killers = ["t0"]
    closing_all_but(lab, killers, attempts=1)
    assert [survives(lab), survives(lab)] == [False, False]
    killers.clear()
    assert counts(run(lab)["close_tickets"]) == {"due": 2, "done": 2}
    assert (open_exceptions(), Backoff.objects.count()) == ([], 0)


def test_a_crash_counts_once_even_if_storing_it_is_retried(lab, monkeypatch):
    tickets(1)
    closing_all_but(lab, ["t0"])
    assert not survives(lab)
    Workspace.objects.update(observing=True)
    suspect, losses = crashes._store_suspects, [InterfaceError("connection lost")]

    def lose_the_reply():
        if losses:
            raise losses.pop()

    def commit_unheard(*arguments):
        suspect(*arguments)
        transaction.on_commit(lose_the_reply)

    monkeypatch.setattr(crashes, "_store_suspects", commit_unheard)
    run(lab)
    assert (losses, Backoff.objects.get().crashes) == ([], 1)


def test_a_try_that_the_process_survives_clears_the_suspicion(lab):
    tickets(1)
    ends = [kill]
    closing_all_but(lab, ["t0"], lambda: ends[0]())
    assert [survives(lab), survives(lab)] == [False, False]
    ends[0] = lambda: 1 / 0
    run(lab)
    assert Backoff.objects.values_list("crashes", "failures").get() == (0, 1)


def test_a_retry_tries_a_parked_killer_once_more(lab):
    [ticket], killers = tickets(1), ["t0"]
    closing_all_but(lab, killers)
    retry = {"picks": [Pick(ticket.workspace_id, ticket.pk.hex)]}
    assert [survives(lab) for _ in range(4)] == [False, False, False, True]
    assert [survives(lab, **retry), survives(lab)] == [False, True]
    killers.clear()
    run(lab, **retry)
    assert (refs("closed"), open_exceptions()) == ({"t0"}, [])


def test_a_reaction_to_parking_that_kills_too_is_passed_over(lab):
    tickets(1)
    closing_all_but(lab, ["t0"], on_parked=lambda *_: kill())
    assert [survives(lab) for _ in range(5)] == [False] * 4 + [True]
    assert len(open_exceptions(parked=True)) == 1


def test_suspects_wait_while_their_workspace_observes(lab):
    tickets(1)
    closing_all_but(lab, ["t0"])
    assert not survives(lab)
    Workspace.objects.update(observing=True)
    assert (survives(lab), Backoff.objects.get().crashes) == (True, 1)


def test_a_killer_among_calls_under_way_is_parked_alone_and_nobody_is_charged_twice(lab, gateway):
    tickets(12)

    class charge(charging(gateway.url)):
        def call(self, call):
            answer = send(gateway.url, call.key, call.request)
            return kill() if call.request["ref"] == "t9" else answer

    lab.remote(OPEN, service=Service("gateway", concurrency=4))(charge)
    assert [survives(lab) for _ in range(4)] == [False, False, False, True]
    assert (refs("open"), [each.record_ref for each in open_exceptions()]) == ({"t9"}, ["t9"])
    assert len(gateway.charges) == len(set(gateway.charges)) == 12


def test_kills_just_after_a_watch_has_reported_a_record_never_add_up_against_it(lab, monkeypatch):
    tickets(1)
    lab.watch(OPEN, kind="ticket_waiting")(lambda ticket, context: "It waits.")
    with monkeypatch.context() as patch:
        patch.setattr(Work, "finish", lambda *_: kill())
        assert [survives(lab) for _ in range(4)] == [False] * 4
    assert survives(lab)
    assert [each.kind for each in open_exceptions()] == ["ticket_waiting"]
    assert not Backoff.objects.exists()
