import json
import socket

import pytest
from django.db import connection

from commerce import actions
from commerce.models import Order, RequestKey, Stock
from tests.support.api import Api, new_order, refused
from tests.support.product import eventually, in_thread, load, locked_elsewhere, run
from tests.support.records.commerce import counters, item, minutes, record

RESTOCK = ("/stock/MUG/adjustments", {"change": 5})


def test_a_repeat_gets_the_stored_answer_however_it_is_spelled(shop):
    body = new_order()
    first = shop.send("/orders", body, key="k1")
    shop.pay()
    again = shop.send("/orders", json.dumps(body, sort_keys=True, indent=2), key='"k1"')
    assert (again.status_code, again.text, again["Idempotent-Replayed"]) == (
        201,
        first.text,
        "true",
    )
    assert counters() == (10, 1)


def test_a_try_that_was_given_up_cannot_take_effect_after_its_repeat_was_refused(shop):
    body = new_order(lines=[item(quantity=12)])
    assert refused(shop.send("/orders", body, key="k1"))["code"] == "out_of_stock"
    ours, theirs = socket.socketpair()
    with ours, theirs:
        shop.client.defaults["gunicorn.socket"] = ours
        assert shop.send(*RESTOCK).status_code == 200
        theirs.close()
        assert refused(shop.send("/orders", body, key="k1"))["code"] == "unavailable"
    assert (Order.objects.count(), counters()) == (0, (15, 0))


def test_a_key_is_needed_and_serves_one_request_in_one_workspace(shop):
    shop.send(*RESTOCK, key="k1")
    answers = [
        shop.send(*RESTOCK, key=""),
        shop.send(*RESTOCK, key="k" * 201),
        shop.send("/stock/MUG/adjustments", {"change": 6}, key="k1"),
        shop.send("/stock/CUP/adjustments", {"change": 5}, key="k1"),
    ]
    assert [refused(each)["status"] for each in answers] == [400, 400, 422, 422]
    assert (counters(), counters("CUP")) == ((15, 0), (10, 0))
    assert Api("bolt").send("/stock", {"sku": "NUT"}, key="k1").status_code == 200


def test_a_refusal_or_a_crash_leaves_the_key_free_and_nothing_changed(shop, monkeypatch):
    body = new_order(lines=[item(quantity=11)])
    assert shop.send("/orders", body, key="k1").status_code == 409
    shop.send(*RESTOCK)
    with monkeypatch.context() as patch:
        patch.setattr(actions.checkout, "start_fulfillment", lambda *_: 1 / 0)
        assert refused(shop.send("/orders", body, key="k1"))["status"] == 500
    assert (Order.objects.count(), counters()) == (0, (15, 0))
    assert shop.send("/orders", body, key="k1").status_code == 201


def test_a_key_outlasts_a_week_of_purges_and_no_more(shop, travel):
    for days in (0, 6, 3):
        travel(days=days)
        run()
        shop.send(*RESTOCK, key="k1")
    assert counters() == (20, 0)


def test_an_imported_claim_holds_until_it_expires(shop, travel):
    load(record("request_key", key="k1", expires_at=minutes(1)))
    assert refused(shop.send(*RESTOCK, key="k1"))["code"] == "in_flight"
    travel(minutes=2)
    assert shop.send(*RESTOCK, key="k1").status_code == 200
    assert RequestKey.objects.get(key="k1").completed_at


@pytest.mark.postgresql
def test_a_repeat_of_a_running_request_is_told_to_wait(shop):
    def is_blocked():
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT 1 FROM pg_stat_activity"
                " WHERE wait_event_type = 'Lock' AND datname = current_database()"
            )
            return cursor.fetchone()

    other = Api()
    with locked_elsewhere(Stock.objects.all()):
        first = in_thread(lambda: other.send(*RESTOCK, key="k1"))
        eventually(is_blocked)
        second = shop.send(*RESTOCK, key="k1")
    assert (refused(second)["code"], second["Retry-After"]) == ("in_flight", "1")
    assert (first().text, counters()) == (shop.send(*RESTOCK, key="k1").text, (15, 0))
