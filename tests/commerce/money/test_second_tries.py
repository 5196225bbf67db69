"""Payments, refunds and installments that are tried again, and news that comes by two ways."""

import pytest

from commerce.models import Order, Payment
from tests.support import tables
from tests.support.product import export, load, run, run_all
from tests.support.records.commerce import (
    adjustment,
    billed_order,
    minutes,
    order,
    payment,
    payments,
    status,
)
from tests.support.records.tickets import kinds, open_exceptions

pytestmark = pytest.mark.sqlite

DAY = 24 * 60


def refund(shop, outcome, amount, ref="r1", payment="p1", **more):
    return shop.post(
        "/orders/o1/refunds", ref=ref, payment=payment, amount=amount, status=outcome, **more
    )


def owed():
    return [(each.kind, each.stake) for each in open_exceptions()]


def write_off(shop):
    [debt] = [each for each in open_exceptions() if each.kind == "refund_failed"]
    shop.post(f"/exceptions/{debt.pk}/resolve", reason="The buyer cannot be reached.")


def provider_total(sandbox, travel, total):
    sandbox.pay(refunded=total), travel(days=1), run_all(), travel(minutes=5)


def test_an_intent_declined_on_both_orders_of_a_feed_can_still_pay_the_second(shop):
    def second(outcome, at):
        return order(
            "o2", due=60, payments=[payment(outcome, ref="p2", provider_ref="pi_1", at=minutes(at))]
        )

    load(order(due=60, payments=[payment("failed", provider_ref="pi_1", at=minutes(-20))]))
    load(second("failed", -15))
    load(second("succeeded", -10), flags=["--update"]), run_all(2)
    assert (status("o2"), kinds()) == ("fulfilled", [])


def test_an_intent_that_goes_back_to_its_first_order_pays_it(shop):
    def pay(name, ref, outcome, at):
        body = {
            "ref": ref,
            "status": outcome,
            "amount": "40",
            "provider_ref": "pi_1",
            "at": minutes(at),
        }
        return shop.send(f"/orders/{name}/payments", body).status_code

    shop.order(), shop.order("o2")
    codes = [
        pay("o1", "p1", "failed", -9),
        pay("o2", "p2", "pending", -8),
        pay("o2", "p2", "failed", -7),
    ]
    codes.append(pay("o1", "p1", "succeeded", -6)), run_all(2)
    assert (codes, status("o1"), status("o2")) == ([200] * 4, "fulfilled", "initiated")


def test_a_smaller_try_that_fails_does_not_shrink_a_bounce_seen_at_the_provider(
    shop, sandbox, delivered, travel
):
    provider_total(sandbox, travel, "30"), provider_total(sandbox, travel, "0")
    assert owed() == [("refund_failed", 3000)]
    refund(shop, "failed", "10", "r2", at=minutes(0)), run_all()
    assert owed() == [("refund_failed", 3000)]


def test_a_moved_debt_is_not_doubled_when_the_shop_names_its_refund(
    shop, sandbox, delivered, travel
):
    provider_total(sandbox, travel, "15")
    bounced = minutes(0)
    provider_total(sandbox, travel, "0")
    file = export()
    tables.empty(), load(*file), travel(minutes=5)
    refund(type(shop)(), "failed", "15", at=bounced), run_all()
    assert owed() == [("refund_failed", 1500)]


def test_a_write_off_is_not_owed_again_when_the_order_is_voided(shop):
    shop.order(), shop.pay(), refund(shop, "failed", "40"), write_off(shop)
    shop.post("/orders/o1/void"), run_all()
    assert owed() == []


def test_a_write_off_is_not_owed_again_when_the_order_is_amended(shop):
    shop.order(), shop.pay(), refund(shop, "failed", "15"), write_off(shop)
    shop.post("/orders/o1/amend", total="25"), run_all()
    assert owed() == []


def test_a_written_off_refund_that_is_paid_after_all_counts_once(shop, travel):
    shop.order(), shop.pay(), refund(shop, "failed", "15"), write_off(shop), travel(minutes=1)
    refund(shop, "succeeded", "15", "r2"), shop.post("/orders/o1/amend", total="25")
    travel(minutes=6), run_all(2)
    assert (status(), Order.objects.get().written_off, kinds()) == ("fulfilled", 0, [])


def test_a_write_off_is_not_owed_again_when_the_shop_names_the_refund(
    shop, sandbox, delivered, travel
):
    provider_total(sandbox, travel, "15")
    bounced = minutes(0)
    provider_total(sandbox, travel, "0"), write_off(shop), travel(minutes=5)
    refund(shop, "failed", "15", at=bounced), run_all()
    assert owed() == []


