from datetime import timedelta

import pytest
from django.contrib.auth.models import Permission

from sweeps.declare.passes import find_sweep
from sweeps.models import Event, PassSetting, Schedule
from sweeps.scheduling.settings import CurrentSettings
from tests.support.product import load, run, told
from tests.support.records.commerce import grant

SCHEDULE = "/admin/sweeps/schedule/checkout/change/"
GRANTS = "/admin/sweeps/passsetting/checkout.expire_5Fgrants/change/"


@pytest.fixture
def client(sign_in):
    superuser = sign_in()
    assert "checkout" in superuser.get("/admin/sweeps/schedule/").text
    return superuser


def test_a_schedule_offers_only_its_interval_and_a_pause(client):
    assert list(client.get(SCHEDULE).context["adminform"].form.fields) == [
        "enabled",
        "pause_reason",
        "paused_until",
        "minutes",
    ]
    client.post(SCHEDULE, {"minutes": 7, "sweep": "other", "func": "os.system"})
    current, checkout = CurrentSettings(), find_sweep("checkout")
    assert (current.interval(checkout), current.enabled(checkout)) == (
        timedelta(minutes=7),
        False,
    )
    event = Event.objects.get(kind="schedule.changed")
    assert (event.actor, event.record_ref) == (client.user.username, "checkout")
    assert event.payload == {"enabled": [True, False], "minutes": [None, 7]}


@pytest.mark.parametrize("minutes", [0, -1, 10**6, "often"])
def test_an_impossible_interval_is_refused(client, minutes):
    assert client.post(SCHEDULE, {"enabled": "on", "minutes": minutes}).context["errors"]
    assert Schedule.objects.get(pk="checkout").minutes is None


def test_nobody_can_name_a_callable_or_add_a_schedule(client):
    for model in ("schedule", "failure", "success", "ormq"):
        assert client.get(f"/admin/django_q/{model}/").status_code == 404
    for path in ("schedule/add", "passsetting/add", "schedule/checkout/delete"):
        assert client.post(f"/admin/sweeps/{path}/").status_code == 403


def test_a_tuned_pass_behaves_so(client):
    load(grant("a", -120), grant("b", -100), grant("within grace", -80))
    assert "Default: 5." in client.get(GRANTS).text
    client.post(GRANTS, {"mode": "live", "after": "90 minutes", "limit": 1})
    result = run()["expire_grants"]
    assert (result.due, result.done) == (2, 1)
    assert 'value="90 minutes"' in client.get(GRANTS).text
    assert "after: 90 minutes, limit: 1" in client.get("/admin/sweeps/passsetting/").text


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("1 day", timedelta(days=1)),
        ("1 week", timedelta(days=7)),
        ("2h", timedelta(hours=2)),
        ("45 secs", timedelta(seconds=45)),
        ("0 minutes", timedelta(0)),
        ("30", None),
        ("3 months", None),
        ("5 ms", None),
        ("-1 day", None),
        ("999999999 days", None),
    ],
)
def test_a_period_needs_a_unit(client, typed, meant):
    response = client.post(GRANTS, {"mode": "live", "after": typed})
    assert PassSetting.objects.get(pk="checkout.expire_grants").after == meant
    assert response.status_code == (200 if meant is None else 302)


def test_view_only_staff_change_nothing(client, sign_in):
    staff = sign_in("staff")
    staff.user.user_permissions.add(Permission.objects.get(codename="view_passsetting"))
    assert (staff.get(GRANTS).status_code, staff.post(GRANTS, {"mode": "paused"}).status_code) == (
        200,
        403,
    )


@pytest.mark.parametrize(
    ("sweep", "minutes", "warning"),
    [
        ("reservations", 30, None),
        (
            "reservations",
            60,
            "up to 1 hour late: release stale reservations (due after 30 minutes)",
        ),
        ("checkout", 1, None),
        ("checkout", 1440, "up to 1 day late: abandon expired carts, "),
    ],
)
def test_an_interval_longer_than_the_sweeps_deadlines_is_saved_with_a_warning(
    client, sweep, minutes, warning
):
    form = {"enabled": "on", "minutes": minutes}
    said = told(client, f"/admin/sweeps/schedule/{sweep}/change/", form)
    assert warning in said if warning else "late" not in said
    assert Schedule.objects.get(pk=sweep).minutes == minutes


def test_so_is_a_grace_period_shorter_than_the_interval(client):
    said = told(client, GRANTS, {"mode": "live", "after": "10 seconds"})
    assert "up to 1 minute late: expire grants (due after 10 seconds)" in said
