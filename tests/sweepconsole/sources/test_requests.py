"""Repairs through the application's API, and those that wait for Accounting's word."""

import json

import pytest
from standardwebhooks import Webhook as Signer

from sweepconsole.sources.models import Finding
from sweeps.models import Attempt, Event, Operation, SweepException
from tests.support.connections import connect
from tests.support.product import act, manage, serve, told, tune
from tests.support.records.tickets import open_exceptions
from tests.support.shops import ORDERS, PRIVATE, found

SECRET, TOKEN = "whsec_" + "c2lnbmluZy1zZWNyZXQtb2YtdGhlLXNob3Ah", "Bearer token-of-the-shop"
BY_SQL = {"sql": "UPDATE orders SET status = 'paid' WHERE id = :id"}


@pytest.fixture
def calling(shop, receiver):
    """Uses a rule whose application completes every order when it is asked to."""

    def complete(body):
        shop.sql("UPDATE orders SET status = 'paid'")
        return 200, {}

    def use(path="/orders/{id}", rule=None, **http):
        repair = {"http": {"url": f"http://{receiver.address}{path}", **http}}
        shop.use(
            {"write_url": None},
            orders=ORDERS | {"repair": repair, "mode": "automatic"} | (rule or {}),
        )

    receiver.answer, receiver.reply = complete, PRIVATE.encode()
    return use


def paying(wanted="paid", mode="automatic"):
    return ORDERS | {"payment": {"column": "intent", "is": wanted}, "repair": BY_SQL, "mode": mode}


def keys(receiver):
    return [headers["Idempotency-Key"] for _, headers in receiver.requests]


def test_a_request_is_signed_and_keeps_a_rows_text_as_text(shop, receiver, calling, sign_in):
    odd = 'a/b?c#d "e" {id}\\é'
    shop.order(1, odd)
    body = {"id": "{id}", "note": "For {number}.", "lines": [{"total": "{total}"}], "paid": True}
    headers = {"Authorization": TOKEN}
    calling(
        "/o/{number}?n={number}", {"mode": "approve"}, body=body, secret=SECRET, headers=headers
    )
    shop.sweep()
    client, finding = sign_in("operator"), Finding.objects.get()
    page = client.get(finding.get_absolute_url()).text
    act(client, finding, "Approve")
    serve("shop")

    [(path, sent, headers)] = receiver.accepted
    quoted = "a%2Fb%3Fc%23d%20%22e%22%20%7Bid%7D%5C%C3%A9"
    assert (path, headers["Authorization"]) == (f"/o/{quoted}?n={quoted}", TOKEN)
    wanted = {"id": 1, "note": f"For {odd}.", "lines": [{"total": 40}], "paid": True}
    assert Signer(SECRET).verify(sent, headers) == wanted
    assert f"POST http://{receiver.address}{path}" in page
    assert TOKEN not in page + str(list(Operation.objects.values()))
    assert Finding.objects.get().status == "repaired"


@pytest.mark.sqlite
def test_a_key_that_would_name_another_path_is_never_sent(shop, receiver, calling):
    shop.order(1, "..")
    calling("/orders/{number}/cancel")
    shop.sweep()
    assert (receiver.requests, "an address cannot hold" in open_exceptions()[0].message) == (
        [],
        True,
    )


@pytest.mark.sqlite
def test_nothing_is_sent_for_a_row_that_changed_after_the_scan(shop, receiver, calling, meanwhile):
    shop.order(1)
    calling()
    meanwhile(lambda: shop.sql("UPDATE orders SET status = 'cancelled'"))
    shop.sweep()
    assert (receiver.requests, Finding.objects.get().status) == ([], "cleared")


@pytest.mark.sqlite
def test_a_route_that_acts_and_then_redirects_has_repaired_the_row(shop, receiver, calling):
    shop.order(1)
    calling()
    complete = receiver.answer
    receiver.answer = lambda body: (complete(body), (303, {"Location": "/orders"}))[1]
    shop.sweep()
    assert (Finding.objects.get().status, len(receiver.requests)) == ("repaired", 1)


def test_only_a_refusal_gives_the_next_request_a_new_key(shop, receiver, calling, travel):
    shop.order(1)
    calling()
    complete = receiver.answer
    for answer in (lambda body: (503, {}), lambda body: (422, {}), complete):
        receiver.answer = answer
        shop.sweep()
        travel(minutes=5)
    first, second, third = keys(receiver)
    assert first == second != third
    assert json.loads(receiver.requests[0][0])["row"]["number"] == "A-1"
    assert (found(), open_exceptions()) == ([], [])
    assert [each.error for each in Attempt.objects.exclude(error="")] == [
        "Refused: shop API answered 422."
    ]


def test_a_yes_is_not_a_repair_and_only_a_person_sends_it_again(
    shop, receiver, calling, travel, sign_in
):
    shop.order(1)
    calling()
    receiver.answer = lambda body: (200, {})
    tune("shop.repair_orders", attempts=2)
    for _ in range(3):
        shop.sweep()
        travel(minutes=5)
    [parked] = open_exceptions(parked=True)
    assert ("still matches" in parked.message, len(keys(receiver)), found()) == (True, 1, ["A-1"])

    told(sign_in("operator"), f"/exceptions/{parked.pk}/retry/", {})
    serve("shop")
    assert len(set(keys(receiver))) == 2


