"""The WooCommerce pack on MariaDB. The tables are our own, with the columns that it reads."""

from itertools import count

import pytest

from sweepconsole.sources.rules import packs
from tests.support.product import manage
from tests.support.records.tickets import open_exceptions
from tests.support.shops import ago

pytestmark = [
    pytest.mark.sqlite,  # What MariaDB does cannot depend on our own database.
    pytest.mark.slow,
    pytest.mark.parametrize("shop", ["mysql"], indirect=True),
]

HPOS, HOLD = "woocommerce_custom_orders_table_enabled", "woocommerce_hold_stock_minutes"
NEVER, EPOCH, PAID = "0000-00-00 00:00:00", "1970-01-01 00:00:00", "2024-05-06 07:08:09"
TABLES = {
    "options": "option_name varchar(191) PRIMARY KEY, option_value longtext",
    "wc_orders": "id bigint unsigned PRIMARY KEY, type varchar(20), status varchar(20),"
    " currency varchar(10), total_amount decimal(26, 8), parent_order_id bigint unsigned,"
    " payment_method varchar(100), transaction_id varchar(100), date_updated_gmt datetime",
    "wc_order_operational_data": "order_id bigint unsigned UNIQUE, created_via varchar(100),"
    " date_paid_gmt datetime",
    "wc_orders_meta": "order_id bigint unsigned, meta_key varchar(255), meta_value text",
    "wc_reserved_stock": "order_id bigint, product_id bigint, stock_quantity double,"
    " expires datetime NOT NULL, PRIMARY KEY (order_id, product_id)",
    "actionscheduler_actions": "action_id bigint unsigned PRIMARY KEY, hook varchar(191),"
    " status varchar(20), scheduled_date_gmt datetime, last_attempt_gmt datetime, attempts int,"
    " claim_id bigint unsigned",
}


class Woo:
    def __init__(self, shop, prefix="wp_"):
        self.shop, self.prefix, self.ids = shop, prefix, count(1)
        for name, columns in TABLES.items():
            shop.sql(f'CREATE TABLE "{prefix}{name}" ({columns})')
        self.option(HPOS, "yes"), self.option(HOLD, "60")
        self.url = shop.user(f"SELECT ON {shop.name}.*")

    def insert(self, table, *row):
        marks = ", ".join("?" * len(row))
        self.shop.sql(f'REPLACE INTO "{self.prefix}{table}" VALUES ({marks})', *row)

    def option(self, name, value):
        self.insert("options", name, value)

    def order(
        self,
        status,
        hours=5,
        via="checkout",
        paid=None,
        transaction="",
        refunded=0,
        kind="shop_order",
        meta=None,
    ):
        pk, at = next(self.ids), ago(hours=hours)
        status = status if status == "trash" else f"wc-{status}"
        self.insert("wc_orders", pk, kind, status, "USD", 40, 0, "stripe", transaction, at)
        self.insert("wc_order_operational_data", pk, via, paid)
        if meta:
            self.insert("wc_orders_meta", pk, meta, "1")
        if refunded:
            row = "wc-completed", "USD", -refunded, pk, None, None, at
            self.insert("wc_orders", next(self.ids), "shop_order_refund", *row)
        return str(pk)

    def action(self, hook, status, scheduled, attempted=NEVER, claim=0):
        pk = next(self.ids)
        self.insert("actionscheduler_actions", pk, hook, status, scheduled, attempted, 0, claim)
        return str(pk)

    def use(self, parameters=None, **rules):
        source = {"pack": "woocommerce", "url": self.url, "write_url": None}
        self.shop.use(source | {"parameters": parameters}, **rules)

    def reported(self):
        """The refs of the rows that a person is told about, by rule."""
        assert [each.note for each in self.shop.sweep().values() if each.pass_failed] == []
        told = {}
        for each in open_exceptions(kind="stuck_row"):
            told.setdefault(each.pass_name.removeprefix("shop.report_"), set()).add(each.record_ref)
        return told


