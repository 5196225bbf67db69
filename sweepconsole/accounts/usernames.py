"""Update the rows that name a person by username, when an account is renamed or deleted.

A later account with the same name thus inherits no work and no invitation. History, such as the
audit log, keeps the name that the person had at the time.
"""

from datetime import datetime

from django.contrib.auth.models import User
from django.db import transaction

from attention.actions import people
from sweepconsole.accounts import members
from sweeps import Context
from sweeps.db import scope
from sweeps.db.sql import locked
from sweeps.journal import events, owners
from sweeps.models import BulkAction, Cause, Invitation, SweepException, Token


@transaction.atomic
def rename(user: User, old: str, now: datetime) -> None:
    new = user.username
    with scope.for_request(None):
        Invitation.objects.filter(created_by=old).update(created_by=new)
        Token.objects.filter(created_by=old).update(created_by=new)
        BulkAction.objects.filter(actor=old).update(actor=new)
        BulkAction.objects.filter(owner=old).update(owner=new)
        locked(SweepException.objects.filter(last_owner=old)).update(last_owner=new)
        locked(Cause.objects.filter(owner=old)).update(owner=new)
        locked(Cause.objects.filter(acknowledged_by=old)).update(acknowledged_by=new)
        people.rename(old, new)
        change = {"username": [old, new]}
        events.record(user.sweeps_memberships.all(), "member.renamed", Context(now), change)


@transaction.atomic
def forget(user: User, now: datetime) -> None:
    name = user.username
    context = Context(now, reason=f"The account {name} was deleted.")
    with scope.for_request(None):
        for invitation in Invitation.objects.filter(created_by=name):
            members.withdraw(invitation, context)
        owners.assign(Cause.objects.filter(owner=name), "", context)
        locked(Cause.objects.filter(acknowledged_by=name)).update(acknowledged_by="")
        people.forget(name, context)
        events.record(user.sweeps_memberships.all(), "member.removed", context)
