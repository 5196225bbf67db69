from datetime import timedelta

import standardwebhooks

from commerce import actions
from sweeps.engine import locks
from sweeps.models import Event, Operation, Webhook, Workspace
from sweeps.runner import tasks
from tests.support.api import endpoint
from tests.support.product import load, run, run_all, run_the_rest, serve, told, tune
from tests.support.records.commerce import cart, grant, stock
from tests.support.webhooks import expire, heard, send, states


def test_an_event_is_sent_once_signed_and_without_waiting_for_the_schedule(hook, receiver, api):
    expire("gé")
    serve("deliveries")
    assert len(receiver.requests) == 1
    send()
    [(body, headers)] = receiver.requests
    [event] = api.read("/events", kind="grant.expired")["data"]
    message = standardwebhooks.Webhook(hook.secret.reveal()).verify(body, headers)
    assert message == {"type": "grant.expired", "timestamp": event["at"], "data": event}
    assert (states(), Operation.objects.count()) == ([("delivered", 1)], 0)


def test_each_endpoint_gets_the_events_that_it_asked_for_of_its_own_workspace(hook, receiver):
    everything = endpoint(f"http://{receiver.address}/all")
    others = endpoint(f"http://{receiver.address}/all", workspace="bolt")
    load(stock(), cart(), grant(), grant("theirs", workspace="bolt"))
    run()
    assert set(Webhook.objects.values_list("endpoint", "event__record_ref")) == {
        (hook.pk, "g1"),
        (everything.pk, "g1"),
        (everything.pk, "c1"),
        (others.pk, "theirs"),
    }


def test_a_change_that_rolls_back_queues_nothing(hook, receiver, monkeypatch):
    endpoint(f"http://{receiver.address}/all")
    monkeypatch.setattr(actions.carts, "release_holds", lambda *_: 1 / 0)  # After its event.
    load(stock(), cart())
    assert run()["abandon_expired_carts"].failed == 1
    assert not Webhook.objects.filter(event__kind="cart.abandoned").exists()


def test_an_observing_workspace_keeps_its_webhooks_until_it_is_live(hook, receiver, sign_in):
    expire()
    Workspace.objects.update(observing=True)
    assert "is observing" in told(sign_in(), f"/webhooks/{Webhook.objects.get().pk}/replay/", {})
    assert (send().status, heard(receiver)) == ("observing", [])
    Workspace.objects.update(observing=False)
    assert (send().done, heard(receiver)) == (1, ["g1"])


def test_only_webhooks_that_nobody_waits_for_are_pruned_and_their_events_after_them(hook, travel):
    expire("delivered"), send(), expire("waiting")
    travel(days=31)
    tune("housekeeping.prune_events", after=timedelta(days=1))
    assert not any(each.failed for each in run("housekeeping").values())
    assert (states(), Event.objects.get().record_ref) == ([("pending", 0)], "waiting")


def test_going_live_can_discard_old_news(hook, receiver, sign_in):
    expire(), Workspace.objects.update(observing=True)
    admin, page = sign_in("admin"), "/settings/workspaces/acme/go-live/"
    assert "Discard the 1 waiting webhook," in admin.get(page).text
    admin.post(page, {"discard": "on"}), send()
    assert (heard(receiver), Workspace.objects.get().observing) == ([], False)


def test_a_scheduled_run_that_waited_for_a_webhooks_run_still_sends_the_heartbeat(
    receiver, configure
):
    run_all(), run_the_rest()
    configure(HEARTBEAT_URL=f"http://{receiver.address}/beat")
    with locks.hold("deliveries"):
        tasks.run_sweep("deliveries")
    serve("deliveries")
    assert receiver.take() == ["/beat"]
