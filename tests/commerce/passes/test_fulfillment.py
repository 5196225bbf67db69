import pytest

from commerce.models import Grant, Hold, Movement, Order, Payment, Stock, Voucher
from sweeps.engine.locks import Busy
from sweeps.models import RunRequest
from tests.support.product import act, counts, eventually, in_thread, load, run, run_all, serve
from tests.support.records.commerce import (
    assert_stock_is_conserved,
    counters,
    item,
    minutes,
    order,
    paid_order,
    payment,
    status,
    stock,
    voucher,
)
from tests.support.records.tickets import kinds, open_exceptions

STUCK = "fulfill_stuck_orders"


def sweep():
    return counts(run("fulfillment")[STUCK])


def retry(client):
    client.post(f"{open_exceptions()[0].get_absolute_url()}retry/")


def test_a_stuck_order_is_delivered_with_its_vouchers_and_grants(sandbox):
    load(stock(), stock("CLUB", grant_days=30), voucher("A"))
    load(paid_order(customer="buyer-1", lines=[item(quantity=2), item("GIFT"), item("CLUB")]))
    assert (sweep(), sweep()) == ({"due": 1, "done": 1}, {})
    [delivery] = sandbox.books.deliveries
    assert delivery["lines"][1]["codes"] == ["A"]
    assert (status(), counters(), Voucher.objects.get().status) == ("fulfilled", (8, 0), "issued")
    assert Grant.objects.values_list("holder", "status").get() == ("buyer-1", "active")
    assert_stock_is_conserved()


def test_with_no_service_the_stock_still_leaves_the_shelf():
    load(stock(), paid_order())
    sweep()
    assert (status(), counters()) == ("fulfilled", (9, 0))


@pytest.mark.parametrize(
    ("given", "goes"),
    [
        ({"payments": [payment("authorized")]}, True),
        ({"payments": [], "terms": "on_account"}, True),
        ({"payments": [], "terms": "on_account", "status": "initiated"}, False),
        ({"payments": [payment(amount="39.99")]}, False),
        ({"payments": [payment(amount="10")], "terms": "deposit", "deposit": "10"}, False),
        ({"payments": [payment(refunded="1")]}, False),
        ({"payments": [payment("uncertain")]}, False),
        ({"status": "needs_attention"}, False),
    ],
)
def test_only_a_payable_order_goes(sandbox, given, goes):
    load(stock(), paid_order(**given))
    sweep()
    assert sandbox.delivered == ["o1"] * goes


def test_the_shop_has_five_minutes_to_deliver_by_itself(sandbox, travel):
    load(stock(), paid_order(payments=[payment(at=minutes(0))]))
    assert sweep() == {}
    travel(minutes=5)
    assert sweep() == {"due": 1, "done": 1}


def test_a_payment_that_a_sweep_finds_starts_fulfillment_at_once(sandbox):
    load(stock(), order(payments=[payment("uncertain")]))
    sandbox.pay()
    run()
    assert RunRequest.objects.get().sweep == "fulfillment"
    serve("fulfillment")
    assert sandbox.delivered == ["o1"]


def test_25_refused_orders_do_not_keep_5_good_ones_waiting(sandbox):
    load(stock(on_hand=30), *(paid_order(f"o{n}") for n in range(30)))
    sandbox.tell(fault="refuse", times=25, body="No such address.")
    sweep(), sweep()
    assert (len(sandbox.delivered), kinds()) == (5, ["fulfillment_failed"] * 25)
    assert counters() == (25, 25)


def test_a_refusal_needs_attention_and_retry_sends_it_under_a_new_key(sandbox, sign_in):
    load(stock(), paid_order())
    sandbox.tell(fault="refuse", times=1, body="No such address.")
    sweep(), sweep()
    [failure] = open_exceptions()
    assert (status(), counters()) == ("needs_attention", (10, 1))
    assert failure.payload["source"] == "fulfillment-sweeper"
    assert "No such address." in failure.payload["error"]
    retry(sign_in("operator"))
    serve("fulfillment")
    assert (status(), sandbox.delivered, kinds()) == ("fulfilled", ["o1"], [])
    assert len(set(sandbox.keys("/fulfillment"))) == 2


