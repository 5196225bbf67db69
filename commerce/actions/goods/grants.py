"""Issue, extend, use and expire grants. `access` handles the grants that orders pay for."""

from datetime import datetime

from django.db.models import Q, QuerySet

from commerce.models import Grant
from sweeps import Context
from sweeps.toolkit.actions import events
from sweeps.toolkit.db import locked
from sweeps.toolkit.errors import Problem
from sweeps.toolkit.models import save_new


class Lapsed(Problem):
    code = "grant_lapsed"


def issue_grant(grant: Grant, context: Context) -> None:
    grant.series = Grant.series_of(grant.holder, grant.sku)
    save_new(grant)
    events.record_one(grant, "grant.issued", context)


def extend_grants(grants: QuerySet[Grant], until: datetime, context: Context) -> None:
    grants = locked(grants.filter(status=Grant.Status.ACTIVE, valid_until__lt=until))
    grants.update(valid_until=until)
    events.record(grants, "grant.extended", context, {"until": until.isoformat()})


def renew_grants(grants: QuerySet[Grant], until: datetime, context: Context) -> None:
    """Like extending, but it also brings back a grant that has expired."""
    grants = locked(grants.filter(Q(valid_until__lt=until) | Q(status=Grant.Status.EXPIRED)))
    grants.update(status=Grant.Status.ACTIVE, valid_until=until, revoked_at=None)
    events.record(grants, "grant.renewed", context, {"until": until.isoformat()})


def use_grants(grants: QuerySet[Grant], context: Context) -> None:
    """Test the date as well as the status, so that a stopped runner does not prolong access."""
    grants = locked(grants)
    over = Q(status=Grant.Status.EXPIRED) | Q(valid_until__lte=context.now)
    if lapsed := grants.filter(over).first():
        raise Lapsed(f"Grant {lapsed.ref!r} has lapsed, so it cannot be used. Renew it first.")
    events.record(grants, "grant.used", context)


def expire_grants(grants: QuerySet[Grant], context: Context) -> None:
    grants = locked(grants, status=Grant.Status.ACTIVE)
    grants.update(status=Grant.Status.EXPIRED)
    events.record(grants.order_by("valid_until", "pk"), "grant.expired", context)
