"""`make medusa`: the Medusa pack against the real Medusa, through the product's own commands.

The file's name keeps it out of `make test`. The tests share one shop, so each judges only the
records that it made.
"""

import os
from unittest.mock import patch

import psycopg
import pytest
from django.apps import apps

from sweepconsole.sources import passes
from sweepconsole.sources.models import OPEN, Finding
from sweeps.models import Event, SweepException
from tests.medusa import server
from tests.medusa.shop import BUYER, GATEWAY, MANUAL, STOCKED, Shop
from tests.support.product import act
from tests.support.records.tickets import WorkspaceFactory

RULES = """
[sources.shop]
workspace = "acme"
url = "env:MEDUSA_DATABASE_URL"
pack = "medusa-v2"
"""
REPAIRING = """
write_url = "env:MEDUSA_WRITE_URL"
parameters.address = "env:MEDUSA_URL"
parameters.secret_key = "env:MEDUSA_SECRET_KEY"
parameters.publishable_key = "env:MEDUSA_PUBLISHABLE_KEY"
"""


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with server.running(tmp_path_factory.mktemp("medusa")) as medusa:
        shop = Shop(medusa)
        yield shop
        shop.http.close()


class Console:
    def __init__(self, installation, store, operator):
        self.installation, self.store, self.operator = installation, store, operator
        self.rules = installation.folder / "rules.toml"
        installation.env |= {
            "SWEEPCONSOLE_RULES": str(self.rules),
            "MEDUSA_DATABASE_URL": store.medusa.read_url,
            "MEDUSA_WRITE_URL": store.medusa.write_url,
            "MEDUSA_URL": store.medusa.url,
            "MEDUSA_SECRET_KEY": store.secret_key,
            "MEDUSA_PUBLISHABLE_KEY": store.publishable_key,
        }

    def manage(self, *arguments, more="", **env):
        self.rules.write_text(RULES + more)
        ended = self.installation.manage(*arguments, **env)
        assert self.store.secret_key not in ended.out + ended.error
        return ended

    def report(self, *refs, more=""):
        """Sweep, and return each of these records that has an open exception, with its pass."""
        ended = self.manage("sweep", "shop", "--drain", more=more)
        assert ended.code == 0, ended
        stored = str([list(model._base_manager.values()) for model in apps.get_models()])
        assert [each for each in (BUYER, self.store.secret_key) if each in stored] == []
        told = SweepException.objects.open().filter(record_ref__in=map(str, refs))
        return sorted(told.values_list("record_ref", "pass_name"))

    def repair(self, rule, *refs):
        return self.report(*refs, more=f'{REPAIRING}rules.{rule}.mode = "automatic"')

    def approve(self, rule, *refs):
        """Click Approve on each of the rule's findings among these, between two sweeps."""
        more = f'{REPAIRING}rules.{rule}.mode = "approve"'
        self.report(more=more)
        assert self.repaired(*refs) == []
        with patch.dict(os.environ, self.installation.env):
            passes.install(self.rules)
        for each in Finding.objects.filter(OPEN, rule=f"shop.{rule}", ref__in=map(str, refs)):
            assert "Approved" in act(self.operator, each, "Approve")
        return self.report(*refs, more=more)

    def repaired(self, *refs):
        events = Event.objects.filter(kind="finding.repaired", record_ref__in=map(str, refs))
        return sorted(events.values_list("record_ref", flat=True))


@pytest.fixture
def console(installation, store, sign_in):
    WorkspaceFactory(slug="acme")
    yield Console(installation, store, sign_in())
    passes.install("")


def by(rule, *refs):
    return sorted((str(ref), f"shop.report_{rule}") for ref in refs)


def numbers(*orders):
    return [order["display_id"] for order in orders]


def test_every_rule_and_repair_fits_the_real_schema(console):
    ended = console.manage("check_rules", more=f"{REPAIRING}rules.abandoned_carts.enabled = true")
    assert (ended.code, "8 rules checked" in ended.out) == (0, True), ended


