"""What the disputes of one payment come to."""

from typing import Any

from commerce.services.stripe.client import Data, every, from_stripe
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
# A dispute that is still undecided speaks for the payment. `charged_back` keeps an earlier loss.
_PRECEDENCE = ("open", "inquiry", "lost", "won")


def summary(api: Any, intent: Data, received: int) -> dict[str, Any]:
    """The fields of a `PaymentState`. A charge stays `disputed` after a win, so each is read."""
    if not (intent.get("latest_charge") or {}).get("disputed"):
        return {"disputed": False, "charged_back": 0}
    if not (disputes := list(every(api.disputes.list, payment_intent=intent["id"]))):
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
        # The card network either blocked it, or resolved it by paying the buyer back.
        card = (dispute.get("payment_method_details") or {}).get("card") or {}
        return "won" if card.get("case_type") == "block" else "lost"
    if status not in _STATES:
        raise BadAnswer(f"Stripe gives {dispute['id']} the unknown status {status!r}.")
    return _STATES[status]
