"""An outage, from its first failed call to a firing and then a resolved alert in Alertmanager."""

from datetime import UTC, datetime, timedelta

import pytest

from sweeps.models import Alert
from tests.support import programs
from tests.support.alerts import clear, deliver, trouble
from tests.support.product import eventually, load, run_all
from tests.support.records.commerce import order, payment, stock
from tests.support.records.tickets import kinds
from tests.support.servers.alertmanager import Alertmanager

pytestmark = pytest.mark.skipif(not programs.alertmanager(), reason="Needs Alertmanager.")


def test_an_outage_fires_outlives_a_restart_and_resolves(
    sandbox, receiver, configure, travel, tmp_path
):
    def notified():
        [notification] = eventually(receiver.take)
        [alert] = notification["alerts"]
        return alert

    travel(minutes=-4)  # Alertmanager has the real time, which ours must not pass.
    with Alertmanager(tmp_path, f"http://{receiver.address}/") as alertmanager:
        configure(ALERT_URLS=f"alertmanager://{alertmanager.address}")
        unknown = [payment("uncertain", ref=f"u{n}") for n in range(4)]
        load(stock(), *(order(each["ref"], 600, payments=[each]) for each in unknown))
        sandbox.tell(fault="down"), run_all(), deliver()

        fired = notified()
        assert (fired["status"], fired["annotations"]["summary"]) == (
            "firing",
            "Accounting is unavailable",
        )
        assert fired["labels"].items() >= {
            ("alertname", "service_unavailable"),
            ("severity", "critical"),
        }
        [held] = alertmanager.firing()  # It would outlast a dead runner.
        assert datetime.fromisoformat(held["endsAt"]) > datetime.now(UTC) + timedelta(days=6)

        alertmanager.kill(), alertmanager.start()
        assert alertmanager.firing() == []
        travel(minutes=2), deliver()
        assert notified()["fingerprint"] == fired["fingerprint"]

        sandbox.faults.clear(), travel(minutes=1), run_all(), deliver()
        resolved = notified()
        assert (resolved["status"], resolved["fingerprint"]) == ("resolved", fired["fingerprint"])
        assert (alertmanager.firing(), kinds(), Alert.objects.count()) == ([], [], 0)


def test_growth_is_notified_at_once_and_ends_with_its_cause(receiver, configure, travel, tmp_path):
    def notified():
        [notification] = eventually(receiver.take)
        return sorted(each["annotations"]["summary"] for each in notification["alerts"])

    travel(minutes=-20)
    with Alertmanager(tmp_path, f"http://{receiver.address}/") as alertmanager:
        configure(ALERT_URLS=f"alertmanager://{alertmanager.address}"), trouble(), deliver()
        assert notified() == ["Refund due in acme"]
        trouble("o2", stake=400_000), travel(minutes=15), deliver()
        assert notified() == ["More in acme: Refund due", "Refund due in acme"]
        clear(), clear("o2"), travel(minutes=1), deliver()
        assert (alertmanager.firing(), Alert.objects.count()) == ([], 0)
