"""A scan keeps the findings true, and nothing that goes wrong in one closes a finding."""

import pytest
from django.db import connection

from sweepconsole.sources import passes, scanning
from sweepconsole.sources.models import Finding, Scan
from sweeps.models import Backoff, Event, SweepException, Workspace
from tests.support.product import manage, run, tune
from tests.support.records.tickets import WorkspaceFactory, open_exceptions
from tests.support.shops import HOLDS, PASSWORD, RELEASING, found


def kinds():
    return sorted(each.kind for each in open_exceptions())


def test_a_rule_only_reports_and_its_finding_closes_when_the_row_is_put_right(shop):
    shop.hold(1, 2), shop.hold(3, minutes=5)
    shop.use(holds=RELEASING | {"mode": None, "about": "Holds that were forgotten."})
    shop.sweep()
    assert [(each.kind, each.record_ref, each.message) for each in open_exceptions()] == [
        ("stuck_row", ref, "Holds that were forgotten.") for ref in "12"
    ]
    assert shop.ids("held") == [1, 2, 3]

    shop.sql("UPDATE holds SET status = 'paid' WHERE id = 1")
    shop.sql("UPDATE holds SET quantity = 7 WHERE id = 2")
    shop.sweep()
    first, second = Finding.objects.order_by("ref")
    assert (first.status, first.conditions) == (
        "cleared",
        {"It is held": False, "It is old enough": True},
    )
    assert (second.status, second.columns["quantity"]) == ("open", 7)
    assert [each.record_ref for each in open_exceptions()] == ["2"]


def test_a_scan_that_finds_nothing_new_writes_no_finding_and_no_event(shop):
    shop.hold(1, 2, 3)
    shop.use(holds=HOLDS)
    shop.sweep()
    written = []

    def watch(execute, sql, *more):
        written.extend([sql] * sql.startswith(("INSERT", "UPDATE", "DELETE")))
        return execute(sql, *more)

    with connection.execute_wrapper(watch):
        shop.sweep()
    assert any("sources_scan" in sql for sql in written)
    assert [sql for sql in written if "sources_finding" in sql or "sweeps_event" in sql] == []


def test_a_scan_that_is_cut_short_closes_nothing_and_goes_on_in_the_next_run(shop, monkeypatch):
    shop.hold(*range(1, 8))
    shop.use(holds=HOLDS)
    shop.sweep()
    shop.sql("DELETE FROM holds WHERE id = 1")
    shop.hold(8)
    monkeypatch.setattr(scanning, "PAGE", 3)
    shop.sweep(stopping=lambda: True)
    assert found() == list("1234567")
    assert Scan.objects.get().position["after_key"] == "[4]"
    shop.sweep()
    assert (found(), Scan.objects.get().position) == (list("2345678"), None)


def test_scans_that_never_get_their_time_still_get_through_the_table(shop, monkeypatch):
    shop.hold(*range(1, 6))
    shop.use(holds=HOLDS)
    monkeypatch.setattr(scanning, "PAGE", 2)
    monkeypatch.setattr("sweeps.engine.run.budget.SHARE", 0)
    for _ in range(5):
        shop.sweep(drain=False)
    assert found() == list("12345")


def test_an_observing_workspace_is_scanned_and_a_paused_sweep_is_not(shop):
    shop.hold(1)
    shop.use(holds=RELEASING)
    Workspace.objects.update(observing=True)
    result = shop.sweep()["repair_holds"]
    assert (result.status, result.due, shop.ids("held")) == ("observing", 1, [1])

    shop.hold(2)
    for name in ("repair", "approve"):
        tune(f"shop.{name}_holds", mode="paused")
    shop.sweep()
    assert found() == ["1"]


def test_a_dry_run_scans_and_keeps_nothing_even_of_a_changed_rule(shop):
    shop.hold(1)
    shop.use(holds=HOLDS)
    shop.sweep()
    shop.hold(2), shop.hold(3, minutes=5)
    shop.use(holds=RELEASING)
    before = list(Finding.objects.values()), list(Scan.objects.values()), Event.objects.count()
    assert "Oldest first: '1', '2'\n" in manage("sweep", "shop", "--dry-run").out
    assert "'3'" in manage("sweep", "shop", "--dry-run", "--at", "2099-01-01").out
    assert (
        list(Finding.objects.values()),
        list(Scan.objects.values()),
        Event.objects.count(),
    ) == before
    assert (kinds(), shop.ids("held")) == (["stuck_row"], [1, 2, 3])


