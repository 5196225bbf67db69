"""Verify a Stripe event's signature, and read only which object the event is about."""

import json
from typing import NamedTuple

import stripe

from commerce.services.own import stripe_name
from commerce.services.stripe.events import subject_of
from sweeps.toolkit.errors import Problem

TOLERANCE_SECONDS = 300


class Event(NamedTuple):
    id: str
    ref: str | None  # The id of its payment or invoice, if it has one.
    account: str  # The name of the Connect account that it is about, if any.


def read_event(body: bytes, signature: str, secret: str) -> Event:
    try:
        stripe.WebhookSignature.verify_header(body.decode(), signature, secret, TOLERANCE_SECONDS)
    except (stripe.SignatureVerificationError, ValueError, TypeError):
        # The SDK's own message reveals the end of the secret.
        raise Problem("The signature is missing, wrong, or over five minutes old.") from None
    try:
        event = json.loads(body)
        ref, account = subject_of(event), event.get("account")
        if _is_id(event["id"]) and all(each is None or _is_id(each) for each in (ref, account)):
            is_live = bool(event.get("livemode"))
            return Event(event["id"], ref, stripe_name(account or "", is_live=is_live))
    except (ValueError, KeyError, AttributeError):
        pass
    raise Problem("The body is not a Stripe event.")


def _is_id(value: object) -> bool:
    return isinstance(value, str) and 0 < len(value) <= 255 and value.isprintable()