def test_another_schema_fails_the_check_and_the_scan(store, console):
    rename = "ALTER TABLE refund RENAME {} TO {}"
    with psycopg.connect(store.medusa.write_url, autocommit=True) as database:
        database.execute(rename.format("amount", "total"))
        try:
            checked, swept = console.manage("check_rules"), console.manage("sweep", "shop")
        finally:
            database.execute(rename.format("total", "amount"))
    for ended in (checked, swept):
        assert (ended.code, "r.amount does not exist" in ended.out + ended.error) == (1, True)


def test_leaked_reservations_are_released_and_needed_ones_kept(store, console):
    variant, item = store.product()
    store.restock(item, 2 * STOCKED)
    cancelled, fulfilled, half, _, just_cancelled = (store.order(variant) for _ in range(5))
    store.cancel(cancelled), store.fulfill(fulfilled, 2), store.fulfill(half, 1)
    leaked = [store.reserve(item, order["line"]) for order in (cancelled, fulfilled)]
    store.reserve(item)  # By hand, for no order.
    store.age(days=1)
    store.cancel(just_cancelled)
    store.reserve(item, just_cancelled["line"])
    store.age(days=1, only="reservation_item")
    made = store.reservations(item)
    assert (len(made), store.level(item)["reserved_quantity"]) == (6, 7)

    assert console.report(*made) == by("leaked_reservations", *leaked)
    assert store.reservations(item) == made
    assert console.repair("leaked_reservations", *made) == []
    assert console.repaired(*made) == sorted(leaked)
    assert store.reservations(item) == made - {*leaked}
    assert store.level(item)["reserved_quantity"] == 5


def test_archived_and_deleted_orders_leak_too_but_drafts_and_claims_do_not(store, console):
    variant, item = store.product()
    archived, claimed = store.order(variant), store.order(variant)
    deleted, draft = store.draft(variant), store.draft(variant)
    store.cancel(archived), store.fulfill(claimed, 2), store.replace(claimed, variant)
    leaked = [store.reserve(item, order["line"]) for order in (archived, deleted)]
    store.reserve(item, draft["line"]), store.reserve(item, "cali_reserved_by_a_plugin")
    store.archive(archived), store.request("DELETE", f"/admin/draft-orders/{deleted['id']}")
    store.age(days=1)
    made = store.reservations(item)

    assert console.repair("leaked_reservations", *made) == []
    assert console.repaired(*made) == sorted(leaked)
    assert (len(made), store.level(item)["reserved_quantity"]) == (5, 3)


def test_nothing_is_released_from_a_count_that_is_too_low(store, console):
    variant, item = store.product()
    cancelled = store.order(variant)
    store.cancel(cancelled), store.order(variant)
    leaked, level = store.reserve(item, cancelled["line"]), store.level(item)["id"]
    store.age(days=1)
    with psycopg.connect(store.medusa.write_url) as database:  # As a lost update leaves it.
        database.execute(
            "UPDATE inventory_level SET reserved_quantity = 2,"
            """ raw_reserved_quantity = '{"value": "2", "precision": 20}' WHERE id = %s""",
            [level],
        )

    assert console.repair("leaked_reservations", leaked, level) == by("drifted_counters", level)
    assert leaked in store.reservations(item)
    console.repair("drifted_counters")
    assert console.repair("leaked_reservations", leaked, level) == []
    assert (leaked in store.reservations(item), store.level(item)["reserved_quantity"]) == (
        False,
        2,
    )


