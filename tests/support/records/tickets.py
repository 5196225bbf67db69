"""Tickets, and the smallest passes over them."""

from datetime import timedelta

import factory
from django.db.models import BigIntegerField, Case, F, Q, When
from django.db.models.functions import Abs
from django.db.models.lookups import GreaterThan
from django.utils import timezone

from sweeps import Due
from sweeps.models import SweepException, Workspace
from tests.lab.models import Ticket

OPEN = Due(Ticket, at="due_at", when={"The ticket is open": Q(state="open")})


class WorkspaceFactory(factory.django.DjangoModelFactory):
    class Meta:
        model = Workspace
        django_get_or_create = ["slug"]

    slug = "acme"


class TicketFactory(factory.django.DjangoModelFactory):
    class Meta:
        model = Ticket

    workspace = factory.SubFactory(WorkspaceFactory)
    ref = factory.Sequence("t{}".format)
    due_at = factory.LazyFunction(lambda: timezone.now() - timedelta(minutes=1))


def tickets(count, prefix="t", workspace="acme", age=timedelta(minutes=5), **fields):
    """Named t0, t1 and so on, oldest first."""
    home, oldest = workspace and WorkspaceFactory(slug=workspace), timezone.now() - age
    return Ticket.objects.bulk_create(
        TicketFactory.build(
            workspace=home, ref=f"{prefix}{n}", due_at=oldest + timedelta(milliseconds=n), **fields
        )
        for n in range(count)
    )


def close(rows):
    rows.update(state="closed", touched=F("touched") + 1)


def closing(sweep, due=OPEN, *, bad=(), error=None, kind="bulk", **options):
    """Declare `close_tickets`, which raises for refs in `bad`. Returns the batches that it sees."""
    seen = []

    def close_tickets(given, context):
        rows = given if kind == "bulk" else Ticket.objects.filter(pk=given.pk)
        refs = list(rows.order_by("due_at").values_list("ref", flat=True))
        seen.append(refs)
        close(rows)
        if spoiled := [ref for ref in refs if ref in bad]:
            raise error or ValueError(f"Ticket {spoiled[0]} is spoiled")

    getattr(sweep, kind)(due, **options)(close_tickets)
    return seen


def unreadable_in(*slugs):
    """A condition that holds, except that the database fails on these workspaces' rows."""
    theirs = Q(workspace__in=[WorkspaceFactory(slug=slug).pk for slug in slugs])
    # Only the lowest 64-bit number has no absolute value.
    number = Case(When(theirs, then=-(2**63)), default=1, output_field=BigIntegerField())
    return Q(GreaterThan(Abs(number), 0))


def refs(state):
    return set(Ticket.objects.filter(state=state).values_list("ref", flat=True))


def open_exceptions(**filters):
    return list(SweepException.objects.open().with_backoff().filter(**filters).order_by("pk"))


def kinds():
    """Of the open exceptions."""
    return sorted(SweepException.objects.open().values_list("kind", flat=True))
