"""Each connection has its own breaker, limits and "unconfigured"."""

import threading
import time

from sweeps.models import Operation
from tests.support.connections import connect
from tests.support.product import ApplicationClient, counts, eventually, in_thread, load, run
from tests.support.records.commerce import minutes, order, paid_order, payment
from tests.support.records.tickets import kinds, open_exceptions

RECOVER = "recover_uncertain_payments"


def sell(workspace, count, name="o"):
    load(*(paid_order(f"{name}{n}", workspace=workspace, lines=[]) for n in range(count)))


def outages():
    found = open_exceptions(kind="service_unavailable")
    return sorted(str(each.workspace and each.workspace.slug) for each in found)


def test_shops_that_are_all_down_each_get_an_outage_and_the_default_gets_none(
    sandbox, account, sign_in, configure
):
    down = {slug: account() for slug in ("acme", "bolt")}
    for slug, warehouse in down.items():
        connect("fulfillment", warehouse, workspace=slug), sell(slug, 5)
        warehouse.tell(fault="down")
    run("fulfillment")
    assert outages() == ["acme", "bolt"]
    configure(METRICS_TOKEN="a-long-enough-token")
    metrics = ApplicationClient().get("/metrics", HTTP_AUTHORIZATION="Bearer a-long-enough-token")
    assert 'sweeps_connections{service="Fulfillment",state="down"} 2.0' in metrics.text
    assert 'sweeps_service_up{service="Fulfillment"} 1.0' in metrics.text
    assert "5 records" in sign_in("operator").get("/", follow=True).text

    sell("kumo", 3), down["bolt"].recover()
    run("fulfillment")
    assert (outages(), len(down["bolt"].delivered), len(sandbox.delivered)) == (["acme"], 5, 3)


def test_the_defaults_outage_neither_stops_nor_is_ended_by_a_shop_with_its_own(
    sandbox, account, sign_in
):
    connect("fulfillment", own := account())
    sell("bolt", 4), sell("kumo", 4), sandbox.tell(fault="down")
    run("fulfillment")
    sell("acme", 15)
    run("fulfillment")
    assert (outages(), len(own.delivered)) == (["None"], 15)
    assert "navailable" not in sign_in("operator").get("/", follow=True).text
    assert "Fulfillment is unavailable" in sign_in("operator", "bolt").get("/", follow=True).text


def test_an_old_account_that_is_down_does_not_stop_the_new_one(account, sign_in):
    def leave_uncertain(server, name):
        for ref in (f"{name}{n}" for n in range(5)):
            load(order(ref, due=60, lines=[], payments=[payment("uncertain", ref=ref)]))
            server.pay(order=ref, ref=ref)

    connect("accounting", old := account()), leave_uncertain(old, "old")
    old.tell(fault="down")
    run()
    connect("accounting", new := account()), leave_uncertain(new, "new")
    assert (run()[RECOVER].done, outages()) == (5, ["acme"])
    page = sign_in("admin").get("/settings/workspaces/acme/connections/").text
    assert ("Waiting: 5 for" in page, "answered 503" in page, "Last answered" in page) == (
        True,
    ) * 3
    old.recover()
    assert (run()[RECOVER].done, outages()) == (5, [])


def test_each_connection_has_its_own_concurrency(account):
    """After a lane's first answer, every call is held until all that may be out are out."""
    out, release, widths = [], threading.Event(), {"acme": 8, "bolt": 8, "kumo": 2}
    for slug, width in widths.items():
        connect("fulfillment", server := account(), "--concurrency", width, workspace=slug)
        sell(slug, 10)

        def hold(path, body, key, slug=slug, act=server.act, server=server):
            if server.delivered:
                out.append(slug)
                release.wait(30)
            return act(path, body, key)

        server.act = hold

    def watch():
        try:
            eventually(lambda: len(out) >= 18, 20)
            time.sleep(0.2)
            return {slug: out.count(slug) for slug in widths}
        finally:
            release.set()

    held = in_thread(watch)
    assert run("fulfillment", drain=True)["fulfill_stuck_orders"].done == 30
    assert held() == widths


def test_a_connections_rate_spaces_its_own_calls(account):
    connect("fulfillment", server := account(), "--rate", 10)
    sell("acme", 5)
    times, act = [], server.act
    server.act = lambda *call: times.append(time.monotonic()) or act(*call)
    run("fulfillment")
    assert (len(times), times[-1] - times[1] >= 0.2) == (5, True)


def test_a_shop_with_no_accounting_is_unconfigured_beside_one_that_has_its_own(account, sign_in):
    connect("accounting", books := account())
    books.pay()
    for slug in ("acme", "bolt"):
        load(
            order(
                due=60, workspace=slug, lines=[], payments=[payment("uncertain", at=minutes(-50))]
            )
        )
    result = run()[RECOVER]
    assert (counts(result), result.behind, kinds()) == ({"due": 1, "done": 1}, False, [])
    assert "is not configured" in sign_in("operator", "bolt").get("/stranded/", follow=True).text


def test_a_lost_key_is_an_outage_that_sends_and_loses_nothing(account, settings, sign_in):
    connect("fulfillment", server := account())
    sell("acme", 2)
    lost, settings.SECRET_KEY = settings.SECRET_KEY, "another-key-" * 5
    run("fulfillment")
    [outage] = open_exceptions()
    assert (outage.workspace.slug, "SECRET_KEY_FALLBACKS" in outage.message) == ("acme", True)
    assert ([*server.requests], Operation.objects.count()) == ([], 0)
    assert "Key lost" in sign_in("admin").get("/settings/workspaces/acme/connections/").text
    settings.SECRET_KEY_FALLBACKS = [lost]
    run("fulfillment")
    assert (len(server.delivered), kinds()) == (2, [])


def test_an_address_that_is_no_longer_allowed_is_not_called(account, configure):
    connect("fulfillment", server := account())
    sell("acme", 3)
    configure(WEBHOOK_ALLOWED_NETWORKS="")
    run("fulfillment")
    [outage] = open_exceptions()
    assert ([*server.requests], "private address" in outage.message) == ([], True)
