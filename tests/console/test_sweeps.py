from django.contrib.auth.models import Permission

from commerce.models import Grant
from sweeps.models import Event, Run, RunRequest
from tests.support.product import load, run, serve
from tests.support.records import grant


def click(client, button, sweep="checkout"):
    return client.post(f"/sweeps/{sweep}/{button}/", {"next": "/sweeps/"}, follow=True)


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
    assert ">Resume<" in click(client, "pause").text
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
