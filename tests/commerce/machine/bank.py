"""What can happen to a payment at the provider, without the product's doing."""

from tests.commerce.machine.provider import UNDECIDED, dollars

AFTER_A_DISPUTE = {
    "": ["open", "inquiry"],
    "inquiry": ["open", "won"],
    "open": ["won", "lost"],
    "won": ["open"],
    "lost": [],
}


def possible_changes(state):
    """Each is the fields that it sets."""
    if state.status == "pending":
        return [{"status": each} for each in ("succeeded", "authorized", "failed")]
    if state.status == "authorized":
        part = {"amount": dollars(state.amount - 500), "authorized": dollars(state.amount)}
        return [{"status": "succeeded"} | part, {"status": "succeeded"}, {"status": "cancelled"}]
    if state.status != "succeeded":
        return []
    disputes = [_disputed(state, each) for each in AFTER_A_DISPUTE[state.dispute]]
    returns = [] if state.dispute in (*UNDECIDED, "lost") else [{"status": "failed"}]
    return disputes + returns


def refund_by_hand(books, state, amount):
    named = {"workspace": "acme", "order": state.order, "currency": "USD", "payment": state.ref}
    return books.refund_by_hand(named | {"ref": f"hand{len(books.refunds)}", "amount": amount})


def _disputed(state, dispute):
    name = state.dispute_ref if state.dispute in UNDECIDED else f"{state.dispute_ref}d"
    taken = state.amount - state.refunded if dispute == "lost" else 0
    return {"dispute": dispute, "dispute_ref": name, "charged_back": dollars(taken)}
