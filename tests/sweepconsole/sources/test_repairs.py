"""A SQL repair happens whole and once, or not at all."""

import sys
import threading

import psycopg
import pytest
from django.apps import apps

from sweepconsole.sources.foreign import sessions
from sweepconsole.sources.foreign.repairs import Repairer
from sweepconsole.sources.models import Finding
from sweeps import Unavailable
from sweeps.models import Backoff, Event, Operation, RunLock, SweepException
from tests.support.product import act, in_thread, serve, tune
from tests.support.records.tickets import open_exceptions
from tests.support.shops import APPROVING, PASSWORD, PRIVATE, RELEASE, RELEASING, ago, found

ORDERING = "INSERT INTO orders (id) VALUES (1)"
KILLED_AFTER_THE_COMMIT = """
import os, signal, sys
from sweepconsole.cli import main
import django
os.environ["DJANGO_SETTINGS_MODULE"] = "sweepconsole.settings"
django.setup()
from sweepconsole.sources.foreign.sessions import Session
commit = Session.commit
Session.commit = lambda self: (commit(self), os.kill(os.getpid(), signal.SIGKILL))
main()
"""


def repairing(*statements, **more):
    return RELEASING | {"repair": {"sql": list(statements), **more}}


def everything_stored():
    return str([list(model._base_manager.values()) for model in apps.get_models()])


def repaired():
    return {each.record_ref: each.payload for each in Event.objects.filter(kind="finding.repaired")}


def test_a_repair_runs_once_keeps_the_old_values_and_a_bad_row_stops_no_other(any_shop, caplog):
    shop = any_shop
    shop.hold(1, sku="DRIFTED"), shop.hold(2), shop.hold(3, minutes=5)
    urls = {}
    if shop.server:
        reading, writing = (
            ["SELECT ON holds"],
            [f"SELECT, UPDATE ON {t}" for t in ("holds", "stock")],
        )
        urls = {"url": shop.user(*reading), "write_url": shop.user(*writing)}
    shop.use(urls, holds=RELEASING)
    shop.sweep(), shop.sweep()
    assert (shop.ids("held"), shop.released) == ([1, 3], 1)
    assert repaired()["2"]["old"] == {"holds.status": "held", "stock.reserved": "1000"}
    [failure] = open_exceptions()
    assert (failure.record_ref, "reserved" in failure.message) == ("1", True)
    for secret in (PRIVATE, PASSWORD):
        assert secret not in everything_stored() + caplog.text


def test_no_error_quotes_a_column_that_the_rule_does_not_list(server_shop, caplog):
    shop = server_shop
    shop.hold(1)
    shop.sql("CREATE TABLE mailed (email varchar(80) PRIMARY KEY)")
    shop.sql("INSERT INTO mailed VALUES (?)", PRIVATE)
    twice = repairing(RELEASE[0], "INSERT INTO mailed SELECT email FROM holds WHERE id = :id")
    cast = repairing(
        "UPDATE holds SET status = 'x', quantity = CAST(email AS integer) WHERE id = :id"
    )
    shop.use(twice=twice, cast=cast)
    shop.sweep()
    assert ["not kept" in each.message for each in open_exceptions()] == [True, True]
    assert PRIVATE not in everything_stored() + caplog.text


def test_a_repair_that_changes_too_much_or_does_not_help_is_rolled_back(any_shop):
    shop = any_shop
    shop.hold(1), shop.hold(2, minutes=5)
    shop.use(
        wide=repairing(RELEASE[1], "UPDATE holds SET status = 'released' WHERE sku = :sku"),
        useless=repairing(RELEASE[1]),
    )
    shop.sweep()
    wide, useless = (each.message for each in open_exceptions())
    assert "Statement 2 would change 2 rows" in wide
    assert "would still match" in useless
    assert (shop.ids("held"), shop.released) == ([1, 2], 0)

    shop.use(wide=repairing("UPDATE holds SET status = 'x' WHERE sku = :sku", max_rows=2))
    shop.sweep()
    assert (shop.ids("held"), repaired()["1"]["old"]) == ([], {"holds.status": ["held", "held"]})


def test_the_old_values_of_a_joined_update_are_kept(any_shop):
    shop = any_shop
    shop.hold(1)
    joined = "UPDATE stock AS s SET reserved = reserved - h.quantity FROM holds h"
    joined += " WHERE h.sku = s.sku AND h.id = :id"
    if shop.kind == "mysql":
        joined = "UPDATE stock s JOIN holds h ON h.sku = s.sku SET s.reserved = s.reserved - 1"
        joined += " WHERE h.id = :id"
    shop.use(holds=repairing(joined, RELEASE[0]))
    shop.sweep()
    assert (shop.released, sorted(repaired()["1"]["old"].values())) == (1, ["1000", "held"])


