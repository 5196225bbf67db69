"""Store and match a provider's notices. A notice only triggers a lookup, and never moves money."""

from datetime import timedelta

from django.db.models import QuerySet

from commerce.actions.money.billing import flag_mirrors
from commerce.actions.money.lookups import request_lookup
from commerce.facts.connections import BILL, at_same_account
from commerce.models import Bill, Notice, Order, Payment
from sweeps import Context
from sweeps.toolkit.actions import coordination, exceptions
from sweeps.toolkit.db import locked, scope
from sweeps.toolkit.models import Severity

PAYMENT_UNMATCHED = "payment_unmatched"

REPORT_AFTER = timedelta(minutes=10)  # A notice often arrives before the shop's own report.
GIVE_UP_AFTER = timedelta(days=30)


def receive_notice(event_id: str, provider_ref: str, context: Context) -> None:
    """Store an event of the context's connection, unless it is already stored."""
    notice, created = Notice.objects.get_or_create(
        event_id=event_id,
        connection=context.connection,
        workspace=context.connection.workspace if context.connection else None,
        defaults={
            "provider_ref": provider_ref,
            "received_at": context.now,
            "match_at": context.now,
        },
    )
    if created:
        coordination.prompt("checkout.match_provider_notices", _row(notice), context)


def save_aliases(notice: Notice, aliases: list[str]) -> None:
    notice.aliases = aliases
    notice.save(update_fields=["aliases"])


def match_notice(notice: Notice, context: Context) -> bool:
    """Request a lookup of the notice's payments and invoices. False if its account has none.

    The default's events also reach the connections that took over from it. Any other connection to
    the same account gets the event too, so its records are left to that one.
    """
    refs, connection = [notice.provider_ref, *(notice.aliases or ())], context.connection
    payments = Payment.objects.filter(at_same_account(connection), provider_ref__in=refs)
    invoices = Bill.objects.filter(
        at_same_account(connection, BILL.path), provider_ref__in=refs, kind=Bill.Kind.INVOICE
    )
    with scope.all_workspaces():
        found = {
            *payments.values_list("workspace", "connection"),
            *invoices.values_list("workspace", BILL.path),
        }
    if connection:
        payments = payments.filter(connection=connection)
        invoices = invoices.filter(order__billing_connection=connection)
    workspace_ids = {pk for pk, at in found if notice.connection_id in (None, at)}
    for workspace_id in workspace_ids:
        with scope.within(workspace_id):
            request_lookup(payments.filter(workspace=workspace_id), context)
            order_ids = invoices.filter(workspace=workspace_id).values("order")
            invoiced = Order.objects.filter(pk__in=order_ids)
            flag_mirrors(locked(invoiced), context)
            coordination.prompt("checkout.refresh_stale_mirrors", invoiced, context)
    if found:
        exceptions.close_for(
            _same_object(notice), PAYMENT_UNMATCHED, "Its payment was reported.", context
        )
        dismiss_notice(notice)
    return bool(found)


def dismiss_notice(notice: Notice) -> None:
    _row(notice).update(match_at=None)


def end_unmatched(notice: Notice, context: Context) -> None:
    """The provider holds no money for this object, so close this notice and the earlier ones."""
    outdated = _same_object(notice).filter(pk__lte=notice.pk)  # A later notice may report a change.
    exceptions.close_for(outdated, PAYMENT_UNMATCHED, "The money went back to the buyer.", context)
    outdated.update(match_at=None, reported=False)  # If the refund fails, it is reported again.


def is_to_be_reported(notice: Notice, context: Context) -> bool:
    is_old = context.now - notice.received_at >= REPORT_AFTER
    return is_old and not _same_object(notice).filter(reported=True).exists()


def leave_unmatched(notice: Notice, context: Context) -> None:
    """No order has this payment. Open one exception, and try matching at growing intervals."""
    age = context.now - notice.received_at
    if is_to_be_reported(notice, context):
        _row(notice).update(reported=True)
        message = "The provider holds a payment that no order here has. Import it, or refund it."
        exceptions.open_for(
            _row(notice), PAYMENT_UNMATCHED, message, context, severity=Severity.ERROR
        )
    wait = min(max(age / 4, timedelta(minutes=1)), timedelta(hours=6))
    _row(notice).update(match_at=context.now + wait if age < GIVE_UP_AFTER else None)


def _row(notice: Notice) -> QuerySet[Notice]:
    return Notice.objects.filter(pk=notice.pk)


def _same_object(notice: Notice) -> QuerySet[Notice]:
    """All the notices about the same object."""
    return Notice.objects.filter(provider_ref=notice.provider_ref, connection=notice.connection_id)