@pytest.mark.parametrize("prefix", ["wp_", "7e_Shop_2_", ""])
def test_stuck_rows_are_reported_and_their_look_alikes_are_not(shop, prefix):
    woo = Woo(shop, prefix)
    order, action = woo.order, woo.action
    order("checkout-draft", hours=75), action("mail", "pending", ago(hours=7))
    stuck = {
        "unpaid_orders": {order("pending", via="store-api"), order("pending", paid=NEVER)},
        "paid_but_pending": {
            order("pending", paid=PAID),
            order("failed", paid=PAID, meta="_stripe_charge_captured"),
        },
        "cancelled_but_paid": {order("cancelled", paid=PAID, refunded=n) for n in (0, 39)},
        "old_drafts": {order("checkout-draft", hours=80)},
        "late_actions": {action(hook, "pending", ago(hours=9)) for hook in ("mail", "renew")},
        "stuck_actions": {
            action("renew", "in-progress", ago(hours=9), ago(hours=1), claim=1),
            action("renew", "pending", ago(hours=10), ago(hours=1), claim=2),
        },
        "expired_holds": {"1 / 7"},
    }
    order("pending", hours=2.1), order("pending", via="admin"), order("on-hold"), order("failed")
    order("pending", hours=0.1, paid=PAID), order("processing", paid=PAID)
    order("cancelled"), order("cancelled", paid=PAID, refunded=40)
    order("cancelled", paid=NEVER), order("cancelled", paid=EPOCH)
    order("failed", paid=PAID, refunded=40), order("failed", paid=PAID, meta="_stripe_status_final")
    order("trash", paid=PAID), order("cancelled", paid=PAID, kind="shop_subscription")
    order("checkout-draft", hours=40)
    action("mail", "pending", ago(hours=8)), action("mail", "pending", NEVER)
    action("soon", "pending", ago(minutes=10)), action("later", "pending", ago(hours=-1))
    action("mail", "complete", ago(days=9), ago(days=9))
    action("mail", "in-progress", ago(hours=9), ago(minutes=2), claim=3)
    woo.insert("wc_reserved_stock", 1, 7, 2, ago(days=3))
    woo.insert("wc_reserved_stock", 1, 8, 2, ago(hours=11))  # Live, if written in Honolulu's time.
    woo.use(None if prefix == "wp_" else {"prefix": prefix}, expired_holds={"enabled": True})

    checked = manage("check_rules")
    assert (checked.error, "The first is worth $40.00." in checked.out) == ("", True)
    assert woo.reported() == stuck


def test_an_order_is_unpaid_by_the_shops_own_settings(shop):
    woo = Woo(shop)
    older, old = woo.order("pending", hours=12), woo.order("pending", hours=10)
    woo.use()
    for option, value, expected in [
        (HOLD, "300", {older}),
        (HOLD, "", None),
        (HOLD, "30", {older, old}),
        ("woocommerce_manage_stock", "no", None),
    ]:
        woo.option(option, value)
        assert woo.reported().get("unpaid_orders") == expected, (option, value)


def test_the_gateway_is_asked_about_orders_that_look_unpaid(shop, sandbox):
    woo = Woo(shop)
    unpaid = ("pending", "on-hold", "failed", "cancelled")
    paid = {woo.order(status, 1, transaction=f"pi_{status}") for status in unpaid}
    for status in (*unpaid, "processing"):
        sandbox.pay(ref=f"pi_{status}")
    woo.order("processing", transaction="pi_processing"), woo.order("failed")
    woo.order("failed", transaction="pi_declined"), sandbox.pay("failed", ref="pi_declined")
    woo.use(paid_at_the_gateway={"enabled": True})
    assert woo.reported() == {"paid_at_the_gateway": paid}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("UPDATE wp_options SET option_value = 'no'", "High-performance order storage is on."),
        ("RENAME TABLE wp_options TO old_options", "start with wp_, or `parameters.prefix`"),
        ("DROP TABLE wp_wc_order_operational_data", "wp_wc_order_operational_data' doesn't exist"),
        ("ALTER TABLE wp_wc_order_operational_data DROP created_via", "column 'd.created_via'"),
        ("ALTER TABLE wp_wc_orders DROP date_updated_gmt", "column 'date_updated_gmt'"),
    ],
)
def test_another_schema_fails_the_check_and_the_scan_even_with_no_rows(shop, change, cause):
    Woo(shop).use()
    shop.sql(change)
    checked, result = manage("check_rules"), shop.sweep()["report_unpaid_orders"]
    assert (checked.code, cause in checked.error) == (1, True), checked.error
    assert (result.pass_failed, cause in result.note) == (True, True)


def test_no_rule_can_change_anything(shop):
    names = packs.read("woocommerce").rules
    Woo(shop).use(**{name: {"mode": "automatic"} for name in names})
    assert manage("check_rules").error.count("needs a `repair`") == len(names)
