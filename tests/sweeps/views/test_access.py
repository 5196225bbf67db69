"""Who may do what, beyond the walk over every route in tests/security."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from sweeps import Due
from sweeps.models import BulkAction, Event, RunRequest, Schedule, SweepException, Workspace
from tests.support import console
from tests.support.product import ApplicationClient, run
from tests.support.records.commerce import counters
from tests.support.records.tickets import open_exceptions

ABOUT_NO_RECORD = ("sweeps:run_now", "sweeps:pause", "sweeps:resume", "sweeps:freeze")


@pytest.fixture(autouse=True)
def filled():
    console.fill()


def state():
    exceptions = list(
        SweepException.objects.values_list("snoozed_until", "cause__owner", "closed_at")
    )
    counts = [model.objects.count() for model in (Event, RunRequest, Schedule, BulkAction)]
    return counts, exceptions, counters("secret-sku")


def click(client, *without):
    """The answers to every button, none of which may have changed anything."""
    (urls, form), before = console.clicks(), state()
    answers = {name: client.post(url, form) for name, url in urls.items() if name not in without}
    assert state() == before
    return answers


def statuses(answers):
    return {each.status_code for each in answers.values()}


def test_a_stranger_gets_health_alone_and_an_outsider_selects_nothing(sign_in):
    client = ApplicationClient()
    assert {client.get(path).status_code for path in ("/healthz", "/healthz/sweeps")} == {200}
    assert client.get("/", headers={"HX-Request": "true"}).status_code == 401
    for role in ("admin", "staff"):
        sign_in(role, workspace="bolt").post("/bulk/new/", {"verb": "trial"})
    assert BulkAction.objects.count() == 1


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


def test_a_click_only_ever_leads_back_into_the_console(sign_in):
    client, retry = sign_in(), console.clicks()[0]["sweeps:retry"]
    targets = ["/exceptions/?q=cart", "https://example.com/", "//example.com", "logout"]
    ends = [client.post(retry, {"next": each}).url for each in targets]
    assert ends == ["/exceptions/?q=cart", "/", "/", "/"]


@pytest.mark.slow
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
