from django.contrib.auth.models import User

from tests.support.product import told
from tests.support.servers.services import TOKEN


def press(client, name):
    return told(client, f"/settings/services/{name}/test/", {})


def test_each_service_is_tried_without_an_effect(sign_in, sandbox):
    staff = sign_in("staff")
    assert "and said so" in press(staff, "accounting")
    assert "It is reachable" in press(staff, "fulfillment")
    assert "It agreed" in press(staff, "supplier")
    assert (sandbox.books.payments, sandbox.delivered) == ([], [])


def test_a_warehouse_that_is_down_or_has_another_token_fails_its_test(sign_in, sandbox):
    staff = sign_in("staff")
    sandbox.tell(fault="down", path="/fulfillment")
    assert "answered 503" in press(staff, "fulfillment")
    sandbox.token = "another"
    assert "answered 401" in press(staff, "fulfillment")


def test_a_failed_test_says_why_and_shows_no_credential(sign_in, sandbox):
    staff, sandbox.token = sign_in("staff"), "another"
    said = press(staff, "accounting")
    assert ("answered 401" in said, TOKEN in said) == (True, False)
    sandbox.stop()
    assert "cannot be reached" in press(staff, "fulfillment")
    assert press(staff, "email") == "Email is not configured. Set EMAIL_URL, and restart."
    sandbox.stop = lambda: None


def test_email_alerts_and_the_heartbeat_each_get_a_message(sign_in, smtp, receiver, configure):
    configure(
        ALERT_URLS=f"json://{receiver.address}/a", HEARTBEAT_URL=f"http://{receiver.address}/beat"
    )
    staff = sign_in("staff")
    assert "has no address" in press(staff, "email")
    User.objects.update(email="ops@example.com")
    assert press(staff, "email").endswith("accepted a message for ops@example.com.")
    assert (press(staff, "alerts"), press(staff, "heartbeat")) == (
        "Alerts: Every channel accepted a test alert.",
        "Heartbeat: The monitor accepted a heartbeat.",
    )
    assert len(receiver.take()) == 2
    receiver.broken |= {"/a", "/beat"}
    assert ("number 1 (json)" in press(staff, "alerts"), "500" in press(staff, "heartbeat")) == (
        True,
        True,
    )
