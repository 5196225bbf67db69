from tests.support.product import serve
from tests.support.records.commerce import counters, item


def test_setting_stock_changes_only_the_fields_that_are_given(shop):
    shop.post("/stock", sku="MUG", supplier="Kiln", grant_days=30)
    stock = shop.post("/stock", sku="MUG", on_hand=4)
    assert (stock["on_hand"], stock["supplier"], stock["grant_days"]) == (4, "Kiln", 30)
    assert not {"supplier", "grant_days"} & set(
        shop.post("/stock", sku="MUG", supplier="", grant_days=0)
    )


def test_no_count_goes_below_what_is_reserved(shop):
    shop.cart(item(quantity=6))
    assert shop.post("/stock/MUG/adjustments", change=-4, note="Broken")["on_hand"] == 6
    assert shop.refusal("/stock/MUG/adjustments", change=-1) == "out_of_stock"
    assert shop.refusal("/stock/MUG/adjustments", change=-7) == "change"
    assert shop.refusal("/stock", sku="MUG", on_hand=5) == "out_of_stock"
    assert counters() == (6, 6)


def test_vouchers_load_once_and_a_code_shows_only_when_it_is_issued(shop):
    assert shop.post("/vouchers", sku="GIFT", codes=["CODE-A", "CODE-B", "CODE-A"])["added"] == 2
    early = [shop.cart(item("GIFT")), shop.order(cart="c1"), shop.pay(), shop.read("/orders")]
    assert "CODE-" not in str([*early, shop.read("/events")])
    serve("fulfillment")
    assert shop.read("/orders/o1")["lines"][0]["codes"] == ["CODE-A"]
    pool = shop.post("/vouchers", sku="GIFT", codes=["CODE-A", "CODE-C"])
    assert (pool["added"], pool["on_hand"]) == (1, 2)


def test_a_pool_takes_no_count_and_counted_stock_no_vouchers(shop):
    shop.post("/vouchers", sku="GIFT", codes=["A"])
    assert shop.refusal("/stock", sku="GIFT", on_hand=5) == "conflict"
    assert shop.refusal("/vouchers", sku="MUG", codes=["A"]) == "conflict"
    assert (counters("GIFT"), counters("MUG")) == ((1, 0), (10, 0))
