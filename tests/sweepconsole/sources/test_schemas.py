"""Tables as applications really make them, on each kind of server."""

from datetime import UTC, datetime, timedelta
from uuid import UUID
from zoneinfo import ZoneInfo

import pytest
from django.utils import timezone

from sweepconsole.sources import scanning
from sweepconsole.sources.foreign.columns import Kind
from sweepconsole.sources.foreign.times import Clock
from sweepconsole.sources.models import Finding
from sweeps.models import Event
from tests.support.records.tickets import open_exceptions
from tests.support.shops import HOLDS, ago, found


@pytest.fixture(autouse=True)
def small_pages(monkeypatch):
    monkeypatch.setattr(scanning, "PAGE", 2)


def test_reserved_names_a_composite_key_and_odd_conditions_are_paged_and_repaired(any_shop):
    shop, q = any_shop, "`" if any_shop.kind == "mysql" else '"'
    schema = "main" if shop.kind == "sqlite" else f"Other_{shop.name}"
    if shop.kind != "sqlite":
        shop.sql(f'CREATE SCHEMA "{schema}"')
    table = f'"{schema}"."Order"'
    shop.sql(
        f'CREATE TABLE {table} ("Group" varchar(20), "select" int, "50%" varchar(40),'
        ' PRIMARY KEY ("Group", "select"))'
    )
    keys = [("a", 1), ("a", 2), ("a", 10), ("b'; %s :x", 1), ("é", 3)]
    for key in keys:
        shop.sql(f"INSERT INTO {table} VALUES (?, ?, '100% at 10:30; :x')", *key)
    shop.sql(f"INSERT INTO {table} VALUES ('a', 3, 'other')")
    rule = {
        "table": f"{schema}.Order",
        "key": ["Group", "select"],
        "show": "50%",
        "when": {
            "Text": "\"50%\" LIKE '100% at 10:30; :x' -- it's a remark".replace('"', q),
            "Subquery": 'EXISTS (SELECT 1 FROM stock WHERE "Order"."select" % 1 = 0)'.replace(
                '"', q
            ),
        },
        "repair": {
            "sql": f'UPDATE {table} SET "50%" = \'0%\' WHERE "Group" = :Group'
            ' AND "select" = :select;'.replace('"', q)
        },
    }
    shop.use(odd=rule)
    shop.sweep()
    assert found() == sorted(f"{group} / {number}" for group, number in keys)

    shop.sql(f'DELETE FROM {table} WHERE "select" = 10')
    shop.sweep()
    assert Finding.objects.get(status="cleared").conditions == {"The row exists": False}

    shop.use(odd=rule | {"mode": "automatic"})
    assert shop.sweep()["repair_odd"].done == 4
    assert sorted(shop.sql(f'SELECT "50%" FROM {table}')) == [("0%",)] * 4 + [("other",)]
    old = Event.objects.filter(kind="finding.repaired").first().payload["old"]
    assert old == {f"{schema}.Order.50%": "100% at 10:30; :x"}


def test_a_key_that_is_an_enum_is_paged_without_losing_rows(server_shop):
    shop, kinds = server_shop, "ENUM ('zinc', 'mica', 'alum')"
    if shop.kind == "postgresql":
        shop.sql(f"CREATE TYPE ore AS {kinds}")
    type_ = "ore" if shop.kind == "postgresql" else kinds
    shop.sql(f"CREATE TABLE bins (ore {type_}, n int, PRIMARY KEY (ore, n))")
    for ore in ("zinc", "mica", "alum"):
        shop.sql(f"INSERT INTO bins VALUES ('{ore}', 1), ('{ore}', 2)")
    shop.use(bins={"table": "bins", "key": ["ore", "n"], "when": {"Any": "n > 0"}})
    shop.sweep()
    assert len(found()) == 6


def test_a_key_that_would_not_find_its_row_again_is_refused(server_shop):
    shop = server_shop
    shop.sql("CREATE TABLE sizes (width float(24) PRIMARY KEY, n int)")
    shop.sql("INSERT INTO sizes VALUES (1.1, 1)")
    shop.use(sizes={"table": "sizes", "key": "width", "when": {"Any": "n > 0"}})
    assert "cannot be found again by 'width'" in shop.sweep()["report_sizes"].note


