"""The sandbox's payments, in the columns of the export on Stripe's Payments page."""

import csv
import io
from datetime import UTC, datetime
from decimal import Decimal

from sweepconsole.sandbox.books import Books, Json

COLUMNS = (
    "id",
    "Created date (UTC)",
    "Amount",
    "Amount Refunded",
    "Currency",
    "Captured",
    "PaymentIntent ID",
    "Refunded date (UTC)",
    "Status",
    "Dispute Date (UTC)",
    "Dispute Status",
    "Invoice ID",
    "Checkout Session ID",
    "sweepconsole_ref (metadata)",
)

_STATUSES = {"succeeded": "Paid", "authorized": "Uncaptured", "cancelled": "Canceled"}
_DISPUTES = {"inquiry": "warning_needs_response", "open": "needs_response"}


def payments_csv(books: Books, workspace: str | None = None) -> str:
    """Newest first. As at Stripe, a row has a charge's id, and lookups give the intent's."""
    rows = [_row(each) for each in books.payments if workspace in (None, each["workspace"])]
    file = io.StringIO()
    writer = csv.DictWriter(file, COLUMNS)
    writer.writeheader()
    writer.writerows(sorted(rows, key=lambda row: row["Created date (UTC)"], reverse=True))
    return file.getvalue()


def _row(payment: Json) -> Json:
    status, dispute = payment["status"], payment.get("dispute") or ""
    is_refunded = Decimal(payment["refunded"]) == Decimal(payment["amount"]) > 0
    return {
        "id": f"ch_{payment['id'].rpartition('_')[2]}",
        # Books that an earlier version saved have no times.
        "Created date (UTC)": _time(payment.get("created") or datetime.now(UTC).isoformat()),
        "Amount": payment["amount"],
        "Amount Refunded": payment["refunded"],
        "Currency": payment["currency"].lower(),
        "Captured": str(status == "succeeded").lower(),
        "PaymentIntent ID": payment["id"],
        "Refunded date (UTC)": _time(payment.get("refunded_at")),
        "Status": "Refunded" if is_refunded else _STATUSES.get(status, status.capitalize()),
        "Dispute Date (UTC)": _time(payment.get("disputed_at")),
        "Dispute Status": _DISPUTES.get(dispute, dispute),
        "sweepconsole_ref (metadata)": payment["ref"],
    }


def _time(text: str | None) -> str:
    return f"{datetime.fromisoformat(text).astimezone(UTC):%Y-%m-%d %H:%M:%S}" if text else ""
