"""Reading the file, `check_rules` and `draft_rule`."""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from sweepconsole.demo import foreign_shop
from sweepconsole.sources import passes
from sweepconsole.sources.models import Finding
from sweepconsole.sources.rules import loading
from sweeps.declare.passes import all_passes
from tests.support.product import manage, run
from tests.support.records.tickets import open_exceptions
from tests.support.shops import HOLDS, ORDERS, PASSWORD, RELEASE, RELEASING

pytestmark = pytest.mark.sqlite  # None of this depends on our own database.


def sql(*statements):
    return {"repair": {"sql": list(statements)}}


def http(url, **more):
    return {"repair": {"http": {"url": url, **more}}}


def test_each_fault_of_a_rule_is_named_and_takes_out_only_that_rule(shop):
    faults = {
        "Did you mean 'after'?": {"aftr": "1 hour"},
        "Did you mean 'sql'?": {"repair": {"sq": "x"}},
        "`write_url` belongs under [sources.NAME],": {"write_url": "env:HOME"},
        "`mode` belongs under [sources.NAME.rules.NAME],": {"repair": {"sql": "", "mode": ""}},
        "`key` is missing": {"key": None},
        "after: Write a number of seconds": {"after": 30},
        "`after` needs `at`": {"at": None},
        "every row would match": {"at": None, "after": None, "when": {}},
        "mode: Input should be 'report', 'approve' or 'automatic'": {"mode": "auto"},
        "needs a `repair`": {"mode": "approve"},
        "`payment` needs `value`": {"payment": {"column": "sku", "is": "paid"}},
        "NOT_SET_ANYWHERE is not set": {"table": "env:NOT_SET_ANYWHERE"},
        "when.'It': A ) has no partner": {"when": {"It": "1 = 0) OR (1 = 1"}},
        "when.'It': Write exactly one statement": {"when": {"It": "1 = 1; DELETE FROM holds"}},
        "when.'It': A ' has no partner": {"when": {"It": "status = 'held"}},
        "repair.sql: A /* has no partner": sql("DELETE FROM holds /* WHERE id = :id"),
        "repair.sql: A $x$ has no partner": sql("DELETE FROM holds WHERE sku = $x$ OR id = :id"),
        "Add a WHERE": sql("UPDATE holds SET status = 'released'"),
        "would lock the whole table": sql("DELETE FROM holds"),
        "with no colon": {"when": {"It": "id = :id"}},
        "repair.sql: Write exactly one statement": sql(f"{RELEASE[0]}; COMMIT"),
        "must start with one of": sql("DROP TABLE holds"),
        "A statement must start": sql("WITH gone AS (DELETE FROM holds) SELECT 1"),
        "must not ignore or replace": sql("UPDATE OR REPLACE holds SET id = 1"),
        ":email is not a column that the rule names": sql("DELETE FROM holds WHERE email = :email"),
        "{email} is not a column": {"repair": {"http": {"url": "https://shop.test/{email}"}}},
        "with a fixed host": {"repair": {"http": {"url": "https://{sku}.test/"}}},
        "takes a column as {id}": http("https://shop.test/orders/:id/cancel"),
        "url: env:NAME must be the whole": http("https://shop.test/?key=env:HOME"),
        "Key: env:NAME must be": http("https://shop.test/", headers={"Key": "Bearer env:HOME"}),
        "secret: env:NAME must be": http("https://shop.test/", secret="env:SHOP-SECRET"),
        "':sku' is plain text": sql(RELEASE[0], RELEASE[1].replace(":sku", "':sku'")),
        "'%{sku}%' is plain text": sql(RELEASE[0], "DELETE FROM stock WHERE sku LIKE '%{sku}%'"),
        "a left single quotation mark": {"when": {"It": "status = \u2018held\u2019"}},
        "a no-break space": {"when": {"It": "status \u00a0= 'held'"}},
        'when: Write it like when."It is held" =': {"when": "status = 'held'"},
        "value: Write it like value = [": {"value": "quantity"},
        'like value = ["total", "USD"]': {"value": ["quantity"]},
        "repair: Write it like repair.sql =": {"repair": RELEASE[0]},
        "http: Write it like repair.http =": {"repair": {"http": "https://shop.test/"}},
        "either `sql` or `http`": {"repair": {}},
        "needs the source's `write_url`": RELEASING,
    }
    rules = {f"r{number}": HOLDS | each for number, each in enumerate(faults.values())}
    good = HOLDS | {"when": {"It": "status = 'held\u00a0\u2019'"}}
    shop.use({"write_url": None}, good=good, **rules)
    ended = manage("check_rules")
    assert (ended.code, ended.out.splitlines()[0]) == (1, "shop.good: 0 rows match.")
    for number, (cause, line) in enumerate(zip(faults, ended.error.splitlines()[1:], strict=True)):
        assert line.startswith(f"{shop.path}: shop.r{number}: ")
        assert cause in line


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ({"url": f"postgres://shop:a@{PASSWORD}@127.0.0.1/shop"}, "percent-encoded"),
        ({"url": f"mysql://shop:{PASSWORD}/a@127.0.0.1/shop"}, "percent-encoded"),
        ({"url": f"oracle://shop:{PASSWORD}@127.0.0.1/shop"}, "Write it like"),
        ({"url": f"mysql2://shop:{PASSWORD}@127.0.0.1/shop?ssl=true"}, "the option 'ssl'"),
        ({"url": f"mysql://shop:{PASSWORD}@127.0.0.1:1/shop?ssl_ca=absent.pem"}, "a certificate"),
        ({"url": f"postgres://shop:{PASSWORD}@127.0.0.1/shop?port=x"}, "cannot be reached"),
        ({"url": f"mysql://a:{PASSWORD}@127.0.0.1:1/b?ssl_check_hostname=x"}, "cannot be reached"),
        ({"time_zone": "Mars/Olympus"}, 'like time_zone = "UTC"'),
        ({"rule": {"holds": {}}}, "Did you mean 'rules'?"),
        ({"every": "90 seconds"}, "whole minutes"),
        ({"workspace": "acne"}, "Did you mean 'acme'?"),
        ({"url": "sqlite:///missing.db"}, "url: shop cannot be reached"),
    ],
)
def test_a_fault_of_a_source_is_named_without_its_password(shop, source, cause):
    shop.use(source | {"write_url": None}, holds=HOLDS)
    ended = manage("check_rules")
    assert (ended.code, cause in ended.error, PASSWORD in ended.error) == (1, True, False)
    assert not (shop.folder / "missing.db").exists()