@pytest.mark.sqlite
@pytest.mark.slow
@pytest.mark.parametrize("shop", ["mysql"], indirect=True)
def test_a_value_may_stand_in_a_join_or_a_limit(shop):
    shop.hold(1)
    joined = "UPDATE stock s JOIN holds h ON (h.sku = s.sku AND h.id = :id) SET s.reserved = 999"
    shop.use(holds=repairing(joined, f"{RELEASE[0]} LIMIT :quantity"))
    shop.sweep()
    assert (shop.ids("released"), shop.released) == ([1], 1)


@pytest.mark.sqlite
@pytest.mark.slow
@pytest.mark.parametrize("shop", ["postgresql"], indirect=True)
def test_the_rows_that_a_tables_own_rules_select_are_neither_kept_nor_counted(shop):
    shop.hold(1), shop.hold(2, 3, sku="DRIFTED")
    for name in ("first", "second"):
        shop.sql(f"CREATE RULE {name} AS ON UPDATE TO holds DO ALSO SELECT NEW.email LIMIT 1")
    shop.use(holds=repairing("UPDATE holds SET status = 'released' WHERE sku = :sku", RELEASE[1]))
    shop.sql("UPDATE stock SET reserved = 1000")
    shop.sweep()
    assert repaired()["1"]["old"] == {"holds.status": "held", "stock.reserved": "1000"}
    assert ["would change 2 rows" in each.message for each in open_exceptions()] == [True, True]
    assert (shop.ids("held"), PRIVATE in everything_stored()) == ([2, 3], False)


@pytest.mark.sqlite
@pytest.mark.slow
@pytest.mark.parametrize("shop", ["mysql"], indirect=True)
def test_a_table_that_cannot_roll_back_is_never_written(shop):
    shop.hold(1)
    shop.sql("ALTER TABLE stock ENGINE = MyISAM")
    shop.use(holds=RELEASING)
    assert "could not be rolled back in stock" in shop.sweep()["repair_holds"].note
    assert (shop.ids("held"), shop.released) == ([1], 0)

    # MySQL tells a user nothing about a table on which that user has no grant.
    shop.use({"url": shop.user("SELECT ON holds")}, holds=repairing(RELEASE[1]))
    shop.sweep()
    assert shop.released == 0
    assert "could not be rolled back in stock" in open_exceptions(kind="record_failed")[0].message


def test_a_row_that_the_application_holds_waits_and_then_its_change_wins(server_shop):
    shop = server_shop
    shop.hold(1, 2)
    shop.use(holds=RELEASING)
    shop.sql("BEGIN"), shop.sql("UPDATE holds SET status = 'paid' WHERE id = 1")
    result = shop.sweep()["repair_holds"]
    assert (result.done, result.waiting, Backoff.objects.get().failures) == (1, 1, 0)
    shop.sql("COMMIT")
    shop.sweep()
    assert (shop.ids("paid"), shop.released, open_exceptions()) == ([1], 1, [])


@pytest.mark.parametrize(
    ("condition", "change"),
    [
        ("quantity IN (1, 2)", "UPDATE holds SET quantity = 3"),
        ("NOT EXISTS (SELECT 1 FROM orders WHERE orders.id = holds.id)", ORDERING),
        ("orders_of(id) = 0", ORDERING),
    ],
)
def test_what_the_application_commits_while_a_repair_waits_for_the_row_is_seen(
    server_shop, monkeypatch, condition, change
):
    """A change to another table is seen only by a test that begins after the wait."""
    shop = server_shop
    shop.hold(1)
    kind = "STABLE" if shop.kind == "postgresql" else "READS SQL DATA"
    counting = "RETURN (SELECT count(*) FROM orders WHERE id = n)"
    shop.sql(f"CREATE FUNCTION orders_of(n int) RETURNS int {kind} {counting}")
    shop.use(holds=RELEASING | {"when": RELEASING["when"] | {"It": condition}})
    shop.sql("BEGIN"), shop.sql("SELECT 1 FROM holds WHERE id = 1 FOR UPDATE"), shop.sql(change)
    monkeypatch.setattr(sessions, "LOCK_WAIT_MS", 10_000)
    run, commit = sessions.Session.run, threading.Timer(0.15, shop.sql, ["COMMIT"])

    def commit_during_the_lock(session, statement, values=()):
        if "FOR UPDATE" in statement:
            commit.start()
        return run(session, statement, values)

    monkeypatch.setattr(sessions.Session, "run", commit_during_the_lock)
    shop.sweep()
    commit.join()
    assert (shop.ids("held"), shop.released) == ([1], 0)
    assert Finding.objects.get().conditions["It"] is False


