import errno
import io

import pytest
from django.core.management import CommandError, call_command

from commerce.models import Payment, Stock
from commerce.records import IMPORTABLE
from sweepconsole.transfer import TYPES, exporter
from sweeps.models import Workspace
from tests.support import tables
from tests.support.product import as_application, export, in_thread, load, manage, run, run_all
from tests.support.records.commerce import (
    adjustment,
    assert_stock_is_conserved,
    billed_order,
    cart,
    grant,
    item,
    minutes,
    order,
    paid_order,
    payment,
    record,
    stock,
    voucher,
)
from tests.support.records.tickets import kinds

ODD = '<b>"é"</b>\n=1+1 \u2028 %s 🧹'


@pytest.fixture
def shop():
    load(
        {"type": "workspace", "slug": "acme", "name": "Acme", "time_zone": "Asia/Tokyo"},
        {"type": "workspace", "slug": "bolt", "observing": True},
        *(stock(supplier="north", grant_days=30), stock(workspace="bolt"), *map(voucher, "ABC")),
        voucher("USED", status="issued"),
        cart("expired"),
        cart("open", 60, items=[item(hold_expires_at=minutes(-1)), item("GIFT", 2)]),
        order("lapsed", payments=[payment(amount="5", provider_ref="pi_1")]),
        order("done", status="fulfilled", lines=[item("GIFT", codes=["USED"])]),
        order(ODD, 60, customer=ODD, metadata={ODD: [1.5, None, {"a": ""}]}, deposit="0"),
        *(grant(), grant("permanent", valid_until=None, holder="")),
        record("request_key", key="k", expires_at=minutes(5), answer={"status": 201}),
    )
    run()


def test_an_export_imports_into_an_empty_database_as_the_same_records(shop):
    before = export()
    call_command("flush", interactive=False, stdout=io.StringIO())
    assert "Ignored" not in load(*before).out
    assert export() == before
    assert_stock_is_conserved()


def test_a_payment_that_a_sweep_recovered_stays_so():
    load(stock(), order(payments=[payment(), payment(ref="p2")]))
    Payment.objects.filter(ref="p1").update(recovered=True)
    before = export()
    tables.empty()
    load(*before)
    assert [each.ref for each in Payment.objects.filter(recovered=True)] == ["p1"]


def test_it_carries_what_the_sweeps_did_and_users_text_unchanged(shop):
    records = {
        each.get("ref") or each.get("code") or each.get("sku"): each
        for each in export("--workspace", "acme")
    }
    assert (records["MUG"]["reserved"], records["GIFT"]["reserved"]) == (1, 2)
    holds = [(i["hold"], i["stale"], i["codes"]) for i in records["open"]["items"]]
    assert holds == [("released", True, []), ("active", False, ["A", "B"])]
    assert (records["lapsed"]["status"], records["lapsed"]["voided_by"]) == ("void", "system")
    assert records["done"]["lines"][0]["codes"] == ["USED"]
    assert records[ODD]["metadata"] == {ODD: [1.5, None, {"a": ""}]}


def test_the_read_only_types_come_only_when_named(shop):
    assert {each["type"] for each in export()} == {"workspace", *(t.name for t in IMPORTABLE)}
    refund = export("--type", "exception")[1]
    expected = {"kind": "refund_due", "severity": "error", "status": "open", "workspace": "acme"}
    expected |= {"record_type": "order", "record_ref": "lapsed"}
    assert refund.items() >= expected.items()
    assert refund["payload"] == {"amount": 500, "currency": "USD"}
    release = {"kind": "ORDER_RELEASE", "sku": "MUG", "quantity": 1, "note": "order voided"}
    assert export("--type", "movement")[-1].items() >= release.items()
    assert export("--type", "event")[-1]["kind"] == "grant.expired"


def test_a_workspace_and_types_can_be_chosen(shop):
    chosen = export("--workspace", "bolt", "--type", "stock", "--type", "cart")
    assert [(each["type"], each["workspace"]) for each in chosen] == [("stock", "bolt")]


@pytest.mark.parametrize(
    ("flag", "typo", "meant"), [("--type", "orders", "order"), ("--workspace", "acm", "acme")]
)
def test_an_unknown_name_gets_the_nearest(shop, flag, typo, meant):
    ended = manage("export_records", flag, typo)
    assert (ended.code, ended.out) == (2, "")
    assert f"Did you mean {meant!r}?" in ended.error


def test_an_export_is_one_moment_and_blocks_no_writer():
    load(stock())
    with as_application():
        records = exporter.export(TYPES, None)
        next(records)
        in_thread(lambda: Stock.objects.update(on_hand=99))()
        assert [each["on_hand"] for each in records] == [10]


def test_a_full_disk_is_a_clear_error():
    class Full(io.StringIO):
        def write(self, text):
            raise OSError(errno.ENOSPC, "No space left on device")

    load(grant())
    with pytest.raises(CommandError, match="No space left"):
        call_command("export_records", stdout=Full())


def test_more_than_one_page_is_exported():
    refs = [f"g{n:04}" for n in range(2100)]
    load(*map(grant, reversed(refs)))
    assert [each["ref"] for each in export("--type", "grant")] == refs


def test_calls_in_flight_move_to_another_database_and_are_not_repeated(sandbox, travel):
    refunding = {"status": "fulfilled", "payments": [payment()], "adjustments": [adjustment()]}
    load(stock(), stock("BED", supplier="north"), order(**refunding), paid_order("sent"))
    load(billed_order("charged", (-1, "40.00")), billed_order("invoiced"))
    load(order("leased", 60, lines=[item("BED")]))
    sandbox.pay()
    sandbox.tell(fault="lose_reply")
    run_all()
    assert len([key for key in sandbox.keys("") if key]) == 5
    before = export()
    call_command("flush", interactive=False, stdout=io.StringIO())
    load(*before)
    assert export() == before

    sandbox.recover()
    travel(minutes=2)
    run_all(2)
    books = sandbox.books
    assert list(map(len, (books.charges, books.invoices, books.refunds, books.leases))) == [1] * 4
    assert (sorted(sandbox.delivered), kinds()) == (["charged", "sent"], [])


def test_a_workspace_that_requires_a_second_factor_still_does_after_a_move():
    load({"type": "workspace", "slug": "acme"})
    Workspace.objects.update(requires_second_factor=True)
    before = export()
    tables.empty()
    load(*before)
    load({"type": "workspace", "slug": "acme", "requires_second_factor": False})
    assert Workspace.objects.get().requires_second_factor
