"""Real processes that share one SQLite file, and a disk that fills up under them."""

import json
import resource
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import httpx
import pytest
from django.db import connection
from django.db.models import Max, Min
from django.utils import timezone
from django_q.models import Schedule as Tick

from commerce.models import Cart, Grant, Order
from sweeps.models import Backoff, Event, Run, RunLock, SweepException
from tests.lab.models import Ticket
from tests.support.api import new_order, token
from tests.support.installation import status
from tests.support.product import eventually, load, told
from tests.support.records.commerce import add_expired_carts, counters, grant, stock
from tests.support.records.tickets import refs, tickets

pytestmark = pytest.mark.sqlite


def is_sound():
    return connection.cursor().execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_the_api_a_drain_and_an_import_write_together_and_nobody_is_locked_out(
    installation, sign_in
):
    load(stock(on_hand=10**6))
    file, enough = installation.folder / "grants.jsonl", threading.Event()
    file.write_text("\n".join(json.dumps(grant(f"g{n}", 60)) for n in range(2000)))
    headers, numbers = {"Authorization": f"Bearer {token()}"}, count()
    up = installation.up()
    eventually(lambda: status(f"{up.url}/healthz/sweeps") == 200)

    def shop():
        statuses, url = [], f"{up.url}/api/v1"
        with httpx.Client(base_url=url, headers=headers, trust_env=False, timeout=90) as api:
            while not enough.wait(0.2):
                ref = f"o{next(numbers)}"
                sent = api.post("/orders", json=new_order(ref), headers={"Idempotency-Key": ref})
                statuses.append(sent.status_code)
        return statuses

    with ThreadPoolExecutor() as pool:
        shops = [pool.submit(shop) for _ in range(3)]
        try:
            add_expired_carts("c", 20_000)
            importing = installation.start("import_records", file)
            told(sign_in(), "/sweeps/checkout/run/", {})
            assert importing.wait(120) == 0, importing.output()
            eventually(lambda: not Cart.objects.filter(status="open").exists(), seconds=180)
        finally:
            enough.set()
    statuses = [each for one in shops for each in one.result()]

    drain = Event.objects.filter(kind="cart.abandoned").aggregate(first=Min("at"), last=Max("at"))
    assert Order.objects.filter(created_at__range=(drain["first"], drain["last"])).exists()
    assert (set(statuses), counters()[1], Grant.objects.count()) == ({201}, len(statuses), 2000)
    assert ("locked" in up.output(), SweepException.objects.count(), is_sound()) == (False, 0, True)


def limit_files(installation, size):
    """What these processes start inherits it."""
    for process in installation.processes():
        process.rlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def test_the_runner_reports_a_full_disk_and_carries_on_once_there_is_room(staged):
    tickets(3)
    (gate := staged.folder / "t1.gate").touch()
    staged.env["PYTHONDONTWRITEBYTECODE"] = "1"  # Or the limit could cut a cached module.
    runner = staged.start("runner")
    eventually((staged.folder / "t1.reached").exists)
    limit_files(staged, 4096)  # Room for its output, but not for one page of the database's log.
    gate.unlink()
    eventually(lambda: "Cannot use the database" in runner.output())
    assert ("disk" in runner.output(), refs("closed")) == (True, {"t0"})

    limit_files(staged, resource.RLIM_INFINITY)
    Tick.objects.filter(name="staged").update(next_run=timezone.now())  # Saves half a minute.
    eventually(lambda: not refs("open"), seconds=180)
    assert set(Ticket.objects.values_list("touched", flat=True)) == {1}
    assert not SweepException.objects.exclude(record_id="").exists()
    assert (Backoff.objects.count(), "Traceback" in runner.output(), is_sound()) == (0, False, True)


def test_a_runner_killed_mid_pass_is_missed_and_its_successor_does_each_record_once(
    staged, sign_in, travel
):
    tickets(5)
    (gate := staged.folder / "t2.gate").touch()
    staged.start("runner")
    eventually((staged.folder / "t2.reached").exists)
    staged.close(), gate.unlink()
    assert (refs("closed"), is_sound()) == ({"t0", "t1"}, True)
    travel(minutes=10)
    assert "No runner is up" in sign_in().get("/").text

    RunLock.objects.update(expires_at=None)  # Saves half a minute. `test_races` waits it out.
    staged.start("runner")
    eventually(lambda: Run.objects.filter(sweep="staged", status="ok").exists())
    assert set(Ticket.objects.values_list("state", "touched")) == {("closed", 1)}
    assert Run.objects.filter(sweep="staged").earliest("pk").status == "interrupted"
    assert (Event.objects.filter(record_type="lab.ticket").count(), Backoff.objects.count()) == (
        5,
        0,
    )
