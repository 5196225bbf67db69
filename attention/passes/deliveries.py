"""What attention adds to the deliveries sweep: causes become items, and reminders become mail."""

from dataclasses import replace
from datetime import timedelta
from typing import Any
from zoneinfo import ZoneInfo

from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery, TextField, Value
from django.db.models.functions import Cast, Concat

from attention import actions, names
from attention.facts import causes, people
from attention.mail import letters, transport
from attention.models import Item, Kind, Mailbox, Reminder
from attention.passes.attention import TO_PLAN
from sweeps import Call, Context, Due, Later
from sweeps.toolkit.actions import coordination
from sweeps.toolkit.db import probed
from sweeps.toolkit.models import Cause, Event, Severity
from sweeps.toolkit.passes import deliveries

PLANNERS = (names.ESCALATE, names.PLAN_DIGESTS, names.PLAN_REMINDERS)
LONGEST_HOLD = timedelta(minutes=10)


@deliveries.bulk(
    Due(
        Item,
        when={
            "It is open, and stands for a cause": Item.OPEN & causes.FROM_A_CAUSE,
            "The cause no longer needs a person": lambda context: causes.cleared(context.now),
        },
    )
)
def close_items_of_cleared_causes(items: QuerySet[Item], context: Context) -> None:
    """Close the attention item of each cause that has cleared."""
    actions.causes.close_cleared(items, context)


_ITS_KIND = Kind.objects.filter(
    workspace=OuterRef("workspace"),
    name=Concat(Value(causes.KIND_PREFIX), OuterRef("severity"), output_field=TextField()),
)


@deliveries.each(
    Due(
        Cause,
        when={
            # The next implies it, but this lets the quick look for work answer no.
            "It is open, and more than informational": Q(
                ~Q(severity=Severity.INFO), open_count__gt=0
            ),
            "It needs a person": lambda context: causes.needs_a_person(context.now),
            "It has no open item": ~causes.HAS_AN_ITEM,
            "Its kind of item is not retired": ~Exists(_ITS_KIND.filter(retired=True)),
        },
    )
)
def raise_items_for_causes(cause: Cause, context: Context) -> None:
    """Raise one attention item for each cause that needs a person."""
    actions.causes.raise_for(cause, context)


_ITS_CAUSE = causes.behind(OuterRef("key"), OuterRef("workspace"))
_HANDED_BACK = Event.objects.filter(
    kind="item.handed_back",
    record_type=Item._meta.label_lower,
    record_id=Cast(OuterRef("pk"), TextField()),
)


@deliveries.each(
    Due(
        Item,
        when={
            "It is open, and stands for a cause": Item.OPEN & causes.FROM_A_CAUSE,
            "Nobody has taken it, or handed it back": Q(~probed(_HANDED_BACK), acknowledged_by=""),
            "Somebody has acknowledged the cause": Exists(_ITS_CAUSE.exclude(acknowledged_by="")),
        },
    ),
    audit=False,  # The action writes the event, in the taker's name.
)
def acknowledge_items_of_causes(item: Item, context: Context) -> None:
    """Give a cause's item to whoever acknowledged the cause, so that it does not escalate."""
    taker = causes.behind(item.key, item.workspace_id).get().acknowledged_by
    actions.items.acknowledge(Item.objects.filter(pk=item.pk), replace(context, actor=taker))


@deliveries.bulk(
    replace(TO_PLAN, when={"It stands for a cause": causes.FROM_A_CAUSE, **TO_PLAN.when}),
    audit=False,
)
def plan_reminders_of_causes(items: QuerySet[Item], context: Context) -> None:
    """Plan the reminders of those items at once, even if the attention sweep is what fails."""
    actions.planning.plan_reminders(items, context)


_PLANNED = Reminder.objects.filter(Reminder.PLANNED, mailbox=OuterRef("pk"))
_EARLIEST = Subquery(_PLANNED.order_by("send_at").values("send_at")[:1])
_OWNER = people.named_by("person")


@deliveries.remote(
    Due(
        Mailbox,
        at=_EARLIEST,
        when={"Its person is a member with an address": Exists(_OWNER.exclude(user__email=""))},
    ),
    service=transport.EMAIL,
    audit=False,
)
class send_reminders:
    """Send each person their reminders and digest, as one message."""

    def prepare(self, mailbox: Mailbox, context: Context) -> Call | Later | None:
        now, preference = context.now, people.preferences([mailbox.person])[mailbox.person]
        zone = preference.zone(mailbox.workspace.zone)
        if (bundle := actions.sending.review(mailbox, preference, context)) is None:
            return None
        if (morning := preference.undisturbing(now, zone)) > now:
            actions.sending.hold(mailbox, None)
            return Later(morning, f"It is within the quiet hours of {mailbox.person}.")
        # After downtime, what was planned before it waits for what is planned now.
        since = actions.sending.held_since(mailbox, now)
        workspace_id = mailbox.workspace_id
        if now - since < LONGEST_HOLD and coordination.is_catching_up(
            PLANNERS, workspace_id, context
        ):
            actions.sending.hold(mailbox, since)
            return Later(now, "More reminders are being planned, and will go with these.")
        letter = letters.compose(mailbox, bundle, zone, now)
        return Call("send", {"letter": letter, "reminders": bundle.reminders, "zone": zone.key})

    def call(self, call: Call) -> None:
        transport.send(call.request["letter"])

    def settle(self, mailbox: Mailbox, call: Call, answer: Any, context: Context) -> Later | None:
        zone = ZoneInfo(call.request["zone"])
        actions.sending.mark_sent(mailbox, call.request["reminders"], zone, context)
        if actions.sending.ready(mailbox, context.now).exists():
            return Later(context.now, "More came while a message was leaving.")
        return None


@deliveries.watch(
    Due(
        Mailbox,
        at=_EARLIEST,
        when={"Its person has no address": Exists(_OWNER.filter(user__email=""))},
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
