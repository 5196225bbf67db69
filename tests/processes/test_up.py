"""The first minutes of a new user, and the mistakes that they can make."""

import json
import os
import signal
import socket
import stat
from pathlib import Path

import psutil
import pytest

from sweepconsole import __version__
from tests.support.installation import status
from tests.support.product import eventually
from tests.support.records.commerce import grant
from tests.support.servers.postgres import free_port

pytestmark = pytest.mark.sqlite  # Most of these bring their own database.


def assert_one_clear_line(ended, cause, code=1):
    assert (ended.code, ended.out) == (code, "")
    assert cause in ended.error
    assert len(ended.error.splitlines()) == 1, ended.error


def test_the_first_start_migrates_sweeps_and_prints_a_password_once(fresh):
    first = fresh.up()
    eventually(lambda: status(f"{first.url}/healthz/sweeps") == 200)
    assert status(f"{first.url}/static/sweeps/console.css") == 200
    first.terminate()
    assert (first.wait(60), fresh.processes()) == (0, [])
    assert stat.S_IMODE((fresh.folder / "home" / "secret_key").stat().st_mode) == 0o600

    second = fresh.up(command="serve")
    assert (len(first.password), second.password) == (24, None)
    assert status(f"{second.url}/healthz") == 200
    assert fresh.manage("export_records").records == []


def up_with_sighup(installation, disposition):
    """`up` would otherwise inherit the suite's disposition, which under `nohup` is to ignore."""
    usual = signal.signal(signal.SIGHUP, disposition)
    try:
        return installation.up()
    finally:
        signal.signal(signal.SIGHUP, usual)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP, signal.SIGKILL])
def test_no_process_is_left_behind(installation, number):
    up = up_with_sighup(installation, signal.SIG_DFL)
    eventually(lambda: status(f"{up.url}/healthz/sweeps") == 200)
    assert len(installation.processes()) > 5
    os.killpg(up.pid, number)  # As a terminal sends it.
    up.wait(60)
    if number == signal.SIGKILL:
        eventually(lambda: not installation.processes())
    assert (installation.processes(), "Traceback" in up.output()) == ([], False)


def test_under_nohup_a_hang_up_stops_nothing(installation):
    up = up_with_sighup(installation, signal.SIG_IGN)
    eventually(lambda: len(installation.processes()) > 1)
    os.killpg(up.pid, signal.SIGHUP)
    eventually(lambda: status(f"{up.url}/healthz/sweeps") == 200)
    assert up.poll() is None


def test_a_stop_during_start_up_leaves_nothing_either(installation):
    up = installation.up()
    eventually(lambda: len(installation.processes()) > 1)
    up.terminate()
    assert (up.wait(60), installation.processes()) == (0, [])


@pytest.mark.sqlite
def test_children_that_are_orphaned_while_they_start_do_not_stay(installation):
    up = installation.up()
    eventually(lambda: len(psutil.Process(up.pid).children()) == 2)
    up.kill()
    eventually(lambda: not installation.processes())


def test_a_web_server_that_dies_is_replaced(installation):
    serve = installation.up(command="serve")
    assert status(f"{serve.url}/healthz") == 200
    [master] = psutil.Process(serve.pid).children()
    master.kill()
    eventually(lambda: "Starting a new one" in serve.output())
    assert status(f"{serve.url}/healthz") == 200


def test_the_wheel_has_every_template_and_static_file_inside_its_app(site):
    for kind in ("templates", "static"):
        ours = {each.relative_to(kind) for each in Path(kind).rglob("*.*")}
        app = {each: each.parts[0].replace("admin", "sweepconsole") for each in ours}
        assert {each for each in ours if not (site / app[each] / kind / each).exists()} == set()


def test_the_wheel_has_the_packs(site):
    packs = {each.name for each in (site / "sweepconsole/sources/packs").iterdir()}
    assert packs == {"medusa-v2.toml", "woocommerce.toml"}


