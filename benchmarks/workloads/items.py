"""Open attention items, of which some have expired, become overdue, or are owed reminders."""

from datetime import datetime
from functools import cache
from typing import Any

from django.contrib.auth.models import User
from django.db.models import QuerySet

from attention import targets
from attention.facts import people, ranks
from attention.facts.timing import Schedule
from attention.models import Audience, Item, Key, Kind, Mailbox, Policy, Reminder
from attention.models.kinds import Severity
from benchmarks.frame.seeding import YESTERDAY, Backlog, Sql, fill, fill_workspaces
from benchmarks.workloads.contest import State, Workload, audit, events_of
from sweeps.db.sql import among
from sweeps.models import Membership

WARNING = 10  # The rank of an item of that severity that is not due soon.


def _fill(backlog: Backlog, **times: Any) -> None:
    """Each workspace has reminders on, and two operators, to whom all its items are addressed."""
    count, workspaces = backlog.records, backlog.workspaces
    home, key, its = fill_workspaces(workspaces), Sql("'check-' || i"), Sql("i + 1")
    fill(Kind, workspaces, workspace=home, name="check")
    fill(Policy, workspaces, workspace=home, enabled=True)
    fill(User, 2 * workspaces, username=Sql("'operator-' || i"), email="team@example.com")
    fill(Membership, 2 * workspaces, workspace=home, user=its, role=Membership.Role.OPERATOR)
    same = {"title": "Check the delivery", "raised_at": YESTERDAY, "rank": WARNING}
    fill(Item, count, workspace=home, kind=home, key=key, **same, **times)
    fill(Key, count, workspace=home, key=key, generation=1, item=its, touched_at=YESTERDAY)
    fill(Audience, count, workspace=home, item=its, target=targets.ROLE + "operator")


def seed_expired(backlog: Backlog) -> None:
    _fill(backlog, expires_at=backlog.deadline())


def seed_overdue(backlog: Backlog) -> None:
    _fill(backlog, due_at=backlog.deadline(), remind_at=backlog.deadline())


def expired(now: datetime) -> QuerySet[Item]:
    return Item.objects.filter(Item.OPEN, expires_at__lte=now).order_by("expires_at", "pk")


def expire(item: Item, now: datetime) -> None:
    item.status, item.remind_at = Item.Status.EXPIRED, None
    item.closed_at, item.closed_by = item.expires_at, "system"
    item.save(update_fields=["status", "remind_at", "closed_at", "closed_by"])
    Key.objects.filter(item=item).update(item=None, touched_at=now)
    audit(item, "item.expired", now)


def misranked(now: datetime) -> QuerySet[Item]:
    return Item.objects.filter(Item.OPEN, ranks.outdated(now)).order_by("pk")


def still_open(now: datetime) -> QuerySet[Item]:
    return Item.objects.filter(Item.OPEN).select_related("kind")


def rank(item: Item, now: datetime) -> None:
    urgency = (item.due_at <= now) + (item.due_at <= now + ranks.SOON) if item.due_at else 0
    item.rank = 10 * Severity.values.index(item.kind.severity) + urgency
    item.save(update_fields=["rank"])


def unplanned(now: datetime) -> QuerySet[Item]:
    items = Item.objects.filter(Item.live(now), people.REMINDERS_ARE_ON, remind_at__lte=now)
    return items.order_by("remind_at", "pk")


@cache
def _setup(workspace_id: int) -> tuple[Policy, people.Directory]:
    return Policy.objects.get(workspace=workspace_id), people.Directory([workspace_id])


def plan(item: Item, now: datetime) -> None:
    home = item.workspace_id
    policy, directory = _setup(home)
    has_expired = item.expires_at and item.expires_at <= now
    if has_expired or item.kind.retired or not policy.enabled:
        return
    schedule, recipients = Schedule(item, policy), directory.recipients(item)
    boxes = list(Mailbox.objects.filter(workspace=home, person__in=recipients).select_for_update())
    for person in recipients - {box.person for box in boxes}:
        boxes.append(Mailbox.objects.create(workspace_id=home, person=person))
    reminders = [
        Reminder(workspace_id=home, mailbox=box, item=item, type=type_, slot=number, send_at=now)
        for box in boxes
        for type_, number, _ in schedule.current(now)
    ]
    Reminder.objects.bulk_create(reminders, ignore_conflicts=True)
    following = schedule.following(now)
    item.remind_at = following.begins if following else None
    item.save(update_fields=["remind_at"])


def state(pks: list[int]) -> State:
    items = Item.objects.filter(among("pk", pks))
    return {
        "items": items.values_list(),
        "keys": Key.objects.filter(among("pk", pks)).values_list("key", "generation", "item"),
        "reminders": Reminder.objects.filter(item__in=items).values_list(
            "workspace", "mailbox__person", "item", "type", "slot", "sent_at"
        ),
        "events": events_of(Item, pks),
    }


EXPIRING = Workload("attention.expire_items", expired, expire, state)
RANKING = Workload("attention.rank_items", misranked, rank, state, claimed=still_open)
PLANNING = Workload("attention.plan_reminders", unplanned, plan, state, claimed=still_open)
