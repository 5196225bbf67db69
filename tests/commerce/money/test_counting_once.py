"""One refund or payment counts once, under however many refs it comes."""

import pytest

from commerce.models import Adjustment, Payment
from tests.support.product import load, run, run_all
from tests.support.records.commerce import adjustment, order, payment, payments, status, stock
from tests.support.records.tickets import kinds, open_exceptions


def refund(shop, ref, amount="15.00", **more):
    named = {"ref": ref, "payment": "p1", "amount": amount, "status": "succeeded"}
    return shop.post("/orders/o1/refunds", **named | more)


def check(click):
    click("Look up the payment now", Payment.objects.get()), run()


def test_a_refund_that_the_provider_reported_is_not_added_when_an_operator_records_it(
    sandbox, delivered, click
):
    sandbox.pay(refunded="15.00"), check(click)
    assert "included it already" in click("Refund", amount="15", how="made")
    run_all()
    assert (payments()[0][2], kinds()) == (1500, [])


def test_if_they_were_two_after_all_the_provider_says_so(sandbox, delivered, click):
    sandbox.pay(refunded="15.00"), check(click), sandbox.pay(refunded="30.00")
    click("Refund", amount="15", how="made"), run_all()
    assert payments()[0][2] == 3000


def test_a_refund_in_cash_comes_on_top_of_the_providers(sandbox, delivered, click):
    sandbox.pay(refunded="15.00"), check(click)
    click("Refund", amount="15", how="outside"), check(click)
    assert (payments()[0][2], kinds()) == (3000, [])


def test_one_refund_under_two_refs_counts_once(shop, delivered):
    refund(shop, "mine", provider_ref="re_1")
    assert "under the ref 'mine'" in refund(shop, "re_1", provider_ref="re_1")["notice"]
    assert (payments()[0][2], kinds()) == (1500, [])


def test_our_own_refund_counts_once_when_the_shop_hears_of_it(shop, sandbox, delivered, click):
    click("Refund", amount="15"), run("reconciler")
    refund(shop, "theirs", provider_ref=sandbox.books.refunds[0]["id"])
    assert (payments()[0][2], Adjustment.objects.count()) == (1500, 1)


@pytest.mark.parametrize("flags", [(), ("--update",)])
def test_a_file_with_one_refund_under_two_refs_counts_it_once(flags):
    twice = [adjustment(ref=ref, status="succeeded", provider_ref="re_1") for ref in ("a", "b")]
    sold = order(status="fulfilled", payments=[payment()])
    load(stock(), *[sold] * len(flags))
    load(sold | {"adjustments": twice}, flags=flags)
    assert payments()[0][2] == 1000


def test_a_person_is_asked_about_two_refunds_that_may_be_one(shop, click):
    shop.order(), shop.pay(), run("fulfillment"), refund(shop, "a"), refund(shop, "b")
    assert (payments()[0][2], kinds()) == (3000, ["refund_mismatch"])
    click("Record the outcome", Adjustment.objects.get(ref="b"), status="duplicate")
    assert (payments()[0][2], kinds()) == (1500, [])


def test_the_provider_can_say_that_they_are_two(shop, sandbox, delivered, travel):
    refund(shop, "a"), refund(shop, "b"), sandbox.pay(refunded="30.00")
    travel(hours=1), run_all()
    assert (payments()[0][2], kinds()) == (3000, [])


def test_a_refund_that_the_provider_does_not_know_is_reported_once(shop, delivered, travel):
    refund(shop, "a"), travel(hours=1), run_all()
    [mismatch] = open_exceptions()
    assert (mismatch.kind, mismatch.stake) == ("refund_mismatch", 1500)
    shop.post(f"/exceptions/{mismatch.pk}/resolve", reason="It was a voucher.")
    travel(days=8), run_all()
    assert kinds() == []


def test_a_refund_is_not_sent_unasked_if_one_was_made_at_the_provider_meanwhile(
    sandbox, delivered, click
):
    click("Refund", amount="15"), sandbox.pay(refunded="15.00"), check(click), run_all()
    assert (sandbox.amounts("refunds"), kinds()) == ([], ["approval_needed"])
    click("Approve", Adjustment.objects.get()), run_all(2)
    assert (sandbox.amounts("refunds"), payments()[0][2], kinds()) == (["15.00"], 3000, [])


@pytest.mark.parametrize("how", ["one file", "two files", "as news"])
def test_one_payment_does_not_pay_for_two_orders(sandbox, how):
    first, second = (order(ref, payments=[payment(ref=ref, provider_ref="pi_1")]) for ref in "ab")
    load(stock(), first, *{"one file": [second], "as news": [order("b")]}.get(how, []))
    load(second), run_all(2)
    assert (sandbox.delivered, status("b")) == (["a"], "pending")
    assert [(each.kind, each.record_ref) for each in open_exceptions()] == [
        ("payment_in_doubt", "b")
    ]


def test_nor_does_one_that_only_the_provider_knows_to_be_the_same(sandbox):
    for ref in "ab":
        sandbox.pay(ref=ref, order=ref, id="pi_1")
    load(stock(), order("a", payments=[payment(ref="a", provider_ref="pi_1")]))
    load(order("b", payments=[payment("pending", ref="b", provider_ref="session_1")]))
    run_all(2)
    assert (sandbox.delivered, kinds()) == (["a"], ["payment_in_doubt"])


@pytest.mark.parametrize(("outcome", "ends"), [("duplicate", "void"), ("succeeded", "fulfilled")])
def test_a_person_says_whether_it_is_a_duplicate(click, outcome, ends, travel):
    load(stock(), *(order(ref, payments=[payment(ref=ref, provider_ref="cash")]) for ref in "ab"))
    click("Record the outcome", Payment.objects.get(ref="b"), status=outcome, amount="40")
    run_all(2)
    assert (status("b"), "payment_in_doubt" in kinds()) == (ends, False)


def test_of_two_tries_at_one_payment_the_one_that_succeeded_counts():
    tries = [payment(each, ref=each, provider_ref="pi_1") for each in ("failed", "succeeded")]
    load(stock(), order(payments=tries)), run_all()
    assert (status(), kinds()) == ("fulfilled", [])