def test_an_unreachable_source_is_one_outage_and_closes_no_finding(shop, sign_in, configure):
    configure(METRICS_TOKEN="a-token-for-the-metrics")
    shop.hold(1)
    shop.use(first=HOLDS, second=HOLDS)
    shop.sweep()
    file = shop.folder / "shop.db"
    file.rename(shop.folder / "away.db")
    for _ in range(2):
        assert {each.status for each in shop.sweep().values()} == {"skipped"}
    outage = SweepException.objects.exclude(kind="stuck_row").get()
    assert (outage.subject, outage.workspace.slug, outage.is_open) == (
        "shop is unavailable",
        "acme",
        True,
    )
    assert (found(), file.exists()) == (["1", "1"], False)
    assert "shop, every minute: outage" in manage("sweep", "--list").out
    client = sign_in("operator")
    assert "shop is unavailable" in client.get("/sources/").text
    assert ">Retry<" in client.get(outage.get_absolute_url()).text
    metrics = client.get("/metrics", headers={"Authorization": "Bearer a-token-for-the-metrics"})
    assert 'sweeps_service_up{service="shop"} 0.0' in metrics.text

    (shop.folder / "away.db").rename(file)
    shop.sweep()
    assert kinds() == ["stuck_row"] * 2


def test_an_outage_that_only_a_repair_meets_is_the_same_one_and_outlasts_a_good_scan(shop):
    shop.hold(1, 2, 3, 4)
    file, copy = shop.folder / "shop.db", shop.folder / "primary.db"
    shop.use({"write_url": f"sqlite:///{copy}"}, holds=RELEASING)
    shop.sweep(), shop.sweep()
    file.rename(shop.folder / "away.db")
    shop.sweep()
    (shop.folder / "away.db").rename(file)
    shop.sweep()
    outage = SweepException.objects.get()
    assert (outage.kind, outage.is_open, copy.exists()) == ("service_unavailable", True, False)
    assert not Backoff.objects.filter(failures__gt=0).exists()

    copy.symlink_to(file)
    shop.sweep()
    assert (kinds(), shop.released) == ([], 4)
    assert not Event.objects.filter(payload__inferred=True).exists()


def test_a_refused_login_is_an_outage_that_does_not_repeat_its_password(server_shop, caplog):
    url = server_shop.user().replace("user_", "nobody_")
    server_shop.use({"url": url}, holds=HOLDS)
    server_shop.sweep()
    [outage] = open_exceptions(kind="service_unavailable")
    assert "Access denied" in outage.message or "does not exist" in outage.message
    assert PASSWORD not in outage.message + outage.attempts.get().traceback + caplog.text


def test_a_connection_that_the_server_dropped_while_idle_is_no_outage(server_shop):
    shop = server_shop
    shop.use(holds=HOLDS)
    shop.sweep()
    if shop.kind == "postgresql":
        ours = "application_name = 'sweepconsole' AND datname = current_database()"
        assert shop.sql(
            f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE {ours}"
        )
    else:
        others = "db = DATABASE() AND id <> CONNECTION_ID()"
        [(pk,)] = shop.sql(f"SELECT id FROM information_schema.processlist WHERE {others}")
        shop.sql(f"KILL {pk}")
    shop.hold(1)
    shop.sweep()
    assert kinds() == ["stuck_row"]


@pytest.mark.sqlite
@pytest.mark.slow
@pytest.mark.parametrize("shop", ["postgresql"], indirect=True)
def test_a_rule_whose_query_loses_its_connection_is_no_outage_and_stops_no_other(shop):
    """As when a proxy or a watchdog ends long queries."""
    shop.hold(1)
    ended = HOLDS | {"when": {"It": "pg_terminate_backend(pg_backend_pid())"}}
    shop.use(before=HOLDS, ended=ended, after=HOLDS)
    shop.sweep(), shop.sweep()
    assert found(rule="shop.before") == found(rule="shop.after") == ["1"]
    failure = SweepException.objects.exclude(kind="stuck_row").get()
    assert (failure.kind, failure.record_id) == ("pass_failed", "shop.ended")
    assert "dropped the connection" in failure.message


