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
    """For one workspace's items, the longest waiting first, while the run's allowance lasts."""
    timed = items.only("workspace", "kind", "due_at", "escalated_at", "acknowledged_by")
    batch = list(timed.prefetch_related("kind").order_by("remind_at", "pk"))
    workspace_id, theirs = batch[0].workspace_id, among("item", (item.pk for item in batch))
    policy, directory = Policy.objects.get(workspace=workspace_id), Directory([workspace_id])
    existing = set(
        Reminder.objects.filter(theirs).values_list("item", "mailbox__person", "type", "slot")
    )
    audiences = defaultdict(list)  # A prefetch would build a queryset for each item.
    for item_id, target in Audience.objects.filter(theirs).values_list("item", "target"):
        audiences[item_id].append(target)

    wanted, planned = [], defaultdict(list)
    for item in batch:
        schedule = Schedule(item, policy)
        missing = {
            (item.pk, person, slot.type, slot.number)
            for slot in schedule.current(context.now)
            for person in directory.recipients(item, audiences[item.pk])
        } - existing
        if not context.allowance.take(len(missing)):
            break
        wanted += sorted(missing)
        planned[schedule.following_after_due(context.now)].append(item.pk)

    boxes = _mailboxes(workspace_id, {person for _, person, _, _ in wanted}, context)
    rows = [(item_id, boxes[person].pk, type_, slot) for item_id, person, type_, slot in wanted]
    varying = ["item", "mailbox", "type", "slot"]
    insert_rows(Reminder, varying, rows, workspace=workspace_id, send_at=context.now)
    _look_again(planned)


def _look_again(planned: Mapping[timedelta | None, list[int]]) -> None:
    """One branch per period after the due time, of which there are far fewer than items."""
    branches = (
        When(among("pk", pks), then=after_due(period))
        for period, pks in planned.items()
        if period is not None
    )
    items = Item.objects.filter(among("pk", chain(*planned.values())))
    items.update(remind_at=Case(*branches, output_field=DateTimeField()))


def plan_digest(member: Membership, context: Context) -> None:
    """Plan the next one ahead, so that it leaves at its time and not at the sweep's."""
    preference = Preference.objects.select_for_update().get(user=member.user)
    if preference.digest_at is None or not context.allowance.take(1):
        return
    [mailbox] = _mailboxes(member.workspace_id, [member.user.username], context).values()
    zone = preference.zone(member.workspace.zone)
    mailbox.reminders.filter(Reminder.PLANNED, item=None).delete()
    used = set(mailbox.reminders.filter(item=None).values_list("slot", flat=True))
    day = context.now.astimezone(zone).date()
    while (
        send_at := at_wall_time(day, preference.digest_at, zone)
    ) < preference.digest_since or day.toordinal() in used:
        day += timedelta(days=1)
    mailbox.reminders.create(
        workspace_id=member.workspace_id,
        type=Reminder.Type.DIGEST,
        slot=day.toordinal(),
        send_at=send_at,
    )


def replan(workspace_id: int, context: Context) -> QuerySet[Item]:
    """After a change to who is reminded, or when, have the next run look at every item again."""
    remindable = Q(due_at__isnull=False) | Q(escalated_at__isnull=False)
    items = Item.objects.filter(Item.OPEN, remindable, REMINDERS_ARE_ON, workspace=workspace_id)
    items = locked(items)
    items.update(remind_at=context.now)
    return items


def reach_again(member: Membership, context: Context) -> None:
    """After a change to a member or their account, they may be owed mail, and able to get it."""
    replan(member.workspace_id, context)
    mailbox = Mailbox.objects.filter(workspace=member.workspace_id, person=member.user.username)
    coordination.try_once_more(names.SEND, mailbox, context)


def _mailboxes(workspace_id: int, people: Collection[str], context: Context) -> dict[str, Mailbox]:
    """Locked, so that a message in the making sees all of a batch or none of it."""
    Mailbox.objects.bulk_create(
        [Mailbox(workspace_id=workspace_id, person=person) for person in sorted(people)],
        ignore_conflicts=True,
    )
    theirs = locked(Mailbox.objects.filter(among("person", people), workspace=workspace_id))
    coordination.try_once_more(names.SEND, theirs, context)  # An old failure stops no new mail.
    return {mailbox.person: mailbox for mailbox in theirs}
