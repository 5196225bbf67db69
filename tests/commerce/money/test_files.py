"""Money that changes, in files that are old, repeated or overtaken."""

from commerce.models import Adjustment, Order
from tests.support import tables
from tests.support.product import export, load, run, run_all, try_import
from tests.support.records.commerce import (
    adjustment,
    billed_order,
    item,
    minutes,
    order,
    payment,
    payments,
    stock,
)
from tests.support.records.tickets import kinds

DAY = 24 * 60


def refund(shop, outcome, amount, ref="r1", payment="p1", **more):
    named = {"ref": ref, "payment": payment, "amount": amount, "status": outcome}
    return shop.post("/orders/o1/refunds", **named, **more)


def test_winning_an_old_dispute_does_not_send_a_600_day_old_order(sandbox):
    sandbox.pay(disputed=False)
    old = payment(at=minutes(-600 * DAY), disputed=True)
    load(stock(), order(created_at=minutes(-600 * DAY), due=-599 * DAY, payments=[old]))
    run_all(3)
    assert (sandbox.delivered, kinds()) == ([], ["approval_needed"])


def test_a_file_with_a_dispute_won_long_ago_does_not_send_the_old_order(sandbox):
    old = order(created_at=minutes(-600 * DAY), due=-599 * DAY)
    paid = payment(at=minutes(-600 * DAY))
    load(stock(), old | {"payments": [paid | {"disputed": True}]})
    load(old | {"payments": [paid | {"dispute": "won", "dispute_at": minutes(-500 * DAY)}]})
    run_all(2)
    assert sandbox.delivered == []


def test_an_older_export_does_not_undo_a_second_amendment(shop):
    shop.order(), shop.post("/orders/o1/amend", total="30")
    file = export("--type", "order")
    shop.post("/orders/o1/amend", total="20", lines=[item("CUP")])
    load(*file, flags=["--update"])
    assert Order.objects.get().total == 2000


def test_an_order_amended_below_its_charged_installments_can_be_moved(shop, sandbox):
    load(billed_order("o1", (-1, "20"), (60_000, "20"))), run("checkout")
    shop.post("/orders/o1/amend", total="15")
    file = export()
    tables.empty()
    assert try_import(file).error == ""


def test_an_imported_dispute_dated_ahead_is_not_polled_every_run(shop, sandbox, travel):
    sandbox.pay(dispute="won", disputed=False)
    load(order(status="fulfilled", payments=[payment(dispute="open", dispute_at=minutes(600))]))
    travel(hours=2)
    for _ in range(10):
        run_all(), travel(minutes=2)
    assert len(sandbox.keys("/payments/find")) < 4


def test_a_feed_with_one_refund_in_progress_and_one_made_still_imports(shop):
    sold = order(status="fulfilled", payments=[payment()])
    load(sold)
    both = [adjustment("10"), adjustment("5", "r2", status="succeeded")]
    assert try_import([sold | {"adjustments": both}], "--update").error == ""
    assert (payments()[0][2], Adjustment.objects.count()) == (500, 2)


def test_a_feed_that_lists_our_full_refund_under_its_own_ref_still_imports(shop):
    sold = order(status="fulfilled", payments=[payment()])
    load(sold), refund(shop, "succeeded", "40")
    theirs = [adjustment("40", "shop-77", status="succeeded")]
    assert "keeps its 0" in try_import([sold | {"adjustments": theirs}], "--update").out
    assert payments()[0][2] == 4000


def test_a_delivered_order_imported_with_a_returned_payment_is_shown(shop):
    load(order(status="fulfilled", payments=[payment("failed", returned_at=minutes(-5))]))
    run_all()
    assert kinds() == ["payment_lost"]


def test_an_amendment_down_and_up_leaves_a_bill(shop, sandbox):
    load(billed_order("o1", (DAY, "30"), deposit="10"))
    shop.post("/orders/o1/amend", total="4"), shop.post("/orders/o1/amend", total="40")
    assert Order.objects.get().bills.exists()
