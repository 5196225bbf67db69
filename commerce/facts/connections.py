"""Where each record stores its connection, and from when it stays with that connection."""

from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet

from commerce.models import Bill, Payment
from commerce.services import ACCOUNTING
from sweeps.toolkit.actions import routing
from sweeps.toolkit.models import Connection
from sweeps.toolkit.passes import Binding

_BEGUN = Bill.objects.filter(
    Q(sent_at__isnull=False) | ~Q(provider_ref="") | Q(status=Bill.Status.ACCEPTED)
)
BILLING_HAS_BEGUN = Q(Exists(_BEGUN.filter(order=OuterRef("pk"))))

PAYMENT = NOTICE = Binding("connection")
ADJUSTMENT = Binding("payment__connection")
# One account holds an order's whole statement, so its later bills follow its first.
BILLING = Binding("billing_connection", once=BILLING_HAS_BEGUN)
BILL = Binding("order__billing_connection", once=Q(Exists(_BEGUN.filter(order=OuterRef("order")))))
DELIVERY = Binding("fulfillment_connection", once=Q(fulfillment_sent_at__isnull=False))
LEASE = Binding("lease_connection", once=~Q(lease_key=""))


def with_accounting(binding: Binding) -> Q:
    """Matches the records whose Accounting is configured."""
    return routing.is_configured(ACCOUNTING, binding)


def is_erased(binding: Binding) -> Q:
    """Matches the records that stay with a connection whose credentials are erased."""
    erased = Connection.objects.filter(credentials__isnull=True)
    return Q(binding.once or Q(), **{f"{binding.path}__in": erased})


def has_accounting(records: QuerySet[Any], binding: Binding = PAYMENT) -> bool:
    return records.filter(with_accounting(binding)).exists()


def at_same_account(connection: Connection | None, path: str = "connection") -> Q:
    """Matches the rows of any workspace whose connection is known to have this one's account."""
    same = Q(**{path: connection})
    if connection is None or connection.is_default_too:
        same |= Q(**{path: None}) | Q(**{f"{path}__is_default_too": True})
    if connection and connection.account:
        same |= Q(**{f"{path}__account": connection.account})
    return same


def at_accounts_of(workspace_id: int) -> Q:
    """Matches the payments of any workspace that are at an account which this workspace uses."""
    own = list(Connection.objects.filter(workspace=workspace_id, service=ACCOUNTING.name))
    has_current = any(each.retired_at is None for each in own)
    by_default = Payment.objects.filter(workspace=workspace_id, connection=None)
    used = [*own] if has_current and not by_default.exists() else [*own, None]
    return Q(*map(at_same_account, used), _connector=Q.OR)
