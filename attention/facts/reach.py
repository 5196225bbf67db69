"""Which causes reach a person as an item: by a reminder, or by a webhook."""

from django.conf import settings
from django.db.models import Exists, OuterRef, Q

from attention import names, targets
from attention.facts import causes, people
from attention.models import Kind
from sweeps.toolkit.actions import coordination
from sweeps.toolkit.models import Severity
from sweeps.toolkit.passes import deliveries, reach

_RAISE = f"{deliveries.name}.raise_items_for_causes"
_ROLES = [each.removeprefix(targets.ROLE) for each in targets.DEFAULT_AUDIENCE]


def as_an_item() -> Q:
    if coordination.is_stopped(_RAISE):
        return reach.NOBODY
    retired = Kind.objects.filter(
        workspace=OuterRef("workspace"), name=causes.KIND_PREFIX + Severity.ERROR, retired=True
    )
    gets_an_item = ~Q(Exists(retired)) & ~Q(pass_name__startswith=f"{deliveries.name}.")
    return gets_an_item & (_by_mail() | reach.webhook_of("item.raised"))


def _by_mail() -> Q:
    is_sending = settings.EMAIL_IS_CONFIGURED and not coordination.is_stopped(names.SEND)
    if not is_sending or coordination.is_service_down(names.SEND):
        return reach.NOBODY
    failing = people.mail_failures().filter(
        workspace=OuterRef("workspace"), record_ref=OuterRef("user__username")
    )
    readers = people.MEMBERS.filter(~Exists(failing), role__in=_ROLES).exclude(user__email="")
    return Q(people.REMINDERS_ARE_ON, Exists(readers.filter(workspace=OuterRef("workspace"))))
