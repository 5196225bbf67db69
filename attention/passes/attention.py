"""The attention sweep and its first four phases. `cleaning` has the last phase.

Each rule tests every condition that it needs, so it stays correct when an earlier phase is behind.
"""

from dataclasses import replace
from datetime import timedelta

from django.db.models import Exists, OuterRef, Q, QuerySet

from attention import actions, targets
from attention.facts import causes, people, ranks, silence, timing
from attention.models import Item, Kind, Mailbox, Policy, Preference, Reminder
from attention.models.items import FLAP_GAP
from sweeps import Context, Due, Sweep
from sweeps.toolkit.models import Membership
from sweeps.toolkit.passes import AsOf

MOST_ESCALATIONS = 1000
MOST_REMINDERS = 5000
DIGEST_LIFETIME = timedelta(days=1)  # A digest still unsent after this is replaced by the next.

attention = Sweep("attention", every=timedelta(minutes=15), chained=True)


IS_OPEN = {"The item is open": Item.OPEN}
_REMINDERS_ARE_ON = {"The workspace has turned reminders on": people.REMINDERS_ARE_ON}
# `Item.live` implies IS_OPEN, but stating it lets the quick `Due.may_match` use an index.
IS_LIVE = IS_OPEN | {"It is unexpired, and of a kind in use": AsOf(Item.live)}


@attention.bulk(Due(Item, at="expires_at", when=IS_OPEN), phase="expire")
def expire_items(items: QuerySet[Item], context: Context) -> None:
    """Close items past their expiry, and release their keys."""
    actions.items.expire_items(items, context)


@attention.bulk(Due(Item, at="cleared_at", after=FLAP_GAP, when=IS_OPEN), phase="expire")
def settle_flapping_items(items: QuerySet[Item], context: Context) -> None:
    """Resolve flapping items that have stayed clear for an hour."""
    actions.flapping.settle(items, context)


@attention.bulk(
    Due(Item, when=IS_OPEN | {"Its kind is retired": Q(kind__retired=True)}), phase="repair"
)
def close_retired_items(items: QuerySet[Item], context: Context) -> None:
    """Close the open items of retired kinds."""
    actions.items.close_items(items, Item.Status.RETIRED, "Its kind was retired.", context)


_HAS_LEFT = people.has_left("acknowledged_by")


@attention.bulk(
    Due(Item, when=IS_OPEN | {"Whoever acknowledged it has left": _HAS_LEFT}), phase="repair"
)
def hand_back_abandoned_items(items: QuerySet[Item], context: Context) -> None:
    """Undo the acknowledgments of people who have left the workspace."""
    actions.items.hand_back(items, context)


_IS_TAKEN = {"It is acknowledged, and has a due time": ~Q(acknowledged_by="") & ~Q(due_at=None)}


@attention.bulk(
    Due(Item, at=timing.LAPSES_FROM, after=timedelta(days=1), when=IS_OPEN | _IS_TAKEN),
    phase="repair",
)
def lapse_acknowledgments(items: QuerySet[Item], context: Context) -> None:
    """End the acknowledgments of items that stay open long past due, so that they escalate."""
    actions.items.lapse(items, context)


OWNER_HAS_LEFT = {"Its owner can no longer act there": people.has_left("owner", people.OPERATORS)}
_HAS_ITS_OWN_OWNER = {"It was not raised for a cause": ~causes.FROM_A_CAUSE}


@attention.bulk(Due(Item, when=IS_OPEN | _HAS_ITS_OWN_OWNER | OWNER_HAS_LEFT), phase="repair")
def unassign_abandoned_items(items: QuerySet[Item], context: Context) -> None:
    """Return items to their audience when their owner has left, or has become a viewer."""
    actions.owning.set_owner(items, "", context)


_RANK_HAS_CHANGED = {"Its rank has changed": lambda context: ranks.outdated(context.now)}


@attention.bulk(Due(Item, when=IS_OPEN | _RANK_HAS_CHANGED), phase="repair", audit=False)
def rank_items(items: QuerySet[Item], context: Context) -> None:
    """Update each item's rank as its due time nears, or when its kind's severity changes."""
    actions.items.rank_items(items, context)