def test_a_drifted_counter_is_set_right_and_its_stock_sells_again(store, console):
    (variant, item), (_, healthy) = store.product(), store.product()
    store.reserve(healthy, quantity=3), store.reserve(item)
    store.move(store.reserve(item, quantity=STOCKED - 1), item)
    levels = [level["id"] for each in (item, healthy) for level in store.levels(each)]
    drifted = store.level(item)
    assert (len(levels), drifted["available_quantity"]) == (3, 0)

    assert console.report(*levels) == by("drifted_counters", drifted["id"])
    assert console.repair("drifted_counters", *levels) == []
    assert console.repaired(*levels) == [drifted["id"]]
    old = Event.objects.get(kind="finding.repaired", record_ref=drifted["id"]).payload["old"]
    assert old["inventory_level.reserved_quantity"] == str(STOCKED)
    store.order(variant)
    assert store.level(item)["reserved_quantity"] == 3


def test_a_paid_cart_gets_its_order_unless_that_would_move_money(store, console):
    (variant, _), (scarce, its_item) = store.product(), store.product()
    backordered, unstocked = store.product(allow_backorder=True)
    paid, late, sold_out, changed, refunded, settled = (
        store.paid_cart(each) for each in (variant, backordered, scarce, variant, scarce, variant)
    )
    store.restock(its_item, 1), store.restock(unstocked, 0)
    store.post(f"/store/carts/{changed.id}/line-items", variant_id=variant, quantity=1)
    store.begin_payment(changed.id)
    # This is why the pack leaves `sold_out` to a person.
    assert store.http.post(f"/store/carts/{refunded.id}/complete").status_code == 400
    assert store.movements(refunded.session) == ["captured", "refunded"]
    store.post(f"/store/carts/{settled.id}", metadata={"refunded": True})
    store.post(f"/store/carts/{paid.id}", metadata={"refunded": False})
    browsing, unpaid, ordered = store.cart(variant), store.cart(variant), store.order(variant)
    store.begin_payment(unpaid)
    store.age(days=2)
    just_paid = store.paid_cart(variant)
    store.age(days=2, only="cart")
    carts = [paid, late, sold_out, changed, refunded, settled, just_paid]
    refs = [browsing, unpaid, ordered["cart"], *(each.id for each in carts)]
    books = store.medusa.books.read_text()
    blocked = by("blocked_paid_carts", sold_out.id, changed.id)

    assert console.report(*refs, more="rules.abandoned_carts.enabled = true") == sorted(
        by("paid_carts", paid.id, late.id) + blocked + by("abandoned_carts", unpaid, refunded.id)
    )
    assert console.approve("paid_carts", *refs) == blocked
    assert console.repaired(*refs) == sorted([paid.id, late.id])
    assert [len(store.orders_of(each.id)) for each in carts] == [1, 1, 0, 0, 0, 0, 0]
    assert store.medusa.books.read_text() == books


def test_approving_every_paid_cart_at_once_refunds_nobody(store, console):
    (variant, item), (scarce, last_two) = store.product(), store.product()
    backordered, unstocked = store.product(allow_backorder=True)
    store.restock(item, 10 * STOCKED), store.restock(last_two, 2), store.restock(unstocked, 0)
    courier, once = store.shipping_option(), store.promotion(limit=1)
    budgets = [
        {"type": "usage", "limit": 1},
        {"type": "spend", "limit": 9, "currency_code": "usd"},
        {"type": "use_by_attribute", "limit": 1, "attribute": "customer_email"},
    ]
    used_up = [store.promotion(each) for each in budgets]
    ample = store.promotion({"type": "spend", "limit": 5, "currency_code": "usd"})
    first = [store.paid_cart(scarce), *(store.paid_cart(variant, code=c) for c in (once, ample))]
    others = [
        store.paid_cart(scarce),
        store.paid_cart(backordered),
        store.paid_cart(variant, shipping=courier),
        *(store.paid_cart(variant, code=code) for code in (once, *used_up)),
    ]
    for code in used_up:
        store.order(variant, code=code)
    store.request("DELETE", f"/admin/shipping-options/{courier}")
    store.request("DELETE", f"/admin/inventory-items/{unstocked}/location-levels/{store.location}")
    store.age(days=1)
    refs, books = [each.id for each in first + others], store.medusa.books.read_text()

    told = console.approve("paid_carts", *refs)
    assert store.medusa.books.read_text() == books
    assert console.repaired(*refs) == sorted(each.id for each in first)
    assert told == by("blocked_paid_carts", *(each.id for each in others))
    for cart in others:  # None was held back for nothing.
        assert not store.http.post(f"/store/carts/{cart.id}/complete").is_success
        assert store.movements(cart.session) == ["captured", "refunded"]


