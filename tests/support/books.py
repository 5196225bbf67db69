"""A provider's export, and its comparison with acme's payments. Times are days ago."""

from datetime import timedelta

from django.utils import timezone

from commerce.actions.reconciling import reconcile
from commerce.facts.exports import ProviderPayment
from sweeps import Context
from tests.support.product import as_application
from tests.support.records.tickets import WorkspaceFactory


def ago(days):
    return timezone.now() - timedelta(days=days)


def row(id="ch_1", days=10, **more):
    usual = {"status": "succeeded", "amount": "40.00", "refunded": "0", "currency": "usd"}
    return ProviderPayment(id=id, **usual | {"created_at": ago(days)} | more)


def compare(*rows, workspace="acme", **options):
    home = WorkspaceFactory(slug=workspace)
    with as_application():
        return reconcile(iter(rows), home, Context(timezone.now(), "ada"), **options)


def counted(report):
    return {outcome: each["count"] for outcome, each in report.totals.items() if each["count"]}
