"""Read Stripe's list of events, which covers 30 days, and find each one's payment or invoice."""

from datetime import datetime
from typing import Any

from commerce.services.messages import NoticePage
from commerce.services.stripe.client import Data, Forbidden, Missing, list_page
from sweeps import Refused

# Stripe accepts up to 20 types. Pending payments are polled, so their events are left out.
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
    """The id of the event's payment or invoice, or None if it has neither."""
    about = event.get("data", {}).get("object", {})
    field = _SUBJECTS.get(about.get("object"))
    return about.get(field) if field else None


def read_page(api: Any, since: datetime, after: str) -> NoticePage:
    """One page of the events since `since`, newest first, starting after the event `after`."""
    try:
        found = _page(api, since, after)
    except Forbidden:
        # `Forbidden` counts as an outage, which would also stop payments that the key can read.
        raise Refused("The Stripe key may not read Events. Give it that permission.") from None
    subjects = {each["id"]: subject_of(each) for each in found["data"]}
    notices = {event_id: ref for event_id, ref in subjects.items() if ref}
    last = found["data"][-1]["id"] if found.get("has_more") else ""
    return NoticePage.read({"notices": notices, "after": last})


def _page(api: Any, since: datetime, after: str) -> Data:
    wanted: dict[str, Any] = {"types": list(TYPES), "created": {"gte": int(since.timestamp())}}
    try:
        return list_page(api.events.list, after=after, **wanted)
    except Missing:
        # The event `after` has expired, or the key is for another account. Start again.
        return list_page(api.events.list, **wanted)
