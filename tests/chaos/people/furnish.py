"""Set up a new installation as its administrator would. Prints the credentials, as JSON."""

import json
import sys
from datetime import timedelta

from django.contrib.auth.models import User
from django.core.management import call_command
from django.test import Client
from django.utils import timezone

from sweepconsole.setup import workspaces
from sweeps import Context
from sweeps.actions import tokens
from sweeps.db import scope
from sweeps.models import PassSetting, Schedule, Workspace
from sweeps.webhooks import endpoints
from tests.chaos.people.workspaces import SLUGS

WEBHOOKS = ["cart.abandoned", "order.voided", "order.fulfilled", "refund.succeeded"]

# What Django admin offers, so that records come due within the round.
TUNING = {
    "checkout.recover_uncertain_payments": {"after": timedelta(seconds=3)},
    "checkout.void_elapsed_orders": {"brake_floor": 10_000},  # A brake waits for a person.
    "reservations.release_stale_reservations": {"after": timedelta(seconds=8)},
}


def main():
    call_command("migrate", verbosity=0)
    context, issued = Context(timezone.now(), "chaos"), {}
    for slug in SLUGS:
        workspaces.create(workspace := Workspace(slug=slug, name=slug), context)
        with scope.within(workspace.pk):
            issued[slug] = tokens.issue(workspace, "storefront", context, can_write=True)
            endpoints.add(workspace, sys.argv[1], WEBHOOKS, context)
    for name, values in TUNING.items():
        PassSetting.objects.create(name=name, **values)
    Schedule.objects.create(sweep="reservations", minutes=1)
    browser = Client()
    browser.force_login(User.objects.create_superuser("operator"))
    print(json.dumps({"tokens": issued, "session": browser.session.session_key}))