def test_a_paid_cart_is_blocked_until_its_gateway_is_on_again(store, console):
    cart = store.paid_cart(store.product()[0]).id
    store.age(days=1), store.offer(MANUAL)
    try:
        assert console.report(cart) == by("blocked_paid_carts", cart)
    finally:
        store.offer(GATEWAY, MANUAL)
    assert console.report(cart) == by("paid_carts", cart)


def test_only_an_order_with_no_money_and_no_delivery_is_cancelled(store, console):
    (variant, item), (gift, _) = store.product(), store.product(price=0)
    store.restock(item, 3 * STOCKED)
    unpaid, shipped, paid_later, paying = (
        store.order(variant, "pending_authorization") for _ in range(4)
    )
    authorized, lapsing, captured, in_part = (
        store.order(variant, o) for o in ("authorized", "authorized", "captured", "authorized")
    )
    manual, on_delivery = (store.order(variant, provider=MANUAL) for _ in range(2))
    free, draft = store.order(gift, outcome=None), store.draft(variant)
    store.fulfill(shipped, 1), store.fulfill(lapsing, 2), store.fulfill(on_delivery, 2)
    store.report_capture(paid_later["session"])
    store.post(f"/admin/payments/{store.payment(in_part['session'])['id']}/capture", amount=5)
    store.age(days=2)
    young = store.order(variant, "pending_authorization")
    store.age(days=13)
    store.pay_again(paying)
    uncaptured = [authorized, lapsing, manual]
    kept = [*uncaptured, shipped, paid_later, paying, captured, in_part, on_delivery, free, young]
    refs, books = numbers(unpaid, draft, *kept), store.medusa.books.read_text()
    reserved = store.level(item)["reserved_quantity"]
    for_a_person = by("uncaptured_orders", *numbers(*uncaptured))

    assert console.report(*refs) == sorted(by("unpaid_orders", *numbers(unpaid)) + for_a_person)
    assert console.approve("unpaid_orders", *refs) == for_a_person
    assert (store.status(unpaid), {*map(store.status, kept)}) == ("canceled", {"pending"})
    assert store.level(item)["reserved_quantity"] == reserved - 2
    assert store.medusa.books.read_text() == books


def test_money_that_arrives_for_a_cancelled_order_is_reported_until_refunded(store, console):
    variant, _ = store.product(price=20.002)  # As tax leaves it. The buyer pays $40.00 for two.
    outcomes = ("pending_authorization", "pending_authorization", "authorized", "captured")
    orders = [store.order(variant, outcome) for outcome in outcomes]
    late, archived = orders[:2]
    for order in orders:
        store.cancel(order)
    store.report_capture(late["session"]), store.report_capture(archived["session"])
    store.archive(archived), store.age(days=1)

    assert console.report(*numbers(*orders)) == by("cancelled_but_paid", *numbers(late, archived))
    path = f"/admin/payments/{store.payment(late['session'])['id']}/refund"
    answer = store.http.post(path, json={"amount": 40})
    assert (answer.status_code, store.movements(late["session"])) == (400, ["captured", "refunded"])
    assert console.report(*numbers(*orders)) == by("cancelled_but_paid", *numbers(archived))


@pytest.mark.parametrize(
    ("outcome", "movements"),
    [("authorized", ["voided"]), ("captured", ["refunded"]), ("pending_authorization", [])],
)
def test_what_cancelling_does_to_money(outcome, movements, store):
    """The pack's conditions and its docs rest on this."""
    order = store.order(store.product()[0], outcome)
    store.cancel(order)
    assert store.movements(order["session"]) == movements