def test_a_file_as_people_save_it_is_read_or_refused_by_name(shop):
    shop.write(holds=HOLDS)
    text = shop.path.read_text()
    cases = {
        b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(): "",
        text.replace("\n", "\r\n").encode("utf-16"): "",  # As PowerShell's > writes it.
        f"# Café\n{text}".encode("cp1252"): "Save it as UTF-8.",
        text.replace('"acme"', "“acme”").encode(): "a left double quotation mark",
        f"\u00a0{text}".encode(): "a no-break space",
        text.replace('"when" = { ', '"when" = {\r\n').encode(): "on one line",
        text.replace("sources.shop", "source.shop").encode(): "must start with [sources.NAME]",
        text.replace("sources.shop", "sources.checkout").encode(): "Another sweep has this name.",
        text.replace("sources.shop", 'sources."My shop"').encode(): "lowercase letters",
        b"[sources.shop\n": "line 1",
        b"": "It has no rules.",
    }
    for content, cause in cases.items():
        shop.path.write_bytes(content)
        passes.install(shop.path)
        ended = manage("check_rules")
        assert (ended.code, cause in ended.error) == (bool(cause), True)
    passes.install(shop.folder / "absent.toml")
    assert "absent.toml: It cannot be read" in manage("check_rules").error


def test_a_json_path_may_have_the_name_of_a_column(shop):
    paths = sql(
        "UPDATE holds SET data = jsonb_set(data, '{sku}', 'null') WHERE id = :id",
        "DELETE FROM jobs WHERE data #>> '{sku}' = :sku",
    )
    shop.write({"url": "postgres://127.0.0.1/shop", "write_url": None}, holds=HOLDS | paths)
    assert list(loading.load(shop.path).rules) == ["shop.holds"]