def test_a_condition_cannot_write_or_run_for_ever(server_shop):
    shop = server_shop
    shop.hold(1)
    if shop.kind == "postgresql":
        body = "LANGUAGE sql AS 'UPDATE stock SET reserved = 0; SELECT 1'"
        slow = "pg_sleep(20) IS NULL"
    else:
        body = "BEGIN UPDATE stock SET reserved = 0; RETURN 1; END"
        slow = "(SELECT count(*) FROM seq_1_to_9000000000 WHERE seq % 7 = id) > 0"
    shop.sql(f"CREATE FUNCTION wipe() RETURNS int {body}")
    writes, waits = (HOLDS | {"when": {"It": sql}} for sql in ("wipe() = 1", slow))
    shop.use({"timeout": "1 second"}, writes=writes, waits=waits, good=HOLDS)
    results = shop.sweep()
    assert "may only read" in results["report_writes"].note
    assert "took over 1 s" in results["report_waits"].note
    assert (shop.released, found(rule="shop.good")) == (0, ["1"])


@pytest.mark.sqlite
def test_a_query_on_sqlite_is_timed_out_too(shop):
    shop.hold(1)
    endless = "(WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n)"
    shop.use({"timeout": "1 second"}, holds=HOLDS | {"when": {"It": endless}})
    assert "took over 1 s" in shop.sweep()["report_holds"].note


@pytest.mark.parametrize("fault", [{"show": ["gone"]}, {"mdoe": "approve"}])
def test_a_broken_rule_keeps_its_findings_and_stops_no_other(shop, fault):
    shop.hold(1)
    shop.use(first=HOLDS, second=HOLDS)
    shop.sweep()
    shop.hold(2)
    shop.use(first=HOLDS | fault, second=HOLDS)
    assert manage("sweep", "shop").code == 1
    assert (found(rule="shop.first"), found(rule="shop.second")) == (["1"], ["1", "2"])
    [failure] = open_exceptions(kind="pass_failed")
    assert failure.workspace.slug == "acme"
    assert "'gone'" in failure.message or "Did you mean 'mode'?" in failure.message

    shop.use(first=HOLDS, second=HOLDS)
    shop.sweep()
    assert (kinds(), Finding.objects.count()) == (["stuck_row"] * 4, 4)


def test_a_renamed_or_moved_rule_leaves_nothing_behind(shop):
    shop.hold(1, sku="DRIFTED")
    shop.use(old=RELEASING)
    shop.sweep()
    assert kinds() == ["record_failed"]
    shop.use(new=HOLDS)
    shop.sweep()
    assert [each.pass_name for each in open_exceptions()] == ["shop.report_new"]
    assert (Backoff.objects.count(), Scan.objects.get().rule) == (0, "shop.new")

    WorkspaceFactory(slug="bolt")
    shop.use({"workspace": "bolt"}, new=HOLDS)
    shop.sweep()
    assert [each.workspace.slug for each in open_exceptions()] == ["bolt"]
    assert (found(workspace__slug="acme"), found(workspace__slug="bolt")) == ([], ["1"])


def test_a_removed_source_is_forgotten_and_pruned_but_an_unreadable_file_is_not(shop, travel):
    shop.hold(1)
    shop.use(holds=HOLDS)
    shop.sweep()
    (shop.folder / "shop.db").unlink()
    shop.sweep()
    shop.path.write_text("[sources.shop")
    passes.install(shop.path)
    travel(hours=1)
    run("housekeeping")
    assert kinds() == ["pass_failed", "service_unavailable", "stuck_row"]
    assert "not valid TOML" in open_exceptions(kind="pass_failed")[0].message

    passes.install("")
    run("housekeeping")
    assert (kinds(), found(), Scan.objects.count(), Finding.objects.count()) == ([], [], 0, 1)
    travel(days=91)
    run("housekeeping")
    assert Finding.objects.count() == 0


def test_a_process_stops_using_a_rule_as_soon_as_the_file_changes_it(shop):
    shop.hold(1)
    shop.use(holds=RELEASING, same=HOLDS)
    shop.write(holds=RELEASING | {"mode": "report"}, same=HOLDS)
    results = shop.sweep()
    assert "restart the runner" in results["repair_holds"].note
    assert (shop.ids("held"), results["report_same"].done) == ([1], 1)


@pytest.mark.sqlite
@pytest.mark.parametrize("edited", ["mode = report", "[sources.other]"])
def test_a_rule_is_stopped_by_an_edit_that_has_a_fault_too(shop, edited):
    shop.hold(1)
    shop.use(holds=RELEASING)
    shop.path.write_text(edited)
    assert "check_rules" in shop.sweep()["repair_holds"].note
    assert shop.ids("held") == [1]


def test_a_source_whose_workspace_does_not_exist_says_so(shop):
    shop.use({"workspace": "acne"}, holds=HOLDS)
    assert "Did you mean 'acme'?" in shop.sweep()["report_holds"].note
    shop.use(holds=HOLDS)
    shop.sweep()
    assert kinds() == []
