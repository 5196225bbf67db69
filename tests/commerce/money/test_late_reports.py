"""Reports that come late, and in another order than they were written."""

import pytest

from commerce.models import Adjustment, Payment
from commerce.remote.adjustments import Finish
from sweeps.db.retries import DatabaseUnavailable
from sweeps.engine.run import survey
from tests.support.product import run
from tests.support.records.commerce import minutes, payments
from tests.support.records.tickets import kinds

pytestmark = pytest.mark.sqlite


@pytest.fixture
def shop(api):
    api.post("/stock", sku="MUG", on_hand=10)
    api.order()
    return api


@pytest.mark.parametrize(("outcome", "flagged"), [("won", []), ("lost", ["payment_disputed"])])
def test_a_dispute_that_came_with_the_first_news_of_a_success_can_end(shop, outcome, flagged):
    shop.pay(status="pending", at=minutes(-9))
    shop.pay(dispute="open", at=minutes(-5))
    shop.pay(dispute=outcome, at=minutes(-3))
    assert (Payment.objects.get().dispute, kinds()) == (outcome, flagged)


def refund(shop, status, at, ref="r1"):
    named = {"ref": ref, "payment": "p1", "amount": "15.00"}
    shop.post("/orders/o1/refunds", **named, status=status, at=minutes(at))


def is_being_checked():
    return Payment.objects.get().check_at is not None


def test_an_older_total_does_not_bring_back_a_refund_that_has_bounced(shop):
    shop.pay(at=minutes(-9))
    shop.pay(refunded="0", at=minutes(-3))
    shop.pay(refunded="15.00", at=minutes(-5))
    assert payments() == [("succeeded", 4000, 0)]


def test_a_newer_report_with_no_total_does_not_hide_a_refund(shop):
    shop.pay(at=minutes(-9))
    shop.pay(dispute="inquiry", at=minutes(-3))
    shop.pay(refunded="15.00", at=minutes(-5))
    assert payments() == [("succeeded", 4000, 1500)]


def test_a_total_that_has_only_the_payments_own_time_still_counts(shop):
    shop.pay(at=(paid_at := minutes(-9)))
    shop.pay(refunded="5.00", at=minutes(-3))
    shop.pay(refunded="15.00", at=paid_at)
    assert payments() == [("succeeded", 4000, 1500)]


def test_a_refund_made_after_a_bounce_counts_though_the_bounce_was_heard_of_late(shop):
    shop.pay(at=minutes(-9))
    refund(shop, "succeeded", -8), refund(shop, "failed", -6)
    shop.pay(refunded="20.00", at=minutes(-3))
    assert payments() == [("succeeded", 4000, 2000)]


def test_a_newer_total_below_the_providers_last_has_the_payment_read_again(shop, sandbox, travel):
    shop.pay(provider_ref=sandbox.pay(refunded="15.00")["id"])
    travel(hours=2), run("reconciler"), travel(minutes=1)
    assert payments() == [("succeeded", 4000, 1500)]
    sandbox.pay(refunded="0")
    shop.pay(refunded="0", at=minutes(0)), run()
    assert payments() == [("succeeded", 4000, 0)]


def test_a_late_total_that_the_provider_does_not_bear_out_goes_to_a_person(shop, sandbox, travel):
    shop.pay(provider_ref=sandbox.pay()["id"])
    travel(hours=2), run("reconciler")
    shop.pay(refunded="15.00", at=minutes(-5)), run()
    assert kinds() == ["refund_mismatch"]


def test_a_refund_that_a_newer_total_leaves_out_has_the_payment_read_again(shop, sandbox):
    shop.pay(refunded="0", at=minutes(-3))
    refund(shop, "succeeded", -1)
    assert not is_being_checked()
    refund(shop, "succeeded", -5, "r2")
    assert is_being_checked()


def test_a_pass_with_no_service_that_failed_in_a_database_outage_recovers(monkeypatch):
    def lose_the_database(pass_):
        raise DatabaseUnavailable("The server closed the connection.")

    with monkeypatch.context() as outage:
        outage.setattr(survey, "has_leftovers", lose_the_database)
        assert run("deliveries")["send_alerts"].pass_failed
    assert "pass_failed" in kinds()
    assert run("deliveries")["send_alerts"].status == "unconfigured"
    assert kinds() == []


@pytest.mark.parametrize(("truth", "refunded"), [("failed", 0), ("succeeded", 1500)])
def test_the_provider_decides_when_a_refund_fails_before_its_stored_answer_is_applied(
    shop, sandbox, monkeypatch, truth, refunded
):
    def unavailable(*arguments):
        raise DatabaseUnavailable("The run was cut short.")

    shop.pay(provider_ref=sandbox.pay()["id"])
    shop.post("/orders/o1/refunds", ref="r1", payment="p1", amount="15.00", status="requested")
    with monkeypatch.context() as patch:
        patch.setattr(Finish, "settle", unavailable)
        run("reconciler")
    if truth == "failed":
        sandbox.books.bounce({"workspace": "acme", "order": "o1", "ref": "r1"})
    refund(shop, "failed", 0)
    run("reconciler"), run()
    assert (Adjustment.objects.get().status, payments()[0][2]) == (truth, refunded)
    assert ("refund_failed" in kinds()) == (truth == "failed")
