"""A payment, refund or unfinished call stays with the account that it began on."""

import pytest

from commerce.models import Adjustment, Bill, Hold, Order, Payment
from sweeps.models import Connection
from tests.support.books import ago, compare, counted, row
from tests.support.connections import connect, try_connect
from tests.support.product import act, load, run, run_all, told
from tests.support.records.commerce import (
    billed_order,
    order,
    paid_order,
    payment,
    status,
    stock,
)
from tests.support.records.tickets import kinds, open_exceptions


def sell(api, server, ref="o1"):
    load(order(ref, due=60, lines=[]))
    server.pay(order=ref, ref=f"{ref}-paid")
    api.pay(ref, ref=f"{ref}-paid")


def refund(api, ref="o1"):
    asked = {"ref": f"{ref}-back", "payment": f"{ref}-paid", "amount": "10.00"}
    api.post(f"/orders/{ref}/refunds", **asked, status="requested")
    run("reconciler")


def refunded(server):
    return [each["order"] for each in server.books.refunds]


def test_each_refund_goes_to_the_account_that_took_its_payment(api, sandbox, account):
    first, second = account(), account()
    sell(api, sandbox, "default")
    connect("accounting", first), sell(api, first, "first")
    connect("accounting", second), sell(api, second, "second")
    try_connect("accounting", "--remove"), sell(api, sandbox, "again")
    for ref in ("default", "first", "second", "again"):
        refund(api, ref)
    assert [*map(refunded, (sandbox, first, second))] == [
        ["default", "again"],
        ["first"],
        ["second"],
    ]


@pytest.mark.parametrize("was_removed", [False, True])
def test_a_new_token_for_the_same_address_serves_the_old_payments(api, account, was_removed):
    before = connect("accounting", books := account())
    sell(api, books)
    if was_removed:
        try_connect("accounting", "--remove")
    books.token = "the-rotated-token"
    assert connect("accounting", books) == before
    refund(api)
    assert (refunded(books), Connection.objects.count()) == (["o1"], 1)


def test_a_person_can_say_that_an_address_is_another_account_or_the_same(api, account):
    first = connect("accounting", books := account())
    sell(api, books)
    (moved := account()).books = books.books
    assert connect("accounting", moved, "--same-account") == first
    assert connect("accounting", moved, "--new-account") != first
    refund(api)
    assert (len(moved.keys("/refunds/create")), books.keys("/refunds/create")) == (1, [])


def test_an_unanswered_delivery_is_repeated_at_its_own_warehouse_only(account):
    connect("fulfillment", old := account())
    load(paid_order("unheard", lines=[]))
    old.tell(fault="lose_reply", times=1)
    run("fulfillment")
    connect("fulfillment", new := account())
    load(paid_order("next", lines=[]))
    run("fulfillment")
    assert (old.delivered, new.delivered) == (["unheard"], ["next"])
    assert (status("unheard"), len(old.keys("/fulfillment"))) == ("fulfilled", 2)


def test_a_delivery_that_was_turned_away_goes_to_the_new_warehouse_under_a_new_key(account):
    connect("fulfillment", old := account())
    load(paid_order(lines=[]))
    old.tell(fault="answer", status=401)
    run("fulfillment")
    assert kinds() == ["service_unavailable"]
    connect("fulfillment", new := account())
    run("fulfillment")
    assert (new.delivered, old.delivered, kinds()) == (["o1"], [], [])
    assert set(new.keys("/fulfillment")).isdisjoint(old.keys("/fulfillment"))


def test_a_record_read_before_a_change_is_not_sent_to_the_old_account(sandbox, account, meanwhile):
    load(paid_order(lines=[]))
    new = account()
    meanwhile(lambda: connect("fulfillment", new))
    run("fulfillment"), run("fulfillment")
    assert (sandbox.delivered, new.delivered) == ([], ["o1"])