def test_a_source_cannot_share_the_outages_of_one_of_our_services(shop):
    names = {each.service.name for each in all_passes() if each.service and each.service.name}
    assert "email" in names
    shop.write(holds=HOLDS)
    text = shop.path.read_text()
    for name in names:
        shop.path.write_text(text.replace("sources.shop", f'sources."{name}"'))
        assert loading.load(shop.path).sources == {}, name


def test_a_new_credential_is_no_change_to_a_rule(shop):
    def digest(password, place="127.0.0.1/shop"):
        repair = http("https://shop.test/{id}", secret=password, headers={"Key": password})
        source = {"url": f"postgres://shop:{password}@{place}", "write_url": None}
        shop.write(source, holds=HOLDS | repair)
        return loading.load(shop.path).rules["shop.holds"].digest

    first = digest("first-password")
    assert first == digest("second-password", "127.0.0.1/shop?sslmode=require")
    for elsewhere in ("localhost/shop", "127.0.0.1/shop?options=-csearch_path%3Dother"):
        assert first != digest("first-password", elsewhere)


def test_check_rules_asks_the_source_and_changes_nothing(any_shop):
    shop = any_shop
    shop.hold(1, 2), shop.order(1)
    shop.sql("CREATE INDEX pending ON orders (status)")
    shop.use(holds=RELEASING, orders=ORDERS)
    assert manage("check_rules").out.splitlines() == [
        "shop.holds: 2 rows match.",
        "shop.holds: Warning: No index narrows it down, so each scan reads a whole table.",
        "shop.orders: 1 row matches. The first is worth $40.00.",
        "2 rules checked, with no fault. Nothing was changed.",
    ]
    faults = {
        "no table 'hold', or the user has no grant on it. Did you mean 'holds'?": {"table": "hold"},
        "Unknown column 'Quantity'. Did you mean 'quantity'?": {"show": ["Quantity"]},
        "key: It is not unique": {"key": "sku"},
        "when.'It': shop answered: ": {"when": {"It": "staus = 'held'"}},
        "repair.sql, statement 2: shop answered": sql(RELEASE[0], "DELETE FROM no WHERE id = :id"),
        "Accounting is not configured": {
            "value": ["id", "USD"],
            "payment": {"column": "sku", "is": "paid"},
        },
    }
    shop.use(**{f"r{number}": HOLDS | each for number, each in enumerate(faults.values())})
    lines = manage("check_rules").error.splitlines()[1:]
    for number, (cause, line) in enumerate(zip(faults, lines, strict=True)):
        assert f"shop.r{number}: " in line
        assert cause in line
    assert (shop.ids("held"), shop.released, Finding.objects.count()) == ([1, 2], 0, 0)


def test_check_rules_warns_of_rules_that_are_valid_but_cannot_be_what_was_meant(any_shop):
    shop = any_shop
    shop.hold(1, 2)
    shop.sql("UPDATE holds SET created_at = NULL WHERE id = 2")
    shop.use(
        sound=RELEASING,
        timeless=HOLDS | {"when": {"It": "id = 2"}},
        sweeping=HOLDS | sql(RELEASE[0], "UPDATE stock SET reserved = 0 WHERE sku = 'MUG'"),
    )
    warnings = re.findall(r"(\w+): Warning: (at|repair.*?):", manage("check_rules").out)
    assert warnings == [("timeless", "at"), ("sweeping", "repair.sql, statement 2")]


def test_check_rules_finds_a_missing_grant_and_needs_none_on_unlisted_columns(server_shop):
    shop = server_shop
    reader = shop.user("SELECT (id, sku, quantity, status, created_at) ON holds")
    writer = shop.user("SELECT, UPDATE ON holds", "SELECT ON stock")
    shop.use({"url": reader, "write_url": writer}, holds=RELEASING, orders=ORDERS)
    _, repair, reading = manage("check_rules").error.splitlines()
    assert all(
        word in repair for word in ("shop.holds: repair.sql, statement 2", "denied", "stock")
    )
    assert "shop.orders: " in reading
    assert "denied" in reading or "no grant" in reading


