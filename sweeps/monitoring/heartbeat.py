"""Ping an outside monitor while all is well. It notices a dead runner, which cannot alert."""

import re
from contextlib import closing
from typing import TYPE_CHECKING
from urllib.parse import urljoin

from django.utils import timezone

from sweeps.db import scope
from sweeps.declare.context import Context
from sweeps.journal import exceptions
from sweeps.models import Severity
from sweeps.monitoring import config
from sweeps.outcomes import Unavailable
from sweeps.status import health
from sweeps.text.errors import describe

if TYPE_CHECKING:
    from sweeps.http.transport import Reply

SWEEP = "deliveries"
TIMEOUT = 10
MOST_REQUESTS = 4  # The first, and redirects.

FAILED = exceptions.Subject("heartbeat_failed", pass_name=f"{SWEEP}.heartbeat")

# Healthchecks answers 200 to a ping that it has ignored, and gives its reason in the body.
_IGNORED = re.compile(rb"OK \((not found|rate limited)\)")


def beat_if_well() -> None:
    """Ping unless `/healthz/sweeps` is failing.

    A failure opens an exception, because a monitor that has never had a ping raises no alarm.
    """
    if any(each.alarming for each in health.check(timezone.now())):
        return
    error, context = beat(), Context(timezone.now())
    with scope.within_background(None):
        if error:
            message = f"If the runner dies, its monitor may tell nobody.\n{error}"
            exceptions.report(FAILED, message, context, severity=Severity.WARNING)
        else:
            exceptions.close(FAILED.open_exceptions(), "The monitor accepted a ping.", context)


def beat() -> str:
    """Send the ping. Returns an error message, or an empty string on success."""
    url = config.heartbeat_url()
    try:
        for _ in range(MOST_REQUESTS):
            reply = _get(url)
            if not (300 <= reply.status < 400 and "location" in reply.headers):
                break
            url = urljoin(url, reply.headers["location"])
    except Unavailable as error:
        return describe(error)
    except ValueError:
        return "The heartbeat's address, or one that it redirects to, is not valid."
    if not 200 <= reply.status < 300:
        return f"The heartbeat was answered with {reply.status}."
    if ignored := _IGNORED.match(reply.start):
        return f"The monitor ignored the heartbeat: {ignored[1].decode()}. Check its address."
    return ""


def _get(url: str) -> "Reply":
    # Imported late: with Apprise, httpx would add a quarter to every process's start-up time.
    from httpx import InvalidURL  # noqa: PLC0415

    from sweeps.http.transport import Transport  # noqa: PLC0415

    try:
        with closing(Transport("The monitor", url, TIMEOUT)) as transport:
            return transport.send("GET", url, {}, None)
    except InvalidURL:
        raise ValueError from None
