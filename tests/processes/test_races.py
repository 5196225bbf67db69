"""Real processes racing on PostgreSQL, under the plain role."""

import itertools
import json
import signal

import pytest
from django.db import connection, transaction
from django.db.models import F
from django.utils import timezone

from commerce.actions.orders import void_orders
from commerce.models import Cart, Order, Stock
from sweeps import Context
from sweeps.models import Event, Operation, Run, RunLock, SweepException
from tests.lab.models import Ticket
from tests.support.product import eventually, load
from tests.support.records.commerce import (
    assert_stock_is_conserved,
    cart,
    counters,
    item,
    order,
    payment,
    stock,
)
from tests.support.records.tickets import refs, tickets

pytestmark = pytest.mark.postgresql


def stopped_at(staged, ref):
    """Start a sweep, and return once it is inside the transaction that closes this ticket."""
    gate = staged.folder / f"{ref}.gate"
    gate.touch()
    process = staged.start("sweep", "staged")
    eventually((staged.folder / f"{ref}.reached").exists)
    return process, gate


def touched():
    return set(Ticket.objects.values_list("touched", flat=True))


def test_sweeps_started_together_do_each_record_once(installation):
    load(stock(on_hand=3000), *(cart(f"c{n}") for n in range(3000)))
    processes = [installation.start("sweep", "checkout", "--drain") for _ in range(4)]
    codes = {process.wait(120) for process in processes}
    assert codes in ({0}, {0, 3})
    assert Event.objects.filter(kind="cart.abandoned").count() == 3000
    assert counters() == (3000, 0)
    runs = list(Run.objects.order_by("started_at"))
    assert all(a.finished_at <= b.started_at for a, b in itertools.pairwise(runs))


def test_a_second_process_exits_3_while_the_first_is_at_work(staged):
    tickets(3)
    first, gate = stopped_at(staged, "t1")
    assert staged.manage("sweep", "staged").code == 3
    gate.unlink()
    assert (first.wait(60), touched()) == (0, {1})


def test_sigterm_rolls_the_batch_back_and_frees_the_lock(staged):
    tickets(3)
    process, _ = stopped_at(staged, "t1")
    process.terminate()
    assert (process.wait(60), process.output()) == (130, "CommandError: Interrupted.\n")
    assert (refs("closed"), RunLock.objects.held().count()) == ({"t0"}, 0)


def test_a_run_killed_mid_pass_is_shown_and_finished_with_no_duplicates(staged, sign_in):
    tickets(5)
    victim, gate = stopped_at(staged, "t2")
    victim.kill(), victim.wait(), gate.unlink()
    assert refs("closed") == {"t0", "t1"}
    lock = RunLock.objects.get()
    assert (lock.expires_at - timezone.now()).total_seconds() <= 30
    eventually(lambda: not RunLock.objects.held().exists())
    assert "Interrupted" in sign_in().get(Run.objects.get().get_absolute_url()).text
    assert staged.manage("sweep", "staged").code == 0
    assert (touched(), Event.objects.count()) == ({1}, 5)
    assert [run.status for run in Run.objects.order_by("pk")] == ["interrupted", "ok"]


def test_a_run_suspended_past_its_lock_writes_nothing_and_cannot_free_its_successors(staged):
    tickets(4)
    sleeper, gate = stopped_at(staged, "t1")
    sleeper.send_signal(signal.SIGSTOP)
    gate.unlink()
    eventually(lambda: not RunLock.objects.held().exists())
    successor, gate = stopped_at(staged, "t2")
    assert refs("closed") == {"t0", "t1"}  # The sleeper's idle transaction gave its row up.
    token = RunLock.objects.get().token

    sleeper.send_signal(signal.SIGCONT)
    assert sleeper.wait(60) == 1
    assert "lost its lock" in sleeper.output()
    assert "Traceback" not in sleeper.output()
    assert (refs("closed"), RunLock.objects.held().get().token) == ({"t0", "t1"}, token)
    gate.unlink()
    assert (successor.wait(60), touched(), SweepException.objects.count()) == (0, {1}, 0)


def test_the_gateway_charges_the_runner_is_killed_and_three_more_runs_make_one_charge(
    staged, gateway
):
    tickets(1, state="unpaid")
    gateway.may_reply.clear()
    victim = staged.start("sweep", "staged")
    assert gateway.charged.wait(60)
    victim.kill(), victim.wait()
    gateway.may_reply.set()
    RunLock.objects.update(expires_at=None)
    assert [staged.manage("sweep", "staged").code for _ in range(3)] == [0, 0, 0]
    assert (gateway.charges, set(gateway.posted_keys)) == (["t0"], {Operation.objects.get().key})
    assert (refs("paid"), touched()) == ({"t0"}, {1})


def waiting_for_a_lock():
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1 FROM pg_locks WHERE pg_backend_pid() = ANY(pg_blocking_pids(pid))")
        return cursor.fetchone()


def test_a_sweep_and_a_checkout_touch_two_skus_in_opposite_order(installation):
    load(stock("A"), stock("B"), cart(items=[item("A", 2), item("B", 2)]))
    with transaction.atomic():
        Stock.objects.filter(sku="B").update(on_hand=F("on_hand") + 5)
        sweep = installation.start("sweep", "checkout")
        eventually(waiting_for_a_lock)  # It holds A and wants B. Taking A closes the circle.
        Stock.objects.filter(sku="A").update(on_hand=F("on_hand") + 5)
    assert sweep.wait(60) == 0, sweep.output()
    assert (counters("A"), counters("B")) == ((15, 0), (15, 0))
    assert (Cart.objects.get().status, SweepException.objects.count()) == ("abandoned", 0)


def test_a_void_passes_over_an_order_whose_payment_is_being_recorded(installation):
    load(stock(), order("paid"), order("unpaid"))
    with transaction.atomic():
        load(order("paid", payments=[payment()]))
        sweep = installation.manage("sweep", "checkout.void_elapsed_orders", "--json")
    assert json.loads(sweep.out)["runs"][0]["passes"][0]["skipped"] == 1
    assert [event.record_ref for event in Event.objects.filter(kind="order.voided")] == ["unpaid"]


def test_a_payment_waits_for_a_void_in_progress_and_then_revives_the_order(installation):
    load(stock(), order())
    file = installation.folder / "paid.jsonl"
    file.write_text(json.dumps(order(payments=[payment()])))
    with transaction.atomic():
        void_orders(Order.objects.all(), Order.LAPSED, Context(timezone.now()))
        importing = installation.start("import_records", file)
        eventually(waiting_for_a_lock)
    assert importing.wait(60) == 0, importing.output()
    assert (Order.objects.get().status, counters()) == ("pending", (10, 1))
    assert_stock_is_conserved()
