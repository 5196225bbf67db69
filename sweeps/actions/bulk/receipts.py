"""What the receipt says of one record, once it has had its turn."""

from typing import TypeAlias

from django.db.models import Q
from django.utils import timezone

from sweeps.actions import exception_actions
from sweeps.actions.bulk.freezing import retryable
from sweeps.declare.context import Context
from sweeps.engine.job import Tally
from sweeps.models import Backoff, BulkItem, PassResult, SweepException

Outcome: TypeAlias = BulkItem.Outcome
Result = tuple[Outcome, str]


def of_attempt(item: BulkItem, tried: Tally | PassResult.Status, wait: Backoff) -> Result:
    if not isinstance(tried, Tally):
        return Outcome.FAILING, f"Not tried: it is {tried}."
    if tried.done:
        return Outcome.DONE, ""
    if tried.failed or (tried.waiting and wait.unavailable_since):
        return Outcome.FAILING, wait.why
    if tried.waiting:
        return Outcome.WAITING, wait.why
    if exception_actions.still_due(item, Context(timezone.now())):
        return Outcome.WAITING, "Somebody else had it locked."
    return Outcome.SETTLED, ""


def of_request(item: BulkItem) -> Result:
    """For a retry that was left to other sweeps. Asking for it may have closed the exception."""
    about = Q(pk=item.exception_id)
    if item.record_type:
        about |= retryable() & Q(record_type=item.record_type, record_id=item.record_id)
    if again := SweepException.objects.open().filter(about, last_seen_at__gt=item.tried_at).first():
        return Outcome.FAILING, again.message
    asked = SweepException.objects.filter(pk=item.exception_id or 0).first()
    if asked and (asked.is_open or exception_actions.offers_retry(asked)):
        return Outcome.WAITING, "It was started again, and has neither failed nor finished since."
    return Outcome.DONE, ""
