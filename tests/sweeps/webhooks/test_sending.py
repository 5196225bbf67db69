import time
from datetime import timedelta

import pytest

from sweeps.db.encryption import Secret
from sweeps.engine.locks import Lock
from sweeps.models import Backoff, Breaker, Endpoint, Webhook
from sweeps.webhooks import posting
from tests.support.api import endpoint
from tests.support.product import eventually, in_thread, load, run, told
from tests.support.records.commerce import cart, stock
from tests.support.records.tickets import kinds, open_exceptions
from tests.support.servers.postgres import free_port
from tests.support.webhooks import expire, heard, send, states

MINUTE = timedelta(minutes=1)


def test_it_backs_off_under_one_id_gives_up_in_sight_and_retry_sends_it(
    hook, receiver, travel, sign_in
):
    receiver.answer = lambda body: (500, {})
    expire(), send()
    for minutes, tries in [(4, 2), (0, 2), (1, 3), (235, 4), (47, 4), (14, 5)]:
        travel(minutes=minutes), send()
        assert len(receiver.requests) == tries
    for _ in range(5):
        travel(hours=13), send()
    assert (states(), kinds()) == ([("pending", 10)], ["endpoint_failing"])
    travel(hours=3), send()
    assert (states(), sorted(kinds())) == (
        [("failed", 11)],
        ["endpoint_failing", "webhooks_missed"],
    )
    travel(days=40), run("housekeeping")

    receiver.answer = lambda body: (200, {})
    [missed] = open_exceptions(kind="webhooks_missed")
    told(sign_in("operator"), f"{missed.get_absolute_url()}retry/", {})
    send()
    assert (heard(receiver), kinds()) == (["g1"], [])
    assert len({headers["webhook-id"] for _, headers in receiver.requests}) == 1


def test_a_try_counts_once_though_its_commit_is_made_again(hook, receiver, monkeypatch):
    def twice(*arguments, write=Lock.write, **options):
        if receiver.requests:
            write(*arguments, **options)
        return write(*arguments, **options)

    receiver.answer = lambda body: (500, {})
    monkeypatch.setattr(Lock, "write", twice)
    expire(), send()
    assert (len(receiver.requests), states()) == (1, [("pending", 1)])


def test_a_message_that_is_refused_holds_up_no_other(hook, receiver):
    receiver.answer = lambda body: (400 if b"bad" in body else 200, {})
    expire("bad1", "bad2", "bad3", "bad4", "good"), send()
    assert (heard(receiver), kinds()) == (["good"], [])


def test_a_dead_endpoint_is_one_try_per_run_one_exception_and_nobody_elses_outage(
    hook, receiver, travel
):
    dead = endpoint(f"http://127.0.0.1:{free_port()}/", "grant.expired")
    expire(*(f"g{number}" for number in range(10)))
    for _ in range(4):
        send(), travel(minutes=2)
    assert (len(heard(receiver)), kinds()) == (10, ["endpoint_failing"])
    assert sum(dead.webhooks.values_list("tries", flat=True)) == 4
    assert not Breaker.objects.filter(is_open=True).exists()

    Endpoint.objects.update(url=hook.url)
    send()
    assert (len(heard(receiver)), kinds()) == (10, [])


def test_retry_after_is_heeded_for_all_of_an_endpoints_webhooks(hook, receiver, travel):
    receiver.answer = lambda body: (429, {"Retry-After": "600"})
    expire("g1", "g2"), send()
    receiver.answer = lambda body: (200, {})
    travel(minutes=9), send()
    assert len(receiver.requests) == 1
    travel(minutes=2), send()
    assert sorted(heard(receiver)) == ["g1", "g2"]


@pytest.mark.parametrize(
    ("asked", "least", "most"), [({}, 48, 60), ({"Retry-After": "3540"}, 59, 60)]
)
def test_retries_that_failed_together_are_spread_out_but_never_sooner_than_asked(
    hook, receiver, travel, asked, least, most
):
    for number in range(7):
        endpoint(f"http://{receiver.address}/{number}", "grant.expired")
    receiver.answer = lambda body: (500, {})
    expire(), send(), send(), travel(hours=5)
    receiver.answer = lambda body: (500, asked)
    send()
    tried = {str(each.pk): each.tried_at for each in Webhook.objects.all()}
    waits = [(each.next_try_at - tried[each.record_id]) / MINUTE for each in Backoff.objects.all()]
    assert len(waits) == 8
    assert least <= min(waits) <= max(waits) <= most
    assert asked or len(set(waits)) == 8


