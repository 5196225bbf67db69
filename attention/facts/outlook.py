"""Why an item stands where it does, and what happens to it next, in words for people."""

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
class Standing:
    """A sentence, which a time may complete."""

    words: str
    at: datetime | None = None
    blocked: bool = False  # Somebody has to change something.


@dataclass(frozen=True)
class Turn:
    """One recipient's next reminder. With no time, they have had them all."""

    person: str
    type: str = ""
    at: datetime | None = None
    remark: str = ""
    obstacle: str = ""  # Why mail does not reach them, if it does not.


@dataclass(frozen=True)
class Outlook:
    item: Item
    rank: str
    escalation: Standing
    silence: Standing | None  # Why nobody is reminded, if nobody is.
    turns: list[Turn]  # The soonest first.
    audience: list[tuple[str, list[str]]]  # Each part, with the people in it now.
    snoozes: dict[str, datetime]

    @property
    def first_turns(self) -> list[Turn]:
        reached = [turn for turn in self.turns if turn.at and not turn.obstacle]
        return [turn for turn in reached if turn.at == reached[0].at]

    @property
    def unreached(self) -> list[Turn]:
        return [turn for turn in self.turns if turn.obstacle]


class Outlooks:
    """For a page of items, with a fixed number of queries."""

    def __init__(self, items: Sequence[Item], now: datetime) -> None:
        self.now = now
        workspace_ids, these = (
            {item.workspace_id for item in items},
            among("item", (i.pk for i in items)),
        )
        self.directory = people.Directory(workspace_ids)
        enabled = Policy.objects.filter(among("workspace", workspace_ids), enabled=True)
        self.policies = {policy.workspace_id: policy for policy in enabled}
        self.preferences = people.preferences(self.directory.addresses)
        self.next_run = coordination.next_run(names.PLAN_REMINDERS, now)
        self.mail_is_down = coordination.is_cut_off(names.SEND)
        failures = people.mail_failures().filter(among("workspace", workspace_ids))
        self.failing = set(failures.values_list("workspace", "record_ref"))
        self.snoozes: dict[int, dict[str, datetime]] = defaultdict(dict)
        for snooze in Snooze.objects.filter(these, until__gt=now):
            self.snoozes[snooze.item_id][snooze.person] = snooze.until
        self.reminders: dict[tuple[int | None, str], list[Reminder]] = defaultdict(list)
        for reminder in Reminder.objects.filter(these).select_related("mailbox"):
            self.reminders[reminder.item_id, reminder.mailbox.person].append(reminder)

    def of(self, item: Item) -> Outlook:
        recipients = sorted(self.directory.recipients(item))
        escalation, silence = self._escalation(item), self._silence(item, recipients)
        turns = [] if silence else [self._turn(item, each, escalation) for each in recipients]
        turns.sort(key=lambda turn: (turn.at is None, turn.at))
        if turns and turns[0].at is None:
            silence = Standing("No more reminders." if item.due_at else "No reminders.")
        audience = [
            (
                f"{each}, by escalation" if each.by_escalation else str(each),
                sorted(self.directory.people(item.workspace_id, [each.target])),
            )
            for each in item.audience.all()
        ]
        snoozes = self.snoozes[item.pk]
        return Outlook(item, _rank(item), escalation, silence, turns, audience, snoozes)

    def _escalation(self, item: Item) -> Standing:
        if item.escalated_at:
            added = ", ".join(str(each) for each in item.audience.all() if each.by_escalation)
            return Standing(f"Escalated to {added}", item.escalated_at)
        if not item.is_open:
            return Standing("It did not escalate.")
        if (at := timing.escalates_at(item)) is None:
            return Standing("Its kind does not escalate." if item.due_at else "Does not escalate.")
        if item.workspace.observing:
            return Standing("Does not escalate while the workspace is observing.")
        if item.acknowledged_by:
            return Standing(f"Does not escalate while {item.acknowledged_by} has it.")
        if item.expires_at and item.expires_at <= max(at, self.now):
            return Standing("Expires before it would escalate.")
        target = item.kind.escalate_to
        if not self.directory.people(item.workspace_id, [target]):
            return Standing(f"Cannot escalate: {targets.vacancy(target)}.", blocked=True)
        return Standing(f"Escalates to {targets.describe(target)}", max(at, self.next_run))

    def _silence(self, item: Item, recipients: list[str]) -> Standing | None:
        if not item.is_open or item.kind.retired:
            return Standing("No reminder: it is closed, or about to be.")
        if item.workspace_id not in self.policies:
            return Standing("No reminder: they are off in this workspace.")
        if item.workspace.observing:
            return Standing("No reminder: the workspace is observing.")
        if not recipients:
            return Standing("No reminder: its audience has no active member.", blocked=True)
        if not settings.EMAIL_IS_CONFIGURED:
            return Standing("No reminder: email is unconfigured.", blocked=True)
        if self.mail_is_down:
            return Standing("Reminders wait: the mail server is unavailable.", blocked=True)
        return None

    def _turn(self, item: Item, person: str, escalation: Standing) -> Turn:
        theirs = self.reminders[item.pk, person]
        schedule = timing.Schedule(item, self.policies[item.workspace_id])
        coming = [(each.send_at, each.type) for each in theirs if each.sent_at is None]
        if item.remind_at and item.remind_at <= self.now:
            had = {(each.type, each.slot) for each in theirs}
            owed = (s for s in schedule.current(self.now) if (s.type, s.number) not in had)
            coming += [(self.next_run, slot.type) for slot in owed]
        if slot := schedule.following(self.now):
            coming.append((max(slot.begins, self.next_run), slot.type))
        if escalation.at and not item.escalated_at:
            coming.append((escalation.at, Reminder.Type.ESCALATION))
        if not coming:
            return Turn(person)

        planned, type_ = min(coming)
        snoozed_until = self.snoozes[item.pk].get(person)
        awake = max(planned, snoozed_until or self.now)
        at = self.preferences[person].undisturbing(awake, item.workspace.zone)
        if item.expires_at and item.expires_at <= at:
            return Turn(person)
        remarks = {"snoozed": snoozed_until == awake, "after quiet hours": at > awake}
        remark = ", ".join(words for words, so in remarks.items() if so)
        return Turn(person, type_, at, remark, self._obstacle(item, person))

    def _obstacle(self, item: Item, person: str) -> str:
        if not self.directory.addresses[person]:
            return "no email address"
        return "mail is failing" if (item.workspace_id, person) in self.failing else ""


def _rank(item: Item) -> str:
    severity, urgency = ranks.parts(item.rank)
    when = f"and {_URGENCY[urgency]}" if item.due_at else "with no due time"
    return f"{severity.capitalize()}, {when}."
