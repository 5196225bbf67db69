import json
from datetime import UTC, datetime

import pytest

from commerce.models import Cart, Grant, Hold, Movement, Order, Payment, Stock, Voucher
from sweepconsole.transfer import importer
from sweeps.models import Event, Workspace
from tests.support.product import export, load, manage, run, try_import
from tests.support.records.commerce import (
    assert_stock_is_conserved,
    cart,
    counters,
    grant,
    item,
    minutes,
    order,
    payment,
    stock,
    voucher,
)
from tests.support.records.tickets import open_exceptions

BERLIN = {"type": "workspace", "slug": "acme", "time_zone": "Europe/Berlin"}


def utc(*parts):
    return datetime(*parts, tzinfo=UTC)


def test_open_carts_and_unfinished_orders_reserve_stock_as_of_their_creation():
    out = load(
        order(created_at="2026-03-01T09:00:00Z", lines=[item(quantity=2)]),
        order("done", status="fulfilled"),
        order("gone", status="void"),
        cart(items=[item(quantity=3), item(hold="released"), item(hold="confirmed")]),
        cart("left", status="abandoned"),
        stock(),  # Last, since the order of the lines does not matter.
    ).out
    assert counters() == (10, 5)
    assert Movement.objects.get(kind="ORDER_RESERVE", quantity=2).at == utc(2026, 3, 1, 9)
    assert out.splitlines() == [
        *("workspace: 1 created", "stock: 1 created", "cart: 2 created", "order: 3 created"),
        "New workspaces: acme",
    ]
    assert_stock_is_conserved()


def test_an_import_sweeps_and_fulfills_nothing():
    load(stock(), cart(), order(), order("paid", payments=[payment()]), grant())
    assert {each["status"] for each in export() if "status" in each} == {
        "open",
        "pending",
        "active",
    }


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("2026-03-01T10:00:00Z", utc(2026, 3, 1, 10)),
        ("2026-03-01T10:00:00-05:00", utc(2026, 3, 1, 15)),
        ("2026-03-01 10:00", utc(2026, 3, 1, 9)),
        ("2026-07-01T10:00:00", utc(2026, 7, 1, 8)),
        ("2026-03-01", utc(2026, 3, 1, 23)),
        ("2026-03-29", utc(2026, 3, 29, 22)),
        ("9999-12-31", utc(9999, 12, 30)),
    ],
)
def test_a_deadline_is_read_in_the_workspaces_zone(written, meant):
    load(grant(valid_until=written), BERLIN)
    assert Grant.objects.get().valid_until == meant


def test_a_bare_date_for_a_beginning_is_the_start_of_that_day():
    load(BERLIN)
    load(order(created_at="2026-03-01", lines=[]))
    assert Order.objects.get().created_at == utc(2026, 2, 28, 23)


@pytest.mark.parametrize(
    ("currency", "written", "minor", "exported"),
    [
        ("USD", "40", 4000, "40.00"),
        ("usd", 19.99, 1999, "19.99"),
        ("JPY", "1200.00", 1200, "1200"),
        ("KWD", "1.234", 1234, "1.234"),
        ("HUF", "10.50", 1050, "10.50"),
    ],
)
def test_amounts_are_exact_minor_units(currency, written, minor, exported):
    load(order(currency=currency, total=written, lines=[]))
    assert (Order.objects.get().total, export("--type", "order")[0]["total"]) == (minor, exported)


def test_numeric_refs_nulls_and_shouted_statuses_are_understood():
    load(stock(1001, "5"), order(42, status=" PENDING", pay_by=None, lines=[item(1001)]))
    assert (Order.objects.get().ref, counters("1001")) == ("42", (5, 1))


def test_the_same_ref_can_be_used_in_two_workspaces():
    load(stock(), cart(), stock(workspace="bolt"), cart(workspace="bolt"))
    assert [each.reserved for each in Stock.objects.all()] == [1, 1]


def test_importing_twice_is_harmless_and_never_undoes_a_sweep():
    records = stock(), voucher("A"), cart(), order(), grant()
    load(*records)
    run()
    before = export(), Event.objects.count(), Movement.objects.count()
    out = load(*records).out
    load(*records, flags=["--update"])
    assert (export(), Event.objects.count(), Movement.objects.count()) == before
    assert "Ignored 3 differences" in out
    assert "input:3: status is 'open' here, and stays 'abandoned'" in out


def test_a_record_repeated_in_another_file_is_treated_as_existing(tmp_path):
    first = order(due=30)
    (tmp_path / "first").write_text("\n".join(map(json.dumps, [stock(), first])))
    later = first | {"total": "50.00", "payments": [payment()]}
    (tmp_path / "later").write_text(json.dumps(later))
    out = manage("import_records", tmp_path / "first", tmp_path / "later").out
    assert (Order.objects.get().total, Payment.objects.count(), counters()) == (4000, 1, (10, 1))
    assert "order: 1 created, 1 updated" in out
    assert "later:1: total is '50.00' here, and stays '40.00'" in out


