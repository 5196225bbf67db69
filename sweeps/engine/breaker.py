"""A circuit breaker per service, so that an outage opens one exception and costs no attempts.

The breaker opens when three different records in a row get `Unavailable` (three "strikes"), or one
reports a definite outage or a rejected credential. While it is open, each run tries one record as a
probe.

If the service then answers another record, the three become `failing_records`. They cannot reopen
the breaker until they get an answer. After `BLAME_AFTER`, each of their failures costs an attempt.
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
from sweeps.outcomes import CredentialRejected, Unavailable

STRIKES = 3
MOST_FAILING_RECORDS = 300
# A record that is unavailable this long, while the breaker is closed, counts as failed.
BLAME_AFTER = timedelta(hours=1)


class Circuit:
    """One pass's view of its service's breaker, for one run."""

    def __init__(self, job: Job, under_way: Collection[str]) -> None:
        self.job = job
        self.service = job.pass_.service.name
        self.probed = False
        self.under_way = under_way  # The keys being tried. The caller keeps this up to date.
        # Calls started before the latest strike must not close the breaker.
        self.started_before_strike: set[str] = set()

    @cached_property
    def state(self) -> Breaker:
        stored = retry_transient(Breaker.objects.filter(pk=self.service).first)
        return stored or Breaker(self.service)

    @property
    def is_open(self) -> bool:
        return self.state.is_open

    @property
    def blocks(self) -> bool:
        quiet = self.state.quiet_until is not None and self.state.quiet_until > timezone.now()
        return self.is_open and (self.probed or quiet)

    def answered(self, keys: Collection[str]) -> None:
        if self.is_open and self.started_before_strike.issuperset(keys):
            return
        answered, state = self._names(keys), self.state
        still_failing = (
            state.strikes if state.is_open and not set(answered) & set(state.strikes) else []
        )
        failing_records = [
            each for each in (*state.failing_records, *still_failing) if each not in answered
        ]
        if state.is_open or state.strikes or failing_records != state.failing_records:
            self.reset("The service answered again.", failing_records[-MOST_FAILING_RECORDS:])

    def reset(self, resolution: str, failing_records: Collection[str] = ()) -> None:
        change = partial(reset, self.service, resolution, failing_records=failing_records)
        self.state = self.job.write(None, change)

    def record_unavailable(self, keys: Collection[str], error: Unavailable) -> None:
        def change(context: Context) -> Breaker:
            state, _ = Breaker.objects.select_for_update().get_or_create(service=self.service)
            new = [name for name in self._names(keys) if name not in state.failing_records]
            new = [] if error.outage else new  # A definite outage is no strike against a record.
            strikes = dict.fromkeys([*state.strikes, *new])
            state.strikes = list(strikes)[-STRIKES:]
            state.is_open |= bool(error.outage) or len(state.strikes) == STRIKES
            state.is_open |= isinstance(error, CredentialRejected) and bool(new)
            state.quiet_until = context.now + error.retry_after if error.retry_after else None
            state.save()
            if state.is_open:
                exceptions.report_error(_subject(self.service), error, context, ref=self.service)
            return state

        self.state = self.job.write(None, change)
        self.probed = self.is_open
        self.started_before_strike = set(self.under_way).difference(keys)

    def blames(self, unavailable_since: datetime, now: datetime) -> bool:
        since = max(unavailable_since, self.state.closed_at or unavailable_since)
        return not self.is_open and now - since >= BLAME_AFTER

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
