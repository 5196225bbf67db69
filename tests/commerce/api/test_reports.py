import pytest

from commerce.models import Grant, Voucher
from tests.support.product import run, serve
from tests.support.records.commerce import counters, item, minutes, payments, status
from tests.support.records.tickets import kinds

REFUND = {"ref": "r1", "payment": "p1", "amount": "10.00", "status": "succeeded"}


def test_reports_that_come_out_of_order_leave_the_payment_succeeded(shop):
    shop.order()
    shop.pay()
    assert shop.pay(status="pending")["notice"].startswith("The payment is succeeded already")
    serve("fulfillment")
    assert (payments(), status(), counters()) == ([("succeeded", 4000, 0)], "fulfilled", (9, 0))


def test_a_payment_after_the_void_and_a_resale_is_recorded_and_the_reply_says_both(shop):
    shop.order(lines=[item(quantity=10)], pay_by=minutes(-1))
    run()
    shop.order("o2")
    reply = shop.pay()
    assert (
        reply["notice"]
        == "The payment is recorded. The order is void, and the buyer is owed $40.00."
    )
    assert (reply["refund_due"], reply["payments"][0]["status"]) == ("40.00", "succeeded")
    assert (kinds().count("refund_due"), counters()) == (1, (10, 1))


def test_a_payment_after_the_void_revives_an_order_whose_stock_is_there(shop):
    shop.order(pay_by=minutes(-1))
    run()
    reply = shop.pay()
    assert (reply["status"], reply["refund_due"], counters()) == ("pending", "0.00", (10, 1))


def test_another_orders_payment_is_refused(shop):
    shop.order(), shop.order("o2"), shop.pay()
    assert (
        shop.refusal("/orders/o2/payments", ref="p1", status="succeeded", amount="40") == "conflict"
    )


def test_a_refund_counts_once_however_often_and_by_whomever_it_is_reported(shop):
    shop.order(), shop.pay()
    shop.pay(refunded="10.00")  # As after the provider's own webhook.
    for _ in range(2):
        shop.post("/orders/o1/refunds", **REFUND)
    assert payments() == [("succeeded", 4000, 1000)]
    shop.post("/orders/o1/refunds", **REFUND | {"ref": "r2"})
    assert payments() == [("succeeded", 4000, 2000)]

    wrong = [
        {"ref": "r3", "amount": "20.01"},
        {"amount": "5"},
        {"payment": "p2"},
        {"ref": "r3", "status": "requested"},
    ]
    refusals = [shop.refusal("/orders/o1/refunds", **REFUND | each) for each in wrong]
    assert refusals == ["conflict", "already_exists", "payment", "conflict"]


def test_a_requested_refund_is_made_once_and_settles_the_refund_due(shop, sandbox):
    shop.order(), shop.post("/orders/o1/void")
    shop.pay(provider_ref=sandbox.pay()["id"])
    for _ in range(2):
        shop.post("/orders/o1/refunds", **REFUND | {"amount": "40.00", "status": "requested"})
        serve("reconciler")
    assert (sandbox.amounts("refunds"), kinds()) == (["40.00"], [])


def test_a_delivery_takes_the_stock_once_with_the_shops_codes_and_issues_grants(shop):
    shop.post("/vouchers", sku="GIFT", codes=["A", "B"])
    shop.post("/stock", sku="MUG", grant_days=30)
    shop.order(lines=[item(), item("GIFT")])
    for _ in range(2):
        order = shop.post("/orders/o1/delivery", lines=[{"sku": "GIFT", "codes": ["B"]}])
    assert (order["status"], order["lines"][1]["codes"], counters()) == ("fulfilled", ["B"], (9, 0))
    assert (Grant.objects.count(), kinds()) == (1, ["payment_lost"])
    shop.pay()
    assert kinds() == []


def test_a_delivery_of_a_void_order_goes_to_a_person(shop):
    shop.order(), shop.post("/orders/o1/void")
    assert shop.post("/orders/o1/delivery")["notice"].endswith("The order is void.")
    assert kinds() == ["delivered_after_void"]