def test_uuid_and_binary_keys_survive_being_stored(any_shop):
    shop = any_shop
    is_uuid = shop.kind == "postgresql"
    type_ = {"postgresql": "uuid", "mysql": "binary(16)", "sqlite": "blob"}[shop.kind]
    shop.sql(f"CREATE TABLE locks (id {type_} PRIMARY KEY, taken int)")
    for number in range(3):
        key = UUID(int=number * 2**127 // 2 + 255)
        shop.sql("INSERT INTO locks VALUES (?, 1)", key if is_uuid else key.bytes)
    repair = {"sql": "DELETE FROM locks WHERE id = :id"}
    rule = {"table": "locks", "key": "id", "when": {"Taken": "taken = 1"}, "repair": repair}
    shop.use(locks=rule | {"mode": "automatic"})
    assert shop.sweep()["repair_locks"].done == 3
    assert shop.sql("SELECT * FROM locks") == []


def test_unix_times_are_read_in_any_unit_and_a_missing_time_is_never_due(any_shop):
    shop, now = any_shop, int(timezone.now().timestamp())
    shop.sql("CREATE TABLE jobs (id int PRIMARY KEY, started bigint)")
    old, young = now - 7200, now - 60
    times = [old, old * 1000, old * 10**6, young, young * 1000, young * 10**6, None, 0, 20240101]
    for row in enumerate(times):
        shop.sql("INSERT INTO jobs VALUES (?, ?)", *row)
    shop.use(
        {"time_zone": None}, jobs={"table": "jobs", "key": "id", "at": "started", "after": "1h"}
    )
    shop.sweep()
    assert found() == ["0", "1", "2"]
    [skipped] = open_exceptions(kind="rows_skipped")
    assert "1 row whose 'started' is not a time" in skipped.message


def test_a_time_with_no_zone_is_never_guessed(any_shop):
    shop = any_shop
    shop.hold(1, minutes=8 * 60 - 120)  # In Los Angeles, it lies in the future.
    shop.hold(2, minutes=10 * 60)
    shop.use({"time_zone": None}, holds=HOLDS)
    assert "`time_zone`" in shop.sweep()["report_holds"].note
    assert found() == []

    shop.use({"time_zone": "America/Los_Angeles"}, holds=HOLDS)
    shop.sweep()
    assert found() == ["2"]
    assert open_exceptions(kind="pass_failed") == []


def test_a_time_with_a_zone_needs_none_and_ignores_the_sources(server_shop):
    shop = server_shop
    type_ = "timestamptz" if shop.kind == "postgresql" else "timestamp NULL"
    shop.sql(f"CREATE TABLE jobs (id int PRIMARY KEY, at {type_})")
    suffix, never = ("+00", "infinity") if shop.kind == "postgresql" else ("", "0000-00-00")
    for row in enumerate([ago(minutes=70) + suffix, ago(minutes=50) + suffix, never]):
        shop.sql("INSERT INTO jobs VALUES (?, ?)", *row)
    for zone in (None, "Asia/Tokyo", "America/Los_Angeles"):
        shop.use(
            {"time_zone": zone}, jobs={"table": "jobs", "key": "id", "at": "at", "after": "1h"}
        )
        assert not shop.sweep()["report_jobs"].pass_failed
        assert found() == ["0"]


def test_sql_that_uses_the_clock_on_a_local_time_of_any_table_needs_the_zone(any_shop):
    shop, over = any_shop, "created_at < CURRENT_TIMESTAMP"
    holds, stock = {"table": "holds", "key": "id"}, {"table": "stock", "key": "sku"}
    stamping = {
        "sql": "UPDATE holds SET status = '', created_at = CURRENT_TIMESTAMP WHERE id = :id"
    }
    shop.use(
        {"time_zone": None},
        own=holds | {"when": {"Over": over}},
        other=stock | {"when": {"Over": f"EXISTS (SELECT 1 FROM holds WHERE {over})"}},
        written=holds | {"when": HOLDS["when"], "repair": stamping, "mode": "automatic"},
        unrelated=holds | {"when": {"Always": "CURRENT_TIMESTAMP IS NOT NULL"}},
    )
    failed = {name: each.note for name, each in shop.sweep().items() if each.pass_failed}
    assert list(failed) == ["report_own", "report_other", "repair_written"]
    assert all("'created_at' have no zone" in note for note in failed.values())


@pytest.mark.sqlite
@pytest.mark.slow
@pytest.mark.parametrize("shop", ["mysql"], indirect=True)
def test_a_mysql_time_of_day_is_kept_as_mysql_writes_it(shop):
    shop.sql("CREATE TABLE slots (at time(6) PRIMARY KEY, taken int)")
    slots = ["-01:30:00", "09:00:00.250000", "25:10:00"]
    for each in slots:
        shop.sql("INSERT INTO slots VALUES (?, 1)", each)
    repair = {"repair": {"sql": "DELETE FROM slots WHERE at = :at"}, "mode": "automatic"}
    shop.use(slots={"table": "slots", "key": "at", "when": {"Taken": "taken = 1"}, **repair})
    shop.sweep()
    assert sorted(Finding.objects.values_list("ref", flat=True)) == slots
    assert shop.sql("SELECT * FROM slots") == []


@pytest.mark.sqlite
def test_sqlites_mixed_formats_are_compared_as_times(shop):
    def formats(moment):
        berlin = moment.astimezone(ZoneInfo("Europe/Berlin"))
        return [
            f"{berlin:%Y-%m-%d %H:%M:%S}",
            f"{berlin:%Y-%m-%dT%H:%M:%S.%f}",
            f"{moment:%Y-%m-%dT%H:%M:%S}Z",
            f"{moment:%Y-%m-%d %H:%M:%S}.000 +00:00",
            f"{moment:%Y-%m-%d %H:%M:%S} UTC",
            moment.astimezone(ZoneInfo("Pacific/Auckland")).isoformat(),
            f"{moment.astimezone(ZoneInfo('Pacific/Honolulu')):%Y-%m-%d %H:%M:%S%z}",
            int(moment.timestamp()),
            moment.timestamp() / 86400 + 2440587.5,
        ]

    now = datetime(2027, 1, 15, 12, tzinfo=UTC)
    old, young = formats(now - timedelta(minutes=31)), formats(now - timedelta(minutes=29))
    for row in enumerate([*old, *young, "last Tuesday", ""]):
        shop.sql("INSERT INTO holds (id, status, created_at) VALUES (?, 'held', ?)", *row)
    shop.use({"time_zone": "Europe/Berlin"}, holds=HOLDS)
    shop.sweep(at=now)
    assert found() == [str(number) for number in range(len(old))]
    assert "1 row whose" in open_exceptions(kind="rows_skipped")[0].message


@pytest.mark.sqlite
@pytest.mark.parametrize(
    ("local", "latest"),
    [("2026-10-25 02:30:00", "2026-10-25 01:30"), ("2026-03-29 02:30:00", "2026-03-29 01:30")],
)
def test_a_time_in_a_clock_change_counts_as_the_later_moment(local, latest):
    clock = Clock("at", "at", Kind.LOCAL_TIME, "mysql", ZoneInfo("Europe/Berlin"))
    assert clock.read(local) == datetime.fromisoformat(f"{latest}Z")


@pytest.mark.sqlite
def test_odd_rows_stop_no_others(shop):
    shop.sql("CREATE TABLE notes (name text UNIQUE, body text, total numeric, currency text)")
    rows = [(None, "", 1, "USD"), ("nul\0", "\0", 40, "usd"), ("x" * 9000, "", "many", None)]
    for row in rows:
        shop.sql("INSERT INTO notes VALUES (?, ?, ?, ?)", *row)
    shop.sql("INSERT INTO notes VALUES ('bytes', CAST(x'ff41' AS text), 9e99, 'USD')")
    named = {"show": ["body"], "value": ["total", "currency"]}
    shop.use(notes={"table": "notes", "key": "name", "when": {"Any": "1 = 1"}, **named})
    assert shop.sweep()["report_notes"].done == 3
    assert dict(Finding.objects.values_list("ref", "amount")) == {
        "nul\\x00": 4000,
        "x" * 200: None,
        "bytes": None,
    }
    assert "1 row whose key is NULL" in open_exceptions(kind="rows_skipped")[0].message


@pytest.mark.sqlite
def test_rows_that_share_a_key_are_not_hidden_behind_one_finding(shop):
    shop.hold(1, 2), shop.hold(3, sku="DRIFTED"), shop.hold(4, sku="DRIFTED")
    shop.use(holds=HOLDS | {"key": "sku"})
    shop.sweep()
    assert "2 rows whose key is not unique" in open_exceptions(kind="rows_skipped")[0].message


def test_a_view_can_be_reported_but_not_repaired_by_sql(any_shop):
    shop = any_shop
    shop.hold(1)
    shop.sql("CREATE VIEW held AS SELECT sku, count(*) AS n FROM holds GROUP BY sku")
    rule = {"table": "held", "key": "sku", "when": {"Any": "n > 0"}}
    repair = {"repair": {"sql": "DELETE FROM holds WHERE sku = :sku"}, "mode": "automatic"}
    shop.use(seen=rule, changed=rule | repair)
    assert "must be no view" in shop.sweep()["repair_changed"].note
    assert (found(), shop.ids("held")) == (["MUG"], [1])


def test_a_rows_values_are_never_read_as_sql(any_shop):
    shop = any_shop
    notes = ["'); DELETE FROM notes; --", "\\'; %s %% :id $1 $$ */", "", None]
    shop.sql("CREATE TABLE notes (id int PRIMARY KEY, note text, copy text, n int)")
    for pk, note in enumerate(notes, 1):
        shop.sql("INSERT INTO notes VALUES (?, ?, 'none', ?)", pk, note, -pk)
    repair = {"sql": "UPDATE notes SET copy = :note, n = 10-:n WHERE id = :id"}
    rule = {"table": "notes", "key": "id", "when": {"Negative": "n < 0"}, "show": ["note", "n"]}
    shop.use(notes=rule | {"repair": repair, "mode": "automatic"})
    shop.sweep()
    copies = shop.sql("SELECT copy, n FROM notes ORDER BY id")
    assert [*map(tuple, copies)] == [(note, 10 + pk) for pk, note in enumerate(notes, 1)]


def test_a_decimal_with_no_fraction_is_not_divided_as_an_integer(server_shop):
    shop = server_shop
    shop.sql("CREATE TABLE fees (id int PRIMARY KEY, total numeric(10), share numeric(10, 2))")
    shop.sql("INSERT INTO fees VALUES (1, 10, NULL), (2, -10, NULL)")
    repair = {"sql": "UPDATE fees SET share = :total / 4 WHERE id = :id"}
    rule = {"table": "fees", "key": "id", "when": {"Unshared": "share IS NULL"}, "show": "total"}
    shop.use(fees=rule | {"repair": repair, "mode": "automatic"})
    shop.sweep()
    assert shop.sql("SELECT share FROM fees ORDER BY id") == [(2.5,), (-2.5,)]


@pytest.mark.sqlite
@pytest.mark.slow
@pytest.mark.parametrize("shop", ["postgresql"], indirect=True)
def test_text_of_an_undeclared_encoding_asks_for_it_and_then_is_read(shop):
    name = f"{shop.name}_ascii"
    shop.sql(f"CREATE DATABASE {name} ENCODING SQL_ASCII TEMPLATE template0")
    with shop.connect(name) as theirs:
        theirs.execute(r"CREATE TABLE towns AS SELECT 1 AS id, E'K\xf6ln' AS name")
    url = shop.server.url("postgres", name)
    rule = {"table": "towns", "key": "id", "ref": "name", "when": {"Any": "id > 0"}}
    shop.use({"url": url}, towns=rule)
    assert "?client_encoding=latin1" in shop.sweep()["report_towns"].note
    shop.use({"url": f"{url}?client_encoding=latin1"}, towns=rule)
    shop.sweep()
    assert found() == ["Köln"]
