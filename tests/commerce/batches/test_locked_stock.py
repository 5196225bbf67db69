"""The run has one thread, so every workspace waits while it waits for a lock."""

import pytest

from commerce.models import Order, Stock
from sweeps.db import scope
from sweeps.db.retries import LockTimeout
from sweeps.engine.job import Job
from tests.support.product import load, locked_elsewhere, run
from tests.support.records.commerce import item, paid_order, stock
from tests.support.records.tickets import open_exceptions


@pytest.mark.postgresql
def test_a_workspace_waits_out_one_lock_and_its_other_orders_still_ship(sandbox, monkeypatch):
    stuck = [paid_order(f"stuck{n}", lines=[item("HELD")]) for n in range(4)]
    load(stock("HELD"), stock("FREE"), *stuck, paid_order("free", lines=[item("FREE")]))
    long_waits, write = [], Job.write

    def counting(job, workspace_id, change, *, gives_way=False):
        try:
            return write(job, workspace_id, change, gives_way=gives_way)
        except LockTimeout:
            long_waits.extend([] if gives_way else [workspace_id])
            raise

    monkeypatch.setattr(Job, "write", counting)
    monkeypatch.setitem(scope._BACKGROUND_TIMEOUTS, "lock_timeout", "300ms")
    with locked_elsewhere(Stock.objects.filter(sku="HELD")):
        run("fulfillment")
    assert len(long_waits) == 1
    assert [each.ref for each in Order.objects.filter(status="fulfilled")] == ["free"]
    assert not open_exceptions()
