from commerce.models import Grant
from tests.support.product import run, serve
from tests.support.records import counters, item, minutes, payments, status
from tests.support.tickets import kinds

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
    assert (
        shop.refusal("/orders/o1/delivery", lines=[{"sku": "GIFT", "codes": ["A"]}]) == "conflict"
    )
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
