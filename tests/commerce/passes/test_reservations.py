import pytest

from commerce.models import Movement, Payment, Stock, Voucher
from tests.support.product import counts, load, run, run_all
from tests.support.records.commerce import (
    assert_stock_is_conserved,
    cart,
    counters,
    item,
    minutes,
    order,
    payment,
    status,
    stock,
    voucher,
)
from tests.support.records.tickets import kinds, open_exceptions


def unfinished(ref="o1", **more):
    return order(ref, **{"status": "initiated", "pay_by": None} | more)


def sweep():
    return counts(run("reservations")["release_stale_reservations"])


def test_an_unfinished_checkout_gives_back_its_stock_and_vouchers_once():
    load(stock(), voucher("A"), unfinished(lines=[item(quantity=2), item("GIFT")]))
    assert (sweep(), sweep()) == ({"due": 1, "done": 1}, {})
    assert (counters(), Voucher.objects.get().status) == ((10, 0), "available")
    notes = Movement.objects.filter(kind="ORDER_RELEASE").values_list("note", flat=True)
    assert list(notes) == ["stale-reservation sweep"] * 2
    assert_stock_is_conserved()


@pytest.mark.parametrize(
    ("given", "reserved"),
    [
        ({"payments": [payment("pending")]}, 0),
        ({"payments": [payment("failed")]}, 0),
        ({"payments": [payment("uncertain")]}, 1),
        ({"payments": [payment(amount="1")]}, 1),
        ({"payments": [payment("authorized")]}, 1),
        ({"status": "pending"}, 1),
        ({"age": 29}, 1),
        ({"pay_by": minutes(600)}, 1),
        ({"pay_by": minutes(-1)}, 0),
    ],
)
def test_money_a_confirmation_a_deadline_or_youth_protects_the_stock(given, reserved):
    given = dict(given)
    load(stock(), unfinished(created_at=minutes(-given.pop("age", 31)), **given))
    sweep()
    assert counters() == (10, reserved)


def test_a_payment_after_selection_keeps_the_stock(meanwhile):
    load(stock(), unfinished(payments=[payment("pending")]))
    meanwhile(lambda: Payment.objects.update(status="succeeded"))
    assert (sweep(), counters()) == ({"due": 1, "skipped": 1}, (10, 1))


def test_a_released_order_with_no_deadline_still_lapses():
    load(stock(), unfinished(pay_by=None))
    sweep(), run()
    assert (status(), counters()) == ("void", (10, 0))


def test_a_late_payment_takes_the_stock_again():
    load(stock(), unfinished())
    sweep()
    load(unfinished(payments=[payment()]))
    run_all()
    assert (status(), counters(), kinds()) == ("fulfilled", (9, 0), [])
    assert_stock_is_conserved()


def test_if_the_stock_has_gone_it_is_not_oversold():
    load(stock(on_hand=1), unfinished())
    sweep()
    load(cart(expires=60), unfinished(payments=[payment()]))
    run_all()
    assert (status(), counters()) == ("needs_attention", (1, 1))
    assert kinds() == ["needs_attention", "refund_due"]


def test_a_drifted_counter_stops_only_its_own_order():
    load(stock(), stock("CUP"), unfinished("bad", lines=[item(quantity=3)]))
    load(unfinished("good", lines=[item("CUP")]))
    Stock.objects.filter(sku="MUG").update(reserved=1)
    assert sweep() == {"due": 2, "done": 1, "failed": 1}
    assert ([each.record_ref for each in open_exceptions()], counters()) == (["bad"], (10, 1))
