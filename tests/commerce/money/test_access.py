"""Access and goods follow the money that paid for them."""

from datetime import timedelta

import pytest
from django.utils import timezone

from commerce.models import Grant
from tests.support.product import load, run
from tests.support.records.commerce import (
    adjustment,
    counters,
    item,
    minutes,
    order,
    payments,
    stock,
)

pytestmark = pytest.mark.sqlite


@pytest.fixture
def buy(api):
    load(stock("COURSE", 99, grant_days=30), stock("FILMS", 99, grant_days=30))

    def purchase(ref, sku="COURSE", customer="ann"):
        api.order(ref, customer=customer, lines=[item(sku)]), api.pay(ref, ref=f"{ref}-p")
        run("fulfillment")

    return purchase


def days_left(ref):
    grant = Grant.objects.get(ref=f"{ref}/1")
    left = round((grant.valid_until - timezone.now()) / timedelta(days=1))
    return left if grant.status == "active" else None


def test_days_that_are_bought_again_begin_when_the_present_ones_end(buy, travel):
    buy("a"), travel(days=10), buy("b"), buy("other", "FILMS"), buy("bob", customer="bob")
    assert [days_left(ref) for ref in ("a", "b", "other", "bob")] == [20, 50, 30, 30]


@pytest.mark.parametrize(
    ("news", "left"),
    [
        ({"refunded": "40"}, None),
        ({"dispute": "lost"}, None),
        ({"status": "failed"}, None),
        ({"refunded": "39"}, 30),
        ({"dispute": "open"}, 30),
    ],
)
def test_access_ends_when_its_money_has_gone(api, buy, travel, news, left):
    buy("a"), travel(minutes=1), api.pay("a", ref="a-p", at=minutes(0), **news)
    assert days_left("a") == left


def test_the_days_that_were_bought_later_then_begin_at_once(api, buy, travel):
    buy("a"), buy("b"), buy("c"), travel(days=10), api.pay("a", ref="a-p", refunded="40")
    assert [days_left(ref) for ref in "abc"] == [None, 30, 60]


def test_the_days_that_were_left_come_back_with_the_money(api, buy, travel):
    buy("a"), travel(days=10), api.pay("a", ref="a-p", dispute="lost"), travel(days=50)
    api.pay("a", ref="a-p", dispute="won", at=minutes(0))
    assert days_left("a") == 20


def test_a_refund_that_bounces_does_not_bring_them_back(api, buy):
    buy("a")
    for outcome in ("succeeded", "failed"):
        api.post("/orders/a/refunds", ref="r", payment="a-p", amount="40", status=outcome)
    assert days_left("a") is None


REFUND = {"ref": "r1", "payment": "p1", "amount": "10", "status": "succeeded"}


@pytest.mark.parametrize("way", ["api", "click", "import"])
def test_a_refund_restocks_once(shop, click, way):
    shop.order(lines=[item(quantity=3)]), shop.pay(), run("fulfillment")
    back = [item(quantity=2)]
    listed = [adjustment(status="succeeded", restock=back)]
    for _ in range(2):
        {
            "api": lambda: shop.post("/orders/o1/refunds", **REFUND, restock=back),
            "click": lambda: click("Refund", amount="10", how="made", restock0=2),
            "import": lambda: load(order(adjustments=listed), flags=["--update"]),
        }[way]()
    assert (counters(), payments()[0][2]) == ((9, 0), 1000)


@pytest.mark.parametrize(
    ("is_delivered", "back"), [(False, item()), (True, item(quantity=2)), (True, item("CUP"))]
)
def test_nothing_is_restocked_that_did_not_go_out(shop, is_delivered, back):
    shop.order(), shop.pay(), is_delivered and run("fulfillment")
    assert shop.refusal("/orders/o1/refunds", **REFUND, restock=[back]) == "conflict"
    assert payments()[0][2] == 0
