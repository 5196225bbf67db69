"""From a SKU to whoever holds it, and from a cart to its order."""

from datetime import timedelta

from django.utils import timezone

from commerce.actions.checkout import place_order
from commerce.models import Cart, Order, Stock
from sweeps import Context
from sweeps.db import scope
from sweeps.models import Workspace
from tests.support.console import answer
from tests.support.product import load, tune
from tests.support.records.commerce import cart, item, minutes, order, paid_order, stock


def test_every_hold_and_movement_can_be_reached(sign_in):
    load(stock(on_hand=99), *(cart(f"c{n}", 60) for n in range(26)))
    client, url = sign_in("viewer"), Stock.objects.get().get_absolute_url()
    first = client.get(url).context
    older = {"holds_before": first["older_holds"], "movements_before": first["movements"].older}
    second = client.get(url, older).context
    owners = [str(hold.owner) for page in (first, second) for hold, _ in page["holds"]]
    assert owners == [f"c{n}" for n in reversed(range(26))]
    assert len(first["movements"].rows + second["movements"].rows) == 27


def test_a_hold_expires_when_the_first_pass_would_end_it(sign_in):
    early = cart("early", 60, items=[item(hold_expires_at=minutes(20))])
    unfinished = order("unfinished", status="initiated", created_at=minutes(0), pay_by=None)
    load(stock(), early, cart("late", 60), order("unpaid", 90), paid_order("paid"), unfinished)
    tune("checkout.void_elapsed_orders", after=timedelta(minutes=10))
    holds = sign_in("viewer").get(Stock.objects.get().get_absolute_url()).context["holds"]
    left = {
        str(hold.owner): at and round((at - timezone.now()) / timedelta(minutes=10)) * 10
        for hold, at in holds
    }
    assert left == {"early": 20, "late": 60, "unpaid": 100, "paid": None, "unfinished": 30}


def test_orders_and_carts_are_filtered_by_whole_sku_and_local_day(sign_in):
    client = sign_in("viewer")
    Workspace.objects.update(time_zone="Asia/Tokyo")
    load(stock("TÜR"), stock("TÜR-2"))
    for ref, sku, hour in (("eve", "TÜR", 14), ("night", "TÜR", 15), ("other", "TÜR-2", 15)):
        at = {"created_at": f"2020-03-01T{hour}:30:00Z"}
        load(order(ref, lines=[item(sku)] * 2, **at), cart(ref, items=[item(sku)], **at))
    for path in ("/orders/", "/carts/"):
        found = [
            [str(row) for row, _ in client.get(path, query).context["rows"]]
            for query in ({"sku": "tür"}, {"since": "2020-03-02"}, {"until": "2020-03-01"})
        ]
        assert found == [["night", "eve"], ["other", "night"], ["eve"]]
        assert "“From” is left out" in client.get(path, {"since": "soon"}).text


def test_an_ordered_cart_and_its_order_link_to_each_other(sign_in):
    load(stock(), cart(expires=60), order("o1", lines=[], workspace="bolt"))
    client, bought, now = sign_in(), Cart.objects.get(), timezone.now()
    placed = Order(workspace=bought.workspace, ref="o1", currency="USD", total=100, created_at=now)
    with scope.within(bought.workspace_id):
        place_order(placed, [], Cart.objects.all(), Context(now))
    assert answer(client, bought) == "The cart became order o1."
    for here, there in ((bought, placed), (placed, bought)):
        assert f'href="{there.get_absolute_url()}"' in client.get(here.get_absolute_url()).text
