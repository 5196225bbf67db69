"""Orders that change or stall before they are delivered."""

import pytest

from commerce.models import Bill, Hold, Order, OrderLine, Payment
from tests.support.product import export, load, run, run_all
from tests.support.records.commerce import (
    billed_order,
    counters,
    item,
    minutes,
    order,
    payment,
    status,
    stock,
)
from tests.support.records.tickets import kinds, open_exceptions

pytestmark = pytest.mark.sqlite

AMEND = "/orders/o1/amend"


def sent(sandbox):
    [delivery] = sandbox.books.deliveries
    return [(line["sku"], line["quantity"]) for line in delivery["lines"]]


@pytest.fixture(params=["api", "click", "import"])
def amend(request, shop, click):
    """To $24, for three mugs and a cup."""
    lines = [item(quantity=3), item("CUP")]

    def by_click():
        quantities = {f"line{OrderLine.objects.get().pk}": 3, "sku": "CUP", "quantity": 1}
        click("Amend", total="24", **quantities)

    return {
        "api": lambda: shop.post(AMEND, total="24", lines=lines),
        "click": by_click,
        "import": lambda: load(order(total="24", lines=lines), flags=["--update"]),
    }[request.param]


def test_holds_and_the_refund_due_follow_an_amendment(shop, sandbox, amend):
    shop.order(lines=[item(quantity=5)]), shop.pay(), amend()
    assert (counters(), counters("CUP")) == ((10, 3), (10, 1))
    assert [(each.kind, each.stake) for each in open_exceptions()] == [("refund_due", 1600)]
    run_all()
    assert (sent(sandbox), counters()) == ([("MUG", 3), ("CUP", 1)], (7, 0))


def test_an_order_that_was_refunded_in_part_ships_once_it_is_amended(shop, sandbox, amend):
    shop.order(lines=[item(quantity=5)]), shop.pay(refunded="16"), run_all()
    assert (sandbox.delivered, kinds()) == ([], ["order_stalled"])
    amend(), Payment.objects.update(at=minutes(-6)), run_all(2)
    assert (sandbox.delivered, kinds()) == (["o1"], [])


def test_or_when_a_person_sends_it_as_it_is(shop, sandbox, click):
    shop.order(), shop.pay(refunded="16"), click("Send it as it is"), run_all(2)
    assert (sandbox.delivered, kinds(), Order.objects.get().waived) == (["o1"], [], 1600)


def test_that_does_not_cover_money_that_goes_back_afterwards(shop, sandbox, click):
    shop.order(), shop.pay(refunded="16"), click("Send it as it is"), shop.pay(refunded="17")
    run_all()
    assert sandbox.delivered == []


def test_a_line_that_is_taken_out_is_not_sent(shop, sandbox):
    shop.order(lines=[item(), item("CUP")])
    kept = Hold.objects.get(stock__sku="CUP").pk
    shop.post(AMEND, lines=[item("CUP")]), shop.pay(), run_all()
    assert (sent(sandbox), counters()) == ([("CUP", 1)], (10, 0))
    assert Hold.objects.get(status="confirmed").pk == kept


def test_a_higher_total_closes_the_refund_due(shop):
    shop.order(), shop.pay(amount="50")
    assert (shop.post(AMEND, total="50")["refund_due"], kinds()) == ("0.00", [])


def test_a_paid_order_that_is_made_dearer_has_a_day_to_pay(shop, travel):
    shop.order(), shop.pay(), travel(hours=1), shop.post(AMEND, total="50"), run_all()
    assert status() == "pending"
    travel(days=1), run_all()
    assert status() == "void"


def test_an_amendment_applies_whole_or_not_at_all(shop):
    shop.order()
    assert shop.refusal(AMEND, total="1", lines=[item("CUP", 11)]) == "out_of_stock"
    assert (Order.objects.get().total, counters()) == (4000, (10, 1))


@pytest.mark.parametrize(
    ("body", "refusal"),
    [
        ({}, "total"),
        ({"lines": []}, "lines"),
        ({"total": "1.001"}, "total"),
        ({"lines": [item("X")]}, "lines[0].sku"),
    ],
)
def test_a_bad_amendment_names_its_field(shop, body, refusal):
    shop.order()
    assert shop.refusal(AMEND, **body) == refusal


def test_an_order_that_is_or_may_be_delivered_cannot_be_amended(shop, sandbox, travel):
    sandbox.tell(fault="lose_reply", times=1), shop.order(), shop.pay(), run("fulfillment")
    assert shop.refusal(AMEND, total="1") == "conflict"
    travel(minutes=2), run("fulfillment")
    assert shop.refusal(AMEND, total="1") == "order_closed"


def test_a_file_that_repeats_the_old_order_does_not_undo_an_amendment(shop):
    load(order(due=60)), shop.post(AMEND, total="30")
    assert "stays" in load(order(due=60), flags=["--update"]).out
    assert Order.objects.get().total == 3000
    for total in ("20", "40"):
        load(order(due=60, total=total), flags=["--update"])
    assert Order.objects.get().total == 4000


def test_a_changed_lease_is_returned_and_asked_for_anew(api, sandbox):
    load(stock("BED", supplier="north"), order(due=60, lines=[item("BED", 2)])), run()
    api.post(AMEND, lines=[item("BED", 1)]), run()
    leases = [(each["quantity"], each["status"]) for each in sandbox.books.leases.values()]
    assert leases == [(2, "released"), (1, "confirmed")]


@pytest.mark.parametrize(
    ("total", "amounts"), [("50", [1000, 1500, 2500]), ("20", [1000, 1000]), ("5", [1000])]
)
def test_installments_that_are_still_to_come_follow_the_total(api, sandbox, total, amounts):
    load(stock(), billed_order("o1", (-1, "10"), (600, "15"), (900, "15"))), run()
    api.post(AMEND, total=total)
    assert list(Bill.objects.order_by("due_at").values_list("amount", flat=True)) == amounts
    load(*({**each, "workspace": "copy"} for each in export("--type=stock", "--type=order")))


def test_retry_does_not_confirm_an_order(shop, sandbox, click):
    shop.order(terms="on_account")
    load(order(status="needs_attention", terms="on_account"), flags=["--update"])
    assert "until the shop confirms it" in click("Retry fulfillment")
    run_all()
    assert (status(), sandbox.delivered) == ("initiated", [])


def test_the_shop_can_confirm_an_order_while_it_needs_attention(shop, sandbox, click):
    shop.order(terms="on_account")
    load(order(status="needs_attention", terms="on_account"), flags=["--update"])
    shop.post("/orders/o1/confirm"), click("Retry fulfillment"), run_all()
    assert sandbox.delivered == ["o1"]


@pytest.mark.parametrize(
    "given",
    [{"pay_by": None}, {"terms": "deposit", "deposit": "5", "payments": [payment(amount="5")]}],
)
def test_an_order_that_no_deadline_will_void_is_reported_after_seven_days(given, travel):
    load(stock(), order(**given)), travel(days=6), run_all()
    assert kinds() == []
    travel(days=1), run_all()
    assert kinds() == ["order_stalled"]


def test_an_operator_can_then_give_it_a_deadline(click, travel):
    load(stock(), order(pay_by=None)), travel(days=7), run_all()
    click("Extend the deadline", until=minutes(60)), run_all()
    assert kinds() == []
