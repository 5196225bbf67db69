import pytest
from django.contrib.auth.models import Permission
from django.utils import timezone
from django_q.models import OrmQ

from commerce.models import Grant
from sweeps.engine import locks
from sweeps.models import Event, Run, Runner, RunRequest, Schedule
from sweeps.runner import broker
from sweeps.scheduling import coordination
from tests.support.product import load, run, serve, tune
from tests.support.records.commerce import grant, minutes, order
from tests.support.records.tickets import closing, open_exceptions, tickets


def click(client, button, sweep="checkout", **form):
    return client.post(f"/sweeps/{sweep}/{button}/", {"next": "/sweeps/", **form}, follow=True)


def expired():
    return {each.workspace.slug for each in Grant.objects.filter(status="expired")}


def test_run_now_makes_one_run_however_often_it_is_clicked(sign_in):
    load(grant(), grant(workspace="bolt"))
    client = sign_in("staff")
    click(client, "run")
    assert "Queued" in click(client, "run").text
    serve()
    assert (Run.objects.get().actor, expired()) == (client.user.username, {"acme", "bolt"})


def test_an_operators_run_covers_only_their_workspaces(sign_in):
    load(grant(), grant(workspace="bolt"))
    click(sign_in("operator"), "run")
    serve()
    assert expired() == {"acme"}


def test_a_pause_stops_the_sweep_and_resuming_runs_it(sign_in):
    load(grant())
    client = sign_in("staff")
    ours = Permission.objects.filter(content_type__app_label="sweeps")
    client.user.user_permissions.add(ours.get(codename="change_schedule"))
    assert "Add a note" in click(client, "pause").text
    assert (
        "“Stock-take”. It stays paused until somebody resumes it."
        in click(client, "pause", note="Stock-take").text
    )
    assert "Resume it first" in click(client, "run").text
    run()
    assert (expired(), RunRequest.objects.count()) == (set(), 0)
    click(client, "resume")
    serve()
    assert expired() == {"acme"}
    audit = Event.objects.filter(record_ref="checkout").order_by("pk")
    assert [event.kind for event in audit] == ["sweep.paused", "sweep.resumed"]


def test_pausing_is_for_staff_who_may_change_schedules(sign_in):
    assert click(sign_in("admin", staff=True), "pause").status_code == 403


def test_an_unknown_sweep_is_not_found(sign_in):
    assert click(sign_in(), "run", sweep="os.system").status_code == 404


def test_a_pause_with_an_end_ends_by_itself_and_housekeeping_records_that(sign_in, travel):
    load(grant())
    click(sign_in(), "pause", note="Stock-take", hours=1)
    travel(minutes=59), run()
    assert expired() == set()
    travel(minutes=2), run(), run("housekeeping")
    assert (expired(), Schedule.objects.get().enabled) == ({"acme"}, True)


def stoppage(client):
    card = client.get("/sweeps/checkout/").context["card"]
    return card.stoppage and (card.stoppage.stage, card.stoppage.title)


def test_the_page_says_which_stage_has_stopped(sign_in, travel):
    client, scheduled = sign_in(), {"trigger": Run.Trigger.SCHEDULE}
    run(**scheduled)
    assert stoppage(client) == ("Runner", "No runner")

    def later(**delta):
        travel(**delta)
        Runner("here", seen_at=timezone.now()).save()
        return stoppage(client)

    assert later(seconds=1) is None
    assert later(minutes=4) == ("Queue", "Not queued")
    broker.enqueue("run_sweep", "checkout")
    assert later(minutes=2) == ("Queue", "Queued 2 minutes ago, but not taken")
    OrmQ.objects.all().delete()
    Run.objects.create(sweep="checkout", whole=True, started_at=timezone.now())
    assert later(minutes=3) == ("Run", "Started 3 minutes ago, but not finished")
    Runner.objects.all().delete()
    assert "Its last run was interrupted." in client.get("/sweeps/").text
    load(grant("a"), grant("b")), tune("checkout.expire_grants", limit=1), run(**scheduled)
    assert later(seconds=1) == ("Backlog", "Falling behind")


