"""Attention's passes in the deliveries sweep: raise items for causes, and email the reminders."""

from dataclasses import replace
from datetime import timedelta
from typing import Any
from zoneinfo import ZoneInfo

from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery, TextField, Value
from django.db.models.functions import Cast, Concat

from attention import actions, names
from attention.facts import causes, people, silence
from attention.mail import letters, transport
from attention.models import Item, Kind, Mailbox, Reminder
from attention.passes.attention import OWNER_HAS_LEFT, TO_PLAN
from sweeps import Call, Context, Due, Later, Unavailable
from sweeps.toolkit.actions import coordination, owners
from sweeps.toolkit.models import Cause, Severity
from sweeps.toolkit.passes import deliveries

PLANNERS = (names.ESCALATE, names.PLAN_DIGESTS, names.PLAN_REMINDERS)
LONGEST_HOLD = timedelta(minutes=10)

_OPEN_FOR_A_CAUSE = {"It is open, and was raised for a cause": Item.OPEN & causes.FROM_A_CAUSE}
_NOT_NOTED = {"It is not already noted as clear": Q(cleared_at=None)}
_CLEARED = {"The cause no longer needs a person": lambda context: causes.cleared(context.now)}


@deliveries.bulk(Due(Item, when=_OPEN_FOR_A_CAUSE | _NOT_NOTED | _CLEARED))
def close_items_of_cleared_causes(items: QuerySet[Item], context: Context) -> None:
    """Close the attention item of each cause that no longer needs a person."""
    actions.causes.close_cleared(items, context)


_KIND_OF_CAUSE = Kind.objects.filter(
    workspace=OuterRef("workspace"),
    name=Concat(Value(causes.KIND_PREFIX), OuterRef("severity"), output_field=TextField()),
)


@deliveries.each(
    Due(
        Cause,
        when={
            # Implied by the next condition, which the quick `Due.may_match` cannot use.
            "It is open, and more than informational": Q(
                ~Q(severity=Severity.INFO), open_count__gt=0
            ),
            "It needs a person": lambda context: causes.needs_a_person(context.now),
            "It has no open item, or a flapping one that had cleared": ~causes.IS_REPORTED,
            "Its kind of item is not retired": ~Exists(_KIND_OF_CAUSE.filter(retired=True)),
        },
    )
)
def raise_items_for_causes(cause: Cause, context: Context) -> None:
    """Raise one attention item for each cause that needs a person."""
    actions.causes.raise_for(cause, context)


@deliveries.each(
    Due(
        Cause,
        when={
            "It has open exceptions": Q(open_count__gt=0),
            "Its open item has another owner": causes.ITEM_HAS_ANOTHER_OWNER,
        },
    )
)
def share_owners_of_causes(cause: Cause, context: Context) -> None:
    """Give a cause and its new or imported item the same owner."""
    actions.owning.share(cause, context)


@deliveries.bulk(Due(Cause, when={"It is a workspace's": ~Q(workspace=None)} | OWNER_HAS_LEFT))
def unassign_abandoned_causes(abandoned: QuerySet[Cause], context: Context) -> None:
    """Take causes and their items from an owner who has left, or has become a viewer."""
    owners.assign(abandoned, "", context)


_CAUSE = causes.for_key(OuterRef("key"), OuterRef("workspace"))


@deliveries.each(
    Due(
        Item,
        when={
            **_OPEN_FOR_A_CAUSE,
            "Nobody has acknowledged it": Q(acknowledged_by=""),
            "Somebody has acknowledged the cause": Exists(_CAUSE.exclude(acknowledged_by="")),
        },
    ),
    audit=False,  # The action writes the event, with the person as its actor.
)
def acknowledge_items_of_causes(item: Item, context: Context) -> None:
    """Give a cause's item to whoever acknowledged the cause, so that it does not escalate."""
    person = causes.for_key(item.key, item.workspace_id).get().acknowledged_by
    actions.items.acknowledge(item.row, replace(context, actor=person))


@deliveries.bulk(
    replace(TO_PLAN, when={"It was raised for a cause": causes.FROM_A_CAUSE, **TO_PLAN.when}),
    audit=False,
)
def plan_reminders_of_causes(items: QuerySet[Item], context: Context) -> None:
    """Plan the reminders of causes' items at once, even if the attention sweep is failing."""
    actions.planning.plan_reminders(items, context)


_NOT_REFUSED_FOR_GOOD = people.mail_failures().filter(
    record_id=Cast(OuterRef("pk"), TextField()), cause__error_type=Unavailable.__name__
)
_PARKED = _NOT_REFUSED_FOR_GOOD.with_backoff().filter(Q(parked=True))


@deliveries.bulk(
    Due(Mailbox, at=Subquery(_PARKED.values("last_seen_at")[:1]), after=timedelta(hours=1)),
    audit=False,
)
def retry_parked_mail(mailboxes: QuerySet[Mailbox], context: Context) -> None:
    """Try parked mail again, unless the server refused its mailbox or size for good."""
    coordination.try_once_more(names.SEND, mailboxes, context)


_PLANNED = Reminder.objects.filter(Reminder.PLANNED, mailbox=OuterRef("pk"))
_EARLIEST = Subquery(_PLANNED.order_by("send_at").values("send_at")[:1])
_OWNER = people.named_by("person")


@deliveries.remote(
    Due(
        Mailbox,
        at=_EARLIEST,
        when={"Its owner is a member with an address": Exists(_OWNER.exclude(user__email=""))},
    ),
    service=transport.EMAIL,
    audit=False,
    remark=silence.explain,
)
class send_reminders:
    """Send each person their reminders and digest, as one message."""

    def prepare(self, mailbox: Mailbox, context: Context) -> Call | Later | None:
        now = context.now
        preference = people.preferences([mailbox.person])[mailbox.person]
        zone = preference.zone(mailbox.workspace.zone)
        if (bundle := actions.sending.review(mailbox, preference, context)) is None:
            return None
        if (send_at := preference.after_quiet_hours(now, zone)) > now:
            actions.sending.set_held_since(mailbox, None)
            return Later(send_at, f"It is within the quiet hours of {mailbox.person}.")
        # After downtime, wait for planning to catch up, so that the person gets one message.
        since = actions.sending.held_since(mailbox, now)
        may_wait = now - since < LONGEST_HOLD
        if may_wait and coordination.is_catching_up(PLANNERS, mailbox.workspace_id, context):
            actions.sending.set_held_since(mailbox, since)
            return Later(now, "More reminders are being planned, and will go with these.")
        letter = letters.compose(mailbox, bundle, zone, now)
        return Call("send", {"letter": letter, "reminders": bundle.reminders, "zone": zone.key})

    def call(self, call: Call) -> None:
        transport.send(call.request["letter"])

    def settle(self, mailbox: Mailbox, call: Call, answer: Any, context: Context) -> Later | None:
        zone = ZoneInfo(call.request["zone"])
        actions.sending.mark_sent(mailbox, call.request["reminders"], zone, context)
        if actions.sending.ready(mailbox, context.now).exists():
            return Later(context.now, "More reminders became ready while a message was being sent.")
        return None


@deliveries.watch(
    Due(
        Mailbox,
        at=_EARLIEST,
        when={"Its owner has no email address": Exists(_OWNER.filter(user__email=""))},
    ),
    kind="no_email_address",
    service=transport.EMAIL,
)
def watch_missing_addresses(mailbox: Mailbox, context: Context) -> str:
    """Find people whose reminders wait for an email address."""
    return (
        f"{mailbox.person} has reminders waiting, and no email address. "
        "They are sent once one is set under Admin → Users."
    )
