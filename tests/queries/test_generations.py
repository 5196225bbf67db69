import logging
import threading
from pathlib import Path

import pytest
from django.db import connection
from django.utils import timezone

from queries import actions
from queries.models import Generation
from sweeps import Context
from sweeps.db import scope
from sweeps.models import Event
from sweeps.problems import Problem
from tests.support import tables
from tests.support.product import (
    act,
    as_application,
    counts,
    eventually,
    export,
    in_thread,
    load,
    run,
    try_import,
    tune,
)
from tests.support.records.commerce import minutes, record
from tests.support.records.tickets import WorkspaceFactory, open_exceptions

DAY = 24 * 60
SECRET = "zebra-salaries"


def generation(ref="q1", age=1, **more):
    usual = {"status": "working", "request": "Sales by month", "created_at": minutes(-age)}
    return record("generation", ref=ref, **usual | more)


def standings():
    return {
        each.ref: "abandoned" if each.abandoned else each.status
        for each in Generation.objects.all()
    }


def settle(ref="q1", status="succeeded", outcome="SELECT 1"):
    """As a worker would. Returns what it is told if it lost."""
    home = WorkspaceFactory().pk
    try:
        with as_application(), scope.within(home):
            this = Generation.objects.filter(ref=ref)
            actions.settle_generation(this, status, outcome, Context(timezone.now(), "worker"))
    except Problem as problem:
        return str(problem)
    return ""


def events(ref="q1"):
    return list(Event.objects.filter(record_ref=ref).order_by("pk").values_list("kind", flat=True))


def test_a_generation_is_started_and_settled_once_however_often_it_is_said():
    context, home = Context(timezone.now()), WorkspaceFactory()
    for _ in range(2):
        actions.start_generation(home, "q1", "Sales", context)
    with pytest.raises(Problem, match="exists, with another request"):
        actions.start_generation(home, "q1", "Costs", context)
    assert (settle(), settle()) == ("", "")
    assert settle(status="failed") == "Generation 'q1' has already succeeded, which is final."
    assert events() == ["generation.requested", "generation.succeeded"]
    assert "does not exist" in settle("q2")


def test_only_a_generation_past_the_deadline_and_its_margin_is_failed_as_abandoned():
    load(
        generation("late", 6.1),
        generation("in-margin", 5.5),
        generation("done", 60, status="succeeded"),
    )
    assert counts(run("queries")["fail_abandoned_generations"]) == {"due": 1, "done": 1}
    assert counts(run("queries")["fail_abandoned_generations"]) == {}
    assert standings() == {"late": "abandoned", "in-margin": "working", "done": "succeeded"}
    assert "was abandoned before this answer came" in settle("late")
    assert Generation.objects.get(ref="late").outcome == ""


def test_a_worker_that_answers_after_the_sweep_selected_it_wins(meanwhile):
    load(generation(age=7))
    meanwhile(settle)
    assert counts(run("queries")["fail_abandoned_generations"]) == {"due": 1, "skipped": 1}
    assert standings() == {"q1": "succeeded"}


@pytest.mark.postgresql
@pytest.mark.parametrize("first", ["worker", "sweep"])
def test_of_a_worker_and_the_sweep_racing_exactly_one_wins_and_the_loser_is_told(
    first, monkeypatch
):
    """The first stops inside its transaction until the second has met its lock."""
    load(generation(age=7))
    inside, go_on, write = threading.Event(), threading.Event(), actions.events.record

    def pause_then_write(*args):
        inside.set()
        assert go_on.wait(30)
        write(*args)

    def sweep():
        return counts(run("queries")["fail_abandoned_generations"])

    monkeypatch.setattr(actions.events, "record", pause_then_write)
    winner = in_thread(settle if first == "worker" else sweep)
    assert inside.wait(30)
    if first == "worker":
        assert sweep() == {"due": 1, "skipped": 1}
        go_on.set()
        assert (winner(), events()[1:]) == ("", ["generation.succeeded"])
    else:
        loser = in_thread(settle)
        eventually(somebody_waits_for_a_lock)
        go_on.set()
        assert (winner(), "was abandoned before" in loser()) == ({"due": 1, "done": 1}, True)
        assert events()[1:] == ["generation.abandoned"]


def somebody_waits_for_a_lock():
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT 1 FROM pg_locks JOIN pg_stat_activity USING (pid)"
            " WHERE NOT granted AND datname = current_database()"
        )
        return cursor.fetchone()


def test_generations_are_deleted_after_30_days_whatever_their_status():
    old = [
        generation(each, 30 * DAY + 1, status=each) for each in ("working", "succeeded", "failed")
    ]
    load(*old, generation("young", 30 * DAY - 1, status="failed"))
    assert run("queries")["delete_old_generations"].done == 3
    assert standings() == {"young": "failed"}
    ended = load(*old)
    assert ("created" in ended.out, ended.out.count("deleted after its retention")) == (False, 3)
    assert standings() == {"young": "failed"}


