from sweeps.models import Webhook
from tests.support.product import load, run
from tests.support.records.commerce import grant


def expire(*refs, **more):
    """Queues a `grant.expired` for each."""
    load(*(grant(ref, **more) for ref in refs or ["g1"]))
    run()


def send():
    result = run("deliveries")["send_webhooks"]
    assert not result.pass_failed, result.note
    return result


def states():
    return list(Webhook.objects.order_by("pk").values_list("status", "tries"))


def heard(receiver):
    return [each["data"]["record_ref"] for each in receiver.take()]
