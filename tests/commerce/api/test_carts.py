from commerce.models import Cart, Movement
from tests.support.api import new_order, refused
from tests.support.product import run
from tests.support.records.commerce import counters, item, minutes


def test_a_cart_holds_all_of_its_items_or_none(shop):
    items = [item("CUP", 2), item("MUG", 11)]
    problem = refused(shop.send("/carts", {"ref": "c1", "expires_at": minutes(5), "items": items}))
    assert (problem["code"], "only 10 available" in problem["detail"]) == ("out_of_stock", True)
    assert (counters("CUP"), Cart.objects.count()) == ((10, 0), 0)

    assert shop.cart(item("CUP", 2), item("MUG", 10)) == shop.read("/carts/c1")
    assert (counters("CUP"), counters("MUG")) == ((10, 2), (10, 10))
    assert shop.refusal("/carts", ref="c1", expires_at=minutes(5)) == "already_exists"


def test_replacing_the_items_keeps_changes_and_releases_holds(shop, sign_in):
    shop.post("/stock", sku="JUG", on_hand=1)
    shop.cart(item("MUG", 9), item("CUP", 1), item("JUG", 1))
    cart = shop.post("/carts/c1/items", items=[item("MUG", 10), item("JUG", 1)])
    assert [(each["sku"], each["quantity"]) for each in cart["items"]] == [("MUG", 10), ("JUG", 1)]
    assert [counters(sku)[1] for sku in ("MUG", "CUP", "JUG")] == [10, 0, 1]
    assert Movement.objects.filter(stock__sku="JUG", hold__isnull=False).count() == 1
    assert "CUP" not in sign_in().get("/carts/").text

    assert shop.refusal("/carts/c1/items", items=[item("CUP", 11)]) == "out_of_stock"
    assert shop.read("/carts/c1") == cart
    assert shop.post("/carts/c1/items", items=[item("CUP", 3)])["items"][0]["quantity"] == 3
    assert shop.post("/carts/c1/items", items=[])["items"] == []
    assert shop.refusal("/orders", **new_order(cart="c1")) == "cart_changed"


def test_a_wrong_item_is_named(shop):
    shop.cart()
    problem = refused(shop.send("/carts/c1/items", {"items": [item(), item("MUGS")]}))
    assert problem["detail"] == "items[1].sku: Unknown SKU 'MUGS'. Did you mean 'MUG'?"
    assert shop.refusal("/carts/c1/items", items=[item(), item()]) == "items[1].sku"


def test_a_stale_item_is_held_again_when_the_items_are_sent_again(shop):
    shop.cart(item(hold_expires_at=minutes(-1)))
    run()
    assert (shop.read("/carts/c1")["items"][0]["stale"], counters()) == (True, (10, 0))
    [again] = shop.post("/carts/c1/items", items=[item()])["items"]
    assert (again["stale"], again["hold"], counters()) == (False, "active", (10, 1))


def test_an_extended_cart_outlives_its_first_expiry(shop):
    shop.cart(expires=-1)
    shop.post("/carts/c1/extend", expires_at=minutes(10))
    run()
    assert (shop.read("/carts/c1")["status"], counters()) == ("open", (10, 1))


def test_a_closed_cart_takes_no_change_and_no_order(shop):
    shop.cart()
    assert [shop.post("/carts/c1/abandon")["status"] for _ in range(2)] == ["abandoned"] * 2
    shop.cart(ref="c2")
    shop.order(cart="c2")
    refusals = {
        shop.refusal("/carts/c1/items", items=[item()]),
        shop.refusal("/carts/c1/extend", expires_at=minutes(60)),
        shop.refusal("/orders", **new_order("o2", cart="c1")),
        shop.refusal("/orders", **new_order("o2", cart="c2")),
        shop.refusal("/carts/c2/abandon"),
    }
    assert (refusals, counters()) == ({"cart_closed"}, (10, 1))