@pytest.mark.slow
@pytest.mark.parametrize("shop", ["postgresql"], indirect=True)
def test_check_rules_names_a_value_of_the_rule_that_a_column_cannot_hold(shop):
    shop.use(holds=HOLDS | {"when": {"It": "quantity = 'many'"}})
    assert 'type integer: "many"' in manage("check_rules").error


def test_a_draft_works_once_its_zone_is_given(any_shop, monkeypatch):
    shop = any_shop
    shop.order(1), shop.order(2), shop.order(3)
    shop.sql("UPDATE orders SET status = 'paid' WHERE id > 1")
    monkeypatch.setenv("SHOP_URL", shop.url)
    draft = manage(
        "draft_rule", "shop", "orders", "--url", "env:SHOP_URL", "--workspace", "acme"
    ).out
    assert shop.url not in draft
    shop.path.write_text(draft)
    passes.install(shop.path)
    assert "`time_zone`" in manage("check_rules").error

    second = manage("draft_rule", "shop", "holds").out
    shop.path.write_text(draft.replace("# time_zone", "time_zone") + second)
    passes.install(shop.path)
    assert manage("check_rules").code == 0
    shop.sweep()
    assert [(each.record_ref, each.stake) for each in open_exceptions()] == [("A-1", 4000)]
    assert "no table 'nothing'" in manage("draft_rule", "shop", "nothing").error
    assert (
        manage("draft_rule", "other", "orders", "--url", shop.url, "--workspace", "acme").code == 2
    )


def test_a_draft_takes_a_column_that_has_times_whatever_its_name_and_type(any_shop):
    shop, time = any_shop, "timestamp" if any_shop.kind == "postgresql" else "datetime"
    shop.sql(
        f"CREATE TABLE carts (id int PRIMARY KEY, invoice_date {time}, updated_by int,"
        " created bigint, total_cents int, total_currency char(3))"
    )
    never = "0000-00-00" if shop.kind == "mysql" else None
    shop.sql("INSERT INTO carts VALUES (1, ?, 7, 1700000000, 1999, 'EUR')", never)
    shop.use()
    rule = tomllib.loads(manage("draft_rule", "shop", "carts").out)["sources"]["shop"]["rules"]
    assert rule["stuck_carts"]["at"] == "created"
    assert rule["stuck_carts"]["value"] == ["total_cents", "total_currency"]


def test_the_demos_shop_has_a_repair_an_approval_and_a_report(shop, sandbox):
    tea_shop = foreign_shop.ForeignShop(shop.folder, sandbox)
    tea_shop.open()
    passes.install(foreign_shop.write_rules(shop.folder))
    assert manage("check_rules").out.count("Warning") == 0
    assert run("tea_shop")["repair_expired_reservations"].done == 10
    kinds = sorted(each.kind for each in open_exceptions())
    assert kinds == ["approval_needed"] * 3 + ["stuck_row"]

    foreign_shop.go_down(shop.folder)
    tea_shop.tick(), run("tea_shop")
    assert len(open_exceptions(kind="service_unavailable")) == 1
    foreign_shop.come_back(shop.folder)
    run("tea_shop")
    assert sorted(each.kind for each in open_exceptions()) == kinds


@pytest.mark.slow
def test_an_installation_with_no_rules_never_imports_sqlalchemy(fresh):
    code = "import django, sys; django.setup(); import sweepconsole.urls"
    code += "; print('sqlalchemy' in sys.modules)"
    env = fresh.env | {"DJANGO_SETTINGS_MODULE": "sweepconsole.settings"}
    assert subprocess.check_output([sys.executable, "-c", code], env=env, text=True) == "False\n"


def test_the_manuals_rules_are_valid(shop, monkeypatch):
    whole, request = re.findall(r"```toml\n(.*?)```", Path("docs/sources.md").read_text(), re.S)
    for name in ("SHOP_URL", "SHOP_WRITE_URL", "SHOP_SECRET"):
        monkeypatch.setenv(name, shop.url if "URL" in name else "the-shops-own-secret")
    for text in (whole, re.sub(r"repair\.sql.*\]\n", request, whole, flags=re.S)):
        shop.path.write_text(text)
        file = loading.load(shop.path)
        assert (file.all_faults, file.names) == ([], ["shop.expired_reservations"])
