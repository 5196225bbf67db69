"""A provider's export, and its comparison with acme's payments. Times are days ago."""

import csv
import io
from datetime import timedelta

from django.utils import timezone

from commerce.actions.reconciling import reconcile
from commerce.facts.exports import ProviderPayment
from sweeps import Context
from tests.support.product import as_application
from tests.support.records.tickets import WorkspaceFactory

_STATUSES = {"Paid": "succeeded", "Refunded": "succeeded", "Uncaptured": "authorized"}
_STATUSES |= {"Canceled": "cancelled"}
_DISPUTES = {"needs_response": "open", "warning_needs_response": "inquiry", "": None}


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


def read_stripe_csv(text):
    for cells in csv.DictReader(io.StringIO(text)):
        times = {
            name: f"{cells[header]}Z" if cells[header] else None
            for name, header in (
                ("created_at", "Created date (UTC)"),
                ("refunded_at", "Refunded date (UTC)"),
                ("dispute_at", "Dispute Date (UTC)"),
            )
        }
        yield ProviderPayment(
            id=cells["id"],
            payment_id=cells["PaymentIntent ID"],
            ref=cells["sweepconsole_ref (metadata)"],
            status=_STATUSES.get(cells["Status"], cells["Status"]),
            captured=cells["Captured"],
            currency=cells["Currency"],
            amount=cells["Amount"],
            refunded=cells["Amount Refunded"],
            dispute=_DISPUTES.get(cells["Dispute Status"], cells["Dispute Status"]),
            **times,
        )
