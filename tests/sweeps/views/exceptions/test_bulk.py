import re

import pytest
from django.utils import timezone

from commerce.models import Order
from sweeps import Later
from sweeps.actions.bulk import running
from sweeps.declare.passes import find_sweep
from sweeps.engine.run import budget
from sweeps.models import BulkAction, BulkItem, Run, Runner, Schedule, Workspace
from tests.lab.models import Ticket
from tests.support.product import load, run, run_all, run_the_rest, serve, told
from tests.support.records.commerce import minutes, order, paid_order, payment, stock
from tests.support.records.tickets import (
    OPEN,
    close,
    closing,
    kinds,
    open_exceptions,
    refs,
    tickets,
)


@pytest.fixture
def bad(lab):
    """Thirty parked tickets. Taking a ref out of the set repairs its cause."""
    spoiled = {each.ref for each in tickets(30)}
    closing(lab, bad=spoiled, attempts=1)
    run(lab)
    return spoiled


def query_of(page):
    return re.search(r'name="query" value="(.*?)"', page.text)[1].replace("&amp;", "&")


def freeze(client, page, verb="retry", **more):
    """Press a bulk button on a page as it was shown. Returns the action's address."""
    return client.post("/bulk/new/", {"verb": verb, "query": query_of(page), **more}).url


def start(client, page, verb="retry", **form):
    url = freeze(client, page, verb)
    told(client, f"{url}start/", form)
    return url


def receipt(client, url):
    shown = client.get(url).context
    lines = {label: count for _, label, count in shown["receipt"] if count}
    assert sum(lines.values()) + shown["to_come"] == shown["action"].total
    return lines


def test_a_trial_and_then_the_rest_end_in_receipts_that_add_up(lab, bad, sign_in):
    client = sign_in("operator")
    bad.intersection_update({"t0", "t20"})
    trial = freeze(client, client.get("/exceptions/"), "trial")
    serve(lab)
    assert receipt(client, trial) == {"Recovered": 9, "Still failing": 1}

    rest = start(client, client.get(trial))
    close(Ticket.objects.filter(ref__in=["t21", "t22"]))
    serve(lab)
    assert receipt(client, rest) == {"Recovered": 17, "Already settled": 2, "Still failing": 1}
    assert (refs("open"), set(Ticket.objects.values_list("touched", flat=True))) == (bad, {0, 1})
    assert "t20 is spoiled" in client.get(rest, {"show": "failing"}).text
    assert Run.objects.last().actor == client.user.username


def test_it_is_for_exactly_what_the_filter_showed_and_nothing_happens_unconfirmed(
    lab, bad, sign_in
):
    client = sign_in("operator")
    page = client.get("/exceptions/", {"q": "t1"})
    bad.update(each.ref for each in tickets(1, "t1-late")), run(lab), bad.clear()
    url = freeze(client, page)
    serve(lab)
    assert ("Retry 11 records?" in client.get(url).text, refs("closed")) == (True, set())
    told(client, f"{url}start/", {}), told(client, f"{url}start/", {}), serve(lab)
    assert refs("closed") == {"t1", *(f"t1{n}" for n in range(10))}


def test_a_selection_narrows_it_and_what_one_only_views_is_left_out(lab, bad, sign_in):
    bad.update(each.ref for each in tickets(2, "b", "bolt")), run(lab)
    client = sign_in("operator", workspace="bolt")
    client.user.sweeps_memberships.create(
        workspace=Workspace.objects.get(slug="acme"), role="viewer"
    )
    page = client.get("/exceptions/")
    draft = freeze(client, page)
    assert "Left out: 30 that you can only view" in client.get(draft).text
    assert "Left out" not in sign_in("viewer", workspace="bolt").get(draft).text
    told(client, f"{draft}cancel/", {})
    assert "has cancelled it" in told(client, f"{draft}start/", {})
    picked = [each.pk for each in open_exceptions(record_ref__in=["b1", "t1"])]
    freeze(client, page, picked=picked)
    assert [each.record_ref for each in BulkAction.objects.last().items.all()] == ["b1"]