@pytest.mark.sqlite
@pytest.mark.slow
@pytest.mark.parametrize("shop", ["postgresql"], indirect=True)
def test_a_connection_that_the_server_closed_between_runs_delays_no_repair(shop, travel):
    shop.hold(1)
    shop.use(holds=RELEASING)
    shop.sweep()
    ours = "application_name = 'sweepconsole' AND datname = current_database()"
    assert shop.sql(f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE {ours}")
    shop.hold(2)
    travel(minutes=1)
    assert (shop.sweep()["repair_holds"].done, shop.released) == (1, 2)


@pytest.mark.parametrize("most", [1, 2])
def test_a_row_that_shares_a_findings_key_is_not_changed_with_it(any_shop, most):
    shop = any_shop
    shop.hold(1, 2)
    shop.sql("UPDATE holds SET status = 'paid' WHERE id = 2")
    if shop.kind == "postgresql":  # It leaves an index behind that is marked as unique.
        with pytest.raises(psycopg.errors.UniqueViolation):
            shop.sql("CREATE UNIQUE INDEX CONCURRENTLY ON holds (sku)")
    by_sku = repairing("UPDATE holds SET status = 'released' WHERE sku = :sku", max_rows=most)
    shop.use(holds=by_sku | {"key": "sku"})
    shop.sweep()
    assert (shop.ids("held"), shop.ids("paid")) == ([1], [2])
    assert "More than one row has this key" in open_exceptions()[0].message


def test_the_application_and_the_repairs_race_and_each_hold_ends_once(server_shop, monkeypatch):
    shop, ids, started = server_shop, range(1, 61), threading.Event()
    shop.hold(*ids)
    shop.use(holds=RELEASING)
    by_sql = Repairer.by_sql
    monkeypatch.setattr(Repairer, "by_sql", lambda *given: (started.set(), by_sql(*given))[1])

    def pay_for_every_other():
        assert started.wait(30)
        paid = []
        for pk in ids[::-2]:
            cursor = shop.connection.cursor()
            cursor.execute(f"UPDATE holds SET status = 'paid' WHERE id = {pk} AND status = 'held'")
            paid += [pk] * cursor.rowcount
        return paid

    paying = in_thread(pay_for_every_other)
    shop.sweep()
    paid = sorted(paying())
    shop.sweep()
    assert paid
    assert (shop.ids("paid"), shop.ids("held"), shop.released) == (paid, [], 60 - len(paid))
    assert sorted(map(int, repaired())) == shop.ids("released")


@pytest.mark.sqlite
@pytest.mark.slow
@pytest.mark.parametrize("shop", ["postgresql"], indirect=True)
def test_a_row_whose_repair_loses_its_connection_is_no_outage(shop):
    shop.hold(1, 2, 3)
    ending = "CASE WHEN id = 1 THEN pg_terminate_backend(pg_backend_pid()) ELSE true END"
    shop.use(holds=repairing(f"{RELEASE[0]} AND {ending}", RELEASE[1]))
    shop.sweep(), shop.sweep()
    assert (shop.ids("held"), shop.released) == ([1], 2)
    assert not SweepException.objects.filter(kind="service_unavailable").exists()


def test_a_kill_between_their_commit_and_ours_loses_and_doubles_nothing(server_shop, installation):
    shop = server_shop
    shop.hold(1, 2, 3)
    shop.use(holds=RELEASING)
    installation.command = [sys.executable, "-c", KILLED_AFTER_THE_COMMIT]
    ended = installation.manage(
        "sweep", "shop", SWEEPCONSOLE_RULES=str(shop.path), PYTHONPATH=":".join(sys.path)
    )
    assert (ended.code, shop.released, repaired()) == (-9, 1, {}), ended.error
    RunLock.objects.all().delete()
    shop.sweep(), shop.sweep()
    assert (shop.ids("held"), shop.released, open_exceptions()) == ([], 3, [])
    assert {ref: "inferred" in payload for ref, payload in repaired().items()} == {
        "1": True,
        "2": False,
        "3": False,
    }
    assert set(Finding.objects.values_list("status", flat=True)) == {"repaired"}
    assert not Operation.objects.unfinished().exists()


@pytest.fixture
def lose_the_reply(monkeypatch):
    """The next commit at the source happens, but we never hear so."""
    commit = sessions.Session.commit

    def commit_and_drop(session):
        monkeypatch.setattr(sessions.Session, "commit", commit)
        commit(session)
        raise Unavailable("shop dropped the connection.", outage=True)

    monkeypatch.setattr(sessions.Session, "commit", commit_and_drop)


def test_a_lost_reply_is_settled_by_reading_the_row(shop, lose_the_reply):
    shop.hold(1)
    shop.use(holds=RELEASING)
    shop.sweep(), shop.sweep()
    assert (shop.released, repaired()["1"]["inferred"], open_exceptions()) == (1, True, [])


def test_a_call_that_a_changed_rule_leaves_unanswered_goes_to_a_person(shop, lose_the_reply):
    shop.hold(1)
    shop.use(holds=RELEASING)
    shop.sweep()
    shop.use(holds=RELEASING | {"when": {"It is not paid": "status <> 'paid'"}})
    shop.sweep()
    assert sorted(each.kind for each in open_exceptions()) == ["approval_needed", "repair_unknown"]
    assert (shop.released, Operation.objects.unfinished().count()) == (1, 0)


def test_a_row_that_comes_back_is_not_repaired_again_without_a_person(shop, sign_in, travel):
    shop.hold(1, 2)
    shop.use(holds=RELEASING)
    shop.sweep()
    shop.sql("UPDATE holds SET status = 'held' WHERE id = 1")
    travel(days=2)
    shop.sql("UPDATE holds SET status = 'held', created_at = ? WHERE id = 2", ago(hours=1))
    shop.sweep(), shop.sweep()
    [waiting] = open_exceptions()
    assert (waiting.record_ref, "matches again" in waiting.message) == ("1", True)
    assert (shop.ids("held"), shop.released) == ([1], 3)  # The second was held anew, much later.

    act(sign_in("operator"), Finding.objects.get(closed_at=None), "Approve")
    serve("shop")
    assert (shop.ids("held"), open_exceptions()) == ([], [])


def test_the_brake_holds_automatic_repairs_and_not_approved_ones(shop, sign_in):
    shop.hold(*range(101))
    shop.use(holds=RELEASING)
    assert shop.sweep()["repair_holds"].status == "braked"
    assert ([each.kind for each in open_exceptions()], shop.released) == (["brake_held"], 0)

    shop.sql("DELETE FROM holds WHERE id > 2")
    tune("shop.repair_holds", brake_floor=1)
    shop.use(holds=APPROVING)
    shop.sweep()
    client = sign_in("operator")
    draft = client.post("/bulk/new/", {"verb": "approve", "query": ""})["Location"]
    client.post(f"{draft}start/", {"note": "Checked"})
    serve("housekeeping"), serve("shop")
    assert (shop.released, open_exceptions()) == (3, [])
    assert {each["approved_by"] for each in repaired().values()} == {client.user.username}


@pytest.mark.parametrize("change", ["rule", "row", "row, after the scan"])
def test_an_approval_is_void_once_what_was_approved_has_changed(shop, sign_in, meanwhile, change):
    shop.hold(1)
    shop.use(holds=APPROVING)
    shop.sweep()
    finding = Finding.objects.get()
    assert act(sign_in("operator"), finding, "Approve").startswith("Approved.")
    if change == "rule":
        shop.use(holds=APPROVING | {"repair": {"sql": RELEASE[::-1]}})
    elif change == "row":
        shop.sql("UPDATE holds SET quantity = 500")
    else:
        meanwhile(lambda: shop.sql("UPDATE holds SET quantity = 500"))
        shop.sweep()
        assert Finding.objects.get().status == "replaced"
    shop.sweep()
    assert (shop.ids("held"), shop.released) == ([1], 0)
    [again] = open_exceptions(kind="approval_needed")
    assert (again.record_id != str(finding.pk), found(approved_at=None)) == (True, ["1"])
    assert "no longer applies" in act(sign_in("operator"), finding, "Approve")


def test_an_automatic_repair_uses_the_values_that_it_locked(shop, meanwhile):
    shop.hold(1)
    shop.use(holds=RELEASING)
    meanwhile(lambda: shop.sql("UPDATE holds SET quantity = 5"))
    shop.sweep()
    assert shop.released == 5


@pytest.mark.sqlite
def test_a_row_that_only_the_reader_sees_goes_to_a_person(shop):
    """As with row-level security on the writer, or a `write_url` of another database."""
    shop.sql("VACUUM INTO ?", str(shop.folder / "staging.db"))
    shop.hold(1)
    shop.use({"write_url": "sqlite:///staging.db"}, holds=RELEASING)
    shop.sweep(), shop.sweep()
    [failure] = open_exceptions(kind="record_failed")
    assert "not through `write_url`" in failure.message
    assert Finding.objects.get().status == "open"


@pytest.mark.sqlite
def test_a_row_that_is_deleted_before_its_repair_says_so(shop, meanwhile):
    shop.hold(1)
    shop.use(holds=RELEASING)
    meanwhile(lambda: shop.sql("DELETE FROM holds"))
    shop.sweep()
    assert (Finding.objects.get().conditions, shop.released) == ({"The row exists": False}, 0)
