"""Just before mail is sent, drop the reminders that no longer apply. Afterward, mark them sent."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from django.db.models import Exists, OuterRef, QuerySet, Subquery

from attention.facts import people
from attention.models import Item, Mailbox, Preference, Reminder, Snooze
from attention.models.people import at_wall_time
from sweeps import Context
from sweeps.toolkit.actions import events
from sweeps.toolkit.db import among

ON_TIME = timedelta(hours=1)  # A digest at most this late still counts for its planned date.


@dataclass(frozen=True)
class Bundle:
    """The contents of one person's next message."""

    reminders: list[int]
    items: QuerySet[Item]  # The items that the reminders are about.
    others: QuerySet[Item] | None  # For a digest, the rest of the person's open items.


def ready(mailbox: Mailbox, now: datetime) -> QuerySet[Reminder]:
    return Reminder.objects.filter(Reminder.PLANNED, mailbox=mailbox, send_at__lte=now)


def review(mailbox: Mailbox, preference: Preference, context: Context) -> Bundle | None:
    """Delete reminders that no longer apply, delay snoozed ones, and return the rest, if any."""
    person, now = mailbox.person, context.now
    reminders = ready(mailbox, now)
    live = Item.objects.filter(Item.live(now), people.REMINDERS_ARE_ON, workspace=mailbox.workspace)

    directory = people.Directory([mailbox.workspace_id])
    items = live.filter(pk__in=reminders.values("item")).prefetch_related("audience")
    wanted = [item.pk for item in items if person in directory.recipients(item)]
    reminders.filter(item__isnull=False).exclude(among("item", wanted)).delete()
    snooze = Snooze.objects.filter(item=OuterRef("item"), person=person, until__gt=now)
    reminders.filter(Exists(snooze)).update(send_at=Subquery(snooze.values("until")))

    others = None
    if digest := reminders.filter(item=None).first():
        others = live.filter(people.waiting_for(person, now))
        if preference.digest_at is None or not others.exists():
            zone = preference.zone(mailbox.workspace.zone)
            _skip_digests_through(mailbox, date.fromordinal(digest.slot), zone)
            digest.delete()
            others = None

    remaining = dict(reminders.order_by("pk").values_list("pk", "item"))
    reminded = among("pk", filter(None, remaining.values()))
    rest = None if others is None else others.exclude(reminded)
    return Bundle(list(remaining), Item.objects.filter(reminded), rest) if remaining else None


def held_since(mailbox: Mailbox, now: datetime) -> datetime:
    """When the ready mail began to wait. A stored time that predates all of it is ignored."""
    if mailbox.held_since and ready(mailbox, mailbox.held_since).exists():
        return mailbox.held_since
    return now


def set_held_since(mailbox: Mailbox, since: datetime | None) -> None:
    if mailbox.held_since != since:
        mailbox.row.update(held_since=since)


def mark_sent(mailbox: Mailbox, ids: Collection[int], zone: ZoneInfo, context: Context) -> None:
    sent = Reminder.objects.filter(among("pk", ids))
    sent.update(sent_at=context.now)
    set_held_since(mailbox, None)
    if digest := sent.filter(item=None).first():
        # At most one digest a day: a late digest counts for the day on which it is sent.
        on_time = context.now - digest.send_at <= ON_TIME
        today = context.now.astimezone(zone).date()
        _skip_digests_through(mailbox, date.fromordinal(digest.slot) if on_time else today, zone)
    items = Item.objects.filter(pk__in=sent.values("item")).order_by("pk")
    events.record(items, "item.reminded", context, {"to": mailbox.person})
    events.record_one(mailbox, "digest.sent" if digest else "reminders.sent", context)


def _skip_digests_through(mailbox: Mailbox, day: date, zone: ZoneInfo) -> None:
    midnight = at_wall_time(day + timedelta(days=1), time.min, zone)
    mailbox.row.update(digest_from=midnight)