def test_the_rest_of_a_selection_stays_within_it(lab, bad, sign_in):
    client, picked = sign_in("operator"), [each.pk for each in open_exceptions()[:12]]
    trial = freeze(client, client.get("/exceptions/"), "trial", picked=picked)
    serve(lab)
    assert "Retry 2 records?" in client.get(freeze(client, client.get(trial))).text


def test_cancelling_stops_it_midway_and_the_receipt_still_adds_up(lab, bad, sign_in):
    client = sign_in("operator")
    url = start(client, client.get("/exceptions/"))
    bad.clear()
    running.serve(lab, stopping=lambda: len(refs("closed")) >= 4)
    assert told(client, f"{url}cancel/", {}) == "Cancelled, with 26 left untouched."
    serve(lab)
    assert (receipt(client, url), len(refs("closed"))) == ({"Recovered": 4, "Cancelled": 26}, 4)


def test_a_pause_a_crash_and_a_wait_are_each_accounted_for(lab, bad, sign_in):
    client = sign_in("operator")
    paused = start(client, client.get("/exceptions/"))
    Schedule.objects.create(sweep="lab", enabled=False), serve(lab)
    assert (receipt(client, paused), "the pass is paused" in client.get(paused).text) == (
        {"Still failing": 30},
        True,
    )

    Schedule.objects.all().delete(), lab.passes.clear()

    @lab.each(OPEN)
    def close_tickets(ticket, context):
        return Later(context.now, "No reply yet")

    crashed = start(client, client.get("/exceptions/"))
    BulkItem.objects.filter(outcome="queued", record_ref="t0").update(outcome="running")
    serve(lab)
    assert receipt(client, crashed) == {"Still failing": 1, "Still waiting": 29}


def test_resolving_needs_a_reason_and_snoozing_an_end(lab, bad, sign_in):
    client = sign_in("operator")
    url = freeze(client, client.get("/exceptions/", {"q": "t1"}), "resolve")
    assert "Add a note" in told(client, f"{url}start/", {})
    told(client, f"{url}start/", {"note": "Known"}), serve("housekeeping")
    assert (receipt(client, url), len(open_exceptions())) == ({"Resolved": 11}, 19)
    url = start(client, client.get("/exceptions/"), "snooze", hours=4)
    serve("housekeeping")
    assert (receipt(client, url), len(open_exceptions(snoozed_until=None))) == ({"Snoozed": 19}, 0)


def test_a_refund_that_is_due_is_not_resolved_among_many(sign_in):
    load(order(status="void", lines=[], payments=[payment()]))
    client = sign_in("operator")
    url = freeze(client, client.get("/exceptions/"), "resolve")
    assert all(words in client.get(url).text for words in ("Refund due", "$40.00"))
    told(client, f"{url}start/", {"note": "Cleanup"}), serve("housekeeping")
    assert (receipt(client, url), kinds()) == ({"Not resolved": 1}, ["refund_due"])


def test_orders_that_are_600_days_old_are_sent_only_once_they_are_approved(sandbox, sign_in):
    then, old = minutes(-600 * 24 * 60), [f"o{n}" for n in range(19)]
    load(stock(on_hand=19), order("owed", status="void", lines=[], payments=[payment()]))
    load(*(order(ref, created_at=then, payments=[payment(ref=ref, at=then)]) for ref in old))
    run_all()
    client = sign_in("operator")
    page = client.get("/exceptions/")
    url = freeze(client, page, "approve")
    assert ('id="bulk-approve"' in page.text, sandbox.delivered) == (True, [])
    draft = client.get(url).text
    assert all(each in draft for each in ("Approve 19 records?", "$760.00 in all", "Left out: 1 "))
    assert "Add a note" in told(client, f"{url}start/", {})

    told(client, f"{url}start/", {"note": "None was ever sent"}), serve("housekeeping")
    run_all(2)
    assert (receipt(client, url), kinds()) == ({"Approved": 19}, ["refund_due"])
    assert sorted(sandbox.delivered) == sorted(old)
    assert 'id="bulk-approve"' not in client.get("/exceptions/").text


