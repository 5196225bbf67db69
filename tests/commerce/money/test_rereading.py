"""What happens at the provider is noticed with no callback."""

from datetime import timedelta

import pytest
from django.utils import timezone

from commerce.models import Adjustment, Payment
from sweeps.models import Event
from tests.support.product import load, run, run_all
from tests.support.records.commerce import order, payment, payments, stock
from tests.support.records.tickets import kinds, open_exceptions

pytestmark = pytest.mark.sqlite

FIND = "/payments/find"


@pytest.mark.parametrize(
    ("change", "stored", "told_of"),
    [
        ({"refunded": "15.00"}, ("succeeded", 4000, 1500), []),
        ({"dispute": "open"}, ("succeeded", 4000, 0), ["payment_disputed"]),
        ({"status": "failed"}, ("failed", 4000, 0), ["payment_lost"]),
    ],
)
def test_a_change_at_the_provider_is_noticed(sandbox, delivered, travel, change, stored, told_of):
    travel(days=100), run_all(), sandbox.pay(**change), travel(days=7), run_all()
    assert (payments(), kinds()) == ([stored], told_of)


def test_the_reads_thin_out_and_end(shop, sandbox, travel):
    sandbox.pay(), shop.order(), shop.pay(), run_all()
    began, waits = timezone.now(), []
    while due := Payment.objects.get().recheck_at:
        waits.append(due - timezone.now())
        travel(seconds=waits[-1].total_seconds() + 1), run("reconciler")
    assert (waits[0] < timedelta(hours=1), max(waits) <= timedelta(days=7)) == (True, True)
    assert timezone.now() - began > timedelta(days=180)
    assert Event.objects.filter(kind="payment.reported").count() == 1
    assert len(waits) == len(sandbox.keys(FIND)) < 40


def test_our_refund_that_bounces_is_owed_again(sandbox, delivered, click, travel):
    click("Refund", amount="30"), run_all(), travel(days=20), run_all()
    sandbox.books.bounce({"workspace": "acme", "ref": "r1"})
    travel(days=7), run_all(3)
    assert (Adjustment.objects.get().status, payments()[0][2]) == ("failed", 0)
    assert [(each.kind, each.stake) for each in open_exceptions()] == [("refund_failed", 3000)]


def test_so_is_one_that_was_made_at_the_provider(sandbox, delivered, travel):
    for total in ("30.00", "0"):
        sandbox.pay(refunded=total), travel(days=7), run_all()
    assert [(each.kind, each.stake) for each in open_exceptions()] == [("refund_failed", 3000)]


def test_an_answer_that_leaves_out_a_total_or_a_dispute_changes_neither(sandbox, travel):
    sandbox.pay(refunded=None)
    load(stock(), order(status="fulfilled", payments=[payment(refunded="5", disputed=True)]))
    travel(days=1), run_all()
    read = Payment.objects.get()
    assert (read.refunded, read.dispute, read.read_at is not None) == (500, "open", True)


def test_a_payment_that_the_provider_never_knew_is_no_fault(sandbox, travel):
    load(stock(), order(status="fulfilled", payments=[payment()]))
    travel(days=1), run_all(2)
    assert (len(sandbox.keys(FIND)), kinds()) == (1, [])


def test_one_that_it_has_forgotten_is(sandbox, delivered, travel):
    travel(days=1), run_all(), sandbox.books.payments.clear(), travel(days=7), run_all()
    assert kinds() == ["payment_check_failed"]


def test_without_accounting_nothing_waits_to_be_read(travel):
    load(stock(), order(status="fulfilled", payments=[payment()])), travel(days=1)
    assert run("reconciler")["reread_settled_payments"].due == 0


def test_an_imported_refund_that_the_provider_never_made_is_reported(sandbox, travel):
    sandbox.pay(), load(stock(), order(status="fulfilled", payments=[payment(refunded="5")]))
    travel(days=1), run_all()
    assert [(each.kind, each.stake) for each in open_exceptions()] == [("refund_mismatch", 500)]


def test_a_payment_that_only_an_operator_has_seen_is_no_fault(sandbox, click, travel):
    load(stock(), order(status="fulfilled", payments=[payment("pending")]))
    click("Record the outcome", Payment.objects.get(), status="succeeded", amount="40")
    travel(days=1), run_all()
    assert (payments()[0][0], kinds()) == ("succeeded", [])
