"""Judge one row of a provider's export, one of our payments, or a pair. Nothing is read or written.

A mismatch is a difference only if time cannot explain it: neither a change here since the export
was taken, nor a change at the provider so recent that its report may be on its way.

A payment from the period's first week may be missing if its order is older than the period, since
it may have been authorized earlier.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from commerce.facts.exports import Coverage, ProviderPayment
from commerce.facts.our_side import Ours, Refund
from commerce.models import Adjustment, Payment
from commerce.models.reconciliations import Outcome
from sweeps.toolkit.text import money

Status = Payment.Status

REPORTS_TAKE = timedelta(hours=1)
# How long a payment may succeed after it was made, as an authorization or a bank debit does.
SUCCEEDS_WITHIN = timedelta(days=7)

_DISPUTES = {
    "": "not disputed",
    "none": "not disputed",
    Payment.Dispute.WON: "not disputed",
    Payment.Dispute.INQUIRY: "in dispute",
    Payment.Dispute.OPEN: "in dispute",
    Payment.Dispute.LOST: "lost in a dispute",
}
_JUST_CHANGED = "It changed at the provider within the last hour."
_CHANGED_HERE = "Our side may have changed since the export was taken."


class Verdict(NamedTuple):
    outcome: Outcome
    stake: int  # For a difference, the money that it is about. Otherwise the payment's amount.
    currency: str
    why: str = ""
    signature: str = ""


class _Mismatch(NamedTuple):
    signature: str
    why: str
    stake: int
    is_late: bool = False  # A change after the export would explain it.


def judge_theirs(theirs: ProviderPayment, now: datetime) -> Verdict:
    """For a row that no payment of ours matches."""
    kept, currency = theirs.kept, theirs.currency
    if not kept:
        return Verdict(Outcome.NO_MONEY, 0, currency)
    why = f"The provider holds {money.display(kept, currency)}, and no payment here matches it."
    if now - theirs.created_at < REPORTS_TAKE:
        return Verdict(Outcome.TOO_RECENT, kept, currency, f"{why} {_JUST_CHANGED}")
    return Verdict(Outcome.ONLY_THEIRS, kept, currency, why, Outcome.ONLY_THEIRS)


def judge_ours(ours: Ours) -> Verdict:
    """For a payment that no row matches, though the export should have one."""
    if not ours.kept:
        return Verdict(Outcome.NO_MONEY, 0, ours.currency)
    why = (
        f"We count {money.display(ours.kept, ours.currency)}, and no row of the export matches it."
    )
    why += "" if ours.provider_ref else " The payment has no provider_ref to match it by."
    return Verdict(Outcome.ONLY_OURS, ours.kept, ours.currency, why, Outcome.ONLY_OURS)


def judge_absence(ours: Ours, covered: Coverage, now: datetime) -> Verdict:
    """Like `judge_ours`, for a payment that may belong in an earlier or a later export.

    An export selects payments by when they were made. Our time is when they succeeded.
    """
    verdict = judge_ours(ours)
    made_from = min(max(ours.ordered_at, ours.at - SUCCEEDS_WITHIN), ours.at)
    if ours.at > covered.as_of or now - ours.at < REPORTS_TAKE:
        excuse = "It may be newer than the export."
    elif made_from - (REPORTS_TAKE if ours.undated else timedelta(0)) < covered.since:
        excuse = "It may have been made before the export's period. Export from a week earlier."
    else:
        return verdict
    if verdict.outcome == Outcome.NO_MONEY:
        return verdict
    return verdict._replace(outcome=Outcome.TOO_RECENT, why=f"{verdict.why} {excuse}")


def judge_pair(
    ours: Ours, refunds: Sequence[Refund], theirs: ProviderPayment, covered: Coverage, now: datetime
) -> Verdict:
    if not (found := list(_mismatches(ours, refunds, theirs, covered))):
        is_taken = theirs.state == Status.SUCCEEDED
        return Verdict(Outcome.MATCHED, ours.amount if is_taken else 0, ours.currency)
    real = [each for each in found if not each.is_late]
    told = real or found
    why, stake = " ".join(each.why for each in told), max(each.stake for each in told)
    if not real or now - theirs.changed_at < REPORTS_TAKE:
        excuse = _JUST_CHANGED if real else _CHANGED_HERE
        return Verdict(Outcome.TOO_RECENT, stake, theirs.currency, f"{why} {excuse}")
    signature = ", ".join(each.signature for each in real)
    return Verdict(Outcome.DIFFERING, stake, theirs.currency, why, signature)


def _mismatches(
    ours: Ours, refunds: Sequence[Refund], theirs: ProviderPayment, covered: Coverage
) -> Iterator[_Mismatch]:
    amount, state = theirs.minor(theirs.amount), theirs.state
    is_taken = ours.status == Status.SUCCEEDED
    is_hold_gone = ours.status == Status.AUTHORIZED and state in Payment.ENDED
    if is_taken != (state == Status.SUCCEEDED) or is_hold_gone:
        why = f"Its status is {state} at the provider, and {ours.status} here."
        is_late = _changed_later(ours, theirs, covered)
        yield _Mismatch(f"status {state} {is_taken}", why, amount, is_late)
    elif is_taken and ours.currency != theirs.currency:
        why = f"It is in {theirs.currency} at the provider, and in {ours.currency} here."
        yield _Mismatch(f"currency {theirs.currency}", why, amount)
    elif is_taken:
        yield from _of_amounts(ours, refunds, theirs, covered.as_of)
        yield from _of_disputes(ours, theirs, covered.as_of)


def _changed_later(ours: Ours, theirs: ProviderPayment, covered: Coverage) -> bool:
    """Whether the status could have gone from theirs to ours, outside what the export shows."""
    if theirs.state == Status.SUCCEEDED:
        return bool(ours.returned_at and ours.returned_at > covered.as_of)
    if theirs.state in Payment.ENDED:  # That is final, but the buyer may have tried again.
        is_this_attempt = theirs.id in {ours.provider_ref, ours.provider_id} - {""}
        return not is_this_attempt and ours.at > min(covered.until, covered.as_of)
    return ours.at > covered.as_of


def _of_amounts(
    ours: Ours, refunds: Sequence[Refund], theirs: ProviderPayment, as_of: datetime
) -> Iterator[_Mismatch]:
    def both(at_provider: int, here: int) -> str:
        shown = (money.display(each, ours.currency) for each in (at_provider, here))
        return "{} at the provider, and {} here.".format(*shown)

    amount, refunded = theirs.minor(theirs.amount), theirs.minor(theirs.refunded)
    if 0 < (uncaptured := amount - ours.amount) <= refunded:
        # Stripe's older API versions show what a partial capture released as a refund.
        amount, refunded = ours.amount, refunded - uncaptured
    if amount != ours.amount:
        why = f"Its amount is {both(amount, ours.amount)}"
        yield _Mismatch(f"amount {amount} {ours.amount}", why, abs(amount - ours.amount))
    if theirs.refunded is not None and (gap := refunded - ours.refunded):
        why = f"Its refunds come to {both(refunded, ours.refunded)}"
        least, most = _refunded_at(as_of, ours, refunds)
        yield _Mismatch(f"refunded {refunded - least}", why, abs(gap), least <= refunded <= most)


def _refunded_at(as_of: datetime, ours: Ours, refunds: Sequence[Refund]) -> tuple[int, int]:
    """The least and the most that the provider could have shown as refunded at that time."""

    def total(status: str, *, later: bool = False) -> int:
        ended = (each for each in refunds if not later or each.ended_at > as_of)
        return sum(each.amount for each in ended if each.status == status)

    made, failed = Adjustment.Status.SUCCEEDED, Adjustment.Status.FAILED
    least = ours.refunded - total(made, later=True)
    if ours.refunds_at and ours.refunds_at > as_of:
        least -= max(ours.refunded - total(made), 0)  # Known only as a total, which has one date.
    # A provider counts a refund from when it starts until it fails.
    failed_since = total(failed, later=True)
    if ours.bounced_at and ours.bounced_at > as_of and not failed_since:
        return least, ours.amount
    return least, ours.refunded + total(Adjustment.Status.IN_PROGRESS) + failed_since


def _of_disputes(ours: Ours, theirs: ProviderPayment, as_of: datetime) -> Iterator[_Mismatch]:
    if not theirs.dispute:  # The export may have no such column.
        return
    at_provider, here = _DISPUTES[theirs.dispute], _DISPUTES[ours.dispute]
    if at_provider != here:
        is_final = theirs.dispute == "lost"
        yield _Mismatch(
            f"dispute {theirs.dispute} {ours.dispute}",
            f"It is {at_provider} at the provider, and {here} here.",
            theirs.kept or ours.amount,
            not is_final and bool(ours.dispute_at and ours.dispute_at > as_of),
        )
