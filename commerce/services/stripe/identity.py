"""Find out which Stripe account a key is for."""

from contextlib import suppress
from typing import Any

from commerce.services.stripe.client import Missing, call
from sweeps import Refused, Unavailable
from sweeps.toolkit.errors import BadAnswer, CredentialRejected


def account_id(api: Any, claimed: str) -> str:
    """The id that Stripe confirms, or "" if it will not say. Raises if it rejects the key.

    A restricted key may not read its account. Then any answer confirms a `claimed` Connect account.
    """
    with suppress(Refused, BadAnswer, Unavailable):
        return str(call(api.accounts.retrieve_current)["id"])
    try:
        call(api.payment_intents.list, limit=1)
    except CredentialRejected:
        raise
    except (Refused, BadAnswer, Unavailable):
        return ""
    return claimed


def has_intent(api: Any, intent_id: str) -> bool | None:
    """None if Stripe cannot say."""
    try:
        call(api.payment_intents.retrieve, intent_id)
    except Missing:
        return False
    except (Refused, BadAnswer, Unavailable):
        return None
    return True
