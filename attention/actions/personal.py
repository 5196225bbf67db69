"""A person's snoozes and mail preferences. They never affect what anyone else sees or is sent."""

from datetime import datetime

from django.db.models import QuerySet

from attention import names
from attention.actions.items import lock_open_item
from attention.facts.people import MEMBERS
from attention.models import Item, Mailbox, Preference, Reminder, Snooze
from sweeps import Context
from sweeps.toolkit.actions import coordination, events
from sweeps.toolkit.db import locked


def snooze(queryset: QuerySet[Item], until: datetime, context: Context) -> None:
    queryset, item = lock_open_item(queryset)
    Snooze.objects.update_or_create(
        workspace_id=item.workspace_id, item=item, person=context.actor, defaults={"until": until}
    )
    _planned_for_actor(item, context).update(send_at=until)
    events.record(queryset, "item.snoozed", context, {"until": until.isoformat()})


def wake(queryset: QuerySet[Item], context: Context) -> None:
    queryset, item = lock_open_item(queryset)
    if item.snoozes.filter(person=context.actor).delete()[0]:
        _planned_for_actor(item, context).update(send_at=context.now)
        events.record(queryset, "item.unsnoozed", context)


def save_preference(preference: Preference, context: Context) -> None:
    """Save, and apply the change at once to planned digests and to mail that is waiting."""
    stored, _ = Preference.objects.select_for_update().get_or_create(user=preference.user)
    preference.pk, preference.digest_since = stored.pk, stored.digest_since
    mailboxes = locked(Mailbox.objects.filter(person=preference.user.username))
    planned = Reminder.objects.filter(Reminder.PLANNED, mailbox__in=mailboxes)
    if (preference.digest_at, preference.time_zone) != (stored.digest_at, stored.time_zone):
        preference.digest_since = context.now
        planned.filter(item=None, send_at__gt=context.now).delete()
        if preference.digest_at:
            coordination.prompt(names.PLAN_DIGESTS, MEMBERS.filter(user=preference.user), context)
    preference.save()
    waiting = planned.filter(send_at__lte=context.now).values("mailbox")
    coordination.prompt(names.SEND, mailboxes.filter(pk__in=waiting), context)


def _planned_for_actor(item: Item, context: Context) -> QuerySet[Reminder]:
    mailbox = locked(Mailbox.objects.filter(workspace=item.workspace_id, person=context.actor))
    return item.reminders.filter(Reminder.PLANNED, mailbox__in=mailbox)
