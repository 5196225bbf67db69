"""The attention sweep's last phase, which deletes leftover rows. Items are never deleted."""

import calendar
from datetime import timedelta

from django.db.models import Exists, OuterRef, Q, QuerySet

from attention import actions
from attention.facts import people
from attention.models import Item, Key, Mailbox, Reminder, Snooze
from attention.passes.attention import attention
from sweeps import Context, Due
from sweeps.toolkit.passes import prune

PHASE = "clean_up"
IDLE_MONTHS = 14
DIGEST_RETENTION = timedelta(days=7)

# Written as "no open item", so that it reads the few open items and not the many closed ones.
_ITEM_IS_CLOSED = Q(
    ~Exists(Item.objects.filter(Item.OPEN, pk=OuterRef("item"))), item__isnull=False
)


def _reminder_is_obsolete(context: Context) -> Q:
    unwanted = Reminder.PLANNED & ~Q(people.REMINDERS_ARE_ON)
    return _ITEM_IS_CLOSED | unwanted | Q(item=None, sent_at__lte=context.now - DIGEST_RETENTION)


prune(
    attention,
    "delete_orphan_reminders",
    "Delete closed items' reminders, old digests, and unsent reminders where reminders are off.",
    Due(Reminder, when={"It is no longer needed": _reminder_is_obsolete}, lock="mailbox"),
    phase=PHASE,
)


def _snooze_is_over(context: Context) -> Q:
    return _ITEM_IS_CLOSED | Q(until__lte=context.now)


prune(
    attention,
    "delete_orphan_snoozes",
    "Delete snoozes that have ended, or whose item has closed.",
    Due(Snooze, when={"It has ended": _snooze_is_over}),
    phase=PHASE,
)


prune(
    attention,
    "delete_orphan_mailboxes",
    "Delete the mailboxes and reminders of people who have left the workspace.",
    Due(Mailbox, when={"Its owner has left": ~Exists(people.named_by("person"))}),
    phase=PHASE,
)


@attention.bulk(Due(Key, when={"Its item is closed": _ITEM_IS_CLOSED}, lock="item"), phase=PHASE)
def release_stale_keys(keys: QuerySet[Key], context: Context) -> None:
    """Release keys that are still held by an item that is no longer open."""
    actions.items.release_keys(keys, context)


def _idle_period(context: Context) -> timedelta:
    """The length of the last IDLE_MONTHS calendar months."""
    now = context.now
    year, month = divmod(now.year * 12 + now.month - 1 - IDLE_MONTHS, 12)
    day = min(now.day, calendar.monthrange(year, month + 1)[1])
    return now - now.replace(year=year, month=month + 1, day=day)


prune(
    attention,
    "delete_idle_keys",
    "Delete keys that have been closed and idle for 14 months.",
    Due(Key, at="touched_at", after=_idle_period, when={"No item holds it": Q(item=None)}),
    phase=PHASE,
    audit=True,
)
