"""A form offers what is safe now, and acts only on the record as its page showed it."""

import pytest

from commerce.models import Order, Stock
from tests.support.product import act, load
from tests.support.records.commerce import adjustment, counters, order, payment, status, stock

pytestmark = pytest.mark.sqlite


def form_of(client, record, label):
    buttons = client.get(record.get_absolute_url()).context["buttons"]
    return next(each.form for each in buttons if each.label == label)


def test_after_a_refund_fails_the_form_offers_that_refund_again(sandbox, sign_in):
    paid = [payment(amount="25"), payment(amount="15", ref="p2")]
    failed = [adjustment("15", status="failed", kind="credit")]
    load(stock(), order(status="fulfilled", payments=paid, adjustments=failed))
    form = form_of(sign_in("operator"), Order.objects.get(), "Refund")
    offered = [str(form[name].initial) for name in ("amount", "payment", "how")]
    assert offered == ["15.00", "p1", "credit"]


def test_with_nothing_owed_it_offers_no_amount(sign_in):
    load(stock(), order(status="fulfilled", payments=[payment()]))
    assert form_of(sign_in("operator"), Order.objects.get(), "Refund")["amount"].initial is None


def test_a_count_is_not_set_over_a_change_that_its_page_did_not_show(api, sign_in):
    load(stock())
    client, mugs = sign_in("operator"), Stock.objects.get()
    seen = form_of(client, mugs, "Set the count")["seen"].initial
    api.post("/stock", sku="MUG", on_hand=4)
    assert "has changed since" in act(client, mugs, "Set the count", on_hand=11, seen=seen)
    seen = form_of(client, mugs, "Set the count")["seen"].initial
    act(client, mugs, "Set the count", on_hand=5, seen=seen)
    assert counters() == (5, 0)


@pytest.mark.parametrize("label", ["Void", "Mark as delivered", "Send it as it is"])
def test_an_order_whose_money_has_changed_is_looked_at_again(api, sign_in, label):
    load(stock(), order(due=60, payments=[payment(refunded="5")]))
    client, this = sign_in("operator"), Order.objects.get()
    seen = form_of(client, this, label)["seen"].initial
    api.pay(refunded="30")
    assert "has changed since" in act(client, this, label, seen=seen)
    assert (status(), Order.objects.get().waived) == ("pending", 0)
