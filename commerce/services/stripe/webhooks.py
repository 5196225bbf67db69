"""Verify a Stripe event's signature, and read only which object the event is about."""

import json

import stripe

from commerce.services.stripe.events import subject_of
from sweeps.toolkit.errors import Problem

TOLERANCE_SECONDS = 300


def read_event(body: bytes, signature: str, secret: str) -> tuple[str, str | None]:
    """The event's id, and the id of its payment or invoice, if it has one."""
    try:
        stripe.WebhookSignature.verify_header(body.decode(), signature, secret, TOLERANCE_SECONDS)
    except (stripe.SignatureVerificationError, ValueError, TypeError):
        # The SDK's own message reveals the end of the secret.
        raise Problem("The signature is missing, wrong, or over five minutes old.") from None
    try:
        event = json.loads(body)
        ref = subject_of(event)
        if _is_id(event["id"]) and (ref is None or _is_id(ref)):
            return event["id"], ref
    except (ValueError, KeyError, AttributeError):
        pass
    raise Problem("The body is not a Stripe event.")


def _is_id(value: object) -> bool:
    return isinstance(value, str) and 0 < len(value) <= 255 and value.isprintable()
