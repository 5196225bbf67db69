"""Which object an event is about, and Stripe's list of the events of the last 30 days."""

from datetime import datetime
from typing import Any

from commerce.services.messages import NoticePage
from commerce.services.stripe.client import Data, Forbidden, Missing, page
from sweeps import Refused

# Stripe takes up to 20. A payment that is still pending is polled, so its steps are left out.
TYPES = (
    "payment_intent.succeeded",
    "payment_intent.amount_capturable_updated",
    "payment_intent.canceled",
    "charge.refunded",
    "charge.refund.updated",
    "refund.created",
    "refund.updated",
    "refund.failed",
    "charge.dispute.created",
    "charge.dispute.updated",
    "charge.dispute.closed",
    "invoice.paid",
    "invoice.voided",
    "invoice_payment.paid",
    "credit_note.created",
)

# For each kind of object, the field that holds the id of its payment or invoice.
_SUBJECTS = {
    "payment_intent": "id",
    "checkout.session": "id",
    "invoice": "id",
    "charge": "payment_intent",
    "refund": "payment_intent",
    "dispute": "payment_intent",
    "invoice_payment": "invoice",
    "credit_note": "invoice",
}


def subject_of(event: dict[str, Any]) -> Any:
    """The id of its payment or invoice, or None if it is about something else."""
    about = event.get("data", {}).get("object", {})
    field = _SUBJECTS.get(about.get("object"))
    return about.get(field) if field else None


def read_page(api: Any, since: datetime, after: str) -> NoticePage:
    """The events made since that time, newest first, going on after the event `after`."""
    try:
        found = _page(api, since, after)
    except Forbidden:
        # As an outage, this would hold up the payments too, which the key can still read.
        raise Refused("STRIPE_API_KEY may not read Events. Give it that permission.") from None
    subjects = {each["id"]: subject_of(each) for each in found["data"]}
    return NoticePage.read(
        {
            "notices": {event_id: ref for event_id, ref in subjects.items() if ref},
            "after": found["data"][-1]["id"] if found.get("has_more") else "",
        }
    )


def _page(api: Any, since: datetime, after: str) -> Data:
    wanted: dict[str, Any] = {"types": list(TYPES), "created": {"gte": int(since.timestamp())}}
    try:
        return page(api.events.list, after=after, **wanted)
    except Missing:
        # That event has expired, or the key is now another account's. Start from the newest.
        return page(api.events.list, **wanted)
