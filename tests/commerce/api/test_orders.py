import pytest

from commerce.models import Order
from tests.support import tables
from tests.support.api import new_order
from tests.support.product import export, load, run, run_all, serve
from tests.support.records.commerce import counters, item, minutes, payment, status
from tests.support.records.tickets import kinds


def test_an_order_takes_over_its_carts_holds_which_then_no_longer_expire(shop, travel):
    shop.cart(item(quantity=10), expires=-1)
    order = shop.order(cart="c1", status="pending", pay_by=None, metadata={"ship": [1.5]})
    assert (order["lines"][0]["quantity"], order["metadata"]) == (10, {"ship": [1.5]})
    travel(days=1)
    run_all()
    assert (shop.read("/carts/c1")["status"], status(), counters()) == (
        "ordered",
        "pending",
        (10, 10),
    )


def test_a_stale_item_is_ordered_only_if_its_stock_is_still_there(shop):
    shop.cart(item("CUP"), item(hold_expires_at=minutes(-1)))
    run()
    shop.cart(item(quantity=10), ref="rival")
    assert shop.refusal("/orders", **new_order(cart="c1")) == "out_of_stock"
    assert (shop.read("/carts/c1")["status"], Order.objects.count()) == ("open", 0)
    shop.post("/carts/rival/abandon")
    assert [line["hold"] for line in shop.order(cart="c1")["lines"]] == ["active", "active"]


def test_lines_guard_against_a_cart_that_changed_in_another_tab(shop):
    shop.cart(item(quantity=2))
    assert shop.refusal("/orders", **new_order(cart="c1", lines=[item()])) == "cart_changed"
    assert len(shop.order(cart="c1", lines=[item(quantity=2)])["lines"]) == 1


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"total": 4000}, "total"),
        ({"total": "40.001"}, "total"),
        ({"currency": "JPY", "total": "40.50"}, "total"),
        ({"currency": "EURO"}, "currency"),
        ({"terms": "deposit", "deposit": "41"}, "deposit"),
        ({"deposit": "10"}, "deposit"),
        ({"installments": [{"amount": "40", "due_at": "2099-01-01"}]}, "billed"),
        ({"lines": []}, "lines"),
        ({"lines": [item(quantity=0)]}, "lines[0].quantity"),
        ({"ref": "a/../b"}, "ref"),
        ({"payments": [payment(currency="EUR")]}, "payments[0].currency"),
        (
            {"billed": True, "installments": [{"amount": "39", "due_at": "2099-01-01"}]},
            "installments",
        ),
    ],
)
def test_a_wrong_order_names_its_field_and_holds_nothing(shop, change, field):
    assert shop.refusal("/orders", **new_order() | change) == field
    assert (Order.objects.count(), counters()) == (0, (10, 0))


def test_an_order_that_is_payable_when_placed_goes_at_once(shop):
    shop.order("paid", payments=[payment()])
    shop.order("free", total="0")
    shop.order("trusted", terms="on_account", status="pending")
    shop.order("unconfirmed", terms="on_account")
    serve("fulfillment")
    assert [each["ref"] for each in shop.read("/orders", status="initiated")["data"]] == [
        "unconfirmed"
    ]
    shop.post("/orders/unconfirmed/confirm")
    serve("fulfillment")
    assert counters() == (6, 0)


def test_an_order_is_billed_and_its_lease_confirmed_without_waiting_for_the_schedule(shop, sandbox):
    shop.post("/stock", sku="MUG", supplier="Kiln")
    shop.cart()
    shop.order(cart="c1", billed=True, billing_account="cus_1")
    serve("checkout")
    order = shop.read("/orders/o1")
    assert (order["invoice"]["status"], order["lines"][0]["lease"]) == ("accepted", "confirmed")


def test_confirming_a_released_order_holds_its_stock_again(shop, travel):
    shop.order(pay_by=None)
    travel(minutes=31)
    run("reservations")
    assert counters() == (10, 0)
    assert shop.refusal("/orders/o1/confirm") == "conflict"  # The release gave it a deadline.
    shop.post("/orders/o1/confirm", pay_by=minutes(60))
    run()
    assert (status(), counters()) == ("pending", (10, 1))


def test_an_extended_order_is_not_voided(shop):
    shop.order(pay_by=minutes(-1))
    shop.post("/orders/o1/extend", pay_by=minutes(10))
    run()
    assert status() == "initiated"


def test_a_void_is_for_good_and_a_fulfilled_order_takes_none(shop):
    shop.order()
    assert shop.send("/orders/o1/void", b"").json()["voided_by"] == "token:shop"
    assert (shop.pay()["status"], kinds()) == ("void", ["refund_due"])
    assert shop.refusal("/orders/o1/confirm") == "order_closed"
    shop.order("o2", total="0")
    serve("fulfillment")
    assert (shop.refusal("/orders/o2/void"), counters()) == ("order_closed", (9, 0))


def test_what_the_api_made_survives_export_and_import_with_its_ledger(shop):
    shop.post("/vouchers", sku="GIFT", codes=["A", "B"])
    shop.cart(item(), item("CUP"))
    shop.post("/carts/c1/items", items=[item(quantity=2), item("GIFT")])
    deepest = {}
    for _ in range(31):
        deepest = {"more": deepest}
    body = new_order(cart="c1", metadata=deepest)
    placed = shop.send("/orders", body, key="place")
    shop.pay()
    shop.post("/orders/o1/refunds", ref="r1", payment="p1", amount="5", status="succeeded")
    before = export()

    tables.empty()
    load(*before)
    assert export() == before
    assert type(shop)().send("/orders", body, key="place").text == placed.text
