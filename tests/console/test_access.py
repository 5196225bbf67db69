"""Every route of the console, as each kind of person."""

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.urls import get_resolver

from sweeps import Due
from sweeps.models import BulkAction, Event, RunRequest, Schedule, SweepException, Workspace
from tests.support import console
from tests.support.product import ApplicationClient, run
from tests.support.records import counters
from tests.support.tickets import open_exceptions

APPS = ("sweeps", "commerce", "attention", "queries")
OPEN_TO_ALL = ("/healthz", "/healthz/sweeps")
# Each has credentials or rules of its own, and tests of its own.
ELSEWHERE = {
    "sweeps:healthz",
    "sweeps:healthz_sweeps",
    "sweeps:metrics",
    "sweeps:switch",
    "commerce:stripe_webhook",
}
ABOUT_NO_RECORD = ("sweeps:run_now", "sweeps:pause", "sweeps:resume", "sweeps:freeze")


@pytest.fixture(autouse=True)
def filled():
    console.fill()


def state():
    exceptions = list(SweepException.objects.values_list("snoozed_until", "owner", "closed_at"))
    counts = [model.objects.count() for model in (Event, RunRequest, Schedule, BulkAction)]
    return counts, exceptions, counters("secret-sku")


def text(response):
    return b"".join(response).decode()


def look(client):
    return {
        name: client.get(url, follow=name == "sweeps:record")
        for name, url in console.pages().items()
    }


def click(client, *without):
    """The answers to every button, none of which may have changed anything."""
    (urls, form), before = console.clicks(), state()
    answers = {name: client.post(url, form) for name, url in urls.items() if name not in without}
    assert state() == before
    return answers


def statuses(answers):
    return {each.status_code for each in answers.values()}


def test_these_tests_know_every_route():
    routes = {
        f"{app}:{each.name}"
        for app in APPS
        for each in get_resolver().namespace_dict[app][1].url_patterns
    }
    assert routes | {"sweeps:exception:brake"} == {
        *console.pages(),
        *console.clicks()[0],
        *ELSEWHERE,
    }


def test_without_signing_in_only_health_answers():
    client = ApplicationClient()
    answers = [*map(client.get, console.pages().values()), *click(client).values()]
    assert all(each.url.startswith("/accounts/login/?next=") for each in answers)
    assert [(each.status_code, "acme" in each.text) for each in map(client.get, OPEN_TO_ALL)] == [
        (200, False)
    ] * 2
    assert client.get("/", headers={"HX-Request": "true"}).status_code == 401


def test_a_viewer_sees_every_page_but_no_traceback_and_cannot_act(sign_in):
    client = sign_in("viewer")
    pages = look(client)
    shown = "".join(map(text, pages.values()))
    assert (statuses(pages), "secret-a0" in shown) == ({200}, True)
    assert not any(
        word in shown
        for word in (
            "Traceback",
            ">Retry<",
            ">Retry…<",
            ">Run now<",
            ">Latest runs<",
            ">Release all<",
        )
    )
    assert statuses(click(client)) == {403}


@pytest.mark.parametrize("role", ["admin", "staff"])
def test_an_outsider_sees_and_changes_nothing_of_a_workspace(sign_in, role):
    client = sign_in(role, workspace="bolt")
    assert [
        name
        for name, page in look(client).items()
        if "secret" in text(page) or "acme" in text(page)
    ] == []
    assert statuses(click(client, *ABOUT_NO_RECORD)) == {404}
    client.post("/bulk/new/", {"verb": "trial"})
    assert BulkAction.objects.count() == 1


def test_a_person_with_no_role_and_no_permission_gets_no_page(sign_in):
    client = sign_in("nobody")
    answers = [*look(client).values(), *click(client).values()]
    assert {(each.status_code, "No access yet" in each.text) for each in answers} == {(403, True)}


def test_a_role_counts_only_in_its_own_workspace(sign_in):
    client = sign_in("operator", workspace="bolt")
    client.user.sweeps_memberships.create(
        workspace=Workspace.objects.get(slug="acme"), role="viewer"
    )
    assert statuses(click(client, *ABOUT_NO_RECORD)) == {403}


def test_the_installations_exceptions_are_for_staff(lab, sign_in):
    lab.bulk(Due(Event, when={"Broken": lambda context: 1 / 0}))(lambda rows, context: None)
    run(lab)
    page = open_exceptions(kind="pass_failed")[0].get_absolute_url()
    assert (sign_in("admin").get(page).status_code, sign_in("staff").get(page).status_code) == (
        404,
        200,
    )


def test_every_change_is_a_post_with_a_csrf_token(sign_in):
    client = Client(enforce_csrf_checks=True)
    client.force_login(sign_in().user)
    assert statuses(click(client)) == {403}
    assert {client.get(url).status_code for url in console.clicks()[0].values()} == {405}


def test_a_click_only_ever_leads_back_into_the_console(sign_in):
    client, retry = sign_in(), console.clicks()[0]["sweeps:retry"]
    targets = ["/exceptions/?q=cart", "https://example.com/", "//example.com", "logout"]
    ends = [client.post(retry, {"next": each}).url for each in targets]
    assert ends == ["/exceptions/?q=cart", "/", "/", "/"]


@pytest.mark.sqlite
def test_no_page_takes_more_queries_for_more_rows(sign_in):
    client = sign_in()

    def queries():
        counts = {}
        for name, url in console.pages().items():
            connection.queries_log.clear()  # It keeps only so many.
            with CaptureQueriesContext(connection) as captured:
                assert client.get(url).status_code in (200, 302)
            counts[name] = len(captured)
        return counts

    console.fill(2, "b")
    few = queries()
    console.fill(12, "c")
    assert queries() == few
