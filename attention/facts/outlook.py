"""Explain an item for the pages: its rank, when it escalates, and who is reminded next."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from django.conf import settings

from attention import names, targets
from attention.facts import people, ranks, timing
from attention.models import Item, Policy, Reminder, Snooze
from sweeps.toolkit.actions import coordination
from sweeps.toolkit.db import among

_URGENCY = {
    ranks.OVERDUE: "overdue",
    ranks.DUE_SOON: "due within a day",
    ranks.LATER: "not due within a day",
}


@dataclass(frozen=True)
class Remark:
    """A sentence for a page. If `at` is set, the template appends that time."""

    text: str
    at: datetime | None = None
    blocked: bool = False  # Shown as a warning: a person must fix something.


@dataclass(frozen=True)
class NextReminder:
    """One recipient's next reminder. `at` is None when they will get no more."""

    person: str
    type: str = ""
    at: datetime | None = None
    remark: str = ""
    obstacle: str = ""  # Why mail cannot reach the person, if it cannot.


@dataclass(frozen=True)
class Outlook:
    item: Item
    rank: str
    escalation: Remark
    no_reminder: Remark | None  # Why nobody is reminded, if nobody is.
    reminders: list[NextReminder]  # The soonest first.
    audience: list[tuple[str, list[str]]]  # Each target, with its current members.
    snoozes: dict[str, datetime]
    lapses_at: datetime | None  # When its acknowledgment ends, if it has one that does.

    @property
    def soonest(self) -> list[NextReminder]:
        reachable = [each for each in self.reminders if each.at and not each.obstacle]
        return [each for each in reachable if each.at == reachable[0].at]

    @property
    def unreachable(self) -> list[NextReminder]:
        return [each for each in self.reminders if each.obstacle]


class Outlooks:
    """Builds the outlooks of a page of items in a fixed number of queries."""

    def __init__(self, items: Sequence[Item], now: datetime) -> None:
        self.now = now
        workspace_ids = {item.workspace_id for item in items}
        of_items = among("item", (item.pk for item in items))
        self.directory = people.Directory(workspace_ids)
        enabled = Policy.objects.filter(among("workspace", workspace_ids), enabled=True)
        self.policies = {policy.workspace_id: policy for policy in enabled}
        self.preferences = people.preferences(self.directory.addresses)
        self.next_run = coordination.next_run(names.PLAN_REMINDERS, now)
        self.lapse_after = coordination.grace(names.LAPSE, now)
        self.mail_is_down = coordination.is_service_down(names.SEND)
        failures = people.mail_failures().filter(among("workspace", workspace_ids))
        self.failing = set(failures.values_list("workspace", "record_ref"))
        self.snoozes: dict[int, dict[str, datetime]] = defaultdict(dict)
        for snooze in Snooze.objects.filter(of_items, until__gt=now):
            self.snoozes[snooze.item_id][snooze.person] = snooze.until
        self.stored: dict[tuple[int | None, str], list[Reminder]] = defaultdict(list)
        for reminder in Reminder.objects.filter(of_items).select_related("mailbox"):
            self.stored[reminder.item_id, reminder.mailbox.person].append(reminder)

    def of(self, item: Item) -> Outlook:
        recipients = sorted(self.directory.recipients(item))
        escalation = self._escalation(item)
        no_reminder = self._why_no_reminder(item, recipients)
        reminded = [] if no_reminder else recipients
        reminders = [self._next_reminder(item, person, escalation) for person in reminded]
        reminders.sort(key=lambda each: (each.at is None, each.at))
        if reminders and reminders[0].at is None:
            no_reminder = Remark("No more reminders." if item.due_at else "No reminders.")
        audience = [
            (
                f"{each}, by escalation" if each.by_escalation else str(each),
                sorted(self.directory.people(item.workspace_id, [each.target])),
            )
            for each in item.audience.all()
        ]
        snoozes = self.snoozes[item.pk]
        lapses_at = timing.lapses_at(item, self.lapse_after) if item.is_open else None
        return Outlook(
            item, _rank(item), escalation, no_reminder, reminders, audience, snoozes, lapses_at
        )

    def _escalation(self, item: Item) -> Remark:
        if item.escalated_at:
            added = ", ".join(str(each) for each in item.audience.all() if each.by_escalation)
            return Remark(f"Escalated to {added}", item.escalated_at)
        if not item.is_open:
            return Remark("It did not escalate.")
        if (at := timing.escalates_at(item)) is None:
            return Remark("Its kind does not escalate." if item.due_at else "Does not escalate.")
        if item.workspace.observing:
            return Remark("Does not escalate while the workspace is observing.")
        if item.acknowledged_by:
            return Remark(f"Does not escalate while {item.acknowledged_by} has it.")
        if item.expires_at and item.expires_at <= max(at, self.now):
            return Remark("Expires before it would escalate.")
        target = item.kind.escalate_to
        if not self.directory.people(item.workspace_id, [target]):
            return Remark(f"Cannot escalate: {targets.describe_vacancy(target)}.", blocked=True)
        return Remark(f"Escalates to {targets.describe(target)}", max(at, self.next_run))

    def _why_no_reminder(self, item: Item, recipients: list[str]) -> Remark | None:
        if not item.is_open or item.kind.retired:
            return Remark("No reminder: it is closed, or about to be.")
        if item.workspace_id not in self.policies:
            return Remark("No reminder: they are off in this workspace.")
        if item.workspace.observing:
            return Remark("No reminder: the workspace is observing.")
        if not recipients:
            return Remark("No reminder: its audience has no active member.", blocked=True)
        if not settings.EMAIL_IS_CONFIGURED:
            return Remark("No reminder: email is unconfigured.", blocked=True)
        if self.mail_is_down:
            return Remark("Reminders wait: the mail server is unavailable.", blocked=True)
        return None

    def _next_reminder(self, item: Item, person: str, escalation: Remark) -> NextReminder:
        stored = self.stored[item.pk, person]
        schedule = timing.Schedule(item, self.policies[item.workspace_id])
        coming = [(each.send_at, each.type) for each in stored if each.sent_at is None]
        if item.remind_at and item.remind_at <= self.now:
            planned = {(each.type, each.slot) for each in stored}
            missing = (s for s in schedule.current(self.now) if (s.type, s.number) not in planned)
            coming += [(self.next_run, slot.type) for slot in missing if slot.is_for(person, item)]
        if slot := schedule.following(self.now):
            coming.append((max(slot.begins, self.next_run), slot.type))
        if escalation.at and not item.escalated_at:
            coming.append((escalation.at, Reminder.Type.ESCALATION))
        if not coming:
            return NextReminder(person)

        send_at, type_ = min(coming)
        snoozed_until = self.snoozes[item.pk].get(person)
        earliest = max(send_at, snoozed_until or self.now)
        at = self.preferences[person].after_quiet_hours(earliest, item.workspace.zone)
        if item.expires_at and item.expires_at <= at:
            return NextReminder(person)
        remarks = {"snoozed": snoozed_until == earliest, "after quiet hours": at > earliest}
        remark = ", ".join(text for text, applies in remarks.items() if applies)
        return NextReminder(person, type_, at, remark, self._obstacle(item, person))

    def _obstacle(self, item: Item, person: str) -> str:
        if not self.directory.addresses[person]:
            return "no email address"
        return "mail is failing" if (item.workspace_id, person) in self.failing else ""


def _rank(item: Item) -> str:
    severity, urgency = ranks.parts(item.rank)
    when = f"and {_URGENCY[urgency]}" if item.due_at else "with no due time"
    return f"{severity.capitalize()}, {when}."
