"""Attention records as a user would import them. Times are minutes from now."""

from django.contrib.auth.models import User
from django.utils import timezone

from attention.actions.raising import Evidence, raise_item
from attention.models import Item, Kind, Reminder
from sweeps import Context
from sweeps.db import scope
from sweeps.models import Membership
from tests.support.product import ApplicationClient, as_application, run, told
from tests.support.records.commerce import minutes, record
from tests.support.records.tickets import WorkspaceFactory

HOUR, DAY = 60, 24 * 60
TO_ADMINS = {"escalate_after": "1 hour", "escalate_to": "role:admin"}


def kind(name="invoice", severity="warning", **more):
    return record("attention_kind", name=name, severity=severity, **more)


def policy(**more):
    return record("attention_policy", **{"enabled": True} | more)


def duty(name="billing", holders=(), **more):
    return record("attention_responsibility", name=name, holders=list(holders), **more)


def item(key="k", due=-1, **more):
    usual = {"kind": "invoice", "title": f"Chase {key}", "status": "open"}
    return record("attention_item", key=key, **usual | {"due_at": due and minutes(due)} | more)


def member(name="ops", role="operator", workspace="acme", **fields):
    """A signed-in client for a member with an address."""
    user, _ = User.objects.get_or_create(
        username=name, defaults={"email": f"{name}@example.com"} | fields
    )
    Membership.objects.create(user=user, workspace=WorkspaceFactory(slug=workspace), role=role)
    client = ApplicationClient()
    client.force_login(user)
    client.user = user
    return client


def stored(key="k", workspace="acme"):
    return Item.objects.get(key=key, workspace__slug=workspace, superseded=False)


def click(client, action, key="k", **form):
    """Returns what the person is told."""
    return told(client, f"/attention/{stored(key).pk}/{action}/", form)


def prefer(client, **wishes):
    assert told(client, "/attention/preferences/", wishes) == "Saved."


def report(key="k", title="Chase it", **more):
    """Raise an item through the action."""
    invoice = Kind.objects.get(name="invoice")
    with as_application(), scope.within(invoice.workspace_id):
        return raise_item(Evidence(key, invoice, title, **more), Context(timezone.now()))


def sweep(name="attention", **plan):
    """A run in which nothing may fail."""
    results = run(name, **plan)
    assert [(each.name, each.note) for each in results.values() if each.status == "failed"] == []
    return results


def tick():
    """Plan, then send."""
    return sweep() | sweep("deliveries")


def reminders(**filters):
    rows = Reminder.objects.filter(**filters)
    return sorted(rows.values_list("mailbox__person", "type", "slot"))