def test_orders_that_need_attention_are_retried_by_their_own_action(sandbox, sign_in):
    load(stock(), *(paid_order(f"o{n}") for n in range(3)))
    sandbox.tell(fault="refuse", path="/fulfillment"), run("fulfillment"), sandbox.recover()
    sandbox.tell(fault="refuse", path="/fulfillment", order="o2")
    client = sign_in("operator")
    url = start(client, client.get("/exceptions/"))
    serve("housekeeping"), serve("housekeeping")
    assert receipt(client, url) == {}
    serve("fulfillment"), serve("housekeeping")
    assert (receipt(client, url), sandbox.delivered) == (
        {"Recovered": 2, "Still failing": 1},
        ["o0", "o1"],
    )


@pytest.mark.parametrize(
    ("is_refused", "is_paused", "outcome"),
    [(True, False, "Still failing"), (False, True, "Still waiting")],
)
def test_an_order_is_not_recovered_by_being_started_again(
    sandbox, sign_in, is_refused, is_paused, outcome
):
    load(stock(supplier="north"), paid_order())
    sandbox.tell(fault="refuse", path="/supplier"), run()
    if not is_refused:
        sandbox.recover()
    Schedule.objects.create(sweep="fulfillment", enabled=not is_paused)
    client = sign_in("operator")
    url = start(client, client.get("/exceptions/"))
    serve("housekeeping"), serve(), serve("fulfillment"), serve("housekeeping")
    assert receipt(client, url) == {outcome: 1}


def test_a_service_that_is_still_down_is_not_hammered_and_one_that_is_back_is_used(
    sandbox, sign_in
):
    names = [f"o{n}" for n in range(25)]
    load(*(order(ref, 60, lines=[], payments=[payment("uncertain", ref=ref)]) for ref in names))
    sandbox.tell(fault="down"), run()
    client, cause = sign_in(), open_exceptions()[0].cause.get_absolute_url()
    url = start(client, client.get(cause))
    sandbox.requests.clear()
    for calls in range(2, 30, 2):  # Timeouts leave room for about two calls in a spell.
        running.serve(find_sweep("checkout"), lambda calls=calls: len(sandbox.requests) >= calls)
    assert (receipt(client, url), len(sandbox.requests)) == ({"Still failing": 25}, 10)

    Runner("here", seen_at=timezone.now()).save(), run_all(), run_the_rest()
    sandbox.recover()
    for ref in names:
        sandbox.pay(ref=ref, order=ref)
    client = sign_in("operator")  # Who has no page for the outage.
    trial = freeze(client, client.get("/"), "trial")
    serve()
    rest = start(client, client.get(trial))
    serve()
    assert (receipt(client, trial), receipt(client, rest), kinds()) == (
        {"Recovered": 10},
        {"Recovered": 15},
        [],
    )
    assert not Order.objects.filter(fulfill_at=None).exists()


def test_a_busy_scheduled_run_gives_way_to_it(lab, bad, sign_in, monkeypatch):
    client = sign_in("operator")
    start(client, client.get("/exceptions/"))
    lab.passes.clear(), closing(lab, kind="each"), tickets(20, "new")
    monkeypatch.setattr(budget, "POLL_SECONDS", 0)
    monkeypatch.setattr(budget, "SECONDS_ONCE_AWAITED", 0)
    assert run(lab, trigger=Run.Trigger.SCHEDULE)["close_tickets"].done == 1
    assert run(lab)["close_tickets"].done == 19


def test_old_receipts_are_pruned_unless_they_are_under_way(lab, bad, sign_in, travel):
    client = sign_in("operator")
    page = client.get("/exceptions/")
    draft, _ = freeze(client, page), start(client, page)
    travel(hours=2)
    assert "over an hour old" in told(client, f"{draft}start/", {})
    travel(days=31), run("housekeeping")
    assert (BulkAction.objects.count(), BulkItem.objects.count()) == (1, 30)