def test_a_lost_reply_is_sent_again_under_the_same_key(sandbox, travel):
    load(stock(), paid_order())
    sandbox.tell(fault="lose_reply", times=1)
    sweep()
    assert (status(), counters()) == ("pending", (10, 1))
    travel(minutes=2)
    sweep()
    first, second = sandbox.keys("/fulfillment")
    assert (first, sandbox.delivered, counters()) == (second, ["o1"], (9, 0))


@pytest.mark.parametrize("left_open", [[], ["refund_due", "refund_failed"]])
def test_a_lost_reply_that_a_refund_holds_up_is_resumed_when_that_ends(sandbox, sign_in, left_open):
    load(stock(), paid_order(payments=[payment(), payment(ref="again")]))
    sandbox.pay(ref="again")
    sandbox.tell(fault="lose_reply", times=1)
    sweep()
    twice = {"payment": Payment.objects.get(ref="again").pk, "amount": "40.00", "how": "refund"}
    act(sign_in(), Order.objects.get(), "Refund", ref="r1", **twice)
    sweep()
    assert "has changed since" in open_exceptions(parked=True)[0].message
    if left_open:
        sandbox.tell(fault="refuse", times=1)
    run("reconciler"), sweep()
    assert (status(), sandbox.delivered, kinds()) == ("fulfilled", ["o1"], left_open)
    assert len(set(sandbox.keys("/fulfillment"))) == 1


def test_once_the_key_may_be_forgotten_a_person_decides(sandbox, travel, sign_in):
    load(stock(), paid_order())
    sandbox.tell(fault="lose_reply", times=1)
    sweep()
    travel(hours=25)
    sandbox.forget_keys()
    run_all(2)
    assert (status(), sandbox.delivered) == ("needs_attention", ["o1"])
    assert "Check at the service" in open_exceptions()[0].message
    act(sign_in(), Order.objects.get(), "Mark as delivered")
    run_all()
    assert (status(), sandbox.delivered, counters(), kinds()) == ("fulfilled", ["o1"], (9, 0), [])


def test_a_sweep_and_an_operator_retrying_during_the_original_make_one_delivery(sandbox, sign_in):
    client = sign_in("operator")
    load(stock(), paid_order())
    sandbox.tell(fault="slow", times=1)
    original = in_thread(sweep)
    eventually(lambda: sandbox.delivered)
    act(client, Order.objects.get(), "Retry fulfillment")
    with pytest.raises(Busy):
        sweep()
    sandbox.stopping.set()  # Ends the wait.
    original()
    serve("fulfillment"), sweep()
    assert (len(sandbox.keys("/fulfillment")), status(), counters()) == (1, "fulfilled", (9, 0))
    assert_stock_is_conserved()


def test_a_void_during_a_delivery_does_not_put_the_goods_back_on_sale(sandbox, sign_in):
    client = sign_in("operator")
    load(stock(), paid_order())
    sandbox.tell(fault="slow")
    original = in_thread(sweep)
    eventually(lambda: sandbox.delivered)
    act(client, Order.objects.get(), "Void")
    sandbox.stopping.set()
    original()
    assert (counters(), kinds()) == ((9, 0), ["delivered_after_void", "refund_due"])


def test_after_a_crash_with_two_of_three_vouchers_issued_only_the_third_is():
    load(*(voucher(code, status="issued") for code in "AB"), *map(voucher, "CD"))
    served = [item("GIFT", hold="confirmed", codes=[code]) for code in "AB"]
    load(paid_order(lines=[*served, item("GIFT")]))
    before = Movement.objects.count()
    sweep()
    assert list(Voucher.objects.exclude(status="issued").values_list("code")) == [("D",)]
    assert (status(), Movement.objects.count() - before) == ("fulfilled", 1)
    assert_stock_is_conserved()


def test_an_order_that_could_not_be_booked_is_never_sent(sandbox):
    load(stock(), stock("CUP"), paid_order(lines=[item(quantity=3)]))
    load(paid_order("good", lines=[item("CUP")]))
    Stock.objects.filter(sku="MUG").update(reserved=1)
    sweep()
    assert (status(), sandbox.delivered, counters()) == ("needs_attention", ["good"], (10, 1))


