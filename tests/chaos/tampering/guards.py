"""Each of these is a patch that takes a real guard out of the product."""

from dataclasses import replace
from unittest.mock import patch
from uuid import uuid4

from django.db.models import Q

from commerce.api.idempotency import KeyedRoutes
from commerce.facts.reports import Age, Report
from sweeps.api.routes import Routes
from sweeps.declare.passes import pass_named
from sweeps.models import Operation


def stored_key():
    """A call that is sent again gets a new idempotency key."""
    stored = Operation.call.fget
    forgetful = property(lambda operation: replace(stored(operation), key=str(uuid4())))
    return patch.object(Operation, "call", forgetful)


def request_ledger():
    """The API takes no notice of a request's idempotency key."""
    return patch.object(KeyedRoutes, "write", Routes.write)


def payment_rule():
    """An order is voided though its payment's outcome is unknown."""
    rule = pass_named("checkout.void_elapsed_orders").due.when
    condition = "No payment is pending, uncertain or in doubt"
    assert condition in rule
    return patch.dict(rule, {condition: Q()})


def report_times():
    """Whichever report of a payment comes last is believed."""
    return patch.object(Report, "age", lambda *_: Age.NEWER)


GUARDS = {
    "stored-key": stored_key,
    "request-ledger": request_ledger,
    "payment-rule": payment_rule,
    "report-times": report_times,
}
