"""Plan reminders and digests. Planning twice adds nothing, and planning sends nothing."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from datetime import timedelta
from itertools import chain

from django.db.models import Case, DateTimeField, Q, QuerySet, When

from attention import names
from attention.facts.people import REMINDERS_ARE_ON, Directory
from attention.facts.timing import Schedule, after_due
from attention.models import Audience, Item, Mailbox, Policy, Preference, Reminder
from attention.models.people import at_wall_time
from sweeps import Context
from sweeps.toolkit.actions import coordination
from sweeps.toolkit.db import among, insert_rows, locked
from sweeps.toolkit.models import Membership


def plan_reminders(items: QuerySet[Item], context: Context) -> None:
    """Plan for one workspace's items, longest waiting first, until the allowance is used up."""
    timed = items.only(
        "workspace", "kind", "due_at", "escalated_at", "acknowledged_by", "owner", "tell_owner"
    )
    batch = list(timed.prefetch_related("kind").order_by("remind_at", "pk"))
    workspace_id = batch[0].workspace_id
    of_batch = among("item", (item.pk for item in batch))
    policy = Policy.objects.get(workspace=workspace_id)
    directory = Directory([workspace_id])
    existing = set(
        Reminder.objects.filter(of_batch).values_list("item", "mailbox__person", "type", "slot")
    )
    audiences = defaultdict(list)  # A prefetch would build a queryset for each item.
    for item_id, target in Audience.objects.filter(of_batch).values_list("item", "target"):
        audiences[item_id].append(target)

    wanted, pks_by_offset = [], defaultdict(list)
    for item in batch:
        schedule = Schedule(item, policy)
        missing = {
            (item.pk, person, slot.type, slot.number)
            for slot in schedule.current(context.now)
            for person in directory.recipients(item, audiences[item.pk])
            if slot.is_for(person, item)
        } - existing
        if not context.allowance.take(len(missing)):
            break
        wanted += sorted(missing)
        pks_by_offset[schedule.next_offset_from_due(context.now)].append(item.pk)

    mailboxes = _mailboxes(workspace_id, {person for _, person, _, _ in wanted}, context)
    rows = [(item_id, mailboxes[person].pk, type_, slot) for item_id, person, type_, slot in wanted]
    varying = ["item", "mailbox", "type", "slot"]
    insert_rows(Reminder, varying, rows, workspace=workspace_id, send_at=context.now)
    _set_remind_at(pks_by_offset)


def _set_remind_at(pks_by_offset: Mapping[timedelta | None, list[int]]) -> None:
    """Set when each item is next planned. One CASE branch per offset, since items share offsets."""
    branches = (
        When(among("pk", pks), then=after_due(offset))
        for offset, pks in pks_by_offset.items()
        if offset is not None
    )
    items = Item.objects.filter(among("pk", chain(*pks_by_offset.values())))
    items.update(remind_at=Case(*branches, output_field=DateTimeField()))


def plan_digest(member: Membership, context: Context) -> None:
    """Plan the next digest in advance, so it is sent at the chosen time and not when this runs."""
    preference = Preference.objects.select_for_update().get(user=member.user)
    if preference.digest_at is None or not context.allowance.take(1):
        return
    [mailbox] = _mailboxes(member.workspace_id, [member.user.username], context).values()
    zone = preference.zone(member.workspace.zone)
    mailbox.reminders.filter(Reminder.PLANNED, item=None).delete()
    used = set(mailbox.reminders.filter(item=None).values_list("slot", flat=True))
    day = context.now.astimezone(zone).date()
    send_at = at_wall_time(day, preference.digest_at, zone)
    while send_at < preference.digest_since or day.toordinal() in used:
        day += timedelta(days=1)
        send_at = at_wall_time(day, preference.digest_at, zone)
    mailbox.reminders.create(
        workspace_id=member.workspace_id,
        type=Reminder.Type.DIGEST,
        slot=day.toordinal(),
        send_at=send_at,
    )


def replan(workspace_id: int, context: Context) -> QuerySet[Item]:
    """Make the next run plan every open item again, after a change to who is reminded or when."""
    remindable = Q(due_at__isnull=False) | Q(escalated_at__isnull=False) | ~Q(owner="")
    items = Item.objects.filter(Item.OPEN, remindable, REMINDERS_ARE_ON, workspace=workspace_id)
    items = locked(items)
    items.update(remind_at=context.now)
    return items


def replan_for_member(member: Membership, context: Context) -> None:
    """After a member or their account changes, plan again, and retry their mail if it is parked."""
    replan(member.workspace_id, context)
    mailbox = Mailbox.objects.filter(workspace=member.workspace_id, person=member.user.username)
    coordination.try_once_more(names.SEND, mailbox, context)


def _mailboxes(workspace_id: int, people: Collection[str], context: Context) -> dict[str, Mailbox]:
    """Create and lock the mailboxes, so that a message has all of a batch's reminders or none."""
    Mailbox.objects.bulk_create(
        [Mailbox(workspace_id=workspace_id, person=person) for person in sorted(people)],
        ignore_conflicts=True,
    )
    mailboxes = locked(Mailbox.objects.filter(among("person", people), workspace=workspace_id))
    coordination.try_once_more(names.SEND, mailboxes, context)  # Parking must not block new mail.
    return {mailbox.person: mailbox for mailbox in mailboxes}
