"""Trouble to be alerted about, and what a receiver has heard of it."""

import json

from django.db import transaction
from django.utils import timezone

from commerce.models import Order
from sweeps import Context
from sweeps.journal import exceptions
from tests.support.product import load, run
from tests.support.records.commerce import order


def trouble(ref="o1", kind="refund_due", stake=4000, workspace="acme", severity="error"):
    """Open an exception about an order, or change its stake."""
    orders = Order.objects.filter(ref=ref)
    if not orders.exists():
        load(order(ref, 600, lines=[], workspace=workspace))
    details = {"severity": severity, "stake": stake, "payload": {"amount": stake}}
    with transaction.atomic():
        exceptions.open_for(orders, kind, "It is owed.", Context(timezone.now()), **details)


@transaction.atomic
def clear(ref="o1", kind="refund_due"):
    exceptions.close_for(Order.objects.filter(ref=ref), kind, "Paid.", Context(timezone.now()))


def deliver():
    results = run("deliveries").values()
    assert [(each.name, each.note) for each in results if each.has_failures] == []


def accepted(receiver):
    """Run the deliveries sweep. Returns the path, JSON and headers of each accepted request."""
    deliver()
    taken, receiver.accepted = receiver.accepted, []
    return [(path, json.loads(body), headers) for path, body, headers in taken]


def titles(receiver):
    return sorted((path, body["title"]) for path, body, _ in accepted(receiver))
