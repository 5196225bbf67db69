"""What an alert says. A message is JSON, because it is stored until its destination accepts it."""

import re
from typing import Literal, TypedDict

from django.db.models import F, QuerySet, Sum
from django.urls import reverse

from sweeps.declare.context import Context
from sweeps.models import Cause, Incident, Severity, SweepException, Workspace
from sweeps.monitoring import config
from sweeps.text import money
from sweeps.text.escaping import one_line
from sweeps.text.wording import counted

Status = Literal["opened", "grew", "cleared"]

TEST_TITLE = "A test from Sweep Console"


class Message(TypedDict):
    key: str  # The same from an incident's first message to its last.
    status: Status
    title: str
    body: str
    severity: str
    kind: str
    workspace: str  # A slug, or empty for the installation.
    link: str
    started_at: str


def opened(incident: Incident) -> Message:
    still_open = incident.cause.exceptions.filter(closed_at=None)
    return _about(incident, "opened", _largest(still_open), _totals(incident.cause))


def grew(incident: Incident, news: QuerySet[SweepException]) -> Message:
    more = f"{counted(news.count(), 'exception')} new or larger since the last alert."
    return _about(incident, "grew", _largest(news), more, _totals(incident.cause))


def cleared(incident: Incident) -> Message:
    return _about(incident, "cleared", "Its exceptions are all closed.")


def ending(message: Message, why: str) -> Message:
    return {**message, "status": "cleared", "body": why}


def test(workspace: Workspace | None, context: Context) -> Message:
    return Message(
        key=Incident.new_key(),
        status="opened",
        title=TEST_TITLE,
        body=_without_mentions(f"{context.actor} asked for it. Nothing is wrong."),
        severity=Severity.INFO,
        kind="test",
        workspace=workspace.slug if workspace else "",
        link="",
        started_at=context.now.isoformat(),
    )


def title(cause: Cause) -> str:
    return _without_mentions(f"{_name(cause)}{_where(cause)}")


def _about(incident: Incident, status: Status, *lines: str) -> Message:
    cause = incident.cause
    start = {"grew": "More", "cleared": "Cleared"}.get(status)
    news = start and _without_mentions(f"{start}{_where(cause)}: {_name(cause)}")
    return Message(
        key=incident.key,
        status=status,
        title=news or title(cause),
        body="\n".join(filter(None, lines)),
        severity=incident.severity,
        kind=cause.kind,
        workspace=cause.workspace.slug if cause.workspace else "",
        link=_link(cause),
        started_at=incident.started_at.isoformat(),
    )


def _name(cause: Cause) -> str:
    is_outage = cause.kind == SweepException.SERVICE_UNAVAILABLE
    latest = cause.exceptions.order_by("pk").last() if is_outage else None
    return latest.subject if latest else cause.title


def _where(cause: Cause) -> str:
    return f" in {cause.workspace}" if cause.workspace else ""


def _largest(exceptions: QuerySet[SweepException]) -> str:
    found = exceptions.order_by(F("stake").desc(nulls_last=True), "pk").first()
    return _without_mentions(found.summary) if found else ""


def _totals(cause: Cause) -> str:
    valued = cause.exceptions.filter(closed_at=None, currency__gt="", stake__gt=0)
    stakes = valued.values_list("currency").annotate(Sum("stake"))
    worth = " and ".join(money.display_each({code: int(total) for code, total in stakes}))
    count = counted(cause.open_count, "exception")
    return f"{count} open{worth and ', worth '}{worth}. {_link(cause)}".strip()


def _without_mentions(text: str) -> str:
    """Disable mentions such as `@everyone`, which escaping a chat's markup leaves active."""
    return re.sub(r"(?<!\w)@(?=[\w&])", "@\N{ZERO WIDTH SPACE}", one_line(text))[:500]


def _link(cause: Cause) -> str:
    try:
        path = reverse("sweeps:exceptions", query={"cause": cause.pk})
    except Exception:  # noqa: BLE001  The console may be broken, or not part of a host project.
        return ""
    return config.public_url() and config.public_url() + path