def test_the_installed_demo_keeps_to_its_own_folder_and_really_sweeps_and_fails(fresh, site):
    fresh.command, fresh.env["PYTHONPATH"] = [site / "bin" / "sweepconsole"], str(site)
    fresh.env["DATABASE_URL"] = f"postgres://nobody@127.0.0.1:{free_port()}/real"
    up = fresh.up("--demo")
    eventually(lambda: status(f"{up.url}/healthz/sweeps") == 200)
    assert not (fresh.folder / "home" / "db.sqlite3").exists()
    assert {status(up.url), status(f"{up.url}/static/sweeps/console.css")} == {200}

    def export(*flags):
        demo = {"SWEEPCONSOLE_HOME": str(fresh.folder / "home" / "demo"), "DATABASE_URL": ""}
        return fresh.manage("export_records", *flags, **demo).records

    records = export()
    assert sum(each["type"] == "workspace" for each in records) == 5
    assert {"abandoned", "void", "expired", "fulfilled"} <= {each.get("status") for each in records}
    kinds = {each["kind"] for each in export("--type", "exception")}
    planted = {"record_failed", "stock_drift", "billing_failed", "fulfillment_failed", "refund_due"}
    planted |= {"escalation_blocked", "payment_disputed", "refund_failed"}
    planted |= {"approval_needed", "stuck_row"}  # In the foreign shop.
    assert kinds - {"hold_stranded", "payment_unresolved"} == planted | {"window_expired"}
    assert any(each.get("abandoned") for each in records if each["type"] == "generation")
    assert any(each.get("escalated_at") for each in records if each["type"] == "attention_item")
    eventually(lambda: len(export()) > len(records))
    assert "gave up" not in up.output()


@pytest.mark.parametrize("command", ["up", "serve"])
def test_a_port_in_use_is_one_message_and_nothing_is_written(fresh, command):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        ended = fresh.manage(command, "--port", taken.getsockname()[1])
    assert_one_clear_line(ended, "is already in use")
    assert not (fresh.folder / "home" / "db.sqlite3").exists()


COMMANDS = [
    ["sweep"],
    ["import_records", "-"],
    ["export_records"],
    ["runner"],
    ["serve", "--port=0"],
]


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
def test_a_database_that_is_not_migrated_is_one_message(fresh, command):
    assert_one_clear_line(fresh.manage(*command), "not migrated")


@pytest.mark.parametrize(
    "command", [*COMMANDS, ["up", "--port=0"], ["migrate"], ["changepassword", "admin"]], ids=str
)
def test_a_database_that_is_unreachable_is_one_message_without_its_password(fresh, command):
    ended = fresh.manage(*command, DATABASE_URL=f"postgres://u:hunter2@127.0.0.1:{free_port()}/db")
    assert_one_clear_line(ended, "Cannot use the database")
    assert "hunter2" not in ended.error


def test_a_file_that_is_not_a_database_is_one_message(fresh):
    (fresh.folder / "home").mkdir()
    (fresh.folder / "home" / "db.sqlite3").write_text("not a database" * 100)
    assert_one_clear_line(fresh.manage("sweep"), "file is not a database")
    assert_one_clear_line(fresh.manage("up", "--port=0"), "file is not a database")


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("DATABASE_URL", "mysql://localhost/db"),
        ("DATABASE_URL", "localhost:5432"),
        ("DATABASE_URL", "postgres://localhost:port/db"),
        ("SWEEPCONSOLE_URL", "sweeps.example.com"),
        ("EMAIL_URL", "mail.example.com:25"),
        ("SWEEPCONSOLE_HOME", "/dev/null/home"),
    ],
)
def test_a_bad_setting_is_named(fresh, variable, value):
    assert_one_clear_line(fresh.manage("sweep", **{variable: value}), variable)


def test_the_version_is_the_products(fresh):
    assert fresh.manage("--version").out == f"Sweep Console {__version__}\n"


def test_standard_input_is_imported_and_standard_output_is_only_json(installation):
    assert installation.manage("import_records", "-", stdin=json.dumps(grant())).code == 0
    ended = installation.manage("sweep", "--json")
    assert (ended.code, ended.error) == (0, "")
    assert [each["name"] for each in ended.records[0]["runs"][0]["passes"] if each["done"]] == [
        "expire_grants"
    ]
    assert installation.manage("sweep", "--drain", "--dry-run").code == 2
