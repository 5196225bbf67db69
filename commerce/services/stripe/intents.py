"""Read a PaymentIntent as a payment. One with no refund or dispute takes a single request."""

from datetime import UTC, datetime
from typing import Any

from commerce.services.messages import PaymentState
from commerce.services.stripe import disputes
from commerce.services.stripe.client import OURS, Data, ask, every, from_stripe, sum_of
from sweeps.toolkit.errors import BadAnswer

_STATUSES = {
    # Even a declined intent can still be paid, so it is pending until it is cancelled.
    "requires_payment_method": "pending",
    "requires_confirmation": "pending",
    "requires_action": "pending",
    "processing": "pending",
    "requires_capture": "authorized",
    "succeeded": "succeeded",
    "canceled": "cancelled",
}


def read(api: Any, intent_id: str) -> Data:
    return ask(api.payment_intents.retrieve, intent_id, expand=["latest_charge"])


def state(api: Any, intent: Data) -> PaymentState:
    if intent["status"] not in _STATUSES:
        raise BadAnswer(f"Stripe gives {intent['id']} the unknown status {intent['status']!r}.")
    details = (intent.get("latest_charge") or {}).get("payment_method_details") or {}
    deadline = (details.get(details.get("type")) or {}).get("capture_before")
    whole, ours = sum_of(intent), _our_ref(intent)
    found = whole | {
        "status": "failed" if _has_failed(api, intent) else _STATUSES[intent["status"]],
        "ref": ours,
        "authorized": whole["amount"],
        "refunded": 0,
        "reason": (intent.get("last_payment_error") or {}).get("message"),
        "capture_before": deadline and datetime.fromtimestamp(deadline, UTC),
        "needs_confirmation": bool(ours) and intent["status"] == "requires_confirmation",
    }
    if intent["status"] == "succeeded":
        received = "amount_received" if intent.get("amount_received") else "amount"
        found |= sum_of(intent, received) | disputes.summary(api, intent, intent[received])
        refunds = _refunds(api, intent, intent[received])
        paid_back = sum(each["amount"] for each in refunds if each["status"] == "succeeded")
        found["refunded"] = from_stripe(paid_back, intent["currency"])
        found["refunding"] = any(
            each["status"] in ("pending", "requires_action") for each in refunds
        )
    return PaymentState.read(found)


def sessions(api: Any, intent_id: str) -> list[Data]:
    return list(every(api.checkout.sessions.list, payment_intent=intent_id))


def invoice_ids(api: Any, intent: Data) -> list[str]:
    """The invoices that it pays. Only a customer has any."""
    if not intent.get("customer"):
        return []
    payment = {"type": "payment_intent", "payment_intent": intent["id"]}
    return [each["invoice"] for each in every(api.invoice_payments.list, payment=payment)]


def _our_ref(intent: Data) -> str:
    return str((intent.get("metadata") or {}).get(OURS, ""))


def _has_failed(api: Any, intent: Data) -> bool:
    """Stripe has no such status. These are the unpaid intents that must not be waited for."""
    if _our_ref(intent):
        # Nobody has this intent's secret, so nobody can still pay it.
        return intent["status"] in ("requires_payment_method", "requires_action")
    error = intent.get("last_payment_error")
    if intent["status"] != "requires_payment_method" or not error:
        return False
    # An invoice's intent cannot be cancelled. The invoice's balance says what can still be paid.
    if invoice_ids(api, intent):
        return True
    # A delayed payment fails after its session is complete, and can then be neither cancelled nor
    # paid again. A card is declined while its session is still open.
    if (error.get("payment_method") or {}).get("type", "card") == "card":
        return False
    return any(each["status"] == "complete" for each in sessions(api, intent["id"]))


def _refunds(api: Any, intent: Data, received: int) -> list[Data]:
    """The charge's own total counts refunds that are still pending, and may yet fail."""
    charge = intent.get("latest_charge") or {}
    if not charge.get("amount_refunded"):
        return []
    refunds = list(every(api.refunds.list, payment_intent=intent["id"]))
    if refunds and _releases_the_rest(api, refunds[-1], intent, received):
        refunds.pop()
    return refunds


def _releases_the_rest(api: Any, oldest: Data, intent: Data, received: int) -> bool:
    """Whether this refund is only the uncaptured part of the authorization.

    Our captures make no such refund, but one by a shop on an API version before 2025-03-31 does.
    Stripe then books the whole authorization, and not just the part that was captured.
    """
    booking = intent["latest_charge"].get("balance_transaction")
    if oldest["amount"] != intent["amount"] - received or _our_ref(oldest) or not booking:
        return False
    booked = ask(api.balance_transactions.retrieve, booking)
    amount = booked["amount"] / (booked.get("exchange_rate") or 1)
    return bool(abs(amount - intent["amount"]) < abs(amount - received))