@pytest.mark.parametrize("status", [200, 504])
def test_a_request_that_may_have_arrived_is_not_sent_anew_when_the_row_changes(
    shop, receiver, calling, status
):
    shop.order(1)
    calling()
    receiver.answer = lambda body: (status, {})
    tune("shop.repair_orders", attempts=1)
    shop.sweep()
    shop.sql("UPDATE orders SET number = 'B-1'")
    shop.sweep()
    assert len(set(keys(receiver))) == 1
    assert [each.record_ref for each in open_exceptions(kind="approval_needed")] == ["B-1"]


def test_a_repair_that_the_application_does_later_counts_once_it_is_seen(shop, receiver, calling):
    shop.order(1)
    calling()
    receiver.answer = lambda body: (202, {})
    shop.sweep()
    shop.sql("UPDATE orders SET status = 'paid'")
    shop.sweep()
    assert (Finding.objects.get().status, open_exceptions(), len(keys(receiver))) == (
        "repaired",
        [],
        1,
    )


@pytest.mark.parametrize(("wanted", "repaired"), [("paid", [1, 8]), ("unpaid", [2, 3])])
def test_only_a_sound_payment_for_the_rows_value_counts(shop, sandbox, wanted, repaired):
    payments = {
        1: {},
        2: {"status": "failed"},
        3: {"status": "cancelled"},
        4: {"status": "pending"},
        5: {"status": "authorized"},
        6: {"amount": "39.99"},
        7: {"currency": "EUR"},
        8: {"dispute": "won"},
        9: {"dispute": "open"},
        10: {"refunded": "1.00"},
        11: {"status": "failed", "amount": "5.00"},
    }
    for pk, payment in payments.items():
        shop.order(pk), sandbox.pay(ref=f"p{pk}", **payment)
    shop.order(12), shop.order(13, intent=" ")
    shop.use(orders=paying(wanted))
    shop.sweep()
    assert shop.ids("paid", "orders") == repaired
    doubtful = {each.record_ref: each.stake for each in open_exceptions(kind="stuck_row")}
    assert doubtful == {f"A-{pk}": 4000 for pk in (6, 7, 9, 10, 11)}


def test_a_payment_is_asked_about_again_after_the_approval(shop, sandbox, sign_in):
    for pk in (1, 2):
        shop.order(pk), sandbox.pay(ref=f"p{pk}")
    shop.use(orders=paying(mode="approve"))
    shop.sweep()
    sandbox.pay(ref="p1", refunded="40.00")
    for finding in Finding.objects.all():
        act(sign_in("operator"), finding, "Approve")
    serve("shop")
    assert shop.ids("paid", "orders") == [2]
    assert ["refunded" in each.message for each in open_exceptions()] == [True]


def test_a_payment_is_asked_about_at_the_workspaces_own_accounting_only(
    shop, sandbox, configure, settings
):
    configure(WEBHOOK_ALLOWED_NETWORKS="127.0.0.1")
    del settings.COMMERCE_SERVICES["accounting"]
    shop.order(1), sandbox.pay(ref="p1")
    shop.use(orders=paying())
    connect("accounting", sandbox, workspace="bolt")
    assert "Accounting is not configured" in manage("check_rules").error
    shop.sweep()
    [failure] = open_exceptions(kind="rows_skipped")
    assert ("manage.py connect acme" in failure.message, shop.ids("paid", "orders")) == (True, [])

    connect("accounting", sandbox)
    assert manage("check_rules").code == 0
    shop.sweep()
    assert (shop.ids("paid", "orders"), open_exceptions()) == ([1], [])


def test_no_repair_rests_on_an_old_answer(shop, sandbox, travel):
    shop.order(1), sandbox.pay(ref="p1")
    shop.use(orders=paying())
    tune("shop.repair_orders", mode="observing")
    shop.sweep()
    travel(seconds=70)
    sandbox.pay(ref="p1", dispute="open")
    tune("shop.repair_orders", mode="live")
    shop.sweep(), serve("shop")
    assert (shop.ids("paid", "orders"), Finding.objects.get().payment) == ([], "doubtful")
    assert Event.objects.filter(kind="finding.payment_checked").count() == 2


@pytest.mark.sqlite
def test_an_api_that_is_down_stays_one_outage_while_answers_go_stale(
    shop, sandbox, receiver, calling, travel
):
    for pk in (1, 2, 3):
        shop.order(pk), sandbox.pay(ref=f"p{pk}")
    calling(rule={"payment": paying()["payment"]})
    receiver.answer = lambda body: (401, {})
    for _ in range(3):
        shop.sweep()
        travel(seconds=70)
    outage = SweepException.objects.get()
    assert (outage.subject, outage.is_open) == ("shop API is unavailable", True)
