"""An outage is one problem.

Three different records in a row that find a service unavailable open its breaker, as does one
that finds a certain outage or has our credential refused. From then on each run sends one probe,
there is one exception, and no record spends an attempt.

If the service then answers another record, those three may be at fault themselves. Until each is
answered, they do not open it again, so that their hour of patience can run out.
"""

from collections.abc import Collection
from datetime import datetime, timedelta
from functools import cached_property, partial

from django.utils import timezone

from sweeps.db.retries import retry_transient
from sweeps.declare.context import Context
from sweeps.engine.job import Job
from sweeps.journal import exceptions
from sweeps.models import Breaker, SweepException
from sweeps.outcomes import TurnedAway, Unavailable

STRIKES = 3
MOST_FAILING_RECORDS = 300
PATIENCE = timedelta(hours=1)  # Unavailable for this long while others are served: its own fault.


class Circuit:
    """One pass's view of its service's breaker, for one run."""

    def __init__(self, job: Job, under_way: Collection[str]) -> None:
        self.job = job
        self.service = job.pass_.service.name
        self.probed = False
        self.under_way = under_way  # The keys being tried, which the caller keeps current.
        self.overtaken: set[str] = set()  # Sent before the last strike: their answers are old news.

    @cached_property
    def state(self) -> Breaker:
        return retry_transient(Breaker.objects.filter(pk=self.service).first) or Breaker(
            self.service
        )

    @property
    def is_open(self) -> bool:
        return self.state.is_open

    @property
    def blocks(self) -> bool:
        quiet = self.state.quiet_until is not None and self.state.quiet_until > timezone.now()
        return self.is_open and (self.probed or quiet)

    def answered(self, keys: Collection[str]) -> None:
        if self.is_open and self.overtaken.issuperset(keys):
            return
        served, state = self._names(keys), self.state
        passed_over = (
            state.strikes if state.is_open and not set(served) & set(state.strikes) else []
        )
        failing_records = [
            each for each in (*state.failing_records, *passed_over) if each not in served
        ]
        if state.is_open or state.strikes or failing_records != state.failing_records:
            self.reset("The service answered again.", failing_records[-MOST_FAILING_RECORDS:])

    def reset(self, resolution: str, failing_records: Collection[str] = ()) -> None:
        change = partial(reset, self.service, resolution, failing_records=failing_records)
        self.state = self.job.write(None, change)

    def struck(self, keys: Collection[str], error: Unavailable) -> None:
        def change(context: Context) -> Breaker:
            state, _ = Breaker.objects.select_for_update().get_or_create(service=self.service)
            new = [name for name in self._names(keys) if name not in state.failing_records]
            new = [] if error.outage else new  # No record is under suspicion for that.
            strikes = dict.fromkeys([*state.strikes, *new])
            state.strikes = list(strikes)[-STRIKES:]
            state.is_open |= bool(error.outage) or len(state.strikes) == STRIKES
            state.is_open |= isinstance(error, TurnedAway) and bool(new)
            state.quiet_until = context.now + error.retry_after if error.retry_after else None
            state.save()
            if state.is_open:
                exceptions.report_error(_subject(self.service), error, context, ref=self.service)
            return state

        self.state = self.job.write(None, change)
        self.probed = self.is_open
        self.overtaken = set(self.under_way).difference(keys)

    def blames(self, unavailable_since: datetime, now: datetime) -> bool:
        since = max(unavailable_since, self.state.closed_at or unavailable_since)
        return not self.is_open and now - since >= PATIENCE

    def _names(self, keys: Collection[str]) -> list[str]:
        return [f"{self.job.pass_.record_type.label}:{key}" for key in keys]


def reset(
    service: str, resolution: str, context: Context, failing_records: Collection[str] = ()
) -> Breaker:
    state, _ = Breaker.objects.select_for_update().get_or_create(service=service)
    state = Breaker(
        service,
        closed_at=context.now if state.is_open else state.closed_at,
        failing_records=list(failing_records),
    )
    state.save()
    exceptions.close(_subject(service).open_exceptions(), resolution, context)
    return state


def _subject(service: str) -> exceptions.Subject:
    return exceptions.Subject(SweepException.SERVICE_UNAVAILABLE, record_id=service)
