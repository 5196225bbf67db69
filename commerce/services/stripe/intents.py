"""Read a PaymentIntent as a `PaymentState`: one request, unless it has a refund or dispute."""

from datetime import UTC, datetime
from typing import Any

from commerce.services.messages import PaymentState
from commerce.services.stripe import disputes
from commerce.services.stripe.client import REF_KEY, Data, call, from_stripe, list_all, sum_fields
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
    return call(api.payment_intents.retrieve, intent_id, expand=["latest_charge"])


def state(api: Any, intent: Data) -> PaymentState:
    if intent["status"] not in _STATUSES:
        raise BadAnswer(f"Stripe gives {intent['id']} the unknown status {intent['status']!r}.")
    details = (intent.get("latest_charge") or {}).get("payment_method_details") or {}
    deadline = (details.get(details.get("type")) or {}).get("capture_before")
    amounts = sum_fields(intent)
    our_ref = _our_ref(intent)
    fields = amounts | {
        "status": "failed" if _has_failed(api, intent) else _STATUSES[intent["status"]],
        "ref": our_ref,
        "authorized": amounts["amount"],
        "refunded": 0,
        "reason": (intent.get("last_payment_error") or {}).get("message"),
        "capture_before": deadline and datetime.fromtimestamp(deadline, UTC),
        "needs_confirmation": bool(our_ref) and intent["status"] == "requires_confirmation",
    }
    if intent["status"] == "succeeded":
        received = "amount_received" if intent.get("amount_received") else "amount"
        fields |= sum_fields(intent, received) | disputes.summary(api, intent, intent[received])
        refunds = _refunds(api, intent, intent[received])
        paid_back = sum(each["amount"] for each in refunds if each["status"] == "succeeded")
        fields["refunded"] = from_stripe(paid_back, intent["currency"])
        unfinished = ("pending", "requires_action")
        fields["refunding"] = any(each["status"] in unfinished for each in refunds)
    return PaymentState.read(fields)


def sessions(api: Any, intent_id: str) -> list[Data]:
    return list(list_all(api.checkout.sessions.list, payment_intent=intent_id))


def invoice_ids(api: Any, intent: Data) -> list[str]:
    """The invoices that the intent pays. An intent without a customer has none."""
    if not intent.get("customer"):
        return []
    payment = {"type": "payment_intent", "payment_intent": intent["id"]}
    return [each["invoice"] for each in list_all(api.invoice_payments.list, payment=payment)]


def _our_ref(intent: Data) -> str:
    return str((intent.get("metadata") or {}).get(REF_KEY, ""))


def _has_failed(api: Any, intent: Data) -> bool:
    """Whether to stop waiting for an unpaid intent. Stripe has no failed status of its own."""
    if _our_ref(intent):
        # We created this intent and gave nobody its client secret, so nobody can pay it.
        return intent["status"] in ("requires_payment_method", "requires_action")
    error = intent.get("last_payment_error")
    if intent["status"] != "requires_payment_method" or not error:
        return False
    # An invoice's intent cannot be cancelled. The invoice's balance says what can still be paid.
    if invoice_ids(api, intent):
        return True
    # A delayed payment, such as a bank debit, fails after its session is complete, and then cannot
    # be cancelled or paid again. A declined card leaves its session open.
    if (error.get("payment_method") or {}).get("type", "card") == "card":
        return False
    return any(each["status"] == "complete" for each in sessions(api, intent["id"]))


def _refunds(api: Any, intent: Data, received: int) -> list[Data]:
    """List the refunds, because the charge's total includes pending refunds that may fail."""
    charge = intent.get("latest_charge") or {}
    if not charge.get("amount_refunded"):
        return []
    refunds = list(list_all(api.refunds.list, payment_intent=intent["id"]))
    if refunds and _releases_the_rest(api, refunds[-1], intent, received):
        refunds.pop()
    return refunds


def _releases_the_rest(api: Any, oldest: Data, intent: Data, received: int) -> bool:
    """Whether this refund only releases the uncaptured part of the authorization.

    A shop's partial capture makes such a refund on API versions before 2025-03-31. Ours never do.
    The balance transaction is then for the whole authorization, not just the captured part.
    """
    transaction_id = intent["latest_charge"].get("balance_transaction")
    if oldest["amount"] != intent["amount"] - received or _our_ref(oldest) or not transaction_id:
        return False
    transaction = call(api.balance_transactions.retrieve, transaction_id)
    amount = transaction["amount"] / (transaction.get("exchange_rate") or 1)
    return bool(abs(amount - intent["amount"]) < abs(amount - received))