def test_the_shop_can_answer_for_its_supplier(shop):
    shop.post("/stock", sku="MUG", supplier="Kiln")
    shop.order(total="0"), shop.order("o2", total="0")
    shop.post("/orders/o1/leases", sku="MUG", status="confirmed")
    shop.post("/orders/o2/leases", sku="MUG", status="refused", reason="Sold out")
    serve("fulfillment")
    assert (status(), status("o2"), kinds()) == ("fulfilled", "needs_attention", ["lease_refused"])
    assert shop.refusal("/orders/o2/leases", sku="MUG", status="confirmed") == "conflict"


def test_an_undated_authorization_does_not_undo_a_cancellation(shop):
    shop.order(), shop.pay(status="cancelled", at=minutes(-2))
    assert shop.pay(status="authorized")["notice"].startswith("The payment is cancelled already")
    assert shop.pay(status="authorized", at=minutes(-1))["payments"][0]["status"] == "authorized"


def test_an_amount_can_change_until_it_has_succeeded_and_the_reply_says_what_is_short(shop):
    shop.order(), shop.pay(status="authorized", amount="10")
    assert shop.pay(status="authorized", amount="30")["notice"].endswith(
        "$10.00 short of its total."
    )
    shop.pay(amount="4")
    assert (
        shop.refusal("/orders/o1/payments", ref="p1", status="succeeded", amount="40") == "conflict"
    )
    assert payments() == [("succeeded", 400, 0)]


def test_one_payment_at_the_gateway_counts_once(shop):
    paid = {"status": "succeeded", "amount": "40", "provider_ref": "pi_1"}
    shop.order(total="80", payments=[{"ref": "a", **paid}, {"ref": "b", **paid}]), shop.order("o2")
    assert "as 'a'" in shop.pay(ref="c", **paid)["notice"]
    assert shop.refusal("/orders/o2/payments", ref="d", **paid) == "provider_ref"
    shop.post("/orders/o1/refunds", **REFUND | {"payment": "pi_1"})
    assert payments() == [("succeeded", 4000, 1000)]


def test_a_refund_that_overtakes_its_payments_report_keeps_the_order_from_going_out(shop):
    shop.order(), shop.pay(status="pending")
    shop.post("/orders/o1/refunds", **REFUND | {"amount": "40"})
    shop.pay(), serve("fulfillment")
    assert (payments(), status()) == ([("succeeded", 4000, 4000)], "pending")


def test_refunds_that_change_their_outcome_add_up_or_go_to_a_person(shop, sandbox):
    shop.order(), shop.pay()
    shop.post("/orders/o1/refunds", **REFUND | {"status": "requested"})
    assert shop.refusal("/orders/o1/refunds", **REFUND | {"ref": "r2"}) == "refund_in_progress"
    for change in ({"status": "failed"}, {"ref": "r2"}, {}):
        shop.post("/orders/o1/refunds", **REFUND | change)
    assert (payments(), kinds()) == ([("succeeded", 4000, 2000)], [])
    shop.post("/orders/o1/refunds", **REFUND | {"status": "failed"})
    assert kinds() == ["refund_failed"]


@pytest.mark.parametrize(
    ("end", "kind"), [("void", "delivered_after_void"), ("delivery", "delivered_twice")]
)
def test_a_voucher_that_the_shop_handed_out_too_late_is_not_sold_again(shop, end, kind):
    shop.post("/vouchers", sku="GIFT", codes=["A", "B", "C"])
    shop.order(lines=[item("GIFT")], terms="on_account"), shop.post(f"/orders/o1/{end}")
    shop.post("/orders/o1/delivery", lines=[{"sku": "GIFT", "codes": ["B"]}])
    assert (Voucher.objects.get(code="B").status, kinds()) == ("issued", [kind])


def test_a_delivery_whose_stock_was_resold_goes_to_a_person(shop, travel):
    shop.order(lines=[item(quantity=10)], pay_by=None)
    travel(minutes=31), run("reservations"), shop.order("o2")
    assert shop.post("/orders/o1/delivery")["status"] == "needs_attention"
    assert (kinds(), counters()) == (["needs_attention"], (10, 1))
