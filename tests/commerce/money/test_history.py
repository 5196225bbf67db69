"""Old work waits for a person, and a call is never repeated under a new key."""

import pytest
from django.db import transaction

from commerce.models import Adjustment, Bill
from tests.support.product import load, run, run_all
from tests.support.records.commerce import (
    adjustment,
    billed_order,
    item,
    minutes,
    order,
    paid_order,
    payment,
    payments,
    stock,
)
from tests.support.records.tickets import kinds

DAY = 24 * 60


def paid_long_ago(ref="o1", days=600, state="succeeded"):
    then = minutes(-days * DAY)
    return order(
        ref, created_at=then, pay_by=None, payments=[payment(state, ref=f"{ref}-p", at=then)]
    )


@pytest.mark.parametrize(("days", "sent"), [(6, ["o1"]), (8, [])])
def test_an_order_that_was_paid_over_a_week_ago_waits_for_approval(sandbox, days, sent):
    load(stock(), paid_long_ago(days=days)), run_all(2)
    assert (sandbox.delivered, kinds()) == (sent, [] if sent else ["approval_needed"])


def test_once_it_is_approved_it_goes(sandbox, click):
    load(stock(), paid_long_ago()), run_all(), click("Approve")
    assert kinds() == []
    run_all()
    assert (sandbox.delivered, kinds()) == (["o1"], [])


def test_unless_the_provider_then_says_that_its_money_has_gone(sandbox, click):
    old = paid_long_ago()
    old["payments"][0]["provider_ref"] = sandbox.pay(ref="o1-p", refunded="40.00")["id"]
    load(stock(), old), run_all(), click("Approve"), run("fulfillment"), run_all(2)
    assert (sandbox.delivered, kinds()) == ([], ["order_stalled"])


def test_a_lookup_a_repeated_report_or_an_import_makes_no_old_order_new(api, sandbox):
    sandbox.pay(ref="o1-p")
    load(stock(), paid_long_ago(state="pending")), run_all()
    api.pay(ref="o1-p"), load(paid_long_ago() | {"lines": [item(quantity=2)]}, flags=["--update"])
    run_all(2)
    assert (payments()[0][0], sandbox.delivered, kinds()) == ("succeeded", [], ["approval_needed"])


def test_an_old_order_that_is_paid_today_goes(api, sandbox):
    load(stock(), order(created_at=minutes(-600 * DAY), pay_by=None)), api.pay(), run_all()
    assert sandbox.delivered == ["o1"]


def test_an_order_that_the_shop_sent_with_no_key_is_not_sent_again_unasked(sandbox):
    load(stock(), paid_order(fulfillment_sent_at=minutes(-3))), run_all(2)
    assert (sandbox.delivered, kinds()) == ([], ["approval_needed"])


def refunding(**more):
    return order(status="fulfilled", payments=[payment()], adjustments=[adjustment(**more)])


def test_an_old_refund_waits_for_approval(sandbox, click):
    sandbox.pay(), load(stock(), refunding(created_at=minutes(-8 * DAY))), run_all(2)
    assert (sandbox.amounts("refunds"), kinds()) == ([], ["approval_needed"])
    click("Approve", Adjustment.objects.get()), run_all(2)
    assert (sandbox.amounts("refunds"), kinds()) == (["10.00"], [])


@pytest.mark.parametrize("is_known", [True, False])
def test_a_refund_that_was_sent_with_no_key_is_looked_up_and_never_sent(sandbox, is_known):
    made = {"id": "re_1", "workspace": "acme", "ref": "r1", "amount": "10.00", "currency": "USD"}
    sandbox.pay(), sandbox.books.refunds.extend([made | {"status": "succeeded"}] * is_known)
    load(stock(), refunding(sent_at=minutes(-6))), run_all(2)
    assert (sandbox.keys("/refunds/create"), kinds()) == ([], [] if is_known else ["record_failed"])
    assert payments()[0][2] == 1000 * is_known


@pytest.mark.parametrize(
    "billed",
    [
        lambda: billed_order(created_at=minutes(-8 * DAY)),
        lambda: billed_order("o1", (-8 * DAY, "40")),
        lambda: billed_order(invoice={"sent_at": minutes(-5)}),
    ],
    ids=["invoice", "installment", "no key"],
)
@pytest.mark.parametrize(("action", "sent"), [("Approve", 1), ("Mark as billed", 0)])
def test_an_old_bill_waits_for_a_person(sandbox, click, billed, action, sent):
    load(stock(), billed()), run_all(2)
    assert (sandbox.books.invoices + sandbox.books.charges, "approval_needed" in kinds()) == (
        [],
        True,
    )
    click(action, Bill.objects.get()), run_all(2)
    assert len(sandbox.books.invoices + sandbox.books.charges) == sent
    assert "approval_needed" not in kinds()


def test_a_backlog_of_deliveries_is_braked_and_new_sales_go_past_it(sandbox):
    load(
        stock(on_hand=999), *(paid_long_ago(f"o{n}", days=2) for n in range(101)), paid_order("new")
    )
    run("fulfillment")
    assert (sandbox.delivered, kinds()) == (["new"], ["brake_held"])


def test_a_flash_sale_trips_no_brake():
    load(stock(on_hand=999), *(paid_order(f"o{n}") for n in range(500)))
    assert (run("fulfillment")["fulfill_stuck_orders"].done, kinds()) == (25, [])


@pytest.mark.parametrize("code", [401, 403])
@pytest.mark.parametrize("orders", [1, 4])
def test_a_wrong_warehouse_token_is_an_outage_that_ends_by_itself(sandbox, travel, code, orders):
    load(stock(), *(paid_order(f"o{n}") for n in range(orders)))
    sandbox.tell(fault="answer", status=code)
    for _ in range(4):
        run("fulfillment"), travel(hours=12)
    assert kinds() == ["service_unavailable"]
    sandbox.recover(), run("fulfillment"), travel(hours=1), run("fulfillment")
    assert (len(sandbox.delivered), kinds()) == (orders, [])


def test_one_order_that_is_forbidden_holds_up_no_other(sandbox, travel):
    load(stock(), paid_order("bad")), sandbox.tell(fault="answer", status=403, order="bad")
    run("fulfillment")
    for n in range(5):
        load(paid_order(f"o{n}")), travel(minutes=30), run("fulfillment"), run("fulfillment")
    assert (len(sandbox.delivered), kinds()) == (5, ["fulfillment_failed"])


def test_a_restored_backup_repeats_each_call_under_its_key(sandbox):
    def restore_and_run(records):
        with transaction.atomic():
            load(*records), run_all(2)
            transaction.set_rollback(True)
        return {each["key"] for each in sandbox.requests} - {""}

    sandbox.pay(), sandbox.pay("authorized", ref="held", order="captured")
    records = [
        *(stock(), stock("BED", supplier="north"), refunding(), paid_order("sent")),
        *(billed_order("invoiced"), billed_order("charged", (-1, "20"), (600, "20"))),
        order("leased", due=60, lines=[item("BED")]),
        order("captured", status="fulfilled", payments=[payment("authorized", ref="held")]),
        order("cancelled", payments=[payment("pending", ref="slow")]),
    ]
    first = restore_and_run(records)
    assert (len(first), restore_and_run(records) - first) == (7, set())
    effects = [sandbox.amounts(book) for book in ("refunds", "invoices", "charges")]
    assert (list(map(len, effects)), sandbox.delivered) == ([1, 1, 2], ["sent"])