_TARGET_HAS_MEMBERS = people.reaches(people.MEMBERS, "escalate_to")
_IGNORED = IS_LIVE | {"Nobody has acknowledged it, and it has not escalated": timing.IGNORED}
_OVERDUE = Due(Item, at=timing.ESCALATES_AT, when=_IGNORED)
# This is part of the rule, so that items that cannot escalate do not use up the limit.
# It is a function, so that the quick `Due.may_match` skips it and reads no members.
_KIND_CAN_ESCALATE = Q(kind__in=Kind.objects.filter(_TARGET_HAS_MEMBERS))
_HAS_A_TARGET = {"Somebody is there to escalate to": lambda context: _KIND_CAN_ESCALATE}


@attention.bulk(
    replace(_OVERDUE, when=_IGNORED | _HAS_A_TARGET),
    phase="escalate",
    limit_per_workspace=MOST_ESCALATIONS,
)
def escalate_items(items: QuerySet[Item], context: Context) -> None:
    """Add the kind's escalation target to the audience of items that have been ignored."""
    actions.items.escalate_items(items, context)


# Both watches ignore the items of causes. Otherwise such an item would keep its own cause open.
def _has_items_to_escalate(context: Context) -> Exists:
    waiting = _OVERDUE.records(Context(context.now))
    return Exists(waiting.filter(~causes.FROM_A_CAUSE, kind=OuterRef("pk")))


@attention.watch(
    Due(
        Kind,
        when={
            "Nobody is there to escalate to": ~Q(escalate_to="") & ~_TARGET_HAS_MEMBERS,
            "It has items to escalate": _has_items_to_escalate,
        },
    ),
    kind="escalation_blocked",
    phase="escalate",
)
def watch_blocked_escalations(kind: Kind, context: Context) -> str:
    """Find kinds whose overdue items have nobody to escalate to."""
    return f"Overdue items cannot escalate, because {targets.describe_vacancy(kind.escalate_to)}."


_OF_MEMBER = {"workspace": OuterRef("workspace"), "person": OuterRef("user__username")}
_PLANNED_DIGEST = Reminder.objects.filter(Reminder.PLANNED, mailbox=OuterRef("pk"), item=None)
_WANTS_DIGEST = Preference.objects.filter(user=OuterRef("user"), digest_at__isnull=False)


def _needs_a_digest(context: Context) -> Q:
    planned = _PLANNED_DIGEST.filter(send_at__gt=context.now - DIGEST_LIFETIME)
    has_digest = Q(Exists(planned)) | Q(digest_from__gt=context.now)
    return ~Q(Exists(Mailbox.objects.filter(has_digest, **_OF_MEMBER)))


@attention.each(
    Due(
        Membership,
        when={
            **_REMINDERS_ARE_ON,
            "The person has asked for a digest": Q(Exists(_WANTS_DIGEST), user__is_active=True),
            "No digest is planned, and none was sent today": _needs_a_digest,
        },
    ),
    phase="plan",
    limit_per_workspace=MOST_REMINDERS,
    metered=True,
    audit=False,
)
def plan_digests(member: Membership, context: Context) -> None:
    """Plan each person's next daily digest."""
    actions.planning.plan_digest(member, context)


TO_PLAN = Due(Item, at="remind_at", when=IS_LIVE | _REMINDERS_ARE_ON)


@attention.bulk(
    TO_PLAN,
    phase="plan",
    limit_per_workspace=MOST_REMINDERS,
    metered=True,
    audit=False,
    remark=silence.explain,
)
def plan_reminders(items: QuerySet[Item], context: Context) -> None:
    """Plan the reminders of each item's current recipients."""
    actions.planning.plan_reminders(items, context)


def _has_unaddressed_items(context: Context) -> Exists:
    items = Item.objects.filter(Item.live(context.now), people.UNADDRESSED, ~causes.FROM_A_CAUSE)
    return Exists(items.filter(workspace=OuterRef("workspace")))


@attention.watch(
    Due(
        Policy,
        when={
            "Reminders are on": Q(enabled=True),
            "An open item has nobody in its audience": _has_unaddressed_items,
        },
    ),
    kind="nobody_to_tell",
    phase="plan",
)
def watch_unaddressed_items(policy: Policy, context: Context) -> str:
    """Find workspaces with items that nobody can be reminded of."""
    return (
        "Some open items have no active member in their audience, so nobody is reminded of them. "
        "Add the missing member or holder, or assign them to somebody."
    )
