"""The Test buttons in Settings. Each sends an outside service a request that changes nothing."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from uuid import uuid4

from django.conf import settings
from django.contrib.auth.models import User
from django.utils import timezone

from attention.mail import transport as mail
from commerce import services
from sweeps import Context
from sweeps.monitoring import config, heartbeat
from sweeps.monitoring.alerts import destinations
from sweeps.problems import Problem
from sweeps.text.errors import describe

TITLE = "A test from Sweep Console"


@dataclass(frozen=True)
class Trial:
    label: str
    variables: str
    without: str  # What does not happen while the service is not configured.
    is_configured: Callable[[], object]
    run: Callable[[User], str]


def attempt(trial: Trial, user: User) -> str:
    if not trial.is_configured():
        raise Problem(f"{trial.label} is not configured. Set {trial.variables}, and restart.")
    try:
        return f"{trial.label}: {trial.run(user)}"
    except Exception as error:  # noqa: BLE001  The test exists to report any error.
        raise Problem(f"The test of {trial.label} failed. {describe(error)}") from None


def _ping(name: str, user: User) -> str:
    if (ping := getattr(services.adapter(name, None), "ping", None)) is None:
        raise Problem("Its class has no ping() method, so it cannot be tested from here.")
    return str(ping() or "It answered.")


def _email(user: User) -> str:
    if not user.email:
        raise Problem("Your account has no address to send a test to. Add one under Account.")
    body = "Reminders and digests will reach you the same way."
    message_id = f"<{uuid4()}@sweepconsole>"
    mail.send(mail.Letter(to=user.email, subject=TITLE, body=body, message_id=message_id))
    return f"The mail server accepted a message for {user.email}."


def _alerts(user: User) -> str:
    failures = []
    for destination in destinations.of_installation():
        try:
            destinations.send_test(destination, Context(timezone.now(), actor=user.username))
        except Problem as problem:
            failures.append(str(problem))
    if failures:
        raise Problem(" ".join(failures))
    return "Every channel accepted a test alert."


def _heartbeat(user: User) -> str:
    if error := heartbeat.beat():
        raise Problem(error)
    return "The monitor accepted a heartbeat."


def _service(label: str, variables: str, without: str) -> Trial:
    name = label.lower()
    is_configured = partial(services.has_default, name)
    return Trial(label, variables, without, is_configured, partial(_ping, name))


_TRIALS = (
    _service(
        "Accounting",
        "ACCOUNTING_URL or STRIPE_API_KEY",
        "No payment is looked up, and no bill or refund is sent.",
    ),
    _service("Fulfillment", "FULFILLMENT_URL", "Paid orders are fulfilled without calling it."),
    _service("Supplier", "SUPPLIER_URL", "Leases wait for your shop or a person to confirm them."),
    Trial(
        "Email", "EMAIL_URL", "No reminder is sent.", lambda: settings.EMAIL_IS_CONFIGURED, _email
    ),
    Trial("Alerts", "ALERT_URLS", "Nobody is told of an outage.", config.alert_urls, _alerts),
    Trial(
        "Heartbeat",
        "HEARTBEAT_URL",
        "Nobody is told if the runner dies.",
        config.heartbeat_url,
        _heartbeat,
    ),
)
TRIALS = {trial.label.lower(): trial for trial in _TRIALS}
