"""Alert operators through Apprise: once when a cause needs a person, and once when it clears."""

import re
from typing import Any

from django.db.models import Q
from django.urls import reverse

from sweeps import Call, Context, Due, Later, Service, Unavailable
from sweeps.db import scope
from sweeps.journal import causes, exceptions
from sweeps.models import Cause, Severity, SweepException
from sweeps.monitoring import config
from sweeps.text.escaping import one_line
from sweeps.text.wording import counted

ALERTS = Service("alerts", configured=lambda: bool(config.alert_urls()), at_least_once=True)
PASS = "deliveries.send_alerts"
CHANNEL_FAILED = "alert_channel_failed"


def _needs_alert(context: Context) -> Q:
    """Excludes alerting's own exceptions, or a failed alert would cause another alert."""
    if not ALERTS.configured():
        return Q(pk__in=[])  # With no channel, alerts must not count as a backlog.
    others = causes.unattended(context.now).exclude(pass_name=PASS).exclude(record_id=ALERTS.name)
    # A snooze is not a recovery: a cause clears only when its last exception closes.
    return (Q(alerted=False) & causes.having(others)) | Q(alerted=True, open_count=0)


UNSENT = Due(Cause, when={"It newly needs a person, or has cleared": _needs_alert})


class send_alerts:
    """Alert operators once when a cause needs a person, and once when its exceptions close."""

    def prepare(self, cause: Cause, context: Context) -> Call:
        where = f" in {cause.workspace}" if cause.workspace else ""
        title = cause.title
        latest = cause.exceptions.order_by("pk").last()
        if latest and cause.kind == SweepException.SERVICE_UNAVAILABLE:
            title = latest.subject
        if cause.alerted:
            body = "Its exceptions are all closed."
            return Call("recovery", _message(f"Cleared{where}: {title}", body, "success"))
        first = cause.exceptions.filter(closed_at=None).earliest("pk")
        count = counted(cause.open_count, "exception")
        body = f"{_without_mentions(first.summary)}\n{count} open. {_link(cause)}".strip()
        tone = "failure" if cause.severity == Severity.ERROR else "warning"
        return Call("alert", _message(f"{title}{where}", body, tone))

    def call(self, call: Call) -> list[str]:
        """If any channel accepts the alert, it is not sent again."""
        failed = notify(**call.request)
        if len(failed) == len(config.alert_urls()):
            raise Unavailable(f"No channel took the alert: {', '.join(failed)}.", outage=True)
        return failed

    def settle(self, cause: Cause, call: Call, failed: list[str], context: Context) -> Later | None:
        this = Cause.objects.filter(pk=cause.pk)
        this.update(alerted=call.step == "alert")
        with scope.within_background(None):
            subject = exceptions.Subject(CHANNEL_FAILED, pass_name=PASS)
            if failed:
                message = f"An alert went out, but not through {', '.join(failed)}."
                exceptions.report(subject, message, context, severity=Severity.WARNING)
            else:
                exceptions.close(
                    subject.open_exceptions(), "Every channel accepted an alert.", context
                )
        if this.filter(_needs_alert(context)).exists():
            return Later(context.now, "The cause changed while its alert was being sent.")
        return None


def notify(title: str, body: str, notify_type: str) -> list[str]:
    """Send to every channel, and return the names of those that failed."""
    message = _message(title, body, notify_type)
    return [
        channel(number, url)
        for number, url in enumerate(config.alert_urls(), 1)
        if not client(url).notify(**message, body_format="text")
    ]


def client(url: str) -> Any:
    # Imported late: with httpx, it would add a quarter to every process's start-up time.
    from apprise import Apprise  # noqa: PLC0415

    return Apprise(url)


def channel(number: int, url: str) -> str:
    """A name for an alert URL that reveals none of its credentials."""
    scheme = re.match(r"([\w+]{1,20})://", url)
    return f"number {number} ({scheme[1] if scheme else 'no scheme'})"


def _message(title: str, body: str, tone: str) -> dict[str, Any]:
    return {"title": _without_mentions(title), "body": body, "notify_type": tone}


def _without_mentions(text: str) -> str:
    """Disable mentions such as `@everyone`, which Apprise's escaping leaves active."""
    return re.sub(r"(?<!\w)@(?=[\w&])", "@\N{ZERO WIDTH SPACE}", one_line(text))[:500]


def _link(cause: Cause) -> str:
    try:
        path = reverse("sweeps:exceptions", query={"cause": cause.pk})
    except Exception:  # noqa: BLE001  The console may be broken, or not part of a host project.
        return ""
    return config.public_url() and config.public_url() + path