def traces():
    """The tables that hold the secret."""
    with connection.cursor() as cursor:
        names = connection.introspection.table_names()
        rows = {name: [*cursor.execute(f"SELECT * FROM {name}")] for name in names}
    return {name for name in names if SECRET in repr(rows[name])}


@pytest.mark.usefixtures("opens_the_sqlite_file")
def test_after_retention_the_text_is_found_nowhere_even_if_errors_quoted_it(
    sign_in, travel, monkeypatch, caplog
):
    caplog.set_level(logging.DEBUG, "sweeps")
    operator = sign_in("operator")
    load(*(generation(ref, 7, request=f"{SECRET} {ref}") for ref in ("answered", "poison", "lost")))
    settle("answered", outcome=f"SELECT '{SECRET}'")
    abandon = actions.abandon_generations

    def quote_the_poison(generations, context):
        for each in generations.filter(ref="poison"):
            raise ValueError("Cannot read it") from KeyError(each.request)
        abandon(generations, context)

    tune("queries.fail_abandoned_generations", attempts=1)
    with monkeypatch.context() as patch:
        patch.setattr(actions, "abandon_generations", quote_the_poison)
        assert counts(run("queries")["fail_abandoned_generations"]) == {
            "due": 2,
            "done": 1,
            "failed": 1,
        }
    run("deliveries")
    [exception] = open_exceptions()
    assert exception.message.startswith("ValueError. Its message is not kept")
    assert "quote_the_poison" in exception.attempts.get().traceback
    act(operator, Generation.objects.get(ref="lost"), "Request again")
    assert traces() == {"queries_generation"}

    travel(days=31)
    run("queries")
    assert (standings(), traces(), SECRET in caplog.text) == ({}, set(), False)
    if connection.vendor == "sqlite":
        connection.cursor().execute("PRAGMA wal_checkpoint(TRUNCATE)")
        assert SECRET.encode() not in Path(connection.settings_dict["NAME"]).read_bytes()


def test_an_operator_requests_a_failed_one_again_once(sign_in):
    load(generation(age=7), generation("q1~2", status="succeeded"))
    run("queries")
    operator, failed = sign_in("operator"), Generation.objects.get(ref="q1")
    assert act(operator, failed, "Request again") == "Requested again, as q1~3."
    assert "no longer applies" in act(operator, failed, "Request again")
    again = Generation.objects.get(repeats="q1")
    assert (again.ref, again.status, again.request) == ("q1~3", "working", failed.request)
    told = export("--type", "event")[-1]
    assert (told["kind"], told["record_ref"], told["payload"]) == (
        "generation.requested",
        "q1~3",
        {"repeats": "q1"},
    )
    assert again.get_absolute_url() in operator.get(failed.get_absolute_url()).text


def test_the_pages_and_the_search_show_a_workspaces_own_generations_as_text(sign_in):
    load(
        generation(age=7, request="<b>Sales</b>"),
        generation("q2"),
        generation("theirs", workspace="bolt"),
    )
    run("queries")
    viewer, ours, theirs = sign_in("viewer"), *Generation.objects.exclude(ref="q2").order_by("ref")
    assert [row for row, _ in viewer.get("/generations/?show=abandoned").context["rows"]] == [ours]
    shown = viewer.get(ours.get_absolute_url()).text
    assert ("&lt;b&gt;Sales" in shown, "did not answer" in shown, "Request again" in shown) == (
        True,
        True,
        False,
    )
    found = viewer.get("/search/?q=sales").text
    assert (ours.get_absolute_url() in found, "theirs" in found) == (True, False)
    assert viewer.get(theirs.get_absolute_url()).status_code == 404


def test_an_update_settles_a_generation_and_a_late_one_is_told_that_it_lost():
    load(generation("quick"), generation("slow", 7))
    run("queries")
    answers = [generation(ref, status="succeeded", outcome="SELECT 1") for ref in ("quick", "slow")]
    assert "'slow' was abandoned before" in load(*answers, flags=["--update"]).out
    assert standings() == {"quick": "succeeded", "slow": "abandoned"}


def test_a_generation_from_the_future_is_pointed_out():
    assert "input:1: created_at is in the future" in load(generation(age=-60)).out


def test_an_export_imports_into_an_empty_database_as_the_same_records():
    load(generation(age=7), generation("q2", repeats="q1"), generation("q3", request="é\n" * 9000))
    settle("q3"), run("queries")
    before = export()
    tables.empty()
    assert ("Ignored" in load(*before).out, export()) == (False, before)
    assert "'q1' has a repeat already" in try_import([generation("q4", repeats="q1")]).error