def test_a_lease_is_returned_to_the_supplier_that_gave_it(api, account):
    connect("supplier", old := account())
    load(stock(supplier="north"), order(due=60))
    run()
    connect("supplier", new := account())
    api.post("/orders/o1/void", reason="Changed their mind")
    run()
    assert ([each["status"] for each in old.books.leases.values()], [*new.requests]) == (
        ["released"],
        [],
    )


def test_a_lease_at_an_erased_supplier_goes_to_a_person(api, account, sign_in):
    closed, admin = connect("supplier", old := account()), sign_in("admin")
    load(stock(supplier="north"), order(due=60))
    run()
    connect("supplier", new := account())
    told(admin, f"/settings/workspaces/acme/connections/{closed.pk}/erase/", {})
    run_all()
    assert kinds() == []
    api.post("/orders/o1/void", reason="Changed their mind")
    run_all()
    [stuck] = open_exceptions()
    assert "credentials are erased" in stuck.message
    act(admin, Hold.objects.get(), "Mark as returned"), run_all()
    assert (kinds(), Hold.objects.get().lease) == ([], "returned")
    assert (len(old.requests), [*new.requests]) == (1, [])


def test_an_orders_installments_stay_with_its_first_and_an_unsent_bill_moves(account, travel):
    connect("accounting", old := account())
    load(billed_order("begun", (-1, "20.00"), (30, "20.00"), lines=[]))
    load(billed_order("unsent", (30, "40.00"), lines=[]))
    run()
    connect("accounting", new := account())
    travel(hours=1)
    run(), run()
    charged = [[each["order"] for each in server.books.payments] for server in (old, new)]
    assert (charged, kinds()) == ([["begun", "begun"], ["unsent"]], [])
    assert set(Order.objects.values_list("balance", flat=True)) == {0}


def test_an_unanswered_invoice_is_looked_up_where_it_was_sent(account):
    connect("accounting", old := account())
    load(billed_order(lines=[]))
    old.tell(fault="lose_reply", times=1)
    run()
    connect("accounting", new := account())
    run()
    assert (len(old.books.invoices), len(old.keys("/invoices/find")), [*new.requests]) == (1, 1, [])


def test_an_old_invoices_payment_is_found_at_its_account_though_reported_later(
    api, account, travel
):
    old_connection = connect("accounting", old := account())
    load(billed_order(lines=[]))
    run()
    connect("accounting", account())
    api.pay(provider_ref=old.pay()["id"])
    travel(hours=7)
    run()
    assert (Payment.objects.get().connection, Order.objects.get().balance) == (old_connection, 0)
    assert kinds() == []


def test_the_first_accounting_takes_the_payments_that_never_had_one(account):
    load(order(due=60, lines=[], payments=[payment("uncertain")]))
    (books := account()).pay()
    connect("accounting", books)
    run()
    assert Payment.objects.get().status == "succeeded"


def test_the_defaults_payments_move_only_when_a_person_says_so(api, sandbox, account, settings):
    load(order(due=60, lines=[], payments=[payment("uncertain", ref="o1-paid")]))
    sandbox.pay(ref="o1-paid")
    run()
    settings.COMMERCE_SERVICES = {}
    (same := account()).books = sandbox.books
    connect("accounting", same)
    asked = {"ref": "r1", "payment": "o1-paid", "amount": "1.00", "status": "requested"}
    assert "No Accounting" in api.send("/orders/o1/refunds", asked).text
    assert "keeps 1 earlier record" in try_connect("accounting").out
    assert "earlier record" not in try_connect("accounting", "--take-over").out
    refund(api)
    assert len(same.keys("/refunds/create")) == 1


def test_connecting_the_defaults_own_address_and_token_takes_its_payments(api, sandbox, account):
    sell(api, sandbox)
    assert connect("accounting", sandbox) == Payment.objects.get().connection