def test_update_applies_stock_counts_and_forward_changes_through_the_actions():
    before = [
        *(stock(), stock("PEN"), voucher("A"), voucher("B"), grant(until=60)),
        *(cart(ref, 60) for ref in ("left", "bought")),
        *(order(ref, 60, status="initiated") for ref in ("sure", "shipped", "off", "odd")),
    ]
    load(*before)
    changes = [{"on_hand": 9}, {"on_hand": 20}, {"status": "issued"}, {}, {"status": "expired"}]
    moves = ("abandoned", "ordered", "pending", "fulfilled", "void", "needs_attention")
    after = [a | b for a, b in zip(before, changes + [{"status": s} for s in moves], strict=True)]
    assert "Ignored 10 differences" in load(*after).out
    assert "Ignored" not in load(*after, flags=["--update"]).out
    # The file's 9 already allows for the mug that was shipped.
    assert (counters(), counters("PEN"), counters("GIFT")) == ((9, 2), (20, 0), (1, 0))
    assert Order.objects.get(ref="off").voided_by == "import"
    assert [exception.record_ref for exception in open_exceptions()] == ["odd"]
    assert_stock_is_conserved()


def test_update_extends_deadlines_so_that_sweeps_leave_the_records_alone():
    placed = minutes(-60)

    def records(due):
        own_time = cart("own", 600, items=[item(hold_expires_at=minutes(due))])
        return cart(expires=due), own_time, order(due=due, created_at=placed), grant(until=due)

    load(stock(), *records(-1))
    assert "--update applies" in load(*records(60)).out
    assert "Ignored" not in load(*records(60), flags=["--update"]).out
    assert (sum(result.due for result in run().values()), counters()) == (0, (10, 3))


def test_update_neither_shortens_a_deadline_nor_extends_what_a_sweep_has_ended():
    load(stock(), cart(), order(), grant(), cart("live", 60), order("live", 60), grant("live", 60))
    run()
    before = export()
    later = cart(expires=60), order(due=60), grant(until=60)
    load(*later, cart("live"), order("live"), grant("live"), flags=["--update"])
    assert export() == before


def test_an_import_says_which_exceptions_it_opened():
    out = load(order(status="void", lines=[], payments=[payment()])).out
    assert "Opened 1 refund_due exception." in out


def test_update_cannot_count_fewer_than_are_reserved():
    load(stock(), cart(items=[item(quantity=4)]))
    ended = try_import([stock(on_hand=3)], "--update")
    assert "input:1: on_hand: 'MUG' cannot have 3 on hand while 4 are reserved" in ended.error


def test_an_old_export_cannot_void_an_order_that_a_late_payment_revived():
    load(stock(), order())
    run()
    old = export()
    load(order(payments=[payment()]))
    load(*old, flags=["--update"])
    assert Order.objects.get().status == "pending"


def test_a_pool_counts_its_vouchers_whatever_its_stock_record_says():
    out = load(stock("GIFT", 5), voucher("A"), voucher("B"), voucher("C", status="issued")).out
    assert counters("GIFT") == (2, 0)
    assert "input:1: on_hand is 5 here, but its vouchers make it 2" in out
    assert "Ignored" not in load(stock("CARD", 0), voucher("A", sku="CARD")).out
    assert_stock_is_conserved()


def test_holds_take_the_vouchers_that_they_name_then_those_imported_as_reserved():
    load(
        *(voucher("A"), voucher("B"), voucher("C", status="reserved"), voucher("D")),
        cart("any", items=[item("GIFT")]),
        order("old", status="fulfilled", lines=[item("GIFT", codes=["OLD"])]),
        cart("named", items=[item("GIFT", codes=["D"])]),
    )
    held = Voucher.objects.exclude(hold=None).values_list("code", "status", "hold__item__cart__ref")
    assert set(held) == {
        ("C", "reserved", "any"),
        ("D", "reserved", "named"),
        ("OLD", "issued", None),
    }
    assert_stock_is_conserved()


def test_a_voucher_is_never_held_twice():
    load(voucher("A"), voucher("B"), cart(items=[item("GIFT")]))
    ended = try_import([order(lines=[item("GIFT", codes=["A"])])])
    assert "input:1: lines[0].codes: each code must be an unissued voucher" in ended.error
    assert Voucher.objects.get(code="A").hold.item.cart.ref == "c1"


def test_observe_applies_to_new_workspaces_only():
    load(grant())
    out = load(grant("g2"), grant(workspace="bolt"), flags=["--observe"]).out
    assert "Not observing, because they were live already: acme." in out
    assert dict(Workspace.objects.values_list("slug", "observing")) == {"acme": False, "bolt": True}


def test_the_workspace_flag_is_for_records_that_name_none():
    load(grant(workspace=None), grant(workspace="bolt"), flags=["--workspace", "shop1"])
    load(grant(workspace=None), flags=["--workspace", "shop2"])
    assert sorted(each.workspace.slug for each in Grant.objects.all()) == ["bolt", "shop1", "shop2"]


def test_a_misspelled_workspace_flag_creates_nothing():
    load(grant())
    ended = try_import([grant(workspace=None)], "--workspace", "amce")
    assert (ended.code, Workspace.objects.count()) == (2, 1)
    assert "Did you mean 'acme'?" in ended.error


def test_a_dry_run_checks_everything_and_keeps_nothing():
    assert "cart: 1 created" in load(stock(), cart(), flags=["--dry-run"]).out
    assert try_import([stock(on_hand=0), cart()], "--dry-run").code == 1
    assert (export(), Event.objects.count()) == ([], 0)


def test_interleaved_workspaces_and_many_chunks_lose_no_record(monkeypatch):
    monkeypatch.setattr(importer, "CHUNK", 3)
    monkeypatch.setattr(importer, "MOST_BUFFERED", 7)
    homes = ["acme", "bolt", "cora"]
    load(
        *(stock(on_hand=20, workspace=home) for home in homes),
        *(cart(f"c{n}", workspace=homes[n % 3]) for n in range(60)),
    )
    assert (Cart.objects.count(), Hold.objects.count()) == (60, 60)
    assert_stock_is_conserved()
