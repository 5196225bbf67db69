"""Plan reminders and digests. Planning twice adds nothing, and planning sends nothing."""

from collections.abc import Collection
from datetime import timedelta

from django.db.models import Q, QuerySet

from attention import names
from attention.facts.people import REMINDERS_ARE_ON, Directory
from attention.facts.timing import Schedule
from attention.models import Item, Mailbox, Policy, Preference, Reminder
from attention.models.people import at_wall_time
from sweeps import Context, coordination
from sweeps.models import Membership
from sweeps.sql import among, locked


def plan_reminders(items: QuerySet[Item], context: Context) -> None:
    """For one workspace's items, the longest waiting first, while the run's allowance lasts."""
    batch = list(
        items.select_related("kind").prefetch_related("audience").order_by("remind_at", "pk")
    )
    home = batch[0].workspace_id
    policy, directory = Policy.objects.get(workspace=home), Directory([home])
    theirs = Reminder.objects.filter(among("item", (item.pk for item in batch)))
    existing = set(theirs.values_list("item", "mailbox__person", "type", "slot"))

    wanted, planned = [], []
    for item in batch:
        schedule = Schedule(item, policy)
        missing = {
            (item.pk, person, slot.type, slot.number)
            for person in directory.recipients(item)
            for slot in schedule.current(context.now)
        } - existing
        if not context.allowance.take(len(missing)):
            break
        wanted += sorted(missing)
        following = schedule.following(context.now)
        item.remind_at = following.begins if following else None
        planned.append(item)

    boxes = _mailboxes(home, {person for _, person, _, _ in wanted}, context)
    Reminder.objects.bulk_create(
        Reminder(
            workspace_id=home,
            mailbox=boxes[person],
            item_id=item_id,
            type=type_,
            slot=slot,
            send_at=context.now,
        )
        for item_id, person, type_, slot in wanted
    )
    Item.objects.bulk_update(planned, ["remind_at"])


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
