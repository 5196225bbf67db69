"""Taking a pack, and changing its rules. `make medusa` runs the Medusa pack's SQL and repairs."""

from datetime import timedelta

import pytest

from sweepconsole.sources.rules import loading, packs
from sweeps.text.secrets import concealed
from tests.support.product import manage
from tests.support.records.tickets import open_exceptions
from tests.support.shops import HOLDS, found, toml

pytestmark = pytest.mark.sqlite  # None of this depends on our own database.

MEDUSA = {"workspace": "acme", "url": "postgres://127.0.0.1/shop", "pack": "medusa-v2"}
WOO = MEDUSA | {"url": "mysql://127.0.0.1/shop", "pack": "woocommerce", "time_zone": "UTC"}
KEY = "sk_0123456789abcdef"
API = {"address": "https://shop.test/", "secret_key": KEY, "publishable_key": "pk_0123456789"}


@pytest.fixture
def load(tmp_path):
    def read(source, **rules):
        path = tmp_path / "rules.toml"
        path.write_text(f"sources.shop = {toml(source | {'rules': rules})}")
        return loading.load(path)

    return read


def causes(file):
    return [(fault.rule, fault.cause) for fault in file.all_faults]


@pytest.mark.parametrize("source", [MEDUSA, MEDUSA | {"parameters": API}, WOO])
def test_every_rule_of_a_pack_is_valid_and_only_reports(source, load):
    names = packs.read(source["pack"]).rules
    file = load(source, **{name: {"enabled": True} for name in names})
    assert (causes(file), [*file.rules]) == ([], [f"shop.{name}" for name in names])
    assert {rule.mode for rule in file.rules.values()} == {"report"}
    assert packs.available() == [MEDUSA["pack"], WOO["pack"]]


def test_each_medusa_repair_can_be_chosen(load, monkeypatch):
    monkeypatch.setenv("MEDUSA_KEY", KEY)
    source = MEDUSA | {
        "write_url": MEDUSA["url"],
        "parameters": API | {"secret_key": "env:MEDUSA_KEY"},
    }
    repairing = ["leaked_reservations", "drifted_counters", "paid_carts", "unpaid_orders"]
    file = load(source, **{name: {"mode": "approve"} for name in repairing})
    assert (causes(file), [r.name for r in file.rules.values() if r.repair]) == ([], repairing)
    http = file.rules["shop.unpaid_orders"].http
    assert http.address({"id": "order_1"}) == "https://shop.test/admin/orders/order_1/cancel"
    assert http.headers == {"Authorization": f"Basic {KEY}"}
    assert KEY not in f"{concealed(KEY)} {file.rules} {file.sources}"


def test_a_new_key_voids_no_approval_but_a_new_address_does(load):
    def digest(**changed):
        return load(MEDUSA | {"parameters": API | changed}).rules["shop.unpaid_orders"].digest

    assert digest() == digest(secret_key=f"{KEY}0") != digest(address="https://other.test")


def test_settings_replace_the_packs_and_conditions_add_to_them(load):
    usual = load(MEDUSA).rules["shop.unpaid_orders"]
    mine = {"It is no test": "email <> '${address}'"}
    file = load(MEDUSA, unpaid_orders={"after": "3 days", "when": mine}, holds=HOLDS)
    changed = file.rules["shop.unpaid_orders"]
    assert (changed.after, changed.when) == (timedelta(days=3), usual.when | mine)
    assert file.rules["shop.holds"].requires == {}
    assert load(MEDUSA).rules["shop.unpaid_orders"] == usual


def test_rules_are_turned_off_and_any_setting_turns_one_on(load):
    usual = set(load(MEDUSA).rules)
    changed = load(MEDUSA, paid_carts={"enabled": False}, abandoned_carts={"after": "2 days"})
    assert usual ^ set(changed.rules) == {"shop.paid_carts", "shop.abandoned_carts"}


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (MEDUSA | {"pack": "medusa"}, "Did you mean 'medusa-v2'?"),
        (MEDUSA | {"pack": "../packs/medusa-v2"}, "Unknown pack"),
        (MEDUSA | {"pack": None, "parameters": API}, "`parameters` needs a `pack`"),
        (MEDUSA | {"url": WOO["url"]}, "is for postgresql"),
        (MEDUSA | {"parameters": {"adress": "x"}}, "Did you mean 'address'?"),
        (MEDUSA | {"parameters": {"address": "shop.test"}}, "address: Write Medusa's address"),
        (MEDUSA | {"parameters": {"publishable_key": KEY}}, "starts with pk_"),
        (MEDUSA | {"parameters": "x"}, "parameters: "),
        (WOO | {"parameters": {"prefix": "wp-`"}}, "prefix: Write the $table_prefix"),
        (WOO | {"parameters": {"prefix": 2}}, "prefix: Write the $table_prefix"),
        (WOO | {"time_zone": None}, 'needs time_zone = "UTC"'),
        (WOO | {"time_zone": "Europe/Berlin"}, 'needs time_zone = "UTC"'),
    ],
)
def test_a_source_that_does_not_fit_its_pack_has_one_fault(source, cause, load):
    file = load(source)
    [(rule, told)] = causes(file)
    assert (rule, cause in told, KEY in told, file.sources) == ("", True, False, {})


@pytest.mark.parametrize(
    ("name", "given", "cause"),
    [
        ("unpaid_order", {"mode": "approve"}, "Did you mean 'unpaid_orders'?"),
        ("unpaid_orders", {"mode": "approve"}, "needs the source's `parameters.address`"),
        ("unpaid_orders", {"mode": "automatic"}, "cannot be automatic"),
        ("paid_carts", {"mode": "automatic"}, "cannot be automatic"),
        ("paid_carts", {"mode": "env:CART_MODE"}, "cannot be automatic"),
        ("unpaid_orders", {"aftr": "1 day"}, "Did you mean 'after'?"),
        ("unpaid_orders", {"enabled": "no"}, "true or false"),
        ("unpaid_orders", {"when": "1 = 1"}, "when: "),
        ("unpaid_orders", {"requires": {"It": "(1"}}, "requires.'It': A ( has no partner"),
        ("unpaid_orders", HOLDS, "The pack has a rule with this name"),
        ("drifted_counters", {"mode": "automatic"}, "needs the source's `write_url`"),
        ("cancelled_but_paid", {"mode": "automatic"}, "needs a `repair`"),
    ],
)
def test_a_bad_override_takes_out_only_its_rule(name, given, cause, load, monkeypatch):
    monkeypatch.setenv("CART_MODE", "automatic")
    file = load(MEDUSA, **{name: given})
    [(rule, told)] = causes(file)
    assert (rule, cause in told, "shop.leaked_reservations" in file.rules) == (name, True, True)


def test_an_unmet_requirement_fails_only_its_rule_and_closes_no_finding(shop):
    shop.hold(1)
    stocked = {"requires": {"It sells mugs": "EXISTS (SELECT 1 FROM stock WHERE sku LIKE 'M%')"}}
    shop.use(mugs=HOLDS | stocked, others=HOLDS)
    shop.sweep()
    shop.sql("DELETE FROM stock"), shop.sql("DELETE FROM holds")
    shop.sweep()
    [failure] = open_exceptions(kind="pass_failed")
    assert (found(), found(rule="shop.mugs")) == (["1"], ["1"])
    assert "A requirement is not met: It sells mugs." in failure.message
    assert "shop.mugs: A requirement is not met: It sells mugs." in manage("check_rules").error
