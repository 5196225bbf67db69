"""Combine a payment's disputes at Stripe into one state and one amount charged back."""

from typing import Any

from commerce.services.stripe.client import Data, from_stripe, list_all
from sweeps.toolkit.errors import BadAnswer

_STATES = {
    "warning_needs_response": "inquiry",
    "warning_under_review": "inquiry",
    "warning_closed": "won",
    "needs_response": "open",
    "under_review": "open",
    "appeal_needs_response": "open",
    "appeal_under_review": "open",
    "won": "won",
    "lost": "lost",
}
# An undecided dispute sets the payment's state. An earlier loss still shows in `charged_back`.
_PRECEDENCE = ("open", "inquiry", "lost", "won")


def summary(api: Any, intent: Data, received: int) -> dict[str, Any]:
    """`PaymentState`'s dispute fields. A charge stays `disputed` after a win, so read the list."""
    if not (intent.get("latest_charge") or {}).get("disputed"):
        return {"disputed": False, "charged_back": 0}
    if not (disputes := list(list_all(api.disputes.list, payment_intent=intent["id"]))):
        return {"disputed": True}  # The list can lag behind the charge.
    state = min(map(_state, disputes), key=_PRECEDENCE.index)
    # Exchange rates can make a dispute larger than its payment, or put it in another currency.
    lost = sum(
        each["amount"] if each["currency"] == intent["currency"] else received
        for each in disputes
        if _state(each) == "lost"
    )
    return {
        "disputed": state != "won",
        "dispute": state,
        "dispute_ref": disputes[0]["id"],
        "charged_back": from_stripe(min(lost, received), intent["currency"]),
    }


def _state(dispute: Data) -> str:
    status = dispute["status"]
    if status == "prevented":
        # The card network either blocked the dispute, or resolved it by refunding the buyer.
        card = (dispute.get("payment_method_details") or {}).get("card") or {}
        return "won" if card.get("case_type") == "block" else "lost"
    if status not in _STATES:
        raise BadAnswer(f"Stripe gives {dispute['id']} the unknown status {status!r}.")
    return _STATES[status]
