from sweeps.models import Webhook
from tests.support.product import serve, told
from tests.support.webhooks import expire, heard, send


def test_an_operator_finds_a_webhook_and_replays_it_under_its_id(hook, receiver, sign_in):
    expire("<b>g1</b>", "other"), send(), receiver.take()
    operator, webhook = sign_in("operator"), Webhook.objects.earliest("pk")
    listed = operator.get("/webhooks/", {"q": "g1", "show": "delivered", "endpoint": hook.pk}).text
    shown = operator.get(webhook.get_absolute_url()).text
    assert ("&lt;b&gt;g1" in listed, ">other<" in listed) == (True, False)
    assert receiver.requests[0][1]["webhook-id"] in shown
    assert not any(
        each in listed + shown for each in ("<b>g1", "secret-path", hook.secret.reveal())
    )

    assert "a replay of grant.expired" in told(operator, f"/webhooks/{webhook.pk}/replay/", {})
    serve("deliveries")
    assert heard(receiver) == ["<b>g1</b>"]
    assert receiver.requests[-1][1]["webhook-id"] == receiver.requests[0][1]["webhook-id"]