def test_an_erased_connection_is_not_called_and_its_refund_goes_to_a_person(
    api, account, sign_in, travel
):
    closed = connect("accounting", old := account())
    sell(api, old), run_all()
    old.tell(fault="answer", status=401)
    connect("accounting", new := account())
    refund(api)
    assert kinds() == ["service_unavailable"]
    admin, heard = sign_in("admin"), len(old.requests)
    told(admin, f"/settings/workspaces/acme/connections/{closed.pk}/erase/", {})
    travel(days=2)
    run_all()
    assert (kinds(), len(old.requests), [*new.requests]) == (["refund_unresolved"], heard, [])
    assert "Accounting is not configured" in admin.get(Order.objects.get().get_absolute_url()).text
    act(admin, Adjustment.objects.get(), "Record the outcome", status="succeeded")
    run_all()
    assert open_exceptions() == []


def test_an_unanswered_delivery_at_an_erased_warehouse_goes_to_a_person(account, sign_in):
    closed, admin = connect("fulfillment", old := account()), sign_in("admin")
    load(paid_order(lines=[]))
    old.tell(fault="lose_reply")
    run("fulfillment")
    connect("fulfillment", new := account())
    told(admin, f"/settings/workspaces/acme/connections/{closed.pk}/erase/", {})
    run("fulfillment")
    [failed] = open_exceptions()
    assert "are erased. The order may have been delivered" in failed.message
    act(admin, Order.objects.get(), "Mark as not delivered")
    act(admin, Order.objects.get(), "Retry fulfillment"), run("fulfillment")
    assert (len(old.requests), new.delivered, kinds()) == (1, ["o1"], [])


def test_an_installment_that_falls_due_at_an_erased_account_goes_to_a_person(
    account, sign_in, travel
):
    closed, admin = connect("accounting", account()), sign_in("admin")
    load(billed_order("o1", (-1, "20.00"), (30, "20.00"), lines=[])), run()
    connect("accounting", account())
    told(admin, f"/settings/workspaces/acme/connections/{closed.pk}/erase/", {})
    run("reconciler")
    assert kinds() == []
    travel(hours=1), run("reconciler")
    [stuck] = open_exceptions()
    assert "credentials are erased" in stuck.message
    act(admin, Bill.objects.get(status="scheduled"), "Mark as billed"), run("reconciler")
    assert kinds() == []


def test_a_delivery_whose_default_is_gone_waits_for_a_takeover(sandbox, account, settings, sign_in):
    load(paid_order(lines=[]))
    sandbox.tell(fault="lose_reply")
    run("fulfillment")
    settings.COMMERCE_SERVICES, admin = {}, sign_in("admin")
    connect("fulfillment", same := account())
    for _ in range(2):
        run("fulfillment")
        [failed] = open_exceptions()
        assert ("take over its records" in failed.message, [*same.requests]) == (True, [])
        act(admin, Order.objects.get(), "Retry fulfillment")
    try_connect("fulfillment", "--take-over"), run("fulfillment")
    assert (status("o1"), same.keys("/fulfillment")) == ("fulfilled", sandbox.keys("/fulfillment"))


def test_an_export_is_compared_with_the_payments_of_its_own_account_only(account):
    def paid(name, workspace="acme"):
        made = payment(ref=name, provider_ref=f"ch_{name}", at=ago(10).isoformat())
        since = {"created_at": ago(11).isoformat(), "status": "fulfilled", "lines": []}
        load(order(name, workspace=workspace, payments=[made], **since))

    connect("accounting", account()), paid("old")
    connect("accounting", account()), paid("new"), paid("absent")
    connect("accounting", account(), workspace="bolt"), paid("theirs", "bolt")
    report = compare(row("ch_new"), row("ch_theirs"), since=ago(30), until=ago(6), as_of=ago(5))
    assert sum(counted(report).values()) == 3
    assert {each.record_ref for each in open_exceptions()} == {"ch_absent", "ch_theirs"}
