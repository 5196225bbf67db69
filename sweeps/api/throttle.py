"""Limit each token's requests per period, across all web processes. Periods follow the clock.

The shared count is on the token's row, which every request reads anyway. A process adds its own
requests to that count only once they are a hundredth of the limit, and never waits for a lock to
do so. So few requests write, none queues, and none is refused before the limit is reached. Each
process can let through about a hundredth more.
"""

import math
import threading
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from django.conf import settings
from django.db import OperationalError
from django.db.models import Case, F, When

from sweeps.api.errors import Rejected
from sweeps.db import retries, scope, sqlite
from sweeps.http.rates import Rate
from sweeps.models import Token
from sweeps.text.wording import counted

SHARES = 100


@dataclass
class _Unshared:
    """A token's requests that only this process knows of."""

    period_end: int
    requests: int = 0


_unshared: dict[str, _Unshared] = {}  # By the token's digest.
_lock = threading.Lock()


def admit(token: Token, now: datetime) -> None:
    """Count a request, or raise `Rejected`. A refused request is not counted."""
    rate: Rate | None = settings.API_RATE_LIMIT
    if rate is None:
        return
    length = int(rate.period.total_seconds())
    end = (int(now.timestamp()) // length + 1) * length
    shared = token.requests if token.period_end == end else 0
    with _lock:
        own = _unshared.get(token.digest)
        if own is None or own.period_end != end:
            own = _unshared[token.digest] = _Unshared(end)
        if shared + own.requests >= rate.requests:
            raise _refusal(token, rate, math.ceil(end - now.timestamp()))
        own.requests += 1
        if own.requests * SHARES < rate.requests:
            return
        requests, own.requests = own.requests, 0
    if not _share(token, end, requests):
        with _lock:
            own.requests += requests


def _share(token: Token, period_end: int, requests: int) -> bool:
    """False if the row is locked or the database cannot be written. A later request tries again."""
    this = Token.objects.filter(pk=token.pk)
    total = Case(When(period_end=period_end, then=F("requests") + requests), default=requests)
    with suppress(OperationalError), sqlite.waiting_at_most(0):
        with scope.within(token.workspace_id):
            is_free = this.select_for_update(skip_locked=True, no_key=True).exists()
            if is_free:
                this.update(requests=total, period_end=period_end)
        return is_free
    retries.reconnect()
    return False


def _refusal(token: Token, rate: Rate, seconds: int) -> Rejected:
    message = (
        f"The token {token.name!r} has reached its limit of {rate}. Nothing was changed. "
        f"Send the same request again in {counted(seconds, 'second')}."
    )
    return Rejected("rate_limited", message, Retry_After=str(seconds))
