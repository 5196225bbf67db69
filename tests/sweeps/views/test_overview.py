from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from sweeps.models import Runner
from tests.support.product import load, run, run_all, run_the_rest
from tests.support.records.commerce import grant
from tests.support.records.tickets import closing, tickets


def test_an_empty_installation_says_what_to_do_next(sign_in):
    shown = sign_in().get("/").text
    assert "import_records" in shown
    assert "No runner is up, so nothing is being repaired." in shown


def test_its_figures_come_from_runs_in_the_persons_own_workspaces(sign_in):
    load(grant("mine"), grant("theirs", workspace="bolt"))
    run_all(), run_the_rest()
    Runner.objects.create(name="here", seen_at=timezone.now())
    page = sign_in("viewer").get("/")
    assert (page.context["changed"], "mine" in page.text, "theirs" in page.text) == (1, True, False)
    assert "nothing needs a look" in page.text
    assert "No runner" not in page.text


def test_the_verdict_counts_what_needs_a_look(parked, sign_in):
    shown = sign_in().get("/").text
    assert "1 exception needs a look." in shown
    assert "Record failed: abandon expired carts" in shown


def test_every_page_warns_when_the_runner_has_died(parked, sign_in, travel):
    client = sign_in()
    Runner.objects.create(name="here", seen_at=timezone.now())
    travel(minutes=10)
    for path in ("/", "/sweeps/", "/stranded/", "/exceptions/", parked.get_absolute_url()):
        shown = client.get(path).text
        assert "not being repaired by checkout, reconciler, fulfillment, deliveries." in shown
        assert "No runner is up" in shown
        assert ("as of the last one, <time" in shown, ">Healthy<" in shown) == (True, False)


def test_the_queries_of_a_page_do_not_grow_with_its_rows(lab, sign_in, travel):
    client, bad = sign_in(), set()
    closing(lab, bad=bad)

    def queries(count):
        for n in range(count):
            bad.update(each.ref for each in tickets(2, f"{count}-{n}-", f"w{n}")[:1])
        run(lab)
        travel(hours=1)
        with CaptureQueriesContext(connection) as captured:
            for path in ("/", "/exceptions/", "/stranded/", "/sweeps/"):
                assert client.get(path).status_code == 200
        return len(captured)

    assert queries(1) == queries(20)
