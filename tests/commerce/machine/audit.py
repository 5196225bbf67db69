"""Once the sweeps have caught up, each difference from the provider's books must be in sight.

The sums are worked out from the provider's books alone, with none of the product's code.
"""

from tests.commerce.machine.provider import TAKEN, UNDECIDED, cents
from tests.support.records.tickets import open_exceptions

# These say that what we have of a payment or a refund may be wrong.
UNSURE = {
    "payment_in_doubt",
    "payment_check_failed",
    "payment_unresolved",
    "refund_mismatch",
    "approval_needed",
    "record_failed",
}


def compare(order, books, waived):
    is_delivered = order.ref in [each["order"] for each in books.deliveries]
    parts = [*order.payments.all(), *order.adjustments.all()]
    about_parts = open_exceptions(record_ref__in=[each.ref for each in parts])
    flagged = {each.kind: each for each in open_exceptions(record_ref=order.ref)}
    if UNSURE & {each.kind for each in about_parts}:
        return
    _compare_payments(order, books, {each.record_ref for each in about_parts})
    _compare_debts(order, books, flagged)
    if order.status == "fulfilled":
        assert is_delivered
        _compare_losses(order, books, waived, flagged)
    else:
        assert not is_delivered or flagged.keys() & {"delivered_after_void", "fulfillment_failed"}


def _compare_payments(order, books, flagged):
    stored = {each.ref: each for each in order.payments.all()}
    for theirs in books.latest(order.ref):
        ours = stored.get(theirs.ref)
        if theirs.status not in TAKEN:
            assert ours is None or ours.status not in TAKEN, theirs
            continue
        for name in ("status", "amount", "refunded", "dispute", "charged_back"):
            assert getattr(ours, name, None) == getattr(theirs, name), (name, theirs)
        assert (theirs.ref in flagged) == (theirs.dispute in (*UNDECIDED, "lost")), theirs


def _compare_debts(order, books, flagged):
    """Too little in sight is a debt forgotten, and too much would have it paid twice."""
    kept = sum(each.kept for each in books.latest(order.ref))
    has_claim = order.status != "void" and not order.released_at
    surplus = max(kept - order.total * has_claim, 0)
    due, failed = (
        flagged[kind].payload["amount"] if kind in flagged else 0
        for kind in ("refund_due", "refund_failed")
    )
    assert surplus - order.written_off <= due <= surplus

    made = [each for each in books.refunds if each["order"] == order.ref]
    for index, refund in enumerate(made):
        if refund["status"] == "failed" and refund["key"]:
            # A refund made by hand may be heard of late, and so pass for a later one.
            later = [each for n, each in enumerate(made) if n > index or not each["key"]]
            paid = sum(cents(each["amount"]) for each in later if each["status"] == "succeeded")
            assert min(cents(refund["amount"]) - paid - order.written_off, kept) <= failed, refund
    bounced = {each["ref"]: cents(each["amount"]) for each in books.refunds_of(order.ref, "failed")}
    refused = order.adjustments.filter(status="failed", provider_ref="")
    assert failed <= sum((bounced | dict(refused.values_list("ref", "amount"))).values())


def _compare_losses(order, books, waived, flagged):
    """A refund is no loss, and a dispute has an exception of its own."""
    if books.taken(order.ref) + waived < order.total:
        assert "payment_lost" in flagged
