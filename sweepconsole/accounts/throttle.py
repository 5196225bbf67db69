"""Lock out repeated wrong passwords, by configuring how django-axes counts them.

Failures are counted per client address, so a stranger can lock out only themselves. Attempts during
a lockout are not counted, so it ends on time. Each failure or sign-in deletes expired counts.
"""

from datetime import datetime, timedelta
from ipaddress import ip_address, ip_network
from math import ceil
from typing import Any

from axes.handlers.database import AxesDatabaseHandler
from axes.helpers import get_client_username
from axes.models import AccessAttempt
from django.conf import settings
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.utils.cache import add_never_cache_headers

from sweepconsole import proxy
from sweeps.text.wording import counted

FAILURES_PER_ADDRESS = 30  # Across all usernames.

Credentials = dict[str, Any] | None


class Handler(AxesDatabaseHandler):
    def is_locked(self, request: HttpRequest, credentials: Credentials = None) -> bool:
        return _time_left(request, credentials) > timedelta(0)


def source(request: HttpRequest) -> str | None:
    """The client address to count under. For IPv6 it is the /64, which one subscriber owns."""
    if (address := proxy.client_address(request)) is None:
        return None
    if address.version == 6 and address.is_global:
        return str(ip_network((int(address), 64), strict=False).network_address)
    return str(address).partition("%")[0]


def locked_out(request: HttpRequest, response: object, credentials: Credentials) -> HttpResponse:
    seconds = max(1, ceil(_time_left(request, credentials).total_seconds()))
    wait = counted(ceil(seconds / 60), "minute")
    page = render(
        request,
        "sweepconsole/accounts/locked.html",
        {"wait": wait, "can_reset": settings.EMAIL_IS_CONFIGURED},
        status=429,
    )
    page["Retry-After"] = seconds
    add_never_cache_headers(page)
    return page


def _time_left(request: HttpRequest, credentials: Credentials) -> timedelta:
    now, address = timezone.now(), source(request)
    recent = AccessAttempt.objects.filter(
        ip_address=address, attempt_time__gt=now - settings.AXES_COOLOFF_TIME
    )
    for_username = recent.filter(username=get_client_username(request, credentials))
    ends = [now, _lock_ends(for_username, settings.AXES_FAILURE_LIMIT)]
    # A private address may be that of a proxy, which everybody shares.
    if address and ip_address(address).is_global:
        ends.append(_lock_ends(recent, FAILURES_PER_ADDRESS))
    return max(filter(None, ends)) - now


def _lock_ends(attempts: QuerySet[AccessAttempt], limit: int) -> datetime | None:
    """When enough attempts will have expired that fewer than `limit` failures remain."""
    for attempt in attempts.order_by("-attempt_time"):
        if (limit := limit - attempt.failures_since_start) <= 0:
            return attempt.attempt_time + settings.AXES_COOLOFF_TIME
    return None