def test_an_order_whose_hold_was_released_takes_a_new_one_on_retry(sandbox, sign_in):
    client = sign_in("operator")
    load(stock(), paid_order())
    act(client, Hold.objects.get(), "Release the hold")
    sweep()
    assert "has no live hold" in open_exceptions()[0].message
    retry(client)
    serve("fulfillment")
    assert (status(), sandbox.delivered, counters()) == ("fulfilled", ["o1"], (9, 0))
    assert_stock_is_conserved()


def test_an_order_voided_after_it_was_selected_is_not_sent(sandbox, meanwhile):
    load(paid_order(lines=[]))
    meanwhile(lambda: load(paid_order(lines=[], status="void"), flags=["--update"]))
    assert (sweep(), sandbox.delivered) == ({"due": 1, "skipped": 1}, [])


@pytest.mark.parametrize("code", [404, 405])
def test_a_wrong_address_refuses_a_first_try_but_says_nothing_of_a_lost_one(sandbox, travel, code):
    load(stock(), paid_order("first"), paid_order("lost"))
    sandbox.tell(fault="lose_reply", order="lost", times=1)
    sandbox.tell(fault="answer", status=code)
    for _ in range(2):
        sweep()
        travel(minutes=2)
    assert (status("first"), status("lost")) == ("needs_attention", "pending")
    sandbox.recover()
    sweep()
    assert (status("lost"), sandbox.delivered) == ("fulfilled", ["lost"])


def test_retry_does_not_send_a_forgotten_key_until_a_person_vouches(sandbox, travel, sign_in):
    client = sign_in("operator")
    load(stock(), paid_order())
    sandbox.tell(fault="down", times=2)
    sweep(), travel(hours=1), sweep()
    assert "may have been delivered" in open_exceptions()[0].message
    travel(hours=23)
    retry(client), serve("fulfillment")
    assert ("Check at the service" in open_exceptions()[0].message, sandbox.delivered) == (True, [])
    act(client, Order.objects.get(), "Mark as not delivered")
    retry(client), serve("fulfillment")
    assert (sandbox.delivered, kinds()) == (["o1"], [])


def test_a_key_that_the_shop_used_two_days_ago_is_not_sent_blind(sandbox):
    load(stock(), paid_order(created_at=minutes(-3000), fulfillment_key="the-shops-own"))
    sweep()
    assert (status(), list(sandbox.requests)) == ("needs_attention", [])


def test_a_void_with_its_delivery_unknown_says_where_the_stock_went(sandbox, sign_in):
    load(stock(), paid_order(fulfillment_key="the-shops-own"))
    act(sign_in(), Order.objects.get(), "Void")
    assert (counters(), kinds()) == ((9, 0), ["delivered_after_void", "refund_due"])


def test_a_void_order_that_the_shop_delivered_is_flagged_once(sign_in):
    load(stock(), order(status="void"))
    load(order(status="fulfilled"), flags=["--update"])
    [found] = open_exceptions(kind="delivered_after_void")
    sign_in().post(f"{found.get_absolute_url()}resolve/", {"note": "Billed"})
    load(order(status="fulfilled"), flags=["--update"])
    assert (status(), kinds()) == ("void", [])


def test_a_void_order_that_went_out_is_not_sent_again_when_it_is_paid(sandbox):
    load(stock(), order(fulfillment_key="not-used-yet"))
    run()
    assert counters() == (10, 0)
    load(order(status="fulfilled"), flags=["--update"])
    load(order(payments=[payment()]))
    run_all()
    assert (status(), sandbox.delivered) == ("needs_attention", [])


def test_a_delivery_cannot_be_forgotten_while_its_call_is_open(sandbox, sign_in):
    load(stock(), paid_order())
    sandbox.tell(fault="lose_reply")
    sweep()
    load(paid_order(status="needs_attention"), flags=["--update"])
    assert "still open" in act(sign_in(), Order.objects.get(), "Mark as not delivered")
    assert Order.objects.get().fulfillment_key == sandbox.keys("/fulfillment")[0]
