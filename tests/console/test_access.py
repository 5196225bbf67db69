import pytest
from django.test import Client
from django.urls import reverse

from sweeps import Due
from sweeps.models import Event, RunRequest, Schedule
from sweeps.urls import urlpatterns
from tests.support.api import endpoint
from tests.support.product import ApplicationClient, run
from tests.support.records import counters
from tests.support.tickets import open_exceptions

OPEN_TO_ALL = {"healthz", "healthz_sweeps"}
PAGES = {
    "overview",
    "exceptions",
    "exception",
    "search",
    "stranded",
    "sweeps",
    "webhooks",
    "webhook",
}
CLICKS = {
    "retry",
    "resolve",
    "drop_call",
    "snooze",
    "release",
    "act",
    "run_now",
    "pause",
    "resume",
    "replay",
}


@pytest.fixture
def parked(parked):
    """With a webhook that has the same id, so that one set of arguments fits every route."""
    about = {
        "event": Event.objects.filter(record_ref="stuck-cart").last(),
        "send_at": parked.opened_at,
    }
    endpoint("https://shop.test/").webhooks.create(
        pk=parked.pk, workspace=parked.workspace, **about
    )
    return parked


def form(exception):
    recount = {"record": exception.record_id, "action": "Recount reserved stock"}
    return {"note": "Why", "hours": 1, "count": 1, **recount}


def url(name, exception):
    [route] = [each for each in urlpatterns if each.name == name]
    known = {"pk": exception.pk, "name": "checkout", "label": exception.record_type}
    return reverse(f"sweeps:{name}", kwargs={key: known[key] for key in route.pattern.converters})


def state():
    snoozes = [exception.snoozed_until for exception in open_exceptions()]
    return (
        Event.objects.count(),
        RunRequest.objects.count(),
        Schedule.objects.count(),
        snoozes,
        counters(),
    )


def test_these_tests_know_every_route():
    assert {each.name for each in urlpatterns} == OPEN_TO_ALL | PAGES | CLICKS | {"metrics"}


def test_without_signing_in_only_health_answers(parked):
    client, before = ApplicationClient(), state()
    responses = [client.get(url(name, parked)) for name in PAGES]
    responses += [client.post(url(name, parked), form(parked)) for name in CLICKS]
    assert all(each.url.startswith("/accounts/login/?next=") for each in responses)
    assert state() == before
    for name in OPEN_TO_ALL:
        response = client.get(url(name, parked))
        assert response.status_code == 200
        assert "acme" not in response.text


def test_a_viewer_sees_every_page_but_no_traceback_and_cannot_act(parked, sign_in):
    client, before = sign_in("viewer"), state()
    pages = [client.get(url(name, parked)) for name in PAGES]
    assert {each.status_code for each in pages} == {200}
    shown = "".join(each.text for each in pages)
    assert "stuck-cart" in shown
    assert not any(word in shown for word in ("Traceback", ">Retry<", ">Run now<", "Latest runs"))
    assert {client.post(url(name, parked), form(parked)).status_code for name in CLICKS} == {403}
    assert state() == before


@pytest.mark.parametrize("role", ["admin", "staff"])
def test_an_outsider_sees_and_changes_nothing_of_a_workspace(parked, sign_in, role):
    client, before = sign_in(role, workspace="bolt"), state()
    for name in PAGES:
        shown = client.get(url(name, parked)).text
        assert not any(word in shown for word in ("stuck-cart", "acme", "MUG"))
    for name in CLICKS - {"run_now", "pause", "resume"}:
        assert client.post(url(name, parked), form(parked)).status_code == 404
    assert state() == before


def test_a_person_with_no_role_and_no_permission_gets_no_page(parked, sign_in):
    client, before = sign_in("nobody"), state()
    responses = [client.get(url(name, parked)) for name in PAGES]
    responses += [client.post(url(name, parked), form(parked)) for name in CLICKS]
    assert {(each.status_code, "No access yet" in each.text) for each in responses} == {(403, True)}
    assert state() == before


def test_a_role_counts_only_in_its_own_workspace(parked, sign_in):
    client = sign_in("operator", workspace="bolt")
    client.user.sweeps_memberships.create(workspace=parked.workspace, role="viewer")
    assert client.post(url("retry", parked)).status_code == 403


def test_the_installations_exceptions_are_for_staff(lab, sign_in):
    lab.bulk(Due(Event, when={"Broken": lambda context: 1 / 0}))(lambda rows, context: None)
    run(lab)
    page = open_exceptions(kind="pass_failed")[0].get_absolute_url()
    assert (sign_in("admin").get(page).status_code, sign_in("staff").get(page).status_code) == (
        404,
        200,
    )


def test_every_change_is_a_post_with_a_csrf_token(parked, sign_in):
    client, before = Client(enforce_csrf_checks=True), state()
    client.force_login(sign_in().user)
    assert {client.post(url(name, parked), form(parked)).status_code for name in CLICKS} == {403}
    assert {client.get(url(name, parked)).status_code for name in CLICKS} == {405}
    assert state() == before


def test_a_click_only_ever_leads_back_into_the_console(parked, sign_in):
    client = sign_in()
    targets = ["/exceptions/?q=cart", "https://example.com/", "//example.com", "logout"]
    ends = [client.post(url("retry", parked), {"next": each}).url for each in targets]
    assert ends == ["/exceptions/?q=cart", "/", "/", "/"]


def test_a_refresh_after_the_sign_in_ended_reloads_the_page():
    response = ApplicationClient().get("/", headers={"HX-Request": "true"})
    assert response.headers["HX-Refresh"] == "true"