def test_a_redirect_is_a_failure_and_is_not_followed(hook, receiver):
    receiver.answer = lambda body: (307, {"Location": f"http://{receiver.address}/elsewhere"})
    expire(), send()
    assert (len(receiver.requests), states()) == (1, [("pending", 1)])


@pytest.mark.parametrize(("status", "days"), [(410, 0), (503, 7)])
def test_an_endpoint_that_is_gone_is_turned_off_in_sight(
    hook, receiver, travel, sign_in, status, days
):
    receiver.answer = lambda body: (status, {})
    expire("before"), send()
    for _ in range(days):
        travel(days=1), send()
    assert (Endpoint.objects.get().enabled, kinds()) == (False, ["endpoint_turned_off"])

    expire("meanwhile")
    receiver.answer = lambda body: (200, {})
    told(sign_in("admin"), f"/settings/workspaces/acme/endpoints/{hook.pk}/turn-on/", {})
    send()
    assert (heard(receiver), kinds()) == (["before"], [])


def test_days_in_which_nothing_was_tried_do_not_count_against_an_endpoint(hook, receiver, travel):
    receiver.answer = lambda body: (503, {})
    expire(), send(), travel(days=8), send()
    assert (Endpoint.objects.get().enabled, kinds()) == (True, [])


@pytest.mark.parametrize("workspace", ["acme", "bolt"])
def test_an_endpoint_that_hangs_delays_no_other(hook, receiver, workspace):
    def answer(body):
        eventually(lambda: b"cart" in body or len(receiver.received) >= 3, 12)
        return 200, {}

    def abandon_carts():
        eventually(lambda: receiver.requests)
        load(*(record | {"workspace": workspace} for record in (stock(), *map(cart, "abc"))))
        return run()

    endpoint(f"http://{receiver.address}/quick", "cart.abandoned", workspace=workspace)
    Endpoint.objects.filter(pk=hook.pk).update(kinds=" grant.expired ")
    receiver.answer = answer
    expire(*(f"g{number}" for number in range(40)))
    abandoned = in_thread(abandon_carts)
    send(), abandoned()
    assert heard(receiver) == ["a", "b", "c", *(f"g{number}" for number in range(40))]


def test_an_endpoint_that_hangs_is_given_up_on_for_this_run(hook, receiver, monkeypatch):
    monkeypatch.setattr(posting, "TIMEOUT", 0.3)
    receiver.answer = lambda body: (time.sleep(2), (200, {}))[1]
    expire("g1", "g2"), send()
    assert states() == [("pending", 1), ("pending", 0)]


def test_an_answer_from_the_old_address_does_not_count_for_the_new_one(hook, receiver):
    def move_then_go(body):
        in_thread(lambda: Endpoint.objects.update(url=Secret.of(f"{hook.url.reveal()}/new")))()
        return 410, {}

    receiver.answer = move_then_go
    expire(), send()
    assert (Endpoint.objects.get().enabled, states()) == (True, [("pending", 0)])


def test_an_answer_is_kept_without_the_endpoints_path():
    said = posting._without_address(
        "No route /hook/T0PSECRET?key=a%2Fbcdefg", "https://a.test/hook/T0PSECRET?key=a%2Fbcdefg"
    )
    assert said == "No route /hook/…?key=…"


@pytest.mark.parametrize(
    "click",
    ["/webhooks/{webhook}/replay/", "/settings/workspaces/acme/endpoints/{endpoint}/delete/"],
)
def test_replaying_the_last_one_or_deleting_the_endpoint_closes_webhooks_missed(
    hook, receiver, sign_in, travel, click
):
    receiver.answer = lambda body: (500, {})
    expire(), send(), travel(days=3), Webhook.objects.update(tries=9), send()
    assert kinds() == ["webhooks_missed"]
    told(sign_in("admin"), click.format(webhook=Webhook.objects.get().pk, endpoint=hook.pk), {})
    assert kinds() == []
