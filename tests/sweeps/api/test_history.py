from commerce.models import Stock
from tests.support.product import run, serve, tune
from tests.support.records.commerce import item, minutes


def parked_cart(shop):
    shop.cart(item(quantity=3, hold_expires_at=minutes(60)), expires=-1)
    Stock.objects.filter(sku="MUG").update(reserved=1)
    tune("checkout.abandon_expired_carts", attempts=1)
    run()
    Stock.objects.filter(sku="MUG").update(reserved=3)
    [exception] = shop.read("/exceptions", status="open", record_type="cart")["data"]
    return f"/exceptions/{exception['id']}"


def test_a_retry_is_accepted_and_then_repairs_the_record(shop):
    path = parked_cart(shop)
    assert shop.send(f"{path}/retry").status_code == 202
    serve()
    assert (shop.read(path)["status"], shop.read("/carts/c1")["status"]) == ("closed", "abandoned")
    assert shop.refusal(f"{path}/retry") == "conflict"


def test_resolving_takes_a_reason_and_says_that_the_record_is_still_due(shop):
    path = parked_cart(shop)
    assert shop.refusal(f"{path}/resolve", reason=" ") == "reason"
    closed = shop.post(f"{path}/resolve", reason="Recounted")
    assert (closed["closed_by"], closed["resolution"], closed["still_due"]) == (
        "token:shop",
        "Recounted",
        True,
    )


def test_events_are_filtered_by_record_kind_and_time(shop):
    shop.cart(), shop.order(cart="c1")
    found = shop.read("/events", record_type="cart", record_ref="c1", sort="newest")["data"]
    assert [each["kind"] for each in found] == ["cart.ordered", "cart.opened"]
    assert shop.read(f"/events/{found[0]['id']}") == found[0]
    counts = [
        len(shop.read("/events", kind="order.placed", since=minutes(n))["data"]) for n in (-1, 1)
    ]
    assert counts == [1, 0]
