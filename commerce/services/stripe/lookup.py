"""Look up the payment that a `provider_ref` names: an intent, session, charge or invoice."""

from dataclasses import dataclass
from typing import Any

from commerce.services.messages import PaymentRequest, PaymentState, Trace
from commerce.services.stripe import intents
from commerce.services.stripe.client import Data, call, list_all, sum_fields
from commerce.services.stripe.settlement import Settlement
from sweeps import GiveUp

PREFIXES = ("pi_", "cs_", "ch_", "py_", "in_")


@dataclass(frozen=True)
class Found:
    state: PaymentState
    intent: Data | None = None

    @property
    def is_processing(self) -> bool:
        return self.intent is not None and self.intent["status"] == "processing"


def find(api: Any, payment: PaymentRequest) -> Found | None:
    """Needs one of Stripe's ids. Stripe's search is not used, because it can lag by an hour."""
    ref = payment.provider_ref
    if ref.startswith("pi_"):
        return _by_intent(api, ref, payment)
    if ref.startswith("cs_"):
        return _by_session(api, call(api.checkout.sessions.retrieve, ref), payment)
    if ref.startswith(("ch_", "py_")):
        intent_id = call(api.charges.retrieve, ref).get("payment_intent")
        return _by_intent(api, intent_id, payment) if intent_id else None
    if ref.startswith("in_"):
        state = Settlement(api, ref.partition("-")[0]).find(ref)
        return Found(state) if state else None
    return None


def require(api: Any, payment: PaymentRequest) -> Found:
    """Look up and verify a payment before changing it: a wrong ref may name somebody else's."""
    if (found := find(api, payment)) is None:
        why = "is not known to Stripe" if payment.provider_ref else "has no provider_ref"
        raise GiveUp(
            f"Payment {payment.ref} {why}, so it cannot be changed there. "
            "Find it at its provider, and record its outcome."
        )
    found.state.matching(payment)
    return found


def trace(api: Any, provider_ref: str) -> Trace:
    if not provider_ref.startswith("pi_"):
        # A paid session or invoice also sends an event for its intent, which is traced then.
        return Trace(holds_money=False)
    intent = intents.read(api, provider_ref)
    state = intents.state(api, intent)
    aliases = [each["id"] for each in intents.sessions(api, provider_ref)]
    aliases += intents.invoice_ids(api, intent)
    if charge_id := (intent.get("latest_charge") or {}).get("id"):
        aliases.append(charge_id)
    returned = (state.refunded or 0) + (state.charged_back or 0)
    held = state.status in ("authorized", "succeeded") and returned < state.amount
    return Trace.read({"aliases": aliases, "holds_money": held})


def _by_intent(api: Any, intent_id: str, payment: PaymentRequest) -> Found:
    intent = intents.read(api, intent_id)
    state = intents.state(api, intent)
    if payment.amount < state.amount:
        # A statement may have given us only the order's share of an invoice's payment.
        for invoice_id in intents.invoice_ids(api, intent):
            if (share := Settlement(api, invoice_id).share_of(state)).amount == payment.amount:
                return Found(share, intent)
    return Found(state, intent)


def _by_session(api: Any, session: Data, payment: PaymentRequest) -> Found:
    status, intent_id = session["status"], session.get("payment_intent")
    if not intent_id and session.get("invoice"):  # A subscription is paid through its invoice.
        entries = list_all(api.invoice_payments.list, invoice=session["invoice"])
        intent_id = next(filter(None, (e["payment"].get("payment_intent") for e in entries)), None)
    if intent_id:
        found = _by_intent(api, intent_id, payment)
        if status != "expired" or found.state.status != "pending" or found.is_processing:
            return found
    is_free = status == "complete" and session["payment_status"] == "no_payment_required"
    if session.get("amount_total") is None or (is_free and payment.amount):
        raise GiveUp(
            f"Checkout Session {session['id']} takes no money, so it does not pay {payment.ref}. "
            "Record the payment's outcome, and amend the order if it is free."
        )
    amounts = sum_fields(session, "amount_total") | {"refunded": 0}
    if is_free or (status == "complete" and session["payment_status"] == "paid"):
        return Found(PaymentState.read(amounts | {"status": "succeeded"}))
    statuses = {"open": "pending", "complete": "pending", "expired": "cancelled"}
    return Found(PaymentState.read(amounts | {"status": statuses.get(status, status)}))
