"""Work out the outcome and detail that a bulk action's receipt shows for a retried item."""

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


def of_attempt(item: BulkItem, tried: Tally | PassResult.Status, backoff: Backoff) -> Result:
    if not isinstance(tried, Tally):
        return Outcome.FAILING, f"Not tried: it is {tried}."
    if tried.done:
        return Outcome.DONE, ""
    if tried.failed or (tried.waiting and backoff.unavailable_since):
        return Outcome.FAILING, backoff.why
    if tried.waiting:
        return Outcome.WAITING, backoff.why
    if exception_actions.still_due(item, Context(timezone.now())):
        return Outcome.WAITING, "Another process had the record locked."
    return Outcome.SETTLED, ""


def of_request(item: BulkItem) -> Result:
    """For a retry delegated to other sweeps. The request itself may have closed the exception."""
    about = Q(pk=item.exception_id)
    if item.record_type:
        about |= retryable() & Q(record_type=item.record_type, record_id=item.record_id)
    failures = SweepException.objects.open().filter(about, last_seen_at__gt=item.tried_at)
    if failed_again := failures.first():
        return Outcome.FAILING, failed_again.message
    exception = SweepException.objects.filter(pk=item.exception_id or 0).first()
    if exception and (exception.is_open or exception_actions.offers_retry(exception)):
        return Outcome.WAITING, "It was started again, and has neither failed nor finished since."
    return Outcome.DONE, ""
