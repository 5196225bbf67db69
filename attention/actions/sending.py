"""Check a person's reminders again just before they leave, and record that they have."""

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

ON_TIME = timedelta(hours=1)  # A digest this little late still counts for its own date.


@dataclass(frozen=True)
class Bundle:
    """Everything that one person is to be told now."""

    reminders: list[int]
    items: QuerySet[Item]  # Those that the reminders are about.
    others: QuerySet[Item] | None  # For a digest, the rest of the person's open items.


def ready(mailbox: Mailbox, now: datetime) -> QuerySet[Reminder]:
    return Reminder.objects.filter(Reminder.PLANNED, mailbox=mailbox, send_at__lte=now)


def review(mailbox: Mailbox, preference: Preference, context: Context) -> Bundle | None:
    """Drop what no longer holds, put off what is snoozed, and return what is left."""
    person, now, reminders = mailbox.person, context.now, ready(mailbox, context.now)
    live = Item.objects.filter(Item.live(now), people.REMINDERS_ARE_ON, workspace=mailbox.workspace)

    directory = people.Directory([mailbox.workspace_id])
    about = live.filter(pk__in=reminders.values("item")).prefetch_related("audience")
    wanted = [item.pk for item in about if person in directory.recipients(item)]
    reminders.filter(item__isnull=False).exclude(among("item", wanted)).delete()
    snooze = Snooze.objects.filter(item=OuterRef("item"), person=person, until__gt=now)
    reminders.filter(Exists(snooze)).update(send_at=Subquery(snooze.values("until")))

    others = None
    if digest := reminders.filter(item=None).first():
        others = live.filter(people.waiting_for(person, now))
        if preference.digest_at is None or not others.exists():
            _end_date(
                mailbox, date.fromordinal(digest.slot), preference.zone(mailbox.workspace.zone)
            )
            digest.delete()
            others = None

    left = dict(reminders.order_by("pk").values_list("pk", "item"))
    reminded = among("pk", filter(None, left.values()))
    rest = None if others is None else others.exclude(reminded)
    return Bundle(list(left), Item.objects.filter(reminded), rest) if left else None


def held_since(mailbox: Mailbox, now: datetime) -> datetime:
    """When the mail that is ready began to wait. An older stamp was for mail that has gone."""
    if mailbox.held_since and ready(mailbox, mailbox.held_since).exists():
        return mailbox.held_since
    return now


def hold(mailbox: Mailbox, since: datetime | None) -> None:
    if mailbox.held_since != since:
        Mailbox.objects.filter(pk=mailbox.pk).update(held_since=since)


def mark_sent(mailbox: Mailbox, ids: Collection[int], zone: ZoneInfo, context: Context) -> None:
    sent = Reminder.objects.filter(among("pk", ids))
    sent.update(sent_at=context.now)
    hold(mailbox, None)
    if digest := sent.filter(item=None).first():
        # One per date: a digest that leaves late stands for the day that it leaves on.
        on_time = context.now - digest.send_at <= ON_TIME
        today = context.now.astimezone(zone).date()
        _end_date(mailbox, date.fromordinal(digest.slot) if on_time else today, zone)
    items = Item.objects.filter(pk__in=sent.values("item")).order_by("pk")
    events.record(items, "item.reminded", context, {"to": mailbox.person})
    events.record_one(mailbox, "digest.sent" if digest else "reminders.sent", context)


def _end_date(mailbox: Mailbox, day: date, zone: ZoneInfo) -> None:
    midnight = at_wall_time(day + timedelta(days=1), time.min, zone)
    Mailbox.objects.filter(pk=mailbox.pk).update(digest_from=midnight)
