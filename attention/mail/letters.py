"""Compose one person's plain-text message. Users' text cannot imitate a header or another item."""

from collections.abc import Iterator
from datetime import datetime
from email.header import Header
from email.utils import parseaddr
from textwrap import indent
from zoneinfo import ZoneInfo

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db.models import QuerySet
from django.urls import reverse
from django.utils.crypto import salted_hmac
from django.utils.text import Truncator

from attention.actions.sending import Bundle
from attention.facts.people import MEMBERS
from attention.mail.transport import Letter
from attention.models import Item, Mailbox, Reminder
from sweeps import GiveUp
from sweeps.toolkit.text import CONTROLS, counted, public_url

MOST_LISTED = 50


def compose(mailbox: Mailbox, bundle: Bundle, zone: ZoneInfo, now: datetime) -> Letter:
    address = _address(mailbox)
    workspace = _one_line(str(mailbox.workspace))
    parts = list(_listing(f"Waiting for you in {workspace}:", bundle.items, zone, now))
    if bundle.others is not None:
        heading = "Also open:" if parts else f"Your open items in {workspace}:"
        parts += _listing(heading, bundle.others, zone, now)
    parts.append(f"Your inbox: {_link(reverse('attention:inbox'))}")
    parts.append(f"Quiet hours and digest: {_link(reverse('attention:preferences'))}")

    # The same reminders get the same Message-ID, so mail programs show a duplicate only once.
    identity = salted_hmac("attention.letter", f"{mailbox.pk} {bundle.reminders}").hexdigest()
    domain = parseaddr(settings.DEFAULT_FROM_EMAIL)[1].rpartition("@")[2]
    return Letter(
        to=address,
        subject=_encode_subject(f"[{_one_line(workspace, 40)}] {_summary(bundle, now)}"),
        body="\n\n".join(parts) + "\n",
        message_id=f"<{identity}@{domain}>",
    )


def _address(mailbox: Mailbox) -> str:
    address = MEMBERS.get(workspace=mailbox.workspace_id, user__username=mailbox.person).user.email
    try:
        validate_email(address)
    except ValidationError:
        raise GiveUp(f"{address!r} is not an email address. Correct the account's.") from None
    return address


def _summary(bundle: Bundle, now: datetime) -> str:
    count = bundle.items.count()
    if bundle.others is not None:
        return f"Daily digest: {counted(count + bundle.others.count(), 'open item')}"
    if count > 1:
        return f"{count:,} items need you"
    item = bundle.items.get()
    assigned = item.reminders.filter(pk__in=bundle.reminders, type=Reminder.Type.ASSIGNMENT)
    why = "Assigned to you" if item.owner and assigned.exists() else _urgency(item, now)
    return f"{why}: {_one_line(item.title, 120)}"


def _listing(heading: str, items: QuerySet[Item], zone: ZoneInfo, now: datetime) -> Iterator[str]:
    count = items.count()
    if count:
        yield heading
    for item in items.select_related("kind").order_by(*Item.BY_RANK)[:MOST_LISTED]:
        facts = [item.kind.severity.capitalize()]
        if item.due_at:
            due = "overdue since" if item.due_at <= now else "due"
            facts.append(f"{due} {item.due_at.astimezone(zone):%a %d %b %Y %H:%M %Z}")
        if item.escalated_at:
            facts.append("escalated")
        if item.is_flapping:
            facts.append("flapping")
        if item.owner:
            facts.append(f"assigned to {_one_line(item.owner)}")
        if item.acknowledged_by:
            facts.append(f"acknowledged by {_one_line(item.acknowledged_by)}")
        details = Truncator(CONTROLS.sub(" ", item.details.replace("\r\n", "\n"))).chars(500)
        lines = [", ".join(facts), indent(details.strip(), "> ", lambda line: True)]
        lines.append(_link(item.get_absolute_url()))
        yield f"* {_one_line(item.title)}\n" + indent("\n".join(filter(None, lines)), "  ")
    if count > MOST_LISTED:
        yield f"And {count - MOST_LISTED:,} more."


def _urgency(item: Item, now: datetime) -> str:
    if item.escalated_at:
        return "Escalated"
    return "Overdue" if item.due_at and item.due_at <= now else "Reminder"


def _link(path: str) -> str:
    return f"{public_url()}{path}" if public_url() else f"{path} in Sweep Console"


def _one_line(text: str, most: int = 200) -> str:
    return Truncator(" ".join(CONTROLS.sub(" ", text).split())).chars(most)


def _encode_subject(subject: str) -> str:
    """Encode the subject here. Django leaves text like `=?...?=` as is, and readers decode it."""
    if subject.isascii() and "=?" not in subject:
        return subject
    return Header(subject, "utf-8", header_name="Subject").encode(linesep="")