@pytest.mark.parametrize("how", ["refunded", "disputed"])
def test_a_declined_installment_is_not_retried_after_the_money_has_gone_back(
    shop, sandbox, travel, how
):
    load(billed_order("o1", (-1, "20"), (2 * DAY, "20"), terms="on_account", deposit=None))
    run_all(2)
    first = Payment.objects.get().ref
    sandbox.tell(fault="refuse", path="/accounting/payments/charge", times=1)
    travel(days=2, minutes=1), run_all(2)
    assert (sandbox.amounts("charges"), kinds()) == (["20.00"], ["billing_failed"])
    if how == "refunded":
        refund(shop, "requested", "20", payment=first)
    else:
        sandbox.pay(ref=first, amount="20.00", dispute="open")
        shop.pay(ref=first, amount="20", dispute="open", at=minutes(0))
    run_all(2), travel(days=1, minutes=1), run_all(2)
    assert sandbox.amounts("charges") == ["20.00"], kinds()


def test_a_feed_with_no_end_times_can_pay_a_failed_refund(shop, travel):
    sold = order(status="fulfilled", payments=[payment(at=minutes(-50))])
    first = adjustment("15", "r1", created_at=minutes(-40), status="succeeded")
    load(sold | {"adjustments": [first]})
    again = [
        first | {"status": "failed"},
        adjustment("15", "r2", created_at=minutes(-10), status="succeeded"),
    ]
    load(sold | {"adjustments": again}, flags=["--update"]), run_all()
    assert (payments()[0][2], owed()) == (1500, [])


@pytest.mark.parametrize("retried", [False, True])
def test_a_bounce_seen_at_the_provider_and_reported_later_is_owed_once(
    shop, sandbox, delivered, travel, retried
):
    story = []
    for outcome, ref, total in [
        ("succeeded", "r1", "15"),
        ("failed", "r1", "0"),
        ("succeeded", "r2", "15"),
    ][: 2 + retried]:
        story.append((outcome, ref, minutes(0))), provider_total(sandbox, travel, total)
    before = owed()
    for outcome, ref, at in story:
        refund(shop, outcome, "15", ref, at=at, provider_ref=f"re_{ref}")
    travel(days=1), run_all()
    assert owed() == before == ([] if retried else [("refund_failed", 1500)])


def test_a_bounce_on_an_order_with_installments_to_come_is_noticed(shop, sandbox, travel):
    load(billed_order("o1", (-1, "20"), (60 * DAY, "20"), terms="on_account", deposit=None))
    run_all(2)
    refund(shop, "requested", "10", payment=Payment.objects.get().ref), run_all(2)
    for _ in range(8):
        travel(hours=6, minutes=1), run("checkout"), run("reconciler")
    sandbox.books.bounce({"workspace": "acme", "ref": "r1"})
    for _ in range(40):
        travel(hours=6, minutes=1), run("checkout"), run("reconciler")
    assert owed() == [("refund_failed", 1000)]


def test_an_installment_waits_while_the_refund_of_all_earlier_money_has_failed(
    shop, sandbox, travel
):
    load(billed_order("o1", (-1, "20"), (2 * DAY, "20"), terms="on_account", deposit=None))
    run_all(2)
    sandbox.tell(fault="refuse", path="/accounting/refunds/create")
    refund(shop, "requested", "20", payment=Payment.objects.get().ref), run_all(2)
    assert kinds() == ["refund_failed"]
    travel(days=3), run_all(2)
    assert sandbox.amounts("charges") == ["20.00"]


def test_a_file_whose_total_shows_that_a_failed_refund_was_paid_owes_nothing(shop):
    """As the release exports it: our refund failed, and staff made it at the provider."""
    paid = payment(refunded="15", at=minutes(-50))
    failed = adjustment("15", status="failed", refunded_before="0")
    load(order(status="fulfilled", payments=[paid], adjustments=[failed]))
    assert owed() == []


def test_one_of_two_bounces_that_the_provider_showed_together_is_owed_once(
    shop, sandbox, delivered, travel
):
    provider_total(sandbox, travel, "30")
    bounced = minutes(0)
    provider_total(sandbox, travel, "0"), refund(shop, "failed", "20", at=bounced), run_all()
    assert owed() == [("refund_failed", 3000)]


def test_retrying_a_declined_installment_is_no_approval_after_a_dispute(shop, sandbox, travel):
    load(billed_order("o1", (-1, "20"), (2 * DAY, "20"), terms="on_account", deposit=None))
    run_all(2)
    first = Payment.objects.get().ref
    sandbox.tell(fault="refuse", path="/accounting/payments/charge", times=1)
    travel(days=2, minutes=1), run_all(2)
    shop.pay(ref=first, amount="20", dispute="open", at=minutes(0))
    shop.post(f"/exceptions/{open_exceptions(kind='billing_failed')[0].pk}/retry"), run_all(2)
    assert (sandbox.amounts("charges"), "approval_needed" in kinds()) == (["20.00"], True)