def test_missed_runs_are_a_gap_and_the_time_to_drain_counts_arrivals(lab, sign_in, travel):
    closing(lab, limit=10), tickets(45)
    run(lab), travel(minutes=4), run(lab)
    for batch in "ab":
        travel(minutes=1), tickets(5, batch), run(lab)
    page = sign_in().get("/sweeps/lab/")
    assert [bool(slot.gap) for slot in page.context["card"].slots] == [
        False,
        True,
        True,
        True,
        False,
        False,
        False,
    ]
    assert "Latest runs: 4 left records, 1 gap" in page.text
    assert "left 15 untried. At this rate it drains in about 4 minutes." in page.text
    travel(minutes=1), tickets(40, "c"), run(lab)
    assert "is not shrinking" in sign_in().get("/sweeps/lab/").text
    shown = sign_in("viewer", workspace="bolt").get("/sweeps/lab/").text
    assert ("Latest runs: 5 ran" in shown, "left 45" in shown, "Oldest age" in shown) == (
        True,
        False,
        False,
    )


def test_a_preview_shows_what_is_due_now_or_later_in_ones_own_workspaces(sign_in):
    load(order("soon", 30, lines=[]), order("theirs", lines=[], workspace="bolt"))
    viewer, before = sign_in("viewer"), Event.objects.count()
    assert "Nothing would be due" in viewer.get("/sweeps/checkout/preview/").text
    shown = viewer.get("/sweeps/checkout/preview/", {"at": minutes(31)}).text
    assert (">soon<" in shown, "$40.00" in shown, "theirs" in shown) == (True, True, False)
    assert "is not a time" in viewer.get("/sweeps/checkout/preview/", {"at": "soon"}).text
    assert (Event.objects.count(), Run.objects.count()) == (before, 0)


def test_what_the_brake_holds_is_no_backlog_that_drains(sign_in):
    load(*(order(f"o{n}", -2, lines=[]) for n in range(3)), order("old", -900_000, lines=[]))
    tune("checkout.void_elapsed_orders", brake_floor=0), run()
    Runner("here", seen_at=timezone.now()).save()
    client = sign_in()
    assert "Falling behind" not in client.get("/sweeps/checkout/").text
    assert "3 of 4 fall within" in client.get(open_exceptions()[0].get_absolute_url()).text


def test_a_first_run_that_is_under_way_is_no_alarm(lab, sign_in):
    client = sign_in()
    closing(lab), Runner("here", seen_at=timezone.now()).save()
    assert "lab" in client.get("/").context["console"].overdue
    Run.objects.create(sweep="lab", whole=True, started_at=timezone.now())
    with locks.hold("lab"):
        assert "lab" not in client.get("/").context["console"].overdue


@pytest.mark.sqlite
def test_a_run_whose_records_failed_is_not_shown_as_healthy(lab, sign_in):
    closing(lab, bad=["t0"]), tickets(2), run(lab)
    Runner("here", seen_at=timezone.now()).save()
    shown = sign_in().get("/sweeps/lab/").text
    assert (shown.count(">Last run failed<"), ">Healthy<" in shown) == (2, False)
    assert "Last run failed" not in sign_in("viewer", workspace="bolt").get("/sweeps/lab/").text


@pytest.mark.sqlite
def test_running_a_sweep_by_hand_does_not_put_off_its_next_run(lab, travel):
    closing(lab), run(lab, trigger=Run.Trigger.SCHEDULE)
    travel(seconds=30), run(lab, trigger=Run.Trigger.CONSOLE)
    expected = Run.objects.earliest("pk").started_at + lab.every
    assert coordination.next_run("lab.close_tickets", timezone.now()) == expected
