"""What `--update` does when a file's records bear on one another."""

import pytest

from commerce.models import Order, Voucher
from tests.support.product import load, run, try_import
from tests.support.records.commerce import (
    assert_stock_is_conserved,
    cart,
    counters,
    item,
    minutes,
    order,
    payment,
    stock,
    voucher,
)
from tests.support.records.tickets import open_exceptions


def update(*records):
    return load(*records, flags=["--update"])


def vouchers():
    assert_stock_is_conserved()
    return dict(Voucher.objects.values_list("code", "status"))


def assert_void_with_a_refund_due():
    assert (Order.objects.get().status, counters()) == ("void", (10, 0))
    assert len(open_exceptions(kind="refund_due")) == 1


def test_a_payment_does_not_revive_a_lapsed_order_that_the_shop_voided():
    load(stock(), order()), run()
    update(order(status="void", void_reason="The buyer cancelled", payments=[payment()]))
    assert_void_with_a_refund_due()


@pytest.mark.parametrize("direction", [1, -1])
def test_the_payments_of_one_record_are_weighed_together(direction):
    load(stock(), order(payments=[payment(amount="20.00")])), run()
    payments = [payment(amount="20.00", refunded="20.00"), payment(amount="20.00", ref="p2")]
    load(order(payments=payments[::direction]))
    assert_void_with_a_refund_due()


def test_a_report_that_brings_no_money_revives_nothing():
    load(stock(on_hand=1), order()), run()
    load(cart(), order(payments=[payment()])), run()
    load(order(payments=[payment(provider_ref="pi_1")]))
    assert Order.objects.get().status == "void"


@pytest.mark.parametrize(("at", "status"), [(-1, "pending"), (-9, "void")])
def test_a_declined_payment_can_be_authorized_later_but_not_by_older_news(at, status):
    load(stock(), order(payments=[payment("failed")]))
    load(order(payments=[payment("authorized", at=minutes(at))])), run()
    assert Order.objects.get().status == status


def test_stock_that_a_void_frees_can_be_reserved_by_the_same_file():
    load(stock(on_hand=1), order(due=60))
    update(cart(expires=30), order(status="void"))
    assert counters() == (1, 1)


@pytest.mark.parametrize("due", [60, -1])
def test_the_codes_that_the_shop_handed_out_are_the_ones_issued(due):
    load(voucher("A"), voucher("B"), order(due=due, lines=[item("GIFT")])), run()
    update(order(status="fulfilled", lines=[item("GIFT", codes=["B"])], payments=[payment()]))
    assert vouchers() == {"A": "available", "B": "issued"}


def test_a_hold_whose_voucher_went_to_another_order_gets_another():
    load(voucher("A"), voucher("B"), cart(items=[item("GIFT")]), order(lines=[item("GIFT")]))
    update(order(status="fulfilled", lines=[item("GIFT", codes=["A"])]))
    assert vouchers() == {"A": "issued", "B": "reserved"}


def test_a_code_that_is_not_in_the_pool_is_an_error():
    load(voucher("A"), order(lines=[item("GIFT")]))
    ended = try_import([order(status="fulfilled", lines=[item("GIFT", codes=["Z"])])], "--update")
    assert "must be a voucher of 'GIFT'" in ended.error


def test_a_held_voucher_that_was_handed_out_is_replaced_or_else_an_error():
    load(voucher("A"), voucher("B"), cart(items=[item("GIFT")]))
    update(voucher("A", status="issued"))
    assert "1 short" in try_import([voucher("B", status="issued")], "--update").error
    assert vouchers() == {"A": "issued", "B": "reserved"}
