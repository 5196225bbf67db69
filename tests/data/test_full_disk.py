"""A disk that fills up stops the work with a clear error, and spoils and blames nothing.

`max_page_count` makes SQLite itself fail as it does on a full disk. The runner is in
tests/processes/test_sqlite.py.
"""

import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pytest
from django.db import connection

from commerce.models import Grant
from sweeps.models import Backoff, Event, Schedule, SweepException
from tests.support.api import refused
from tests.support.product import load, manage, try_import
from tests.support.records.commerce import assert_stock_is_conserved, cart, counters, grant, stock
from tests.support.records.tickets import WorkspaceFactory


def pragma(text):
    return connection.cursor().execute(f"PRAGMA {text}").fetchone()[0]


@contextmanager
def room_for(pages):
    connection.cursor().execute("VACUUM")  # Free pages would be room too.
    usual = pragma("max_page_count")
    pragma(f"max_page_count = {pragma('page_count') + pages}")
    try:
        yield
    finally:
        pragma(f"max_page_count = {usual}")
    assert pragma("integrity_check") == "ok"


@pytest.mark.sqlite
def test_wherever_a_sweep_runs_out_of_room_no_record_is_blamed_and_the_next_run_finishes():
    load(stock(on_hand=1000), *(cart(f"c{n}") for n in range(1000)))
    for pages in (0, 4, 16, 32):
        with room_for(pages):
            ended = manage("sweep", "checkout.abandon_expired_carts")
        assert (ended.code, "disk is full" in ended.out + ended.error) == (1, True)
        assert not SweepException.objects.exclude(record_id="").exists()
        assert not Backoff.objects.filter(failures__gt=0).exists()
        assert_stock_is_conserved()

    assert manage("sweep", "checkout").code == 0
    assert (counters(), Event.objects.filter(kind="cart.abandoned").count()) == ((1000, 0), 1000)
    assert not SweepException.objects.open().exists()


@pytest.mark.sqlite
def test_an_import_that_runs_out_of_room_keeps_nothing():
    with room_for(2):
        ended = try_import([grant(f"g{n}") for n in range(500)])
    assert (ended.code, "disk is full" in ended.error, Grant.objects.count()) == (1, True, 0)


@pytest.mark.sqlite
@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("count", [1, 500])
def test_an_import_names_a_temporary_folder_that_is_full(monkeypatch, count):
    monkeypatch.setattr(tempfile, "TemporaryFile", partial(Path("/dev/full").open, "r+b"))
    ended = try_import([grant(f"g{n}") for n in range(count)])
    assert (ended.code, "TMPDIR" in ended.error, Grant.objects.count()) == (1, True, 0)


@pytest.mark.sqlite
def test_the_api_answers_503_and_takes_the_same_request_once_there_is_room(api):
    body = {"ref": "g", "holder": "\N{TEACUP WITHOUT HANDLE}" * 2000}
    with room_for(0):
        problem = refused(api.send("/grants", body, key="k"))
    assert (problem["status"], problem["code"], Grant.objects.count()) == (503, "unavailable", 0)
    assert api.send("/grants", body, key="k").status_code == 201


@pytest.mark.sqlite
def test_a_click_is_told_that_the_disk_is_full(sign_in):
    client = sign_in()
    client.raise_request_exception = False
    with room_for(0):
        for _ in range(100):  # Until the audit log's last page is used up.
            Schedule.objects.update(enabled=True)
            response = client.post("/sweeps/checkout/pause/", {"note": "Why " * 40, "hours": 1})
            if response.status_code != 302:
                break
    assert (response.status_code, "disk is full" in response.text) == (503, True)
    assert Schedule.objects.get(pk="checkout").enabled


@pytest.mark.postgresql
@pytest.mark.parametrize(
    ("table", "path"),
    [("sweeps_event", "/sweeps/checkout/pause/"), ("django_session", "/workspace/")],
)
def test_a_click_whose_commit_finds_the_disk_full_claims_no_success(sign_in, table, path):
    """No limit on PostgreSQL can be set without privileges, so a trigger raises its error."""
    WorkspaceFactory()
    client, execute = sign_in(), connection.cursor().execute
    client.raise_request_exception = False
    execute(
        "CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS"
        " $$ BEGIN RAISE disk_full; END $$;"
        f"CREATE CONSTRAINT TRIGGER no_room AFTER INSERT OR UPDATE ON {table}"
        " INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION no_room()"
    )
    try:
        response = client.post(path, {"note": "Why", "hours": 1, "workspace": "acme"})
    finally:
        execute("DROP FUNCTION no_room CASCADE")
    assert (response.status_code, "disk is full" in response.text) == (503, True)
    assert not Schedule.objects.filter(enabled=False).exists()
    assert "Paused checkout" not in client.get("/audit/", follow=True).text


@pytest.mark.sqlite
def test_an_export_to_a_full_disk_is_one_message(installation):
    load(grant())
    installation.command = ["sh", "-c", 'exec "$@" >/dev/full', "sh", *installation.command]
    ended = installation.manage("export_records", PYTHONUNBUFFERED="")
    assert (ended.code, ended.error.count("\n"), "No space left" in ended.error) == (1, 1, True)
