"""A month of the demo, against the books of the sandbox that it ran on."""

import httpx
import pytest
from django.utils import timezone

from commerce.models import Payment, Reconciliation
from sweepconsole.demo import month
from sweepconsole.demo.traffic import Traffic
from sweepconsole.sandbox.server import Sandbox
from tests.support.books import counted
from tests.support.product import manage, run_all
from tests.support.records.tickets import open_exceptions


@pytest.fixture
def demo(configure, monkeypatch):
    """Only the first shop, which has the month."""
    sandbox = Sandbox()
    sandbox.start()
    configure(**sandbox.environment, WEBHOOK_ALLOWED_NETWORKS="127.0.0.1")
    monkeypatch.setattr("sweepconsole.demo.traffic.SHOPS", [month.SHOP])
    Traffic(sandbox).open_shops()
    yield sandbox
    sandbox.stop()


def test_a_month_of_the_demo_has_exactly_the_differences_that_were_planted(demo, travel, tmp_path):
    def reconciled(code=1):
        url = f"{demo.url}/payments.csv?workspace={month.SHOP.slug}"
        export = tmp_path / "payments.csv"
        export.write_bytes(httpx.get(url, trust_env=False).content)
        flags = ("--workspace", month.SHOP.slug, "--mapping", "stripe-payments")
        ended = manage("reconcile", export, *flags)
        assert ended.code == code, ended.error
        return Reconciliation.objects.latest("pk")

    run_all()
    travel(hours=2)
    run_all()
    clean = reconciled(code=0)
    assert counted(clean) == {"matched": Payment.objects.count()}
    assert (clean.until - clean.since).days >= 30

    planted = month.plant_differences(timezone.now())
    run_all()
    report = reconciled()
    [stranger] = (each for each in demo.books.payments if each["ref"] == planted["never reported"])
    assert set(report.findings.values_list("outcome", "payment__ref", "stake")) == {
        ("differing", planted["refunded by hand"], 1600),
        ("differing", planted["overcharged"], 500),
        ("only_ours", planted["never paid"], 3200),
        ("only_theirs", None, 3200),
    }
    assert report.findings.get(payment=None).difference.theirs["payment_id"] == stranger["id"]
    assert (report.opened, reconciled().opened) == (4, 0)
    assert len(open_exceptions(kind="books_differ")) == 4
